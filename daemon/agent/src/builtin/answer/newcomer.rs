//! Finds the parts of the docs that newcomers ask for, which seldom have the question's words.

use super::page::{Kind, Line};
use super::passages::{Source, docs};
use super::pattern::Pattern;
use super::question::Question;
use super::repository::{Quote, Repository};

const MAX_MAIN_DOCS: usize = 30;
const MAX_QUOTES_PER_DOC: usize = 6;
const MAX_OWNER_LINES: usize = 6;

const OWNER_WORDS: &str = "owns owner maintains maintainer wrote author ask contact reviews code charge team";
const OWNERS_HEADING: &str = r"(?i)^\W*(?:maintainers?|owners?|ownership|authors?|contact|(?:core )?team)\W*$";
/// A line of a doc that tells how to log in to the application.
const LOGIN_LINE: &str = r"(?i)\b(?:log|sign) ?in (?:with|as|using)\b|\b(?:log|sign) ?in\b.{0,40}(?::\s*$|account)|\b(?:user ?name|login|password)\W{0,4}:[ *]|\bpassword\b[\w ]{0,30} (?:is )?[`'*]";
/// A heading, or a line that leads to a list.
const PREREQUISITES_LINE: &str = r"(?i)^#.*(?:prerequisite|requirements|dependencies|what you.*need)|^(?:prerequisites|requirements)$|(?:prerequisites|requirements|dependencies|\bneed\b.*):\s*$";
/// The best first.
const GETTING_STARTED_HEADINGS: [&str; 2] = [
    r"(?i)(?:dev\w*|local\w*) (?:environment|set ?up|install)|set(?:ting)? ?up.*(?:dev|local)|run\w*.*locally|quick ?start|getting started",
    r"(?i)set ?up|install|^\W*(?:development|developing|building)\W*$",
];

/// Answers "what is this?", "who maintains it?" and "how do I log in?".
pub fn answer(repository: &Repository, question: &Question) -> Vec<Quote> {
    if question.asks_what_this_is() {
        // The first sentence of the README, and not its title or a row of badges.
        let is_sentence = |line: &str| !line.starts_with(['<', '[', ' ', '|']) && line.split(' ').count() > 3;
        let mut quotes = quotes_at(repository, |line| line.kind == Kind::Text && is_sentence(line.text));
        quotes.truncate(1);
        return quotes;
    }
    if question.has("who whos") && question.subject_without(OWNER_WORDS).is_empty() {
        return owners(repository);
    }
    let login_words = "login signin credentials password username user account admin demo default test seed seeded dev";
    let asks_for_login = (question.has("login signin credentials password")
        || question.has("user account") && question.has("test demo default") && !question.wants_command())
        && !question.has("where wheres");
    let asks_to_change = question.has("add change create make reset set edit work works");
    if asks_for_login && !asks_to_change && question.subject_without(login_words).is_empty() {
        return demo_login(repository);
    }
    Vec::new()
}

fn owners(repository: &Repository) -> Vec<Quote> {
    let paths = r"^(?:\.github/|\.gitlab/|docs/)?(?:CODEOWNERS|MAINTAINERS|OWNERS)(?:\.md)?$";
    for file in repository.files(&[], paths) {
        let lines = repository.lines(file, |line| !line.trim().is_empty() && !line.starts_with('#'));
        let texts: Vec<&str> = lines
            .iter()
            .take(MAX_OWNER_LINES)
            .map(|line| line.text.as_str())
            .collect();
        if let Some(first) = lines.first() {
            return vec![Quote::new(file, first.line, &texts.join("\n"))];
        }
    }
    Vec::from_iter(section(repository, OWNERS_HEADING))
}

fn demo_login(repository: &Repository) -> Vec<Quote> {
    let login = Pattern::new(LOGIN_LINE);
    let quotes = quotes_at(repository, |line| line.kind == Kind::Text && login.is_in(line.text));
    // "Sign in with Google" names no account.
    let account = Pattern::new(r"(?i)\bpassword\b.*\w|[`*]password|\w@\w");
    let Some(first) = quotes.iter().find(|quote| account.is_in(&quote.text)) else {
        return Vec::new();
    };
    // The name and the password may be in items or paragraphs of their own.
    let is_near = |quote: &&Quote| quote.file == first.file && quote.line.abs_diff(first.line) <= 2;
    let mut shown: Vec<Quote> = Vec::new();
    for quote in quotes.iter().filter(is_near) {
        if !shown.iter().any(|earlier| earlier.text.contains(&quote.text)) {
            shown.push(quote.clone());
        }
    }
    shown
}

/// The part of the docs that says what must be installed first.
pub fn prerequisites(repository: &Repository) -> Option<Quote> {
    let pattern = Pattern::new(PREREQUISITES_LINE);
    let is_start = |line: &Line| matches!(line.kind, Kind::Heading | Kind::Text) && pattern.is_in(line.text);
    quotes_at(repository, is_start).into_iter().next()
}

/// The section of the docs that says how to set the project up.
pub fn getting_started(repository: &Repository) -> Option<Quote> {
    let sections = GETTING_STARTED_HEADINGS
        .iter()
        .filter_map(|heading| section(repository, heading));
    // A package's README says how to start only that package.
    sections.min_by_key(|quote| quote.file.to_lowercase().contains("/readme") && !repository.is_here(&quote.file))
}

/// The first line of the docs that gives a version of a tool, whose names are the alternatives of `names`.
pub fn stated_version(repository: &Repository, names: &str) -> Option<Quote> {
    let pattern = Pattern::new(&format!(
        r"(?i)(?:^|\W)(?:{names})(?:\.js)?[ *`]+(?:version |sdk |[>=]+ ?|v)?\d"
    ));
    let mut sources = docs(repository, MAX_MAIN_DOCS);
    sources.retain(|source| !source.file.contains('/'));
    sources.iter().map(Source::page).find_map(|page| {
        let line = page
            .lines
            .iter()
            .find(|line| line.kind == Kind::Text && pattern.is_in(line.text))?;
        Some(Quote::new(page.file, line.number, line.text))
    })
}

fn section(repository: &Repository, heading: &str) -> Option<Quote> {
    let heading = Pattern::new(heading);
    let sections = quotes_at(repository, |line| {
        line.kind == Kind::Heading && heading.is_in(line.text)
    });
    sections.into_iter().next()
}

/// The passages at the first lines that pass `is_wanted`, in the most important docs, starting with the README.
fn quotes_at(repository: &Repository, is_wanted: impl Fn(&Line) -> bool) -> Vec<Quote> {
    let mut sources = docs(repository, MAX_MAIN_DOCS);
    sources.sort_by_key(|source| !source.file.to_lowercase().starts_with("readme"));
    let mut quotes = Vec::new();
    for page in sources.iter().map(Source::page) {
        let indexes = (0..page.lines.len()).filter(|index| is_wanted(&page.lines[*index]));
        quotes.extend(indexes.take(MAX_QUOTES_PER_DOC).map(|index| page.quote_around(index)));
    }
    quotes
}
