//! What a turn would start with, for a client that opens a conversation.

use anyhow::Result;
use devhelp_base::caller::Caller;

use super::SessionChoice;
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
    let (workspace, session) = (
        setting.workspace().key(),
        session.resolve(&daemon.store, setting.workspace())?,
    );
    let model = Model::select(model, session.last_model(), &setting)?.name().to_owned();
    let sandbox = session.sandbox(daemon, &setting, scratch).await?;
    let (is_scratch, prompts) = (sandbox.scratch.is_some(), daemon.store.latest_prompts(&workspace)?);
    Ok(Preview {
        workspace,
        sandbox: sandbox.to_string(),
        is_scratch,
        model,
        session: session.stored,
        prompts,
    })
}
