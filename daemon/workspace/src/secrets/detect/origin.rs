//! The kinds of place that a setting can come from.

use std::path::Path;

/// Where a setting comes from, which decides how much evidence it takes to count as secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A file that exists to hold secrets, such as `.env`. Every value is secret unless it is recognised as harmless.
    SecretFile,
    /// An environment variable.
    Variable,
    /// Any other settings file.
    Settings,
    /// A settings file that is meant for git, with content that is not committed yet. The file may be a translation.
    Uncommitted,
    /// Source code, in which only a quoted string is a value.
    Code,
    /// A log or build output, which is full of ids and of words such as `token`.
    Generated,
}

impl Origin {
    /// Guesses the origin of a file that git ignores, from its extensions.
    pub fn of_ignored_file(path: &Path) -> Self {
        const GENERATED_EXTENSIONS: &str = "log out lock jsonl";
        const CODE_EXTENSIONS: &str = "c cjs cpp cs go h java js jsx kt lua mjs php pl py rb rs swift ts tsx";

        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let has_extension_in = |list: &str| {
            let mut extensions = name.split('.').skip(1);
            extensions.any(|extension| list.split(' ').any(|listed| listed == extension))
        };
        if has_extension_in(GENERATED_EXTENSIONS) {
            Self::Generated
        } else if has_extension_in(CODE_EXTENSIONS) {
            Self::Code
        } else {
            Self::Settings
        }
    }

    /// Whether this is a place where people are expected to keep secrets.
    pub(super) fn is_meant_for_secrets(self) -> bool {
        matches!(self, Self::SecretFile | Self::Variable)
    }
}
