//! Searches the files of a view in parallel, as ripgrep does.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::available_parallelism;

use devhelp_proto::exit::BadInput;
use devhelp_proto::limits::MIB;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::{DirEntry, WalkBuilder, WalkState};

use crate::folders::Folder;
use crate::view::View;

const MAX_SEARCHED_LINE_BYTES: usize = 64 * MIB;
const MAX_KEPT_LINE_BYTES: usize = 8 << 10;
const MAX_THREADS: usize = 8;

/// What was found in one file.
pub struct Matches<'a> {
    pub path: &'a Path,
    /// The first matching lines, with their numbers. The lines are not masked.
    pub lines: Vec<(u64, Vec<u8>)>,
    /// The number of all matching lines, including those that were not kept.
    pub total: u64,
    pub was_unreadable: bool,
}

/// Calls `on_file`, from any thread, for each file that matches or cannot be read. Ignored and secret files are left
/// out.
pub fn search(
    view: &View,
    start: &Path,
    pattern: &str,
    glob: Option<&str>,
    max_lines_per_file: usize,
    on_file: impl Fn(Matches) + Sync,
) -> Result<(), BadInput> {
    let matcher = compile_pattern(pattern)?;
    let glob_filter = compile_glob(&view.workspace.root, glob).map_err(|error| BadInput(format!("`glob`: {error}")))?;

    walker(start).build_parallel().run(|| {
        let mut searcher = FileSearcher::new(view, matcher.clone(), max_lines_per_file);
        let glob_filter = &glob_filter;
        let on_file = &on_file;
        Box::new(move |entry| {
            if entry.as_ref().is_ok_and(is_virtualenv) {
                return WalkState::Skip;
            }
            if let Ok(entry) = entry
                && is_selected_file(&entry, glob_filter)
            {
                let matches = searcher.search(entry.path());
                if matches.total > 0 || matches.was_unreadable {
                    on_file(matches);
                }
            }
            WalkState::Continue
        })
    });
    Ok(())
}

/// Like [`search`], for `files`, which are relative to the root and must come from a walk of the workspace.
pub fn search_files(
    view: &View,
    files: &[&str],
    pattern: &str,
    max_lines_per_file: usize,
    on_file: impl Fn(Matches) + Sync,
) -> Result<(), BadInput> {
    let matcher = compile_pattern(pattern)?;
    let threads = available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let next = AtomicUsize::new(0);
    let search_rest = || {
        let mut searcher = FileSearcher::new(view, matcher.clone(), max_lines_per_file);
        while let Some(file) = files.get(next.fetch_add(1, Ordering::Relaxed)) {
            let path = view.workspace.root.join(file);
            let matches = searcher.search(&path);
            if matches.total > 0 {
                on_file(matches);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(search_rest);
        }
    });
    Ok(())
}

fn compile_pattern(pattern: &str) -> Result<RegexMatcher, BadInput> {
    RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(pattern)
        .map_err(bad_pattern)
}

pub(crate) fn walker(start: &Path) -> WalkBuilder {
    let mut walker = WalkBuilder::new(start);
    walker
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git");
    walker
}

fn compile_glob(root: &Path, glob: Option<&str>) -> Result<Override, ignore::Error> {
    let mut builder = OverrideBuilder::new(root);
    if let Some(glob) = glob {
        builder.add(glob)?;
    }
    builder.build()
}

/// Before Python 3.13, a virtual environment has no `.gitignore` of its own. A search that starts in one is not kept out.
fn is_virtualenv(entry: &DirEntry) -> bool {
    let is_named_so = Folder::named(entry.file_name()) == Some(Folder::Dependencies);
    entry.depth() > 0 && is_named_so && entry.path().join("pyvenv.cfg").exists()
}

fn is_selected_file(entry: &DirEntry, glob_filter: &Override) -> bool {
    let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
    is_file && !glob_filter.matched(entry.path(), false).is_ignore()
}

/// Searches one file at a time. Each thread has its own.
struct FileSearcher<'a> {
    view: &'a View,
    matcher: RegexMatcher,
    searcher: Searcher,
    max_lines: usize,
}

impl<'a> FileSearcher<'a> {
    fn new(view: &'a View, matcher: RegexMatcher, max_lines: usize) -> Self {
        let searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_SEARCHED_LINE_BYTES))
            .build();
        Self {
            view,
            matcher,
            searcher,
            max_lines,
        }
    }

    fn search<'p>(&mut self, path: &'p Path) -> Matches<'p> {
        let mut lines = Vec::new();
        let mut total = 0;
        // The sink returns whether to go on with the file.
        let sink = sinks::Bytes(|number, line| {
            // Few files match, so it is cheaper to check for a secret file here than before every search.
            if total == 0 && !self.view.shows(path, false) {
                return Ok(false);
            }
            total += 1;
            if lines.len() < self.max_lines {
                lines.push((number, part_with_match(&self.matcher, line).to_vec()));
            }
            Ok(true)
        });
        let was_unreadable = self.searcher.search_path(&self.matcher, path, sink).is_err();
        Matches {
            path,
            lines,
            total,
            was_unreadable,
        }
    }
}

/// Much is kept on both sides of the match, so that a secret near it is whole when the line is masked.
fn part_with_match<'a>(matcher: &RegexMatcher, line: &'a [u8]) -> &'a [u8] {
    if line.len() <= MAX_KEPT_LINE_BYTES {
        return line;
    }
    let found = matcher.find(line).ok().flatten();
    let start = found.map_or(0, |found| found.start().saturating_sub(MAX_KEPT_LINE_BYTES / 2));
    &line[start..line.len().min(start + MAX_KEPT_LINE_BYTES)]
}

pub(super) fn bad_pattern(error: impl std::fmt::Display) -> BadInput {
    BadInput(format!("`pattern`: {error}. Escape special characters with \\"))
}
