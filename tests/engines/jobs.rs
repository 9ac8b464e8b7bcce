//! Jobs on an engine: their ports, and the copy that each has.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use super::{sh, world};
use crate::support::*;

/// Serves `a.txt`. A host has perl, and an image has busybox.
const SERVER: &str = r#"#!/bin/sh
echo started >job.log
command -v perl >/dev/null || exec httpd -f -p 127.0.0.1:PORT
exec perl -MIO::Socket::INET -e '
  my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:PORT", Listen => 5, ReuseAddr => 1) or die $!;
  while (my $client = $server->accept) { while (<$client>) { last if /^\r?$/ } print $client `cat a.txt`; close $client }'
"#;
const CLIENT: &str = r#"if command -v bash >/dev/null
then bash -c 'exec 3<>/dev/tcp/127.0.0.1/PORT; printf "GET\n\n" >&3; cat <&3'
else wget -qO- http://127.0.0.1:PORT/a.txt; fi"#;

fn get(port: u16) -> String {
    let mut text = String::new();
    if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", port)) {
        let _ = stream.write_all(b"GET /a.txt HTTP/1.0\r\n\r\n");
        let _ = stream.read_to_string(&mut text);
    }
    text
}

#[test(needs = [Engine::any])]
fn a_jobs_port_opens_here_and_the_job_follows_the_files() {
    let world = world();
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    let port = std::iter::repeat_with(|| fastrand::u16(10_000..20_000))
        .find(is_free)
        .unwrap();
    world.write("scripts/serve", SERVER.replace("PORT", &port.to_string()));
    let sandbox = Engine::current().sandbox();
    world
        .run(&["run", "scripts/serve", "--background", "--sandbox", sandbox])
        .code(0);

    // A host that is this very machine has the port itself, so it opens under another number.
    let address = || world.list(&["jobs"])[0]["address"].as_str().map(str::to_owned);
    wait_until("the job listens", || address().is_some());
    let local: u16 = address().unwrap().rsplit(':').next().unwrap().parse().unwrap();
    assert_eq!(local == port, Engine::current().client() != "ssh");
    assert_has(&get(local), "one");

    world.write("a.txt", "two\n");
    wait_until("the job sees the edit", || get(local).contains("two"));
    let beside = sh(&world, &CLIENT.replace("PORT", &port.to_string()), &[]);
    beside.code(0).out("two");

    let id = world.list(&["jobs"])[0]["id"].as_str().unwrap().to_owned();
    world.run(&["jobs", "stop", &id]).code(0);
    wait_until("the port is closed", || get(local).is_empty());
    sh(&world, "[ ! -e job.log ]", &[]).code(0);
    assert!(!world.has("job.log"));
}

#[test(needs = [Engine::any])]
fn a_models_command_asks_while_a_job_there_has_the_network() {
    let model = Model::new([super::exec_sh("echo ran"), say("Done.")]);
    let world = world().with_model(&model);
    let sleep = format!("exec sleep {}", world.unique_seconds());
    sh(&world, &sleep, &["--background", "--escalate", "network", "--yes"]).code(0);
    let ended = world.run(&["--sandbox", Engine::current().sandbox(), "go"]);
    // A session's pod is its own.
    ended.code(if Engine::current() == Engine::Kubernetes { 0 } else { 77 });
}

#[test(needs = [Engine::host])]
fn what_a_job_writes_is_neither_tested_nor_committed_nor_applied() {
    let world = world();
    let sleep = format!("sleep {}", world.unique_seconds());
    let writer = format!("echo job >made; while :; do echo job >a.txt; done & exec {sleep}");
    sh(&world, &writer, &["--background"]).code(0);
    wait_until("the job has written", || count_processes(&sleep) == 1);
    let commit = "ls; cat a.txt; echo mine >>a.txt; git add -A; git commit -qm there";
    assert_eq!(sh(&world, commit, &["--yes"]).code(0).stdout, "a.txt\none\n");
    assert_eq!(world.git(&["show", "HEAD:a.txt"]), "one\nmine\n");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test(needs = [Engine::any])]
fn a_job_has_the_packages_there_and_an_editable_install_leads_to_its_own_copy() {
    let world = world();
    let install = "mkdir -p node_modules/x .venv/lib; echo package >node_modules/x/i; touch .venv/pyvenv.cfg; \
                   echo \"$PWD\" >.venv/lib/app.pth";
    sh(&world, install, &[]).code(0);
    let check = "cat node_modules/x/i; [ \"$(cat .venv/lib/app.pth)\" = \"$PWD\" ] && echo \"own copy\"";
    sh(&world, check, &["--background"]).code(0);
    wait_until("the job has ended", || world.list(&["jobs"])[0]["state"] == "done");
    assert_eq!(world.run(&["jobs", "logs"]).stdout, "package\nown copy\n");
}
