//! Reads "add zod to the docs app" for its verb, its packages and its project.

use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::words::words;

use super::is_listed;
use super::managers::Change;

const NOUNS: &str = "dependency dependencies dep deps devdependency devdependencies package packages library lib gem \
    gems crate crates";
const DEVELOPMENT_WORDS: &str = "dev development devdependency devdependencies dev-dependency dev-dependencies -d --dev \
    --save-dev";
const PREPOSITIONS: &str = "to in into from for as of on with using";
const MAX_NAMES: usize = 8;

#[derive(Debug)]
pub struct Request {
    pub verb: String,
    pub change: Change,
    /// As they were typed, with any version.
    pub names: Vec<String>,
    pub version: Option<String>,
    /// Whether the request calls them dependencies, packages or the like.
    pub has_noun: bool,
    /// The concepts that say which project is meant.
    pub place: Vec<String>,
}

impl Request {
    pub fn read(clause: &str) -> Option<Self> {
        let trim = |word| str::trim_matches(word, ['"', '\'', '`', ',', '?', '!']).trim_end_matches('.');
        let is_filler = |word: &&str| vocabulary::concepts(word).is_empty();
        let mut tokens = clause.split_whitespace().map(trim).skip_while(is_filler);
        let verb = tokens.next()?.to_lowercase();
        let change = match verb.as_str() {
            "add" | "install" | "require" => Change::Add,
            "remove" | "uninstall" | "drop" => Change::Remove,
            "upgrade" | "update" | "bump" => Change::Upgrade,
            _ => return None,
        };
        let mut request = Self {
            verb,
            change,
            names: Vec::new(),
            version: None,
            has_noun: false,
            place: Vec::new(),
        };

        let (mut has_article, mut is_past_names) = (false, false);
        for token in tokens {
            let word = token.to_lowercase();
            let is_development = is_listed(&word, DEVELOPMENT_WORDS);
            if is_development && change == Change::Add {
                request.change = Change::AddForDevelopment;
            }
            if is_listed(&word, NOUNS) || is_development {
                // "To the ui package" names a project.
                request.has_noun |= request.place.is_empty() && !is_listed(&word, "dev development");
                // "Install the billing dependencies" means those of a project.
                if word.ends_with('s') && !is_past_names && request.names.len() == 1 {
                    return None;
                }
            } else if is_listed(&word, PREPOSITIONS) {
                is_past_names = !request.names.is_empty();
            } else if vocabulary::is_article(&word) {
                has_article |= !is_past_names;
            } else if is_past_names {
                request.read_after_names(&word);
            } else if !is_listed(&word, "and please pls thanks new called named npm python ruby rust") {
                request.names.push(token.to_owned());
            }
        }

        if request.version.is_some() {
            request.change = match request.change {
                Change::Upgrade if request.names.len() == 1 => Change::Pin,
                _ => return None,
            };
        }
        let are_names = request.names.iter().all(|name| is_package_name(name));
        let has_few = (1..=MAX_NAMES).contains(&request.names.len());
        // "Add a user" and "remove the build folder" name no package.
        (are_names && has_few && (request.has_noun || !has_article)).then_some(request)
    }

    fn read_after_names(&mut self, word: &str) {
        let number = word.trim_start_matches('v');
        let is_version = number.starts_with(|c: char| c.is_ascii_digit()) && is_package_name(number);
        if is_version {
            self.version = Some(number.to_owned());
        } else if is_listed(word, "latest newest") {
            self.version = Some("latest".to_owned());
        } else if word != "version" {
            let terms = vocabulary::terms(&words(word)).into_iter().map(|term| term.concept);
            let is_meaningful = |concept: &String| vocabulary::kind(concept) != Kind::Optional;
            self.place.extend(terms.filter(is_meaningful));
            self.place.extend((word == "root").then(|| word.to_owned()));
        }
    }
}

/// A name with perhaps a version. It is no option, path or URL, which a manager would also take.
fn is_package_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "@/._-^~=<>[]:".contains(c);
    let has_good_start = text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '@');
    has_good_start && text.chars().all(is_allowed) && !text.contains(":/") && !text.contains("..")
}

/// The name without its version or extras.
pub fn bare_name(text: &str) -> &str {
    let is_end = |(at, c): &(usize, char)| "=<>~^![:; (".contains(*c) || (*c == '@' && *at > 0);
    let end = text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at);
    &text[..end]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_name_or_version_is_an_option_or_a_path(rest in "(to |the |package |[a-cé1@/. -]){0,12}") {
            if let Some(request) = Request::read(&format!("upgrade {rest}")) {
                let mut values = request.names.iter().chain(&request.version);
                prop_assert!(values.all(|value| !value.starts_with(['-', '.', '/']) && !bare_name(value).is_empty()));
            }
        }
    }
}
