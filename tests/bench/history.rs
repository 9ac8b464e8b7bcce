//! Each command that reads what is stored, at a usual size and at ten times that.

use std::fs::File;
use std::io::{BufWriter, Write};

use devhelp_proto::v1::{DescribeRequest, ListSessionsRequest, ReadAuditRequest};

use crate::grpc::Grpc;
use crate::report::{Column, print_comparison};
use crate::support::*;
use crate::timing::*;

const COMMANDS: &[&str] = &[
    "sessions",
    "sessions --json",
    "sessions search payments",
    "sessions show long",
    "sessions export long",
    "sessions fork long",
    "attach long",
    "cancel long",
    "approvals",
    "jobs",
    "grants",
    "daemon status",
    "audit",
    "audit --session long",
    "audit --task absent",
    "audit --decision refused",
    "audit gaps",
];

pub fn run() {
    println!("1x is 1,000 sessions, one of them of 200 steps, and 100,000 lines of audit log.\n");
    print_comparison(["1x", "10x"], [1, 10].map(measure));
}

fn measure(scale: usize) -> Column {
    let model = Model::responding(|_| say("Done.")).keeping_only_last_request();
    let world = world_with_history(&model, scale);

    let mut column = Column::default();
    time_turns(&mut column, &world, &model);
    time_commands(&mut column, &world, COMMANDS);

    let mut copy_number = 0;
    let removal = median_of(DEFAULT_RUNS, || {
        copy_number += 1;
        time_success(world.command(&["sessions", "rm", &format!("copy{copy_number}")]))
    });
    column.add("`devhelp sessions rm ID`", removal);

    time_grpc_calls(&mut column, &world);
    column
}

/// A world with the sessions `usual`, `long`, and `copy1` and so on.
fn world_with_history(model: &Model, scale: usize) -> World {
    let mut world = World::example().with_model(model);
    world.set("DEVHELP_SANDBOX_TIER", "rehearsal").commit();
    model.then([read("README.md"), task("integration-tests", &[])]);
    world.run(&["--session", "usual", "run the payments tests"]).code(0);
    world.run(&["daemon", "stop"]).code(0);

    copy_session(&world, 1000 * scale);
    repeat_audit_log(&world, 100_000 * scale);

    model.then((0..200 * scale).map(|_| read(".gitignore")));
    time_success(world.command(&["--session", "long", "--max-steps", "9999", "go"]));
    world
}

fn time_turns(column: &mut Column, world: &World, model: &Model) {
    let resume_args = ["--session", "long", "go on"];
    let step = median_of(DEFAULT_RUNS, || {
        model.then([read(".gitignore")]);
        time_success(world.command(&resume_args));
        model.requests().last().unwrap().since_last_reply.unwrap()
    });
    column.add("A step of the long session", step);

    let resume = median_of(DEFAULT_RUNS, || time_to_request(world, model, &resume_args));
    column.add("Resuming it, to the request", resume);

    let cold_start = median_of(DEFAULT_RUNS, || {
        world.run(&["daemon", "stop"]);
        time_to_request(world, model, &["hello"])
    });
    column.add("A new session, starting the daemon", cold_start);
}

fn time_grpc_calls(column: &mut Column, world: &World) {
    let grpc = Grpc::connect(world);

    let list_sessions = grpc.time(async |client, _| {
        let request = ListSessionsRequest {
            limit: 50,
            ..Default::default()
        };
        client.list_sessions(request).await.unwrap();
    });
    column.add("gRPC `ListSessions`", list_sessions);

    let read_audit = grpc.time(async |client, _| {
        let request = ReadAuditRequest {
            limit: 50,
            ..Default::default()
        };
        client.read_audit(request).await.unwrap();
    });
    column.add("gRPC `ReadAudit`", read_audit);

    let describe = grpc.time(async |client, caller| {
        let request = DescribeRequest {
            caller,
            ..Default::default()
        };
        client.describe(request).await.unwrap();
    });
    column.add("gRPC `Describe`", describe);
}

fn copy_session(world: &World, copies: usize) {
    let store = rusqlite::Connection::open(world.state.join("sessions.db")).unwrap();
    let statements = format!(
        "BEGIN;
         CREATE TEMP TABLE copies AS WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < {copies})
             SELECT 'copy' || i AS name FROM n;
         INSERT INTO sessions (id, workspace, title, model, running, scratch, created, updated, turn_start)
             SELECT name, workspace, title, model, 0, 0, created, updated, 1 FROM copies, sessions WHERE id = 'usual';
         INSERT INTO preambles SELECT name, body FROM copies, preambles WHERE session = 'usual';
         INSERT INTO events SELECT name, seq, time, body FROM copies, events WHERE session = 'usual';
         INSERT INTO messages SELECT name, position, body FROM copies, messages WHERE session = 'usual';
         INSERT INTO said (rowid, text) SELECT rowid, body FROM messages WHERE session != 'usual';
         COMMIT"
    );
    store.execute_batch(&statements).unwrap();
}

/// Writes a rotated audit log of `lines` lines, which repeat those of the current log.
fn repeat_audit_log(world: &World, lines: usize) {
    let log = world.read(world.state.join("audit.jsonl"));
    let mut rotated = BufWriter::new(File::create(world.state.join("audit-0.jsonl")).unwrap());
    for line in log.lines().cycle().take(lines) {
        writeln!(rotated, "{line}").unwrap();
    }
}
