//! The processes of a Procfile.

use super::environment::in_environment;
use super::formats::argv_of_shell_line;
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| ["Procfile", "Procfile.dev", "Procfile.local"].contains(&name),
    read,
};

/// Whatever starts a Procfile sets `PORT`. This is the first port that Foreman gives out.
const DEFAULT_PORT: u16 = 5000;

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let variant = source.name().strip_prefix("Procfile.");
    let mut tasks = Vec::new();
    for (index, line) in source.text()?.lines().enumerate() {
        let Some((process, command)) = line.split_once(':') else {
            continue;
        };
        let command = command.trim();
        let is_name = !process.is_empty() && process.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if !is_name || command.is_empty() {
            continue;
        }

        let name = match variant {
            Some(variant) => format!("{variant}:{process}"),
            None => process.to_owned(),
        };
        let argv = if command.contains("$PORT") || command.contains("${PORT}") {
            argv_of_shell_line(&format!("export PORT=\"${{PORT:-{DEFAULT_PORT}}}\"; {command}"))
        } else {
            in_environment(source, argv_of_shell_line(command))
        };
        tasks.push(Task {
            argv,
            description: Some(format!("Start the {process} process of {}", source.name())),
            body: command.to_owned(),
            ..source.task("procfile", &["sh"], &name, index + 1)
        });
    }
    Ok(tasks)
}
