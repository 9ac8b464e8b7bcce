//! Judges how much of the user's uncommitted work in a file a change takes away.
//!
//! It compares words, since a formatter moves lines, spaces, quotes and commas about and loses nothing.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    Nothing,
    Some,
    Most,
}

/// `committed` is empty for a file that git does not have. `now` is what the user made of it, and `new` replaces that.
pub fn loss(committed: &[u8], now: &[u8], new: &[u8]) -> Loss {
    if now == committed || new == now {
        return Loss::Nothing;
    }
    if new == committed {
        return Loss::Most;
    }
    if now.contains(&0) {
        return if new.starts_with(now) {
            Loss::Nothing
        } else {
            Loss::Some
        };
    }
    let lowered = [committed, now, new].map(<[u8]>::to_ascii_lowercase);
    let [committed_words, now_words, new_words] = lowered.each_ref().map(|text| words(text));
    if new_words == committed_words && now_words != committed_words {
        return Loss::Most;
    }
    let added = indexes(&diff(&committed_words, &now_words), DiffOp::new_range);
    if added.is_empty() {
        return if brings_lines_back(committed, now, new) {
            Loss::Some
        } else {
            Loss::Nothing
        };
    }
    // A word that only moves, as when imports are sorted, is not lost.
    let mut missing = surplus(&now_words, &new_words);
    if missing.is_empty() {
        return Loss::Nothing;
    }
    let mut lost = 0;
    for index in indexes(&diff(&now_words, &new_words), DiffOp::old_range).intersection(&added) {
        if let Some(count @ 1..) = missing.get_mut(&now_words[*index]) {
            *count -= 1;
            lost += 1;
        }
    }
    match lost {
        0 => Loss::Nothing,
        lost if lost * 2 > added.len() => Loss::Most,
        _ => Loss::Some,
    }
}

fn words(text: &[u8]) -> Vec<&[u8]> {
    text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect()
}

/// Out of time it finds more differences than there are, which can only add a warning.
fn diff(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(
        Algorithm::Myers,
        old,
        new,
        Some(Instant::now() + Duration::from_millis(200)),
    )
}

/// Where one side has words that the other lacks.
fn indexes(diff: &[DiffOp], side: fn(&DiffOp) -> std::ops::Range<usize>) -> HashSet<usize> {
    diff.iter()
        .filter(|step| step.tag() != DiffTag::Equal)
        .flat_map(side)
        .collect()
}

/// How much more often each item is in `these` than in `those`, where it is.
fn surplus<'a, T: Eq + Hash>(these: &'a [T], those: &[T]) -> HashMap<&'a T, usize> {
    let mut counts = HashMap::new();
    for item in these {
        *counts.entry(item).or_insert(0usize) += 1;
    }
    for item in those {
        if let Some(count) = counts.get_mut(item) {
            *count = count.saturating_sub(1);
        }
    }
    counts.retain(|_, count| *count > 0);
    counts
}

/// For an edit with no new word, such as a removal or another operator: whether a line that it did away with is back.
fn brings_lines_back(committed: &[u8], now: &[u8], new: &[u8]) -> bool {
    let [committed, now, new] = [committed, now, new].map(|text| {
        text.split(|byte| *byte == b'\n')
            .filter(|line| line.iter().any(u8::is_ascii_alphanumeric))
            .collect::<Vec<_>>()
    });
    let come = surplus(&new, &now);
    surplus(&committed, &now).keys().any(|line| come.contains_key(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMITTED: &str = "import os\n\ndef pay(amount):\n    return amount < 10\n";

    fn loss_of(now: &str, new: &str) -> Loss {
        loss(COMMITTED.as_bytes(), now.as_bytes(), new.as_bytes())
    }

    #[test]
    fn a_formatter_loses_nothing() {
        let now = format!("import sys\n{COMMITTED}def refund(a,b): return call('x',0XFF,a,b)\n");
        let new = "import os\nimport sys\n\n\ndef pay(amount):\n    return amount < 10\n\n\n\
                   def refund(a, b):\n    return call(\n        \"x\",\n        0xFF,\n        a,\n        b,\n    )\n";
        assert_eq!(loss_of(&now, new), Loss::Nothing);
        assert_eq!(loss(b"", now.as_bytes(), new.as_bytes()), Loss::Nothing);
    }

    #[test]
    fn a_change_to_committed_lines_loses_nothing() {
        let now = format!("{COMMITTED}def refund(amount): return -amount\n");
        assert_eq!(loss_of(&now, &now.replace("import os\n", "")), Loss::Nothing);
    }

    #[test]
    fn taking_words_away_is_a_loss_of_that_size() {
        let now = format!("{COMMITTED}def refund(total): return total - fee\n");
        assert_eq!(loss_of(&now, &now.replace(" - fee", "")), Loss::Some);
        assert_eq!(loss_of(&now, &format!("{COMMITTED}# later\n")), Loss::Most);
        assert_eq!(loss_of(&now, COMMITTED), Loss::Most);
    }

    #[test]
    fn reverting_an_operator_or_a_removal_is_a_loss() {
        let reverted = format!("{COMMITTED}# later\n");
        assert_eq!(loss_of(&COMMITTED.replace('<', "<="), &reverted), Loss::Some);
        assert_eq!(loss_of(&COMMITTED.replace("import os\n", ""), &reverted), Loss::Some);
    }
}
