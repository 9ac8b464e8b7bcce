//! `devhelp undo` and `devhelp redo`.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::event::{Event, Question};
use devhelp_proto::decision::{Approver, Decider};
use devhelp_proto::question::{Label, Part, QuestionKind};
use devhelp_workspace::changes;
use devhelp_workspace::changes::{Attempt, ChangeSet, Entry, Reversal, State, Summary, Uncommitted, Unfinished};
use serde_json::json;
use tokio::task::block_in_place;

use crate::applying::{self, diff_writer};
use crate::context::TurnContext;
use crate::record::{Ask, Record};
use crate::result::{ChangeOutcome, DispatchResult};

/// How many later steps a message names.
const MAX_NAMED: usize = 3;

pub struct UndoRequest {
    /// It takes back an undo.
    pub is_redo: bool,
    /// When absent, the latest.
    pub id: Option<String>,
}

/// One entry's reversal, ready to be applied.
struct Prepared<'a> {
    entry: &'a Entry,
    /// For each of its steps.
    reversals: Vec<Reversal>,
    /// What has changed since, and would be overwritten.
    edited: Vec<PathBuf>,
    /// The changes that are worth describing.
    shown: Arc<ChangeSet>,
    /// Completes "… and that …".
    effect: String,
}

pub async fn undo(ctx: &TurnContext, request: &UndoRequest) -> Result<DispatchResult> {
    let mut record = Record::new(ctx, None);
    record.open(
        json!({"tool": request.verb(), "step": request.id}),
        serde_json::Value::Null,
    )?;
    record.close(request.run(&record).await)
}

impl UndoRequest {
    fn verb(&self) -> &'static str {
        if self.is_redo { "redo" } else { "undo" }
    }

    async fn run(&self, record: &Record<'_>) -> Result<DispatchResult> {
        let ctx = record.ctx;
        let root = &ctx.workspace().root;
        block_in_place(|| ctx.gate.undo.gather_moved(root))?;
        // Or the step before an unfinished one would be taken back.
        if !ctx.options.dry_run {
            for recovered in block_in_place(|| ctx.gate.undo.recover(Some(root))) {
                let recovered = recovered.map_err(|error| error.context("nothing was taken back"))?;
                if let Some(conflicts) = applying::describe_conflicts(&recovered.conflicts, root) {
                    ctx.notice(conflicts).await?;
                }
            }
        }
        let mut id = self.id.clone();
        loop {
            let (history, unreadable) = block_in_place(|| ctx.gate.undo.history(root));
            let position = match self.choose(ctx, &history, id.as_deref()) {
                Ok(position) => position,
                Err(reason) => {
                    return unreadable
                        .into_iter()
                        .next()
                        .map_or(Ok(DispatchResult::Refused(reason)), Err);
                }
            };
            let (later, entry) = (&history[..position], &history[position]);
            if entry.state() == State::TooLarge {
                return too_large(ctx, entry);
            }
            // After a second look it must still be the same step.
            id = Some(entry.id().to_owned());
            let index = ctx.env.fresh_index().await?;
            let prepared = block_in_place(|| {
                let reversals = entry
                    .steps
                    .iter()
                    .map(|step| ctx.gate.undo.reversal(step, &index))
                    .collect();
                Prepared::new(ctx, entry, reversals)
            });
            if !self.is_redo
                && let Some(reason) = rests_on_it(later, &prepared)
            {
                return Ok(DispatchResult::Refused(reason));
            }
            if let Some(database) = prepared
                .reversals
                .iter()
                .find_map(|reversal| reversal.moved_on.as_ref())
            {
                return Ok(DispatchResult::Refused(format!(
                    "the database {} has been written since, and this step's older log would damage it",
                    ctx.workspace().relative(database)
                )));
            }
            let mut cautions = standing(later);
            cautions.extend(unreadable.iter().map(|error| format!("{error:#}")));
            if let Some(result) = self.confirm_and_apply(record, &prepared, cautions).await? {
                if matches!(result, DispatchResult::Reviewed(ChangeOutcome::Applied(_)))
                    && self.id.is_none()
                    && !self.is_redo
                {
                    mention_quiet_steps(ctx, later).await?;
                }
                return Ok(result);
            }
            ctx.notice("Files changed meanwhile, so this is checked again.").await?;
        }
    }

    /// The position of the entry that is meant, or the reason why there is none.
    fn choose(&self, ctx: &TurnContext, history: &[Entry], id: Option<&str>) -> Result<usize, String> {
        let find = |states: &[State]| {
            history
                .iter()
                .position(|entry| id.is_none_or(|id| entry.id() == id) && states.contains(&entry.state()))
        };
        let found = if self.is_redo {
            find(&[State::Undone])
        } else {
            find(&[State::Approved, State::TooLarge]).or_else(|| find(&[State::Quiet]))
        };
        if let Some(position) = found {
            return Ok(position);
        }
        let Some(id) = id else {
            let nothing = format!("there is nothing to {} in {}", self.verb(), ctx.workspace().key());
            let cautions = if self.is_redo { Vec::new() } else { standing(history) };
            return Err([vec![nothing], cautions].concat().join(". "));
        };
        Err(match history.iter().find(|entry| entry.id() == id) {
            None => format!(
                "there is no step `{id}` in {}. `devhelp undo --list` shows them",
                ctx.workspace().key()
            ),
            Some(entry) if entry.state() == State::Lasting => {
                format!(
                    "`{}` ran outside a rehearsal, so it cannot be taken back",
                    entry.title()
                )
            }
            Some(_) if self.is_redo => format!("step {id} is not undone"),
            Some(_) => format!("step {id} is undone already. `devhelp redo {id}` brings it back"),
        })
    }

    /// `None` if files changed meanwhile.
    async fn confirm_and_apply(
        &self,
        record: &Record<'_>,
        prepared: &Prepared<'_>,
        cautions: Vec<String>,
    ) -> Result<Option<DispatchResult>> {
        let ctx = record.ctx;
        let Prepared { entry, effect, .. } = prepared;
        let sentence = ctx.mask(&format!("{} of `{}`: {effect}", self.verb(), entry.title()));
        // Whoever names no step may mean the later thing, which is not the one that would go.
        let is_doubtful = self.id.is_none() && !self.is_redo && !cautions.is_empty();
        if ctx.options.dry_run {
            ctx.emit(Event::Text(format!("Would apply the {sentence}\n"))).await?;
        } else if is_doubtful || !prepared.edited.is_empty() {
            let question = self.question(ctx, prepared, &cautions);
            let reply = record
                .ask(Ask {
                    diff_writer: Some(diff_writer(ctx, &prepared.shown)),
                    ..Ask::new(question)
                })
                .await?;
            if reply.is_no() {
                let flag = prepared
                    .edited
                    .is_empty()
                    .then(|| format!("name the step: `devhelp undo {}`", entry.id()));
                return Ok(Some(DispatchResult::NotApproved(record.denial(reply, flag))));
            }
        }
        let mut result = DispatchResult::Previewed(self.verb().to_owned());
        if !ctx.options.dry_run {
            let Some(outcome) = apply(record, prepared, &sentence).await? else {
                return Ok(None);
            };
            if matches!(outcome, ChangeOutcome::Applied(_)) {
                let did = if self.is_redo { "Redid" } else { "Undid" };
                ctx.emit(Event::Text(
                    ctx.mask(&format!("{did} `{}`, and that {effect}.\n", entry.title())),
                ))
                .await?;
                applying::prune_in_background(ctx);
            }
            result = DispatchResult::Reviewed(outcome);
        }
        if !self.is_redo {
            for caution in cautions {
                ctx.notice(format!("{caution}.")).await?;
            }
        }
        Ok(Some(result))
    }

    fn question(&self, ctx: &TurnContext, prepared: &Prepared, cautions: &[String]) -> Question {
        let (label, kind) = if self.is_redo {
            (Label::Redo, QuestionKind::Redo)
        } else {
            (Label::Undo, QuestionKind::Undo)
        };
        let mut lines = vec![
            Part::field(label, prepared.entry.title()),
            Part::field(Label::Effect, &prepared.effect),
        ];
        lines.extend(cautions.iter().map(|caution| Part::field(Label::Warning, caution)));
        if !prepared.edited.is_empty() {
            let edited = changes::listed(&ctx.relative_paths(&prepared.edited));
            let back = if self.is_redo { "undo" } else { "redo" };
            let caution =
                format!("you changed {edited} since; a yes overwrites that, and `devhelp {back}` brings it back");
            lines.push(Part::field(Label::Warning, &caution));
        }
        Question::new(kind, lines)
    }
}

impl<'a> Prepared<'a> {
    fn new(ctx: &TurnContext, entry: &'a Entry, reversals: Vec<Reversal>) -> Self {
        let mut shown = ChangeSet::default();
        let mut edited = Vec::new();
        let mut has_output = false;
        for (step, reversal) in entry.steps.iter().zip(&reversals) {
            edited.extend(reversal.edited.iter().cloned());
            if step.is_quiet() && entry.steps.len() > 1 {
                has_output |= !reversal.set.changes.is_empty();
            } else {
                shown.changes.extend(reversal.set.changes.iter().cloned());
            }
        }
        let mut effect = Summary::new(&shown, ctx.workspace(), &Uncommitted::new(), u64::MAX).undo_sentence();
        if has_output {
            effect += "; its build output goes with it";
        }
        Self {
            entry,
            reversals,
            edited,
            shown: Arc::new(shown),
            effect,
        }
    }
}

/// `None` if files changed meanwhile.
async fn apply(record: &Record<'_>, prepared: &Prepared<'_>, sentence: &str) -> Result<Option<ChangeOutcome>> {
    let ctx = record.ctx;
    let mut is_announced = false;
    for (step, reversal) in prepared.entry.steps.iter().zip(&prepared.reversals) {
        let mut keeps = true;
        let conflicts = loop {
            let announce = || {
                if is_announced {
                    Ok(())
                } else {
                    applying::log_applied(record, sentence, Approver::User)
                }
            };
            match block_in_place(|| ctx.gate.undo.take_back(step, reversal, keeps, announce)) {
                Ok(Attempt::Done(conflicts)) => break conflicts,
                Ok(Attempt::Outdated) => return Ok(None),
                Ok(Attempt::InUse(files)) => {
                    if let Some(reason) = applying::wait_until_closed(record, &files).await? {
                        record.log_refusal(Decider::Gate, &reason)?;
                        let rest = if is_announced { "Only a part" } else { "Nothing" };
                        return Ok(Some(ChangeOutcome::Failed(format!("{rest} was taken back: {reason}."))));
                    }
                }
                // What it would keep is only what the step made, so a full disk need not stop it.
                Err(error) if keeps && reversal.edited.is_empty() && is_disk_full(&error) => keeps = false,
                Err(error) => return applying::failure(record, &error).map(Some),
            }
        };
        is_announced = true;
        if !keeps {
            ctx.notice("The undo store's disk is full, so this cannot be taken back in its turn.")
                .await?;
        }
        if let Some(conflicts) = applying::describe_conflicts(&conflicts, &ctx.workspace().root) {
            ctx.notice(conflicts).await?;
        }
    }
    Ok(Some(ChangeOutcome::Applied(sentence.to_owned())))
}

fn is_disk_full(error: &anyhow::Error) -> bool {
    let is_full = |cause: &io::Error| matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
    !error.is::<Unfinished>() && error.chain().any(|cause| cause.downcast_ref().is_some_and(is_full))
}

fn too_large(ctx: &TurnContext, entry: &Entry) -> Result<DispatchResult> {
    if !ctx.options.dry_run {
        entry
            .steps
            .iter()
            .filter(|step| !step.is_quiet())
            .try_for_each(|step| step.forget())?;
    }
    Ok(DispatchResult::Refused(format!(
        "the change `{}` was too large to keep. The next `devhelp undo` takes back the one before it",
        entry.title()
    )))
}

/// A reason to refuse, if a later approved change has touched the same files.
fn rests_on_it(later: &[Entry], prepared: &Prepared) -> Option<String> {
    let builds_on_it = |entry: &&Entry| {
        let mut approved = entry.steps.iter().filter(|step| !step.is_quiet());
        entry.state() == State::Approved && approved.any(|step| prepared.edited.iter().any(|path| step.touches(path)))
    };
    let entry = later.iter().find(builds_on_it)?;
    Some(format!(
        "`{}` changed the same files later. Take that back first: `devhelp undo {}`",
        entry.title(),
        entry.id()
    ))
}

/// A sentence about the runs among `entries` that no undo reaches, if there are any.
fn standing(entries: &[Entry]) -> Vec<String> {
    let lasting = entries.iter().filter(|entry| entry.state() == State::Lasting);
    let titles: indexmap::IndexSet<String> = lasting.map(|entry| format!("`{}`", entry.title())).collect();
    if titles.is_empty() {
        return Vec::new();
    }
    let titles = changes::listed(&Vec::from_iter(titles));
    vec![format!(
        "{titles} ran last, outside a rehearsal. Whatever that did still stands, and no undo reaches it"
    )]
}

async fn mention_quiet_steps(ctx: &TurnContext, later: &[Entry]) -> Result<()> {
    for entry in later
        .iter()
        .filter(|entry| entry.state() == State::Quiet)
        .take(MAX_NAMED)
    {
        let (title, summary, id) = (entry.title(), entry.summary(), entry.id());
        ctx.notice(format!(
            "The later `{title}` stays, which {summary}. `devhelp undo {id}` takes that back."
        ))
        .await?;
    }
    Ok(())
}

/// For a model: the undos and redos since `time`, which it would otherwise never hear of.
pub fn news_of_undos(ctx: &TurnContext, time: std::time::SystemTime) -> String {
    let mut news = String::new();
    for entry in block_in_place(|| ctx.gate.undo.taken_back_since(&ctx.workspace().root, time))
        .iter()
        .rev()
    {
        let (did, state) = match entry.state() {
            State::Undone => ("undid", "as they were before it"),
            _ => ("redid", "as it left them"),
        };
        let files = changes::listed_for_model(&ctx.relative_paths(&entry.paths()));
        news += &format!(
            "\nSince your last turn the user {did} `{}`. These are {state}: {files}.",
            entry.title()
        );
    }
    news
}
