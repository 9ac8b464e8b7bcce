//! Each tool, and each command that reads a repository, in a small one and in a large one.
//!
//! `DEVHELP_BENCH_REPO` names the large one, whose files are copied. Without it, 50,000 files are generated.

use std::process::Stdio;

use devhelp_proto::v1::run_request::Subject;
use devhelp_proto::v1::{ListTasksRequest, RunRequest, TaskCall};

use crate::history::Grpc;
use crate::support::*;
use crate::{Column, compare, median, repeated, time_commands};

const PATTERN: &str = r"function\s+\w+Error";

pub fn run() {
    let large = |world: &World| match std::env::var("DEVHELP_BENCH_REPO") {
        Ok(source) => {
            let copy = r#"tar -C "$0" --exclude ./.git -cf - . | tar -xf -"#;
            assert!(world.program("sh", &["-c", copy, &source]).status().unwrap().success());
        }
        Err(_) => generate(world, 50_000),
    };
    compare(["5,000 files", "Large"], [measure(|world| generate(world, 5_000)), measure(large)]);
}

fn generate(world: &World, files: usize) {
    for file in 0..files {
        let content = format!("export function make{file}Error() {{}}\n{}", "const filler = 1;\n".repeat(80));
        world.write(format!("src/{}/{}/{file}.ts", file / 1000, file / 40), content);
    }
}

fn measure(fill: impl Fn(&World)) -> Column {
    let model = Model::new([]);
    let mut world = World::new().with_model(&model);
    fill(world.set("DEVHELP_SANDBOX_TIER", "rehearsal"));
    world.write("devhelp.toml", "[tasks.nothing]\nrun = ['true']\naccess = 'read'\n");
    world.write("notes.md", "0\n").write("count.ts", "0\n").commit();
    world.write("../status.json", r#"{"program": "git", "args": ["status"]}"#);
    // Git rereads every file that is as new as its index.
    wait_until("the index is older", || {
        world.repo.join(".git/index").metadata().unwrap().modified().unwrap().elapsed().unwrap().as_secs() > 1
    });
    world.git(&["status"]);

    let native = |program: &str, args: &[&str]| {
        let mut command = world.program(program, args);
        (
            format!("Native `{program} {}`", args[0]),
            repeated(|| assert!(command.stdout(Stdio::null()).status().unwrap().success())),
        )
    };
    let step = |name: &str, reply: &dyn Fn(usize) -> Reply| {
        let earlier = model.requests().len() + 1;
        model.then((0..7).map(reply).chain([say("Done.")]));
        world.run(&["--allow-changes", "go"]).code(0);
        (
            format!("Step: {name}"),
            median(model.requests()[earlier..].iter().filter_map(|request| request.gap).collect()),
        )
    };
    let mut column = vec![
        native("git", &["status"]),
        step("`exec` of `git status`", &|_| exec("git status")),
        native("rg", &["-n", PATTERN, "--hidden", "--glob", "!.git", "."]),
        step("`grep`", &|_| call("grep", json!({"pattern": PATTERN}))),
        step("`read`", &|_| read("notes.md")),
        step("`run_task`", &|_| task("nothing", &[])),
        step("`find_tasks`", &|_| call("find_tasks", json!({"query": "nothing"}))),
        step("`todo`", &|_| call("todo", json!({"items": [{"text": "Do it", "status": "done"}]}))),
        step("`edit`", &|number| edit("count.ts", &number.to_string(), &(number + 1).to_string())),
        step("`edit` of a doc, after which tasks are found anew", &|number| {
            edit("notes.md", &number.to_string(), &(number + 1).to_string())
        }),
        step("`write`", &|number| call("write", json!({"path": format!("new{number}"), "content": "x"}))),
    ];
    column.extend(time_commands(
        &world,
        &[
            "undo",
            "tasks",
            "run nothing",
            "argv run ../status.json",
            "prompts",
            "trust",
            "doctor --model builtin",
            "--complete devhelp run n",
        ],
    ));

    let mut mcp = McpClient::new(&world);
    column
        .push(("MCP `list_tasks`".to_owned(), repeated(|| assert_has(&mcp.call("list_tasks", json!({})), "nothing"))));
    let run = || assert_has(&mcp.call("run_task", json!({"task": "nothing"})), "succeeded");
    column.push(("MCP `run_task`".to_owned(), repeated(run)));
    let grpc = Grpc::new(&world);
    column.push(grpc.time("ListTasks", async |client, caller| {
        let mut replies =
            client.list_tasks(ListTasksRequest { caller, ..Default::default() }).await.unwrap().into_inner();
        while replies.message().await.unwrap().is_some() {}
    }));
    column.push(grpc.time("Run", async |client, caller| {
        let subject = Some(Subject::Task(TaskCall { task: "nothing".to_owned(), args: Vec::new() }));
        let mut events = client.run(RunRequest { caller, subject, ..Default::default() }).await.unwrap().into_inner();
        while events.message().await.unwrap().is_some() {}
    }));
    column
}
