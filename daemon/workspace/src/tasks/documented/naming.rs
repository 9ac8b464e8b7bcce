//! Names and describes a documented command by the words around it.

use std::path::Path;

use super::Candidate;
use super::tools::usual_spelling;
use crate::docs::{Invocation, SnippetSource, last_sentence, plain_text};
use crate::tasks::discover::description::capitalized;
use crate::tasks::is_in;
use crate::words::words;

const MAX_NAME_WORDS: usize = 3;
const MAX_DESCRIPTION_BYTES: usize = 120;
const FILLER_WORDS: &str =
    "a an the to for with of in on and or run runs running execute how use using your our this it all then step";
/// A title of only these words says nothing about the command below it.
const VAGUE_WORDS: &str = "getting started quick quickstart installation install installing usage setup set up \
    development developing contributing commands command local locally instructions manual manually optional default \
    script scripts note notes other from source requirements prerequisites linux macos unix";
/// A sentence that has only these, besides filler, merely leads up to the block.
const LEAD_IN_WORDS: &str = "following command commands you can now just simply next finally first like so example e g";
/// A text that starts with one of these is about something other than the command's job.
const ASIDE_WORDS: &str = "see note nb todo http https";
/// A sentence that starts with one of these says when or where to run the command.
const CONDITION_WORDS: &str = "if when while after before once assuming in inside from only";
/// What follows one of these is what the command is for.
const PURPOSE_MARKERS: [&str; 5] = [" want to ", " need to ", " like to ", " order to ", ", to "];
const LEAD_INS: [&str; 7] = [
    "You can also ",
    "You can then ",
    "You can ",
    "Then ",
    "Then, ",
    "Now ",
    "Or ",
];
const DANGLING_WORDS: &str =
    "with using use by via running run executing the following command commands like this so as follows";

/// What the text says about one command, as opposed to its whole block or section.
pub struct Label {
    /// A few words that could be its name.
    title: Option<String>,
    pub description: Option<String>,
    /// Whether the command has a comment or a step's name of its own.
    pub is_specific: bool,
}

pub fn label_of(candidate: &Candidate, all: &[Candidate]) -> Label {
    let Candidate { snippet, command, .. } = candidate;
    let is_ci = snippet.source == SnippetSource::Ci;
    let in_section = || {
        all.iter()
            .filter(|other| other.snippet.file == snippet.file && other.snippet.headings == snippet.headings)
    };
    // The words before a block of several steps are about its outcome, which is the last step.
    let is_last = snippet.commands.last().is_some_and(|last| last.line == command.line);
    let is_alone_in_block = is_last && in_section().filter(|other| other.snippet.line == snippet.line).count() == 1;
    let is_alone_in_section = is_last && in_section().count() == 1;

    let comment = Some(command.comment.as_str())
        .filter(|text| says_something(text) && !starts_with_one_of(text, CONDITION_WORDS));
    let intro = Some(last_sentence(&snippet.intro)).filter(|text| says_something(text));
    // A doc's only heading is the project's name.
    let heading = snippet.headings.last().filter(|_| snippet.headings.len() > 1);
    let heading = heading.map(String::as_str).filter(|text| says_something(text));

    let own_words = if is_ci {
        intro.filter(|_| is_alone_in_block).or(comment)
    } else {
        comment
    };
    let description = match (own_words, intro, heading) {
        (Some(text), ..) => Some(text.to_owned()),
        (None, Some(intro), _) if is_alone_in_block => purpose_in(intro).map(str::to_owned),
        (None, None, Some(heading)) if is_alone_in_section => Some(heading.to_owned()),
        // Words that several commands share would describe each of them wrongly.
        _ => None,
    };
    Label {
        title: own_words.map(str::to_owned),
        description: description.map(|text| capitalized(&plain_text(&text, MAX_DESCRIPTION_BYTES))),
        is_specific: own_words.is_some(),
    }
}

/// The names that the command could have, best first. That of a variant of another task says how it differs.
pub fn names_for(candidate: &Candidate, label: &Label, is_variant: bool) -> Vec<String> {
    let tool = tool_name(&candidate.invocation);
    let mut names = Vec::from_iter(label.title.as_deref().and_then(name_from_title));
    if !is_variant {
        names.push(tool.clone());
    }

    let is_telling = |word: &String| word.len() > 1 && !tool.split('-').any(|part| part == word);
    for operand in candidate.invocation.operands() {
        let last_word = words(operand).into_iter().rfind(is_telling);
        names.extend(last_word.map(|word| format!("{tool}-{word}")));
    }
    names.retain(|name| !name.is_empty());
    names
}

/// The program and its subcommands, as in `cargo-clippy` and `docker-compose-up`.
pub fn tool_name(invocation: &Invocation) -> String {
    let invocation = &usual_spelling(invocation.clone());
    let written = if invocation.program == "npm" {
        &invocation.path
    } else {
        &invocation.program
    };
    let program = Path::new(written).file_stem().unwrap_or_default().to_string_lossy();
    let is_subcommand = |word: &&String| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
    };
    let arguments = invocation.arguments.iter().skip_while(|word| word.starts_with('+'));

    let mut parts = words(&program);
    for subcommand in arguments.take_while(is_subcommand).take(MAX_NAME_WORDS - 1) {
        parts.extend(words(subcommand));
    }
    parts.join("-")
}

/// The "run the tests" of "To run the tests, type this" and of "You can also run the tests with". A sentence that only
/// sets a condition has none.
fn purpose_in(sentence: &str) -> Option<&str> {
    let after_to = sentence.strip_prefix("To ").or_else(|| {
        let mut found = PURPOSE_MARKERS.iter().filter_map(|marker| sentence.split_once(marker));
        found.next().map(|(_, rest)| rest)
    });
    let purpose = match after_to {
        Some(rest) => rest.split(", ").next().unwrap_or(rest),
        None if starts_with_one_of(sentence, "in inside from") => sentence.split_once(", ")?.1,
        None if starts_with_one_of(sentence, CONDITION_WORDS) => return None,
        None => LEAD_INS
            .iter()
            .find_map(|lead_in| sentence.strip_prefix(lead_in))
            .unwrap_or(sentence),
    };
    Some(without_dangling_words(purpose)).filter(|text| says_something(text))
}

/// Drops the words that lead into the code block, as the "with" of "Run the tests with".
fn without_dangling_words(mut text: &str) -> &str {
    while let Some((before, last)) = text.trim_end_matches([':', ',', '.']).rsplit_once(' ')
        && is_in(DANGLING_WORDS, last)
    {
        text = before;
    }
    text.trim_end_matches(',')
}

fn starts_with_one_of(text: &str, first_words: &str) -> bool {
    words(text).first().is_some_and(|first| is_in(first_words, first))
}

fn name_from_title(title: &str) -> Option<String> {
    let before_aside = title.split(['(', ',']).next().unwrap_or_default();
    let kept = meaningful_words(before_aside);
    // One word, such as "tests", would claim a whole job for what may be a part of it.
    let is_short = (2..=MAX_NAME_WORDS).contains(&kept.len());
    (is_short && kept.iter().all(|word| word.is_ascii())).then(|| kept.join("-"))
}

fn says_something(text: &str) -> bool {
    let is_empty_word = |word: &String| is_in(VAGUE_WORDS, word) || is_in(LEAD_IN_WORDS, word);
    let is_path = text.contains('/') && !text.contains(' ');
    let is_aside = is_path || starts_with_one_of(text, ASIDE_WORDS) || text.contains("${{");
    !is_aside && !meaningful_words(text).iter().all(is_empty_word)
}

fn meaningful_words(text: &str) -> Vec<String> {
    let mut kept = words(&text.to_lowercase());
    kept.retain(|word| !is_in(FILLER_WORDS, word) && !word.chars().all(|c| c.is_ascii_digit()));
    kept
}
