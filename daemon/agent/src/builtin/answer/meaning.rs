//! Scores how well a command, with the words around it, does what a question asks.

use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::words::{is_listed, words};

use super::question::Question;
use super::repository::name_of;
use super::term::{Term, stems};

/// The share of a question's main needs that a command must meet.
const MIN_COVERAGE: f32 = 0.6;
const MAX_COMMAND_WORDS: usize = 40;

// What a need is worth in each place. In the command itself it is worth 1.
pub const TITLE_WORTH: f32 = 0.95;
pub const INTRO_WORTH: f32 = 0.8;
pub const OUTER_WORTH: f32 = 0.6;
/// What each place adds that is not a need's best.
const AGREEMENT_SHARE: f32 = 0.25;
const MINOR_NEED_WEIGHT: f32 = 0.35;
/// What a word is worth that is not the need's concept, but is spelt like it or is a synonym.
const STEM_STRENGTH: f32 = 0.9;
/// What each concept of a title costs that the question does not have. One of a command costs a quarter of it.
const EXTRA_CONCEPT_PENALTY: f32 = 0.04;
/// Each of these turns a command into another job, as `rollback` does to `migrate`.
const TURNING_CONCEPTS: &str = "create remove rollback reset stop clean status";
/// A question that names no environment is about the user's own.
const REMOTE_CONCEPTS: &str = "prod staging";
/// To run one of these is to start it.
const SERVED_CONCEPTS: &str = "server frontend backend api";
const TURNING_PENALTY: f32 = 0.2;

/// One thing that an answer should be about.
pub struct Need {
    concept: String,
    terms: Vec<Term>,
    pub is_main: bool,
    /// Whether it is the first action that the question names.
    is_verb: bool,
}

/// A text as concepts and as plain stems. Each catches words that the other misses.
pub struct Meaning {
    concepts: Vec<String>,
    stems: Vec<String>,
}

pub fn needs_of(question: &Question) -> Vec<Need> {
    let all_words = words(question.text);
    let mut needs: Vec<Need> = Vec::new();
    for found in vocabulary::terms(&all_words) {
        let span = &all_words[found.words];
        let is_in_span = |term: &&Term| span.contains(&term.word) || span.concat() == term.word;
        let terms: Vec<Term> = question.subject.iter().filter(is_in_span).cloned().collect();
        let kind = vocabulary::kind(&found.concept);
        let is_known = needs.iter().any(|need| need.concept == found.concept);
        if is_known || (terms.is_empty() && kind != Kind::Action) {
            continue;
        }
        let is_dev_environment = is_listed(&span[0], "env environment") && question.has("dev development local");
        let is_minor =
            kind == Kind::Optional || is_dev_environment || (span.len() == 1 && terms.iter().all(Term::is_minor_word));
        needs.push(Need {
            concept: found.concept,
            terms,
            is_main: !is_minor,
            is_verb: false,
        });
    }

    // The vocabulary reads "one test" as "test", which the task for all tests would answer.
    let is_single = |term: &&Term| is_listed(&term.word, "one single specific individual particular");
    if let Some(term) = question
        .subject
        .iter()
        .find(is_single)
        .filter(|_| question.has("test spec"))
    {
        needs.retain(|need| !need.terms.iter().any(|other| other.word == term.word));
        needs.push(Need {
            concept: "single".to_owned(),
            terms: vec![term.clone()],
            is_main: true,
            is_verb: false,
        });
    }
    let is_action = |need: &&mut Need| need.is_main && vocabulary::kind(&need.concept) == Kind::Action;
    if let Some(verb) = needs.iter_mut().find(is_action) {
        verb.is_verb = true;
    }

    // "How do I run this?" asks how to start it.
    let is_only_a_place = |need: &Need| !need.is_main || is_listed(&need.concept, SERVED_CONCEPTS);
    if question.has("run running") && needs.iter().all(is_only_a_place) {
        needs.push(Need {
            concept: "serve".to_owned(),
            terms: Vec::new(),
            is_main: true,
            is_verb: true,
        });
    }
    if !needs.iter().any(|need| need.is_main) {
        for need in &mut needs {
            need.is_main = true;
        }
    }
    needs
}

/// Whether `needs` are more than one thing's name, which many sentences have in passing.
pub fn is_specific(needs: &[Need]) -> bool {
    needs.iter().filter(|need| need.is_main).count() > 1 || needs.iter().any(|need| need.is_verb)
}

/// `context` holds the texts around `code`, each with its worth. Returns `None` if too little of the question is there.
pub fn score(needs: &[Need], code: &Meaning, context: &[(&Meaning, f32)]) -> Option<f32> {
    let (mut earned, mut possible) = (0.0, 0.0);
    let (mut main_met, mut main_count) = (0.0, 0.0);
    let mut is_met_nearby = false;
    for need in needs {
        let places = context.iter().copied().chain([(code, 1.0)]);
        let worths: Vec<f32> = places.map(|(place, worth)| worth * place.strength(need)).collect();
        let best = worths.iter().copied().fold(0.0, f32::max);
        let weight = if need.is_main { 1.0 } else { MINOR_NEED_WEIGHT };
        earned += weight * (best + AGREEMENT_SHARE * (worths.iter().sum::<f32>() - best));
        possible += weight;
        if need.is_main {
            main_count += 1.0;
            main_met += if best > 0.0 { 1.0 } else { 0.0 };
            is_met_nearby |= best > OUTER_WORTH;
            // Without the action, the rest is a command for something else, as "seed" is for "reset the database".
            if best == 0.0 && need.is_verb {
                return None;
            }
        }
    }
    let mut penalty = EXTRA_CONCEPT_PENALTY / 4.0 * code.extra_concepts(needs).count().min(8) as f32;
    if code
        .extra_concepts(needs)
        .any(|concept| is_listed(concept, TURNING_CONCEPTS))
    {
        penalty += TURNING_PENALTY;
    }
    (is_met_nearby && main_met / main_count >= MIN_COVERAGE).then_some(earned / possible - penalty)
}

impl Meaning {
    pub fn of(text: &str) -> Self {
        Self {
            concepts: vocabulary::concepts(text),
            stems: stems(text),
        }
    }

    pub fn of_heading(heading: &str) -> Self {
        let mut meaning = Self::of(heading);
        let lowercase = heading.to_lowercase();
        let is_only_a_place =
            |concept: &String| vocabulary::kind(concept) == Kind::Optional || is_listed(concept, SERVED_CONCEPTS);
        let is_introduction = ["getting started", "quick start", "quickstart"]
            .iter()
            .any(|title| lowercase.contains(title));
        if is_introduction || lowercase.contains("install") {
            meaning.concepts.push("setup".to_owned());
        }
        if lowercase.contains("run") && meaning.concepts.iter().all(is_only_a_place) {
            meaning.concepts.push("serve".to_owned());
        }
        meaning
    }

    /// `notes` are words that go with the command, such as its comment.
    pub fn of_command(command: &str, notes: &str) -> Self {
        // The words of a URL say nothing about what a command does.
        let lowercase = command.to_lowercase();
        let command_words = lowercase.split_whitespace().filter(|word| !word.contains("://"));
        let command_words: Vec<&str> = command_words.take(MAX_COMMAND_WORDS).collect();
        let mut meaning = Self::of(&format!("{} {notes}", command_words.join(" ")));

        let programs: Vec<&str> = command_words.iter().map(|word| name_of(word)).collect();
        meaning.concepts.extend(vocabulary::concepts_of_command(&programs));
        if matches!(
            programs[..],
            [_, "dev" | "run"] | [_, "run", "dev"] | ["go" | "cargo" | "docker", "run", ..]
        ) {
            meaning.concepts.push("serve".to_owned());
        }
        meaning
    }

    /// For code that is not shell, whose words are seldom meant as the vocabulary reads them.
    pub fn of_code(code: &str) -> Self {
        Self {
            concepts: Vec::new(),
            stems: stems(code),
        }
    }

    pub fn meets_any(&self, needs: &[Need]) -> bool {
        needs.iter().any(|need| need.is_main && self.strength(need) > 0.0)
    }

    /// What this title costs for being about more than `needs`.
    pub fn title_penalty(&self, needs: &[Need]) -> f32 {
        let is_remote = self
            .extra_concepts(needs)
            .any(|concept| is_listed(concept, REMOTE_CONCEPTS));
        let penalty = if is_remote { TURNING_PENALTY } else { 0.0 };
        penalty + EXTRA_CONCEPT_PENALTY * self.extra_concepts(needs).count().min(4) as f32
    }

    fn strength(&self, need: &Need) -> f32 {
        if self.concepts.contains(&need.concept) {
            return 1.0;
        }
        let strengths = need.terms.iter().map(|term| term.strength_in(&self.stems));
        STEM_STRENGTH * strengths.reduce(f32::min).unwrap_or(0.0)
    }

    fn extra_concepts(&self, needs: &[Need]) -> impl Iterator<Item = &String> {
        let is_extra = move |concept: &&String| {
            vocabulary::kind(concept) != Kind::Optional && !needs.iter().any(|need| need.concept == **concept)
        };
        self.concepts.iter().filter(is_extra)
    }
}
