//! The `grep` tool: shows the first matching lines, and counts all of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use devhelp_base::files::read_text;
use devhelp_proto::exit::BadInput;
use devhelp_proto::text::count;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mask_and_truncate;
use super::search::{Matches, bad_pattern, search};
use crate::view::View;

const MAX_MATCHES: usize = 50;
const MAX_LINE_BYTES: usize = 300;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pattern: String,
    #[schemars(description = "A file or directory; the whole repository if left out")]
    pub path: Option<String>,
    #[schemars(description = "Such as *.rs")]
    glob: Option<String>,
}

impl fmt::Display for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.pattern)?;
        if let Some(path) = &self.path {
            write!(f, " in {path}")?;
        }
        if let Some(glob) = &self.glob {
            write!(f, " in {glob}")?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Results {
    /// The first matching lines by path and line number, so that the result does not depend on the timing of threads.
    lines: BTreeMap<(PathBuf, u64), Vec<u8>>,
    total_matches: u64,
    unreadable_files: u64,
}

impl Results {
    fn add_file(&mut self, matches: Matches) {
        self.total_matches += matches.total;
        if matches.was_unreadable {
            self.unreadable_files += 1;
        }
        for (number, line) in matches.lines {
            self.lines.insert((matches.path.to_owned(), number), line);
        }
        while self.lines.len() > MAX_MATCHES {
            self.lines.pop_last();
        }
    }
}

/// Searches the files of the view.
pub fn grep(view: &View, arguments: Arguments) -> Result<String, BadInput> {
    let start = view.resolve(arguments.path.as_deref().unwrap_or("."))?;
    let shared_results = Mutex::new(Results::default());
    let on_file = |matches: Matches| shared_results.lock().add_file(matches);
    search(
        view,
        &start,
        &arguments.pattern,
        arguments.glob.as_deref(),
        MAX_MATCHES,
        on_file,
    )?;

    let results = shared_results.into_inner();
    learn_matched_private_keys(view, &results);
    Ok(format_results(view, &results))
}

/// Searches `text` as if it were the content of the file that the arguments name.
pub fn grep_text(view: &View, text: &str, arguments: Arguments) -> Result<String, BadInput> {
    let pattern = regex::Regex::new(&arguments.pattern).map_err(bad_pattern)?;
    let path = PathBuf::from(arguments.path.unwrap_or_default());

    let mut results = Results::default();
    for (line, number) in text.lines().zip(1..) {
        if !pattern.is_match(line) {
            continue;
        }
        results.total_matches += 1;
        if results.lines.len() < MAX_MATCHES {
            results.lines.insert((path.clone(), number), line.into());
        }
    }
    Ok(format_results(view, &results))
}

/// A single line of a private key cannot be recognised as one. So the masker is shown each whole file in which a match
/// could be such a line.
fn learn_matched_private_keys(view: &View, results: &Results) {
    let may_be_key_line = |word: &[u8]| word.len() >= 40 && word.iter().all(u8::is_ascii_graphic);
    let mut files = BTreeSet::new();
    for ((path, _), line) in &results.lines {
        if line.split(u8::is_ascii_whitespace).any(may_be_key_line) {
            files.insert(path);
        }
    }
    for path in files {
        let text = read_text(path).unwrap_or_default();
        view.masker.learn_private_keys(text.as_bytes());
    }
}

fn format_results(view: &View, results: &Results) -> String {
    let mut output = String::new();
    for ((path, number), line) in &results.lines {
        let file = view.workspace.relative(path);
        let text = mask_and_truncate(view, line, MAX_LINE_BYTES);
        output += &format!("{file}:{number}:{text}\n");
    }

    let total = results.total_matches;
    if total == 0 {
        output += "[no matches: try fewer words, or (?i) to ignore case. Files that git ignores are left out]";
    } else if total as usize > results.lines.len() {
        output += &format!("[the first {MAX_MATCHES} of {total} matches: narrow it with path or glob]");
    } else {
        output += &format!("[{}]", count(total, "matching line"));
    }
    if results.unreadable_files > 0 {
        output += &format!("\n[{} could not be searched]", count(results.unreadable_files, "file"));
    }
    output
}
