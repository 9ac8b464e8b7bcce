//! A command as data, in the `agent-argv` format: one type for `exec`, the API and `devhelp argv`.

mod preview;
mod wire;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bad_input;
use crate::exit::BadInput;
use crate::limits::MAX_ARGUMENTS;
use crate::text::{grouped, without_bom};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(with = "Fields")]
pub struct Command {
    pub mode: Mode,
    pub cwd: Option<String>,
    /// `None` removes the variable.
    pub env: BTreeMap<String, Option<String>>,
    pub stdin: Option<String>,
    pub timeout_ms: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum Mode {
    Program { program: String, args: Vec<String> },
    Shell(Shell),
    TempScript(TempScript),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "false, or an object with dialect and script")]
pub struct Shell {
    pub dialect: Dialect,
    pub script: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with language and content")]
pub struct TempScript {
    pub language: Language,
    pub content: String,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub keep: bool,
    pub dir: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Bash,
    Sh,
    Pwsh,
    Powershell,
    Cmd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Bash,
    Sh,
    Python,
    Node,
    Powershell,
    Cmd,
}

/// A command as it is written in JSON, before its mode is determined.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Fields {
    program: Option<String>,
    args: Option<Vec<String>>,
    #[schemars(with = "Option<Shell>")]
    shell: Option<Value>,
    #[schemars(description = "For a longer script, run from a temporary file")]
    temp_script: Option<TempScript>,
    cwd: Option<String>,
    #[schemars(description = "Variables to set; null removes one")]
    env: Option<BTreeMap<String, Option<String>>>,
    stdin: Option<String>,
    timeout_ms: Option<u64>,
}

/// The directories of a command, as absolute paths that exist.
#[derive(Debug)]
pub struct Directories {
    pub cwd: PathBuf,
    pub script_dir: Option<PathBuf>,
}

impl Command {
    pub fn parse(json: &str) -> Result<Self, BadInput> {
        match serde_json::from_str(without_bom(json)) {
            Ok(value) => Self::from_value(value),
            Err(error) => bad_input!("the command is not valid JSON: {error}"),
        }
    }

    pub fn from_value(value: Value) -> Result<Self, BadInput> {
        if !value.is_object() {
            bad_input!(r#"a command is a JSON object, such as {{"program": "git", "args": ["status"]}}"#);
        }
        let mut fields: Fields = from_json("", value)?;
        let command = Self {
            mode: fields.take_mode()?,
            cwd: fields.cwd,
            env: fields.env.unwrap_or_default(),
            stdin: fields.stdin,
            timeout_ms: fields.timeout_ms,
        };
        command.validated()
    }

    fn validated(self) -> Result<Self, BadInput> {
        match &self.mode {
            Mode::Program { program, .. } if program.is_empty() => bad_input!("`program` is empty. Name one to run"),
            Mode::Program { program, args } => {
                reject_nul("program", [program])?;
                check_arguments("args", args)?;
            }
            Mode::Shell(shell) => reject_nul("shell.script", [&shell.script])?,
            Mode::TempScript(script) => check_arguments("tempScript.args", &script.args)?,
        }
        for name in self.env.keys() {
            if name.is_empty() || name.contains(['=', '\0']) {
                bad_input!("`env` has the name {name:?}. A variable's name is not empty and holds no `=`");
            }
        }
        reject_nul("env", self.env.values().flatten())?;
        if self.timeout_ms == Some(0) {
            bad_input!("`timeoutMs` is 0. Give a positive number, or leave it out");
        }
        Ok(self)
    }

    /// A relative `cwd` starts at `base`, and a relative `tempScript.dir` at `cwd`.
    pub fn directories(&self, base: &Path) -> Result<Directories, BadInput> {
        self.directories_by(base, &|path| Ok((path.canonicalize()?, path.is_dir())))
    }

    /// Like [`Self::directories`], in files other than the real ones.
    pub fn directories_by(&self, base: &Path, look_up: &LookUp) -> Result<Directories, BadInput> {
        let existing_dir = |field, base: &Path, dir| existing_dir(field, &base.join(dir), look_up);
        let cwd = existing_dir("cwd", base, self.cwd.as_deref().unwrap_or("."))?;
        let script_dir = match &self.mode {
            Mode::TempScript(TempScript { dir: Some(dir), .. }) => Some(existing_dir("tempScript.dir", &cwd, dir)?),
            _ => None,
        };
        Ok(Directories { cwd, script_dir })
    }
}

impl Fields {
    /// Exactly one of `program`, `shell` and `tempScript` must be set.
    fn take_mode(&mut self) -> Result<Mode, BadInput> {
        let shell: Option<Shell> = match self.shell.take() {
            None | Some(Value::Bool(false)) => None,
            Some(value) => Some(from_json("shell", value)?),
        };
        let args = self.args.take().unwrap_or_default();

        match (self.program.take(), shell, self.temp_script.take()) {
            (Some(program), None, None) => Ok(Mode::Program { program, args }),
            (None, Some(_), None) | (None, None, Some(_)) if !args.is_empty() => {
                bad_input!("`args` goes only with `program`. Use `tempScript.args` to pass arguments to a script")
            }
            (None, Some(shell), None) => Ok(Mode::Shell(shell)),
            (None, None, Some(script)) => Ok(Mode::TempScript(script)),
            (None, None, None) => bad_input!("the command has no mode. Set one of `program`, `shell` or `tempScript`"),
            (program, shell, script) => {
                let mut names = Vec::new();
                if program.is_some() {
                    names.push("`program`");
                }
                if shell.is_some() {
                    names.push("`shell`");
                }
                if script.is_some() {
                    names.push("`tempScript`");
                }
                bad_input!("the command sets {}. Keep exactly one of them", names.join(" and "))
            }
        }
    }
}

/// Deserializes `value`. An error names the faulty field by its path, which starts with `parent`.
pub fn from_json<T: DeserializeOwned>(parent: &str, value: Value) -> Result<T, BadInput> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = format!("{parent}.{}", error.path());
        match path.trim_matches('.') {
            "" => BadInput(error.inner().to_string()),
            field => BadInput(format!("`{field}`: {}", error.inner())),
        }
    })
}

/// Returns the name of a dialect or language in JSON.
fn json_name(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn check_arguments(field: &str, arguments: &[String]) -> Result<(), BadInput> {
    if arguments.len() > MAX_ARGUMENTS {
        let limit = grouped(MAX_ARGUMENTS as u64);
        bad_input!("`{field}` is over the limit of {limit} arguments. Pass them in `stdin`, to `xargs`");
    }
    reject_nul(field, arguments)
}

fn reject_nul<'a>(field: &str, values: impl IntoIterator<Item = &'a String>) -> Result<(), BadInput> {
    if values.into_iter().any(|value| value.contains('\0')) {
        bad_input!("`{field}` holds a NUL character, which no program can receive. Pass such data in `stdin`");
    }
    Ok(())
}

/// Gives a path's canonical form, and whether it is a directory.
pub type LookUp<'a> = dyn Fn(&Path) -> std::io::Result<(PathBuf, bool)> + 'a;

fn existing_dir(field: &str, path: &Path, look_up: &LookUp) -> Result<PathBuf, BadInput> {
    match look_up(path) {
        Ok((real, true)) => Ok(real),
        Ok(_) => bad_input!("`{field}`: {} is not a directory", path.display()),
        Err(error) => bad_input!("`{field}`: cannot enter {}: {error}", path.display()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::v1;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn exactly_one_mode_is_accepted_and_survives_the_wire(
            modes in any::<[bool; 3]>(),
            word in "[^\0]{1,12}",
            stdin in any::<Option<String>>(),
        ) {
            let mut value = json!({"stdin": stdin, "env": {"A": word, "B": null}});
            let fields = [
                ("program", json!(word)),
                ("shell", json!({"dialect": "sh", "script": word})),
                ("tempScript", json!({"language": "node", "content": word, "args": [word], "keep": true})),
            ];
            for (_, (name, field)) in modes.iter().zip(fields).filter(|(set, _)| **set) {
                value[name] = field;
            }
            let parsed = Command::parse(&value.to_string());
            prop_assert_eq!(parsed.is_ok(), modes.iter().filter(|set| **set).count() == 1);
            if let Ok(command) = parsed {
                prop_assert_eq!(Command::try_from(v1::Command::from(command.clone())), Ok(command));
            }
        }
    }
}
