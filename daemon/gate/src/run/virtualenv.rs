//! Runs a discovered task in the project's virtual environment, as a contributor would who has activated it.

use devhelp_sandbox::working_copy::Invocation;
use devhelp_workspace::virtualenv;

use crate::env::RequestEnv;
use crate::plan::Plan;

/// A Makefile's `pytest` or `python` then means the project's own. An environment that the caller activated stays.
pub fn activate(command: &mut Invocation, plan: &Plan, env: &RequestEnv) {
    let caller = &env.caller;
    // What leaves the sandbox for its effects elsewhere runs only the programs that the user's own shell would.
    if !command.is_discovered || plan.external_effects.is_some() || caller.var("VIRTUAL_ENV").is_some() {
        return;
    }
    let Some(folder) = virtualenv::nearest(&env.view.tree, &command.dir, &plan.index.root) else {
        return;
    };
    let (Some(folder), Some(path)) = (folder.to_str(), caller.var("PATH")) else {
        return;
    };
    command
        .env
        .insert("PATH".to_owned(), Some(format!("{folder}/bin:{path}")));
    command.env.insert("VIRTUAL_ENV".to_owned(), Some(folder.to_owned()));
}
