//! Scripts that are directly in a `scripts/`, `script/` or `bin/` folder.

mod description;
mod environment;

use std::io::Read;
use std::path::Path;

use description::description;
use devhelp_base::files::open_regular;
use devhelp_proto::text::without_bom;

use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner { matches, read };

const MAX_BODY_BYTES: u64 = 256 << 10;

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

    let project = project_of(source);
    let name = source.path_from(project.dir()).to_owned();
    let interpreter = match body.lines().next().and_then(|first| first.strip_prefix("#!")) {
        // `#![...]` is a Rust attribute.
        Some(shebang) if !shebang.starts_with('[') => interpreter_argv(shebang),
        None if name.ends_with(".py") && body.contains("__main__") => vec!["python3".to_owned()],
        None if name.ends_with(".sh") && is_executable => vec!["sh".to_owned()],
        _ => return Ok(Vec::new()),
    };
    let argv = match environment::launcher(&project, &interpreter, &body) {
        Some(launcher) => [launcher, vec![name.clone()]].concat(),
        // The kernel does not see a shebang that follows a byte order mark.
        None if is_executable && bytes.starts_with(b"#!") => vec![format!("./{name}")],
        None => [interpreter, vec![name.clone()]].concat(),
    };
    Ok(vec![Task {
        name,
        runner: "script",
        dir: project.dir().to_owned(),
        argv,
        description: description(&body),
        file: source.file.clone(),
        line: 1,
        body,
        ..Task::default()
    }])
}

/// The script as seen from the nearest directory above its folder that has a task file, or else from the workspace.
fn project_of<'a>(script: &Source<'a>) -> Source<'a> {
    let mut project = script.seen_from_parent();
    while project.dir() != "." && !project.has_task_files() {
        project = project.seen_from_parent();
    }
    project
}

fn interpreter_argv(shebang: &str) -> Vec<String> {
    shebang
        .split_whitespace()
        .skip_while(|word| word.ends_with("/env") || *word == "-S")
        .map(str::to_owned)
        .collect()
}
