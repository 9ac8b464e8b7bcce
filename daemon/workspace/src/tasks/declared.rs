//! Reads and checks `devhelp.toml`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Component, Path};
use std::time::Duration;

use devhelp_base::config::parse_toml;
use devhelp_base::files::read_text;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::discover::LineIndex;
use super::{Declared, Param, Task};

pub const FILE: &str = "devhelp.toml";
pub const RUNNER: &str = "devhelp";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    #[default]
    Write,
}

/// What the file says besides its tasks. These only tighten, so they count without trust.
#[derive(Debug, Clone)]
pub struct Rules {
    pub hidden: Vec<String>,
    pub commands: bool,
    /// Of the file's content; `None` without the file.
    pub fingerprint: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileContent {
    #[serde(default)]
    tasks: IndexMap<Spanned<String>, Entry>,
    #[serde(default)]
    hidden: Vec<String>,
    commands: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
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
}

pub struct Declarations {
    /// An error when the file is broken.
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
    match read_text(&root.join(FILE)) {
        Ok(text) => parse(&text),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok((
            Rules {
                hidden: Vec::new(),
                commands: true,
                fingerprint: None,
            },
            Vec::new(),
        )),
        Err(error) => bad_input!("cannot read {FILE}: {error}"),
    }
}

fn parse(text: &str) -> Result<(Rules, Vec<Task>), BadInput> {
    let text = &text.replace("\r\n", "\n");
    let content: FileContent = parse_toml(Path::new(FILE), text)?;
    let lines = LineIndex::new(text);
    let tasks = content.tasks.into_iter().map(|(name, entry)| {
        let line = lines.line_at(name.span().start);
        let name = name.into_inner();
        task(&name, line, entry).map_err(|problem| BadInput(format!("{FILE}:{line}: task `{name}`: {problem}")))
    });
    let fingerprint = Some(blake3::hash(text.as_bytes()).to_string());
    let rules = Rules {
        hidden: content.hidden,
        commands: content.commands.unwrap_or(true),
        fingerprint,
    };
    Ok((rules, tasks.collect::<Result<_, _>>()?))
}

fn task(name: &str, line: usize, entry: Entry) -> Result<Task, String> {
    if name.is_empty() || name.starts_with('-') || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err("a name is one word, and does not start with `-`".into());
    }
    let argv: Vec<String> = entry
        .run
        .try_into()
        .ok()
        .filter(|argv: &Vec<String>| !argv.is_empty())
        .ok_or(r#"`run` is a list of words, such as ["make", "test"]. For a shell line, write ["sh", "-c", "LINE"]"#)?;
    for (position, param) in entry.params.iter().enumerate() {
        if entry.params[..position]
            .iter()
            .any(|earlier| earlier.name == param.name)
        {
            return Err(format!("two parameters are named `{}`", param.name));
        }
        check_param(param).map_err(|problem| format!("parameter `{}`: {problem}", param.name))?;
    }
    if let Some((typo, meant)) = argv
        .iter()
        .chain(entry.env.values())
        .find_map(|word| misspelt(word, &entry.params))
    {
        return Err(format!("`{{{typo}}}` is no parameter. Write `{{{meant}}}`"));
    }
    if let Some(name) = entry.env.keys().find(|name| name.is_empty() || name.contains('=')) {
        return Err(format!("`env` has the name {name:?}, which no variable can have"));
    }
    let Entry {
        access,
        network,
        secrets,
        needs,
        env,
        background,
        ..
    } = entry;
    let timeout = entry.timeout.as_ref().map(timeout).transpose()?;
    Ok(Task {
        name: name.to_owned(),
        runner: RUNNER,
        dir: inside_dir(entry.dir.as_deref().unwrap_or("."))?,
        body: argv.join(" "),
        argv,
        description: entry.description,
        file: FILE.to_owned(),
        line,
        params: entry.params,
        declared: Some(Declared {
            access,
            network,
            secrets,
            needs,
            env,
            timeout,
            background,
        }),
        ..Task::default()
    })
}

/// A placeholder that nearly names a parameter, which would otherwise reach the command as it stands.
fn misspelt<'a>(word: &'a str, params: &'a [Param]) -> Option<(&'a str, &'a str)> {
    let opened = word.match_indices('{').filter(|(at, _)| !word[..*at].ends_with('$'));
    let names = opened.filter_map(|(at, _)| Some(word[at + 1..].split_once('}')?.0));
    let mut unknown = names.filter(|name| {
        name.len() > 3 && name.starts_with(char::is_alphabetic) && params.iter().all(|param| param.name != *name)
    });
    unknown.find_map(|name| {
        Some((
            name,
            params
                .iter()
                .find(|param| strsim::damerau_levenshtein(&param.name, name) == 1)?
                .name
                .as_str(),
        ))
    })
}

fn check_param(param: &Param) -> Result<(), String> {
    if param.name.is_empty() || !param.name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
        return Err("a name holds letters, digits, `_` and `-`".into());
    }
    if param.pattern.is_some() {
        if !param.choices.is_empty() {
            return Err("set `choices` or `pattern`, not both".into());
        }
        let last_line = |error: regex::Error| error.to_string().lines().last().unwrap_or_default().to_owned();
        param
            .regex()
            .map_err(|error| format!("`pattern` is not a regular expression ({})", last_line(error)))?;
    }
    param.default.as_deref().map_or(Ok(()), |default| {
        param.check(default).map_err(|why| format!("its default: {why}"))
    })
}

fn inside_dir(dir: &str) -> Result<String, String> {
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

fn timeout(value: &toml::Value) -> Result<Duration, String> {
    let duration = match value {
        toml::Value::Integer(seconds) => u64::try_from(*seconds).ok().map(Duration::from_secs),
        toml::Value::String(text) => text
            .parse::<jiff::SignedDuration>()
            .ok()
            .and_then(|time| time.try_into().ok()),
        _ => None,
    };
    duration
        .filter(|time| !time.is_zero())
        .ok_or(r#"`timeout` is a number of seconds, or a time such as "10m""#.into())
}
