//! The text of `devhelp argv preview`.

use super::{Command, Directories, Mode, json_name};
use crate::text::{json_string, visible};

impl Command {
    pub fn preview(&self, directories: &Directories) -> String {
        let mut lines = mode_lines(&self.mode);
        if let Some(dir) = &directories.script_dir {
            lines.push(format!("dir: {}", visible(&dir.to_string_lossy())));
        }
        lines.push(format!("cwd: {}", visible(&directories.cwd.to_string_lossy())));
        lines.push(match &self.mode {
            Mode::Shell(shell) => format!("shell: {}", json_name(shell.dialect)),
            _ => "shell: false".to_owned(),
        });

        if !self.env.is_empty() {
            lines.push("env:".to_owned());
        }
        for (name, value) in &self.env {
            let json_value = value.as_deref().map_or("null".to_owned(), json_string);
            lines.push(format!("  {}: {json_value}", visible(name)));
        }

        if let Some(stdin) = &self.stdin {
            lines.push(format!("stdin: {}", json_string(stdin)));
        }
        if let Some(timeout_ms) = self.timeout_ms {
            lines.push(format!("timeoutMs: {timeout_ms}"));
        }
        lines.join("\n") + "\n"
    }
}

fn mode_lines(mode: &Mode) -> Vec<String> {
    let mut lines = Vec::new();
    match mode {
        Mode::Program { program, args } => {
            lines.push(format!("program: {}", visible(program)));
            push_arguments(&mut lines, args);
        }
        Mode::Shell(shell) => lines.push(format!("script: {}", json_string(&shell.script))),
        Mode::TempScript(script) => {
            lines.push(format!("tempScript: {}", json_name(script.language)));
            lines.push(format!("content: {}", json_string(&script.content)));
            push_arguments(&mut lines, &script.args);
            if script.keep {
                lines.push("keep: true".to_owned());
            }
        }
    }
    lines
}

fn push_arguments(lines: &mut Vec<String>, args: &[String]) {
    if !args.is_empty() {
        lines.push("args:".to_owned());
    }
    for (index, arg) in args.iter().enumerate() {
        lines.push(format!("  [{index}] {}", json_string(arg)));
    }
}
