//! Compares a tool's version with what a project asks for, in the notations of npm, Python, Composer and RubyGems.

use devhelp_workspace::toolchain::WantedTool;
use devhelp_workspace::words::is_listed;

/// In these files a plain number is the oldest version that works.
const MINIMUM_FILES: &str = "go.mod Cargo.toml CMakeLists.txt pom.xml build.gradle build.gradle.kts";
/// These tools stay compatible within a major version, and the others only within a minor one.
const MAJOR_TOOLS: &str = "node npm pnpm yarn bun deno java dotnet uv poetry";
const OPERATOR_CHARS: [char; 6] = ['<', '>', '=', '!', '^', '~'];

pub fn is_pin(version: &str) -> bool {
    !version.contains(OPERATOR_CHARS)
}

/// `None` if the wish is a name, such as `stable` or `lts/*`.
pub fn satisfies(found: &str, wanted: &WantedTool) -> Option<bool> {
    let found = numbers(found)?;
    let file = wanted.file.rsplit('/').next().unwrap_or_default();
    let plain_operator = if is_listed(file, MINIMUM_FILES) { ">=" } else { "=" };
    let significant = if is_listed(wanted.tool, MAJOR_TOOLS) { 1 } else { 2 };

    for alternative in wanted.version.split('|').filter(|text| !text.trim().is_empty()) {
        let alternative = match alternative.split_once(" - ") {
            Some((lowest, highest)) => format!(">={lowest} <={highest}"),
            None => alternative.to_owned(),
        };
        let mut holds = true;
        let mut operator = "";
        for word in alternative.split([' ', ',']).filter(|word| !word.is_empty()) {
            let number = word.trim_start_matches(OPERATOR_CHARS);
            if number.len() < word.len() {
                operator = &word[..word.len() - number.len()];
            }
            // An operator may stand apart from its number.
            if number.is_empty() {
                continue;
            }
            let used = if operator.is_empty() { plain_operator } else { operator };
            holds &= compare(&found, used, &numbers(number)?, significant);
            operator = "";
        }
        if holds {
            return Some(true);
        }
    }
    Some(false)
}

/// The numbers up to a wildcard, so `3.x` gives only the 3.
pub fn numbers(version: &str) -> Option<Vec<u64>> {
    let parts = version.trim_start_matches('v').split(['.', '-', '+']);
    let numbers: Vec<u64> = parts.map_while(|part| part.parse().ok()).collect();
    (!numbers.is_empty()).then_some(numbers)
}

fn compare(found: &[u64], operator: &str, bound: &[u64], significant: usize) -> bool {
    let mut found = found.to_vec();
    found.resize(bound.len(), 0);
    let found = &found[..];
    let agrees_in = |count: usize| found.iter().take(count).eq(bound.iter().take(count));
    match operator {
        ">=" => found >= bound,
        // To pip, 3.8.1 is above 3.8.
        ">" => found >= bound,
        "<=" => found <= bound,
        "<" => found < bound,
        "!=" => found != bound,
        "^" => found >= bound && agrees_in(1),
        "~" => found >= bound && agrees_in(2),
        "~=" | "~>" => found >= bound && agrees_in(bound.len().max(2) - 1),
        _ => agrees_in(significant),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wish(tool: &'static str, version: &str, file: &str) -> WantedTool {
        WantedTool {
            tool,
            version: version.to_owned(),
            file: file.to_owned(),
            line: 1,
        }
    }

    #[test]
    fn each_notation_is_read() {
        for (found, tool, version, file, expected) in [
            ("20.20.2", "node", "v20.1.0", ".nvmrc", Some(true)),
            ("20.20.2", "node", "22", ".nvmrc", Some(false)),
            ("20.20.2", "node", "^18.18 || >= 20.9", "package.json", Some(true)),
            ("20.20.2", "node", "16.x - 18.x", "package.json", Some(false)),
            ("20.20.2", "node", "lts/*", ".nvmrc", None),
            ("3.11.7", "python", "3.12", ".python-version", Some(false)),
            ("3.11.7", "python", ">=2.7, !=3.0.*, <4", "setup.py", Some(true)),
            ("3.11.7", "python", "~=3.9", "pyproject.toml", Some(true)),
            ("3.3.0", "ruby", "~> 3.2.1", "Gemfile", Some(false)),
            ("1.95.0", "rust", "1.60", "core/Cargo.toml", Some(true)),
            ("1.95.0", "rust", "1.60", "rust-toolchain", Some(false)),
        ] {
            assert_eq!(satisfies(found, &wish(tool, version, file)), expected, "{version}");
        }
    }

    #[test]
    fn a_version_that_is_offered_first_satisfies_any_text() {
        let pieces = [
            " ",
            ",",
            "|",
            " - ",
            ">=",
            "~>",
            "^",
            "1",
            ".",
            "x",
            "é",
            "99999999999999999999",
        ];
        for seed in 0..2000_u32 {
            let noise = blake3::hash(&seed.to_le_bytes());
            let text: String = noise.as_bytes()[..8]
                .iter()
                .map(|byte| pieces[usize::from(*byte) % pieces.len()])
                .collect();
            assert_eq!(
                satisfies("1.2", &wish("node", &format!("1.2 || {text}"), "x")),
                Some(true)
            );
            let alone = satisfies("1.2", &wish("node", &text, "x"));
            assert!(
                alone != Some(true) || !text.trim_matches([' ', '|']).is_empty(),
                "{text}"
            );
        }
    }
}
