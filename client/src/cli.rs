//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ErrorKind};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};

macro_rules! examples {
    ($($line:literal),+ $(,)?) => { concat!("Examples:", $("\n  ", $line),+) };
}

const EXAMPLES: &str = examples![
    "devhelp \"run the payments integration tests\"",
    "devhelp \"how do I deploy payments?\"",
    "git diff | devhelp \"review this\"",
    "devhelp tasks test",
    "devhelp run deploy payments",
    "devhelp      # a conversation",
];

use crate::step_id::{self, NotAStep};

/// Runs a repository's tasks from a plain request, and asks before it destroys anything.
#[derive(Parser)]
#[command(name = "devhelp", version, after_help = EXAMPLES, disable_help_subcommand = true)]
#[command(override_usage = "devhelp [OPTIONS] [[DIR] PROMPT...]\n       devhelp [OPTIONS] COMMAND")]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(flatten)]
    pub turn: Turn,
    #[command(subcommand)]
    pub command: Option<Command>,
}

/// A lone `help` or `version` is not worth a model's time.
pub fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if let [_, only] = &mut arguments[..]
        && (only == "help" || only == "version")
    {
        *only = format!("--{}", only.display()).into();
    }
    arguments
}

/// The same arguments, read as if there were no subcommands.
#[derive(Parser)]
pub struct Unquoted {
    #[command(flatten)]
    pub global: Global,
    #[command(flatten)]
    pub turn: Turn,
}

impl Unquoted {
    pub fn read() -> Option<Self> {
        Self::try_parse().ok().filter(|unquoted| unquoted.turn.words.len() > 1)
    }

    /// The prompt that a subcommand choked on, unless it looks like a slip of the finger.
    pub fn behind(error: &clap::Error) -> Option<Self> {
        let is_no_step = std::error::Error::source(error).is_some_and(|cause| cause.is::<NotAStep>());
        let has_stray_words =
            is_no_step || matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand);
        let is_slip = error.get(ContextKind::SuggestedSubcommand).is_some();
        Self::read().filter(|unquoted| has_stray_words && (!is_slip || unquoted.turn.words.len() > 2))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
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
pub struct Turn {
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
    /// With `scratch`, changes stay in a copy until `devhelp apply`
    #[arg(long, value_enum)]
    pub sandbox: Option<Sandbox>,
    /// Print the session's id and return; questions wait for `devhelp approvals`
    #[arg(long)]
    pub detach: bool,
    /// Stop after N replies, subagents' included [default: 15 of the main model's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_steps: Option<u32>,
    /// Stop once the turn's estimated cost reaches this many US dollars
    #[arg(long, value_name = "USD", value_parser = |text: &str| text.trim_start_matches('$').parse::<f64>())]
    pub max_cost: Option<f64>,
    #[command(flatten)]
    pub allow: Allow,
}

#[derive(ValueEnum, Clone, Copy, PartialEq)]
pub enum Sandbox {
    Local,
    #[value(alias = "just-bash")]
    Scratch,
}

/// How one typed command passes the gate.
#[derive(Args, Default)]
pub struct Consent {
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
    pub allow: Allow,
}

/// Names a scratch session.
#[derive(Args)]
pub struct Scratch {
    /// [default: this repository's latest scratch session]
    pub id: Option<String>,
    /// The same as ID
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    pub session: Option<String>,
}

/// Yeses in advance.
#[derive(Args, Clone, Default, PartialEq)]
pub struct Allow {
    /// Say yes in advance to this task's questions
    #[arg(long = "allow", value_name = "TASK")]
    pub tasks: Vec<String>,
    /// Say yes in advance to changes of workspace files, but not of .git, devhelp.toml or your uncommitted work
    #[arg(long = "allow-changes")]
    pub changes: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Ask for something in plain words (the default)
    #[command(after_help = examples!["devhelp ask run the tests", "devhelp ask --continue \"now fix them\""])]
    Ask(Turn),
    /// List this repository's tasks, best match first
    #[command(after_help = examples!["devhelp tasks", "devhelp tasks check the formatting"])]
    Tasks {
        /// What you want to do, in plain words
        query: Vec<String>,
    },
    /// Run one task, with no model
    #[command(after_help = examples!["devhelp run deploy payments", "devhelp run test -- --nocapture", "devhelp run install --yes"])]
    Run {
        /// An id from `devhelp tasks`
        task: String,
        /// Put `--` before arguments that start with a dash
        #[arg(value_name = "ARG")]
        args: Vec<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Take back the last approved change in this repository
    #[command(after_help = examples!["devhelp undo --dry-run", "devhelp undo --list", "devhelp undo c2rv35mv9u"])]
    Undo {
        /// The step to take back instead
        #[arg(value_parser = step_id::parse)]
        id: Option<String>,
        /// Show every step, build output included
        #[arg(long, conflicts_with = "id")]
        list: bool,
    },
    /// Reverse the last undo
    #[command(after_help = examples!["devhelp redo"])]
    Redo {
        /// The undone step to bring back instead
        #[arg(value_parser = step_id::parse)]
        id: Option<String>,
    },
    /// Show what a scratch session has changed
    #[command(after_help = examples!["devhelp --sandbox scratch \"upgrade the linter\"", "devhelp diff"])]
    Diff(Scratch),
    /// Keep what a scratch session has changed
    Apply(Scratch),
    /// List the yeses that devhelp remembers
    #[command(after_help = examples!["devhelp grants revoke"])]
    Grants {
        #[command(subcommand)]
        action: Option<Grants>,
    },
    /// Draft a devhelp.toml from the tasks that devhelp finds
    Init,
    /// Accept devhelp.toml as it is now, so that its read tasks run without a question
    Trust,
    /// Preview or run a command given as JSON
    #[command(after_help = examples!["echo '{\"program\": \"git\", \"args\": [\"status\"]}' | devhelp argv run -"])]
    #[command(subcommand)]
    Argv(Argv),
    /// List sessions, newest first
    #[command(after_help = examples!["devhelp sessions search deploy", "devhelp sessions export > session.md"])]
    Sessions {
        #[command(subcommand)]
        action: Option<Sessions>,
        #[command(flatten)]
        page: Page,
    },
    /// Replay a session's latest turn, and follow it if it is running
    #[command(after_help = examples!["devhelp --detach \"run the tests\"", "devhelp attach"])]
    Attach {
        /// [default: this repository's latest session]
        id: Option<String>,
    },
    /// Stop a session's turn and all of its processes
    Cancel {
        /// [default: this repository's latest session]
        id: Option<String>,
    },
    /// List the questions that wait in sessions
    Approvals,
    /// Say yes to a waiting question
    Approve {
        /// The question's id, or its session's
        id: String,
        /// Remember the yes, where the question offers `a`
        #[arg(long, conflicts_with = "option")]
        always: bool,
        /// For a question with options: the one to take
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
        option: Option<u8>,
    },
    /// Say no to a waiting question
    #[command(after_help = examples!["devhelp deny 7kq2m9x4hd --reason \"not on a Friday\""])]
    Deny {
        /// The question's id, or its session's
        id: String,
        /// For the model to hear
        #[arg(long)]
        reason: Option<String>,
    },
    /// List background jobs
    #[command(after_help = examples!["devhelp run logs payments --background", "devhelp jobs logs -f"])]
    Jobs {
        #[command(subcommand)]
        action: Option<Jobs>,
    },
    /// Show what was requested, decided and run
    #[command(after_help = examples!["devhelp audit --since 2h --decision approved", "devhelp audit gaps"])]
    Audit {
        #[command(subcommand)]
        action: Option<Audit>,
        #[command(flatten)]
        filter: AuditFilter,
        #[command(flatten)]
        page: Page,
    },
    /// Show exactly what a new session's model would be sent
    #[command(args_conflicts_with_subcommands = true)]
    Prompts {
        #[command(subcommand)]
        action: Option<Prompts>,
        /// A request, to see which tasks would come with it
        #[arg(long = "for", value_name = "PROMPT")]
        prompt: Option<String>,
    },
    /// Manage the background process, which otherwise starts by itself
    #[command(subcommand)]
    Daemon(Daemon),
    /// Check the set-up, and say how to mend each fault
    #[command(after_help = "It sends a hosted model one request of a few tokens, and exits 1 if it finds a fault.")]
    Doctor {
        /// Check this model, and not the default one
        #[arg(long)]
        model: Option<String>,
    },
    /// Serve this repository's tasks to another agent or editor, on stdio
    #[command(after_help = examples!["claude mcp add devhelp -- devhelp mcp", "devhelp -C ~/src/shop mcp"])]
    Mcp,
    /// Print the script that completes commands, tasks and ids in a shell
    #[command(after_help = examples![
        "source <(devhelp completions bash)   # in ~/.bashrc",
        "source <(devhelp completions zsh)    # in ~/.zshrc, after compinit",
        "devhelp completions fish | source    # in config.fish",
    ])]
    Completions { shell: Shell },
    /// Print the manual page, or write all of them
    #[command(after_help = examples!["devhelp man | man -l -", "devhelp man --out ~/.local/share/man/man1"])]
    Man {
        /// Write a page for each command into DIR
        #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
        out: Option<PathBuf>,
    },
}

#[derive(ValueEnum, Clone, Copy)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[derive(Args)]
pub struct Page {
    /// Only the newest N, or 0 for all [default: 50, or all with --json]
    #[arg(short = 'n', long, value_name = "N", global = true)]
    pub limit: Option<u32>,
}

#[derive(Subcommand)]
pub enum Argv {
    /// Print exactly what would run
    Preview {
        /// A JSON file, or `-` for standard input
        #[arg(value_hint = ValueHint::FilePath)]
        file: PathBuf,
    },
    /// Run it through the gate
    Run {
        /// A JSON file, or `-` for standard input
        #[arg(value_hint = ValueHint::FilePath)]
        file: PathBuf,
        #[command(flatten)]
        consent: Consent,
    },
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

#[derive(Subcommand)]
pub enum Jobs {
    /// Print a job's output
    Logs {
        /// [default: this repository's latest job]
        id: Option<String>,
        /// Go on until the job ends
        #[arg(short, long)]
        follow: bool,
    },
    /// End a job and all of its processes
    Stop {
        /// [default: this repository's latest job]
        id: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum Audit {
    /// Suggest tasks for what was refused, unmatched or approved again and again in this repository
    Gaps,
}

#[derive(Subcommand)]
pub enum Prompts {
    /// Write copies of the built-in prompts to tune, beside your config
    Export {
        /// Write them to .devhelp/prompts in this repository, where they count once trusted
        #[arg(long)]
        project: bool,
    },
}

#[derive(Subcommand)]
pub enum Grants {
    /// Take yeses back
    Revoke {
        /// [default: all of this repository's]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum Sessions {
    /// Print a whole session
    Show {
        /// [default: this repository's latest session]
        id: Option<String>,
    },
    /// List the sessions with a message that holds all of these words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Print a whole session as a document
    Export {
        /// [default: this repository's latest session]
        id: Option<String>,
        #[arg(long, value_parser = ["markdown", "json"], default_value = "markdown")]
        format: String,
    },
    /// Copy a session, to go on from it in another way, and print the copy's id
    Fork {
        /// [default: this repository's latest session]
        id: Option<String>,
        /// An id for the copy
        new_id: Option<String>,
    },
    /// Remove sessions for good, with any scratch changes. The audit log keeps its entries
    Rm {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum Daemon {
    /// Start it, unless it is running
    Start,
    /// Stop it and everything that it runs
    Stop,
    /// Say whether it is running; exits 1 if not
    Status,
    /// Have systemd or launchd run it, for this user
    Install,
    /// Remove that service again
    Uninstall,
    /// Print the end of its log
    Logs {
        /// How many lines, or 0 for all
        #[arg(short = 'n', long, default_value_t = 100)]
        lines: usize,
    },
}
