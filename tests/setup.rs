//! `devhelp setup`, with stand-ins for the package managers.

mod plans;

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
fn the_tests_do_not_wait_for_services_that_failed_and_an_interrupt_still_names_that_failure(tier: Tier) {
    let mut world = node_project(tier.world());
    install_tool(&mut world, "docker", "#!/bin/sh\necho 'error: no engine'; exit 1\n");
    world.write(
        "compose.yaml",
        "services:\n  db: {image: postgres, ports: ['5432:5432']}\n",
    );
    world
        .run(&["setup", "--yes"])
        .code(1)
        .out("`npm run test` did not run, since its services did not start");
    assert_eq!(started_commands(&world), 2);

    world.write("package-lock.json", "{ }");
    world.write(
        "install.sh",
        format!("echo waiting; sleep {}\n", world.unique_seconds()),
    );
    let mut setup = world.on_terminal(&["setup", "--yes"]);
    setup.wait_for("waiting");
    setup.press("\x03");
    setup.wait_for("Setup was interrupted. Before that:");
    setup.wait_for("error: no engine");
    setup.end().code(130);

    install_tool(
        &mut world,
        "docker",
        "#!/bin/sh\necho \"unknown shorthand flag: 'd' in -d\"; exit 125\n",
    );
    world
        .write("install.sh", "")
        .run(&["setup", "--yes"])
        .code(1)
        .out("Docker has no Compose plugin");
}

#[test(on = EACH_TIER)]
fn an_existing_dotenv_stays_as_it_is(tier: Tier) {
    let world = node_project(tier.world());
    world
        .write(".env.example", "PORT=3000\n")
        .write("Makefile", "setup:\n\tcp .env.example .env\n\tnpm ci\n")
        .commit()
        .write(".env", "PORT=4000\n");
    world.run(&["setup", "--yes"]).code(0).out("Not needed: `cp -n");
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
fn the_yes_does_not_cover_a_rewritten_standard_task_or_one_that_migrates() {
    let mut world = World::new().on_ask_tier();
    install_tool(&mut world, "cargo", "#!/bin/sh\necho '# changed' >> Cargo.toml\n");
    world.write("Cargo.toml", "[package]\nname = \"a\"\n");
    world.run(&["setup", "--yes"]).code(77);
    assert_eq!(started_commands(&world), 1);

    let world = node_project(World::new().on_ask_tier());
    world
        .write("Makefile", "test:\n\t@exit 0; diesel migration run\n")
        .write("package.json", r#"{"dependencies": {}}"#)
        .write("install.sh", "printf 'test:\\n\\ttouch ran\\n' > Makefile");
    world.run(&["setup", "--yes"]).code(77);
    assert!(!world.has("ran"));
}

#[test]
fn the_yes_covers_unconfined_tests_whose_tool_an_earlier_step_installed() {
    let mut world = world_with(&[("requirements.txt", "pytest\n"), ("pytest.ini", "[pytest]\n")]).on_ask_tier();
    let python = "#!/bin/sh\nmkdir -p .venv/bin && touch .venv/pyvenv.cfg\n\
        for tool in python pip pip3 pytest; do printf '#!/bin/sh\\n' > .venv/bin/$tool; done\nchmod +x .venv/bin/*\n";
    install_tool(&mut world, "python3", python);
    world.run(&["setup", "--yes"]).code(0).out("the tests pass");
}

#[test(on = EACH_TIER)]
fn a_need_counts_as_met_only_if_its_step_passed(tier: Tier) {
    let mut world = tier.world();
    world
        .write("composer.json", r#"{"require": {"laravel/framework": "11"}}"#)
        .write("artisan", "<?php\n")
        .write(".env", "APP_KEY=\n")
        .write(
            "devhelp.toml",
            "[tasks.test]\nrun = ['touch', 'ran']\nneeds = ['key:generate']\n",
        );
    install_tool(&mut world, "composer", "#!/bin/sh\n");
    install_tool(&mut world, "php", "#!/bin/sh\ntest \"$2\" != key:generate\n");
    world
        .run(&["setup", "--yes"])
        .code(1)
        .out("did not run, since it needs `php artisan key:generate");
    assert!(!world.has("ran"));

    install_tool(&mut world, "php", "#!/bin/sh\necho php did \"$2\"\n");
    let second = world.run(&["setup", "--yes"]).code(0);
    assert_eq!(second.stderr.matches("php did key:generate").count(), 1);
}

#[test(on = EACH_TIER)]
fn a_teams_setup_that_migrates_runs_once_and_confined(tier: Tier) {
    let world = node_project(tier.world());
    world
        .write(
            "Makefile",
            "init:\n\tnpm ci\n\ttouch node_modules/made\n\t@exit 0; diesel migration run\n",
        )
        .commit();
    let first = world.run(&["setup", "--yes"]).code(0).out("1. make init");
    assert_lacks(&first.stdout, "outside the sandbox");
    assert!(world.has("node_modules/made"));
    world.run(&["setup", "--yes"]).code(0).out("Done already: `make init`");
}

#[test(on = EACH_TIER)]
fn a_submodule_is_fetched_under_the_one_yes(tier: Tier) {
    let world = tier.world();
    let config = world.read("../.gitconfig") + "[protocol \"file\"]\nallow = always\n";
    world
        .write("../.gitconfig", config)
        .write("data", "from upstream\n")
        .commit();
    world.git(&["clone", "-q", "--bare", ".", "upstream.git"]);
    // A copy cannot follow the workspace's absolute path in a tracked file, and an overlay cannot clone by hard links.
    let absolute_url = format!("file://{}/upstream.git", world.repo.display());
    let url = if tier == Tier::Copy {
        "./upstream.git"
    } else {
        &absolute_url
    };
    world.git(&["submodule", "-q", "add", url, "lib"]);
    world
        .write(".gitignore", "upstream.git\n")
        .write("Makefile", "test:\n\tcat lib/data\n")
        .commit();
    world.git(&["submodule", "-q", "deinit", "--all"]);
    std::fs::remove_dir_all(world.repo.join(".git/modules")).unwrap();

    world.run(&["setup", "--yes"]).code(0).err("from upstream");
    assert_eq!(world.read("lib/data"), "from upstream\n");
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
fn tests_that_the_build_runs_are_not_called_absent() {
    let makefile = "all: smoke\nsmoke: smoke.c\n\t@echo ALL TESTS PASSED\n";
    let world = world_with(&[("Makefile", makefile), ("smoke.c", "")]);
    world.run(&["setup", "--yes"]).code(0).out("ran tests and succeeded");
}

#[test]
fn the_closing_lines_name_a_missing_version_once() {
    let mut world = world_with(&[
        ("pyproject.toml", "[project]\nname = \"shop\"\n"),
        ("uv.lock", ""),
        (".python-version", "3.28\n"),
    ]);
    let uv = "#!/bin/sh\necho 'error: No interpreter found for Python 3.28 in managed installations or search path' >&2\nexit 2\n";
    install_tool(&mut world, "uv", uv);
    let output = world.run(&["setup", "--yes"]).code(1).stdout;
    let (_, closing) = output.split_once("Setup is not complete").unwrap();
    assert_eq!(closing.matches("The project wants python 3.28").count(), 1, "{closing}");
}

#[test]
fn adding_a_package_with_pip_says_that_the_requirements_are_unchanged() {
    let mut world = world_with(&[("requirements.txt", "flask\n")]);
    install_tool(&mut world, "pip", "#!/bin/sh\n");
    let mut adding = world.on_terminal(&["add requests"]);
    adding.answer("y\n");
    adding.end().code(0).out("requirements.txt is unchanged");
}
