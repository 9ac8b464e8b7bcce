//! Answers about versions, ports, variables and settings.

use super::{NO_ANSWER, ask, assert_opens};
use crate::support::*;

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
        for secret in ["orchid", "private/"] {
            assert_lacks(&answer, secret);
        }
    }
}

#[test]
fn a_setting_is_found_by_its_name_and_its_section() {
    let world = World::new();
    world
        .write(
            "config.py",
            "ACCESS_TOKEN_MINUTES = 15\nTIME_ZONE = 'UTC'\nTIME_FORMAT = 'H:i'\n",
        )
        .write("config/app.yml", "mail:\n  level: 1\nlog:\n  level: warn\n")
        .write("Cargo.toml", "[dependencies]\ntheme = \"1\"\n")
        .write("cmake/Options.cmake", "option(SHOP_COVERAGE \"Measure it\" OFF)\n")
        .write("CMakeLists.txt", "option(SHOP_SSL \"Use TLS\" OFF)\n")
        .write("jest.config.js", "");
    for (question, start) in [
        ("how long do access tokens last?", "config.py:1\n"),
        ("what timezone does the app use?", "config.py:2\n"),
        ("how do I change the log level?", "config/app.yml:4\n"),
        ("where is the log level configured?", "config/app.yml:4\n"),
        ("how do I turn on coverage?", "    cmake -B build -DSHOP_COVERAGE=ON\n"),
        ("how do I build with ssl?", "    cmake -B build -DSHOP_SSL=ON\n"),
        ("where is the jest config?", "jest.config.js:1\n"),
    ] {
        assert_opens(&world, question, start);
    }
    ask(&world, "what is the cache level?").code(1);
}

#[test]
fn a_password_in_tracked_code_or_settings_is_masked() {
    let world = World::new();
    world
        .write("settings.py", "DB_PASSWORD = \"orchid\"\n")
        .write("config/database.yml", "staging:\n  password: orchid\n")
        .write("Makefile", "db-open:\n\tPGPASSWORD=orchid psql\n");
    for question in [
        "where is DB_PASSWORD?",
        "what is the staging password?",
        "what does db-open do?",
    ] {
        assert_lacks(&ask(&world, question).code(0).out("[secret]").stdout, "orchid");
    }
}

#[test]
fn a_fact_about_something_else_is_no_answer() {
    let world = World::new();
    world
        .write("server.js", "const port = 4100;\n")
        .write("README.md", "Each node has a version, and a maintainer.\n");
    for question in [
        "which port does kafka use?",
        "which node version?",
        "who maintains this?",
    ] {
        ask(&world, question).code(1).out(NO_ANSWER);
    }
    world.write("shop/package.json", r#"{"devDependencies": {"vite": "7"}}"#);
    assert_opens(
        &world,
        "what port does the shop use?",
        "Vite (shop/package.json:1) uses port 5173",
    );
    world.write(".github/CODEOWNERS", "# Reviews\n* @shop/core\n");
    assert_opens(
        &world,
        "who maintains this?",
        ".github/CODEOWNERS:2\n    * @shop/core\n",
    );
}

#[test]
fn the_oldest_version_comes_from_a_manifest_and_the_docs_have_their_say() {
    let world = World::new();
    world
        .write("rust-toolchain.toml", "[toolchain]\nchannel = \"stable\"\n")
        .write("cli/Cargo.toml", "[package]\nrust-version = \"1.88\"\n")
        .write("README.md", "It is compiled against **Java 17**.\n");
    assert_opens(&world, "what's the MSRV?", "rust 1.88\n");
    assert_opens(&world, "which JDK is needed?", "README.md:1\n");
}

#[test]
fn the_port_in_the_users_dotenv_beats_the_default_in_code_and_docs() {
    let world = World::new();
    world
        .write("server.js", "const port = process.env.PORT || 3000;\n")
        .write("README.md", "Open http://localhost:3000\n")
        .write(".env.production", "PORT=8088\n")
        .write(".env", "KAFKA_PORT=1092\nPORT=4000\nPORT=\"4321\" # orchid\n");
    let question = "what port does it run on?";
    assert_opens(
        &world,
        question,
        "The likeliest port is 4321.\n\n.env:3\n    PORT=4321\n",
    );
    assert_opens(&world, "what port is kafka on?", "The likeliest port is 1092.");

    world.write("devhelp.toml", "hidden = [\".env\"]\n");
    assert_lacks(&ask(&world, question).code(0).stdout, "4321");
}

#[test]
fn the_port_of_the_projects_framework_is_the_applications() {
    let world = World::new();
    world
        .write("mix.exs", "{:phoenix, \"~> 1.7\"}\n")
        .write("config/dev.exs", "http: [port: 4010]\n");
    assert_opens(&world, "what port does phoenix run on?", "The likeliest port is 4010.");
}
