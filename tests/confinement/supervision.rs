//! A command's limits, its end when its supervisor is killed, and tiers that fail for a while.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

fn in_shell(world: &World, script: &str) -> Ended {
    run_to_end(world.shell("sh", &["-c", script]))
}

#[test(on = CONFINING_TIERS)]
fn a_command_gets_its_callers_limits_and_not_those_of_the_daemons_starter(tier: Tier) {
    const SHOW: &str = "ulimit -f; ulimit -n; nice";
    let world = tier.world();
    world.write("scripts/show", format!("#!/bin/sh\n{SHOW}\n"));
    // The first caller starts the daemon. The last caller has lower limits than that daemon.
    for limits in [
        "ulimit -f 9000; nice -n 5",
        "",
        "ulimit -f 8000; ulimit -S -n 200; nice -n 3",
    ] {
        let own = in_shell(&world, &format!("{limits} scripts/show")).stdout;
        assert_eq!(
            in_shell(&world, &format!("{limits} devhelp run scripts/show"))
                .code(0)
                .stdout,
            own
        );
    }
}

#[test(on = CONFINING_TIERS)]
fn a_killed_supervisor_leaves_no_process(tier: Tier) {
    for flags in [&[][..], &["--escalate", "unconfined", "--yes"]] {
        let world = tier.world();
        let sleep = format!("sleep {}", world.unique_seconds());
        let detached = if cfg!(target_os = "linux") { "setsid" } else { "" };
        world.write(
            "scripts/wait",
            format!("#!/bin/sh\n({detached} {sleep} &)\n{sleep}\n:\n"),
        );
        let running = world.start(&[&["run", "scripts/wait"], flags].concat());
        wait_until("both run", || count_processes(&sleep) == 2);
        let daemon = world.daemon_pid().unwrap().as_raw_pid();
        for supervisor in in_shell(&world, &format!("pgrep -P {daemon}")).code(0).stdout.lines() {
            let _ = kill_process(Pid::from_raw(supervisor.parse().unwrap()).unwrap(), Signal::KILL);
        }
        running.end().err("lost its supervisor");
        assert_eq!(count_processes(&sleep), 0);
    }
}

#[test(on = OVERLAY)]
fn a_tier_comes_back_once_its_fault_is_gone(tier: Tier) {
    let mut world = tier.world();
    let obstacle = world.state.join("sandbox/stage");
    world
        .set("DEVHELP_LANDLOCK_ABI", "0")
        .write(&obstacle, "")
        .run(&["hello"])
        .err("Sandbox: ask first");
    world.env.remove("DEVHELP_LANDLOCK_ABI");
    world.run(&["hello"]).err("Sandbox: copy");
    std::fs::remove_file(obstacle).unwrap();
    wait_until("it rehearses", || {
        world.run(&["hello"]).stderr.contains("Sandbox: rehearsal")
    });
}

#[test(on = OVERLAY)]
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn it_rehearses_under_another_programs_seccomp_listener(tier: Tier) {
    // Installs a filter that allows everything, and keeps its listener open while a daemon runs below it.
    const LISTEN: &str = r#"my ($prctl, $seccomp) = splice @ARGV, 0, 2;
        my $allow = pack "SCCL", 6, 0, 0, 0x7fff0000;
        my $program = pack "Sx6P8", 1, $allow;
        syscall($prctl + 0, 38, 1, 0, 0, 0) == 0 && syscall($seccomp + 0, 1, 8, $program) >= 0 or die $!;
        exit !!system @ARGV"#;
    let [prctl, seccomp] = if cfg!(target_arch = "x86_64") {
        ["157", "317"]
    } else {
        ["167", "277"]
    };
    let mut world = tier.world();
    world
        .set("DEVHELP_LANDLOCK_ABI", "4")
        .write("Makefile", "show:\n\t@echo ran\n");
    let script = "devhelp run show && DEVHELP_SANDBOX_TIER=read-only devhelp hello; devhelp daemon stop";
    let under_listener = world.shell("perl", &["-e", LISTEN, prctl, seccomp, "sh", "-c", script]);
    run_to_end(under_listener).code(0).out("ran\n").err("seccomp listener");
    assert_eq!(world.audit_entries("started")[0]["sandbox"], "rehearsal");
}
