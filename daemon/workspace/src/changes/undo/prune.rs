//! Keeps the undo store within its limits of age and size.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use devhelp_base::config::Limits;

use super::eviction::{StepInfo, choose_evictions};
use super::journal::{Kind, Priority};
use super::step::{self, Step};
use super::store::{UndoStore, tag_of};
use crate::changes::disk::files::{children, remove_tree};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// How long the record of generated files is kept after the last build in its workspace.
const MAX_RECORD_AGE: Duration = Duration::from_secs(90 * DAY.as_secs());

impl UndoStore {
    /// Removes steps until the rest fit the limits, and removes old backups and records.
    pub fn prune(&self, limits: &Limits) {
        let mut cache = self.step_info_by_dir.lock();
        let mut previous_cache = std::mem::take(&mut *cache);
        let mut steps = Vec::new();
        for dir in self.finished_step_dirs(None) {
            match previous_cache.remove(&dir) {
                // The time is compared because a removed step's directory name can be used again.
                Some(cached) if Some(cached.time) == step::journal_time(&dir) => steps.push(cached),
                _ => steps.extend(read_step_info(dir)),
            }
        }

        let max_age = DAY.saturating_mul(limits.undo_days.try_into().unwrap_or(u32::MAX));
        for dir in choose_evictions(&steps, limits.undo_bytes(), max_age, SystemTime::now()) {
            self.evict(&dir);
        }
        cache.extend(steps.into_iter().map(|info| (info.dir.clone(), info)));

        let max_leftover_age = max_age.max(DAY);
        self.remove_abandoned_steps(max_leftover_age);
        self.remove_old_backups_and_records(max_leftover_age);
    }

    fn evict(&self, dir: &Path) {
        let lock = self.lock_for_tag(tag_of(dir));
        // A busy workspace keeps its steps until the next pruning.
        let Some(locked) = lock.try_lock() else {
            return;
        };
        if step::remove_journal(dir).is_err() {
            return;
        }
        // Removing the content is slow, and needs no lock once the journal is gone.
        drop(locked);
        tracing::debug!(dir = %dir.display(), "evicting an undo step");
        let _ = remove_tree(dir);
    }

    /// Removes the open steps whose workspace never came back.
    fn remove_abandoned_steps(&self, max_age: Duration) {
        for dir in self.step_dirs(None) {
            if step::is_open(&dir)
                && step::journal_time(&dir).is_some_and(|time| is_older_than(time, max_age))
                && let Ok(step) = Step::load(dir)
                && !step.is_workspace_present()
            {
                let _ = step.forget();
            }
        }
    }

    fn remove_old_backups_and_records(&self, max_backup_age: Duration) {
        if !self.steps_being_written.lock().is_empty() {
            return;
        }
        for path in children(&self.builds_dir).unwrap_or_default() {
            let Ok(metadata) = path.metadata() else {
                continue;
            };
            let max_age = if metadata.is_dir() {
                max_backup_age
            } else {
                MAX_RECORD_AGE
            };
            if metadata.modified().is_ok_and(|time| is_older_than(time, max_age)) {
                let _ = remove_tree(&path);
            }
        }
    }
}

fn is_older_than(time: SystemTime, max_age: Duration) -> bool {
    time.elapsed().is_ok_and(|age| age > max_age)
}

fn read_step_info(dir: PathBuf) -> Option<StepInfo> {
    let Ok(step) = Step::load(dir.clone()) else {
        // Only the age of an unreadable step is known, so it is never evicted for its size.
        return Some(StepInfo {
            run_id: String::new(),
            kind: Kind::Approved,
            priority: Priority::Work,
            bytes: 0,
            time: step::journal_time(&dir)?,
            dir,
        });
    };
    let journal = &step.journal;
    Some(StepInfo {
        run_id: step.id().to_owned(),
        kind: journal.kind,
        priority: journal.priority,
        bytes: if journal.can_be_undone { journal.saved_bytes } else { 0 },
        time: step.time,
        dir,
    })
}
