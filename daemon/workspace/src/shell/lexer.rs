//! The tokens of shell text. The lexer knows nothing of quoting: inside quotes, the parser takes tokens as plain text.

use logos::Logos;

use super::Operator;

/// No pattern repeats, so a word is a token for each character. In an unoptimised build, the code that `logos`
/// generates recurses on repetition, and a long word would overflow the stack.
#[derive(Logos, Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token {
    #[regex(r#"[^ \t\r\n'"\\#$;&|()`<>]"#)]
    #[token("$")]
    // Make's variable for the first prerequisite is not a redirection.
    #[token("$<")]
    Text,

    #[regex(r"[ \t\r]")]
    Blank,

    #[token("'")]
    SingleQuote,

    #[token("\"")]
    DoubleQuote,

    #[token("\\")]
    Backslash,

    #[token("#")]
    Hash,

    #[token("$(")]
    SubstitutionStart,

    #[regex(r"<|>|>>|<>|<&|>&|>\||&>|&>>|<<|<<-|<<<")]
    Redirection,

    #[regex(r"[;\n]", |_| Operator::Sequence)]
    #[token("&&", |_| Operator::And)]
    #[token("||", |_| Operator::Or)]
    #[token("|", |_| Operator::Pipe)]
    #[token("&", |_| Operator::Background)]
    #[regex(r"[()`]", |_| Operator::Subshell)]
    Operator(Operator),
}
