//! A command whose output is folded: a few live lines while it runs, and little more than one once it has ended.

use devhelp_proto::text::{count, inert};
use devhelp_proto::v1::{Exited, FileAccess, Running};

use crate::render::escapes::EscapeFilter;
use crate::render::{BAD, GOOD, QUIET, STRONG, WARNING, words};
use crate::screen::Capabilities;
use crate::wrap;

const LIVE_LINES: usize = 5;
const FAILURE_LINES: usize = 12;
const MAX_ROWS_OF_FAILURE_LINE: usize = 3;
/// Of more output than this, only the later half is kept.
const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// No more of a line is looked at for a glimpse of it.
const MAX_GLIMPSE_BYTES: usize = 1000;
/// The room for a duration, so that a command is cut at the same place each time.
const DURATION_COLUMNS: usize = 10;
const MARGIN: &str = "  │ ";

pub struct FoldedCommand {
    /// The command, as it was written.
    lines: Vec<String>,
    output: String,
    /// One for each stream.
    filters: [EscapeFilter; 4],
}

impl FoldedCommand {
    pub fn new(running: &Running) -> Self {
        Self {
            lines: words::as_written(running),
            output: String::new(),
            filters: Default::default(),
        }
    }

    pub fn push(&mut self, stream: usize, text: &str) {
        self.output += &self.filters[stream].push(text);
        if self.output.len() > MAX_OUTPUT_BYTES {
            let half = self.output.ceil_char_boundary(MAX_OUTPUT_BYTES / 2);
            self.output
                .replace_range(..half, "[… `devhelp sessions show` has the start …]\n");
        }
    }

    pub fn live_lines(&self, display: Capabilities) -> Vec<String> {
        let mut lines = vec![display.styled(&wrap::row(&format!("$ {}", self.title()), display.columns), STRONG)];
        for line in self.last_lines(LIVE_LINES) {
            lines.push(display.styled(&wrap::row(&format!("{MARGIN}{line}"), display.columns), QUIET));
        }
        lines
    }

    /// What stays on the screen.
    pub fn summary(&self, exited: &Exited, display: Capabilities) -> String {
        let passed = exited.exit_code == Some(0) || exited.stopped_for_job;
        let (mark, style) = if passed { ("✓", GOOD) } else { ("✗", BAD) };
        let access = unusual_access(exited)
            .map(|access| format!(" ({access})"))
            .unwrap_or_default();
        let ending = exited.summary.trim_start_matches("succeeded in ");

        let mut text = display.styled(mark, style);
        if passed {
            let facts = format!(" · {ending}");
            let room = display
                .columns
                .map(|columns| columns.saturating_sub(2 + facts.len().max(DURATION_COLUMNS) + access.len()));
            let title = wrap::row(&self.title(), room);
            let room = room.map(|room| room.saturating_sub(textwrap::core::display_width(&title)));
            let last_line = self.last_lines(1).pop().filter(|_| room.is_none_or(|room| room >= 20));
            let last_line =
                last_line.map(|line| wrap::row(&format!(" · {}", line.trim_matches([' ', '=', '-'])), room));
            let facts = facts + &last_line.unwrap_or_default();
            return text
                + &format!(
                    " {title}{}{}\n",
                    display.styled(&access, WARNING),
                    display.styled(&facts, QUIET)
                );
        }

        text += &format!(
            " {}\n",
            wrap::row(&self.title(), display.columns.map(|columns| columns.saturating_sub(2)))
        );
        let shown = self.last_lines(FAILURE_LINES);
        let hidden = self
            .output
            .lines()
            .filter(|line| !line.trim().is_empty())
            .count()
            .saturating_sub(shown.len());
        if hidden > 0 {
            let note = format!("{MARGIN}… {} (Ctrl-O)", count(hidden as u64, "more line"));
            text += &(display.styled(&note, QUIET) + "\n");
        }
        let room = display
            .columns
            .map(|columns| columns.saturating_sub(MARGIN.chars().count()));
        for line in shown {
            for row in wrap::hanging(&line, "  ", room).lines().take(MAX_ROWS_OF_FAILURE_LINE) {
                text += &format!("{}{row}\n", display.styled(MARGIN, QUIET));
            }
        }
        let ending = wrap::sentence(&format!("  {}{access}", inert(ending)), "  ", display.columns).into_owned();
        text + &display.styled(&ending, BAD) + "\n"
    }

    /// The whole command and all of its output so far.
    pub fn in_full(&self, display: Capabilities) -> String {
        let mut text = display.styled(&format!("$ {}", self.lines.join("\n  ")), STRONG) + "\n";
        for line in self.output.lines() {
            text += &inert(last_state(line));
            text.push('\n');
        }
        text
    }

    fn title(&self) -> String {
        match &self.lines[..] {
            [first, _, ..] => format!("{first} … ({})", count(self.lines.len() as u64, "line")),
            one => one.concat(),
        }
    }

    fn last_lines(&self, max_count: usize) -> Vec<String> {
        let lines = self
            .output
            .lines()
            .rev()
            .map(last_state)
            .filter(|line| !line.trim().is_empty());
        let glimpse = |line: &str| inert(&line[..line.floor_char_boundary(MAX_GLIMPSE_BYTES)]).replace('\t', "    ");
        let mut last: Vec<String> = lines.take(max_count).map(glimpse).collect();
        last.reverse();
        last
    }
}

/// A progress meter overwrites its line after each carriage return.
fn last_state(line: &str) -> &str {
    line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default()
}

fn unusual_access(exited: &Exited) -> Option<&'static str> {
    let confinement = exited.typed_confinement.unwrap_or_default();
    match confinement.files() {
        FileAccess::Unconfined | FileAccess::Unspecified => Some("unconfined"),
        FileAccess::Writable => Some("on your files"),
        _ if confinement.network => Some("with the network"),
        _ => exited.tried_network.then_some("network refused"),
    }
}
