//! What only the copy tier has to get right: another path, a copy that lasts, and a budget.

use std::fs;

use crate::support::*;

const PREFIX_MARK: &str = "copies.noindex";

fn files_in_copies(world: &World) -> String {
    let found = world.program("find", &[world.state.join(PREFIX_MARK).to_str().unwrap(), "-type", "f"]);
    run_to_end(found).stdout
}

#[test(on = COPY)]
fn output_files_and_links_name_the_users_path_and_the_real_tree_is_out_of_reach(tier: Tier) {
    let world = tier.world();
    let repo = world.repo.to_str().unwrap();
    world
        .write("data", "old\n")
        .write("absolute.sh", format!("cat {repo}/data\n"))
        .commit();

    let script = format!("pwd; echo new >{repo}/data; cat data; pwd >where; ln -s \"$PWD/data\" link");
    let ended = world.sh(&script, &["--yes"]).code(0).out(&format!("{repo}\nnew\n"));
    assert_lacks(&(ended.stdout + &ended.stderr), PREFIX_MARK);
    assert_eq!(world.read("where"), format!("{repo}\n"));
    assert_eq!(fs::read_link(world.repo.join("link")).unwrap(), world.repo.join("data"));
    world.sh("echo newer >data; cat link", &[]).code(77).out("newer");

    world.sh("sh absolute.sh", &[]).code(1).err("absolute path");
    world
        .sh("pwd >new && git add new && git commit -qm new", &["--yes"])
        .code(1)
        .err("into git");
    assert!(!world.has("new"));
}

#[test(on = COPY)]
fn a_later_command_finds_nothing_that_was_declined_and_all_that_the_user_changed(tier: Tier) {
    for watches in ["1", "0"] {
        let mut world = tier.world();
        world.set("DEVHELP_COPY_WATCH", watches);
        world
            .write("src/a", "a\n")
            .write("src/deep/b", "b\n")
            .write("../outside/kept", "")
            .commit();
        let outside = world.home.join("outside");
        let mess = format!(
            "rm -r src; ln -s {} src; mkfifo pipe; mkdir -m 0 closed",
            outside.display()
        );
        world.sh(&mess, &[]).code(77);

        world.write("src/a", "A\n");
        fs::rename(world.repo.join("src/deep"), world.repo.join("moved")).unwrap();
        world.sh("ls; cat src/* moved/b", &[]).code(0).out("moved\nsrc\nA\nb\n");
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);

        world.sh("echo x >moved/b", &[]).code(77);
        world.kill_daemon();
        world.sh("cat moved/b", &[]).code(0).out("b\n");
    }
}

#[test(on = COPY, needs = [needs::python])]
fn python_runs_the_copys_code_through_an_editable_install_and_never_what_was_declined(tier: Tier) {
    let world = tier.world();
    world
        .write(".gitignore", ".venv\n__pycache__\n")
        .write("src/shop.py", "PRICE = 1\n")
        .commit();
    let install =
        "python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && echo \"$OLDPWD/src\" >shop.pth";
    run_to_end(world.shell("sh", &["-c", install])).code(0);
    let show = ".venv/bin/python -c 'import shop; print(\"price\", shop.PRICE)'";

    world
        .sh(&format!("sed -i s/1/2/ src/shop.py; {show}"), &[])
        .code(77)
        .out("price 2");
    world.sh(show, &[]).code(0).out("price 1");
    assert!(!world.has("src/__pycache__"));
}

/// Like Cargo, this builds only if the source is newer, and its program has the path that it was built at.
const BUILD: &str = "mkdir -p target; [ -e target/.rustc_info.json ] || touch target/.rustc_info.json
[ target/app -nt main.src ] || { echo building; { cat main.src; pwd; } >target/app; }; head -1 target/app";

#[test(on = COPY)]
fn a_build_that_is_tied_to_its_path_stays_in_the_copy_and_never_runs_declined_code(tier: Tier) {
    let world = tier.world();
    world
        .write(".gitignore", "target\n")
        .write("main.src", "one\n")
        .write("build.sh", BUILD)
        .commit();

    world
        .sh("bash build.sh", &[])
        .code(0)
        .out("building\none")
        .err("stays in devhelp's copy");
    assert!(!world.has("target"));
    assert_eq!(world.sh("bash build.sh", &[]).code(0).stdout, "one\n");
    world.sh("echo two >main.src; bash build.sh", &[]).code(77).out("two");
    world.sh("bash build.sh", &[]).code(0).out("building\none");
    world
        .sh("sleep 0.02; echo two >main.src; bash build.sh; echo one >main.src", &[])
        .code(0)
        .out("two");
    world.sh("bash build.sh", &[]).code(0).out("building\none");
}

#[test(on = COPY)]
fn what_a_models_command_leaves_in_the_copy_never_reaches_a_task(tier: Tier) {
    let model = Model::new([exec("mkdir __pycache__; touch __pycache__/planted"), say("Done.")]);
    let world = tier.world().with_model(&model);
    world.write("Makefile", "look:\n\t@ls -R\n").commit();
    world.run(&["go"]).code(0);
    assert_has(&files_in_copies(&world), "planted");
    assert_lacks(&world.run(&["run", "look"]).code(0).stdout, "planted");
}

#[test(on = COPY)]
fn a_named_cargo_task_builds_in_place_and_moves_to_the_copy_to_write_a_source(tier: Tier) {
    let mut world = tier.world();
    world.set("PATH", format!("{}/bin:{}", world.repo.display(), World::PATH));
    let cargo = "#!/bin/sh\nset -e\n[ $1 = build ] || touch snapshot\nmkdir -p target\npwd >target/.rustc_info.json\n";
    world.write("bin/cargo", cargo).write(".gitignore", "target\n");
    world.write("Cargo.toml", "[package]\nname = 'a'\n").commit();

    world.run(&["run", "build"]).code(0);
    assert_eq!(
        world.read("target/.rustc_info.json").trim(),
        world.repo.to_str().unwrap()
    );
    world
        .run(&["run", "test"])
        .code(77)
        .err("runs again on a copy")
        .err("creates snapshot");
    assert!(!world.has("snapshot"));
}

#[test(on = COPY)]
fn a_binary_file_that_names_the_copy_is_dated_for_the_next_build(tier: Tier) {
    let world = tier.world();
    let makefile = "out/app: main.src\n\tmkdir -p out; printf '\\0%s' \"$$PWD\" >out/app\nbuild: out/app\n";
    world
        .write("Makefile", makefile)
        .write("main.src", "")
        .write(".gitignore", "out\n")
        .commit();
    world.run(&["run", "build"]).code(0).err("make again: out/app");
    world.run(&["run", "build"]).code(0).out("Nothing to be done");
    run_to_end(world.shell("make", &["build"])).code(0);
    assert_eq!(world.read("out/app"), format!("\0{}", world.repo.display()));
}

#[test(on = COPY)]
fn a_secret_is_in_the_copy_only_while_the_task_that_may_read_it_runs(tier: Tier) {
    let world = tier.world();
    world
        .write("Makefile", "test:\n\t@grep -c q7Zk .env\n")
        .write(".gitignore", ".env\n")
        .commit();
    world
        .write(".env", "API_TOKEN=q7Zk2Vn9Lw4Xc8Rt1Hb6\n")
        .run(&["run", "test"])
        .code(0)
        .out("1");
    assert_lacks(&files_in_copies(&world), "/.env");
}

#[test(on = COPY)]
fn past_the_budget_the_tier_is_read_only_and_says_why(tier: Tier) {
    let world = tier.world();
    world.configure("[limits]\ncopy_mib = 1").write("big", vec![1; 2 << 20]);
    world.run(&["hello"]).err("Sandbox: read-only").err("`copy_mib`");
    fs::remove_file(world.repo.join("big")).unwrap();
    wait_until("it fits", || world.run(&["hello"]).stderr.contains("Sandbox: copy"));

    world.sh("true", &[]).code(0);
    world
        .write("big", vec![1; 2 << 20])
        .sh("true", &[])
        .code(1)
        .err("too large to copy");
    world.run(&["hello"]).err("Sandbox: read-only");
}

#[test(on = COPY)]
fn the_copys_build_follows_the_real_one_and_drops_what_was_declined_even_the_first_time(tier: Tier) {
    for watches in ["1", "0"] {
        let mut world = tier.world();
        world.set("DEVHELP_COPY_WATCH", watches);
        world
            .write(".gitignore", "target\n")
            .write("main.src", "one\n")
            .write("build.sh", BUILD)
            .commit();
        let declined = "echo declined >main.src; bash build.sh";
        world.sh(declined, &[]).code(77).out("declined");
        world.sh("bash build.sh", &[]).out("building\none");

        for version in ["two", "three"] {
            world.write("main.src", format!("{version}\n"));
            run_to_end(world.shell("sh", &["-c", "rm -f target/app; bash build.sh"])).code(0);
            world.sh("head -1 target/app", &[]).out(version);
        }
        world.sh(declined, &[]).code(77).out("declined");
        world.sh("head -1 target/app", &[]).out("three");
        world.sh("touch target/report", &[]).err("stays in devhelp's copy");
    }
}

#[test(on = COPY)]
fn a_build_tools_mark_never_cuts_off_or_loses_the_users_files(tier: Tier) {
    let world = tier.world();
    world.write("build-notes/list", "one\n");
    world
        .sh("echo declined >build-notes/list; touch build-notes/CMakeCache.txt", &[])
        .code(77);
    world.sh("cat build-notes/list", &[]).out("one");

    world.write("build/CMakeCache.txt", "").write("build/mine", "mine\n");
    world.sh("mv build build.old", &["--yes"]).code(0);
    assert_eq!(world.read("build.old/mine"), "mine\n");
}

#[test(on = COPY)]
fn changes_that_raise_no_event_are_seen(tier: Tier) {
    let mut world = tier.world();
    world.repo = world.home.join("outer/project");
    world.write("a/file", "one\n").write("b/other", "");
    world
        .sh("ln a/file b/link; echo two >>b/link; rm b/link", &["--yes"])
        .code(0);
    assert_eq!(world.read("a/file"), "one\ntwo\n");

    fs::hard_link(world.repo.join("a/file"), world.repo.join("b/file")).unwrap();
    world.sh("true", &[]).code(0);
    fs::write(world.repo.join("a/file"), "three\n").unwrap();
    world.sh("cat b/file", &[]).out("three");

    fs::rename(world.home.join("outer"), world.home.join("moved")).unwrap();
    world.write("a/file", "new\n").sh("cat a/file", &[]).out("new");
}

#[test(on = COPY)]
fn a_file_that_the_user_cannot_read_fails_to_read_and_outlasts_a_move_of_its_folder(tier: Tier) {
    let world = tier.world();
    world.write("data/open", "").write("data/closed", "kept\n");
    run_to_end(world.program("chmod", &["0", "data/closed"])).code(0);
    let can_read = fs::read(world.repo.join("data/closed")).is_ok();

    world.sh("cat data/closed", &[]).code(i32::from(!can_read));
    world.sh("mv data moved", &["--yes"]);
    assert_eq!(
        [world.has("data/closed"), world.has("moved/closed")],
        [!can_read, can_read]
    );
}

#[test(on = COPY)]
fn a_task_in_place_that_passes_despite_a_refused_write_runs_again(tier: Tier) {
    let world = tier.world();
    world
        .write("Makefile", "stamp:\n\t@echo cmake; echo new >version.txt; true\n")
        .write("version.txt", "")
        .commit();
    world
        .run(&["run", "stamp", "--yes"])
        .code(0)
        .err("runs again on a copy");
    assert_eq!(world.read("version.txt"), "new\n");
}

#[test(on = COPY, needs = [needs::root])]
fn git_works_for_root_in_a_workspace_that_belongs_to_someone_else(tier: Tier) {
    let world = tier.world();
    world.write("a", "").commit();
    world.git(&["config", "--global", "safe.directory", world.repo.to_str().unwrap()]);
    run_to_end(world.program("chown", &["-R", "1234", "."])).code(0);
    world.sh("touch b; git add b", &["--yes"]).code(0);
    assert_eq!(world.git(&["status", "--short"]), "A  b\n");
}

#[test(on = COPY)]
fn after_cmake_has_had_to_use_the_copy_the_next_task_tests_that_build_and_not_the_old_one(tier: Tier) {
    let mut world = tier.world();
    world.set("PATH", format!("{}/bin:{}", world.repo.display(), World::PATH));
    let cmake = "#!/bin/sh\nset -e\n[ $1 = --build ] && exec cp result build/\n\
        touch build/configured\n\
        touch generated.h 2>/dev/null || { echo 'Could not open file for write in copy operation'; exit 1; }\n";
    world
        .write("bin/cmake", cmake)
        .write("bin/ctest", "#!/bin/sh\ngrep passes build/result\n");
    world
        .write("CMakeLists.txt", "project(a C)\nenable_testing()\n")
        .write("generated.h", "");
    world
        .write(".gitignore", "build\n.env\n")
        .write(".env", "API_TOKEN=q7Zk2Vn9Lw4Xc8Rt1Hb6\n")
        .write("result", "fails\n")
        .commit();
    world
        .write("build/CMakeCache.txt", "")
        .write("build/result", "passes\n");

    world.run(&["run", "cmake:test"]).code(1).err("runs again on a copy");
    world
        .write("result", "passes again\n")
        .run(&["run", "cmake:test"])
        .code(0)
        .out("passes again");

    // The user's own build goes to their folder only if that has been configured to the end.
    let build = ["exec", "--", "cmake", "--build", "build"];
    world.run(&build).code(0);
    assert_eq!(world.read("build/result"), "passes\n");
    world.write("build/Makefile", "").run(&build).code(0);
    assert_eq!(world.read("build/result"), "passes again\n");
}

#[test(on = COPY)]
fn a_dropped_build_is_never_replaced_by_the_programs_of_an_older_one(tier: Tier) {
    let world = tier.world();
    world
        .write("source", "")
        .write("build/CMakeCache.txt", "")
        .write("build/test", "#!/bin/sh\necho old\n");
    world.sh("build/test", &[]).code(0).out("old");
    world
        .sh("sed -i s/old/new/ build/test; echo declined >source", &[])
        .code(77);
    world.sh("build/test", &[]).code(127);
}

#[test(on = COPY)]
fn a_program_that_was_built_in_the_copy_is_never_run_in_its_older_version(tier: Tier) {
    let mut world = tier.world();
    world.set("PATH", format!("{}/bin:{}", world.repo.display(), World::PATH));
    world
        .write(
            "bin/cmake",
            "#!/bin/sh\ncmp -s source build/app || cp source build/app\n",
        )
        .write("bin/ctest", "#!/bin/sh\ndate >build/tested; build/app\n")
        .write("Makefile", "check:\n\t@ctest\ncompile:\n\t@cmake --build build\n")
        .write("source", "#!/bin/sh\necho newer\n")
        .write(".gitignore", "build\n")
        .commit();
    world
        .write("build/CMakeCache.txt", "")
        .write("build/app", "#!/bin/sh\necho old\n");

    world.sh("cmake --build build", &[]).code(0);
    world.run(&["run", "check"]).code(0).out("newer");
    world.kill_daemon();
    world.write("build/log", "");
    world.sh("build/app", &[]).code(127).err("Build first");
    world.run(&["run", "check"]).code(2).err("Build first");
    world.run(&["run", "compile"]).code(0);
    assert_has(&world.read("build/app"), "newer");
    world.sh("build/app", &[]).code(0).out("newer");

    // A build in place that has nothing to do vouches for the user's program.
    world.sh("touch build/app", &[]).code(0);
    world.kill_daemon();
    world
        .run(&["exec", "--", "cmake", "--build", "build", "--target", "docs"])
        .code(0);
    world.sh("build/app", &[]).code(127);
    world.run(&["run", "compile"]).code(0);
    world.sh("build/app", &[]).code(0).out("newer");
}

#[test(on = COPY)]
fn an_option_that_the_user_sets_with_cmake_holds_for_the_next_task(tier: Tier) {
    for through_shell in [false, true] {
        let mut world = tier.world();
        world.set("PATH", format!("{}/bin:{}", world.repo.display(), World::PATH));
        world
            .write(
                "bin/cmake",
                "#!/bin/sh\nsleep 0.05; echo \"$@\" >>build/CMakeCache.txt\n",
            )
            .write("Makefile", "check:\n\t@cmake again; cat build/CMakeCache.txt\n")
            .write(".gitignore", "build\n")
            .commit();
        world.write("build/CMakeCache.txt", "");
        match through_shell {
            true => world.sh("cmake -DTESTS=ON", &[]).code(0).err("last until"),
            false => world.run(&["exec", "--", "cmake", "-Bbuild", "-DTESTS=ON"]).code(0),
        };
        assert_eq!(world.read("build/CMakeCache.txt").contains("TESTS"), !through_shell);
        world.run(&["run", "check"]).code(0).out("TESTS=ON");
        world
            .run(&["exec", "--", "grep", "TESTS", "build/CMakeCache.txt"])
            .code(0);
    }
}
