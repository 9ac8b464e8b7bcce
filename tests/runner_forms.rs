//! The less common forms of task files, each with the tasks that the real runner lists for it, and runners' arguments.

use crate::ecosystems::{assert_tasks, steps, world_with};
use crate::runners::assert_finds;
use crate::support::*;

#[track_caller]
fn assert_ids(files: &[(&str, &str)], expected: &str) {
    let tasks = world_with(files).list(&["tasks"]);
    let mut ids: Vec<&str> = tasks.iter().map(|task| task["id"].as_str().unwrap()).collect();
    ids.sort();
    assert_eq!(ids.join(", "), expected);
}

#[test]
fn tox_ini() {
    assert_ids(&[("setup.cfg", "[tox:tox]\nenv_list = lint\n")], "lint");
    assert_ids(&[("tox.ini", "[testenv]\n")], "py");
    assert_ids(&[("tox.ini", "[testenv]\n[testenv:lint]\n")], "lint, py");
    assert_ids(&[("tox.ini", "[tox]\nenvlist: lint\n")], "lint");
    assert_ids(
        &[("tox.ini", "[tox]\nenv_list = 3.{13-}, py{-312}\n")],
        "3.13, 3.14, 3.15, py311, py312",
    );
    let with_packaging = "[tox]\nenv_list = a\n[testenv]\nwheel_build_env = pkg\n[testenv:pkg]\ndeps = b\n";
    assert_ids(&[("tox.ini", with_packaging)], "a");
}

#[test]
fn tox_toml() {
    let product = "env_list = [{ product = [['a','b','c'], { db = ['x'] }], exclude = ['c-x'] }]\n";
    assert_ids(&[("tox.toml", product)], "a-x, b-x");
    let range = "env_list = [{ prefix = '3.', start = 12, stop = 13 }]\n";
    assert_ids(&[("tox.toml", range)], "3.12, 3.13");
    let template = "[env_base.unit]\nfactors = ['a','b']\n";
    assert_ids(&[("tox.toml", template)], "unit-a, unit-b");
}

#[test]
fn poe() {
    let files = [
        ("poe_tasks.yaml", "include: ci/more.json\ntasks:\n  a: echo\n"),
        (
            "ci/more.json",
            "{\"include\": \"last.toml\",\n\"tasks\": {\n\"b\": {\"cmd\": \"echo\", \"help\": \"Second\"}}}",
        ),
        ("ci/last.toml", "include = 'more.json'\n[tasks.c]\ncmd = 'echo'\n"),
        ("poe_tasks.json", "{\"tasks\": {\"shadowed\": \"echo\"}}"),
    ];
    let expected = [
        "a | . | poe a | poe_tasks.yaml:3 | -",
        "b | . | poe b | ci/more.json:3 | Second",
        "c | . | poe c | ci/last.toml:2 | -",
    ];
    assert_finds(&files, &expected, &["shadowed"]);
}

#[test]
fn mise() {
    let files = [
        (
            "mise.toml",
            "[task_templates.base]\ndescription = 'Base'\n[tasks.own]\nextends = 'base'\n",
        ),
        (".config/mise/conf.d/a.toml", "[tasks]\nfragment = 'first'\n"),
        (".config/mise/conf.d/b.toml", "[tasks]\nfragment = 'last'\n"),
        ("mise.local.toml", "[tasks]\nmine = 'echo'\n"),
        ("mise-tasks/db:drop", "#!/bin/sh\n"),
    ];
    let expected = [
        "own | . | mise run own | mise.toml:3 | Base",
        "fragment | . | mise run fragment | .config/mise/conf.d/b.toml:2 | -",
        "mine | . | mise run mine | mise.local.toml:2 | -",
        "db_drop | . | mise run db_drop | mise-tasks/db:drop:1 | -",
    ];
    assert_finds(&files, &expected, &[]);

    let files = [
        ("mise.toml", "[task_config]\nincludes = ['jobs/*.toml']\n"),
        ("jobs/a.toml", "nightly = 'echo'\n"),
        ("mise-tasks/left-behind", "#!/bin/sh\n"),
    ];
    assert_ids(&files, "nightly");
}

#[test]
fn just_task_nox_and_make() {
    let files = [
        ("justfile", "mod m\n"),
        ("m/JUSTFILE", "[doc(x'Greet')]\nhi:\n  echo\n"),
    ];
    assert_finds(&files, &["m::hi | . | just m::hi | m/JUSTFILE:2 | Greet"], &[]);

    let for_system = "vars: {APP: shop}\ntasks:\n  hi: {desc: 'Greet {{.APP}}'}\n";
    let files = [
        ("Taskfile.yml", "includes: { os: './Taskfile_{{OS}}.yml' }\n"),
        ("Taskfile_linux.yml", for_system),
        ("Taskfile_darwin.yml", for_system),
    ];
    let system = std::env::consts::OS.replace("macos", "darwin");
    let expected = format!("os:hi | . | task os:hi | Taskfile_{system}.yml:3 | Greet shop");
    assert_finds(&files, &[&expected], &[]);

    let noxfile = "@nox.session(name='a')\n@nox.session(name='b')\ndef both(s): pass\n\
        @nox.session\ndef c(s: nox.Session) -> None: ...\n";
    assert_ids(&[("noxfile.py", noxfile)], "a, b, c");
    assert_ids(&[("Makefile", "a\\ b:\n\ttrue\n")], "a b");
}

#[test]
fn a_form_that_release_0_1_did_not_read_takes_no_id_away() {
    let files = [
        ("Makefile", "lint:\n"),
        ("setup.cfg", "[tox:tox]\nenv_list = lint\n"),
        ("poe_tasks.yaml", "tasks: {lint: echo}\n"),
    ];
    assert_ids(&files, "lint, poe:lint, tox:lint");
}

#[test]
fn a_newer_runner_leaves_ids_and_short_names_as_they_were() {
    let files = [
        ("go.mod", "module a\n"),
        ("setup.py", ""),
        ("conftest.py", ""),
        ("api/Makefile", "lint:\n"),
        ("api/pyproject.toml", "[tool.ruff]\n"),
    ];
    assert_tasks(&files, &["test = go test ./...", "pytest:test = pytest"], &[]);

    let world = world_with(&files);
    let mut command = world.command(&["run", "lint", "--dry-run"]);
    command.current_dir(world.repo.join("api"));
    run_to_end(command).code(0).out("make lint");
}

#[test]
fn nx_plugins_add_targets_by_a_projects_files() {
    let nx =
        r#"{"plugins": ["@nx/jest/plugin", {"plugin": "@nx/vite/plugin", "options": {"buildTargetName": "pack"}}]}"#;
    let files = [
        ("nx.json", nx),
        ("web/project.json", r#"{"name": "shop"}"#),
        ("web/jest.config.ts", ""),
        ("web/vite.config.ts", ""),
        ("web/eslint.config.js", ""),
    ];
    let expected = ["web:test = npx nx run shop:test", "web:pack = npx nx run shop:pack"];
    assert_tasks(&files, &expected, &["web:lint", "web:build"]);
}

#[test]
fn a_cmake_project_that_the_root_does_not_add_is_built_by_itself() {
    let own = "cmake_minimum_required(VERSION 3.14)\nproject(T)\nenable_testing()\n";
    let files = [
        ("CMakeLists.txt", "project(A)\nadd_subdirectory(lib)\n"),
        ("lib/CMakeLists.txt", own),
        ("test/CMakeLists.txt", own),
    ];
    assert_tasks(&files, &[], &["build:lib"]);
    let expected = [
        "cmake -S test -B build/test",
        "cmake --build build/test",
        "ctest --test-dir build/test --output-on-failure --no-tests=error",
    ];
    assert_eq!(steps(&world_with(&files), "test"), expected);
}

#[test]
fn headings_notes_and_generated_stubs_are_left_out() {
    let makefile = "# =====\n# Linting\n# =====\nvet:\n# TODO: drop this\nold:\n## Lint\nlint:\n\
        # Builds the program for\n# this machine. Slow.\nbuild:\n";
    let justfile = "# Upgrade every package,\n# then lock them\nupgrade:\n";
    let files = [
        ("Makefile", makefile),
        ("justfile", justfile),
        ("bin/db", "#!/bin/sh\n\n# Remove the old one\nrm a\n\n# Start it\ndb\n"),
        (
            "bin/racc",
            "#!/usr/bin/env ruby\n# This file was generated by Bundler.\n",
        ),
    ];
    let expected = [
        "vet = make vet # -",
        "old = make old # -",
        "lint = make lint # Lint",
        "build = make build # Builds the program for this machine",
        "upgrade = just upgrade # Upgrade every package, then lock them",
        "bin/db = ./bin/db # -",
    ];
    assert_tasks(&files, &expected, &["bin/racc"]);
    assert_eq!(steps(&world_with(&files), "bin/racc"), ["./bin/racc"]);
}

#[test]
fn a_procfile_and_a_script_that_calls_another_run_in_the_environment() {
    let files = [
        ("poetry.lock", ""),
        ("Procfile", "web: gunicorn app:app\n"),
        ("scripts/test", "#!/bin/sh\npytest\n"),
        ("scripts/cover", "#!/bin/sh\nbash scripts/test --cov\n"),
    ];
    let expected = [
        "web = poetry run gunicorn app:app",
        "scripts/cover = poetry run sh scripts/cover",
    ];
    assert_tasks(&files, &expected, &[]);
}

#[test]
fn installed_tools_and_root_scripts_fill_the_gaps() {
    let package = r#"{"scripts": {"lint": "next lint"},
        "devDependencies": {"eslint": "9", "prettier": "3", "prisma": "6"}}"#;
    let files = [
        ("package.json", package),
        ("prisma/schema.prisma", ""),
        ("run-tests.sh", "#!/bin/sh\n"),
        ("install.sh", "#!/bin/sh\n"),
        ("api/Cargo.toml", "[dependencies]\nsqlx = '1'\n"),
        ("api/migrations/1.sql", ""),
        ("blog/requirements.txt", ""),
        ("blog/tests.py", ""),
    ];
    let expected = [
        "format = npx prettier --write .",
        "migrate = npx prisma migrate dev",
        "run-tests.sh = ./run-tests.sh",
        "api:migrate = sqlx migrate run",
        "blog:test = python3 -m unittest",
    ];
    assert_tasks(&files, &expected, &["eslint:lint", "install.sh"]);
}

/// A world in which `runner` only prints its arguments.
fn with_echoing(runner: &str, file: &str, content: &str) -> World {
    let mut world = World::new();
    world
        .write(file, content)
        .write(format!(".stubs/{runner}"), "#!/bin/sh\necho \"got $*.\"\n");
    let path = format!("{}/.stubs:{}", world.repo.display(), World::PATH);
    world.set("PATH", path);
    world
}

#[test]
fn a_variable_goes_where_its_runner_takes_it() {
    let taskfile = "tasks:\n  check: 'echo {{.ENV}} {{.CLI_ARGS}}'\n";
    let world = with_echoing("task", "Taskfile.yml", taskfile);
    let run = world.run(&["run", "--yes", "check", "a=b", "ENV=dev"]);
    run.code(0).out("got check ENV=dev -- a=b.");

    let world = with_echoing("just", "justfile", "port := '1'\nserve *rest:\n  echo {{port}}\n");
    let run = world.run(&["run", "--yes", "serve", "port=2", "a=b"]);
    run.code(0).out("got port=2 serve a=b.");
}

#[test]
fn a_wildcard_in_a_taskfile_takes_an_argument() {
    let world = with_echoing("task", "Taskfile.yml", "tasks:\n  start:*: echo\n");
    let run = world.run(&["run", "--yes", "start:*", "web", "more"]);
    run.code(0).out("got start:web -- more.");
    world.run(&["run", "start:*"]).err("needs a value for each `*`");
    world.run(&["run", "start:*", "a b"]).err("must be a plain word");
    world.run(&["run", "start:web"]).err("Nearest: start:* <name>");
}
