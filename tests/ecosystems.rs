//! The tasks of projects that have no task runner: frameworks' commands, build systems and configured tools.

use crate::support::*;

pub fn world_with(files: &[(&str, &str)]) -> World {
    let world = World::new();
    for (path, content) in files {
        world.write(path, content);
    }
    world
}

/// Asserts that each `id = command` of `expected` is listed, and no id of `absent`, however the files were saved.
/// An expected line may go on with ` # description`, in which `-` stands for none.
#[track_caller]
pub fn assert_tasks(files: &[(&str, &str)], expected: &[&str], absent: &[&str]) {
    for is_windows in [false, true] {
        let world = world_with(files);
        for (path, content) in files {
            if is_windows && !content.starts_with("#!") {
                world.write(path, format!("\u{feff}{}", content.replace('\n', "\r\n")));
            }
        }
        assert_eq!(world.run(&["tasks"]).stderr, "");

        let mut listing = String::from("\n");
        for line in crate::discovery::summary(&world) {
            let fields: Vec<&str> = line.split(" | ").collect();
            let (id, command, description) = (fields[0], fields[2], fields[4]);
            listing += &format!("{id} = {command}\n{id} = {command} # {description}\n");
        }
        for line in expected {
            assert_has(&listing, &format!("\n{line}\n"));
        }
        for id in absent {
            assert_lacks(&listing, &format!("\n{id} = "));
        }
    }
}

/// The commands that a dry run of `task` shows, in order.
pub fn steps(world: &World, task: &str) -> Vec<String> {
    let ended = world.run(&["run", task, "--dry-run"]).code(0);
    let commands = ended.stdout.lines().filter_map(|line| line.strip_prefix("Would run: "));
    commands.map(str::to_owned).collect()
}

#[test]
fn django_with_requirements_files() {
    let files = [
        ("manage.py", "import django\n"),
        ("requirements/base.txt", "Django>=5\n"),
        ("requirements/dev.txt", "-r base.txt\nblack==25.1\nruff\n# flake8\n"),
        (
            "shop/management/commands/load_prices.py",
            "class Command(BaseCommand):\n    help = \"Load today's prices\"\n",
        ),
        ("shop/management/commands/_shared.py", "class Command: pass\n"),
        ("tests/test_shop.py", ""),
    ];
    let expected = [
        "test = python3 manage.py test",
        "runserver = python3 manage.py runserver",
        "load_prices = python3 manage.py load_prices # Load today's prices",
        "install = python3 -m pip install -r requirements/base.txt",
        "install-dev = python3 -m pip install -r requirements/dev.txt",
        "lint = ruff check .",
        "format = black .",
    ];
    assert_tasks(&files, &expected, &["_shared", "flake8:lint", "requirements:install"]);
}

#[test]
fn python_tools_run_in_the_projects_environment() {
    let files = [
        (
            "api/pyproject.toml",
            "[project]\nname = 'my-api'\ndependencies = ['FastAPI[standard]>=0.1']\n[project.scripts]\n\
             apictl = 'my_api:main'\n[dependency-groups]\ndev = ['mypy', {include-group = 'x'}]\n[build-system]\n",
        ),
        ("api/my_api/__init__.py", ""),
        ("api/my_api/main.py", "app = FastAPI()\n"),
        ("api/alembic.ini", "[alembic]\nscript_location = db\n"),
        (
            "api/uv.lock",
            "name = \"fastapi\"\nname = \"mypy\"\nname = \"alembic\"\n",
        ),
        ("site/requirements.txt", "flask\n"),
        ("site/app.py", "app = Flask(__name__)\n"),
        ("site/tests/test_app.py", ""),
        ("site/docs/conf.py", ""),
        ("site/.venv/bin/python", "#!/bin/sh\n"),
        ("site/.venv/bin/flask", "#!/bin/sh\n"),
    ];
    let expected = [
        "api:serve = uv run fastapi dev my_api/main.py",
        "api:typecheck = uv run mypy my_api",
        "api:migrate = uv run alembic upgrade head",
        "api:apictl = uv run apictl",
        "api:build = uv build",
        "api:install = uv sync",
        "site:serve = .venv/bin/flask run",
        "site:test = .venv/bin/python -m unittest discover -s tests",
        "site:install = .venv/bin/python -m pip install -r requirements.txt",
        "site:docs = sphinx-build -b html docs docs/_build/html",
    ];
    assert_tasks(&files, &expected, &["site:venv", "api:test"]);
}

#[test]
fn the_scripts_of_python_managers() {
    let files = [
        (
            "pyproject.toml",
            "[project]\nname = 'a'\n[project.optional-dependencies]\ndev = []\n[tool.hatch.envs.default.scripts]\n\
             cov = 'x'\n[tool.hatch.envs.docs.scripts]\nbuild = ['x']\n[tool.pdm.scripts]\n_.env_file = '.env'\n\
             true = {cmd = ['x'], help = 'Check'}\n",
        ),
        ("old/Pipfile", "[scripts]\nstart = 'python app.py'\n"),
    ];
    let expected = [
        "cov = hatch run cov",
        "docs:build = hatch run docs:build",
        "true = pdm run true # Check",
        "install-dev = python3 -m pip install -e .[dev]",
        "old:start = pipenv run start",
        "old:install = pipenv install --dev",
    ];
    assert_tasks(&files, &expected, &["_"]);
    // Without pdm, its script is not taken for the program of the same name.
    assert_eq!(steps(&world_with(&files), "true"), ["pdm run true"]);
}

#[test]
fn rails_and_rake() {
    let files = [
        ("Gemfile", "gem \"rails\"\ngem 'rubocop', require: false\n"),
        ("Rakefile", "Rails.application.load_tasks\n"),
        ("bin/rails", "#!/usr/bin/env ruby\nrequire_relative '../config/boot'\n"),
        ("config/application.rb", "class Application < Rails::Application\n"),
        ("db/schema.rb", ""),
        (
            "lib/tasks/data.rake",
            "namespace :data do\n  namespace 'users' do\n    desc \"Import the team's users\"\n    \
             task :import, [:file] => :environment do\n      task :inner\n    end\n  end\n\n  \
             task prune: :environment do\n  end\nend\nnamespace name do\n  task :computed\nend\ntask(:top)\n",
        ),
        ("gem/Gemfile", "gemspec\n"),
        ("gem/.rspec", ""),
        (
            "gem/Rakefile",
            "require \"bundler/gem_tasks\"\nRSpec::Core::RakeTask.new(:unit)\nRake::TestTask.new do |t|\nend\n",
        ),
    ];
    let expected = [
        "test = bin/rails test",
        "db:migrate = bin/rails db:migrate",
        "lint = bundle exec rubocop",
        "install = bundle install",
        "data:users:import = bin/rails data:users:import # Import the team's users",
        "data:prune = bin/rails data:prune # -",
        "top = bin/rails top",
        "gem:unit = bundle exec rake unit",
        "gem:test = bundle exec rake test",
        "gem:build = bundle exec rake build",
        "rspec:gem:test = bundle exec rspec",
    ];
    assert_tasks(&files, &expected, &["computed", "data:users:inner", "gem:server"]);
}

#[test]
fn composer_artisan_and_symfony() {
    let files = [
        (
            "composer.json",
            r#"{"require-dev": {"laravel/pint": "1", "phpunit/phpunit": "11"},
                "scripts": {"post-autoload-dump": "x", "ci": ["@php artisan test"]},
                "scripts-descriptions": {"ci": "Check it all"}}"#,
        ),
        ("artisan", "<?php\n"),
        (
            "app/Console/Commands/Send.php",
            "protected $signature = 'mail:send {user}';\nprotected $description = 'Send the mail';\n",
        ),
        (
            "api/composer.json",
            r#"{"require": {"symfony/framework-bundle": "7", "phpunit/phpunit": "11"}}"#,
        ),
        ("api/composer.lock", "{}"),
        ("api/bin/console", "#!/usr/bin/env php\n"),
        (
            "api/src/Command/Add.php",
            "#[AsCommand(\n    name: 'app:add',\n    description: 'Add a user',\n)]\n",
        ),
    ];
    let expected = [
        "ci = composer run ci # Check it all",
        "test = php artisan test",
        "format = vendor/bin/pint",
        "install = composer install",
        "mail:send = php artisan mail:send # Send the mail",
        "api:test = vendor/bin/phpunit",
        "api:routes = php bin/console debug:router",
        "api:app:add = php bin/console app:add # Add a user",
    ];
    assert_tasks(&files, &expected, &["post-autoload-dump"]);
}

#[test]
fn a_build_system_takes_its_steps_in_order() {
    let presets = json!({
        "configurePresets": [
            {"name": "base", "hidden": true},
            {"name": "dev", "inherits": "base"},
            {"name": "msvc", "generator": "Visual Studio 17 2022"},
        ],
        "buildPresets": [{"name": "b", "hidden": true, "configurePreset": "dev"}, {"name": "fast", "inherits": ["b"]}],
        "testPresets": [{"name": "unit", "configurePreset": "dev"}, {"name": "loop", "inherits": "loop"}],
    });
    let world = world_with(&[
        ("CMakeLists.txt", "project(a)\nenable_testing()\n"),
        ("src/CMakeLists.txt", "project(b)\n"),
        ("CMakePresets.json", &presets.to_string()),
    ]);
    let by_hand = [
        "cmake -S . -B build",
        "cmake --build build",
        "ctest --test-dir build --output-on-failure --no-tests=error",
    ];
    assert_eq!(steps(&world, "test"), by_hand);
    let by_preset = [
        "cmake --preset dev",
        "cmake --build --preset fast",
        "ctest --preset unit",
    ];
    assert_eq!(steps(&world, "test:unit"), by_preset);
    let listed = world.run(&["tasks"]).stdout;
    for absent in ["src:", "base", "msvc", "loop"] {
        assert_lacks(&listed, absent);
    }

    let world = world_with(&[("meson.build", "project('a')\n")]);
    assert_eq!(steps(&world, "test"), ["meson setup build", "meson test -C build"]);

    let world = world_with(&[("configure.ac", ""), ("Makefile.am", "")]);
    assert_eq!(
        steps(&world, "test"),
        ["autoreconf --install", "./configure", "make", "make check"]
    );
    world.write("config.status", "");
    assert_eq!(steps(&world, "test"), ["make", "make check"]);
}

#[test]
fn a_failed_step_stops_the_ones_after_it() {
    let mut world = world_with(&[("CMakeLists.txt", "project(a)\ninclude(CTest)\n")]);
    world
        .write("../bin/cmake", "#!/bin/sh\necho \"ran cmake $1\"\n[ \"$1\" = -S ]\n")
        .write("../bin/ctest", "#!/bin/sh\necho 'ran ctest'\n");
    let path = format!("{}:/usr/bin:/bin", world.home.join("bin").display());
    let ended = world.set("PATH", path).run(&["run", "test", "--yes"]);
    assert_lacks(&ended.stdout, "ran ctest");
    ended.out("ran cmake -S").out("ran cmake --build").code(1);
}

#[test]
fn dotnet_mix_and_bazel() {
    let files = [
        ("net/Shop.sln", ""),
        ("net/Web/Web.csproj", "<Project Sdk=\"Microsoft.NET.Sdk.Web\">"),
        ("net/Lib/Lib.csproj", "<Project>"),
        ("cli/Cli.sln", ""),
        ("cli/Cli.csproj", "<OutputType>Exe</OutputType>"),
        (
            "ex/mix.exs",
            "  defp deps, do: [{:phoenix, \"~> 1.7\"}]\n  defp aliases do\n    [\n      \"ecto.setup\": [\n        \
             \"ecto.create\"\n      ],\n      test: [\"ecto.setup\", \"test\"]\n    ]\n  end\n",
        ),
        ("bz/MODULE.bazel", ""),
    ];
    let expected = [
        "net:test = dotnet test",
        "net/Web:run = dotnet run",
        "net/Lib:build = dotnet build",
        "cli:build = dotnet build Cli.sln",
        "cli:run = dotnet run --project Cli.csproj",
        "ex:ecto.setup = mix ecto.setup",
        "ex:test = mix test # Run the Elixir tests",
        "ex:phx.server = mix phx.server",
        "bz:test = bazel test //...",
    ];
    assert_tasks(&files, &expected, &["net/Lib:clean", "net/Lib:run", "ex:ecto.migrate"]);
}

#[test]
fn deno_turbo_nx_and_tsc() {
    let files = [
        (
            "edge/deno.jsonc",
            "{\n// A comment\n\"tasks\": {\"test\": \"deno test -A http://a/*,]\", /* b */\n\
             \"dev\": {\"command\": \"x\", \"description\": \"Serve\"},},}",
        ),
        (
            "package.json",
            r#"{"packageManager": "pnpm@9", "workspaces": ["apps/*"], "scripts": {"build": "turbo"}}"#,
        ),
        ("turbo.json", r#"{"tasks": {"build": {}, "lint": {}, "web#dev": {}}}"#),
        ("nx.json", r#"{"targetDefaults": {"e2e": {}, "@nx/js:tsc": {}}}"#),
        (
            "apps/api/project.json",
            r#"{"name": "api", "targets": {"serve": {"command": "node ."}}}"#,
        ),
        ("apps/web/package.json", r#"{"devDependencies": {"typescript": "5"}}"#),
        ("apps/web/tsconfig.json", "{}"),
    ];
    let expected = [
        "edge:test = deno task test",
        "edge:dev = deno task dev # Serve",
        "edge:lint = deno lint",
        "install = pnpm install",
        "lint = pnpm exec turbo run lint",
        "e2e = pnpm exec nx run-many -t e2e",
        "apps/api:serve = pnpm exec nx run api:serve",
        "apps/web:typecheck = pnpm exec tsc --noEmit",
    ];
    assert_tasks(
        &files,
        &expected,
        &["turbo:build", "web#dev", "@nx/js:tsc", "apps/web:install"],
    );
}

#[test]
fn the_subcommands_of_xtask() {
    let clap = "#[derive(Subcommand)]\nenum Command {\n    /// Write the manual\n    BuildDocs {\n        Inner: bool,\n    \
        },\n    #[command(name = \"pack\")]\n    Dist,\n}\n";
    let xflags = "xflags! {\n    cmd xtask {\n        /// Write the manual\n        cmd build-docs {}\n        \
        cmd pack {}\n    }\n}\n";
    let by_hand = "fn main() {\n    match task {\n        Some(\"build-docs\") => docs(),\n        \
        Some(\"pack\") => pack(),\n    }\n    match os {\n        \"inner\" => {}\n    }\n}\n";
    for main in [clap, xflags, by_hand] {
        let files = [
            ("Cargo.toml", "[workspace]\n"),
            (".cargo/config.toml", "[alias]\nxtask = 'run -p xtask --'\n"),
            ("xtask/Cargo.toml", "[package]\nname = 'xtask'\n"),
            ("xtask/src/main.rs", main),
        ];
        let expected = ["build-docs = cargo xtask build-docs", "pack = cargo xtask pack # -"];
        assert_tasks(&files, &expected, &["inner", "dist"]);
    }
}

#[test]
fn procfiles_hooks_and_dev_containers() {
    let files = [
        (
            "Procfile",
            "# web: old\nweb: gunicorn -b :$PORT app\nworker: celery worker\n",
        ),
        (".pre-commit-config.yaml", "repos: []\n"),
        (
            ".devcontainer/devcontainer.json",
            "{\n// \"onCreateCommand\": \"x\",\n\"postCreateCommand\": \"a && b\",\n\
             \"postStartCommand\": {\"db\": [\"start\", \"db\"]},\n}",
        ),
    ];
    let expected = [
        "web = sh -c export PORT=\"${PORT:-5000}\"; gunicorn -b :$PORT app",
        "worker = celery worker",
        "pre-commit = pre-commit run --all-files",
        "post-create = sh -c a && b",
        "post-start:db = start db",
    ];
    assert_tasks(&files, &expected, &["on-create"]);
}

#[test]
fn daily_commands_take_no_id_from_a_main_task() {
    let files = [
        ("go.mod", "module a\n"),
        (".golangci.yml", ""),
        ("cmd/api/main.go", "package main\n"),
        ("cmd/worker/worker.go", "// Works.\npackage main\n"),
        ("cmd/shared/shared.go", "package shared\n"),
        (
            "compose.yaml",
            "services:\n  app:\n    build: .\n  cache:\n    image: bitnami/redis:7\n",
        ),
        ("Rakefile", "task :test\n"),
    ];
    let expected = [
        "build = go build ./...",
        "test = go test ./...",
        "rake:test = rake test",
        "compose:build = docker compose build",
        "run:api = go run ./cmd/api",
        "run:worker = go run ./cmd/worker",
        "lint = golangci-lint run",
        "app = docker compose up app",
        "cache = docker compose up -d cache",
        "up = docker compose up",
        "down = docker compose down",
    ];
    assert_tasks(&files, &expected, &["run:shared"]);
}

#[test]
fn other_toolchains() {
    let files = [
        ("app/pubspec.yaml", "dependencies:\n  flutter:\n    sdk: flutter\n"),
        ("kit/Package.swift", ""),
        ("jobs/build.sbt", ""),
        ("core/build.zig", "const step = b.step(\"test\", \"Run unit tests\");\n"),
        ("infra/main.tf", ""),
        ("infra/modules/db/main.tf", ""),
        ("Dockerfile", "FROM scratch\n"),
    ];
    let expected = [
        "app:install = flutter pub get",
        "kit:test = swift test",
        "jobs:build = sbt compile",
        "core:test = zig build test # Run unit tests",
        "infra:plan = terraform plan",
        "image = docker build .",
    ];
    assert_tasks(&files, &expected, &["infra/modules/db:plan", "kit:run"]);
}

#[test]
fn a_script_runs_in_its_project_and_its_environment() {
    let files = [
        ("api/uv.lock", ""),
        ("api/scripts/seed.py", "#!/usr/bin/env python3\n"),
        ("api/scripts/lint.sh", "#!/usr/bin/env bash\nset -e\nCI=1 mypy app\n"),
        (
            "api/scripts/clean.sh",
            "#!/bin/sh\n# pytest leaves these\nrm -r .cache\n",
        ),
        ("api/ci/scripts/own.sh", "#!/bin/sh\nuv run pytest\n"),
        ("web/Gemfile", ""),
        ("web/script/report", "#!/usr/bin/env ruby\nrequire 'csv'\n"),
        ("web/bin/setup", "#!/usr/bin/env ruby\nsystem 'bundle install'\n"),
    ];
    let expected = [
        "api/scripts/seed.py = uv run python scripts/seed.py",
        "api/scripts/lint.sh = uv run bash scripts/lint.sh",
        "api/scripts/clean.sh = ./scripts/clean.sh",
        "api/ci/scripts/own.sh = ./ci/scripts/own.sh",
        "web/script/report = bundle exec ruby script/report",
        "web/bin/setup = ./bin/setup",
    ];
    assert_tasks(&files, &expected, &[]);
}

#[test]
fn a_stray_comment_describes_no_script() {
    let openings = [
        ("# Exit in case of error\nset -e\n", None),
        (
            "# Licensed under the Apache License;\n# you may not use this file\n",
            None,
        ),
        ("# vim: set ft=sh\n# shellcheck disable=SC1091\n", None),
        ("# export DEBUG=1\n# ./run.sh --all\n", None),
        ("set -e\n\n# Let the database start\nsleep 1\n", None),
        ("\n# Go to the root\ncd ..\n", None),
        ("# /// script\n# dependencies = []\n# ///\n", None),
        (
            "# Copyright 2020\n# All rights reserved\n\n# Back it up\nset -e\n",
            Some("Back it up"),
        ),
        ("set -e\n\n# Back it up\n\ntar c .\n", Some("Back it up")),
        (
            "# backup.sh\n#\n# Back it up to\n# the tape\nX=1\n",
            Some("Back it up to the tape"),
        ),
    ];
    let world = World::new();
    for (number, (opening, _)) in openings.iter().enumerate() {
        world.write(format!("scripts/{number}"), format!("#!/bin/sh\n{opening}"));
    }
    let tasks = world.list(&["tasks"]);
    for (number, (opening, description)) in openings.into_iter().enumerate() {
        assert_eq!(tasks[number]["description"].as_str(), description, "{opening}");
    }
}
