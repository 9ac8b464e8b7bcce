//! `read` and `grep`.

use std::os::unix::fs::symlink;

use crate::support::*;

/// Runs a turn in which the model makes all of `calls` at once. The returned model has their results.
fn run_calls(world: &mut World, calls: impl IntoIterator<Item = (&'static str, Value)>) -> Model {
    let calls = calls.into_iter().map(|(name, arguments)| call(name, arguments));
    let model = Model::new([calls.reduce(Reply::and).unwrap(), say("Done.")]);
    world.use_model(&model).run(&["look"]).code(0);
    model
}

#[test]
fn read_pages_through_a_file_or_a_directory() {
    let mut world = World::new();
    let lines: String = (1..=600).map(|number| format!("line {number}\r\n")).collect();
    world
        .write("src/long.txt", format!("\u{feff}{lines}"))
        .write("src/sub/image", b"\x89PNG\0");
    world.program("mkfifo", &["pipe"]).status().unwrap();
    let paths = ["src/long.txt", "src", "src/sub/image", "pipe"].map(|path| ("read", json!({"path": path})));
    let results = run_calls(
        &mut world,
        paths
            .into_iter()
            .chain([("read", json!({"path": "src/long.txt", "offset": 599}))]),
    )
    .results();
    assert!(
        results[0].starts_with("1\tline 1\n2\t")
            && results[0].ends_with("500\tline 500\n[more follows: read on with offset 501]")
    );
    assert_eq!(results[1], "long.txt\nsub/\n");
    assert_has(&results[2], "binary");
    assert_has(&results[3], "not a regular file");
    assert_eq!(results[4], "599\tline 599\n600\tline 600\n");
}

#[test]
fn grep_respects_ignore_files_and_gives_the_true_total() {
    let mut world = World::new();
    world
        .write(".gitignore", "build/\n")
        .write("build/out.rs", "needle\n")
        .write(".github/ci.yml", "needle\r\n");
    world.write("src/many.rs", "a needle\n".repeat(70));
    let searches = [
        json!({"pattern": "needle"}),
        json!({"pattern": "^needle$", "glob": "*.yml"}),
        json!({"pattern": "absent"}),
    ];
    let results = run_calls(&mut world, searches.map(|search| ("grep", search))).results();
    assert!(results[0].starts_with(".github/ci.yml:1:needle\nsrc/many.rs:1:a needle\n"));
    assert_has(&results[0], "the first 50 of 71 matches");
    assert_eq!(results[1], ".github/ci.yml:1:needle\n[1 matching line]");
    assert_has(&results[2], "no matches");
}

#[test]
fn secret_files_and_everything_outside_are_out_of_reach() {
    let mut world = World::new();
    for file in [
        ".env",
        "config/.env.production",
        "tls/server.key",
        "private/notes.txt",
        "../outside.txt",
    ] {
        world.write(file, "FIND=classified\n");
    }
    world
        .write(".env.example", "FIND=placeholder\n")
        .write("devhelp.toml", "hidden = ['private/', '!.env']\n");
    symlink(".env", world.repo.join("link")).unwrap();
    symlink(".env", world.repo.join("AGENTS.md")).unwrap();
    symlink("..", world.repo.join("up")).unwrap();
    let outside = world.home.join("outside.txt");
    let paths = [
        ".env",
        "config/.env.production",
        "tls/server.key",
        "private/notes.txt",
        "link",
        "up/outside.txt",
        "../outside.txt",
    ];
    let paths = paths.into_iter().chain(outside.to_str());
    let calls = paths.flat_map(|path| {
        [
            ("read", json!({"path": path})),
            ("grep", json!({"pattern": "FIND", "path": path})),
        ]
    });
    let searches =
        [json!({"pattern": "FIND"}), json!({"pattern": "FIND", "glob": ".env*"})].map(|search| ("grep", search));
    let model = run_calls(&mut world, searches.into_iter().chain(calls));
    let results = model.results();

    assert!(
        results[..2]
            .iter()
            .all(|result| result == ".env.example:1:FIND=placeholder\n[1 matching line]"),
        "{results:?}"
    );
    assert!(
        results[2..].iter().all(|result| result.starts_with("Refused")),
        "{results:?}"
    );
    assert_lacks(&(model.received_text() + &world.stored_text()), "classified");
}

#[test]
fn a_known_secret_is_masked_wherever_it_turns_up() {
    let model = Model::new([
        task("leak", &[]).and(call("read", json!({"path": "notes.txt"}))),
        say("Done."),
    ]);
    let mut world = World::new().on_ask_tier().with_model(&model);
    world
        .set("DEPLOY_TOKEN", "fake-deploy-token")
        .write(".env", "export DB_URL=\"postgres://app:fake-db-password@db/app\"\n");
    world
        .write("notes.txt", "the token is fake-deploy-token\n")
        .write("Makefile", "leak:\n\t@echo $$DEPLOY_TOKEN; cat .env\n");
    world
        .run(&["--allow", "leak", "is fake-deploy-token valid"])
        .code(0)
        .err("postgres://app:[secret]@db/app");
    for secret in ["fake-deploy-token", "fake-db-password"] {
        assert_lacks(&(model.received_text() + &world.stored_text()), secret);
    }
}
