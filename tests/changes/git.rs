//! Changes to a repository, and to work that git does not have yet.

use super::working_project;
use crate::support::*;

#[test(on = REHEARSAL)]
fn a_commit_works_after_a_yes_in_a_linked_worktree_too(tier: Tier) {
    for is_linked in [false, true] {
        let mut world = working_project(tier);
        if is_linked {
            world.git(&["worktree", "add", "-q", "../odd, name: here", "feature"]);
            world.repo = world.home.join("odd, name: here");
        }
        world.write("README.md", "Better\n");
        let mut run = world.sh_on_terminal("git commit -qam 'Improve the text'");
        assert_has(&run.answer("y\n"), "(commit: Improve the text)");
        run.end().code(0);
        assert_eq!(world.git(&["log", "-1", "--format=%an %s"]), "Test Improve the text\n");
        assert_eq!(
            world.git(&["status", "--short", "-uno"]) + &world.git(&["fsck", "--no-dangling"]),
            ""
        );

        world.run(&["undo"]).code(0).out("moves branch");
        assert_eq!(world.git(&["log", "-1", "--format=%s"]), "start\n");
        assert_has(&world.git(&["status", "--short"]), " M README.md");
    }
}

#[test(on = REHEARSAL)]
fn a_change_to_git_is_checked_against_the_branch_that_is_checked_out(tier: Tier) {
    let world = working_project(tier);
    let mut run = world.sh_on_terminal("git branch -D feature");
    run.wait_for("[y/N/d] ");
    world.git(&["switch", "-q", "feature"]);
    assert_has(&run.press("y\n").answer("n\n"), "you changed .git/HEAD meanwhile");
    run.end().code(77);

    world.sh("git branch new", &["--yes"]).code(0);
    world.git(&["switch", "-q", "new"]);
    world.run(&["undo"]).code(77).err(".git/HEAD");
}

#[test(on = REHEARSAL)]
fn branches_past_those_named_are_still_called_deleted(tier: Tier) {
    let world = working_project(tier);
    for number in 0..15 {
        world.git(&["branch", &format!("old{number}")]);
    }
    world
        .sh("git branch -qD old{0..14}; git tag v1", &[])
        .code(77)
        .err("deletes 3 more git references; creates 1");
}

#[test(on = REHEARSAL)]
fn braces_in_gitignore_mean_what_they_do_to_git(tier: Tier) {
    let world = tier.world();
    world
        .write(".gitignore", "*.{log,tmp}\n")
        .sh("touch 'a.{log,tmp}'", &[])
        .code(0);
    world.sh("touch a.log", &[]).code(77);
}

#[test(on = REHEARSAL)]
fn work_is_called_lost_only_when_it_is(tier: Tier) {
    let cases = [
        (
            "printf 'fn pay() {}\\n\\nfn refund(\\n) {\\n}\\n' >src/pay.rs; echo '\"mine\"' >notes.txt",
            None,
        ),
        ("git stash -u", None),
        ("git commit -qam saved; git checkout -q HEAD^ src", None),
        (
            "sed -i s/refund/repay/ src/pay.rs",
            Some("rewrites part of your uncommitted work in src/pay.rs"),
        ),
        (
            "git stash push -q src; git clean -fq",
            Some("discards notes.txt, which you never committed"),
        ),
    ];
    let world = working_project(tier);
    for (script, warning) in cases {
        let stderr = world.sh(script, &[]).code(77).stderr;
        assert_has(&stderr, warning.unwrap_or("src/pay.rs"));
        assert_lacks(&stderr, "discards your uncommitted edits");
        assert_eq!(
            stderr.contains("discards") || stderr.contains("rewrites"),
            warning.is_some(),
            "{stderr}"
        );
    }
}

#[test(on = REHEARSAL)]
fn work_that_came_back_from_a_stash_is_still_the_users(tier: Tier) {
    let world = working_project(tier);
    for script in ["git stash -u", "git stash pop"] {
        world.sh(script, &["--yes"]).code(0);
    }
    for script in ["git show HEAD:src/pay.rs >src/pay.rs", "rm notes.txt"] {
        world.sh(script, &["--allow-changes"]).code(77).err("discards");
    }
}
