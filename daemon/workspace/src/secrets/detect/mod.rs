//! Decides what is a secret. These are heuristics on text alone, and they read no file.
//!
//! There are two entry points. [`in_text`] is strict, because it runs on all output and code. [`in_settings`] runs on
//! variables and settings files, and takes less evidence the likelier their [`Origin`] is to hold secrets.

pub mod bare_values;
mod harmless;
pub mod in_settings;
pub mod in_text;
pub mod names;
mod origin;
pub mod private_keys;
mod tokens;
pub mod urls;
pub mod value_shapes;

pub use origin::Origin;

/// Masking a shorter word would garble ordinary output.
pub const MIN_SECRET_BYTES: usize = 8;
