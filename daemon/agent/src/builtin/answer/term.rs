//! The words of a question, and which words of a text they match.

use std::sync::LazyLock;

use devhelp_workspace::words::{terms, words};

/// A shorter stem is the start of too many unrelated words.
const MIN_SHARED_START_BYTES: usize = 4;
/// The longest ending that stemming leaves on a related word, as in `pars` and `parser`.
const MAX_ENDING_BYTES: usize = 3;
const NEAR_MATCH_STRENGTH: f32 = 0.8;
const MINOR_TERM_WEIGHT: f32 = 0.3;
const MATCHES_NOTHING: &str = r"\b\B";

/// These add a little to a match, but a good answer may well lack them.
const MINOR_WORDS: &str = "add added app application apply available cli line terminal calculate calculated change check class code component \
    compute computed configure configured create created default different enable enabled endpoint exist exists explain \
    file files first folder function generate handle handled handler handles handling inside list local locally logic \
    machine main make mean means method module new one own page require required script see switch set setting stored struct support supported take \
    turn type up use used uses using via while";
/// The past forms that stemming does not bring back to their verbs.
const IRREGULAR_VERBS: [(&str, &str); 8] = [
    ("sent", "send"),
    ("built", "build"),
    ("written", "write"),
    ("thrown", "throw"),
    ("made", "make"),
    ("caught", "catch"),
    ("drawn", "draw"),
    ("chosen", "choose"),
];
/// Two words that code and docs often write as one.
const COMPOUNDS: [(&str, &str); 12] = [
    ("set", "up"),
    ("log", "in"),
    ("log", "out"),
    ("sign", "in"),
    ("sign", "up"),
    ("roll", "back"),
    ("front", "end"),
    ("back", "end"),
    ("git", "hub"),
    ("git", "lab"),
    ("type", "script"),
    ("java", "script"),
];

/// The words of one line can stand for each other.
const SYNONYMS: &str = "\
    add create new generate make
    auth authentication authenticate
    login signin authenticate
    logout signout
    signup register registration
    authorization permission policy
    config configuration settings options
    database db
    dependency deps package library requirements
    docs documentation
    e2e playwright cypress
    email mail mailer
    env environment
    error exception
    format fmt formatter prettier
    frontend web client ui
    backend api server
    i18n translation translate locale localization
    initialize init
    lint linter eslint clippy rubocop ruff flake8
    coverage cov jacoco
    benchmark bench
    build compile
    deploy deployment
    release publish
    remove delete destroy
    seed fixtures loaddata
    setup install installation bootstrap
    single one specific individual particular
    expiry expire expiration ttl lifetime
    validation validate validator
    job worker
    browse explore inspect studio
    log logger logging
    language locale translation
    directory folder dir
    password passwd
    superuser admin createsuperuser
    migration migrate makemigrations
    test spec pytest rspec phpunit jest vitest ctest
    tokenizer tokenize lexer scanner
    update upgrade bump
    argument arg flag
    variable var
    production prod
    development dev
    postgres postgresql pg
    kubernetes k8s";

static SYNONYM_STEMS: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| SYNONYMS.lines().map(terms).collect());

/// One word of what a question is about.
#[derive(Clone)]
pub struct Term {
    pub word: String,
    pub stem: String,
    pub is_minor: bool,
    synonyms: Vec<&'static str>,
}

impl Term {
    pub fn new(word: &str) -> Option<Self> {
        let irregular = IRREGULAR_VERBS.iter().find(|(past, _)| *past == word);
        let stem = terms(irregular.map_or(word, |(_, verb)| verb)).pop()?;
        let groups = SYNONYM_STEMS.iter().filter(|group| group.contains(&stem));
        Some(Self {
            word: word.to_owned(),
            is_minor: is_listed(word, MINOR_WORDS),
            synonyms: groups.flatten().map(String::as_str).collect(),
            stem,
        })
    }

    /// Unlike [`Self::is_minor`], this holds even if the question has no other word.
    pub fn is_minor_word(&self) -> bool {
        is_listed(&self.word, MINOR_WORDS)
    }

    pub fn is_past_verb(&self) -> bool {
        self.word.ends_with("ed") || IRREGULAR_VERBS.iter().any(|(past, _)| *past == self.word)
    }

    pub fn weight(&self) -> f32 {
        if self.is_minor { MINOR_TERM_WEIGHT } else { 1.0 }
    }

    /// From 0, if none of `stems` has to do with this term, to 1 if one is the very same.
    pub fn strength_in(&self, stems: &[String]) -> f32 {
        if stems.contains(&self.stem) {
            return 1.0;
        }
        let is_near = |stem: &String| self.synonyms.contains(&stem.as_str()) || differ_in_ending(stem, &self.stem);
        if stems.iter().any(is_near) {
            NEAR_MATCH_STRENGTH
        } else {
            0.0
        }
    }

    pub fn is_in(&self, stems: &[String]) -> bool {
        self.strength_in(stems) > 0.0
    }

    /// A text that matches this term holds one of these. Looking for them is far quicker than stemming the text.
    fn needles(&self) -> impl Iterator<Item = &str> {
        let own_length = self.stem.len().saturating_sub(MAX_ENDING_BYTES);
        let own = &self.stem[..self.stem.floor_char_boundary(own_length.max(MIN_SHARED_START_BYTES))];
        // Stemming turns a final `y` into `i`.
        let stems = self.synonyms.iter().copied().chain([own]);
        stems.map(|stem| stem.strip_suffix('i').filter(|rest| rest.len() > 2).unwrap_or(stem))
    }

    /// A regular expression for any text that may match this term.
    pub fn needle(&self) -> String {
        let needles: Vec<String> = self.needles().map(regex::escape).collect();
        format!("(?i:{})", needles.join("|"))
    }

    pub fn may_be_in(&self, lowercase_text: &str) -> bool {
        self.needles().any(|needle| lowercase_text.contains(needle))
    }
}

/// A regular expression for any text that may match one of the main `terms`.
pub fn any_needle(terms: &[Term]) -> String {
    let main_terms = terms.iter().filter(|term| !term.is_minor);
    let needles: Vec<String> = main_terms.map(Term::needle).collect();
    if needles.is_empty() {
        return MATCHES_NOTHING.to_owned();
    }
    needles.join("|")
}

/// The stems of a text, in which `sign_up` and "set up" count as one word.
pub fn stems(text: &str) -> Vec<String> {
    terms(&join_compounds(words(text)).join(" "))
}

pub fn is_listed(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

fn differ_in_ending(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    short.len() >= MIN_SHARED_START_BYTES && long.len() - short.len() <= MAX_ENDING_BYTES && long.starts_with(short)
}

pub fn join_compounds(words: Vec<String>) -> Vec<String> {
    let mut joined: Vec<String> = Vec::new();
    for word in words {
        match joined.last_mut() {
            Some(last) if COMPOUNDS.contains(&(last.as_str(), word.as_str())) => *last += &word,
            _ => joined.push(word),
        }
    }
    joined
}
