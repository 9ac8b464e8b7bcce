//! The open links. A workspace has one to each engine, and one to a new pod for each session.

use std::collections::HashMap;
use std::env::split_paths;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::config::engines::{Engine, Target};
use devhelp_base::files::read_text;
use devhelp_workspace::layer::workspace_roots;
use futures_util::future::join_all;
use parking_lot::Mutex;

use super::container::PLACE_VARIABLES;
use super::devcontainer::Devcontainer;
use super::{Link, Start, owner_id, short_hash};
use crate::spec::SandboxInputs;

/// By the id of the copy.
#[derive(Default)]
pub struct Links(Mutex<HashMap<String, Arc<Slot>>>);

struct Slot {
    /// Set for a new pod of a session's.
    session: Option<String>,
    is_new_pod: bool,
    /// Held while a link is being opened.
    opening: tokio::sync::Mutex<()>,
    /// With a digest of the settings that it was opened with.
    link: Mutex<Option<(String, Arc<Link>)>>,
}

impl Links {
    /// The open link, unless the engine's settings or the devcontainer have changed since it was opened.
    pub fn current(
        &self,
        engine: &Engine,
        inputs: &SandboxInputs,
        (session, devcontainer): (Option<&str>, Option<&Devcontainer>),
    ) -> Option<Arc<Link>> {
        let slot = self.0.lock().get(&copy_id(engine, inputs, session))?.clone();
        let (settings, link) = slot.link.lock().clone()?;
        (link.is_open() && settings == settings_digest(engine, devcontainer)).then_some(link)
    }

    /// The error is one line, which completes "cannot use the engine: …".
    pub async fn open(&self, start: &Start<'_>) -> Result<Arc<Link>> {
        let id = copy_id(start.engine, &start.inputs, start.session);
        let slot = self.slot(&id, start);
        let _turn_to_open = slot.opening.lock().await;
        if let Some(link) = self.current(start.engine, &start.inputs, (start.session, start.devcontainer)) {
            return Ok(link);
        }
        let old = slot.link.lock().as_ref().map(|(_, link)| link.clone());
        if let Some(old) = old {
            old.close_if_unused().await;
            anyhow::ensure!(
                !old.is_open(),
                "its settings have changed, and a command or a job still runs there. Wait, or use `devhelp jobs stop`"
            );
            old.close().await;
        }
        let link = Link::open(start, super::start(start, &id, self).await?, id).await?;
        *slot.link.lock() = Some((settings_digest(start.engine, start.devcontainer), link.clone()));
        Ok(link)
    }

    /// Ends the pods of a session that has been removed, in the background.
    pub fn end_session(&self, session: &str) {
        let slots = self.0.lock();
        for slot in slots.values().filter(|slot| slot.session.as_deref() == Some(session)) {
            slot.link.lock().iter().for_each(|(_, link)| link.cut());
        }
    }

    /// Ends the pods that no request or job is using, but for the `kept` that were used last. Returns how many it ended.
    pub(super) async fn end_idle_pods(&self, kept: usize) -> usize {
        let slots = Vec::from_iter(self.0.lock().values().filter(|slot| slot.is_new_pod).cloned());
        let links = slots
            .iter()
            .filter_map(|slot| Some(slot.link.lock().as_ref()?.1.clone()));
        let mut idle = Vec::from_iter(links.filter_map(|link| Some((link.idle_since()?, link))));
        idle.sort_by_key(|(since, _)| *since);
        idle.truncate(idle.len().saturating_sub(kept));
        join_all(idle.iter().map(|(_, link)| link.close())).await.len()
    }

    /// Returns once every container and pod is gone.
    pub async fn close_all(&self) {
        let slots = Vec::from_iter(self.0.lock().values().cloned());
        let links = Vec::from_iter(
            slots
                .iter()
                .filter_map(|slot| Some(slot.link.lock().as_ref()?.1.clone())),
        );
        join_all(links.iter().map(|link| link.close())).await;
    }

    fn slot(&self, id: &str, start: &Start) -> Arc<Slot> {
        let mut slots = self.0.lock();
        // A link's record of a large workspace takes megabytes.
        slots.retain(|other, slot| {
            other == id || Arc::strong_count(slot) > 1 || slot.link.lock().iter().any(|(_, link)| link.is_open())
        });
        let new_slot = || Slot {
            session: pods_session(start.engine, start.session).map(str::to_owned),
            is_new_pod: matches!(start.engine.target, Target::NewPod { .. }),
            opening: Default::default(),
            link: Mutex::default(),
        };
        slots.entry(id.to_owned()).or_insert_with(|| new_slot().into()).clone()
    }
}

fn pods_session<'a>(engine: &Engine, session: Option<&'a str>) -> Option<&'a str> {
    session.filter(|_| matches!(engine.target, Target::NewPod { .. }))
}

fn copy_id(engine: &Engine, inputs: &SandboxInputs, session: Option<&str>) -> String {
    let session = pods_session(engine, session);
    // A session keeps its pod, wherever the user turns next.
    let place = session.is_none().then(|| place_of(engine, inputs));
    let roots = workspace_roots(&inputs.index.root);
    short_hash((owner_id(inputs), roots, &engine.name, session, place))
}

/// What the client would choose its machine by now.
fn place_of(engine: &Engine, inputs: &SandboxInputs) -> Vec<String> {
    let caller = inputs.caller;
    let (files, words) = match engine.target {
        Target::Ssh { .. } => return Vec::new(),
        Target::Container { .. } => ("~/.docker/config.json", &["currentContext"][..]),
        Target::NewPod { .. } | Target::ExistingPod { .. } => (
            caller.var("KUBECONFIG").unwrap_or("~/.kube/config"),
            &["current-context", "namespace"][..],
        ),
    };
    let mut parts = Vec::from_iter(PLACE_VARIABLES.map(|name| caller.var(name).unwrap_or_default().to_owned()));
    parts.push(files.to_owned());
    for file in split_paths(files) {
        let text = read_text(&inputs.expand(&file.to_string_lossy())).unwrap_or_default();
        let choices = text.lines().filter(|line| words.iter().any(|word| line.contains(word)));
        parts.extend(choices.map(str::to_owned));
    }
    parts
}

fn settings_digest(engine: &Engine, devcontainer: Option<&Devcontainer>) -> String {
    short_hash((engine, devcontainer.map(|found| &found.fingerprint)))
}
