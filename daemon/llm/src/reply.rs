//! A model's complete reply, in no provider's format.

use devhelp_base::usage::Usage;

use crate::Block;

pub struct Reply {
    pub blocks: Vec<Block>,
    pub stop: Stop,
    pub usage: Option<Usage>,
    /// The estimated cost in US dollars.
    pub cost: Option<f64>,
}

/// Why a reply ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    Done,
    /// The model waits for the results of its tool calls. After any other stop, a reply's calls must not run.
    Calls,
    /// The provider paused the reply, and continues it when the reply is sent back.
    Paused,
    /// The reply reached the output limit or the end of the context window.
    CutOff,
    /// The model refused. The text is its explanation, which may be empty.
    Refused(String),
    /// The builtin model found no clear match.
    NoMatch,
}

impl Stop {
    /// Returns the stop of a reply that was neither cut off nor refused.
    ///
    /// The blocks decide, because servers often report a plain `stop` for a reply that has tool calls.
    pub(crate) fn of_complete_reply(blocks: &[Block]) -> Self {
        if blocks.iter().any(|block| block.call().is_some()) {
            Self::Calls
        } else {
            Self::Done
        }
    }
}
