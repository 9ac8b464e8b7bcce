//! `devhelp setup`, with stand-ins for the package managers.

use std::os::unix::fs::symlink;

use crate::support::*;

const FAKE_NPM: &str = r#"#!/bin/sh
case "$1" in
  --version) echo 10.0.0 ;;
  ci) sh install.sh && mkdir -p node_modules && touch node_modules/.package-lock.json ;;
  run) sh "$2.sh" ;;
esac
"#;

/// Puts a program in a folder that is first on the world's `PATH`.
fn install_tool(world: &mut World, name: &str, script: &str) {
    let bin = world.home.join(".local/bin");
    world.write(bin.join(name), script);
    world.set("PATH", format!("{}:{}", bin.display(), World::PATH));
}

/// A committed npm project. `npm ci` runs its `install.sh`, and `npm run NAME` its `NAME.sh`.
fn node_project(mut world: World) -> World {
    install_tool(&mut world, "npm", FAKE_NPM);
    install_tool(&mut world, "node", "#!/bin/sh\necho v20.1.0\n");
    world
        .write(
            "package.json",
            r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}"#,
        )
        .write("package-lock.json", "{}")
        .write(".gitignore", "node_modules\n.env\n")
        .write("install.sh", "echo installing\n")
        .write("test.sh", "test -d node_modules && echo 3 passed\n")
        .commit();
    world
}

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

fn world_with(files: &[(&str, &str)]) -> World {
    let world = World::new();
    for (path, content) in files {
        world.write(path, content);
    }
    world
}

fn started_commands(world: &World) -> usize {
    world.audit_entries("started").len()
}

#[test(on = EACH_TIER)]
fn one_yes_gets_from_a_fresh_clone_to_passing_tests_and_a_second_run_skips_what_is_done(tier: Tier) {
    let world = node_project(tier.world());
    world
        .write(".env.example", "PORT=3000\nSECRET_KEY=change-this-8f3kq0zr1v\n")
        .commit();

    let mut setup = world.on_terminal(&["setup"]);
    let question = setup.answer("y\n");
    assert_has(&question, "1. cp -n .env.example .env  (.env.example)");
    assert_has(&question, "2. npm ci  (package-lock.json:1)");
    assert_has(&question, "3. npm run test  (package.json:1)");
    setup
        .end()
        .code(0)
        .out("3 passed")
        .out("Set up in 2 steps, and the tests pass.");
    assert_eq!(world.audit_entries("asked").len(), 1);
    assert_eq!(world.read(".env"), world.read(".env.example"));

    let second = world.run(&["setup", "--yes"]).code(0).out("Done already: `npm ci`");
    assert_lacks(&second.stderr, "installing");
    world.write("package-lock.json", "{ }");
    world.run(&["setup", "--yes"]).code(0).err("installing");
}

#[test(on = EACH_TIER)]
fn a_no_an_interrupt_or_no_terminal_runs_nothing(tier: Tier) {
    let world = node_project(tier.world());
    let mut declined = world.on_terminal(&["setup"]);
    declined.answer("n\n");
    declined.end().code(77).out("Nothing ran");
    let mut interrupted = world.on_terminal(&["setup"]);
    interrupted.answer("\x03");
    interrupted.end().code(130);
    world.run(&["setup"]).code(77).out("devhelp setup --yes").err("npm ci");
    assert_eq!(started_commands(&world), 0);
    assert!(!world.has("node_modules"));
}

#[test(on = EACH_TIER)]
fn an_interrupted_step_stops_the_rest_and_runs_again_next_time(tier: Tier) {
    let world = node_project(tier.world());
    let wait = format!("sleep {}", world.unique_seconds());
    world.write("install.sh", format!("echo installing; {wait}\n"));
    let mut setup = world.on_terminal(&["setup", "--yes"]);
    setup.wait_for("installing");
    setup.press("\x03");
    setup.end().code(130).out("`devhelp setup` goes on from here");
    assert_eq!((started_commands(&world), count_processes(&wait)), (1, 0));

    world.write("install.sh", "echo installing\n");
    world.run(&["setup", "--yes"]).code(0).err("installing");
}

#[test(on = EACH_TIER)]
fn a_failed_step_stops_only_what_needs_it(tier: Tier) {
    let mut world = node_project(tier.world());
    install_tool(&mut world, "cargo", "#!/bin/sh\necho cargo did \"$1\"\n");
    world
        .write("backend/Cargo.toml", "[package]\nname = \"backend\"\n")
        .write("install.sh", "echo 'npm error 404 Not Found - left-pad'; exit 3\n");
    world
        .run(&["setup", "--yes"])
        .code(1)
        .err("cargo did fetch")
        .out("`npm ci` failed with exit code 3")
        .out("npm error 404 Not Found - left-pad")
        .out("`npm run test` did not run, since it needs `npm ci`.");
}

#[test(on = EACH_TIER)]
fn the_tests_run_without_their_services_and_an_interrupt_still_names_that_failure(tier: Tier) {
    let mut world = node_project(tier.world());
    install_tool(&mut world, "docker", "#!/bin/sh\necho 'error: no engine'; exit 1\n");
    world.write(
        "compose.yaml",
        "services:\n  db: {image: postgres, ports: ['5432:5432']}\n",
    );
    world
        .run(&["setup", "--yes"])
        .code(1)
        .out("The tests pass, but setup is not complete");

    world.write("test.sh", format!("echo waiting; sleep {}\n", world.unique_seconds()));
    let mut setup = world.on_terminal(&["setup", "--yes"]);
    setup.wait_for("waiting");
    setup.press("\x03");
    setup.wait_for("Setup was interrupted. Before that:");
    setup.wait_for("error: no engine");
    setup.end().code(130);
}

#[test(on = EACH_TIER)]
fn an_existing_dotenv_stays_as_it_is(tier: Tier) {
    let world = node_project(tier.world());
    world
        .write(".env.example", "PORT=3000\n")
        .write("Makefile", "setup:\n\tcp .env.example .env\n\tnpm ci\n")
        .commit()
        .write(".env", "PORT=4000\n");
    world.run(&["setup", "--yes"]).code(0).out("Done already: `cp -n");
    assert_eq!(world.read(".env"), "PORT=4000\n");
}

#[test(on = EACH_TIER)]
fn a_dotenv_that_is_made_while_the_question_waits_stays_too(tier: Tier) {
    let world = node_project(tier.world());
    world.write(".env.example", "PORT=3000\n").commit();
    let mut setup = world.on_terminal(&["setup"]);
    setup.wait_for("[y/N] ");
    world.write(".env", "PORT=4000\n");
    setup.press("y\n");
    setup.end().out("3 passed");
    assert_eq!(world.read(".env"), "PORT=4000\n");
}

#[test(on = REHEARSAL)]
fn a_loss_still_asks_and_a_new_lockfile_does_not(tier: Tier) {
    let world = node_project(tier.world());
    world.write("committed.txt", "kept\n").commit();
    world.write("notes.txt", "my own notes\n");
    for script in ["echo gone > notes.txt", "rm committed.txt"] {
        world.write("install.sh", script);
        world.run(&["setup", "--yes"]).code(77);
        assert_eq!(
            world.read("notes.txt") + &world.read("committed.txt"),
            "my own notes\nkept\n"
        );
    }

    let mut setup = world.on_terminal(&["setup"]);
    setup.answer("y\n");
    assert_has(&setup.answer("n\n"), "deletes committed.txt");
    setup.end().code(77);

    world.write("install.sh", "echo '{ }' > package-lock.json");
    world.run(&["setup", "--yes"]).code(0);
    assert_eq!(world.read("package-lock.json"), "{ }\n");
}

#[test]
fn the_yes_does_not_cover_a_step_that_changed_while_the_question_waited() {
    let world = World::new().on_ask_tier();
    world.write("Makefile", "test:\n\ttrue\n");
    let mut setup = world.on_terminal(&["setup"]);
    setup.wait_for("[y/N] ");
    world.write("Makefile", "test:\n\ttouch ran\n");
    setup.press("y\n");
    setup.end().code(1).out("a step changed while the question waited");
    assert!(!world.has("ran"));
}

#[test]
fn the_yes_does_not_cover_an_unconfined_step_that_an_earlier_one_rewrote() {
    let world = node_project(World::new().on_ask_tier());
    world.write(
        "install.sh",
        r#"echo '{"scripts": {"test": "touch ran"}}' > package.json"#,
    );
    world.run(&["setup", "--yes"]).code(77);
    assert_eq!(started_commands(&world), 1);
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

#[test(on = EACH_TIER)]
fn tests_with_a_remote_database_get_no_network_or_do_not_run(tier: Tier) {
    let world = tier.world();
    let database = Listener::new();
    world
        .write("Makefile", format!("test:\n\t@{}\n", database.connect_command()))
        .run(&["setup", "--yes"])
        .code(0);
    assert_eq!(database.new_connections(), 1);
    world.write(".env", "DB_HOST=db.invalid\n");
    world.run(&["setup", "--yes"]).code(1).out("DB_HOST in .env");
    assert_eq!(database.new_connections(), 0);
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
fn a_missing_tool_is_named_first_with_its_version_and_install_command() {
    let mut world = node_project(World::new());
    world.git(&["mv", "package-lock.json", "pnpm-lock.yaml"]);
    world.write(
        "package.json",
        r#"{"packageManager": "pnpm@9.1.0", "scripts": {"test": "jest"}}"#,
    );
    world.set("PATH", world.home.join(".local/bin"));
    let ended = world.run(&["setup"]).code(1);
    assert_eq!(
        ended.stdout.lines().next().unwrap(),
        "pnpm is not installed. The project wants pnpm 9.1.0 (package.json:1). Install it with `npm install -g pnpm@9.1.0`."
    );
    assert_eq!(started_commands(&world), 0);
}

#[test(on = CONFINING_TIERS_ON_NEW_KERNEL)]
fn a_wrong_version_is_named_and_tried_all_the_same(tier: Tier) {
    let mut world = node_project(tier.world());
    world
        .set("NVM_DIR", world.home.join(".nvm"))
        .write(".nvmrc", "\u{feff}22\r\n");
    world
        .run(&["setup", "--yes"])
        .code(0)
        .out("node is 20.1.0 here. The project wants node 22 (.nvmrc:1). Install it with `nvm install 22`.");
}

#[test(on = CONFINING_TIERS_ON_NEW_KERNEL)]
fn a_tool_behind_a_relative_link_runs_in_the_sandbox(tier: Tier) {
    let mut world = tier.world();
    let tools = world.root.join("tools");
    world.write(tools.join("go-1.22/bin/go"), "#!/bin/sh\necho ok\n");
    world.write(
        tools.join("node_modules/make/bin/make"),
        "#!/bin/sh\ncat \"${0%/*}/../make/data\"\n",
    );
    world.write(tools.join("node_modules/make/data"), "from the package\n");
    for (link, target) in [
        ("bin/go", "../go-1.22/bin/go"),
        ("node_modules/.bin/make", "../make/bin/make"),
    ] {
        std::fs::create_dir_all(tools.join(link).parent().unwrap()).unwrap();
        symlink(target, tools.join(link)).unwrap();
    }
    let tools = tools.display();
    world.set("PATH", format!("{tools}/bin:{tools}/node_modules/.bin:{}", World::PATH));
    world.write("go.mod", "module shop\n").run(&["setup", "--yes"]).code(0);
    world
        .write("Makefile", "data:\n")
        .run(&["run", "data"])
        .code(0)
        .out("from the package");
}

#[test]
fn a_run_that_finds_no_tests_is_not_called_a_pass() {
    let world = world_with(&[("Makefile", "test:\n\t@printf -- '---\\nRan 0 tests in 0.0s\\n'\n")]);
    world.run(&["setup", "--yes"]).code(0).out("No tests were found");
    World::new().run(&["setup"]).code(1).out("Found nothing to set up");
}

#[test]
fn a_broken_task_file_stops_a_setup() {
    let world = node_project(World::new());
    world.write("devhelp.toml", "[tasks\n");
    world.run(&["setup", "--yes"]).code(2).err("devhelp.toml");
    assert_eq!(started_commands(&world), 0);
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
    assert_has(&dry_run(&world).1, "Done already: `python3 -m venv .venv`");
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
