//! What the agent stores about a session, and reads back. The daemon's session store implements it.

use std::time::SystemTime;

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_base::masked::Masked;
use devhelp_base::usage::Usage;
use devhelp_llm::Message;

/// The methods are called from async code, so an implementation that waits for a disk must use `block_in_place`.
pub trait SessionHistory: Send + Sync {
    fn append_message(&self, session: &str, position: usize, message: &Masked<Message>) -> Result<()>;

    fn add_usage(&self, session: &str, usage: Usage, cost: Option<f64>) -> Result<()>;

    /// The outcome of each dispatch of one tool call, in order. `None` stands for one that never finished.
    fn outcomes_of_call(&self, session: &str, call: &str) -> Result<Vec<Option<String>>>;

    fn start_of_previous_turn(&self, session: &str) -> Result<Option<SystemTime>>;

    /// A page of the session's events with their sequence numbers, from `seq` on.
    fn events(&self, session: &str, seq: u64) -> Result<Vec<(u64, Event)>>;
}
