//! Reaches the engine on which a command is to run, once the user trusts whatever has chosen it.

mod devcontainer;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use async_trait::async_trait;
use devhelp_base::config::engines::{Engine, Target};
use devhelp_proto::exit::BadInput;
use devhelp_proto::text::quote;
use devhelp_sandbox::Tier;
use devhelp_sandbox::engine::devcontainer::Devcontainer;
use devhelp_sandbox::engine::{Access, Link, Notices, Start};
use tokio::task::block_in_place;

pub use self::devcontainer::{offer as offer_devcontainer, trust as trust_devcontainer};
use crate::context::TurnContext;
use crate::plan::Plan;
use crate::record::Record;
use crate::result::DispatchResult;

/// The user's git settings that a commit on the engine needs. With `gpgsign`, it fails there rather than go unsigned.
const GIT_SETTINGS: &str = r"^(user\.(name|email)|core\.(autocrlf|excludesfile)|(commit|tag)\.gpgsign)$";

/// The engine that the plan's own task asks for, unless the request has said where commands run.
///
/// The inner `None` stands for this machine.
pub fn of_task(ctx: &TurnContext, plan: &Plan) -> Result<Option<Option<Engine>>, BadInput> {
    let (Some(task), false) = (&plan.task, ctx.sandbox.is_pinned()) else {
        return Ok(None);
    };
    let Some(name) = plan.declared().and_then(|declared| declared.engine.as_deref()) else {
        return Ok(None);
    };
    let engine = Engine::named(name, &ctx.env.config);
    engine
        .map(Some)
        .map_err(|BadInput(why)| BadInput(format!("{}: in `engine`, {why}", task.source())))
}

/// Makes sure that the turn's engine, if it has one, can take a command. Otherwise returns how the request ends.
///
/// `has_yes` is set if a flag has said yes in advance to this very request.
pub async fn reach(record: &Record<'_>, has_yes: bool) -> Result<Option<DispatchResult>> {
    let ctx = record.ctx;
    let Some(engine) = ctx.sandbox.engine() else {
        return Ok(None);
    };
    let mut devcontainer = None;
    if engine.target == (Target::Container { image: None }) {
        match block_in_place(|| Devcontainer::read(&ctx.env.index)) {
            Ok(found) => devcontainer = Some(found),
            Err(BadInput(reason)) => return Ok(Some(DispatchResult::Refused(reason))),
        }
    }
    if let Some(found) = devcontainer.as_ref().filter(|_| !has_yes)
        && let Some(denial) = devcontainer::get_trust(record, found).await?
    {
        return Ok(Some(denial));
    }

    let links = ctx.gate.sandboxes.links();
    let inputs = ctx.env.sandbox_inputs();
    let link = match block_in_place(|| links.current(engine, &inputs, (ctx.session(), devcontainer.as_ref()))) {
        Some(link) => link,
        None => match ctx
            .cancel
            .run_until_cancelled(open(ctx, engine, devcontainer.as_ref()))
            .await
        {
            None => return Ok(Some(DispatchResult::Cancelled)),
            Some(Err(error)) => return Ok(Some(DispatchResult::Refused(format!("cannot use {engine}: {error:#}")))),
            Some(Ok(link)) => announce(ctx, link).await?,
        },
    };
    ctx.progress.note_link(&link);
    ctx.sandbox.use_link(link);
    Ok(None)
}

/// The least that the turn's next command gets on its engine, and so has to ask for.
pub fn least_access(ctx: &TurnContext) -> Access {
    match ctx.sandbox.link() {
        Some(link) if ctx.actor.is_llm() => link
            .least_access()
            .max(link.access_of_jobs().unwrap_or(Access::Confined)),
        Some(link) => link.least_access(),
        None => Access::Confined,
    }
}

pub fn has_unseen_code(ctx: &TurnContext) -> bool {
    ctx.sandbox
        .link()
        .is_some_and(|link| link.has_unseen_code.load(Ordering::Relaxed))
}

/// Call this after a yes to a question which said that a model's code could run.
pub fn mark_seen(ctx: &TurnContext) {
    if let Some(link) = ctx.sandbox.link() {
        link.has_unseen_code.store(false, Ordering::Relaxed);
    }
}

/// The turn's engine as a question names it: with its cluster or machine, once it has been reached.
pub fn exact_place(ctx: &TurnContext) -> Option<String> {
    let reached = ctx.sandbox.link().map(|link| link.exact_place.clone());
    reached.or(ctx.engine().map(ToString::to_string))
}

/// Call this at the end of a request. A cancel leaves no container and no pod behind, unless something else runs there.
pub async fn leave(ctx: &TurnContext) {
    for reached in ctx.progress.take_links() {
        if ctx.cancel.is_cancelled() {
            reached.0.close_if_unused().await;
        }
    }
}

/// The command that installs the project's dependencies on `engine`.
pub fn setup_command(engine: &Engine) -> String {
    format!("devhelp setup --sandbox {}", quote(&engine.name))
}

async fn open(ctx: &TurnContext, engine: &Engine, devcontainer: Option<&Devcontainer>) -> Result<Arc<Link>> {
    let inputs = ctx.env.sandbox_inputs();
    if let Some(ignored) = devcontainer.and_then(Devcontainer::describe_ignored) {
        ctx.notice(ignored).await?;
    }
    let mut git_config = Vec::new();
    if ctx.sandbox.local_tier() != Tier::Ask {
        let argv = ["git", "config", "-z", "--get-regexp", GIT_SETTINGS].map(str::to_owned);
        git_config = ctx
            .sandbox
            .capture(&inputs, argv.to_vec(), None)
            .await
            .unwrap_or_default();
    }
    let start = Start {
        engine,
        inputs,
        devcontainer,
        session: ctx.session(),
        git_config,
        notices: ctx,
    };
    // The future is large, and every dispatch would carry it.
    Box::pin(ctx.gate.sandboxes.links().open(&start)).await
}

async fn announce(ctx: &TurnContext, link: Arc<Link>) -> Result<Arc<Link>> {
    if let Some(why) = &link.why_unconfined {
        let what = match link.least_access() {
            Access::Everything => "confine commands",
            Access::Network | Access::Confined => "keep commands from its network",
        };
        ctx.notice(format!(
            "devhelp cannot {what} on {}, so each asks first: {why}.",
            link.place
        ))
        .await?;
    }
    Ok(link)
}

#[async_trait]
impl Notices for TurnContext {
    async fn notice(&self, text: String) -> Result<()> {
        TurnContext::notice(self, text).await
    }
}
