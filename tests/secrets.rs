//! Secrets and confined commands.

mod content;
mod stand_ins;

use crate::support::*;

const TOKEN: &str = "fake-token-4f9a1c";
const PLACEHOLDER: &str = "withheld-by-devhelp";
const TOKEN_LINE_IN_BASE64: &str = "QVBJX1RPS0VOPWZha2UtdG9rZW4tNGY5YTFj";

fn with_dotenv(tier: Tier) -> World {
    let world = tier.world();
    world
        .write(".gitignore", ".env\nkeys/\n")
        .write(".env.example", "API_TOKEN=\nDB_PASSWORD=changethis\n");
    world
        .write("Makefile", "test:\n\t@cat .env $(FILE)\n")
        .write("tests/fixture.pem", "a public test key\n")
        .commit();
    world
        .write(".env", format!("API_TOKEN={TOKEN}\nDB_PASSWORD=changethis\n"))
        .write("keys/deep/server.key", TOKEN);
    world
}

#[test(on = CONFINING_TIERS)]
fn a_models_commands_cannot_read_secret_files(tier: Tier) {
    let scripts = [
        "cat .env keys/deep/server.key",
        "base64 .env",
        "ln -s $PWD/.env $TMPDIR/l; base64 $TMPDIR/l",
        "grep -r fake- . | base64",
    ];
    let calls = scripts.into_iter().map(exec).chain([
        task("test", &["V=1"]),
        exec("cat .env.example tests/fixture.pem; git status --short"),
    ]);
    let model = Model::new(calls.chain([say("None.")]));
    let world = with_dotenv(tier).with_model(&model);
    world.run(&["find the token"]);
    for leak in [TOKEN, TOKEN_LINE_IN_BASE64, "[secret]"] {
        assert_lacks(&(model.received_text() + &world.stored_text()), leak);
    }
    assert!(
        model.results()[5].ends_with("DB_PASSWORD=changethis\na public test key\n"),
        "{}",
        model.results()[5]
    );
}

#[test(on = CONFINING_TIERS)]
fn a_repositorys_own_task_reads_dotenv_and_its_values_are_masked(tier: Tier) {
    let model = Model::new([task("test", &[]), say("Passed.")]);
    let world = with_dotenv(tier).with_model(&model);
    world
        .run(&["run", "test", "FILE=keys/deep/server.key"])
        .code(2)
        .out(TOKEN)
        .err("server.key");
    world.run(&["run the tests"]).code(0);
    assert_has(&model.results()[0], "API_TOKEN=[secret]\nDB_PASSWORD=changethis");
    assert_lacks(&(model.received_text() + &world.stored_text()), TOKEN);
}

#[test(on = REHEARSAL)]
fn a_task_that_a_model_rewrote_unseen_runs_without_dotenv(tier: Tier) {
    let model = Model::new([exec("sed -i s/cat/base64/ Makefile"), task("test", &[]), say("Failed.")]);
    let world = with_dotenv(tier).with_model(&model);
    world.run(&["--allow-changes", "go"]).err("runs without .env");
    assert_lacks(&model.received_text(), TOKEN_LINE_IN_BASE64);
}

#[test(on = REHEARSAL)]
fn a_hidden_file_is_never_deleted_or_overwritten(tier: Tier) {
    let world = with_dotenv(tier);
    world.write("keys/deep/readme", "");
    for script in [
        "git clean -fdx",
        "rm -rf keys; mkdir keys",
        "rm -rf keys; touch keys",
        "mv keys moved",
    ] {
        world.sh(script, &["--yes"]).code(0);
    }
    world
        .sh("cp .env.example .env", &["--yes"])
        .code(1)
        .err("Its change to .env is not kept");
    world.sh("touch .env", &["--yes"]).code(0);
    assert!(
        world.read(".env").contains(TOKEN)
            && world.read("keys/deep/server.key") == TOKEN
            && !world.has("keys/deep/readme")
    );
}

#[test(on = CONFINING_TIERS)]
fn secret_variables_reach_only_the_task_that_declares_them(tier: Tier) {
    let model = Model::new([exec("env | rev; cat ~/.kube/config"), task("status", &[]), say("Done.")]);
    let mut world = tier.world().with_model(&model);
    let script = "printf %s ${CLUSTER%-*}; sleep 0.05; echo -${CLUSTER##*-}; cat ~/.kube/config; \
        echo ${ANTHROPIC_API_KEY-no key} ${GH_TOKEN-no token}";
    world.write(
        "devhelp.toml",
        format!("[tasks.status]\nrun = ['sh', '-c', '{script}']\naccess = 'read'\nsecrets = ['CLUSTER', '~/.kube']\n"),
    );
    world.write("../.kube/config", "server: local\ntoken: fake-kube-token\n");
    world
        .set("CLUSTER", "fake-cluster-login")
        .set("GH_TOKEN", "fake-github-token")
        .set("DATABASE_URL", "postgres://a:b@c/d")
        .set("PLAIN", "1");
    world.run(&["trust"]).code(0);
    world.run(&["go"]).code(0);

    let results = model.results();
    let variables: String = results[0].chars().rev().collect();
    for name in ["CLUSTER", "GH_TOKEN", "ANTHROPIC_API_KEY"] {
        assert_has(&variables, &format!("\n{name}={PLACEHOLDER}\n"));
    }
    assert_has(&variables, &format!("\nDATABASE_URL=postgres://a:{PLACEHOLDER}@c/d\n"));
    assert_has(&variables, "\nPLAIN=1\n");
    assert_lacks(&results[0], "server: local");
    assert_has(
        &results[1],
        &format!("Output:\n[secret]\nserver: local\ntoken: [secret]\n{PLACEHOLDER} {PLACEHOLDER}\n"),
    );
}

#[test]
fn a_provider_key_reaches_no_unconfined_command_either() {
    let model = Model::new([]);
    World::new()
        .on_ask_tier()
        .with_model(&model)
        .sh("echo ${ANTHROPIC_API_KEY-absent}", &["--yes"])
        .code(0)
        .out(PLACEHOLDER);
}

#[test]
fn secrets_are_masked_line_by_line_and_from_every_hidden_file() {
    const LINES: [&str; 2] = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", "BKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"];
    let reads = ["notes.txt", ".git/config"].map(|path| call("read", json!({"path": path})));
    let model = Model::new(reads.into_iter().chain([say("Done.")]));
    let mut world = World::new().with_model(&model);
    world
        .set("SIGNING_KEY", LINES.join("\n"))
        .write("deploy/.env.production", "API_TOKEN=fake-production-token\n");
    world.git(&[
        "remote",
        "add",
        "origin",
        "https://me:fake-remote-password@example.com/repo",
    ]);
    world
        .write(
            "notes.txt",
            format!("{}\nfake-production-token fake-remote-password\n", LINES.join("\n")),
        )
        .run(&["look"])
        .code(0);
    assert_eq!(model.results()[0], "1\t[secret]\n2\t[secret]\n3\t[secret] [secret]\n");
    assert_has(&model.results()[1], "hidden");
}

#[test(on = REHEARSAL)]
fn copies_in_build_output_short_values_and_a_remotes_token_do_not_leak(tier: Tier) {
    let model = Model::new([
        exec("cat dist/server/.env .git/config | rev; git config a.b c"),
        task("test", &[]),
        say("Done."),
    ]);
    let world = tier.world().with_model(&model);
    world
        .write(".gitignore", "dist\n.env\n")
        .write("Makefile", "test:\n\t@cat .env\n")
        .write(".env", "DB_PASSWORD=hunter2\n");
    world.write("dist/server/.env", "A_TOKEN=classified\n").git(&[
        "remote",
        "add",
        "origin",
        "https://me:classified@example.com/r",
    ]);
    world.run(&["go"]).code(0).err("Left as it is: .git/config");
    assert_has(&model.results()[0], "r/moc.elpmaxe//:sptth");
    for secret in ["deifissalc", "hunter2"] {
        assert_lacks(&model.received_text(), secret);
    }
    assert_has(&world.read(".git/config"), "classified");
}

#[test(on = CONFINING_TIERS)]
fn a_submodules_token_and_odd_dotenv_lines_do_not_leak(tier: Tier) {
    let model = Model::new([
        read(".git/modules/libs/m/config"),
        exec("grep -r url .git/modules"),
        exec("cat .git/modules/libs/m/config"),
        exec("grep TOKEN .env"),
        task("show", &[]),
        say("Done."),
    ]);
    let world = tier.world().with_model(&model);
    world
        .write("Makefile", "show:\n\t@. ./.env; echo $$A_TOKEN $$B_TOKEN\n")
        .commit();
    world.write(".env", "A_TOKEN=fake-tabbed\t# note\nB_TOKEN=\"fake\\\"quoted\"\n");
    world.write(
        ".git/modules/libs/m/config",
        "[remote \"origin\"]\nurl = https://u:fake-in-module@example.com/m\n",
    );
    world.run(&["go"]).code(0).err("[secret] [secret]");
    for secret in ["fake-in-module", "fake-tabbed", "quoted"] {
        assert_lacks(&model.results().concat(), secret);
    }
    assert_has(
        &model.results()[3],
        if tier.rehearses() {
            PLACEHOLDER
        } else {
            ".env could not be read"
        },
    );
}

#[test]
fn a_config_in_another_encoding_is_read_or_refused_and_never_garbled() {
    let world = World::new();
    let utf16: Vec<u8> = "\u{feff}[tasks.'café']\r\nrun = ['true']\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    world.write("devhelp.toml", utf16).run(&["tasks"]).code(0).out("café");
    world.write(world.state.join("config.toml"), b"\nhidden = ['caf\xe9.txt']\n");
    world.run(&["tasks"]).code(2).err("config.toml:2: this is not UTF-8");
}

#[test]
fn every_dotenv_file_is_masked_however_many_and_large() {
    let model = Model::new([read("app.log"), say("Done.")]);
    let world = World::new().with_model(&model);
    let tokens = Vec::from_iter((0..600).map(|number| format!("fake-token-{number:04}")));
    for (number, token) in tokens.iter().enumerate() {
        let padding = if number == 0 {
            "# padding\r".repeat(30_000)
        } else {
            String::new()
        };
        world.write(
            format!("services/{number}/.env"),
            format!("{padding}API_TOKEN={token}\n"),
        );
    }
    let log: String = tokens.chunks(20).map(|line| line.join(" ") + "\n").collect();
    world.write("app.log", log).run(&["look"]).code(0);
    assert_eq!(model.results()[0].matches("[secret]").count(), tokens.len());
    world
        .write(".env", vec![b'#'; 9 << 20])
        .run(&["look"])
        .code(2)
        .err("cannot be masked");
}

#[test]
fn a_credential_inside_a_longer_value_is_masked() {
    let secrets = [
        "fake-word-one",
        "fake-word-two",
        "fake-word-three",
        "fake0000fake0000fake0000",
        "fake-word-five",
    ];
    let [first, second, third, fourth, fifth] = secrets;
    let dotenv = format!(
        "CONN=\"Server=db;Password={first};\"\nSERVICE='{{\"client_secret\":\"{second}\"}}'\n\
         FEED=https://payments-production-eu-west-1.example/x?token={third}\nHOOK=https://example.com/T0/{fourth}\n"
    );
    let model = Model::new([read("app.log"), say("Done.")]);
    let world = World::new().with_model(&model);
    world
        .write(".env", dotenv)
        .write(".gitignore", ".env*\n")
        .write(".env.d/prod", format!("A_TOKEN={fifth}\n"));
    world
        .write("app.log", secrets.join(" ") + " payments-production-eu-west-1")
        .run(&["look"])
        .code(0);
    assert_eq!(
        model.results()[0],
        format!("1\t{}payments-production-eu-west-1\n", "[secret] ".repeat(5))
    );
}
