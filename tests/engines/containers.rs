//! What only a container needs: the devcontainer, its trust, and its user.

use std::fs;

use super::world;
use crate::support::*;

fn in_devcontainer(world: &World, script: &str) -> Ended {
    world.run(&["exec", "--sandbox", "container", "--", "sh", "-c", script])
}

#[test(needs = [Engine::containers])]
fn a_devcontainer_needs_trust_and_nothing_in_it_touches_this_machine() {
    let mut world = world();
    world.set("HOSTS", "this machine's");
    let (mark, home) = (world.root.join("ran-here"), world.home.display());
    let settings = format!(
        "\u{feff}// A comment\r\n{{\"image\": \"{IMAGE}\", \"remoteUser\": \"dev\", \"workspaceFolder\": \"/src\",\r\n\
         \"containerEnv\": {{\"A\": \"${{localEnv:HOSTS:default}}\"}}, \"remoteEnv\": {{\"PATH\": \"${{containerEnv:PATH}}:/x\"}},\
         \"initializeCommand\": \"touch {}\", \"privileged\": true, \"mounts\": [\"source={home},target=/host,type=bind\"],}}",
        mark.display()
    );
    world.write(".devcontainer/devcontainer.json", &settings);
    let look = "echo $(id -un) $HOME $PWD $A $PATH; [ ! -e /host ] && [ ! -e /dev/mem ]";
    in_devcontainer(&world, look).code(77).err("devhelp trust");
    assert_eq!(Engine::current().places(&world), [""; 0]);

    let mut asked = world.on_terminal(&["exec", "--sandbox", "container", "--", "sh", "-c", look]);
    assert_has(&asked.answer("y\n"), IMAGE);
    let ended = asked.end().code(0).out("dev /home/dev /src default /bin:/x");
    ended.out("initializeCommand, mounts, privileged, ${localEnv:HOSTS}");
    assert!(!mark.exists());
    in_devcontainer(&world, "true").code(0);
    world.write(".devcontainer/devcontainer.json", settings.replace("/src", "/app"));
    in_devcontainer(&world, "true")
        .code(77)
        .err("changed since you trusted it");
}

#[test(needs = [Engine::containers])]
fn setup_offers_a_devcontainer_that_is_built_without_secrets() {
    let world = world();
    world
        .write(".gitignore", ".env\n")
        .write(".env", "API_TOKEN=fake-secret-0451-abcdef\n");
    world
        .write("mix.exs", "defmodule A.MixProject do\nend\n")
        .write("mix.lock", "%{}\n");
    world.write(
        "tools/mix",
        "#!/bin/sh\necho \"mix $* in $PWD, built with\" $(ls -A /context)\n",
    );
    let dockerfile = format!("FROM {IMAGE}\nCOPY . /context\nCOPY tools/mix /bin/mix\n");
    world.write(".devcontainer/Dockerfile", &dockerfile);
    let settings = r#"{"build": {"dockerfile": "Dockerfile", "context": ".."}}"#;
    world.write(".devcontainer/devcontainer.json", settings).commit();
    world.run(&["setup"]).out("`devhelp setup --sandbox container`");

    let mut setup = world.on_terminal(&["setup"]);
    assert_has(&setup.answer("y\n"), "this machine lacks mix");
    assert_has(&setup.answer("y\n"), "the network of the devcontainer");
    setup.end().code(0).out("Add `--sandbox container`");
    let tested = world.run(&["--sandbox", "container", "run the tests"]).code(0);
    assert_lacks(&tested.err("mix test in /workspaces/repo").err("a.txt").stderr, ".env");

    world.write(".devcontainer/Dockerfile", dockerfile + "RUN --network=host true\n");
    in_devcontainer(&world, "true").code(2).err("lifts a wall");
    fs::write(world.repo.join(".devcontainer/Dockerfile"), "FROM scratch\n").unwrap();
    world.write(".devcontainer/devcontainer.json", settings.replace("..", "../.."));
    in_devcontainer(&world, "true").code(2).err("outside the workspace");
}

#[test(needs = [Engine::containers])]
fn installed_packages_outlast_the_container() {
    let world = world();
    super::sh(&world, "mkdir node_modules; echo kept >node_modules/x", &[]).code(0);
    world.run(&["daemon", "stop"]).code(0);
    wait_until("the container is gone", || Engine::current().places(&world).is_empty());
    super::sh(&world, "cat node_modules/x", &[]).code(0).out("kept");
}

#[test(needs = [Engine::containers])]
fn a_job_that_names_the_devcontainers_folder_never_gets_the_commands_copy() {
    let world = world();
    let settings =
        json!({"image": IMAGE, "remoteUser": "dev", "workspaceFolder": "/src", "containerEnv": {"APP": "/src"}});
    world.write(".devcontainer.json", settings.to_string());
    world.write(
        "writer.sh",
        "cat /src/a.txt; echo job >/src/a.txt; echo own >/tmp/x; cat /tmp/x\n",
    );
    world.run(&["trust"]).code(0);
    let script = "echo named >/src/b; cat b $APP/b; sh writer.sh 2>/dev/null";
    for flags in [&[][..], &["--escalate", "network", "--yes"]] {
        let start = ["exec", "--background", "--sandbox", "container"];
        world
            .run(&[&start, flags, &["--", "sh", "-c", script]].concat())
            .code(0);
        wait_until("the job has ended", || {
            world.list(&["jobs"]).iter().all(|job| job["state"] == "done")
        });
        assert_eq!(world.run(&["jobs", "logs"]).stdout, "named\nnamed\nown\n");
    }
}
