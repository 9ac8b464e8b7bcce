//! Sessions. A turn belongs to the daemon, and clients only follow its stored events.

mod answer;
mod choice;
mod follow;
mod launch;
mod lookup;
mod manage;
mod moved;
mod preview;
mod recovery;
mod start;

pub use answer::answer;
pub use choice::{SandboxWish, SessionChoice};
pub use follow::{Ownership, follow};
pub use lookup::{Holder, find, idle_holder};
pub use manage::{cancel, fork, remove};
pub use preview::{Preview, preview};
pub use recovery::recover;
pub use start::{TurnRequest, start};
