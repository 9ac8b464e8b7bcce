//! Runs a discovered task in the project's virtual environment, as a contributor would who has activated it.

use devhelp_sandbox::working_copy::Invocation;

use crate::env::RequestEnv;
use crate::plan::Plan;

/// A Makefile's `pytest` or `python` then means the project's own. An environment that the caller activated stays.
pub fn activate(command: &mut Invocation, plan: &Plan, env: &RequestEnv) {
    let caller = &env.caller;
    let is_discovered = plan.task.as_ref().is_some_and(|task| task.declared.is_none());
    // What leaves the sandbox for its effects elsewhere runs only the programs that the user's own shell would.
    if !is_discovered || plan.external_effects.is_some() || caller.var("VIRTUAL_ENV").is_some() {
        return;
    }
    let dirs = command
        .dir
        .ancestors()
        .take_while(|dir| dir.starts_with(&plan.index.root));
    let mut folders = dirs.flat_map(|dir| [dir.join(".venv"), dir.join("venv")]);
    let Some(folder) = folders.find(|folder| env.view.tree.is_file(&folder.join("pyvenv.cfg"))) else {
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
