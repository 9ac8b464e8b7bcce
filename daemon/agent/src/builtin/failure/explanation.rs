//! The telling lines of one output and its cause, as text.

use devhelp_base::caller::Window;
use devhelp_gate::TurnContext;
use devhelp_gate::failure::Failure;
use devhelp_proto::text::visible;
use tokio::task::block_in_place;

use super::causes::{self, Cause};
use super::log::Log;

const MAX_LINE_BYTES: usize = 300;
/// The size of a terminal that does not tell its own.
const USUAL_ROWS: usize = 24;
const USUAL_COLUMNS: usize = 80;
/// Below the output come the closing line, the cause and the shell's prompt.
const ROWS_BELOW_OUTPUT: usize = 5;

pub struct Explanation {
    log: Log,
    /// The indexes of the lines to show.
    telling: Vec<usize>,
    /// The lines were on the user's screen, and are not any more.
    has_scrolled: bool,
    cause: Option<Cause>,
}

impl Explanation {
    /// `failure` is `None` for a piped log.
    pub fn new(turn: &TurnContext, output: &str, failure: Option<&Failure>) -> Self {
        block_in_place(|| {
            let log = Log::new(output);
            let cause = causes::find(turn, &log, failure);
            let telling = match &cause {
                Some(cause) => Vec::from_iter(cause.line),
                None => log.telling_lines(),
            };
            Self {
                log,
                telling,
                has_scrolled: false,
                cause,
            }
        })
    }

    pub fn of(turn: &TurnContext, failure: &Failure) -> Self {
        Self::new(turn, &failure.output, Some(failure))
    }

    pub fn is_empty(&self) -> bool {
        self.telling.is_empty() && self.cause.is_none()
    }

    /// Where no line stands out, takes the last ones.
    pub fn or_last_lines(mut self) -> Self {
        if self.is_empty() {
            self.telling = self.log.last_lines();
        }
        self
    }

    pub fn without_lines(mut self) -> Self {
        self.telling.clear();
        self
    }

    /// For output that has just been printed: leaves the lines out if the user can still see them all.
    pub fn without_lines_on_screen(mut self, turn: &TurnContext) -> Self {
        if let Some(window) = turn.env.caller.window.filter(|window| window.shows_output)
            && let Some(first) = self.telling.first()
        {
            if fits(&self.log.lines()[*first..], window) {
                return self.without_lines();
            }
            self.has_scrolled = true;
        }
        self
    }

    /// Each line ends in a newline.
    pub fn text(&self, turn: &TurnContext) -> String {
        let lines = self.log.lines();
        let mut text = String::from(if self.has_scrolled { "From further up:\n" } else { "" });
        for index in &self.telling {
            // Masked first, so that the cut never leaves half a secret.
            let mut line = turn.mask(&lines[*index].replace('\t', "    "));
            if line.len() > MAX_LINE_BYTES {
                line.replace_range(line.floor_char_boundary(MAX_LINE_BYTES).., "…");
            }
            text += &format!("    {}\n", visible(&line));
        }
        if let Some(cause) = &self.cause {
            text += &describe(cause);
        }
        text
    }
}

pub fn describe(cause: &Cause) -> String {
    let mut text = format!("{}\n", visible(&cause.finding));
    if let Some(next) = &cause.next {
        text += &format!("Next: {}\n", visible(next));
    }
    text
}

fn fits(lines: &[&str], window: Window) -> bool {
    let (rows, columns) = match (usize::from(window.rows), usize::from(window.columns)) {
        (0, _) | (_, 0) => (USUAL_ROWS, USUAL_COLUMNS),
        size => size,
    };
    let used_rows: usize = lines
        .iter()
        .map(|line| line.chars().count().div_ceil(columns).max(1))
        .sum();
    used_rows + ROWS_BELOW_OUTPUT <= rows
}
