//! Servers that refuse some part of a request, each by the rule of a real one.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use crate::support::*;

fn refuse(status: u16, message: &str) -> Reply {
    Reply::http_error(status, json!({"error": {"message": message}}))
}

/// The reply of a model that reads one file and then finishes.
fn read_then_finish(body: &Value) -> Reply {
    if results_in(body).is_empty() {
        read("notes.txt")
    } else {
        say("Done.")
    }
}

fn world_with_provider(provider: &str, model: &Model) -> World {
    let mut world = World::new().with_model(model);
    world.set("KEY", Model::KEY).write("notes.txt", "a note\n");
    world.configure(&format!(
        "[providers.{provider}]\nbase_url = '{}'\nkey_variable = 'KEY'\n",
        model.url
    ));
    world
}

fn replies_in(body: &Value) -> impl Iterator<Item = &Value> {
    body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|message| message["role"] == "assistant")
}

#[test]
fn a_model_that_does_not_reason_is_not_asked_for_its_reasoning() {
    for (name, refused) in [("openai/gpt-4.1", 0), ("openai/our-deployment", 1)] {
        let model = Model::responding(|body| match body.get("include") {
            Some(_) => refuse(400, "Encrypted content is not supported with this model."),
            None => read_then_finish(body),
        });
        let world = world_with_provider("openai", &model);
        world.run(&["--model", name, "go"]).code(0).out("Done.");
        assert_eq!(model.requests().len(), 2 + refused);
        world.run(&["doctor", "--model", name]).code(0).out("ok  key: accepted");
    }
}

#[test]
fn a_refused_extra_is_left_out_for_the_rest_of_the_turn() {
    let cases = [
        (
            "local/m",
            "stream_options",
            "Unrecognized request argument supplied: stream_options",
        ),
        (
            "local/m",
            "max_tokens",
            "'max_tokens' is not supported here. Use 'max_completion_tokens' instead.",
        ),
        ("openai/m", "prompt_cache_key", "Unknown parameter: 'prompt_cache_key'."),
        ("openai/m", "include", "Unsupported value 'reasoning.encrypted_content'"),
        (
            "vercel/v/m",
            "providerOptions",
            "providerOptions: Extra inputs are not permitted",
        ),
        (
            "openrouter/~anthropic/m",
            "cache_control",
            "Unknown name \"cache_control\"",
        ),
    ];
    for (name, field, message) in cases {
        let model = Model::responding(move |body| {
            if body.get(field).is_some() {
                refuse(400, message)
            } else {
                read_then_finish(body)
            }
        });
        world_with_provider(name.split('/').next().unwrap(), &model)
            .run(&["--model", name, "go"])
            .code(0)
            .out("Done.");
        assert_eq!(model.requests().len(), 3, "{field}");
    }
}

#[test]
fn a_refusal_that_no_change_mends_is_reported() {
    let model = Model::responding(|_| refuse(400, "stream_options, include and max_tokens are all wrong"));
    world_with_provider("local", &model)
        .run(&["--model", "local/m", "go"])
        .code(1)
        .err("are all wrong");
    assert_eq!(model.requests().len(), 6);
}

#[test]
fn the_output_cap_is_lowered_until_it_fits() {
    let by_window = "'max_tokens' is too large. This model's maximum context length is 16384 tokens";
    let by_range = "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]";
    for (message, counts_input, limit, kept) in [(by_window, true, 16_384, "8,192"), (by_range, false, 4096, "4,096")] {
        let model = Model::responding(move |body| {
            let input = if counts_input {
                body.to_string().len() as u64 / 4
            } else {
                0
            };
            if input + body["max_tokens"].as_u64().unwrap() > limit {
                refuse(400, message)
            } else {
                read_then_finish(body)
            }
        });
        let ended = world_with_provider("local", &model)
            .run(&["--model", "local/m", "go"])
            .code(0)
            .out("Done.");
        assert_eq!(
            ended.stderr.matches(&format!("end at {kept} tokens")).count(),
            1,
            "{}",
            ended.stderr
        );
    }
    let model = Model::responding(move |_| refuse(400, by_window));
    world_with_provider("local", &model)
        .run(&["--model", "local/m", "go"])
        .code(1)
        .err("`context_tokens`");
}

#[test]
fn a_request_that_is_too_large_is_shortened_whoever_says_so() {
    let over_rate = json!({"error": {"message": "Request too large for model `m`", "code": "rate_limit_exceeded"}});
    let from_a_proxy = json!("<html>413</html>");
    for (provider, status, error) in [
        ("groq", 413, over_rate.clone()),
        ("openai", 429, over_rate),
        ("local", 413, from_a_proxy),
    ] {
        let model = Model::responding(move |body| {
            if body.to_string().len() > 20_000 {
                Reply::http_error(status, error.clone())
            } else {
                read_then_finish(body)
            }
        });
        let world = world_with_provider(provider, &model);
        world.write(
            "notes.txt",
            "a line of fifty letters or so, again and again\n".repeat(500),
        );
        world
            .run(&["--model", &format!("{provider}/m"), "go"])
            .code(0)
            .out("Done.")
            .err("kB of history is now");
        // Groq counts the output limit against the rate limit, so no request may set one.
        assert!(provider != "groq" || !model.received_text().contains("max_completion_tokens"));
    }
}

#[test]
fn deepseek_gets_reasoning_content_that_is_not_empty_also_behind_a_gateway() {
    for (provider, refused) in [("deepseek", 0), ("local", 1)] {
        let model = Model::responding(|body| {
            if replies_in(body).any(|reply| reply["reasoning_content"].as_str().is_none_or(str::is_empty)) {
                return refuse(
                    400,
                    "The `reasoning_content` in the thinking mode must be passed back to the API.",
                );
            }
            read_then_finish(body)
        });
        world_with_provider(provider, &model)
            .run(&["--model", &format!("{provider}/m"), "go"])
            .code(0)
            .out("Done.");
        assert_eq!(model.requests().len(), 2 + refused);
    }
}

#[test]
fn reasoning_is_left_out_for_a_model_of_the_same_vendor_that_takes_none() {
    for (provider, message) in [
        ("mistral", "Reasoning input is not enabled for this model"),
        ("groq", "reasoning is not supported with this model"),
    ] {
        let model = Model::responding(move |body| match body["model"].as_str() {
            Some("thinker") => say("Thought.").thinking(),
            _ if body.to_string().contains("pondered") => refuse(400, message),
            _ => say("Done."),
        });
        let world = world_with_provider(provider, &model);
        world.run(&["--model", &format!("{provider}/thinker"), "go"]).code(0);
        world
            .run(&["-c", "--model", &format!("{provider}/plain"), "go on"])
            .code(0)
            .out("Done.")
            .err("left out");
    }
}

#[test]
fn gemini_gets_no_null_content_and_no_object_without_properties() {
    let model = Model::responding(|body| {
        let tools = body["tools"].as_array().unwrap().iter();
        let mut parameters = tools
            .flat_map(|tool| tool["function"]["parameters"]["properties"].as_object())
            .flatten();
        if parameters.any(|(_, schema)| schema["type"] == "object" && schema.get("properties").is_none()) {
            return refuse(
                400,
                "parameters.properties[env].properties: should be non-empty for OBJECT type",
            );
        }
        if replies_in(body).any(|reply| reply.get("content") == Some(&Value::Null)) {
            return refuse(400, "Expected string or list of content parts, got null");
        }
        read_then_finish(body)
    });
    world_with_provider("gemini", &model)
        .run(&["--model", "gemini/m", "go"])
        .code(0)
        .out("Done.");
}

#[test]
fn the_command_that_a_passing_fault_names_goes_on() {
    let model = Model::new([503; 3].map(|status| refuse(status, "Down")));
    let world = World::new().with_model(&model);
    let failed = world.run(&["go"]).code(1);
    let command = failed
        .stderr
        .split('`')
        .find(|part| part.starts_with("devhelp "))
        .unwrap();
    let words = shlex::split(command).unwrap();
    model.then([say("Back.")]);
    world
        .run(&Vec::from_iter(words[1..].iter().map(String::as_str)))
        .code(0)
        .out("Back.");
}

#[test]
fn the_newest_models_have_a_price() {
    let model = Model::responding(|_| say("Done."));
    let world = world_with_provider("gemini", &model);
    for name in [
        "anthropic/claude-sonnet-5-6",
        "anthropic/claude-opus-5-6",
        "gemini/gemini-4-neon",
    ] {
        world.run(&["--model", name, "--max-cost", "1", "go"]).code(0);
    }
}

/// A SOCKS 5 proxy that leads every connection to `server`. Returns its address, and each host that was asked for.
fn socks_proxy(server: String) -> (String, Receiver<Vec<u8>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (host_sender, hosts) = channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            host_sender.send(read_socks_request(&client)).unwrap();
            // The reply means success, with 0.0.0.0:0 as the bound address.
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();

            let upstream = TcpStream::connect(&server).unwrap();
            for (from, to) in [(&client, &upstream), (&upstream, &client)] {
                let mut from = from.try_clone().unwrap();
                let mut to = to.try_clone().unwrap();
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (address, hosts)
}

/// Answers a SOCKS 5 greeting, and returns the host in the request that follows: a name, or an IPv4 address.
fn read_socks_request(mut client: &TcpStream) -> Vec<u8> {
    const NO_AUTHENTICATION: [u8; 2] = [5, 0];
    const ADDRESS_IS_A_NAME: u8 = 3;

    let method_count = read_bytes(client, 2)[1];
    let _methods = read_bytes(client, method_count);
    client.write_all(&NO_AUTHENTICATION).unwrap();

    let address_type = read_bytes(client, 4)[3];
    let host_length = if address_type == ADDRESS_IS_A_NAME {
        read_bytes(client, 1)[0]
    } else {
        4
    };
    let host = read_bytes(client, host_length);
    let _port = read_bytes(client, 2);
    host
}

fn read_bytes(mut stream: &TcpStream, length: u8) -> Vec<u8> {
    let mut bytes = vec![0; length.into()];
    stream.read_exact(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_socks_proxy_is_honoured() {
    let model = Model::responding(|_| say("Done."));
    let (proxy, hosts) = socks_proxy(model.url.replace("http://", ""));
    let mut world = World::new().with_model(&model);
    world
        .set("ALL_PROXY", format!("socks5://{proxy}"))
        .run(&["go"])
        .code(0)
        .out("Done.");
    assert_eq!(hosts.try_recv().unwrap(), [127, 0, 0, 1]);

    world.set("ANTHROPIC_BASE_URL", model.url.replace("127.0.0.1", "localhost"));
    world
        .set("ALL_PROXY", format!("socks5h://{proxy}"))
        .run(&["go"])
        .code(0)
        .out("Done.");
    assert_eq!(hosts.try_recv().unwrap(), b"localhost");
}
