//! The line editor for a conversation's prompts. Its history comes from the daemon, which has masked any secrets.

use std::path::PathBuf;

use anyhow::Result;
use devhelp_proto::home::Home;
use devhelp_proto::text::{inert, visible};
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{Cmd, ColorMode, CompletionType, Config, Context, Editor, KeyCode, KeyEvent, Modifiers};

use crate::render::{GOOD, QUIET};
use crate::screen::{self, Capabilities};
use crate::terminal::{Terminal, modes};
use crate::{connect, interrupt, queries};

const PROMPT: &str = "> ";
const MAX_HISTORY_ENTRIES: usize = 1000;
const ENABLE_BRACKETED_PASTE: &[u8] = b"\x1b[?2004h";

/// The usage and description of each slash command.
pub const SLASH_COMMANDS: [[&str; 2]; 10] = [
    ["/tasks [QUERY]", "List this repository's tasks"],
    [
        "/undo [ID]",
        "Take back the last approved change, or a step of /undo --list",
    ],
    ["/redo [ID]", "Reverse an undo"],
    ["/diff", "Show the draft that waits"],
    ["/apply [PATH…]", "Keep that draft, or only these files of it"],
    ["/model [NAME]", "Show or change the model"],
    ["/cost", "Show this session's tokens and cost"],
    ["/new", "Start a new session"],
    ["/help", "Show this"],
    ["/exit", "Leave"],
];

pub struct LineEditor {
    editor: Editor<PromptCompleter, MemHistory>,
}

/// Completes task ids, `@file` mentions and slash commands.
struct PromptCompleter {
    home: Home,
    dir: PathBuf,
}

impl LineEditor {
    pub fn new(home: &Home, dir: PathBuf, history: &[String]) -> Result<Self> {
        let color_mode = if Capabilities::of(&std::io::stdout()).colour {
            ColorMode::Enabled
        } else {
            ColorMode::Disabled
        };
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .color_mode(color_mode)
            .max_history_size(MAX_HISTORY_ENTRIES)?
            .auto_add_history(true)
            .build();

        let mut editor = Editor::with_history(config.clone(), MemHistory::with_config(&config))?;
        editor.set_helper(Some(PromptCompleter {
            home: home.clone(),
            dir,
        }));
        editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        for prompt in history {
            editor.add_history_entry(inert(prompt))?;
        }

        interrupt::install_handler()?;
        Ok(Self { editor })
    }

    /// Returns the next line that is not blank, or `None` at Ctrl-D.
    pub fn read(&mut self) -> Result<Option<String>> {
        // The editor changes the terminal's modes, which must be restored if a signal ends the process meanwhile.
        let terminal = Terminal::open();
        if let Some(terminal) = &terminal {
            terminal.save_modes()?;
        }
        let display = Capabilities::of(&std::io::stdout());
        if display.colour {
            modes::track_escapes(ENABLE_BRACKETED_PASTE);
        }

        screen::out("\n")?;
        loop {
            match self.editor.readline(&(PROMPT, display.styled(PROMPT, GOOD.bold()))) {
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) => return Ok(Some(line)),
                Err(ReadlineError::Interrupted) => screen::note(&display.styled("Ctrl-D leaves.", QUIET)),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl Completer for PromptCompleter {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let start = last_word_start(&line[..cursor]);
        let word = line[start..cursor].replace("\\ ", " ");
        let mut candidates = if let Some(path) = word.strip_prefix('@') {
            self.file_mentions(path)
        } else if start == 0 && word.starts_with('/') {
            slash_command_names()
        } else {
            self.task_ids()
        };

        candidates.retain(|candidate| candidate.starts_with(&word) && visible(candidate) == **candidate);
        candidates.sort();
        Ok((start, candidates.into_iter().map(completion_pair).collect()))
    }
}

/// Whitespace after a backslash does not end a word.
fn last_word_start(text: &str) -> usize {
    for (index, _) in text.rmatch_indices([' ', '\n', '\t']) {
        if !text[..index].ends_with('\\') {
            return index + 1;
        }
    }
    0
}

fn slash_command_names() -> Vec<String> {
    let names = SLASH_COMMANDS.iter().filter_map(|[usage, _]| usage.split(' ').next());
    names.map(str::to_owned).collect()
}

fn completion_pair(candidate: String) -> Pair {
    let mut replacement = candidate.replace(' ', "\\ ");
    if !candidate.ends_with('/') {
        replacement.push(' ');
    }
    Pair {
        display: candidate,
        replacement,
    }
}

impl PromptCompleter {
    fn file_mentions(&self, typed_path: &str) -> Vec<String> {
        let name_start = typed_path.rfind('/').map_or(0, |slash| slash + 1);
        let (dir, typed_name) = typed_path.split_at(name_start);
        let Ok(entries) = std::fs::read_dir(self.dir.join(dir)) else {
            return Vec::new();
        };

        let mut mentions = Vec::new();
        for entry in entries.flatten() {
            let Ok(name) = entry.file_name().into_string() else {
                continue;
            };
            if name.starts_with('.') && !typed_name.starts_with('.') {
                continue;
            }
            let suffix = if entry.path().is_dir() { "/" } else { "" };
            mentions.push(format!("@{dir}{name}{suffix}"));
        }
        mentions
    }

    fn task_ids(&self) -> Vec<String> {
        let fetch = async || {
            let mut client = connect::connect(&self.home).await?.client;
            queries::tasks(&mut client, &self.dir).await
        };
        // The editor blocks this thread's runtime, so the request needs a thread and a runtime of its own.
        match std::thread::scope(|scope| scope.spawn(|| crate::block_on(fetch())).join()) {
            Ok(Ok(tasks)) => tasks.into_iter().map(|task| task.id).collect(),
            _ => Vec::new(),
        }
    }
}

impl rustyline::Helper for PromptCompleter {}
impl rustyline::highlight::Highlighter for PromptCompleter {}
impl rustyline::validate::Validator for PromptCompleter {}
impl rustyline::hint::Hinter for PromptCompleter {
    type Hint = String;
}
