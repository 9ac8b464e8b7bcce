//! The output of real tools, piped to devhelp.

use super::{closed_port, own_port};
use crate::support::*;

static LOGS: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/tests/fixtures/failures");

fn log(name: &str) -> &'static str {
    LOGS.get_file(format!("{name}.log")).unwrap().contents_utf8().unwrap()
}

fn explain(world: &World, log: &str) -> String {
    world.run_with_input(&["why did this fail?"], log).code(0).stdout
}

#[track_caller]
fn assert_each_says(world: &World, names: &str, expected: &str) {
    for name in names.split_whitespace() {
        let explanation = explain(world, log(name));
        assert!(
            explanation.contains(expected),
            "{name} lacks {expected:?}:\n{explanation}"
        );
    }
}

/// Only these programs are installed.
fn world_with_programs(programs: &[&str]) -> World {
    let mut world = World::new();
    let bin = world.root.join("bin");
    for program in programs {
        world.write(bin.join(program), "#!/bin/sh\n");
    }
    world.set("PATH", bin);
    world
}

#[test]
fn missing_dependencies_get_the_projects_own_install_task() {
    let world = world_with_programs(&[]);
    world.write("web/package.json", r#"{"dependencies": {"express": "1", "jest": "1"}}"#);
    world.write("web/pnpm-lock.yaml", "");
    world.write(
        "pyproject.toml",
        "[project]\ndependencies = ['PyYAML>=6', 'requests', 'Django', 'pytest']\n",
    );
    world
        .write("uv.lock", "")
        .write("Gemfile", "gem 'sinatra'\n")
        .write("Gemfile.lock", "");
    world.write("composer.json", "{}").write("composer.lock", "{}");
    let node = "npm-no-jest pnpm-no-jest yarn-no-jest node-require node-import tsc-module jest-module";
    assert_each_says(&world, node, "(pnpm install)");
    assert_each_says(
        &world,
        "python-module python-no-pytest pytest-module django-no-django",
        "(uv sync)",
    );
    assert_each_says(&world, "bundler-gem bundler-lock ruby-require", "(bundle install)");
    assert_each_says(&world, "php-autoload symfony-console", "(composer install)");

    world
        .write("package.json", r#"{"scripts": {"gen": "protoc x"}}"#)
        .write("yarn.lock", "");
    assert_each_says(
        &world,
        "bash-no-tool",
        "no node_modules yet.\nNext: `devhelp run yarn:install`",
    );

    world
        .write(".venv/pyvenv.cfg", "")
        .write(".venv/lib/python3.11/site-packages/yaml/__init__.py", "");
    assert_each_says(&world, "python-module", "Next: `source .venv/bin/activate`");
}

#[test]
fn a_missing_tool_or_a_wrong_version_gets_the_command_that_installs_it() {
    let world = world_with_programs(&["apt-get", "mise", "rustup"]);
    let shells = "make-no-tool bash-no-tool zsh-no-tool fish-no-tool";
    assert_each_says(&world, shells, "Next: `sudo apt-get install protobuf-compiler`");
    world.write(".nvmrc", "99.1.0\n");
    let pinned = "found 20.20.2. The project wants node 99.1.0 (.nvmrc:1).\nNext: `mise use -g node@99.1.0`";
    assert_each_says(&world, "npm-engine yarn-engine pnpm-engine", pinned);
    assert_each_says(&world, "pip-python uv-python", "`mise use -g python@3.99`");
    assert_each_says(&world, "pyenv-version", "python@3.6.1`");
    assert_each_says(&world, "cargo-version", "`rustup toolchain install 1.199`");
    assert_each_says(&world, "go-version go-mod-version", "go@1.99");
    assert_each_says(&world, "bundler-ruby", "ruby@9.9.0`");
    assert_each_says(&world, "javac-release", "java@99`");
    // The system's package would be the same version again.
    assert!(explain(&world, log("composer-php")).ends_with("It needs php >=99, and found 8.2.37.\n"));
}

#[test]
fn a_missing_variable_is_traced_to_the_dotenv_files() {
    let mut world = World::new();
    let logs = "sh-variable bash-variable make-variable python-variable pytest-variable django-variable ruby-variable \
        cargo-variable";
    assert_each_says(&world, logs, "Next: `export API_URL=VALUE`");
    world.write(".env.example", "API_URL=\n");
    assert_each_says(
        &world,
        "python-variable pydantic-variable",
        "Next: `cp .env.example .env`",
    );
    world.write(".env", "OTHER=1\n");
    assert_each_says(&world, "python-variable", "Give it a value in .env");
    world.write(".env", "API_URL=private-value\n");
    assert_each_says(&world, "python-variable", "API_URL is in .env, but did not reach");
    assert_lacks(&world.stored_text(), "private-value");
    assert_lacks(&explain(world.set("API_URL", "x"), log("python-variable")), "Next:");
}

#[test(needs = [needs::linux])]
fn ports_are_checked_against_what_listens() {
    let world = world_with_programs(&["lsof"]);
    let with_port = |name: &str, port: u16| {
        let ports = regex::Regex::new(r"\b(3000|8000|8080|5432|6379|27017)\b").unwrap();
        explain(&world, &ports.replace_all(log(name), port.to_string()))
    };
    let (_running, open) = own_port();
    let (_reserved, closed) = closed_port();
    for name in [
        "node-port",
        "flask-port",
        "uvicorn-port",
        "php-port",
        "vite-port",
        "ruby-port",
        "go-net",
    ] {
        assert_has(&with_port(name, open), &format!("Next: `lsof -i :{open}`"));
        assert_has(&with_port(name, closed), "It is free now.");
    }
    assert_each_says(&world, "django-port", "The port that it wants is in use.");

    let compose = format!("services:\n  db:\n    image: postgres\n    ports: ['${{PORT:-{closed}}}:5432']\n");
    world.write("compose.yml", compose);
    for name in [
        "node-pg",
        "psycopg",
        "python-redis",
        "pymongo",
        "ruby-refused",
        "curl-refused",
    ] {
        assert_has(
            &with_port(name, closed),
            "Next: `devhelp run db` (docker compose up -d db)",
        );
        assert_lacks(&with_port(name, open), "nothing listens");
    }
    assert_each_says(&world, "psql-host", "Outside them, use localhost.");
    assert_each_says(&world, "docker-down", "Docker's daemon does not answer.");
}

#[test]
fn a_missing_table_means_a_migration_only_in_a_project_that_has_some() {
    let world = World::new();
    assert_lacks(&explain(&world, log("psql-table")), "migration");
    world.write("Makefile", "migrate:\n\talembic upgrade head\n");
    let logs = "django-table psql-table alembic-pending rails-pending";
    assert_each_says(&world, logs, "Next: `devhelp run migrate` (make migrate)");
}

#[test]
fn an_ordinary_error_gets_its_telling_lines_and_no_cause() {
    let world = world_with_programs(&["apt-get"]);
    world
        .write("package.json", "{}")
        .write("package-lock.json", "{}")
        .write("requirements.txt", "flask\n");
    for (name, line) in [
        // This test prints "protoc: not found".
        ("pytest-assert", "FAILED test_b.py::test_total"),
        ("unittest-assert", "test_c.py\", line 3"),
        ("mocha-assert", "2 !== 3"),
        // These two mention a variable that is required.
        ("jest-assert", "Received: 2"),
        ("go-want", "got no error"),
        ("vitest-assert", "expected 2 to be 3"),
        ("eslint-error", "b.js\n      1:1  error"),
        ("cargo-assert", "right: 3"),
        ("go-assert", "m_test.go:3: got 2, want 3"),
        ("cargo-error", "--> src/main.rs:1:24"),
        ("gcc-error", "a.c:1:20: error"),
        ("tsc-type", "error TS2322"),
        ("python-key", "KeyError: 'API_URL'"),
        ("node-own-file", "Cannot find module './utils'"),
        // The project does not list these.
        ("node-require", "Cannot find module 'express'"),
        ("python-module", "No module named 'yaml'"),
    ] {
        let explanation = explain(&world, log(name));
        assert_has(&explanation, line);
        assert!(
            explanation.lines().all(|line| line.starts_with("    ")),
            "{explanation}"
        );
    }
    let survived = format!("{}{}", log("bash-no-tool"), log("gcc-error"));
    assert_lacks(&explain(&world, &survived), "Next:");
}

#[test]
fn a_log_needs_no_question_and_may_come_from_any_terminal() {
    let world = World::new();
    let plain = world.run_with_input(&[], log("gcc-error")).code(0).stdout;
    let decorated = log("gcc-error")
        .replace('\n', "\r\n")
        .replace("error", "\x1b[31merror\x1b[0m");
    assert_eq!(explain(&world, &format!("\u{feff}{decorated}")), plain);
    world.run_with_input(&[], log("npm-engine-warning")).code(1).out("2>&1");
    world.run_with_input(&[], " \n").code(2).err("say what you want");
}
