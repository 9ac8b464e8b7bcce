//! Each tool, and each command that reads a repository, in a small one and in a large one.
//!
//! `DEVHELP_BENCH_REPO` names the large one, whose files are copied. Without it, 50,000 files are generated.

use std::process::Stdio;

use devhelp_proto::v1::run_request::Subject;
use devhelp_proto::v1::{ListTasksRequest, RunRequest, TaskCall};

use crate::history::Grpc;
use crate::support::*;
use crate::{Column, commit_quietly, compare, copy_into, median, repeated, time_commands, time_success};

const TASKS: &str = "[tasks.nothing]
run = ['true']
access = 'read'

[tasks.logs]
run = ['sh', '-c', 'seq 1000000; sleep 600']
access = 'read'
background = true
";
const PATTERN: &str = r"function\s+\w+Error";

pub fn run() {
    let large = |world: &World| match std::env::var("DEVHELP_BENCH_REPO") {
        Ok(source) => copy_into(world, &source),
        Err(_) => generate(world, 50_000),
    };
    compare(
        ["5,000 files", "Large"],
        [measure(|world| generate(world, 5_000)), measure(large)],
    );
}

fn generate(world: &World, files: usize) {
    for file in 0..files {
        let content = format!(
            "export function make{file}Error() {{}}\n{}",
            "const filler = 1;\n".repeat(80)
        );
        world.write(format!("src/{}/{}/{file}.ts", file / 1000, file / 40), content);
    }
}

fn measure(fill: impl Fn(&World)) -> Column {
    let model = Model::new([]);
    let mut world = World::new().with_model(&model);
    fill(world.set("DEVHELP_SANDBOX_TIER", "rehearsal"));
    world.write("devhelp.toml", TASKS);
    world.write("notes.md", "0\n").write("count.ts", "0\n");
    commit_quietly(&world);
    world.write(
        ".devhelp/skills/review/SKILL.md",
        "---\nname: review\ndescription: Reviews a change\n---\nRead it.\n",
    );
    world.write("../status.json", r#"{"program": "git", "args": ["status"]}"#);
    // Git rereads every file that is as new as its index.
    wait_until("the index is older", || {
        world
            .repo
            .join(".git/index")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
            .elapsed()
            .unwrap()
            .as_secs()
            > 1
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
            median(
                model.requests()[earlier..]
                    .iter()
                    .filter_map(|request| request.gap)
                    .collect(),
            ),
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
        step("`todo`", &|_| {
            call("todo", json!({"items": [{"text": "Do it", "status": "done"}]}))
        }),
        step("`edit`", &|number| {
            edit("count.ts", &number.to_string(), &(number + 1).to_string())
        }),
        step("`edit` of a doc, after which tasks are found anew", &|number| {
            edit("notes.md", &number.to_string(), &(number + 1).to_string())
        }),
        step("`write`", &|number| {
            call("write", json!({"path": format!("new{number}"), "content": "x"}))
        }),
        step("`skill`", &|_| call("skill", json!({"name": "review"}))),
    ];
    let around = |replies: &dyn Fn() -> Vec<Reply>| {
        let once = |_| {
            let earlier = model.requests().len() + 1;
            model.then(replies());
            crate::time_with_status(&mut world.command(&["go"]));
            model.requests()[earlier..]
                .iter()
                .filter_map(|request| request.gap)
                .sum()
        };
        median((0..7).map(once).collect())
    };
    let delegate = || call("delegate", json!({"description": "Look", "role": "explorer"}));
    let delegation = around(&|| vec![delegate(), say("Seen."), say("Done.")]);
    column.push(("Step: `delegate`, there and back".to_owned(), delegation));
    let choice = || {
        vec![
            call("ask_user", json!({"question": "Which?", "options": ["a", "b"]})),
            say("Done."),
        ]
    };
    column.push(("Step: `ask_user`, with no terminal".to_owned(), around(&choice)));
    world.run(&["run", "logs"]).code(0);
    let job = world.list(&["jobs"])[0]["id"].as_str().unwrap().to_owned();
    let read_job = json!({"id": job, "action": "read"});
    column.push(step("`job`", &|_| call("job", read_job.clone())));
    column.extend(time_commands(
        &world,
        &[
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
        ],
    ));

    let mut mcp = McpClient::new(&world);
    column.push((
        "MCP `list_tasks`".to_owned(),
        repeated(|| assert_has(&mcp.call("list_tasks", json!({})), "nothing")),
    ));
    let run = || assert_has(&mcp.call("run_task", json!({"task": "nothing"})), "succeeded");
    column.push(("MCP `run_task`".to_owned(), repeated(run)));
    let read_log = || assert_has(&mcp.call("job", read_job.clone()), "1000000");
    column.push(("MCP `job`".to_owned(), repeated(read_log)));
    let grpc = Grpc::new(&world);
    column.push(grpc.time("ListTasks", async |client, caller| {
        let mut replies = client
            .list_tasks(ListTasksRequest {
                caller,
                ..Default::default()
            })
            .await
            .unwrap()
            .into_inner();
        while replies.message().await.unwrap().is_some() {}
    }));
    column.push(grpc.time("Run", async |client, caller| {
        let subject = Some(Subject::Task(TaskCall {
            task: "nothing".to_owned(),
            args: Vec::new(),
        }));
        let mut events = client
            .run(RunRequest {
                caller,
                subject,
                ..Default::default()
            })
            .await
            .unwrap()
            .into_inner();
        while events.message().await.unwrap().is_some() {}
    }));
    column.push((
        "`devhelp jobs stop`, once".to_owned(),
        time_success(world.command(&["jobs", "stop", &job])),
    ));
    let anew = |made: &str, line: &[&str]| {
        let once = |_| {
            time_success(world.program("rm", &["-rf", made]));
            time_success(world.command(line))
        };
        (
            format!("`devhelp {}`", line.join(" ")),
            median((0..7).map(once).collect()),
        )
    };
    column.extend([
        anew("devhelp.toml", &["init"]),
        anew(".devhelp", &["prompts", "export"]),
    ]);
    column
}
