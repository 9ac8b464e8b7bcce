//! `container[:IMAGE]`, on Docker or podman. Nothing of this machine is mounted: the copy lies in a volume.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use devhelp_base::config::engines::Engine;
use devhelp_base::ids::new_id;

use super::cleanup::Cleanup;
use super::client::Client;
use super::devcontainer::{Devcontainer, ImageSource};
use super::image::{self, Image};
use super::{OWN_FOLDER, Start, Started, bootstrap, owner_id, short_hash, supervisor_file};
use crate::remote::SERVE;
use crate::spec::SandboxInputs;

/// These choose the machine that a client speaks to.
pub const PLACE_VARIABLES: [&str; 4] = [
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "CONTAINER_HOST",
    "CONTAINER_CONNECTION",
];
const SUPERVISOR: &str = "/.devhelp-remote";
const OWNER_LABEL: &str = "devhelp/owner";
const MAX_UNUSED_VOLUME_AGE: Duration = Duration::from_hours(7 * 24);
/// The container goes when its input ends. No log is kept, since the pipe carries the workspace's files.
const OPTIONS: [&str; 9] = [
    "--interactive",
    "--rm",
    "--log-driver=none",
    "--no-healthcheck",
    "--security-opt=no-new-privileges",
    "--cap-drop=NET_RAW",
    "--cap-drop=MKNOD",
    "--user=0:0",
    "--workdir=/",
];

pub async fn start(start: &Start<'_>, named_image: Option<&str>, id: &str) -> Result<Started> {
    let client = choose_client(start.engine, &start.inputs).await?;
    let settings = &start.engine.settings;
    let devcontainer = start.devcontainer;
    let image = match (named_image, devcontainer.map(|found| (found, &found.source))) {
        (Some(name), _) => image::pulled(start, &client, name).await?,
        (None, Some((_, ImageSource::Named(name)))) => image::pulled(start, &client, name).await?,
        (None, Some((found, ImageSource::Built(build)))) => image::built(start, &client, found, build).await?,
        (None, None) => bail!("it has no image"),
    };
    let supervisor = supervisor_file::find(start.inputs.home, &image.os, &image.architecture)?;
    let user = settings
        .user
        .clone()
        .or(devcontainer.and_then(|found| found.user.clone()));
    let user = user.or(image.user());
    let folder = devcontainer.map(|found| found.folder.clone());

    let name = format!("devhelp-{}", new_id());
    let label = format!("--label={OWNER_LABEL}={}", owner_id(&start.inputs));
    let mut create = vec!["create".to_owned(), format!("--name={name}"), label.clone()];
    create.extend(OPTIONS.map(str::to_owned));
    create.extend(client.proxy_option());
    // What another image or user has built is of no use.
    let volume = format!("devhelp-{}", short_hash((id, &image.id, &user, &folder)));
    let mut volumes = vec![(volume.clone(), Path::new(OWN_FOLDER))];
    volumes.extend(folder.as_deref().map(|folder| (format!("{volume}-workspace"), folder)));
    for (volume, path) in &volumes {
        keep_volume(&client, &start.inputs, volume, &label).await?;
        create.push(format!("--volume={volume}:{}", path.display()));
    }
    create.extend(settings.cpu.iter().map(|cpu| format!("--cpus={}", in_cores(cpu))));
    // Kubernetes writes `4Gi` for what these write as `4g`.
    create.extend(
        settings
            .memory
            .iter()
            .map(|memory| format!("--memory={}", memory.trim_end_matches('i'))),
    );
    create.extend([&format!("--entrypoint={SUPERVISOR}"), &image.id, SERVE, OWN_FOLDER].map(str::to_owned));

    // The supervisor gets a moment to remove a secret from the volume.
    let stop = client.launch(&["stop", "-t", "8", &name]);
    let cleanup = Cleanup::arm(&[stop, client.launch(&["rm", "--force", "--volumes", &name])]).await?;
    let started = async {
        client.call(&create).await?;
        let source = supervisor.to_str().context("the path of devhelp-remote is not UTF-8")?;
        client.call(&["cp", source, &format!("{name}:{SUPERVISOR}")]).await?;
        let mut pipe = client.open(&["start", "--attach", "--interactive", &name])?;
        bootstrap::await_greeting(&mut pipe, &supervisor).await.map(|()| pipe)
    };
    match started.await {
        Ok(pipe) => {
            tokio::spawn(remove_unused_volumes(client, volume_marks(&start.inputs)));
            Ok(Started {
                pipe,
                cleanup: Some(cleanup),
                location: location(&start.inputs),
                user,
                folder,
            })
        }
        Err(error) => {
            cleanup.run().await;
            Err(error)
        }
    }
}

pub async fn check(engine: &Engine, inputs: &SandboxInputs<'_>, named_image: Option<&str>) -> Result<String> {
    let source = match named_image {
        Some(name) => ImageSource::Named(name.to_owned()),
        None => Devcontainer::read(inputs.index)?.source,
    };
    let client = choose_client(engine, inputs).await?;
    let answers = format!("{} answers", client.name());
    let ImageSource::Named(name) = source else {
        return Ok(format!("{answers}, and builds the image on first use"));
    };
    match Image::inspect(&client, &name).await {
        Ok(image) => supervisor_file::find(inputs.home, &image.os, &image.architecture)
            .map(|_| format!("{answers}, and has the image")),
        Err(_) => Ok(format!("{answers}, and will try to pull {name} on first use")),
    }
}

/// Docker if its daemon answers, and else podman.
async fn choose_client(engine: &Engine, inputs: &SandboxInputs<'_>) -> Result<Client> {
    let clients = match &engine.settings.command[..] {
        [] => Vec::from_iter(
            ["docker", "podman"]
                .iter()
                .filter_map(|name| Client::find(&[name], inputs)),
        ),
        command => vec![Client::required(command, "", inputs)?],
    };
    let mut failure = None;
    for (position, client) in clients.iter().enumerate() {
        let is_last = position + 1 == clients.len();
        match client.call(&["version"]).await {
            // Docker's client is speaking to podman, whose own client is next.
            Ok(version) if !is_last && version.contains("Podman Engine") => {}
            Ok(_) => return Ok(client.clone()),
            Err(error) => drop(failure.get_or_insert(anyhow!("{error}. Check that `{} info` passes", client.name()))),
        }
    }
    Err(failure.unwrap_or(anyhow!(
        "neither docker nor podman is installed. Install one, or check PATH"
    )))
}

/// The variable that points the client at its machine, if one does.
fn location(inputs: &SandboxInputs) -> Option<String> {
    let mut set = PLACE_VARIABLES
        .iter()
        .filter_map(|name| Some((name, inputs.caller.var(name)?)));
    set.next().map(|(name, value)| format!("{name}={value}"))
}

/// Kubernetes writes `500m` for half a core.
fn in_cores(cpu: &str) -> String {
    match cpu.strip_suffix('m').and_then(|number| number.parse::<f64>().ok()) {
        Some(thousandths) => (thousandths / 1000.0).to_string(),
        None => cpu.to_owned(),
    }
}

/// A folder with an empty file for each volume, whose time says when the volume was last used.
fn volume_marks(inputs: &SandboxInputs) -> std::path::PathBuf {
    inputs.home.state_dir.join("volumes")
}

async fn keep_volume(client: &Client, inputs: &SandboxInputs<'_>, volume: &str, label: &str) -> Result<()> {
    let mark = volume_marks(inputs).join(volume);
    if !mark.exists() {
        // If this fails, the container makes the volume itself, only with no label.
        let _ = client.call(&["volume", "create", label, volume]).await;
    }
    fs::create_dir_all(volume_marks(inputs))?;
    Ok(fs::File::create(mark)?.set_modified(std::time::SystemTime::now())?)
}

async fn remove_unused_volumes(client: Client, marks: std::path::PathBuf) {
    for mark in fs::read_dir(marks).into_iter().flatten().flatten() {
        let used = mark.metadata().and_then(|metadata| metadata.modified());
        let is_old = used.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_UNUSED_VOLUME_AGE));
        // With no `--force`, a volume that a container has stays.
        if is_old
            && client
                .call(&["volume", "rm", &mark.file_name().to_string_lossy()])
                .await
                .is_ok()
        {
            let _ = fs::remove_file(mark.path());
        }
    }
}
