//! What a job on the real files may write beside build output: its task's `writes`, or else its SQLite databases.

use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_base::event::Question;
use devhelp_base::files::read_text;
use devhelp_proto::question::{Always, Label, Part, QuestionKind};
use devhelp_workspace::changes::{is_sqlite, listed};
use devhelp_workspace::words::{is_listed, words};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::approval::describe_unseen_changes;
use crate::grants::{Expiry, Grant, Scope};
use crate::plan::Plan;
use crate::record::{Ask, Record};
use crate::trust;

/// With more than this, they are a project's data files rather than its server's database.
const MAX_DATABASES: usize = 8;
const DJANGO_DATABASE: &str = "db.sqlite3";

/// Returns the paths that the job may write. After a no it starts without them.
pub async fn approve_writes(record: &Record<'_>, plan: &Plan, is_server: bool) -> Result<Vec<PathBuf>> {
    let ctx = record.ctx;
    let root = &plan.index.root;
    let declared = plan.declared().map_or(&[][..], |declared| &declared.writes);
    let mut paths: Vec<PathBuf> = declared.iter().map(|path| root.join(path)).collect();
    if paths.is_empty() && is_server {
        paths = block_in_place(|| find_databases(plan));
    }
    // A link could lead anywhere, and a hidden file is never the job's to change.
    let is_direct = |path: &Path| {
        path.parent()
            .is_some_and(|dir| dir.canonicalize().is_ok_and(|real| real == dir))
    };
    let holds_secret = |path: &Path| plan.index.secret_paths.iter().any(|secret| secret.starts_with(path));
    paths.retain(|path| is_direct(path) && !path.is_symlink() && !holds_secret(path));
    if paths.is_empty() {
        return Ok(paths);
    }

    let names: Vec<String> = paths.iter().map(|path| ctx.workspace().relative(path)).collect();
    let grant = plan
        .task_id()
        .filter(|_| !plan.is_model_authored(&ctx.actor))
        .map(|task| Grant {
            scope: Scope::Writes {
                task: task.to_owned(),
                paths: names.clone(),
            },
            fingerprint: plan.fingerprint.clone(),
            expiry: Expiry::Never,
        });
    let grants = ctx.grants()?;
    let has_unseen_changes = ctx.has_unseen_changes()?;
    let is_remembered = grant
        .as_ref()
        .is_some_and(|grant| grants.covers(&grant.scope, &grant.fingerprint));
    let is_trusted = !declared.is_empty() && trust::is_trusted(&grants, plan);
    let has_standing_yes = plan.approved_by_flag(&grants, &ctx.actor, has_unseen_changes).is_some()
        || ((is_remembered || is_trusted) && !has_unseen_changes);

    let has_yes_in_turn = grant
        .as_ref()
        .is_some_and(|grant| ctx.progress.turn_grants.lock().contains(grant));
    let is_approved =
        has_standing_yes || has_yes_in_turn || (ctx.can_ask() && ask(record, plan, &names, grant).await?);
    if !is_approved {
        let notice = format!("With no yes, the job cannot write {}.", listed(&names));
        ctx.notice(notice).await?;
        return Ok(Vec::new());
    }
    Ok(paths)
}

fn find_databases(plan: &Plan) -> Vec<PathBuf> {
    let index = &plan.index;
    let dir = &plan.command.dir;
    let is_for_tests = |relative: &Path| {
        let is_test_word = |word: &String| is_listed(word, "test testdata testing spec fixture cache");
        words(&relative.to_string_lossy()).iter().any(is_test_word)
    };
    let mut found = index.databases.clone();
    found.retain(|path| path.strip_prefix(dir).is_ok_and(|relative| !is_for_tests(relative)));
    found.retain(|path| is_sqlite(path) || path.metadata().is_ok_and(|file| file.len() == 0));
    found.sort();

    // Django makes its database when it starts.
    let names_database = |file: &String| {
        file.contains("settings")
            && file.ends_with(".py")
            && read_text(&index.root.join(file)).is_ok_and(|text| text.contains(DJANGO_DATABASE))
    };
    if found.is_empty() && dir.join("manage.py").exists() && index.files().iter().any(names_database) {
        found.push(dir.join(DJANGO_DATABASE));
    }
    if found.len() > MAX_DATABASES { Vec::new() } else { found }
}

async fn ask(record: &Record<'_>, plan: &Plan, names: &[String], grant: Option<Grant>) -> Result<bool> {
    let ctx = record.ctx;
    let mut parts = plan.describe(None);
    let unseen = ctx.unseen_changes()?;
    if !unseen.is_empty() {
        parts.push(Part::field(Label::Warning, describe_unseen_changes(&unseen)));
    }
    parts.push(Part::field(Label::Write, names.join(", ")));
    parts.push(Part::field(
        Label::Undo,
        "once the job has ended, `devhelp undo` puts back what is there now",
    ));
    let question = Question {
        always: grant.is_some().then_some(Always::UntilTaskChanges),
        ..Question::new(QuestionKind::JobWrites, parts)
    };
    // Jobs end with the daemon, and so does this question.
    let reply = record
        .ask(Ask {
            withdrawn_by: Some(CancellationToken::new()),
            ..Ask::new(question)
        })
        .await?;
    if reply.is_no() {
        return Ok(false);
    }
    ctx.mark_seen(&unseen)?;
    if let Some(grant) = grant {
        ctx.keep_yes(grant, reply.answer)?;
    }
    Ok(true)
}
