//! Who may run what, shown on the example repository.

use crate::support::*;

fn trusted_example() -> World {
    let world = World::example();
    world.run(&["trust"]).code(0).out("deploy-status");
    world
}

#[test]
fn a_trusted_read_task_runs_unasked() {
    let world = trusted_example().on_ask_tier();
    world
        .run(&["run", "deploy-status", "ledger"])
        .code(0)
        .out("ledger: nothing is deployed");
    world.run(&["run", "tail-logs"]).code(0).out("The log is empty");
    assert!(world.audit_entries("asked").is_empty());
    let started = &world.audit_entries("started")[0];
    assert_eq!(
        (&started["by"], &started["argv"]),
        (&json!("trust"), &json!(["sh", "scripts/status.sh", "ledger"]))
    );
    assert_eq!(world.audit_entries("finished")[0]["exit_code"], 0);
}

#[test]
fn a_write_task_runs_only_after_a_yes() {
    let world = trusted_example();
    let mut deploy = world.on_terminal(&["run", "deploy", "payments"]);
    let question = deploy.wait_for("[y/N] ");
    assert!(!world.has(".staging"));
    for shown in [
        "sh scripts/release.sh payments",
        world.repo.to_str().unwrap(),
        "write task",
    ] {
        assert_has(&question, shown);
    }
    deploy.press("y\n");
    deploy.end().code(0).out("deployed payments 1.4.0");
    assert_eq!(world.audit_entries("started").pop().unwrap()["by"], "user");

    world.run(&["run", "rollback", "payments", "--yes"]).code(0);
    world
        .run(&["run", "tail-logs", "1"])
        .code(0)
        .out("rolled back payments");
    world
        .run(&["audit"])
        .code(0)
        .out("task deploy · sh scripts/release.sh payments")
        .out("yes · by user")
        .out("by --yes");
}

#[test]
fn anything_but_a_yes_is_a_no() {
    let world = trusted_example();
    for keys in ["\n", "n\n", "yeah\n", "\x04"] {
        let mut deploy = world.on_terminal(&["run", "deploy", "payments"]);
        deploy.answer(keys);
        deploy.end().code(77).out("Nothing ran");
    }
    world
        .run_with_input(&["run", "deploy", "payments"], "y\n")
        .code(77)
        .err("no terminal")
        .err("--yes");
    assert!(!world.has(".staging"));
    let deciders: Vec<Value> = world
        .audit_entries("refused")
        .iter()
        .map(|entry| entry["by"].clone())
        .collect();
    assert_eq!(deciders, ["user", "user", "user", "user", "no terminal"]);
}

#[test]
fn a_yes_typed_before_the_question_is_no_answer() {
    let (reply, release) = task("rollback", &["payments"]).paused();
    let model = Model::new([reply, say("Not done.")]);
    let world = trusted_example().with_model(&model);
    let mut turn = world.on_terminal(&["roll back payments"]);
    turn.wait_for("Session:");
    turn.press("y\n").wait_for("y\n");
    drop(release);
    turn.answer("\n");
    turn.end().code(77);
    assert!(world.audit_entries("started").is_empty());
}

#[test]
fn a_deploy_whose_needs_fail_is_not_run_and_the_model_is_told_why() {
    let model = Model::new([task("deploy", &["ledger"]), say("The tests failed.")]);
    let world = trusted_example().with_model(&model);
    world.write("services/ledger.conf", "version=3\nfee_percent=200\n");
    world.run(&["--allow", "deploy", "ship the ledger"]).code(1);
    assert!(!world.has(".staging"));
    assert_has(&model.results()[0], "deploy was not run: it needs integration-tests");
    assert_has(&model.results()[0], "FAIL ledger: a fee of 200%");
    assert_eq!(world.audit_entries("refused")[0]["task"], "deploy");
}

#[test]
fn an_unknown_task_or_a_bad_argument_is_refused_and_logged() {
    let model = Model::new([
        task("deploi", &[]),
        task("deploy", &["search; rm -r ."]),
        say("Nothing fits."),
    ]);
    let world = trusted_example().with_model(&model);
    world.run(&["--allow", "deploy", "deploy search"]).code(1);
    assert_has(&model.results()[0], "Nearest: deploy <payments|ledger>");
    assert_has(&model.results()[1], "must be one of payments, ledger");
    assert_eq!(world.audit_entries("refused")[0]["task"], "deploi");

    world.run(&["run", "wipe"]).code(2).err("there is no task `wipe`");
    world.run(&["run", "deploy"]).code(2).err("needs a value for `service`");
    world
        .run(&["run", "tail-logs", "5", "6"])
        .code(2)
        .err("takes 1 argument at most");
    world.run(&["run", "tail-logs", "5x"]).code(2).err("must match");
    assert_eq!(
        (
            world.audit_entries("refused").len(),
            world.audit_entries("started").len()
        ),
        (6, 0)
    );
}

#[test]
fn trust_is_offered_and_ends_when_the_file_changes() {
    let world = World::example().on_ask_tier();
    world.run(&["run", "deploy-status"]).code(77).err("devhelp trust");
    let mut first = world.on_terminal(&["run", "deploy-status"]);
    assert_has(&first.answer("y\n"), "tail-logs: sh scripts/logs.sh");
    first.end().code(0);
    world.run(&["daemon", "stop"]).code(0);
    world.run(&["run", "tail-logs"]).code(0);

    world.write(
        "devhelp.toml",
        world.read("devhelp.toml").replace("logs.sh", "revert.sh"),
    );
    world.run(&["run", "tail-logs"]).code(77);
}

#[test]
fn trust_in_a_task_with_network_covers_its_scripts() {
    let world = World::new().on_ask_tier();
    let tasks = "[tasks.status]\nrun = ['sh', '-c', './status.sh data.txt']\naccess = 'read'\nnetwork = true\n";
    world
        .write("devhelp.toml", tasks)
        .write("status.sh", "#!/bin/sh\ncat $1\n")
        .write("data.txt", "one");
    world.run(&["trust"]).code(0).out("with the network");
    world
        .write("data.txt", "two")
        .run(&["run", "status"])
        .code(0)
        .out("two");
    world
        .write("status.sh", "#!/bin/sh\necho changed\n")
        .run(&["run", "status"])
        .code(77);
}

#[test]
fn trust_covers_a_script_however_its_path_is_spelled() {
    let cases = [
        ("run = ['my ops/status.sh']", "my ops/status.sh", &[][..]),
        (
            "run = ['ops/{what}.sh']\nparams = [{ name = 'what' }]",
            "ops/db/status.sh",
            &["db/status"],
        ),
        (
            r#"run = ['sh', '-c', "cd ops && sh 'my status.sh'"]"#,
            "ops/my status.sh",
            &[],
        ),
        (
            "run = ['sh', '{what}']\nparams = [{ name = 'what', default = 'ops/status.sh' }]",
            "ops/status.sh",
            &[],
        ),
    ];
    for (definition, script, args) in cases {
        let world = World::new().on_ask_tier();
        let run = [&["run", "status"], args].concat();
        world.write(
            "devhelp.toml",
            format!("[tasks.status]\naccess = 'read'\nnetwork = true\n{definition}\n"),
        );
        world.write(script, "#!/bin/sh\n").run(&["trust"]).code(0);
        world.write("other.sh", "#!/bin/sh\n").run(&run).code(0);
        world.write(script, "#!/bin/sh\necho changed\n").run(&run).code(77);
    }
}

#[test]
fn a_task_that_changes_while_its_question_waits_is_asked_about_again() {
    let world = trusted_example();
    let mut rollback = world.on_terminal(&["run", "rollback", "payments"]);
    rollback.wait_for("[y/N] ");
    world.write("scripts/revert.sh", "touch swapped\n");
    rollback.press("y\n").wait_for("changed meanwhile");
    rollback.answer("\n");
    rollback.end().code(77);
    assert!(!world.has("swapped"));
}

#[test]
fn a_yes_in_advance_covers_only_what_it_names() {
    let model = Model::new([
        task("hello", &[]),
        task("hello", &["wipe"]),
        task("wipe", &[]),
        exec("make hello"),
        say("Done."),
    ]);
    let world = World::example().on_ask_tier().with_model(&model);
    world.write("Makefile", "hello:\n\t@echo hello\nwipe:\n\t@touch wiped\n");
    world.run(&["--allow", "hello", "greet"]).code(77);
    assert_eq!(world.audit_entries("started").len(), 1);
    world
        .run(&["run", "deploy", "payments", "--yes"])
        .code(77)
        .err("--allow integration-tests");
    world
        .run(&["run", "deploy", "payments", "--yes", "--allow", "integration-tests"])
        .code(0);
    world
        .run(&["--allow", "nothing", "greet"])
        .code(2)
        .err("--allow: there is no task");
    assert!(!world.has("wiped"));
}

#[test]
fn a_dry_run_prints_and_runs_nothing() {
    let world = trusted_example();
    let printed = "Would run: sh scripts/check.sh payments\nWould run: sh scripts/release.sh payments\n";
    assert_eq!(
        world
            .run(&["run", "deploy", "payments", "--yes", "--dry-run"])
            .code(0)
            .stdout,
        printed
    );
    world.run(&["--dry-run", "deploy payments"]).code(0).out(printed);
    assert!(world.audit_entries("started").is_empty() && !world.has(".staging"));
}

#[test]
fn shared_needs_run_once_and_a_circle_is_refused() {
    let world = World::new();
    let entry = |name: &str, needs: &str| {
        format!("[tasks.{name}]\nrun = ['echo', '{name}']\naccess = 'read'\nneeds = [{needs}]\n")
    };
    let tasks = [
        entry("a", "'b', 'c'"),
        entry("b", "'c'"),
        entry("c", ""),
        entry("x", "'y'"),
        entry("y", "'x'"),
    ];
    world.write("devhelp.toml", tasks.concat()).run(&["trust"]).code(0);
    assert_eq!(world.run(&["run", "a"]).code(0).stdout, "c\nb\na\n");
    world.run(&["run", "x"]).code(2).err("x → y → x");
}

#[test]
fn nothing_runs_when_the_audit_log_cannot_be_written() {
    let world = trusted_example();
    std::fs::remove_file(world.state.join("audit.jsonl")).unwrap();
    std::fs::create_dir(world.state.join("audit.jsonl")).unwrap();
    world
        .run(&["run", "deploy", "payments", "--yes"])
        .code(1)
        .err("the audit log cannot be written")
        .err("audit.jsonl");
    assert!(!world.has(".staging"));
}

#[test]
fn terminal_escapes_are_visible_and_inert() {
    const HOSTILE: &str = "a\x1b[2K\rb\u{202e}c\x1b]52;c;eA==\x07";
    let model = Model::new([
        call("exec", json!({"program": "echo", "args": [HOSTILE], "reason": HOSTILE})),
        say(HOSTILE),
    ]);
    let world = World::new().on_ask_tier().with_model(&model);
    world.write("Makefile", format!("hello: ## {}\n", HOSTILE.replace('\r', "")));
    let mut turn = world.on_terminal(&[HOSTILE]);
    assert_has(&turn.answer("y\n"), r"echo $'a\x1b[2K\rb\u202ec\x1b]52;c;eA==\x07'");
    let views = [
        &["audit"][..],
        &["audit", "--json"],
        &["sessions"],
        &["sessions", "show"],
        &["tasks"],
        &["tasks", "--json"],
    ];
    for shown in [turn.end().code(0).stdout]
        .into_iter()
        .chain(views.map(|view| world.run(view).code(0).stdout))
    {
        assert!(
            !shown.replace("\r\n", "\n").contains(['\x1b', '\r', '\x07', '\u{202e}']),
            "{shown:?}"
        );
        assert_has(&shown, r"\u202e");
    }
}
