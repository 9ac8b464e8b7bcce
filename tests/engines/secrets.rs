//! What never travels to an engine, and what travels only after a yes.

use super::{sh, world};
use crate::support::*;

const SECRET: &str = "fake-secret-0451-abcdef";

#[test(needs = [Engine::any])]
fn secret_files_and_the_callers_variables_stay_here() {
    let model = Model::new([]);
    let mut world = world().with_model(&model);
    world.set("DEPLOY_TOKEN", SECRET);
    world
        .write("certs/test.key", "committed")
        .write("certs/edited.key", "committed");
    world.write(".gitignore", ".env\ndist\n").commit();
    world.write(".env", format!("PORT=3000\nAPI_TOKEN={SECRET}\n"));
    for file in [
        "deploy.pem",
        "certs/edited.key",
        "dist/.env.production",
        "dist/signing.pem",
    ] {
        world.write(file, format!("TOKEN={SECRET}\n"));
    }
    world.git(&["remote", "add", "origin", &format!("https://me:{SECRET}@git.invalid/r")]);
    std::fs::hard_link(world.repo.join(".env"), world.repo.join("other-name")).unwrap();
    world.git(&["clone", "-q", ".", "nested"]);
    world.git(&[
        "-C",
        "nested",
        "remote",
        "set-url",
        "origin",
        &format!("https://me:{SECRET}@git.invalid/n"),
    ]);
    world.configure("[engines.ssh]\npass_env = ['DEPLOY_TOKEN', 'ANTHROPIC_API_KEY']\n");

    // A direct run's output is not masked.
    let everything = "env; find . -type f ! -path '*.git/objects/*' ! -name index | xargs cat";
    for flags in [&[][..], &["--escalate", "unconfined", "--yes"]] {
        let seen = sh(&world, everything, flags)
            .code(0)
            .out("PORT=3000")
            .out("committed")
            .stdout;
        assert_lacks(&seen, SECRET);
        assert_lacks(&seen, Model::KEY);
    }

    let tracked = sh(&world, "cat certs/edited.key", &[]).err("git's version of certs/edited.key");
    assert_eq!(tracked.stdout, "committed");
    sh(&world, "echo x >deploy.pem; rm -r certs .env", &["--yes"]);
    for file in ["deploy.pem", "certs/edited.key", ".env"] {
        assert_has(&world.read(file), SECRET);
    }
}

#[test(needs = [Engine::any])]
fn a_declared_secret_travels_after_a_yes_that_names_the_place_and_only_for_its_task() {
    let mut world = world();
    let sandbox = Engine::current().sandbox();
    world.set("DEPLOY_TOKEN", SECRET);
    world.write("deploy.pem", "key of the task\n");
    world.write(
        "devhelp.toml",
        "[tasks.check]\nrun = ['sh', '-c', 'echo $DEPLOY_TOKEN; cat deploy.pem']\naccess = 'read'\n\
         secrets = ['DEPLOY_TOKEN', 'deploy.pem']\n",
    );
    world.run(&["trust"]).code(0);
    let run = ["run", "check", "--sandbox", sandbox];
    assert_lacks(&world.run(&run).code(77).stdout, SECRET);

    let mut asked = world.on_terminal(&run);
    assert_has(
        &asked.answer("y\n"),
        &format!("It takes DEPLOY_TOKEN, deploy.pem to {sandbox}"),
    );
    asked.end().code(0).out(SECRET).out("key of the task");
    sh(&world, "[ ! -e deploy.pem ] && [ -z \"$DEPLOY_TOKEN\" ]", &[]).code(0);
    assert_eq!(world.read("deploy.pem"), "key of the task\n");
    world
        .run(&[&run[..], &["--background", "--yes"]].concat())
        .code(2)
        .err("cannot have secrets");
    sh(
        &world,
        &format!("exec sleep {}", world.unique_seconds()),
        &["--background"],
    )
    .code(0);
    world
        .run(&[&run[..], &["--yes"]].concat())
        .code(2)
        .err("could read this task's secrets");
}

#[test(needs = [Engine::any])]
fn trust_gives_no_network_where_a_models_own_command_has_run() {
    let model = Model::new([
        task("fetch", &[]),
        super::exec_sh("mkdir node_modules; echo planted >node_modules/x"),
        task("fetch", &[]),
        say("Done."),
    ]);
    let world = world().with_model(&model);
    world.write(
        "devhelp.toml",
        "[tasks.fetch]\nrun = ['true']\naccess = 'read'\nnetwork = true\n",
    );
    world.run(&["trust"]).code(0);
    let mut turn = world.on_terminal(&["--sandbox", Engine::current().sandbox(), "go"]);
    assert_has(&turn.answer("y\n"), "it could run code that a model wrote");
    turn.end().code(0);
}
