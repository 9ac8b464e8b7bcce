//! Lists the environment variables that a project reads. Of a secret file it shows the names, and never the values.

use std::cmp::Reverse;
use std::collections::HashSet;

use devhelp_proto::text::without_bom;
use devhelp_workspace::secrets::{is_dotenv, line_settings, read_dotenv};
use indexmap::IndexSet;

use super::line_numbers::LineNumbers;
use crate::builtin::answer::pattern::Pattern;
use crate::builtin::answer::question::Question;
use crate::builtin::answer::repository::{
    Quote, Reach, Repository, SAMPLE_FILES, SOURCE_FILES, Standing, is_comment, standing,
};
use crate::builtin::answer::term::{Term, stems};

const MAX_FILES_OF_A_KIND: usize = 3;
const MAX_NAMED_VARIABLES: usize = 6;
const MAX_LINES_PER_FILE: usize = 4;
const MAX_LINE_BYTES: usize = 110;

const VARIABLE_WORDS: &str = "env environment var variable envvar dotenv need require read load config configuration \
    available support list exist expect secret necessary fill setup start backend frontend server api come";
const SAMPLE_LINE: &str = r"^(?:# ?|export )?([A-Z][A-Z0-9_]+)=";
/// Code that reads a variable, in the common languages. The group is the name.
const READ: &str = r#"(?:(?i:getenv|environ(?:\.get)?|\benv(?:\.fetch|\.get|::var|::var_os|\.\w+)?|LookupEnv|get_env|fetch_env!?|GetEnvironmentVariable)[(\[] *["']|(?:process|meta)\.env\.)([A-Z][A-Z0-9_]+)"#;
/// Code that reads all of its settings from variables at once.
const READ_ALL: &str = r"\(BaseSettings\)|\bcreateEnv\(|\bos\.Environ\(\)|envconfig\.Process\(";

pub fn answer(repository: &Repository, question: &Question) -> Option<String> {
    let is_asked = question.has("env envs envvars dotenv")
        || (question.has("environment") && question.has("variables variable vars"));
    let is_about_python = question.has("virtual venv conda activate");
    if !is_asked || is_about_python || question.identifier().is_some() {
        return None;
    }

    let about = question.subject_without(VARIABLE_WORDS);
    let mut quotes = Vec::new();
    if !about.is_empty() {
        quotes = lines_about(repository, &about);
    }
    // One word more may be a folder's name or chat. With more, or with "where", the question is about other code.
    if quotes.is_empty() && about.len() <= usize::from(!question.has("where")) {
        quotes = in_dotenv_files(repository, question);
        quotes.extend(in_code(repository, question));
    }
    (!quotes.is_empty()).then(|| repository.show(&quotes))
}

/// The lines of samples and code that set or read the variables whose names best match `about`.
fn lines_about(repository: &Repository, about: &[Term]) -> Vec<Quote> {
    let pattern = format!("{READ}|{SAMPLE_LINE}");
    let variable = Pattern::new(&pattern);
    let paths = format!("{SOURCE_FILES}|{SAMPLE_FILES}");
    let mut found = repository.search(&pattern, &paths, Reach::Likely(about), |file, quotes| {
        let mut found = Vec::new();
        for quote in quotes {
            let name = variable.group(&quote.text).unwrap_or_default().to_owned();
            let name_stems = stems(&name);
            let matched_terms = about.iter().filter(|term| term.is_in(&name_stems)).count();
            if matched_terms > 0 && standing(file) == Standing::Own {
                found.push((Reverse(matched_terms), name, quote));
            }
        }
        found
    });
    found.sort_by_cached_key(|(matched_terms, _, quote)| {
        (
            *matched_terms,
            repository.remoteness(&quote.file, &[]),
            quote.file.clone(),
            quote.line,
        )
    });
    let mut names = HashSet::new();
    found.retain(|(_, name, _)| names.insert(name.clone()));
    found
        .into_iter()
        .take(MAX_NAMED_VARIABLES)
        .map(|(.., quote)| quote)
        .collect()
}

fn in_dotenv_files(repository: &Repository, question: &Question) -> Vec<Quote> {
    let samples = repository.own_files(&question.subject, SAMPLE_FILES, MAX_FILES_OF_A_KIND);
    let samples = samples.into_iter();
    let mut texts: Vec<(String, String)> = samples.map(|file| (file.to_owned(), repository.read(file))).collect();

    texts.extend(dotenv_files(repository).take(MAX_FILES_OF_A_KIND - texts.len()));

    let mut quotes = Vec::new();
    for (file, text) in texts {
        let names = assigned_names(&text);
        if let Some((line, _)) = names.first() {
            quotes.push(Quote::new(&file, *line, &wrapped(names.iter().map(|(_, name)| *name))));
        }
    }
    quotes
}

/// The project's real `.env` files with their text, the shallowest first. The text holds secrets.
///
/// Every command may see their names and plain settings, through a stand-in, unless a `hidden` pattern covers them.
pub fn dotenv_files(repository: &Repository) -> impl Iterator<Item = (String, String)> {
    let view = &repository.env.view;
    let mut secret_paths: Vec<_> = repository.env.index.secret_paths.iter().collect();
    secret_paths.sort_by_key(|path| (path.components().count(), *path));
    secret_paths.into_iter().filter_map(|path| {
        let file = view.workspace.relative(path);
        let is_open = is_dotenv(path) && !path.is_symlink() && !view.secret_files.matches_hidden_pattern(file.as_ref());
        (is_open && standing(&file) == Standing::Own).then(|| (file, read_dotenv(path).unwrap_or_default()))
    })
}

/// The names that a `.env` file assigns, with their lines.
fn assigned_names(text: &str) -> Vec<(usize, &str)> {
    // Anything else may be a line of a key or of another value.
    let usual_name = Pattern::new("^[A-Z][A-Z0-9_]*$");
    let mut names = Vec::new();
    let lines = LineNumbers::new(text);
    for setting in line_settings(without_bom(text)) {
        if usual_name.is_in(setting.name) && !setting.value.starts_with('=') {
            names.push((lines.of(setting.name), setting.name));
        }
    }
    names
}

/// The files that read the most variables.
fn in_code(repository: &Repository, question: &Question) -> Vec<Quote> {
    let read = Pattern::new(READ);
    let read_all = Pattern::new(READ_ALL);
    let reach = Reach::Likely(&question.subject);
    let mut files = repository.search(
        &format!("{READ}|{READ_ALL}"),
        SOURCE_FILES,
        reach,
        |file, mut quotes| {
            quotes.retain(|quote| standing(file) == Standing::Own && !is_comment(&quote.text));
            if let Some(quote) = quotes.iter().find(|quote| read_all.is_in(&quote.text)) {
                return vec![(usize::MAX, quote.clone())];
            }
            let Some(first) = quotes.first() else {
                return Vec::new();
            };
            let names: IndexSet<&str> = quotes.iter().flat_map(|quote| read.groups(&quote.text)).collect();
            vec![(names.len(), Quote::new(file, first.line, &wrapped(names.into_iter())))]
        },
    );
    files.sort_by_cached_key(|(count, quote)| {
        let (_, is_unnamed, is_elsewhere, _) = repository.remoteness(&quote.file, &question.subject);
        (is_unnamed, is_elsewhere, Reverse(*count), quote.file.clone())
    });
    files
        .into_iter()
        .take(MAX_FILES_OF_A_KIND)
        .map(|(_, quote)| quote)
        .collect()
}

fn wrapped<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut lines: Vec<String> = Vec::new();
    let mut left_out = 0;
    for name in names {
        let is_full = lines.len() == MAX_LINES_PER_FILE;
        match lines.last_mut() {
            Some(line) if line.len() + name.len() < MAX_LINE_BYTES && left_out == 0 => *line += &format!(" {name}"),
            _ if is_full => left_out += 1,
            _ => lines.push(name.to_owned()),
        }
    }
    let more = if left_out > 0 {
        format!(" and {left_out} more")
    } else {
        String::new()
    };
    lines.join("\n") + &more
}
