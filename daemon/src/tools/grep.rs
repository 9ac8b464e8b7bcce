//! `grep`: searches the workspace in parallel, and gives the first matches and the true total.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use devhelp_proto::exit::BadInput;
use devhelp_proto::limits::MIB;
use devhelp_proto::text::count;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::overrides::OverrideBuilder;
use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;
use serde::Deserialize;

use super::shortened;
use crate::workspace::View;

const MOST_MATCHES: usize = 50;
const LONGEST_LINE: usize = 300;
const LONGEST_LINE_SEARCHED: usize = 64 * MIB;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

impl fmt::Display for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.pattern)?;
        self.path.iter().chain(&self.glob).try_for_each(|place| write!(f, " in {place}"))
    }
}

#[derive(Default)]
struct Found {
    /// The first matches by path and line, whichever thread finds them first.
    first: BTreeMap<(PathBuf, u64), Vec<u8>>,
    total: u64,
    unreadable: u64,
}

pub fn grep(view: &View, arguments: Arguments) -> Result<String, BadInput> {
    let start = view.resolve(arguments.path.as_deref().unwrap_or("."))?;
    let matcher =
        RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&arguments.pattern);
    let matcher =
        matcher.map_err(|error| BadInput(format!("`pattern`: {error}. Escape special characters with \\")))?;
    let mut globs = OverrideBuilder::new(&view.workspace.root);
    let globs = arguments.glob.iter().try_for_each(|glob| globs.add(glob).map(drop)).and_then(|()| globs.build());
    let globs = globs.map_err(|error| BadInput(format!("`glob`: {error}")))?;

    let found = Mutex::new(Found::default());
    let walk = WalkBuilder::new(&start)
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
            let Some(entry) = entry.ok().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) else {
                return WalkState::Continue;
            };
            if globs.matched(entry.path(), false).is_ignore() {
                return WalkState::Continue;
            }
            let (mut lines, mut total) = (Vec::new(), 0);
            let sink = sinks::Bytes(|number, line| {
                // Checked at the first match, which is far rarer than a file.
                if total == 0 && !view.shows(entry.path(), false) {
                    return Ok(false);
                }
                total += 1;
                lines.extend((lines.len() < MOST_MATCHES).then(|| (number, line[..line.len().min(8 << 10)].to_vec())));
                Ok(true)
            });
            let searched = searcher.search_path(&matcher, entry.path(), sink);
            if total > 0 || searched.is_err() {
                let mut found = found.lock();
                found.total += total;
                found.unreadable += u64::from(searched.is_err());
                found.first.extend(lines.into_iter().map(|(number, line)| ((entry.path().to_owned(), number), line)));
                while found.first.len() > MOST_MATCHES {
                    found.first.pop_last();
                }
            }
            WalkState::Continue
        })
    });
    Ok(report(view, &found.into_inner()))
}

fn report(view: &View, found: &Found) -> String {
    let mut report = String::new();
    for ((path, number), line) in &found.first {
        report += &format!("{}:{number}:{}\n", view.workspace.relative(path), shortened(view, line, LONGEST_LINE));
    }
    report += &match found.total {
        0 => "[no matches: try fewer words, or (?i) to ignore case]".to_owned(),
        total if total as usize > found.first.len() => {
            format!("[the first {MOST_MATCHES} of {total} matches: narrow it with path or glob]")
        }
        total => format!("[{}]", count(total, "matching line")),
    };
    report.extend(
        (found.unreadable > 0).then(|| format!("\n[{} could not be searched]", count(found.unreadable, "file"))),
    );
    report
}
