//! The operations behind the file tools: read, grep and edit. Each works on a [`View`], so it never shows a secret.

pub mod edit;
pub mod grep;
pub mod read;
mod replace;
pub mod search;

use devhelp_base::files::FileVersion;
use serde::{Deserialize, Serialize};

use crate::view::View;

/// Takes the place of the end of a line that is too long to show.
pub const LINE_CUT: &str = "[… line cut]";

#[derive(Default, Serialize, Deserialize)]
pub struct FileOpOutput {
    pub text: String,
    /// The version of the file that was read or written, against which a later edit is checked.
    pub file: Option<FileVersion>,
}

/// Masks a line and cuts it to `max_bytes`. Masking comes first, so that a cut never leaves half a secret.
fn mask_and_truncate(view: &View, line: &[u8], max_bytes: usize) -> String {
    let text = String::from_utf8_lossy(line);
    let masked = view.masker.mask(text.trim_end_matches(['\n', '\r']));
    if masked.len() <= max_bytes {
        return masked;
    }
    format!("{} {LINE_CUT}", &masked[..masked.floor_char_boundary(max_bytes)])
}
