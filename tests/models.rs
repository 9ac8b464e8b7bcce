//! Choosing a model, reaching it, and what its failures look like.

use crate::support::*;

#[test]
fn the_model_comes_from_the_flag_the_variable_the_config_or_the_key() {
    let model = Model::new([say("a"), say("b"), say("c"), say("d")]);
    let mut world = World::new();
    world.run(&["hello"]).err("Model: builtin");
    world.use_model(&model);
    world.run(&["hello"]).code(0).err("Model: anthropic/claude-haiku-4-5");
    let config = format!(
        "model = 'gateway/org/big'\n[providers.gateway]\nprotocol = 'chat'\nbase_url = '{}/api/'\n\
         key_variable = 'GATE'\n",
        model.url
    );
    world.write(world.state.join("config.toml"), config);
    world.run(&["hello"]).code(2).err("Set GATE");
    world.set("GATE", "fake-gateway-key").run(&["hello"]).code(0);
    world.set("DEVHELP_MODEL", "local/variable").run(&["hello"]).code(0);
    world
        .set("ANTHROPIC_BASE_URL", format!("{}/v1/", model.url))
        .run(&["--model", "anthropic/flag", "hello"])
        .code(0);

    let requests = model.requests();
    let seen: Vec<_> = requests
        .iter()
        .map(|request| (request.path.as_str(), request.body["model"].as_str().unwrap()))
        .collect();
    let expected = [
        ("/v1/messages", "claude-haiku-4-5"),
        ("/api/chat/completions", "org/big"),
        ("/v1/chat/completions", "variable"),
        ("/v1/messages", "flag"),
    ];
    assert_eq!(seen, expected);
    assert_eq!(requests[0].headers["x-api-key"], Model::KEY);
    assert_eq!(requests[1].headers["authorization"], "Bearer fake-gateway-key");
    assert!(!requests[0].headers.contains_key("authorization") && !requests[2].headers.contains_key("authorization"));
    assert_lacks(&world.stored_text(), Model::KEY);
}

#[test]
fn a_bad_model_or_config_says_what_to_do() {
    let world = World::new();
    world.run(&["--model", "haiku", "hello"]).code(2).err("PROVIDER/ID");
    world
        .run(&["--model", "nowhere/x", "hello"])
        .code(2)
        .err("no provider `nowhere`");
    world
        .run(&["--model", "anthropic/x", "hello"])
        .code(2)
        .err("Set ANTHROPIC_API_KEY");
    world
        .write(world.state.join("config.toml"), "\nmodle = 'x'\n")
        .run(&["hello"])
        .code(2)
        .err("config.toml:2: unknown field `modle`");
    assert!(world.list(&["sessions"]).is_empty());
}

#[test]
fn a_passing_fault_is_retried_and_a_broken_call_never_runs() {
    for name in Model::ONE_PER_PROTOCOL {
        let overloaded = Reply::http_error(
            529,
            json!({"error": {"type": "overloaded_error", "message": "Overloaded"}}),
        );
        let model = Model::new([overloaded, task("hello", &[]).disconnecting(), say("Hello.")]);
        let world = World::new().on_ask_tier().with_model(&model);
        world.write("Makefile", "hello:\n\ttouch ran\n");
        world
            .run(&["--model", name, "--allow", "hello", "go"])
            .code(0)
            .out("Hello.")
            .err("Overloaded. Trying again")
            .err("(2 of 2)");
        assert!(!world.has("ran"));
    }
}

#[test]
fn a_lasting_fault_is_one_line_and_the_session_goes_on() {
    let cases = [
        (
            401,
            json!({"error": {"message": format!("bad key {}", Model::KEY)}}),
            "bad key [secret]. Check the key in ANTHROPIC_API_KEY",
        ),
        (
            429,
            json!({"error": {"type": "insufficient_quota", "message": "No credit"}}),
            "No credit. Add credit",
        ),
        (
            404,
            json!({"detail": "no such model"}),
            "no such model. Check the model's id",
        ),
    ];
    for (status, body, line) in cases {
        let model = Model::new([Reply::http_error(status, body), say("Back.")]);
        let world = World::new().with_model(&model);
        world.run(&["hello"]).code(1).err(line);
        world
            .run(&["--continue", "--model", "local/other", "again"])
            .code(0)
            .out("Back.");
    }
}
