//! Supplies the words that the parts of one order leave to each other.

use devhelp_gate::RequestEnv;
use devhelp_workspace::tasks::vocabulary::{self, Kind};

use super::order::{Clause, Word};
use super::projects;

/// Lets each clause take what it lacks from its neighbours, as in "lint and test the frontend" and "start the API and
/// the worker". Each comes with whether it took anything.
pub fn complete(env: &RequestEnv, clauses: &[Clause]) -> Vec<(Clause, bool)> {
    let is_place = |word: &&Word| projects::is_place(env, word);
    let has_action = |clause: &Clause| clause.actions().any(|word| !is_place(&word));
    let mut completed = Vec::new();
    for (position, clause) in clauses.iter().enumerate() {
        let (before, after) = (&clauses[..position], &clauses[position + 1..]);
        let mut own = clause.clone();
        let is_list_item = !has_action(clause) && (position == 0 || !clause.has("run"));
        let previous = before.last().filter(|_| clause.refers_back());
        if previous.is_some_and(|previous| previous.has("migrate")) && !has_action(clause) {
            // "Create a migration and apply it."
            own.imply("migrate");
        } else if is_list_item && previous.is_none() && !names_program(clause) {
            let donor = before.iter().rev().chain(after).find(|other| has_action(other));
            for word in donor
                .into_iter()
                .flat_map(Clause::actions)
                .filter(|word| !is_place(word))
            {
                own.imply(&word.concept);
            }
        } else if !clause.words.iter().any(|word| is_place(&word)) {
            // In "run the tests, backend and frontend", the list says what the first clause means.
            let introduces_list = after.len() > 1 && after.iter().all(|other| !has_action(other) && !other.has("run"));
            if introduces_list && clause.things().next().is_none() {
                continue;
            }
            let is_bare_verb = clause.tokens.len() == 1;
            let donor = match after.last() {
                _ if previous.is_some() => previous,
                Some(last) if is_bare_verb || clause.has("install") => Some(last).filter(|last| has_action(last)),
                _ => None,
            };
            let is_shared = |word: &&Word| match word.concept.as_str() {
                "docs" | "db" if previous.is_some() || clause.has("create") => true,
                _ => is_place(word),
            };
            // In "build the image and run it", it runs in Docker.
            if previous.is_some_and(|previous| previous.has("image") || previous.has("docker")) {
                own.imply("docker");
            }
            for word in donor.into_iter().flat_map(|donor| &donor.words).filter(is_shared) {
                own.imply(&word.concept);
            }
        }
        let is_completed = own.words.len() > clause.words.len();
        completed.push((own, is_completed));
    }
    completed
}

/// "Eslint" and "get the dependencies" need no other verb.
fn names_program(clause: &Clause) -> bool {
    let is_fetching = clause.has("dependencies") && clause.tokens.first().is_some_and(|verb| verb.is("get"));
    is_fetching
        || clause.things().any(|word| {
            let implied = vocabulary::entry(&word.concept).map_or(&[][..], |entry| &entry.implies);
            implied.iter().any(|concept| vocabulary::kind(concept) == Kind::Action)
        })
}
