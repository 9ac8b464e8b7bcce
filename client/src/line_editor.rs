//! The line editor for a conversation's prompts. Its history comes from the daemon, which has masked any secrets.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use devhelp_proto::home::Home;
use devhelp_proto::text::{inert, visible};
use rustyline::completion::{Completer, Pair};
use rustyline::config::Configurer;
use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{
    Cmd, ColorMode, CompletionType, ConditionalEventHandler, Config, Context, Editor, Event, EventContext,
    EventHandler, KeyCode, KeyEvent, Modifiers, RepeatCount,
};

use crate::render::{Folded, GOOD, QUIET};
use crate::screen::{self, Capabilities};
use crate::terminal::{Terminal, modes};
use crate::{connect, interrupt, queries};

const PROMPT: &str = "> ";
const MAX_HISTORY_ENTRIES: usize = 1000;
const ENABLE_BRACKETED_PASTE: &[u8] = b"\x1b[?2004h";

/// The usage and description of each slash command.
pub const SLASH_COMMANDS: [[&str; 2]; 15] = [
    ["/tasks [QUERY]", "List this repository's tasks"],
    [
        "/undo [ID]",
        "Take back the last approved change, or a step of /undo --list",
    ],
    ["/redo [ID]", "Reverse an undo"],
    ["/diff", "Show the draft that waits"],
    ["/apply [PATH…]", "Keep that draft, or only these files of it"],
    ["/model [NAME]", "Show or change the model"],
    ["/effort [LEVEL]", "Show or change how hard it thinks"],
    ["/plan [REQUEST]", "Have the model give a plan first"],
    ["/jobs [stop|logs ID]", "List the jobs, stop one, or see its output"],
    ["/compact", "Summarise the history, to make room"],
    ["/resume [WORDS]", "Pick an earlier session"],
    ["/cost", "Show this session's tokens and cost"],
    ["/new", "Start a new session"],
    ["/help", "Show this"],
    ["/exit", "Leave"],
];

pub struct LineEditor {
    editor: Editor<PromptCompleter, MemHistory>,
    unfold_key: UnfoldKey,
}

/// Leaves the editor at Ctrl-O, and keeps what was typed.
#[derive(Clone, Default)]
struct UnfoldKey(Arc<Mutex<Option<String>>>);

impl ConditionalEventHandler for UnfoldKey {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        *self.0.lock().ok()? = Some(context.line().to_owned());
        Some(Cmd::Interrupt)
    }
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
        let unfold_key = UnfoldKey::default();
        editor.bind_sequence(
            KeyEvent::ctrl('O'),
            EventHandler::Conditional(Box::new(unfold_key.clone())),
        );
        for prompt in history {
            editor.add_history_entry(inert(prompt))?;
        }

        interrupt::install_handler()?;
        Ok(Self { editor, unfold_key })
    }

    /// Returns the next line that is not blank, or `None` at Ctrl-D. The line begins as `typed`.
    pub fn read(&mut self, mut typed: String, folded: &mut Folded) -> Result<Option<String>> {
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
            let prompt = (PROMPT, display.styled(PROMPT, GOOD.bold()));
            match self
                .editor
                .readline_with_initial(&prompt, (&std::mem::take(&mut typed), ""))
            {
                Err(_) if let Some(line) = self.unfold_key.0.lock().ok().and_then(|mut line| line.take()) => {
                    typed = line;
                    screen::out(
                        folded
                            .unfold()
                            .unwrap_or_else(|| "Nothing more is folded.\n".to_owned()),
                    )?;
                }
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) => return Ok(Some(line)),
                Err(ReadlineError::Interrupted) => screen::note(&display.styled("Ctrl-D leaves.", QUIET)),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Reads the answer to a question, which is empty after Ctrl-C or Ctrl-D and stays out of the history.
    pub fn read_answer(&mut self, question: &str) -> Result<String> {
        let terminal = Terminal::open();
        terminal.as_ref().map(Terminal::save_modes).transpose()?;
        self.editor.set_auto_add_history(false);
        let answer = self.editor.readline(question).unwrap_or_default();
        self.editor.set_auto_add_history(true);
        Ok(answer.trim().to_owned())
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
