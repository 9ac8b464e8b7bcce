//! Secrets that no file name gives away: in ignored files, in git, and made while a turn goes on.

use crate::support::*;

fn assert_not_leaked(world: &World, model: &Model, secrets: &[&str]) {
    let sent_or_stored = model.received_text() + &world.stored_text();
    for secret in secrets {
        assert_lacks(&sent_or_stored, secret);
    }
}

#[test(on = CONFINING_TIERS)]
fn any_ignored_file_a_variable_and_a_nested_remote_are_masked(tier: Tier) {
    let model = Model::new([
        exec("cut -d= -f2 mine/notes; cat wide.cfg; git -C mine/tool remote -v; base64 < mine/notes; cat run.log"),
        exec("echo $VAULT_SESSION | rev"),
        say("Done."),
    ]);
    let mut world = tier.world().with_model(&model);
    world.write(".gitignore", "mine/\n*.cfg\n*.log\n").commit();
    let wide: Vec<u8> = "\u{feff}password = fake-wide-word\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    world
        .write("mine/notes", "db_password=fake-plain-word\n")
        .write("wide.cfg", wide);
    world.write(
        "run.log",
        "token: Identifier at 3f786850e387550fdab836ed7e6dc881de23001b\n",
    );
    world.git(&["init", "-q", "mine/tool"]);
    world.git(&[
        "-C",
        "mine/tool",
        "remote",
        "add",
        "o",
        "https://me:fake-nested-word@example.com/t",
    ]);
    world
        .set("VAULT_SESSION", "q7Zk2Vn9Lw4Xc8Rt1Hb6Md3P")
        .run(&["go"])
        .code(0);
    let encoded = "ZmFrZS1wbGFpbi13b3Jk";
    assert_not_leaked(
        &world,
        &model,
        &["fake-plain", "fake-nested", encoded, "9nV2kZ7q", "w\\u0000i\\u0000d"],
    );
    assert_has(
        &model.results()[0],
        "token: Identifier at 3f786850e387550fdab836ed7e6dc881de23001b",
    );
}

#[test(on = REHEARSAL)]
fn a_secret_is_masked_in_the_output_of_the_command_that_makes_it(tier: Tier) {
    const MAKE: &str = "echo \"db_password = $(echo fake.fresh.word | tr . -)\" > mine.ini; cut -c15- mine.ini";
    for flags in [&["go"][..], &["--sandbox", "scratch", "go"]] {
        let model = Model::new([exec(MAKE), read("mine.ini"), say("Done.")]);
        let world = tier.world().with_model(&model);
        world.write(".gitignore", "*.ini\n").commit().run(flags).code(0);
        assert_has(&model.results()[0], "Output:\n[secret]\n");
        assert_has(&model.results()[1], "db_password = [secret]");
        assert_lacks(
            &(model.received_text() + &world.run(&["sessions", "show"]).stdout),
            "fake-fresh-word",
        );
    }
}

#[test]
fn a_secret_that_is_replaced_during_a_turn_is_masked_before_and_after() {
    let model = Model::new([task("rotate", &[]), say("Done.")]);
    let world = World::new().with_model(&model);
    world.write(
        "rotate.sh",
        ". ./.env; echo A_TOKEN=$A_TOKEN-x | tr a-z b-za | sed s/^/N/ > .env; echo $A_TOKEN; cut -d= -f2 .env",
    );
    world.write(
        "devhelp.toml",
        "[tasks.rotate]\nrun = ['sh', 'rotate.sh']\naccess = 'write'\n",
    );
    world
        .write(".gitignore", ".env\n")
        .commit()
        .write(".env", "A_TOKEN=fake-first-word\n");
    world.run(&["--allow", "rotate", "go"]).code(0);
    assert_has(&model.results()[0], "Output:\n[secret]\n[secret]\n");
    assert_not_leaked(&world, &model, &["fake-first-word", "gblf-gjstu"]);
}

#[test]
fn a_new_ignored_file_is_noticed_in_a_workspace_large_enough_to_be_watched() {
    let model = Model::new([task("login", &[]), say("Done.")]);
    let world = World::new().with_model(&model);
    for number in 0..250 {
        world.write(format!("src/{number}/file"), "");
    }
    world.write(
        "login.sh",
        "echo password=fake.watched.word | tr . - > src/7/mine.ini; cut -d= -f2 src/7/mine.ini",
    );
    world.write(
        "devhelp.toml",
        "[tasks.login]\nrun = ['sh', 'login.sh']\naccess = 'write'\n",
    );
    world
        .write(".gitignore", "*.ini\n")
        .commit()
        .run(&["--allow", "login", "go"])
        .code(0);
    assert_has(&model.results()[0], "Output:\n[secret]\n");
    assert_not_leaked(&world, &model, &["fake-watched-word"]);
}

#[test(on = READ_ONLY)]
fn a_job_masks_a_secret_that_is_written_after_its_start(tier: Tier) {
    let model = Model::new([]);
    let world = tier.world().with_model(&model);
    world.write(".gitignore", "mine/\n").write("mine/keep", "").commit();
    let script = "until [ -e mine/login.ini ]; do sleep 0.02; done; cut -d= -f2 mine/login.ini; echo end";
    model.then([
        call(
            "exec",
            json!({"program": "sh", "args": ["-c", script], "background": true}),
        ),
        say("Started."),
    ]);
    world.run(&["go"]).code(0);
    world
        .write("staged", "password=fake-later-word\n")
        .program("mv", &["staged", "mine/login.ini"])
        .status()
        .unwrap();
    world.run(&["jobs", "logs", "-f"]).out("[secret]\nend\n");
}

#[test(on = CONFINING_TIERS_ON_NEW_KERNEL)]
fn the_end_of_a_flood_is_masked(tier: Tier) {
    let model = Model::new([
        exec("yes 'a line of a flood' | head -c 9000000; cut -d= -f2 mine.ini"),
        say("Done."),
    ]);
    let world = tier.world().with_model(&model);
    world
        .write(".gitignore", "*.ini\n")
        .commit()
        .write("mine.ini", "password=fake-flooded-word\n");
    world.run(&["go"]).code(0);
    assert!(
        model.results()[0].ends_with("a line of a flood\n[secret]\n"),
        "{}",
        model.results()[0]
    );
    assert_not_leaked(&world, &model, &["fake-flooded-word"]);
}

#[test]
fn part_of_a_tracked_private_key_is_masked() {
    let line = "q7Zk2Vn9Lw4Xc8Rt1Hb6Md3Pf5Gs0JyU".repeat(2);
    let reads = [
        call("read", json!({"path": "deploy", "offset": 2, "limit": 1})),
        call("grep", json!({"pattern": "Zk2"})),
    ];
    for read in reads {
        let model = Model::new([read, say("Done.")]);
        let world = World::new().with_model(&model);
        world
            .write(
                "deploy",
                format!("-----BEGIN {0}-----\n{line}\n-----END {0}-----\n", "PRIVATE KEY"),
            )
            .commit();
        world.run(&["go"]).code(0);
        assert_not_leaked(&world, &model, &["Lw4Xc8Rt"]);
    }
}

fn with_hidden_history(tier: Tier) -> World {
    let world = tier.world();
    world
        .write("devhelp.toml", "hidden = ['people.csv']\n")
        .write("people.csv", "Olive Formerly,olive@example.com,7\n");
    world
        .write(".env", "DB_PASSWORD=fake-deleted-word\n")
        .write("notes", "one\n")
        .commit();
    world.git(&["rm", "-q", ".env"]);
    world
        .write("people.csv", "Nora Presently,nora@example.com,Rome\n")
        .commit();
    world
}

#[test(on = CONFINING_TIERS)]
fn hidden_holds_for_a_tracked_file_and_its_history(tier: Tier) {
    let model = Model::new([
        exec("cut -d, -f3 people.csv | rev"),
        exec("grep -rh example.com --include='*.csv' . | awk -F, '{print $2}'"),
        exec("git log -p | grep -i -e password -e example; git show HEAD~:people.csv | cut -d, -f1"),
        exec("git status --short"),
        say("Done."),
    ]);
    let world = with_hidden_history(tier).with_model(&model);
    world.run(&["go"]).code(0);
    assert_not_leaked(
        &world,
        &model,
        &["emoR", "nora@", "Presently", "olive@", "Formerly", "fake-deleted-word"],
    );
    assert_has(&model.results()[0], "people.csv could not be read");
    assert_has(&model.results()[2], "+DB_PASSWORD=[secret]");
    assert_has(&model.results()[3], "It printed nothing");
}

#[test(on = REHEARSAL)]
fn git_commits_a_tracked_hidden_file_as_it_is(tier: Tier) {
    let world = with_hidden_history(tier);
    world
        .write("people.csv", "Edith Edited,edith@example.com,3\n")
        .write("notes", "two\n");
    world
        .sh(
            "git stash -q && git stash pop -q && git add -A && git commit -qm more",
            &["--yes"],
        )
        .code(0);
    assert_has(&world.git(&["show", "HEAD:people.csv"]), "Edith Edited");
    assert_has(&world.read("people.csv"), "Edith Edited");
}

#[test(on = CONFINING_TIERS)]
fn a_password_that_is_not_committed_yet_is_masked(tier: Tier) {
    let model = Model::new([exec("git diff; cat deploy.toml texts.json"), say("Done.")]);
    let world = tier.world().with_model(&model);
    world.write("config/db.yml", "password: changeme\n").commit();
    world
        .write("config/db.yml", "password: fake-typed-word\n")
        .write("deploy.toml", "password = 'fake-new-word'\n");
    world
        .write("texts.json", "{\"password\": \"Mot de passe\"}")
        .run(&["go"])
        .code(0);
    assert_has(&model.results()[0], "+password: [secret]");
    assert_has(&model.results()[0], "Mot de passe");
    assert_not_leaked(&world, &model, &["fake-typed-word", "fake-new-word"]);
}

#[test(on = CONFINING_TIERS)]
fn ignored_data_is_read_only_in_part_and_after_the_settings(tier: Tier) {
    let model = Model::new([
        exec("cut -d= -f2 mine/z.ini; tail -qn1 mine/rows* | cut -d= -f2"),
        say("Done."),
    ]);
    let world = tier.world().with_model(&model);
    world
        .write(".gitignore", "mine/\n")
        .commit()
        .write("mine/z.ini", "password=fake-small-word\n");
    for number in 0..8 {
        world.write(
            format!("mine/rows{number}"),
            format!("{}\npassword=in-the-data-{number}\n", " ".repeat(200_000)),
        );
    }
    world.run(&["go"]).code(0);
    assert_not_leaked(&world, &model, &["fake-small-word"]);
    assert_has(&model.results()[0], "in-the-data-");
}

#[test]
fn masked_text_is_not_written_to_another_file_but_may_be_mentioned() {
    let write = |path: &str, content: &str| call("write", json!({"path": path, "content": content}));
    let model = Model::new([
        read("a.py"),
        write("b.py", "URL = 'postgres://app:[secret]@db/shop'\n"),
        write("notes.md", "Connect to postgres://app:[secret]@db/shop\n"),
        write(
            "masks.md",
            "A password shows as [secret] in logs, so search for `[secret]`.\n",
        ),
        write("c.py", "user = sessions[secret]\n"),
        say("Done."),
    ]);
    let world = World::new().with_model(&model);
    world
        .write("a.py", "URL = 'postgres://app:fake-word-9@db/shop'\n")
        .commit();
    world.run(&["--allow-changes", "go"]);
    assert_has(&model.results()[1], "a value that you cannot see");
    assert_eq!(
        ["b.py", "notes.md", "masks.md", "c.py"].map(|file| world.has(file)),
        [false, false, true, true]
    );
}

#[test]
fn a_script_in_a_build_folder_gives_up_its_passwords_too() {
    let model = Model::new([read("bin/push.sh"), say("Read.")]);
    let world = World::new().with_model(&model);
    world
        .write(".gitignore", "bin/\n")
        .write("bin/push.sh", "sshpass -p Fake7Lantern scp a b\n");
    world.run(&["go"]).code(0);
    assert_has(&model.results()[0], "sshpass -p [secret] scp");
}
