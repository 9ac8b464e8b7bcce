//! Converts a [`Command`] to and from its gRPC message.

use super::{Command, Mode, Shell, TempScript, from_json, json_name};
use crate::bad_input;
use crate::exit::BadInput;
use crate::v1::command::Mode as WireMode;
use crate::v1::{self};

impl From<Command> for v1::Command {
    fn from(command: Command) -> Self {
        let mode = match command.mode {
            Mode::Program { program, args } => WireMode::Program(v1::Program { program, args }),
            Mode::Shell(Shell { dialect, script }) => WireMode::Shell(v1::Shell {
                dialect: json_name(dialect),
                script,
            }),
            Mode::TempScript(script) => WireMode::TempScript(v1::TempScript {
                language: json_name(script.language),
                content: script.content,
                args: script.args,
                keep: script.keep,
                dir: script.dir,
            }),
        };
        Self {
            mode: Some(mode),
            cwd: command.cwd,
            env: command
                .env
                .into_iter()
                .map(|(name, value)| v1::EnvChange { name, value })
                .collect(),
            stdin: command.stdin,
            timeout_ms: command.timeout_ms,
        }
    }
}

impl TryFrom<v1::Command> for Command {
    type Error = BadInput;

    fn try_from(command: v1::Command) -> Result<Self, BadInput> {
        let mode = match command.mode {
            Some(WireMode::Program(v1::Program { program, args })) => Mode::Program { program, args },
            Some(WireMode::Shell(v1::Shell { dialect, script })) => Mode::Shell(Shell {
                dialect: from_json("shell.dialect", dialect.into())?,
                script,
            }),
            Some(WireMode::TempScript(script)) => Mode::TempScript(TempScript {
                language: from_json("temp_script.language", script.language.into())?,
                content: script.content,
                args: script.args,
                keep: script.keep,
                dir: script.dir,
            }),
            None => bad_input!("the command has no mode. Set one of `program`, `shell` or `temp_script`"),
        };
        let env = command
            .env
            .into_iter()
            .map(|change| (change.name, change.value))
            .collect();
        Self {
            mode,
            cwd: command.cwd,
            env,
            stdin: command.stdin,
            timeout_ms: command.timeout_ms,
        }
        .validated()
    }
}
