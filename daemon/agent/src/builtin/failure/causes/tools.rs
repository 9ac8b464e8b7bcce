//! A tool that is missing, or in the wrong version.

use devhelp_workspace::install_hint::{first_number, for_tool, is_installed, provider_of};
use devhelp_workspace::toolchain::{self, WantedTool};

use super::{Cause, Context, dependencies};
use crate::builtin::setup::{describe_wish, satisfies};

pub fn missing(context: &Context, program: &str) -> Option<Cause> {
    let caller = context.repo.caller;
    if program.contains('/') {
        return dependencies::missing_program(context, program);
    }
    if let Some(engine) = context.repo.turn.engine() {
        let finding = format!("{program} is not installed on {engine}, or not on its PATH.");
        return (!context.repo.turn.is_installed(program)).then(|| Cause::new(finding));
    }
    // Then the log is another machine's, or the sandbox hid the program and has said so.
    if is_installed(program, caller) {
        return None;
    }
    if let Some(cause) = dependencies::missing_program(context, program) {
        return Some(cause);
    }
    if ["python", "pip"].contains(&program) && is_installed(&format!("{program}3"), caller) {
        return Some(Cause::new(format!("There is no {program} here, only {program}3.")));
    }

    let wanted = wish_for(context, provider_of(program));
    let install = for_tool(program, wanted.as_ref().map(|wanted| wanted.version.as_str()), caller);
    if install.is_none()
        && let Some(cause) = dependencies::listed_program(context, program)
    {
        return Some(cause);
    }
    let mut finding = format!("{program} is not installed, or not on the PATH.");
    if let Some(wanted) = &wanted {
        finding += &format!(" {}", describe_wish(wanted));
    }
    Some(Cause::new(finding).then_type(install))
}

/// `needed` and `found` are as the output gives them. `found` may be empty.
pub fn wrong_version(context: &Context, tool: &'static str, needed: &str, found: &str) -> Option<Cause> {
    let mut finding = if found.is_empty() {
        format!("It needs {tool} {needed}, and did not find that version.")
    } else {
        format!("It needs {tool} {needed}, and found {found}.")
    };
    let mut version = needed.to_owned();
    // If what was found suits the project, then it is a dependency that asks for more.
    if let Some(wanted) = wish_for(context, tool)
        && satisfies(found, &wanted) != Some(true)
    {
        finding += &format!(" {}", describe_wish(&wanted));
        if !found.is_empty() {
            version = wanted.version;
        }
    }
    let program = if tool == "python" { "python3" } else { tool };
    let install = for_tool(program, Some(&version), context.repo.caller);
    // The system's package is the version that has just failed.
    let names_version = |command: &String| first_number(&version).is_some_and(|number| command.ends_with(number));
    Some(Cause::new(finding).then_type(install.filter(names_version)))
}

fn wish_for(context: &Context, tool: &str) -> Option<WantedTool> {
    let mut wishes = toolchain::wanted(context.repo.root, &context.dir).into_iter();
    wishes.find(|wanted| wanted.tool == tool)
}
