//! Puts build output in place, without a question. What it replaces goes to a quiet step, unless it can be made again.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};

use super::apply::{Attempt, clean};
use super::copy::{copy_tree, partial_copy_of};
use super::files::{self, children, exists, is_real_dir, look, remove_tree, rename, visit_tree, with_access};
use super::in_use::open_for_writing;
use super::journal::{Journal, Kind, Worth};
use super::provenance::Provenance;
use super::undo::{UndoStore, sources, swaps_for};
use super::{Change, ChangeSet, New, stamp, summary};
use crate::index::WorkspaceIndex;

/// Someone would have to write in the very same millisecond, each time.
const MAX_TRIES: usize = 5;
/// Short, since each build beside a running server may have to wait this long.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(100);

/// The build output of one run.
pub struct Output<'a> {
    pub index: &'a WorkspaceIndex,
    pub set: &'a ChangeSet,
    /// When the command's view of the workspace was taken.
    pub since: SystemTime,
    pub id: &'a str,
    pub title: &'a str,
    /// The run has approved changes too, whose undo is to take all of its output back.
    pub goes_with_changes: bool,
    /// The most that its step may keep.
    pub max_bytes: u64,
    /// The user has agreed to lose what is more than that.
    pub may_lose: bool,
    /// Takes what is thrown away, since removing takes time.
    pub bin: &'a Path,
}

#[derive(Default)]
pub struct Kept {
    /// Nothing was done, since these changes replace more than can be saved.
    pub too_large: Vec<Change>,
    /// It made a step.
    pub has_step: bool,
    /// Files that are gone, and that only the step has now.
    pub deleted: Vec<PathBuf>,
    /// Someone else wrote these meanwhile, or has them open, so they stay.
    pub left: Vec<PathBuf>,
}

/// The output, judged against the real tree as it is now.
#[derive(Default)]
struct Plan {
    /// These replace something for which there is no proof that it can be made again.
    to_save: Vec<Change>,
    disposable: Vec<Change>,
    /// The stamp of what each of those replaces.
    found: std::collections::HashMap<PathBuf, String>,
    /// Files that were written again with the same content. Only their time changes.
    touched: Vec<(PathBuf, std::fs::Metadata)>,
    deleted: Vec<PathBuf>,
    left: Vec<PathBuf>,
    /// It has waited in vain for a file to be closed, and does not wait again.
    has_waited: bool,
}

impl UndoStore {
    pub fn keep_build_output(&self, output: &Output) -> Result<Kept> {
        let lock = self.lock(&output.index.root);
        let _alone = lock.lock();
        for _ in 0..MAX_TRIES {
            if let Some(kept) = self.try_to_keep(output)? {
                return Ok(kept);
            }
        }
        bail!("something else keeps writing to the same build folder")
    }

    /// `None` if a file changed between the plan and the swaps.
    fn try_to_keep(&self, output: &Output) -> Result<Option<Kept>> {
        let mut provenance = self.provenance(output.index).for_command(output.title);
        let mut plan = Plan::default();
        for change in &output.set.build_output {
            plan.add(change.clone(), output.since, &mut provenance)?;
        }
        let unproven_bytes = ChangeSet::replaced_bytes_of(&plan.to_save);
        let is_too_large = unproven_bytes > output.max_bytes;
        if is_too_large && !output.may_lose {
            return Ok(Some(Kept {
                too_large: plan.to_save,
                ..Kept::default()
            }));
        }
        for staged in plan.to_save.iter().chain(&plan.disposable).filter_map(Change::staged) {
            clean(staged)?;
        }
        note_what_was_made(&plan, output.set, &mut provenance);

        let mut journal = Journal {
            run: Some(output.id.to_owned()),
            summary: summary::of_quiet_step(&plan.to_save, &output.index.root),
            worth: if plan.to_save.is_empty() {
                Worth::Cache
            } else {
                Worth::BuildFolder
            },
            can_be_undone: !is_too_large,
            kept_bytes: unproven_bytes,
            ..Journal::new(&output.index.root, output.title, Kind::Quiet)
        };
        let unproven_count = plan.to_save.len();
        if output.goes_with_changes {
            let all_bytes = unproven_bytes + ChangeSet::replaced_bytes_of(&plan.disposable);
            if all_bytes <= output.max_bytes {
                journal.kept_bytes = all_bytes;
                plan.to_save.append(&mut plan.disposable);
            }
        }
        let mut kept = Kept {
            left: plan.left,
            ..Kept::default()
        };
        if !plan.to_save.is_empty() {
            journal.swaps = swaps_for(&journal, &plan.to_save)?;
            for swap in &mut journal.swaps[unproven_count..] {
                swap.is_disposable = true;
            }
            let Attempt::Done(conflicts) = self.begin(journal)?.carry_out(&sources(&plan.to_save), || Ok(()))? else {
                return Ok(None);
            };
            kept.left.extend(conflicts.left);
            kept.has_step = !is_too_large;
            kept.deleted = if is_too_large { Vec::new() } else { plan.deleted };
        }

        // One failure must not cost the rest.
        let mut outcome = Ok(());
        for (index, change) in plan.disposable.iter().enumerate() {
            match put_disposable(change, &output.bin.join(index.to_string()), &plan.found[&change.path]) {
                Ok(true) => {}
                Ok(false) => kept.left.push(change.path.clone()),
                Err(error) => {
                    outcome = outcome.and(Err(error).with_context(|| format!("cannot write {}", change.path.display())))
                }
            }
        }
        for (path, touched) in output.set.touched.iter().chain(&plan.touched) {
            if let Some(now) = look(path)?
                && (now.mtime(), now.mtime_nsec()) < (touched.mtime(), touched.mtime_nsec())
            {
                provenance.note_touched(path, &now, touched);
                files::copy_time(touched, path)
                    .with_context(|| format!("cannot set the time of {}", path.display()))?;
            }
        }
        let _ = provenance.save();
        outcome.map(|()| Some(kept))
    }
}

impl Plan {
    /// A question can wait for hours, so what the scan saw at the path no longer counts.
    fn add(&mut self, change: Change, since: SystemTime, provenance: &mut Provenance) -> io::Result<()> {
        let there = look(&change.path)?;
        let change = Change {
            existed: there.is_some(),
            ..change
        };
        let found = stamp::of_tree(&change.path);
        let Some(there) = there else {
            if change.staged().is_some() {
                // Even a new file is not safe beside a database that is open.
                if !self.is_in_use(&change.path) {
                    self.dispose(change, found);
                } else {
                    self.left.push(change.path);
                }
            }
            return Ok(());
        };
        match &change.new {
            New::Attributes(_) => {
                self.dispose(change, found);
                return Ok(());
            }
            New::Content(staged) if there.is_dir() && is_real_dir(staged) => {
                return with_access(staged, || {
                    for child in children(staged)? {
                        let path = change.path.join(child.file_name().unwrap_or_default());
                        self.add(
                            Change {
                                path,
                                existed: false,
                                new: New::Content(child),
                            },
                            since,
                            provenance,
                        )?;
                    }
                    Ok(())
                });
            }
            New::Content(_) | New::Nothing => {}
        }

        let is_deleted = change.deletes() || there.is_dir();
        // A new version with half of it gone is no mere rebuild.
        let new_len = change
            .staged()
            .and_then(|staged| staged.symlink_metadata().ok())
            .map(|new| new.len());
        let shrinks = there.is_file() && new_len.is_some_and(|len| len < there.len() / 2);
        let needs_copy = !provenance.files_to_copy(&change.path, is_deleted).is_empty()
            || (shrinks && !provenance.caches.hold(&change.path, &there));
        let unproven = if needs_copy {
            provenance.unproven(&change.path)
        } else {
            Vec::new()
        };
        let is_someones_new_work = unproven
            .iter()
            .any(|file| !stamp::changed_since(file, since).is_empty());
        let is_taken = is_someones_new_work || self.is_in_use(&change.path);
        if is_taken && there.is_dir() && change.deletes() {
            for path in children(&change.path)? {
                self.add(
                    Change {
                        path,
                        existed: true,
                        new: New::Nothing,
                    },
                    since,
                    provenance,
                )?;
            }
        } else if !is_taken && !needs_copy {
            self.dispose(change, found);
        } else if let Some(same) = staged_if_alike(&change, &there) {
            if is_taken {
                return Ok(());
            }
            if unproven.is_empty() {
                self.dispose(change, found);
            } else {
                self.touched.push((change.path, same));
            }
        } else if is_taken {
            self.left.push(change.path);
        } else {
            if is_deleted {
                let is_hand_made =
                    |file: &PathBuf| !file.symlink_metadata().is_ok_and(|now| provenance.was_made(file, &now));
                self.deleted.extend(unproven.into_iter().filter(is_hand_made));
            }
            self.to_save.push(change);
        }
        Ok(())
    }

    fn is_in_use(&mut self, path: &Path) -> bool {
        let patience = if self.has_waited { Duration::ZERO } else { CLOSE_TIMEOUT };
        let is_in_use = !open_for_writing(path, patience).is_empty();
        self.has_waited |= is_in_use;
        is_in_use
    }

    fn dispose(&mut self, change: Change, found: String) {
        self.found.insert(change.path.clone(), found);
        self.disposable.push(change);
    }
}

fn staged_if_alike(change: &Change, there: &std::fs::Metadata) -> Option<std::fs::Metadata> {
    let staged = change.staged()?;
    let metadata = staged.symlink_metadata().ok()?;
    files::are_alike(staged, &metadata, &change.path, there).then_some(metadata)
}

/// A file that was only moved, or added to, still holds whatever someone made by hand.
fn note_what_was_made(plan: &Plan, set: &ChangeSet, provenance: &mut Provenance) {
    for change in &plan.to_save {
        visit_tree(&change.path, &mut |_, metadata| provenance.note_gone(metadata));
    }
    for metadata in &set.replaced_sources {
        provenance.note_gone(metadata);
    }
    let rewritten = plan.to_save.iter().filter(|change| {
        !change
            .staged()
            .is_some_and(|staged| files::starts_with_all_of(staged, &change.path))
    });
    for change in rewritten.chain(&plan.disposable) {
        let Some(staged) = change.staged() else { continue };
        visit_tree(staged, &mut |content, metadata| {
            if let (false, Ok(inside)) = (metadata.is_dir(), content.strip_prefix(staged)) {
                let file: PathBuf = change.path.iter().chain(inside).collect();
                provenance.note_made(&file, content, metadata);
            }
        });
    }
}

/// With no journal and no sync. `found` is the stamp of what it may replace. Returns false if something else is there.
fn put_disposable(change: &Change, bin: &Path, found: &str) -> io::Result<bool> {
    if let New::Attributes(attributes) = change.new {
        return files::set_attributes(&change.path, attributes).map(|()| true);
    }
    let mut spare = change.staged().unwrap_or(bin).to_owned();
    let mut swapped = swap_with(&spare, change, found);
    if swapped
        .as_ref()
        .is_err_and(|error| error.kind() == ErrorKind::CrossesDevices)
    {
        spare = partial_copy_of(&change.path);
        remove_tree(&spare)?;
        if let Some(staged) = change.staged() {
            copy_tree(staged, &spare)?;
        }
        swapped = swap_with(&spare, change, found);
    }
    if spare != bin && exists(&spare) {
        rename(&spare, bin).or_else(|_| remove_tree(&spare))?;
    }
    swapped
}

/// Any new content is at `spare`. Afterwards, whichever of the two versions is not needed may be there.
fn swap_with(spare: &Path, change: &Change, found: &str) -> io::Result<bool> {
    let path = &change.path;
    // It is checked after the move, when nobody can open it any more, and goes back if someone has written to it.
    if change.deletes() {
        return match rename(path, spare) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
            moved => moved.map(|()| stamp::of_tree(spare) == found || files::rename_to_new(spare, path).is_err()),
        };
    }
    if change.existed {
        // A plain rename over a file would also make ext4 write the new one out first.
        match files::exchange(spare, path) {
            Ok(()) => return Ok(stamp::of_tree(spare) == found || files::exchange(spare, path).is_err()),
            Err(error) if error.kind() == ErrorKind::CrossesDevices => return Err(error),
            Err(_) if stamp::of_tree(path) == found => remove_tree(path)?,
            Err(_) => {}
        }
    }
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    match files::rename_to_new(spare, path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        renamed => renamed.map(|()| true),
    }
}
