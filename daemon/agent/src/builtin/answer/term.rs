//! The words of a question, and which words of a text they match.

use std::sync::LazyLock;

use devhelp_workspace::words::{is_listed, terms, words};

/// A shorter stem is the start of too many unrelated words.
const MIN_SHARED_START_BYTES: usize = 4;
/// The longest ending that stemming leaves on a related word, as in `pars` and `parser`.
const MAX_ENDING_BYTES: usize = 3;
/// Those endings. `time` and `timezon` differ by something else.
const ENDINGS: &str = "r er or ner ger per ter ur i e s y d ed ion at al ic ent ant ist iz is ing abl db js ql";
/// A longer needle would miss `health_check` for "healthcheck".
const MAX_NEEDLE_BYTES: usize = 6;
const NEAR_MATCH_STRENGTH: f32 = 0.8;
const MINOR_TERM_WEIGHT: f32 = 0.3;
const MATCHES_NOTHING: &str = r"\b\B";

/// These add a little to a match, but a good answer may well lack them.
const MINOR_WORDS: &str = "add added app application apply available cli line terminal calculate calculated change check class code component \
    compute computed configure configured create created default different enable enabled endpoint exist exists explain \
    file files first folder function generate handle handled handler handles handling inside list local locally logic \
    machine made main make mean means method module new one own page require required script see switch set setting stored struct support supported take \
    turn type up use used uses using via while annotation decorator helper feature panel process procedure \
    step steps cut cutting editing changed changing adding before after myself responsible exact";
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
    permission policy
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
    expiry expire expiration ttl lifetime timeout minutes seconds
    reset wipe
    regenerate generate
    openapi swagger
    output result
    write save
    preview serve
    preview watch
    max maximum limit
    min minimum
    size length
    schedule cron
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
    mongo mongodb mongoose
    kubernetes k8s";

static SYNONYM_STEMS: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| SYNONYMS.lines().map(terms).collect());

/// One word of what a question is about.
#[derive(Clone)]
pub struct Term {
    pub word: String,
    pub stem: String,
    pub is_minor: bool,
    /// Whether it is outside the clause that asks, as "model" is in "I changed a model, how do I migrate?".
    pub is_aside: bool,
    /// The stems of its synonyms, and of the words that it makes with its neighbours, as `ratelimit`.
    synonyms: Vec<String>,
}

impl Term {
    pub fn new(word: &str) -> Option<Self> {
        let irregular = IRREGULAR_VERBS.iter().find(|(past, _)| *past == word);
        let stem = terms(irregular.map_or(word, |(_, verb)| verb)).pop()?;
        let groups = SYNONYM_STEMS.iter().filter(|group| group.contains(&stem));
        Some(Self {
            word: word.to_owned(),
            is_minor: is_listed(word, MINOR_WORDS),
            synonyms: groups.flatten().cloned().collect(),
            is_aside: false,
            stem,
        })
    }

    pub fn add_compound(&mut self, first: &str, second: &str) {
        for stem in terms(&format!("{first}{second}")) {
            // Each synonym is a branch of the term's pattern, so a repeated word must not add one each time.
            if !self.synonyms.contains(&stem) {
                self.synonyms.push(stem);
            }
        }
    }

    /// Unlike [`Self::is_minor`], this holds even if the question has no other word.
    pub fn is_minor_word(&self) -> bool {
        self.is_aside || is_listed(&self.word, MINOR_WORDS)
    }

    pub fn is_past_verb(&self) -> bool {
        self.word.ends_with("ed") || IRREGULAR_VERBS.iter().any(|(past, _)| *past == self.word)
    }

    pub fn weight(&self) -> f32 {
        if self.is_minor { MINOR_TERM_WEIGHT } else { 1.0 }
    }

    /// From 0, if none of `stems` has to do with this term, to 1 if one is the very same.
    pub fn strength_in(&self, stems: &[String]) -> f32 {
        if stems.contains(&self.stem) || stems.windows(2).any(|pair| self.is_spelt_by(&pair[0], &pair[1])) {
            return 1.0;
        }
        let is_near = |stem: &String| self.synonyms.contains(stem) || differ_in_ending(stem, &self.stem);
        if stems.iter().any(is_near) {
            NEAR_MATCH_STRENGTH
        } else {
            0.0
        }
    }

    /// Whether the text has this word as two, as `TIME_ZONE` has "timezone".
    pub fn is_spelt_by(&self, first: &str, second: &str) -> bool {
        let rest = self.stem.strip_prefix(first).unwrap_or_default();
        rest.len() > 2 && second.starts_with(rest) && second.len() <= rest.len() + 1
    }

    /// Whether this very word is there, and no mere relative.
    pub fn is_exactly_in(&self, stems: &[String]) -> bool {
        self.strength_in(stems) == 1.0
    }

    pub fn is_in(&self, stems: &[String]) -> bool {
        self.strength_in(stems) > 0.0
    }

    /// A text that matches this term holds one of these. Looking for them is far quicker than stemming the text.
    fn needles(&self) -> impl Iterator<Item = &str> {
        let own_length = self.stem.len().saturating_sub(MAX_ENDING_BYTES);
        let own = &self.stem[..self
            .stem
            .floor_char_boundary(own_length.clamp(MIN_SHARED_START_BYTES, MAX_NEEDLE_BYTES))];
        // Stemming turns a final `y` into `i`.
        let stems = self.synonyms.iter().map(String::as_str).chain([own]);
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

fn differ_in_ending(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    short.len() >= MIN_SHARED_START_BYTES && long.strip_prefix(short).is_some_and(|end| is_listed(end, ENDINGS))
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
