//! Keeps secrets home: which files no model sees, which values are masked, and what stands in for them.

mod addresses;
mod content;
mod encoded;
mod files;
mod gather;
mod history;
mod known;
mod looks;
mod mask;
mod mentions;
mod names;
mod ordinary;

mod settings;
pub mod stand_in;
mod stream;
#[cfg(test)]
mod tests;
mod tokens;
mod tracked;
mod unnamed;
mod values;

use std::ops::Range;

pub use files::{SecretFiles, has_stand_in, is_dotenv, is_settings_file, may_hold_settings, most_promising};
pub use gather::{gather, learn_view, learn_workspace, read_dotenv};
pub use history::{RunConfined, learn_history};
pub use known::Known;
pub use looks::is_path;
pub use mask::{MASK, Masker};
pub use mentions::count_masks;
pub use stand_in::{PLACEHOLDER, without_credentials};
pub use stream::StreamMask;
pub use tracked::used_by_code;
pub use values::{Origin, in_file};

/// Where `part`, which must be a slice of `text`, is in it.
fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
