//! What devhelp tells a model: the system prompt and tools of a session, and the context that goes with each message.

mod files;
mod inspect;
mod message_context;
mod tool_descriptions;

use anyhow::Result;
use devhelp_base::masked::Masked;
use devhelp_gate::{Gate, RequestEnv};
use devhelp_llm::Preamble;
use devhelp_workspace::tasks::{Catalog, Task};
pub use files::project_fingerprint;
use files::{PromptFile, PromptFiles};
pub use inspect::{export, parts};
pub(crate) use message_context::MessageContext;
pub use message_context::PIPED_INPUT;
pub(crate) use message_context::piped_input_of;
use tokio::task::block_in_place;

use crate::role::Role;
use crate::skills::Skills;
use crate::{instruction_file, tools};

/// The usual task names for each kind of check, the most fitting name first.
const CHECK_NAMES: [&[&str]; 4] = [
    &["typecheck", "type-check", "check-types", "types", "check"],
    &["lint", "clippy", "vet"],
    &["test", "tests"],
    &["build"],
];
/// In each directory, only the first of these that exists is read.
const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

pub struct Prompts<'a> {
    env: &'a RequestEnv,
    files: PromptFiles,
    skills: Skills<'a>,
}

impl<'a> Prompts<'a> {
    pub fn load(gate: &Gate, env: &'a RequestEnv) -> Result<Self> {
        block_in_place(|| {
            Ok(Self {
                env,
                files: PromptFiles::load(gate, env)?,
                skills: Skills::find(&env.view, &env.home),
            })
        })
    }

    /// Returns the system prompt and tools for a subagent in `role`, or with `None` for the main agent.
    pub fn preamble(&self, role: Option<Role>) -> Result<Masked<Preamble>> {
        let skill_listing = if role.is_none() { self.skills.listing() } else { None };
        let system = self.system_prompt(role, skill_listing.as_deref())?;

        let allows_own_commands = self.env.catalog().rules()?.commands;
        let mut definitions = self.files.tool_definitions()?;
        definitions.retain(|definition| {
            tools::find(&definition.name).is_some_and(|tool| {
                let properties = tool.properties;
                properties.allows(role)
                    && (allows_own_commands || !properties.needs_own_commands)
                    && (skill_listing.is_some() || !properties.needs_skills)
            })
        });
        Ok(self.env.masked(Preamble {
            system,
            tools: definitions,
        }))
    }

    fn system_prompt(&self, role: Option<Role>, skill_listing: Option<&str>) -> Result<String> {
        let mut template = self.files.text(PromptFile::for_role(role)).into_owned();
        if let Some(role) = role {
            template = template.replace("{steps}", &role.max_steps().to_string());
        }
        let root = self.env.workspace().key();
        let mut system = format!("{}\n", template.replace("{root}", &root).trim_end());

        if role != Some(Role::Explorer) {
            system += &describe_checks(self.env.catalog());
        }
        if let Some(listing) = skill_listing {
            system += listing;
        }
        system += &block_in_place(|| read_instructions(self.env))?;
        Ok(system)
    }

    pub(crate) fn for_summary(&self) -> Masked<Preamble> {
        self.env.masked(Preamble {
            system: self.files.text(PromptFile::Summary).into_owned(),
            tools: Vec::new(),
        })
    }

    /// Tells the user which skills and prompt files were left out, and why.
    pub fn notices(&self) -> Vec<String> {
        self.skills.problems.iter().chain(&self.files.notice).cloned().collect()
    }
}

/// Names the tasks that verify work in this repository. Returns an empty string if there are none.
fn describe_checks(catalog: &Catalog) -> String {
    let ids: Vec<&str> = CHECK_NAMES
        .iter()
        .filter_map(|names| find_check(catalog, names))
        .map(|task| task.id.as_str())
        .collect();
    if ids.is_empty() {
        return String::new();
    }
    format!(
        "- This repository's checks are the tasks {}. \
         After a change, run those that apply, and say which ran and which did not.\n",
        ids.join(", ")
    )
}

/// Finds a task at the root with one of `names`. The repository's own task wins over a tool's standard command.
fn find_check<'a>(catalog: &'a Catalog, names: &[&str]) -> Option<&'a Task> {
    catalog
        .listed()
        .filter(|task| task.dir == "." && names.contains(&task.name.as_str()))
        .min_by_key(|task| (task.is_standard, names.iter().position(|name| *name == task.name)))
}

/// Returns each directory's instructions, from the root down to where the user is.
fn read_instructions(env: &RequestEnv) -> Result<String> {
    let workspace = env.workspace();
    let mut sections = Vec::new();
    for dir in workspace
        .dir
        .ancestors()
        .take_while(|dir| dir.starts_with(&workspace.root))
    {
        for name in INSTRUCTION_FILES {
            let file = workspace.relative(&dir.join(name));
            if let Ok(path) = env.view.resolve(&file) {
                let text = instruction_file::read(&path, &file)?;
                sections.push(format!(
                    "\n<instructions file={file:?}>\n{}\n</instructions>\n",
                    text.trim_end()
                ));
                break;
            }
        }
    }
    sections.reverse();
    Ok(sections.concat())
}
