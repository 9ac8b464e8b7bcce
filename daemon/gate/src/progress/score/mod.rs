//! Tracks which of a turn's requests failed, were declined or took effect. The turn's exit code follows from that.

mod ending;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::check::Check;
use super::scope::Scope;
use crate::result::{ChangeOutcome, Denial, DispatchResult, RunReport};

/// One request to run something.
pub struct Attempt {
    /// The task with its arguments, or the command line.
    pub name: String,
    /// Two requests for the same thing have the same key.
    pub key: String,
    pub is_task: bool,
    /// An install is only a means, and so can be done in another way.
    pub is_install: bool,
    pub scope: Scope,
    /// Whether the command ran, after a yes, with access whose effects are never reviewed.
    pub had_unreviewed_effects: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Score {
    failures: Vec<Failure>,
    /// The checks that failed, and after a change ran again with their exit code hidden, as by a pipe.
    unconfirmed: Vec<Check>,
    declined: Vec<Declined>,
    /// The changes that could not be applied, each with the message that says why.
    unapplied: Vec<(Subject, String)>,
    /// A sentence for each thing that has taken effect.
    #[serde(rename = "done")]
    effects: Vec<String>,
    /// The tasks that were started as jobs, each with the id of its job. They can still fail.
    jobs: Vec<(String, Check)>,
    /// How many tool calls have reached the gate.
    calls: u32,
    #[serde(rename = "ends_refused")]
    last_call_was_refused: bool,
}

/// A failure counts until a later run passes that does at least as much.
#[derive(Clone, Serialize, Deserialize)]
struct Failure {
    check: Check,
    kind: FailureKind,
    /// Whether something has changed since the failure.
    #[serde(default, rename = "may_be_mended")]
    may_be_fixed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FailureKind {
    Task,
    /// A task's command, given to `exec`.
    Command,
    /// A job that is not a task. Starting another job clears this failure.
    Job,
    /// The task never ran, because one of its `needs` was not met.
    #[serde(rename = "unmet")]
    NeedUnmet,
}

/// A request that was not approved. It counts until the same request goes through.
#[derive(Clone, Serialize, Deserialize)]
struct Declined {
    subject: Subject,
    /// The task that did not run, if the request was for one.
    check: Option<Check>,
    /// The closing message of a turn in which nothing else happened.
    #[serde(rename = "alone")]
    sole_message: String,
    /// The line for this request in a longer closing message.
    #[serde(rename = "among_others")]
    summary_line: String,
    /// Whether the user gave a reason, and so may have asked for the work to be done in another way.
    #[serde(rename = "redirects")]
    invites_alternative: bool,
    /// Whether such an alternative has taken effect since.
    is_replaced: bool,
}

/// What a request was about.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Subject {
    /// A run, by the key of its [`Attempt`].
    Run(String),
    File(PathBuf),
    Choice,
    Draft,
}

/// Whether something else can take the place of a declined request. That is so for a model's own commands and edits,
/// but not for a task or a question.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Replaceable {
    Yes,
    No,
}

impl Attempt {
    fn subject(&self) -> Subject {
        Subject::Run(self.key.clone())
    }

    fn replaceable(&self) -> Replaceable {
        if self.is_task && !self.is_install {
            Replaceable::No
        } else {
            Replaceable::Yes
        }
    }

    fn failure_kind(&self) -> FailureKind {
        if self.is_task {
            FailureKind::Task
        } else {
            FailureKind::Command
        }
    }
}

impl Declined {
    /// `consequence` says what did not happen, such as "`test` did not run".
    fn new(
        subject: Subject,
        result: &DispatchResult,
        denial: &Denial,
        consequence: &str,
        replaceable: Replaceable,
    ) -> Self {
        let has_reason = matches!(denial, Denial::User { reason: Some(_) });
        Self {
            subject,
            check: None,
            sole_message: result.denial().unwrap_or_default(),
            summary_line: format!("Not approved: {denial}; {consequence}.{}", denial.remedy()),
            invites_alternative: has_reason && replaceable == Replaceable::Yes,
            is_replaced: false,
        }
    }
}

impl Score {
    /// Call this for every tool call that has a result from the gate.
    pub fn count_call(&mut self, result: &DispatchResult) {
        self.calls += 1;
        self.last_call_was_refused = matches!(result.cause(), DispatchResult::Refused(_));
    }

    /// Call this for every request to run something, including a task's `needs`.
    pub fn record_run(&mut self, attempt: Attempt, result: &DispatchResult) {
        match result {
            DispatchResult::NotApproved(denial) => {
                let consequence = format!("`{}` did not run", attempt.name);
                let mut declined =
                    Declined::new(attempt.subject(), result, denial, &consequence, attempt.replaceable());
                declined.check = attempt.scope.check;
                self.add_declined(declined);
            }
            DispatchResult::NeedUnmet { .. } => {
                if let Some(check) = attempt.scope.check {
                    self.add_failure(check, FailureKind::NeedUnmet);
                }
            }
            DispatchResult::Ran(report) => self.record_finished_run(&attempt, result, report),
            DispatchResult::Job { has_failed: true, .. } => self.record_failed_job(&attempt),
            DispatchResult::Job { id, .. } => self.record_started_job(attempt, id),
            _ => {}
        }
    }

    pub fn record_edit(&mut self, file: PathBuf, result: &DispatchResult) {
        if let DispatchResult::Reviewed(outcome) = result {
            self.record_changes(Subject::File(file), result, outcome, Replaceable::Yes);
        }
    }

    /// Call this once the turn's draft is applied, or is known to stay unapplied.
    pub fn record_draft(&mut self, outcome: &ChangeOutcome) {
        let result = DispatchResult::Reviewed(outcome.clone());
        self.record_changes(Subject::Draft, &result, outcome, Replaceable::No);
    }

    pub fn has_declined_draft(&self) -> bool {
        self.declined.iter().any(|declined| declined.subject == Subject::Draft)
    }

    pub fn record_choice(&mut self, result: &DispatchResult) {
        self.record_no(result, "a question was left open");
    }

    pub fn record_plan(&mut self, result: &DispatchResult) {
        self.record_no(result, "the plan was not carried out");
    }

    fn record_no(&mut self, result: &DispatchResult, consequence: &str) {
        if let DispatchResult::NotApproved(denial) = result {
            self.add_declined(Declined::new(
                Subject::Choice,
                result,
                denial,
                consequence,
                Replaceable::No,
            ));
        }
    }

    pub fn has_taken_effect(&self) -> bool {
        !self.effects.is_empty()
    }

    fn record_finished_run(&mut self, attempt: &Attempt, result: &DispatchResult, report: &RunReport) {
        let passed = report.outcome.passed();
        if passed || attempt.had_unreviewed_effects {
            self.forget_declined(&attempt.subject());
        }
        if attempt.had_unreviewed_effects {
            self.add_effect(format!("Ran: `{}`.", attempt.name));
        }
        self.record_changes(attempt.subject(), result, &report.changes, attempt.replaceable());

        if passed {
            self.record_pass(&attempt.scope);
        } else {
            self.record_failure(attempt);
        }
    }

    fn record_started_job(&mut self, attempt: Attempt, job_id: &str) {
        self.forget_earlier_jobs(&attempt);
        self.record_pass(&attempt.scope);
        if let Some(check) = attempt.scope.check {
            self.jobs.push((job_id.to_owned(), check));
        }
    }

    fn record_failed_job(&mut self, attempt: &Attempt) {
        self.forget_earlier_jobs(attempt);
        if attempt.scope.check.is_none() {
            self.add_failure(Check::named(&attempt.name), FailureKind::Job);
        }
        self.record_failure(attempt);
    }

    /// A job that starts supersedes an earlier no to it, and the failure of any job that was not a task.
    fn forget_earlier_jobs(&mut self, attempt: &Attempt) {
        self.forget_declined(&attempt.subject());
        self.failures.retain(|failure| failure.kind != FailureKind::Job);
    }

    fn record_pass(&mut self, scope: &Scope) {
        self.mark_unconfirmed(scope);

        let has_passed = |check: &Check| check.is_covered_by(&scope.proven);
        self.unconfirmed.retain(|check| !has_passed(check));
        self.failures.retain(|failure| !has_passed(&failure.check));
        self.declined
            .retain(|declined| !declined.check.as_ref().is_some_and(has_passed));
        self.jobs.retain(|(_, check)| !has_passed(check));
    }

    fn record_failure(&mut self, attempt: &Attempt) {
        self.mark_unconfirmed(&attempt.scope);
        if let Some(check) = &attempt.scope.check {
            self.add_failure(check.clone(), attempt.failure_kind());
        }
    }

    /// Moves to `unconfirmed` each failure that may be fixed, and that has just run again with its exit code hidden.
    fn mark_unconfirmed(&mut self, scope: &Scope) {
        let is_in_doubt = |failure: &mut Failure| failure.may_be_fixed && failure.check.is_covered_by(&scope.unproven);
        for failure in self.failures.extract_if(.., is_in_doubt) {
            self.unconfirmed.push(failure.check);
        }
    }

    fn record_changes(
        &mut self,
        subject: Subject,
        result: &DispatchResult,
        outcome: &ChangeOutcome,
        replaceable: Replaceable,
    ) {
        match outcome {
            ChangeOutcome::Nothing => self.forget_unapplied(&subject),
            ChangeOutcome::Failed(message) => {
                self.forget_unapplied(&subject);
                self.unapplied.push((subject, message.clone()));
            }
            ChangeOutcome::Applied(summary) => {
                self.forget_unapplied(&subject);
                self.forget_declined(&subject);
                self.add_effect(format!("Applied: {summary}."));
            }
            ChangeOutcome::Drafted(_) => {
                self.forget_unapplied(&subject);
                self.note_new_work();
            }
            ChangeOutcome::Declined(summary, denial) => {
                let consequence = format!("not applied: {summary}");
                self.add_declined(Declined::new(subject, result, denial, &consequence, replaceable));
            }
            _ => {}
        }
    }

    fn add_failure(&mut self, check: Check, kind: FailureKind) {
        self.unconfirmed.retain(|other| *other != check);
        if let Some(earlier) = self.failures.iter_mut().find(|failure| failure.check == check) {
            earlier.may_be_fixed = false;
            if earlier.kind != FailureKind::Task {
                earlier.kind = kind;
            }
            return;
        }
        self.failures.push(Failure {
            check,
            kind,
            may_be_fixed: false,
        });
    }

    fn add_declined(&mut self, declined: Declined) {
        self.forget_declined(&declined.subject);
        self.declined.push(declined);
    }

    fn add_effect(&mut self, sentence: String) {
        self.note_new_work();
        if !self.effects.contains(&sentence) {
            self.effects.push(sentence);
        }
    }

    fn note_new_work(&mut self) {
        for failure in &mut self.failures {
            failure.may_be_fixed = true;
        }
        for declined in &mut self.declined {
            if declined.invites_alternative {
                declined.is_replaced = true;
            }
        }
    }

    fn forget_declined(&mut self, subject: &Subject) {
        self.declined.retain(|declined| declined.subject != *subject);
    }

    fn forget_unapplied(&mut self, subject: &Subject) {
        self.unapplied.retain(|(other, _)| other != subject);
    }
}
