//! The `grep` tool: shows the first matching lines, and counts all of them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use devhelp_base::files::read_text;
use devhelp_proto::exit::BadInput;
use devhelp_proto::text::count;
use parking_lot::Mutex;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::search::{Matches, bad_pattern, search};
use super::{LINE_CUT, mask_and_truncate};
use crate::view::View;

const MAX_MATCHES: usize = 50;
const MAX_FILES: usize = 200;
const MAX_LINE_BYTES: usize = 300;
/// How much of a long line is shown before the match.
const LEAD_BYTES: usize = 100;
const MAX_CONTEXT_LINES: u64 = 30;
const MAX_OUTPUT_BYTES: usize = 32 << 10;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pattern: String,
    #[schemars(description = "A file or directory")]
    pub path: Option<String>,
    #[schemars(description = "Such as *.rs")]
    glob: Option<String>,
    #[schemars(description = "Lines to show around each match")]
    context: Option<u64>,
    files_only: Option<bool>,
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

/// Each map has the first entries in order, so that the result does not depend on the timing of threads.
#[derive(Default)]
struct Results {
    /// By path and line number.
    lines: BTreeMap<(PathBuf, u64), Vec<u8>>,
    matches_by_file: BTreeMap<PathBuf, u64>,
    total_matches: u64,
    total_files: u64,
    unreadable_files: u64,
}

impl Results {
    fn add_file(&mut self, matches: Matches) {
        self.total_matches += matches.total;
        self.unreadable_files += u64::from(matches.was_unreadable);
        if matches.total > 0 {
            self.total_files += 1;
            self.matches_by_file.insert(matches.path.to_owned(), matches.total);
        }
        for (number, line) in matches.lines {
            self.lines.insert((matches.path.to_owned(), number), line);
        }
        while self.lines.len() > MAX_MATCHES {
            self.lines.pop_last();
        }
        if self.matches_by_file.len() > MAX_FILES {
            self.matches_by_file.pop_last();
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
    let text_of = |path: &Path| read_text(path).unwrap_or_default();
    Ok(format_results(view, &shared_results.into_inner(), &arguments, text_of))
}

/// Searches `text` as if it were the content of the file that the arguments name.
pub fn grep_text(view: &View, text: &str, arguments: Arguments) -> Result<String, BadInput> {
    let pattern = Regex::new(&arguments.pattern).map_err(bad_pattern)?;
    let matching = || (1..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line));
    let first = matching().take(MAX_MATCHES);

    let mut results = Results::default();
    results.add_file(Matches {
        path: Path::new(arguments.path.as_deref().unwrap_or_default()),
        lines: first.map(|(number, line)| (number, line.into())).collect(),
        total: matching().count() as u64,
        was_unreadable: false,
    });
    Ok(format_results(view, &results, &arguments, |_| text.to_owned()))
}

fn format_results(view: &View, results: &Results, arguments: &Arguments, text_of: impl Fn(&Path) -> String) -> String {
    let mut output = if results.total_matches == 0 {
        "[no matches: try fewer words, or (?i) to ignore case. Files that git ignores are left out]".to_owned()
    } else if arguments.files_only == Some(true) {
        format_files(view, results)
    } else {
        format_lines(view, results, arguments, text_of)
    };
    if results.unreadable_files > 0 {
        output += &format!("\n[{} could not be searched]", count(results.unreadable_files, "file"));
    }
    output
}

fn format_files(view: &View, results: &Results) -> String {
    let mut output = String::new();
    for (path, matches) in &results.matches_by_file {
        output += &format!("{} ({matches})\n", view.workspace.relative(path));
    }
    match results.total_files {
        total if total > MAX_FILES as u64 => output + &format!("[the first {MAX_FILES} of {total} files]"),
        total => output + &format!("[{}]", count(total, "file")),
    }
}

/// As grep does it: a colon follows the number of a matching line, and a dash that of a line around it.
fn format_lines(view: &View, results: &Results, arguments: &Arguments, text_of: impl Fn(&Path) -> String) -> String {
    let context = arguments.context.unwrap_or(0).min(MAX_CONTEXT_LINES);
    let matches: Vec<_> = results.lines.iter().collect();
    let mut output = String::new();
    let mut shown = 0;
    'files: for in_file in matches.chunk_by(|((one, _), _), ((other, _), _)| one == other) {
        let ((path, _), _) = in_file[0];
        // A single line of a private key cannot be recognised as one, so the masker is shown the whole file.
        let needs_text = context > 0 || in_file.iter().any(|(_, line)| may_be_key_line(line));
        let text = if needs_text { text_of(path) } else { String::new() };
        view.masker.learn_private_keys(text.as_bytes());
        let all_lines: Vec<&str> = text.lines().collect();

        let file = view.workspace.relative(path);
        let mut last_shown = 0;
        for ((_, matched), _) in in_file {
            if output.len() > MAX_OUTPUT_BYTES {
                break 'files;
            }
            shown += 1;
            for number in matched.saturating_sub(context).max(last_shown + 1)..=matched + context {
                if let Some(line) = results.lines.get(&(path.clone(), number)) {
                    output += &format!("{file}:{number}:{}\n", around_match(view, line, &arguments.pattern));
                } else if let Some(line) = all_lines.get(number as usize - 1) {
                    let line = mask_and_truncate(view, line.as_bytes(), MAX_LINE_BYTES);
                    output += &format!("{file}-{number}-{line}\n");
                }
                last_shown = number;
            }
        }
    }
    match results.total_matches {
        total if total > shown => {
            output + &format!("[the first {shown} of {total} matches: narrow it with path or glob]")
        }
        total => output + &format!("[{}]", count(total, "matching line")),
    }
}

fn may_be_key_line(line: &[u8]) -> bool {
    let mut words = line.split(u8::is_ascii_whitespace);
    words.any(|word| word.len() >= 40 && word.iter().all(u8::is_ascii_graphic))
}

/// Masks a line, and then cuts a long one down to the part with the match.
fn around_match(view: &View, line: &[u8], pattern: &str) -> String {
    let masked = mask_and_truncate(view, line, usize::MAX);
    if masked.len() <= MAX_LINE_BYTES {
        return masked;
    }
    let found = Regex::new(pattern).ok().and_then(|regex| regex.find(&masked));
    // The match was in a secret. The start of what was kept of the line could be the end of another.
    let Some(found) = found else {
        return LINE_CUT.to_owned();
    };
    let start = masked.floor_char_boundary(found.start().saturating_sub(LEAD_BYTES));
    let end = masked.floor_char_boundary(start + MAX_LINE_BYTES);

    let mut parts = vec![&masked[start..end]];
    if start > 0 {
        parts.insert(0, LINE_CUT);
    }
    if end < masked.len() {
        parts.push(LINE_CUT);
    }
    parts.join(" ")
}
