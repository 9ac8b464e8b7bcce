//! An approved command can prompt on the user's terminal, and what is typed stays between the two.

use crate::support::*;

const LOGIN: &str = "#!/bin/sh\nprintf 'User: '; read user\nstty -echo; printf 'Password: '; read password; stty echo\n\
    echo \"$user $password\" > ../received\necho \"welcome, $password\"\necho session opened\n";

#[test]
fn what_is_typed_reaches_the_command_and_no_model_or_log() {
    let model = Model::new([task("login", &[]), say("Logged in.")]);
    let world = World::new().with_model(&model);
    world
        .write("scripts/login", LOGIN)
        .write("devhelp.toml", "[tasks.login]\nrun = ['scripts/login']\naccess = 'write'\n");
    let mut turn = world.on_terminal(&["log in"]);
    turn.answer("y\n");
    turn.wait_for("User: ");
    turn.press("visible-name\r").wait_for("Password: ");
    turn.press("hunter2-horse\r");
    turn.end().code(0).out("visible-name").out("Logged in.");
    assert_eq!(world.read("../received"), "visible-name hunter2-horse\n");
    assert_has(&model.results()[0], "session opened");
    for typed in ["visible-name", "hunter2-horse"] {
        assert_lacks(&(model.heard() + &world.stored()), typed);
    }
}

#[test]
fn the_terminal_has_its_size_and_is_left_as_it_was() {
    let world = World::new();
    world.write("scripts/wait", "#!/bin/sh\necho size $(stty size)\nstty -echo -icanon\necho waiting\nsleep 300\n");
    let script = r#"trap : INT; stty rows 31 cols 97; before=$(stty -g); "$0" run scripts/wait; [ "$before" = "$(stty -g)" ] && echo restored"#;
    let client = World::binary("devhelp");
    let mut shell = Running::on_terminal(world.program("sh", &["-c", script, client.to_str().unwrap()]));
    shell.answer("y\n");
    shell.wait_for("waiting");
    shell.press("\x03");
    shell.end().code(0).out("size 31 97").out("restored");
}
