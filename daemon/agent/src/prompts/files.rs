//! The prompt files: built in, or tuned by the user or by a trusted repository.

use std::borrow::Cow;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use devhelp_gate::{Gate, PROMPTS_FOLDER, RequestEnv};
use devhelp_llm::ToolDefinition;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_workspace::view::View;
use indexmap::IndexMap;
use tokio::task::block_in_place;

use super::tool_descriptions;
use crate::instruction_file;
use crate::role::Role;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum PromptFile {
    System,
    Tools,
    Explorer,
    Executor,
    Summary,
}

impl PromptFile {
    /// The order is part of the fingerprint by which a repository's prompts are trusted.
    const ALL: [Self; 5] = [Self::System, Self::Tools, Self::Explorer, Self::Executor, Self::Summary];

    /// The system prompt of a subagent in `role`, or with `None` of the main agent.
    pub fn for_role(role: Option<Role>) -> Self {
        match role {
            None => Self::System,
            Some(Role::Explorer) => Self::Explorer,
            Some(Role::Executor) => Self::Executor,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::System => "system.md",
            Self::Tools => "tools.toml",
            Self::Explorer => "explorer.md",
            Self::Executor => "executor.md",
            Self::Summary => "summary.md",
        }
    }

    fn built_in_text(self) -> Cow<'static, str> {
        match self {
            Self::System => include_str!("../../prompts/system.md").into(),
            Self::Tools => tool_descriptions::built_in_file().into(),
            Self::Explorer => include_str!("../../prompts/explorer.md").into(),
            Self::Executor => include_str!("../../prompts/executor.md").into(),
            Self::Summary => include_str!("../../prompts/summary.md").into(),
        }
    }
}

struct TunedCopy {
    path: PathBuf,
    text: String,
}

type TunedCopies = IndexMap<PromptFile, TunedCopy>;

pub struct PromptFiles {
    tuned: TunedCopies,
    /// Why the repository's prompt files are not used, if it has any that are not.
    pub notice: Option<String>,
}

impl PromptFiles {
    /// Blocks on the disk. A trusted repository's copies outrank the user's.
    pub fn load(gate: &Gate, env: &RequestEnv) -> Result<Self> {
        let mut files = Self {
            tuned: read_copies(&user_folder(env), |path| Ok(path.to_owned()))?,
            notice: None,
        };

        let project_copies = match read_project_copies(&env.view) {
            Ok(copies) => copies,
            Err(reason) => {
                files.notice = Some(format!("The prompts in {PROMPTS_FOLDER} are not used: {reason}."));
                return Ok(files);
            }
        };
        let Some(fingerprint) = fingerprint(&project_copies) else {
            return Ok(files);
        };

        if devhelp_gate::trusts_prompts(gate, env.workspace(), &fingerprint)? {
            files.tuned.extend(project_copies);
        } else {
            files.notice = Some(format!(
                "The prompts in {PROMPTS_FOLDER} are not trusted, and not used. `devhelp trust` trusts them."
            ));
        }
        Ok(files)
    }

    pub fn text(&self, file: PromptFile) -> Cow<'_, str> {
        match self.tuned.get(&file) {
            Some(copy) => Cow::Borrowed(&copy.text),
            None => file.built_in_text(),
        }
    }

    /// Says where the text of `file` comes from.
    pub fn source(&self, file: PromptFile) -> String {
        match self.tuned.get(&file) {
            Some(copy) => copy.path.display().to_string(),
            None => "built in".to_owned(),
        }
    }

    pub fn tool_definitions(&self) -> Result<Vec<ToolDefinition>, BadInput> {
        match self.tuned.get(&PromptFile::Tools) {
            Some(copy) => tool_descriptions::tuned(&copy.path, &copy.text),
            None => Ok(tool_descriptions::built_in()),
        }
    }
}

pub fn user_folder(env: &RequestEnv) -> PathBuf {
    env.home.config_dir.join("prompts")
}

/// Returns the fingerprint of the repository's prompt files, or `None` if it has none.
pub fn project_fingerprint(view: &View) -> Result<Option<String>, BadInput> {
    let copies = block_in_place(|| read_project_copies(view))?;
    Ok(fingerprint(&copies))
}

fn fingerprint(copies: &TunedCopies) -> Option<String> {
    if copies.is_empty() {
        return None;
    }
    let digests: String = copies
        .iter()
        .map(|(file, copy)| format!("{} {}\n", file.name(), blake3::hash(copy.text.as_bytes())))
        .collect();
    Some(blake3::hash(digests.as_bytes()).to_string())
}

fn read_project_copies(view: &View) -> Result<TunedCopies, BadInput> {
    let folder = view.workspace.root.join(PROMPTS_FOLDER);
    read_copies(&folder, |path| view.resolve(&view.workspace.relative(path)))
}

/// `resolve` follows a file's links, and can refuse where they lead.
fn read_copies(folder: &Path, resolve: impl Fn(&Path) -> Result<PathBuf, BadInput>) -> Result<TunedCopies, BadInput> {
    let mut copies = TunedCopies::new();
    if !folder.is_dir() {
        return Ok(copies);
    }
    for file in PromptFile::ALL {
        let path = folder.join(file.name());
        if !path.exists() {
            continue;
        }
        let text = instruction_file::read(&resolve(&path)?, &path.to_string_lossy())?;
        if text.trim().is_empty() {
            bad_input!("{} is empty. Remove it to use the built-in one", path.display());
        }
        copies.insert(file, TunedCopy { path, text });
    }
    Ok(copies)
}

/// Writes a copy of each built-in file that is not in `folder` yet. Returns each path, and whether it was written.
pub fn write_copies(folder: &Path) -> Result<Vec<(PathBuf, bool)>> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;

    let mut copies = Vec::new();
    for file in PromptFile::ALL {
        let path = folder.join(file.name());
        let result = File::create_new(&path).and_then(|mut copy| copy.write_all(file.built_in_text().as_bytes()));
        let is_written = match result {
            Ok(()) => true,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            Err(error) => return Err(error).with_context(|| format!("cannot write {}", path.display())),
        };
        copies.push((path, is_written));
    }
    Ok(copies)
}
