//! The tokens and statements of a justfile.

use crate::tasks::Param;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    Quoted(&'a str),
    Symbol(char),
}

/// The first line of a recipe.
pub struct Signature<'a> {
    pub name: &'a str,
    pub params: Vec<Param>,
    pub dependencies: Vec<String>,
}

/// The tokens of the first statement, and the text after it. A statement goes on over lines inside quotes and brackets.
pub fn next_statement(text: &str) -> (Vec<Token<'_>>, &str) {
    let mut tokens = Vec::new();
    let mut rest = text;
    let mut depth = 0usize;
    while let Some(c) = rest.chars().next() {
        let length = match c {
            '\n' if depth == 0 => return (tokens, &rest[1..]),
            '\\' if rest[1..].starts_with('\n') => 2,
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' | '`' => {
                let (content, length) = quoted_string(rest, c);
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
                match c {
                    '(' | '[' | '{' => depth += 1,
                    ')' | ']' | '}' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                tokens.push(Token::Symbol(c));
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

/// The content of the string at the start of `text`, and the string's length with its quotes.
fn quoted_string(text: &str, quote: char) -> (&str, usize) {
    let is_triple_quoted = text.as_bytes().starts_with(&[quote as u8; 3]);
    let (delimiter, inner) = text.split_at(if is_triple_quoted { 3 } else { 1 });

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

/// The name that `[export] NAME := VALUE` defines, and the words in its value.
pub fn assignment<'a>(statement: &[Token<'a>]) -> Option<(&'a str, Vec<String>)> {
    let tokens = statement.strip_prefix(&[Token::Word("export")]).unwrap_or(statement);
    let [Token::Word(name), Token::Symbol(':'), Token::Symbol('='), value @ ..] = tokens else {
        return None;
    };
    Some((name, words_among(value)))
}

/// The words inside each `{{ … }}` of a recipe's body, and after each `$`, by which it reads an exported variable.
pub fn interpolated_words(body: &str) -> impl Iterator<Item = &str> {
    let interpolations = body.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
    let exported = body.split('$').skip(1).filter_map(|rest| {
        let mut words = rest
            .trim_start_matches('{')
            .split(|c| !is_word_character(c) || c == '-');
        words.next()
    });
    interpolations
        .flat_map(|expression| expression.split(|c| !is_word_character(c)))
        .chain(exported)
}

fn words_among(tokens: &[Token]) -> Vec<String> {
    let mut words = Vec::new();
    for token in tokens {
        if let Token::Word(word) = token {
            words.push(word.to_string());
        }
    }
    words
}

/// Returns `None` for a statement that starts no recipe: a setting, an assignment or an alias.
pub fn signature<'a>(statement: &[Token<'a>]) -> Option<Signature<'a>> {
    let tokens = statement.strip_prefix(&[Token::Symbol('@')]).unwrap_or(statement);
    let colon = tokens.iter().position(|token| *token == Token::Symbol(':'))?;
    let [Token::Word(name), params @ ..] = &tokens[..colon] else {
        return None;
    };
    let after_colon = &tokens[colon + 1..];
    if after_colon.first() == Some(&Token::Symbol('=')) {
        return None;
    }

    Some(Signature {
        name,
        params: parameters(params),
        dependencies: words_among(after_colon),
    })
}

fn parameters(tokens: &[Token]) -> Vec<Param> {
    let mut params: Vec<Param> = Vec::new();
    // Words inside parentheses belong to the expression of a default.
    let mut depth = 0;
    let mut previous = None;
    for &token in tokens {
        if depth == 0 {
            if previous == Some(Token::Symbol('='))
                && let Some(param) = params.last_mut()
            {
                param.default = Some(default_value(token));
            } else if let Token::Word(name) = token {
                let accepts_no_value = previous == Some(Token::Symbol('*'));
                params.push(Param {
                    name: name.to_owned(),
                    default: accepts_no_value.then(String::new),
                    ..Param::default()
                });
            }
        }

        match token {
            Token::Symbol('(') => depth += 1,
            Token::Symbol(')') => depth -= 1,
            _ => {}
        }
        // `*$name` is `*name`, exported.
        if token != Token::Symbol('$') {
            previous = Some(token);
        }
    }
    params
}

/// A default that is an expression is not evaluated. It only makes its parameter optional.
fn default_value(token: Token) -> String {
    match token {
        Token::Quoted(text) => text.to_owned(),
        _ => String::new(),
    }
}

/// The indented lines at the start of `text`, trimmed, and the text after them.
pub fn recipe_body(text: &str) -> (String, &str) {
    let indented = text
        .split_inclusive('\n')
        .take_while(|line| line.starts_with([' ', '\t', '\n']));
    let (block, rest) = text.split_at(indented.map(str::len).sum());

    let mut body = String::new();
    for line in block.lines().map(str::trim).filter(|line| !line.is_empty()) {
        body += line;
        body.push('\n');
    }
    (body, rest)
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
            let (tokens, rest) = next_statement(&text);
            prop_assert!(rest.len() < text.len());
            signature(&tokens);
        }

        #[test]
        fn a_string_never_starts_a_recipe(content in "[a:= \n#()]{0,20}") {
            let text = format!("x := '''{content}'''\nbuild mode='{content}' *rest: dep\n");
            let (assignment, rest) = next_statement(&text);
            prop_assert!(signature(&assignment).is_none());
            let Signature { name, params, dependencies } = signature(&next_statement(rest).0).unwrap();
            prop_assert_eq!((name, params.len(), dependencies), ("build", 2, vec!["dep".to_owned()]));
            prop_assert_eq!(params[0].default.as_ref(), Some(&content));
        }
    }
}
