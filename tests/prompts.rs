//! What a model is told: its size, its instructions and skills, and the files that tune it.

use crate::support::*;

const SKILL: &str =
    "\u{feff}---\r\nname: release\r\ndescription: >\r\n  Cut a release,\r\n  with notes\r\n---\r\nFirst, tag it.\r\n";

#[test]
fn prompts_shows_what_is_sent_and_it_fits_in_9_kb() {
    let model = Model::responding(|_| say("Hello."));
    let world = World::new().with_model(&model);
    // A skill and many tasks bring every tool.
    world.write(".devhelp/skills/a/SKILL.md", "---\ndescription: A\n---\nB");
    world.write("Makefile", "a b c d e f g h i j k l m:\n");
    let shown = world.list(&["prompts", "--for", "hello"]);
    let text = |id: &str| {
        shown.iter().find(|part| part["id"] == id).unwrap()["text"]
            .as_str()
            .unwrap()
    };
    for name in Model::ONE_PER_PROTOCOL {
        world.run(&["--model", name, "hello"]).code(0);
        let length = model.requests().pop().unwrap().raw.len() - text("message").len();
        assert!(length < 9000, "{name} is sent {length} bytes beside the message");
    }
    let sent = &model.requests()[1].body;
    assert_eq!(
        [text("system"), text("message")],
        [0, 1]
            .map(|index| &sent["messages"][index]["content"])
            .map(|text| text.as_str().unwrap())
    );
    assert_eq!(sent["tools"].as_array().unwrap().len(), 14);
    for tool in sent["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]) {
        assert_eq!(
            text(&format!("tool:{}", tool["name"].as_str().unwrap())),
            tool.to_string()
        );
    }
}

#[test]
fn instructions_are_read_from_the_root_down() {
    let world = World::new();
    world
        .write("AGENTS.md", "ROOT")
        .write("CLAUDE.md", "SHADOWED")
        .write("api/CLAUDE.md", "API")
        .write("web/AGENTS.md", "WEB");
    let shown = world
        .run(&["-C", "api", "prompts"])
        .code(0)
        .out("ROOT\n</instructions>\n\n<instructions file=\"api/CLAUDE.md\">\nAPI");
    for part in ["SHADOWED", "WEB", "tool:skill"] {
        assert_lacks(&shown.stdout, part);
    }
}

#[test]
fn a_skill_is_named_in_the_prompt_and_loaded_on_demand() {
    let load = |name: &str| call("skill", json!({"name": name}));
    let model = Model::new([
        load("release")
            .and(load("mine/notes.md"))
            .and(load("mine/../../config.toml"))
            .and(load("x")),
        say("Done."),
    ]);
    let world = World::new().with_model(&model);
    world
        .write(".claude/skills/r/SKILL.md", SKILL)
        .write(".agents/skills/bad/SKILL.md", "No header")
        .configure("");
    world.write(
        world.state.join("skills/mine/SKILL.md"),
        "---\ndescription: My own\n---\nSee notes.md",
    );
    world.write(world.state.join("skills/mine/notes.md"), "The notes.");
    world
        .run(&["go"])
        .code(0)
        .err("Skipped the skill in .agents/skills/bad: SKILL.md must start with");
    assert_has(
        &model.requests()[0].raw,
        r"release: Cut a release, with notes\nmine: My own",
    );
    assert_lacks(&model.requests()[0].raw, "tag it");
    let expected = ["First, tag it.", "The notes.", "is outside", "There are: release, mine"];
    assert_each_has(&model.results(), &expected);
}

#[test]
fn a_users_copies_count_and_are_never_overwritten() {
    let world = World::new();
    let before = world.list(&["prompts"]);
    world.run(&["prompts", "export"]).code(0).out("prompts/system.md");
    let texts = |parts: Vec<Value>| parts.iter().map(|part| part["text"].clone()).collect::<Vec<_>>();
    assert_eq!(texts(world.list(&["prompts"])), texts(before));
    let tools = world.state.join("prompts/tools.toml");
    world.write(
        &tools,
        "[[tools]]\r\nname = 'grep'\r\ndescription = 'Tuned.'\r\n\
        parameters.properties.glob.description = 'Globbed.'\r\n",
    );
    world
        .run(&["prompts", "export"])
        .code(0)
        .out("tools.toml, which was there already");
    world
        .run(&["prompts"])
        .out(r#""name":"grep","description":"Tuned.""#)
        .out("Globbed.")
        .out("tool:read");
    world
        .write(&tools, "[[tools]]\nname = 'gerp'\n")
        .run(&["prompts"])
        .code(2)
        .err("no tool named \"gerp\"");
}

#[test]
fn a_repositorys_prompts_count_only_as_they_were_trusted() {
    let model = Model::responding(|_| say("Hello."));
    let world = World::new().with_model(&model);
    let system = || {
        model.requests().pop().unwrap().body["system"][0]["text"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    world.run(&["prompts", "export", "--project"]).code(0);
    world
        .write(".devhelp/prompts/system.md", "You work at {root}.")
        .run(&["go"])
        .code(0)
        .err("not trusted");
    assert_has(&system(), "You are devhelp");
    world.run(&["trust"]).code(0).out("Trusted the prompts");
    world.run(&["go"]).code(0);
    assert_eq!(system(), format!("You work at {}.\n", world.repo.display()));
    world
        .write(".devhelp/prompts/system.md", "Changed.")
        .run(&["go"])
        .code(0)
        .err("not trusted");
    assert_has(&system(), "You are devhelp");
}
