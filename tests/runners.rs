//! Each runner's tasks, from files saved cleanly and as Windows saves them.

use crate::discovery::summary;
use crate::support::*;

/// Asserts that the tasks found in `files` include `expected`, and that none mentions a name in `absent`.
/// Each expected task has the form `id | dir | argv | source | description`.
#[track_caller]
pub fn assert_finds(files: &[(&str, &str)], expected: &[&str], absent: &[&str]) {
    for is_windows in [false, true] {
        let world = World::new();
        for (path, content) in files {
            if is_windows && !content.starts_with("#!") {
                world.write(path, format!("\u{feff}{}", content.replace('\n', "\r\n")));
            } else {
                world.write(path, content);
            }
        }
        assert_eq!(world.run(&["tasks"]).stderr, "");

        let found = summary(&world).join("\n");
        for line in expected {
            assert_has(&format!("\n{found}\n"), &format!("\n{line}\n"));
        }
        for name in absent {
            assert_lacks(&found, name);
        }
    }
}

#[test]
fn task() {
    let root = "version: '3'\nincludes:\n  web: ./site\n\
        tasks:\n  test:\n    desc: Prüfe alles\n    cmds: [go test, task: secret]\n  on: echo on\n  secret:\n    \
        internal: true\n";
    let files = [
        ("Taskfile.yml", root),
        ("site/Taskfile.yml", "tasks:\n  build:\n    cmd: vite build\n"),
    ];
    let expected = [
        "test | . | task test | Taskfile.yml:5 | Prüfe alles",
        "on | . | task on | Taskfile.yml:8 | -",
        "web:build | . | task web:build | site/Taskfile.yml:2 | -",
    ];
    assert_finds(&files, &expected, &["secret", "site:build"]);
}

#[test]
fn task_includes_go_deep_and_end_at_a_circle() {
    let world = World::new();
    for level in 0..7 {
        let name = if level == 0 {
            "Taskfile.yml".to_owned()
        } else {
            format!("{level}.yml")
        };
        world.write(
            name,
            format!("includes: {{in: {}.yml}}\ntasks: {{x{level}: 'true'}}\n", level % 6 + 1),
        );
    }
    let tasks = world.list(&["tasks"]);
    assert_eq!((tasks.len(), &tasks[6]["id"]), (7, &json!("in:in:in:in:in:in:x6")));
}

#[test]
fn just_modules() {
    let files = [
        ("justfile", "mod? absent\n# The database\nmod db\nbuild:\n  true\n"),
        ("db/mod.just", "# Empty it\nreset:\n  true\n"),
    ];
    assert_finds(
        &files,
        &[
            "db::reset | . | just db::reset | db/mod.just:2 | Empty it",
            "build | . | just build | justfile:4 | -",
        ],
        &[],
    );
}

#[test]
fn make_includes_lend_their_variables_and_cost_only_their_own_tasks() {
    let root = "DIR = mk\ninclude $(DIR)/*.mk\nALL = $(NAMES) cli\n$(ALL):\n\ttrue\n";
    let files = [("Makefile", root), ("mk/names.mk", "NAMES = api\n")];
    assert_finds(
        &files,
        &[
            "api | . | make api | Makefile:4 | -",
            "cli | . | make cli | Makefile:4 | -",
        ],
        &[],
    );

    let world = World::new();
    world.write("Makefile", root).write("mk/deep.mk", "$(".repeat(200));
    world.run(&["tasks"]).code(0).out("cli").err("mk/deep.mk: line 1");
}

#[test]
fn mise() {
    let files = [
        (
            ".config/mise.toml",
            "[task_config]\nincludes = ['jobs', 'mise-tasks']\n[tasks]\nquick = 'echo'\n[tasks.'lint:go']\n\
             description = 'Lint'\n[tasks.unseen]\nhide = true\n",
        ),
        ("mise-tasks/db/seed.sh", "#!/bin/sh\n#MISE description=\"Fill it\"\n"),
        ("jobs/nightly", "#!/bin/sh\n"),
        ("jobs/notes.txt", "not executable"),
    ];
    let expected = [
        "quick | . | mise run quick | .config/mise.toml:4 | -",
        "lint:go | . | mise run lint:go | .config/mise.toml:5 | Lint",
        "db:seed | . | mise run db:seed | mise-tasks/db/seed.sh:1 | Fill it",
        "nightly | . | mise run nightly | jobs/nightly:1 | -",
    ];
    assert_finds(&files, &expected, &["unseen", "notes"]);
}

#[test]
fn cargo_and_go() {
    let files = [
        ("Cargo.toml", "[package]\nname = 'a'\n[workspace]\n"),
        ("crates/b/Cargo.toml", "[package]\nname = 'b'\n"),
        (".cargo/config.toml", "[alias]\nxtask = 'run -p xtask --'\n"),
        ("Makefile", "build:\n"),
        ("tools/go.mod", "module tools\n"),
        ("tests/cases/broken/Cargo.toml", "["),
    ];
    let expected = [
        "build | . | make build | Makefile:1 | -",
        "cargo:build | . | cargo build --workspace | Cargo.toml:1 | Compile the Rust code",
        "crates/b:test | crates/b | cargo test | crates/b/Cargo.toml:1 | Run the Rust unit and integration tests",
        "xtask | . | cargo xtask | .cargo/config.toml:2 | -",
        "tools:test | tools | go test ./... | tools/go.mod:1 | Run the Go unit tests",
    ];
    assert_finds(&files, &expected, &["crates/b:fmt"]);
}

#[test]
fn python() {
    let files = [
        (
            "pyproject.toml",
            "[tool.poe.tasks]\nfmt = 'ruff format'\n_helper = 'x'\n[tool.poe.tasks.all]\nhelp = 'Everything'\n\
             sequence = ['fmt']\n[tool.pytest.ini_options]\n",
        ),
        ("uv.lock", "name = \"pytest\"\nname = \"poethepoet\"\n"),
        (
            "tox.ini",
            "[tox]\nenvlist = py{311,312}\n[testenv]\ndescription = Test\n[testenv:docs]\n\
             commands =\n    sphinx-build\n",
        ),
        (
            "noxfile.py",
            "@nox.session(\n    name='type-check',\n)\n\
             def types(session: Session) -> None:\n    \"\"\"Check types.\"\"\"\n\ndef helper():\n    pass\n\
             @nox.session\ndef lint(s):\n    pass",
        ),
    ];
    let expected = [
        "fmt | . | uv run poe fmt | pyproject.toml:2 | -",
        "all | . | uv run poe all | pyproject.toml:4 | Everything",
        "test | . | uv run pytest | pyproject.toml:7 | Run the Python unit tests with pytest",
        "install | . | uv sync | uv.lock:1 | Install the dependencies",
        "py312 | . | tox -e py312 | tox.ini:1 | Test",
        "docs | . | tox -e docs | tox.ini:5 | -",
        "type-check | . | nox -s type-check | noxfile.py:4 | Check types.",
        "lint | . | nox -s lint | noxfile.py:10 | -",
    ];
    assert_finds(&files, &expected, &["helper"]);
}

#[test]
fn gradle_maven_and_compose() {
    let files = [
        ("gradlew", "#!/bin/sh\n"),
        (
            "app/build.gradle.kts",
            "tasks.register<Test>(\"integrationTest\") {\n    description = \"Slow tests\"\n}\n",
        ),
        ("legacy/pom.xml", "<artifactId>spring-boot-maven-plugin</artifactId>"),
        (
            "compose.yaml",
            "x-base: &base\n  image: postgres\nservices:\n  db:\n    <<: *base\n    ports: !reset []\n",
        ),
        (
            "compose.ci.yml",
            "services:\n  db:\n    ports: []\n  runner:\n    build: .\n",
        ),
    ];
    let expected = [
        "app:integrationTest | app | ../gradlew integrationTest | app/build.gradle.kts:1 | Slow tests",
        "legacy:spring-boot:run | legacy | mvn spring-boot:run | legacy/pom.xml:1 | Start the Spring Boot \
         application locally",
        "db | . | docker compose up -d db | compose.yaml:4 | Start the db service (postgres)",
        "runner | . | docker compose -f compose.ci.yml up runner | compose.ci.yml:4 | Start the runner service",
    ];
    assert_finds(&files, &expected, &[]);
}

#[test]
fn a_sample_counts_only_as_a_member_of_the_workspace() {
    let files = [
        ("package.json", r#"{"workspaces": ["examples/*"]}"#),
        ("examples/shop/package.json", r#"{"scripts": {"dev": "vite"}}"#),
        ("samples/toy/package.json", r#"{"scripts": {"play": "vite"}}"#),
    ];
    assert_finds(
        &files,
        &["examples/shop:dev | examples/shop | npm run dev | examples/shop/package.json:1 | -"],
        &["play"],
    );
}

#[test]
fn rarer_forms_read_as_their_runners_read_them() {
    let world = World::new();
    world.write(
        "Makefile",
        "N = old\nN = new\ninclude mk/*.mk $(wildcard b.mk) $(CURDIR)/c.mk\n$(N)-app:\n\
        \ttrue\ndb.migrate: ## Migrate\n\ttrue\n",
    );
    for (file, target) in [("mk/a.mk", "globbed"), ("b.mk", "wild"), ("c.mk", "rooted")] {
        world.write(file, format!("{target}:\n\ttrue\n"));
    }
    world.write(
        "justfile",
        "mod one 'm.just'\nmod two 'm.just'\n[windows]\nsweep:\n  del x\n[unix]\n[confirm]\n\
        sweep:\n  rm x\n[windows]\nregistry:\n  reg\n",
    );
    world.write("m.just", "inner:\n  true\n");
    world.write("tox.ini", "[tox]\nenvlist = py3{10-11}, style # slow\n");
    world.write(
        "package.json",
        r#"{"packageManager": "pnpm@9", "workspaces": ["packages/*"]}"#,
    );
    world.write(
        "packages/api/package.json",
        r#"{"name": "@shop/payments", "scripts": {"test": "jest"}}"#,
    );
    world.write("packages/templates/package.json", r#"{"scripts": {"test": "jest"}}"#);
    let listed = world.run(&["tasks"]).code(0).stdout;
    for part in [
        "new-app",
        "db.migrate",
        "globbed",
        "wild",
        "rooted",
        "two::inner",
        "py311",
        "packages/templates:test",
    ] {
        assert_has(&listed, part);
    }
    for part in ["old-app", "registry", "slow"] {
        assert_lacks(&listed, part);
    }
    world.run(&["how do I sweep"]).code(0).out("justfile:8");
    world
        .run(&["how do I run the payments tests"])
        .code(0)
        .out("cd packages/api && pnpm run test");
}

#[test]
fn the_arguments_of_a_make_function_are_no_targets() {
    let world = World::new();
    world.write(
        "Makefile",
        "EACH = $(addprefix image-,amd64 arm s390x)\n$(EACH) images: ; true\n",
    );
    assert_eq!(
        Vec::from_iter(world.list(&["tasks"]).iter().map(|task| task["id"].clone())),
        ["images"]
    );
}

#[test]
fn a_python_tool_runs_from_its_environment_where_the_lockfiles_tool_is_missing() {
    let mut world = World::new();
    world
        .write("pytest.ini", "")
        .write("pdm.lock", "name = \"pytest\"\n")
        .write(".venv/bin/pytest", "#!/bin/sh\n");
    world
        .run(&["run", "test", "--dry-run"])
        .code(0)
        .out("Would run: .venv/bin/pytest");
    world.write("../bin/pdm", "#!/bin/sh\n");
    let bin = world.home.join("bin");
    world
        .set("PATH", bin)
        .run(&["run", "test", "--dry-run"])
        .code(0)
        .out("Would run: pdm run pytest");
}
