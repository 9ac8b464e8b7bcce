//! Input past a limit is refused, and the daemon goes on. Both binaries run under a cap on their memory.

use crate::support::*;

fn capped(world: &World, line: &str) -> Ended {
    let cap = if cfg!(target_os = "linux") {
        "ulimit -d 600000; "
    } else {
        ""
    };
    run_to_end(world.shell("bash", &["-c", &format!("{cap}{line}")]))
}

#[test]
fn endless_input_is_refused() {
    let world = World::new();
    capped(&world, "yes | devhelp explain").code(2).err("limit of 4 MiB");
    capped(&world, "devhelp argv run /dev/zero")
        .code(2)
        .err("limit of 8 MiB");
    world.write(
        "../wide.json",
        json!({"program": "true", "args": vec!["a"; 100_001]}).to_string(),
    );
    capped(&world, "devhelp argv run ../wide.json")
        .code(2)
        .err("limit of 100,000 arguments");
    for file in ["Makefile", "devhelp.toml", "AGENTS.md", "../state/config.toml"] {
        world.write(file, "");
        std::fs::File::options()
            .write(true)
            .open(world.repo.join(file))
            .unwrap()
            .set_len(2 << 30)
            .unwrap();
        capped(&world, "devhelp hello").err("limit of");
        world.write(file, "");
    }
}

#[test]
fn what_is_over_grpcs_usual_4_mb_and_under_our_limits_passes() {
    let model = Model::new([say(&"x".repeat(5 << 20))]);
    let world = World::new().with_model(&model);
    world.write(
        "../big.json",
        json!({"program": "cat", "stdin": "x".repeat(6 << 20)}).to_string(),
    );
    assert_eq!(
        capped(&world, "devhelp argv run ../big.json --yes")
            .code(0)
            .stdout
            .len(),
        6 << 20
    );
    assert!(
        capped(&world, "yes | head -c 4190000 | devhelp explain")
            .code(0)
            .stdout
            .len()
            > 5 << 20
    );
    assert!(capped(&world, "devhelp sessions show").code(0).stdout.len() > 5 << 20);
}

#[test]
fn deep_nesting_costs_only_its_own_file() {
    let deep = |open: &str, close: &str| open.repeat(100_000) + &close.repeat(100_000);
    let files = [
        ("a/Makefile", deep("ifdef A\n", "endif\n") + "x:\n"),
        ("b/Makefile", format!("x: {}\n", deep("$(a ", ")"))),
        (
            "c/package.json",
            format!(r#"{{"scripts": {{"x": "", "y": {}}}}}"#, deep("[", "]")),
        ),
        ("d/Taskfile.yml", format!("tasks: {{x: {}}}", deep("[", "]"))),
        ("e/mise.toml", format!("tasks.x.run = {}", deep("[", "]"))),
        ("f/tox.ini", format!("[tox]\nenvlist = {}\n", deep("{a,", "}"))),
        ("g/justfile", format!("x a={}:\n", deep("(", ")"))),
    ];
    let world = World::new();
    world.write("Makefile", "fine:\n").write("h/Makefile", "include 0.mk\n");
    for depth in 0..2000 {
        world.write(format!("h/{depth}.mk"), format!("include {}.mk\n", depth + 1));
    }
    for (file, content) in &files {
        world.write(file, content);
    }
    let listed = capped(&world, "devhelp tasks")
        .code(0)
        .out("fine")
        .err("nested more than 32 deep");
    for (file, _) in files {
        assert!(
            listed.stderr.contains(file) || listed.stdout.contains(&format!("\n{}:", &file[..1])),
            "nothing is said of {file}"
        );
    }
    world.write("../deep.json", format!(r#"{{"shell": {}}}"#, deep("[", "]")));
    capped(&world, "devhelp argv run ../deep.json")
        .code(2)
        .err("recursion limit");
}
