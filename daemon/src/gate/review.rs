//! Looks at captured changes, gets a yes for those that need one, and applies them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::task::spawn_blocking;

use super::grants::{Expiry, Grant, Grants, Scope};
use super::record::Record;
use super::verdict::Fate;
use super::{question, uncommitted};
use crate::changes::{self, Change, ChangeSet, Layered, Summary};
use crate::event::{Answer, Event};
use crate::questions::Details;
use crate::survey::{Folder, Survey};
use crate::work::Work;

#[derive(Clone)]
pub struct Captured {
    pub survey: Arc<Survey>,
    pub layers: Vec<Layered>,
    pub hidden: Vec<PathBuf>,
    /// When the view of the workspace was taken.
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
    /// It ended by itself. Half of a command's work is never offered.
    pub is_complete: bool,
    /// The diff is shown unasked.
    pub shows_diff: bool,
}

impl Captured {
    /// Most commands change nothing.
    pub fn is_empty(&self) -> bool {
        self.layers
            .iter()
            .all(|layer| std::fs::read_dir(&layer.upper).is_ok_and(|mut entries| entries.next().is_none()))
    }

    pub async fn scan(&self) -> Result<Arc<ChangeSet>> {
        let Self { survey, layers, hidden, .. } = self.clone();
        Ok(Arc::new(
            spawn_blocking(move || changes::scan(&layers, &hidden, &survey))
                .await?
                .context("cannot read what the command changed")?,
        ))
    }
}

impl Review<'_> {
    pub async fn carry_out(&self, captured: &Captured) -> Result<Fate> {
        loop {
            match self.settle(captured.scan().await?, captured.since).await? {
                Some(fate) => return Ok(fate),
                None => self.record.work.notice("Files changed meanwhile, so nothing was applied yet.").await?,
            }
        }
    }

    /// `None` if files changed before the changes could be applied. They were made from the workspace as of `since`.
    pub async fn settle(&self, set: Arc<ChangeSet>, since: SystemTime) -> Result<Option<Fate>> {
        let (record, work) = (self.record, self.record.work);
        if !set.spared.is_empty() {
            let spared = changes::listed(&names(work, &set.spared));
            work.notice(format!("Left as it is: {spared}. A hidden file is never overwritten, moved or deleted."))
                .await?;
        }
        if set.changes.is_empty() {
            return self.keep_build_output(&set).await.map(|()| Some(Fate::Nothing));
        }
        let scanned = set.clone();
        let (state, edited) = spawn_blocking(move || (scanned.real_state(), scanned.changed_since(since))).await?;
        let mut summary = uncommitted::summarize(work, &set).await?;
        if let Some(lost) = self.lost_writes.as_ref().filter(|_| set.changes.iter().any(Change::deletes)) {
            summary.caution = Some(lost.clone());
            summary.needs_own_yes.get_or_insert("it may have moved files out of the workspace");
        }
        let (summary, write_diff) = (Arc::new(summary), diff_of(work, &set));
        let sentence = work.mask(&summary.sentence());
        let diff = if self.shows_diff {
            question::excerpt(&spawn_blocking(move || write_diff()).await?)
        } else {
            String::new()
        };
        let by = match self.is_complete {
            true => self.get_yes(&set, &summary, &names(work, &edited), &diff).await?,
            false => None,
        };
        let Some(by) = by else { return self.give_up(&summary).map(Some) };

        record.audit("applied", json!({"changes": sentence, "by": by}))?;
        record.commit_to_running().await?;
        let is_unseen = by != "user" && (work.actor.composes() || self.is_models_own);
        self.note_unseen(
            set.changes.iter().filter(|_| is_unseen).map(|change| work.workspace().relative(&change.path)),
        )?;
        let (daemon, root, title) = (work.daemon.clone(), work.workspace().root.clone(), work.mask(&self.title));
        let (applying, described) = (set.clone(), summary.clone());
        if !spawn_blocking(move || daemon.undo.apply(&root, &title, &applying, &described, state)).await?? {
            let refusal = json!({"by": "gate", "reason": "files changed before the changes were applied"});
            return record.audit("refused", refusal).map(|()| None);
        }
        let (daemon, limits) = (work.daemon.clone(), work.setting.config.limits.clone());
        spawn_blocking(move || daemon.undo.prune(&limits));
        let diff = if by == "user" { String::new() } else { diff };
        work.emit(Event::Applied { summary: sentence.clone(), can_be_undone: summary.can_be_undone, diff }).await?;
        self.keep_build_output(&set).await.map(|()| Some(Fate::Applied(sentence)))
    }

    /// Who or what said yes, if anything did.
    async fn get_yes(
        &self,
        set: &Arc<ChangeSet>,
        summary: &Summary,
        edited: &[String],
        diff: &str,
    ) -> Result<Option<&'static str>> {
        let work = self.record.work;
        let for_changes = Grants::of(work)?.cover(&Scope::Changes, "").filter(|_| summary.needs_own_yes.is_none());
        // No yes given beforehand can have known of an edit made since.
        if let (Some(by), []) = (self.yes_in_advance.or(for_changes), edited) {
            return Ok(Some(by));
        }
        let mut question = question::to_apply(&self.origin, summary, edited, diff);
        let session = work.session().filter(|_| summary.needs_own_yes.is_none() && edited.is_empty());
        question.always = session.map(|_| "yes, and to later file changes in this session".to_owned());
        let answer = self.record.ask(question, Some(diff_of(work, set))).await?;
        if let (Answer::Always, Some(session)) = (answer, session) {
            Grant { scope: Scope::Changes, fingerprint: String::new(), expiry: Expiry::Session(session.to_owned()) }
                .remember(work)?;
        }
        Ok((answer != Answer::No).then_some("user"))
    }

    fn give_up(&self, summary: &Summary) -> Result<Fate> {
        let (record, sentence) = (self.record, self.record.work.mask(&summary.sentence()));
        let was_cut_short = !self.is_complete || record.work.cancel.is_cancelled();
        let for_changes = summary.needs_own_yes.is_none().then(|| "add `--allow-changes`".to_owned());
        let denial = record.denial(self.flag.clone().or(for_changes));
        let by = if was_cut_short { "cancel" } else { denial.by() };
        record.audit("refused", json!({"by": by, "reason": "the changes were not applied", "changes": sentence}))?;
        Ok(if was_cut_short { Fate::Dropped(sentence) } else { Fate::Declined(sentence, denial) })
    }

    async fn keep_build_output(&self, set: &Arc<ChangeSet>) -> Result<()> {
        let work = self.record.work;
        let paths = set.build_output.iter().map(|change| &change.path).chain(set.touched.iter().map(|(path, _)| path));
        let mut places: Vec<String> = paths.map(|path| build_place(&work.workspace().relative(path))).collect();
        places.dedup();
        if places.is_empty() {
            return Ok(());
        }
        self.record.audit("kept", json!({"changes": format!("build output in {}", changes::listed(&places))}))?;
        self.note_unseen(places.into_iter().filter(|_| self.is_models_own))?;
        let (set, bin) = (set.clone(), work.daemon.sandboxes.empty_cell()?);
        let taken = spawn_blocking(move || changes::keep_build_output(&set, &bin.dir)).await??;
        if !taken.is_empty() {
            let taken = changes::listed(&names(work, &taken));
            work.notice(format!("Left as it is, since something else made it meanwhile: {taken}.")).await?;
        }
        Ok(())
    }

    /// Stored before the change, so that a crash cannot lose it.
    fn note_unseen(&self, paths: impl Iterator<Item = String>) -> Result<()> {
        let work = self.record.work;
        work.daemon.store.add_unseen_changes(&work.workspace().key(), &paths.collect::<Vec<_>>())
    }
}

pub fn diff_of(work: &Work, set: &Arc<ChangeSet>) -> Details {
    let (set, view) = (set.clone(), work.setting.view.clone());
    Arc::new(move || changes::diff(set.changes.iter(), &view, false))
}

pub fn names(work: &Work, paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| work.workspace().relative(path)).collect()
}

/// The build directory that a path lies in, or else the path.
fn build_place(path: &str) -> String {
    let parts: Vec<&str> = path.split('/').collect();
    match parts.iter().position(|part| Folder::named(part.as_ref()) == Some(Folder::Build)) {
        Some(top) => parts[..=top].join("/") + "/",
        None => path.to_owned(),
    }
}
