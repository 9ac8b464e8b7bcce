//! `grep`: the first matches and the true total.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use devhelp_base::files::read_text;
use devhelp_proto::exit::BadInput;
use devhelp_proto::text::count;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::shortened;
use crate::files::search::{bad_pattern, search};
use crate::view::View;

const MOST_MATCHES: usize = 50;
const LONGEST_LINE: usize = 300;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pattern: String,
    pub path: Option<String>,
    glob: Option<String>,
}

impl fmt::Display for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.pattern)?;
        self.path
            .iter()
            .chain(&self.glob)
            .try_for_each(|place| write!(f, " in {place}"))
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
    let found = Mutex::new(Found::default());
    search(
        view,
        &start,
        &arguments.pattern,
        arguments.glob.as_deref(),
        MOST_MATCHES,
        |matches| {
            let mut found = found.lock();
            found.total += matches.total;
            found.unreadable += u64::from(matches.was_unreadable);
            found.first.extend(
                matches
                    .lines
                    .into_iter()
                    .map(|(number, line)| ((matches.path.to_owned(), number), line)),
            );
            while found.first.len() > MOST_MATCHES {
                found.first.pop_last();
            }
        },
    )?;
    let found = found.into_inner();
    // One line of a private key does not show what it is, but its file does.
    let is_base64 = |word: &[u8]| word.len() >= 40 && word.iter().all(u8::is_ascii_graphic);
    let suspects = found
        .first
        .iter()
        .filter(|(_, line)| line.split(u8::is_ascii_whitespace).any(is_base64));
    for path in suspects.map(|((path, _), _)| path).collect::<BTreeSet<_>>() {
        view.masker.learn_keys(read_text(path).unwrap_or_default().as_bytes());
    }
    Ok(report(view, &found))
}

pub fn grep_text(view: &View, text: &str, Arguments { pattern, path, .. }: Arguments) -> Result<String, BadInput> {
    let (pattern, mut found) = (regex::Regex::new(&pattern).map_err(bad_pattern)?, Found::default());
    let path = PathBuf::from(path.unwrap_or_default());
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| pattern.is_match(line)) {
        found.total += 1;
        found
            .first
            .extend((found.first.len() < MOST_MATCHES).then(|| ((path.clone(), number), line.into())));
    }
    Ok(report(view, &found))
}

fn report(view: &View, found: &Found) -> String {
    let mut report = String::new();
    for ((path, number), line) in &found.first {
        report += &format!(
            "{}:{number}:{}\n",
            view.workspace.relative(path),
            shortened(view, line, LONGEST_LINE)
        );
    }
    report += &match found.total {
        0 => "[no matches: try fewer words, or (?i) to ignore case. Files that git ignores are left out]".to_owned(),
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
