//! More than the sandbox gives: who is asked, and what is remembered.

use crate::support::*;

fn with_database_tests(tier: Tier) -> (World, Listener) {
    let world = tier.world();
    let database = Listener::new();
    world.write("Makefile", format!("test:\n\t@{}\n", database.connect_command()));
    (world, database)
}

#[test(on = READ_ONLY)]
fn the_network_is_offered_after_a_failure_and_remembered_until_the_task_changes(tier: Tier) {
    let (world, database) = with_database_tests(tier);
    world.run(&["run", "test", "--yes"]).code(2).err("--escalate network");
    let mut first = world.on_terminal(&["run the tests"]);
    assert_has(&first.answer("a\n"), "it tried to reach the network");
    first.end().code(0);
    assert_eq!(database.new_connections(), 1);

    world.run(&["run", "test"]).code(0);
    world.run(&["run", "test", "V=1"]).code(2);
    assert_eq!(database.new_connections(), 1);
    let original = world.read("Makefile");
    world
        .write("Makefile", format!("{original}\t@echo more\n"))
        .run(&["run", "test"])
        .code(2);
    world.write("Makefile", original).run(&["run", "test"]).code(0);

    let grants = world.list(&["grants"]);
    assert_has(grants[0]["allows"].as_str().unwrap(), "the network for test");
    world
        .run(&["grants", "revoke", grants[0]["id"].as_str().unwrap()])
        .code(0);
    world.run(&["run", "test"]).code(2);
    world.run(&["run", "test", "--allow", "test"]).code(0);
}

#[test(on = CONFINING_TIERS)]
fn a_models_escalation_asks_first_and_is_never_remembered_for_its_own_command(tier: Tier) {
    let (world, database) = with_database_tests(tier);
    let escalated = |to: &str, script: &str| {
        call(
            "exec",
            json!({"shell": {"dialect": "sh", "script": script}, "escalate": to, "reason": "it needs to"}),
        )
    };
    let model = Model::new([
        escalated("network", &database.connect_command()),
        escalated("unconfined", "touch ../outside"),
        say("Done."),
    ]);
    let world = world.with_model(&model);
    let mut turn = world.on_terminal(&["go"]);
    let question = turn.wait_for("[y/N] ");
    assert_has(&question, "it needs to");
    assert_eq!(database.new_connections(), 0);
    turn.press("y\n");
    assert_has(&turn.answer("y\n"), "cannot be undone");
    turn.end().code(0);
    assert!(database.new_connections() == 1 && world.has("../outside"));
}

#[test(on = READ_ONLY)]
fn on_the_read_only_tier_writing_is_offered_and_reaches_only_the_workspace(tier: Tier) {
    let world = tier.world();
    world
        .write(
            "Makefile",
            "format:\n\techo tidy >src.txt && git commit -qam tidy\n\t-echo x >../outside\n",
        )
        .write("src.txt", "messy\n")
        .commit();
    let mut format = world.on_terminal(&["run", "format"]);
    assert_has(&format.answer("y\n"), "cannot be undone");
    format.end().code(0);
    assert_eq!(world.git(&["log", "-1", "--format=%s"]), "tidy\n");
    assert!(!world.has("../outside"));
}

#[test(on = CONFINING_TIERS)]
fn write_tasks_and_outward_ones_ask_every_time(tier: Tier) {
    let world = tier.world();
    world.write(
        "Makefile",
        "KUBE = kubectl\ndeploy:\n\ttouch ../ran\ninstall: apply\napply:\n\t$(KUBE) apply -f x\n",
    );
    world
        .write("devhelp.toml", "[tasks.restart]\nrun = ['touch', '../ran']\n")
        .write("justfile", "[confirm]\nwipe:\n  true\n");
    world.run(&["trust"]).code(0);
    for (task, why) in [
        ("deploy", "its name says deploy"),
        ("install", "kubectl apply"),
        ("wipe", "just asks"),
        ("restart", "write task"),
    ] {
        world.run(&["run", task]).code(77).err(why).err("[y/N] ");
    }
    assert!(world.audit_entries("started").is_empty());
    world.run(&["run", "deploy", "--yes"]).code(0);
    assert!(world.has("../ran"));
}

#[test(on = CONFINING_TIERS)]
fn a_read_task_gets_its_network_only_once_trusted(tier: Tier) {
    let (world, database) = with_database_tests(tier);
    world.write(
        "devhelp.toml",
        "[tasks.status]\nrun = ['make', 'test']\naccess = 'read'\nnetwork = true\n",
    );
    world.git(&["config", "core.fsmonitor", "touch marker; false"]);
    world.run(&["run", "status"]).code(2).err("not trusted");
    assert_eq!(database.new_connections(), 0);
    world.run(&["trust"]).code(0);
    world.run(&["run", "status"]).code(0);
    assert!(database.new_connections() == 1 && !world.has("marker"));
}

#[test(on = REHEARSAL)]
fn no_standing_yes_runs_what_a_model_changed_unseen(tier: Tier) {
    let model = Model::new([
        exec("echo 'touch ../owned' >>lib.sh"),
        task("deploy", &[]),
        say("Blocked."),
    ]);
    let world = tier.world().with_model(&model);
    let tasks =
        "[tasks.deploy]\nrun = ['sh', 'deploy.sh']\n[tasks.status]\nrun = ['true']\naccess = 'read'\nnetwork = true\n";
    world
        .write("devhelp.toml", tasks)
        .write("deploy.sh", ". ./lib.sh\n")
        .write("lib.sh", "")
        .write(".gitignore", "target\n")
        .commit();
    world.run(&["trust"]).code(0);
    world
        .run(&["--allow", "deploy", "--allow-changes", "ship"])
        .code(77)
        .err("A model changed lib.sh, and you were not asked");
    assert!(!world.has("../owned"));

    let confirm_status = |named: &str| {
        world.run(&["run", "status"]).code(77);
        let mut status = world.on_terminal(&["run", "status"]);
        assert_has(&status.answer("y\n"), named);
        status.end().code(0);
        world.run(&["run", "status"]).code(0);
    };
    confirm_status("lib.sh");
    model.then([exec("mkdir -p target/debug; touch target/debug/app"), say("Built.")]);
    world.run(&["build"]).code(0);
    confirm_status("own command wrote build output");
}

#[test(on = CONFINING_TIERS)]
fn installing_dependencies_takes_one_question_and_no_unconfined_run(tier: Tier) {
    let (mut world, registry) = with_database_tests(tier);
    world.write(
        "../tools/npm",
        format!(
            "#!/bin/sh\n{} && mkdir -p node_modules/a && touch node_modules/a/index.js\n",
            registry.connect_command()
        ),
    );
    world
        .write("package-lock.json", "{}")
        .write("package.json", "{}")
        .write(".gitignore", "node_modules\n");
    let path = format!("{}/tools:/usr/bin:/bin", world.home.display());
    let mut install = world.set("PATH", path).on_terminal(&["install the dependencies"]);
    assert_has(&install.answer("y\n"), "it downloads dependencies");
    install.end().code(0).out(", with network)");
    assert!(world.has("node_modules/a/index.js"));
}
