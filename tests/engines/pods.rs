//! What only a cluster needs. The test's namespace enforces the `restricted` standard.

use super::{exec_sh, sh, world};
use crate::support::*;

fn kubectl(world: &World, arguments: &[&str]) -> String {
    run_to_end(world.program("kubectl", arguments)).code(0).stdout
}

#[test(needs = [Engine::cluster])]
fn ten_sessions_draft_in_ten_pods_at_once_and_all_are_applied() {
    let model = Model::responding(|request| match results_in(request).len() {
        0 => exec_sh("echo $DEVHELP_POD >$DEVHELP_POD.txt"),
        _ => say("Done."),
    });
    let world = world().with_model(&model);
    world.configure("[engines.kubernetes]\ncpu = '100m'\n");
    let (engine, sessions) = (
        Engine::current(),
        Vec::from_iter((0..10).map(|number| format!("s{number}"))),
    );
    for session in &sessions {
        world
            .run(&["--detach", "--session", session, "--sandbox", engine.sandbox(), "go"])
            .code(0);
    }
    for count in 1..=10 {
        wait_until("one more draft waits", || world.list(&["approvals"]).len() >= count);
    }
    let pods = engine.places(&world);
    assert_eq!(pods.len(), 10);
    assert!(
        world
            .list(&["sessions"])
            .iter()
            .all(|session| session["engine"] == engine.sandbox())
    );

    for question in world.list(&["approvals"]) {
        world.run(&["approve", question["id"].as_str().unwrap()]).code(0);
    }
    wait_until("all are done", || {
        world
            .list(&["sessions"])
            .iter()
            .all(|session| session["ending"] == "done")
    });
    for pod in pods.iter().map(|pod| pod.trim_start_matches("pod/")) {
        assert_eq!(world.read(format!("{pod}.txt")).trim(), pod);
    }
    world.run(&["sessions", "rm", "s0"]).code(0);
    wait_until("that session's pod is gone", || engine.places(&world).len() == 9);
}

#[test(needs = [Engine::cluster])]
fn a_new_pod_has_the_configs_resources_a_deadline_and_no_token() {
    let world = world();
    world.configure("[engines.kubernetes]\ncpu = '250m'\nmemory = '200Mi'\ndeadline_hours = 2\n");
    sh(&world, "[ ! -e /var/run/secrets ] && id -u", &[])
        .code(0)
        .out("1000");
    let pod = &Engine::current().places(&world)[0];
    let pod: Value = serde_json::from_str(&kubectl(&world, &["get", pod, "-o", "json"])).unwrap();
    assert_eq!(pod["spec"]["activeDeadlineSeconds"], 7200);
    let limits = &pod["spec"]["containers"][0]["resources"]["limits"];
    assert_eq!(*limits, json!({"cpu": "250m", "memory": "200Mi"}));
}

#[test(needs = [Engine::cluster])]
fn an_existing_pod_is_used_behind_walls_and_is_not_deleted() {
    let world = world();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "mine"}, "spec": {
        "terminationGracePeriodSeconds": 0,
        "securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": "app", "image": IMAGE, "imagePullPolicy": "Never",
            "command": ["sh", "-c", "echo data >/home/dev/data; exec sleep 600"],
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    }});
    let file = world.root.join("pod.json");
    world.write(&file, pod.to_string());
    kubectl(&world, &["create", "-f", file.to_str().unwrap()]);
    kubectl(&world, &["wait", "--for=condition=Ready", "pod/mine", "--timeout=55s"]);

    let script = "rm /home/dev/data; cp a.txt b.txt";
    world
        .run(&[
            "exec",
            "--yes",
            "--sandbox",
            "kubernetes:pod/mine/app",
            "--",
            "sh",
            "-c",
            script,
        ])
        .code(0);
    assert_eq!(world.read("b.txt"), "one\n");
    world.kill_daemon();
    assert_eq!(
        kubectl(&world, &["exec", "mine", "--", "cat", "/home/dev/data"]),
        "data\n"
    );
    kubectl(&world, &["delete", "pod", "mine"]);
}

#[test(needs = [Engine::cluster])]
fn idle_pods_make_room_for_a_new_one() {
    let world = world();
    world.write("scripts/test", "#!/bin/sh\necho passed\n");
    let request = ["--sandbox", Engine::current().sandbox(), "run the tests"];
    world.configure("[engines.kubernetes]\ncpu = '100m'\n");
    for _ in 0..4 {
        world.run(&request).code(0);
    }
    assert_eq!(Engine::current().places(&world).len(), 3);

    // The node has no room for this beside any other.
    let cores = kubectl(
        &world,
        &["get", "nodes", "-o", "jsonpath={.items[0].status.allocatable.cpu}"],
    );
    world.configure(&format!("[engines.kubernetes]\ncpu = '{cores}'\n"));
    world.run(&request).code(0).err("to make room");
}
