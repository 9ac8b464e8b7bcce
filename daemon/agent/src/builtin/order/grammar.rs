//! Sorts the parts of a request into orders, prohibitions and chat. A doubtful request counts as a question, since
//! then nothing runs.

use devhelp_workspace::tasks::vocabulary;

use super::phrases::{
    CHAT, CHECK_FILLER, CHECK_OPENERS, CONDITION_OPENERS, CONNECTIVES, GREETING_OPENERS, LATER_WORDS, MAX_SCENE_WORDS,
    NEGATIONS, POLITE_OPENERS, QUESTION_OPENERS, QUESTION_WORDS, REASON_OPENERS, REMARK_VERBS, REPORT_OPENERS,
    SCENE_OPENERS, SCENE_WORDS, SUBJECTS, SUCCESS_SUBJECTS, SUCCESS_WORDS,
};
use super::tokens::{Token, is_listed, join};

#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    Order(Vec<Token>),
    /// What must not be done, without the word that forbids it.
    Prohibition(Vec<Token>),
    /// A remark or a reason. It is not understood, so it may qualify the order.
    Aside,
}

/// Tokens between two connectives or punctuation marks.
struct Span<'a> {
    tokens: &'a [Token],
    /// Whether only "and" parts it from the span before, whose subject or "don't" may then apply to it too.
    continues: bool,
}

/// Returns `None` for a question or a remark.
pub fn parts(tokens: &[Token], has_question_mark: bool) -> Option<Vec<Part>> {
    if let Some(order) = order_after_question(tokens) {
        return parts(&order, false);
    }
    let mut parts = Vec::new();
    let mut is_polite = false;
    let mut is_in_remark = false;
    let mut is_in_dont = false;
    let spans = spans(tokens);
    for (position, span) in spans.iter().enumerate() {
        // Before "so" is dropped as chat.
        if position > 0
            && opener(span.tokens, REASON_OPENERS).is_some()
            && opener(&span.tokens[1..], POLITE_OPENERS).is_none()
        {
            parts.push(Part::Aside);
            continue;
        }
        let mut tokens = without_chat(span.tokens);
        if has_order(&parts) {
            tokens = without_chat(without_success_condition(tokens));
        }
        let is_report = has_order(&parts) && opener(tokens, REPORT_OPENERS).is_some();
        let is_scene = tokens.len() <= MAX_SCENE_WORDS
            && tokens.last().is_some_and(|last| last.is(SCENE_WORDS))
            && tokens[0].is(SCENE_OPENERS);
        if tokens.is_empty() || is_report || is_scene {
            continue;
        }
        if opener(tokens, REASON_OPENERS).is_some() {
            parts.push(Part::Aside);
            continue;
        }
        if is_postponed(tokens, has_order(&parts)) {
            return None;
        }
        let has_polite_opener = opener(tokens, POLITE_OPENERS).is_some();
        is_polite |= has_polite_opener;
        let tokens = without_politeness(tokens);
        if tokens.is_empty() {
            continue;
        }

        let continues = span.continues && !has_polite_opener && !span.tokens[0].is("just then now please only");
        // The "or" of "don't lint, test, or deploy" shows that the commas belong to one list.
        let is_in_list = spans[position..]
            .iter()
            .flat_map(|span| span.tokens)
            .any(|token| token.is("or nor"));
        is_in_dont = if is_in_list {
            matches!(parts.last(), Some(Part::Prohibition(_)))
        } else {
            is_in_dont && continues
        };
        is_in_remark &= continues;
        if let Some(forbidden) = forbidden_by(tokens) {
            is_in_dont = tokens[0].is("dont do never");
            parts.push(Part::Prohibition(forbidden.to_vec()));
        } else if is_in_dont {
            parts.push(Part::Prohibition(tokens.to_vec()));
        } else if opener(tokens, CHECK_OPENERS).is_some() {
            parts.push(Part::Order(as_check(tokens)));
        } else if is_question(tokens) {
            return None;
        } else if is_in_remark || is_remark(tokens, has_polite_opener) {
            is_in_remark = true;
            parts.push(Part::Aside);
        } else {
            parts.extend(orders_in(tokens));
        }
    }
    // A polite order often ends in a question mark.
    let is_asked = has_question_mark && !is_polite;
    let is_only_chat = parts.iter().all(|part| *part == Part::Aside);
    (!is_only_chat && !is_asked).then_some(parts)
}

fn has_order(parts: &[Part]) -> bool {
    parts.iter().any(|part| matches!(part, Part::Order(_)))
}

/// Whether the words make an order wait for something, as "once the build is green" does.
fn is_postponed(tokens: &[Token], follows_order: bool) -> bool {
    let mut words = tokens.iter().skip_while(|token| token.is("only"));
    let opens_condition = words.next().is_some_and(|first| first.is(CONDITION_OPENERS));
    // "Run it once" and "once more" say how often.
    let has_subject = words.any(|token| token.is(REMARK_VERBS));
    (follows_order && opens_condition && has_subject) || tokens.iter().any(|token| token.is(LATER_WORDS))
}

/// The order in "any type errors? run the checker". In "is it formatted? check it", the question says what "it" is.
fn order_after_question(tokens: &[Token]) -> Option<Vec<Token>> {
    let end = tokens.iter().position(|token| token.ends_question)?;
    let (question, order) = tokens.split_at(end + 1);
    let asks_for_fact = without_chat(question)
        .first()?
        .is("any is are does do did has have which");
    if !asks_for_fact || order.is_empty() || order.iter().any(|token| token.ends_question) {
        return None;
    }
    // A question is no reason to guess that something may be shipped or destroyed.
    let is_only_looking = without_chat(order).first()?.is("check run verify test lint list");
    if !is_only_looking {
        return None;
    }
    let subject = Vec::from_iter(subject(question).iter().map(|token| Token::word(&token.text)));
    let mut order = without_chat(order).to_vec();
    if let Some(pronoun) = order.iter().position(|token| token.is("it them")) {
        let is_about_checks = subject.iter().any(|token| token.is("tests specs linter lint checks"));
        if order[0].is("run") && !is_about_checks {
            return None;
        }
        order.splice(pronoun..=pronoun, subject);
    } else if order[0].is("check") && order.get(1).is_none_or(|next| next.is(NEGATIONS) || next.is("please")) {
        order.splice(1..1, subject);
    }
    Some(order)
}

fn spans(tokens: &[Token]) -> Vec<Span<'_>> {
    let mut spans = Vec::new();
    let mut start = 0;
    let mut continues = false;
    let mut is_in_reason = false;
    for (position, token) in tokens.iter().enumerate() {
        let rest = &tokens[position..];
        // "Up and running" is one thing.
        let is_connective = token.is(CONNECTIVES) && opener(rest, &["and running"]).is_none();
        let starts_reason = opener(rest, REASON_OPENERS).is_some();
        let follows_do = position > 0 && tokens[position - 1].is("do");
        let starts_negation = (token.is(NEGATIONS) && !follows_do) || opener(rest, &["do not"]).is_some();
        let is_inside_remark = tokens[start..position].iter().any(|earlier| earlier.is(REMARK_VERBS));
        // "So" and "that" may also lead up to an order, as in "so I need to".
        let is_reason = starts_reason && opener(&rest[1..], POLITE_OPENERS).is_none() && position > start;

        if !is_in_reason && (is_connective || is_reason || (starts_negation && !is_inside_remark)) {
            spans.push(Span {
                tokens: &tokens[start..position],
                continues,
            });
            continues = token.is("and & && +") && start < position;
            is_in_reason = is_reason;
            start = position + usize::from(is_connective);
        }
        if token.ends_phrase || position + 1 == tokens.len() {
            spans.push(Span {
                tokens: &tokens[start..=position],
                continues,
            });
            (start, continues, is_in_reason) = (position + 1, false, false);
        }
    }
    spans.retain(|span| !span.tokens.is_empty());
    spans
}

/// How many tokens the first of `phrases` takes that `tokens` start with.
fn opener(tokens: &[Token], phrases: &[&str]) -> Option<usize> {
    phrases.iter().find_map(|phrase| {
        let length = phrase.split(' ').count();
        let start = tokens.get(..length)?.iter().map(|token| token.plain.as_str());
        start.eq(phrase.split(' ')).then_some(length)
    })
}

fn without_opener<'a>(tokens: &'a [Token], phrases: &[&str]) -> &'a [Token] {
    &tokens[opener(tokens, phrases).unwrap_or(0)..]
}

fn without_chat(tokens: &[Token]) -> &[Token] {
    if opener(tokens, GREETING_OPENERS).is_some() {
        return &[];
    }
    &tokens[tokens.iter().take_while(|token| token.is(CHAT)).count()..]
}

fn without_success_condition(tokens: &[Token]) -> &[Token] {
    let [first, rest @ ..] = tokens else {
        return tokens;
    };
    let subject_length = rest.iter().take_while(|token| token.is(SUCCESS_SUBJECTS)).count();
    match &rest[subject_length..] {
        [outcome, order @ ..] if first.is("if when once") && outcome.is(SUCCESS_WORDS) => order,
        order if first.is("after") && subject_length == 1 => order,
        _ => tokens,
    }
}

fn without_politeness(mut tokens: &[Token]) -> &[Token] {
    while let Some(length) = opener(tokens, POLITE_OPENERS) {
        tokens = without_chat(&tokens[length..]);
    }
    tokens
}

fn forbidden_by(tokens: &[Token]) -> Option<&[Token]> {
    let length = opener(tokens, &["do not", "no need to"]).or(tokens[0].is(NEGATIONS).then_some(1))?;
    Some(&tokens[length..])
}

fn as_check(tokens: &[Token]) -> Vec<Token> {
    let checked = without_opener(tokens, CHECK_OPENERS).iter();
    let mut order = vec![Token::word("check")];
    order.extend(checked.filter(|token| !token.is(CHECK_FILLER)).cloned());
    order
}

fn is_question(tokens: &[Token]) -> bool {
    let is_do_order = tokens[0].is("do") && tokens.get(1).is_some_and(|next| !next.is("i we you they"));
    // As in "have the linter fix it".
    let is_have_order = tokens[0].is("have")
        && tokens
            .iter()
            .any(|token| token.is("fix autofix autocorrect format check"));
    if tokens[0].is(QUESTION_OPENERS) && !is_do_order && !is_have_order {
        return true;
    }
    let asks_for_command = !tokens[0].is("run execute") && tokens.iter().any(|token| token.is("command commands"));
    // In "test what is in this folder" and "fix what it can", the "what" is a verb's object.
    let has_object_clause = tokens
        .windows(2)
        .any(|pair| pair[0].is("test lint format build fix autofix run install") && pair[1].is("what whats"));
    let has_question_word =
        !has_object_clause && tokens.iter().any(|token| token.is(QUESTION_WORDS) && !token.is("when"));
    // "When files change" asks for a watcher.
    let has_when = tokens.iter().any(|token| token.is("when"))
        && !vocabulary::concepts(&join(tokens))
            .iter()
            .any(|concept| concept == "watch");
    asks_for_command || has_question_word || has_when
}

fn is_remark(tokens: &[Token], follows_politeness: bool) -> bool {
    let first = &tokens[0].plain;
    let is_past_tense = first.len() > 5 && first.ends_with("ed") && !first.ends_with("eed") && !tokens[0].is_compound();
    // "Optimized build" starts with an adjective.
    let is_adjective = tokens[0].is("optimized optimised minified outdated detached");
    let has_subject = is_listed(first, SUBJECTS) || (is_past_tense && !is_adjective);
    // In "the packages that are outdated", the verb belongs to a description.
    let has_verb = tokens
        .windows(2)
        .any(|pair| pair[1].is(REMARK_VERBS) && !pair[0].is("that"));
    (has_subject && !follows_politeness) || has_verb
}

/// "A clean build" is two orders, and "clean the build" is one.
fn orders_in(tokens: &[Token]) -> Vec<Part> {
    let is_clean_build = |pair: &[Token]| pair[0].is("clean") && pair[1].is("build rebuild");
    match tokens.last_chunk::<2>() {
        Some(last) if is_clean_build(last) => last.iter().map(|token| Part::Order(vec![token.clone()])).collect(),
        _ => vec![Part::Order(tokens.to_vec())],
    }
}

/// What a question is about: the "deploy payments" of "how do I deploy payments?".
pub fn subject(tokens: &[Token]) -> Vec<Token> {
    let is_framing = |token: &Token| {
        [QUESTION_WORDS, QUESTION_OPENERS, REMARK_VERBS]
            .iter()
            .any(|list| token.is(list))
            || token.is("about know best supposed people")
    };
    // Chat may come first, as in "I am new here, how do I build?".
    let first_question_word = tokens.iter().position(|token| token.is(QUESTION_WORDS));
    let asked = &tokens[first_question_word.unwrap_or(0)..];
    let end = (1..asked.len()).find(|&at| opener(&asked[at..], REASON_OPENERS).is_some());
    let asked = &asked[..end.unwrap_or(asked.len())];
    asked.iter().filter(|token| !is_framing(token)).cloned().collect()
}
