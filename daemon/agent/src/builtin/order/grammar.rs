//! Sorts the parts of a request into orders, prohibitions and chat. A doubtful request counts as a question, since
//! then nothing runs.

use devhelp_workspace::tasks::vocabulary;

use super::phrases::{
    CHAT, CHECK_FILLER, CHECK_OPENERS, CONNECTIVES, EVENT_VERBS, GREETING_OPENERS, GREETINGS, LATER_WORDS, LEAVE_WORDS,
    MAX_SCENE_WORDS, NEGATING_PHRASES, NEGATIONS, POLITE_OPENERS, QUESTION_OPENERS, QUESTION_WORDS, REASON_OPENERS,
    REMARK_VERBS, REPORT_OPENERS, SCENE_OPENERS, SCENE_WORDS, SUBJECTS, SUCCESS_SUBJECTS, SUCCESS_WORDS,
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

/// Returns `None` for a question, a remark, or an order that is to wait for something.
pub fn parts(tokens: &[Token], has_question_mark: bool) -> Option<Vec<Part>> {
    if let Some(order) = order_after_question(tokens) {
        return Some(
            [vec![Part::Aside], parts(&order, false)?]
                .into_iter()
                .flatten()
                .collect(),
        );
    }
    let mut parts = Vec::new();
    let mut is_polite = false;
    let mut is_in_remark = false;
    let spans = spans(tokens);
    for (position, span) in spans.iter().enumerate() {
        let follows_order = has_order(&parts);
        let mut tokens = without_chat(span.tokens);
        if follows_order && let Some(rest) = after_success_condition(tokens) {
            // With no order after it, the condition is on the order before it.
            if rest.is_empty() && position + 1 == spans.len() {
                return None;
            }
            tokens = without_chat(rest);
        }
        if is_postponed(span.tokens, tokens, follows_order) {
            return None;
        }
        if is_aside(span.tokens, tokens, position > 0, follows_order) {
            parts.push(Part::Aside);
            continue;
        }
        let has_polite_opener = opener(tokens, POLITE_OPENERS).is_some();
        is_polite |= has_polite_opener;
        let tokens = without_politeness(tokens);
        if tokens.is_empty() {
            continue;
        }

        let starts_anew = has_polite_opener || span.tokens[0].is("just then now please only");
        is_in_remark &= span.continues && !starts_anew;
        let follows_prohibition = matches!(parts.last(), Some(Part::Prohibition(_)));
        // Only the "but" of an exception is left at the start of a span.
        if let Some(forbidden) =
            forbidden_by(tokens).or(span.tokens[0].is("but").then_some(tokens).filter(|_| position > 0))
        {
            parts.push(Part::Prohibition(forbidden.to_vec()));
        } else if follows_prohibition && !starts_anew && extends_prohibition(&spans, position, follows_order) {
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

/// Whether a span is a reason, a greeting or a wish to see the output. `tokens` is `span` without its chat.
fn is_aside(span: &[Token], tokens: &[Token], follows_span: bool, follows_order: bool) -> bool {
    // "So" is chat too, and "so I need to" leads up to an order.
    let is_reason =
        follows_span && opener(span, REASON_OPENERS).is_some() && opener(&span[1..], POLITE_OPENERS).is_none();
    let sets_scene = match tokens {
        [first, .., last] => tokens.len() <= MAX_SCENE_WORDS && first.is(SCENE_OPENERS) && last.is(SCENE_WORDS),
        _ => false,
    };
    is_reason
        || sets_scene
        || opener(tokens, REASON_OPENERS).is_some()
        || opener(tokens, GREETING_OPENERS).is_some()
        || (follows_order && opener(tokens, REPORT_OPENERS).is_some())
}

/// Whether the span at `position`, which follows a prohibition, is forbidden too.
fn extends_prohibition(spans: &[Span], position: usize, follows_order: bool) -> bool {
    let rest = &spans[position..];
    // The commas of "don't lint, test, or deploy" belong to one list.
    let has_or = rest.iter().flat_map(|span| span.tokens).any(|token| token.is("or nor"));
    let is_list = rest.len() > 1 && rest.iter().all(|span| span.tokens.len() == 1);
    let continues_list =
        position > 1 && rest[0].tokens.len() == 1 && forbidden_by(spans[position - 1].tokens).is_none();
    // Only "skip lint and build" is left to mean an order, since it has no other.
    let skips = spans[position - 1].tokens.iter().any(|token| token.is("skip"));
    let starts_with_verb = !rest[0].tokens[0].is("the a any all") && !rest[0].tokens[0].plain.ends_with("ing");
    let is_only_order = skips && starts_with_verb && !follows_order && rest[1..].iter().all(|span| span.continues);
    has_or || is_list || continues_list || (rest[0].continues && !is_only_order)
}

/// Whether the words make an order wait for something, as "once the build is green" and "but test first" do.
fn is_postponed(span: &[Token], tokens: &[Token], follows_order: bool) -> bool {
    let has = |list: &str| span.iter().any(|token| token.is(list));
    let is_condition = match &tokens[tokens.iter().take_while(|token| token.is("only")).count()..] {
        [first, next, ..] if first.is("once provided providing assuming") => !next.is("more again"),
        [first, rest @ ..] if first.is("after while as") => rest.iter().any(|token| token.is(EVENT_VERBS)),
        _ => false,
    };
    let asks_to_see_first = opener(tokens, REPORT_OPENERS).is_some() && has("before would");
    is_condition || has(LATER_WORDS) || (follows_order && (has("first beforehand") || asks_to_see_first))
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
    let asks_for_leave = order[0].is("run") && question.iter().any(|token| token.is(LEAVE_WORDS));
    if !is_only_looking || asks_for_leave {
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
        // The "but" of "everything but redis" forbids, and "up and running" is one thing.
        let is_exception = token.is("but")
            && tokens[start..position]
                .iter()
                .any(|earlier| earlier.is("all everything anything"))
            && rest.get(1).is_some_and(|next| !next.is(NEGATIONS) && !next.is("do"));
        let is_connective = token.is(CONNECTIVES) && !is_exception && opener(rest, &["and running"]).is_none();
        let starts_reason = opener(rest, REASON_OPENERS).is_some();
        let follows_do = position > 0 && tokens[position - 1].is("do");
        let starts_negation =
            (token.is(NEGATIONS) && !follows_do) || opener(rest, NEGATING_PHRASES).is_some() || is_exception;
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
    let tokens = without_opener(tokens, GREETINGS);
    &tokens[tokens.iter().take_while(|token| token.is(CHAT)).count()..]
}

/// What follows a condition such as "if that passes".
fn after_success_condition(tokens: &[Token]) -> Option<&[Token]> {
    let (first, rest) = tokens.split_first()?;
    let subject_length = rest.iter().take_while(|token| token.is(SUCCESS_SUBJECTS)).count();
    match &rest[subject_length..] {
        [outcome, order @ ..] if first.is("if when once") && outcome.is(SUCCESS_WORDS) => Some(order),
        order if first.is("after") && subject_length == 1 => Some(order),
        _ => None,
    }
}

fn without_politeness(mut tokens: &[Token]) -> &[Token] {
    while let Some(length) = opener(tokens, POLITE_OPENERS) {
        tokens = without_chat(&tokens[length..]);
    }
    tokens
}

fn forbidden_by(tokens: &[Token]) -> Option<&[Token]> {
    let length = opener(tokens, NEGATING_PHRASES).or(tokens.first()?.is(NEGATIONS).then_some(1))?;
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
