//! Converts a [`Command`] to and from its gRPC message.

use crate::bad_input;
use crate::command::{Command, Mode, Shell, TempScript, from_json, spelling};
use crate::exit::BadInput;
use crate::v1::{self, command::Mode as WireMode};

impl From<Command> for v1::Command {
    fn from(command: Command) -> Self {
        let mode = match command.mode {
            Mode::Program { program, args } => WireMode::Program(v1::Program { program, args }),
            Mode::Shell(Shell { dialect, script }) => WireMode::Shell(v1::Shell {
                dialect: spelling(dialect),
                script,
            }),
            Mode::TempScript(TempScript {
                language,
                content,
                args,
                keep,
                dir,
            }) => WireMode::TempScript(v1::TempScript {
                language: spelling(language),
                content,
                args,
                keep,
                dir,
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
            Some(WireMode::TempScript(v1::TempScript {
                language,
                content,
                args,
                keep,
                dir,
            })) => {
                let language = from_json("temp_script.language", language.into())?;
                Mode::TempScript(TempScript {
                    language,
                    content,
                    args,
                    keep,
                    dir,
                })
            }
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
