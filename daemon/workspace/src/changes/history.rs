//! A workspace's steps as users see them: one entry for each run.

use std::time::SystemTime;

use indexmap::IndexMap;

use super::journal::Kind;
use super::step::Step;

/// A run's approved changes and its build output, which are taken back together.
pub struct Entry {
    /// Newest first, and never empty.
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Approved,
    Quiet,
    Undone,
    /// It was approved although what it replaced was too large to keep.
    TooLarge,
    Lasting,
}

/// Takes and returns the newest first.
pub fn entries(steps: Vec<Step>) -> Vec<Entry> {
    let mut by_run = IndexMap::<(String, bool), Vec<Step>>::new();
    for step in steps {
        by_run
            .entry((step.id().to_owned(), step.journal.is_undone))
            .or_default()
            .push(step);
    }
    by_run.into_values().map(|steps| Entry { steps }).collect()
}

impl Entry {
    pub fn id(&self) -> &str {
        self.steps[0].id()
    }

    pub fn title(&self) -> &str {
        self.steps[0].title()
    }

    pub fn time(&self) -> SystemTime {
        self.steps[0].time
    }

    /// What the run did. Empty for a step of format 1.
    pub fn summary(&self) -> &str {
        &self.main_step().journal.summary
    }

    pub fn state(&self) -> State {
        let journal = &self.main_step().journal;
        match journal.kind {
            Kind::Lasting => State::Lasting,
            _ if journal.is_undone => State::Undone,
            _ if !journal.can_be_undone => State::TooLarge,
            Kind::Approved => State::Approved,
            Kind::Quiet => State::Quiet,
        }
    }

    /// The paths of its main step, for a sentence about it.
    pub fn paths(&self) -> Vec<std::path::PathBuf> {
        self.main_step().swaps().map(|(_, swap)| swap.path.clone()).collect()
    }

    fn main_step(&self) -> &Step {
        self.steps
            .iter()
            .find(|step| step.journal.kind == Kind::Approved)
            .unwrap_or(&self.steps[0])
    }
}
