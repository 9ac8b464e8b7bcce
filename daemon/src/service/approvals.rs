//! The calls about decisions: waiting questions, remembered grants, and the audit log.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::event::Reply;
use devhelp_gate::Ledger;
use devhelp_proto::v1::{
    AnswerReply, AnswerRequest, Approval, DetailsRequest, DiffReply, GrantsReply, ListApprovalsReply, ReadAuditReply,
    ReadAuditRequest, RevokeRequest,
};
use devhelp_workspace::root::Workspace;

use super::convert;
use super::reply::blocking;
use crate::session;
use crate::state::Daemon;

pub async fn list(daemon: &Arc<Daemon>) -> Result<ListApprovalsReply> {
    let all_pending = blocking(daemon, |daemon| daemon.store.all_pending()).await?;
    let approvals = all_pending.into_iter().map(|pending| Approval {
        question: Some(convert::question(pending.id.clone(), pending.question)),
        id: pending.id,
        session: pending.session,
        dir: pending.options.dir.to_string_lossy().into_owned(),
        asked: pending.asked_at,
    });
    Ok(ListApprovalsReply {
        approvals: approvals.collect(),
    })
}

pub async fn answer(daemon: &Arc<Daemon>, request: AnswerRequest) -> Result<AnswerReply> {
    let caller = match request.caller {
        Some(caller) => Some(convert::caller(Some(caller))?),
        None => None,
    };
    let reply = Reply {
        answer: convert::answer(request.typed_answer, &request.answer)?,
        reason: request.reason,
        window: caller.as_ref().and_then(|caller| caller.window),
    };
    let session_id = session::answer(daemon, &request.question, reply, caller).await?;
    Ok(AnswerReply {
        accepted: session_id.is_some(),
        session: session_id.unwrap_or_default(),
    })
}

pub async fn details(daemon: &Daemon, request: DetailsRequest) -> Result<DiffReply> {
    let diff = devhelp_gate::diff_behind(&daemon.gate, &daemon.home, &daemon.indexes, &request.question).await?;
    Ok(DiffReply { diff })
}

pub async fn list_grants(daemon: &Arc<Daemon>) -> Result<GrantsReply> {
    let grants = blocking(daemon, |daemon| daemon.store.grants(None)).await?;
    Ok(convert::grants(grants))
}

pub async fn revoke(daemon: &Arc<Daemon>, request: RevokeRequest) -> Result<GrantsReply> {
    blocking(daemon, move |daemon| {
        let workspace_key = if request.ids.is_empty() {
            Some(Workspace::at(Path::new(&request.dir))?.key())
        } else {
            None
        };
        let revoked = devhelp_gate::revoke(&daemon.gate, &request.ids, workspace_key.as_deref())?;
        Ok(convert::grants(revoked))
    })
    .await
}

pub async fn read_audit(daemon: &Arc<Daemon>, request: ReadAuditRequest) -> Result<ReadAuditReply> {
    let limit = convert::row_limit(request.limit) as usize;
    let filter = convert::audit_filter(request)?;
    let page = blocking(daemon, move |daemon| daemon.audit.newest(limit, &filter)).await?;
    Ok(ReadAuditReply {
        entries: page.entries,
        unreadable: page.unreadable,
    })
}
