//! Interprets the line that the user typed at a question.

use devhelp_proto::question::Answer;
use devhelp_proto::v1::{Question, QuestionKind};

pub enum Reply {
    ShowDiff,
    Answer { answer: Answer, reason: Option<String> },
}

/// Any line that is not an offered answer counts as a no.
pub fn parse_reply(question: &Question, line: &str) -> Reply {
    let lowercase = line.to_lowercase();
    if question.has_details && matches!(lowercase.as_str(), "d" | "diff") {
        return Reply::ShowDiff;
    }
    if question.kind() == QuestionKind::Value {
        return own_words(line);
    }
    if !question.options.is_empty() {
        return parse_choice(line);
    }

    let answer = match lowercase.as_str() {
        "y" | "yes" => Answer::Yes,
        "a" | "always" if question.always.is_some() => Answer::Always,
        _ => Answer::No,
    };
    Reply::Answer {
        answer,
        reason: reason_after_no(line),
    }
}

/// A number picks an option. Other text declines all options, and is passed on as the user's own answer.
fn parse_choice(line: &str) -> Reply {
    if let Ok(number) = line.parse() {
        return Reply::Answer {
            answer: Answer::Option(number),
            reason: None,
        };
    }
    own_words(line)
}

fn own_words(line: &str) -> Reply {
    Reply::Answer {
        answer: Answer::No,
        reason: if line.is_empty() { None } else { Some(line.to_owned()) },
    }
}

/// Returns the reason in a line such as `no, use staging`. A sentence with no such start is all reason.
fn reason_after_no(line: &str) -> Option<String> {
    let (first_word, rest) = line.split_once(' ')?;
    match first_word.trim_end_matches([',', ':']).to_lowercase().as_str() {
        "n" | "no" => Some(rest.trim().to_owned()),
        _ => Some(line.to_owned()),
    }
}
