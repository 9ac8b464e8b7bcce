//! What the one question of a setup shows: each step with its source, and all that a yes gives.

use devhelp_proto::question::{Label, Part};
use devhelp_proto::text::{command_line, quote};
use devhelp_sandbox::Tier;

use super::ApprovedStep;
use crate::approval::{describe_risky_lines, describe_unseen_changes, warn_of_logins};
use crate::context::TurnContext;
use crate::run::describe_secrets;

pub fn describe(ctx: &TurnContext, steps: &[ApprovedStep], unseen_changes: &[String]) -> Vec<Part> {
    let mut parts = vec![Part::Sentence("Setup runs these steps:".to_owned())];
    for (index, step) in steps.iter().enumerate() {
        let line = format!("{}. {}  ({})", index + 1, shell_line(ctx, step), step.step.source);
        parts.push(Part::Sentence(line));
    }

    let tier = ctx.sandbox.tier;
    for (index, step) in steps.iter().enumerate() {
        let number = index + 1;
        if step.permissions.unconfined && tier != Tier::Ask {
            let warning = format!("step {number} runs as you, outside the sandbox, and cannot be undone");
            parts.push(Part::field(Label::Warning, warning));
        } else if step.permissions.secrets && tier != Tier::Ask {
            let warning = format!("step {number} gets its declared secrets");
            parts.push(Part::field(Label::Warning, warning));
        }
        if let Some(declared) = step.plan.declared().filter(|declared| !declared.secrets.is_empty())
            && tier == Tier::Engine
            && step.permissions.secrets
        {
            parts.push(Part::field(Label::Warning, describe_secrets(ctx, &declared.secrets)));
        }
        parts.extend(warn_of_logins(&step.logins));
        if step.permissions.unconfined {
            parts.extend(describe_risky_lines(&step.plan, &[]));
        }
    }
    if !unseen_changes.is_empty() {
        parts.push(Part::field(Label::Warning, describe_unseen_changes(unseen_changes)));
    }

    let on_engine = ctx.sandbox.engine().map(|engine| {
        format!("the network of {engine}. What the steps create is kept; a deletion or a loss of your work still asks")
    });
    let access = match tier {
        Tier::Engine => on_engine.as_deref().unwrap_or_default(),
        Tier::Rehearsal => {
            "the network and your .env files. What the steps create is kept; a deletion or a loss of your work still asks"
        }
        Tier::Copy => {
            "the network, package caches and your .env files. What the steps create is kept; a deletion or a loss of your work still asks"
        }
        Tier::ReadOnly => "the network, package caches, your .env files and the whole workspace. That cannot be undone",
        Tier::Ask => "all of yours, since no sandbox confines them here. What they do cannot be undone",
    };
    parts.push(Part::field(Label::Access, access));
    parts
}

fn shell_line(ctx: &TurnContext, step: &ApprovedStep) -> String {
    let command = &step.plan.command;
    let mut line = String::new();
    let dir = ctx.workspace().relative(&command.dir);
    if dir != "." {
        line += &format!("cd {} && ", quote(&dir));
    }
    for (name, value) in &step.step.env {
        line += &format!("{name}={} ", quote(value));
    }
    // Each word is masked before it is quoted, since quoting could disguise a secret.
    line + &command_line(&ctx.env.masked(command.argv.clone()))
}
