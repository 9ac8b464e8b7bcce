//! The command line's grammar. The doc comments on commands and arguments are the text of `--help`.

mod options;
pub mod step_id;
mod unquoted;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum, ValueHint};
pub use options::{
    AllowOptions, AuditFilter, EngineOption, GlobalOptions, HoldingSession, PageOptions, Review, RunOptions, SCRATCH,
    TurnOptions,
};
pub use unquoted::UnquotedPrompt;

macro_rules! examples {
    ($($line:literal),+ $(,)?) => { concat!("Examples:", $("\n  ", $line),+) };
}

const EXAMPLES: &str = examples![
    "devhelp \"run the payments integration tests\"",
    "devhelp \"how do I deploy payments?\"",
    "git diff | devhelp \"review this\"",
    "make 2>&1 | devhelp      # explains a failure",
    "devhelp tasks test",
    "devhelp run deploy payments",
    "devhelp      # a conversation",
];

/// Runs a repository's tasks from a plain request, and asks before it destroys anything.
#[derive(Parser)]
#[command(name = "devhelp", version, after_help = EXAMPLES, disable_help_subcommand = true)]
#[command(override_usage = "devhelp [OPTIONS] [[DIR] PROMPT...]\n       devhelp [OPTIONS] COMMAND")]
pub struct Cli {
    #[command(flatten)]
    pub global: GlobalOptions,
    #[command(flatten)]
    pub turn: TurnOptions,
    #[command(subcommand)]
    pub command: Option<Command>,
}

/// Returns the process's arguments. A lone `help` or `version` becomes the flag, so that it is not sent to a model.
pub fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if let [_, only] = &mut arguments[..]
        && (only == "help" || only == "version")
    {
        *only = format!("--{}", only.display()).into();
    }
    arguments
}

#[derive(Subcommand)]
pub enum Command {
    /// Ask for something in plain words (the default)
    #[command(after_help = examples!["devhelp ask run the tests", "devhelp ask --continue \"now fix them\""])]
    Ask(TurnOptions),
    /// List this repository's tasks, best match first
    #[command(after_help = examples!["devhelp tasks", "devhelp tasks check the formatting"])]
    Tasks {
        /// What you want to do, in plain words
        query: Vec<String>,
    },
    /// Run one task, with no model
    #[command(disable_help_flag = true, after_help = examples![
        "devhelp run deploy payments",
        "devhelp run deploy service=payments",
        "devhelp run deploy --help",
        "devhelp run test -- --nocapture",
        "devhelp run install --yes",
    ])]
    Run {
        /// An id from `devhelp tasks`
        #[arg(required_unless_present = "help")]
        task: Option<String>,
        /// A value, or NAME=value. Put `--` before arguments that start with a dash
        #[arg(value_name = "ARG")]
        args: Vec<String>,
        #[command(flatten)]
        options: RunOptions,
        /// Describe TASK and run nothing; without one, print this help
        #[arg(short, long)]
        help: bool,
    },
    /// Rehearse any command, with no model
    #[command(after_help = examples!["devhelp exec -- git clean -fdx", "devhelp exec --yes -- sh -c 'sort -o names names'"])]
    Exec {
        #[command(flatten)]
        options: RunOptions,
        /// The program and its arguments. No shell reads them
        #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
        argv: Vec<String>,
    },
    /// Get from a fresh clone to passing tests, with one question
    #[command(after_help = examples!["devhelp setup", "devhelp setup --dry-run", "devhelp setup --yes"])]
    Setup {
        /// Say yes in advance to the plan, though not to any loss of your work
        #[arg(short, long)]
        yes: bool,
        #[command(flatten)]
        sandbox: EngineOption,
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
    /// Show what a draft or a scratch session has changed
    #[command(after_help = examples!["devhelp --sandbox scratch \"upgrade the linter\"", "devhelp diff"])]
    Diff(HoldingSession),
    /// Keep what a draft or a scratch session has changed
    #[command(after_help = examples!["devhelp apply", "devhelp apply --only src --only README.md"])]
    Apply {
        #[command(flatten)]
        holder: HoldingSession,
        /// Take only this file or folder from a draft, and leave the rest in it
        #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
        only: Vec<String>,
    },
    /// List the yeses that devhelp remembers
    #[command(after_help = examples!["devhelp grants revoke"])]
    Grants {
        #[command(subcommand)]
        action: Option<GrantsCommand>,
    },
    /// Draft a devhelp.toml from the tasks that devhelp finds
    Init,
    /// Accept devhelp.toml as it is now, so that its read tasks run without a question
    Trust,
    /// Preview or run a command given as JSON
    #[command(after_help = examples!["echo '{\"program\": \"git\", \"args\": [\"status\"]}' | devhelp argv run -"])]
    #[command(subcommand)]
    Argv(ArgvCommand),
    /// List sessions, newest first
    #[command(after_help = examples!["devhelp sessions search deploy", "devhelp sessions export > session.md"])]
    Sessions {
        #[command(subcommand)]
        action: Option<SessionsCommand>,
        #[command(flatten)]
        page: PageOptions,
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
        /// For a question that asks for a value
        #[arg(long, value_name = "TEXT", conflicts_with_all = ["always", "option"])]
        value: Option<String>,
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
        action: Option<JobsCommand>,
    },
    /// Show what was requested, decided and run
    #[command(after_help = examples!["devhelp audit --since 2h --decision approved", "devhelp audit gaps"])]
    Audit {
        #[command(subcommand)]
        action: Option<AuditCommand>,
        #[command(flatten)]
        filter: AuditFilter,
        #[command(flatten)]
        page: PageOptions,
    },
    /// Show exactly what a new session's model would be sent
    #[command(args_conflicts_with_subcommands = true)]
    Prompts {
        #[command(subcommand)]
        action: Option<PromptsCommand>,
        /// A request, to see which tasks would come with it
        #[arg(long = "for", value_name = "PROMPT")]
        prompt: Option<String>,
    },
    /// Manage the background process, which otherwise starts by itself
    #[command(subcommand)]
    Daemon(DaemonCommand),
    /// Check the set-up, and say how to mend each fault
    #[command(after_help = "It sends a hosted model one request of a few tokens, and exits 1 if it finds a fault.")]
    Doctor {
        /// Check this model, and not the default one
        #[arg(long)]
        model: Option<String>,
        /// Check this engine too, beside those of config.toml
        #[arg(long, value_name = "WHERE")]
        sandbox: Option<String>,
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
    /// Print the hook by which a shell remembers its last failed command
    #[command(after_help = examples![
        "eval \"$(devhelp shell-init bash)\"   # in ~/.bashrc",
        "eval \"$(devhelp shell-init zsh)\"    # in ~/.zshrc",
        "devhelp shell-init fish | source    # in config.fish",
        "devhelp \"why did that fail?\"",
    ])]
    ShellInit { shell: Shell },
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

#[derive(Subcommand)]
pub enum ArgvCommand {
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
        options: RunOptions,
    },
}

#[derive(Subcommand)]
pub enum JobsCommand {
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
pub enum AuditCommand {
    /// Suggest tasks for what was refused, unmatched or approved again and again in this repository
    Gaps,
}

#[derive(Subcommand)]
pub enum PromptsCommand {
    /// Write copies of the built-in prompts to tune, beside your config
    Export {
        /// Write them to .devhelp/prompts in this repository, where they count once trusted
        #[arg(long)]
        project: bool,
    },
}

#[derive(Subcommand)]
pub enum GrantsCommand {
    /// Take yeses back
    Revoke {
        /// [default: all of this repository's]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum SessionsCommand {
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
    /// Remove sessions for good, with any draft or scratch changes. The audit log keeps its entries
    Rm {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum DaemonCommand {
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
