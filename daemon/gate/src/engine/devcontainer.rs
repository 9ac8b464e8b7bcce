//! Trust in a repository's devcontainer. It chooses the code that all commands run in, and its Dockerfile is run.

use anyhow::Result;
use devhelp_base::config::engines::Engine;
use devhelp_base::event::Question;
use devhelp_proto::decision::Approver;
use devhelp_proto::question::{Label, Part, QuestionKind};
use devhelp_sandbox::engine::devcontainer::Devcontainer;
use serde_json::json;
use tokio::task::block_in_place;

use crate::context::TurnContext;
use crate::env::RequestEnv;
use crate::gate::Gate;
use crate::grants::{Expiry, Grant, Scope};
use crate::record::{Ask, NewRequest, Record};
use crate::result::DispatchResult;
use crate::topic::Topic;

pub fn trust(gate: &Gate, env: &RequestEnv, devcontainer: &Devcontainer, by: Approver) -> Result<()> {
    let grant = Grant {
        scope: Scope::TrustDevcontainer,
        fingerprint: devcontainer.fingerprint.clone(),
        expiry: Expiry::Never,
    };
    crate::trust::save(gate, env, &devcontainer.file, vec![grant], by)
}

/// Asks, unless the devcontainer is trusted as it is. Returns how the request ends without that trust.
pub(super) async fn get_trust(record: &Record<'_>, devcontainer: &Devcontainer) -> Result<Option<DispatchResult>> {
    let grants = record.ctx.grants()?;
    if grants.covers(&Scope::TrustDevcontainer, &devcontainer.fingerprint) {
        return Ok(None);
    }
    let why = if grants.was_granted(&Scope::TrustDevcontainer) {
        "changed since you trusted it"
    } else {
        "is code of this repository's, and you have not trusted it yet"
    };
    ask(record, devcontainer, format!("{} {why}", devcontainer.file)).await
}

/// Offers to go on in the repository's devcontainer, since this machine lacks the `missing` programs. Returns the context
/// for that after a yes.
pub async fn offer(ctx: &TurnContext, call: &str, missing: &str) -> Result<Option<TurnContext>> {
    let Ok(devcontainer) = block_in_place(|| Devcontainer::read(&ctx.env.index)) else {
        return Ok(None);
    };
    let record = Record::open(ctx, NewRequest::new(Some(call), json!({"tool": "setup"})))?;
    let why = format!(
        "this machine lacks {missing}, and the repository has {}",
        devcontainer.file
    );
    let asked = ask(&record, &devcontainer, why)
        .await
        .map(|denial| DispatchResult::Chosen {
            option: denial.is_none().then(|| "to use the devcontainer".to_owned()),
            instead: None,
        });
    if !matches!(record.close(asked)?, DispatchResult::Chosen { option: Some(_), .. }) {
        return Ok(None);
    }
    Ok(Some(ctx.on_engine(Engine::named("container", &ctx.env.config)?)))
}

async fn ask(record: &Record<'_>, devcontainer: &Devcontainer, why: String) -> Result<Option<DispatchResult>> {
    let ctx = record.ctx;
    let mut parts = vec![Part::field(Label::Why, why)];
    let allowed = devcontainer.describe().join("; ");
    parts.push(Part::field(
        Label::Access,
        format!("until it changes, devhelp may {allowed}"),
    ));
    let ask = Ask {
        topic: Topic::Trust {
            fingerprints: Some(vec![devcontainer.fingerprint.clone()]),
        },
        ..Ask::new(Question::new(QuestionKind::TrustDevcontainer, parts))
    };
    let reply = record.ask(ask).await?;
    if ctx.cancel.is_cancelled() {
        return Ok(Some(DispatchResult::Cancelled));
    }
    if reply.is_no() {
        let denial = record.denial(reply, Some("run `devhelp trust`".to_owned()));
        return Ok(Some(DispatchResult::NotApproved(denial)));
    }
    trust(&ctx.gate, &ctx.env, devcontainer, Approver::User).map(|()| None)
}
