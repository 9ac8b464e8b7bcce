//! The other machine's side of a transfer: a copy that takes the daemon's files, and reports what commands did to it.

use std::fs::{self, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::entry::{self, Change, Entry, invalid};
use super::record::{FileState, NANOS_PER_SECOND, Node, modified_nanos};
use super::scan::{Listing, Side, ToSend, looks_own};
use super::seed::{Roots, copy_own_dir};
use super::writer::Writer;
use super::{Root, Tree, own_dirs};
use crate::changes::disk::files;
use crate::changes::twin::Progress;
use crate::changes::twin::dirty::Dirty;
use crate::changes::twin::manifest::Version;
use crate::changes::twin::source::Masks;
use crate::changes::twin::sync_file::remove_bytecode_of;

/// Two machines' clocks are never quite equal, and correcting a small difference would only give every file a new time.
const MIN_CORRECTED_SKEW: i64 = 2 * NANOS_PER_SECOND;

pub struct Replica {
    tree: Tree,
    state: State,
}

struct State {
    root: Root,
    /// How far this machine's clock is ahead of the daemon's, in nanoseconds.
    skew: i64,
    /// When the last command ended.
    last_run: i64,
    /// The copy has a build of its own that decides by the times of files what to build again.
    has_timed_build: bool,
}

/// What a replica tells of the ways in which it differs from what the daemon sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Report {
    /// A command has made them, and they are sent in full.
    Changes,
    /// Nobody wants them, so they are only named. The daemon then puts them back.
    Listing,
}

impl Replica {
    /// `root` may hold an earlier copy, which the first listing tells of.
    pub fn at(root: Root, daemons_time: SystemTime) -> io::Result<Self> {
        fs::create_dir_all(&root.path)?;
        let skew = now() - nanos_of(daemons_time);
        let state = State {
            root: root.clone(),
            skew: if skew.abs() < MIN_CORRECTED_SKEW { 0 } else { skew },
            last_run: now(),
            has_timed_build: false,
        };
        Ok(Self {
            tree: Tree::at(root),
            state,
        })
    }

    /// Call this once a command has ended. A write through a hard link raises no event for the file's other names.
    pub fn note_run(&mut self, may_have_made_hard_links: bool) {
        self.state.last_run = now();
        if may_have_made_hard_links {
            self.tree.dirty = Dirty::everything();
        }
    }

    /// Makes a job's copy at `root`. Once that has had its files, [`Self::seed`] completes it.
    pub fn sibling(&self, root: Root) -> Self {
        let state = State {
            root: root.clone(),
            last_run: now(),
            ..self.state
        };
        Self {
            tree: Tree::at(root),
            state,
        }
    }

    /// Gives `sibling` the packages and builds that this copy has.
    pub fn seed(&self, sibling: &Self) -> io::Result<()> {
        let roots = Roots {
            from: &self.tree.root.path,
            to: &sibling.tree.root.path,
        };
        let mut pending = vec![(PathBuf::new(), &self.tree.record)];
        while let Some((path, dir)) = pending.pop() {
            for (name, node) in &dir.entries {
                match node {
                    Node::Dir(inner) => pending.push((path.join(name), inner)),
                    Node::Own { here: true, .. } if !own_dirs::is_cache(name) => copy_own_dir(&path.join(name), roots)?,
                    Node::Own { .. } | Node::File(_) => {}
                }
            }
        }
        Ok(())
    }

    pub fn send(&mut self, report: Report, output: &mut impl Write) -> io::Result<()> {
        // A command may have removed the copy itself.
        fs::create_dir_all(&self.tree.root.path)?;
        let mut side = Reporting {
            state: &mut self.state,
            report,
        };
        self.tree
            .send(&mut side, (None, &Masks::default()), output, &Progress::default())
    }

    pub fn receive(&mut self, input: &mut impl Read) -> io::Result<()> {
        fs::create_dir_all(&self.tree.root.path)?;
        let mut writer = Writer::at(&self.tree.root.path)?;
        let started = now();
        while let Some(entry) = Entry::read(input)? {
            self.apply(&entry, input, &mut writer, started)
                .map_err(|error| io::Error::new(error.kind(), format!("cannot write {:?}: {error}", entry.path)))?;
        }
        Ok(())
    }

    /// Removes a secret that only one command was given. The next listing tells that it is gone.
    pub fn remove(&mut self, relative: &Path) -> io::Result<()> {
        let (dir, name) = relative.parent().zip(relative.file_name()).ok_or(invalid("no path"))?;
        Writer::at(&self.tree.root.path)?.open(dir)?.remove(name)
    }

    fn apply(&mut self, entry: &Entry, input: &mut impl Read, writer: &mut Writer, started: i64) -> io::Result<()> {
        let (relative_dir, name) = entry.dir_and_name();
        let path = self.tree.root.path.join(&entry.path);
        let record = self.tree.record.below(relative_dir)?;
        let dir = writer.open(relative_dir)?;
        let state = &self.state;

        match &entry.change {
            Change::Removed => {
                record.entries.remove(name);
                remove_bytecode_of(&path);
                dir.remove(name)
            }
            Change::Dir { mode } => {
                if matches!(record.entries.get(name), Some(Node::Own { .. })) && own_dirs::is_own_at(&path) {
                    dir.remove(name)?;
                }
                record.put_dir(name, *mode);
                dir.put_dir(name, *mode)
            }
            Change::Own(there) => {
                let (mut here, _) = record.ownership(name);
                // What is here was the daemon's, or was kept only because the daemon had a folder of its own.
                let stays = own_dirs::is_own_at(&path) || (here && *there);
                if !stays {
                    dir.remove(name)?;
                    here = false;
                }
                record.set_ownership(name, here, *there);
                Ok(())
            }
            Change::Link { target } => {
                record.put_file(name, FileState::of_link(target), None);
                dir.put_link(name, target)
            }
            Change::File {
                mode,
                modified,
                is_source,
            } => {
                let file = dir.put_file(name)?;
                let content = entry::read_content(input, &file, u64::MAX)?;
                file.set_permissions(fs::Permissions::from_mode(*mode))?;
                let time = state.time_for(&path, *modified, *is_source).unwrap_or(started);
                dir.set_modified(name, time)?;
                remove_bytecode_of(&path);

                let written = file.metadata()?;
                // Any write gives an old file a new time. A new file's next version may look the same.
                let version = (time < started - 2 * NANOS_PER_SECOND).then(|| Version::of(&written));
                record.put_file(
                    name,
                    FileState::of_file(content, *mode, state.time_to_send(&written)),
                    version,
                );
                Ok(())
            }
            Change::Dated { modified, is_source } => {
                let Some((Node::File(file), time)) = record
                    .entries
                    .get_mut(name)
                    .zip(state.time_for(&path, *modified, *is_source))
                else {
                    return Ok(());
                };
                // A job may have removed it.
                if dir.set_modified(name, time).is_ok() {
                    file.state.modified = state.time_to_send(&path.symlink_metadata()?);
                    file.version = None;
                }
                Ok(())
            }
            Change::Listed(_) => Err(invalid("a listing")),
        }
    }
}

impl State {
    /// A file's time by this machine's clock. `None` if a build here would miss a change with so old a time, as it
    /// would one that was declined or undone.
    fn time_for(&self, path: &Path, modified: i64, is_source: bool) -> Option<i64> {
        if self.root.has_git_data_at(path) {
            return Some(modified.saturating_add(self.skew).max(NANOS_PER_SECOND));
        }
        let time = modified.saturating_add(self.skew);
        // Any other file may be make's output, which must not look newer than it is.
        let may_be_built_from = is_source || self.has_timed_build;
        (!may_be_built_from || time > self.last_run).then_some(time)
    }

    fn time_to_send(&self, metadata: &Metadata) -> i64 {
        modified_nanos(metadata).saturating_sub(self.skew)
    }
}

struct Reporting<'a> {
    state: &'a mut State,
    report: Report,
}

impl Side for Reporting<'_> {
    fn is_own(&mut self, dir: &Path, listing: &Listing, record: Option<&Node>) -> bool {
        let holds_only_own_dirs =
            || !listing.is_empty() && listing.keys().all(|name| own_dirs::is_own_at(&dir.join(name)));
        let is_own = match record {
            Some(Node::Own { there: true, .. }) => true,
            // It has the user's files, which must go on travelling.
            Some(Node::Dir(known)) if !known.entries.keys().all(|name| files::is_dotfile(name.as_ref())) => false,
            Some(Node::Dir(_)) => looks_own(dir, listing) && !own_dirs::is_cache(dir.file_name().unwrap_or_default()),
            // `build/debug` would be lost with a `build` that the daemon never heard of.
            _ => looks_own(dir, listing) || holds_only_own_dirs(),
        };
        if is_own {
            let is_build = |dir: &Path| own_dirs::is_timed_build(|name| files::exists(&dir.join(name)));
            self.state.has_timed_build |= is_build(dir) || listing.keys().any(|name| is_build(&dir.join(name)));
        }
        is_own
    }

    fn may_replace_own(&self) -> bool {
        false
    }

    fn unlock(&mut self, path: &Path) -> bool {
        let is_closed = path.symlink_metadata().is_ok_and(|metadata| !metadata.is_symlink());
        is_closed && files::set_mode(path, 0o700).is_ok()
    }

    fn for_new_time(&self, path: &Path) -> ToSend {
        // Git gives the objects that it has already a new time, and a pack can be huge.
        if self.state.root.has_git_data_at(path) {
            return ToSend::Nothing;
        }
        ToSend::WholeFile
    }

    fn sends_content(&self) -> bool {
        self.report == Report::Changes
    }

    fn time_to_send(&self, _: &Path, metadata: &Metadata) -> i64 {
        self.state.time_to_send(metadata)
    }
}

fn now() -> i64 {
    nanos_of(SystemTime::now())
}

fn nanos_of(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .map_or(0, |since| since.as_nanos() as i64)
}
