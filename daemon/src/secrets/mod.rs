//! Keeps secrets home: which files no model sees, and which values are masked.

mod files;
mod mask;
mod values;

pub use files::SecretFiles;
pub use mask::{Masker, StreamMask};
