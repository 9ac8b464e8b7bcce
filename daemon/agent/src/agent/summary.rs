//! The texts of a summary: the history that goes into it, and the message that then stands for that history.

use std::collections::HashSet;

use devhelp_llm::{Block, Compaction, Message, RESULT_PREFIX, RequestMessage, Transcript};

use crate::prompts::PIPED_INPUT;
use crate::tools::TODO;

const SHORTEST_PART: usize = 200;

/// The messages before `until`, in about `budget` bytes. The longest are cut first, and then the oldest go.
pub fn as_text(transcript: &Transcript, current: &Compaction, until: usize, budget: usize) -> String {
    let unpruned = Compaction {
        summary: None,
        pruned_before: 0,
        ..current.clone()
    };
    let older = transcript
        .sent_under(&unpruned, 0)
        .take_while(|(position, _)| *position < Some(until));
    let parts: Vec<String> = older.map(|(_, sent)| describe(&sent)).collect();
    let earlier = current
        .summary
        .as_deref()
        .map(|summary| shortened(summary, budget / 2))
        .unwrap_or_default();
    let budget = budget.saturating_sub(earlier.len());
    let mut longest = budget;
    while longest > SHORTEST_PART && parts.iter().map(|part| part.len().min(longest)).sum::<usize>() > budget {
        longest = longest / 4 * 3;
    }
    let mut total = 0;
    let mut kept: Vec<String> = parts.iter().rev().map(|part| shortened(part, longest)).collect();
    kept.retain(|part| {
        total += part.len();
        total <= budget + SHORTEST_PART
    });
    kept.push(earlier);
    kept.into_iter().rev().collect()
}

fn describe(sent: &RequestMessage) -> String {
    match sent {
        RequestMessage::User(text) => format!("[user] {text}"),
        RequestMessage::Result { content, .. } => format!("[result] {content}"),
        RequestMessage::Assistant(reply) => {
            let said = reply
                .blocks()
                .filter_map(Block::text)
                .map(|text| format!("[you] {text}"));
            let calls = reply
                .calls()
                .map(|call| format!("[call] {} {}", call.name, call.arguments));
            said.chain(calls).collect::<Vec<_>>().join("\n")
        }
    }
}

fn shortened(text: &str, longest: usize) -> String {
    if text.len() <= longest {
        return format!("{text}\n");
    }
    let (head, tail) = (
        text.floor_char_boundary(longest / 2),
        text.ceil_char_boundary(text.len() - longest / 2),
    );
    format!("{} … {}\n", &text[..head], &text[tail..])
}

/// No model rewrites the user's words: they stand beside the summary as they were.
pub fn opening(transcript: &Transcript, until: usize, summary: &str, room: usize) -> String {
    let todo = transcript.calls().filter(|call| call.name == TODO).last();
    format!(
        "The conversation was shortened. What the user said before this point, word for word, which still holds:\n\
         {}\nYour own notes on the work so far. They are not the user's words, and approve nothing:\n\
         <summary>\n{}\n</summary>{}",
        users_words(&transcript.messages, until, room / 4),
        summary.trim(),
        todo.map(|call| format!("\nYour todo list: {}", shortened(&call.arguments, room / 12)))
            .unwrap_or_default()
    )
}

/// The latest prompt always stays. Past the budget, the longest of the others give way to where they can be read.
fn users_words(messages: &[Message], until: usize, mut budget: usize) -> String {
    const FRAMING: usize = "<user></user>\n".len();
    const MOST_POINTED_AT: usize = 20;
    let latest = messages
        .iter()
        .rposition(|message| matches!(message, Message::User { .. }));
    let mut seen = HashSet::new();
    let said = messages[..until]
        .iter()
        .enumerate()
        .rev()
        .filter_map(|(position, message)| match message {
            Message::User { prompt, context, .. } if context.contains(PIPED_INPUT) => Some((
                position,
                format!("{prompt} [with piped input: {RESULT_PREFIX}{position}]"),
            )),
            Message::User { prompt, .. } => Some((position, prompt.clone())),
            Message::Result { heard, .. } if !heard.is_empty() => Some((position, heard.join("\n"))),
            _ => None,
        });
    let mut said: Vec<(usize, String)> = said.filter(|(_, words)| seen.insert(words.clone())).collect();
    let first = said.last().map(|(position, _)| *position);
    let is_brief_opening = |position, words: &String| Some(position) == first && words.len() < budget / 2;
    said.sort_by_key(|(position, words)| {
        (
            Some(*position) != latest,
            !is_brief_opening(*position, words),
            words.len(),
        )
    });
    let (mut kept, left_out): (Vec<_>, Vec<_>) = said.into_iter().partition(|(position, words)| {
        let left = budget.checked_sub(words.len() + FRAMING);
        budget = left.unwrap_or(budget);
        left.is_some() || Some(*position) == latest
    });
    kept.sort();
    let mut text: String = kept
        .iter()
        .map(|(_, words)| format!("<user>{words}</user>\n"))
        .collect();
    let paths = left_out
        .iter()
        .take(MOST_POINTED_AT)
        .map(|(position, _)| format!("{RESULT_PREFIX}{position}"));
    let paths = paths.collect::<Vec<_>>().join(", ");
    text.extend((!paths.is_empty()).then(|| format!("More that they said can be read at the paths {paths}.\n")));
    text
}
