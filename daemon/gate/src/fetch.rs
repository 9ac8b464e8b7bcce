//! Decides whether a model may read a URL. The question, and the yeses that spare it, are those for a command's host.

use std::net::SocketAddr;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Question;
use devhelp_base::host;
use devhelp_proto::bad_input;
use devhelp_proto::decision::Approver;
use devhelp_proto::question::{Always, Label, Part, QuestionKind};
use devhelp_sandbox::gateway::{Target, addresses_of};
use devhelp_sandbox::working_copy::Lifetime;
use serde_json::json;

use crate::approval::ALLOW_HOST_FINGERPRINT;
use crate::context::TurnContext;
use crate::grants::{Expiry, Grant, Scope};
use crate::record::{Ask, NewRequest, Record};
use crate::result::DispatchResult;
use crate::turn_jobs;

pub enum FetchApproval {
    /// Unless it goes through a proxy, the request may connect only to these.
    To(Vec<SocketAddr>),
    No(DispatchResult),
}

/// `address` is the URL's `HOST:PORT`.
pub async fn approve_fetch(ctx: &TurnContext, call: &str, url: &str, address: &str) -> Result<FetchApproval> {
    let Some(target) = host::parse(address).as_deref().and_then(target_of) else {
        bad_input!("fetch takes {}, and no IP address", host::EXAMPLES);
    };
    if ctx.sandbox.lifetime() == Lifetime::Session || !ctx.allows_own_commands(&*ctx.env.fresh_index().await?) {
        bad_input!("this session cannot reach the network");
    }
    let record = Record::open(ctx, NewRequest::new(Some(call), json!({"tool": "fetch", "url": url})))?;
    Ok(match record.close(decide(&record, url, &target).await)? {
        DispatchResult::Chosen { .. } => FetchApproval::To(addresses_of(&target).await.unwrap_or_default()),
        refusal => FetchApproval::No(refusal),
    })
}

fn target_of(address: &str) -> Option<Target> {
    let (host, port) = address.rsplit_once(':')?;
    Some(Target {
        host: host.to_owned(),
        port: port.parse().ok()?,
    })
}

async fn decide(record: &Record<'_>, url: &str, target: &Target) -> Result<DispatchResult> {
    let ctx = record.ctx;
    if ctx.options.dry_run {
        return Ok(DispatchResult::Previewed(format!("fetch {url}")));
    }
    // A local port often leads to data, so a yes to it does not last.
    let grant = (!target.is_local()).then(|| Grant {
        scope: Scope::Host {
            address: target.to_string(),
            task: None,
        },
        fingerprint: String::new(),
        expiry: Expiry::Never,
    });

    let by = match standing_yes(ctx, target, grant.as_ref())? {
        Some(by) => by,
        None => {
            let reply = record.ask(Ask::new(question(url, target))).await?;
            if reply.is_no() {
                let how = format!("add `--allow-host {target}`");
                return Ok(DispatchResult::NotApproved(record.denial(reply, Some(how))));
            }
            grant.map(|grant| ctx.keep_yes(grant, reply.answer)).transpose()?;
            Approver::User
        }
    };
    record.audit(AuditEvent::Connected, json!({"host": target.to_string(), "by": by}))?;
    Ok(DispatchResult::Chosen {
        option: Some(format!("to fetch {url}")),
        instead: None,
    })
}

fn standing_yes(ctx: &TurnContext, target: &Target, grant: Option<&Grant>) -> Result<Option<Approver>> {
    let mut jobs = turn_jobs::running(ctx).into_iter();
    if target.is_local()
        && jobs.any(|job| job.listens_on(target.port) && job.may_be_reached_by(true, ctx.session(), false))
    {
        return Ok(Some(Approver::Sandbox));
    }
    if grant.is_some_and(|grant| ctx.progress.turn_grants.lock().contains(grant)) {
        return Ok(Some(Approver::User));
    }
    let grants = ctx.grants()?;
    let by_flag = [target.to_string(), target.host.clone()]
        .into_iter()
        .find_map(|address| grants.approver(&Scope::Host { address, task: None }, ALLOW_HOST_FINGERPRINT));
    Ok(by_flag.or_else(|| grant.and_then(|grant| grants.approver(&grant.scope, &grant.fingerprint))))
}

fn question(url: &str, target: &Target) -> Question {
    let access = if target.is_local() {
        "this one request"
    } else {
        "that host and port, for commands too, until the turn ends. What is sent cannot be undone"
    };
    let parts = vec![
        Part::field(Label::Why, format!("the model wants to read {url}")),
        Part::field(Label::Access, access),
    ];
    Question {
        always: (!target.is_local()).then_some(Always::HostInWorkspace),
        ..Question::new(QuestionKind::Connect, parts)
    }
}
