//! `@path` in a prompt sends the start of that file with it, as `read` would show it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_proto::exit::BadInput;
use indexmap::IndexSet;
use serde_json::json;

use super::read;
use crate::errand::Errand;
use crate::work::Work;

const MOST_FILES: usize = 20;

pub async fn attachments(work: &Work, prompt: &str) -> Result<String> {
    let (workspace, mut attached) = (work.workspace(), String::new());
    let prompt = prompt.replace("\\ ", "\0");
    let names = prompt
        .split_whitespace()
        .filter_map(|word| word.trim_start_matches(['(', '`', '"']).strip_prefix('@'));
    let paths: IndexSet<_> = names
        .filter_map(|name| meant_by(&name.replace('\0', " "), &workspace.dir))
        .collect();
    if paths.len() > MOST_FILES {
        work.notice(format!(
            "Not sent: all but the first {MOST_FILES} files. The model can read the rest."
        ))
        .await?;
    }
    for path in paths.iter().take(MOST_FILES).map(|path| workspace.relative(path)) {
        work.audit(
            "requested",
            [json!({"tool": "read", "arguments": {"path": path}, "by": "user"})],
        )?;
        match Errand::Read(read::Arguments::first_page(path.clone())).run(work).await {
            Ok(done) => {
                work.emit(Event::Tool {
                    name: "read".to_owned(),
                    summary: work.mask(&path),
                    subagent: None,
                })
                .await?;
                attached += &format!("\n<file path={path:?}>\n{}\n</file>", done.text.trim_end());
            }
            Err(error) => {
                let BadInput(reason) = error.downcast()?;
                work.notice(format!("Not sent: {}.", reason.split(". ").next().unwrap_or_default()))
                    .await?;
            }
        }
    }
    Ok(attached)
}

/// `None` for a handle, a decorator or a package. A name in a folder that exists counts, so that a typo is reported.
fn meant_by(name: &str, dir: &Path) -> Option<PathBuf> {
    let bare = name.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '`', '"']);
    let without_line = bare.split(':').next().unwrap_or_default();
    let spellings = [bare, name, without_line]
        .into_iter()
        .filter(|name| !name.is_empty())
        .map(|name| dir.join(name));
    let in_folder = without_line
        .rsplit_once('/')
        .filter(|(folder, _)| dir.join(folder).is_dir());
    spellings
        .into_iter()
        .find(|path| path.exists())
        .or(in_folder.map(|_| dir.join(without_line)))
}
