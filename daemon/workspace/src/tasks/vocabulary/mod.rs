//! Reads requests, task names and commands as concepts, so that "run the linter", `lint` and `eslint .` meet.
//!
//! A concept is the key of a table in `vocabulary.toml`, a program that the file lists, or the stem of any other word.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use indexmap::IndexMap;
use rust_stemmers::{Algorithm, Stemmer};
use serde::Deserialize;

use crate::words::words;

/// These words may stand inside a phrase, as in "spin it up".
const ARTICLES: [&str; 14] = [
    "the", "a", "an", "my", "our", "your", "it", "this", "that", "these", "those", "me", "some", "any",
];
/// The stems of these words are also the stems of words that mean something else, such as "product".
const UNSTEMMED_WORDS: &[&str] = &[
    "production",
    "locale",
    "locales",
    "composer",
    "going",
    "completion",
    "completions",
    "generic",
    "general",
    "performance",
    "dockerize",
    "containerize",
    "required",
    "executable",
    "executables",
];
/// Each of these is a concept, and means that as any tool's subcommand.
const PLAIN_SUBCOMMANDS: [&str; 6] = ["serve", "build", "test", "lint", "format", "generate"];
const MAX_PHRASE_WORDS: usize = 4;
/// How many words after a program are searched for the rest of a listed command.
const MAX_SUBCOMMAND_DISTANCE: usize = 5;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Action,
    #[default]
    Thing,
    Optional,
    Filler,
}

/// A concept, and the words of a text that say it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Term {
    pub concept: String,
    pub words: Range<usize>,
}

/// A table of `vocabulary.toml`, which explains the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    kind: Kind,
    words: String,
    programs: String,
    hints: String,
    context: String,
    names: String,
    action: Option<String>,
}

/// What is known of one concept.
#[derive(Default)]
pub struct Entry {
    pub kind: Kind,
    /// For a program, what it does or is.
    pub implies: Vec<String>,
    /// What the concept stands for when it is in a task's name.
    pub hints_at: Vec<String>,
    /// The concepts that add nothing beside this one.
    pub context: Vec<String>,
    /// What a request means that names only this concept.
    pub default_action: Option<String>,
    /// The usual names of a task for this concept, with their words joined by `-`.
    pub usual_names: Vec<String>,
}

impl Entry {
    /// The concepts that add nothing beside this one. "The eslint problems" are lint problems.
    pub fn related(&self) -> impl Iterator<Item = &str> {
        let jobs = self.implies.iter().filter_map(|job| entry(job));
        let own = self.context.iter().chain(&self.implies);
        own.chain(jobs.flat_map(|job| &job.context)).map(String::as_str)
    }
}

/// A command that a table lists, such as `cargo test`.
struct ListedCommand {
    arguments: Vec<String>,
    concept: String,
}

#[derive(Default)]
struct Vocabulary {
    entries: HashMap<String, Entry>,
    /// The concepts that a phrase says, by the phrase's stems joined with spaces.
    phrases: HashMap<String, Vec<String>>,
    commands_by_program: HashMap<String, Vec<ListedCommand>>,
    /// Every word of every phrase, as it is written.
    words: HashSet<String>,
}

static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let tables = toml::from_str(include_str!("vocabulary.toml")).expect("the vocabulary is valid");
    Vocabulary::new(&tables)
});

/// What is known of `concept`, or `None` for an ordinary word.
pub fn entry(concept: &str) -> Option<&'static Entry> {
    VOCABULARY.entries.get(concept)
}

pub fn kind(concept: &str) -> Kind {
    entry(concept).map_or(Kind::Thing, |entry| entry.kind)
}

/// The concepts of lower-case `words`, in order and without filler.
pub fn terms(words: &[String]) -> Vec<Term> {
    VOCABULARY.terms(words)
}

/// The distinct concepts of `text`, in order and without filler.
pub fn concepts(text: &str) -> Vec<String> {
    VOCABULARY.concepts(text)
}

/// As [`concepts`], and also reads two known words that a name runs together, as `testcov` does.
pub fn concepts_of_name(name: &str) -> Vec<String> {
    let is_known =
        |word: &str| word.len() > 1 && concepts(word).first().is_some_and(|concept| entry(concept).is_some());
    let mut parts = Vec::new();
    for word in words(name) {
        let mut cuts = word.char_indices().map(|(at, _)| word.split_at(at));
        let is_listed = |part: &str| VOCABULARY.words.contains(part.trim_end_matches('s')) && is_known(part);
        match cuts.find(|(first, second)| is_listed(first) && is_listed(second)) {
            Some((first, second)) if !is_known(&word) => parts.extend([first.to_owned(), second.to_owned()]),
            _ => parts.push(word),
        }
    }
    concepts(&parts.join(" "))
}

/// Every word that the vocabulary lists. A misspelt word is corrected to one of these.
pub fn listed_words() -> &'static HashSet<String> {
    &VOCABULARY.words
}

/// The listed programs that one command runs, and what they do. `words` are in lower case and have no folders.
pub fn concepts_of_command(words: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for (position, program) in words.iter().enumerate() {
        let Some(commands) = VOCABULARY.commands_by_program.get(*program) else {
            continue;
        };
        let following = &words[position + 1..];
        let following = &following[..following.len().min(MAX_SUBCOMMAND_DISTANCE)];
        let is_run = |command: &&ListedCommand| command.arguments.iter().all(|word| following.contains(&word.as_str()));
        let matching: Vec<&ListedCommand> = commands.iter().filter(is_run).collect();

        // `ruff` alone lints, and `ruff format` does not.
        let is_action = |command: &ListedCommand| kind(&command.concept) == Kind::Action;
        let has_subcommand = matching
            .iter()
            .any(|command| is_action(command) && !command.arguments.is_empty());
        for command in matching {
            if !(has_subcommand && is_action(command) && command.arguments.is_empty()) {
                found.push(command.concept.clone());
            }
        }
        found.extend(VOCABULARY.program_concept(program));
    }
    // An unlisted tool still says what it does, as in `docsify serve`.
    if found.is_empty()
        && let Some(subcommand) = words.get(1)
        && PLAIN_SUBCOMMANDS.contains(subcommand)
    {
        found.push((*subcommand).to_owned());
    }
    found
}

impl Vocabulary {
    fn new(tables: &IndexMap<String, Table>) -> Self {
        let mut vocabulary = Self::default();
        for (concept, table) in tables {
            let entry = Entry {
                kind: table.kind,
                default_action: table.action.clone(),
                usual_names: items(&table.names).map(str::to_owned).collect(),
                ..Entry::default()
            };
            vocabulary.entries.insert(concept.clone(), entry);
            for phrase in items(&table.words) {
                vocabulary.add_phrase(phrase, concept);
            }
        }
        for (concept, table) in tables {
            for command in items(&table.programs) {
                vocabulary.add_command(command, concept);
            }
        }
        // Hints and context are written as words, so they can be read only once all phrases are known.
        for (concept, table) in tables {
            for hint in vocabulary.concepts_of_list(&table.hints) {
                vocabulary
                    .entries
                    .entry(hint)
                    .or_default()
                    .hints_at
                    .push(concept.clone());
            }
            let context = vocabulary.concepts_of_list(&table.context);
            vocabulary.entries.entry(concept.clone()).or_default().context = context;
            vocabulary.words.extend(words(&table.context));
        }
        vocabulary
    }

    fn add_phrase(&mut self, phrase: &str, concept: &str) {
        let phrase_words = words(phrase);
        let concepts = self.phrases.entry(phrase_key(&phrase_words)).or_default();
        if !concepts.iter().any(|known| known == concept) {
            concepts.push(concept.to_owned());
        }
        self.words.extend(phrase_words);
    }

    fn add_command(&mut self, command: &str, concept: &str) {
        let mut command_words = command.split(' ').map(str::to_owned);
        let program = command_words.next().unwrap_or_default();
        let arguments: Vec<String> = command_words.collect();

        // People also ask for a program by its name, unless that already says something else. The words of a
        // subcommand such as `db:reset` keep their own meanings.
        let is_own_name = !program.starts_with('-') && !program.contains([':', '.']);
        if is_own_name && !self.phrases.contains_key(&phrase_key(&words(&program))) {
            self.add_phrase(&program, &program);
            self.entries.entry(program.clone()).or_default();
        }
        if arguments.is_empty()
            && program != concept
            && let Some(own_concept) = self.program_concept(&program)
        {
            self.entries
                .entry(own_concept)
                .or_default()
                .implies
                .push(concept.to_owned());
        }
        self.commands_by_program
            .entry(program)
            .or_default()
            .push(ListedCommand {
                arguments,
                concept: concept.to_owned(),
            });
    }

    /// The concept by which a request names `program`, if it has one of its own.
    fn program_concept(&self, program: &str) -> Option<String> {
        self.entries.contains_key(program).then(|| program.to_owned())
    }

    fn concepts_of_list(&self, list: &str) -> Vec<String> {
        items(list).flat_map(|item| self.concepts(item)).collect()
    }

    fn concepts(&self, text: &str) -> Vec<String> {
        let mut concepts = Vec::new();
        for term in self.terms(&words(text)) {
            if !concepts.contains(&term.concept) {
                concepts.push(term.concept);
            }
        }
        concepts
    }

    fn terms(&self, words: &[String]) -> Vec<Term> {
        let positions: Vec<usize> = (0..words.len()).filter(|&at| !is_article(&words[at])).collect();
        let stems: Vec<String> = positions.iter().map(|&at| stem(&words[at])).collect();

        let mut terms = Vec::new();
        let mut start = 0;
        while start < stems.len() {
            let (length, concepts) = self.longest_phrase(&stems[start..]);
            let span = positions[start]..positions[start + length - 1] + 1;
            for concept in concepts.into_iter().filter(|concept| concept != "filler") {
                terms.push(Term {
                    concept,
                    words: span.clone(),
                });
            }
            start += length;
        }
        terms
    }

    /// How many of `stems` the first phrase takes, and what it says.
    fn longest_phrase(&self, stems: &[String]) -> (usize, Vec<String>) {
        for length in (1..=stems.len().min(MAX_PHRASE_WORDS)).rev() {
            if let Some(concepts) = self.phrases.get(&stems[..length].join(" ")) {
                return (length, concepts.clone());
            }
        }
        (1, vec![stems[0].clone()])
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

pub fn is_article(word: &str) -> bool {
    ARTICLES.contains(&word)
}

fn phrase_key(words: &[String]) -> String {
    let stems: Vec<String> = words
        .iter()
        .filter(|word| !is_article(word))
        .map(|word| stem(word))
        .collect();
    stems.join(" ")
}

fn stem(word: &str) -> String {
    if UNSTEMMED_WORDS.contains(&word) {
        return word.trim_end_matches('s').to_owned();
    }
    // The stemmer would take "normalize" for "normal", which is filler.
    let mut verb_endings = ["ize", "izes", "ized", "izing", "izer", "ization"].into_iter();
    if let Some(root) = verb_endings.find_map(|ending| word.strip_suffix(ending)) {
        return format!("{root}iz");
    }
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_names_and_commands_meet() {
        assert_eq!(concepts("could you spin it up for me"), ["serve"]);
        assert_eq!(concepts("check-types"), concepts("type checking"));
        assert_eq!(concepts("makemigrations"), concepts("create a migration"));
        assert_ne!(concepts("products"), concepts("production"));

        let formats = concepts_of_command(&["uv", "run", "ruff", "format"]);
        assert!(formats.contains(&"format".to_owned()) && !formats.contains(&"lint".to_owned()));
    }

    #[test]
    fn words_of_different_meanings_have_different_stems() {
        let tables: IndexMap<String, Table> = toml::from_str(include_str!("vocabulary.toml")).unwrap();
        let mut meanings = HashMap::<&str, Vec<String>>::new();
        for (concept, table) in tables.iter().filter(|(_, table)| table.kind != Kind::Filler) {
            for phrase in items(&table.words) {
                meanings.entry(phrase).or_default().push(concept.clone());
            }
        }
        let filler = items(&tables["filler"].words).map(|phrase| (phrase, Vec::new()));
        let mut wrong = Vec::from_iter(meanings.into_iter().chain(filler));
        wrong.retain(|(phrase, meaning)| concepts(phrase) != *meaning);
        assert!(wrong.is_empty(), "{wrong:?}");
    }

    #[test]
    fn every_default_action_is_an_action() {
        for entry in VOCABULARY.entries.values() {
            assert!(entry.default_action.iter().all(|action| kind(action) == Kind::Action));
        }
    }
}
