//! What devhelp tells a model: the frozen system prompt, and the context that goes with each message.

use std::collections::HashSet;

use anyhow::Result;
use devhelp_proto::bad_input;

use crate::model::Preamble;
use crate::tools;
use crate::work::{Setting, Work};
use crate::workspace::read_text;

const SYSTEM: &str = include_str!("../../prompts/system.md");
const LARGEST_INSTRUCTIONS: usize = 256 << 10;
const TASKS_PER_MESSAGE: usize = 12;

pub fn preamble(setting: &Setting) -> Result<Preamble> {
    let mut system = SYSTEM.replace("{root}", &setting.workspace().key());
    system.extend(checks(setting));
    for (file, text) in instructions(setting)? {
        system += &format!("\n<instructions file={file:?}>\n{}\n</instructions>\n", text.trim_end());
    }
    let allows_commands = setting.catalog().rules()?.commands;
    let tools = tools::DEFINITIONS.iter().filter(|tool| allows_commands || tool.name != tools::EXEC);
    Ok(Preamble { system: setting.masker().mask(&system), tools: tools.cloned().collect() })
}

/// The tasks by which this repository's work is verified.
fn checks(setting: &Setting) -> Option<String> {
    const KINDS: [&[&str]; 4] = [
        &["typecheck", "type-check", "check-types", "types", "check"],
        &["lint", "clippy", "vet"],
        &["test", "tests"],
        &["build"],
    ];
    let found = KINDS.iter().filter_map(|names| {
        let named = setting
            .catalog()
            .listed()
            .filter(|task| task.dir == ".")
            .filter_map(|task| Some((task, names.iter().position(|name| *name == task.name)?)));
        Some(named.min_by_key(|(task, position)| (task.is_standard, *position))?.0.id.as_str())
    });
    let found = found.collect::<Vec<_>>().join(", ");
    (!found.is_empty()).then(|| format!("- This repository's checks are the tasks {found}. After a change, run those that apply, and say which ran and which did not.\n"))
}

/// Each directory's `AGENTS.md`, or else its `CLAUDE.md`, from the root down to where the user is.
fn instructions(setting: &Setting) -> Result<Vec<(String, String)>> {
    let workspace = setting.workspace();
    let mut found = Vec::new();
    for dir in workspace.dir.ancestors().take_while(|dir| dir.starts_with(&workspace.root)) {
        let files = ["AGENTS.md", "CLAUDE.md"].map(|name| workspace.relative(&dir.join(name)));
        let Some((file, path)) =
            files.into_iter().find_map(|file| setting.view.resolve(&file).ok().map(|path| (file, path)))
        else {
            continue;
        };
        match read_text(&path) {
            Ok(text) if text.len() <= LARGEST_INSTRUCTIONS => found.insert(0, (file, text.replace("\r\n", "\n"))),
            Ok(_) => bad_input!(
                "{file} is over the limit of {} KiB. Move its details to other files",
                LARGEST_INSTRUCTIONS >> 10
            ),
            Err(error) => bad_input!("cannot read {file}: {error}"),
        }
    }
    Ok(found)
}

/// Whatever can change between turns goes here, never into the system prompt.
pub fn context(work: &Work, prompt: &str, piped: &str) -> String {
    let Work { setting, terms, sandbox, .. } = work;
    let (catalog, here) = (setting.catalog(), setting.workspace().here());
    let mut seen = HashSet::new();
    let likeliest = catalog.rank(prompt, &here).into_iter().map(|ranked| ranked.task).chain(catalog.listed());
    let lines: Vec<String> =
        likeliest.filter(|task| seen.insert(&task.id)).take(TASKS_PER_MESSAGE).map(|task| task.for_model()).collect();
    let mut context = match catalog.listed().count() {
        0 => "<tasks>This repository defines no tasks.</tasks>".to_owned(),
        total => format!("<tasks shown=\"{} of {total}\">\n{}\n</tasks>", lines.len(), lines.join("\n")),
    };
    context += &format!("\nSandbox: {sandbox}.");
    context.extend((here != ".").then(|| format!("\nThe user is in {here}, where exec starts.")));
    context.extend(terms.dry_run.then_some("\nThis is a dry run: commands are shown to the user, and not run."));
    context.extend((!piped.is_empty()).then(|| format!("\n<piped-input>\n{piped}\n</piped-input>")));
    setting.masker().mask(&context)
}
