//! The `glob` tool: lists the files whose paths match a pattern.

use std::collections::BTreeSet;
use std::fmt;

use devhelp_proto::exit::BadInput;
use devhelp_proto::text::count;
use globset::GlobBuilder;
use ignore::WalkState;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::search::walker;
use crate::view::View;

const MAX_PATHS: usize = 200;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    #[schemars(description = "Such as src/**/*.{ts,tsx}. One with no slash matches at any depth")]
    pattern: String,
    path: Option<String>,
}

impl fmt::Display for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.pattern)?;
        self.path.iter().try_for_each(|path| write!(f, " in {path}"))
    }
}

pub fn glob(view: &View, arguments: Arguments) -> Result<String, BadInput> {
    let start = view.resolve(arguments.path.as_deref().unwrap_or("."))?;
    let root = format!("{}/", view.workspace.root.display());
    let mut pattern = arguments.pattern.trim_start_matches(&root).to_owned();
    if !pattern.contains('/') {
        pattern.insert_str(0, "**/");
    }
    let matcher = GlobBuilder::new(pattern.trim_start_matches("./"))
        .literal_separator(true)
        .build()
        .map_err(|error| BadInput(format!("`pattern`: {error}")))?
        .compile_matcher();

    // Only the first paths in order are kept, so that the result does not depend on the timing of threads.
    let found = Mutex::new((BTreeSet::new(), 0));
    walker(&start).build_parallel().run(|| {
        Box::new(|entry| {
            let Ok(entry) = entry else { return WalkState::Continue };
            let path = entry.path();
            let matches_below = |dir| path.strip_prefix(dir).is_ok_and(|relative| matcher.is_match(relative));
            let is_file = entry.file_type().is_some_and(|kind| !kind.is_dir());
            if is_file && (matches_below(&start) || matches_below(&view.workspace.root)) && view.shows(path, false) {
                let (paths, total) = &mut *found.lock();
                *total += 1;
                paths.insert(view.workspace.relative(path));
                if paths.len() > MAX_PATHS {
                    paths.pop_last();
                }
            }
            WalkState::Continue
        })
    });

    let (paths, total) = found.into_inner();
    let summary = match total {
        0 => "no files match. Those that git ignores are left out".to_owned(),
        1..=MAX_PATHS => count(total as u64, "file"),
        _ => format!("the first {MAX_PATHS} of {total} files: narrow the pattern"),
    };
    let lines: String = paths.into_iter().map(|path| path + "\n").collect();
    Ok(format!("{lines}[{summary}]"))
}
