//! What a turn's requests have come to so far, and so its exit code and closing words.

use std::path::PathBuf;

use devhelp_base::event::{Ending, Status};
use serde::{Deserialize, Serialize};

use super::check::{Check, Scope};
use crate::jobs::Jobs;
use crate::result::{ChangeOutcome, Denial, DispatchResult};

const MOST_LISTED: usize = 5;

/// One request to run something.
pub struct Attempt {
    /// The task with its arguments, or the command line.
    pub name: String,
    /// The same when the same is asked for again.
    pub key: String,
    pub is_task: bool,
    pub scope: Scope,
    /// It ran, after a yes, with access whose effects are never reviewed.
    pub was_lasting: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Score {
    failures: Vec<Failure>,
    /// They failed, and after a change ran again with their result hidden, as by a pipe.
    unconfirmed: Vec<Check>,
    declined: Vec<Declined>,
    /// Changes that could not be applied, each with the message that says why.
    unapplied: Vec<(Subject, String)>,
    /// What has taken effect, each as a sentence.
    done: Vec<String>,
    /// The tasks that were started as jobs, by the job's id. They can still fail.
    jobs: Vec<(String, Check)>,
    /// How many calls have reached the gate.
    calls: u32,
    ends_refused: bool,
}

/// It stands until a later run passes that does at least as much.
#[derive(Clone, Serialize, Deserialize)]
struct Failure {
    check: Check,
    kind: FailureKind,
    /// Something has been changed since, which may have mended it.
    #[serde(default)]
    may_be_mended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FailureKind {
    Task,
    /// A task's command, given to `exec`.
    Command,
    /// A job that is no task. The next job takes its place.
    Job,
    /// It never ran, for want of something that it needs.
    Unmet,
}

/// It stands until the same thing goes through.
#[derive(Clone, Serialize, Deserialize)]
struct Declined {
    subject: Subject,
    /// Of a task that did not run.
    check: Option<Check>,
    /// For a turn in which nothing else happened.
    alone: String,
    among_others: String,
    /// The no came with a reason, and so may have asked for the work to be done in another way.
    redirects: bool,
    /// That other way has been approved since.
    is_replaced: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Subject {
    Run(String),
    File(PathBuf),
    Choice,
}

impl Score {
    /// For every call that has a verdict.
    pub fn count_call(&mut self, result: &DispatchResult) {
        self.calls += 1;
        self.ends_refused = matches!(result.cause(), DispatchResult::Refused(_));
    }

    /// For every request to run something, needs included.
    pub fn record_run(&mut self, attempt: Attempt, result: &DispatchResult) {
        let subject = Subject::Run(attempt.key.clone());
        match result {
            DispatchResult::NotApproved(denial) => {
                let what = format!("`{}` did not run", attempt.name);
                self.decline(subject, result, denial, &what, !attempt.is_task);
                if let Some(declined) = self.declined.last_mut() {
                    declined.check = attempt.scope.check;
                }
            }
            DispatchResult::NeedUnmet { .. } => self.fail(attempt.scope.check, FailureKind::Unmet),
            DispatchResult::Ran(report) => {
                let passed = report.outcome.passed();
                if passed || attempt.was_lasting {
                    self.declined.retain(|declined| declined.subject != subject);
                }
                if attempt.was_lasting {
                    self.note_done(format!("Ran: `{}`.", attempt.name));
                }
                self.record_fate(subject, result, &report.changes, !attempt.is_task);
                self.record_result(attempt, passed);
            }
            DispatchResult::Job { id, has_failed, .. } => {
                self.declined.retain(|declined| declined.subject != subject);
                self.failures.retain(|failure| failure.kind != FailureKind::Job);
                let check = attempt.scope.check.clone();
                if *has_failed && check.is_none() {
                    self.fail(Some(Check::named(&attempt.name)), FailureKind::Job);
                }
                self.record_result(attempt, !has_failed);
                if let Some(check) = check
                    && !has_failed
                {
                    self.jobs.push((id.clone(), check));
                }
            }
            _ => {}
        }
    }

    pub fn record_edit(&mut self, file: PathBuf, result: &DispatchResult) {
        if let DispatchResult::Reviewed(outcome) = result {
            self.record_fate(Subject::File(file), result, outcome, true);
        }
    }

    pub fn record_choice(&mut self, result: &DispatchResult) {
        if let DispatchResult::NotApproved(denial) = result {
            self.decline(Subject::Choice, result, denial, "a question was left open", false);
        }
    }

    fn record_result(&mut self, Attempt { scope, is_task, .. }: Attempt, passed: bool) {
        let is_in_doubt = |failure: &mut Failure| failure.may_be_mended && failure.check.is_covered_by(&scope.unproven);
        self.unconfirmed
            .extend(self.failures.extract_if(.., is_in_doubt).map(|failure| failure.check));
        if passed {
            self.unconfirmed.retain(|check| !check.is_covered_by(&scope.proven));
            self.failures
                .retain(|failure| !failure.check.is_covered_by(&scope.proven));
            self.declined.retain(|no| {
                !no.check
                    .as_ref()
                    .is_some_and(|check| check.is_covered_by(&scope.proven))
            });
            self.jobs.retain(|(_, check)| !check.is_covered_by(&scope.proven));
        } else {
            self.fail(
                scope.check,
                if is_task {
                    FailureKind::Task
                } else {
                    FailureKind::Command
                },
            );
        }
    }

    fn record_fate(
        &mut self,
        subject: Subject,
        result: &DispatchResult,
        outcome: &ChangeOutcome,
        can_be_replaced: bool,
    ) {
        if matches!(
            outcome,
            ChangeOutcome::Nothing | ChangeOutcome::Applied(_) | ChangeOutcome::Failed(_)
        ) {
            self.unapplied.retain(|(other, _)| *other != subject);
        }
        match outcome {
            ChangeOutcome::Failed(message) => self.unapplied.push((subject, message.clone())),
            ChangeOutcome::Applied(summary) => {
                self.declined.retain(|declined| declined.subject != subject);
                self.note_done(format!("Applied: {summary}."));
            }
            ChangeOutcome::Declined(summary, denial) => {
                self.decline(
                    subject,
                    result,
                    denial,
                    &format!("not applied: {summary}"),
                    can_be_replaced,
                );
            }
            _ => {}
        }
    }

    fn fail(&mut self, check: Option<Check>, kind: FailureKind) {
        let Some(check) = check else { return };
        self.unconfirmed.retain(|other| *other != check);
        let Some(earlier) = self.failures.iter_mut().find(|failure| failure.check == check) else {
            self.failures.push(Failure {
                check,
                kind,
                may_be_mended: false,
            });
            return;
        };
        earlier.may_be_mended = false;
        if earlier.kind != FailureKind::Task {
            earlier.kind = kind;
        }
    }

    fn decline(
        &mut self,
        subject: Subject,
        result: &DispatchResult,
        denial: &Denial,
        what: &str,
        can_be_replaced: bool,
    ) {
        self.declined.retain(|declined| declined.subject != subject);
        self.declined.push(Declined {
            subject,
            check: None,
            alone: result.denial().unwrap_or_default(),
            among_others: format!("Not approved: {denial}; {what}.{}", denial.remedy()),
            redirects: can_be_replaced && matches!(denial, Denial::User { reason: Some(_) }),
            is_replaced: false,
        });
    }

    fn note_done(&mut self, sentence: String) {
        for failure in &mut self.failures {
            failure.may_be_mended = true;
        }
        for declined in &mut self.declined {
            declined.is_replaced |= declined.redirects;
        }
        if !self.done.contains(&sentence) {
            self.done.push(sentence);
        }
    }

    pub fn has_taken_effect(&self) -> bool {
        !self.done.is_empty()
    }

    /// The ending of a turn that the model finished by itself.
    pub fn ending(&self, jobs: &Jobs) -> Ending {
        let is_declined = self.declined.iter().any(|declined| !declined.is_replaced);
        let mut lines = self.what_was_declined();
        let shortfall = self.shortfall(jobs, is_declined);
        let status = if is_declined {
            Status::NotApproved
        } else if shortfall.is_some() {
            Status::Failed
        } else {
            Status::Done
        };
        // After a single call, the failure has just been shown beside its question.
        if !is_declined || self.calls > 1 {
            lines.extend(shortfall);
        }
        if !self.unconfirmed.is_empty() {
            let names: Vec<&str> = self.unconfirmed.iter().map(|check| check.name.as_str()).collect();
            lines.push(format!(
                "Not confirmed: {} failed earlier, and last ran with its exit code hidden.",
                names.join(", ")
            ));
        }
        Ending::new(status, lines.join("\n"))
    }

    /// With what was done all the same, so that neither is taken for the whole.
    fn what_was_declined(&self) -> Vec<String> {
        match &self.declined[..] {
            [] => return Vec::new(),
            [only] if self.calls <= 1 && self.done.is_empty() => return vec![only.alone.clone()],
            _ => {}
        }
        let earlier = self.done.len().saturating_sub(MOST_LISTED);
        let mut lines = self.done[earlier..].to_vec();
        if earlier > 0 {
            lines.insert(0, format!("Done earlier: {earlier} more."));
        }
        lines.extend(self.declined.iter().map(|declined| declined.among_others.clone()));
        lines
    }

    fn shortfall(&self, jobs: &Jobs, is_declined: bool) -> Option<String> {
        let (unmet, failed): (Vec<&Failure>, Vec<&Failure>) = self
            .failures
            .iter()
            .partition(|failure| failure.kind == FailureKind::Unmet);
        let mut failed: Vec<&str> = failed.iter().map(|failure| failure.check.name.as_str()).collect();
        for (id, check) in &self.jobs {
            if jobs.find(Some(id), None).is_ok_and(|job| job.has_failed()) && !failed.contains(&&*check.name) {
                failed.push(&check.name);
            }
        }
        if !failed.is_empty() {
            return Some(format!("Did not pass: {}.", failed.join(", ")));
        }
        if let Some((_, message)) = self.unapplied.last() {
            return Some(message.clone());
        }
        if is_declined {
            return None;
        }
        if !unmet.is_empty() {
            let names: Vec<&str> = unmet.iter().map(|failure| failure.check.name.as_str()).collect();
            return Some(format!("Did not run: {}.", names.join(", ")));
        }
        self.ends_refused
            .then(|| "The last command that was asked for did not run.".to_owned())
    }
}
