//! Gets a container's image: the one that is there, a pull, or a devcontainer's build.

use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use devhelp_workspace::changes::transfer::{RemotePaths, Replica, Root, Source, View};
use devhelp_workspace::changes::twin::{Mask, Progress, Relocation};
use serde::Deserialize;
use serde_json::Value;
use tokio::task::block_in_place;

use super::client::Client;
use super::devcontainer::{Build, Devcontainer};
use super::{Start, short_hash};
use crate::spec::{SandboxInputs, always_hidden};

const SLOW_TIMEOUT: Duration = Duration::from_hours(1);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Image {
    pub id: String,
    pub os: String,
    pub architecture: String,
    #[serde(default)]
    config: Value,
}

impl Image {
    pub async fn inspect(client: &Client, name: &str) -> Result<Self> {
        let [image] = serde_json::from_str::<[Self; 1]>(&client.call(&["image", "inspect", name]).await?)?;
        Ok(image)
    }

    pub fn user(&self) -> Option<String> {
        self.config["User"]
            .as_str()
            .filter(|user| !user.is_empty())
            .map(str::to_owned)
    }
}

pub async fn pulled(start: &Start<'_>, client: &Client, name: &str) -> Result<Image> {
    if let Ok(image) = Image::inspect(client, name).await {
        return Ok(image);
    }
    start.notices.notice(format!("Pulling {name}.")).await?;
    let pulled = client
        .finish(client.launch(&["pull", "--quiet", name]), SLOW_TIMEOUT)
        .await;
    pulled.map_err(|error| {
        anyhow!(
            "{error}. Check the name, and that `{} pull {name}` passes",
            client.name()
        )
    })?;
    Image::inspect(client, name).await
}

/// The image is built once for each version of the devcontainer's files.
pub async fn built(start: &Start<'_>, client: &Client, devcontainer: &Devcontainer, build: &Build) -> Result<Image> {
    let inputs = &start.inputs;
    let tag = format!(
        "localhost/devhelp-{}",
        short_hash((&inputs.index.root, &devcontainer.fingerprint))
    );
    if let Ok(image) = Image::inspect(client, &tag).await {
        return Ok(image);
    }
    start
        .notices
        .notice(format!("Building {tag} from {}.", build.dockerfile))
        .await?;

    let temp = tempfile::tempdir_in(&inputs.home.state_dir)?;
    let (context, dockerfile) = (temp.path().join("context"), temp.path().join("Dockerfile"));
    block_in_place(|| copy_context(inputs, &build.context, &context)).context("cannot copy the build's context")?;
    // This is the text that was trusted, whatever the file has by now.
    std::fs::write(&dockerfile, &build.text)?;

    let mut arguments = vec![
        "build".to_owned(),
        "--force-rm".to_owned(),
        format!("--tag={tag}"),
        format!("--file={}", dockerfile.display()),
    ];
    arguments.extend(build.target.iter().map(|target| format!("--target={target}")));
    arguments.extend(
        build
            .args
            .iter()
            .map(|(name, value)| format!("--build-arg={name}={value}")),
    );
    arguments.extend(client.proxy_option());
    arguments.push(context.display().to_string());
    let built = client.finish(client.launch(&arguments), SLOW_TIMEOUT).await;
    built.map_err(|error| {
        let (program, file, context) = (client.name(), &build.dockerfile, build.context.display());
        anyhow!("its image did not build: {error}. `{program} build -f {file} {context}` shows all of it")
    })?;
    Image::inspect(client, &tag).await
}

/// A build would read every file in its context, so it gets a copy with no secrets, made as for any engine.
fn copy_context(inputs: &SandboxInputs, context: &Path, copy: &Path) -> io::Result<()> {
    let masks = Vec::from_iter(always_hidden(inputs.index).into_iter().map(|path| (path, Mask::Absent)));
    let view = View {
        index: inputs.index,
        layers: &[],
        masks: &masks,
        granted: &[],
    };
    let paths = RemotePaths {
        relocation: Relocation::default(),
        folder: None,
    };
    let root = |path: &Path| Root {
        path: path.to_owned(),
        is_git_dir: false,
    };
    let mut replica = Replica::at(root(copy), std::time::SystemTime::now())?;
    let (reader, writer) = io::pipe()?;
    std::thread::scope(|scope| {
        let sending = scope.spawn(move || {
            let mut output = BufWriter::new(writer);
            Source::at(root(context), paths).send(view, &mut output, &Progress::default())?;
            output.flush()
        });
        let received = replica.receive(&mut BufReader::new(reader));
        let sent = sending.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        // Whichever side failed first, the other then found its pipe closed.
        match sent {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => received,
        }
    })
}
