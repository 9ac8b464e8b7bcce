//! Keeps secrets from models: which files are hidden, which values are masked, and what commands get in their place.
//!
//! A secret passes through the folders in this order:
//!
//! 1. [`parse`] splits text into names and values, and undoes encodings.
//! 2. [`detect`] decides which of those values are secret.
//! 3. [`collect`] runs the detectors over variables, files and git history, and gives the values to a [`Masker`].
//! 4. [`mask`] replaces those values, and any other evident secret, in text on its way to a model or a log.
//!
//! Beside them, [`SecretFiles`] says which files are hidden whole, and [`stand_in`] writes their redacted copies.

mod collect;
mod detect;
mod file_kinds;
mod mask;
mod parse;
mod secret_files;
mod spans;
pub mod stand_in;
#[cfg(test)]
mod tests;
mod tracked_search;

pub use collect::{
    RunConfined, build_masker, learn_history, learn_outside_file, learn_overlay, learn_workspace, learn_written,
    read_dotenv, secret_values_in_file,
};
pub use detect::Origin;
pub use detect::names::{Hint, is_upper_snake_case, secret_hint};
pub use detect::value_shapes::{is_path, is_reference, is_trivial};
pub use file_kinds::{has_stand_in, is_dotenv};
pub(crate) use file_kinds::{is_settings_file, keep_likeliest, may_hold_settings};
pub use mask::{MASK, Masker, StreamMask, count_masks};
pub use parse::line_settings;
pub use secret_files::SecretFiles;
pub use stand_in::{PLACEHOLDER, without_credentials};
pub(crate) use tracked_search::TrackedSearchCache;
pub use tracked_search::used_by_code;
