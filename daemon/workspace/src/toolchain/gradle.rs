//! Reads the version of Java that a Gradle build compiles for.

use std::sync::LazyLock;

use regex::Regex;

pub const BUILD_FILES: [&str; 2] = ["build.gradle", "build.gradle.kts"];

/// These open a block that chooses the JDK of one task, such as Javadoc, and not that of the project.
const ONE_TASK_BLOCKS: [&str; 3] = ["javadocToolFor", "launcherFor", "compilerFor"];

/// The group is a version, or the name of a variable.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let setter = r"JavaLanguageVersion\.of\(|jvmToolchain\(|sourceCompatibility\s*=?\s*";
    let wrapper = r"JavaVersion\.VERSION_|JavaVersion\.toVersion\(|JavaLanguageVersion\.of\(";
    Regex::new(&format!(r#"(?-u)(?:{setter})(?:{wrapper})?["']?(\d[\d._]*|\w+)"#)).expect("the pattern is valid")
});
/// The groups are a variable's name and its version.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)(\w+)\s*(?::\s*\w+\s*)?=\s*(?:JavaVersion\.VERSION_)?["']?(\d[\d._]*)"#)
        .expect("the pattern is valid")
});

/// The version, and the number of the line on which it is written.
pub fn java_version(text: &str) -> Option<(&str, usize)> {
    let lines = project_lines(text);
    let mut variables = Vec::new();
    for &(code, line) in &lines {
        if let Some(found) = VARIABLE.captures(code) {
            let (whole, [name, version]) = found.extract();
            variables.push((name, version, line, whole.contains("JavaVersion.")));
        }
    }

    for &(code, line) in &lines {
        let Some((_, [value])) = SETTING.captures(code).map(|found| found.extract()) else {
            continue;
        };
        if value.starts_with(|c: char| c.is_ascii_digit()) {
            return Some((value, line));
        }
        if let Some(&(_, version, line, _)) = variables.iter().find(|(name, ..)| *name == value) {
            return Some((version, line));
        }
    }
    // A variable of this type is the project's version, even where its use is not understood.
    let &(_, version, line, _) = variables.iter().find(|(.., is_java_version)| *is_java_version)?;
    Some((version, line))
}

/// Each line with its number, without comments and the blocks for one task.
fn project_lines(text: &str) -> Vec<(&str, usize)> {
    let mut lines = Vec::new();
    let mut open_braces = 0;
    for (index, line) in text.lines().enumerate() {
        let code = line.split("//").next().unwrap_or(line).trim();
        if code.starts_with("/*") || code.starts_with('*') {
            continue;
        }
        if open_braces > 0 || ONE_TASK_BLOCKS.iter().any(|block| code.contains(block)) {
            open_braces = (open_braces + code.matches('{').count()).saturating_sub(code.matches('}').count());
        } else {
            lines.push((code, index + 1));
        }
    }
    lines
}
