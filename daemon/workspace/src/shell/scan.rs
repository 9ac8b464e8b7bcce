//! Cuts text at the shell's punctuation with no regard for quotes or comments.
//!
//! This finds what [`parse`](super::parse) rightly passes over: a command inside `sh -c "…"`, or a script's path in a
//! Python string. Stored trust hashes depend on these results, so what each function returns must not change.

/// The pieces of `text` between whitespace and the characters of `separators`. None of them is empty.
pub fn fragments<'a>(text: &'a str, separators: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(|c: char| c.is_whitespace() || separators.contains(c))
        .filter(|fragment| !fragment.is_empty())
}

/// The pieces of `text` between `;`, `&` and `|`.
pub fn commands(text: &str) -> impl Iterator<Item = &str> {
    text.split([';', '&', '|'])
}

/// Like [`commands`], but a subshell or a substitution starts a piece too.
pub fn commands_with_nested(text: &str) -> impl Iterator<Item = &str> {
    commands(text).flat_map(|command| command.split(['(', '`']))
}

/// The text between each pair of quotes. Either kind of quote closes the other.
pub fn quoted_strings(text: &str) -> impl Iterator<Item = &str> {
    text.split(['"', '\'']).skip(1).step_by(2)
}

/// For each line of a recipe, all the words after the first one for which `is_program` holds.
pub fn words_after(recipe: &str, is_program: fn(&str) -> bool) -> impl Iterator<Item = &str> {
    recipe.lines().flat_map(move |line| {
        line.split_whitespace()
            .map(|word| word.trim_matches(['@', '+', ';']))
            .skip_while(move |word| !is_program(word))
            .skip(1)
    })
}
