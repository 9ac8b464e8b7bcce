//! The text of `devhelp argv preview`.

use crate::command::{Command, Directories, Mode, spelling};
use crate::text::{json_string, visible};

impl Command {
    pub fn preview(&self, directories: &Directories) -> String {
        let mut lines = Vec::new();
        match &self.mode {
            Mode::Program { program, args } => {
                lines.push(format!("program: {}", visible(program)));
                lines.extend(argument_lines(args));
            }
            Mode::Shell(shell) => lines.push(format!("script: {}", json_string(&shell.script))),
            Mode::TempScript(script) => {
                lines.push(format!("tempScript: {}", spelling(script.language)));
                lines.push(format!("content: {}", json_string(&script.content)));
                lines.extend(argument_lines(&script.args));
                lines.extend(script.keep.then(|| "keep: true".to_owned()));
            }
        }
        lines.extend(
            directories
                .script_dir
                .iter()
                .map(|dir| format!("dir: {}", visible(&dir.to_string_lossy()))),
        );
        lines.push(format!("cwd: {}", visible(&directories.cwd.to_string_lossy())));
        lines.push(match &self.mode {
            Mode::Shell(shell) => format!("shell: {}", spelling(shell.dialect)),
            _ => "shell: false".to_owned(),
        });
        lines.extend((!self.env.is_empty()).then(|| "env:".to_owned()));
        lines.extend(self.env.iter().map(|(name, value)| {
            format!(
                "  {}: {}",
                visible(name),
                value.as_deref().map_or("null".to_owned(), json_string)
            )
        }));
        lines.extend(self.stdin.iter().map(|stdin| format!("stdin: {}", json_string(stdin))));
        lines.extend(self.timeout_ms.iter().map(|timeout| format!("timeoutMs: {timeout}")));
        lines.join("\n") + "\n"
    }
}

fn argument_lines(args: &[String]) -> impl Iterator<Item = String> {
    let heading = (!args.is_empty()).then(|| "args:".to_owned());
    heading.into_iter().chain(
        args.iter()
            .enumerate()
            .map(|(index, arg)| format!("  [{index}] {}", json_string(arg))),
    )
}
