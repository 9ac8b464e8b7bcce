//! What holds on every engine. The images have only busybox, so the commands are plain `sh`.

mod containers;
mod hosts;
mod jobs;
mod network;
mod pods;
mod secrets;
mod stopping;

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use crate::support::*;

/// A committed repository with `a.txt`.
fn world() -> World {
    let world = Engine::current().world();
    wait_until("the last test's containers are gone", || {
        Engine::current().places(&world).is_empty()
    });
    world.write("a.txt", "one\n").commit();
    world
}

fn sh_arguments<'a>(script: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    let sandbox = ["exec", "--sandbox", Engine::current().sandbox()];
    [&sandbox, flags, &["--", "sh", "-c", script]].concat()
}

/// Runs a shell line on the engine, with no terminal.
fn sh(world: &World, script: &str, flags: &[&str]) -> Ended {
    world.run(&sh_arguments(script, flags))
}

fn make_old(world: &World, file: &str) {
    run_to_end(world.program("touch", &["-t", "200101010000", file])).code(0);
}

fn is_old_there(world: &World, file: &str) -> bool {
    sh(world, &format!("stat -c %y {file}"), &[])
        .code(0)
        .stdout
        .starts_with("200")
}

fn exec_sh(script: &str) -> Reply {
    call("exec", json!({"program": "sh", "args": ["-c", script]}))
}

#[test(needs = [Engine::any])]
fn a_task_streams_and_keeps_its_exit_code_and_arguments() {
    let world = world();
    let sleep = format!("sleep {}", world.unique_seconds());
    world.write(
        "scripts/test",
        format!("#!/bin/sh\necho \"first in $PWD\"\nexec {sleep}\n"),
    );
    let mut running = world.start(&["--sandbox", Engine::current().sandbox(), "run the tests"]);
    running.wait_for(&format!("first in {}\n", world.repo.display()));
    running.signal(rustix::process::Signal::INT);
    running.end().code(130).err("no network until a yes");

    let script = r#"printf '[%s]' "$@"; echo oops >&2; exit 7"#;
    let ended = world.run(&[sh_arguments(script, &[]), vec!["sh", "a b", "$HOME", "it's"]].concat());
    assert_eq!(ended.code(7).err("oops").stdout, "[a b][$HOME][it's]");
    assert_eq!(world.audit_entries("started")[1]["engine"], Engine::current().sandbox());
}

#[test(needs = [Engine::any])]
fn a_change_asks_applies_and_is_undone_and_a_no_changes_nothing() {
    let world = world();
    world.write("old/b.txt", "b\n").commit();
    let before = snapshot(&world.repo);
    let script = "echo two >>a.txt; rm -r old; mkdir -p new/deep; echo x >new/deep/run; chmod +x new/deep/run; \
                  ln -s ../a.txt new/link";

    let mut declined = world.on_terminal(&sh_arguments(script, &[]));
    assert_has(&declined.answer("n\n"), "deletes old/");
    declined.end().code(77);
    assert_eq!(snapshot(&world.repo), before);
    assert_eq!(
        sh(&world, "cat a.txt old/b.txt; ls", &[]).code(0).stdout,
        "one\nb\na.txt\nold\n"
    );

    let mut accepted = world.on_terminal(&sh_arguments(script, &[]));
    accepted.answer("y\n");
    accepted.end().code(0);
    assert_eq!(
        (world.read("new/link").as_str(), world.has("old")),
        ("one\ntwo\n", false)
    );
    let made = fs::metadata(world.repo.join("new/deep/run")).unwrap();
    assert_eq!(
        (made.uid(), made.mode() & 0o100),
        (rustix::process::geteuid().as_raw(), 0o100)
    );

    world.run(&["undo"]).code(0);
    assert_eq!((world.read("a.txt").as_str(), world.has("new")), ("one\n", false));
    assert_eq!(
        sh(&world, "cat a.txt old/b.txt; ls", &[]).code(0).stdout,
        "one\nb\na.txt\nold\n"
    );
}

#[test(needs = [Engine::any])]
fn a_command_that_waited_its_turn_sees_the_last_ones_changes() {
    let world = world();
    let sleep = format!("sleep {}", world.unique_seconds());
    let first = world.start(&sh_arguments(&format!("{sleep}; echo first >>a.txt"), &["--yes"]));
    wait_until("the first command runs", || count_processes(&sleep) == 1);
    let mut second = world.start(&sh_arguments("cat a.txt", &[]));
    second.wait_for("Waiting for another command");

    let id = run_to_end(world.program("pgrep", &["-fx", &sleep])).code(0).stdout;
    run_to_end(world.program("kill", &[id.trim()])).code(0);
    first.end().code(0);
    assert_eq!(second.end().code(0).stdout, "one\nfirst\n");
}

#[test(needs = [Engine::any])]
fn only_what_has_changed_travels() {
    let world = world();
    world.write("b.txt", "b\n");
    let inodes = || sh(&world, "stat -c '%i %z' b.txt; cat a.txt", &[]).code(0).stdout;
    let before = inodes();
    world.write("a.txt", "two\n");
    assert_eq!(inodes(), before.replace("one", "two"));
}

#[test(needs = [Engine::any])]
fn packages_and_builds_stay_on_the_machine_that_made_them() {
    let world = world();
    world.write(".gitignore", "node_modules\ntarget\ndist\n").commit();
    world.write("node_modules/left-pad/index.js", "local");
    sh(&world, "cat node_modules/left-pad/index.js", &[])
        .code(1)
        .err("Your node_modules stayed on this machine");

    let build = "mkdir -p node_modules/x target dist; echo r >node_modules/x/i; touch target/.rustc_info.json; \
                 cp a.txt target/built; echo app >dist/app";
    sh(&world, build, &["--yes"]).code(0).err("node_modules, target");
    assert_eq!(world.read("dist/app"), "app\n");
    assert!(world.has("node_modules/left-pad") && !world.has("node_modules/x") && !world.has("target"));
    sh(&world, "cat node_modules/x/i", &[]).code(0).out("r");

    world.write("web/index.js", "").write("web/node_modules/x", "local");
    sh(&world, "mv web app", &["--yes"]);
    assert!(world.has("app/index.js") && !world.has("web/index.js") && world.has("web/node_modules/x"));

    // A build from a declined edit must not look fresh.
    make_old(world.write("untracked.rs", ""), "untracked.rs");
    sh(&world, "echo declined >untracked.rs", &[]).code(77);
    assert!(!is_old_there(&world, "untracked.rs"));
}

#[test(needs = [Engine::any])]
fn an_undone_edit_is_newer_than_whatever_was_built_from_it() {
    let world = world();
    make_old(&world, "a.txt");
    assert!(is_old_there(&world, "a.txt"));
    sh(&world, "echo two >a.txt", &["--yes"]).code(0);
    world.run(&["undo"]).code(0);
    make_old(&world, "a.txt");
    assert!(!is_old_there(&world, "a.txt"));
}

#[test(needs = [Engine::any])]
fn no_link_that_comes_back_leads_out_of_the_workspace() {
    let world = world();
    symlink("/etc/hosts", world.repo.join("mine")).unwrap();
    let script = "ln -s /etc/passwd abs; ln -s ../x up; ln -s . here; ln -s here/.. via; ln -s \"$PWD/a.txt\" own; \
                  mv mine renamed";
    sh(&world, script, &["--yes"]).code(0).err("abs, up, via");
    let target = |name: &str| fs::read_link(world.repo.join(name)).ok();
    assert_eq!(["abs", "up", "via"].map(target), [None, None, None]);
    assert_eq!(target("own"), Some(world.repo.join("a.txt")));
    assert_eq!(target("renamed"), Some("/etc/hosts".into()));
}

#[test(needs = [Engine::any])]
fn a_models_turn_is_one_draft_and_its_session_stays_on_the_engine() {
    let model = Model::new([
        edit("a.txt", "one", "two"),
        exec_sh("cp a.txt copy.txt; echo \"caller: [$CALLERS]\""),
        call("grep", json!({"pattern": "two"})),
        say("Done."),
    ]);
    let mut world = world().with_model(&model);
    world.set("CALLERS", "here");
    let mut turn = world.on_terminal(&["--sandbox", Engine::current().sandbox(), "--session", "s", "copy it"]);
    turn.wait_for("[y/N");
    assert!(!world.has("copy.txt"));
    turn.press("y\n");
    turn.end().code(0);
    assert_eq!(world.read("copy.txt"), "two\n");
    assert_each_has(&model.results()[1..], &["caller: []", "copy.txt"]);

    model.then([exec_sh("echo \"again: [$CALLERS]\""), say("Done.")]);
    world.run(&["-c", "again"]).code(0);
    assert_has(model.results().last().unwrap(), "again: []");
    world
        .run(&["sessions"])
        .out(&format!("on {}", Engine::current().sandbox()));
    model.then([exec_sh("echo \"local: [$CALLERS]\""), say("Done.")]);
    world.run(&["-c", "--sandbox", "local", "again"]).code(0);
    assert_has(model.results().last().unwrap(), "local: [here]");
}

#[test(needs = [Engine::any])]
fn a_task_chooses_an_engine_only_with_trust() {
    let mut world = world();
    let target = Engine::current().sandbox();
    world.set("SHOWN", "passed").set("UNSHOWN", "caller's");
    world.configure(&format!(
        "[engines.big]\ntarget = '{target}'\nenv = {{ PLACE = 'big' }}\npass_env = ['SHOWN']\n"
    ));
    let task =
        "[tasks.where]\nrun = ['sh', '-c', 'echo \"[$PLACE $SHOWN $UNSHOWN]\"']\naccess = 'read'\nengine = 'big'\n";
    let need = "needs = ['first']\n[tasks.first]\nrun = ['sh', '-c', 'echo first at $PLACE']\naccess = 'read'\n";
    world.write("devhelp.toml", format!("{task}{need}"));

    assert_eq!(world.run(&["run", "where", "--yes"]).stdout, "");
    world.run(&["run", "where", "--yes"]).code(77).err("devhelp trust");
    assert_eq!(Engine::current().places(&world), [""; 0]);
    world
        .run(&["run", "where", "--sandbox", "local"])
        .code(0)
        .out("[ passed caller's]");
    world.run(&["trust"]).out("on big");
    world
        .run(&["run", "where"])
        .code(0)
        .out("first at big\n[big passed ]")
        .err(target);
    world.run(&["doctor"]).out("big: ");
}

#[test(needs = [Engine::any])]
fn setup_plans_by_the_programs_that_the_engine_has() {
    let world = world();
    world
        .write("mix.exs", "defmodule A.MixProject do\nend\n")
        .write("mix.lock", "%{}\n");
    let sandbox = Engine::current().sandbox();
    let missing = format!("mix is not installed on {sandbox}");
    world
        .run(&["setup", "--yes", "--sandbox", sandbox])
        .code(1)
        .out(&missing);

    fs::remove_file(world.repo.join("mix.exs")).unwrap();
    let task = "[tasks.setup]\nrun = ['sh', '-c', 'echo \"made [$HF_HUB_OFFLINE]\" >made.txt']\naccess = 'write'\n";
    world.write("devhelp.toml", task);
    world.run(&["setup", "--yes", "--sandbox", sandbox]).code(0);
    assert_eq!(world.read("made.txt"), "made []\n");
}

#[test(needs = [Engine::any])]
fn what_is_missing_is_one_line_with_the_next_step() {
    let mut world = world();
    let engine = Engine::current();
    let (wrong, advice) = match engine {
        Engine::Docker | Engine::Podman => ("container:localhost/none", "pull localhost/none` passes"),
        Engine::Ssh | Engine::StandIn => ("ssh:nowhere.invalid", "`ssh nowhere.invalid true` passes"),
        Engine::Kubernetes => ("kubernetes:localhost/none", "Check the image's name"),
    };
    let fails = |world: &World, sandbox: &str, advice: &str| {
        let ended = world.run(&["exec", "--sandbox", sandbox, "--", "true"]).code(2);
        assert_has(ended.stderr.lines().last().unwrap(), advice);
    };
    fails(&world, wrong, advice);
    fails(&world, "ssh:-oProxyCommand=x", "cannot be the name of a host");
    fails(&world, "big", "Use local, scratch, container[:IMAGE]");
    fails(&world, "container", "has no devcontainer. Name an image");
    assert_eq!(engine.places(&world), [""; 0]);
    let ended = world.run(&["exec", "--sandbox", engine.sandbox(), "--", "no-such-program"]);
    ended.code(127).err("`no-such-program` was not found");

    world.run(&["daemon", "stop"]);
    world.set("PATH", "/nonexistent");
    fails(&world, engine.sandbox(), "installed. Install");
    world
        .run(&["doctor", "--sandbox", engine.sandbox()])
        .code(1)
        .out("installed. Install");
}
