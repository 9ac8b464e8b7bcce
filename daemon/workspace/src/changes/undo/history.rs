//! A workspace's steps as users see them: one entry for each run.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indexmap::IndexMap;

use super::journal::Kind;
use super::step::{self, Step};
use super::store::UndoStore;

/// A run's approved changes and its build output, which are taken back together.
pub struct Entry {
    /// The steps are newest first. There is always at least one.
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Approved,
    /// The run made only build output, which was applied without asking.
    Quiet,
    Undone,
    /// The change was approved although what it replaced was too large to save.
    TooLarge,
    /// The command ran outside the sandbox, so its effects cannot be undone.
    Lasting,
}

impl UndoStore {
    /// A workspace's entries, newest first, and an error for each step that cannot be read.
    pub fn history(&self, root: &Path) -> (Vec<Entry>, Vec<anyhow::Error>) {
        let mut steps = Vec::new();
        let mut errors = Vec::new();
        for result in self.steps(root) {
            match result {
                Ok(step) => steps.push(step),
                Err(error) => errors.push(error),
            }
        }
        (group_by_run(steps), errors)
    }

    /// The undos and redos since `time`, newest first.
    pub fn taken_back_since(&self, root: &Path, time: SystemTime) -> Vec<Entry> {
        let reversals = self
            .finished_step_dirs(Some(root))
            .take_while(|dir| step::journal_time(dir).is_some_and(|written| written >= time))
            .filter_map(|dir| Step::load(dir).ok())
            .filter(Step::is_reversal)
            .collect();
        group_by_run(reversals)
    }
}

/// Keeps the order of the steps. A run that is only partly undone gets two entries.
fn group_by_run(steps: Vec<Step>) -> Vec<Entry> {
    let mut by_run = IndexMap::<(String, bool), Vec<Step>>::new();
    for step in steps {
        let key = (step.id().to_owned(), step.journal.is_undo);
        by_run.entry(key).or_default().push(step);
    }
    by_run.into_values().map(|steps| Entry { steps }).collect()
}

impl Entry {
    pub fn id(&self) -> &str {
        self.newest_step().id()
    }

    pub fn title(&self) -> &str {
        self.newest_step().title()
    }

    pub fn time(&self) -> SystemTime {
        self.newest_step().time
    }

    /// What the run did, in words. This is empty for a journal of format 1.
    pub fn summary(&self) -> &str {
        &self.main_step().journal.summary
    }

    pub fn state(&self) -> State {
        let journal = &self.main_step().journal;
        match journal.kind {
            Kind::Lasting => State::Lasting,
            _ if journal.is_undo => State::Undone,
            _ if !journal.can_be_undone => State::TooLarge,
            Kind::Approved => State::Approved,
            Kind::Quiet => State::Quiet,
        }
    }

    /// The paths of the run's approved changes, or of its build output if it has none.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.main_step().swaps().map(|(_, swap)| swap.path.clone()).collect()
    }

    fn newest_step(&self) -> &Step {
        &self.steps[0]
    }

    /// The step with the approved changes, if there is one, and otherwise the newest.
    fn main_step(&self) -> &Step {
        let approved = self.steps.iter().find(|step| step.journal.kind == Kind::Approved);
        approved.unwrap_or(self.newest_step())
    }
}
