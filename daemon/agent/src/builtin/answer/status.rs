//! Answers "what is deployed?" and "is it running?" by offering the task that can tell.

use devhelp_workspace::tasks::Task;
use devhelp_workspace::words::{is_listed, words};

use super::question::Question;
use super::repository::Repository;
use crate::builtin::invocation::Invocation;
use crate::builtin::request::ask;
use crate::builtin::step::Step;
use crate::builtin::{Action, wording};

const DEPLOY_WORDS: &str = "deploy deployed deployment release released prod production staging kubectl helm";

pub fn answer(repository: &Repository, question: &Question, can_ask: bool) -> Option<Action> {
    let is_about_deploys =
        question.has("deployed") || question.has_phrase(&["is live", "s live", "whats live", "in prod", "on staging"]);
    let is_about_services =
        question.has("healthy status") || question.words.last().is_some_and(|word| word == "running");
    let asks_state =
        question.opens_with("what whats which is are") && !question.has("how where why port url command do i");
    if !asks_state || !(is_about_deploys || is_about_services) {
        return None;
    }

    let Some(task) = status_task(repository, is_about_deploys) else {
        // The docs say how to deploy, which would only look like an answer.
        let text = "No task here shows what is deployed, and the files cannot tell.\n";
        return question.has("deployed").then(|| Action::GiveUp(text.to_owned()));
    };
    let invocation = Invocation::suggested(task, question.for_ranking());
    if can_ask {
        return Some(ask("This task shows that. Run it?", &[Step::Task(invocation)]));
    }
    Some(Action::Answer(wording::explain(&invocation, repository.catalog())))
}

fn status_task<'a>(repository: &Repository<'a>, is_about_deploys: bool) -> Option<&'a Task> {
    let fits = |task: &&Task| {
        if !["status", "ps", "health"].iter().any(|name| task.name.contains(name)) {
            return false;
        }
        let has = |text: &str, list: &str| words(text).iter().any(|word| is_listed(word, list));
        let about = format!("{} {}", task.name, task.about());
        let is_on_topic = if is_about_deploys {
            has(&about, DEPLOY_WORDS) || task.name == "status"
        } else {
            !has(&about, "migrate migration migrations git")
        };
        has(&task.name, "status ps health") && is_on_topic
    };
    repository
        .catalog()
        .listed()
        .filter(fits)
        .min_by_key(|task| task.is_standard)
}
