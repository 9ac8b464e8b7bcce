//! Chooses the steps that the undo store evicts to stay within its limits.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::journal::{Kind, Priority};

/// Each kind of step is counted separately, so that no number of builds can push out an approved change.
const MAX_STEPS_PER_KIND: usize = 1000;

/// What eviction needs to know about a step.
pub struct StepInfo {
    pub dir: PathBuf,
    pub run_id: String,
    pub kind: Kind,
    pub priority: Priority,
    pub bytes: u64,
    pub time: SystemTime,
}

impl StepInfo {
    fn is_cache(&self) -> bool {
        self.priority == Priority::Cache
    }
}

/// Returns the directories of the steps to remove. `steps` must be newest first.
pub fn choose_evictions(steps: &[StepInfo], max_bytes: u64, max_age: Duration, now: SystemTime) -> Vec<PathBuf> {
    let mut evicted = Vec::new();
    let mut remaining = Vec::new();
    let mut count_by_kind = HashMap::<(Kind, bool), usize>::new();
    for step in steps {
        let count = count_by_kind.entry((step.kind, step.is_cache())).or_default();
        *count += 1;
        let is_too_old = now.duration_since(step.time).is_ok_and(|age| age > max_age);
        if *count > MAX_STEPS_PER_KIND || is_too_old {
            evicted.push(step);
        } else {
            remaining.push(step);
        }
    }

    evicted.extend(evictions_for_size(&remaining, max_bytes));
    evicted.into_iter().map(|step| step.dir.clone()).collect()
}

fn evictions_for_size<'a>(steps: &[&'a StepInfo], max_bytes: u64) -> Vec<&'a StepInfo> {
    // The newest run is never evicted, because the user has just been told that it can be undone.
    let newest = steps.iter().find(|step| step.bytes > 0 && !step.is_cache());
    let is_protected = |step: &StepInfo| !step.is_cache() && newest.is_some_and(|newest| newest.run_id == step.run_id);
    let (protected, unprotected): (Vec<&StepInfo>, Vec<&StepInfo>) = steps.iter().partition(|step| is_protected(step));

    let protected_priority = protected
        .iter()
        .map(|step| step.priority)
        .max()
        .unwrap_or(Priority::Work);
    let (higher_priority, others) = unprotected
        .into_iter()
        .partition(|step| step.priority > protected_priority);

    let store_bytes = total_bytes(steps);
    let mut evicted = evict_until_within(others, store_bytes, max_bytes);

    // The store may exceed its limit by the newest run, rather than lose someone's only copy to make room for old
    // build output.
    let bytes_left = store_bytes - total_bytes(&evicted);
    let raised_limit = max_bytes.saturating_add(total_bytes(&protected));
    evicted.extend(evict_until_within(higher_priority, bytes_left, raised_limit));
    evicted
}

/// Chooses among `candidates`, which are newest first, until `store_bytes` has fallen to `max_bytes`.
///
/// Large steps go before small ones, low priorities before high ones, and old steps before new ones.
fn evict_until_within(mut candidates: Vec<&StepInfo>, mut store_bytes: u64, max_bytes: u64) -> Vec<&StepInfo> {
    // Evicting a small step frees almost nothing, and hand-made files tend to be small. So small steps are kept,
    // unless the large ones cannot free enough and the small ones fill more than a tenth of the store.
    let max_small_bytes = max_bytes / MAX_STEPS_PER_KIND as u64;
    let is_small = |step: &StepInfo| !step.is_cache() && step.bytes <= max_small_bytes;
    let (small, large): (Vec<&StepInfo>, Vec<&StepInfo>) = candidates.iter().partition(|step| is_small(step));
    let large_steps_suffice = store_bytes.saturating_sub(total_bytes(&large)) <= max_bytes;
    let keeps_small_steps = large_steps_suffice || total_bytes(&small) <= max_bytes / 10;

    candidates.reverse();
    candidates.sort_by_key(|step| (is_small(step), step.priority));

    let mut evicted = Vec::new();
    for step in candidates {
        if store_bytes <= max_bytes || (keeps_small_steps && is_small(step)) {
            break;
        }
        if step.bytes > 0 {
            store_bytes -= step.bytes;
            evicted.push(step);
        }
    }
    evicted
}

fn total_bytes(steps: &[&StepInfo]) -> u64 {
    steps.iter().map(|step| step.bytes).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_BYTES: u64 = 1_000_000;

    /// The names of the evicted steps. `steps` lists names, priorities and sizes, oldest first.
    fn evicted(steps: &[(&str, Priority, u64)]) -> Vec<String> {
        let time = SystemTime::now();
        let to_info = |&(name, priority, bytes): &(&str, Priority, u64)| StepInfo {
            dir: name.into(),
            run_id: name.to_owned(),
            kind: Kind::Approved,
            priority,
            bytes,
            time,
        };
        let steps: Vec<StepInfo> = steps.iter().rev().map(to_info).collect();
        choose_evictions(&steps, MAX_BYTES, Duration::MAX, time)
            .iter()
            .map(|dir| dir.display().to_string())
            .collect()
    }

    #[test]
    fn caches_go_first_then_build_folders_then_the_oldest_work() {
        let steps = [
            ("older", Priority::Work, 400_000),
            ("dist", Priority::BuildFolder, 400_000),
            ("cache", Priority::Cache, 400_000),
            ("newer", Priority::Work, 400_000),
            ("newest", Priority::Work, 400_000),
        ];
        assert_eq!(evicted(&steps), ["cache", "dist", "older"]);
    }

    #[test]
    fn the_newest_run_stays_whole() {
        let steps = [
            ("older", Priority::BuildFolder, 700_000),
            ("run", Priority::BuildFolder, 700_000),
            ("run", Priority::BuildFolder, 700_000),
        ];
        assert_eq!(evicted(&steps), ["older"]);
    }

    #[test]
    fn build_output_never_pushes_out_work_or_a_small_file() {
        let steps = [
            ("note in out", Priority::BuildFolder, 100),
            ("data", Priority::Work, 600_000),
            ("first clean", Priority::BuildFolder, 900_000),
            ("second clean", Priority::BuildFolder, 900_000),
        ];
        assert_eq!(evicted(&steps), ["first clean"]);
    }
}
