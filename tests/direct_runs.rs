//! `exec`, a task's help and parameters, and how little a run says on a terminal.

use crate::support::*;

const TASKS: &str = r#"
[tasks.ship]
description = "Ship a build"
run = ["echo", "ship", "{service}", "{version}", "{region}"]
access = "read"
needs = ["check"]
params = [
  { name = "service", choices = ["payments", "ledger"] },
  { name = "version" },
  { name = "region", pattern = "[a-z]+", default = "eu" },
]

[tasks.check]
run = ["echo", "check", "{version}"]
access = "read"
params = [{ name = "version" }]

[tasks.pods]
run = ["echo", "pods", "{app}"]
access = "read"
params = [{ name = "app", pattern = "app=[a-z]+" }]
"#;

fn world_with_tasks() -> World {
    let world = World::new();
    world.write("devhelp.toml", TASKS).run(&["trust"]).code(0);
    world
}

#[test(on = REHEARSAL)]
fn exec_rehearses_any_command(tier: Tier) {
    let world = tier.world();
    world.write("notes.txt", "mine\n").commit();
    assert_eq!(
        world.run(&["exec", "--", "echo", "$HOME", "--yes"]).code(0).stdout,
        "$HOME --yes\n"
    );
    world.run(&["exec", "sh", "-c", "exit 3"]).code(3);
    world.run(&["exec"]).code(2);
    world
        .run(&["--dry-run", "exec", "--", "rm", "notes.txt"])
        .code(0)
        .out("Would run: rm notes.txt");
    world.run(&["exec", "--", "rm", "notes.txt"]).code(77).err("--yes");
    assert!(world.has("notes.txt"));
    world.run(&["exec", "--yes", "--", "rm", "notes.txt"]).code(0);
    assert!(!world.has("notes.txt"));
    assert!(world.list(&["sessions"]).is_empty());
}

#[test]
fn a_tasks_help_describes_it_and_runs_nothing() {
    let world = world_with_tasks();
    world.write(
        "Makefile",
        "lint: fmt ## Check the style\n\truff check .\nfmt:\n\ttrue\n",
    );
    world
        .run(&["run", "ship", "--help"])
        .code(0)
        .out("Ship a build\n\nUsage: devhelp run ship <payments|ledger> <version> [region]\n")
        .out("one of payments, ledger (required)")
        .out("matches [a-z]+ (default: eu)")
        .out("Source: devhelp.toml:2\nNeeds: check\nCommand: echo ship");
    world
        .run(&["run", "lint", "-h"])
        .code(0)
        .out("Needs: fmt")
        .out("ruff check .");
    world.run(&["run", "shop", "--help"]).code(2).err("Nearest: ship");
    world
        .run(&["run", "--help"])
        .code(0)
        .out("Usage: devhelp run")
        .out("--dry-run");
    assert!(world.audit_entries("requested").is_empty());
    world
        .run(&["--dry-run", "run", "lint", "--", "--help"])
        .code(0)
        .out("make lint --help");
}

#[test]
fn parameters_go_by_name_in_any_order() {
    let world = world_with_tasks();
    for (args, printed) in [
        ("ship version=2 service=ledger", "check 2\nship ledger 2 eu\n"),
        ("ship region=us ledger 2", "check 2\nship ledger 2 us\n"),
        ("ship 2 service=ledger", "check 2\nship ledger 2 eu\n"),
        ("ship ledger tag=2", "check tag=2\nship ledger tag=2 eu\n"),
        (
            "ship ledger version=version=2",
            "check version=2\nship ledger version=2 eu\n",
        ),
        ("pods app=web", "pods app=web\n"),
    ] {
        let argv: Vec<&str> = ["run"].into_iter().chain(args.split(' ')).collect();
        assert_eq!(world.run(&argv).code(0).stdout, printed, "{args}");
    }
    world
        .run(&["run", "ship", "version=1", "version=2"])
        .code(2)
        .err("given twice");
    world
        .run(&["run", "ship", "service=search", "2"])
        .code(2)
        .err("must be one of");
    world
        .run(&["run", "ship", "version=2"])
        .code(2)
        .err("needs a value for `service`");
    world
        .run(&["--complete", "devhelp", "run", "ship", "version=2", "se"])
        .out("service=ledger");
}

#[test]
fn on_a_terminal_a_missing_parameter_is_asked_for() {
    let world = world_with_tasks();
    let mut run = world.on_terminal(&["run", "ship"]);
    assert_has(&run.wait_for("Enter for none] "), "2. ledger");
    run.press("2\n");
    assert_has(&run.wait_for("type it, or Enter for none] "), "Which version?");
    run.press("two words\n");
    assert_has(&run.wait_for("Enter for none] "), "must be a plain word");
    run.press("7\n");
    run.end().code(0).out("ship ledger 7 eu");

    let mut unanswered = world.on_terminal(&["run", "check"]);
    unanswered.wait_for("Enter for none] ");
    unanswered.press("\n");
    unanswered.end().code(2).out("needs a value for `version`");
}

#[test(on = REHEARSAL)]
fn on_a_terminal_a_run_is_its_command_its_output_and_one_closing_line(tier: Tier) {
    let mut world = tier.world();
    world.write("Makefile", "test:\n\t@echo fine\nlint:\n\t@false\n");
    let cases: [(&[&str], usize, &str); 5] = [
        (&["run the tests"], 4, "· succeeded in"),
        (&["lint"], 4, "· failed with exit code 2"),
        (&["run", "test"], 3, "· succeeded in"),
        (&["run", "lint"], 3, "· failed with exit code 2"),
        (&["exec", "--", "echo", "fine"], 3, "· succeeded in"),
    ];
    world.set("NO_COLOR", "1");
    for (args, line_count, closing) in cases {
        let shown = world.in_window(80, args).end().stdout;
        let lines: Vec<&str> = shown.lines().collect();
        assert_eq!(lines.len(), line_count, "{shown}");
        assert_has(lines[line_count - 1], closing);
    }
    world
        .run(&["lint"])
        .code(1)
        .err("Sandbox: ")
        .err("Did not pass: lint")
        .out("`make lint` failed");
}

#[test(on = CONFINING_TIERS)]
fn a_tasks_escapes_are_removed_in_a_turn_and_in_a_jobs_log(tier: Tier) {
    let world = tier.world();
    world.write(
        "Makefile",
        "test:\n\t@printf '\\033]0;title\\007\\033[2A\\033[32m4 passed\\033[0m in all\\n'\n",
    );
    let piped = world.run(&["run the tests"]).code(0).stderr;
    let on_terminal = world.on_terminal(&["run the tests"]).end().code(0).stdout;
    let exported = world.run(&["sessions", "export"]).code(0).stdout;
    world.run(&["run", "test", "--background"]).code(0);
    let log = world.run(&["jobs", "logs", "-f"]).code(0).stdout;
    for shown in [piped, on_terminal, exported, log] {
        assert_has(&shown, "4 passed in all");
        for unwanted in ["\x1b", r"\x1b", "title"] {
            assert_lacks(&shown, unwanted);
        }
    }
}

#[test(on = CONFINING_TIERS)]
fn piped_input_is_never_dropped_in_silence(tier: Tier) {
    const NOTE: &str = "gets no piped input";
    let world = tier.world();
    let args = ["exec", "--", "cat"];
    world.run_with_input(&args, "early").code(0).err(NOTE);
    assert_lacks(&world.run(&args).code(0).stderr, NOTE);

    // The writer has yet to write.
    let (reader, _writer) = std::io::pipe().unwrap();
    let output = world.command(&args).stdin(reader).output().unwrap();
    assert_has(&String::from_utf8_lossy(&output.stderr), NOTE);
}
