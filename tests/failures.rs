//! A failure is explained after a run, for a piped log, and when the user asks why.

mod logs;
mod shells;

use std::net::TcpListener;

use crate::support::*;

const WHY: &str = "why did that fail?";

/// A Node.js project whose dependencies are not installed.
fn write_shop(world: &World) {
    world.write("package.json", r#"{"devDependencies": {"shop-runner": "1"}}"#);
    world.write("package-lock.json", "{}");
    world.write(
        "Makefile",
        "test:\n\t@shop-runner --ci\nlint:\n\t@echo 'a.c:1:2: error: bad'; seq $(LINES_AFTER); false\nLINES_AFTER ?= 1\n",
    );
}

/// A port on which something listens for as long as the socket lives.
fn own_port() -> (TcpListener, u16) {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

/// A port that nothing listens on, and that no other test gets for as long as the sockets live.
fn closed_port() -> (impl Sized, u16) {
    let (listener, port) = own_port();
    let client = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
    let port = client.local_addr().unwrap().port();
    ((listener, client), port)
}

#[test(on = CONFINING_TIERS_ON_NEW_KERNEL)]
fn every_kind_of_run_names_the_install_task(tier: Tier) {
    let world = tier.world();
    write_shop(&world);
    let advice =
        "The dependencies are not installed: package.json lists shop-runner.\nNext: `devhelp run install` (npm ci)\n";
    world
        .run(&["run the tests"])
        .code(1)
        .out("`make test` failed")
        .out(advice);
    assert_eq!(world.run(&["run", "test"]).code(2).err(advice).stdout, "");
    world.run(&["exec", "--", "shop-runner"]).code(127).err(advice);
    world
        .run(&["exec", "--", "sh", "-c", "shop-runner"])
        .code(127)
        .err(advice);
}

#[test(on = REHEARSAL)]
fn telling_lines_are_repeated_only_where_they_cannot_be_seen(tier: Tier) {
    let mut world = tier.world();
    write_shop(&world);
    let mentions = |ended: Ended| ended.stdout.matches("error: bad").count();
    for args in [&["run", "lint"][..], &["lint"]] {
        assert_eq!(mentions(world.set("LINES_AFTER", "1").in_window(80, args).end()), 1);
        assert_eq!(mentions(world.set("LINES_AFTER", "99").in_window(80, args).end()), 2);
    }
    let direct = world.run(&["run", "lint"]).code(2);
    assert_eq!(direct.stderr.lines().count(), 1, "{}", direct.stderr);
    let asked = world.run(&["lint"]).code(1).out("\n    a.c:1:2: error: bad\n");
    assert_lacks(&asked.stdout, "Next:");
}

#[test(on = CONFINING_TIERS_ON_NEW_KERNEL)]
fn asking_why_recalls_the_last_failure_and_runs_nothing(tier: Tier) {
    let mut world = tier.world();
    write_shop(&world);
    world.run(&[WHY]).code(1).out("No failed command is known");
    world.run(&["--session", "mine", "run the tests"]).code(1);
    world.run(&["run", "lint"]).code(2);

    world.run(&[WHY]).code(0).out("`make lint` failed").out("error: bad");
    world
        .run(&["why did the tests fail?"])
        .code(0)
        .out("devhelp run install");
    world
        .run(&["--session", "mine", "what went wrong"])
        .code(0)
        .out("`make test` failed");
    assert_eq!(world.audit_entries("started").len(), 2);

    world
        .write("Makefile", "lint:\n\t@true\n")
        .run(&["run", "lint"])
        .code(0);
    world.run(&[WHY]).code(0).out("`make test` failed");
    world.repo = world.home.join("other");
    world
        .write("notes", "")
        .run(&[WHY])
        .code(1)
        .out("No failed command is known");
}

#[test(on = REHEARSAL)]
fn a_recalled_failure_is_masked_and_inert(tier: Tier) {
    let world = tier.world();
    let secret = "s3cr3t-Vq81LmZp0Xw4";
    world.write(".env", format!("API_TOKEN={secret}\n"));
    world.write(
        "Makefile",
        "test:\n\t@. ./.env; printf 'error: \\033]0;title\\007bad token %s\\n' $$API_TOKEN; false\n",
    );
    world.run(&["run", "test"]).code(2).out(secret);
    let recalled = world.run(&[WHY]).code(0).out("error: bad token").stdout;
    assert!(!recalled.contains(secret) && !recalled.contains('\x1b'), "{recalled}");
    assert_lacks(&world.stored_text(), secret);
}

#[test(on = REHEARSAL)]
fn a_service_is_called_down_only_if_nothing_listens(tier: Tier) {
    let world = tier.world();
    let (_running, open) = own_port();
    let (_reserved, closed) = closed_port();
    let service = |name: &str, port: u16| format!("  {name}:\n    image: redis\n    ports: ['{port}:6379']\n");
    world.write(
        "compose.yml",
        format!("services:\n{}{}", service("up", open), service("cache", closed)),
    );
    let connect = |port: u16| {
        let script =
            format!(": </dev/tcp/127.0.0.1/{port} || echo 'Error: connect ECONNREFUSED 127.0.0.1:{port}'; false");
        world.sh(&script, &[]).code(1)
    };
    connect(closed)
        .err("The cache service is down")
        .err("`devhelp run cache`");
    assert_lacks(&connect(open).err("--escalate network").stderr, "is down");
}

#[test(on = CONFINING_TIERS_ON_NEW_KERNEL)]
fn a_job_that_fails_later_can_be_asked_about(tier: Tier) {
    let world = tier.world();
    world.write("Makefile", "serve:\n\t@sleep 1; echo \"$${SHOP_URL:?}\"\n");
    world.run(&["run", "serve", "--background"]);
    world.run(&["jobs", "logs", "-f"]);
    world.run(&[WHY]).code(0).out("SHOP_URL is not set");
}

#[test(on = REHEARSAL)]
fn a_language_model_hears_of_the_failure_only_when_asked(tier: Tier) {
    let model = Model::responding(|_| say("Heard."));
    let world = tier.world().with_model(&model);
    write_shop(&world);
    world.run(&["run", "lint"]).code(2);
    world.run(&["hello"]).code(0);
    world.run(&[WHY]).code(0);
    let requests = model.requests();
    assert_lacks(&requests[0].raw, "`make lint` failed");
    assert_has(&requests[1].raw, "`make lint` failed");
}
