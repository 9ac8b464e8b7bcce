//! Finds the user's uncommitted work among the files that a change would replace.
//!
//! Git is asked, since only it knows its filters and line endings, and it runs confined, since those can run code.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::BufRead;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use devhelp_workspace::changes::{BuildOutput, ChangeSet, Summary, Uncommitted, inside_git};
use devhelp_workspace::git::GitDirs;
use tokio::task::spawn_blocking;

use crate::context::TurnContext;

/// With more paths than this, asking about the whole repository is quicker.
const MOST_NAMED: usize = 100;
/// Past this many, a file counts as changed from empty, which can only add a question.
const MOST_COMPARED: usize = 200;
const MOST_STEPS_SEARCHED: usize = 100;

pub async fn summarize(ctx: &TurnContext, set: &Arc<ChangeSet>) -> Result<Summary> {
    let root = &ctx.workspace().root;
    let (git, mut by_repository) = (GitDirs::of(root), BTreeMap::<&Path, Vec<&Path>>::new());
    let replaced = set.changes.iter().filter(|change| change.replaces());
    for path in replaced
        .map(|change| &*change.path)
        .filter(|path| inside_git(path, root, git.as_ref()).is_none())
    {
        let mut above = path.ancestors().skip(1).take_while(|dir| dir.starts_with(root));
        if let Some(repository) = above.find(|dir| dir.join(".git").exists()) {
            by_repository.entry(repository).or_default().push(path);
        }
    }
    let (mut uncommitted, index) = (Uncommitted::new(), ctx.env.index.clone());
    let in_repositories: Vec<PathBuf> = by_repository
        .values()
        .flatten()
        .map(|path| path.to_path_buf())
        .collect();
    for (repository, paths) in by_repository {
        match ask_git(ctx, repository, &paths).await {
            Ok(found) => uncommitted.extend(found),
            // Without git's word, only a file that looks as it does in the index is known to be safe.
            Err(_) => {
                let (tracked, mut lookup) = (&index.tracked, index.tracked.lookup());
                let unsure = paths.into_iter().filter(|path| !tracked.is_unchanged(path));
                uncommitted.extend(unsure.map(|path| (path.to_owned(), lookup.holds(path).then(Vec::new))));
            }
        }
    }
    let (gate, set, workspace, limit) = (
        ctx.gate.clone(),
        set.clone(),
        ctx.workspace().clone(),
        ctx.env.config.limits.undo_bytes(),
    );
    let summarizing = spawn_blocking(move || {
        // Git says nothing of an ignored file, or of one that it was told to overlook.
        let mut places = BuildOutput::new(&index, gate.undo.provenance(&index));
        let mut tracked = index.tracked.lookup();
        for path in &in_repositories {
            uncommitted.extend(places.untracked_work(path).into_iter().map(|path| (path, None)));
            uncommitted.extend(
                tracked
                    .overlooked_edits(path)
                    .into_iter()
                    .map(|path| (path, Some(Vec::new()))),
            );
        }
        // What devhelp itself wrote, and nobody has touched since, is not the user's work.
        let steps: Vec<_> = gate
            .undo
            .steps(&workspace.root)
            .take(if uncommitted.is_empty() { 0 } else { MOST_STEPS_SEARCHED })
            .flatten()
            .collect();
        uncommitted.retain(|path, _| steps.iter().find_map(|step| step.had_users_work(path)).unwrap_or(true));
        let mut summary = Summary::new(&set, &workspace, &uncommitted, limit);
        let mut replaced = set.changes.iter().filter(|change| change.replaces());
        summary.replaces_only_build_folders = replaced.all(|change| places.is_in_generated_folder(&change.path));
        summary
    });
    Ok(summarizing.await?)
}

async fn ask_git(ctx: &TurnContext, repository: &Path, paths: &[&Path]) -> Result<Uncommitted> {
    let name = |path: &Path| {
        path.strip_prefix(repository)
            .ok()?
            .to_str()
            .filter(|name| !name.contains('\n'))
            .map(str::to_owned)
    };
    let named: Option<Vec<String>> = paths.iter().map(|path| name(path)).collect();
    let mut args = [
        "status",
        "--porcelain=v1",
        "-z",
        "--untracked-files=all",
        "--no-renames",
        "--",
    ]
    .map(str::to_owned)
    .to_vec();
    args.extend(named.filter(|named| named.len() <= MOST_NAMED).unwrap_or_default());
    let mut uncommitted = Uncommitted::new();
    for entry in git(ctx, repository, args, None)
        .await?
        .split(|byte| *byte == 0)
        .filter(|entry| entry.len() > 3)
    {
        let path: PathBuf = repository.join(OsStr::from_bytes(&entry[3..])).components().collect();
        if path.symlink_metadata().is_ok() {
            uncommitted.insert(path, (!matches!(entry[0], b'?' | b'A')).then(Vec::new));
        }
    }

    let edited = paths
        .iter()
        .filter(|path| uncommitted.get(**path).is_some_and(Option::is_some));
    let edited: Vec<(&Path, String)> = edited
        .filter_map(|path| Some((*path, name(path)?)))
        .take(MOST_COMPARED)
        .collect();
    if !edited.is_empty() {
        let wanted = edited.iter().map(|(_, name)| format!("HEAD:{name}\n")).collect();
        let printed = git(
            ctx,
            repository,
            vec!["cat-file".into(), "--batch=%(objectsize)".into()],
            Some(wanted),
        )
        .await?;
        let mut rest = &printed[..];
        for (path, _) in edited {
            let mut size = String::new();
            rest.read_line(&mut size)?;
            if let Some((content, after)) = size.trim().parse().ok().and_then(|size| rest.split_at_checked(size)) {
                uncommitted.insert(path.to_owned(), Some(content.to_vec()));
                rest = after.get(1..).unwrap_or_default();
            }
        }
    }
    Ok(uncommitted)
}

async fn git(ctx: &TurnContext, repository: &Path, args: Vec<String>, stdin: Option<String>) -> Result<Vec<u8>> {
    let start = [
        "git",
        "-C",
        &repository.to_string_lossy(),
        "-c",
        "core.fsmonitor=false",
        "--literal-pathspecs",
    ]
    .map(str::to_owned);

    ctx.sandbox
        .capture(&ctx.env.sandbox_inputs(), [&start[..], &args].concat(), stdin)
        .await
}
