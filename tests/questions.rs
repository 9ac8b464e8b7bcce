//! The builtin model's answers to questions.

mod facts;
mod places;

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

    world
        .write("README.md", "## Install\n\nAsk Ops for a token.\n")
        .write("web/README.md", "## Quickstart\n\nOpen the page.\n");
    ask(&world, "how do I get this running?").code(0).out("Ask Ops");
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
    let long_word = format!("where is {}_x?", "é".repeat(900));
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
fn how_do_i_prefers_the_projects_own_local_instructions() {
    let world = World::new();
    world
        .write(
            "docs/data.md",
            "## Seeding production\n\n```sh\nshopctl seed --remote\n```\n",
        )
        .write("docs/start.md", "Seed it:\n\n```sh\nshopctl seed\n```\n")
        .write("lib/zlib-1.3.1/README.md", "## Fuzzing\n\n```sh\nmake fuzz\n```\n")
        .write("RELEASE.md", "# Creating a release\n\n1. Bump the version.\n")
        .write(
            "README.md",
            "### Gatling\n\nPerformance tests use Gatling.\n\nStart them with\n\n```sh\n./mvnw gatling:test\n```\n\n\
             ### Thanks\n\nSend us an email.\n",
        )
        .write("package.json", "{}")
        .write("api/pyproject.toml", "")
        .write("api/uv.lock", "");
    assert_opens(&world, "how do I seed?", "docs/start.md:4\n");
    assert_opens(&world, "what's the process for cutting a release?", "RELEASE.md:1\n");
    assert_opens(
        &world,
        "how do I add a python dependency?",
        "    cd api && uv add NAME\n",
    );
    ask(&world, "how do I run the gatling performance tests?")
        .code(0)
        .out("gatling:test");
    ask(&world, "how do I see emails?").code(1).out("The nearest passage");
    assert_lacks(&ask(&world, "how do I fuzz it?").code(1).stdout, "zlib");
}

#[test]
fn a_question_of_more_than_2000_bytes_is_refused() {
    let question = format!("where is {}?", "the rate ".repeat(300));
    ask(&World::new(), &question).code(1).out("the limit is 2000");
}

#[test]
fn asking_whether_the_formatting_is_ok_never_gets_the_task_that_rewrites_files() {
    let world = World::new();
    let format = "format:\n\truff format .\n";
    world.write("Makefile", format!("{format}format-check:\n\truff format --check .\n"));
    for question in ["is the formatting ok?", "does my formatting look right?"] {
        let answer = ask(&world, question).code(0).out("make format-check");
        assert_lacks(&answer.stdout, "make format\n");
    }
    world.write("Makefile", format);
    assert_lacks(&ask(&world, "is the formatting ok?").stdout, "make format\n");
}

#[test]
fn a_shared_word_does_not_make_an_answer() {
    let world = World::new();
    world
        .write(
            "CONTRIBUTING.md",
            "# Contributing\n\nCommit your changes.\n\n## Building\n\nJust drop it in.\n\n## Compile-time options\n\nThe compiler folds constants.\n",
        )
        .write("CHANGELOG.md", "# 1.0\n").write("a.c", "int compile(char *text) {\n}\n")
        .write("Makefile", "compile:\n\tcc a.c\n");
    let answer = ask(&world, "what changed?")
        .code(0)
        .out("`git status`")
        .out("CHANGELOG.md");
    assert_lacks(&answer.stdout, "CONTRIBUTING");
    ask(&world, "which compilers are supported").code(1).out(NO_ANSWER);
    world.write("README.md", "# Calc\n\nThe supported compilers are GCC and Clang.\n");
    ask(&world, "which compilers are supported")
        .code(0)
        .out("GCC and Clang");
}
