//! The context that goes with each of the user's messages.
//!
//! Whatever can change between turns belongs here, because a session's system prompt is fixed.

use devhelp_gate::RequestEnv;
use devhelp_workspace::tasks::Catalog;
use indexmap::IndexMap;

/// The tag that opens piped input.
pub const PIPED_INPUT: &str = "<piped-input>";
const PIPED_INPUT_END: &str = "</piped-input>";
const DRAFT: &str = "\nYour edits and commands share one draft of the workspace and one $TMPDIR, and ask nothing. The user \
    reviews the draft once, when you are done, so finish and test the job first.";
const PLANNING: &str = "\nThe user wants a plan first. Look around and try things: whatever you change is thrown away. \
    End with the plan, for the user to accept.";
const MAX_TASKS: usize = 12;

pub struct MessageContext<'a> {
    pub prompt: &'a str,
    pub piped: &'a str,
    /// The sandbox tier, in a few words.
    pub sandbox: &'a str,
    pub dry_run: bool,
    pub in_draft: bool,
    pub is_planning: bool,
}

impl MessageContext<'_> {
    pub fn render(&self, env: &RequestEnv) -> String {
        let here = env.workspace().relative_dir();
        let mut text = likeliest_tasks(env.catalog(), self.prompt, &here);
        text += &format!("\nSandbox: {}.", self.sandbox);
        if self.in_draft {
            text += DRAFT;
        }
        if self.is_planning {
            text += PLANNING;
        }
        if here != "." {
            text += &format!("\nThe user is in {here}, where exec starts.");
        }
        if self.dry_run {
            text += "\nThis is a dry run: commands are shown to the user, and not run.";
        }
        if !self.piped.is_empty() {
            text += &format!("\n{PIPED_INPUT}\n{}\n{PIPED_INPUT_END}", self.piped);
        }
        text
    }
}

/// The piped input in a rendered context, if it has any.
pub fn piped_input_of(context: &str) -> Option<&str> {
    let (_, rest) = context.split_once(&format!("\n{PIPED_INPUT}\n"))?;
    Some(rest.rsplit_once(PIPED_INPUT_END).map_or(rest, |(piped, _)| piped))
}

/// Lists the tasks that match `prompt` best, and fills the list up with others.
fn likeliest_tasks(catalog: &Catalog, prompt: &str, here: &str) -> String {
    let total = catalog.listed().count();
    if total == 0 {
        return "<tasks>This repository defines no tasks.</tasks>".to_owned();
    }

    let matching = catalog.rank(prompt, here).into_iter().map(|ranked| ranked.task);
    let mut lines_by_id = IndexMap::new();
    for task in matching.chain(catalog.listed()) {
        lines_by_id.entry(&task.id).or_insert_with(|| task.for_model());
        if lines_by_id.len() == MAX_TASKS {
            break;
        }
    }
    let lines: Vec<String> = lines_by_id.into_values().collect();
    format!(
        "<tasks shown=\"{} of {total}\">\n{}\n</tasks>",
        lines.len(),
        lines.join("\n")
    )
}
