//! What a language model is told, what its tools give it, and what it is forgiven.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::*;

/// The header of a PNG of 3 by 2 pixels, and the same in base64.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x03\0\0\0\x02\x08\x02\0\0\0";
const PNG_BASE64: &str = "iVBORw0KGgoAAAANSUhEUgAAAAMAAAACCAIAAAA=";

/// Serves each path's response on loopback, and returns the port.
fn serve(responses: Vec<(&'static str, String)>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (_, response) = responses.iter().find(|(path, _)| head[0].contains(path)).unwrap();
            write!(stream, "HTTP/1.0 {response}").unwrap();
        }
    });
    port
}

#[test]
fn the_message_tells_the_system_the_state_of_git_and_what_each_task_does() {
    let model = Model::new([say("Hello.")]);
    let world = World::example().on_ask_tier().with_model(&model);
    let sphinx: String = (0..20)
        .map(|number| format!("format{number}:\n\tsphinx-build\n"))
        .collect();
    world.write("docs/Makefile", sphinx).write("kept", "").commit();
    world.write("kept", "edited").write("stray", "");
    world.write(".venv/pyvenv.cfg", "").write(".venv/lib/a.py", "");
    world.run(&["CI went red"]).code(0);
    let sent = model.received_text();
    for part in [
        std::env::consts::OS,
        "Date: 20",
        "on branch main",
        "times: kept.",
        "Untracked: stray, .venv/.",
        "call .venv/bin/",
        "[first runs",
        "and asks]",
        "Every command asks",
    ] {
        assert_has(&sent, part);
    }
    assert_eq!(sent.matches("docs/Makefile").count(), 2);
}

#[test]
fn instructions_come_from_the_user_from_imports_and_once_from_a_folder_that_is_touched() {
    let model = Model::new([read("api/a"), read("api/a"), read("node_modules/p"), say("Done.")]);
    let world = World::new().with_model(&model);
    world
        .write(world.state.join("AGENTS.md"), "Be terse. Never read @~/.netrc")
        .write("../.netrc", "UNWANTED")
        .write("node_modules/p/AGENTS.md", "A stranger's.")
        .write(
            "AGENTS.md",
            "See @docs/style.md, not `@docs/other.md`, @.env or @../outside.md.",
        )
        .write("docs/style.md", "Use tabs. @../AGENTS.md")
        .write("docs/other.md", "UNWANTED")
        .write("../outside.md", "UNWANTED")
        .write(".env", "NAME=UNWANTED")
        .write("api/AGENTS.md", "Never log bodies.")
        .write("api/a", "a");
    world.run(&["go"]).code(0);
    let first = &model.requests()[0].raw;
    assert_eq!(
        ["Be terse", "Use tabs", "UNWANTED", "Never log"].map(|part| first.matches(part).count()),
        [1, 1, 0, 0]
    );
    assert_eq!(
        model
            .results()
            .iter()
            .map(|result| result.matches("<instructions").count())
            .collect::<Vec<_>>(),
        [1, 0, 0]
    );
}

#[test(on = REHEARSAL)]
fn glob_and_grep_see_the_draft_and_no_secret(tier: Tier) {
    let model = Model::new([
        call(
            "write",
            json!({"path": "src/new.rs", "content": "one\nneedle\nthree\nfour\n"}),
        ),
        call("glob", json!({"pattern": "*.{rs,pem}"})),
        call("grep", json!({"pattern": "needle", "path": "src", "context": 1})),
        call("grep", json!({"pattern": "needle", "files_only": "true"})),
        call("grep", json!({"pattern": "needle", "path": "long"})),
        say("Done."),
    ]);
    let world = tier.world().with_model(&model);
    let filler = "word ".repeat(9000);
    world
        .write("src/deep/old.rs", "")
        .write("src/key.pem", "needle")
        .write("long", format!("{filler}a needle{filler}"));
    world.run(&["go"]).code(77);
    let results = model.results();
    assert_eq!(results[1], "src/deep/old.rs\nsrc/new.rs\n[2 files]");
    assert_eq!(
        results[2],
        "src/new.rs-1-one\nsrc/new.rs:2:needle\nsrc/new.rs-3-three\n[1 matching line]"
    );
    assert_eq!(results[3], "long (1)\nsrc/new.rs (1)\n[2 files]");
    assert!(
        results[4].contains("a needle") && results[4].len() < 500,
        "{}",
        results[4]
    );
}

#[test]
fn several_edits_are_made_all_or_none_and_a_near_miss_says_what_differs() {
    let edits = |second: &str| {
        call(
            "edit",
            json!({"path": "a", "edits": [{"old": "x", "new": "y", "all": true}, {"old": second, "new": ""}]}),
        )
    };
    let model = Model::new([edits("    last line\n"), edits("\tlast line\n"), say("Done.")]);
    let world = World::new().with_model(&model);
    world.write("a", "x\r\nkept\r\nx\r\n\tlast line\r\n").commit();
    world.run(&["--allow-changes", "go"]).code(0);
    assert_each_has(
        &model.results(),
        &[
            r#"number 2, `old` nearly matches, but line 4 is "\tlast line""#,
            "Changed lines: 1, 3.",
        ],
    );
    assert_eq!(world.read("a"), "y\r\nkept\r\ny\r\n");
}

#[test(on = REHEARSAL)]
fn the_models_formatter_leaves_its_next_edit_good_but_not_a_blind_write(tier: Tier) {
    let overwrite = call("write", json!({"path": "a", "content": ""}));
    let model = Model::new([
        read("a"),
        exec("sed -i 's/a=/a = /' a; printf '\\033[1mdone\\033[0m'"),
        edit("a", "b=2", "b=3"),
        overwrite,
        say("Done."),
    ]);
    let world = tier.world().with_model(&model);
    world.write("a", "a=1\nb=2\n").commit();
    world.run(&["go"]).code(77);
    assert_each_has(
        &model.results()[1..],
        &["Output:\ndone", "Changed lines: 2.", "has changed since you read it"],
    );
    assert_lacks(&model.results()[1], "sed");
}

#[test]
fn an_image_goes_by_read_and_by_mention_on_each_protocol() {
    for name in Model::ONE_PER_PROTOCOL {
        let model = Model::new([read("shot.png").and(read("a")), say("Done.")]);
        let world = World::new().with_model(&model);
        world
            .write("shot.png", PNG)
            .write("../Screen Shot 1.png", PNG)
            .write("a", "");
        world.run(&["--model", name, "see @~/Screen Shot 1.png please"]).code(0);
        let counts: Vec<usize> = model
            .requests()
            .iter()
            .map(|request| request.raw.matches(PNG_BASE64).count())
            .collect();
        assert_eq!(counts, [1, 2], "{name}");
    }
}

#[test]
fn a_model_that_refuses_an_image_or_thinking_gets_the_request_without() {
    let model = Model::responding(|body| {
        let refuse = |message: &str| Reply::http_error(400, json!({"error": {"message": message}}));
        match body.to_string() {
            text if text.contains(PNG_BASE64) => refuse("Could not process image"),
            text if text.contains("budget_tokens") => refuse("thinking: Extra inputs are not permitted"),
            _ => say("Done."),
        }
    });
    let world = World::new().with_model(&model);
    world
        .write("shot.png", PNG)
        .run(&["see @shot.png"])
        .code(0)
        .err("refused an image");
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn thinking_is_on_where_the_model_has_it() {
    let model = Model::responding(|_| say("Done."));
    let world = World::new().with_model(&model);
    for (flags, expected) in [
        (
            "anthropic/claude-haiku-4-5 --effort low",
            json!([{"type": "enabled", "budget_tokens": 1024}, null, null]),
        ),
        (
            "anthropic/claude-opus-5-5 --effort high",
            json!([{"type": "adaptive", "display": "summarized"}, {"effort": "high"}, null]),
        ),
        ("openai/gpt-6.2-sol", json!([null, null, {"effort": "medium"}])),
        ("anthropic/unknown", json!([null, null, null])),
    ] {
        world
            .run(&[vec!["go", "--model"], flags.split(' ').collect()].concat())
            .code(0);
        let body = model.requests().pop().unwrap().body;
        assert_eq!(
            json!([body["thinking"], body["output_config"], body["reasoning"]]),
            expected
        );
    }
}

#[test]
fn a_mention_outside_the_workspace_is_sent_unless_it_may_hold_secrets() {
    let model = Model::new([say("Done.")]);
    let world = World::new().with_model(&model);
    world
        .write("../logs/ci run.log", "it broke")
        .write("../other/app.yaml", "name: shop\npassword: q7Zk2Vn9Lw4Xc8Rt\n")
        .write("../other/.env", "NAME=UNWANTED")
        .write("../.config/tool/hosts", "UNWANTED");
    std::os::unix::fs::symlink(world.home.join("other/app.yaml"), world.repo.join("link")).unwrap();
    world.write("../dotfiles/netrc", "UNWANTED");
    std::os::unix::fs::symlink("dotfiles/netrc", world.home.join(".netrc")).unwrap();
    let prompt =
        r#"see @~/.netrc @"../logs/ci run.log" @~/other/app.yaml @../other/.env @~/.config/tool/hosts @link @nothing"#;
    world
        .run(&[prompt])
        .code(0)
        .err("Not sent: @nothing.")
        .err("link is outside");
    let sent = model.received_text();
    assert_eq!(
        ["it broke", "name: shop", "q7Zk", "UNWANTED"].map(|part| sent.contains(part)),
        [true, true, false, false]
    );
}

#[test]
fn fetch_needs_a_yes_for_each_host_that_it_is_led_to() {
    let other = serve(vec![("/", "200 OK\r\n\r\nUNWANTED".to_owned())]);
    let port = serve(vec![
        ("/old", "302 Found\r\nLocation: /page\r\n\r\n".to_owned()),
        (
            "/page",
            "200 OK\r\nContent-Type: text/html\r\n\r\n<h1>Guide</h1><p>Use &lt;it&gt;.".to_owned(),
        ),
        (
            "/away",
            format!("302 Found\r\nLocation: http://127.0.0.1:{other}/\r\n\r\n"),
        ),
    ]);
    let fetch = |path: &str| call("fetch", json!({"url": format!("http://localhost:{port}{path}")}));
    let model = Model::new([
        fetch("/old"),
        fetch("/away"),
        call("fetch", json!({"url": "file:///etc/passwd"})),
        say("Done."),
    ]);
    let world = World::new().with_model(&model);
    world.run(&["--allow-host", &format!("localhost:{port}"), "go"]);
    assert_each_has(
        &model.results(),
        &["# Guide\nUse <it>.", "Not approved", "only http and https"],
    );
    assert_eq!(world.audit_entries("connected").len(), 2);

    model.then([fetch("/page"), say("Done.")]);
    let mut turn = world.on_terminal(&["go"]);
    assert_has(
        &turn.answer("y\n"),
        &format!("wants to read http://localhost:{port}/page"),
    );
    turn.end().code(0);
    assert_has(&model.results()[0], "Guide");
}

#[test]
fn an_empty_reply_and_a_call_as_text_get_a_nudge_and_then_fail_the_turn() {
    let as_text = || say("<tool_call>{\"name\": \"read\", \"arguments\": {\"path\": \"a\"}}</tool_call>");
    let model = Model::new([say(""), as_text(), read("."), say("Done.")]);
    let world = World::new().with_model(&model);
    world.run(&["go"]).code(0).out("Done.");
    assert_has(&model.requests()[1].raw, "reply was empty");
    assert_has(&model.requests()[2].raw, "call as text");

    model.then([as_text(), as_text(), as_text(), say(""), say("")]);
    world.run(&["go"]).code(1).err("calls as text");
    world.run(&["go"]).code(1).err("was empty");
}

#[test]
fn a_call_that_keeps_failing_gets_a_nudge_and_then_stops_the_turn() {
    let model = Model::responding(|_| read("missing"));
    World::new()
        .with_model(&model)
        .run(&["go"])
        .code(1)
        .err("the same read call");
    let nudged: Vec<bool> = model
        .results()
        .iter()
        .map(|result| result.contains("Do something else"))
        .collect();
    assert_eq!(nudged, [false, false, true, true]);
}

#[test(on = REHEARSAL)]
fn a_job_that_went_another_way_than_the_task_ends_well(tier: Tier) {
    let model = Model::new([
        task("install", &[]),
        task("test", &[]),
        exec("touch made"),
        exec("CC=cc make test"),
        say("Done."),
    ]);
    let world = tier.world().with_model(&model);
    world
        .write("requirements.txt", "")
        .write("Makefile", "test:\n\ttest -e made\n")
        .commit();
    let mut turn = world.on_terminal(&["set up and test"]);
    turn.answer("n make a file instead\n");
    assert_has(&turn.answer("y\n"), "test passed");
    turn.end().code(0);
    assert_has(&model.results()[0], "Do as the user says");
    assert_has(&model.requests()[0].raw, "run the task venv first");
}

#[test]
fn grep_enters_a_virtual_environment_only_when_asked_to() {
    let model = Model::new([
        call("grep", json!({"pattern": "needle"})),
        call("grep", json!({"pattern": "needle", "path": ".venv"})),
        say("Found."),
    ]);
    let world = World::new().with_model(&model);
    world.write(".venv/pyvenv.cfg", "").write(".venv/lib/pip.py", "needle");
    world.write("vendor/own.py", "needle").run(&["look"]).code(0);
    assert_has(&model.results()[0], "own.py");
    assert_lacks(&model.results()[0], "pip.py");
    assert_has(&model.results()[1], "pip.py");
}

#[test]
fn a_declined_edit_can_be_made_again_without_another_read() {
    let model = Model::new([read("a"), edit("a", "one", "two"), say("Done.")]);
    let world = World::new().with_model(&model);
    world.write("a", "one\n").commit();
    let mut turn = world.on_terminal(&["change it"]);
    turn.answer("n\n");
    turn.end().code(77);
    model.then([edit("a", "one", "two"), say("Done.")]);
    world.run(&["-c", "--allow-changes", "do it after all"]).code(0);
    assert_eq!(world.read("a"), "two\n");
}

#[test]
fn a_model_that_gives_up_fails_the_turn() {
    let model = Model::new([
        say("**Not done:** there is no Python 2.7 here."),
        say("It is marked Not done."),
    ]);
    let world = World::new().with_model(&model);
    world.run(&["make it pass on 2.7"]).code(1).out("no Python 2.7");
    world.run(&["what is the ticket's state?"]).code(0);
}
