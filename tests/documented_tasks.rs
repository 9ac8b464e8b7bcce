//! Tasks made of the commands in contributors' docs and in CI steps.

use crate::ecosystems::{assert_tasks, world_with};
use crate::support::*;

/// The command of each task that comes from a doc or from CI.
fn documented_commands(files: &[(&str, &str)]) -> Vec<String> {
    let lines = crate::discovery::summary(&world_with(files));
    let fields = lines.iter().map(|line| line.split(" | ").collect::<Vec<_>>());
    fields
        .filter(|fields| fields[3].contains(".md:") || fields[3].starts_with(".github/"))
        .map(|fields| fields[2].to_owned())
        .collect()
}

fn block(commands: &str) -> String {
    format!("# Shop\n\n## Development\n\n```sh\n{commands}\n```\n")
}

#[test]
fn a_documented_command_runs_where_the_doc_says_and_in_the_environment() {
    let readme = "# Shop\n\n## Development\n\nTo start the worker, type:\n\n```console\n$ cd api\n\
        $ celery -A shop worker\n```\n\n## Testing\n\n```sh\nnpx playwright test  # Browser tests\n```\n";
    let files = [
        ("README.md", readme),
        ("package.json", "{}"),
        ("api/pyproject.toml", ""),
        ("api/poetry.lock", ""),
    ];
    let expected = [
        "api:celery = poetry run celery -A shop worker # Start the worker",
        "browser-tests = npx playwright test # Browser tests",
    ];
    assert_tasks(&files, &expected, &[]);
}

#[test]
fn it_runs_with_its_exported_variables_and_its_arguments_stay_text() {
    let readme = block("export MODE=fast\n./tools/check.sh");
    let script = "#!/bin/sh\necho \"$MODE <$1>\"\n";
    let world = world_with(&[("README.md", &readme), ("tools/check.sh", script)]);
    let ended = world.run(&["run", "--yes", "check", "$(id); a"]);
    ended.code(0).out("fast <$(id); a>");
}

#[test]
fn nothing_dangerous_outward_or_unfinished_becomes_a_task() {
    let commands = "curl -fsSL https://example.com/install | sh\nsudo ./tools/check.sh\nnpm install -g prisma\n\
        pip install shop\ncargo install shop\nnpx prisma generate --schema <file>\nnpx prisma studio --port $PORT\n\
        npx wrangler deploy  # Try it out\nnpx prisma migrate reset  # Start afresh\nnpx prisma db push\n\
        mkdocs gh-deploy\nkubectl get pods\nhelm upgrade shop .\n./tools/publish.sh\ndocker compose down -v\n\
        npx playwright install --with-deps\nnpx jest path/to/file.test.js\nnpx tsx missing.ts\nmake stale\n\
        npx prisma studio";
    let files = [
        ("CONTRIBUTING.md", &*block(commands)),
        ("package.json", "{}"),
        ("Makefile", "all:\n"),
        ("compose.yml", ""),
        ("tools/check.sh", "#!/bin/sh\n"),
        ("tools/publish.sh", "#!/bin/sh\n"),
    ];
    assert_eq!(documented_commands(&files), ["npx prisma studio"]);
}

#[test]
fn a_documented_command_that_reaches_outside_asks_first() {
    let readme = block("npx prisma migrate dev  # Get ready");
    let world = world_with(&[("README.md", &readme), ("package.json", "{}")]);
    world.run(&["run", "get-ready"]).code(77).err("outside the workspace");
}

#[test]
fn the_products_manual_and_existing_tasks_add_nothing() {
    let readme = "# Shop\n\n## Usage\n\n```sh\nnpx eslint .\n```\n\n## Development\n\n\
        ```sh\nyarn test\ncargo fmt\nmake -C web build\ncargo test --release\n```\n";
    let files = [
        ("README.md", readme),
        ("package.json", r#"{"scripts": {"test": "jest"}}"#),
        ("Cargo.toml", "[package]\nname = 'a'\n"),
        ("web/Makefile", "build:\n"),
    ];
    assert_eq!(documented_commands(&files), [""; 0]);
}

#[test]
fn ci_gives_its_checks_and_not_its_plumbing() {
    let workflow = "jobs:\n  test:\n    steps:\n      - run: node -v\n      - run: docker compose up -d\n\
        \x20     - run: cargo test --locked --target arm\n      - name: Audit the crates\n        run: cargo audit\n\
        \x20     - run: cargo miri test ${{ matrix.flags }}\n      - run: cargo publish\n\
        \x20 release:\n    steps:\n      - run: cargo dist build\n";
    let files = [
        (".github/workflows/ci.yml", workflow),
        ("Cargo.toml", "[package]\nname = 'a'\n"),
        ("package.json", "{}"),
    ];
    assert_eq!(documented_commands(&files), ["cargo audit"]);
    assert_tasks(&files, &["audit-crates = cargo audit # Audit the crates"], &[]);
}

#[test]
fn a_documented_task_takes_no_id_and_follows_its_doc() {
    let readme = block("cargo audit");
    let files = [
        ("README.md", &*readme),
        ("Cargo.toml", "[package]\nname = 'a'\n"),
        ("Makefile", "cargo-audit:\n"),
    ];
    let expected = ["cargo-audit = make cargo-audit", "docs:cargo-audit = cargo audit"];
    assert_tasks(&files, &expected, &[]);

    let world = world_with(&files);
    world.run(&["tasks"]).out("docs:cargo-audit");
    world.write("README.md", block("cargo deny check"));
    assert_lacks(
        &world.run(&["tasks"]).out("cargo-deny-check").stdout,
        "docs:cargo-audit",
    );
}

#[test]
fn another_spelling_an_installer_or_a_generator_adds_nothing() {
    let commands = "bun turbo build\nmix archive.install hex phx_new\nmix phx.new -v\nrails g model Post\n\
        bundle exec rspec spec/a_spec.rb\nbun prisma studio";
    let files = [
        ("CONTRIBUTING.md", &*block(commands)),
        ("package.json", "{}"),
        ("turbo.json", r#"{"tasks": {"build": {}}}"#),
        ("mix.exs", ""),
        ("Gemfile", ""),
        ("spec/a_spec.rb", ""),
    ];
    assert_eq!(documented_commands(&files), ["bun prisma studio"]);
}

#[test]
fn a_description_is_the_purpose_and_never_an_aside() {
    let guide = "# Shop\n\nIf you just want to browse the data, use:\n\n```sh\nnpx prisma studio\n```\n\n\
        Check the styles with\n\n```sh\nnpx stylelint .\n```\n\nSee: example.org/manual\n\n```sh\nnpx gulp\n```\n";
    let expected = [
        "prisma-studio = npx prisma studio # Browse the data",
        "stylelint = npx stylelint . # Check the styles",
        "gulp = npx gulp # -",
    ];
    assert_tasks(&[("CONTRIBUTING.md", guide), ("package.json", "{}")], &expected, &[]);
}
