//! Where the drafts of each session are kept.
//!
//! ```text
//! drafts/SESSION_HASH/
//!     open/      the draft that the session's next turn goes on in
//!     aside/     the last draft that got a no
//!     tmp/       the /tmp that the open draft's commands share
//!     news       what the model has yet to be told
//! ```

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use devhelp_base::ids::new_id;

use super::{Draft, DraftState};
use crate::changes::disk::files::{self, any_in_tree, children, remove_tree};

const OPEN: &str = "open";
const ASIDE: &str = "aside";
const TEMP: &str = "tmp";
/// This file exists once a model's own command has left a file in the shared `/tmp`.
const TEMP_MARKER: &str = "tmp-written";
/// This file exists while the model has yet to redo work whose first version is in the shared `/tmp`.
const REDO_MARKER: &str = "redo";
/// This file exists while the open draft is only a trial for a plan.
const PLAN_MARKER: &str = "plan";
/// However short `undo_days` is, a turn's draft must outlast the turn.
const MIN_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const NEWS: &str = "news";
/// Begins the name of a directory that is being deleted.
const TRASH_PREFIX: &str = "trash-";

pub struct Drafts {
    dir: PathBuf,
}

#[derive(Debug, Clone)]
pub struct SessionDrafts {
    dir: PathBuf,
}

impl Drafts {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir }
    }

    pub fn of(&self, session: &str) -> SessionDrafts {
        SessionDrafts {
            dir: self.dir.join(&blake3::hash(session.as_bytes()).to_hex()[..24]),
        }
    }

    /// Deletes the drafts of each session that has not used them for `max_age`, and what a crash left half deleted.
    pub fn expire(&self, max_age: Duration, waiting_sessions: &[String]) {
        let max_age = max_age.max(MIN_LIFETIME);
        let mut dirs = children(&self.dir).unwrap_or_default();
        dirs.retain(|dir| waiting_sessions.iter().all(|session| self.of(session).dir != *dir));
        for dir in dirs {
            let mut entries = children(&dir).unwrap_or_default();
            for trash in entries.extract_if(.., |entry| is_trash(entry)) {
                let _ = remove_tree(&trash);
            }
            let is_old = |entry: &PathBuf| age_of(entry).is_some_and(|age| age > max_age);
            let session = SessionDrafts { dir };
            if entries.iter().any(|entry| !entry.ends_with(NEWS)) && entries.iter().all(is_old) {
                let _ = session.expire();
            }
        }
    }
}

impl SessionDrafts {
    pub fn open(&self, root: &Path) -> Draft {
        Draft::at(self.dir.join(OPEN), root)
    }

    /// The draft that `devhelp diff` and `devhelp apply` reach: the open one, or else the one that was set aside.
    pub fn waiting(&self, root: &Path) -> Option<Draft> {
        Some(Draft::at(self.waiting_dir()?, root))
    }

    pub fn has_waiting(&self) -> bool {
        self.waiting_dir().is_some()
    }

    fn waiting_dir(&self) -> Option<PathBuf> {
        let has_changes = |dir: &PathBuf| DraftState::load(dir).is_ok_and(|state| state.has_changes);
        let names: &[&str] = if self.is_trial() { &[ASIDE] } else { &[OPEN, ASIDE] };
        names.iter().map(|name| self.dir.join(name)).find(has_changes)
    }

    /// Marks the open draft as a trial, which must never be applied.
    pub fn begin_trial(&self) -> io::Result<()> {
        fs::create_dir_all(&self.dir)?;
        fs::write(self.dir.join(PLAN_MARKER), "")
    }

    pub fn is_trial(&self) -> bool {
        self.dir.join(PLAN_MARKER).exists()
    }

    /// Throws the open draft away if it is a trial.
    pub fn end_trial(&self) -> io::Result<()> {
        if self.is_trial() {
            discard(&self.dir.join(OPEN))?;
            fs::remove_file(self.dir.join(PLAN_MARKER))?;
        }
        Ok(())
    }

    /// Says whether the shared `/tmp` holds work that the model has yet to redo. It then stays with no draft too.
    pub fn set_redoing(&self, is_redoing: bool) -> io::Result<()> {
        let marker = self.dir.join(REDO_MARKER);
        if is_redoing {
            fs::write(marker, "")
        } else {
            remove_tree(&marker)
        }
    }

    /// Call this once a later draft is applied, so that a second `devhelp apply` does not reach one that got a no.
    pub fn drop_aside(&self) -> io::Result<()> {
        discard(&self.dir.join(ASIDE))
    }

    /// The open draft takes the place of any that was set aside before.
    pub fn set_aside(&self) -> io::Result<()> {
        discard(&self.dir.join(ASIDE))?;
        files::rename(&self.dir.join(OPEN), &self.dir.join(ASIDE))
    }

    /// Reverses [`Self::set_aside`]. There must be no open draft.
    pub fn reopen(&self) -> io::Result<()> {
        remove_tree(&self.dir.join(NEWS))?;
        files::rename(&self.dir.join(ASIDE), &self.dir.join(OPEN))
    }

    /// The directory that commands see as `/tmp`, which is created on first use.
    pub fn temp_dir(&self) -> io::Result<PathBuf> {
        let temp = self.dir.join(TEMP);
        if !temp.exists() {
            fs::create_dir_all(&temp)?;
            files::set_mode(&temp, 0o1777)?;
        }
        Ok(temp)
    }

    /// Call this after a model's own command, or one that ran a model's code.
    pub fn note_temp_files(&self) -> io::Result<()> {
        if !self.has_unseen_temp_files() && any_in_tree(&self.dir.join(TEMP), |_, metadata| !metadata.is_dir()) {
            fs::write(self.dir.join(TEMP_MARKER), "")?;
        }
        Ok(())
    }

    /// Whether the shared `/tmp` may hold a model's code.
    pub fn has_unseen_temp_files(&self) -> bool {
        self.dir.join(TEMP_MARKER).exists()
    }

    /// Keeps the drafts from expiring. Call this when a turn begins.
    pub fn touch(&self) {
        let _ = files::set_modified_time(&self.dir.join(OPEN), SystemTime::now());
    }

    /// Removes what only an open draft needs, if there is none. Call this when a turn ends.
    pub fn tidy(&self) -> io::Result<()> {
        if self.dir.join(OPEN).exists() || self.dir.join(REDO_MARKER).exists() {
            return Ok(());
        }
        discard(&self.dir.join(TEMP))?;
        remove_tree(&self.dir.join(TEMP_MARKER))?;
        // This fails if anything is left.
        let _ = fs::remove_dir(&self.dir);
        Ok(())
    }

    /// Leaves a line for the model's next turn.
    pub fn leave_news(&self, line: &str) -> io::Result<()> {
        fs::create_dir_all(&self.dir)?;
        let mut file = fs::File::options()
            .create(true)
            .append(true)
            .open(self.dir.join(NEWS))?;
        writeln!(file, "{line}")
    }

    pub fn take_news(&self) -> String {
        let path = self.dir.join(NEWS);
        let news = fs::read_to_string(&path).unwrap_or_default();
        if !news.is_empty() {
            let _ = fs::remove_file(path);
        }
        news
    }

    pub fn remove_all(&self) -> io::Result<()> {
        remove_tree(&self.dir)
    }

    fn expire(&self) -> io::Result<()> {
        self.end_trial()?;
        self.set_redoing(false)?;
        if self.dir.join(OPEN).exists() {
            self.leave_news("Your earlier draft expired. None of its changes were applied.")?;
        }
        discard(&self.dir.join(OPEN))?;
        discard(&self.dir.join(ASIDE))?;
        self.tidy()
    }
}

/// Removes a directory. It is renamed first, so that a crash cannot leave a part of it in use.
pub(super) fn discard(dir: &Path) -> io::Result<()> {
    if !dir.exists() {
        return Ok(());
    }
    let trash = dir.with_file_name(format!("{TRASH_PREFIX}{}", new_id()));
    files::rename(dir, &trash)?;
    // This can race with `expire`, which then finishes the job.
    let _ = remove_tree(&trash);
    Ok(())
}

fn is_trash(entry: &Path) -> bool {
    entry
        .file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with(TRASH_PREFIX))
}

fn age_of(entry: &Path) -> Option<Duration> {
    entry.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}
