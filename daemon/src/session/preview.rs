//! What a turn would start with, for a client that opens a conversation.

use anyhow::Result;

use super::start::{SessionChoice, choose_session};
use crate::caller::Caller;
use crate::model::Model;
use crate::state::Daemon;
use crate::store::SessionRow;
use crate::work::Setting;

pub struct Preview {
    pub workspace: String,
    pub sandbox: String,
    pub is_scratch: bool,
    pub model: String,
    pub session: Option<SessionRow>,
    /// The workspace's latest, oldest first.
    pub prompts: Vec<String>,
}

pub async fn preview(
    daemon: &Daemon,
    caller: Caller,
    session: SessionChoice,
    model: Option<&str>,
    scratch: Option<bool>,
) -> Result<Preview> {
    let setting = Setting::load(daemon, caller).await?;
    let id = choose_session(daemon, setting.workspace(), session)?;
    let (workspace, session) = (setting.workspace().key(), daemon.store.session(&id)?);
    let model = Model::select(model, session.as_ref().map(|known| &*known.model), &setting)?.name().to_owned();
    let mut sandbox = daemon.sandboxes.choose(&setting.site(daemon)).await?;
    let is_scratch = scratch.unwrap_or(session.as_ref().is_some_and(|session| session.scratch));
    sandbox.scratch = is_scratch.then(|| daemon.sandboxes.scratch(&id));
    let prompts = daemon.store.latest_prompts(&workspace)?;
    Ok(Preview { workspace, sandbox: sandbox.to_string(), is_scratch, model, session, prompts })
}
