//! The operations behind the file tools: read, grep and edit, each on a view of the workspace.

pub mod edit;
pub mod grep;
pub mod read;
pub mod search;

use devhelp_base::files::FileVersion;
use serde::{Deserialize, Serialize};

use crate::view::View;

pub const LINE_CUT: &str = "[… line cut]";

#[derive(Default, Serialize, Deserialize)]
pub struct FileOpOutput {
    pub text: String,
    pub file: Option<FileVersion>,
}

/// A line cut to a length that a model can use. It is masked first, so that a cut never leaves half a secret.
fn shortened(view: &View, line: &[u8], longest: usize) -> String {
    let line = view
        .masker
        .mask(String::from_utf8_lossy(line).trim_end_matches(['\n', '\r']));
    if line.len() <= longest {
        line
    } else {
        format!("{} {LINE_CUT}", &line[..line.floor_char_boundary(longest)])
    }
}
