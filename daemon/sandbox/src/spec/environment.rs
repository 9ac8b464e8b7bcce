//! Which of the caller's variables a command gets.

use std::ffi::OsString;
use std::path::Path;

use devhelp_base::caller::{Caller, Environment};

use super::withheld::replace_secret_variables;
use super::{CommandProfile, RunDir, SandboxInputs};

/// A command has no terminal, so nothing may wait for a pager, an editor or a password.
const UNATTENDED_VARIABLES: [(&str, &str); 8] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", r#"sh -c "$DEVHELP_GIT_EDITOR" editor"#),
    ("GIT_SEQUENCE_EDITOR", r#"sh -c "$DEVHELP_GIT_EDITOR" editor"#),
    ("DEVHELP_GIT_EDITOR", include_str!("git_editor.sh")),
    ("GIT_TERMINAL_PROMPT", "0"),
];

/// These variables point at places that a confined command cannot see, so tools do better without them.
const REMOVED_VARIABLES: [&str; 8] = [
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "TMP",
    "TEMP",
];

/// Without a `run_dir` the command runs as the user, and loses only the keys of model providers.
pub fn environment(inputs: &SandboxInputs, run_dir: Option<&RunDir>, profile: &CommandProfile) -> Environment {
    let mut env = inputs.caller.env.clone();
    let is_confined = run_dir.is_some();
    if is_confined {
        env.retain(|name, _| !REMOVED_VARIABLES.contains(&name.as_str()) || profile.secrets.contains(name));
    }
    replace_secret_variables(&mut env, inputs, is_confined, profile);
    env.extend(UNATTENDED_VARIABLES.map(|(name, value)| (name.to_owned(), value.into())));
    // Into a pipe, Python holds back its output until it exits, which a server never does.
    env.entry("PYTHONUNBUFFERED".into()).or_insert("1".into());

    if let Some(run_dir) = run_dir {
        // This spares `git status` a write that would only be thrown away.
        env.insert("GIT_OPTIONAL_LOCKS".into(), "0".into());
        // npm's check for updates would look like a task's own need of the network.
        env.insert("npm_config_update_notifier".into(), "false".into());
        // A hard link would let whoever writes the cache later change the installed file.
        env.insert("UV_LINK_MODE".into(), "copy".into());
        env.insert("pnpm_config_package_import_method".into(), "clone-or-copy".into());
        // mise trusts a file by its path and its own state, and the sandbox has confined it anyway.
        env.insert("MISE_TRUSTED_CONFIG_PATHS".into(), inputs.index.root.clone().into());
        env.extend(run_dir.env.clone());
        point_java_at(&run_dir.temp_dir(), &mut env);
    }
    env
}

/// A JVM ignores `TMPDIR`. The user's own options come later, and so win.
fn point_java_at(temp_dir: &Path, env: &mut Environment) {
    if temp_dir == Path::new("/tmp") {
        return;
    }
    let options = env.entry("JAVA_TOOL_OPTIONS".into()).or_default();
    let given = options.to_string_lossy();
    *options = format!("-Djava.io.tmpdir=\"{}\" {given}", temp_dir.display())
        .trim_end()
        .into();
}

/// Gives a command with a terminal the user's own settings for editors and password prompts. Pagers stay off.
pub fn restore_prompts(env: &mut Vec<(String, OsString)>, caller: &Caller) {
    for (name, unattended_value) in UNATTENDED_VARIABLES {
        if name.ends_with("PAGER") {
            continue;
        }
        let Some(position) = env
            .iter()
            .position(|(key, value)| key == name && value == unattended_value)
        else {
            continue;
        };
        env.remove(position);
        if let Some(user_value) = caller.env.get(name) {
            env.push((name.to_owned(), user_value.clone()));
        }
    }
}
