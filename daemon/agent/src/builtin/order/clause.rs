//! One order, read as concepts and settings.

use std::ops::Range;

use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::words::words;

use super::tokens::{Token, is_listed, join};

/// Each tool has its own way to do these, and a team may have a task for them.
const FLAGS_AS_WORDS: &str = "--fix --watch --coverage --verbose";
/// Filler elsewhere, but also what branches and profiles are called.
pub const NAME_LIKE_FILLER: &str = "main default current standard";
const FOLDER_NOUNS: &str = "folder directory dir package pkg module crate app service";
/// Verbs, and the particles that change their meaning.
const PHRASAL_VERBS: [(&str, &str); 3] = [
    ("set spin bring fire boot start clean back stand tidy", "up"),
    ("shut tear bring take spin", "down"),
    ("roll", "back"),
];

/// A concept of the vocabulary, and the tokens that say it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Word {
    pub concept: String,
    pub kind: Kind,
    /// It is empty for a word that the clause only implies.
    pub tokens: Range<usize>,
}

#[derive(Debug, Clone, Default)]
pub struct Clause {
    /// The clause as it was typed.
    pub text: String,
    /// What is left once the settings below are taken out.
    pub tokens: Vec<Token>,
    pub words: Vec<Word>,
    /// Each `NAME=value`.
    pub assignments: Vec<String>,
    /// Options for the task's program, with their values.
    pub flags: Vec<String>,
    pub port: Option<String>,
    /// The name after "called" or "named".
    pub given_name: Option<String>,
}

impl Word {
    pub fn implied(concept: &str) -> Self {
        Self {
            concept: concept.to_owned(),
            kind: vocabulary::kind(concept),
            tokens: 0..0,
        }
    }
}

impl Clause {
    pub fn new(tokens: &[Token]) -> Self {
        let mut clause = Self {
            text: join(tokens),
            ..Self::default()
        };
        let mut rest = tokens.iter().peekable();
        while let Some(token) = rest.next() {
            if token.is_assignment() {
                clause.assignments.push(token.text.clone());
            } else if token.is_flag() && !token.is(FLAGS_AS_WORDS) {
                clause.flags.push(token.text.clone());
                let is_value = |next: &&Token| !token.text.contains('=') && !next.is_flag() && !is_filler(next);
                clause
                    .flags
                    .extend(rest.next_if(is_value).map(|value| value.text.clone()));
            } else if token.is("port on")
                && let Some(number) = rest.next_if(|next| is_port(&next.text))
            {
                clause.port = Some(number.text.trim_start_matches(':').to_owned());
            } else if token.is("called named")
                && let Some(name) = rest.next()
            {
                clause.given_name = Some(name.text.clone());
            } else {
                clause.tokens.push(token.clone());
            }
        }
        join_particle(&mut clause.tokens);
        clause.words = words_of(&clause.tokens);
        // As a verb, and with no subcommand of Ruby's Bundler.
        if let [first, _, ..] = &mut clause.words[..]
            && first.concept == "bundle"
            && !clause
                .tokens
                .iter()
                .any(|token| token.is("install exec update audit outdated size"))
        {
            first.concept = "build".to_owned();
            first.kind = Kind::Action;
        }
        clause.read_packages_as_dependencies();
        clause
    }

    /// In "install the packages" they are other people's, and in "build the packages" the repository's own.
    fn read_packages_as_dependencies(&mut self) {
        let is_fetching = self
            .words
            .iter()
            .any(|word| is_listed(&word.concept, "install update outdated"));
        // "Get the npm packages" has only filler for a verb.
        let is_about_others = is_fetching || (self.actions().next().is_none() && self.things().next().is_some());
        if !is_about_others || self.has("dependencies") {
            return;
        }
        let tokens = &self.tokens;
        for word in &mut self.words {
            if tokens[word.tokens.start].is("packages modules crates libraries libs gems") {
                word.concept = "dependencies".to_owned();
                word.kind = Kind::Thing;
                break;
            }
        }
        if self.tokens.iter().any(|token| token.is("gems")) {
            self.imply("ruby");
        }
    }

    /// Whether the clause means the folder that it is typed in, as "test this package" does.
    pub fn points_here(&self) -> bool {
        let is_pointer = |pair: &[Token]| pair[0].is("this current") && pair[1].is(FOLDER_NOUNS);
        self.tokens.windows(2).any(is_pointer) || self.tokens.iter().any(|token| token.is("here these"))
    }

    /// Whether a token of the request is a setting of this clause, or says one of its concepts as an order would.
    pub fn accounts_for(&self, token: &Token) -> bool {
        let Some(position) = self.tokens.iter().position(|own| own.text == token.text) else {
            return self.text.contains(&token.typed) && self.has_settings();
        };
        // "Deleted" tells what happened.
        let is_past = token.plain.ends_with("ed") && !token.plain.ends_with("eed") && !token.is_compound();
        let says_it = |word: &Word| word.tokens.contains(&position) && !(is_past && word.kind == Kind::Action);
        self.words.iter().any(says_it) || token.is_compound() || token.is(NAME_LIKE_FILLER)
    }

    pub fn refers_back(&self) -> bool {
        self.tokens.iter().any(|token| token.is("it its them"))
    }

    pub fn has(&self, concept: &str) -> bool {
        self.words.iter().any(|word| word.concept == concept)
    }

    pub fn actions(&self) -> impl Iterator<Item = &Word> {
        self.words.iter().filter(|word| word.kind == Kind::Action)
    }

    pub fn things(&self) -> impl Iterator<Item = &Word> {
        self.words.iter().filter(|word| word.kind == Kind::Thing)
    }

    pub fn has_settings(&self) -> bool {
        !self.assignments.is_empty() || !self.flags.is_empty() || self.port.is_some() || self.given_name.is_some()
    }

    /// Adds a concept that the clause takes from its surroundings.
    pub fn imply(&mut self, concept: &str) {
        if !self.has(concept) {
            self.words.push(Word::implied(concept));
        }
    }
}

/// Makes "set up everything" of "set everything up".
fn join_particle(tokens: &mut [Token]) {
    for (verbs, particle) in PHRASAL_VERBS {
        let Some(verb) = tokens.iter().position(|token| token.is(verbs)) else {
            continue;
        };
        let Some(at) = (verb + 1..tokens.len()).find(|&at| tokens[at].is(particle)) else {
            continue;
        };
        let is_up_to_date = tokens.get(at + 2).is_some_and(|word| word.is("date"));
        let length = if is_up_to_date { 3 } else { 1 };
        tokens[verb + 1..at + length].rotate_right(length);
        return;
    }
}

pub fn is_filler(token: &Token) -> bool {
    !token.is_quoted && vocabulary::concepts(&token.text).is_empty()
}

fn is_port(text: &str) -> bool {
    text.trim_start_matches(':').parse::<u16>().is_ok_and(|port| port >= 80)
}

fn words_of(tokens: &[Token]) -> Vec<Word> {
    let mut texts = Vec::new();
    let mut owners = Vec::new();
    for (position, token) in tokens.iter().enumerate() {
        let spelled_out = if token.is("c#") { "csharp" } else { &token.text };
        for text in words(spelled_out) {
            texts.push(text);
            owners.push(position);
        }
    }

    let mut found: Vec<Word> = Vec::new();
    for term in vocabulary::terms(&texts) {
        if found.iter().all(|word| word.concept != term.concept) {
            found.push(Word {
                kind: vocabulary::kind(&term.concept),
                concept: term.concept,
                tokens: owners[term.words.start]..owners[term.words.end - 1] + 1,
            });
        }
    }
    found
}
