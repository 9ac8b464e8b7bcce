//! Scripts that stand directly in a `scripts/`, `script/` or `bin/` folder.

use std::io::Read;
use std::path::Path;

use devhelp_base::files::open_regular;
use devhelp_proto::text::without_bom;

use super::source::{Source, comment_text};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner { claims, read };

const LONGEST_BODY: u64 = 256 << 10;

fn claims(dir: &Path, name: &str) -> bool {
    dir.file_name()
        .is_some_and(|folder| folder == "scripts" || folder == "script" || folder == "bin")
        && !name.starts_with('.')
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    // A link that dangles or leads out is no script of this repository's, and nothing to report.
    let Some(file) = source.path().ok().and_then(|path| open_regular(&path).ok()) else {
        return Ok(Vec::new());
    };
    let is_executable = source.is_executable();
    let mut bytes = Vec::new();
    file.take(LONGEST_BODY)
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    let body = without_bom(&String::from_utf8_lossy(&bytes)).replace("\r\n", "\n");

    let (dir, folder) = source.dir().rsplit_once('/').unwrap_or((".", source.dir()));
    let name = format!("{folder}/{}", source.name());
    let argv = match body.lines().next().and_then(|first| first.strip_prefix("#!")) {
        Some(_) if is_executable && bytes.starts_with(b"#!") => vec![format!("./{name}")],
        Some(line) if !line.starts_with('[') => interpreter(line).chain([name.clone()]).collect(),
        None if name.ends_with(".py") && body.contains("__main__") => vec!["python3".to_owned(), name.clone()],
        None if name.ends_with(".sh") && is_executable => vec!["sh".to_owned(), name.clone()],
        _ => return Ok(Vec::new()),
    };
    let task = source.task("script", &[], &name, 1);
    Ok(vec![Task {
        dir: dir.to_owned(),
        argv,
        description: description(&body),
        body,
        ..task
    }])
}

fn interpreter(shebang: &str) -> impl Iterator<Item = String> {
    shebang
        .split_whitespace()
        .skip_while(|word| word.ends_with("/env") || *word == "-S")
        .map(str::to_owned)
}

/// The first sentence of the opening comment or docstring that is meant for people.
fn description(body: &str) -> Option<String> {
    const FOR_TOOLS: [&str; 7] = [
        "spdx",
        "shellcheck",
        "-*-",
        "licensed",
        "frozen_string",
        "eslint",
        "@ts-",
    ];
    let is_comment = |line: &&str| line.starts_with('#') || line.starts_with("//");
    let mut lines = body
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with("#!"))
        .peekable();
    while let Some(line) = lines.next() {
        let text = match line.strip_prefix("\"\"\"") {
            Some("") => return comment_text(lines.next()?),
            Some(text) => return comment_text(text.trim_end_matches('"')),
            None if is_comment(&line) => comment_text(line),
            None if line.is_empty() || line.starts_with("set ") => None,
            None => return None,
        };
        match text {
            // The licence runs to the end of its block.
            Some(text) if text.to_lowercase().starts_with("copyright") => while lines.next_if(is_comment).is_some() {},
            Some(mut text) if !FOR_TOOLS.iter().any(|mark| text.to_lowercase().contains(mark)) => {
                let goes_on = |next: &String| next.starts_with(char::is_lowercase) && !next.contains([':', '=']);
                if let Some(next) = lines.next_if(is_comment).and_then(comment_text).filter(goes_on) {
                    text.extend((!text.ends_with('.')).then(|| format!(" {next}")));
                }
                return Some(text);
            }
            _ => {}
        }
    }
    None
}
