//! Keeps secrets home: which files no model sees, and which values are masked.

mod files;
mod gather;
mod mask;
mod values;

pub use files::{SecretFiles, is_dotenv};
pub use gather::gather;
pub use mask::{MASK, Masker, StreamMask};
#[cfg(any(test, fuzzing))]
pub use values::in_file;
pub use values::{looks_secret, url_password, without_credentials};
