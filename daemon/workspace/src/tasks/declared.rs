//! Reads and checks `devhelp.toml`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Component, Path};
use std::time::Duration;

use devhelp_base::config::parse_toml;
use devhelp_base::files::read_text;
use devhelp_base::host;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::discover::LineIndex;
use super::{Declared, Param, Task};

pub const TASK_FILE: &str = "devhelp.toml";
/// The [`Task::runner`] of a declared task.
pub const RUNNER: &str = "devhelp";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    #[default]
    Write,
}

/// What the file says besides its tasks. Rules can only restrict, so they apply even if the file is not trusted.
#[derive(Debug, Clone)]
pub struct Rules {
    /// Patterns for the files that are treated as secret.
    pub hidden: Vec<String>,
    /// Whether commands other than tasks may run.
    pub commands: bool,
    /// A hash of the file's content, or `None` if there is no file.
    pub fingerprint: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileContent {
    #[serde(default)]
    tasks: IndexMap<Spanned<String>, TaskEntry>,
    #[serde(default)]
    hidden: Vec<String>,
    commands: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskEntry {
    description: Option<String>,
    run: toml::Value,
    #[serde(default)]
    params: Vec<Param>,
    #[serde(default)]
    access: Access,
    #[serde(default)]
    network: bool,
    #[serde(default)]
    secrets: Vec<String>,
    #[serde(default)]
    needs: Vec<String>,
    dir: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    timeout: Option<toml::Value>,
    #[serde(default)]
    background: bool,
    #[serde(default)]
    hosts: Vec<String>,
    #[serde(default)]
    writes: Vec<String>,
    engine: Option<String>,
}

pub struct Declarations {
    /// This is an error if the file is broken, and there are then no tasks.
    pub rules: Result<Rules, BadInput>,
    pub tasks: Vec<Task>,
}

impl Declarations {
    pub fn read(root: &Path) -> Self {
        match load(root) {
            Ok((rules, tasks)) => Self {
                rules: Ok(rules),
                tasks,
            },
            Err(problem) => Self {
                rules: Err(problem),
                tasks: Vec::new(),
            },
        }
    }
}

fn load(root: &Path) -> Result<(Rules, Vec<Task>), BadInput> {
    match read_text(&root.join(TASK_FILE)) {
        Ok(text) => parse(&text.replace("\r\n", "\n")),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let rules = Rules {
                hidden: Vec::new(),
                commands: true,
                fingerprint: None,
            };
            Ok((rules, Vec::new()))
        }
        Err(error) => bad_input!("cannot read {TASK_FILE}: {error}"),
    }
}

fn parse(text: &str) -> Result<(Rules, Vec<Task>), BadInput> {
    let content: FileContent = parse_toml(Path::new(TASK_FILE), text)?;
    let lines = LineIndex::new(text);

    let mut tasks = Vec::new();
    for (key, entry) in content.tasks {
        let line = lines.line_at(key.span().start);
        let name = key.get_ref();
        let task = task_from_entry(name, line, entry)
            .map_err(|problem| BadInput(format!("{TASK_FILE}:{line}: task `{name}`: {problem}")))?;
        tasks.push(task);
    }
    let rules = Rules {
        hidden: content.hidden,
        commands: content.commands.unwrap_or(true),
        fingerprint: Some(blake3::hash(text.as_bytes()).to_string()),
    };
    Ok((rules, tasks))
}

fn task_from_entry(name: &str, line: usize, entry: TaskEntry) -> Result<Task, String> {
    if name.is_empty() || name.starts_with('-') || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err("a name is one word, and does not start with `-`".into());
    }
    let argv = parse_argv(entry.run)?;
    check_params(&entry.params)?;
    for word in argv.iter().chain(entry.env.values()) {
        check_placeholders(word, &entry.params)?;
    }
    if let Some(name) = entry.env.keys().find(|name| name.is_empty() || name.contains('=')) {
        return Err(format!("`env` has the name {name:?}, which no variable can have"));
    }
    let timeout = entry.timeout.as_ref().map(parse_timeout).transpose()?;
    let hosts: Option<Vec<String>> = entry.hosts.iter().map(|text| host::parse(text)).collect();

    Ok(Task {
        name: name.to_owned(),
        runner: RUNNER,
        dir: normalize_dir(entry.dir.as_deref().unwrap_or("."))?,
        body: argv.join(" "),
        argv,
        description: entry.description,
        file: TASK_FILE.to_owned(),
        line,
        params: entry.params,
        declared: Some(Declared {
            access: entry.access,
            network: entry.network,
            secrets: entry.secrets,
            needs: entry.needs,
            env: entry.env,
            timeout,
            background: entry.background,
            hosts: hosts.ok_or(format!("`hosts` takes {}", host::EXAMPLES))?,
            engine: entry.engine,
            writes: entry
                .writes
                .iter()
                .map(|path| parse_written_path(path))
                .collect::<Result<_, _>>()?,
        }),
        ..Task::default()
    })
}

fn parse_argv(run: toml::Value) -> Result<Vec<String>, String> {
    match run.try_into::<Vec<String>>() {
        Ok(argv) if !argv.is_empty() => Ok(argv),
        _ => Err(
            r#"`run` is a list of words, such as ["make", "test"]. For a shell line, write ["sh", "-c", "LINE"]"#
                .into(),
        ),
    }
}

/// Refuses a placeholder that is one typo away from a parameter, since it would reach the command as it is written.
fn check_placeholders(word: &str, params: &[Param]) -> Result<(), String> {
    for (brace, _) in word.match_indices('{') {
        let is_shell_variable = word[..brace].ends_with('$');
        let Some((name, _)) = word[brace + 1..].split_once('}') else {
            break;
        };
        // A very short name is one typo away from too much.
        let looks_like_name = name.len() > 3 && name.starts_with(char::is_alphabetic);
        if is_shell_variable || !looks_like_name || params.iter().any(|param| param.name == name) {
            continue;
        }
        if let Some(meant) = params
            .iter()
            .find(|param| strsim::damerau_levenshtein(&param.name, name) == 1)
        {
            return Err(format!("`{{{name}}}` is no parameter. Write `{}`", meant.placeholder()));
        }
    }
    Ok(())
}

fn check_params(params: &[Param]) -> Result<(), String> {
    for (position, param) in params.iter().enumerate() {
        if params[..position].iter().any(|earlier| earlier.name == param.name) {
            return Err(format!("two parameters are named `{}`", param.name));
        }
        check_param(param).map_err(|problem| format!("parameter `{}`: {problem}", param.name))?;
    }
    Ok(())
}

fn check_param(param: &Param) -> Result<(), String> {
    if param.name.is_empty() || !param.name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
        return Err("a name holds letters, digits, `_` and `-`".into());
    }
    if param.pattern.is_some() {
        if !param.choices.is_empty() {
            return Err("set `choices` or `pattern`, not both".into());
        }
        if let Err(error) = param.regex() {
            // The lines before the last one only repeat the pattern.
            let message = error.to_string();
            let reason = message.lines().last().unwrap_or_default();
            return Err(format!("`pattern` is not a regular expression ({reason})"));
        }
    }
    if let Some(default) = &param.default {
        param.check(default).map_err(|why| format!("its default: {why}"))?;
    }
    Ok(())
}

/// Spells `dir` as [`Task::dir`] does, and refuses one that could lie outside the repository.
fn normalize_dir(dir: &str) -> Result<String, String> {
    let mut parts = Vec::new();
    for component in Path::new(dir).components() {
        match component {
            Component::Normal(part) => parts.push(part.to_string_lossy()),
            Component::CurDir => {}
            _ => return Err("`dir` is a path inside the repository, with no `..`".into()),
        }
    }
    Ok(if parts.is_empty() { ".".into() } else { parts.join("/") })
}

fn parse_written_path(path: &str) -> Result<String, String> {
    let is_allowed = |path: &String| path != "." && path != TASK_FILE && !path.split('/').any(|part| part == ".git");
    normalize_dir(path).ok().filter(is_allowed).ok_or(format!(
        "`writes` takes files and folders inside the repository, but not git's or {TASK_FILE}. It has {path:?}"
    ))
}

fn parse_timeout(value: &toml::Value) -> Result<Duration, String> {
    let duration = match value {
        toml::Value::Integer(seconds) => u64::try_from(*seconds).ok().map(Duration::from_secs),
        toml::Value::String(text) => text
            .parse::<jiff::SignedDuration>()
            .ok()
            .and_then(|time| time.try_into().ok()),
        _ => None,
    };
    match duration {
        Some(duration) if !duration.is_zero() => Ok(duration),
        _ => Err(r#"`timeout` is a number of seconds, or a time such as "10m""#.into()),
    }
}
