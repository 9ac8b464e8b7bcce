//! The operations behind the file tools: read, grep, glob and edit. Each works on a [`View`], so it never shows a secret.

pub mod edit;
mod edit_report;
pub mod glob;
pub mod grep;
mod image;
mod near_miss;
pub mod outside;
pub mod read;
mod replace;
pub mod search;

use devhelp_base::files::{FileVersion, Image};
use serde::{Deserialize, Serialize};

pub use self::edit_report::EditReport;
use crate::view::View;

/// Takes the place of the part of a line that is too long to show.
pub const LINE_CUT: &str = "[… line cut]";

#[derive(Default, Serialize, Deserialize)]
pub struct FileOpOutput {
    pub text: String,
    /// The version of the file that was read or written, against which a later edit is checked.
    pub file: Option<FileVersion>,
    pub image: Option<Image>,
}

impl From<String> for FileOpOutput {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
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
