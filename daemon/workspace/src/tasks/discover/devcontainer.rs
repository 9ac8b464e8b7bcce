//! The commands with which a dev container sets the project up.

use std::path::Path;

use devhelp_proto::text::command_line;
use serde_json::Value;

use super::formats::{KeyLines, argv_of_shell_line, entries, read_jsonc, strings};
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: is_config,
    read,
};

/// Each lifecycle command's key, with its task's name and the moment at which a container runs it.
const LIFECYCLE: [(&str, &str, &str); 6] = [
    ("initializeCommand", "initialize", "before it is created"),
    ("onCreateCommand", "on-create", "as it is created"),
    ("updateContentCommand", "update-content", "when its content is new"),
    ("postCreateCommand", "post-create", "after it is created"),
    ("postStartCommand", "post-start", "after it starts"),
    ("postAttachCommand", "post-attach", "after an editor attaches"),
];

/// Only the workspace's own default configuration counts.
pub fn is_config(dir: &Path, name: &str) -> bool {
    match name {
        "devcontainer.json" => dir == Path::new(".devcontainer"),
        ".devcontainer.json" => dir == Path::new(""),
        _ => false,
    }
}

fn read(file: &Source) -> Result<Vec<Task>, String> {
    let (config, text) = read_jsonc(file)?;
    let source = file.seen_from(".");

    let mut tasks = Vec::new();
    for (key, name, moment) in LIFECYCLE {
        // A map holds several commands, each with a name.
        let mut commands = vec![(name.to_owned(), &config[key])];
        for (part, command) in entries(&config[key]) {
            commands.push((format!("{name}:{}", part.replace(' ', "-")), command));
        }

        let line = KeyLines::new(&text, key).line_of(key);
        for (name, command) in commands {
            let Some((argv, body)) = argv_and_body(command) else {
                continue;
            };
            tasks.push(Task {
                argv,
                body,
                description: Some(format!("What the dev container runs {moment}")),
                ..source.task("devcontainer", &["sh"], &name, line)
            });
        }
    }
    Ok(tasks)
}

/// A string is for a shell, and a list is a program with its arguments.
fn argv_and_body(command: &Value) -> Option<(Vec<String>, String)> {
    // The commands run in the workspace. The other variables have a value only in a container.
    let fill = |text: &str| {
        text.replace("${containerWorkspaceFolder}", ".")
            .replace("${localWorkspaceFolder}", ".")
    };
    let words: Vec<String> = strings(command).into_iter().map(fill).collect();
    let has_unknown_variable = words
        .iter()
        .any(|word| word.contains("${container") || word.contains("${local"));
    if words.first()?.trim().is_empty() || has_unknown_variable {
        return None;
    }
    if command.is_string() {
        return Some((argv_of_shell_line(&words[0]), words[0].clone()));
    }
    let body = command_line(&words);
    Some((words, body))
}
