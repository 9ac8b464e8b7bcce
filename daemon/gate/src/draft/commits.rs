//! Asks git which commits a draft adds.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use devhelp_proto::text::count;
use devhelp_sandbox::Sandbox;
use devhelp_workspace::changes::listed;

use crate::context::TurnContext;
use crate::review::find_staged;

const MAX_COMMITS: usize = 20;
const GIT: &str = "git --no-replace-objects -c core.fsmonitor=false -c core.quotePath=false -c log.showSignature=false";

#[derive(Default)]
pub struct Commits {
    /// A line for each, oldest first.
    pub lines: Vec<String>,
    /// The files in them that have changes of the user's which no commit held before.
    pub with_users_work: Vec<PathBuf>,
}

/// The commits that the draft of `sandbox` has and the real repository lacks.
pub async fn new_commits(ctx: &TurnContext, sandbox: &Sandbox) -> Result<Commits> {
    let inputs = ctx.env.sandbox_inputs();
    let argv = |args: &str| GIT.split(' ').chain(args.split(' ')).map(str::to_owned).collect();

    let real_tips = sandbox.capture(&inputs, argv("rev-list --no-walk --all"), None).await?;
    let excluded: String = String::from_utf8_lossy(&real_tips)
        .lines()
        .map(|id| format!("^{id}\n"))
        .collect();
    // What was only fetched is nobody's work in this draft, and neither is a stash.
    let log = "log --reverse --no-renames --no-color --name-only --format=%x00%h%x20%s --ignore-missing --stdin --branches HEAD \
               --not --remotes";
    let output = sandbox.capture_in_draft(&inputs, argv(log), Some(excluded)).await?;

    let output = String::from_utf8_lossy(&output);
    let mut commits: Vec<String> = output.split('\0').filter_map(describe).collect();
    if commits.len() > MAX_COMMITS {
        let more = commits.split_off(MAX_COMMITS).len();
        commits.push(format!("… and {}", count(more as u64, "more commit")));
    }

    let index = &ctx.env.index;
    let names = output.split('\0').flat_map(|entry| entry.lines().skip(1));
    let files: BTreeSet<PathBuf> = names
        .map(|name| index.root.join(name))
        .filter(|file| file.is_file())
        .collect();
    let mut with_users_work = Vec::from_iter(files.iter().cloned());
    index.tracked.retain_uncommitted(&mut with_users_work);
    if !files.is_empty() {
        let staged = find_staged(ctx, &index.root).await.unwrap_or_default();
        with_users_work.extend(
            staged
                .into_iter()
                .map(|file| file.path)
                .filter(|path| files.contains(path)),
        );
        with_users_work.sort();
        with_users_work.dedup();
    }
    Ok(Commits {
        lines: commits,
        with_users_work,
    })
}

/// `entry` has the commit's id and subject on its first line, and then its files.
fn describe(entry: &str) -> Option<String> {
    let mut lines = entry.lines().filter(|line| !line.is_empty());
    let heading = lines.next()?;
    let files: Vec<String> = lines.map(str::to_owned).collect();
    if files.is_empty() {
        return Some(heading.to_owned());
    }
    Some(format!("{heading}  ({})", listed(&files)))
}
