//! Which steps a setup plans, as a dry run shows them.

use std::os::unix::fs::symlink;

use super::{install_tool, node_project, started_commands, world_with};
use crate::support::*;

/// The commands that a dry run announces, and its text.
fn dry_run(world: &World) -> (Vec<String>, String) {
    let mut commands = Vec::new();
    let mut text = String::new();
    for line in world.run(&["--dry-run", "--json", "setup"]).stdout.lines() {
        let event: Value = serde_json::from_str(line).unwrap();
        if event["type"] == "would_run" {
            let argv: Vec<String> = serde_json::from_value(event["argv"].clone()).unwrap();
            commands.push(argv.join(" "));
        } else if event["type"] == "text" {
            text += event["text"].as_str().unwrap();
        }
    }
    (commands, text)
}

#[test]
fn the_teams_own_setup_replaces_the_install_if_its_runner_is_there() {
    let mut world = node_project(World::new());
    world
        .set("PATH", world.home.join(".local/bin"))
        .write("justfile", "setup:\n  npm ci\n");
    assert_eq!(dry_run(&world).0, ["npm ci"]);
    install_tool(&mut world, "just", "#!/bin/sh\n");
    assert_eq!(dry_run(&world).0, ["just setup"]);
}

#[test]
fn a_task_that_reaches_outside_is_never_a_step() {
    let world = node_project(World::new());
    world.write("Makefile", "setup:\n\tnpm ci\n\tterraform apply\n");
    assert_eq!(dry_run(&world).0, ["npm ci"]);
    world.write(
        "devhelp.toml",
        "[tasks.setup]\nrun = [\"kubectl\", \"apply\", \"-f\", \"k8s\"]\n",
    );
    assert_eq!(dry_run(&world).0, ["npm ci"]);
    world.write(
        "devhelp.toml",
        "[tasks.setup]\nrun = [\"docker\", \"compose\", \"up\", \"-d\"]\n",
    );
    assert_eq!(dry_run(&world).0, ["npm ci", "docker compose up -d"]);

    world.write(
        "devhelp.toml",
        "[tasks.setup]\nrun = [\"sh\", \"-c\", \"docker compose up -d && terraform apply\"]\n",
    );
    assert_eq!(dry_run(&world).0, ["npm ci"]);

    let world = World::new().on_ask_tier();
    world.write("Makefile", "test:\n\ttouch ran\n\t@exit 0; kubectl apply -f k8s\n");
    world
        .run(&["setup", "--yes"])
        .code(1)
        .out("it seems to reach outside the workspace");
    assert!(!world.has("ran"));
}

fn django_project() -> World {
    world_with(&[("manage.py", "import django\n"), ("requirements.txt", "django\n")])
}

#[test]
fn only_a_local_database_is_migrated() {
    let mut world = django_project();
    let migrate = ".venv/bin/python manage.py migrate".to_owned();
    world.write(".env", "DATABASE_URL=postgres://me:hunter2hunter2@localhost/shop\n");
    assert_eq!(dry_run(&world).0.last(), Some(&migrate));

    world.write(".env", "DATABASE_URL=postgres://me:hunter2hunter2@db.invalid/shop\n");
    let (commands, text) = dry_run(&world);
    assert!(!commands.contains(&migrate));
    assert_has(&text, "DATABASE_URL in .env names a database that is not local");
    assert_lacks(&text, "hunter2");

    world.write(".env", "DATABASE_URL=https://db.invalid/shop\n");
    assert!(!dry_run(&world).0.contains(&migrate));
    world.write(".env", "");
    world.write("shop/settings.py", "DATABASES = {\n  'HOST': 'db.invalid',\n}\n");
    assert_has(
        &dry_run(&world).1,
        "shop/settings.py:2 names a database that is not local",
    );
    world.set("PGHOST", "db.invalid").write("shop/settings.py", "");
    assert!(!dry_run(&world).0.contains(&migrate));
}

#[test]
fn a_database_setting_is_remote_unless_it_is_provably_local() {
    let world = django_project();
    let migrates = |dotenv: &str| {
        world.write(".env", dotenv);
        dry_run(&world).0.iter().any(|command| command.ends_with("migrate"))
    };
    for remote in [
        "DATABASE_URL=psql://u:p@prod.invalid/x",
        "DATABASE_URL=pgsql://u:p@prod.invalid/x",
        "DATABASE_URL=unheardof://prod.invalid/x",
        "DATABASE_URL=\"host=prod.invalid dbname=x\"",
        "DATABASE_URL=postgres:///x?hostaddr=prod.invalid",
        "DATABASE_URL=jdbc:oracle:thin:@prod.invalid:1521:x",
        "DATABASE_URL=u:p@tcp(prod.invalid:3306)/x",
        "PRIMARY=prod.invalid\nDATABASE_URL=postgres://${PRIMARY}/x",
        "ConnectionStrings__Default=\"Server=prod.invalid;Database=x\"",
        "DBHOST=prod.invalid",
        "DB_HOST_PRIMARY=prod.invalid",
        "DB_HOST_NAME=prod.invalid",
        "DB_HOST=postgres",
        "DB_WRITER=prod.invalid",
        "db_host2=prod.invalid",
        "PGSERVICE=shop",
    ] {
        assert!(!migrates(remote), "{remote}");
    }
    let local = "DATABASE_URL=psql://u:p@${DBHOST}:5432/x\nDBHOST=127.0.0.1\nDB_DSN=\"host=localhost dbname=x\"\n\
        TEST_DATABASE_URL=sqlite:///db.sqlite3\nDB_URL=file:./dev.db\nDB_CONNECTION=mysql\nDB_PORT=3306\nPOSTGRES_DB=shop\n\
        DB_PASSWORD=a.b\nDB_ENGINE=django.db.backends.mysql\nPOSTGRES_HOST_AUTH_METHOD=trust\nPGHOST=/run/postgresql\n\
        DBUS_SESSION_BUS_ADDRESS=unix:path=/run/bus\nTMDB_URL=https://films.invalid\nMAIL_HOST=mail.invalid\n";
    assert!(migrates(local));

    for (url, is_local) in [
        ("other://prod.invalid/x", false),
        ("postgres://{user}@{host}:{port}/x", true),
    ] {
        world.write("shop/settings.py", format!("DATABASE_URL = f'{url}'\n"));
        assert_eq!(migrates(""), is_local, "{url}");
    }
}

#[test]
fn a_declared_setup_does_not_use_another_machines_engine_or_database() {
    let compose = "run = ['docker', 'compose', 'up', '-d']\n";
    let mut world = World::new();
    for tasks in [
        format!("[tasks.setup]\n{compose}env = {{ DOCKER_HOST = 'ssh://prod.invalid' }}\n"),
        "[tasks.setup]\nrun = ['sh', '-c', 'DOCKER_CONTEXT=prod docker compose up -d']\n".to_owned(),
        "[tasks.setup]\nrun = ['true']\nneeds = ['schema']\n\
         [tasks.schema]\nrun = ['alembic', 'upgrade', 'head']\nenv = { DBHOST = 'prod.invalid' }\n"
            .to_owned(),
    ] {
        let (commands, text) = dry_run(world.write("devhelp.toml", &tasks));
        assert_eq!(commands, [""; 0], "{tasks}");
        assert_has(&text, "in its command names");
    }
    world.set("DOCKER_HOST", "ssh://prod.invalid");
    for tasks in [
        format!("[tasks.setup]\n{compose}"),
        format!("[tasks.setup]\nrun = ['true']\nneeds = ['up']\n[tasks.up]\n{compose}"),
        format!("[tasks.test]\n{compose}"),
    ] {
        let (commands, text) = dry_run(world.write("devhelp.toml", &tasks));
        assert_eq!(commands, [""; 0], "{tasks}");
        assert_has(&text, "DOCKER_HOST in your environment names another machine");
    }
}

#[test]
fn the_teams_setup_may_migrate_a_local_database() {
    let aliases = r#"
  defp aliases do
    [
      setup: ["deps.get", "ecto.setup", "assets.setup"],
      "ecto.setup": ["ecto.create", "ecto.migrate"],
      "assets.setup": ["esbuild.install"]
    ]
  end
"#;
    let world = world_with(&[("mix.exs", aliases)]);
    assert_eq!(dry_run(&world).0, ["mix setup"]);
    world.write(".env", "DBHOST=prod.invalid\n");
    let (commands, text) = dry_run(&world);
    assert_eq!(commands, ["mix deps.get"]);
    assert_has(&text, "`mix setup` is left out, since it migrates, and DBHOST in .env");

    let world = node_project(World::new());
    for unsafe_line in [
        "DBHOST=prod.invalid rails db:migrate",
        "rails db:drop db:migrate",
        "rails db:migrate; git push",
    ] {
        world.write("Makefile", format!("init:\n\tnpm ci\n\t{unsafe_line}\n"));
        assert_eq!(dry_run(&world).0, ["npm ci"], "{unsafe_line}");
    }
}

#[test]
fn the_teams_install_need_not_name_groups_that_are_installed_by_default() {
    let pyproject = "[project]\nname = 'a'\n[dependency-groups]\ntest = ['pytest']\n";
    let ci = "jobs:\n  test:\n    steps:\n      - run: uv sync --group test\n      - run: uv run pytest\n";
    let world = world_with(&[
        ("pyproject.toml", pyproject),
        ("uv.lock", ""),
        ("Makefile", "install:\n\t@uv sync\n"),
        (".github/workflows/ci.yml", ci),
    ]);
    assert_eq!(dry_run(&world).0, ["uv sync --group test"]);
    world.write(
        "pyproject.toml",
        format!("{pyproject}[tool.uv]\ndefault-groups = 'all'\n"),
    );
    assert_eq!(dry_run(&world).0, ["make install"]);
}

#[test]
fn static_files_are_collected_only_for_a_local_manifest() {
    let world = django_project();
    let collects = || dry_run(&world).0.last().unwrap().ends_with("collectstatic --no-input");
    assert!(!collects());
    world.write(
        "shop/settings.py",
        "STORAGE = 'whitenoise.storage.CompressedManifestStaticFilesStorage'\n",
    );
    assert!(collects());
    world.write(
        "shop/settings.py",
        "STORAGE = 'storages.backends.s3.S3ManifestStaticFilesStorage'\n",
    );
    assert!(!collects());
}

#[test]
fn an_install_hook_does_not_migrate_a_remote_database() {
    let world = node_project(World::new());
    world
        .write(
            "package.json",
            r#"{"scripts": {"postinstall": "prisma migrate deploy"}}"#,
        )
        .write(".env", "DATABASE_URL=mysql://db.invalid/shop\n");
    let (commands, text) = dry_run(&world);
    assert_eq!(commands, [""; 0]);
    assert_has(&text, "it migrates, and DATABASE_URL in .env");
}

#[test]
fn only_backing_services_with_a_port_start_and_only_on_this_machine() {
    let compose = "services:\n  web: {build: ., ports: ['80:80']}\n  db: {image: postgres}\n  cache: {image: redis}\n";
    let mut world = world_with(&[
        ("compose.yaml", compose),
        ("compose.override.yaml", "services:\n  db: {ports: ['5432:5432']}\n"),
    ]);
    assert_eq!(dry_run(&world).0, ["docker compose up -d --wait db"]);
    world.set("DOCKER_HOST", "ssh://build.invalid");
    let (commands, text) = dry_run(&world);
    assert_eq!(commands, [""; 0]);
    assert_has(&text, "DOCKER_HOST");
}

#[test]
fn an_environment_of_too_old_a_python_is_made_again_once_a_newer_one_is_there() {
    let mut world = world_with(&[
        (
            "pyproject.toml",
            "[project]\nname = \"shop\"\nrequires-python = \">=3.28\"\n",
        ),
        (".venv/pyvenv.cfg", "version = 3.9.2\n"),
        (".venv/bin/pip3", ""),
    ]);
    install_tool(&mut world, "python3.9", "#!/bin/sh\n");
    symlink("python3.9", world.home.join(".local/bin/python3")).unwrap();
    assert_has(
        &dry_run(&world).1,
        "Not needed: `python3 -m venv .venv`, since .venv/bin/pip3 exists.",
    );
    install_tool(&mut world, "python3.28", "#!/bin/sh\n");
    assert_eq!(dry_run(&world).0[0], "python3.28 -m venv --clear .venv");
}

/// Each case is a repository's files, and lines that its plan has in this order.
#[test]
fn each_ecosystem_gets_its_steps() {
    let package = "[build-system]\n[project]\nname = \"shop\"\n";
    let with_extra = format!("{package}[project.optional-dependencies]\ntest = [\"pytest\"]\n");
    let cmake = "cmake_minimum_required(VERSION 2.8)\nproject(a)\noption(A_BUILD_TESTS \"\" OFF)\nenable_testing()\n";
    let tox = "[testenv]\r\ndeps = pytz\r\ncommands =\r\n  coverage run -m django test --settings=t.s {posargs}\r\n";
    let scripts =
        r#"{"dependencies": {}, "scripts": {"test": "npm run lint && npm run unit", "lint": "xo", "unit": "ava"}}"#;
    type Case<'a> = (&'a [(&'a str, &'a str)], &'a [&'a str]);
    let cases: &[Case] = &[
        (
            &[("pyproject.toml", &with_extra)],
            &["-m venv .venv", "pip install -e '.[test]'", "3. pytest"],
        ),
        (
            &[("pyproject.toml", &with_extra), ("uv.lock", "\"pytest\"")],
            &["uv sync --extra test", "uv run pytest"],
        ),
        (
            &[("pyproject.toml", "[tool.poetry]\n"), ("poetry.lock", "")],
            &["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"],
        ),
        (
            &[("pyproject.toml", package), ("tox.ini", tox)],
            &[
                "pip install -e . pytz",
                "python -m django test --settings=t.s  (tox.ini)",
            ],
        ),
        (
            &[
                ("requirements.txt", "six\n"),
                ("tests/test_a.py", "\ndef test_a(): pass\n"),
            ],
            &["-r requirements.txt", "pip install pytest", "python -m pytest tests"],
        ),
        (&[("package.json", scripts)], &["1. npm install", "2. npm run unit"]),
        (
            &[(
                "package.json",
                r#"{"dependencies": {}, "scripts": {"test": "xo && ava -s && tsd"}}"#,
            )],
            &["2. npm exec --no -c 'ava -s'  (package.json:1, without the linters)"],
        ),
        (
            &[
                ("pyproject.toml", &with_extra),
                ("tox.ini", "[testenv]\ncommands = python -m pytest\n"),
            ],
            &["3. PYTHONPATH=. pytest"],
        ),
        (
            &[
                ("go.mod", "module a\n"),
                ("_examples/a/go.mod", "module b\n"),
                ("_examples/a/go.sum", ""),
            ],
            &["1. go test ./..."],
        ),
        (
            &[("go.mod", "module a\n"), ("go.sum", "")],
            &["1. go mod download", "2. go test ./..."],
        ),
        (
            &[("Cargo.toml", "[package]\nname = \"a\"\n")],
            &["1. cargo fetch", "2. cargo test"],
        ),
        (
            &[("CMakeLists.txt", cmake)],
            &[
                "MINIMUM=3.5 cmake -S . -B build -DA_BUILD_TESTS=ON",
                "cmake --build build",
                "3. ctest",
            ],
        ),
        (
            &[("Makefile", "test:\n\tdiesel migration run\n\t./run-tests\n")],
            &["1. make test  (Makefile:1)"],
        ),
        (
            &[(
                "package.json",
                r#"{"dependencies": {}, "scripts": {"test": "cypress open", "test:unit": "jest"}}"#,
            )],
            &["2. npm run test:unit"],
        ),
        (
            &[("package.json", scripts), ("pyproject.toml", &with_extra)],
            &["4. pytest"],
        ),
        (&[("pom.xml", "<project/>")], &["1. mvn compile", "2. mvn test"]),
        (
            &[("Gemfile", "gem 'rspec'\n"), (".rspec", "")],
            &["1. bundle install", "rspec"],
        ),
        (
            &[("composer.json", r#"{"scripts": {"test": "phpunit"}}"#)],
            &["1. composer install", "2. composer run test"],
        ),
    ];
    for (files, lines) in cases {
        let world = world_with(files);
        let (_, text) = dry_run(&world);
        let mut rest = text.as_str();
        for line in *lines {
            rest = rest
                .split_once(line)
                .unwrap_or_else(|| panic!("no {line:?} in:\n{text}"))
                .1;
        }
        assert_eq!(started_commands(&world), 0);
    }
}

#[test]
fn an_environment_with_another_python_than_the_pinned_one_is_kept_and_named() {
    let mut world = world_with(&[
        ("requirements.txt", "flask\n"),
        (".python-version", "3.28\n"),
        (".venv/pyvenv.cfg", "version = 3.9.2\n"),
        (".venv/bin/pip3", ""),
    ]);
    install_tool(&mut world, "python3.28", "#!/bin/sh\n");
    let text = dry_run(&world).1;
    assert_has(&text, ".venv has Python 3.9.2. The project wants python 3.28");
    assert_lacks(&text, "Done already");
}

#[test]
fn no_step_wipes_a_database_or_migrates_one_that_a_command_names_elsewhere() {
    let with_script = |name: &str, script: &str| {
        let package = json!({"dependencies": {"knex": "3"}, "scripts": {name: script}}).to_string();
        world_with(&[("package.json", &package), ("package-lock.json", "{}")])
    };
    assert_eq!(
        dry_run(&with_script("migrate", "knex migrate:latest")).0,
        ["npm ci", "npm run migrate"]
    );
    for script in [
        "prisma db push --force-reset",
        "psql -h db.example.invalid -f migrate.sql",
        "NODE_ENV=Production knex migrate:latest",
        "node --env-file=.env.live migrate.js",
    ] {
        let world = with_script("migrate", script);
        world.write(".env.live", "DATABASE_URL=postgres://db.example.invalid/shop\n");
        assert_eq!(dry_run(&world).0, ["npm ci"], "{script}");
    }

    let world = with_script("migrate", "knex migrate:latest");
    world.write(
        "knexfile.js",
        "module.exports = { connection: { host: 'db.example.invalid' } }\n",
    );
    assert_eq!(dry_run(&world).0, ["npm ci"]);
    assert_has(
        &dry_run(&with_script("test", "prisma migrate reset --force && jest")).1,
        "empties a database",
    );
    assert_has(
        &dry_run(&with_script("postinstall", "kubectl apply -f k8s")).1,
        "its `postinstall` script",
    );
}

#[test]
fn a_native_project_is_configured_to_build_its_tests() {
    let mut world = world_with(&[
        ("meson.build", "project('shop', 'c')\n"),
        (
            "meson_options.txt",
            "option('test', type: 'boolean',\n  value: false)\noption('docs', type: 'boolean', value: false)\n",
        ),
    ]);
    install_tool(&mut world, "meson", "#!/bin/sh\necho 'No tests defined.'\n");
    install_tool(&mut world, "ninja", "#!/bin/sh\n");
    assert_eq!(dry_run(&world).0, ["meson setup build -Dtest=true"]);
    world.run(&["setup", "--yes"]).out("No tests were found, so none ran");

    let mut world = world_with(&[(
        "CMakeLists.txt",
        "project(shop)\nif(ENABLE_TESTS)\n  add_test(a a)\nendif()\n",
    )]);
    install_tool(&mut world, "cmake", "#!/bin/sh\n");
    assert_eq!(dry_run(&world).0[0], "cmake -S . -B build -DENABLE_TESTS=ON");
}
