//! Notes a step's moves in the draft's state: their bases, and what nobody has seen yet.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::base::Base;
use super::moves::{Action, Move};
use super::{Added, Author, Draft, DraftState};
use crate::changes::detect::{has_identical_content, was_removed_since};
use crate::changes::disk::files::{children, exists, is_real_dir, same_name_in};
use crate::changes::disk::stamp;
use crate::changes::git_data::{is_in_object_store, is_routine};
use crate::changes::{BuildOutput, Change, NewState, databases, inside_git};
use crate::folders::Folder;
use crate::git::GitDirs;
use crate::index::WorkspaceIndex;

pub struct Recorder<'a> {
    pub draft: &'a Draft,
    pub index: &'a WorkspaceIndex,
    pub git: Option<&'a GitDirs>,
    pub since: SystemTime,
    pub state: &'a mut DraftState,
}

impl Recorder<'_> {
    pub fn record(
        &mut self,
        moves: &[Move],
        author: Author,
        mut build_output: BuildOutput,
        added: &mut Added,
    ) -> io::Result<()> {
        let runs_unseen_code = author.is_model || self.state.has_unseen_content();
        let changes = moves.iter().filter_map(Move::change);
        let (output, _) = build_output.partition(changes.collect());
        let mut output: BTreeSet<PathBuf> = output.into_iter().map(|change| change.path).collect();
        output.retain(|path| !self.state.has_edit_at(self.index.relative(path)));

        let is_output = |planned: &&Move| output.contains(&planned.slot.path);
        let built_at = moves.iter().filter(is_output).filter_map(Move::modified).max();

        for planned in moves {
            let slot = &planned.slot;
            let Some(change) = planned.change() else {
                if slot.hides_real_entries() && slot.is_real_dir() {
                    self.state.forget_bases(&slot.path);
                }
                if !planned.changes_nothing() {
                    self.state.has_changes = true;
                    self.state.changed_dirs.insert(self.name_of(&slot.path));
                }
                continue;
            };
            if author.may_know_secrets
                && slot.real.is_none()
                && let Some(staged) = change.staged()
            {
                self.record_secrets(&slot.path, staged);
            }
            if output.contains(&slot.path) {
                self.state.has_unseen_output |= runs_unseen_code;
                // Outside a tool's own folders, an ignored file can be a source.
                if author.is_model && !self.is_in_tool_folder(&slot.path) && !planned.keeps_content() {
                    self.state.outdate_checks();
                }
                continue;
            }

            let is_generated = build_output.is_generated(&change);
            if !is_generated && !is_in_object_store(&slot.path) {
                self.record_base(planned)?;
            }
            if planned.keeps_content() {
                // The step may have changed the file, built it, and then put it back.
                self.state.has_outdated_output |= !is_generated && built_at.is_some() && planned.modified() >= built_at;
                continue;
            }
            self.state.has_changes = true;
            let path_in_git = inside_git(&slot.path, &self.index.root, self.git);
            if !path_in_git.is_some_and(is_routine) {
                self.state.unseen.insert(self.name_of(&slot.path));
            }
            if path_in_git.is_none() {
                added.changed_sources = true;
                self.state.outdate_checks();
                // The real file is older than what was built from the draft's version, and would seem to be built.
                self.state.has_outdated_output |= !is_generated && has_identical_content(&change);
            }
            if change.existed || !change.deletes() {
                let new = match change.new {
                    NewState::Content(_) => NewState::Content(slot.stored.clone()),
                    other => other,
                };
                added.set.changes.push(Change { new, ..change });
            }
        }
        Ok(())
    }

    fn name_of(&self, path: &Path) -> String {
        self.index.relative(path).to_string_lossy().into_owned()
    }

    fn is_in_tool_folder(&self, path: &Path) -> bool {
        let mut names = self.index.relative(path).iter();
        names.any(|name| name == ".git" || Folder::named(name).is_some())
    }

    /// Notes the secret files in the new file or tree that is `staged` for `path`.
    fn record_secrets(&mut self, path: &Path, staged: &Path) {
        let Ok(secret_files) = &self.index.secret_files else {
            return;
        };
        let is_dir = is_real_dir(staged);
        if self.is_in_tool_folder(path) || (is_dir && exists(&staged.join("pyvenv.cfg"))) {
            return;
        }
        if secret_files.covers(self.index.relative(path), is_dir) {
            self.state.secrets.insert(self.name_of(path));
        } else if is_dir {
            for entry in children(staged).unwrap_or_default() {
                self.record_secrets(&same_name_in(path, &entry), &entry);
            }
        }
    }

    fn record_base(&mut self, planned: &Move) -> io::Result<()> {
        let Move { slot, action } = planned;
        let removes_entry = matches!(action, Action::Delete) && slot.real.is_none();
        if removes_entry || (slot.is_drafted_dir() && slot.is_real_dir()) {
            self.state.forget_bases(&slot.path);
            return Ok(());
        }
        if !slot.is_untouched() {
            return Ok(());
        }

        let mut tracked = self.index.tracked.lookup();
        let change = planned.change();
        if change.is_some_and(|change| was_removed_since(&change, self.since, &mut tracked)) {
            self.state.bases.insert(slot.path.clone(), Base::Unknown);
        }
        self.add_base(&slot.path)?;

        // Git's data is valid only for the branch that is checked out, and a database's files only together.
        if let Some(git) = self.git.filter(|git| slot.path.starts_with(&git.common)) {
            self.add_base(&git.own.join("HEAD"))?;
        } else if let Some(main) = databases::database_of(&slot.path) {
            for file in databases::data_files_of(&main) {
                self.add_base(&file)?;
            }
        }
        Ok(())
    }

    fn add_base(&mut self, path: &Path) -> io::Result<()> {
        if self.state.bases.contains_key(path) {
            return Ok(());
        }
        let mut base = Base::of(path, self.git);
        if inside_git(path, &self.index.root, self.git).is_none() {
            base.keep_text(path, &self.draft.dir)?;
        }
        // This comes last, so that it also catches an edit during the lines above.
        if base != Base::Missing && !stamp::changed_since(path, self.since).is_empty() {
            base = Base::Unknown;
        }
        self.state.bases.insert(path.to_owned(), base);
        Ok(())
    }
}
