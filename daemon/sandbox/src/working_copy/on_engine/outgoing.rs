//! What of a command itself goes to an engine: few variables, and that machine's paths.

use devhelp_base::caller::Environment;
use devhelp_base::config::key_variables;
use devhelp_workspace::changes::transfer::RemotePaths;

use crate::spec::{CommandProfile, RunDir, SandboxInputs, environment};
use crate::working_copy::Invocation;

/// Of the caller's variables only the task's secrets travel, and those that the engine's settings name in `passed`.
pub fn add_variables(
    command: &mut Invocation,
    passed: &[String],
    (inputs, profile): (&SandboxInputs, &CommandProfile),
    run_dir: &RunDir,
) {
    let keys = key_variables(inputs.config);
    let names = passed.iter().chain(profile.secrets);
    let mut with_stand_ins: Option<Environment> = None;
    for name in names.filter(|name| !keys.contains(&name.as_str())) {
        let variables = with_stand_ins.get_or_insert_with(|| environment(inputs, Some(run_dir), profile));
        if let Some(value) = variables.get(name).and_then(|value| value.to_str()) {
            command.env.entry(name.clone()).or_insert(Some(value.to_owned()));
        }
    }
}

pub fn translated(mut command: Invocation, paths: &RemotePaths) -> Invocation {
    let values = command.env.values_mut().flatten();
    for text in command.argv.iter_mut().chain(&mut command.stdin).chain(values) {
        *text = paths.text(text);
    }
    command.dir = paths.path(&command.dir);
    if let Some(script) = &mut command.script {
        script.content = paths.text(&script.content);
        script.path = paths.path(&script.path);
    }
    command
}
