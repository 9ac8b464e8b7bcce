//! The user's `config.toml`, read afresh for each request.

pub mod engines;
mod models;
pub mod presets;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_proto::home::Home;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use self::engines::EngineSettings;
pub use self::models::{ModelConfig, Prices, Protocol, ProviderConfig, key_variables};
use crate::files::read_text;

pub const DEFAULT_MAX_OUTPUT_TOKENS: u32 = 16_384;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The default model: `builtin` or `PROVIDER/ID`.
    pub model: Option<String>,
    /// Patterns, as in `.gitignore`, for files that no model may see.
    pub hidden: Vec<String>,
    /// Paths outside the workspace that confined commands may read.
    pub readable: Vec<String>,
    pub review: ReviewMode,
    pub notify: Notify,
    /// The effort that came with the request, which outranks that in `models`.
    #[serde(skip)]
    pub requested_effort: Option<String>,
    pub providers: BTreeMap<String, ProviderConfig>,
    /// Settings for single models, keyed by `PROVIDER/ID`.
    pub models: BTreeMap<String, ModelConfig>,
    /// By a name of the user's choice, or by a kind of engine for that kind's defaults.
    pub engines: BTreeMap<String, EngineSettings>,
    pub subagents: Subagents,
    pub limits: Limits,
}

/// When a language model's changes are reviewed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewMode {
    /// The turn works in a draft, which is reviewed once.
    #[default]
    Turn,
    Step,
}

/// How the user hears that a question waits, or that a long turn has ended.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "`notify` is true, false, or a command such as [\"notify-send\", \"devhelp\"]"
)]
pub enum Notify {
    Bell(bool),
    /// A program and its arguments, to which the message is added.
    Command(Vec<String>),
}

impl Default for Notify {
    fn default() -> Self {
        Self::Bell(true)
    }
}

impl Notify {
    pub fn rings_bell(&self) -> bool {
        matches!(self, Self::Bell(true))
    }
}

/// The model for each kind of subagent. A subagent with no model set uses the session's.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Subagents {
    pub explorer: Option<String>,
    pub executor: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_steps: Option<u32>,
    /// The most that one turn may cost, in US dollars.
    pub max_cost: Option<f64>,
    pub max_output_tokens: u32,
    /// How long a model may send nothing before its request times out.
    pub idle_seconds: u64,
    /// How much disk space the undo history may take.
    pub undo_mib: u64,
    /// How long the undo history and unused drafts are kept.
    pub undo_days: u64,
    /// How large a workspace the copy tier takes on.
    pub copy_mib: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_steps: None,
            max_cost: None,
            max_output_tokens: DEFAULT_MAX_OUTPUT_TOKENS,
            idle_seconds: 300,
            undo_mib: 4096,
            undo_days: 14,
            copy_mib: 8192,
        }
    }
}

impl Limits {
    pub fn undo_bytes(&self) -> u64 {
        self.undo_mib.saturating_mul(1 << 20)
    }
}

impl Config {
    pub fn path(home: &Home) -> PathBuf {
        home.config_dir.join("config.toml")
    }

    pub fn load(home: &Home) -> Result<Self, BadInput> {
        let path = Self::path(home);
        match read_text(&path) {
            Ok(text) => parse_toml(&path, &text),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => bad_input!("cannot read {}: {error}", path.display()),
        }
    }
}

/// Parses TOML. An error names the file and the line.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, BadInput> {
    // Text in another encoding is refused, because a garbled `hidden` pattern would silently hide nothing.
    if let Some(offset) = text.find([char::REPLACEMENT_CHARACTER, '\0']) {
        bad_input!(
            "{}:{}: this is not UTF-8 text. Save the file as UTF-8",
            path.display(),
            line_at(text, offset)
        );
    }
    toml::from_str(text).map_err(|error: toml::de::Error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        BadInput(format!("{}:{line}: {}", path.display(), error.message()))
    })
}

/// Returns the number, counted from 1, of the line that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
