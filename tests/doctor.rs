//! `devhelp doctor`.

use crate::support::*;

fn state_of(world: &World, id: &str) -> String {
    let checks: Vec<Value> = serde_json::from_str(&world.run(&["doctor", "--json"]).stdout).unwrap();
    checks.iter().find(|check| check["id"] == id).unwrap()["state"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn it_works_outside_a_repository_and_names_a_lowered_sandbox() {
    let world = World::new().on_ask_tier();
    let ended = world
        .run(&["-C", "..", "doctor"])
        .code(0)
        .out("ok  daemon")
        .out("ok  model: builtin");
    ended
        .out("!   workspace")
        .out("!   sandbox: ask first")
        .out("Unset DEVHELP_SANDBOX_TIER");
}

#[test(on = OVERLAY)]
fn the_highest_tier_is_ok(tier: Tier) {
    assert_eq!(state_of(&tier.world(), "sandbox"), "ok");
}

#[test]
fn it_tries_the_key_and_the_model_on_each_protocol() {
    let model = Model::new([]);
    let world = World::new().with_model(&model);
    for name in Model::ONE_PER_PROTOCOL {
        let refusal = |status| Reply::http_error(status, json!({"error": format!("Not for {}", Model::KEY)}));
        model.then([say("Yes").cut_off(), refusal(401), refusal(404)]);
        world.run(&["doctor", "--model", name]).code(0).out("ok  key: accepted");
        world
            .run(&["doctor", "--model", name])
            .code(1)
            .out("BAD key")
            .out("Not for [secret]. Check the key in");
        world
            .run(&["doctor", "--model", name])
            .code(1)
            .out("BAD model")
            .out("Check the model's id");
    }
    world
        .run(&["doctor", "--model", "groq/m"])
        .code(1)
        .out("Set GROQ_API_KEY");
    assert!(world.list(&["sessions"]).is_empty());
}

#[test]
fn each_broken_file_is_named() {
    let mut world = World::new();
    world
        .write("package.json", "{")
        .run(&["doctor"])
        .code(0)
        .out("!   workspace")
        .out("package.json");
    world
        .write("devhelp.toml", "\n[tasks.x]\nrun = 1\n")
        .run(&["doctor"])
        .code(1)
        .out("devhelp.toml:2");
    world
        .configure("modle = 'x'\n")
        .run(&["doctor"])
        .code(1)
        .out("config.toml:1: unknown field `modle`");
    world.write(world.state.join("service"), r#"["/nowhere/devhelp.socket"]"#);
    world
        .run(&["doctor"])
        .code(1)
        .out("BAD service: cannot read /nowhere/devhelp.socket");
    assert_eq!(
        state_of(world.set("SSL_CERT_FILE", "/nowhere.pem"), "certificates"),
        "fault"
    );
}
