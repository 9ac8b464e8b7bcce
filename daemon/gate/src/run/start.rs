//! What comes before any command runs, in the foreground or as a job: its audit entry, and its sandbox.

use std::time::SystemTime;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Announcement;
use devhelp_proto::confinement::{Confinement, FileAccess};
use devhelp_proto::decision::Approver;
use devhelp_sandbox::process::Launch;
use devhelp_sandbox::spec::{CommandProfile, SandboxInputs, always_hidden};
use devhelp_sandbox::working_copy::{Lifetime, LiveCopy, TurnDraft, WorkingCopy};
use devhelp_sandbox::{Permissions, Sandbox, Tier};
use devhelp_workspace::changes::{Content, Guard};
use devhelp_workspace::layer::OverlayLayer;
use serde_json::json;
use tokio::task::block_in_place;
use tracing::debug;

use super::{JobFiles, in_place, on_copy, on_engine, virtualenv, withheld};
use crate::approval::Approval;
use crate::context::Actor;
use crate::ledger::DispatchState;
use crate::plan::Plan;
use crate::record::Record;

/// A command that only has to be started.
pub struct Ready {
    pub copy: Box<dyn WorkingCopy>,
    pub launch: Launch,
    /// Where the command's writes go. Empty if it has no overlay.
    pub layers: Vec<OverlayLayer>,
    /// The twin that the command runs in, if it has one.
    pub live_copy: Option<LiveCopy>,
    /// When its sandbox was made.
    pub since: SystemTime,
    pub confinement: Confinement,
    pub approved_by: Approver,
    /// Holds what undo needs of the build folders that the command writes in place.
    pub guard: Option<Guard>,
    /// The same for a job's `writes`.
    pub data_guard: Option<Guard>,
}

impl Ready {
    pub fn announcement(&self, record: &Record, plan: &Plan) -> Announcement {
        Announcement {
            confinement: Some(self.confinement),
            approved_by: Some(self.approved_by),
            has_terminal: self.launch.terminal.is_some(),
            ..plan.announcement(record)
        }
    }
}

/// `job_files` is `None` for a command in the foreground. Returns `None` after a cancel.
pub async fn get_ready(
    record: &Record<'_>,
    plan: &Plan,
    approval: &Approval,
    sandbox: &Sandbox,
    job_files: Option<&JobFiles>,
) -> Result<Option<Ready>> {
    let ctx = record.ctx;
    let logins = &approval.logins;
    let mut profile = profile(plan, approval, &ctx.actor, sandbox.lifetime());
    if !logins.names.is_empty() {
        profile.secrets = &logins.secrets;
        profile.logins = Some(logins);
    }
    if let Some(draft) = sandbox.draft() {
        adapt_to_draft(&mut profile, plan, approval, &ctx.actor, draft)?;
    }
    // On the real files, a hidden file would give an error, where the copy has its stand-in.
    // And a build that has moved to the copy would not be seen.
    if sandbox.tier == Tier::Copy && profile.is_read_only {
        profile.is_read_only = job_files.is_none()
            && !on_copy::has_moved_to_copy(ctx, plan)
            && block_in_place(|| always_hidden(&plan.index)).is_empty();
    }
    profile.builds_in_place = ctx.sandbox.tier == Tier::Copy && sandbox.tier == Tier::ReadOnly && job_files.is_none();
    profile.drops_changes = job_files.is_some();
    profile.is_job = job_files.is_some();
    let link = sandbox.link();
    profile.is_read_only &= link.is_none();
    let mut confinement = confinement(&profile, sandbox);
    profile.is_server = job_files.is_some() && plan.seems_to_serve();
    match job_files {
        Some(JobFiles::Real { writes }) => profile.writes = writes,
        Some(JobFiles::Draft) => {
            // It will run whatever the model writes later.
            profile.is_vetted = false;
            profile.is_read_only = false;
            confinement.files = FileAccess::ReadOnly;
        }
        Some(JobFiles::Copy) => {
            profile.is_read_only = false;
            confinement.files = FileAccess::ReadOnly;
        }
        None => {}
    }
    debug!(by = ?approval.by, %confinement, "starting");
    let mut details = json!({
        "by": approval.by,
        "sandbox": sandbox.tier.to_string(),
        "ran": confinement.to_string(),
        "confinement": confinement,
    });
    if let Some(link) = &link {
        details["engine"] = json!(link.place);
    }
    record.audit(AuditEvent::Started, details)?;
    if approval.permissions.has_lasting_effects() {
        record.sync_as_running()?;
    } else {
        record.set_state(DispatchState::Running)?;
    }

    let mut command = withheld::before_run(ctx, plan).await;
    match &link {
        Some(link) => on_engine::before_run(ctx, link, &profile, &mut command).await?,
        None => virtualenv::activate(&mut command, plan, &ctx.env),
    }
    if sandbox.tier == Tier::Copy && !approval.permissions.unconfined {
        on_copy::spare_uv_a_rebuild(&mut command, plan, ctx, approval.permissions);
    }
    let inputs = SandboxInputs {
        index: &plan.index,
        ..ctx.env.sandbox_inputs()
    };
    let mut copy = sandbox.copy_for_command(&profile).await?;
    let preparing = copy.prepare(&inputs, &profile, command);
    let mut prepared = match &link {
        // Another session's command may have the engine's copy for long.
        Some(_) => match ctx.cancel.run_until_cancelled(preparing).await {
            Some(prepared) => prepared?,
            None => return Ok(None),
        },
        None => preparing.await?,
    };
    if prepared.live_copy.is_some() || link.is_some() {
        on_copy::fill(ctx, plan, copy.as_mut(), &mut prepared.launch)?;
    }
    let data = in_place::data_paths(profile.writes);
    let guard = in_place::before_run(ctx, plan, approval, &data, &mut prepared).await?;
    let data_guard = in_place::guard(ctx, plan, &mut prepared, &data, Content::Data).await?;
    Ok(Some(Ready {
        copy,
        launch: prepared.launch,
        layers: prepared.layers,
        live_copy: prepared.live_copy,
        since: prepared.confined_since.unwrap_or_else(SystemTime::now),
        confinement,
        approved_by: approval.by,
        guard,
        data_guard,
    }))
}

fn profile<'a>(plan: &'a Plan, approval: &Approval, actor: &Actor, lifetime: Lifetime) -> CommandProfile<'a> {
    let permissions = approval.permissions;
    let mut profile = CommandProfile {
        permissions,
        dotenv: approval.dotenv,
        ..CommandProfile::default()
    };
    if let Some(task) = &plan.task {
        if permissions.secrets
            && let Some(declared) = &task.declared
        {
            profile.secrets = &declared.secrets;
        }
        // In a session's copy, a model may have rewritten the task without anyone seeing it.
        if lifetime == Lifetime::Command && !plan.is_model_authored(actor) {
            profile.task = Some(task);
        }
    }
    // A command with the network was shown to the user, or is trusted.
    profile.is_vetted = profile.task.is_some() || permissions.network || !actor.is_llm();
    // Without its overlay, a command would not see the changes in a session's copy.
    profile.is_read_only = plan.is_read_only && permissions == Permissions::default() && lifetime == Lifetime::Command;
    profile
}

fn adapt_to_draft(
    profile: &mut CommandProfile,
    plan: &Plan,
    approval: &Approval,
    actor: &Actor,
    draft: &TurnDraft,
) -> Result<()> {
    let permissions = profile.permissions;
    // Tools keep code in /tmp, so a model's files there must not reach a task that has secrets or the network.
    profile.shares_temp = !approval.holds_secrets(plan) && (!permissions.network || plan.is_model_authored(actor));
    let may_run_unseen_code =
        draft.files.state()?.has_unseen_content() || (profile.shares_temp && draft.store.has_unseen_temp_files());
    if may_run_unseen_code && !permissions.network {
        profile.is_vetted = false;
    }
    // Without its overlay, a command would not see the draft.
    profile.is_read_only &= !draft.files.exists();
    Ok(())
}

fn confinement(profile: &CommandProfile, sandbox: &Sandbox) -> Confinement {
    let permissions = profile.permissions;
    let files = if permissions.unconfined {
        FileAccess::Unconfined
    } else if permissions.write {
        FileAccess::Writable
    } else if !sandbox.tier.rehearses() || profile.is_read_only {
        FileAccess::ReadOnly
    } else {
        match sandbox.lifetime() {
            Lifetime::Command if sandbox.draft().is_some() => FileAccess::Draft,
            Lifetime::Command => FileAccess::Rehearsal,
            Lifetime::Session => FileAccess::Scratch,
        }
    };
    Confinement {
        files,
        network: permissions.network,
    }
}
