//! The index of a workspace with a draft on top, so that a task is judged by the definition that will run.
//!
//! Only discovered tasks and new secret files differ. `devhelp.toml` grants access and hides files, so the real one counts until a yes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devhelp_proto::home::Home;
use parking_lot::Mutex;

use super::{DraftedTasks, WorkspaceIndex};
use crate::changes::Draft;
use crate::folders::Folder;
use crate::git::IgnoreRules;
use crate::root::Workspace;
use crate::stamp::Stamp;
use crate::tasks;

/// Keeps the index of one draft until its task files change.
#[derive(Default)]
pub struct DraftIndex {
    cached: Mutex<Option<Cached>>,
}

struct Cached {
    real: Arc<WorkspaceIndex>,
    inputs: Vec<Input>,
    secret_paths: Vec<PathBuf>,
    index: Arc<WorkspaceIndex>,
}

/// An entry of the draft that bears on discovery.
#[derive(PartialEq, Eq)]
struct Input {
    relative: PathBuf,
    stamp: Option<Stamp>,
    is_task_file: bool,
}

impl DraftIndex {
    /// `real` is the fresh index of the workspace. It is returned as it is if the draft changes neither.
    pub fn get(
        &self,
        real: Arc<WorkspaceIndex>,
        draft: &Draft,
        workspace: &Workspace,
        home: &Home,
    ) -> Arc<WorkspaceIndex> {
        let mut cached = self.cached.lock();
        // The draft's own task files can include files that the real ones do not.
        let known = cached.as_ref().map(|cached| &*cached.index);
        let inputs = find_inputs(draft, &real, known);
        let secret_paths = draft.secret_paths();
        if inputs.is_empty() && secret_paths.is_empty() {
            return real;
        }
        if let Some(cached) = &*cached
            && Arc::ptr_eq(&cached.real, &real)
            && cached.inputs == inputs
            && cached.secret_paths == secret_paths
        {
            return cached.index.clone();
        }

        let mut rules = IgnoreRules::new(&real.root);
        let is_ignored = |rules: &mut IgnoreRules, file: &Path| {
            file.parent()
                .is_some_and(|dir| !dir.as_os_str().is_empty() && rules.ignores(dir, true))
        };
        let files = inputs
            .iter()
            .filter(|input| input.is_task_file && !is_ignored(&mut rules, &input.relative))
            .filter_map(|input| input.relative.to_str().map(str::to_owned))
            .collect();
        let drafted = DraftedTasks {
            tree: draft.tree(),
            files,
        };
        let mut index = WorkspaceIndex::build(workspace, home, real.user_hidden.clone(), drafted);
        index.secret_paths.extend(
            secret_paths
                .iter()
                .filter(|path| !real.secret_paths.contains(path))
                .cloned(),
        );
        let index = Arc::new(index);
        *cached = Some(Cached {
            inputs: find_inputs(draft, &real, Some(&index)),
            secret_paths,
            real,
            index: index.clone(),
        });
        index
    }
}

fn find_inputs(draft: &Draft, real: &WorkspaceIndex, known: Option<&WorkspaceIndex>) -> Vec<Input> {
    let indexes = || known.into_iter().chain([real]);
    let is_consulted = |path: &Path| indexes().any(|index| index.task_sources.contains(path));
    let leads_to_consulted = |path: &Path| {
        indexes().any(|index| {
            let next = index.task_sources.range(path.to_owned()..).next();
            next.is_some_and(|source| source.starts_with(path))
        })
    };

    let upper = draft.workspace_layer();
    let mut inputs = Vec::new();
    // Each directory comes with whether it is generated. There, only what discovery has looked for matters.
    let mut pending = vec![(PathBuf::new(), false)];
    while let Some((dir, is_generated)) = pending.pop() {
        let is_listed = is_consulted(&real.root.join(&dir));
        for entry in fs::read_dir(upper.join(&dir)).into_iter().flatten().flatten() {
            let Ok(kind) = entry.file_type() else { continue };
            let name = entry.file_name();
            let relative = dir.join(&name);
            let path = real.root.join(&relative);
            if kind.is_dir() {
                let is_generated = is_generated || name == ".git" || is_generated_folder(&path, real);
                if !is_generated || leads_to_consulted(&path) {
                    pending.push((relative, is_generated));
                }
                continue;
            }
            let is_deleted = !kind.is_file() && !kind.is_symlink();
            let is_task_file = !is_generated && !is_deleted && tasks::may_define_tasks(&relative);
            if is_task_file || is_listed || leads_to_consulted(&path) {
                inputs.push(Input {
                    relative,
                    stamp: Stamp::of(&entry.path()),
                    is_task_file,
                });
            }
        }
    }
    inputs
}

/// A folder such as `build/` holds sources if git tracks files in it.
fn is_generated_folder(dir: &Path, index: &WorkspaceIndex) -> bool {
    Folder::named(dir.file_name().unwrap_or_default()).is_some() && !index.tracked.lookup().holds(dir)
}
