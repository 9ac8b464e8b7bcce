//! An approved command can prompt on the user's terminal, and what is typed stays between the two.

use crate::support::*;

const LOGIN: &str = "#!/bin/sh\nprintf 'User: '; read user\nstty -echo; printf 'Password: '; read password; stty echo\n\
    echo \"$user $password\" > ../received\necho; echo \"welcome, $password\"\n";

#[test]
fn what_is_typed_reaches_the_command_and_no_model_or_log() {
    let model = Model::new([task("login", &[]), say("Logged in.")]);
    let world = World::new().with_model(&model);
    world.write("scripts/login", LOGIN).write(
        "devhelp.toml",
        "[tasks.login]\nrun = ['scripts/login']\naccess = 'write'\n",
    );
    let mut turn = world.on_terminal(&["log in"]);
    turn.answer("y\n");
    turn.wait_for("User: ");
    turn.press("visible-name\r").wait_for("Password: ");
    turn.press("oops\x15hunterX\x7f2-horse\r");
    turn.end().code(0).out("visible-name").out("Logged in.");
    assert_eq!(world.read("../received"), "visible-name hunter2-horse\n");
    assert_has(&model.results()[0], "welcome, [typed]");
    for typed in ["visible-name", "hunter2-horse"] {
        assert_lacks(&(model.received_text() + &world.stored_text()), typed);
    }
}

#[test]
fn the_terminal_has_its_size_and_is_left_as_it_was() {
    let world = World::new().on_ask_tier();
    world.write(
        "scripts/wait",
        "#!/bin/sh\necho size $(stty size)\nstty -echo -icanon\n\
        printf '\\033[?1049h\\033[?25l'\necho waiting\nsleep 300\n",
    );
    let script = r#"trap : INT; stty rows 31 cols 97; before=$(stty -g); "$0" run scripts/wait; [ "$before" = "$(stty -g)" ] && echo restored"#;
    let client = World::binary("devhelp");
    let mut shell = Running::on_terminal(world.program("sh", &["-c", script, client.to_str().unwrap()]), 0);
    shell.answer("y\n");
    shell.wait_for("waiting");
    shell.press("\x03");
    shell
        .end()
        .code(0)
        .out("size 31 97")
        .out("\x1b[?1049l\x1b[?25h")
        .out("restored");
}

#[test]
fn whoever_attaches_can_lend_a_terminal_and_another_can_take_over() {
    let world = World::new();
    world.write("scripts/login", LOGIN).write(
        "devhelp.toml",
        "[tasks.login]\nrun = ['scripts/login']\naccess = 'write'\n",
    );
    world.detach("s", "login");
    let mut first = world.on_terminal(&["attach", "s"]);
    first.answer("y\n");
    first.wait_for("User: ");
    first.press("someone\r").wait_for("Password: ");
    world.on_terminal(&["attach", "s"]).wait_for("Another client has");
    drop(first);
    world.run(&["sessions"]).code(0);

    let mut second = world.on_terminal(&["attach", "s"]);
    wait_until("the terminal is taken over", || {
        let shown = second.text();
        // The daemon may not have seen yet that the first client has gone.
        if shown.contains("Another client has") {
            second = world.on_terminal(&["attach", "s"]);
            return false;
        }
        shown.contains("Password: ")
    });
    second.press("hunter2-horse\r");
    second.end().code(0);
    assert_eq!(world.read("../received"), "someone hunter2-horse\n");
}
