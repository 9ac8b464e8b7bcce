//! The presets and their quirks, a change of model, and the way to the server.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn each_preset_names_its_key_and_speaks_its_dialect() {
    let presets = [
        ("openai/m", "OPENAI_API_KEY", "/responses", "prompt_cache_key"),
        (
            "gemini/m",
            "GEMINI_API_KEY",
            "/chat/completions",
            "skip_thought_signature_validator",
        ),
        (
            "openrouter/anthropic/m",
            "OPENROUTER_API_KEY",
            "/chat/completions",
            "cache_control",
        ),
        (
            "vercel/anthropic/m",
            "AI_GATEWAY_API_KEY",
            "/chat/completions",
            r#""caching":"auto""#,
        ),
        ("groq/m", "GROQ_API_KEY", "/chat/completions", "stream_options"),
        (
            "deepseek/m",
            "DEEPSEEK_API_KEY",
            "/chat/completions",
            r#""reasoning_content":" ""#,
        ),
        (
            "mistral/m",
            "MISTRAL_API_KEY",
            "/chat/completions",
            "The turn ended here",
        ),
    ];
    let model = Model::responding(|_| say("Done."));
    let mut world = World::new();
    world
        .set("ANTHROPIC_BASE_URL", &model.url)
        .set("ANTHROPIC_API_KEY", Model::KEY);
    for (name, variable, path, mark) in presets {
        let provider = name.split('/').next().unwrap();
        world.configure(&format!("providers.{provider}.base_url = '{}'\n", model.url));
        model.then([read(".").thinking()]);
        world.run(&["--max-steps", "1", "begin"]).code(75);
        world
            .run(&["-c", "--model", name, "go on"])
            .code(2)
            .err(&format!("Set {variable}"));
        world
            .set(variable, "fake-key-of-a-preset")
            .run(&["-c", "--model", name, "go on"])
            .code(0);
        let request = model.requests().pop().unwrap();
        assert_eq!(
            (request.path.as_str(), &*request.headers["authorization"]),
            (path, "Bearer fake-key-of-a-preset")
        );
        assert_has(&request.raw, mark);
        assert_lacks(&request.raw, "signed-");
        assert_eq!(request.raw.contains("16384"), provider != "groq");
        assert_eq!(
            request.raw.contains("stream_options"),
            !["openai", "mistral"].contains(&provider)
        );
    }
}

#[test]
fn ollama_takes_a_bare_host_and_its_silent_cut_is_noticed() {
    let model = Model::responding(|_| say("Done."));
    let mut world = World::new();
    world.set("OLLAMA_HOST", model.url.trim_start_matches("http://"));
    assert_lacks(&world.run(&["--model", "ollama/m", "go"]).code(0).stderr, "dropped");
    world
        .run_with_input(&["--model", "ollama/m", "go"], "word ".repeat(9000))
        .code(0)
        .err("OLLAMA_CONTEXT_LENGTH");
    assert_eq!(model.requests()[0].path, "/v1/chat/completions");
}

#[test]
fn a_session_changes_model_and_each_gets_back_its_own_reasoning() {
    let model = Model::new([]);
    let world = World::new().with_model(&model);
    for name in [Model::ONE_PER_PROTOCOL, Model::ONE_PER_PROTOCOL].concat() {
        model.then([read(".").thinking(), say("Done.").thinking()]);
        world.run(&["--session", "s", "--model", name, "go"]).code(0);
    }
    let counts = |index: usize| ["signed-", "sealed"].map(|mark| model.requests()[index].raw.matches(mark).count());
    assert_eq!([7, 9, 11].map(counts), [[3, 0], [0, 0], [0, 3]]);
    assert_has(&model.requests()[11].raw, r#""phase":"final_answer""#);
}

#[test]
fn a_stalled_call_times_out_and_never_runs() {
    for name in Model::ONE_PER_PROTOCOL {
        let (stalled, _releases): (Vec<_>, Vec<_>) = (0..3).map(|_| task("hello", &[]).paused()).unzip();
        let model = Model::new(stalled);
        let world = World::new().on_ask_tier().with_model(&model);
        world
            .write("Makefile", "hello:\n\ttouch ran\n")
            .configure("limits.idle_seconds = 1\n");
        world
            .run(&["--model", name, "--allow", "hello", "go"])
            .code(1)
            .err("(2 of 2)")
            .err("timed out");
        assert!(!world.has("ran"));
    }
}

#[test]
fn ctrl_c_ends_the_wait_for_a_retry() {
    let model = Model::new([Reply::http_error(429, json!({"error": "Slow down"})).retry_after(100)]);
    let world = World::new().with_model(&model);
    let mut turn = world.start(&["go"]);
    turn.wait_for("Trying again in 100.0 s");
    turn.signal(Signal::INT);
    turn.end().code(130);
    assert_eq!(world.list(&["sessions"])[0]["ending"], "interrupted");
}

#[test]
fn a_private_ca_works_once_it_is_named() {
    let (model, ca) = Model::over_tls();
    model.then([say("Trusted.")]);
    let mut world = World::new().with_model(&model);
    world.write("ca.pem", ca).write("other.pem", Model::over_tls().1);
    let [ca, other] = ["ca.pem", "other.pem"].map(|name| world.repo.join(name));
    world
        .set("SSL_CERT_FILE", other)
        .run(&["go"])
        .code(1)
        .err("For a private CA, name its certificate in SSL_CERT_FILE");
    world.set("SSL_CERT_FILE", ca).run(&["go"]).code(0).out("Trusted.");
}

#[test]
fn the_clients_proxy_is_honoured() {
    let model = Model::responding(|_| say("Direct."));
    let proxy = Model::responding(|_| say("Proxied."));
    let mut world = World::new().with_model(&model);
    world.run(&["go"]).code(0).out("Direct.");
    world.set("http_proxy", &proxy.url).run(&["go"]).code(0).out("Proxied.");
    assert_eq!(proxy.requests()[0].path, format!("{}/v1/messages", model.url));
    world
        .set("NO_PROXY", "example.com, 127.0.0.1")
        .run(&["go"])
        .code(0)
        .out("Direct.");
}

#[test]
fn a_gateways_error_keeps_its_cause_and_its_wait() {
    let upstream = json!({"error": {"message": "Provider returned error", "metadata": {"raw": "Tools are off"}}});
    let slow_down = json!([{"error": {"message": "Slow down", "details": [{"retryDelay": "0.2s"}]}}]);
    let model = Model::new([
        Reply::http_error(429, slow_down).retry_after(0),
        Reply::http_error(400, upstream),
    ]);
    let world = World::new().with_model(&model);
    world
        .run(&["--model", "local/m", "go"])
        .code(1)
        .err("Trying again in 0.2 s")
        .err("HTTP 400: Tools are off");
}

#[test]
fn a_key_alone_never_moves_a_local_models_session_to_a_vendor() {
    let model = Model::responding(|_| say("Done."));
    let world = World::new().with_model(&model);
    world.run(&["--model", "local/m", "private"]).code(0);
    world.run(&["-c", "go on"]).code(0).err("Model: local/m");
}
