//! `shell-init` in real shells, and the replay of the command that it remembers.

use std::time::SystemTime;

use super::{WHY, own_port, write_shop};
use crate::support::*;

struct Shell(Running);

impl Shell {
    fn start(world: &World, name: &str, arguments: &[&str]) -> Self {
        let mut command = world.shell(name, arguments);
        command.env("TERM", "xterm");
        Self(Running::on_terminal(command, 200))
    }

    /// Types a line, and returns what is shown up to the next prompt's hook, which prints the exit code.
    #[track_caller]
    fn enter(&mut self, line: &str, exit_code: i32) -> String {
        self.0.press(&format!("{line}\r"));
        let shown = self.0.wait_for("<code ") + &self.0.wait_for(">");
        assert!(shown.ends_with(&format!("<code {exit_code}>")), "{line}:\n{shown}");
        shown
    }
}

/// `set_up` installs a prompt hook of the user's own, and then devhelp's twice.
fn remembers_in(tier: Tier, name: &str, arguments: &[&str], set_up: &str) {
    let world = tier.world();
    write_shop(&world);
    world.write("sub/run.sh", "#!/bin/sh\necho ran >> ../log\nshop-runner\n");
    let mut shell = Shell::start(&world, name, arguments);
    shell.enter(set_up, 0);
    assert_has(&shell.enter("devhelp why", 1), "No failed command is known");

    shell.enter("cd sub && ./run.sh", 127);
    shell.enter("env > ../seen; cd ..", 0);
    // Neither a failure of devhelp itself nor a question replaces what is remembered.
    shell.enter("NO_COLOR=1 devhelp tasks --no-such-option", 2);
    for _ in 0..2 {
        let shown = shell.enter("devhelp why", 0);
        assert_has(&shown, "`cd sub && ./run.sh` failed in your shell with exit code 127");
        // The read-only tier stops the write, and the script goes on.
        assert_has(&shown, "Next: `devhelp run install`");
    }
    assert_eq!(world.read("log"), "ran\n");
    assert_lacks(&world.read("seen"), "run.sh");
    assert_lacks(&shell.enter("devhelp exec -- env", 0), "DEVHELP_SHELL_FAILURE");

    shell.enter(" false private", 1);
    assert_has(&shell.enter("devhelp why", 1), "No failed command is known");

    shell.enter("true made.txt", 0);
    shell.enter(" true | false", 1);
    assert_has(&shell.enter("devhelp why", 1), "No failed command is known");

    // The first line comes later than devhelp waits for a pipe that nobody typed.
    let piped = shell.enter("sh -c 'sleep 2.5; make test' 2>&1 | devhelp", 0);
    assert_has(&piped, "Next: `devhelp run install`");
}

#[test(on = REHEARSAL)]
fn bash_remembers_its_last_failure(tier: Tier) {
    let set_up = r#"HISTCONTROL=ignoreboth; PROMPT_COMMAND='printf "<%s %s>" code $?'; for _ in 1 2; do eval "$(devhelp shell-init bash)"; done"#;
    remembers_in(tier, "bash", &["--norc"], set_up);
}

#[test(on = REHEARSAL, ignore = "needs zsh")]
fn zsh_remembers_its_last_failure(tier: Tier) {
    let set_up = r#"for i in 1 2; do eval "$(devhelp shell-init zsh)"; done; mine() { printf "<%s %s>" code $?; }; precmd_functions+=(mine)"#;
    remembers_in(tier, "zsh", &["-f"], set_up);
}

#[test(on = REHEARSAL, ignore = "needs fish")]
fn fish_remembers_its_last_failure(tier: Tier) {
    let set_up = r#"for i in 1 2; devhelp shell-init fish | source; end; function mine -e fish_postexec; printf "<%s %s>" code $status; end"#;
    remembers_in(tier, "fish", &["--no-config"], set_up);
}

/// Does what the hook does, for a command that has just failed in `dir`.
fn remember(world: &mut World, dir: &str, command: &str, exit_code: i32) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let dir = world.repo.join(dir);
    let value = format!("bash\x1f{exit_code}\x1f{now}\x1f{}\x1f{command}", dir.display());
    world.set("DEVHELP_SHELL_FAILURE", value);
}

#[test(on = CONFINING_TIERS)]
fn a_replay_keeps_nothing_and_gets_no_more_access(tier: Tier) {
    let mut world = tier.world();
    world.write("notes", "mine\n").write(".gitignore", "build\n").commit();
    world.write("build/old", "");
    let before = snapshot(&world.repo);
    remember(&mut world, ".", "rm notes build/old; touch new build/new; exit 3", 3);
    let shown = world.on_terminal(&["--allow-changes", WHY]).end().stdout;
    assert_has(&shown, "failed with exit code 3 after");
    assert_eq!(snapshot(&world.repo), before);

    let listener = Listener::new();
    remember(&mut world, ".", &listener.connect_command(), 1);
    let shown = world.on_terminal(&[WHY]).end().code(1).stdout;
    assert_has(&shown, "it tried to reach the network, so this run does not show why");
    assert_eq!(listener.new_connections(), 0);
    assert_eq!(world.audit_entries("started").len(), 2);
}

#[test]
fn with_no_sandbox_or_outside_the_workspace_nothing_is_replayed() {
    let mut world = World::new().on_ask_tier();
    remember(&mut world, ".", "touch ran; false", 1);
    world.run(&[WHY]).code(1).out("`(touch ran; false) 2>&1 | devhelp`");
    remember(&mut world, "..", "touch ran; false", 1);
    world.run(&[WHY]).code(1).out("outside this workspace");
    assert!(world.audit_entries("requested").is_empty());
}

#[test(on = REHEARSAL)]
fn a_replay_that_ends_differently_claims_no_cause(tier: Tier) {
    let mut world = tier.world();
    for (command, expected) in [
        ("true", "It passed this time"),
        ("my_function", "aliases and functions"),
        ("exit 4", "This time it failed with exit code 4"),
    ] {
        remember(&mut world, ".", command, 1);
        assert_lacks(&world.run(&[WHY]).code(1).out(expected).stdout, "not installed");
    }
    world
        .run(&["--dry-run", WHY])
        .code(0)
        .out("Would run: bash -c 'exit 4'");
}

#[test(on = REHEARSAL)]
fn a_server_that_starts_only_in_the_sandbox_lost_its_port(tier: Tier) {
    let mut world = tier.world();
    let (_running, port) = own_port();
    remember(
        &mut world,
        ".",
        &format!("echo Listening on localhost:{port}; sleep 300"),
        1,
    );
    world.run(&[WHY]).code(0).out(&format!("Port {port} is in use"));
}

#[test(on = REHEARSAL)]
fn a_password_in_the_failed_command_is_not_stored(tier: Tier) {
    let mut world = tier.world();
    for command in [
        "false mysql -uroot -pfakeTulipWord app",
        "PGPASSWORD=fakeTulipWord false",
        "false login --password fakeTulipWord",
        "false curl -u admin:fakeTulipWord",
    ] {
        remember(&mut world, ".", command, 1);
        world.run(&[WHY]).out("It failed again");
        assert!(!world.stored_text().contains("fakeTulipWord"), "{command}");
    }
}
