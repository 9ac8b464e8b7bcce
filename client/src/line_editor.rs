//! The line that a conversation's prompts are typed on. Its history comes from the daemon, where secrets are masked.

use std::path::PathBuf;

use anyhow::Result;
use devhelp_proto::home::Home;
use devhelp_proto::text::{inert, visible};
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{Cmd, ColorMode, CompletionType, Config, Context, Editor, KeyCode, KeyEvent, Modifiers};

use crate::render::{GOOD, QUIET};
use crate::screen::{self, Look};
use crate::terminal::{Terminal, note_modes};
use crate::{completion, connect, interrupt};

const PROMPT: &str = "> ";

pub const COMMANDS: [[&str; 2]; 8] = [
    ["/tasks [QUERY]", "List this repository's tasks"],
    [
        "/undo [ID]",
        "Take back the last approved change, or a step of /undo --list",
    ],
    ["/redo [ID]", "Reverse an undo"],
    ["/model [NAME]", "Show or change the model"],
    ["/cost", "Show this session's tokens and cost"],
    ["/new", "Start a new session"],
    ["/help", "Show this"],
    ["/exit", "Leave"],
];

pub struct LineEditor(Editor<Words, MemHistory>);

struct Words {
    home: Home,
    dir: PathBuf,
}

impl LineEditor {
    pub fn new(home: &Home, dir: PathBuf, history: &[String]) -> Result<Self> {
        let colour = if Look::of(&std::io::stdout()).colour {
            ColorMode::Enabled
        } else {
            ColorMode::Disabled
        };
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true);
        let config = config
            .color_mode(colour)
            .max_history_size(1000)?
            .auto_add_history(true)
            .build();
        let mut editor = Editor::with_history(config.clone(), MemHistory::with_config(&config))?;
        editor.set_helper(Some(Words {
            home: home.clone(),
            dir,
        }));
        editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        history
            .iter()
            .try_for_each(|prompt| editor.add_history_entry(inert(prompt)).map(drop))?;
        interrupt::catch_signals()?;
        Ok(Self(editor))
    }

    /// The next line that is not empty, or `None` at Ctrl-D.
    pub fn read(&mut self) -> Result<Option<String>> {
        let terminal = Terminal::find();
        terminal.as_ref().map(Terminal::remember_modes).transpose()?;
        let look = Look::of(&std::io::stdout());
        // For a signal that ends the process while pastes are being marked.
        note_modes(if look.colour { b"\x1b[?2004h" } else { b"" });
        screen::out("\n")?;
        loop {
            match self.0.readline(&(PROMPT, look.styled(PROMPT, GOOD.bold()))) {
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) => return Ok(Some(line)),
                Err(ReadlineError::Interrupted) => screen::note(&look.styled("Ctrl-D leaves.", QUIET)),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl Completer for Words {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let mut gaps = line[..cursor].rmatch_indices([' ', '\n', '\t']);
        let start = gaps
            .find(|(at, _)| !line[..*at].ends_with('\\'))
            .map_or(0, |(at, _)| at + 1);
        let word = &line[start..cursor].replace("\\ ", " ");
        let mut words = match word.strip_prefix('@') {
            Some(path) => self.files(path),
            None if start == 0 && word.starts_with('/') => COMMANDS
                .iter()
                .filter_map(|[usage, _]| Some(usage.split(' ').next()?.to_owned()))
                .collect(),
            None => self.tasks(),
        };
        words.retain(|whole| whole.starts_with(word) && visible(whole) == **whole);
        words.sort();
        let pair = |word: String| {
            let replacement = format!(
                "{}{}",
                word.replace(' ', "\\ "),
                if word.ends_with('/') { "" } else { " " }
            );
            Pair {
                display: word,
                replacement,
            }
        };
        Ok((start, words.into_iter().map(pair).collect()))
    }
}

impl Words {
    fn files(&self, path: &str) -> Vec<String> {
        let (dir, start) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let entries = std::fs::read_dir(self.dir.join(dir)).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path().is_dir())));
        let shown = names.filter(|(name, _)| !name.starts_with('.') || start.starts_with('.'));
        shown
            .map(|(name, is_dir)| format!("@{dir}{name}{}", if is_dir { "/" } else { "" }))
            .collect()
    }

    /// On a thread of its own, since the editor holds up this one's runtime.
    fn tasks(&self) -> Vec<String> {
        let list = async || completion::tasks(&mut connect::connect(&self.home).await?.client, &self.dir).await;
        let tasks = std::thread::scope(|scope| scope.spawn(|| crate::block_on(list())).join());
        tasks.into_iter().flatten().flatten().map(|task| task.id).collect()
    }
}

impl rustyline::Helper for Words {}
impl rustyline::highlight::Highlighter for Words {}
impl rustyline::validate::Validator for Words {}
impl rustyline::hint::Hinter for Words {
    type Hint = String;
}
