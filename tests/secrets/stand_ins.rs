//! What a command gets in place of a secret, and what is said about it.

use super::PLACEHOLDER;
use crate::support::*;

const DOTENV: &str = "PORT=3000\nDATABASE_URL=postgres://app:fake-dev-word@db/dev\n";

#[test(on = REHEARSAL)]
fn a_withheld_dotenv_keeps_its_settings(tier: Tier) {
    let world = tier.world();
    world.write(".gitignore", ".env\n").commit().write(".env", DOTENV);
    let ended = world.sh(". ./.env; echo $PORT $DATABASE_URL", &[]).code(0);
    assert_lacks(
        &ended.out(&format!("3000 postgres://app:{PLACEHOLDER}@db/dev")).stderr,
        "Withheld",
    );
    assert_lacks(
        &world.sh("grep -r DATABASE_URL .", &[]).out(PLACEHOLDER).stdout,
        "fake-dev-word",
    );
}

#[test(on = CONFINING_TIERS)]
fn a_task_that_reads_dotenv_gets_the_variables_that_override_it(tier: Tier) {
    let mut world = tier.world();
    world
        .write(".gitignore", ".env\n")
        .write("Makefile", "test:\n\t@echo $$DATABASE_URL $$CACHE_URL\n")
        .commit();
    world.write(".env", DOTENV);
    world
        .set("DATABASE_URL", "postgres://app:fake-test-word@db/test")
        .set("CACHE_URL", "redis://:fake-word@cache/2");
    let expected = format!("postgres://app:fake-test-word@db/test redis://:{PLACEHOLDER}@cache/2");
    world.run(&["run", "test"]).code(0).out(&expected);
}

#[test(on = CONFINING_TIERS)]
fn a_failure_names_what_was_withheld_where_that_can_be_the_cause(tier: Tier) {
    let model = Model::new([
        exec("sh check.sh"),
        exec("grep -c absent check.sh"),
        exec("echo readonly database; sh check.sh"),
        say("Done."),
    ]);
    let mut world = tier.world().with_model(&model);
    world
        .write("check.sh", "case $SHOP_TOKEN in fake*) ;; *) exit 3;; esac\n")
        .commit();
    world
        .set("SHOP_TOKEN", "fake-shop-word")
        .set("OTHER_TOKEN", "fake-other-word");
    let notice = "Withheld from this run: SHOP_TOKEN had a placeholder. A task gets what its `secrets`";
    world.run(&["go"]).err(notice);
    assert_has(&model.results()[0], notice);
    assert_lacks(&model.results()[1], "Withheld");
    assert_lacks(&model.results()[2], "Withheld");
}

#[test(on = READ_ONLY)]
fn without_mounts_a_failure_says_that_dotenv_was_unreadable(tier: Tier) {
    let world = tier.world();
    world
        .write("start.sh", "cat .env >/dev/null 2>&1\n")
        .commit()
        .write(".env", DOTENV);
    world
        .sh("sh start.sh", &[])
        .code(1)
        .err(".env could not be read. The repository's own tasks read .env files.");
    let model = Model::new([
        call(
            "exec",
            json!({"program": "sh", "args": ["start.sh"], "background": true}),
        ),
        say("No."),
    ]);
    let world = world.with_model(&model);
    world.run(&["go"]);
    world.run(&["jobs", "logs", "-f"]).out(".env could not be read");
}

#[test(on = REHEARSAL)]
fn a_stand_in_is_never_kept_as_the_real_file(tier: Tier) {
    let world = tier.world();
    world
        .write("notes", "one\n")
        .commit()
        .write(".env", DOTENV)
        .write("notes", "two\n");
    world
        .sh("git status --short; ! git check-ignore .env", &[])
        .code(0)
        .out("?? .env");
    world
        .sh("git add -A && git commit -qm notes", &["--yes"])
        .code(0)
        .err("Git left out .env");
    world
        .sh("git add -f .env && git commit -qm more", &["--yes"])
        .code(1)
        .err("Nothing of this run is kept");
    assert_eq!(world.git(&["ls-tree", "--name-only", "HEAD"]).trim(), "notes");
    world.sh("mv .env backup", &["--yes"]).err("Not kept: backup");
    world
        .sh("sed -i s/3000/4000/ .env", &["--yes"])
        .err("Left as it is: .env");
    world
        .sh("grep URL .env > urls", &["--yes"])
        .err("stands where a secret would in urls");
    assert_eq!(world.read(".env"), DOTENV);
    assert!(!world.has("backup"));
    assert_lacks(&world.read(".git/info/exclude"), ".env");
}

#[test(on = REHEARSAL)]
fn a_placeholder_is_noticed_deep_in_build_output_and_in_a_commit(tier: Tier) {
    let world = tier.world();
    world
        .write(".gitignore", ".env\n.next/\n")
        .commit()
        .write(".env", DOTENV);
    let build = "mkdir -p .next/a/b/c; grep URL .env > .next/a/b/c/page.js";
    world
        .sh(build, &["--yes"])
        .err("stands where a secret would in .next/a/b/c/page.js");
    let commit = "grep URL .env > urls; git add urls; git commit -qm urls; rm urls";
    world
        .sh(commit, &["--yes"])
        .err("stands where a secret would in what this run put into git");
}
