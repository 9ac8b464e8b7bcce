//! The exit code and the closing words say how the work ended.

use crate::support::*;

const MAKEFILE: &str = "FILE = a b\nci: test\ntest:\n\tsh check $(FILE)\nlint:\n\tfalse\n";
const TASKS: &str = "[tasks.verify]\nrun = ['sh', 'check', 'a']\naccess = 'read'\n\
    [tasks.all]\nrun = ['true']\naccess = 'read'\nneeds = ['verify']\n\
    [tasks.ship]\nrun = ['grep', 'good', '{file}']\naccess = 'write'\nparams = [{ name = 'file', default = 'b' }]\n";

/// `a` fails the check until it is mended, and `b` passes.
fn project(world: World) -> World {
    world
        .write("Makefile", MAKEFILE)
        .write("devhelp.toml", TASKS)
        .write("a", "bad\n")
        .write("b", "good\n");
    world
        .write("check", "for file; do grep -q good $file || exit 1; done\n")
        .commit();
    world
}

fn mend() -> Reply {
    edit("a", "bad", "good")
}

#[test(on = CONFINING_TIERS_ON_NEW_KERNEL)]
fn a_failure_stands_until_a_run_passes_that_does_as_much(tier: Tier) {
    let narrow = || task("test", &["FILE=a"]);
    let whole = || task("test", &[]);
    let turns = [
        (vec![narrow(), mend(), whole()], ""),
        (vec![whole(), task("test", &["FILE=b"])], "Did not pass: test."),
        (vec![whole(), mend(), task("ci", &[])], ""),
        (vec![task("ci", &[]), mend(), whole()], "Did not pass: ci."),
        (vec![whole(), mend(), exec("cd . && make test 2>&1")], ""),
        (vec![whole(), mend(), exec("sh check a b")], ""),
        (vec![whole(), exec("make test | tail -1")], "Did not pass: test."),
        (
            vec![exec("make test"), exec("make test 2>&1 | tail -5")],
            "Did not pass: test.",
        ),
        (vec![whole(), exec("make test || true")], "Did not pass: test."),
        (vec![task("lint", &[]), mend(), whole()], "Did not pass: lint."),
        (vec![exec("make test")], "Did not pass: test."),
        (vec![task("all", &[]), mend(), task("all", &[])], ""),
        (vec![task("all", &[]), mend(), task("verify", &[])], "Did not run: all."),
        (vec![task("tset", &[]), mend(), whole()], ""),
        (vec![mend(), whole(), exec("grep nothing a")], ""),
    ];
    let model = Model::new([]);
    let world = project(tier.world().with_model(&model));
    for (number, (calls, closing)) in turns.into_iter().enumerate() {
        println!("turn {number}");
        world.write("a", "bad\n");
        model.then(calls.into_iter().chain([say("Over.")]));
        world
            .run(&["--allow-changes", "go"])
            .code(i32::from(!closing.is_empty()))
            .err(closing);
    }
    model.then([whole(), mend(), exec("make test | tail -1"), say("Over.")]);
    world
        .write("a", "bad\n")
        .run(&["--allow-changes", "go"])
        .code(0)
        .err("Not confirmed: test failed earlier");
}

#[test]
fn a_write_task_with_other_arguments_is_other_work() {
    let model = Model::new([task("ship", &["a"]), task("ship", &[]), say("Over.")]);
    let world = project(World::new().with_model(&model));
    world
        .run(&["--allow", "ship", "go"])
        .code(1)
        .err("Did not pass: ship a.");
}

#[test]
fn a_job_fails_the_turn_if_it_crashes_but_not_if_it_is_stopped() {
    for crashes in [true, false] {
        let (last, release) = say("It is up.").paused();
        let model = Model::new([call("run_task", json!({"task": "serve", "background": true})), last]);
        let world = World::new().on_ask_tier().with_model(&model);
        world.write(
            "Makefile",
            "serve:\n\tuntil test -e ../crash; do sleep 0.02; done; false\n",
        );
        let turn = world.start(&["--allow", "serve", "go"]);
        wait_until("the model has heard of the job", || model.requests().len() == 2);
        if crashes {
            world.write("../crash", "");
        } else {
            world.run(&["jobs", "stop"]).code(0);
        }
        wait_until("it has ended", || world.list(&["jobs"])[0]["state"] == "done");
        drop(release);
        turn.end().code(crashes.into());
    }
}

#[test]
fn after_a_no_the_closing_words_say_what_was_and_was_not_done() {
    let other = || edit("b", "good", "better");
    for (no, then, code) in [
        ("n\n", other(), 77),
        ("n\n", edit("./a", "bad", "fine"), 0),
        ("n use b\n", other(), 0),
    ] {
        let model = Model::new([mend(), then, say("Over.")]);
        let world = project(World::new().with_model(&model).reviewing_by_step());
        let mut turn = world.on_terminal(&["go"]);
        turn.answer(no);
        turn.answer("y\n");
        let screen = turn.end().code(code).stdout;
        let closing = screen.rsplit_once("Over.").unwrap().1;
        assert_lacks(closing, "Nothing");
        if world.read("a") == "bad\n" {
            assert_has(closing, "Applied: changes b.");
            assert_has(closing, "not applied: changes a.");
        }
    }
}

#[test(on = CONFINING_TIERS)]
fn a_task_that_wanted_a_terminal_has_not_succeeded(tier: Tier) {
    const TASKS: &str = "console:\n\t@sh\nask:\n\t@read name; echo hello $$name\n\
        watch:\n\t@test -t 0 || echo 'stdin is not a tty'\nshell:\n\t@echo done\ntest:\n\t@cat\n";
    let world = tier.world();
    world.write("Makefile", TASKS);
    for task in ["console", "ask", "watch"] {
        world.run(&["run", task]).code(1).err("needs a terminal");
    }
    world.run(&["run", "console", "--background"]);
    wait_until("the job has ended", || world.list(&["jobs"])[0]["state"] == "done");
    world.run(&["jobs"]).out("needs a terminal");
    world.run(&["run", "shell"]).code(0);
    world.run(&["run", "test"]).code(0);

    let mut ask = world.on_terminal(&["run", "ask"]);
    ask.wait_for("$ make ask");
    ask.press("you\r");
    ask.end().code(0).out("hello you");
}

#[test(on = CONFINING_TIERS)]
fn a_tools_own_command_that_skips_its_work_without_a_terminal_has_failed(tier: Tier) {
    let mut world = tier.world();
    let python =
        "#!/bin/sh\n[ -t 0 ] && echo Created. || echo 'Superuser creation skipped due to not running in a TTY.'\n";
    world
        .write("manage.py", "import django\n")
        .write("bin/python", python)
        .write("bin/python3", python);
    world.set("PATH", format!("{}:{}", world.repo.join("bin").display(), World::PATH));
    world.run(&["run", "createsuperuser"]).code(1).err("needs a terminal");

    for args in [&["run", "createsuperuser"][..], &["create a superuser"]] {
        world
            .on_terminal(args)
            .end()
            .code(0)
            .out("runs again with yours")
            .out("Created.");
    }
}
