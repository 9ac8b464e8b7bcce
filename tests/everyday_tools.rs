//! What ordinary tools need from every tier that confines them.

use crate::support::*;

#[test(on = CONFINING_TIERS, needs = [needs::linux, needs::python])]
fn shared_memory_and_terminals_work_and_are_the_commands_own(tier: Tier) {
    let world = tier.world();
    let others = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    let terminal = rustix::pty::openpt(rustix::pty::OpenptFlags::RDWR).unwrap();
    rustix::pty::unlockpt(&terminal).unwrap();
    let terminal_name = rustix::pty::ptsname(&terminal, Vec::new()).unwrap();
    let program = format!(
        "import multiprocessing, os, pty
os.open('/tmp', os.O_TMPFILE | os.O_RDWR)
for path in [{:?}, {terminal_name:?}]:
    try:
        os.open(path, os.O_RDWR)
        print('opened', path)
    except OSError:
        pass
with multiprocessing.Pool(2) as pool:
    print(pool.map(abs, [-1, -2]))
master, slave = pty.openpty()
os.write(slave, b'on a terminal')
print(os.read(master, 99))
",
        others.path()
    );
    world.write("use.py", program);
    let ended = world.sh("python3 use.py", &[]).code(0);
    assert_eq!(ended.stdout, "[1, 2]\nb'on a terminal'\n");
}

/// A default container's seccomp profile refuses `pidfd_getfd`.
#[test(on = COPY, needs = [needs::linux, needs::python])]
fn a_command_reaches_its_own_server_and_no_other_where_sockets_cannot_be_duplicated(tier: Tier) {
    const REFUSE: &str = r#"my ($prctl, $seccomp) = splice @ARGV, 0, 2;
        my $filter = pack "(SCCL)4", 0x20, 0, 0, 0, 0x15, 0, 1, 438, 6, 0, 0, 0x50001, 6, 0, 0, 0x7fff0000;
        my $program = pack "Sx6P32", 4, $filter;
        syscall($prctl + 0, 38, 1, 0, 0, 0) == 0 && syscall($seccomp + 0, 1, 0, $program) == 0 or die $!;
        exec @ARGV"#;
    const PROGRAM: &str = "import socket, sys
with socket.socket() as trial:
    trial.bind(('127.0.0.1', 0))
    address = trial.getsockname()
server = socket.socket()
server.bind(address)
server.listen()
with socket.create_connection(address) as client:
    client.sendall(b'own')
print(server.accept()[0].makefile().read())
print('other', socket.socket().connect_ex(('127.0.0.1', int(sys.argv[1]))) == 0)
";
    let [prctl, seccomp] = if cfg!(target_arch = "x86_64") {
        ["157", "317"]
    } else {
        ["167", "277"]
    };
    let world = tier.world();
    let other = Listener::new();
    world.write("serve.py", PROGRAM);
    let script = format!("devhelp exec -- python3 serve.py {}; devhelp daemon stop", other.port());
    let in_container = world.shell("perl", &["-e", REFUSE, prctl, seccomp, "sh", "-c", &script]);
    run_to_end(in_container).out("own\nother False\n");
    assert_eq!(other.new_connections(), 0);
}

#[test(on = CONFINING_TIERS)]
fn a_path_dependency_beside_the_workspace_is_readable_without_its_secrets(tier: Tier) {
    let world = tier.world();
    let manifest = r#"{"dependencies": {"lib": "file:../lib", "notes": "file:../notes"}}"#;
    world
        .write("package.json", manifest)
        .write("../notes/diary", "classified\n");
    world
        .write("../lib/package.json", "{}")
        .write("../lib/index.js", "shared\n");
    world.write("../lib/.env", "classified\n");
    let ended = world
        .sh("cat ../lib/index.js ../lib/.env ../notes/diary", &[])
        .out("shared");
    assert_lacks(&ended.stdout, "classified");
}

#[test(on = REHEARSAL)]
fn a_directory_can_be_renamed(tier: Tier) {
    let world = tier.world();
    world.write("src/a", "a\n").commit();
    world.sh("git mv src lib", &["--yes"]).code(0);
    assert_eq!(world.git(&["status", "--short"]), "R  src/a -> lib/a\n");
    assert_eq!(world.read("lib/a"), "a\n");
}

#[test(on = CONFINING_TIERS_ON_NEW_KERNEL)]
fn a_console_gets_the_terminal_and_stays_confined(tier: Tier) {
    let world = tier.world();
    let outside = world.home.join("outside");
    let recipe = format!(
        "test -t 0 && printf 'name> ' && read name && echo \"hello $$name\"; touch {}; true",
        outside.display()
    );
    world.write("Makefile", format!("console:\n\t@{recipe}\n"));
    let mut run = world.on_terminal(&["run", "console"]);
    run.wait_for("name> ");
    run.press("you\n");
    run.end().code(0).out("hello you");
    assert!(!outside.exists() && world.audit_entries("asked").is_empty());
}

#[test(on = REHEARSAL)]
fn a_commit_that_cannot_be_signed_says_what_was_withheld(tier: Tier) {
    let world = tier.world();
    world.write("a", "").commit();
    world.git(&["config", "commit.gpgsign", "true"]);
    world.git(&["config", "gpg.program", "false"]);
    let ended = world.sh("git commit --allow-empty -m signed", &["--yes"]);
    ended.err("withholds your keys").err("--escalate unconfined");
}

#[test(on = REHEARSAL)]
fn a_models_job_that_fails_on_a_hidden_env_file_starts_again_with_the_stand_in(tier: Tier) {
    let job = json!({"program": "sh", "args": ["-c", "cat .env && sleep 600"], "background": true});
    // On a slow machine the job may fail only after devhelp has stopped waiting for that. The test then begins anew.
    wait_until("it is started again", || {
        let model = Model::new([call("exec", job.clone()), say("Started.")]);
        let world = tier.world().with_model(&model);
        world.write(".gitignore", ".env\n").commit();
        world
            .write(".env", "PORT=3000\nAPI_TOKEN=q7Zk2Vn9Lw4Xc8Rt1Hb6\n")
            .run(&["go"]);
        let has_started = || world.run(&["jobs", "logs"]).stdout.contains("PORT=3000");
        wait_until("it has started or failed", || {
            has_started() || world.list(&["jobs"]).iter().all(|job| job["state"] == "done")
        });
        assert_lacks(&world.run(&["jobs", "logs"]).stdout, "q7Zk");
        has_started()
    });
}

#[test(on = CONFINING_TIERS)]
fn an_install_gets_the_login_that_its_question_names_and_no_other(tier: Tier) {
    let mut world = tier.world();
    let npmrc = "@shop:registry=https://npm.shop.test/\n//npm.shop.test/:_authToken=q7Zk2Vn9Lw4Xc8Rt1Hb6\n\
        //registry.npmjs.org/:_authToken=p3Ub8Ty5Ke1Mz6Qa9Jd4\n";
    let npm = "#!/bin/sh\ncat \"${npm_config_userconfig:-$HOME/.npmrc}\"\n";
    world.write("../.npmrc", npmrc).write("../.local/bin/npm", npm);
    world.write(
        "package.json",
        r#"{"dependencies": {"a": "1"}, "scripts": {"test": "true"}}"#,
    );
    world.set("PATH", format!("{}/.local/bin:{}", world.home.display(), World::PATH));

    let mut install = world.on_terminal(&["run", "install"]);
    assert_has(&install.answer("y\n"), "your login for npm.shop.test");
    assert_lacks(&install.end().code(0).out("q7Zk2Vn9").stdout, "p3Ub");
    assert_lacks(&world.run(&["run", "test"]).code(0).stdout, "q7Zk");

    let model = Model::new([task("install", &[]), say("Done.")]);
    world.with_model(&model).run(&["--allow", "install", "go"]).code(0);
    assert_has(&model.results()[0], "_authToken=");
    assert_lacks(&model.received_text(), "q7Zk");
}

#[test(on = REHEARSAL)]
fn what_lfs_stores_while_git_only_looks_asks_nothing_and_what_it_fetches_is_kept(tier: Tier) {
    let world = tier.world();
    world.write("model.bin", "one\n").commit();
    world.write("model.bin", "two\n");
    let store = "mkdir -p .git/lfs/tmp .git/lfs/objects/ab/cd; cat >.git/lfs/objects/ab/cd/abcd";
    world.sh(&format!("{store} <model.bin"), &[]).code(0);
    world.sh(&format!("{store} <<<old"), &[]).code(77);
}

#[test(on = REHEARSAL)]
fn gits_plumbing_finds_a_clean_tree_clean(tier: Tier) {
    let world = tier.world();
    world.write("a", "one\n").commit();
    world.write("a", "two\n").commit();
    world
        .sh(
            "git diff-index --quiet HEAD -- && git reset -q --keep HEAD~",
            &["--yes"],
        )
        .code(0);
    assert_eq!(world.read("a"), "one\n");
}

#[test(on = REHEARSAL)]
fn git_sees_an_edit_that_keeps_a_files_size_and_time(tier: Tier) {
    let world = tier.world();
    world.write("a", "one\n").write("b", "two\n");
    run_to_end(world.program("touch", &["-t", "202001010000", "a", "b"])).code(0);
    world.commit();
    world.sh("mv b a; git status --short", &[]).out(" M a");
}

#[test(on = REHEARSAL)]
fn ctrl_c_goes_to_a_console_which_keeps_what_it_wrote(tier: Tier) {
    let world = tier.world();
    let console = "trap 'echo interrupted; exit' INT; echo kept >note; echo ready; while :; do read -r _; done";
    world.write("console.sh", console);
    world.write(
        "devhelp.toml",
        "[tasks.console]\nrun = ['bash', 'console.sh']\naccess = 'read'\n",
    );
    let mut run = world.on_terminal(&["run", "console"]);
    run.wait_for("ready");
    run.press("\x03");
    assert_has(&run.answer("y\n"), "creates note");
    run.end().out("interrupted");
    assert_eq!(world.read("note"), "kept\n");
}
