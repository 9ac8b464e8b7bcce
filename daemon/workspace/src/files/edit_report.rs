//! What an edit changed: line numbers for the model, and a short diff for the user.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use similar::{DiffTag, TextDiff};

const DIFF_TIMEOUT: Duration = Duration::from_millis(200);
const CONTEXT_LINES: usize = 2;
const MAX_DIFF_BYTES: usize = 8 << 10;
const MAX_PLACES: usize = 10;

#[derive(Default, Serialize, Deserialize)]
pub struct EditReport {
    /// Where the new text is, such as `3, 10-14`.
    pub lines: String,
    /// The start of a unified diff, in whole lines and with no file header. It is not masked.
    pub diff: String,
}

impl EditReport {
    pub fn new(before: &[u8], after: &[u8]) -> Self {
        let (before, after) = (String::from_utf8_lossy(before), String::from_utf8_lossy(after));
        let diff = TextDiff::configure()
            .timeout(DIFF_TIMEOUT)
            .diff_lines(&*before, &*after);

        let mut places = Vec::new();
        for change in diff.ops().iter().filter(|change| change.tag() != DiffTag::Equal) {
            let (first, last) = (change.new_range().start + 1, change.new_range().end);
            places.push(if last > first {
                format!("{first}-{last}")
            } else {
                first.to_string()
            });
        }
        if places.len() > MAX_PLACES {
            places.splice(MAX_PLACES.., ["…".to_owned()]);
        }

        let mut text = diff.unified_diff().context_radius(CONTEXT_LINES).to_string();
        if text.len() > MAX_DIFF_BYTES {
            let whole_lines = memchr::memrchr(b'\n', &text.as_bytes()[..MAX_DIFF_BYTES]).map_or(0, |end| end + 1);
            text.replace_range(whole_lines.., "…\n");
        }
        Self {
            lines: places.join(", "),
            diff: text.replace("\r\n", "\n"),
        }
    }
}
