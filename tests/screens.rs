//! What people see, at 140, 80 and 40 columns. `UPDATE_EXPECT=1` rewrites the snapshots.

use regex::Regex;

use crate::support::*;

static SNAPSHOTS: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/tests/snapshots");

/// The text that a terminal is left with. Whatever differs between runs is replaced.
fn screen(world: &World, columns: u16, ended: &Ended) -> String {
    let world_name = world.root.file_name().unwrap().to_str().unwrap();
    let mut printed = ended.stdout.clone();
    for (pattern, replacement) in [
        (r"· succeeded in [^\x1b]*", "· succeeded in …"),
        (r"(· |after )[\d.]+ m?s", "${1}…"),
        (r"\d{4}-\d\d-\d\d", "YYYY-MM-DD"),
        (r"\d\d:\d\d:\d\d", "hh:mm:ss"),
        (world_name, "dhXXXXXX"),
        // The copy tier says this only if it takes over a second.
        (r"\x1b\[\d+m(Comparing|Copying) the workspace[^\x1b]*\x1b\[0m\r\n", ""),
        // The emulator lacks the "index" escape sequence, which moves down a line.
        (r"\x1bD", "\n"),
    ] {
        printed = Regex::new(pattern)
            .unwrap()
            .replace_all(&printed, replacement)
            .into_owned();
    }

    let mut terminal = vt100::Parser::new(300.try_into().unwrap(), columns.try_into().unwrap(), 0);
    terminal.process(printed.as_bytes());
    let rows: Vec<String> = terminal
        .screen()
        .rows(0, columns)
        .map(|row| row.trim_end().to_owned())
        .collect();
    format!("{}\n[exit {}]\n", rows.join("\n").trim_end(), ended.exit_code)
}

/// Compares `tests/snapshots/NAME.txt` with what `show` returns for each width.
fn assert_snapshot(name: &str, mut show: impl FnMut(u16) -> String) {
    let shown = [140, 80, 40]
        .map(|columns| format!("{}\n{}", "─".repeat(columns.into()), show(columns)))
        .concat();
    let file = format!("{name}.txt");
    // The embedded copy is compared first, because the user who runs the tests may be unable to read the checkout.
    if SNAPSHOTS.get_file(&file).and_then(|file| file.contents_utf8()) != Some(&shown) {
        expect_test::expect_file![format!("{}/tests/snapshots/{file}", env!("CARGO_MANIFEST_DIR"))].assert_eq(&shown);
    }
}

const ANSWER: &str = "## Fixed\nThe fee was **200%**, see `services/payments.conf`.\n- 手数料を修正しました。もう一度実行してください。\n\
    ```sh\ndevhelp run deploy payments\n```\n";

fn fix_the_fee() -> Model {
    let items = json!([
        {"text": "Find where the fee is set", "status": "done"},
        {"text": "Lower it, and run the integration tests again", "status": "in_progress"},
    ]);
    Model::new([
        call(
            "grep",
            json!({"pattern": "a pattern that is too long for a narrow window"}),
        ),
        call("todo", json!({"items": items})),
        edit("fees.conf", "200", "2 # per cent of each payment, as agreed"),
        say(ANSWER),
    ])
}

#[test]
fn a_turn_with_a_plan_an_edit_and_markdown() {
    assert_snapshot("turn", |columns| {
        let model = fix_the_fee();
        let world = World::new().on_ask_tier().with_model(&model);
        world.write("fees.conf", "fee = 200\n").commit();
        let mut turn = world.in_window(columns, &["--session", "fee", "fix the fee"]);
        turn.answer("y\n");
        screen(
            &world,
            columns,
            &turn.end().out("\x1b[1m200%").out("\x1b[31m-").out("\x1b[32m+"),
        )
    });
}

const REPORT: &str = "The fee was read as a **whole number**, so every payment was charged a hundred times too much.\n\n\
    | File | Change | Tests |\n|---|---|--:|\n| `fee.py` | Divides by 100 before it rounds the amount | 2 |\n\n\
    1. Run `make test` again before you deploy this to the payments cluster.\n\n```python\nassert fee(100) == 2  # per cent\n```\n";

#[test(on = OVERLAY)]
fn a_job_with_a_failure_an_edit_a_script_and_a_table(tier: Tier) {
    assert_snapshot("job", |columns| {
        let model = Model::new([
            task("test", &[]),
            read("fee.py"),
            edit("fee.py", "* 2", "* 2 / 100"),
            exec("for file in *.py; do\n  echo 'checked' $file\ndone"),
            task("test", &[]),
            say(REPORT),
        ]);
        let world = tier.world().with_model(&model);
        // Lines keep their order only within one stream, and make's own go to stderr.
        let makefile = "test:\n\t@exec >&2; seq -f 'case %g ok' 30; grep -q 100 fee.py || { echo 'FAILED: fee(100) is 200, and not 2'; exit 1; }\n";
        world
            .write("Makefile", makefile)
            .write("fee.py", "def fee(amount):\n    return amount * 2\n")
            .commit();
        let mut turn = world.in_window(columns, &["--session", "fee", "fix the fee"]);
        turn.answer("y\n");
        screen(&world, columns, &turn.end().out("\x1b[35massert"))
    });
}

#[test(on = REHEARSAL)]
fn a_rehearsals_question(tier: Tier) {
    assert_snapshot("rehearsal", |columns| {
        let world = tier.world();
        world
            .write("Makefile", "clean:\n\trm -rf tmp-data src/*.gen.ts\n")
            .write("src/api.gen.ts", "")
            .commit();
        world
            .write("src/api.gen.ts", "edited")
            .write("tmp-data/export.csv", "1");
        let mut run = world.in_window(columns, &["run", "clean"]);
        run.answer("\n");
        screen(&world, columns, &run.end())
    });
}

#[test]
fn listings_and_answers() {
    assert_snapshot("listings", |columns| {
        let world = World::example().on_ask_tier();
        let commands: [&[&str]; 3] = [
            &["tasks"],
            &["--session", "s", "how do I deploy payments?"],
            &["sessions"],
        ];
        commands
            .map(|args| screen(&world, columns, &world.in_window(columns, args).end()))
            .concat()
    });
}

#[test]
fn errors() {
    assert_snapshot("errors", |columns| {
        let world = World::example().on_ask_tier();
        let commands: [&[&str]; 5] = [
            &["run", "deploy", "search"],
            &["--model", "groq/m", "hello"],
            &["sessions", "shwo"],
            &["attach", "nothing"],
            &["--max-steps", "0", "hello"],
        ];
        let mut shown = commands
            .map(|args| screen(&world, columns, &world.in_window(columns, args).end()))
            .concat();
        world.write("devhelp.toml", "[tasks.x]\nrun = 'make'\n");
        shown += &screen(&world, columns, &world.in_window(columns, &["hello"]).end());
        shown
    });
}

#[test]
fn help() {
    let world = World::new();
    assert_snapshot("help", |columns| {
        screen(&world, columns, &world.in_window(columns, &["--help"]).end())
    });
}

#[test]
fn a_spinner_fills_a_silence_and_leaves_no_trace() {
    let (reply, release) = say("One two three four.").paused();
    let model = Model::new([reply]);
    let world = World::new().with_model(&model);
    let turn = world.in_window(80, &["go"]);
    // A busy machine may draw no frame during any one second.
    let has_counted = Regex::new(r"thinking [1-9]\d* s").unwrap();
    wait_until("the spinner counts", || has_counted.is_match(&turn.text()));
    drop(release);
    let shown = screen(&world, 80, &turn.end());
    assert_has(&shown, "\nOne two three four.\n");
    assert_lacks(&shown, "thinking");
}

#[test]
fn a_question_fits_the_window_as_it_is_by_then() {
    let (reply, release) = exec("echo one two three four five six seven eight nine ten").paused();
    let model = Model::new([reply, say("Done.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    let mut turn = world.in_window(120, &["go"]);
    turn.wait_for("Session");
    turn.resize(40);
    drop(release);
    assert_has(&turn.answer("n not now\n"), "two three\n");
    turn.end().code(77);
    assert_has(&model.results()[0], "the answer was no (not now)");
}

#[test]
fn plain_text_where_escapes_are_not_wanted() {
    let model = Model::responding(|_| say(ANSWER));
    for (name, value) in [("NO_COLOR", "1"), ("TERM", "dumb")] {
        let mut world = World::new().with_model(&model);
        assert_lacks(
            &world
                .set(name, value)
                .in_window(80, &["go"])
                .end()
                .out("**200%**")
                .stdout,
            "\x1b",
        );
    }
    let mut world = World::new().with_model(&model);
    assert_eq!(world.set("TERM", "xterm").run(&["go"]).stdout, ANSWER);
}
