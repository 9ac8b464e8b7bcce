//! The id of an undo step, as it is typed.

#[derive(Debug)]
pub struct NotAStep;

impl std::fmt::Display for NotAStep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("it is no step's id. `devhelp undo --list` shows them")
    }
}

impl std::error::Error for NotAStep {}

/// Strict, so that `devhelp undo that` is still offered as a prompt.
pub fn parse(word: &str) -> Result<String, NotAStep> {
    if word.len() == 10
        && word
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    {
        Ok(word.to_owned())
    } else {
        Err(NotAStep)
    }
}
