//! What a turn would start with, for a client that opens a conversation.

use anyhow::Result;
use devhelp_agent::Model;
use devhelp_base::caller::Caller;
use devhelp_sandbox::working_copy::Lifetime;

use super::{SandboxWish, SessionChoice};
use crate::state::Daemon;
use crate::store::SessionRow;

pub struct Preview {
    pub workspace: String,
    pub sandbox: String,
    pub is_scratch: bool,
    pub engine: Option<String>,
    pub model: String,
    /// `None` if the turn would start a new session.
    pub session: Option<SessionRow>,
    /// The latest prompts that were typed in the workspace, oldest first.
    pub prompts: Vec<String>,
}

pub async fn preview(
    daemon: &Daemon,
    caller: Caller,
    choice: SessionChoice,
    model_name: Option<&str>,
    wish: SandboxWish,
) -> Result<Preview> {
    let env = daemon.request_env(caller).await?;
    let workspace = env.workspace().key();
    let session = choice.resolve(&daemon.store, env.workspace())?;
    let model = Model::select(model_name, session.last_model(), &env)?;
    let sandbox = session.sandbox(daemon, &env, wish).await?;
    let prompts = daemon.store.latest_prompts(&workspace)?;
    Ok(Preview {
        workspace,
        sandbox: sandbox.to_string(),
        is_scratch: sandbox.lifetime() == Lifetime::Session,
        engine: sandbox.chosen_place().map(str::to_owned),
        model: model.name().to_owned(),
        session: session.stored,
        prompts,
    })
}
