//! The whole of a text that the model was sent only a part of. It goes by a path such as `result:12` or `output:40`.

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_gate::OUTPUT_PREFIX;
use devhelp_llm::{Message, RESULT_PREFIX};
use devhelp_proto::bad_input;

use super::Use;
use crate::history::SessionHistory;

/// Longer lines are broken, so that every part can be read.
const LONGEST_LINE: usize = 1800;

/// `None` for any other path. The text may end anywhere after its `last_line`.
pub async fn text(Use { ctx, transcript, .. }: &Use<'_>, path: &str, last_line: usize) -> Result<Option<String>> {
    let number = |prefix| path.strip_prefix(prefix)?.parse::<usize>().ok();
    let whole = match (number(RESULT_PREFIX), number(OUTPUT_PREFIX).zip(ctx.turn.session())) {
        (Some(position), _) => match transcript.messages.get(position) {
            Some(Message::Result { content, .. }) => content.clone(),
            Some(Message::User { prompt, context, .. }) => format!("{context}\n\n{prompt}"),
            _ => String::new(),
        },
        (_, Some((seq, session))) => {
            let (history, session) = (ctx.services.history.clone(), session.to_owned());
            tokio::task::spawn_blocking(move || output(&*history, &session, seq as u64, last_line)).await??
        }
        _ => return Ok(None),
    };
    if whole.is_empty() {
        bad_input!("there is no {path}. Copy the path from the note where the text was cut");
    }
    let mut text = String::with_capacity(whole.len());
    for mut line in whole.lines() {
        while line.len() > LONGEST_LINE {
            let (start, rest) = line.split_at(line.floor_char_boundary(LONGEST_LINE));
            text.extend([start, "\n"]);
            line = rest;
        }
        text.extend([line, "\n"]);
    }
    Ok(Some(text))
}

/// What the session stored of a command's output, from the event `seq` to the command's end.
fn output(history: &dyn SessionHistory, session: &str, mut seq: u64, last_line: usize) -> Result<String> {
    let (mut text, mut lines) = (String::new(), 0);
    loop {
        let page = history.events(session, seq)?;
        let Some((last, _)) = page.last() else { return Ok(text) };
        seq = last + 1;
        for (_, event) in page {
            match event {
                _ if lines > last_line => return Ok(text),
                Event::Output(_, piece) => {
                    lines += memchr::memchr_iter(b'\n', piece.as_bytes()).count();
                    text += &piece;
                }
                Event::Gap(bytes) => text += &format!("\n[… {bytes} bytes came too fast to be kept …]\n"),
                Event::Exited { .. } | Event::Finished(_) => return Ok(text),
                _ => {}
            }
        }
    }
}
