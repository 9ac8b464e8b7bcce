//! Reads shell text without running or expanding it. There are two readings:
//!
//! - [`parse`] follows the shell's quoting and returns simple commands. Use it to learn what a script runs.
//! - [`scan`] ignores quoting and comments. Use it to find everything that a text may mention, when a miss is worse
//!   than a false match, or when the text may not be shell at all.
//!
//! A repository's text is untrusted, so both accept any input, take linear time and do not recurse. That is why the
//! parser is built on a `logos` lexer: the tokeniser of `brush-parser` 0.4 overflows the stack on 300 nested `$(`, and
//! allocates without end on `<<"";$[`.

mod lexer;
mod parser;
pub mod scan;
#[cfg(test)]
mod tests;

pub use parser::parse;

/// The simple commands of a text, in order. Keywords such as `if` and `do` are ordinary words.
#[derive(Debug, PartialEq, Eq)]
pub struct Script<'a> {
    pub commands: Vec<Command<'a>>,
    /// Whether the text is only commands and the operators between them. It is false with parentheses, backticks or
    /// `$(…)` outside quotes, with a here-document (whose lines are read as commands), and with an unclosed quote.
    pub is_simple_list: bool,
}

/// A simple command. It has at least one word or redirection.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Command<'a> {
    /// The assignments, the program and its arguments, with their quotes removed. Variables and `$(…)` stay as written.
    pub words: Vec<String>,
    pub redirections: Vec<Redirection<'a>>,
    /// The text inside each outermost `$(…)`. To read it, pass it to [`parse`], and limit how deep you go.
    pub substitutions: Vec<&'a str>,
    /// The operator that follows the command.
    pub terminator: Operator,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Redirection<'a> {
    /// The operator without its file descriptor, such as the `>&` of `2>&1`.
    pub operator: &'a str,
    /// The word after the operator, if there is one.
    pub target: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Operator {
    /// `;`, a newline or the end of the text.
    #[default]
    Sequence,
    /// `&&`
    And,
    /// `||`
    Or,
    /// `|`
    Pipe,
    /// `&`
    Background,
    /// A parenthesis or a backtick. The commands inside follow in the same list.
    Subshell,
}

/// The lines of `code` that are not blank, trimmed, with each line that ends in a backslash joined to the next.
///
/// Parsing these one by one keeps a stray quote, as in a here-document's prose, from swallowing the lines after it.
pub fn logical_lines(code: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut current = String::new();
    for line in code.lines().map(str::trim) {
        match line.strip_suffix('\\') {
            Some(continued) if !line.starts_with('#') => {
                current += continued.trim_end();
                current.push(' ');
            }
            _ => {
                current += line;
                lines.push(std::mem::take(&mut current));
            }
        }
    }
    lines.push(current);
    lines.retain(|line| !line.is_empty());
    lines
}

/// Removes the `@`, `-` and `+` that Make and just allow at the start of a recipe's line.
pub fn strip_recipe_prefix(line: &str) -> &str {
    line.trim_start_matches(['@', '-', '+'])
}
