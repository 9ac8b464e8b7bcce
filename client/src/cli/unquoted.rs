//! Recovers a prompt that was typed without quotes and starts with a subcommand's name, as in `devhelp undo that`.

use std::error::Error;

use clap::Parser;
use clap::error::{ContextKind, ErrorKind};

use super::step_id::InvalidStepId;
use super::{GlobalOptions, TurnOptions};

/// The command line, parsed as if there were no subcommands.
#[derive(Parser)]
pub struct UnquotedPrompt {
    #[command(flatten)]
    pub global: GlobalOptions,
    #[command(flatten)]
    pub turn: TurnOptions,
}

impl UnquotedPrompt {
    /// Returns `None` unless this process's arguments can be read as a prompt of several words.
    pub fn from_arguments() -> Option<Self> {
        Self::try_parse().ok().filter(|prompt| prompt.turn.words.len() > 1)
    }

    /// Returns the prompt that caused a usage error, unless the error looks like a typo in a subcommand.
    pub fn from_usage_error(error: &clap::Error) -> Option<Self> {
        let is_invalid_step_id = error.source().is_some_and(|cause| cause.is::<InvalidStepId>());
        let has_extra_words = matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand);
        if !is_invalid_step_id && !has_extra_words {
            return None;
        }

        let prompt = Self::from_arguments()?;
        let resembles_subcommand = error.get(ContextKind::SuggestedSubcommand).is_some();
        if resembles_subcommand && prompt.turn.words.len() <= 2 {
            return None;
        }
        Some(prompt)
    }
}
