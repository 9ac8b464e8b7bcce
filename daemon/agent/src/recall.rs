//! Gets back the whole of a text that the model was sent only part of, by a path such as `result:12` or `output:40`.

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_gate::OUTPUT_PREFIX;
use devhelp_llm::{Message, RESULT_PREFIX, Transcript};
use devhelp_proto::bad_input;
use tokio::task::spawn_blocking;

use crate::history::SessionHistory;
use crate::tool::ToolContext;

/// Longer lines are wrapped, since `read` would cut off their ends.
const MAX_LINE_BYTES: usize = 1800;

/// Returns `None` if `path` is an ordinary path. The text may end anywhere after its `last_line`.
pub async fn stored_text(ctx: &ToolContext<'_>, path: &str, last_line: usize) -> Result<Option<String>> {
    let text = if let Some(position) = number_after(RESULT_PREFIX, path) {
        message_text(ctx.transcript, position)
    } else if let Some(seq) = number_after(OUTPUT_PREFIX, path)
        && let Some(session) = ctx.turn.session()
    {
        let history = ctx.agent.services.history.clone();
        let session = session.to_owned();
        spawn_blocking(move || command_output(&*history, &session, seq as u64, last_line)).await??
    } else {
        return Ok(None);
    };

    if text.is_empty() {
        bad_input!("there is no {path}. Copy the path from the note where the text was cut");
    }
    Ok(Some(wrap_long_lines(&text)))
}

fn number_after(prefix: &str, path: &str) -> Option<usize> {
    path.strip_prefix(prefix)?.parse().ok()
}

fn message_text(transcript: &Transcript, position: usize) -> String {
    match transcript.messages().get(position) {
        Some(Message::Result { content, .. }) => content.clone(),
        Some(Message::User { prompt, context, .. }) => format!("{context}\n\n{prompt}"),
        _ => String::new(),
    }
}

/// Returns what the session stored of a command's output, from the event `seq` to the command's end.
fn command_output(history: &dyn SessionHistory, session: &str, mut seq: u64, last_line: usize) -> Result<String> {
    let mut text = String::new();
    let mut line_count = 0;
    loop {
        let page = history.events(session, seq)?;
        let Some((last_seq, _)) = page.last() else {
            return Ok(text);
        };
        seq = last_seq + 1;

        for (_, event) in page {
            if line_count > last_line {
                return Ok(text);
            }
            match event {
                Event::Output(_, piece) => {
                    line_count += memchr::memchr_iter(b'\n', piece.as_bytes()).count();
                    text += &piece;
                }
                Event::Gap(bytes) => text += &format!("\n[… {bytes} bytes came too fast to be kept …]\n"),
                Event::Exited { .. } | Event::Finished(_) => return Ok(text),
                _ => {}
            }
        }
    }
}

fn wrap_long_lines(text: &str) -> String {
    let mut wrapped = String::with_capacity(text.len());
    for mut line in text.lines() {
        while line.len() > MAX_LINE_BYTES {
            let (start, rest) = line.split_at(line.floor_char_boundary(MAX_LINE_BYTES));
            wrapped.extend([start, "\n"]);
            line = rest;
        }
        wrapped.extend([line, "\n"]);
    }
    wrapped
}
