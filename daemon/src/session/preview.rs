//! What a turn would start with, for a client that opens a conversation.

use anyhow::Result;
use devhelp_agent::Model;
use devhelp_base::caller::Caller;
use devhelp_sandbox::working_copy::Lifetime;

use super::SessionChoice;
use crate::state::Daemon;
use crate::store::SessionRow;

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
    let env = daemon.request_env(caller).await?;
    let (workspace, session) = (env.workspace().key(), session.resolve(&daemon.store, env.workspace())?);
    let model = Model::select(model, session.last_model(), &env)?.name().to_owned();
    let sandbox = session.sandbox(daemon, &env, scratch).await?;
    let (is_scratch, prompts) = (
        sandbox.lifetime() == Lifetime::Session,
        daemon.store.latest_prompts(&workspace)?,
    );
    Ok(Preview {
        workspace,
        sandbox: sandbox.to_string(),
        is_scratch,
        model,
        session: session.stored,
        prompts,
    })
}
