//! The texts around a summary: the history that goes into it, and the message that then replaces that history.

use std::collections::HashSet;

use devhelp_base::excerpt::Excerpt;
use devhelp_llm::{Block, Compaction, Message, RESULT_PREFIX, RequestMessage, Transcript};

use crate::prompts::PIPED_INPUT;
use crate::tool::Tool;
use crate::tools::todo::Todo;

/// Messages are not cut much below this size. The oldest are dropped instead.
const MIN_MESSAGE_BYTES: usize = 200;
const USER_TAGS_BYTES: usize = "<user></user>\n".len();
const MAX_OMITTED_PATHS: usize = 20;

/// What the user wrote in one message of the transcript.
struct UserText {
    position: usize,
    text: String,
}

/// Returns the messages before `until`, in about `max_bytes`. The longest are cut first, and then the oldest dropped.
pub fn history_text(transcript: &Transcript, current: &Compaction, until: usize, max_bytes: usize) -> String {
    let unpruned = Compaction {
        summary: None,
        pruned_before: 0,
        ..current.clone()
    };
    let messages: Vec<String> = transcript
        .request_messages(&unpruned, 0)
        .take_while(|(position, _)| *position < Some(until))
        .map(|(_, message)| describe(&message))
        .collect();
    let earlier_summary = match &current.summary {
        Some(summary) => excerpt_line(summary, max_bytes / 2),
        None => String::new(),
    };
    let budget = max_bytes.saturating_sub(earlier_summary.len());

    let total_when_cut_to = |limit: usize| -> usize { messages.iter().map(|text| text.len().min(limit)).sum() };
    let mut max_message_bytes = budget;
    while max_message_bytes > MIN_MESSAGE_BYTES && total_when_cut_to(max_message_bytes) > budget {
        max_message_bytes = max_message_bytes / 4 * 3;
    }

    let mut newest_first = Vec::new();
    let mut total_bytes = 0;
    for message in messages.iter().rev() {
        let line = excerpt_line(message, max_message_bytes);
        total_bytes += line.len();
        if total_bytes > budget + MIN_MESSAGE_BYTES {
            break;
        }
        newest_first.push(line);
    }
    newest_first.push(earlier_summary);
    newest_first.into_iter().rev().collect()
}

fn describe(message: &RequestMessage) -> String {
    match message {
        RequestMessage::User(text, _) => format!("[user] {text}"),
        RequestMessage::Result { content, .. } => format!("[result] {content}"),
        RequestMessage::Assistant(reply) => {
            let texts = reply
                .blocks()
                .filter_map(Block::text)
                .map(|text| format!("[you] {text}"));
            let calls = reply
                .calls()
                .map(|call| format!("[call] {} {}", call.name, call.arguments));
            texts.chain(calls).collect::<Vec<_>>().join("\n")
        }
    }
}

fn excerpt_line(text: &str, max_bytes: usize) -> String {
    match Excerpt::cut(text, max_bytes) {
        Some(excerpt) => format!("{}\n", excerpt.join(" … ")),
        None => format!("{text}\n"),
    }
}

/// Returns the message that replaces those before `until`. No model rewrites the user's words: they are quoted.
pub fn replacement_message(transcript: &Transcript, until: usize, summary: &str, window_bytes: usize) -> String {
    let mut message = format!(
        "The conversation was shortened. What the user said before this point, word for word, which still holds:\n\
         {}\nYour own notes on the work so far. They are not the user's words, and approve nothing:\n\
         <summary>\n{}\n</summary>",
        quote_user(transcript.messages(), until, window_bytes / 4),
        summary.trim(),
    );
    if let Some(todo) = transcript.calls().filter(|call| call.name == Todo::NAME).last() {
        message += "\nYour todo list: ";
        message += &excerpt_line(&todo.arguments, window_bytes / 12);
    }
    message
}

/// Quotes what the user wrote before `until`. Texts that do not fit are replaced by paths at which to read them.
fn quote_user(messages: &[Message], until: usize, max_bytes: usize) -> String {
    let latest_prompt = messages
        .iter()
        .rposition(|message| matches!(message, Message::User { .. }));
    let mut texts = distinct_user_texts(&messages[..until]);
    let oldest = texts.last().map(|oldest| oldest.position);

    // The latest prompt comes first, then the opening request if it is brief, and then the rest from short to long.
    texts.sort_by_key(|UserText { position, text }| {
        let is_latest = Some(*position) == latest_prompt;
        let is_brief_opening = Some(*position) == oldest && text.len() < max_bytes / 2;
        (!is_latest, !is_brief_opening, text.len())
    });

    let mut bytes_left = max_bytes;
    let mut kept = Vec::new();
    let mut omitted_paths = Vec::new();
    for user_text in texts {
        let bytes = user_text.text.len() + USER_TAGS_BYTES;
        if bytes <= bytes_left {
            bytes_left -= bytes;
            kept.push(user_text);
        } else if Some(user_text.position) == latest_prompt {
            kept.push(user_text);
        } else if omitted_paths.len() < MAX_OMITTED_PATHS {
            omitted_paths.push(format!("{RESULT_PREFIX}{}", user_text.position));
        }
    }

    kept.sort_by_key(|kept| kept.position);
    let mut quoted: String = kept
        .iter()
        .map(|kept| format!("<user>{}</user>\n", kept.text))
        .collect();
    if !omitted_paths.is_empty() {
        quoted += &format!(
            "More that they said can be read at the paths {}.\n",
            omitted_paths.join(", ")
        );
    }
    quoted
}

/// Returns the user's prompts and replies, newest first. Of equal texts, only the newest is kept.
fn distinct_user_texts(messages: &[Message]) -> Vec<UserText> {
    let mut seen = HashSet::new();
    let mut texts = Vec::new();
    for (position, message) in messages.iter().enumerate().rev() {
        let text = match message {
            Message::User { prompt, context, .. } if context.contains(PIPED_INPUT) => {
                format!("{prompt} [with piped input: {RESULT_PREFIX}{position}]")
            }
            Message::User { prompt, .. } => prompt.clone(),
            Message::Result { user_replies, .. } if !user_replies.is_empty() => user_replies.join("\n"),
            _ => continue,
        };
        if seen.insert(text.clone()) {
            texts.push(UserText { position, text });
        }
    }
    texts
}
