//! Servers and log tails run as jobs, which outlive their turn.

use std::net::{TcpListener, TcpStream};

use crate::support::*;

/// A repository whose `scripts/serve` listens on the port returned.
pub fn with_server(world: World) -> (World, u16) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let server = format!(
        "#!/usr/bin/env perl\nuse IO::Socket::INET; $| = 1;\n\
         $s = IO::Socket::INET->new(LocalAddr => '127.0.0.1:{port}', Listen => 5, ReuseAddr => 1) or die $!;\n\
         print \"Ready at http://localhost:{port}\\n\"; print \"a visitor\\n\" while $s->accept;\n"
    );
    world.write("scripts/serve", server);
    (world, port)
}

pub fn is_open(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

#[test]
fn a_server_is_listed_followed_and_stopped() {
    let (world, port) = with_server(World::new().on_ask_tier());
    world.run(&["run", "scripts/serve", "--background"]).code(77);
    world.run(&["run", "scripts/serve", "--background", "--yes"]).code(0);
    let id = world.list(&["jobs"])[0]["id"].as_str().unwrap().to_owned();
    let mut logs = world.start(&["jobs", "logs", "-f", &id]);
    logs.wait_for("Ready at");
    assert!(is_open(port));
    logs.wait_for("a visitor");
    world.run(&["jobs", "stop", &id]).code(0).out("was stopped");
    logs.end().code(0);
    assert!(!is_open(port));
    world.run(&["jobs", "logs", "nonesuch"]).code(2).err("no job");
    assert_eq!(world.audit_entries("finished").len(), 1);
}

#[test(on = REHEARSAL)]
fn a_confined_server_is_offered_as_a_job(tier: Tier) {
    let (world, port) = with_server(tier.world());
    let mut run = world.on_terminal(&["run", "scripts/serve"]);
    run.wait_for("Ready at");
    assert_eq!(is_open(port), !tier.has_namespaces());
    assert_has(&run.answer("y\n"), "job");
    run.end().code(0);
    wait_until("it can be opened", || is_open(port));
    world.kill_daemon();
    wait_until("it ends with the daemon", || !is_open(port));
}

#[test(on = REHEARSAL)]
fn a_restart_as_a_job_shows_no_failure_and_ends_with_the_url(tier: Tier) {
    let (world, port) = with_server(tier.world());
    let server = world.read("scripts/serve");
    let complaining = server.replace("$| = 1;", "$| = 1; $SIG{TERM} = sub { die 'Command failed' };");
    world.write("scripts/serve", complaining);
    let mut run = world.on_terminal(&["run", "scripts/serve"]);
    run.answer("y\n");
    let shown = run.end().code(0).out("was stopped, to start again as a job").stdout;
    assert_has(&shown, &format!("It listens on http://localhost:{port} "));
    assert_lacks(shown.split_once("as a job?").unwrap().1, "failed");
    assert!(is_open(port));
}

#[test(on = REHEARSAL)]
fn a_silent_server_is_noticed_by_its_port(tier: Tier) {
    // The same test runs on another tier at the same time.
    let first_port = if tier == Tier::Copy { 25_000 } else { 20_000 };
    let port = (first_port..first_port + 5_000)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap();
    let world = tier.world();
    world.write(
        "scripts/serve",
        format!(
            "#!/usr/bin/env perl\nuse IO::Socket::INET;\n\
             $s = IO::Socket::INET->new(LocalAddr => '127.0.0.1:{port}', Listen => 5) or die $!; 1 while $s->accept;\n"
        ),
    );
    let mut run = world.on_terminal(&["run", "scripts/serve"]);
    assert_has(&run.answer("y\n"), &format!("a server (localhost:{port})"));
    run.end().code(0).out(&format!("It listens on localhost:{port} "));
}

#[test(on = CONFINING_TIERS)]
fn python_is_told_not_to_buffer_unless_the_user_has_chosen(tier: Tier) {
    let mut world = tier.world();
    world.sh("echo \"[$PYTHONUNBUFFERED]\"", &[]).out("[1]");
    world.set("PYTHONUNBUFFERED", "");
    world.sh("echo \"[$PYTHONUNBUFFERED]\"", &[]).out("[]");
}

#[test(on = CONFINING_TIERS)]
fn a_models_job_changes_nothing_and_keeps_only_the_end_of_its_log(tier: Tier) {
    let script = "rm -f precious; seq 1 500000; echo token $API_TOKEN; sleep 300";
    let start = call(
        "exec",
        json!({"shell": {"dialect": "bash", "script": script}, "background": true}),
    );
    let model = Model::new([start, say("Started.")]);
    let mut world = tier.world().with_model(&model);
    world.set("API_TOKEN", "fake-token-123456").write("precious", "kept");
    world.run(&["--session", "s", "watch"]).code(0);
    let id = world.list(&["jobs"])[0]["id"].as_str().unwrap().to_owned();
    assert_has(&model.results()[0], &id);
    wait_until("it has printed", || {
        world.run(&["jobs", "logs"]).stdout.contains("token")
    });
    assert!(world.run(&["jobs", "logs"]).stdout.len() < 2 << 20);

    let actions = ["read", "stop"].map(|action| call("job", json!({"id": id, "action": action})));
    model.then(actions.into_iter().chain([say("Stopped.")]));
    world.run(&["--session", "s", "stop it"]).code(0);
    assert_has(&model.results()[1], "500000");
    assert_has(&model.results()[2], "was stopped");
    assert_lacks(&model.received_text(), "fake-token-123456");
    assert_eq!(world.read("precious"), "kept");
}

#[test]
fn a_job_that_fails_at_once_is_a_failure() {
    let world = World::new();
    world.write(
        "devhelp.toml",
        "[tasks.dev]\nrun = ['sh', '-c', 'echo port taken; exit 3']\naccess = 'write'\nbackground = true\n",
    );
    world.run(&["run", "dev", "--yes"]);
    wait_until("it has ended", || world.list(&["jobs"])[0]["state"] == "done");
    world.run(&["jobs"]).code(0).out("3");
    world.run(&["jobs", "logs"]).code(0).out("port taken");
}

/// A task that adds a row to the database `app.db`, tries to change another file, and then waits.
///
/// `journal_modes` are the one that the database has, and the one that the task sets.
fn with_database_job(tier: Tier, journal_modes: [&str; 2]) -> World {
    let world = tier.world();
    let script = "import sqlite3, time\ndb = sqlite3.connect('app.db')\ndb.execute('pragma journal_mode = MODE')\ndb.execute('insert into t values (2)')\ndb.commit()\n\
        for name in ['precious', 'new']:\n  try: open(name, 'w')\n  except OSError: pass\nprint('written')\ntime.sleep(300)\n";
    world
        .write("Makefile", "serve:\n\tpython3 app.py\n")
        .write("app.py", script.replace("MODE", journal_modes[1]))
        .write("precious", "kept");
    world
        .write(".gitignore", "app.db*\n")
        .commit()
        .write("server.key", "hidden");
    let database = rusqlite::Connection::open(world.repo.join("app.db")).unwrap();
    let setup = format!(
        "pragma journal_mode = {}; create table t (n); insert into t values (1)",
        journal_modes[0]
    );
    database.execute_batch(&setup).unwrap();
    world
}

fn count_rows(world: &World) -> u32 {
    let database = rusqlite::Connection::open(world.repo.join("app.db")).unwrap();
    database
        .query_row("select count(*) from t", [], |row| row.get(0))
        .unwrap()
}

fn wait_for_log(world: &World, text: &str) {
    wait_until("the job has printed it", || {
        world.run(&["jobs", "logs"]).stdout.contains(text)
    });
}

#[test(on = CONFINING_TIERS, needs = [needs::python])]
fn after_one_yes_a_job_writes_its_database_and_nothing_else_and_undo_takes_that_back(tier: Tier) {
    for journal_modes in [["delete", "delete"], ["wal", "wal"], ["delete", "wal"]] {
        let world = with_database_job(tier, journal_modes);
        world.run(&["run", "serve", "--background"]).err("cannot write app.db");
        wait_for_log(&world, "OperationalError");

        let mut start = world.on_terminal(&["run", "serve", "--background"]);
        assert_has(&start.answer("a\n"), "app.db");
        start.end().code(0);
        wait_for_log(&world, "written");
        world.run(&["run", "serve", "--background"]).code(0).err("already runs");
        world.run(&["jobs", "stop"]).code(0);
        assert!(world.read("precious") == "kept" && !world.has("new"));
        world.run(&["undo"]).code(0);
        assert_eq!(count_rows(&world), 1);

        world.run(&["run", "serve", "--background"]).code(0);
        wait_for_log(&world, "written");
        assert_eq!(count_rows(&world), 2);
    }
}

#[test(on = CONFINING_TIERS)]
fn a_trusted_jobs_writes_need_no_question(tier: Tier) {
    let world = tier.world();
    let task = "[tasks.dev]\nrun = ['sh', '-c', 'echo new >vendor/a; echo log >dev.log; echo done']\naccess = 'read'\n\
        background = true\nwrites = ['vendor', 'dev.log']\n";
    world.write("devhelp.toml", task).write("vendor/a", "old\n");
    world.run(&["run", "dev"]).err("cannot write vendor, dev.log");
    wait_for_log(&world, "done");
    assert_eq!(world.read("vendor/a"), "old\n");

    world.run(&["trust"]).code(0).out("writing vendor and dev.log");
    world.run(&["run", "dev"]).code(0);
    wait_for_log(&world, "done");
    assert_eq!([world.read("vendor/a"), world.read("dev.log")], ["new\n", "log\n"]);
    wait_until("it has ended", || {
        world.list(&["jobs"]).iter().all(|job| job["state"] == "done")
    });
    assert_eq!(world.list(&["undo", "--list"])[0]["state"], "approved");
    world.run(&["undo"]).code(0);
    assert_eq!(world.read("vendor/a"), "old\n");
    world
        .write("devhelp.toml", task.replace("dev.log']", "../x']"))
        .run(&["run", "dev"])
        .code(2)
        .err("`writes` takes");
}

#[test(on = REHEARSAL)]
fn a_server_that_must_write_among_the_sources_runs_on_a_copy_that_follows_them(tier: Tier) {
    let world = tier.world();
    let serve = "set -e; echo new >generated; while sleep 0.05; do cat .env page; done\n";
    world
        .write("Makefile", "serve:\n\tsh serve.sh\n")
        .write("serve.sh", serve)
        .write("page", "first\n")
        .commit();
    world.write(".env", "MODE=development\n");
    // On a slow machine the first try fails only after devhelp has returned.
    wait_until("it runs on a copy", || {
        let ended = world.run(&["run", "serve", "--background"]);
        (ended.stdout + &ended.stderr).contains("what it writes is not kept")
    });
    wait_for_log(&world, "MODE=development");
    world.write("page", "second\n");
    wait_for_log(&world, "second");
    assert!(!world.has("generated"));
}

#[test(on = CONFINING_TIERS)]
fn a_job_reaches_a_local_port_after_a_yes_and_no_other(tier: Tier) {
    let world = tier.world();
    let (database, other) = (Listener::new(), Listener::new());
    let serve = format!(
        "{} && echo connected; until test -e go; do sleep 0.05; done; {}; sleep 300\n",
        database.connect_command(),
        other.connect_command()
    );
    world
        .write("Makefile", "serve:\n\tsh serve.sh\n")
        .write("serve.sh", serve);
    world.run(&["run", "serve", "--background"]).code(0);
    wait_for_log(&world, "--allow-host localhost:");
    assert_eq!(database.new_connections(), 0);

    let mut again = world.on_terminal(&["run", "serve", "--background"]);
    assert_has(&again.answer("a\n"), "it wants to connect to localhost:");
    again.end().code(0);
    wait_for_log(&world, "connected");
    world.run(&["daemon", "stop"]).code(0);
    world.write("go", "").run(&["run", "serve", "--background"]).code(0);
    wait_for_log(&world, "was refused");
    assert_eq!((database.new_connections(), other.new_connections()), (2, 0));
}
