//! A question, split into the words that say what it is about.

use std::sync::LazyLock;

use devhelp_workspace::words::{terms, words};

use super::pattern::Pattern;

/// A longer question is cut, so that a pasted page costs no more than a sentence.
const MAX_SUBJECT_TERMS: usize = 12;
/// A shorter stem is the start of too many unrelated words.
const MIN_SHARED_START_BYTES: usize = 4;
/// The longest ending that stemming leaves on a related word, as in `pars` and `parser`.
const MAX_ENDING_BYTES: usize = 3;
const NEAR_MATCH_STRENGTH: f32 = 0.8;
const MINOR_TERM_WEIGHT: f32 = 0.3;
/// A longer word is data. Patterns are built from words, so this also bounds their size.
const MAX_WORD_BYTES: usize = 200;
const MATCHES_NOTHING: &str = r"\b\B";

/// These only phrase a question.
const FILLER_WORDS: &str = "actually again ah am anybody anyone anywhere around been being best btw called codebase \
    command commands currently d declared define defined definition doing done dumb ever exactly find found folks go goes \
    going got guys happen happens having hello help hey hi hm hmm idea if im implement implementation implemented \
    implements ive keep kept know live lives ll locate located look m normally oh ok okay once or out pls plz \
    possible proper properly put question quick re really remind right show somebody someone something somewhere sorry \
    stuff supposed sure t thanks then thing things thx try trying um usually ve was were whats wheres whether wonder \
    wondering work works yet";
/// These add a little to a match, but a good answer may well lack them.
const MINOR_WORDS: &str = "add added app application apply available cli line terminal calculate calculated change check class code component \
    compute computed configure configured create created default different enable enabled endpoint exist exists explain \
    file files first folder function generate handle handled handler handles handling inside list local locally logic \
    machine main make mean means method module new one own page script see set setting stored struct support supported take \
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
/// The words after one of these say what to do.
const HOW_TO_PHRASES: &str = "how do i, how do we, how do you, how does one, how can i, how can we, how should i, \
    how would i, how i, how to, way to, command to, command for, do i run to, should i run to, do i use to, steps to, \
    ^can i, ^should i";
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

pub struct Question<'a> {
    pub text: &'a str,
    /// All of its words, in lower case.
    pub words: Vec<String>,
    pub subject: Vec<Term>,
}

/// One word of what a question is about.
#[derive(Clone)]
pub struct Term {
    pub word: String,
    pub stem: String,
    pub is_minor: bool,
    synonyms: Vec<&'static str>,
}

impl<'a> Question<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut words = join_compounds(words(text));
        words.retain(|word| word.len() <= MAX_WORD_BYTES);
        let mut subject: Vec<Term> = Vec::new();
        // `terms` keeps these words if they stand alone.
        let is_filler = |word: &str| is_listed(word, FILLER_WORDS) || is_listed(word, "run all everything");
        // What follows "instead of" is what the user does not want.
        let wanted = words.iter().take_while(|word| !is_listed(word, "instead rather"));
        for word in wanted.filter(|word| !is_filler(word)) {
            if let Some(term) = Term::new(word)
                && subject.len() < MAX_SUBJECT_TERMS
                && !subject.iter().any(|earlier| earlier.stem == term.stem)
            {
                subject.push(term);
            }
        }
        if subject.iter().all(|term| term.is_minor) {
            for term in &mut subject {
                term.is_minor = false;
            }
        }
        Self { text, words, subject }
    }

    /// Whether the question has any of the words in `list`, which are separated by spaces.
    pub fn has(&self, list: &str) -> bool {
        self.words.iter().any(|word| is_listed(word, list))
    }

    pub fn has_phrase(&self, phrases: &[&str]) -> bool {
        let text = format!(" {} ", self.words.join(" "));
        phrases.iter().any(|phrase| text.contains(&format!(" {phrase} ")))
    }

    /// Whether the answer is something to type, as with "how do I deploy", rather than an explanation.
    pub fn wants_command(&self) -> bool {
        let names_command = self.has_phrase(&["command do", "command line"]);
        self.after_how_to().is_some()
            || (self.has("command") && !names_command)
            || self.has_phrase(&["what runs", "get run", "are run"])
    }

    /// The question without its opening, so that "how do I deploy?" reads as "deploy".
    pub fn as_order(&self) -> &'a str {
        self.after_how_to().unwrap_or(self.text).trim_end_matches(['?', ' '])
    }

    fn after_how_to(&self) -> Option<&'a str> {
        static HOW_TO: LazyLock<Pattern> = LazyLock::new(|| {
            let phrases: Vec<&str> = HOW_TO_PHRASES.split(',').map(str::trim).collect();
            Pattern::new(&format!(r"(?is)\b(?:{}) +(.*)", phrases.join("|")))
        });
        HOW_TO.group(self.text)
    }

    /// Whether this is "show me X" or "list X", and no question.
    pub fn is_order_to_show(&self) -> bool {
        self.opens_with("show list open display print view") && !self.has("how what whats which why who")
    }

    /// Whether the first word, after any greeting, is in `list`.
    pub fn opens_with(&self, list: &str) -> bool {
        let mut words = self.words.iter();
        let first = words.find(|word| !is_listed(word, "hi hey ok please pls can could would you just now"));
        first.is_some_and(|word| is_listed(word, list))
    }

    pub fn asks_whether_there_is(&self) -> bool {
        self.has_phrase(&[
            "is there",
            "are there",
            "we have",
            "it have",
            "this have",
            "project have",
            "repo have",
        ])
    }

    /// Whether the question is how to set up the project as a whole.
    pub fn asks_for_setup(&self) -> bool {
        let is_asked = self.has("setup onboard onboarding")
            || self.has_phrase(&[
                "set this up",
                "set it up",
                "set everything up",
                "get started",
                "up and running",
            ])
            || (self.has("get") && self.has("running working"));
        let general = "setup onboard environment env dev development started steps fresh clone scratch";
        is_asked && self.wants_command() && self.subject_without(general).is_empty()
    }

    pub fn asks_what_this_is(&self) -> bool {
        let is_general = self
            .subject
            .iter()
            .all(|term| is_listed(&term.word, "app application purpose overview explain describe code"));
        is_general
            && self.has("what whats explain describe about")
            && self.has("this project repo repository app codebase")
    }

    /// The subject, in which a past verb such as "verified" is minor, unless it is all there is.
    pub fn subject_by_nouns(&self) -> Vec<Term> {
        let is_verb =
            |term: &Term| term.word.ends_with("ed") || IRREGULAR_VERBS.iter().any(|(past, _)| *past == term.word);
        let mut subject = self.subject.clone();
        if subject.iter().any(|term| !term.is_minor && !is_verb(term)) {
            for term in &mut subject {
                term.is_minor |= is_verb(term);
            }
        }
        subject
    }

    /// The main terms, without any form of the words in `list`.
    pub fn subject_without(&self, list: &str) -> Vec<Term> {
        let stems = terms(list);
        let is_kept = |term: &&Term| !is_listed(&term.word, MINOR_WORDS) && !stems.contains(&term.stem);
        self.subject.iter().filter(is_kept).cloned().collect()
    }

    /// The words as they were typed, without the punctuation around them.
    pub fn tokens(&self) -> impl Iterator<Item = &'a str> {
        self.text
            .split_whitespace()
            .map(|token| token.trim_matches(['`', '"', '\'', '?', '!', ',', '(', ')']))
            .map(|token| token.trim_end_matches('.'))
            .filter(|token| (1..=MAX_WORD_BYTES).contains(&token.len()))
    }

    /// A word that is written with a capital, as the name of a class is, and does not start the question.
    pub fn capitalised_word(&self) -> Option<&'a str> {
        let is_capitalised = |token: &&str| token.len() > 1 && token.starts_with(|c: char| c.is_ascii_uppercase());
        self.tokens().skip(1).find(is_capitalised)
    }

    /// A word that is written as only code is, such as `parse_number`, `UserService` or the `save` of `Store::save`.
    pub fn identifier(&self) -> Option<&'a str> {
        self.tokens().find_map(|token| {
            let name = token.rsplit([':', '#', '.']).next()?;
            let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let is_marked = token.contains("::") || self.text.contains(&format!("{token}()"));
            (is_name && (is_marked || join_compounds(words(name)).len() > 1 || name.contains('_'))).then_some(name)
        })
    }
}

impl Term {
    fn new(word: &str) -> Option<Self> {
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

fn join_compounds(words: Vec<String>) -> Vec<String> {
    let mut joined: Vec<String> = Vec::new();
    for word in words {
        match joined.last_mut() {
            Some(last) if COMPOUNDS.contains(&(last.as_str(), word.as_str())) => *last += &word,
            _ => joined.push(word),
        }
    }
    joined
}
