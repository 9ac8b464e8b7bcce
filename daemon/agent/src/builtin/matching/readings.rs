//! The other ways to read an order: with the action that it leaves unsaid, or with another verb.

use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::tasks::{Catalog, Task, profile};

use super::is_outward;
use crate::builtin::order::{Clause, Token, Word};

/// A verb, the things beside which it has another meaning, and that meaning. No things stands for any, and
/// `+` joins things that must all be there.
const PARAPHRASES: &[(&str, &str, &str)] = &[
    ("generate", "migrate", "create"),
    ("create", "migrate", "generate"),
    ("check", "style", "lint"),
    ("setup", "artifact", "configure"),
    ("analyze", "analyze", "lint"),
    ("install", "db schema", "migrate"),
    ("update", "db schema", "migrate"),
    ("update", "docs", "build"),
    ("update", "", "generate"),
    ("build", "", "generate"),
    ("create", "", "generate"),
    ("create", "image pack prod", "build"),
    ("generate", "", "build"),
    ("generate", "", "update"),
    ("preview", "docs frontend site", "serve"),
    ("remove", "cach artifact leftov junk pyc", "clean"),
    ("remove", "db+seed db+create db+migrate", "reset"),
    ("clean", "lint", "fix"),
];

/// The order as it stands, and with the action that it leaves unsaid, as "the database" leaves "start".
pub fn readings(clause: &Clause) -> Vec<Clause> {
    let mut readings = vec![clause.clone()];
    let entries = clause.words.iter().filter_map(|word| vocabulary::entry(&word.concept));
    let mut unsaid: Vec<&str> = entries.filter_map(|entry| entry.default_action.as_deref()).collect();
    // "Run everything" could mean anything.
    if (clause.has("run") || clause.has("up")) && !clause.has("all") {
        unsaid.push("serve");
    }
    unsaid.dedup();

    for action in unsaid {
        let context = vocabulary::entry(action).map_or(&[][..], |entry| &entry.context);
        let is_program = |word: &&Word| {
            let jobs = vocabulary::entry(&word.concept).map_or(&[][..], |entry| &entry.implies);
            jobs.iter()
                .any(|job| vocabulary::kind(job) == Kind::Action && job != action)
        };
        let has_other_action = clause
            .actions()
            .any(|word| !context.contains(&word.concept) && word.concept != "watch");
        if !has_other_action && !clause.things().any(|word| is_program(&word)) {
            let mut reading = clause.clone();
            reading.imply(action);
            readings.push(reading);
        }
    }
    readings
}

/// The order with another verb that means the same beside its things.
pub fn paraphrases(clause: &Clause) -> Vec<Clause> {
    let mut readings = Vec::new();
    for &(verb, things, meaning) in PARAPHRASES {
        let applies = if things.is_empty() {
            clause.things().next().is_some() && !clause.has("dependencies")
        } else {
            things
                .split(' ')
                .any(|all| all.split('+').all(|thing| clause.has(thing)))
        };
        if clause.has(verb) && applies {
            let mut reading = clause.clone();
            reading.words.retain(|word| word.concept != verb);
            reading.imply(meaning);
            readings.push(reading);
        }
    }
    readings
}

/// Reads "run biome" as the name of the team's one task that is only a call of that tool.
pub fn by_only_task_of_tool(catalog: &Catalog, clause: &Clause) -> Option<Clause> {
    let mut words = clause.words.iter().filter(|word| word.kind != Kind::Optional);
    let (Some(word), None) = (words.next(), words.next()) else {
        return None;
    };
    let tool = clause
        .tokens
        .get(word.tokens.start)
        .filter(|_| word.kind == Kind::Thing && clause.has("run"))?;
    let only_calls_tool = |task: &&Task| {
        !task.is_standard
            && task.body.contains(&tool.plain)
            && matches!(&profile::commands_of(&task.body)[..], [command] if command[0] == tool.plain)
    };
    let [task] = Vec::from_iter(catalog.listed().filter(only_calls_tool))[..] else {
        return None;
    };
    // "Run rm" or "run vercel" does not ask for what the task does with it.
    let name = vocabulary::concepts(&task.name);
    let only_checks = name
        .iter()
        .any(|word| ["lint", "check", "format", "test", "typecheck"].contains(&word.as_str()));
    (only_checks && !is_outward(catalog, task) && !clause.has_settings()).then(|| Clause::new(&[Token::word(&task.id)]))
}
