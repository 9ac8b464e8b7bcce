//! Each tool, and each command that reads a repository, in a small repository and in a large one.
//!
//! `DEVHELP_BENCH_REPO` names the large one, whose files are copied. Without it, 50,000 files are generated.

use std::process::Stdio;
use std::time::Duration;

use devhelp_proto::v1::run_request::Subject;
use devhelp_proto::v1::{ListTasksRequest, RunRequest, TaskCall};

use crate::grpc::Grpc;
use crate::report::{Column, print_comparison};
use crate::setup::{commit_without_packing, copy_project};
use crate::support::*;
use crate::timing::*;

const TASKS: &str = "[tasks.nothing]
run = ['true']
access = 'read'

[tasks.logs]
run = ['sh', '-c', 'seq 1000000; sleep 600']
access = 'read'
background = true
";
const SKILL: &str = "---\nname: review\ndescription: Reviews a change\n---\nRead it.\n";
const PATTERN: &str = r"function\s+\w+Error";
const COMMANDS: &[&str] = &[
    "undo",
    "tasks",
    "run nothing",
    "argv run ../status.json",
    "argv preview ../status.json",
    "jobs logs",
    "prompts",
    "completions bash",
    "trust",
    "doctor --model builtin",
    "--complete devhelp run n",
];

pub fn run() {
    let small = measure(|world| generate_sources(world, 5_000));
    let large = measure(|world| match std::env::var("DEVHELP_BENCH_REPO") {
        Ok(source) => copy_project(world, &source),
        Err(_) => generate_sources(world, 50_000),
    });
    print_comparison(["5,000 files", "Large"], [small, large]);
}

pub fn generate_sources(world: &World, files: usize) {
    let filler = "const filler = 1;\n".repeat(80);
    for file in 0..files {
        let content = format!("export function make{file}Error() {{}}\n{filler}");
        world.write(format!("src/{}/{}/{file}.ts", file / 1000, file / 40), content);
    }
}

fn measure(write_sources: impl Fn(&World)) -> Column {
    let model = Model::new([]);
    let world = Tier::Rehearsal.world().with_model(&model);
    write_sources(&world);
    prepare(&world);

    let mut bench = Bench {
        world,
        model,
        column: Column::default(),
    };
    bench.reading_tools();
    bench.writing_tools();
    bench.other_tools();

    bench.world.run(&["run", "logs"]).code(0);
    let job = bench.world.list(&["jobs"])[0]["id"].as_str().unwrap().to_owned();
    let read_job = json!({"id": job, "action": "read"});
    bench.step("`job`", |_| call("job", read_job.clone()));
    time_commands(&mut bench.column, &bench.world, COMMANDS);
    bench.mcp_calls(&read_job);
    bench.grpc_calls();
    let stop = time_success(bench.world.command(&["jobs", "stop", &job]));
    bench.column.add("`devhelp jobs stop`, once", stop);

    bench.generator("devhelp.toml", &["init"]);
    bench.generator(".devhelp", &["prompts", "export"]);
    bench.column
}

/// Adds the files that the workloads use, and commits.
fn prepare(world: &World) {
    world.write("devhelp.toml", TASKS);
    world
        .write("notes.md", "0\n")
        .write("count.ts", "0\n")
        .write("drafted.ts", "0\n");
    commit_without_packing(world);
    world.write(".devhelp/skills/review/SKILL.md", SKILL);
    world.write("../status.json", r#"{"program": "git", "args": ["status"]}"#);

    // Git rereads every file that is as new as its index, so the index is refreshed once the files are older.
    wait_until("the index is older", || {
        let modified = world.repo.join(".git/index").metadata().unwrap().modified().unwrap();
        modified.elapsed().unwrap().as_secs() > 1
    });
    world.git(&["status"]);
}

/// Each method times some workloads, and adds their rows to the column.
struct Bench {
    world: World,
    model: Model,
    column: Column,
}

impl Bench {
    fn reading_tools(&mut self) {
        self.native("git", &["status"]);
        self.step("`exec` of `git status`", |_| exec("git status"));
        self.native("rg", &["-n", PATTERN, "--hidden", "--glob", "!.git", "."]);
        self.step("`grep`", |_| call("grep", json!({"pattern": PATTERN})));
        self.step("`read`", |_| read("notes.md"));
        self.step("`run_task`", |_| task("nothing", &[]));
        self.step("`find_tasks`", |_| call("find_tasks", json!({"query": "nothing"})));
    }

    fn writing_tools(&mut self) {
        let increment = |path: &str, number: usize| edit(path, &number.to_string(), &(number + 1).to_string());
        self.step("`todo`", |_| {
            call("todo", json!({"items": [{"text": "Do it", "status": "done"}]}))
        });
        self.step_with("--review=turn", "`edit` in a draft", |number| {
            increment("drafted.ts", number)
        });
        self.step("`edit`, applied at once", |number| increment("count.ts", number));
        self.step("`edit` of a doc, after which tasks are found anew", |number| {
            increment("notes.md", number)
        });
        self.step("`write`", |number| {
            call("write", json!({"path": format!("new{number}"), "content": "x"}))
        });
    }

    fn other_tools(&mut self) {
        self.step("`skill`", |_| call("skill", json!({"name": "review"})));
        self.whole_turn("`delegate`, there and back", || {
            let delegate = call("delegate", json!({"description": "Look", "role": "explorer"}));
            vec![delegate, say("Seen."), say("Done.")]
        });
        self.whole_turn("`ask_user`, with no terminal", || {
            let ask = call("ask_user", json!({"question": "Which?", "options": ["a", "b"]}));
            vec![ask, say("Done.")]
        });
    }

    fn mcp_calls(&mut self, read_job: &Value) {
        let mut client = McpClient::new(&self.world);
        let mut add_row = |tool: &str, arguments: &Value, expected: &str| {
            let time = time_call(|| assert_has(&client.call(tool, arguments.clone()), expected));
            self.column.add(format!("MCP `{tool}`"), time);
        };
        add_row("list_tasks", &json!({}), "nothing");
        add_row("run_task", &json!({"task": "nothing"}), "succeeded");
        add_row("job", read_job, "1000000");
    }

    fn grpc_calls(&mut self) {
        let grpc = Grpc::connect(&self.world);

        let list_tasks = grpc.time(async |client, caller| {
            let request = ListTasksRequest {
                caller,
                ..Default::default()
            };
            let mut replies = client.list_tasks(request).await.unwrap().into_inner();
            while replies.message().await.unwrap().is_some() {}
        });
        self.column.add("gRPC `ListTasks`", list_tasks);

        let run = grpc.time(async |client, caller| {
            let task = TaskCall {
                task: "nothing".to_owned(),
                args: Vec::new(),
            };
            let request = RunRequest {
                caller,
                subject: Some(Subject::Task(task)),
                ..Default::default()
            };
            let mut events = client.run(request).await.unwrap().into_inner();
            while events.message().await.unwrap().is_some() {}
        });
        self.column.add("gRPC `Run`", run);
    }

    /// Times a program without devhelp, for comparison.
    fn native(&mut self, program: &str, args: &[&str]) {
        let mut command = self.world.program(program, args);
        command.stdout(Stdio::null());
        let time = time_call(|| assert!(command.status().unwrap().success()));
        self.column.add(format!("Native `{program} {}`", args[0]), time);
    }

    /// Times one tool call, repeated within one turn. `reply` gets the number of the repetition.
    fn step(&mut self, name: &str, reply: impl Fn(usize) -> Reply) {
        self.step_with("--review=step", name, reply);
    }

    fn step_with(&mut self, review: &str, name: &str, reply: impl Fn(usize) -> Reply) {
        let turn_start = self.model.requests().len();
        self.model.then((0..DEFAULT_RUNS).map(reply).chain([say("Done.")]));
        self.world.run(&["--allow-changes", review, "go"]).code(0);
        self.column
            .add(format!("Step: {name}"), median(self.step_times(turn_start)));
    }

    /// Times all steps of a turn together. The turn need not succeed.
    fn whole_turn(&mut self, name: &str, replies: impl Fn() -> Vec<Reply>) {
        let time = median_of(DEFAULT_RUNS, || {
            let turn_start = self.model.requests().len();
            self.model.then(replies());
            time_with_status(self.world.command(&["go"]));
            self.step_times(turn_start).iter().sum()
        });
        self.column.add(format!("Step: {name}"), time);
    }

    /// The time that devhelp took for each step of the turn whose first request has the index `turn_start`.
    fn step_times(&self, turn_start: usize) -> Vec<Duration> {
        let requests = self.model.requests();
        requests[turn_start + 1..]
            .iter()
            .filter_map(|request| request.since_last_reply)
            .collect()
    }

    /// Times a command that creates `output`, which is removed before each run.
    fn generator(&mut self, output: &str, args: &[&str]) {
        let time = median_of(DEFAULT_RUNS, || {
            time_success(self.world.program("rm", &["-rf", output]));
            time_success(self.world.command(args))
        });
        self.column.add(format!("`devhelp {}`", args.join(" ")), time);
    }
}
