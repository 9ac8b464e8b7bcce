//! The context that goes with each of the user's messages.
//!
//! Whatever can change between turns belongs here, because a session's system prompt is fixed.

use std::env::consts::{ARCH, OS};

use devhelp_gate::RequestEnv;
use devhelp_workspace::{git, virtualenv};
use tokio::task::block_in_place;

use super::likeliest_tasks;

/// The tag that opens piped input.
pub const PIPED_INPUT: &str = "<piped-input>";
const PIPED_INPUT_END: &str = "</piped-input>";
const DRAFT: &str = "\nYour edits and commands share one draft of the workspace and one $TMPDIR, and ask nothing. The user \
    reviews the draft once, when you are done, so finish and test the job first.";
const PLANNING: &str = "\nThe user wants a plan first. Look around and try things: whatever you change is thrown away. \
    End with the plan, for the user to accept.";

pub struct MessageContext<'a> {
    pub prompt: &'a str,
    pub piped: &'a str,
    /// The builtin model has no use for the system, the date and git.
    pub describes_machine: bool,
    /// The sandbox tier, and what it offers.
    pub sandbox: &'a str,
    pub dry_run: bool,
    pub in_draft: bool,
    pub is_planning: bool,
}

impl MessageContext<'_> {
    pub fn render(&self, env: &RequestEnv) -> String {
        let here = env.workspace().relative_dir();
        let mut text = likeliest_tasks::render(env.catalog(), self.prompt, &here);
        if self.describes_machine {
            let today = jiff::ZonedDateTime::now().date();
            let git_state = block_in_place(|| git::state::describe(&env.index));
            text += &format!("\nSystem: {OS} on {ARCH}. Date: {today}. Git: {git_state}");
            let root = &env.index.root;
            if env.caller.var("VIRTUAL_ENV").is_none()
                && !env.runs_elsewhere
                && let Some(folder) = virtualenv::nearest(&env.view.tree, root, root)
            {
                let name = env.workspace().relative(&folder);
                text += &format!("\nexec does not activate {name}, so call {name}/bin/PROGRAM.");
            }
        }
        text += &format!("\nSandbox: {}", self.sandbox);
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
