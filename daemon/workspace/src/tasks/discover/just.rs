//! Recipes of a justfile, with their parameters, attributes, imports and modules.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::source::{Source, called_in, comment_text};
use super::{Runner, Task, keep_one_of_each};
use crate::tasks::Param;

pub const RUNNER: Runner = Runner {
    claims: |_, name| name.strip_prefix('.').unwrap_or(name).eq_ignore_ascii_case("justfile"),
    read,
};

#[derive(Debug, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Quoted(&'a str),
    Sign(char),
}

/// A justfile or a module, with what it imports.
struct Reader<'a, 'w> {
    justfile: &'a Source<'w>,
    /// The files through which this module is reached.
    outer: &'a [&'a str],
    /// Of two files with a recipe of one name, just takes the one fewer imports away, and then the one read later.
    precedence: HashMap<String, (Reverse<usize>, usize)>,
    /// By the name of their recipe.
    aliases: HashMap<String, Vec<String>>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    read_module(source, source, &[])
}

fn read_module(justfile: &Source, source: &Source, outer: &[&str]) -> Result<Vec<Task>, String> {
    let mut reader = Reader {
        justfile,
        outer,
        precedence: HashMap::new(),
        aliases: HashMap::new(),
    };
    let recipes = read_file(&mut reader, source, 0)?;
    let precedence = |task: &Task| reader.precedence.get(&task.file);
    let mut recipes = keep_one_of_each(recipes, |later, earlier| precedence(later) >= precedence(earlier));
    for recipe in &mut recipes {
        recipe
            .aliases
            .extend(reader.aliases.remove(&recipe.name).unwrap_or_default());
    }
    Ok(recipes)
}

fn read_file(reader: &mut Reader, source: &Source, depth: usize) -> Result<Vec<Task>, String> {
    if reader.precedence.contains_key(&source.file) || reader.outer.contains(&&*source.file) {
        return Ok(Vec::new());
    }
    reader
        .precedence
        .insert(source.file.clone(), (Reverse(depth), reader.precedence.len()));
    let justfile = reader.justfile;
    let text = source.text()?;
    let mut tasks = Vec::new();
    // Each with the number of recipes before it.
    let mut imports = Vec::new();
    let (mut rest, mut line) = (text.as_str(), 1);
    let (mut comment, mut attributes, mut aliases) = (None, Vec::new(), Vec::new());
    while !rest.is_empty() {
        let (tokens, mut after) = statement(rest);
        // A comment belongs to the next statement, whatever that is.
        let described = comment.take_if(|_| !matches!(tokens[..], [] | [Token::Sign('['), ..]));
        match &tokens[..] {
            [] => {
                comment = rest
                    .strip_prefix('#')
                    .filter(|text| !text.starts_with('!'))
                    .and_then(|text| comment_text(text.lines().next()?))
            }
            [Token::Sign('['), ..] => attributes.extend(tokens),
            [Token::Word("import"), .., Token::Quoted(path)] if !tokens.contains(&Token::Sign(':')) => {
                imports.extend(source.beside(path).map(|imported| (tasks.len(), imported)));
            }
            [Token::Word("mod"), rest @ ..] if !tokens.contains(&Token::Sign(':')) => {
                let is_private = std::mem::take(&mut attributes).contains(&Token::Word("private"));
                tasks.extend(module(reader, source, rest).into_iter().map(|task| Task {
                    private: task.private || is_private,
                    ..task
                }));
            }
            [
                Token::Word("alias"),
                Token::Word(alias),
                Token::Sign(':'),
                Token::Sign('='),
                Token::Word(recipe),
            ] => {
                attributes.clear();
                aliases.push((*alias, *recipe));
            }
            _ => {
                let attributes = std::mem::take(&mut attributes);
                if let Some((name, params, calls)) = signature(&tokens) {
                    let body;
                    (body, after) = indented_block(after);
                    let has = |attribute| attributes.contains(&Token::Word(attribute));
                    let task = Task {
                        description: doc_attribute(&attributes).or(described),
                        file: source.file.clone(),
                        confirms: has("confirm"),
                        private: has("private") || name.starts_with('_'),
                        params,
                        calls: calls.into_iter().chain(called_in(&body, is_just)).collect(),
                        body,
                        ..justfile.task("just", &["just"], name, line)
                    };
                    tasks.extend(is_for_this_system(&attributes).then_some(task));
                }
            }
        }
        line += rest[..rest.len() - after.len()].matches('\n').count();
        rest = after;
    }
    // just reads a file's last import first. The recipes are still listed where their import stands.
    let mut parts = Vec::new();
    for (position, imported) in imports.into_iter().rev() {
        parts.push(tasks.split_off(position));
        parts.push(imported.absorb(|| read_file(reader, &imported, depth + 1)));
    }
    tasks.extend(parts.into_iter().rev().flatten());
    for (alias, recipe) in aliases {
        reader
            .aliases
            .entry(recipe.to_owned())
            .or_default()
            .push(alias.to_owned());
    }
    Ok(tasks)
}

/// The recipes of `mod NAME [PATH]`, as `NAME::RECIPE`.
fn module(reader: &Reader, source: &Source, statement: &[Token]) -> Vec<Task> {
    let (name, place) = match statement.strip_prefix(&[Token::Sign('?')]).unwrap_or(statement) {
        [Token::Word(name), .., Token::Quoted(path)] => (name, path),
        [Token::Word(name)] => (name, name),
        _ => return Vec::new(),
    };
    let endings = ["", ".just", "/mod.just", "/justfile", "/Justfile", "/.justfile"];
    let Some(file) = endings
        .iter()
        .find_map(|ending| source.beside(&format!("{place}{ending}")))
    else {
        return Vec::new();
    };
    let outer = [reader.outer, &[&source.file]].concat();
    let recipes = file.absorb(|| read_module(reader.justfile, &file, &outer));
    let qualified = |recipe: &String| format!("{name}::{recipe}");
    let qualify = |task: Task| {
        let (name, calls, aliases) = (
            qualified(&task.name),
            task.calls.iter().map(qualified).collect(),
            task.aliases.iter().map(qualified).collect(),
        );
        Task {
            argv: vec!["just".to_owned(), name.clone()],
            name,
            calls,
            aliases,
            ..task
        }
    };
    recipes.into_iter().map(qualify).collect()
}

/// The tokens of one statement, which runs on over line ends inside quotes and brackets, and the text after it.
fn statement(text: &str) -> (Vec<Token<'_>>, &str) {
    let (mut tokens, mut rest, mut depth) = (Vec::new(), text, 0usize);
    while let Some(c) = rest.chars().next() {
        let length = match c {
            '\n' if depth == 0 => return (tokens, &rest[1..]),
            '\\' if rest[1..].starts_with('\n') => 2,
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' | '`' => {
                let (content, length) = quoted(rest, c);
                tokens.push(Token::Quoted(content));
                length
            }
            _ if c.is_whitespace() => c.len_utf8(),
            _ if is_word_character(c) => {
                let length = rest.find(|c| !is_word_character(c)).unwrap_or(rest.len());
                tokens.push(Token::Word(&rest[..length]));
                length
            }
            _ => {
                depth = (depth + usize::from("([{".contains(c))).saturating_sub(usize::from(")]}".contains(c)));
                tokens.push(Token::Sign(c));
                c.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    (tokens, rest)
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// The content of the string at the start of `text`, and its length with its quotes.
fn quoted(text: &str, quote: char) -> (&str, usize) {
    let delimiter = &text[..if text.as_bytes().starts_with(&[quote as u8; 3]) {
        3
    } else {
        1
    }];
    let inner = &text[delimiter.len()..];
    let mut characters = inner.char_indices();
    while let Some((offset, c)) = characters.next() {
        if inner[offset..].starts_with(delimiter) {
            return (&inner[..offset], offset + 2 * delimiter.len());
        }
        if c == '\\' && quote == '"' {
            characters.next();
        }
    }
    (inner, text.len())
}

/// A recipe's name, parameters and dependencies; `None` for a setting, an assignment or an alias.
fn signature<'a>(tokens: &[Token<'a>]) -> Option<(&'a str, Vec<Param>, Vec<String>)> {
    let tokens = tokens.strip_prefix(&[Token::Sign('@')]).unwrap_or(tokens);
    let colon = tokens.iter().position(|token| *token == Token::Sign(':'))?;
    let ([Token::Word(name), params @ ..], dependencies) = (&tokens[..colon], &tokens[colon + 1..]) else {
        return None;
    };
    if dependencies.first() == Some(&Token::Sign('=')) {
        return None;
    }
    let words = dependencies.iter().filter_map(|token| {
        if let Token::Word(word) = token {
            Some(word.to_string())
        } else {
            None
        }
    });
    Some((name, parameters(params), words.collect()))
}

fn parameters(tokens: &[Token]) -> Vec<Param> {
    let mut params: Vec<Param> = Vec::new();
    let (mut depth, mut previous) = (0, &Token::Sign(' '));
    for token in tokens {
        match (previous, token, params.last_mut()) {
            (Token::Sign('='), value, Some(param)) if depth == 0 => {
                param.default = Some(if let Token::Quoted(text) = value {
                    text.to_string()
                } else {
                    String::new()
                });
            }
            (_, Token::Word(name), _) if depth == 0 => {
                let default = (*previous == Token::Sign('*')).then(String::new);
                params.push(Param {
                    name: name.to_string(),
                    default,
                    ..Param::default()
                });
            }
            _ => {}
        }
        depth += i32::from(*token == Token::Sign('(')) - i32::from(*token == Token::Sign(')'));
        previous = if *token == Token::Sign('$') { previous } else { token };
    }
    params
}

fn doc_attribute(attributes: &[Token]) -> Option<String> {
    attributes.windows(3).find_map(|tokens| match tokens {
        [Token::Word("doc"), Token::Sign('(' | ':'), Token::Quoted(text)] => Some(text.trim().to_owned()),
        _ => None,
    })
}

fn indented_block(text: &str) -> (String, &str) {
    let lines = text
        .split_inclusive('\n')
        .take_while(|line| line.starts_with([' ', '\t', '\n']));
    let (block, rest) = text.split_at(lines.map(str::len).sum());
    (
        block
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .flat_map(|line| [line, "\n"])
            .collect(),
        rest,
    )
}

fn is_just(word: &str) -> bool {
    word == "just" || word.contains("just_executable")
}

fn is_for_this_system(attributes: &[Token]) -> bool {
    let has = |system: &&str| attributes.contains(&Token::Word(system));
    let systems = [
        "linux",
        "macos",
        "unix",
        "windows",
        "android",
        "dragonfly",
        "freebsd",
        "netbsd",
        "openbsd",
    ];
    !systems.iter().any(has) || [std::env::consts::OS, "unix"].iter().any(has)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_is_consumed(text in "[a:=é \n\t\\\\#\"'`()\\[\\]@*$]{1,40}") {
            let (tokens, rest) = statement(&text);
            prop_assert!(rest.len() < text.len());
            signature(&tokens);
        }

        #[test]
        fn a_string_never_starts_a_recipe(content in "[a:= \n#()]{0,20}") {
            let text = format!("x := '''{content}'''\nbuild mode='{content}' *rest: dep\n");
            let (assignment, rest) = statement(&text);
            prop_assert!(signature(&assignment).is_none());
            let (name, params, calls) = signature(&statement(rest).0).unwrap();
            prop_assert_eq!((name, params.len(), calls), ("build", 2, vec!["dep".to_owned()]));
            prop_assert_eq!(params[0].default.as_ref(), Some(&content));
        }
    }
}
