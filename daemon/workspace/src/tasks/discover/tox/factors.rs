//! Expands the lists and ranges in the names of tox's environments.

// Factors multiply, so a short list can stand for very many names. No real project comes near these limits.
const MAX_NAME_BYTES: usize = 1000;
pub const MAX_NAMES_PER_LIST: usize = 128;
/// The minor versions of Python at which an open range starts and ends, as of tox 4.71.
const PYTHON_MINORS: (u64, u64) = (11, 15);

/// Expands a list such as `py{311,312}-a, lint` into its names. Expansion stops soon after there are too many.
pub fn expand_factors(list: &str) -> Vec<String> {
    let mut names = Vec::new();
    // The alternatives for the item of the list that is being read.
    let mut partial = vec![String::new()];
    let mut rest = list;
    while let Some(c) = rest.chars().next() {
        let is_too_long = partial.first().is_some_and(|name| name.len() >= MAX_NAME_BYTES);
        if is_too_long || names.len() > MAX_NAMES_PER_LIST {
            break;
        }
        rest = &rest[c.len_utf8()..];

        if c == '{'
            && let Some(end) = rest[..rest.floor_char_boundary(MAX_NAME_BYTES)].find('}')
        {
            partial = with_each_choice(&partial, &rest[..end]);
            rest = &rest[end + 1..];
        } else if c == ',' || c == '\n' {
            names.extend(partial.into_iter().filter(|name| !name.is_empty()));
            partial = vec![String::new()];
        } else if c == '#' {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        } else if !c.is_whitespace() {
            for name in &mut partial {
                name.push(c);
            }
        }
    }
    names.extend(partial.into_iter().filter(|name| !name.is_empty()));
    names
}

/// Each prefix followed by each of the `choices`, which commas separate.
fn with_each_choice(prefixes: &[String], choices: &str) -> Vec<String> {
    let mut names = Vec::new();
    for prefix in prefixes {
        for choice in choices.split(',').flat_map(expand_range) {
            names.push(format!("{prefix}{choice}"));
            if names.len() > MAX_NAMES_PER_LIST {
                return names;
            }
        }
    }
    names
}

/// Each number of a range such as `10-13` or `13-`. Any other factor stands for itself.
fn expand_range(factor: &str) -> Vec<String> {
    let factor = factor.trim();
    let is_bound = |text: &str| text.is_empty() || text.parse::<u32>().is_ok();
    match factor.split_once('-') {
        Some((first, last)) if factor != "-" && is_bound(first) && is_bound(last) => {
            let numbers = number_range(first.parse().ok(), last.parse().ok());
            numbers.iter().map(u64::to_string).collect()
        }
        _ => vec![factor.to_owned()],
    }
}

/// The numbers from `start` to `stop`, up to just past the limit. A missing bound is a version of Python.
pub fn number_range(start: Option<u64>, stop: Option<u64>) -> Vec<u64> {
    // In `py{313-}`, the bound includes the major version.
    let has_major = start.or(stop).is_some_and(|bound| (300..400).contains(&bound));
    let offset = if has_major { 300 } else { 0 };
    let (oldest, newest) = PYTHON_MINORS;
    let (first, last) = match (start, stop) {
        (Some(start), Some(stop)) if start > stop => {
            return (stop..=start).rev().take(MAX_NAMES_PER_LIST + 1).collect();
        }
        (None, None) => return Vec::new(),
        _ => (start.unwrap_or(oldest + offset), stop.unwrap_or(newest + offset)),
    };
    (first..=last).take(MAX_NAMES_PER_LIST + 1).collect()
}
