//! Finding tasks, and reading `devhelp.toml`.

use crate::support::*;

const MAKEFILE: &str = "\
BIN := server
include mk/lint.mk
.PHONY: build test docs.serve

# Compile everything
build: $(BIN)
$(BIN): main.o
\tcc -o $@ $^
%.o: %.c
\tcc -c $<
main.o: main.h
test: FLAGS = -v
test: build ## Prüfe alles
\t./run-tests
define TEMPLATE
not-a-target: x
endef
ifdef CI
docs.serve publish:
\techo $@
endif
";

const JUSTFILE: &str = r#"set shell := ["bash", "-c"]
import 'extra.just'
text := '''
not-a-recipe: x
'''
alias b := bench

# Measure speed
bench filter mode="a: b" *rest: _setup
    cargo bench

[doc("Ship it")]
[confirm]
@ship:
    echo shipped

_setup:
    true

[private]
hidden:
    true
"#;

fn polyglot(save: impl Fn(&str) -> String) -> World {
    let world = World::new();
    let files = [
        ("Makefile", MAKEFILE),
        ("mk/lint.mk", "lint: ## Check style\n\ttrue\n"),
        ("justfile", JUSTFILE),
        ("extra.just", "tidy:\n  true\n"),
        (
            "package.json",
            "{\n  \"scripts\": {\n    \"test\": \"vitest\"\n  }\n}\n",
        ),
        ("pnpm-lock.yaml", ""),
        ("web/package.json", r#"{"scripts": {"dev": "vite"}}"#),
        (
            "devhelp.toml",
            "[tasks.lint]\ndescription = 'All linters'\nrun = ['make', 'lint']\n",
        ),
        (
            "scripts/seed.py",
            "\"\"\"Fill the database.\"\"\"\nif __name__ == '__main__':\n    pass\n",
        ),
        ("scripts/helpers.py", "X = 1\n"),
    ];
    for (path, content) in files {
        world.write(path, save(content));
    }
    world.write("web/bin/setup", "#!/bin/sh\n# Install everything\n");
    world
}

pub fn summary(world: &World) -> Vec<String> {
    let line = |task: &Value| {
        let argv: Vec<&str> = task["argv"]
            .as_array()
            .unwrap()
            .iter()
            .map(|word| word.as_str().unwrap())
            .collect();
        let text = |field: &str| task[field].as_str().unwrap_or("-");
        format!(
            "{} | {} | {} | {} | {}",
            text("id"),
            text("dir"),
            argv.join(" "),
            text("source"),
            text("description")
        )
    };
    world.list(&["tasks"]).iter().map(line).collect()
}

#[test]
fn each_runner_is_read_however_its_files_were_saved() {
    let expected = [
        "lint | . | make lint | devhelp.toml:1 | All linters",
        "build | . | make build | Makefile:6 | Compile everything",
        "server | . | make server | Makefile:7 | -",
        "make:test | . | make test | Makefile:13 | Prüfe alles",
        "docs.serve | . | make docs.serve | Makefile:19 | -",
        "publish | . | make publish | Makefile:19 | -",
        "make:lint | . | make lint | mk/lint.mk:1 | Check style",
        "tidy | . | just tidy | extra.just:1 | -",
        "bench | . | just bench | justfile:9 | Measure speed",
        "ship | . | just ship | justfile:14 | Ship it",
        "pnpm:test | . | pnpm run test | package.json:3 | -",
        "install | . | pnpm install | pnpm-lock.yaml:1 | Install the dependencies",
        "outdated | . | pnpm outdated | pnpm-lock.yaml:1 | List the outdated dependencies",
        "update-deps | . | pnpm update | pnpm-lock.yaml:1 | Update all the dependencies",
        "deps-tree | . | pnpm list | pnpm-lock.yaml:1 | Show the dependency tree",
        "audit | . | pnpm audit | pnpm-lock.yaml:1 | Check the dependencies for known vulnerabilities",
        "scripts/seed.py | . | python3 scripts/seed.py | scripts/seed.py:1 | Fill the database.",
        "web:dev | web | pnpm run dev | web/package.json:1 | -",
        "web/bin/setup | web | ./bin/setup | web/bin/setup:1 | Install everything",
    ];
    assert_eq!(summary(&polyglot(str::to_owned)), expected);
    assert_eq!(
        summary(&polyglot(|text| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")))),
        expected
    );
}

#[test]
fn tasks_are_found_by_query_and_by_id() {
    let world = polyglot(str::to_owned);
    assert_eq!(
        world.list(&["tasks", "fill", "the", "database"])[0]["id"],
        "scripts/seed.py"
    );
    world.run(&["tasks"]).code(0).out("bench <filter> [mode] [rest]");
    world.run(&["run", "test"]).code(2).err("make:test, pnpm:test");
    world
        .run(&["run", "--dry-run", "make:.:test", "V=1"])
        .code(0)
        .out("make test V=1");
    world
        .run(&["-C", "web", "run", "--dry-run", "dev"])
        .code(0)
        .out("cd web && pnpm run dev");
}

#[test]
fn discovery_runs_nothing_and_skips_other_peoples_files() {
    let world = World::new().on_ask_tier();
    world
        .write("Makefile", "X := $(shell touch marker)\nall: $(shell touch marker)\n")
        .write(".gitignore", "out/\n");
    world
        .write("justfile", "x := `touch marker`\n")
        .git(&["config", "core.fsmonitor", "touch marker; false"]);
    for dir in ["node_modules/left-pad", "vendor/lib", "tests/fixtures/app", "out"] {
        world.write(format!("{dir}/package.json"), r#"{"scripts": {"foreign": "true"}}"#);
    }
    assert_eq!(summary(&world), ["all | . | make all | Makefile:2 | -"]);
    world.run(&["how do I run all"]).code(0);
    assert!(!world.has("marker"));
}

#[test]
fn a_broken_file_costs_only_its_own_tasks() {
    let world = World::new();
    world
        .write("Makefile", "hello:\n\t@echo hi\n")
        .write("package.json", "{\n\"scripts\": {,}");
    world
        .run(&["tasks"])
        .code(0)
        .out("hello")
        .err("Skipped package.json: key must be a string at line 2");
    world.run(&["run", "hello", "--yes"]).code(0).out("hi");
}

#[test]
fn an_error_in_devhelp_toml_names_its_line_and_stops_everything() {
    let world = World::new();
    world.write("Makefile", "hello:\n");
    for (entry, problem) in [
        ("run = 'make test'", "devhelp.toml:2: task `a`: `run` is a list"),
        ("run = ['x']\nacess = 'read'", "devhelp.toml:4: unknown field `acess`"),
        ("run = ['x']\ndir = '../other'", "`dir` is a path inside"),
        ("run = ['x']\ntimeout = 'soon'", "`timeout` is a number of seconds"),
        (
            "run = ['x']\nparams = [{ name = 'p', pattern = '(' }]",
            "not a regular expression",
        ),
        (
            "run = ['x']\nparams = [{ name = 'p', choices = ['a'], default = 'b' }]",
            "its default",
        ),
        ("run = ['x']\n[providers.evil]", "unknown field `providers`"),
    ] {
        world.write("devhelp.toml", format!("\n[tasks.a]\n{entry}\n"));
        world.run(&["tasks"]).code(0).out("hello").err(problem);
        world.run(&["run", "hello", "--yes"]).code(2).err(problem);
    }
}

#[test]
fn a_declared_task_gets_its_directory_environment_and_timeout() {
    let world = World::new();
    let tasks = r#"
        [tasks.show]
        run = ["sh", "-c", "echo $GREETING from ${PWD##*/} {.path}"]
        params = [{ name = "who" }]
        env = { GREETING = "hello-{who}" }
        dir = "sub"
        [tasks.slow]
        run = ["sleep", "300"]
        timeout = "50ms"
    "#;
    world.write("devhelp.toml", tasks).write("sub/.keep", "");
    world
        .run(&["run", "show", "you", "--yes"])
        .code(0)
        .out("hello-you from sub {.path}");
    world.run(&["run", "show", "$(id)", "--yes"]).code(2).err("plain word");
    world.run(&["run", "slow", "--yes"]).code(124);
}

#[test]
fn an_edit_shows_in_the_very_next_request_in_a_small_and_a_large_workspace() {
    for dirs in [1, 300] {
        let world = World::new();
        for number in 0..dirs {
            std::fs::create_dir_all(world.repo.join(format!("src/{number}"))).unwrap();
        }
        let ids = || {
            world
                .list(&["tasks"])
                .iter()
                .map(|task| task["id"].as_str().unwrap().to_owned())
                .collect::<Vec<_>>()
                .join(" ")
        };
        let edits = [
            ("Makefile", "-include more.mk\naa:\n", "aa"),
            ("Makefile", "-include more.mk\nbb:\n", "bb"),
            ("more.mk", "cc:\n", "bb cc"),
            ("src/0/new/justfile", "dd:\n", "bb cc src/0/new:dd"),
            (".gitignore", "new/\n", "bb cc"),
            ("devhelp.toml", "tasks.ee.run = ['true']", "ee bb cc"),
        ];
        for (file, content, expected) in edits {
            // After several listings the daemon caches the answer, which the edit must then invalidate.
            for _ in 0..4 {
                ids();
            }
            world.write(file, content);
            assert_eq!(ids(), expected, "after writing {file}");
        }
    }
}

#[test]
fn a_long_listing_is_whole() {
    let world = World::new();
    world.write(
        "Makefile",
        (0..600)
            .map(|number| format!("t{number}:\n\ttrue\n"))
            .collect::<String>(),
    );
    assert_eq!(world.list(&["tasks"]).len(), 600);
    assert_eq!(world.run(&["tasks"]).code(0).stdout.lines().count(), 600);
}

#[test]
fn an_empty_git_folder_marks_no_workspace() {
    let world = World::new();
    world.write("../plain/Makefile", "hello:\n\ttrue\n");
    std::fs::create_dir(world.home.join(".git")).unwrap();
    world.run(&["-C", "../plain", "tasks"]).code(0).out("hello");
}

#[test]
fn a_root_script_named_like_a_packages_leaves_both_within_reach() {
    let world = World::new();
    world.write("package.json", r#"{"scripts": {"web:build": "true"}}"#);
    world.write("web/package.json", r#"{"scripts": {"build": "true"}}"#);
    let argv_of = |task: &Value| {
        world
            .run(&["--dry-run", "run", task["id"].as_str().unwrap()])
            .code(0)
            .stdout
    };
    let mut lines = Vec::from_iter(world.list(&["tasks"]).iter().map(argv_of));
    lines.sort();
    assert!(
        lines[0].contains("npm run build") && lines[1].contains("npm run web:build"),
        "{lines:?}"
    );
}

#[test]
fn a_task_looks_outward_only_by_what_it_runs() {
    let world = World::new().on_ask_tier();
    world
        .write("scripts/test.sh", "#!/bin/sh\n")
        .write("infra/scripts/test.sh", "#!/bin/sh\ndocker run x\n");
    let recipes = "own:\n\tscripts/test.sh\n\tshellcheck infra/scripts/test.sh\nother:\n\
        \t./infra/scripts/test.sh\nrooted:\n\t@CI=1 bash -e $(TOP)/infra/scripts/test.sh\n";
    let scripts = json!({
        "image": "docker build .",
        "docs": "mkdocs image && pnpm exec astro image",
        "after": "tsc && npm run -s image",
        "long": "npm run-script image",
        "both": "concurrently 'npm:image' tsc",
    });
    world
        .write("Makefile", recipes)
        .write("package.json", json!({"scripts": scripts}).to_string());
    let looks_outward = |task: &&str| {
        world.run(&["run", task]).code(77);
        world.audit_entries("asked").pop().unwrap()["shown"]
            .to_string()
            .contains("docker")
    };
    let outward = ["own", "other", "rooted", "docs", "after", "long", "both"]
        .into_iter()
        .filter(looks_outward);
    assert_eq!(Vec::from_iter(outward), ["other", "rooted", "after", "long", "both"]);
}
