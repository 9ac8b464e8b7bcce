//! Names a dispatch for the turn's record of what passed and failed, which decides the exit code.

use devhelp_proto::text::command_line;

use crate::context::TurnContext;
use crate::plan::Plan;
use crate::progress::{Attempt, Check, Scope};

const MAX_NAME_BYTES: usize = 120;

pub fn attempt(ctx: &TurnContext, plan: &Plan) -> Attempt {
    if let (Some(task), Some(name)) = (&plan.task, plan.task_line()) {
        let scope = Scope::of_task(&plan.index, task, &plan.args);
        return Attempt {
            key: name.clone(),
            name,
            is_task: true,
            is_install: plan.is_install_task(),
            scope,
            had_unreviewed_effects: false,
        };
    }

    // Masked first, so that the cut never leaves half a secret.
    let mut name = ctx.mask(&command_line(&plan.command.argv));
    let first_line_end = name.find('\n').unwrap_or(name.len());
    let end = first_line_end.min(name.floor_char_boundary(MAX_NAME_BYTES));
    if end < name.len() {
        name.replace_range(end.., "…");
    }
    let mut scope = Scope::of_command(&plan.index, &plan.command.argv, &plan.command.dir);
    // The builtin model never explores: its command is what the user asked for, so a failure is the turn's.
    if !ctx.actor.is_llm() {
        scope.check.get_or_insert_with(|| Check::named(&name));
    }
    Attempt {
        key: plan.fingerprint.clone(),
        name,
        is_task: false,
        is_install: false,
        scope,
        had_unreviewed_effects: false,
    }
}
