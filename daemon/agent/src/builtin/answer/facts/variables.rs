//! Lists the environment variables that a project reads. It shows their names, and never their values.

use std::cmp::Reverse;

use devhelp_workspace::secrets::{is_dotenv, read_dotenv};
use indexmap::IndexSet;

use crate::builtin::answer::pattern::Pattern;
use crate::builtin::answer::place::SOURCE_FILES;
use crate::builtin::answer::question::Question;
use crate::builtin::answer::repository::{Quote, Repository, Standing, is_comment, name_of, standing};

const MAX_FILES_OF_A_KIND: usize = 3;
const MAX_LINES_PER_FILE: usize = 4;
const MAX_LINE_BYTES: usize = 110;

const VARIABLE_WORDS: &str = "env environment var variable envvar dotenv need require read load config configuration \
    available support list exist expect secret necessary fill setup start backend frontend server api come";
/// Code that reads a variable, in the common languages. The group is the name.
const READ: &str = r#"(?:(?i:getenv|environ(?:\.get)?|\benv(?:\.fetch|\.get|::var|::var_os|\.\w+)?|LookupEnv|get_env|fetch_env!?|GetEnvironmentVariable)[(\[] *["']|(?:process|meta)\.env\.)([A-Z][A-Z0-9_]+)"#;
/// Code that reads all of its settings from variables at once.
const READ_ALL: &str = r"\(BaseSettings\)|\bcreateEnv\(|\bos\.Environ\(\)|envconfig\.Process\(";

pub fn answer(repository: &Repository, question: &Question) -> Option<String> {
    let is_asked = question.has("env envs envvars dotenv")
        || (question.has("environment") && question.has("variables variable vars"));
    let is_about_python = question.has("virtual venv conda activate");
    if !is_asked
        || is_about_python
        || question.subject_without(VARIABLE_WORDS).len() > 1
        || question.identifier().is_some()
    {
        return None;
    }

    let mut quotes = in_dotenv_files(repository, question);
    quotes.extend(in_code(repository, question));
    (!quotes.is_empty()).then(|| repository.show(&quotes))
}

fn in_dotenv_files(repository: &Repository, question: &Question) -> Vec<Quote> {
    let is_sample = |file: &str| {
        let name = name_of(file);
        (is_dotenv(file.as_ref()) || name.starts_with("env.") && name.contains("ample") || name == ".flaskenv")
            && standing(file) == Standing::Own
    };
    let samples = repository
        .files(&question.subject, is_sample)
        .into_iter()
        .take(MAX_FILES_OF_A_KIND);
    let mut texts: Vec<(String, String)> = samples.map(|file| (file.to_owned(), repository.read(file))).collect();

    // Every command may see the names in a `.env` file, through its stand-in, unless a `hidden` pattern covers it.
    let view = &repository.env.view;
    let mut secret_paths: Vec<_> = repository.env.index.secret_paths.iter().collect();
    secret_paths.sort_by_key(|path| (path.components().count(), *path));
    for path in secret_paths {
        let file = view.workspace.relative(path);
        let is_open = is_dotenv(path) && !path.is_symlink() && !view.secret_files.matches_hidden_pattern(file.as_ref());
        if is_open && texts.len() < MAX_FILES_OF_A_KIND && standing(&file) == Standing::Own {
            texts.push((file, read_dotenv(path).unwrap_or_default()));
        }
    }

    let mut quotes = Vec::new();
    for (file, text) in texts {
        let names = assigned_names(&text);
        if let Some((line, _)) = names.first() {
            quotes.push(Quote::new(&file, *line, &wrapped(names.iter().map(|(_, name)| *name))));
        }
    }
    quotes
}

/// The names that a `.env` file assigns, with their lines.
fn assigned_names(text: &str) -> Vec<(usize, &str)> {
    let assignment = Pattern::new(r"^\s*(?:export\s+)?([A-Z][A-Z0-9_]*)\s*=(?:[^=]|$)");
    let mut names = Vec::new();
    // A line inside a quoted value is part of that value, however it looks.
    let mut open_quote = None;
    for (line, number) in devhelp_proto::text::without_bom(text).lines().zip(1..) {
        if let Some(quote) = open_quote {
            if line.trim_end().ends_with(quote) {
                open_quote = None;
            }
            continue;
        }
        names.extend(assignment.group(line).map(|name| (number, name)));
        if let Some((_, value)) = line.split_once('=').filter(|_| !line.trim_start().starts_with('#')) {
            let mut characters = value.trim_start().chars();
            open_quote = characters
                .next()
                .filter(|first| "\"'`".contains(*first) && !characters.as_str().contains(*first));
        }
    }
    names
}

/// The files that read the most variables.
fn in_code(repository: &Repository, question: &Question) -> Vec<Quote> {
    let read = Pattern::new(READ);
    let read_all = Pattern::new(READ_ALL);
    let mut files = repository.search(&format!("{READ}|{READ_ALL}"), Some(SOURCE_FILES), |file, mut quotes| {
        quotes.retain(|quote| standing(file) == Standing::Own && !is_comment(&quote.text));
        if let Some(quote) = quotes.iter().find(|quote| read_all.is_in(&quote.text)) {
            return vec![(usize::MAX, quote.clone())];
        }
        let Some(first) = quotes.first() else {
            return Vec::new();
        };
        let names: IndexSet<&str> = quotes.iter().flat_map(|quote| read.groups(&quote.text)).collect();
        vec![(names.len(), Quote::new(file, first.line, &wrapped(names.into_iter())))]
    });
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
