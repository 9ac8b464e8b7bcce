//! Looks at the changes in a working copy, gets a yes for those that need one, and applies them.

mod build_output;
mod draft_question;
mod question;
#[cfg(test)]
mod tests;

mod uncommitted;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::{Answer, Event, Reply};
use devhelp_base::ids::new_id;
use devhelp_base::outcome::Outcome;
use devhelp_proto::decision::{Approver, Decider};
use devhelp_proto::question::{Always, Part};
use devhelp_sandbox::working_copy::{PendingChanges, WorkingCopy};
use devhelp_workspace::changes::{ApplyOutcome, Approved, Change, ChangeSet, Summary, listed};
use devhelp_workspace::index::WorkspaceIndex;
use serde_json::json;
use tokio::task::{block_in_place, spawn_blocking};
use tracing::debug;

pub use self::build_output::{describe as describe_build_output, notify_deleted};
pub use self::draft_question::DraftReview;
pub use self::uncommitted::{find_staged, summarize};
use crate::applying;
use crate::grants::{Expiry, Grant, Scope};
use crate::record::Record;
use crate::result::ChangeOutcome;

pub struct Review<'a> {
    pub record: &'a Record<'a>,
    /// The name of the step in undo.
    pub title: String,
    /// The first parts of the question, which say where the changes come from.
    pub source: Vec<Part>,
    /// A yes that was given beforehand to exactly this request, and so covers whatever it does.
    pub approved_in_advance: Option<Approver>,
    /// Who said yes to a setup or an install. That covers its changes, unless they lose anything.
    pub approved_if_lossless: Option<Approver>,
    /// The user typed the request, so `--yes` could approve it.
    pub is_typed: bool,
    /// A model wrote what made the changes, so even build output may be its code.
    pub is_model_authored: bool,
    /// Names what the command wrote outside the workspace in vain, such as the other half of a move.
    pub discarded_writes: Option<String>,
    pub completion: Completion,
    /// The diff is shown without being asked for.
    pub shows_diff: bool,
    /// Set if the changes are a draft's.
    pub draft: Option<&'a DraftReview>,
}

/// How far the command got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    Whole,
    /// A signal ended the command. Its changes are offered, but nothing is kept without a yes.
    Killed,
    /// The command was interrupted or timed out. Half of a command's work is never offered.
    Stopped,
}

pub enum ReviewResult {
    Settled(ChangeOutcome),
    /// Real files changed before the changes could be applied, so they must be looked at again.
    Outdated,
}

enum Consent {
    Given(Approver),
    Refused(Reply),
}

/// Changes that need a yes, as the user is shown them.
struct Proposal<'a> {
    set: &'a Arc<ChangeSet>,
    summary: Summary,
    /// The files that the user has changed since the copy was taken, and that a yes would overwrite.
    overwritten_edits: Vec<String>,
    /// The start of the diff, if it is shown without being asked for.
    diff: String,
}

impl Completion {
    pub fn of(outcome: &Outcome) -> Self {
        /// How a shell reports that a child got SIGINT, SIGKILL or SIGTERM.
        const KILLED_EXIT_CODES: [i32; 3] = [130, 137, 143];
        if outcome.cancelled || outcome.timed_out {
            Self::Stopped
        } else if !outcome.exited_by_itself() || outcome.exit_code.is_some_and(|code| KILLED_EXIT_CODES.contains(&code))
        {
            Self::Killed
        } else {
            Self::Whole
        }
    }
}

impl<'a> Review<'a> {
    /// A review of changes that a model made and that nothing has approved yet.
    pub fn new(record: &'a Record<'a>, title: String, source: Vec<Part>) -> Self {
        Self {
            record,
            title,
            source,
            approved_in_advance: None,
            approved_if_lossless: None,
            is_typed: false,
            is_model_authored: true,
            discarded_writes: None,
            completion: Completion::Whole,
            shows_diff: false,
            draft: None,
        }
    }

    /// Reviews a working copy's changes, and again for as long as the real files change meanwhile.
    pub async fn review_copy(&self, copy: &mut dyn WorkingCopy, index: &Arc<WorkspaceIndex>) -> Result<ChangeOutcome> {
        let ctx = self.record.ctx;
        loop {
            let pending = copy.changes(index, &ctx.gate.undo).await?;
            match self.review_once(&pending).await? {
                ReviewResult::Settled(outcome) => return Ok(outcome),
                ReviewResult::Outdated => {
                    ctx.notice("Files changed meanwhile, so nothing was applied yet.")
                        .await?
                }
            }
        }
    }

    /// Reviews deletions that a command made in place, and that were put back to wait for a yes.
    pub async fn review_deletions(
        &self,
        mut deletions: Vec<Change>,
        index: &Arc<WorkspaceIndex>,
    ) -> Result<ChangeOutcome> {
        // File times are compared with this, so it is read from the file system's own clock.
        let since = self.record.ctx.gate.sandboxes.temp_dir()?.started;
        if self.approved_in_advance.is_none() {
            let notice = "It ran in place, so what it built, and what it did to caches, stays whatever the answer.";
            self.record.tell_user_and_model(notice.to_owned()).await?;
        }
        loop {
            block_in_place(|| deletions.retain(|deletion| deletion.path.symlink_metadata().is_ok()));
            let set = ChangeSet {
                changes: deletions.clone(),
                were_reverted: true,
                ..ChangeSet::default()
            };
            let pending = PendingChanges::new(set, index.clone(), since);
            if let ReviewResult::Settled(outcome) = self.review_once(&pending).await? {
                return Ok(outcome);
            }
        }
    }

    pub async fn review_once(&self, pending: &PendingChanges<'_>) -> Result<ReviewResult> {
        let ctx = self.record.ctx;
        let set = &pending.set;
        debug!(
            changes = set.changes.len(),
            build_output = set.build_output.len(),
            "reviewing"
        );
        if !set.skipped_hidden.is_empty() {
            let skipped = listed(&ctx.relative_paths(&set.skipped_hidden));
            self.record
                .tell_user_and_model(format!(
                    "Left as it is: {skipped}. A hidden file is never overwritten, moved or deleted."
                ))
                .await?;
        }
        if set.changes.is_empty() {
            return Ok(ReviewResult::Settled(
                self.keep_build_output(pending, None, self.is_model_authored).await?,
            ));
        }

        // The state is taken first, so that whatever the later checks miss shows as a change of state.
        let real_state = block_in_place(|| set.real_state());
        if block_in_place(|| set.is_outdated()) {
            return Ok(ReviewResult::Outdated);
        }
        let edited = block_in_place(|| set.changed_since(pending.since, &pending.index));
        let summary = summarize(ctx, set).await?;
        if let Some(outcome) = self.reject_unusable(pending, &summary)? {
            return Ok(ReviewResult::Settled(outcome));
        }

        let proposal = self.propose(set, summary, &edited).await?;
        match self.get_consent(&proposal).await? {
            Consent::Given(by) => self.apply(pending, proposal, real_state, by).await,
            Consent::Refused(reply) => Ok(ReviewResult::Settled(self.decline(&proposal.summary, reply)?)),
        }
    }

    /// The outcome for changes that must not even be offered, if these are such.
    fn reject_unusable(&self, pending: &PendingChanges, summary: &Summary) -> Result<Option<ChangeOutcome>> {
        if self.completion == Completion::Stopped {
            return Ok(Some(self.drop_changes(summary.sentence())?));
        }
        let databases = block_in_place(|| pending.set.databases_changed_since(pending.since));
        if databases.is_empty() {
            return Ok(None);
        }
        let reason = format!(
            "another program wrote to the database {} meanwhile, and the two sets of changes cannot be joined. \
             Stop that program and run this again, or run it with `--escalate unconfined`",
            listed(&self.record.ctx.relative_paths(&databases))
        );
        Ok(Some(self.fail(&reason, summary)?))
    }

    async fn propose<'s>(
        &self,
        set: &'s Arc<ChangeSet>,
        mut summary: Summary,
        edited: &[PathBuf],
    ) -> Result<Proposal<'s>> {
        let ctx = self.record.ctx;
        if let Some(discarded) = &self.discarded_writes
            && set.changes.iter().any(Change::deletes)
        {
            summary.caution = Some(discarded.clone());
            summary
                .why_explicit_yes
                .get_or_insert("it may have moved files out of the workspace");
        }
        let mut diff = String::new();
        if self.shows_diff {
            let write_diff = applying::diff_writer(ctx, set);
            diff = question::start_of_diff(&spawn_blocking(move || write_diff()).await?);
        }
        Ok(Proposal {
            set,
            summary,
            overwritten_edits: ctx.relative_paths(edited),
            diff,
        })
    }

    async fn get_consent(&self, proposal: &Proposal<'_>) -> Result<Consent> {
        let ctx = self.record.ctx;
        // No yes that was given beforehand can have known of an edit that the user made since.
        let overwrites_edits = !proposal.overwritten_edits.is_empty();
        let also_runs = self.draft.is_some_and(|draft| draft.run_question.is_some());
        let is_ordinary = !overwrites_edits && !also_runs && proposal.summary.why_explicit_yes.is_none();
        // Whoever types `devhelp apply` may not have read the review.
        let has_unread_loss =
            self.draft.is_some() && !(proposal.summary.can_be_undone && proposal.summary.losses().is_empty());
        if !overwrites_edits
            && !has_unread_loss
            && let Some(by) = self.approved_in_advance
        {
            return Ok(Consent::Given(by));
        }
        let loses_nothing = !overwrites_edits && proposal.summary.caution.is_none() && proposal.summary.loses_nothing();
        if loses_nothing && let Some(by) = self.approved_if_lossless {
            return Ok(Consent::Given(by));
        }
        if is_ordinary && let Some(by) = ctx.grants()?.approver(&Scope::Changes, "") {
            return Ok(Consent::Given(by));
        }

        let mut ask = question::apply_question(&self.source, proposal);
        ask.diff_writer = Some(applying::diff_writer(ctx, proposal.set));
        if let Some(draft) = self.draft {
            block_in_place(|| draft.reword(&mut ask, ctx, proposal));
        }
        if is_ordinary && ctx.session().is_some() {
            ask.question.always = Some(Always::ChangesInSession);
        }
        let reply = self.record.ask(ask).await?;
        if reply.is_no() {
            return Ok(Consent::Refused(reply));
        }
        if reply.answer == Answer::Always
            && is_ordinary
            && let Some(session) = ctx.session()
        {
            ctx.remember(Grant {
                scope: Scope::Changes,
                fingerprint: String::new(),
                expiry: Expiry::Session(session.to_owned()),
            })?;
        }
        if let Some(draft) = self.draft {
            *draft.yes.lock() = Some(reply);
        }
        Ok(Consent::Given(Approver::User))
    }

    /// `real_state` is a digest of the real files as they were when the changes were described.
    async fn apply(
        &self,
        pending: &PendingChanges<'_>,
        proposal: Proposal<'_>,
        real_state: blake3::Hash,
        by: Approver,
    ) -> Result<ReviewResult> {
        let record = self.record;
        let ctx = record.ctx;
        let Proposal { set, summary, diff, .. } = proposal;
        let root = &ctx.workspace().root;
        let step_id = new_id();
        // The undo store keeps both.
        let title = ctx.mask(&self.title);
        let sentence = ctx.mask(&summary.sentence());
        let mut staged_anew = None;
        if self.draft.is_some() {
            let temp_dir = ctx.gate.sandboxes.temp_dir()?;
            match block_in_place(|| set.staged_anew(&temp_dir.dir, &pending.index, &ctx.gate.undo)) {
                Ok(copy) => staged_anew = Some((copy, temp_dir)),
                Err(error) => return Ok(ReviewResult::Settled(self.fail(&error.to_string(), &summary)?)),
            }
        }
        let approved = Approved {
            root,
            id: &step_id,
            title: &title,
            sentence: &sentence,
            set: staged_anew.as_ref().map_or(set, |(copy, _)| copy),
            summary: &summary,
            expected: real_state,
        };
        let before_effect = || {
            self.note_if_unseen(set, by)?;
            applying::log_applied(record, &sentence, by)
        };

        let conflicts = loop {
            match block_in_place(|| ctx.gate.undo.apply(approved, before_effect)) {
                Ok(ApplyOutcome::Done(conflicts)) => break conflicts,
                Ok(ApplyOutcome::Outdated) => {
                    record.log_refusal(Decider::Gate, "files changed before the changes were applied")?;
                    return Ok(ReviewResult::Outdated);
                }
                Ok(ApplyOutcome::InUse(files)) => {
                    if let Some(reason) = applying::wait_until_closed(record, &files).await? {
                        return Ok(ReviewResult::Settled(self.fail(&reason, &summary)?));
                    }
                }
                Err(error) => return Ok(ReviewResult::Settled(applying::failure(record, &error)?)),
            }
        };

        // A question has shown the diff already.
        let diff = if by == Approver::User { String::new() } else { diff };
        ctx.emit(Event::Applied {
            summary: sentence.clone(),
            can_be_undone: summary.can_be_undone,
            diff,
            approved_by: Some(by),
        })
        .await?;
        // A draft's question names its build output.
        let is_output_unseen = self.is_model_authored && !(self.draft.is_some() && by == Approver::User);
        let build_output = self
            .keep_build_output(pending, Some(&step_id), is_output_unseen)
            .await?;
        applying::prune_in_background(ctx);

        let outcome = match (applying::describe_conflicts(&conflicts, root), build_output) {
            (Some(conflicts), _) => {
                ChangeOutcome::Failed(format!("Applied with an exception: {sentence}. {conflicts}"))
            }
            (None, ChangeOutcome::Failed(reason)) => ChangeOutcome::Failed(format!("Applied: {sentence}. {reason}")),
            (None, _) => ChangeOutcome::Applied(sentence),
        };
        Ok(ReviewResult::Settled(outcome))
    }

    /// Remembers a model's changes that no question showed, so that trust does not extend to them.
    fn note_if_unseen(&self, set: &ChangeSet, by: Approver) -> Result<()> {
        let ctx = self.record.ctx;
        let is_by_model = ctx.actor.is_llm() || self.is_model_authored;
        if by == Approver::User || !is_by_model {
            return Ok(());
        }
        let paths: Vec<String> = set
            .changes
            .iter()
            .map(|change| ctx.workspace().relative(&change.path))
            .collect();
        ctx.gate.ledger.add_unseen_changes(&ctx.workspace().key(), &paths)
    }

    fn decline(&self, summary: &Summary, reply: Reply) -> Result<ChangeOutcome> {
        let sentence = summary.sentence();
        if self.record.ctx.cancel.is_cancelled() {
            return self.drop_changes(sentence);
        }
        let how_to_approve = if self.is_typed {
            Some("add `--yes`".to_owned())
        } else if summary.why_explicit_yes.is_none() {
            Some("add `--allow-changes`".to_owned())
        } else {
            None
        };
        let denial = self.record.denial(reply, how_to_approve);
        self.log_not_applied(denial.decider(), "the changes were not applied", &sentence)?;
        Ok(ChangeOutcome::Declined(sentence, denial))
    }

    /// For the changes of a command that was cut short.
    fn drop_changes(&self, sentence: String) -> Result<ChangeOutcome> {
        self.log_not_applied(Decider::Cancel, "the changes were not applied", &sentence)?;
        Ok(ChangeOutcome::Dropped(sentence))
    }

    fn fail(&self, reason: &str, summary: &Summary) -> Result<ChangeOutcome> {
        let sentence = summary.sentence();
        self.log_not_applied(Decider::Gate, reason, &sentence)?;
        Ok(ChangeOutcome::Failed(format!(
            "Nothing was changed (not applied: {sentence}): {reason}."
        )))
    }

    fn log_not_applied(&self, by: Decider, reason: &str, sentence: &str) -> Result<()> {
        self.record.audit(
            AuditEvent::Refused,
            json!({"by": by, "reason": reason, "changes": sentence}),
        )
    }
}
