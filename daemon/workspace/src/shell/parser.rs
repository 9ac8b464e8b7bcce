//! Groups tokens into words and simple commands.

use logos::{Lexer, Logos};

use super::lexer::Token;
use super::{Command, Operator, Redirection, Script};

/// Reads any text as shell. An unclosed quote or `$(` runs to the end of the text.
pub fn parse(text: &str) -> Script<'_> {
    let mut parser = Parser {
        lexer: Token::lexer(text),
        script: Script {
            commands: Vec::new(),
            is_simple_list: true,
        },
        command: Command::default(),
        word: None,
    };
    while let Some(token) = parser.next_token() {
        parser.read_unquoted(token);
    }
    parser.end_command(Operator::Sequence);
    parser.script
}

struct Parser<'a> {
    lexer: Lexer<'a, Token>,
    script: Script<'a>,
    /// The command that is being read.
    command: Command<'a>,
    /// The word that is being read. It is `None` between words, and empty after `""`.
    word: Option<Word>,
}

#[derive(Default)]
struct Word {
    text: String,
    has_quotes: bool,
}

impl<'a> Parser<'a> {
    fn next_token(&mut self) -> Option<Token> {
        Some(self.lexer.next()?.unwrap_or(Token::Text))
    }

    fn read_unquoted(&mut self, token: Token) {
        match token {
            Token::Hash if self.word.is_none() => {
                self.take_until('\n');
            }
            Token::Text | Token::Hash => self.append(self.lexer.slice()),
            Token::Blank => self.end_word(),
            Token::Backslash => self.read_escaped_char(),
            Token::SingleQuote => self.read_single_quoted(),
            Token::DoubleQuote => self.read_double_quoted(),
            Token::SubstitutionStart => {
                self.script.is_simple_list = false;
                self.read_substitution();
            }
            Token::Redirection => self.start_redirection(),
            Token::Operator(operator) => self.end_command(operator),
        }
    }

    fn read_escaped_char(&mut self) {
        let escaped = self.take_char();
        // A backslash before a newline joins the two lines.
        if !escaped.is_empty() && escaped != "\n" {
            self.append(escaped);
        }
    }

    fn read_single_quoted(&mut self) {
        self.word.get_or_insert_default().has_quotes = true;
        let content = self.take_until('\'');
        self.append(content);

        let closing_quote = self.take_char();
        if closing_quote.is_empty() {
            self.script.is_simple_list = false;
        }
    }

    fn read_double_quoted(&mut self) {
        self.word.get_or_insert_default().has_quotes = true;
        while let Some(token) = self.next_token() {
            match token {
                Token::DoubleQuote => return,
                Token::SubstitutionStart => self.read_substitution(),
                Token::Backslash if self.lexer.remainder().starts_with(['$', '`', '"', '\\', '\n']) => {
                    self.read_escaped_char();
                }
                _ => self.append(self.lexer.slice()),
            }
        }
        self.script.is_simple_list = false;
    }

    /// Reads from after a `$(` to its `)`. Quotes in between are ignored, as they are in a call of a Make function.
    fn read_substitution(&mut self) {
        let rest = self.lexer.remainder();
        let content = &rest[..closing_parenthesis(rest).unwrap_or(rest.len())];
        self.lexer.bump(content.len());
        let closing = self.take_char();

        self.append("$(");
        self.append(content);
        self.append(closing);
        self.command.substitutions.push(content);
    }

    fn start_redirection(&mut self) {
        let operator = self.lexer.slice();
        if operator == "<<" || operator == "<<-" {
            self.script.is_simple_list = false;
        }

        let follows_descriptor = self.word.as_ref().is_some_and(Word::is_file_descriptor);
        if follows_descriptor && !operator.starts_with('&') && !self.expects_target() {
            self.word = None;
        }

        self.end_word();
        self.command.redirections.push(Redirection { operator, target: None });
    }

    fn expects_target(&self) -> bool {
        self.command
            .redirections
            .last()
            .is_some_and(|last| last.target.is_none())
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else {
            return;
        };
        match self.command.redirections.last_mut() {
            Some(redirection) if redirection.target.is_none() => redirection.target = Some(word.text),
            _ => self.command.words.push(word.text),
        }
    }

    fn end_command(&mut self, terminator: Operator) {
        if terminator == Operator::Subshell {
            self.script.is_simple_list = false;
        }
        self.end_word();
        let command = std::mem::take(&mut self.command);
        if !command.words.is_empty() || !command.redirections.is_empty() {
            self.script.commands.push(Command { terminator, ..command });
        }
    }

    fn append(&mut self, text: &str) {
        self.word.get_or_insert_default().text.push_str(text);
    }

    /// Consumes the text before the next `end`, or all of it if there is none.
    fn take_until(&mut self, end: char) -> &'a str {
        let rest = self.lexer.remainder();
        let taken = &rest[..rest.find(end).unwrap_or(rest.len())];
        self.lexer.bump(taken.len());
        taken
    }

    /// Consumes one character. The result is empty at the end of the text.
    fn take_char(&mut self) -> &'a str {
        let rest = self.lexer.remainder();
        let taken = &rest[..rest.ceil_char_boundary(1)];
        self.lexer.bump(taken.len());
        taken
    }
}

impl Word {
    fn is_file_descriptor(&self) -> bool {
        !self.has_quotes && self.text.bytes().all(|byte| byte.is_ascii_digit())
    }
}

/// The offset of the `)` that closes a parenthesis which was opened just before `text`.
fn closing_parenthesis(text: &str) -> Option<usize> {
    let mut depth = 0usize;
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'(' => depth += 1,
            b')' if depth == 0 => return Some(offset),
            b')' => depth -= 1,
            _ => {}
        }
    }
    None
}
