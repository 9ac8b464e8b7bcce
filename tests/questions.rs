//! The builtin model's answers to questions.

use crate::support::*;

const NO_ANSWER: &str = "Nothing here clearly answers that";

fn ask(world: &World, question: &str) -> Ended {
    world.run(&["ask", "--", question])
}

/// Checks that the answer starts with `start`, since that is all that many people read.
fn assert_opens(world: &World, question: &str, start: &str) {
    let answer = ask(world, question).code(0).stdout;
    assert!(answer.starts_with(start), "{question}\n{answer}");
}

#[test]
fn how_do_i_gives_the_whole_block_of_the_docs_with_its_source() {
    let world = World::new();
    world.write(
        "CONTRIBUTING.md",
        "\u{feff}# Contributing\r\n\r\nCertificates are renewed yearly.\r\n\r\n## Rotating certificates\r\n\r\n\
         ```sh\r\nexport REALM=<realm>\r\nvault-cli renew <name>\r\nvault-cli verify <name>\r\n```\r\n",
    );
    assert_opens(
        &world,
        "how do I rotate the certificates?",
        "CONTRIBUTING.md:8 (Rotating certificates)\n    export REALM=<realm>\n    vault-cli renew <name>\n    vault-cli verify <name>\n",
    );
    assert!(world.audit_entries("requested").is_empty());
}

#[test]
fn a_need_that_is_no_task_gets_the_tools_usual_command() {
    let world = World::new();
    world
        .write("package.json", r#"{"scripts": {"test": "vitest"}}"#)
        .write("pnpm-lock.yaml", "");
    assert_opens(&world, "how do I add a dependency", "    pnpm add NAME\n");
    assert_opens(
        &world,
        "how do I run one test?",
        "    pnpm run test FILE -t 'TEST NAME'\n",
    );
    ask(&world, "how do I run the tests").code(0).out("pnpm run test");
}

#[test]
fn a_question_about_setting_up_gets_the_setup_command_and_the_docs_section() {
    let world = World::new();
    world.write(
        "README.md",
        "# Shop\n\n## Quickstart\n\n* Copy `conf.sample`\n* Ask Ops for a token\n\n## Licence\n",
    );
    let answer = ask(&world, "what are the steps to get this running?")
        .code(0)
        .out("`devhelp setup`")
        .out("README.md:3\n    ## Quickstart\n    * Copy `conf.sample`\n    * Ask Ops for a token\n");
    assert_lacks(&answer.stdout, "Licence");
}

#[test]
fn where_is_gives_the_definition_before_uses_tests_and_vendored_code() {
    let world = World::new();
    world
        .write(
            "app/cart.py",
            "from app.tax import parse_rate\n\nrate = parse_rate(text)\n",
        )
        .write("app/tax.py", "import re\n\ndef parse_rate(text):\n    pass\n")
        .write(
            "app/models.py",
            "class Check(Model):\n    pass\n\ndef send_email(to):\n    pass\n",
        )
        .write("tests/test_tax.py", "def parse_rate(text):\n    pass\n")
        .write("vendor/rates.py", "def parse_rate(text):\n    pass\n");
    for question in [
        "where is parse_rate",
        "where are rates parsed?",
        "what does parse_rate() do?",
    ] {
        assert_opens(&world, question, "app/tax.py:3\n    def parse_rate(text):\n");
    }
    assert_opens(
        &world,
        "where is the Check model",
        "app/models.py:1\n    class Check(Model):\n",
    );
    assert_opens(&world, "where are emails sent", "app/models.py:4\n");
}

#[test]
fn where_is_finds_a_routes_handler_and_a_kind_of_file() {
    let world = World::new();
    world
        .write(
            "server/routes.go",
            "func mount() {\n\tmux.HandleFunc(\"/orders/{id}\", h.ShowOrder)\n}\n",
        )
        .write(
            "server/orders.go",
            "package server\n\nfunc (h *Handler) ShowOrder(w Writer) {\n}\n",
        )
        .write("db/migrations/001.sql", "")
        .write("db/migrations/002.sql", "");
    assert_opens(&world, "where is the /orders endpoint handled?", "server/orders.go:3\n");
    assert_opens(&world, "where are the routes", "server/routes.go:2\n");
    assert_opens(&world, "where do I add a migration?", "db/migrations/\n");
}

#[test]
fn versions_and_ports_come_from_the_files_that_set_them() {
    let world = World::new();
    world
        .write(".nvmrc", "22.3.0\n")
        .write(
            "package.json",
            "{\n  \"dependencies\": {\n    \"@types/express\": \"^4.0.0\",\n    \"express\": \"^5.1.0\"\n  }\n}\n",
        )
        .write(
            "server.js",
            "setTimeout(() => listen(again), 30000);\nconst port = process.env.PORT || 4100;\n",
        )
        .write(
            "compose.yml",
            "services:\n  db:\n    image: postgres:16\n    ports:\n      - \"5544:5432\"\n",
        );
    assert_opens(&world, "which node version do I need?", "node 22.3.0\n\n.nvmrc:1\n");
    assert_opens(&world, "what version of express do we use", "package.json:4\n");
    assert_opens(
        &world,
        "what port does it run on?",
        "The likeliest port is 4100.\n\nserver.js:2\n",
    );
    assert_opens(&world, "what port is the database on?", "The likeliest port is 5544.");
    assert_opens(&world, "which database do we use?", "PostgreSQL\n");
}

#[test]
fn variables_are_named_and_a_secret_files_values_never_show() {
    let world = World::new();
    world
        .write(
            ".env",
            "MAIL_HOST=orchid\nPORT=4177\nKEY=\"first\nORCHID_LINE=orchid\n\"\n",
        )
        .write("settings.py", "token = os.environ[\"GITHUB_TOKEN\"]\n")
        .write(
            "private/notes.md",
            "# Mail\n\nThe mail host is orchid.\n\n```sh\nmail-host orchid\n```\n",
        )
        .write("private/mail.py", "def mail_host(): # orchid\n")
        .write("devhelp.toml", "hidden = [\"private/\"]\n");
    std::os::unix::fs::symlink(".env", world.repo.join(".env.example")).unwrap();

    assert_opens(
        &world,
        "which env vars do I need?",
        ".env:1\n    MAIL_HOST PORT KEY\nsettings.py:1\n    GITHUB_TOKEN\n",
    );
    assert_opens(&world, "which env vars do I need for github?", "settings.py:1\n");
    for question in [
        "which env vars are there for mail?",
        "where is MAIL_HOST set?",
        "what is the mail host?",
        "how do I change the mail host?",
        "where is the mail host?",
        "what port does it use?",
        "what is in .env?",
    ] {
        let answer = ask(&world, question).stdout.to_lowercase();
        for secret in ["orchid", "4177", "private/"] {
            assert_lacks(&answer, secret);
        }
    }
}

#[test]
fn what_does_a_task_do_gives_its_commands_and_the_docs_warning() {
    let world = World::new();
    world
        .write(
            "Makefile",
            "check: lint\n\tpytest\nlint:\n\truff check\ndb-wipe:\n\tdropdb shop\n",
        )
        .write("README.md", "- `make db-wipe` empties it. This cannot be taken back.\n");
    for question in ["what does make check do?", "what does plain make run?"] {
        assert_opens(
            &world,
            question,
            "make check (Makefile:1)\n    pytest\nIt also runs lint (Makefile:3)\n    ruff check\n",
        );
    }
    ask(&world, "is db-wipe safe?")
        .code(0)
        .out("dropdb shop")
        .out("This cannot be taken back");
    ask(&world, "what's the difference between lint and check?")
        .code(0)
        .out("ruff check")
        .out("pytest");
    ask(&world, "what can I run here?").code(0).out("db-wipe");
    assert!(world.audit_entries("requested").is_empty());
}

#[test]
fn what_is_deployed_offers_the_status_task() {
    let world = World::example();
    world.run(&["trust"]).code(0);
    ask(&world, "what is deployed?")
        .code(0)
        .out("devhelp run deploy-status");
    assert!(world.audit_entries("requested").is_empty());

    let mut offered = world.on_terminal(&["what is deployed for ledger?"]);
    assert_has(&offered.wait_for("Enter for none] "), "deploy-status ledger");
    offered.press("1\n");
    offered.end().code(0).out("ledger: nothing is deployed");

    let without = World::new();
    without.write("README.md", "# Deploying\n\nIt is deployed by hand.\n");
    ask(&without, "what is deployed?").code(1).out("No task here shows");
}

#[test]
fn who_deployed_reads_the_audit_log_and_skips_dry_runs() {
    let world = World::example();
    world.run(&["trust"]).code(0);
    world.run(&["--dry-run", "run", "deploy", "payments"]).code(0);
    ask(&world, "who deployed?").code(1).out("No such run is recorded");

    world.run(&["--allow", "deploy", "run", "deploy", "ledger"]).code(0);
    ask(&world, "who deployed last?")
        .code(0)
        .out("you ran deploy (`sh scripts/release.sh ledger`), which succeeded");
    ask(&world, "who deployed payments?")
        .code(1)
        .out("No such run is recorded");
}

#[test]
fn with_no_good_answer_it_says_so_and_fails() {
    let world = World::new();
    world
        .write("Makefile", "db-seed: ## Seed the database\n\ttrue\n")
        .write(
            "README.md",
            "# Tool\n\nA tool that rotates logs.\n\n```sh\nsudo port install tool\n```\n",
        );
    let long_word = format!("where is {}_x?", "é".repeat(5000));
    for question in [
        "how do I reset the database?",
        "how do I rotate the kafka certificates?",
        "what port does it use?",
        "where is the billing service?",
        "why is the sky blue?",
        "где тесты? 日本語",
        "where is (a+[)*_\\b /(( ?",
        "?",
        &long_word,
    ] {
        ask(&world, question).code(1).out(NO_ANSWER);
    }
}

#[test]
fn a_newcomers_common_questions_get_the_docs_lines() {
    let world = World::new();
    world
        .write(
            "README.md",
            "# Shop\n\n[![CI](ci.svg)](ci)\n\nSells shoes to the public.\n\nYou can sign in with Google.\n\n\
             Install these dependencies:\n\n* cairo\n* pango\n\nUsername: jo@example.com\n\nPassword: demo\n",
        )
        .write("Gemfile", "gem 'rails'\ngem 'omni-auth', '~> 2.1'\n")
        .write(
            ".github/workflows/ci.yml",
            "jobs:\n  a:\n    steps:\n      - run: echo hi\n      - run: bin/rails test\n",
        );
    assert_opens(&world, "what is this project?", "README.md:5\n    Sells shoes");
    assert_opens(&world, "which auth library do we use?", "Gemfile:2\n");
    assert_opens(
        &world,
        "what does CI run?",
        "CI runs:\n\n    bin/rails test  (.github/workflows/ci.yml:5)\n",
    );
    ask(&world, "what libraries do I need to build this?")
        .code(0)
        .out("* cairo\n    * pango\n");
    ask(&world, "what account can I log in with?")
        .code(0)
        .out("jo@example.com")
        .out("Password: ");
}

#[test]
fn a_files_control_characters_do_not_reach_the_terminal() {
    let world = World::new();
    world.write("tax.py", "def parse_rate(text): # \u{1b}]0;title\u{7}\n");
    assert_lacks(
        &ask(&world, "where is parse_rate").code(0).out("tax.py:1").stdout,
        "\u{1b}",
    );
}

#[test]
fn a_large_repository_is_searched_to_its_end_for_a_name_and_follows_changes() {
    let world = World::new();
    world.write(".gitignore", "*.out.js\n");
    for file in 0..2100 {
        world.write(format!("p{}/f{file}.js", file % 210), "");
    }
    world.write("z/deep/down/last.js", "function parse_rate() {}\n");
    assert_opens(&world, "where is parse_rate", "z/deep/down/last.js:1\n");

    world
        .write("p1/new.js", "function parse_tax() {}\n")
        .write("p1/new.out.js", "function parse_tax() {}\n");
    assert_eq!(
        ask(&world, "where is parse_tax").code(0).stdout,
        "p1/new.js:1\n    function parse_tax() {}\n"
    );
    std::fs::remove_file(world.repo.join("p1/new.js")).unwrap();
    ask(&world, "where is new.js").code(1);
}
