//! Searches the files of a view in parallel, as ripgrep does.

use std::path::Path;

use devhelp_proto::exit::BadInput;
use devhelp_proto::limits::MIB;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::overrides::OverrideBuilder;
use ignore::{WalkBuilder, WalkState};

use crate::view::View;

const LONGEST_LINE_SEARCHED: usize = 64 * MIB;
const LONGEST_LINE_KEPT: usize = 8 << 10;

/// What was found in one file.
pub struct Matches<'a> {
    pub path: &'a Path,
    /// The first matching lines, with their numbers.
    pub lines: Vec<(u64, Vec<u8>)>,
    pub total: u64,
    pub was_unreadable: bool,
}

/// Calls `found`, from any thread, for each file that matches or cannot be read. Ignored and secret files are left out.
pub fn search(
    view: &View,
    start: &Path,
    pattern: &str,
    glob: Option<&str>,
    most_lines: usize,
    found: impl Fn(Matches) + Sync,
) -> Result<(), BadInput> {
    let matcher = RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(pattern);
    let matcher = matcher.map_err(bad_pattern)?;
    let mut globs = OverrideBuilder::new(&view.workspace.root);
    let globs = glob
        .iter()
        .try_for_each(|glob| globs.add(glob).map(drop))
        .and_then(|()| globs.build());
    let globs = globs.map_err(|error| BadInput(format!("`glob`: {error}")))?;

    let walk = WalkBuilder::new(start)
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build_parallel();
    walk.run(|| {
        let (matcher, globs, found) = (matcher.clone(), &globs, &found);
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(LONGEST_LINE_SEARCHED))
            .build();
        Box::new(move |entry| {
            let is_wanted = |entry: &ignore::DirEntry| {
                entry.file_type().is_some_and(|kind| kind.is_file()) && !globs.matched(entry.path(), false).is_ignore()
            };
            let Some(entry) = entry.ok().filter(is_wanted) else {
                return WalkState::Continue;
            };
            let (path, mut lines, mut total) = (entry.path(), Vec::new(), 0);
            let sink = sinks::Bytes(|number, line| {
                // Checked at the first match, which is far rarer than a file.
                if total == 0 && !view.shows(path, false) {
                    return Ok(false);
                }
                total += 1;
                lines.extend(
                    (lines.len() < most_lines).then(|| (number, line[..line.len().min(LONGEST_LINE_KEPT)].to_vec())),
                );
                Ok(true)
            });
            let was_unreadable = searcher.search_path(&matcher, path, sink).is_err();
            if total > 0 || was_unreadable {
                found(Matches {
                    path,
                    lines,
                    total,
                    was_unreadable,
                });
            }
            WalkState::Continue
        })
    });
    Ok(())
}

pub fn bad_pattern(error: impl std::fmt::Display) -> BadInput {
    BadInput(format!("`pattern`: {error}. Escape special characters with \\"))
}
