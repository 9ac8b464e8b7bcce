//! Catches a draft up with what the user did meanwhile, offers it, and applies it after a yes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use devhelp_base::event::{Question, Reply};
use devhelp_base::ids::new_id;
use devhelp_proto::bad_input;
use devhelp_proto::decision::Approver;
use devhelp_sandbox::spec::always_hidden;
use devhelp_sandbox::working_copy::{PendingChanges, TurnDraft};
use devhelp_workspace::changes::{CaughtUp, ChangeSet, OnConflict, listed};
use devhelp_workspace::index::WorkspaceIndex;
use tokio::task::block_in_place;

use super::commits::{Commits, new_commits};
use crate::context::TurnContext;
use crate::record::Record;
use crate::result::ChangeOutcome;
use crate::review::{DraftReview, Review, ReviewResult};

/// One offer of a draft to the user.
pub struct Offer<'a> {
    pub record: &'a Record<'a>,
    pub draft: &'a TurnDraft,
    /// Why the review comes before the turn's end, if it does.
    pub reason: Option<String>,
    /// The question about a command that a yes also runs.
    pub run_question: Option<Question>,
    /// The real paths to take. Empty takes everything.
    pub only: &'a [PathBuf],
    /// Who said yes to the install that is all the draft holds.
    pub install_yes: Option<Approver>,
}

pub enum Offered {
    Settled {
        outcome: ChangeOutcome,
        /// The user's answer, if they were asked and said yes.
        yes: Option<Reply>,
    },
    /// Nothing was offered. This says what conflicts, to the model if there is one and otherwise to the user.
    Conflict(String),
}

impl<'a> Offer<'a> {
    pub fn new(record: &'a Record<'a>, draft: &'a TurnDraft) -> Self {
        Self {
            record,
            draft,
            reason: None,
            run_question: None,
            only: &[],
            install_yes: None,
        }
    }

    /// Offers the draft, and again for as long as the real files change meanwhile.
    pub async fn make(&self) -> Result<Offered> {
        let ctx = self.record.ctx;
        loop {
            let index = ctx.env.fresh_index().await?;
            let conflict = if ctx.actor.is_llm() {
                catch_up_for_model(ctx, self.draft, &index).await?
            } else {
                self.catch_up_for_user(&index)?
            };
            if let Some(conflict) = conflict {
                return Ok(Offered::Conflict(conflict));
            }

            let files = &self.draft.files;
            let mut set = block_in_place(|| files.changes(&always_hidden(&index), &index, &ctx.gate.undo))
                .context("cannot read the draft")?;
            let mut state = files.state()?;
            let temp_dir = ctx.gate.sandboxes.temp_dir()?;
            if !self.only.is_empty() {
                self.keep_only_chosen(&mut set, &temp_dir.dir)?;
                state.checks.clear();
            }
            let commits = match set.head {
                Some(_) => self.list_commits().await,
                None => Commits::default(),
            };

            let pending = PendingChanges::new(set, index.clone(), state.started());
            let details = DraftReview {
                state,
                commits: commits.lines,
                committed_work: commits.with_users_work,
                reason: self.reason.clone(),
                run_question: self.run_question.clone(),
                yes: Default::default(),
            };
            let ReviewResult::Settled(outcome) = self.review(&details).review_once(&pending).await? else {
                ctx.notice("Files changed meanwhile, so nothing was applied yet.")
                    .await?;
                continue;
            };
            let is_open = self.draft.store.open(&index.root).workspace_layer() == files.workspace_layer();
            if is_open && self.install_yes.is_none() && matches!(outcome, ChangeOutcome::Applied(_)) {
                block_in_place(|| self.draft.store.drop_aside())?;
            }
            if outcome.went_well() {
                block_in_place(|| self.remove_what_was_applied(&index))?;
            }
            let yes = details.yes.into_inner();
            return Ok(Offered::Settled { outcome, yes });
        }
    }

    pub fn keep_only_chosen(&self, set: &mut ChangeSet, temp_dir: &Path) -> Result<()> {
        let ctx = self.record.ctx;
        let unused = block_in_place(|| set.keep_only(self.only, &ctx.workspace().root, temp_dir))?;
        if !unused.is_empty() {
            let unused = listed(&ctx.relative_paths(&unused));
            bad_input!("the draft does not change {unused}. `devhelp diff` shows what it does change");
        }
        Ok(())
    }

    fn review(&self, details: &'a DraftReview) -> Review<'a> {
        let ctx = self.record.ctx;
        let is_typed = !ctx.actor.is_llm();
        let title = if self.install_yes.is_some() {
            "an install"
        } else {
            "a model's draft"
        };
        Review {
            approved_in_advance: is_typed.then_some(Approver::ApplyCommand),
            is_model_authored: is_typed || details.state.has_unseen_output,
            approved_if_lossless: self.install_yes,
            draft: Some(details),
            ..Review::new(self.record, title.to_owned(), Vec::new())
        }
    }

    async fn list_commits(&self) -> Commits {
        let ctx = self.record.ctx;
        let sandbox = ctx.sandbox.clone().over(self.draft.clone());
        let commits = new_commits(ctx, &sandbox).await;
        commits.unwrap_or_else(|_| Commits {
            lines: vec!["git could not list the draft's commits".to_owned()],
            ..Commits::default()
        })
    }

    fn remove_what_was_applied(&self, index: &WorkspaceIndex) -> Result<()> {
        let files = &self.draft.files;
        if self.only.is_empty() {
            return Ok(files.clear()?);
        }
        let undo = &self.record.ctx.gate.undo;
        let hidden = always_hidden(index);
        files.catch_up(OnConflict::Keep, &hidden, index, undo)?;
        if files.changes(&hidden, index, undo)?.changes.is_empty() {
            files.clear()?;
        }
        Ok(())
    }

    /// With no model at hand to redo its work, a conflict stays in the draft and stops what it touches.
    pub fn catch_up_for_user(&self, index: &WorkspaceIndex) -> Result<Option<String>> {
        let ctx = self.record.ctx;
        let hidden = always_hidden(index);
        let CaughtUp {
            mut conflicts,
            has_git_conflict,
            ..
        } = block_in_place(|| {
            self.draft
                .files
                .catch_up(OnConflict::Keep, &hidden, index, &ctx.gate.undo)
        })?;
        let overlaps = |conflict: &PathBuf, path: &PathBuf| conflict.starts_with(path) || path.starts_with(conflict);
        conflicts.retain(|conflict| self.only.is_empty() || self.only.iter().any(|path| overlaps(conflict, path)));

        Ok(if !conflicts.is_empty() {
            let names = listed(&ctx.relative_paths(&conflicts));
            Some(format!(
                "you and the draft have both changed {names}, and the two cannot be merged. `--only PATH` takes other files"
            ))
        } else if has_git_conflict && self.only.is_empty() {
            Some(
                "git has moved on since the draft committed or staged its work. `--only .` takes the files without that"
                    .to_owned(),
            )
        } else {
            None
        })
    }
}

/// Merges the user's edits into the draft. Where that fails the user's version wins, and the result tells the model.
pub async fn catch_up_for_model(
    ctx: &TurnContext,
    draft: &TurnDraft,
    index: &WorkspaceIndex,
) -> Result<Option<String>> {
    if !draft.files.exists() {
        return Ok(None);
    }
    let folder = format!("conflicts-{}", new_id());
    let kept_in = draft.store.temp_dir()?.join(&folder);
    let on_conflict = OnConflict::MoveTo(&kept_in);
    let caught_up = block_in_place(|| {
        draft
            .files
            .catch_up(on_conflict, &always_hidden(index), index, &ctx.gate.undo)
    })
    .context("cannot merge your edits into the draft")?;

    let mut sentences = Vec::new();
    if !caught_up.conflicts.is_empty() {
        draft.store.set_redoing(true)?;
        let names = listed(&ctx.relative_paths(&caught_up.conflicts));
        ctx.notice(format!(
            "You changed {names} meanwhile. Your version stays, and the model redoes its change."
        ))
        .await?;
        sentences.push(format!(
            "The user changed these meanwhile, and your changes could not be merged: {}. The draft now has the user's \
             version. Read it, and make your change again if it still fits. Your version of a file is below $TMPDIR/{folder}/.",
            ctx.relative_paths(&caught_up.conflicts).join(", ")
        ));
    }
    if let Some(head) = &caught_up.abandoned_head {
        draft.store.set_redoing(true)?;
        ctx.notice("Git has moved on meanwhile, so the model redoes its work.")
            .await?;
        sentences.push(format!(
            "The user committed, staged or switched branch meanwhile, and you had switched, reset, merged or stashed. So \
             the draft is back at the user's files and branch. Your commits are still there by their ids: HEAD was at \
             {head}. Your versions of files are below $TMPDIR/{folder}/. Look at `git status`, and do your work again."
        ));
    } else if caught_up.has_git_conflict {
        ctx.notice("Git has moved on meanwhile, so the model redoes its work in git.")
            .await?;
        sentences.push(
            "The user committed, staged or switched branch meanwhile. So what you did in git is taken back: commits, \
             branches, stashes and staged files. The draft still has your changes to files, and your commits by their ids. \
             Look at `git status` and `git diff`, and do that work again. Leave the user's own edits out of your commits."
                .to_owned(),
        );
    }
    Ok((!sentences.is_empty()).then(|| sentences.join(" ")))
}
