//! The network is closed until a yes, or the user is told that it cannot be.

use super::{sh, sh_arguments, world};
use crate::support::*;

/// No packet leaves: the address is one for documentation, and the sandbox refuses the call itself.
const CONNECT: &str =
    "if command -v bash >/dev/null; then bash -c ': </dev/tcp/192.0.2.1/9'; else nc -w 1 192.0.2.1 9; fi";

#[test(needs = [Engine::any])]
fn the_network_needs_a_yes() {
    let world = world();
    let mut offered = world.on_terminal(&sh_arguments(CONNECT, &[]));
    let question = offered.answer("n\n");
    assert_has(&question, "it tried to reach the network");
    assert_has(&question, &format!("the network of {}", Engine::current().sandbox()));
    offered.end().code(1);
}

#[test(needs = [Engine::any])]
fn without_landlock_a_container_still_has_no_network_and_a_host_asks_for_each_command() {
    let world = world();
    let (kind, _) = Engine::current().sandbox().split_once(':').unwrap();
    world.configure(&format!("[engines.{kind}]\nenv = {{ DEVHELP_LANDLOCK_ABI = '0' }}\n"));
    if kind != "ssh" {
        sh(&world, CONNECT, &[]).code(1).err("it tried to reach the network");
        return;
    }
    let unasked = sh(&world, "echo ran", &[]).code(77);
    assert_eq!(
        unasked
            .err("cannot confine commands on ssh:box")
            .err("all that you have on")
            .stdout,
        ""
    );
    sh(&world, "echo ran", &["--yes"]).code(0).out("ran");
}
