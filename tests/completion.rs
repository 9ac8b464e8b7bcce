//! Completions in real shells, and the manual pages.

use crate::support::*;

fn world_with_ids() -> World {
    let world = World::example();
    world.write(
        "web/package.json",
        r#"{"scripts": {"test:unit": "true", "a$(touch ran)": "true"}}"#,
    );
    world.run(&["--session", "monday", "how do I deploy payments"]).code(0);
    world
}

fn completes_in(shell: &str, arguments: &[&str], set_up: &str) {
    let world = world_with_ids();
    let mut command = world.shell(shell, arguments);
    command.env("TERM", "xterm");
    let mut terminal = Running::on_terminal(command, 200);
    terminal.press(&format!("{set_up}; echo rea''dy\r")).wait_for("ready");
    let cases = [
        ("run --dry-run rollb\tled\t", "Would run: sh scripts/revert.sh ledger"),
        ("run --dry-run web:test:u\t", "Would run: cd web && npm run test:unit"),
        ("run --dry-run web:a\t", "npm run 'a$(touch ran)'"),
        ("sessions sh\tmon\t", "> how do I deploy payments"),
        ("-C serv\t tasks --js\t", r#""id":"deploy""#),
    ];
    for (typed, shown) in cases {
        terminal.press(&format!("devhelp {typed}\r")).wait_for(shown);
        terminal.press("echo rea''dy\r").wait_for("ready");
    }
    assert!(!world.has("ran"));
}

#[test]
fn bash_knows_tasks_choices_and_sessions() {
    completes_in("bash", &["--norc"], r#"eval "$(devhelp completions bash)""#);
}

#[test(ignore = "needs zsh")]
fn zsh_knows_tasks_choices_and_sessions() {
    completes_in(
        "zsh",
        &["-f"],
        "autoload compinit; compinit -u; source <(devhelp completions zsh)",
    );
}

#[test(ignore = "needs fish")]
fn fish_knows_tasks_choices_and_sessions() {
    completes_in("fish", &["--no-config"], "devhelp completions fish | source");
}

#[test]
fn every_command_has_a_manual_page() {
    let world = World::new();
    world
        .run(&["man"])
        .code(0)
        .out(".TH devhelp 1")
        .out("how do I deploy payments");
    world.run(&["man", "--out", "pages"]).code(0);
    assert_has(&world.read("pages/devhelp-run.1"), "devhelp run deploy payments");
    assert!(world.has("pages/devhelp-sessions-export.1"));
}
