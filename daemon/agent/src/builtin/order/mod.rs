//! Reads a request as orders and prohibitions. It knows English, and nothing of the repository's tasks.

mod clause;
mod grammar;
mod phrases;
pub mod spelling;
mod tokens;

pub use clause::{Clause, NAME_LIKE_FILLER, Word, is_filler};
use devhelp_workspace::tasks::vocabulary::Kind;
use grammar::Part;
pub use tokens::{Token, is_listed, tokenize};

pub const QUESTION_MARKS: [char; 4] = ['?', '？', '؟', '¿'];
/// A longer text is a brief for a language model, and no request for a task.
const MAX_TOKENS: usize = 80;
/// A prohibition with one of these forbids changing files.
const CHANGING_VERBS: &str =
    "change changing modify modifying touch touching write writing edit editing rewrite rewriting";

#[derive(Debug)]
pub struct Order {
    pub tokens: Vec<Token>,
    /// All the orders as one, since a task may be named `lint-and-test`.
    pub whole: Clause,
    pub clauses: Vec<Clause>,
    pub prohibitions: Vec<Clause>,
    /// Whether the request says more than its orders, which could limit them in a way that was not understood.
    pub is_hedged: bool,
    /// Whether the request only suggests its orders, as "maybe …" and "can we …?" do.
    pub is_tentative: bool,
    /// Whether every word was understood, or is mere politeness.
    pub is_plain: bool,
}

impl Order {
    /// Returns `None` for a question or a remark.
    pub fn read(text: &str) -> Option<Self> {
        Self::from_tokens(tokenize(text), text.contains(QUESTION_MARKS))
    }

    pub fn from_tokens(tokens: Vec<Token>, has_question_mark: bool) -> Option<Self> {
        if tokens.len() > MAX_TOKENS {
            return None;
        }
        let mut ordered = Vec::new();
        let mut clauses = Vec::new();
        let mut prohibitions = Vec::new();
        let mut has_aside = false;
        for part in grammar::parts(&tokens, has_question_mark)? {
            match part {
                Part::Order(tokens) => {
                    clauses.push(Clause::new(&tokens));
                    ordered.extend(tokens);
                }
                Part::Prohibition(tokens) => prohibitions.push(prohibition(tokens)),
                Part::Aside => has_aside = true,
            }
        }
        // Such as "thanks".
        clauses.retain(|clause| !clause.words.is_empty() || clause.has_settings());
        let is_plain = !has_aside && prohibitions.is_empty() && is_plain(&tokens, &clauses, has_question_mark);
        let is_tentative = is_asked(&tokens, has_question_mark) || tokens.iter().any(|token| token.is("maybe perhaps"));
        let is_proposed = tokens
            .windows(2)
            .any(|pair| pair[0].is("can could") && pair[1].is("we"));
        Some(Self {
            is_tentative: is_tentative || is_proposed,
            tokens,
            whole: Clause::new(&ordered),
            is_hedged: has_aside || !prohibitions.is_empty(),
            is_plain,
            clauses,
            prohibitions,
        })
    }
}

fn is_plain(tokens: &[Token], clauses: &[Clause], has_question_mark: bool) -> bool {
    let is_understood = |token: &Token| clauses.iter().any(|clause| clause.accounts_for(token));
    !is_asked(tokens, has_question_mark)
        && tokens
            .iter()
            .all(|token| token.is(phrases::PLAIN_WORDS) || is_understood(token))
}

/// "Can we deploy?" asks whether it is allowed.
fn is_asked(tokens: &[Token], has_question_mark: bool) -> bool {
    has_question_mark && !tokens.iter().any(|token| token.is("you"))
}

/// "Don't touch the database" forbids the database, and "don't touch anything" forbids what "fix" stands for.
fn prohibition(mut tokens: Vec<Token>) -> Clause {
    let count = tokens.len();
    tokens.retain(|token| !token.is(CHANGING_VERBS));
    let clause = Clause::new(&tokens);
    let names_nothing = clause.words.iter().all(|word| word.kind == Kind::Optional);
    if tokens.len() < count && names_nothing {
        return Clause::new(&[Token::word("fix")]);
    }
    clause
}

/// What a question is about, as if it were an order.
pub fn subject_of(question: &str) -> Clause {
    let mut tokens = tokenize(question);
    tokens.truncate(MAX_TOKENS);
    Clause::new(&grammar::subject(&tokens))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(clauses: &[Clause]) -> Vec<&str> {
        clauses.iter().map(|clause| clause.text.as_str()).collect()
    }

    #[test]
    fn chat_and_reasons_are_dropped() {
        for (request, orders) in [
            ("Please deploy payments", &["deploy payments"][..]),
            ("can you run the linter?", &["run the linter"]),
            ("do a release build", &["do a release build"]),
            ("I pulled and switched branches, reinstall deps", &["reinstall deps"]),
            ("lint, and if that passes run the tests", &["lint", "run the tests"]),
            ("run the tests and tell me what fails", &["run the tests"]),
            ("start it so I can look around and click things", &["start it"]),
            ("make sure the tests are passing", &["check the tests passing"]),
            ("get it up and running", &["get it up and running"]),
            ("any type errors? run the checker", &["run the checker"]),
            ("is the formatting ok? check it", &["check the formatting ok"]),
            ("do a clean build", &["clean", "build"]),
        ] {
            let order = Order::read(request).unwrap_or_else(|| panic!("{request} is an order"));
            assert_eq!(texts(&order.clauses), orders, "{request}");
            assert!(order.prohibitions.is_empty(), "{request}");
        }
    }

    #[test]
    fn prohibitions_are_kept_apart() {
        for (request, orders, prohibitions) in [
            ("don't deploy", &[][..], &["deploy"][..]),
            ("I don't want to deploy", &[], &["want to deploy"]),
            ("do not lint and test", &[], &["lint", "test"]),
            ("don't lint, test, or deploy", &[], &["lint", "test", "or deploy"]),
            ("don't test and just build", &["build"], &["test"]),
            ("build but skip the tests", &["build"], &["the tests"]),
            ("lint without changing files", &["lint"], &["fix"]),
        ] {
            let order = Order::read(request).unwrap_or_else(|| panic!("{request} is an order"));
            assert_eq!(texts(&order.clauses), orders, "{request}");
            assert_eq!(texts(&order.prohibitions), prohibitions, "{request}");
        }
    }

    #[test]
    fn questions_remarks_and_conditions_are_no_orders() {
        for text in [
            "how do I deploy",
            "deploy?",
            "can you explain deploy",
            "is there a lint task",
            "the deploy command",
            "so should I run uninstall",
            "can you just tell me about tidy",
            "the tests are running",
            "the build is not working",
            "run the tests？",
            "deploy if the tests pass",
            "deploy when I say so",
            "if it works, deploy",
            "deploy, but only after Sam has approved",
            "test now and deploy later",
            "is it safe to deploy? run it",
            "did the tests pass? deploy",
        ] {
            assert!(Order::read(text).is_none(), "{text}");
        }
    }

    #[test]
    fn any_text_is_read_and_a_leading_dont_leaves_no_order_of_its_own() {
        let pieces = [
            "run",
            "tests",
            "and",
            "then",
            ",",
            "'",
            "\"",
            "`",
            "(",
            "“",
            "X=",
            "-",
            "so",
            "i",
            "é",
            "port",
            "80",
            "do",
            "not",
            "called",
            "?",
            "&",
            "can you",
            "make sure",
            "clean",
            "build",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut text = String::new();
            for _ in 0..random.usize(..10) {
                text += pieces[random.usize(..pieces.len())];
                text += if random.u8(..4) == 0 { "" } else { " " };
            }
            Order::read(&text);
            subject_of(&text);

            let order = Order::read(&format!("don't deploy {text}"));
            assert!(order.is_none_or(|order| !order.whole.has("deploy")), "{text}");
        }
    }
}
