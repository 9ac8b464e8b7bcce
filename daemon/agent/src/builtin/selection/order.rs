//! Reads an order for what it names: a job, paths, the names of tests, and plain words. No file is read here.

use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::words::words;

use super::language::{has_known_extension, is_test_name};
use super::tokens::{Token, is_identifier, is_path, tokens};
use super::{is_listed, runner};

/// A longer text is pasted, and no order.
const MAX_CLAUSE_BYTES: usize = 600;
/// These only point at what is named.
const POINTING_WORDS: &str = "called named titled single specific individual method function func fn class case cases \
    suite matching related about contained defined that which is are";
const NAMING_WORDS: &str = "called named titled";
/// These leave tests out or pick them by their history, so a test that has one in its name is not what is meant.
const DISQUALIFYING_WORDS: &str = "not no dont don never except without but besides other skip skipping skipped \
    exclude excluding ignore ignoring ignored failing failed broken flaky slow changed affected remaining last \
    until times twice if unless";
const RUNNING_VERBS: &str = "run rerun running execute exec test retest try check launch start kick do";
const FOLDER_NOUNS: &str = "folder directory dir";
/// What follows one of these says how to run, and not what.
const MEANS_WORDS: &str = "with using via against through";
/// Beside a name, these say in which project or suite to look.
const SUITE_CONCEPTS: &str = "unit integration e2e frontend backend";
const FLAG_CONCEPTS: &str = "verbose race coverage";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Job {
    Test,
    Bench,
    Lint,
    FixLint,
    Format,
    CheckFormat,
    Typecheck,
}

#[derive(Debug, Default)]
pub struct Order {
    /// `None` if the order says only "run".
    pub job: Option<Job>,
    pub has_verb: bool,
    pub paths: Vec<TypedPath>,
    pub names: Vec<Name>,
    /// The plain words, in lower case.
    pub words: Vec<String>,
    /// The positions of the words that say what to run.
    pub subject: Vec<usize>,
    /// Whether the subject comes right after "in" or "on", where only a folder is safe to read: "in parallel".
    pub is_subject_a_place: bool,
    /// The concepts that say which runner or suite is meant, such as `pytest` or `e2e`.
    pub context: Vec<String>,
    /// The concepts that a runner has a flag for, such as `verbose`.
    pub flags: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TypedPath {
    pub text: String,
    pub line: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Name {
    pub typed: String,
    pub text: String,
    /// The classes, modules or files that it is said to be in.
    pub qualifiers: Vec<String>,
    /// One case of a table, with its punctuation: pytest's `[id]`, or Go's `/subtest`.
    pub case: String,
    /// Whether it is in quotes, or follows "called".
    pub is_marked: bool,
}

impl Order {
    pub fn read(clause: &str) -> Option<Self> {
        if clause.len() > MAX_CLAUSE_BYTES || clause.contains('\0') {
            return None;
        }
        let mut order = Self::default();
        let tokens = tokens(clause);
        let mut position = 0;
        while let Some(token) = tokens.get(position) {
            position += match token {
                Token::Quoted(text) => order.add_quoted(text),
                Token::Bare(text) => order.add_bare(text, &tokens[position + 1..])?,
            };
        }
        order.read_words()?;
        let names_something = !(order.paths.is_empty() && order.names.is_empty() && order.subject.is_empty());
        names_something.then_some(order)
    }

    /// Returns how many tokens it took, as [`Self::add_bare`] does.
    fn add_quoted(&mut self, text: &str) -> usize {
        let is_code = !text.contains(char::is_whitespace) && !text.starts_with('-');
        if has_known_extension(text) && (is_code || text.contains('/')) || (is_code && is_path(text)) {
            self.add_path(text);
        } else if is_code && is_identifier(text) {
            self.add_name(Name {
                is_marked: true,
                ..Name::of_identifier(text)
            });
        } else {
            self.add_name(Name::of_title(text));
        }
        1
    }

    fn add_bare(&mut self, text: &str, rest: &[Token]) -> Option<usize> {
        let next = match rest.first() {
            Some(Token::Bare(next)) => next,
            _ => "",
        };
        let is_after = |list: &str| self.words.last().is_some_and(|word| is_listed(word, list));
        if matches!(text, "-v" | "--verbose") {
            self.flags.push("verbose".to_owned());
        } else if text.starts_with('-') || text.contains('=') && !text.contains('[') {
            // Flags and variables belong to a command line or to a task.
            return None;
        } else if let ("line", Ok(line), Some(path)) = (text, next.parse(), self.paths.last_mut()) {
            path.line = Some(line);
            return Some(2);
        } else if is_path(text) {
            self.add_path(text);
        } else if is_after(NAMING_WORDS) && self.names.is_empty() {
            return Some(self.add_unquoted_name(text, rest));
        } else if is_identifier(text) {
            self.add_name(Name::of_identifier(text));
        } else if is_listed(text, "here these")
            || (is_listed(text, "this current")
                && (is_listed(next, FOLDER_NOUNS) || is_listed(next, "package pkg module crate app")))
        {
            self.add_path(".");
        } else if is_listed(next, FOLDER_NOUNS) && !vocabulary::is_article(text) && text != "whole" {
            self.add_path(text);
        } else {
            self.words.extend(words(text));
        }
        Some(1)
    }

    /// After "called", the name runs to the end, or up to "in" and a path.
    fn add_unquoted_name(&mut self, first: &str, rest: &[Token]) -> usize {
        if is_identifier(first) {
            return self.add_quoted(first);
        }
        let mut title = vec![first];
        for (position, token) in rest.iter().enumerate() {
            match (token, rest.get(position + 1)) {
                (Token::Bare("in"), Some(Token::Bare(next))) if is_path(next) => break,
                (Token::Bare(word) | Token::Quoted(word), _) => title.push(word),
            }
        }
        self.add_name(Name::of_title(&title.join(" ")));
        title.len()
    }

    fn add_path(&mut self, text: &str) {
        // Bazel's `//package:target`.
        if let Some((package, target)) = text.strip_prefix("//").and_then(|label| label.split_once(':')) {
            let text = format!("//{package}");
            self.paths.push(TypedPath { text, line: None });
            self.names.extend((target != "all").then(|| Name::of_title(target)));
            return;
        }
        let (path, name) = match text.split_once("::").or(text.split_once('#')) {
            Some((path, name)) => (path, Some(name)),
            None => (text, None),
        };
        let mut parts = path.split(':');
        let (file, line) = (parts.next(), parts.next().and_then(|line| line.parse().ok()));
        let text = file.filter(|_| line.is_some()).unwrap_or(path).to_owned();
        self.paths.push(TypedPath { text, line });
        self.names.extend(name.map(|name| Name {
            is_marked: true,
            ..Name::of_identifier(name)
        }));
    }

    /// In "testFind in OwnerTests", the second name only says where the first is.
    fn add_name(&mut self, name: Name) {
        let mut before = self.words.iter().rev().filter(|word| !vocabulary::is_article(word));
        let is_scope = before.next().is_some_and(|word| is_listed(word, "in of from class"));
        match self.names.last_mut() {
            Some(earlier) if is_scope => {
                earlier.qualifiers.extend(name.qualifiers);
                earlier.qualifiers.push(name.text);
            }
            _ => self.names.push(name),
        }
    }

    /// Sorts the plain words into the job, the flags, the context and the subject.
    fn read_words(&mut self) -> Option<()> {
        if self.words.iter().any(|word| is_listed(word, DISQUALIFYING_WORDS)) {
            return None;
        }
        let terms = vocabulary::terms(&self.words);
        let says = |concept: &str| terms.iter().any(|term| term.concept == concept);
        let means = self.words.iter().position(|word| is_listed(word, MEANS_WORDS));
        let last_test = terms.iter().rfind(|term| term.concept == "test");
        let first_test = terms.iter().find(|term| term.concept == "test");
        let opens_with_test = first_test.is_some_and(|term| term.words.start == 0);
        let first_running_verb = self.words.iter().position(|word| is_listed(word, RUNNING_VERBS));
        // "The format tests" are tests, and "format the tests" is not.
        let opens_with_check = terms.first().is_some_and(|term| {
            let is_before_verb = first_running_verb.is_none_or(|verb| term.words.start <= verb);
            is_listed(&term.concept, "lint format fix typecheck") && is_before_verb
        });
        self.job = job_of(says, last_test.is_some() && !opens_with_check);
        // "Start PublicApi" means the program, though a test may be named after it.
        if self.job.is_none() && says("serve") {
            return None;
        }
        let is_testing = matches!(self.job, None | Some(Job::Test | Job::Bench));

        let mut context_positions = Vec::new();
        for term in &terms {
            let concept = term.concept.as_str();
            let word = self.words[term.words.start].as_str();
            let is_job = match self.job {
                _ if is_testing => is_listed(concept, "test bench") || is_listed(word, "check"),
                _ => is_listed(concept, "lint format fix typecheck check") || is_listed(word, "errors issues problems"),
            };
            let is_opening_verb = Some(term.words.start) == first_running_verb && self.subject.is_empty();
            let is_means = means.is_some_and(|means| term.words.start > means);
            let is_trailing = last_test.is_none_or(|test| term.words.start > test.words.start) && !opens_with_test;
            if is_job || is_opening_verb || vocabulary::kind(concept) == Kind::Optional {
                continue;
            } else if is_listed(concept, FLAG_CONCEPTS) && (is_means || is_trailing || concept == "verbose") {
                self.flags.push(term.concept.clone());
            } else if is_means || is_listed(concept, SUITE_CONCEPTS) || runner::is_concept(concept) {
                self.context.push(term.concept.clone());
                if !is_means {
                    context_positions.extend(term.words.clone());
                }
            } else if !is_listed(word, POINTING_WORDS) {
                let span = term.words.clone();
                self.subject
                    .extend(span.filter(|&at| !vocabulary::is_article(&self.words[at])));
            }
        }

        // With nothing else named, "the integration tests" may be a folder.
        let is_only_suite = self.context.iter().all(|concept| is_listed(concept, SUITE_CONCEPTS));
        if self.subject.is_empty() && self.names.is_empty() && self.paths.is_empty() && is_only_suite {
            self.subject = context_positions;
        }
        self.subject.dedup();

        // In "format and test", each word is an order.
        if !self.subject.is_empty() && self.words.iter().any(|word| is_listed(word, "and then")) {
            return None;
        }

        let first = self.subject.first().copied();
        self.has_verb = !is_testing || first_running_verb.is_some_and(|verb| first.is_none_or(|first| verb < first));
        if let Some(first) = first {
            self.is_subject_a_place = first > 0 && is_listed(&self.words[first - 1], "in on");
            // "Delete the user tests" does not mean `test_delete_user`.
            let is_before_article = self
                .words
                .get(first + 1)
                .is_some_and(|next| vocabulary::is_article(next));
            let is_action =
                |term: &vocabulary::Term| term.words.start == first && vocabulary::kind(&term.concept) == Kind::Action;
            if !self.has_verb && (is_before_article || terms.iter().any(is_action)) {
                return None;
            }
        }
        Some(())
    }
}

fn job_of(says: impl Fn(&str) -> bool, is_about_tests: bool) -> Option<Job> {
    let job = if says("bench") {
        Job::Bench
    } else if is_about_tests {
        Job::Test
    } else if says("format") && says("check") {
        Job::CheckFormat
    } else if says("lint") && says("format") {
        // Two jobs are two orders.
        return None;
    } else if says("format") {
        Job::Format
    } else if says("lint") && says("fix") {
        Job::FixLint
    } else if says("lint") {
        Job::Lint
    } else if says("typecheck") {
        Job::Typecheck
    } else {
        return None;
    };
    Some(job)
}

impl Name {
    fn of_title(text: &str) -> Self {
        Self {
            typed: text.to_owned(),
            text: text.to_owned(),
            is_marked: true,
            ..Self::default()
        }
    }

    fn of_identifier(typed: &str) -> Self {
        let (name, case) = typed.split_at(typed.find(['[', '/']).unwrap_or(typed.len()));
        let parts = name.trim_end_matches("()").split([':', '#', '.', '$', '\\']);
        let mut qualifiers: Vec<String> = parts
            .filter(|part| !part.is_empty() && *part != "crate")
            .map(str::to_owned)
            .collect();
        Self {
            typed: typed.to_owned(),
            text: qualifiers.pop().unwrap_or_default(),
            qualifiers,
            case: case.to_owned(),
            is_marked: false,
        }
    }

    /// Whether only a test would be named so.
    pub fn is_plainly_a_test(&self) -> bool {
        self.qualifiers
            .iter()
            .chain([&self.text])
            .any(|part| is_test_name(part))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_quoted_title_is_kept_as_typed(title in "[a-zé(*$-]{1,8} [a-z'.+)-]{1,8}!") {
            let order = Order::read(&format!("run the test called \"{title}\" please")).unwrap();
            prop_assert_eq!(order.names, [Name::of_title(&title)]);
            prop_assert!(order.subject.is_empty());
        }

        #[test]
        fn any_subject_is_among_the_words(clause in "(run |test |in |line |called |dir |[a-cé1_:/.#'“”\\[ ]){0,14}") {
            if let Some(order) = Order::read(&clause) {
                prop_assert!(order.subject.iter().all(|&at| at < order.words.len()));
            }
        }
    }
}
