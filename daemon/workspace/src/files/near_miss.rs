//! Tells a model what differs, when the text that it wants to replace is almost in the file.

use std::collections::HashMap;

use crate::secrets::Masker;

/// A line that occurs more often, such as a closing brace, says little about the place.
const MAX_OCCURRENCES: usize = 50;
const MAX_LINES_COMPARED_BY_LETTERS: usize = 20_000;
const MIN_SIMILARITY: f64 = 0.75;
const MAX_LINE_BYTES: usize = 300;
const MAX_SHOWN_LINES: usize = 30;

/// `None` if nothing in `content` is like `old`.
pub fn describe(content: &str, old: &str, masker: &Masker) -> Option<String> {
    masker.learn_private_keys(content.as_bytes());
    let lines: Vec<&str> = content.lines().collect();
    let wanted: Vec<&str> = old.trim_matches('\n').lines().collect();
    let start = place_by_lines(&lines, &wanted).or_else(|| place_by_letters(&lines, &wanted))?;
    let found = &lines[start..lines.len().min(start + wanted.len())];

    // `old` may begin and end in the middle of a line.
    let agrees = |index: usize| match found.get(index) {
        None => false,
        Some(line) if wanted.len() == 1 => line.contains(wanted[0]),
        Some(line) if index == 0 => line.ends_with(wanted[0]),
        Some(line) if index == wanted.len() - 1 => line.starts_with(wanted[index]),
        Some(line) => *line == wanted[index],
    };
    let shown = |line: &str| {
        let masked = masker.mask(line);
        masked[..masked.floor_char_boundary(MAX_LINE_BYTES)].to_owned()
    };
    let difference = match (0..wanted.len()).find(|index| !agrees(*index)) {
        Some(index) if index < found.len() => format!(
            "line {} is {:?}, and `old` has {:?}",
            start + index + 1,
            shown(found[index]),
            shown(wanted[index])
        ),
        Some(_) => "the file ends before `old` does".to_owned(),
        None => "`old` begins or ends with a line break that is not there".to_owned(),
    };

    let mut message = format!("`old` nearly matches, but {difference}.\nThe file has:");
    for (line, number) in found.iter().take(MAX_SHOWN_LINES).zip(start + 1..) {
        message += &format!("\n{number}\t{}", shown(line));
    }
    Some(message + "\nCopy the text from there, without the line numbers")
}

/// The index of the first line of the place where at least half of the lines are alike.
fn place_by_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut places: HashMap<String, Vec<usize>> = wanted.iter().map(|line| (outline(line), Vec::new())).collect();
    places.remove("");
    for (index, line) in lines.iter().enumerate() {
        if let Some(indexes) = places.get_mut(&outline(line)) {
            indexes.push(index);
        }
    }

    let mut votes: HashMap<usize, usize> = HashMap::new();
    let mut voters = 0;
    for (offset, line) in wanted.iter().enumerate() {
        let Some(indexes) = places
            .get(&outline(line))
            .filter(|found| found.len() <= MAX_OCCURRENCES)
        else {
            continue;
        };
        voters += 1;
        for start in indexes.iter().filter_map(|index| index.checked_sub(offset)) {
            *votes.entry(start).or_default() += 1;
        }
    }
    // A line too many or too few splits the votes between two starts, and the first line's is the one to show.
    let near = |start: usize| -> usize {
        (start.saturating_sub(2)..=start + 2)
            .filter_map(|other| votes.get(&other))
            .sum()
    };
    let has_first_line = |start: usize| outline(lines[start]) == outline(wanted[0]);
    let best = votes
        .keys()
        .copied()
        .max_by_key(|start| (near(*start), has_first_line(*start), votes[start], usize::MAX - start))?;
    (near(best) * 2 >= voters).then_some(best)
}

/// Looks for the longest line of `old`, as a part of a line or with a few letters changed.
fn place_by_letters(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let (offset, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.len())?;
    let longest = outline(longest);
    if longest.is_empty() || longest.len() > MAX_LINE_BYTES {
        return None;
    }
    let similarity = |line: &str| match outline(line) {
        line if line.contains(&longest) => 1.0,
        line if line.len() > 2 * longest.len() => 0.0,
        line => strsim::sorensen_dice(&line, &longest),
    };
    let scores = lines
        .iter()
        .take(MAX_LINES_COMPARED_BY_LETTERS)
        .map(|line| similarity(line));
    let (index, best) = scores.enumerate().min_by(|(_, one), (_, other)| other.total_cmp(one))?;
    index.checked_sub(offset).filter(|_| best >= MIN_SIMILARITY)
}

/// A line without what models get wrong: spaces, the kind of quote or dash, and the line number that `read` adds.
fn outline(line: &str) -> String {
    let line = match line.split_once('\t') {
        Some((number, rest)) if number.trim().parse::<u32>().is_ok() => rest,
        _ => line,
    };
    let plain = |c: char| match c {
        '\'' | '‘' | '’' | '“' | '”' => '"',
        '–' | '—' | '−' => '-',
        other => other,
    };
    line.chars().filter(|c| !c.is_whitespace()).map(plain).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const FILE: &str = "func F() {\n\tif ok {\n\t\treturn 1\n\t}\n\tlog(\"Price:\u{a0}10\", total)\n}\n";

    fn first_line(old: &str) -> Option<String> {
        let message = describe(FILE, old, &Masker::new(&[]))?;
        Some(message.lines().next()?.replace("`old` nearly matches, but ", ""))
    }

    #[test]
    fn the_first_difference_is_spelled_out() {
        for (old, expected) in [
            (
                "    if ok {\n        return 1\n    }",
                r#"line 2 is "\tif ok {", and `old` has "    if ok {""#,
            ),
            ("\tif ok {\n\t\treturn 2\n\t}", r#"line 3 is "\t\treturn 1""#),
            (
                "\tif ok {\n\n\t\treturn 1\n\t}",
                r#"line 3 is "\t\treturn 1", and `old` has """#,
            ),
            ("'Price: 10'", r#"line 5 is "\tlog(\"Price:\u{a0}10\""#),
            ("2\t\tif ok {\n3\t\t\treturn 1", r#"line 2 is"#),
        ] {
            let message = first_line(old).unwrap();
            assert!(message.starts_with(expected), "{message}");
        }
        assert_eq!(first_line("nothing like this"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn text_with_other_spaces_is_always_found(content in "([aé}1]{1,4}\n\n?){1,9}", old in "[aé}1\t \n]{0,12}") {
            let masker = Masker::new(&[]);
            describe(&content, &old, &masker);
            prop_assert!(describe(&content, &content.replace('\n', " \n"), &masker).is_some());
        }
    }
}
