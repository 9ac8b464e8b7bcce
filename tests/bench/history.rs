//! Each command that reads what is stored, at a usual size and at ten times that.

use std::io::Write;
use std::time::{Duration, Instant};

use devhelp_client::connect::{Client, connect};
use devhelp_proto::home::Home;
use devhelp_proto::v1::{Caller, DescribeRequest, ListSessionsRequest, ReadAuditRequest};

use crate::support::*;
use crate::{Column, compare, median, repeated, time_commands, time_success};

pub fn run() {
    println!("1x is 1,000 sessions, one of them of 200 steps, and 100,000 lines of audit log.\n");
    compare(["1x", "10x"], [1, 10].map(measure));
}

/// A client that stays connected.
pub struct Grpc {
    runtime: tokio::runtime::Runtime,
    client: Client,
    caller: Caller,
}

impl Grpc {
    pub fn new(world: &World) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let home = Home {
            config_dir: world.state.clone(),
            state_dir: world.state.clone(),
            is_chosen: true,
        };
        let env = world
            .env
            .iter()
            .map(|(name, value)| (name.clone(), value.clone().into_bytes()))
            .collect();
        let caller = Caller {
            dir: world.repo.display().to_string(),
            env,
            ..Default::default()
        };
        Self {
            client: runtime.block_on(connect(&home)).unwrap().client,
            runtime,
            caller,
        }
    }

    pub fn time(&self, name: &str, call: impl AsyncFn(&mut Client, Option<Caller>)) -> (String, Duration) {
        let mut client = self.client.clone();
        (
            format!("gRPC `{name}`"),
            repeated(|| self.runtime.block_on(call(&mut client, Some(self.caller.clone())))),
        )
    }
}

fn measure(scale: usize) -> Column {
    let model = Model::responding(|_| say("Done.")).forgetful();
    let mut world = World::example().with_model(&model);
    world.set("DEVHELP_SANDBOX_TIER", "rehearsal").commit();
    model.then([read("README.md"), task("integration-tests", &[])]);
    world.run(&["--session", "usual", "run the payments tests"]).code(0);
    world.run(&["daemon", "stop"]).code(0);
    copy_session(&world, 1000 * scale);
    repeat_audit_log(&world, 100_000 * scale);
    model.then((0..200 * scale).map(|_| read(".gitignore")));
    time_success(world.command(&["--session", "long", "--max-steps", "9999", "go"]));

    let resume = |_| {
        model.then([read(".gitignore")]);
        time_success(world.command(&["--session", "long", "go on"]));
        model.requests()[0].gap.unwrap()
    };
    let mut column = vec![(
        "A step of the long session".to_owned(),
        median((0..7).map(resume).collect()),
    )];
    let to_request = |args: &[&str], is_cold: bool| {
        let once = |_| {
            is_cold.then(|| world.run(&["daemon", "stop"]));
            let started = Instant::now();
            time_success(world.command(args));
            model.requests()[0].arrived - started
        };
        median((0..7).map(once).collect())
    };
    column.push((
        "Resuming it, to the request".to_owned(),
        to_request(&["--session", "long", "go on"], false),
    ));
    column.push((
        "A new session, starting the daemon".to_owned(),
        to_request(&["hello"], true),
    ));
    column.extend(time_commands(
        &world,
        &[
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
        ],
    ));
    let mut copies = 1..;
    let remove = || {
        time_success(world.command(&["sessions", "rm", &format!("copy{}", copies.next().unwrap())]));
    };
    column.push(("`devhelp sessions rm ID`".to_owned(), repeated(remove)));
    let grpc = Grpc::new(&world);
    column.push(grpc.time("ListSessions", async |client, _| {
        client
            .list_sessions(ListSessionsRequest {
                limit: 50,
                query: String::new(),
            })
            .await
            .unwrap();
    }));
    column.push(grpc.time("ReadAudit", async |client, _| {
        client
            .read_audit(ReadAuditRequest {
                limit: 50,
                ..Default::default()
            })
            .await
            .unwrap();
    }));
    column.push(grpc.time("Describe", async |client, caller| {
        client
            .describe(DescribeRequest {
                caller,
                ..Default::default()
            })
            .await
            .unwrap();
    }));
    column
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

fn repeat_audit_log(world: &World, lines: usize) {
    let log = world.read(world.state.join("audit.jsonl"));
    let mut older = std::io::BufWriter::new(std::fs::File::create(world.state.join("audit-0.jsonl")).unwrap());
    log.lines()
        .cycle()
        .take(lines)
        .for_each(|line| writeln!(older, "{line}").unwrap());
}
