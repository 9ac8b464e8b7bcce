//! Measures how much of the uncommitted work in one file a new version takes away.
//!
//! The comparison is by words, because a formatter moves lines, spaces, quotes and commas without losing anything.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

/// After this time a diff reports more differences than there are, which can only add a warning.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    Nothing,
    Part,
    Most,
}

/// How much of the user's work is lost when `new` replaces `current`.
///
/// The work is the difference between `committed` and `current`. For a file that git does not have, `committed` is
/// empty.
pub fn loss(committed: &[u8], current: &[u8], new: &[u8]) -> Loss {
    if current == committed || new == current {
        return Loss::Nothing;
    }
    if new == committed {
        return Loss::Most;
    }
    let is_binary = current.contains(&0);
    if !is_binary {
        return loss_in_text(committed, current, new);
    }
    if new.starts_with(current) {
        Loss::Nothing
    } else {
        Loss::Part
    }
}

fn loss_in_text(committed: &[u8], current: &[u8], new: &[u8]) -> Loss {
    let committed_lowercase = committed.to_ascii_lowercase();
    let current_lowercase = current.to_ascii_lowercase();
    let new_lowercase = new.to_ascii_lowercase();
    let committed_words = words(&committed_lowercase);
    let current_words = words(&current_lowercase);
    let new_words = words(&new_lowercase);
    if new_words == committed_words && current_words != committed_words {
        return Loss::Most;
    }

    let added_by_user = differing_indexes(&committed_words, &current_words, DiffOp::new_range);
    if added_by_user.is_empty() {
        // The user only removed something or changed punctuation, such as an operator.
        return if restores_removed_line(committed, current, new) {
            Loss::Part
        } else {
            Loss::Nothing
        };
    }

    let lost_count = count_lost_words(&current_words, &new_words, &added_by_user);
    if lost_count == 0 {
        Loss::Nothing
    } else if lost_count * 2 > added_by_user.len() {
        Loss::Most
    } else {
        Loss::Part
    }
}

/// Counts the words that the user added and `new` lacks. `added_by_user` holds indexes into `current`.
fn count_lost_words(current: &[&[u8]], new: &[&[u8]], added_by_user: &HashSet<usize>) -> usize {
    // A word that only moves, as when imports are sorted, is not missing.
    let mut missing = surplus(current, new);
    if missing.is_empty() {
        return 0;
    }

    let removed = differing_indexes(current, new, DiffOp::old_range);
    let mut lost_count = 0;
    for index in removed.intersection(added_by_user) {
        if let Some(missing_count) = missing.get_mut(current[*index])
            && *missing_count > 0
        {
            *missing_count -= 1;
            lost_count += 1;
        }
    }
    lost_count
}

/// Whether `new` has a committed line that the user had removed or changed.
fn restores_removed_line(committed: &[u8], current: &[u8], new: &[u8]) -> bool {
    let current_lines = lines_with_words(current);
    let added_by_change = surplus(&lines_with_words(new), &current_lines);
    let removed_by_user = surplus(&lines_with_words(committed), &current_lines);
    removed_by_user.keys().any(|line| added_by_change.contains_key(line))
}

fn words(text: &[u8]) -> Vec<&[u8]> {
    text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect()
}

fn lines_with_words(text: &[u8]) -> Vec<&[u8]> {
    text.split(|byte| *byte == b'\n')
        .filter(|line| line.iter().any(u8::is_ascii_alphanumeric))
        .collect()
}

/// The indexes of the words that one side of a diff has and the other lacks. `side` selects the old or the new side.
fn differing_indexes(old: &[&[u8]], new: &[&[u8]], side: fn(&DiffOp) -> Range<usize>) -> HashSet<usize> {
    let deadline = Instant::now() + DIFF_TIMEOUT;
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline))
        .iter()
        .filter(|operation| operation.tag() != DiffTag::Equal)
        .flat_map(side)
        .collect()
}

/// For each item that occurs more often in `items` than in `others`, how many times more.
fn surplus<'a>(items: &[&'a [u8]], others: &[&[u8]]) -> HashMap<&'a [u8], usize> {
    let mut counts = HashMap::<&[u8], usize>::new();
    for item in items {
        *counts.entry(*item).or_default() += 1;
    }
    for item in others {
        if let Some(count) = counts.get_mut(*item) {
            *count = count.saturating_sub(1);
        }
    }
    counts.retain(|_, count| *count > 0);
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMITTED: &str = "import os\n\ndef pay(amount):\n    return amount < 10\n";

    fn loss_of(current: &str, new: &str) -> Loss {
        loss(COMMITTED.as_bytes(), current.as_bytes(), new.as_bytes())
    }

    #[test]
    fn a_formatter_loses_nothing() {
        let current = format!("import sys\n{COMMITTED}def refund(a,b): return call('x',0XFF,a,b)\n");
        let new = "import os\nimport sys\n\n\ndef pay(amount):\n    return amount < 10\n\n\n\
                   def refund(a, b):\n    return call(\n        \"x\",\n        0xFF,\n        a,\n        b,\n    )\n";
        assert_eq!(loss_of(&current, new), Loss::Nothing);
        assert_eq!(loss(b"", current.as_bytes(), new.as_bytes()), Loss::Nothing);
    }

    #[test]
    fn a_change_to_committed_lines_loses_nothing() {
        let current = format!("{COMMITTED}def refund(amount): return -amount\n");
        assert_eq!(loss_of(&current, &current.replace("import os\n", "")), Loss::Nothing);
    }

    #[test]
    fn taking_words_away_is_a_loss_of_that_size() {
        let current = format!("{COMMITTED}def refund(total): return total - fee\n");
        assert_eq!(loss_of(&current, &current.replace(" - fee", "")), Loss::Part);
        assert_eq!(loss_of(&current, &format!("{COMMITTED}# later\n")), Loss::Most);
        assert_eq!(loss_of(&current, COMMITTED), Loss::Most);
    }

    #[test]
    fn reverting_an_operator_or_a_removal_is_a_loss() {
        let reverted = format!("{COMMITTED}# later\n");
        assert_eq!(loss_of(&COMMITTED.replace('<', "<="), &reverted), Loss::Part);
        assert_eq!(loss_of(&COMMITTED.replace("import os\n", ""), &reverted), Loss::Part);
    }
}
