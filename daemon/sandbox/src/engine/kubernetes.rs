//! `kubernetes:IMAGE` and `kubernetes:pod/NAME`, through the user's own kubectl.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use devhelp_base::config::engines::{Engine, EngineSettings};
use devhelp_base::ids::new_id;
use devhelp_proto::text::count;
use serde_json::{Value, json};

use super::cleanup::Cleanup;
use super::client::{Client, Pipe, tidy};
use super::{Links, OWN_FOLDER, Start, Started, bootstrap, owner_id};
use crate::remote::POD_END_MARK;
use crate::spec::SandboxInputs;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const OWNER_LABEL: &str = "devhelp/owner";
const CONTAINER: &str = "commands";
const DEFAULT_USER: &str = "1000";
const DEFAULT_CPU: &str = "500m";
const DEFAULT_MEMORY: &str = "512Mi";
const DEFAULT_DEADLINE_HOURS: u32 = 8;
/// A session may go on, but every request is a new one, and pods that nobody uses cost a cluster its room.
const MAX_IDLE_PODS: usize = 2;
const START_TIMEOUT: Duration = Duration::from_secs(600);
const FIRST_POLL: Duration = Duration::from_millis(200);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(3);
/// A pod that waits for one of these will never start.
const HOPELESS_REASONS: [&str; 8] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    "CrashLoopBackOff",
];

pub async fn start_new(start: &Start<'_>, image: &str, links: &Links) -> Result<Started> {
    let kubectl = kubectl(start.engine, &start.inputs).await?;
    let name = format!("devhelp-{}", new_id());
    let owner = owner_id(&start.inputs);
    let manifest = manifest(&name, image, &start.engine.settings, &owner, start.session)?;
    start.notices.notice(format!("Starting the pod {name}.")).await?;

    let delete = kubectl.launch(&["delete", "pod", &name, "--now", "--ignore-not-found", "--timeout=20s"]);
    let cleanup = Cleanup::arm(&[delete]).await?;
    let started = async {
        let create = || {
            let mut create = kubectl.launch(&["create", "--validate=false", "-f", "-"]);
            create.stdin = Some(manifest.to_string());
            kubectl.finish(create, START_TIMEOUT)
        };
        let (mut created, _) = tokio::join!(create(), links.end_idle_pods(MAX_IDLE_PODS));
        // The namespace's quota may be full.
        if created.is_err() && make_room(start, links).await? {
            created = create().await;
        }
        created.map_err(|error| anyhow!("{error}. {}", advice(&kubectl)))?;
        tokio::spawn(delete_ended_pods(kubectl.clone(), owner));
        wait_until_running(start, &kubectl, &name, links).await?;

        let script = bootstrap::script(&format!("d={OWN_FOLDER}"));
        let (mut pipe, _, supervisor) = exec(&kubectl, &start.inputs, &name, Some(CONTAINER), &script).await?;
        bootstrap::install(&mut pipe, &supervisor).await.map(|()| pipe)
    };
    match started.await {
        Ok(pipe) => Ok(Started {
            cleanup: Some(cleanup),
            location: location(&kubectl),
            ..Started::over(pipe)
        }),
        Err(error) => {
            cleanup.run().await;
            Err(error)
        }
    }
}

pub async fn start_in(start: &Start<'_>, pod: &str, container: Option<&str>) -> Result<Started> {
    let kubectl = kubectl(start.engine, &start.inputs).await?;
    let script = bootstrap::script(bootstrap::ACCOUNTS_FOLDER);
    let (mut pipe, _, supervisor) = exec(&kubectl, &start.inputs, pod, container, &script).await?;
    bootstrap::install(&mut pipe, &supervisor).await?;
    Ok(Started {
        location: location(&kubectl),
        ..Started::over(pipe)
    })
}

pub async fn check_new(engine: &Engine, inputs: &SandboxInputs<'_>) -> Result<String> {
    let kubectl = kubectl(engine, inputs).await?;
    user_ids(&engine.settings)?;
    let reached = kubectl.call(&["version", "--request-timeout=20s"]).await;
    reached.map_err(|error| anyhow!("{error}. Check `kubectl config current-context`"))?;
    for right in [
        "create pods",
        "get pods",
        "delete pods",
        "create pods --subresource=exec",
    ] {
        let question = Vec::from_iter(["auth", "can-i"].into_iter().chain(right.split(' ')));
        if kubectl.call(&question).await.is_err() {
            bail!("`kubectl auth can-i {right}` says no. Ask for that right, or set another `namespace`");
        }
    }
    Ok("the cluster lets you create, use and delete pods".to_owned())
}

pub async fn check_in(
    engine: &Engine,
    inputs: &SandboxInputs<'_>,
    pod: &str,
    container: Option<&str>,
) -> Result<String> {
    let script = bootstrap::script(bootstrap::ACCOUNTS_FOLDER);
    let (_, system, _) = exec(&kubectl(engine, inputs).await?, inputs, pod, container, &script).await?;
    Ok(format!("the pod runs {system}"))
}

/// The context and the namespace are fixed now, so that the pod is deleted where it was made even after a switch.
async fn kubectl(engine: &Engine, inputs: &SandboxInputs<'_>) -> Result<Client> {
    let settings = &engine.settings;
    let mut kubectl = Client::required(&settings.command, "kubectl", inputs)?;
    kubectl
        .argv
        .extend(settings.context.iter().map(|name| format!("--context={name}")));
    kubectl
        .argv
        .extend(settings.namespace.iter().map(|name| format!("--namespace={name}")));

    // Inside a cluster there is no config, and so nothing to switch.
    let config = kubectl.call(&["config", "view", "--minify", "-o", "json"]).await;
    let config: Value = serde_json::from_str(&config.unwrap_or_default()).unwrap_or_default();
    let context = &config["contexts"][0];
    let is_given = |options: &[&str], argv: &[String]| {
        argv.iter()
            .any(|word| options.iter().any(|option| word.starts_with(option)))
    };
    if let Some(name) = context["name"].as_str() {
        if !is_given(&["--context"], &kubectl.argv) {
            kubectl.argv.push(format!("--context={name}"));
        }
        if !is_given(&["--namespace", "-n"], &kubectl.argv) {
            let namespace = context["context"]["namespace"].as_str().unwrap_or("default");
            kubectl.argv.push(format!("--namespace={namespace}"));
        }
    }
    Ok(kubectl)
}

/// Returns whether there were pods of this daemon's to end.
async fn make_room(start: &Start<'_>, links: &Links) -> Result<bool> {
    let ended = links.end_idle_pods(0).await as u64;
    if ended > 0 {
        start
            .notices
            .notice(format!("Ended {} of yours, to make room.", count(ended, "idle pod")))
            .await?;
    }
    Ok(ended > 0)
}

fn advice(kubectl: &Client) -> &'static str {
    match location(kubectl) {
        Some(_) => "Check `kubectl auth can-i create pods`",
        None => "Choose a cluster with `kubectl config use-context`, or set KUBECONFIG",
    }
}

fn location(kubectl: &Client) -> Option<String> {
    let options = kubectl
        .argv
        .iter()
        .filter_map(|word| word.strip_prefix("--")?.split_once('='));
    let chosen = options.filter(|(option, _)| ["context", "namespace"].contains(option));
    let parts = Vec::from_iter(chosen.map(|(option, value)| format!("{option} {value}")));
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// Also returns the pod's system, and the supervisor for that.
async fn exec(
    kubectl: &Client,
    inputs: &SandboxInputs<'_>,
    pod: &str,
    container: Option<&str>,
    script: &str,
) -> Result<(Pipe, String, std::path::PathBuf)> {
    let mut arguments = vec!["exec", "-i", "-q", pod];
    arguments.extend(container.into_iter().flat_map(|name| ["-c", name]));
    arguments.extend(["--", "sh", "-c", script]);
    let mut pipe = kubectl.open(&arguments)?;
    let (system, supervisor) = bootstrap::identify(&mut pipe, inputs.home)
        .await
        .map_err(|error| anyhow!("{error}. Check that `kubectl exec {pod} -- sh -c true` passes"))?;
    Ok((pipe, system, supervisor?))
}

/// A pod that the `restricted` standard admits, and that has nothing of the cluster's but its network.
fn manifest(name: &str, image: &str, settings: &EngineSettings, owner: &str, session: Option<&str>) -> Result<Value> {
    let (uid, gid) = user_ids(settings)?;
    let wait_for_end = format!("trap exit TERM; until [ -e {OWN_FOLDER}/{POD_END_MARK} ]; do sleep 1 & wait; done");
    let mut resources = json!({"requests": {
        "cpu": settings.cpu.as_deref().unwrap_or(DEFAULT_CPU),
        "memory": settings.memory.as_deref().unwrap_or(DEFAULT_MEMORY),
    }});
    for (resource, amount) in [("cpu", &settings.cpu), ("memory", &settings.memory)] {
        if let Some(amount) = amount {
            resources["limits"][resource] = json!(amount);
        }
    }
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "labels": {MANAGED_BY: "devhelp", OWNER_LABEL: owner},
            // A session's id may have characters that a label may not.
            "annotations": {"devhelp/session": session.unwrap_or_default()},
        },
        "spec": {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": u64::from(settings.deadline_hours.unwrap_or(DEFAULT_DEADLINE_HOURS)) * 3600,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": uid,
                "runAsGroup": gid,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "volumes": [{"name": "devhelp", "emptyDir": {}}],
            "containers": [{
                "name": CONTAINER,
                "image": image,
                // As with `docker run`, and so that an image which was loaded into the nodes is found.
                "imagePullPolicy": "IfNotPresent",
                "command": ["sh", "-c", wait_for_end],
                "env": [{"name": "DEVHELP_POD", "value": name}],
                "resources": resources,
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
                "volumeMounts": [{"name": "devhelp", "mountPath": OWN_FOLDER}],
            }],
        },
    }))
}

fn user_ids(settings: &EngineSettings) -> Result<(u32, u32)> {
    let user = settings.user.as_deref().unwrap_or(DEFAULT_USER);
    let (uid, gid) = user.split_once(':').unwrap_or((user, user));
    let ids = uid.parse().ok().filter(|uid| *uid != 0).zip(gid.parse().ok());
    ids.context("a pod's `user` in config.toml must be a number other than 0, or `UID:GID`")
}

async fn wait_until_running(start: &Start<'_>, kubectl: &Client, name: &str, links: &Links) -> Result<()> {
    let deadline = Instant::now() + START_TIMEOUT;
    let mut pause = FIRST_POLL;
    let mut told = String::new();
    loop {
        tokio::time::sleep(pause).await;
        pause = MAX_POLL_INTERVAL.min(pause + pause / 4);
        let pod: Value = serde_json::from_str(&kubectl.call(&["get", "pod", name, "-o", "json"]).await?)?;
        let status = &pod["status"];
        let mut containers = status["containerStatuses"].as_array().into_iter().flatten();
        let state = containers.find(|container| container["name"] == CONTAINER);
        let state = state.map_or(&Value::Null, |container| &container["state"]);
        let text = |value: &Value| tidy(value.as_str().unwrap_or_default());

        if state["running"].is_object() {
            return Ok(());
        }
        if state["terminated"].is_object() {
            bail!(
                "its pod ended at once: {}. The image needs `sh`",
                text(&state["terminated"]["message"])
            );
        }
        if status["phase"] == "Failed" {
            bail!("its pod failed: {}", text(&status["message"]));
        }
        if HOPELESS_REASONS
            .iter()
            .any(|reason| state["waiting"]["reason"] == *reason)
        {
            let why = text(&state["waiting"]["message"]);
            bail!("its pod cannot start: {why}. Check the image's name, and that the cluster may pull it");
        }
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let unscheduled = conditions.find(|condition| condition["reason"] == "Unschedulable");
        let why = unscheduled
            .map(|condition| text(&condition["message"]))
            .unwrap_or_default();
        if Instant::now() > deadline {
            bail!("its pod did not start in ten minutes. `kubectl get events` may say why");
        }
        // A cluster may add a node, so this is worth waiting for.
        if !why.is_empty() && !make_room(start, links).await? && why != told {
            start
                .notices
                .notice(format!("The pod waits for a node: {why}."))
                .await?;
            told = why;
        }
    }
}

/// Such a pod is left when this machine lost the cluster, or was switched off.
async fn delete_ended_pods(kubectl: Client, owner: String) {
    let labels = format!("--selector={MANAGED_BY}=devhelp,{OWNER_LABEL}={owner}");
    let phases = "--field-selector=status.phase!=Running,status.phase!=Pending,status.phase!=Unknown";
    let _ = kubectl.call(&["delete", "pods", &labels, phases, "--wait=false"]).await;
}
