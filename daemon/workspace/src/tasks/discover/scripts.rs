//! Scripts that are directly in a `scripts/`, `script/` or `bin/` folder.

use std::io::Read;
use std::path::Path;

use devhelp_base::files::open_regular;
use devhelp_proto::text::without_bom;

use super::formats::comment_text;
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner { matches, read };

const MAX_BODY_BYTES: u64 = 256 << 10;

/// A comment that holds one of these is meant for a tool or a lawyer, and does not describe the script.
const DIRECTIVE_MARKERS: [&str; 7] = [
    "spdx",
    "shellcheck",
    "-*-",
    "licensed",
    "frozen_string",
    "eslint",
    "@ts-",
];

fn matches(dir: &Path, name: &str) -> bool {
    let is_script_folder = dir.ends_with("scripts") || dir.ends_with("script") || dir.ends_with("bin");
    is_script_folder && !name.starts_with('.')
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    // A link that dangles or leads out of the workspace is not this repository's script, and not worth a report.
    let Some(file) = source.real_path().ok().and_then(|path| open_regular(&path).ok()) else {
        return Ok(Vec::new());
    };
    let is_executable = source.is_executable();
    let mut bytes = Vec::new();
    file.take(MAX_BODY_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    let body = without_bom(&String::from_utf8_lossy(&bytes)).replace("\r\n", "\n");

    let (dir, folder) = source.dir().rsplit_once('/').unwrap_or((".", source.dir()));
    let name = format!("{folder}/{}", source.name());
    let shebang = body.lines().next().and_then(|first| first.strip_prefix("#!"));
    let argv = match shebang {
        // The kernel does not see a shebang that follows a byte order mark.
        Some(_) if is_executable && bytes.starts_with(b"#!") => vec![format!("./{name}")],
        // `#![...]` is a Rust attribute.
        Some(shebang) if !shebang.starts_with('[') => interpreter_argv(shebang).chain([name.clone()]).collect(),
        None if name.ends_with(".py") && body.contains("__main__") => vec!["python3".to_owned(), name.clone()],
        None if name.ends_with(".sh") && is_executable => vec!["sh".to_owned(), name.clone()],
        _ => return Ok(Vec::new()),
    };
    Ok(vec![Task {
        name,
        runner: "script",
        dir: dir.to_owned(),
        argv,
        description: description(&body),
        file: source.file.clone(),
        line: 1,
        body,
        ..Task::default()
    }])
}

fn interpreter_argv(shebang: &str) -> impl Iterator<Item = String> {
    shebang
        .split_whitespace()
        .skip_while(|word| word.ends_with("/env") || *word == "-S")
        .map(str::to_owned)
}

/// The first sentence of the opening comment or docstring that is meant for people.
fn description(body: &str) -> Option<String> {
    let mut lines = body
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with("#!"))
        .peekable();
    while let Some(line) = lines.next() {
        match line.strip_prefix("\"\"\"") {
            Some("") => return comment_text(lines.next()?),
            Some(docstring) => return comment_text(docstring.trim_end_matches('"')),
            None => {}
        }
        if line.is_empty() || line.starts_with("set ") {
            continue;
        }
        if !is_comment(line) {
            return None;
        }
        let Some(text) = comment_text(line) else {
            continue;
        };

        let lowercase = text.to_lowercase();
        if lowercase.starts_with("copyright") {
            // The licence runs to the end of its block.
            while lines.next_if(|line| is_comment(line)).is_some() {}
        } else if !DIRECTIVE_MARKERS.iter().any(|marker| lowercase.contains(marker)) {
            return match lines.next_if(|line| is_comment(line)).and_then(comment_text) {
                Some(next) if continues_sentence(&text, &next) => Some(format!("{text} {next}")),
                _ => Some(text),
            };
        }
    }
    None
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("//")
}

fn continues_sentence(line: &str, next: &str) -> bool {
    !line.ends_with('.') && next.starts_with(char::is_lowercase) && !next.contains([':', '='])
}
