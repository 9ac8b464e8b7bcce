//! What only a host needs: walls around its other files, a copy that lasts, and git.

use super::{sh, sh_arguments, world};
use crate::support::*;

#[test(needs = [Engine::host])]
fn a_command_reaches_neither_the_accounts_files_nor_its_servers() {
    let world = world();
    let home = Engine::current().remote_home(&world);
    let file = home.join(format!("private-{}", world.unique_seconds()));
    let name = file.display();
    let unconfined = ["--escalate", "unconfined", "--yes"];
    sh(&world, &format!("echo private >{name}"), &unconfined).code(0);

    let server = Listener::new();
    let connect = format!("bash -c ': </dev/tcp/127.0.0.1/{}'", server.port());
    let tried = sh(
        &world,
        &format!("cat {name}; echo gone >{name}; rm -f {name}; {connect}"),
        &[],
    );
    assert_lacks(&tried.stdout, "private");
    assert_eq!((world.read(&file).as_str(), server.new_connections()), ("private\n", 0));
    sh(&world, &connect, &["--escalate", "network", "--yes"]).code(0);
    assert_eq!(server.new_connections(), 1);

    let mut asked = world.on_terminal(&sh_arguments("true", &["--escalate", "unconfined"]));
    assert_has(&asked.answer("n\n"), "all that you have on ssh:box");
}

#[test(needs = [Engine::host])]
fn the_copy_outlasts_the_daemon_and_is_put_right() {
    let world = world();
    world.write("same.txt", "same\n").write("gone.txt", "gone\n");
    let look = "stat -c '%i %z' same.txt; ls; cat a.txt";
    let before = sh(&world, look, &[]).code(0).stdout;
    sh(&world, "echo declined >a.txt; touch declined", &[]).code(77);
    world.run(&["daemon", "stop"]).code(0);
    std::fs::remove_file(world.repo.join("gone.txt")).unwrap();
    assert_eq!(sh(&world, look, &[]).code(0).stdout, before.replace("gone.txt\n", ""));
}

#[test(needs = [Engine::host])]
fn a_commit_there_is_the_users_own_also_in_a_linked_worktree() {
    let mut world = world();
    world.write(world.home.join(".config/git/ignore"), "*.swp\n");
    let author = world.git(&["log", "-1", "--format=%an %ae"]);
    let main = world.repo.clone();
    world.git(&["worktree", "add", "-q", "../linked"]);
    for repo in [main, world.home.join("linked")] {
        world.repo = repo;
        world.write("a.txt", "two\n").write("a.swp", "editor's");
        sh(&world, "git add -A && git commit -qm there", &["--yes"]).code(0);
        assert_eq!(
            world.git(&["log", "-1", "--format=%s %an %ae"]),
            format!("there {author}")
        );
        assert_eq!(world.git(&["status", "--porcelain", "--ignored"]).trim(), "!! a.swp");
        world.git(&["fsck", "--no-progress"]);
    }
}

#[test(needs = [Engine::host])]
fn another_kind_of_machine_names_the_file_that_it_needs() {
    let world = world();
    world.write(
        world.root.join("other-ssh"),
        "#!/bin/sh\necho Welcome; echo devhelp-system Linux riscv64; cat\n",
    );
    world.configure(&format!(
        "[engines.ssh]\ncommand = ['{}/other-ssh']\n",
        world.root.display()
    ));
    sh(&world, "true", &[])
        .code(2)
        .err("state/devhelp-remote-linux-riscv64");
}
