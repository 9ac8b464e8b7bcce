//! Groups of options that commands share. The doc comments on fields are the text of `--help`.

use std::num::ParseFloatError;
use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};

pub const SCRATCH: &str = "scratch";

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct GlobalOptions {
    /// Act as if started in DIR
    #[arg(short = 'C', value_name = "DIR", value_hint = ValueHint::DirPath, global = true)]
    pub dir: Option<PathBuf>,
    /// Print JSON: an array for a listing, one event a line for a turn
    #[arg(long, global = true)]
    pub json: bool,
    /// Print what would run, and run nothing
    #[arg(long, global = true)]
    pub dry_run: bool,
}

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = None)]
pub struct TurnOptions {
    /// What you want, in plain words. Piped input is added as context, and so is each @FILE
    #[arg(value_name = "PROMPT")]
    pub words: Vec<String>,
    /// PROVIDER/ID, or `builtin`
    #[arg(long)]
    pub model: Option<String>,
    /// Create or resume this session
    #[arg(long, value_name = "ID", conflicts_with = "resume")]
    pub session: Option<String>,
    /// Resume this repository's latest session
    #[arg(short = 'c', long = "continue")]
    pub resume: bool,
    /// Where commands run: local, container[:IMAGE], ssh:HOST, kubernetes:IMAGE or a name from config.toml. With
    /// `scratch`, changes stay in a copy until `devhelp apply`
    #[arg(long, value_name = "WHERE")]
    pub sandbox: Option<String>,
    /// Review a model's changes once, in a draft, or one by one [default: turn, or step with --allow and --allow-changes]
    #[arg(long, value_enum, value_name = "WHEN")]
    pub review: Option<Review>,
    /// Have the model give a plan first. Nothing is kept until you accept it
    #[arg(long)]
    pub plan: bool,
    /// How hard the model thinks, such as low, medium or high, or `off`
    #[arg(long, value_name = "LEVEL")]
    pub effort: Option<String>,
    /// Print the session's id and return; questions wait for `devhelp approvals`
    #[arg(long)]
    pub detach: bool,
    /// Stop after N replies, subagents' included [default: 60 of the main model's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_steps: Option<u32>,
    /// Stop once the turn's estimated cost reaches this many US dollars
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    pub max_cost: Option<f64>,
    #[command(flatten)]
    pub allow: AllowOptions,
}

/// The `--sandbox` of a command that has no session, and so no scratch copy.
#[derive(Args, Default)]
pub struct EngineOption {
    /// Where it runs: local, container[:IMAGE], ssh:HOST, kubernetes:IMAGE or a name from config.toml
    #[arg(long = "sandbox", value_name = "WHERE", value_parser = parse_engine)]
    pub engine: Option<String>,
}

#[derive(ValueEnum, Clone, Copy, PartialEq)]
pub enum Review {
    Turn,
    Step,
}

/// The options of `run`, `exec` and `argv run`.
#[derive(Args, Default)]
pub struct RunOptions {
    /// Say yes in advance to this command and its changes, though not to tasks that it needs
    #[arg(short, long)]
    pub yes: bool,
    /// Start it as a job, and print the job's id
    #[arg(long)]
    pub background: bool,
    /// Ask for more than the sandbox gives
    #[arg(long, value_parser = ["network", "write", "unconfined"])]
    pub escalate: Option<String>,
    #[command(flatten)]
    pub sandbox: EngineOption,
    #[command(flatten)]
    pub allow: AllowOptions,
}

/// Names a session that has a draft, or a scratch session.
#[derive(Args)]
pub struct HoldingSession {
    /// [default: this repository's latest session that holds changes back]
    pub id: Option<String>,
    /// The same as ID
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    pub session: Option<String>,
}

/// Approvals that are given in advance.
#[derive(Args, Clone, Default, PartialEq)]
pub struct AllowOptions {
    /// Say yes in advance to this task's questions
    #[arg(long = "allow", value_name = "TASK")]
    pub tasks: Vec<String>,
    /// Say yes in advance to changes of workspace files, but not of .git, devhelp.toml or your uncommitted work
    #[arg(long = "allow-changes")]
    pub changes: bool,
    /// Say yes in advance to connections to this host, or to a local port such as localhost:5432
    #[arg(long = "allow-host", value_name = "HOST[:PORT]")]
    pub hosts: Vec<String>,
}

#[derive(Args)]
pub struct PageOptions {
    /// Only the newest N, or 0 for all [default: 50, or all with --json]
    #[arg(short = 'n', long, value_name = "N", global = true)]
    pub limit: Option<u32>,
}

#[derive(Args)]
pub struct AuditFilter {
    /// From this time on: `2h` (ago), `01:30` (the last one), `2027-01-31` or `2027-01-31 01:30`
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Up to this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Only this session's
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Only this task's
    #[arg(long, value_name = "TASK")]
    pub task: Option<String>,
    /// Only what took effect through a yes or trust, or only what was refused
    #[arg(long, value_parser = ["approved", "refused"])]
    pub decision: Option<String>,
}

impl TurnOptions {
    /// Returns `None` if `--sandbox` was not given.
    pub fn wants_scratch(&self) -> Option<bool> {
        self.sandbox.as_deref().map(is_scratch)
    }

    pub fn engine(&self) -> Option<String> {
        self.sandbox.clone().filter(|name| !is_scratch(name))
    }
}

fn is_scratch(sandbox: &str) -> bool {
    [SCRATCH, "just-bash"].contains(&sandbox)
}

fn parse_engine(name: &str) -> Result<String, &'static str> {
    if is_scratch(name) {
        return Err("only a prompt can have a scratch session");
    }
    Ok(name.to_owned())
}

fn parse_dollars(text: &str) -> Result<f64, ParseFloatError> {
    text.trim_start_matches('$').parse()
}
