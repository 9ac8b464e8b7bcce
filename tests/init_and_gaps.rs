//! `devhelp init`, `devhelp audit gaps` and the schema of `devhelp.toml`.

use crate::support::*;

#[test]
fn init_drafts_a_file_that_works_and_never_overwrites_one() {
    let world = World::new();
    world
        .write(
            "Makefile",
            "test: ## Check \"it\" \\ all\n\t@echo tested\nship:\n\tkubectl apply\n",
        )
        .write("package.json", r#"{"scripts": {"db:seed": "x"}}"#);
    world.run(&["init"]).code(0).out("3 tasks");
    let draft = world.read("devhelp.toml");
    assert_has(&draft, "run = [\"make\", \"ship\"]\naccess = \"write\"");
    world.run(&["trust"]).code(0);
    world.run(&["run", "test"]).code(0).out("tested");
    world.run(&["init"]).code(2).err("there already");
    assert_eq!(world.read("devhelp.toml"), draft);
}

#[test]
fn gaps_are_grouped_by_frequency_and_close_when_pasted() {
    let model = Model::new([
        exec("echo hi"),
        exec("echo hi"),
        exec("echo once"),
        task("flush-cache", &[]),
        say("Done."),
    ]);
    let world = World::new().on_ask_tier().with_model(&model);
    for request in [
        "restart the workers",
        "Restart workers please",
        "please restart the worker",
    ] {
        world.run(&["--model", "builtin", request]).code(1);
    }
    let mut turn = world.on_terminal(&["greet"]);
    for _ in 0..3 {
        turn.answer("y\n");
    }
    turn.end();
    let gaps: Vec<String> = world
        .list(&["audit", "gaps"])
        .iter()
        .map(|gap| format!("{} {} {}", gap["kind"], gap["count"], gap["request"]))
        .collect();
    assert_eq!(
        gaps,
        [
            r#""unmatched" 3 "restart the workers""#,
            r#""approved" 2 "bash -c 'echo hi'""#,
            r#""refused" 1 "flush-cache""#
        ]
    );

    world.write("devhelp.toml", world.run(&["audit", "gaps"]).code(0).stdout);
    world.run(&["run", "echo-hi", "--yes"]).code(0).out("hi");
    assert!(world.list(&["audit", "gaps"]).is_empty());
}

#[test]
fn the_schema_lists_exactly_the_fields_that_are_read() {
    let schema: Value = serde_json::from_str(include_str!("../docs/devhelp.schema.json")).unwrap();
    let world = World::new();
    let cases = [
        ("x = 1", &schema),
        ("tasks.a.x = 1", &schema["$defs"]["task"]),
        ("tasks.a.params = [{ x = 1 }]", &schema["$defs"]["param"]),
    ];
    for (file, part) in cases {
        let error = world.write("devhelp.toml", file).run(&["tasks"]).stderr;
        let accepted: Vec<&str> = error.lines().next().unwrap().split('`').skip(3).step_by(2).collect();
        assert_eq!(
            accepted,
            part["properties"].as_object().unwrap().keys().collect::<Vec<_>>()
        );
    }
}

#[test]
fn init_prefers_the_teams_script_to_a_tools_own_command() {
    let world = World::new();
    world
        .write("pytest.ini", "")
        .write("scripts/test", "#!/bin/sh\npytest --cov\n")
        .run(&["init"])
        .code(0);
    world.run(&["--dry-run", "run the tests"]).code(0).out("scripts/test");
}
