//! Splits a recipe or a script into simple commands. It is a guess: nothing is expanded, and any text is accepted.

/// The words of each command on a line, with their quotes removed. A `$(…)` stays inside its word.
pub fn split(line: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    let mut brackets = 0usize;
    let mut characters = line.chars().peekable();
    while let Some(c) = characters.next() {
        match c {
            '(' if brackets > 0 || (word.ends_with('$') && quote != Some('\'')) => {
                brackets += 1;
                word.push(c);
            }
            _ if brackets > 0 => {
                brackets -= usize::from(c == ')');
                word.push(c);
            }
            _ if quote == Some(c) => quote = None,
            '\\' if quote != Some('\'') => word.extend(characters.next()),
            _ if quote.is_some() => word.push(c),
            '"' | '\'' => quote = Some(c),
            '#' if word.is_empty() => break,
            // Part of a redirection, as in `2>&1`.
            '&' if word.ends_with(['>', '<']) || characters.peek() == Some(&'>') => word.push(c),
            ';' | '&' | '|' | '(' | ')' | '`' => {
                words.push(std::mem::take(&mut word));
                commands.push(std::mem::take(&mut words));
            }
            _ if c.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    commands.push(words);
    for words in &mut commands {
        words.retain(|word| !word.is_empty());
        words.truncate(
            words
                .iter()
                .position(|word| is_redirection(word))
                .unwrap_or(words.len()),
        );
    }
    commands.retain(|words| !words.is_empty());
    commands
}

/// The lines, with each that ends in a backslash joined to the next.
pub fn lines(code: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut open = String::new();
    for line in code.lines().map(str::trim) {
        match line.strip_suffix('\\') {
            Some(start) if !line.starts_with('#') => open.extend([start.trim_end(), " "]),
            _ => lines.push(std::mem::take(&mut open) + line),
        }
    }
    lines.push(open);
    lines.retain(|line| !line.is_empty());
    lines
}

fn is_redirection(word: &str) -> bool {
    word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '&')
        .starts_with(['<', '>'])
}

/// Where `path` leads from `dir`. Both it and `dir` are relative to the workspace, which is `.`.
pub fn resolve(dir: &str, path: &str) -> String {
    if path.starts_with('/') {
        return path.to_owned();
    }
    let mut parts = Vec::new();
    for part in dir.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() {
        ".".to_owned()
    } else {
        parts.join("/")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_quoted_word_stays_whole_whatever_follows(word in "[a;&|()#$` é\"]{1,12}", noise in "[a;&|()#$`'\"\\\\ é>]{0,20}") {
            let commands = split(&format!("one '{word}' 2>&1 && \"$(two \"x\")/y\" z; {noise}"));
            prop_assert_eq!(&commands[0], &["one", &word]);
            prop_assert_eq!(&commands[1], &["$(two \"x\")/y", "z"]);
        }
    }
}
