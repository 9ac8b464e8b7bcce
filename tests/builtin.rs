//! The model that needs no key.

use crate::support::*;

#[test]
fn a_clear_request_runs_its_task_with_the_arguments_that_it_names() {
    let world = World::example();
    world.run(&["trust"]).code(0);
    world.run(&["run the ledger integration tests"]).code(0).err("Model: builtin").err("ok ledger").out("succeeded");
    world.run(&["deploy", "status"]).code(0).err("payments: nothing is deployed");
    world.run(&["deploy payments"]).code(77).out("--allow deploy");
    world.run(&["--allow", "rollback", "roll back the ledger"]).code(1).err("no release to roll back");
}

#[test]
fn a_question_gets_the_command_and_runs_nothing() {
    let world = World::example();
    world.write("web/package.json", r#"{"scripts": {"lint": "eslint ."}}"#).run(&["trust"]).code(0);
    world.run(&["how do I deploy payments?"]).code(0).out("devhelp run deploy payments").out("devhelp.toml:20");
    world.run(&["--allow", "deploy", "should I deploy"]).code(0).out("devhelp run deploy <payments|ledger>");
    world.run(&["how do I lint"]).code(0).out("cd web && npm run lint").out("web/package.json:1");
    assert!(world.audited("requested").is_empty());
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
    assert!(world.audited("requested").is_empty());
}

#[test]
fn the_plainest_and_nearest_task_wins() {
    let world = World::new();
    world
        .write("Makefile", "test-api:\ntest:\ntest-e2e:\n")
        .write("web/package.json", r#"{"scripts": {"test": "jest"}}"#);
    world.run(&["--dry-run", "run the tests"]).code(0).out("Would run: make test\n");
    world.run(&["--dry-run", "run the API tests"]).code(0).out("Would run: make test-api\n");
    world.run(&["--dry-run", "run the web tests"]).code(0).out("cd web && npm run test\n");
    world.run(&["--dry-run", "./web", "run the tests"]).code(0).out("cd web && npm run test\n");
}
