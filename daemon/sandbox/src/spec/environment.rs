//! Which of the caller's variables a command gets.

use std::ffi::OsString;

use devhelp_base::caller::{Caller, Environment};

use super::withheld::replace_secret_variables;
use super::{CommandProfile, RunDir, SandboxInputs};

/// A command has no terminal, so nothing may wait for a pager, an editor or a password.
const UNATTENDED: [(&str, &str); 8] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", r#"sh -c "$DEVHELP_GIT_EDITOR" editor"#),
    ("GIT_SEQUENCE_EDITOR", r#"sh -c "$DEVHELP_GIT_EDITOR" editor"#),
    ("DEVHELP_GIT_EDITOR", include_str!("editor.sh")),
    ("GIT_TERMINAL_PROMPT", "0"),
];

/// These point at places that are out of sight, and tools do better without them.
const OUT_OF_SIGHT: [&str; 8] = [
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
    if run_dir.is_some() {
        env.retain(|name, _| !OUT_OF_SIGHT.contains(&name.as_str()) || profile.secrets.contains(name));
    }
    replace_secret_variables(&mut env, inputs, run_dir.is_some(), profile);
    env.extend(UNATTENDED.map(|(name, value)| (name.to_owned(), value.into())));
    if let Some(run_dir) = run_dir {
        // Spares `git status` a write that would only be thrown away.
        env.insert("GIT_OPTIONAL_LOCKS".into(), "0".into());
        // Its check for updates would pass for a task's own need of the network.
        env.insert("npm_config_update_notifier".into(), "false".into());
        // A hard link would let whoever writes the cache later change the installed file.
        env.insert("UV_LINK_MODE".into(), "copy".into());
        env.insert("pnpm_config_package_import_method".into(), "clone-or-copy".into());
        env.extend(run_dir.env.clone());
    }
    env
}

/// For a command with a terminal: editors and password prompts work as the user has them set.
pub fn restore_prompts(env: &mut Vec<(String, OsString)>, caller: &Caller) {
    for (name, unattended) in UNATTENDED.into_iter().filter(|(name, _)| !name.ends_with("PAGER")) {
        if let Some(position) = env
            .iter()
            .position(|(known, value)| known == name && value == unattended)
        {
            env.remove(position);
            env.extend(caller.env.get(name).map(|value| (name.to_owned(), value.clone())));
        }
    }
}
