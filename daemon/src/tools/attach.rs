//! `@path` in a prompt sends the start of that file with it, as `read` would show it.

use anyhow::Result;
use devhelp_proto::exit::BadInput;
use indexmap::IndexSet;
use serde_json::json;

use super::read;
use crate::errand::Errand;
use crate::event::Event;
use crate::work::Work;

const MOST_FILES: usize = 20;

pub async fn attachments(work: &Work, prompt: &str) -> Result<String> {
    let workspace = work.workspace();
    let named = prompt.split_whitespace().filter_map(|word| word.trim_start_matches(['(', '`', '"']).strip_prefix('@'));
    // Whatever names no file is a handle, a decorator or a package.
    let paths = named.filter_map(|name| {
        let spellings = [name.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '`', '"']), name];
        let paths = spellings.into_iter().filter(|name| !name.is_empty()).map(|name| workspace.dir.join(name));
        paths.into_iter().find(|path| path.exists()).map(|path| workspace.relative(&path))
    });
    let mut attached = String::new();
    for path in paths.collect::<IndexSet<_>>().into_iter().take(MOST_FILES) {
        work.audit("requested", [json!({"tool": "read", "arguments": {"path": path}, "by": "user"})])?;
        match Errand::Read(read::Arguments::first_page(path.clone())).run(work).await {
            Ok(done) => {
                work.emit(Event::Tool { name: "read".to_owned(), summary: work.mask(&path), subagent: None }).await?;
                attached += &format!("\n<file path={path:?}>\n{}\n</file>", done.text.trim_end());
            }
            Err(error) => {
                let BadInput(reason) = error.downcast()?;
                work.notice(format!("Not sent: {}.", reason.split(". ").next().unwrap_or_default())).await?;
            }
        }
    }
    Ok(attached)
}
