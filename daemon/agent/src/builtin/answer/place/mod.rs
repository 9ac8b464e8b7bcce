//! Answers "where is X" with a definition, a route's handler or a file.

mod definitions;
mod kinds;
mod routes;
mod symbols;

use devhelp_workspace::words::is_listed;

use super::question::Question;
use super::repository::{
    OTHER_TEXT_FILES, Quote, Reach, Repository, SOURCE_FILES, Standing, folder_of, is_comment, name_of, standing,
};
use super::term::{Term, any_needle, stems};

const MAX_FILES: usize = 4;
const MAX_MENTIONS: usize = 5;
/// Files that are named after the subject go with the definitions, so few are listed.
const MAX_NAMESAKES: usize = 2;
const PLAIN_FILE_NAMES: &str = "readme changelog codeowners makefile justfile rakefile gemfile procfile jenkinsfile";

pub fn is_asked(question: &Question) -> bool {
    let phrases = [
        "which file",
        "what file",
        "which folder",
        "what folder",
        "which directory",
        "which module",
    ];
    let code_phrases = [
        "which function",
        "what function",
        "which class",
        "what class",
        "definition of",
    ];
    let is_code = question.has("class function method model controller component handler code definition source");
    let orders_code = question.is_order_to_show() && (is_code || question.identifier().is_some());
    question.has("where wheres")
        || question.opens_with("find locate")
        || orders_code
        || question.has_phrase(&phrases)
        || question.has_phrase(&code_phrases)
}

/// Tries the most exact reading of the question first.
pub fn find(repository: &Repository, question: &Question) -> Vec<Quote> {
    if let Some(path) = routes::asked_path(question) {
        let routes = routes::find(repository, question, &path);
        if !routes.is_empty() {
            return routes;
        }
    }
    for find in [files_named, exact_name, type_named, tool_settings, kinds::find] {
        let quotes = find(repository, question);
        if !quotes.is_empty() {
            return quotes;
        }
    }

    let mut quotes = symbols::described(repository, &question.subject);
    if quotes.is_empty() && question.has(kinds::FRAMEWORKS) {
        let rest = question.subject_except(kinds::FRAMEWORKS);
        if rest.len() >= 2 {
            quotes = symbols::definitions(repository, &rest);
        }
    }
    let mut namesakes = namesakes(repository, question);
    namesakes.retain(|file| !quotes.iter().any(|quote| quote.file == file.file));
    let is_named = |quote: &Quote| {
        let name = quote.text.lines().next().and_then(definitions::defined_in);
        name.is_some_and(|(_, name)| question.subject.iter().any(|term| term.is_in(&stems(name))))
    };
    // "The controllers" means a folder, rather than one class in it.
    let is_folder = namesakes.first().is_some_and(|place| place.line == 0);
    let position = if is_folder {
        0
    } else {
        quotes.iter().take(2).take_while(|quote| is_named(quote)).count()
    };
    quotes.splice(position..position, namesakes);
    quotes
}

/// The files that the question names, by name or by kind.
pub fn files(repository: &Repository, question: &Question) -> Vec<Quote> {
    let mut quotes = files_named(repository, question);
    if quotes.is_empty() {
        quotes = kinds::find(repository, question);
    }
    if quotes.is_empty() && question.has("file files folder directory") {
        quotes = namesakes(repository, question);
    }
    quotes
}

/// The code that a question which does not ask "where" is about. A mere mention of its words is not enough.
pub fn code_about(repository: &Repository, question: &Question) -> Vec<Quote> {
    let quotes = exact_name(repository, question);
    if !quotes.is_empty() || !question.has("how what whats which explain") {
        return quotes;
    }
    symbols::definitions(repository, &question.subject)
}

/// A definition whose name has the whole question, as `send_email` has "how do I send an email".
pub fn code_that_does(repository: &Repository, question: &Question) -> Option<Quote> {
    let add = stems("add");
    let terms: Vec<_> = question
        .subject
        .iter()
        .filter(|term| !term.is_minor || term.is_in(&add))
        .collect();
    if terms.len() < 2 {
        return None;
    }
    let has_all_terms = |quote: &Quote| {
        let name = definitions::defined_in(&quote.text).map(|(_, name)| stems(name));
        name.is_some_and(|name| terms.iter().all(|term| term.is_in(&name)))
    };
    symbols::definitions(repository, &question.subject)
        .into_iter()
        .find(has_all_terms)
}

/// The definition of a name that is written as code, or else the lines that set or use it.
fn exact_name(repository: &Repository, question: &Question) -> Vec<Quote> {
    let Some(name) = question.identifier() else {
        return Vec::new();
    };
    let definitions = symbols::named(repository, name, &question.subject);
    let asks_for_uses = question.has("used called uses calls referenced");
    // A word such as GitHub or TypeScript only looks like code.
    if !asks_for_uses && (!definitions.is_empty() || !name.contains('_')) {
        return definitions;
    }

    let paths = format!("{SOURCE_FILES}|{OTHER_TEXT_FILES}");
    let mut mentions = repository.search(&format!(r"\b{name}\b"), &paths, Reach::All, |_, mut quotes| {
        quotes.retain(|quote| definitions::defined_in(&quote.text).is_none_or(|(_, defined)| defined != name));
        quotes.sort_by_key(|quote| is_comment(&quote.text));
        quotes.truncate(2);
        quotes
    });
    mentions.sort_by_cached_key(|quote| (repository.remoteness(&quote.file, &[]), quote.file.clone()));
    mentions.truncate(MAX_MENTIONS);
    if mentions.is_empty() { definitions } else { mentions }
}

/// The type that a word with a capital names, as in "the Check model".
fn type_named(repository: &Repository, question: &Question) -> Vec<Quote> {
    let Some(name) = question.capitalised_word() else {
        return Vec::new();
    };
    if !question
        .subject_without(&format!("{name} model entity interface enum trait"))
        .is_empty()
    {
        return Vec::new();
    }
    let mut quotes = symbols::named(repository, name, &question.subject);
    quotes.retain(|quote| definitions::defined_in(&quote.text) == Some((definitions::Kind::Type, name)));
    quotes
}

/// The files whose name the question spells out, as in "where is settings.py".
fn files_named(repository: &Repository, question: &Question) -> Vec<Quote> {
    let is_file_name = |token: &&str| token.contains('.') || is_listed(&token.to_lowercase(), PLAIN_FILE_NAMES);
    let Some(name) = question.tokens().find(is_file_name) else {
        return Vec::new();
    };
    // "Where is config.toml parsed?" asks for code.
    if question.has("parse parsed parses read loaded load generated written used") {
        return Vec::new();
    }
    let paths = format!(r"(?i)(?:^|/){}(?:\.(?:md|rst|txt))?$", regex::escape(name));
    let files = repository.files(&question.subject, &paths).into_iter();
    files.take(MAX_FILES).map(|file| Quote::new(file, 1, "")).collect()
}

/// The files that are named as a tool's settings are, as `.eslintrc` and `jest.config.js` for "the jest config".
fn tool_settings(repository: &Repository, question: &Question) -> Vec<Quote> {
    let words = "config configuration configured settings rules";
    let [tool] = &question.subject_without(words)[..] else {
        return Vec::new();
    };
    if !question.has(words) {
        return Vec::new();
    }
    let tool = regex::escape(&tool.word);
    let paths = format!(
        r"(?i)(?:^|/)(?:\.{tool}(?:rc)?(?:\.\w+)?|{tool}\.(?:\w+\.)?(?:config\.\w+|conf|toml|ini|ya?ml|json|xml)(?:\.dist)?|(?:config|initializers)/{tool}\.\w+)$"
    );
    let files = repository.own_files(&[], &paths, MAX_FILES);
    files.into_iter().map(|file| Quote::new(file, 1, "")).collect()
}

/// The project's files of any type that are named after the subject, or the folder that "the jobs" or "the blog app" names.
fn namesakes(repository: &Repository, question: &Question) -> Vec<Quote> {
    let subject: Vec<_> = question.subject.iter().filter(|term| !term.is_minor).collect();
    if let [only] = subject[..]
        && !question.subject.iter().any(Term::is_past_verb)
        && (only.word.ends_with('s') || question.has("app module folder directory code panel feature"))
    {
        let singular = regex::escape(only.word.trim_end_matches('s'));
        let mut folders = kinds::by_path(repository, &format!("{singular}s?/"), &[]);
        folders.retain(|folder| standing(&folder.file) == Standing::Own);
        folders.truncate(MAX_NAMESAKES);
        if !folders.is_empty() {
            return folders;
        }
    }

    let is_namesake = |file: &str| {
        let lowercase = file.to_lowercase();
        let is_picture = is_listed(lowercase.rsplit('.').next().unwrap_or_default(), "png jpg jpeg gif svg");
        if is_picture || subject.is_empty() || !subject.iter().all(|term| term.may_be_in(&lowercase)) {
            return false;
        }
        let base_name = name_of(file)
            .trim_start_matches('.')
            .split('.')
            .next()
            .unwrap_or_default();
        // Such a file takes its name from its folder.
        let is_index = ["index", "page", "route", "mod", "__init__"].contains(&base_name);
        let name = stems(if is_index { name_of(folder_of(file)) } else { base_name });
        let path = stems(file);
        let named_count = subject.iter().filter(|term| term.is_in(&name)).count();
        named_count * 2 >= name.len().max(1)
            && subject.iter().all(|term| term.is_in(&path))
            && standing(file) == Standing::Own
    };
    let files = repository.files(&[], &any_needle(&question.subject)).into_iter();
    files
        .filter(|file| is_namesake(file))
        .take(MAX_NAMESAKES)
        .map(|file| Quote::new(file, 1, ""))
        .collect()
}
