//! Size limits that both sides enforce.

use crate::bad_input;
use crate::exit::BadInput;

pub const MIB: usize = 1 << 20;

/// The limit for a prompt together with its piped input.
pub const MAX_PROMPT_BYTES: usize = 4 * MIB;
pub const MAX_COMMAND_BYTES: usize = 8 * MIB;
pub const MAX_ARGUMENTS: usize = 100_000;
/// The gRPC message limit. It is above every other limit, so that users get a specific error instead of gRPC's.
pub const MAX_MESSAGE_BYTES: usize = 1024 * MIB;

pub fn check_prompt(bytes: usize) -> Result<(), BadInput> {
    if bytes > MAX_PROMPT_BYTES {
        bad_input!(
            "the prompt and its piped input are over the limit of {} MiB. Save the text in the repository and name the file instead",
            MAX_PROMPT_BYTES / MIB
        );
    }
    Ok(())
}

/// The user is told when a turn ends that took this long.
pub const LONG_TURN: std::time::Duration = std::time::Duration::from_secs(20);
