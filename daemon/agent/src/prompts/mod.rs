//! What devhelp tells a model: the frozen system prompt, and the context that goes with each message.

mod review;
mod skills;
mod texts;

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use devhelp_base::files::read_text;
use devhelp_gate::{Gate, RequestEnv};
use devhelp_llm::{Preamble, ToolDefinition};
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
pub use review::{export, parts};
pub use skills::Skills;
pub use texts::project_fingerprint;
use texts::{SUMMARY, SYSTEM, Texts};

use crate::role::Role;
use crate::tools;

pub const PIPED_INPUT: &str = "<piped-input>";
const LARGEST_PROSE: usize = 256 << 10;
const TASKS_PER_MESSAGE: usize = 12;

pub struct Prompts<'a> {
    env: &'a RequestEnv,
    texts: Texts,
    skills: Skills<'a>,
}

impl<'a> Prompts<'a> {
    pub fn load(gate: &Gate, env: &'a RequestEnv) -> Result<Self> {
        Ok(Self {
            env,
            texts: Texts::load(gate, env)?,
            skills: Skills::find(&env.view, &env.home),
        })
    }

    /// For a session, or for a subagent in this role.
    pub fn preamble(&self, role: Option<Role>) -> Result<Preamble> {
        let (env, skills) = (self.env, self.skills.listing().filter(|_| role.is_none()));
        let text = match role {
            Some(role) => self
                .texts
                .text(&role.prompt_file())
                .replace("{steps}", &role.max_steps().to_string()),
            None => self.texts.text(SYSTEM).to_owned(),
        };
        let mut system = text.replace("{root}", &env.workspace().key()).trim_end().to_owned() + "\n";
        system.extend(checks(env).filter(|_| role != Some(Role::Explorer)));
        system.extend(skills.as_deref());
        for (file, text) in instructions(env)? {
            system += &format!("\n<instructions file={file:?}>\n{}\n</instructions>\n", text.trim_end());
        }
        let may_compose = env.catalog().rules()?.commands;
        let mut tools = self.texts.tools()?;
        tools.retain(|ToolDefinition { name, .. }| {
            (may_compose || !tools::COMPOSING.contains(&name.as_str()))
                && (skills.is_some() || name != tools::SKILL)
                && role.is_none_or(|role| role.may_use(name))
        });
        Ok(Preamble {
            system: env.masker().mask(&system),
            tools,
        })
    }

    pub fn for_summary(&self) -> String {
        self.env.masker().mask(self.texts.text(SUMMARY))
    }

    /// What was left out, for the user to hear.
    pub fn notices(&self) -> Vec<String> {
        self.skills.problems.iter().chain(&self.texts.notice).cloned().collect()
    }
}

/// A file of instructions, which errors call `name`.
fn read_prose(path: &Path, name: &str) -> Result<String, BadInput> {
    match read_text(path) {
        Ok(text) if text.contains('\0') => bad_input!("{name} is not UTF-8 text. Save it as UTF-8"),
        Ok(text) if text.len() <= LARGEST_PROSE => Ok(text.replace("\r\n", "\n")),
        Ok(_) => bad_input!(
            "{name} is over the limit of {} KiB. Move its details to other files",
            LARGEST_PROSE >> 10
        ),
        Err(error) => bad_input!("cannot read {name}: {error}"),
    }
}

/// The tasks by which this repository's work is verified.
fn checks(env: &RequestEnv) -> Option<String> {
    const KINDS: [&[&str]; 4] = [
        &["typecheck", "type-check", "check-types", "types", "check"],
        &["lint", "clippy", "vet"],
        &["test", "tests"],
        &["build"],
    ];
    let found = KINDS.iter().filter_map(|names| {
        let named = env
            .catalog()
            .listed()
            .filter(|task| task.dir == ".")
            .filter_map(|task| Some((task, names.iter().position(|name| *name == task.name)?)));
        Some(
            named
                .min_by_key(|(task, position)| (task.is_standard, *position))?
                .0
                .id
                .as_str(),
        )
    });
    let found = found.collect::<Vec<_>>().join(", ");
    (!found.is_empty()).then(|| format!("- This repository's checks are the tasks {found}. After a change, run those that apply, and say which ran and which did not.\n"))
}

/// Each directory's `AGENTS.md`, or else its `CLAUDE.md`, from the root down to where the user is.
fn instructions(env: &RequestEnv) -> Result<Vec<(String, String)>> {
    let workspace = env.workspace();
    let mut found = Vec::new();
    for dir in workspace
        .dir
        .ancestors()
        .take_while(|dir| dir.starts_with(&workspace.root))
    {
        let files = ["AGENTS.md", "CLAUDE.md"].map(|name| workspace.relative(&dir.join(name)));
        let Some((file, path)) = files
            .into_iter()
            .find_map(|file| env.view.resolve(&file).ok().map(|path| (file, path)))
        else {
            continue;
        };
        let text = read_prose(&path, &file)?;
        found.insert(0, (file, text));
    }
    Ok(found)
}

/// Whatever can change between turns goes here, never into the system prompt.
pub fn context(env: &RequestEnv, sandbox: &str, dry_run: bool, prompt: &str, piped: &str) -> String {
    let (catalog, here) = (env.catalog(), env.workspace().here());
    let mut seen = HashSet::new();
    let likeliest = catalog
        .rank(prompt, &here)
        .into_iter()
        .map(|ranked| ranked.task)
        .chain(catalog.listed());
    let lines: Vec<String> = likeliest
        .filter(|task| seen.insert(&task.id))
        .take(TASKS_PER_MESSAGE)
        .map(|task| task.for_model())
        .collect();
    let mut context = match catalog.listed().count() {
        0 => "<tasks>This repository defines no tasks.</tasks>".to_owned(),
        total => format!(
            "<tasks shown=\"{} of {total}\">\n{}\n</tasks>",
            lines.len(),
            lines.join("\n")
        ),
    };
    context += &format!("\nSandbox: {sandbox}.");
    context.extend((here != ".").then(|| format!("\nThe user is in {here}, where exec starts.")));
    context.extend(dry_run.then_some("\nThis is a dry run: commands are shown to the user, and not run."));
    context.extend((!piped.is_empty()).then(|| format!("\n{PIPED_INPUT}\n{piped}\n</piped-input>")));
    context
}
