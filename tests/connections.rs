//! A rehearsed command's connection waits while the user is asked about that one host or port.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use crate::support::*;

/// Sets a proxy that greets whoever it is asked to connect, and returns its requests.
fn use_proxy(world: &mut World) -> Receiver<String> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    world.set("HTTPS_PROXY", format!("http://{}", listener.local_addr().unwrap()));
    world.write("../.local/bin/greet", GREET);
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let mut lines = BufReader::new(stream.try_clone().unwrap())
                .lines()
                .map_while(Result::ok);
            let head: Vec<String> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            let _ = sender.send(head[0].clone());
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let _ = writeln!(stream, "you said {}", lines.next().unwrap_or_default());
        }
    });
    requests
}

/// Like an HTTP client, this goes through a proxy if it is given one.
fn greet(host: &str) -> String {
    format!("bash ~/.local/bin/greet {host}")
}

const GREET: &str = r#"set -e
if [ -z "$https_proxy" ]; then
  exec 3<>/dev/tcp/$1/443
else
  proxy=${https_proxy#http://}
  exec 3<>/dev/tcp/127.0.0.1/${proxy##*:}
  login=$(printf %s "${proxy%@*}" | base64)
  printf 'CONNECT %s:443 HTTP/1.1\r\nProxy-Authorization: Basic %s\r\n\r\n' $1 $login >&3
  read -r _ status _ <&3 && read -r _ <&3
  [ $status = 200 ] || exit 1
fi
echo hello >&3
cat <&3
"#;

#[test(on = REHEARSAL)]
fn a_local_port_asks_once_while_the_task_waits_and_always_covers_only_that_task_and_port(tier: Tier) {
    let world = tier.world();
    let (database, other) = (Listener::new(), Listener::new());
    let (connect, connect_other) = (database.connect_command(), other.connect_command());
    let makefile = format!("test:\n\t@{connect}; {connect}; test -z '$(V)' || {connect_other}\nlint:\n\t@{connect}\n");
    world.write("Makefile", &makefile);

    let mut first = world.on_terminal(&["run", "test"]);
    assert_has(&first.wait_for("[y/N/a] "), "it wants to connect to localhost:");
    assert_eq!(database.new_connections(), 0);
    first.press("a\n");
    first.end().code(0);
    assert_eq!(
        (database.new_connections(), world.audit_entries("started").len()),
        (2, 1)
    );
    assert_eq!(world.audit_entries("connected").len(), 1);

    world.run(&["run", "test", "OTHER=1"]).code(0);
    world.run(&["run", "test", "V=1"]).code(2).err("--allow-host");
    assert_eq!((database.new_connections(), other.new_connections()), (4, 0));
    world.run(&["run", "lint"]).code(2);
    world.write("Makefile", makefile + "# changed\n").run(&["run", "test"]);
    assert_eq!(database.new_connections(), 0);
}

#[test(on = REHEARSAL)]
fn after_a_no_the_connection_is_refused_and_the_whole_network_is_not_offered(tier: Tier) {
    let world = tier.world();
    let database = Listener::new();
    let mut run = world.sh_on_terminal(&database.connect_command());
    run.answer("n\n");
    run.end().code(1).out("After a no");
    assert_eq!((database.new_connections(), world.audit_entries("asked").len()), (0, 1));
}

#[test(on = REHEARSAL)]
fn a_host_is_reached_through_the_users_proxy_and_a_yes_opens_no_other(tier: Tier) {
    let mut world = tier.world();
    let requests = use_proxy(&mut world);
    let both = format!("{}; {}", greet("one.test"), greet("two.test"));
    let mut run = world.sh_on_terminal(&both);
    assert_has(&run.answer("a\n"), "connect to one.test:443");
    assert_has(&run.answer("n\n"), "connect to two.test:443");
    run.end().code(1).out("you said hello");
    assert_eq!(Vec::from_iter(requests.try_iter()), ["CONNECT one.test:443 HTTP/1.1"]);

    world.sh(&greet("one.test"), &[]).code(0);
    world.sh(&greet("two.test"), &["--allow-host", "two.test:80"]).code(1);
    world.sh(&greet("two.test"), &["--allow-host", "two.test"]).code(0);
    world
        .sh("true", &["--allow-host", "https://two.test"])
        .code(2)
        .err("--allow-host takes");
    assert_eq!(requests.try_iter().count(), 2);

    // "Always" was not said for a command that could send a secret there.
    world
        .write(".env", "API_TOKEN=q7Zk2Vn9Lw4Xc8Rt1Hb6\n")
        .write("Makefile", format!("test:\n\t@{}\n", greet("one.test")));
    world.run(&["run", "test"]).code(2);
    assert_eq!(requests.try_iter().count(), 0);
}

#[test(on = REHEARSAL)]
fn a_tasks_own_hosts_need_trust(tier: Tier) {
    let mut world = tier.world();
    let requests = use_proxy(&mut world);
    let task = "[tasks.status]\nrun = ['sh', 'status.sh']\naccess = 'read'\nhosts = ['one.test']\n";
    world.write("devhelp.toml", task).write("status.sh", greet("one.test"));
    world.run(&["run", "status"]).code(1);
    world.run(&["trust"]).code(0).out("connecting to one.test");
    world.run(&["run", "status"]).code(0).out("you said hello");
    world
        .write("status.sh", greet("one.test") + "\n")
        .run(&["run", "status"])
        .code(1);
    assert_eq!(requests.try_iter().count(), 1);
    world
        .write("devhelp.toml", task.replace("one.test", "*"))
        .run(&["run", "status"])
        .code(2)
        .err("`hosts` takes");
}

#[test(on = REHEARSAL)]
fn a_commands_own_server_and_a_closed_port_ask_nothing(tier: Tier) {
    let world = tier.world();
    let script = "perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => \"127.0.0.1\", Listen => 1); \
        IO::Socket::INET->new(\"127.0.0.1:\" . $s->sockport) or die; $p = $s->sockport; close $s; \
        die if IO::Socket::INET->new(\"127.0.0.1:$p\")'";
    world.sh_on_terminal(script).end().code(0);
    assert!(world.audit_entries("asked").is_empty());
}

#[test(on = REHEARSAL)]
fn an_install_is_one_question_which_covers_its_dependencies_and_no_source(tier: Tier) {
    let download = format!(
        "{} && mkdir -p node_modules/$NAME && echo x >node_modules/$NAME/index.js",
        greet("registry.test")
    );
    let model = Model::new([
        exec(&format!("NAME=a; {download}")),
        say("Done."),
        exec(&format!("NAME=b; {download}; echo x >main.js")),
        say("Done."),
    ]);
    let mut world = tier.world().with_model(&model);
    let _requests = use_proxy(&mut world);
    world
        .write(".gitignore", "node_modules\n")
        .write("package.json", r#"{"dependencies": {"c": "1"}}"#);
    let npm = "#!/bin/sh\nmkdir -p node_modules/c; echo x >node_modules/c/index.js; echo {} >package-lock.json\n";
    world.write("bin/npm", npm).commit();
    world.set("PATH", format!("{}/bin:{}", world.repo.display(), World::PATH));

    for args in [&["go"][..], &["run", "install"]] {
        let mut run = world.on_terminal(args);
        run.answer("y\n");
        run.end().code(0);
    }
    assert!(world.has("node_modules/a") && world.has("node_modules/c") && world.has("package-lock.json"));

    let mut run = world.on_terminal(&["go"]);
    run.answer("y\n");
    assert_has(&run.answer("n\n"), "main.js");
    run.end().code(77);
    assert!(!world.has("main.js"));
}

#[test(on = REHEARSAL)]
fn always_for_a_task_covers_a_models_choice_of_tests_but_not_its_code(tier: Tier) {
    let database = Listener::new();
    let model = Model::new([
        task("test", &["-s"]),
        task("test", &["SHELL=/bin/bash"]),
        task("test", &["other"]),
        say("Done."),
    ]);
    let world = tier.world().with_model(&model);
    world.write(
        "Makefile",
        format!("test:\n\t@{}\nother:\n\t@true\n", database.connect_command()),
    );
    let mut first = world.on_terminal(&["run", "test"]);
    first.answer("a\n");
    first.end().code(0);
    world.run(&["go"]);
    assert_each_has(
        &model.results(),
        &["It connected", "could not connect", "could not connect"],
    );
}

#[test(on = REHEARSAL)]
fn one_question_covers_both_hosts_of_a_public_registry(tier: Tier) {
    let mut world = tier.world();
    let requests = use_proxy(&mut world);
    let mut run = world.sh_on_terminal(&format!("{} && {}", greet("pypi.org"), greet("files.pythonhosted.org")));
    assert_has(&run.answer("y\n"), "and files.pythonhosted.org:443");
    run.end().code(0);
    assert_eq!(requests.try_iter().count(), 2);
}
