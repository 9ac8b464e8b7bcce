//! The prompt files: built in, or tuned by the user or by a trusted repository.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use devhelp_base::config::parse_toml;
use devhelp_gate::{Gate, PROMPTS_FOLDER, RequestEnv};
use devhelp_llm::ToolDefinition;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_workspace::view::View;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::read_prose;

pub const SYSTEM: &str = "system.md";
pub const SUMMARY: &str = "summary.md";
const TOOLS: &str = "tools.toml";
const BUILT_IN: [(&str, &str); 5] = [
    (SYSTEM, include_str!("../../prompts/system.md")),
    (TOOLS, include_str!("../../prompts/tools.toml")),
    ("explorer.md", include_str!("../../prompts/explorer.md")),
    ("executor.md", include_str!("../../prompts/executor.md")),
    (SUMMARY, include_str!("../../prompts/summary.md")),
];

static DEFINITIONS: LazyLock<Vec<ToolDefinition>> = LazyLock::new(|| {
    toml::from_str::<ToolFile<_>>(BUILT_IN[1].1)
        .expect("tools.toml is valid")
        .tools
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolFile<T> {
    tools: Vec<T>,
}

/// By file name: where it is, and what it says.
type Tuned = IndexMap<&'static str, (PathBuf, String)>;

pub struct Texts {
    tuned: Tuned,
    /// Why the repository's prompts do not count, if it has any.
    pub notice: Option<String>,
}

impl Texts {
    pub fn load(gate: &Gate, env: &RequestEnv) -> Result<Self> {
        let mut tuned = read_folder(&env.home.config_dir.join("prompts"), |path| Ok(path.to_owned()))?;
        let in_project = match project_files(&env.view) {
            Ok(files) => files,
            Err(why) => {
                return Ok(Self {
                    tuned,
                    notice: Some(format!("The prompts in {PROMPTS_FOLDER} are not used: {why}.")),
                });
            }
        };
        let fingerprint = fingerprint(&in_project);
        let is_trusted = match &fingerprint {
            Some(fingerprint) => devhelp_gate::trusts_prompts(gate, env.workspace(), fingerprint)?,
            None => false,
        };
        tuned.extend(in_project.into_iter().filter(|_| is_trusted));
        let notice = (fingerprint.is_some() && !is_trusted).then(|| {
            format!("The prompts in {PROMPTS_FOLDER} are not trusted, and not used. `devhelp trust` trusts them.")
        });
        Ok(Self { tuned, notice })
    }

    pub fn text(&self, name: &str) -> &str {
        let built_in = || {
            BUILT_IN
                .iter()
                .find(|(known, _)| *known == name)
                .map_or("", |(_, text)| text)
        };
        self.tuned.get(name).map_or_else(built_in, |(_, text)| text)
    }

    pub fn source(&self, name: &str) -> String {
        self.tuned
            .get(name)
            .map_or("built in".to_owned(), |(path, _)| path.display().to_string())
    }

    pub fn tools_source(&self) -> String {
        self.source(TOOLS)
    }

    /// Only descriptions can be tuned, so that an old copy never hides a new tool or argument.
    pub fn tools(&self) -> Result<Vec<ToolDefinition>, BadInput> {
        let mut tools = DEFINITIONS.clone();
        let Some((path, text)) = self.tuned.get(TOOLS) else {
            return Ok(tools);
        };
        for tuned in parse_toml::<ToolFile<Value>>(path, text)?.tools {
            let Some(tool) = tools.iter_mut().find(|tool| tuned["name"] == *tool.name) else {
                bad_input!(
                    "{}: there is no tool named {}. Remove its entry",
                    path.display(),
                    tuned["name"]
                );
            };
            tuned["description"]
                .as_str()
                .inspect(|text| tool.description = text.to_string());
            take_descriptions(&mut tool.parameters, &tuned["parameters"]);
        }
        Ok(tools)
    }
}

fn take_descriptions(schema: &mut Value, tuned: &Value) {
    if let Some(text) = tuned["description"].as_str() {
        schema["description"] = text.into();
    }
    if let Some(items) = schema.get_mut("items") {
        take_descriptions(items, &tuned["items"]);
    }
    for (name, property) in schema
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        take_descriptions(property, &tuned["properties"][name]);
    }
}

/// Of the repository's prompt files, if it has any.
pub fn project_fingerprint(view: &View) -> Result<Option<String>, BadInput> {
    project_files(view).map(|files| fingerprint(&files))
}

fn project_files(view: &View) -> Result<Tuned, BadInput> {
    read_folder(&view.workspace.root.join(PROMPTS_FOLDER), |path| {
        view.resolve(&view.workspace.relative(path))
    })
}

fn fingerprint(files: &Tuned) -> Option<String> {
    let digests = files
        .iter()
        .map(|(name, (_, text))| format!("{name} {}\n", blake3::hash(text.as_bytes())));
    (!files.is_empty()).then(|| blake3::hash(digests.collect::<String>().as_bytes()).to_string())
}

fn read_folder(folder: &Path, resolve: impl Fn(&Path) -> Result<PathBuf, BadInput>) -> Result<Tuned, BadInput> {
    let files = BUILT_IN
        .iter()
        .filter(|_| folder.is_dir())
        .map(|(name, _)| (*name, folder.join(name)));
    let read = |(name, path): (&'static str, PathBuf)| match read_prose(&resolve(&path)?, &path.to_string_lossy())? {
        text if text.trim().is_empty() => bad_input!("{} is empty. Remove it to use the built-in one", path.display()),
        text => Ok((name, (path, text))),
    };
    files.filter(|(_, path)| path.exists()).map(read).collect()
}

/// Writes a copy of each built-in file that is not in `folder` yet. Returns each path, and whether it was written.
pub fn export(folder: &Path) -> Result<Vec<(PathBuf, bool)>> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let write = |(name, text): &(&str, &str)| {
        let path = folder.join(name);
        match std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok((path, false)),
            written => written
                .with_context(|| format!("cannot write {}", path.display()))
                .map(|()| (path, true)),
        }
    };
    BUILT_IN.iter().map(write).collect()
}
