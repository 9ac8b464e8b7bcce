//! Commands as data: `devhelp argv preview` and `run`.

use crate::support::*;

fn preview(world: &World, command: &Value) -> Ended {
    world.run_with_input(&["argv", "preview", "-"], command.to_string())
}

fn run(world: &World, command: &Value) -> Ended {
    world.run_with_input(&["argv", "run", "-", "--yes"], command.to_string())
}

fn run_json(world: &World, command: &Value) -> Value {
    serde_json::from_str(
        &world
            .run_with_input(&["argv", "run", "-", "--yes", "--json"], command.to_string())
            .stdout,
    )
    .unwrap()
}

fn sh(script: &str) -> Value {
    json!({"shell": {"dialect": "sh", "script": script}})
}

#[test]
fn preview_prints_the_documented_layout() {
    let world = World::new();
    let cwd = world.repo.display();
    let command = json!({"program": "git", "args": ["commit", "-m", "fix quoting bug"], "shell": false});
    let expected = format!(
        "program: git\nargs:\n  [0] \"commit\"\n  [1] \"-m\"\n  [2] \"fix quoting bug\"\ncwd: {cwd}\nshell: false\n"
    );
    assert_eq!(preview(&world, &command).code(0).stdout, expected);

    let command = json!({
        "shell": {"dialect": "bash", "script": "a\nb"},
        "env": {"A": "1", "B": null},
        "stdin": "x",
        "timeoutMs": 5,
    });
    let expected = format!(
        "script: \"a\\nb\"\ncwd: {cwd}\nshell: bash\nenv:\n  A: \"1\"\n  B: null\nstdin: \"x\"\ntimeoutMs: 5\n"
    );
    assert_eq!(preview(&world, &command).code(0).stdout, expected);

    world.write("saved.json", "\u{feff}{\r\n  \"program\": \"true\"\r\n}\r\n\r\n");
    world
        .run(&["argv", "preview", "saved.json"])
        .code(0)
        .out("program: true\n");
}

#[test]
fn an_invalid_command_is_an_error_that_names_the_field() {
    let world = World::new();
    let cases = [
        (json!({}), "`program`, `shell` or `tempScript`"),
        (
            json!({"program": "a", "shell": {"dialect": "sh", "script": ""}}),
            "`program` and `shell`",
        ),
        (json!({"program": "a", "timeout": 1}), "`timeout`"),
        (json!({"program": "a", "args": ["b", 1]}), "`args[1]`"),
        (json!({"program": "a", "args": ["b\0"]}), "`args`"),
        (json!({"program": "a", "shell": true}), "`shell`"),
        (json!({"shell": {"dialect": "zsh", "script": ""}}), "`shell.dialect`"),
        (json!({"program": "a", "cwd": "missing"}), "`cwd`"),
        (
            json!({"tempScript": {"language": "sh", "content": "", "dir": "missing"}}),
            "`tempScript.dir`",
        ),
        (json!(["ls"]), "a JSON object"),
    ];
    for (command, field) in cases {
        preview(&world, &command).code(2).err(field);
        run(&world, &command).code(2).err(field);
    }
}

#[test]
fn arguments_are_never_read_by_a_shell() {
    let world = World::new().on_ask_tier();
    world.write("f", "kept");
    let command = json!({"program": "echo", "args": ["&&", "rm", "f", "$HOME", "*", "`id`"]});
    assert_eq!(run(&world, &command).code(0).stdout, "&& rm f $HOME * `id`\n");
    assert!(world.has("f"));
}

#[test(on = DEFAULT_AND_ASK)]
fn output_passes_through_byte_for_byte(tier: Tier) {
    let world = tier.world();
    let command = sh(r"printf 'a\377\000\033[1m\r'; printf 'e\376' >&2; exit 3");
    assert_eq!(
        run(&world, &command).code(3).raw,
        [b"a\xff\0\x1b[1m\r".to_vec(), b"e\xfe".to_vec()]
    );
    let result = run_json(&world, &command);
    assert_eq!(
        (&result["exitCode"], &result["signal"], &result["timedOut"]),
        (&json!(3), &Value::Null, &json!(false))
    );
    assert_eq!(
        (&result["stderr"], &result["stderrBase64"]),
        (&json!("e\u{fffd}"), &json!("Zf4="))
    );
    assert!(result["durationMs"].is_u64());
    assert_eq!(
        run(&world, &sh("head -c 20000000 /dev/zero")).code(0).raw[0].len(),
        20_000_000
    );
}

#[test(on = DEFAULT_AND_ASK)]
fn a_command_gets_its_directory_environment_and_input(tier: Tier) {
    let mut world = tier.world();
    world.set("KEPT", "kept").set("REMOVED", "here").write("sub/file", "");
    let mut command = sh(r#"echo "$KEPT ${REMOVED-unset} $ADDED ${PWD##*/}"; wc -c"#);
    command["cwd"] = "sub".into();
    command["env"] = json!({"REMOVED": null, "ADDED": "a b"});
    command["stdin"] = "x".repeat(5_000_000).into();
    run(&world, &command)
        .code(0)
        .out("kept unset a b sub\n")
        .out("5000000\n");
}

#[test(on = DEFAULT_AND_ASK)]
fn a_command_has_nothing_to_hang_on(tier: Tier) {
    let world = tier.world();
    world.write("f", "").git(&["add", "f"]);
    let script = "cat; test -t 0 || test -t 1 || echo no-terminal; (: </dev/tty) 2>/dev/null || echo no-tty; \
        git commit || echo no-editor";
    world.write("command.json", sh(script).to_string());
    world
        .on_terminal(&["argv", "run", "command.json", "--yes"])
        .end()
        .code(0)
        .out("no-terminal")
        .out("no-tty")
        .out("no-editor");
}

#[test]
fn a_temporary_script_is_private_and_removed_unless_kept() {
    let world = World::new().on_ask_tier();
    let mut command =
        json!({"tempScript": {"language": "sh", "content": "ls -l \"$0\"; echo \"$1\"", "args": ["a b"]}});
    run(&world, &command).code(0).out("-rw-------").out("a b\n");
    assert_eq!(std::fs::read_dir(world.root.join("tmp")).unwrap().count(), 0);

    world.write("kept/.keep", "");
    command["tempScript"]["keep"] = true.into();
    command["tempScript"]["dir"] = "kept".into();
    run(&world, &command).code(0).err("kept as");
    assert_eq!(std::fs::read_dir(world.repo.join("kept")).unwrap().count(), 2);
}

#[test(on = READ_ONLY)]
fn a_script_that_could_not_be_written_is_not_called_kept(tier: Tier) {
    let world = tier.world();
    world.write("kept/.keep", "");
    let command = json!({"tempScript": {"language": "sh", "content": "true", "keep": true, "dir": "kept"}});
    assert_lacks(&run(&world, &command).code(126).stderr, "kept as");
}

#[test]
fn each_way_to_end_has_its_exit_code() {
    let world = World::new().on_ask_tier();
    run(&world, &json!({"program": "no-such-program"}))
        .code(127)
        .err("`no-such-program` was not found");
    run(&world, &sh("kill -TERM $$")).code(143);
    assert_eq!(run_json(&world, &sh("kill -KILL $$"))["signal"], "SIGKILL");
    world
        .run_with_input(&["argv", "run", "-"], sh("touch ran").to_string())
        .code(77);
    assert!(!world.has("ran"));

    let slow = json!({"program": "sleep", "args": [world.unique_seconds()], "timeoutMs": 50});
    run(&world, &slow).code(124).err("timed out");
    assert_eq!(run_json(&world, &slow)["timedOut"], true);
    assert_eq!(count_processes(&format!("sleep {}", world.unique_seconds())), 0);
}

#[test(on = DEFAULT_AND_ASK)]
fn a_process_left_in_the_background_is_stopped_and_reported(tier: Tier) {
    let world = tier.world();
    let sleep = format!("sleep {}", world.unique_seconds());
    run(&world, &sh(&format!("{sleep} &")))
        .code(0)
        .err("left processes in the background");
    assert_eq!(count_processes(&sleep), 0);
}
