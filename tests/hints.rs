//! A hint to leave the sandbox needs evidence that the sandbox was the cause.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use crate::support::*;

/// The escalation that a model is pointed to after each script, if any.
fn hints(world: World, scripts: &[&str]) -> Vec<String> {
    let model = Model::new(scripts.iter().map(|script| exec(script)).chain([say("Over.")]));
    world.with_model(&model).run(&["go"]).code(0);
    model
        .results()
        .iter()
        .map(|result| suggested_escalation(result).to_owned())
        .collect()
}

/// The quoted word after `escalate` in a tool result, or an empty string.
fn suggested_escalation(result: &str) -> &str {
    match result.split_once("escalate \"") {
        Some((_, rest)) => rest.split('"').next().unwrap(),
        None => "",
    }
}

#[test(on = CONFINING_TIERS)]
fn an_ordinary_failure_gets_none(tier: Tier) {
    let world = tier.world();
    world.write("plain.sh", "true\n");
    let metrics = Listener::new();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let closed_port = format!(": </dev/tcp/localhost/{closed}");
    let on_the_side = format!(
        "{} 2>/dev/null; echo 'FAIL: 1 is not 2'; false",
        metrics.connect_command()
    );
    let scripts = [
        "false",
        "echo 'error: Permission denied'; false",
        "echo 'Read-only file system, EACCES, Could not resolve host, Docker daemon'; false",
        "./plain.sh",
        &closed_port,
        &on_the_side,
    ];
    assert_eq!(hints(world, &scripts), [""; 6]);
}

#[test(on = CONFINING_TIERS)]
fn a_failure_that_the_sandbox_caused_gets_the_escalation_that_helps(tier: Tier) {
    let world = tier.world();
    let database = Listener::new();
    let socket = world.home.join("engine.sock");
    let _engine = UnixListener::bind(&socket).unwrap();
    world
        .write("src/file", "")
        .write("../shown/file", "")
        .configure("readable = ['~/shown']")
        .commit();
    let silent = format!("{} 2>/dev/null", database.connect_command());
    let outside = format!("touch {}/shown/new", world.home.display());
    let connect = format!(
        "perl -MIO::Socket::UNIX -e '$p = \"{}\"; IO::Socket::UNIX->new($p) or die \"cannot connect to $p: $!\"'",
        socket.display()
    );
    let in_workspace = if tier.rehearses() { "" } else { "write" };
    let found = hints(
        world,
        &[&silent, &outside, &connect, "git mv src lib && git mv lib src"],
    );
    assert_eq!(found, ["network", "unconfined", "unconfined", in_workspace]);
}

#[test(on = READ_ONLY)]
fn on_the_read_only_tier_removing_a_build_folder_or_writing_a_database_needs_write(tier: Tier) {
    let world = tier.world();
    let rules = "clean:\n\trm -r out\nseed:\n\t@echo attempt to write a readonly database; false\n";
    world.write(".gitignore", "out/\n").write("Makefile", rules);
    std::fs::create_dir(world.repo.join("out")).unwrap();
    for task in ["clean", "seed"] {
        world.run(&["run", task]).code(2).err("--escalate write");
    }
}
