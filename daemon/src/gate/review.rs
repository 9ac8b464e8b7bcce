//! Looks at captured changes, gets a yes for those that need one, and applies them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use devhelp_base::event::{Answer, Event};
use devhelp_base::outcome::Outcome;
use devhelp_workspace::changes;
use devhelp_workspace::changes::{Approved, Attempt, Change, ChangeSet, Summary};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::OverlayLayer;
use serde_json::json;
use tokio::task::{block_in_place, spawn_blocking};

use super::grants::{Expiry, Grant, Grants, Scope};
use super::record::Record;
use super::verdict::Fate;
use super::{applying, question, uncommitted};
use crate::questions::Details;
use crate::state::Daemon;
use crate::work::Work;

#[derive(Clone)]
pub struct Captured {
    pub index: Arc<WorkspaceIndex>,
    pub layers: Vec<OverlayLayer>,
    pub hidden: Vec<PathBuf>,
    /// When the view of the workspace was taken.
    pub since: SystemTime,
}

/// Changes, with the workspace that they were made from.
pub struct Proposal {
    pub set: Arc<ChangeSet>,
    pub index: Arc<WorkspaceIndex>,
    pub since: SystemTime,
}

pub struct Review<'a> {
    pub record: &'a Record<'a>,
    /// Names the step in undo.
    pub title: String,
    /// The first lines of the question, which say where the changes come from.
    pub origin: Vec<String>,
    /// A yes that was given beforehand to exactly this, and so covers anything that it does.
    pub yes_in_advance: Option<&'static str>,
    /// How such a yes could be given.
    pub flag: Option<String>,
    /// A model composed what made the changes, so even build output may be its code.
    pub is_models_own: bool,
    /// Says what it wrote elsewhere in vain, such as the other half of a move.
    pub lost_writes: Option<String>,
    pub completion: Completion,
    /// The diff is shown unasked.
    pub shows_diff: bool,
}

/// How far the command got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    Whole,
    /// A signal ended it. Its changes are offered, but nothing of it is kept unasked.
    Killed,
    /// It was interrupted or timed out. Half of a command's work is never offered.
    Stopped,
}

impl Completion {
    pub fn of(outcome: &Outcome) -> Self {
        /// How a shell reports a child's SIGINT, SIGKILL and SIGTERM.
        const KILLED: [i32; 3] = [130, 137, 143];
        if outcome.cancelled || outcome.timed_out {
            Self::Stopped
        } else if !outcome.exited_by_itself() || outcome.exit_code.is_some_and(|code| KILLED.contains(&code)) {
            Self::Killed
        } else {
            Self::Whole
        }
    }
}

impl Captured {
    /// Most commands change nothing.
    pub fn is_empty(&self) -> bool {
        self.layers
            .iter()
            .all(|layer| std::fs::read_dir(&layer.upper).is_ok_and(|mut entries| entries.next().is_none()))
    }

    pub async fn scan(&self, daemon: &Daemon) -> Result<Proposal> {
        let Self {
            index,
            layers,
            hidden,
            since,
        } = self.clone();
        let undo = daemon.undo.clone();
        let scanning = spawn_blocking(move || changes::scan(&layers, &hidden, &index, &undo));
        let set = scanning.await?.context("cannot read what the command changed")?;
        Ok(Proposal {
            set: Arc::new(set),
            index: self.index.clone(),
            since,
        })
    }
}

impl Review<'_> {
    pub async fn carry_out(&self, captured: &Captured) -> Result<Fate> {
        loop {
            match self.settle(&captured.scan(&self.record.work.daemon).await?).await? {
                Some(fate) => return Ok(fate),
                None => {
                    self.record
                        .work
                        .notice("Files changed meanwhile, so nothing was applied yet.")
                        .await?
                }
            }
        }
    }

    /// For deletions that a command made in place, and that were put back to wait for a yes.
    pub async fn delete(&self, mut changes: Vec<Change>, index: &Arc<WorkspaceIndex>) -> Result<Fate> {
        let since = self.record.work.daemon.sandboxes.empty_cell()?.started;
        let notice = "It ran in place, so what it built, and what it did to caches, stays whatever the answer.";
        if self.yes_in_advance.is_none() {
            self.record.tell(notice.to_owned()).await?;
        }
        loop {
            changes.retain(|change| change.path.symlink_metadata().is_ok());
            let set = Arc::new(ChangeSet {
                changes: changes.clone(),
                were_put_back: true,
                ..ChangeSet::default()
            });
            if let Some(fate) = self
                .settle(&Proposal {
                    set,
                    index: index.clone(),
                    since,
                })
                .await?
            {
                return Ok(fate);
            }
        }
    }

    /// `None` if files changed before the changes could be applied.
    pub async fn settle(&self, proposal: &Proposal) -> Result<Option<Fate>> {
        let work = self.record.work;
        let set = &proposal.set;
        if !set.skipped_hidden.is_empty() {
            let skipped_hidden = changes::listed(&names(work, &set.skipped_hidden));
            self.record
                .tell(format!(
                    "Left as it is: {skipped_hidden}. A hidden file is never overwritten, moved or deleted."
                ))
                .await?;
        }
        if set.changes.is_empty() {
            return self.keep_build_output(proposal, None).await.map(Some);
        }
        // The state comes first, so that whatever the other looks miss shows as a change of state.
        let (state, is_outdated, edited) = block_in_place(|| {
            (
                set.real_state(),
                set.is_outdated(),
                set.changed_since(proposal.since, &proposal.index),
            )
        });
        if is_outdated {
            return Ok(None);
        }
        let mut summary = uncommitted::summarize(work, set).await?;
        if self.completion == Completion::Stopped {
            return self.give_up(&summary.sentence()).map(Some);
        }
        let databases = set.databases_changed_since(proposal.since);
        if !databases.is_empty() {
            let reason = format!(
                "another program wrote to the database {} meanwhile, and the two sets of changes cannot be joined. \
                 Stop that program and run this again, or run it with `--escalate unconfined`",
                changes::listed(&names(work, &databases))
            );
            return self.fail(&reason, &summary).map(Some);
        }
        if let Some(lost) = &self.lost_writes
            && set.changes.iter().any(Change::deletes)
        {
            summary.caution = Some(lost.clone());
            summary
                .needs_own_yes
                .get_or_insert("it may have moved files out of the workspace");
        }
        let mut diff = String::new();
        if self.shows_diff {
            let write_diff = diff_of(work, set);
            diff = question::excerpt(&spawn_blocking(move || write_diff()).await?);
        }
        match self.get_yes(set, &summary, &names(work, &edited), &diff).await? {
            Some(by) => self.apply(proposal, &summary, state, by, diff).await,
            None => self.decline(&summary).map(Some),
        }
    }

    async fn apply(
        &self,
        proposal: &Proposal,
        summary: &Summary,
        expected: blake3::Hash,
        by: &str,
        diff: String,
    ) -> Result<Option<Fate>> {
        let record = self.record;
        let work = record.work;
        let set = &proposal.set;
        let id = devhelp_base::ids::new_id();
        let title = work.mask(&self.title);
        let sentence = work.mask(&summary.sentence());
        let root = &work.workspace().root;
        let approved = Approved {
            root,
            id: &id,
            title: &title,
            sentence: &sentence,
            set,
            summary,
            expected,
        };
        let announce = || {
            if by != "user" && (work.actor.composes() || self.is_models_own) {
                let paths: Vec<PathBuf> = set.changes.iter().map(|change| change.path.clone()).collect();
                work.daemon
                    .store
                    .add_unseen_changes(&work.workspace().key(), &names(work, &paths))?;
            }
            applying::announce(record, &sentence, by)
        };
        let conflicts = loop {
            match block_in_place(|| work.daemon.undo.apply(approved, announce)) {
                Ok(Attempt::Done(conflicts)) => break conflicts,
                Ok(Attempt::Outdated) => {
                    let refusal = json!({"by": "gate", "reason": "files changed before the changes were applied"});
                    return record.audit("refused", refusal).map(|()| None);
                }
                Ok(Attempt::InUse(files)) => {
                    if let Some(reason) = applying::wait_until_closed(record, &files).await? {
                        return self.fail(&reason, summary).map(Some);
                    }
                }
                Err(error) => return applying::failure(record, &error).map(Some),
            }
        };
        let diff = if by == "user" { String::new() } else { diff };
        work.emit(Event::Applied {
            summary: sentence.clone(),
            can_be_undone: summary.can_be_undone,
            diff,
        })
        .await?;
        let of_output = self.keep_build_output(proposal, Some(&id)).await?;
        applying::prune_in_background(work);
        if let Some(conflicts) = applying::describe_conflicts(&conflicts, root) {
            return Ok(Some(Fate::Failed(
                work.mask(&format!("Applied with an exception: {sentence}. {conflicts}")),
            )));
        }
        Ok(Some(match of_output {
            Fate::Failed(reason) => Fate::Failed(format!("Applied: {sentence}. {reason}")),
            _ => Fate::Applied(sentence),
        }))
    }

    /// Who or what said yes, if anything did.
    pub(super) async fn get_yes(
        &self,
        set: &Arc<ChangeSet>,
        summary: &Summary,
        edited: &[String],
        diff: &str,
    ) -> Result<Option<&'static str>> {
        let work = self.record.work;
        let for_changes = Grants::of(work)?
            .cover(&Scope::Changes, "")
            .filter(|_| summary.needs_own_yes.is_none());
        // No yes given beforehand can have known of an edit made since.
        if let (Some(by), []) = (self.yes_in_advance.or(for_changes), edited) {
            return Ok(Some(by));
        }
        let mut question = question::to_apply(&self.origin, summary, edited, diff);
        let session = work
            .session()
            .filter(|_| summary.needs_own_yes.is_none() && edited.is_empty());
        question.always = session.map(|_| "yes, and to later file changes in this session".to_owned());
        let answer = self.record.ask(question, Some(diff_of(work, set))).await?;
        if let (Answer::Always, Some(session)) = (answer, session) {
            Grant {
                scope: Scope::Changes,
                fingerprint: String::new(),
                expiry: Expiry::Session(session.to_owned()),
            }
            .remember(work)?;
        }
        Ok((answer != Answer::No).then_some("user"))
    }

    /// After a question that got no yes.
    pub(super) fn decline(&self, summary: &Summary) -> Result<Fate> {
        if self.record.work.cancel.is_cancelled() {
            return self.give_up(&summary.sentence());
        }
        let for_changes = summary
            .needs_own_yes
            .is_none()
            .then(|| "add `--allow-changes`".to_owned());
        let denial = self.record.denial(self.flag.clone().or(for_changes));
        let sentence = self.log_refusal(denial.by(), "the changes were not applied", &summary.sentence())?;
        Ok(Fate::Declined(sentence, denial))
    }

    /// For what was cut short.
    pub(super) fn give_up(&self, sentence: &str) -> Result<Fate> {
        self.log_refusal("cancel", "the changes were not applied", sentence)
            .map(Fate::Dropped)
    }

    fn fail(&self, reason: &str, summary: &Summary) -> Result<Fate> {
        let sentence = self.log_refusal("gate", reason, &summary.sentence())?;
        Ok(Fate::Failed(format!(
            "Nothing was changed (not applied: {sentence}): {}.",
            self.record.work.mask(reason)
        )))
    }

    /// Returns the sentence, masked.
    fn log_refusal(&self, by: &str, reason: &str, sentence: &str) -> Result<String> {
        self.record
            .audit("refused", json!({"by": by, "reason": reason, "changes": sentence}))?;
        Ok(self.record.work.mask(sentence))
    }
}

pub fn diff_of(work: &Work, set: &Arc<ChangeSet>) -> Details {
    let (set, view) = (set.clone(), work.setting.view.clone());
    Arc::new(move || changes::diff(set.changes.iter(), &view, false))
}

pub fn names(work: &Work, paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| work.workspace().relative(path)).collect()
}
