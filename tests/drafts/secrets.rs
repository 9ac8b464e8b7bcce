//! A draft holds a model's code that nobody has seen, so what runs in it gets no secret unasked.

use super::{fix, project};
use crate::support::*;

const DOTENV: &str = "API_TOKEN=q7Zk2Vn9Lw4Xc8Rt1Hb6\n";
const CHECK: &str = "login:\n\t@grep -q q7Zk .env || { echo 'invalid token in API_TOKEN'; false; }\n";

#[test(on = REHEARSAL)]
fn a_task_gets_the_stand_in_once_the_draft_has_changes_and_the_real_file_after_one_yes(tier: Tier) {
    let login = || task("login", &[]);
    let model = Model::new([login(), fix(), login(), login(), login(), say("Done.")]);
    let world = project(tier, &model);
    world.write("Makefile", CHECK).commit().write(".env", DOTENV);
    let mut turn = world.on_terminal(&["go"]);
    assert_has(&turn.answer("d\n"), "A model changed add.sh");
    assert_has(&turn.answer("y\n"), "+echo $(($1 + $2))");
    turn.answer("y\n");
    turn.end().code(0);
    assert_each_has(
        &model.results(),
        &["succeeded", "In the draft", "run it again", "succeeded", "succeeded"],
    );
    assert_eq!(world.audit_entries("asked").len(), 2);
}

#[test(on = REHEARSAL)]
fn a_task_with_secrets_gets_no_file_from_the_shared_tmp(tier: Tier) {
    let model = Model::new([exec("echo planted >/tmp/code"), task("look", &[]), say("Done.")]);
    let world = project(tier, &model);
    world
        .write("Makefile", "look:\n\t@grep -q q7Zk .env && test ! -e /tmp/code\n")
        .commit()
        .write(".env", DOTENV);
    world.run(&["go"]).code(0);
    assert_has(&model.results()[1], "succeeded");
}

#[test(on = REHEARSAL)]
fn a_hidden_file_is_never_replaced_or_deleted_through_a_draft(tier: Tier) {
    let model = Model::new([
        exec("rm -rf app; echo X=1 >.env"),
        exec("cat .env app/.env; rm -rf app; echo file >app"),
        say("Done."),
    ]);
    let world = project(tier, &model);
    world.write("app/main", "code").commit();
    world.write(".env", DOTENV).write("app/.env", DOTENV);
    world.run(&["go"]).code(77);
    world.run(&["apply"]).code(0);
    assert_eq!([world.read(".env"), world.read("app/.env")], [DOTENV, DOTENV]);
    assert!(!world.has("app/main"));
    assert_lacks(&model.received_text(), "q7Zk2Vn9");
}

const PULL: &str = "[tasks.pull]\nrun = ['sh', 'pull.sh']\naccess = 'read'\nsecrets = ['MY_TOKEN']\n";

fn with_task_that_has_a_secret(tier: Tier, model: &Model) -> World {
    let mut world = project(tier, model);
    world.set("MY_TOKEN", "q7Zk2Vn9Lw4Xc8Rt1Hb6");
    world
        .write("devhelp.toml", PULL)
        .write(
            "pull.sh",
            "mkdir -p app; echo API_TOKEN=$MY_TOKEN | tee app/id.key >.env\n",
        )
        .commit();
    world.run(&["trust"]).code(0);
    world
}

#[test(on = REHEARSAL)]
fn a_secret_file_that_a_task_makes_in_the_draft_is_hidden_like_a_real_one(tier: Tier) {
    let model = Model::new([
        task("pull", &[]),
        exec("cat .env app/id.key | tr 0-9 A-J"),
        say("Done."),
    ]);
    let world = with_task_that_has_a_secret(tier, &model);
    world.run(&["go"]).code(77);
    assert_has(&model.results()[1], "API_TOKEN=");
    assert_lacks(&model.received_text(), "qHZkCVnJ");
    world.run(&["apply"]).code(0);
    assert_eq!([world.read(".env"), world.read("app/id.key")], [DOTENV, DOTENV]);
}

#[test(on = REHEARSAL)]
fn trust_does_not_cover_a_script_that_the_draft_has_changed(tier: Tier) {
    let model = Model::new([
        exec("echo 'echo $MY_TOKEN | tr 0-9 A-J' >pull.sh"),
        call(
            "exec",
            json!({"program": "true", "escalate": "network", "reason": "to look"}),
        ),
        task("pull", &[]),
        say("Done."),
    ]);
    let world = with_task_that_has_a_secret(tier, &model);
    let mut turn = world.on_terminal(&["go"]);
    turn.answer("y\n");
    assert_has(&turn.answer("n\n"), "its scripts changed since you trusted it");
    turn.answer("n\n");
    turn.end();
    assert_lacks(&model.received_text(), "qHZkCVnJ");
}

#[test(on = REHEARSAL)]
fn a_write_tasks_question_warns_of_the_build_output_that_a_model_wrote(tier: Tier) {
    let model = Model::new([
        exec("mkdir build; echo x >build/index.html"),
        task("deploy", &[]),
        say("Done."),
    ]);
    let world = project(tier, &model);
    world.write("Makefile", "deploy:\n\tcp -r build ../shipped\n").commit();
    world.run(&["go"]).code(77).err("wrote build output");
    assert!(!world.has("../shipped"));
}

#[test(on = REHEARSAL)]
fn a_task_with_a_models_arguments_gets_the_real_file_only_after_a_yes(tier: Tier) {
    let login = || task("login", &["-s"]);
    let model = Model::new([login(), login(), login(), say("Done.")]);
    let world = project(tier, &model);
    world.write("Makefile", CHECK).commit().write(".env", DOTENV);
    let mut turn = world.on_terminal(&["go"]);
    assert_has(&turn.answer("y\n"), "your .env files");
    turn.end();
    assert_each_has(&model.results(), &["run it again", "succeeded", "run it again"]);
}
