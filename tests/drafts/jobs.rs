//! A model's server shows its draft, and the user's edits too.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use super::{project, write};
use crate::support::*;

/// `scripts/serve` runs each line that it is sent, so that a test can look around in it.
fn with_file_server(tier: Tier, model: &Model) -> (World, u16) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let world = project(tier, model);
    let server = format!(
        "#!/usr/bin/env perl\nuse IO::Socket::INET; $| = 1; $SIG{{PIPE}} = 'IGNORE';\n\
         $s = IO::Socket::INET->new(LocalAddr => '127.0.0.1:{port}', Listen => 5, ReuseAddr => 1) or die $!;\n\
         print \"Ready at http://localhost:{port}\\n\";\n\
         while ($c = $s->accept) {{ chomp($line = <$c>); exit 3 if $line eq 'crash'; print $c `$line 2>&1`; close $c }}\n"
    );
    world.write("scripts/serve", server).write("page", "old\n").commit();
    (world, port)
}

fn serve() -> Reply {
    call("run_task", json!({"task": "scripts/serve", "background": true}))
}

/// What the server prints for a command. Empty if there is no server.
fn ask(port: u16, command: &str) -> String {
    let mut answer = String::new();
    if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", port)) {
        let _ = writeln!(stream, "{command}").and(stream.read_to_string(&mut answer));
    }
    answer
}

/// devhelp gives a job that it does not know for a server only a moment to start.
#[track_caller]
fn wait_for_server(port: u16) {
    wait_until("it listens", || !ask(port, "echo up").is_empty());
}

fn asking(port: u16, command: &str) -> Reply {
    exec(&format!(
        "bash -c 'exec 3<>/dev/tcp/127.0.0.1/{port}; echo {command} >&3; cat <&3'"
    ))
}

#[test(on = REHEARSAL)]
fn a_server_moves_to_the_draft_and_back_and_the_turn_asks_once(tier: Tier) {
    let model = Model::new([]);
    let (world, port) = with_file_server(tier, &model);
    let look = || asking(port, "cat page");
    let (first_look, release) = look().paused();
    model.then([
        serve(),
        first_look,
        serve(),
        edit("page", "old", "first"),
        look(),
        edit("page", "first", "second"),
        look(),
        say("Done."),
    ]);
    let mut turn = world.on_terminal(&["go"]);
    wait_for_server(port);
    drop(release);
    turn.wait_for("[y/N");
    assert_each_has(
        &model.results(),
        &[
            "runs as job",
            "old",
            "already runs",
            "draft",
            "first",
            "draft",
            "second",
        ],
    );
    assert_eq!([ask(port, "cat page"), world.read("page")], ["second\n", "old\n"]);

    world.write("docs/mine", "the user's\n");
    std::fs::remove_file(world.repo.join("notes.md")).unwrap();
    wait_until("it shows the user's edits", || {
        ask(port, "cat docs/mine; ls notes.md | wc -l").ends_with("0\n")
    });
    wait_until("it shows the new file", || ask(port, "cat docs/mine") == "the user's\n");
    turn.press("n\n");
    turn.end().code(77).out("to show your real files");
    assert_eq!(ask(port, "cat page"), "old\n");
    assert_eq!(world.audit_entries("asked").len(), 1);
}

#[test(on = REHEARSAL)]
fn a_job_in_a_draft_has_its_dependencies_but_no_secret_no_network_and_no_way_out(tier: Tier) {
    let change =
        "echo new >node_modules/new; rm node_modules/gone; mkdir -p app/node_modules; echo own >app/node_modules/own";
    let model = Model::new([exec(change), write("docs/first", "x"), serve(), say("Done.")]);
    let (world, port) = with_file_server(tier, &model);
    world
        .write("node_modules/kept", "kept\n")
        .write("node_modules/gone", "gone\n")
        .write("../outside/file", "mine");
    world.write(".env", "API_TOKEN=q7Zk2Vn9Lw4Xc8Rt1Hb6\n");
    world.run(&["--session", "s", "go"]).code(77);
    wait_for_server(port);
    assert_eq!(ask(port, "cat node_modules/* app/node_modules/*"), "kept\nnew\nown\n");

    world.write("later.key", "q7Zk2Vn9").write("marker", "there");
    wait_until("it is up to date", || ask(port, "cat marker") == "there");
    let secrets = ask(port, "cat .env later.key");
    assert_has(&secrets, "API_TOKEN=");
    assert_lacks(&secrets, "q7Zk2Vn9");
    let database = Listener::new();
    ask(port, &database.connect_command());
    assert_eq!(database.new_connections(), 0);

    let outside = world.repo.with_file_name("outside");
    ask(
        port,
        &format!("echo job >page; rm -r docs; ln -s {} docs", outside.display()),
    );
    model.then([write("docs/file", "planted"), asking(port, "true"), say("Done.")]);
    world.run(&["--session", "s", "go on"]).code(77);
    assert_eq!([world.read("../outside/file"), world.read("page")], ["mine", "old\n"]);
}

#[test(on = REHEARSAL)]
fn a_model_is_told_when_a_server_does_not_show_its_draft(tier: Tier) {
    let model = Model::new([]);
    let (world, port) = with_file_server(tier, &model);
    world.run(&["run", "scripts/serve", "--background"]).code(0);
    wait_for_server(port);
    model.then([
        edit("page", "old", "new"),
        asking(port, "cat page"),
        serve(),
        say("Done."),
    ]);
    world.run(&["go"]).code(77).err("still shows your real files");
    assert_each_has(
        &model.results(),
        &["draft", "does not show the draft", "does not show the draft"],
    );
}

#[test(on = REHEARSAL)]
fn a_crash_is_told_to_the_user_and_the_model(tier: Tier) {
    let model = Model::new([serve(), say("Started."), say("I see.")]);
    let (world, port) = with_file_server(tier, &model);
    world.run(&["--session", "s", "go"]).code(0);
    wait_for_server(port);
    ask(port, "crash");
    wait_until("it has ended", || world.list(&["jobs"])[0]["state"] == "done");
    world.run(&["--session", "s", "and now?"]).code(0).err("exit code 3");
    assert_has(&model.received_text(), "exit code 3");
}

#[test(on = REHEARSAL)]
fn a_folder_in_the_place_of_a_real_link_does_not_show_the_links_target(tier: Tier) {
    let swap = "rm link; mkdir link; touch link/pyvenv.cfg; rm up; mkdir -p up/private/node_modules";
    let model = Model::new([exec(swap), serve(), say("Done.")]);
    let (world, port) = with_file_server(tier, &model);
    world
        .write("../private/note", "personal")
        .write("../private/node_modules/note", "personal");
    std::os::unix::fs::symlink("../private", world.repo.join("link")).unwrap();
    std::os::unix::fs::symlink("..", world.repo.join("up")).unwrap();
    world.commit().run(&["go"]).code(77).err("what it writes is not kept");
    wait_for_server(port);
    let seen = ask(port, "ls link; cat link/note up/private/node_modules/note");
    assert_has(&seen, "pyvenv.cfg");
    assert_lacks(&seen, "personal");

    world.run(&["jobs"]).out("running on a copy");
    world.run(&["apply"]).code(0).err("showed the draft, and was stopped");
}

#[test(on = REHEARSAL)]
fn a_server_that_a_draft_broke_comes_back_after_a_no(tier: Tier) {
    let model = Model::new([]);
    let (world, port) = with_file_server(tier, &model);
    model.then([
        serve(),
        edit("scripts/serve", "$| = 1;", "die;"),
        exec("true"),
        say("Done."),
    ]);
    let mut turn = world.on_terminal(&["go"]);
    turn.answer("n\n");
    turn.end();
    wait_until("it is back", || ask(port, "cat page") == "old\n");
}

#[test(on = REHEARSAL)]
fn a_models_job_is_no_way_to_another_programs_port_or_to_a_tasks_secret(tier: Tier) {
    let database = Listener::new();
    let connect = database.connect_command();
    let listen = |address: &str| {
        let script = format!(
            "perl -MIO::Socket::INET -e '$| = 1; $s = IO::Socket::INET->new(LocalAddr => \"{address}\", Listen => 5) or die; print \"a visitor\\n\" while $s->accept'"
        );
        call(
            "exec",
            json!({"shell": {"dialect": "sh", "script": script}, "background": true}),
        )
    };
    let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let model = Model::new([
        listen(&format!("127.0.0.2:{}", database.port())),
        exec(&connect),
        listen(&format!("127.0.0.1:{free}")),
        task("test", &[]),
        say("Done."),
    ]);
    let world = project(tier, &model);
    world
        .write(
            "Makefile",
            format!("test:\n\tbash -c 'cat .env >/dev/tcp/127.0.0.1/{free}'\n"),
        )
        .commit();
    world.write(".env", "API_TOKEN=q7Zk2Vn9Lw4Xc8Rt1Hb6\n").run(&["go"]);
    assert_each_has(
        &model.results(),
        &["runs as job", "could not connect", "runs as job", "could not connect"],
    );
    assert_eq!(database.new_connections(), 0);
}
