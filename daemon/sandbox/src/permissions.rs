//! What a command may do beyond what the sandbox allows every command.

/// The default is the sandbox and nothing more. The gate's policy decides these, and this crate enforces them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Permissions {
    /// The command runs as the user, with no sandbox at all.
    pub unconfined: bool,
    pub network: bool,
    /// The command gets the secrets that its task declares.
    pub secrets: bool,
    /// On the read-only tier, the whole workspace is writable.
    pub write: bool,
    /// On the read-only tier, installed dependencies and package caches are writable.
    pub installs: bool,
}

impl Permissions {
    pub const UNCONFINED: Self = Self {
        unconfined: true,
        network: true,
        secrets: true,
        write: true,
        installs: true,
    };

    /// Whether the run itself can have effects that outlast it, before any review.
    pub fn has_lasting_effects(self) -> bool {
        self.network || self.writes_in_place()
    }

    /// Whether the command can write any of the user's real files.
    pub fn writes_in_place(self) -> bool {
        self.unconfined || self.write
    }
}
