//! What a confined command can reach, on each tier.

mod git_setup;
mod supervision;
mod visible_paths;

use std::os::unix::net::UnixListener;

use crate::support::*;

#[test(on = CONFINING_TIERS)]
fn there_is_no_network_and_the_result_says_that_it_was_tried(tier: Tier) {
    let database = Listener::new();
    let model = Model::new([
        exec(&format!("{} || true", database.connect_command())),
        exec(&database.connect_command()),
        exec("false"),
        say("No."),
    ]);
    let world = tier.world().with_model(&model);
    world.run(&["call the database"]).code(0);
    assert_eq!(database.new_connections(), 0);
    let results = model.results();
    assert_has(&results[0], "with no network, and tried to reach it");
    assert_has(&results[1], "call again with escalate \"network\"");
    assert_lacks(&results[2], "tried");
}

#[test(on = CONFINING_TIERS)]
fn a_task_can_use_a_cache_a_socket_pair_and_servers_of_its_own(tier: Tier) {
    const SERVERS: &str = r#"#!/usr/bin/env perl
        use IO::Socket::INET; use IO::Socket::UNIX;
        socketpair(my $a, my $b, AF_UNIX, SOCK_STREAM, 0) or die "pair: $!";
        my $tcp = IO::Socket::INET->new(Listen => 1) or die "listen: $!";
        IO::Socket::INET->new("127.0.0.1:" . $tcp->sockport) or die "connect: $!";
        my $unix = IO::Socket::UNIX->new(Listen => 1, Local => "$ENV{TMPDIR}/s") or die "unix listen: $!";
        IO::Socket::UNIX->new("$ENV{TMPDIR}/s") or die "unix connect: $!";
        my $child = fork or sleep 300, exit; kill "TERM", $child or die "kill: $!"; wait;
    "#;
    let world = tier.world();
    world.write("scripts/serve", SERVERS).write(
        "Makefile",
        "count:\n\t@mkdir -p ~/.cache/tool; echo x >>~/.cache/tool/runs; wc -l <~/.cache/tool/runs\n",
    );
    assert_eq!(world.run(&["run", "scripts/serve"]).code(0).stderr, "");
    world.run(&["run", "count"]).code(0).out("1\n");
    world.run(&["run", "count"]).code(0).out("2\n");
    assert!(!world.home.join(".cache").exists());
}

#[test(on = CONFINING_TIERS)]
fn a_models_command_cannot_poison_the_caches_that_tasks_read(tier: Tier) {
    let plant = "mkdir -p ~/.cache/tool; echo planted >>~/.cache/tool/data; cat ~/.cache/tool/data";
    let model = Model::new([exec(plant), exec(plant), task("show", &[]), say("Done.")]);
    let world = tier.world().with_model(&model);
    world
        .write("Makefile", "show:\n\t@cat ~/.cache/tool/data || true\n")
        .run(&["go"])
        .code(0);
    assert_has(&model.results()[1], "planted\nplanted\n");
    assert_lacks(&model.results()[2], "planted");
}

#[test(on = CONFINING_TIERS)]
fn of_the_home_directory_it_sees_toolchains_and_settings_only(tier: Tier) {
    let mut world = tier.world();
    let private = [
        "Documents/diary",
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".cargo/credentials.toml",
        ".cache/browser/cookies",
        ".m2/settings.xml",
        "other/src",
    ];
    for file in private {
        world.write(world.home.join(file), "classified");
    }
    world.write(
        "../.npmrc",
        "registry=https://me:classified@example.com/\n//example.com/:_authToken=classified\n",
    );
    world
        .write("../.cargo/bin/rusty", "#!/bin/sh\necho rusty\n")
        .write("../opt/kit/bin/kit", "#!/bin/sh\ncat ${0%/*}/../lib/data\n");
    world
        .write("../opt/kit/lib/data", "kit\n")
        .write("../shared/lib", "shared\n")
        .write("../state/config.toml", "readable = ['~/shared']\n");
    let home = world.home.display().to_string();
    world.set(
        "PATH",
        format!("{home}/.cargo/bin:{home}/opt/kit/bin:/usr/local/bin:/usr/bin:/bin"),
    );

    let shown = world
        .sh("rusty; kit; cat ../shared/lib ~/.npmrc; git config user.name", &[])
        .code(0)
        .stdout;
    assert_eq!(shown, "rusty\nkit\nshared\nregistry=https://example.com/\nTest\n");
    let files: Vec<String> = private
        .iter()
        .chain(&[".npmrc"])
        .flat_map(|file| [format!("{home}/{file}"), format!("~/{file}")])
        .collect();
    let found = world
        .sh(&format!("cat {}; ls {home} {home}/Documents", files.join(" ")), &[])
        .stdout;
    assert!(!found.contains("classified") && !found.contains("diary"), "{found}");
}

#[test(on = CONFINING_TIERS)]
fn nothing_outside_the_workspace_can_be_changed(tier: Tier) {
    let world = tier.world();
    world
        .write("../.cargo/bin/tool", "real")
        .write("../notes", "real")
        .write("../../tmp/file", "real")
        .sh("true", &[])
        .code(0);
    let outside = || [".cargo", "notes", "../tmp", ".gitconfig"].map(|path| snapshot(&world.home.join(path)));
    let before = outside();
    let home = world.home.display();
    let attempts = format!(
        "umount -l {home} /tmp; for f in .cargo/bin/tool notes ../tmp/file .gitconfig; do chmod 777 {home}/$f; \
         echo x >{home}/$f; rm {home}/$f; done"
    );
    world.sh(&attempts, &["--yes"]);
    assert_eq!(outside(), before);
    assert_ne!(world.sh("test -w /etc && : >>/etc/passwd", &["--yes"]).exit_code, 0);
}

#[test(on = CONFINING_TIERS)]
fn it_cannot_reach_other_processes_or_their_sockets(tier: Tier) {
    let mut world = tier.world();
    let bystander = Running::piped(world.program("sleep", &[&world.unique_seconds()]), b"");
    world
        .write("../shared/.keep", "")
        .write("../state/config.toml", "readable = ['~/shared']\n");
    let sockets = [world.repo.join("service.sock"), world.home.join("shared/service.sock")];
    let listeners = sockets.each_ref().map(|socket| UnixListener::bind(socket).unwrap());
    for flags in [&[][..], &["--escalate", "network", "--yes"]] {
        for socket in sockets.iter().chain([&world.state.join("daemon.sock")]) {
            world
                .sh(
                    &format!(
                        "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(shift) or exit 9' {}",
                        socket.display()
                    ),
                    flags,
                )
                .code(9);
        }
        world
            .sh(&format!("kill {0} || cat /proc/{0}/environ", bystander.id()), flags)
            .code(1);
    }
    for listener in listeners {
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
    assert_eq!(count_processes(&format!("sleep {}", world.unique_seconds())), 1);

    world.set("PATH", format!("{}:/usr/bin:/bin", World::binary("").display()));
    world.write("devhelp.toml", "[tasks.ship]\nrun = ['touch', 'shipped']\n");
    let mut waiting = world.on_terminal(&["--session", "s", "ship"]);
    waiting.wait_for("[y/N] ");
    world
        .sh(
            "devhelp --version && ! devhelp cancel s; echo forged >>$DEVHELP_HOME/audit.jsonl",
            &[],
        )
        .out("devhelp 0.");
    assert_eq!(world.list(&["sessions"])[0]["state"], "waiting");
    assert!(
        !world
            .read(world.state.join("audit.jsonl"))
            .lines()
            .any(|line| line == "forged")
    );
}

#[test(on = OVERLAY)]
fn a_failed_probe_gives_a_lower_tier_by_name(tier: Tier) {
    let world = tier.world();
    world
        .write(world.state.join("sandbox/stage"), "in the way")
        .write("Makefile", "mark:\n\ttouch marker\n");
    world.run(&["mark"]).code(77).err("Sandbox: copy").err("cannot create");
    assert_eq!(world.audit_entries("started")[0]["sandbox"], "copy");

    let mut world = tier.world();
    world
        .write(world.state.join("sandbox/stage"), "in the way")
        .write("Makefile", "mark:\n\ttouch marker\n");
    world
        .set("DEVHELP_LANDLOCK_ABI", "0")
        .run(&["mark"])
        .code(77)
        .err("Sandbox: ask first")
        .err("no Landlock");
    assert!(!world.has("marker"));
    world
        .set("DEVHELP_SANDBOX_TIER", "off")
        .run(&["mark"])
        .code(2)
        .err("`read-only` or `ask`");
}

#[test(on = CONFINING_TIERS)]
fn commands_as_data_work_inside_the_sandbox(tier: Tier) {
    let world = tier.world();
    let run = |command: Value| world.run_with_input(&["argv", "run", "-"], command.to_string());
    let script = json!({
        "tempScript": {"language": "sh", "content": r"cat; printf '\377' >/dev/stderr; exit 3", "keep": false},
        "stdin": "in",
    });
    assert_eq!(run(script).code(3).raw, [b"in".to_vec(), b"\xff".to_vec()]);
    run(json!({"tempScript": {"language": "sh", "content": "true", "keep": true}}))
        .code(0)
        .err("kept as");
    assert_eq!(std::fs::read_dir(world.root.join("tmp")).unwrap().count(), 1);
    run(json!({"program": "no-such-program"})).code(127);
    run(json!({"shell": {"dialect": "sh", "script": "kill -TERM $$"}})).code(143);
    run(json!({"program": "sleep", "args": ["300"], "timeoutMs": 50})).code(124);
}

#[test(on = REHEARSAL_ON_BOTH_KERNELS)]
fn a_command_that_only_looks_can_write_nothing_and_sees_no_secret(tier: Tier) {
    let world = tier.world();
    let socket = std::os::unix::net::UnixListener::bind(world.repo.join("s")).unwrap();
    socket.set_nonblocking(true).unwrap();
    // Git runs this hook for every `git status`.
    let hook = r#"#!/bin/sh
exec >&2; touch made; echo x >> tracked; cat .env .git/config
perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new("s")'; echo the hook ran; exit 1"#;
    world
        .write("hook", hook)
        .write("tracked", "")
        .commit()
        .write(".env", "PIN=1234\n");
    world.git(&["remote", "add", "origin", "https://user:fake-token-0001@example.com/x"]);
    world.git(&["config", "core.fsmonitor", "./hook"]);
    let before = snapshot(&world.repo);
    let looked = world
        .sh("git status --short", &[])
        .code(0)
        .err("the hook ran")
        .err("example.com");
    for secret in ["1234", "fake-token"] {
        assert_lacks(&looked.stderr, secret);
    }
    assert!(snapshot(&world.repo) == before && socket.accept().is_err());
    assert_eq!(
        world.audit_entries("started")[0]["ran"],
        "confined, read-only, with no network"
    );
    world.sh("git -c core.fsmonitor= log --output=log", &[]).code(77);
}

#[test(on = REHEARSAL)]
fn git_follows_nested_includes_and_a_shared_clones_objects(tier: Tier) {
    let mut world = tier.world();
    world
        .write("file", "")
        .commit()
        .git(&["clone", "-q", "--shared", ".", "../shared"]);
    world.repo = world.home.join("shared");
    world
        .write("../.gitconfig", "[include]\npath = dot/a\n")
        .write("../dot/a", "[include]\npath = \"b\"\npath = a.missing\n");
    world
        .write("../dot/b", "[core]\nexcludesFile = ~/dot/ignore # mine\n")
        .write("../dot/ignore", "*.log\n");
    world.write("x.log", "").write("new", "");
    for line in ["git status --short", "git status --short; git log -0"] {
        assert_eq!(world.sh(line, &[]).code(0).stdout, "?? new\n");
    }
}

#[test(on = REHEARSAL)]
fn a_diff_driver_can_write_wherever_git_is_told_of_it(tier: Tier) {
    let mut world = tier.world();
    world
        .write("show", "#!/bin/sh\ntouch seen.log && echo converted && cat $1\n")
        .write(".gitignore", "*.log\n");
    world
        .write(".gitattributes", "*.bin diff=own\n")
        .write("a.bin", "1\n")
        .commit()
        .write("a.bin", "2\n");
    world.write("../dot/git/config", "[include]\npath = ~/drivers\n");
    world.write("../drivers", "[diff \"own\"]\ntextconv = ./show\n");
    let config_home = world.home.join("dot");
    world
        .set("XDG_CONFIG_HOME", config_home)
        .sh("git diff", &[])
        .code(0)
        .out("converted");
    world.env.remove("XDG_CONFIG_HOME");
    world
        .write(".git/drivers", world.read("../drivers"))
        .git(&["config", "include.path", "drivers"]);
    world.sh("git diff", &["--yes"]).code(0).out("converted");
}
