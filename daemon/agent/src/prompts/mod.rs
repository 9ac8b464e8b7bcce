//! What devhelp tells a model: the system prompt and tools of a session, and the context that goes with each message.

mod files;
mod inspect;
pub(crate) mod instructions;
mod likeliest_tasks;
mod message_context;
mod tool_descriptions;

use anyhow::Result;
use devhelp_base::masked::Masked;
use devhelp_gate::{Gate, RequestEnv};
use devhelp_llm::Preamble;
use devhelp_workspace::tasks::Catalog;
pub use files::project_fingerprint;
use files::{PromptFile, PromptFiles};
pub use inspect::{export, parts};
pub(crate) use message_context::MessageContext;
pub use message_context::PIPED_INPUT;
pub(crate) use message_context::piped_input_of;
use tokio::task::block_in_place;

use crate::role::Role;
use crate::skills::Skills;
use crate::tool::Tool;
use crate::tools;
use crate::tools::find_tasks::FindTasks;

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
        // A small model searches even when it was shown every task, which costs it a step.
        let sees_every_task = role.is_none() && self.env.catalog().listed().count() <= likeliest_tasks::MAX_TASKS;
        let mut definitions = self.files.tool_definitions()?;
        definitions.retain(|definition| {
            tools::find(&definition.name).is_some_and(|tool| {
                let properties = tool.properties;
                properties.allows(role)
                    && (allows_own_commands || !properties.needs_own_commands)
                    && (skill_listing.is_some() || !properties.needs_skills)
                    && !(sees_every_task && tool.name == FindTasks::NAME)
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
        system += &block_in_place(|| instructions::for_session(self.env))?;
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
    let ids: Vec<&str> = likeliest_tasks::checks(catalog).map(|task| task.id.as_str()).collect();
    if ids.is_empty() {
        return String::new();
    }
    format!(
        "- This repository's checks are the tasks {}. \
         After a change, run those that apply, and say which ran and which did not.\n",
        ids.join(", ")
    )
}
