//! The model that needs no key.

use crate::support::*;

#[test]
fn a_clear_request_runs_its_task_with_the_arguments_that_it_names() {
    let world = World::example();
    world.run(&["trust"]).code(0);
    world
        .run(&["run the ledger integration tests"])
        .code(0)
        .err("Model: builtin")
        .err("ok ledger")
        .out("succeeded");
    world
        .run(&["deploy", "status"])
        .code(0)
        .err("payments: nothing is deployed");
    world.run(&["deploy payments"]).code(77).out("--allow deploy");
    world
        .run(&["--allow", "rollback", "roll back the ledger"])
        .code(1)
        .err("no release to roll back");
}

#[test]
fn a_question_gets_the_command_and_runs_nothing() {
    let world = World::example();
    world
        .write("web/package.json", r#"{"scripts": {"lint": "eslint ."}}"#)
        .run(&["trust"])
        .code(0);
    world
        .run(&["how do I deploy payments?"])
        .code(0)
        .out("devhelp run deploy payments")
        .out("devhelp.toml:20");
    world
        .run(&["--allow", "deploy", "should I deploy"])
        .code(0)
        .out("devhelp run deploy <payments|ledger>");
    world
        .run(&["how do I lint"])
        .code(0)
        .out("cd web && npm run lint")
        .out("web/package.json:1");
    assert!(world.audit_entries("requested").is_empty());
}

#[test]
fn an_unclear_request_runs_nothing() {
    let world = World::example();
    world.write("Makefile", "lint-go:\nlint-js:\n").run(&["trust"]).code(0);
    for (request, shown) in [
        ("deploy the search service", "deploy <payments|ledger>"),
        ("deploy", "gives no service"),
        ("deploy payments and ledger", "nothing ran"),
        ("lint", "lint-js"),
        ("order a pizza", "No task fits"),
    ] {
        world.run(&["--allow", "deploy", request]).code(1).out(shown);
    }
    assert!(world.audit_entries("requested").is_empty());
}

#[test]
fn the_plainest_and_nearest_task_wins() {
    let world = World::new();
    world
        .write("Makefile", "test-api:\ntest:\ntest-e2e:\n")
        .write("web/package.json", r#"{"scripts": {"test": "jest"}}"#);
    world
        .run(&["--dry-run", "run the tests"])
        .code(0)
        .out("Would run: make test\n");
    world
        .run(&["--dry-run", "run the API tests"])
        .code(0)
        .out("Would run: make test-api\n");
    world
        .run(&["--dry-run", "run the web tests"])
        .code(0)
        .out("cd web && npm run test\n");
    world
        .run(&["--dry-run", "./web", "run the tests"])
        .code(0)
        .out("cd web && npm run test\n");
}

#[test]
fn free_parameters_are_filled_from_the_request() {
    let world = World::example();
    world
        .run(&["--dry-run", "tail the logs, 50 lines"])
        .code(0)
        .out("sh scripts/logs.sh 50\n");
    world.run(&["--dry-run", "tail the production logs"]).code(1);
}

#[test]
fn on_a_terminal_an_unclear_match_is_a_pick_list() {
    let world = World::example();
    world
        .write("Makefile", "lint-go:\n\t@echo linted go\nlint-js:\n\t@echo linted js\n")
        .run(&["trust"])
        .code(0);
    let mut picked = world.on_terminal(&["--allow", "lint-js", "lint"]);
    assert_has(&picked.wait_for("Enter for none] "), "2. lint-js");
    picked.press("2\n");
    picked.end().code(0).out("linted js");

    let mut service = world.on_terminal(&["--dry-run", "deploy"]);
    assert_has(&service.wait_for("Enter for none] "), "Which service?");
    service.press("2\n");
    service.end().code(0).out("Would run: sh scripts/release.sh ledger");

    for keys in ["\n", "y\n", "9\n"] {
        let mut near_miss = world.on_terminal(&["--allow", "deploy", "deploy the search service"]);
        near_miss.wait_for("Enter for none] ");
        near_miss.press(keys);
        near_miss.end().code(1).out("Nothing ran");
    }
    assert_eq!(world.audit_entries("started").len(), 1);
}

#[test]
fn docs_and_workflows_lead_to_a_task_and_are_cited() {
    let world = World::new();
    world.write("Makefile", "alpha:\nbeta:\ngamma:\n");
    world.write(
        "CONTRIBUTING.md",
        "# Certificates\r\n\r\nTo rotate them, run:\r\n\r\n```sh\r\nmake beta\r\n```\r\n",
    );
    world.write(
        ".github/workflows/ci.yml",
        "jobs:\n  prices:\n    steps:\n      - name: Refresh the price list\n        run: make gamma\n",
    );
    assert_eq!(world.list(&["tasks", "rotate certificates"])[0]["id"], "beta");
    assert_eq!(world.list(&["tasks", "refresh prices"])[0]["id"], "gamma");
    world
        .run(&["how do I run beta"])
        .code(0)
        .out("Docs: CONTRIBUTING.md:6: Certificates: To rotate them, run");
}

#[test]
fn a_question_about_the_code_gets_passages_with_file_and_line() {
    let world = World::example();
    world.write(
        "docs/flags.md",
        "# Rollouts\n\nSlowly.\n\nFeature flags are read from the settings service.\n",
    );
    world
        .write("src/toggles.rs", "use std;\npub const FEATURE_FLAGS: [&str; 0] = [];\n")
        .write(".env", "FEATURE_FLAGS=hidden\n");
    let answer = world
        .run(&["Where do the feature flags live?"])
        .code(0)
        .out("docs/flags.md:5\n    Feature flags")
        .out("src/toggles.rs:2\n");
    assert_lacks(&answer.stdout, "hidden");
    world.run(&["where is the coffee machine?"]).code(1).out("Nothing here");
}

#[test]
fn words_that_only_resemble_a_task_run_nothing() {
    let world = World::new();
    world.write(
        "Makefile",
        "server: ## Start the server; stop it with Ctrl-C\n\ttrue\ntest: ## Run unit tests, skip the integration ones\n\ttrue\n\
         clean-all:\n\ttrue\nrun:\n\ttrue\n",
    );
    world.write(
        "devhelp.toml",
        r#"
[tasks.logs]
run = ["echo", "{service}"]
access = "read"
params = [{ name = "service" }]

[tasks.copy-db]
run = ["echo", "{source}", "{target}"]
access = "read"
params = [{ name = "source" }, { name = "target" }]

[tasks.restart]
run = ["echo", "{service}"]
access = "read"
params = [{ name = "service", choices = ["payments", "ledger"], default = "payments" }]
"#,
    );
    let near_misses = [
        "stop the server",
        "skip the tests",
        "run the integration tests",
        "stop logs",
        "logs are broken",
        "clean",
        "run everything",
        "copy db to prod from staging",
        "restart all services",
        "just tell me about the server",
    ];
    for request in near_misses {
        assert_ne!(world.run(&["--dry-run", request]).exit_code, 2);
    }
    assert_eq!(world.audit_entries("requested"), [Value::Null; 0]);
    for (request, command) in [
        ("logs for ledger", "echo ledger"),
        ("restart", "echo payments"),
        ("clean everything", "make clean-all"),
    ] {
        let Ended { stdout, stderr, .. } = world.run(&["--dry-run", request]).code(0);
        assert_has(&(stdout + &stderr), command);
    }
    assert_eq!(world.audit_entries("requested").len(), 3);
}
