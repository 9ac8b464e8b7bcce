//! Chooses the steps that the undo store gives up to stay within its limits.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::journal::{Kind, Worth};

/// Of each kind, so that no number of builds can push out an approved change.
const MAX_STEPS: usize = 1000;

#[derive(Clone)]
pub struct Stored {
    pub dir: PathBuf,
    pub run: String,
    pub kind: Kind,
    pub worth: Worth,
    pub bytes: u64,
    pub time: SystemTime,
}

/// `steps` are newest first. Returns the folders to remove.
pub fn choose(steps: &[Stored], max_bytes: u64, max_age: Duration, now: SystemTime) -> Vec<PathBuf> {
    let mut evicted = Vec::new();
    let mut staying = Vec::new();
    let mut counts = HashMap::<(Kind, bool), usize>::new();
    for step in steps {
        let count = counts.entry((step.kind, step.worth == Worth::Cache)).or_default();
        *count += 1;
        if *count > MAX_STEPS || now.duration_since(step.time).is_ok_and(|age| age > max_age) {
            evicted.push(step.dir.clone());
        } else {
            staying.push(step);
        }
    }

    let mut total: u64 = staying.iter().map(|step| step.bytes).sum();
    // Its question has just promised that it can be undone.
    let newest = staying
        .iter()
        .find(|step| step.bytes > 0 && step.worth != Worth::Cache)
        .map(|step| &step.run);
    let (protected, others): (Vec<&Stored>, Vec<&Stored>) = staying
        .iter()
        .partition(|step| Some(&step.run) == newest && step.worth != Worth::Cache);
    let worth = protected.iter().map(|step| step.worth).max().unwrap_or(Worth::Work);
    let (more_valuable, others) = others.into_iter().partition(|step| step.worth > worth);
    evicted = evict_in_order(others, &mut total, max_bytes, evicted);
    // The store outgrows its limit by one run, rather than give up someone's only copy for old build output.
    let excess: u64 = protected.iter().map(|step| step.bytes).sum();
    evict_in_order(more_valuable, &mut total, max_bytes.saturating_add(excess), evicted)
}

fn evict_in_order(mut steps: Vec<&Stored>, total: &mut u64, max_bytes: u64, mut evicted: Vec<PathBuf>) -> Vec<PathBuf> {
    // Giving up a small step frees next to nothing, and hand-made files are small.
    let is_small = |step: &Stored| step.worth != Worth::Cache && step.bytes <= max_bytes / MAX_STEPS as u64;
    let large_bytes: u64 = steps.iter().filter(|step| !is_small(step)).map(|step| step.bytes).sum();
    let small_bytes: u64 = steps.iter().filter(|step| is_small(step)).map(|step| step.bytes).sum();
    let spares_small = total.saturating_sub(large_bytes) <= max_bytes || small_bytes <= max_bytes / 10;
    steps.reverse();
    steps.sort_by_key(|step| (is_small(step), step.worth));
    for step in steps {
        if *total <= max_bytes || (spares_small && is_small(step)) {
            break;
        }
        if step.bytes > 0 {
            *total -= step.bytes;
            evicted.push(step.dir.clone());
        }
    }
    evicted
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: u64 = 1_000_000;

    /// Takes the steps oldest first.
    fn evicted(steps: &[(&str, Worth, u64)]) -> Vec<String> {
        let time = SystemTime::now();
        let stored = |&(name, worth, bytes): &(&str, Worth, u64)| Stored {
            dir: name.into(),
            run: name.to_owned(),
            kind: Kind::Approved,
            worth,
            bytes,
            time,
        };
        let steps: Vec<Stored> = steps.iter().rev().map(stored).collect();
        choose(&steps, LIMIT, Duration::MAX, time)
            .iter()
            .map(|dir| dir.display().to_string())
            .collect()
    }

    #[test]
    fn caches_go_first_then_build_folders_then_the_oldest_work() {
        let steps = [
            ("older", Worth::Work, 400_000),
            ("dist", Worth::BuildFolder, 400_000),
            ("cache", Worth::Cache, 400_000),
            ("newer", Worth::Work, 400_000),
            ("newest", Worth::Work, 400_000),
        ];
        assert_eq!(evicted(&steps), ["cache", "dist", "older"]);
    }

    #[test]
    fn the_newest_run_stays_whole() {
        let steps = [
            ("older", Worth::BuildFolder, 700_000),
            ("run", Worth::BuildFolder, 700_000),
            ("run", Worth::BuildFolder, 700_000),
        ];
        assert_eq!(evicted(&steps), ["older"]);
    }

    #[test]
    fn build_output_never_pushes_out_work_or_a_small_file() {
        let steps = [
            ("note in out", Worth::BuildFolder, 100),
            ("data", Worth::Work, 600_000),
            ("first clean", Worth::BuildFolder, 900_000),
            ("second clean", Worth::BuildFolder, 900_000),
        ];
        assert_eq!(evicted(&steps), ["first clean"]);
    }
}
