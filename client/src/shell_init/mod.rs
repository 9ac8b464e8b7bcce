//! `shell-init`: a hook by which a shell remembers its last failed command.
//!
//! A command line can hold a secret, so the hook writes no file and exports nothing. It keeps the command in a variable
//! of the shell, which a function named `devhelp` hands to this program alone.

use std::time::SystemTime;

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::v1::ShellFailure;

use crate::cli::Shell;
use crate::screen;

/// Holds the shell's name, the exit code, the time in seconds, the folder and the command. It is empty until a
/// command has failed.
pub const VARIABLE: &str = "DEVHELP_SHELL_FAILURE";
const FIELD_SEPARATOR: char = '\x1f';

pub fn print_script(shell: Shell) -> Result<u8> {
    screen::out(match shell {
        Shell::Bash => include_str!("hook.bash"),
        Shell::Zsh => include_str!("hook.zsh"),
        Shell::Fish => include_str!("hook.fish"),
    })?;
    Ok(exit::DONE)
}

/// Whether an interactive shell with the hook started this process.
pub fn is_active() -> bool {
    std::env::var_os(VARIABLE).is_some()
}

pub fn last_failure() -> Option<ShellFailure> {
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
    parse(&std::env::var(VARIABLE).ok()?, now)
}

fn parse(value: &str, now: u64) -> Option<ShellFailure> {
    let fields: Vec<&str> = value.splitn(5, FIELD_SEPARATOR).collect();
    let [shell @ ("bash" | "zsh" | "fish"), exit_code, time, dir, command] = fields[..] else {
        return None;
    };
    Some(ShellFailure {
        shell: shell.to_owned(),
        command: command.to_owned(),
        dir: dir.to_owned(),
        exit_code: exit_code.parse().ok()?,
        age_seconds: now.saturating_sub(time.parse().ok()?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_may_hold_anything_and_a_damaged_value_is_ignored() {
        let failure = parse("zsh\x1f2\x1f90\x1f/a b\x1fmake\n\x1fx", 100).unwrap();
        assert_eq!((failure.exit_code, failure.age_seconds), (2, 10));
        assert_eq!((&*failure.dir, &*failure.command), ("/a b", "make\n\x1fx"));
        for damaged in ["", "zsh\x1f2", "rm\x1f2\x1f90\x1f/\x1fx", "zsh\x1fx\x1f90\x1f/\x1fx"] {
            assert!(parse(damaged, 100).is_none(), "{damaged:?}");
        }
    }
}
