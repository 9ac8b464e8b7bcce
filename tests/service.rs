//! The daemon as a system service, and across an upgrade.

use std::path::{Path, PathBuf};

use crate::support::*;

/// Copies both binaries into a folder, as an installer would. `cp` does the copying, because a program cannot start
/// while a descriptor that writes to it is open, and a fork of this process could inherit one.
fn install(world: &World, folder: &Path) -> PathBuf {
    std::fs::create_dir_all(folder).unwrap();
    for name in ["devhelp", "devhelpd"] {
        let _ = std::fs::remove_file(folder.join(name));
        assert!(
            world
                .program("cp", &[])
                .arg(World::binary(name))
                .arg(folder)
                .status()
                .unwrap()
                .success()
        );
    }
    folder.join("devhelp")
}

fn run(world: &World, program: impl AsRef<Path>, args: &[&str]) -> Ended {
    run_to_end(world.program(program, args))
}

#[test]
fn an_upgrade_replaces_an_idle_daemon_and_leaves_a_busy_one() {
    let world = World::new();
    world.write("scripts/hang", "#!/bin/sh\nsleep 300\n");
    let client = install(&world, &world.root.join("bin"));
    run(&world, &client, &["run", "scripts/hang", "--background", "--yes"]).code(0);
    let old = world.daemon_pid();

    install(&world, &world.root.join("bin"));
    run(&world, &client, &["jobs", "stop"])
        .code(0)
        .err("older build")
        .err("busy");
    assert_eq!(world.daemon_pid(), old);
    wait_until("it is replaced", || {
        run(&world, &client, &["sessions"]).exit_code == 0 && world.daemon_pid() != old
    });
}

#[test]
fn cron_finds_the_daemon_of_a_login_with_xdg_variables() {
    let mut world = World::new();
    world.env.remove("DEVHELP_HOME");
    let state = world.root.join("xdg-state");
    let runtime = world.root.join("tmp");
    world
        .set("XDG_STATE_HOME", state)
        .set("XDG_RUNTIME_DIR", runtime)
        .run(&["daemon", "start"])
        .code(0);
    let of_login = world.daemon_pid();
    world.env.retain(|name, _| ["HOME", "PATH"].contains(&name.as_str()));
    world.run(&["sessions"]).code(0);
    assert_eq!(world.daemon_pid(), of_login);
}

#[cfg(target_os = "linux")]
mod systemd {
    use std::os::unix::net::UnixDatagram;

    use super::*;

    /// Stands in for the user's service manager, which a test must not touch.
    fn with_fake_systemctl(on_restart: &str) -> World {
        let mut world = World::new();
        world.write(
            "../fake/systemctl",
            format!("#!/bin/sh\necho \"$*\" >> \"$HOME/managed\"\n[ \"$2\" != restart ] || {on_restart}\n"),
        );
        let path = format!("{}:{}", world.home.join("fake").display(), world.env["PATH"]);
        world.set("PATH", path);
        world
    }

    fn starting_the_daemon() -> String {
        format!("('{}' >/dev/null 2>&1 &)", World::binary("devhelpd").display())
    }

    #[test]
    fn once_installed_the_daemon_is_started_through_it() {
        let world = with_fake_systemctl(&starting_the_daemon());
        world.run(&["daemon", "install"]).code(0);
        assert_has(&world.read("../managed"), "--user enable devhelp.socket");
        wait_until("the manager has started it", || world.daemon_pid().is_some());
        world.run(&["daemon", "stop"]).code(0);
        world.run(&["sessions"]).code(0);
        assert_eq!(world.read("../managed").matches("restart").count(), 2);

        world
            .write("../fake/systemctl", "#!/bin/sh\nexit 1\n")
            .run(&["daemon", "install"])
            .code(1)
            .err("stays as it was");
        assert!(world.has("../.config/systemd/user/devhelp.socket"));
        world.run(&["daemon", "uninstall"]).code(0);
        assert!(!world.has("../.config/systemd/user/devhelp.socket"));
        assert_lacks(&world.run(&["sessions"]).code(0).stderr, "service");
    }

    #[test]
    fn a_failed_install_leaves_nothing_behind() {
        let world = with_fake_systemctl("{ echo no bus >&2; exit 1; }");
        world
            .run(&["daemon", "install"])
            .code(1)
            .err("no bus")
            .err("nothing was installed");
        assert!(!world.has("../.config/systemd/user/devhelp.service"));
        world.run(&["sessions"]).code(0);
    }

    #[test(ignore = "needs systemd")]
    fn shipped_and_installed_units_pass_verification() {
        let mut world = with_fake_systemctl(&starting_the_daemon());
        let runtime = world.root.join("tmp");
        world.set("XDG_RUNTIME_DIR", runtime);
        install(&world, &world.home.join(".local/bin"));
        world.write("devhelp.socket", include_str!("../systemd/devhelp.socket"));
        world.write("devhelp.service", include_str!("../systemd/devhelp.service"));
        let verify = |folder: &str| {
            let units = ["socket", "service"].map(|kind| format!("{folder}/devhelp.{kind}"));
            assert_eq!(
                run(
                    &world,
                    "systemd-analyze",
                    &["--user", "verify", "--man=no", &units[0], &units[1]]
                )
                .code(0)
                .stderr,
                ""
            );
        };
        verify(".");
        run(
            &world,
            install(&world, &world.root.join("100% $HOME é")),
            &["daemon", "install"],
        )
        .code(0);
        verify(world.home.join(".config/systemd/user").to_str().unwrap());
    }

    #[test(ignore = "needs systemd")]
    fn it_serves_a_turn_on_an_inherited_socket_and_says_when_it_is_ready() {
        let world = World::example();
        std::fs::create_dir(&world.state).unwrap();
        let socket = world.state.join("daemon.sock");
        let notify = world.root.join("notify");
        let manager = UnixDatagram::bind(&notify).unwrap();
        let mut command = world.program("systemd-socket-activate", &["-E", "HOME", "-E", "DEVHELP_HOME", "-E"]);
        command
            .arg(format!("NOTIFY_SOCKET={}", notify.display()))
            .arg("-l")
            .arg(&socket)
            .arg(World::binary("devhelpd"));
        let mut activator = Running::piped(command, b"");
        activator.wait_for("Listening on");

        world
            .run(&["how do I deploy payments"])
            .code(0)
            .out("devhelp run deploy payments");
        assert_eq!(world.daemon_pid().unwrap().as_raw_pid() as u32, activator.id());
        let mut message = [0; 64];
        let length = manager.recv(&mut message).unwrap();
        assert_has(std::str::from_utf8(&message[..length]).unwrap(), "READY=1");
        world.run(&["daemon", "stop"]).code(0);
        activator.end().code(0);
        assert!(socket.exists(), "the socket is the manager's");
    }
}

#[test(ignore = "needs Python's grpcio-tools, grpcio-health-checking and grpcio-reflection, in DEVHELP_TEST_PYTHON")]
fn a_client_generated_from_the_proto_alone_runs_a_turn() {
    let world = World::example();
    let python = std::env::var("DEVHELP_TEST_PYTHON").unwrap();
    world.write("../devhelp.proto", include_str!("../proto/devhelp/v1/devhelp.proto"));
    world.write("../ask.py", include_str!("../examples/python/ask.py"));
    run(
        &world,
        &python,
        &[
            "-m",
            "grpc_tools.protoc",
            "-I..",
            "--python_out=..",
            "--grpc_python_out=..",
            "../devhelp.proto",
        ],
    )
    .code(0);
    world.run(&["trust"]).code(0);
    let socket = world.state.join("daemon.sock");
    let socket = socket.to_str().unwrap();
    Running::piped(
        world.program(&python, &["../ask.py", socket, "deploy payments"]),
        b"y\n",
    )
    .end()
    .code(0)
    .out("deployed payments");

    let probe = "import sys, grpc
from grpc_health.v1 import health_pb2 as h, health_pb2_grpc as hg
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase as Reflection
channel = grpc.insecure_channel('unix:' + sys.argv[1], [('grpc.default_authority', 'devhelp')])
print(hg.HealthStub(channel).Check(h.HealthCheckRequest()), Reflection(channel).get_services())";
    run(&world, &python, &["-c", probe, socket])
        .code(0)
        .out("status: SERVING")
        .out("devhelp.v1.Devhelp");
}
