//! One turn or direct run: who asked, in which workspace, and where its events go.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::caller::Caller;
use crate::config::Config;
use crate::direct::RunChannel;
use crate::event::Event;
use crate::gate::Grant;
use crate::secrets::{Masker, SecretFiles};
use crate::session::Turn;
use crate::state::Daemon;
use crate::tasks::Catalog;
use crate::workspace::{View, Workspace};

/// What is read from disk before a request starts, so that bad input is refused before anything is stored.
pub struct Setting {
    pub caller: Caller,
    pub config: Config,
    pub view: View,
    pub catalog: Arc<Catalog>,
}

impl Setting {
    pub async fn load(daemon: &Daemon, caller: Caller) -> Result<Self> {
        let config = Config::load(&daemon.home)?;
        let workspace = Workspace::of(&caller)?;
        let catalog = Catalog::load(&workspace).await?;
        let secret_files = SecretFiles::new(&workspace, &daemon.home, &config.hidden, &catalog.rules()?.hidden)?;
        let masker = Masker::gather(&caller, &config, &catalog, &workspace)?;
        Ok(Self { caller, config, view: View { workspace, secret_files, masker }, catalog })
    }

    pub fn workspace(&self) -> &Workspace {
        &self.view.workspace
    }

    pub fn masker(&self) -> &Masker {
        &self.view.masker
    }
}

pub enum Sink {
    Session(Arc<Turn>),
    Direct(RunChannel),
}

/// Who chose a command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Actor {
    User,
    Model(String),
}

pub struct Work {
    pub daemon: Arc<Daemon>,
    pub setting: Setting,
    pub actor: Actor,
    pub dry_run: bool,
    /// The standing yeses that came with this request.
    pub grants: Vec<Grant>,
    pub sink: Sink,
    pub cancel: CancellationToken,
}

impl Work {
    pub fn workspace(&self) -> &Workspace {
        self.setting.workspace()
    }

    pub fn session(&self) -> Option<&str> {
        match &self.sink {
            Sink::Session(turn) => Some(&turn.session),
            Sink::Direct(_) => None,
        }
    }

    pub fn mask(&self, text: &str) -> String {
        self.setting.masker().mask(text)
    }

    pub async fn emit(&self, event: Event) -> Result<()> {
        match &self.sink {
            Sink::Session(turn) => turn.append(&self.daemon.store, &event),
            Sink::Direct(channel) => {
                channel.send(event).await;
                Ok(())
            }
        }
    }

    pub async fn notice(&self, text: impl AsRef<str>) -> Result<()> {
        self.emit(Event::Notice(self.mask(text.as_ref()))).await
    }

    pub fn audit(&self, event: &str, parts: impl IntoIterator<Item = Value>) -> Result<()> {
        let actor = match &self.actor {
            Actor::User => "user",
            Actor::Model(name) => name,
        };
        let origin = json!({"session": self.session(), "workspace": self.workspace().key(), "actor": actor});
        let masked = parts.into_iter().map(|part| self.setting.masker().mask_json(part));
        self.daemon.audit.record(event, masked.chain([origin]))
    }
}
