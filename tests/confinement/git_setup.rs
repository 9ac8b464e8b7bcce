//! Confined git has the user's hooks, identity and worktrees.

use std::os::unix::fs::symlink;

use crate::support::*;

/// Runs a script with a yes to whatever it changes.
fn run_approved(world: &World, tier: Tier, script: &str) -> Ended {
    world.sh(
        script,
        if tier.rehearses() {
            &["--yes"]
        } else {
            &["--yes", "--escalate", "write"]
        },
    )
}

#[test(on = CONFINING_TIERS)]
fn the_users_hooks_run_however_git_is_led_to_them(tier: Tier) {
    const COMMIT: &str = "git commit -q --allow-empty -m x";
    let world = tier.world();
    world.write("../dot/check", "#!/bin/sh\necho linked hook >&2; exit 1\n");
    std::fs::create_dir_all(world.repo.join(".git/hooks")).unwrap();
    symlink(world.home.join("dot/check"), world.repo.join(".git/hooks/pre-commit")).unwrap();
    run_approved(&world, tier, COMMIT).code(1).err("linked hook");

    world.write(
        "../.config/git/hooks/commit-msg",
        "#!/bin/sh\necho global hook >&2; exit 1\n",
    );
    world.git(&["config", "--global", "core.hooksPath", "~/.config/git/hooks"]);
    run_approved(&world, tier, COMMIT).code(1).err("global hook");

    world.write("../team/pre-commit", "#!/bin/sh\necho local hook >&2\n");
    world.git(&["config", "core.hooksPath", "~/team"]);
    run_approved(&world, tier, COMMIT).code(0).err("local hook");

    world
        .write("../.ssh/id", "classified")
        .git(&["config", "core.hooksPath", "~/.ssh"]);
    assert_lacks(&world.sh("cat ~/.ssh/id ../.ssh/id", &[]).stdout, "classified");
}

#[test(on = CONFINING_TIERS)]
fn the_identity_follows_conditional_includes_and_gits_variables(tier: Tier) {
    const SHOW: &str = "git config user.email; git config --list | grep -c classified";
    let mut world = tier.world();
    let elsewhere = world.root.join("elsewhere");
    let identity =
        |name: &str| format!("[user]\nemail = {name}\n[remote \"x\"]\nurl = https://me:classified@example.com/x\n");
    let includes = format!(
        "[includeIf \"gitdir:~/repo/\"] path = {}/work\n[includeIf \"gitdir:~/other/\"]\npath = other\n",
        elsewhere.display()
    );
    world
        .write("../.gitconfig", includes)
        .write("../other", identity("other"));
    world
        .write(elsewhere.join("work"), identity("work"))
        .sh(SHOW, &[])
        .out("work\n0\n");

    world
        .write(elsewhere.join("global"), "[include]\npath = more\n")
        .write(elsewhere.join("more"), identity("named"));
    world
        .set("GIT_CONFIG_GLOBAL", elsewhere.join("global"))
        .sh(SHOW, &[])
        .out("named\n0\n");
    world.env.remove("GIT_CONFIG_GLOBAL");

    std::fs::remove_file(world.home.join(".gitconfig")).unwrap();
    world.write(elsewhere.join("git/config"), "[include]\npath = ../more\n");
    world.set("XDG_CONFIG_HOME", &elsewhere).sh(SHOW, &[]).out("named\n0\n");

    world
        .write("../local", "[user]\nemail = local\n")
        .git(&["config", "include.path", "~/local"]);
    world.sh(SHOW, &[]).out("local\n");
}

#[test(on = CONFINING_TIERS)]
fn a_new_repository_gets_the_users_template(tier: Tier) {
    let world = tier.world();
    world.write("../template/description", "from the template\n");
    world.git(&["config", "--global", "init.templateDir", "~/template"]);
    world
        .sh("cd $TMPDIR; git init -q new; cat new/.git/description", &[])
        .code(0)
        .out("from the template");
}

#[test(on = CONFINING_TIERS_ON_NEW_KERNEL)]
fn a_written_message_is_confirmed_and_a_missing_one_is_not_made_up(tier: Tier) {
    let world = tier.world();
    world.write("file", "1\n").commit();
    let confirming = "set -e; git checkout -qb side; echo 2 >file; git commit -qam side; git commit -q --amend
            git checkout -q main; git merge -q --no-ff --edit side; git revert --edit side
            git checkout -qb other main~2; echo 3 >file; git commit -qam other; git rebase side || git add file
            git rebase --continue; git commit -q --allow-empty --squash HEAD; git rebase -i --autosquash side
            git -c core.editor='sed -i 1s/other/chosen/' commit -q --amend; git log -1 --format=%s";
    run_approved(&world, tier, confirming).code(0).out("chosen\n");

    world.write(
        ".git/hooks/prepare-commit-msg",
        "#!/bin/sh\n[ -n \"$2\" ] || echo ch > \"$1\"\n",
    );
    for needs_input in [
        "git commit --allow-empty",
        "git commit --fixup=reword:HEAD",
        "git rebase -i side",
        "git notes add",
        "git -c sequence.editor='sed -i s/^pick/reword/' rebase -i side",
    ] {
        assert_ne!(
            run_approved(&world, tier, needs_input).err("needs an editor").exit_code,
            0
        );
    }
}

#[test(on = CONFINING_TIERS)]
fn live_worktrees_are_never_pruned_and_their_files_stay_hidden(tier: Tier) {
    let mut world = tier.world();
    world.write("file", "").commit();
    for name in ["one", "two", "gone"] {
        world.git(&["worktree", "add", "-q", &format!("../{name}")]);
    }
    std::fs::remove_dir_all(world.home.join("gone")).unwrap();
    world.write("../two/notes", "classified").write("notes", "classified");
    let main = world.git(&["rev-parse", "main"]);
    for from in ["repo", "one"] {
        world.repo = world.home.join(from);
        assert_eq!(
            world.sh("git worktree list", &[]).stdout.matches("prunable").count(),
            usize::from(from == "repo")
        );
        let script = "cat ../two/notes; git -C ../two commit -am emptied; git worktree remove --force ../two
                git -c gc.worktreePruneExpire=now gc -q && git worktree prune";
        assert_lacks(&run_approved(&world, tier, script).code(0).stdout, "classified");
        assert_eq!(world.git(&["-C", "../two", "status", "--short"]), "?? notes\n");
        assert_eq!(world.git(&["worktree", "list"]).lines().count(), 3);
    }
    assert_lacks(
        &run_approved(&world, tier, "cat ../repo/notes; git -C ../repo commit -am emptied").stdout,
        "classified",
    );
    assert_eq!(world.git(&["rev-parse", "main"]), main);
    assert!(!world.has("../repo/.git/index.lock"));
}

#[test(on = REHEARSAL)]
fn the_worktree_of_a_nested_repository_is_never_pruned(tier: Tier) {
    let world = tier.world();
    world.git(&["init", "-q", "inner"]);
    world.git(&["-C", "inner", "commit", "-qm", "start", "--allow-empty"]);
    world.git(&["-C", "inner", "worktree", "add", "-q", "../../elsewhere"]);
    world.sh("git -C inner worktree prune", &["--yes"]).code(0);
    assert_eq!(world.git(&["-C", "../elsewhere", "status", "--short"]), "");
}
