//! The subcommands of a Cargo workspace's `xtask` crate, read from the usual ways to parse a command line.

use std::sync::LazyLock;

use regex::Regex;

use super::formats::{comment_text, pattern};
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |dir, name| name == "Cargo.toml" && dir.ends_with("xtask"),
    read,
};

const SOURCE_FILES: [&str; 4] = ["src/main.rs", "src/cli.rs", "src/flags.rs", "src/lib.rs"];

/// An enum that clap derives a parser for. The group is its variants.
static CLAP_ENUM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"derive\([^)]*(?:Subcommand|Parser)[^)]*\)\]\s*(?:(?:#\[|//).*\s*)*(?:pub\S* )?enum \w+ \{\n((?s:.*?))\n\}",
    )
});
static CLAP_VARIANT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?: {4}|\t)([A-Z]\w*)"));
static CLAP_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\s*#\[(?:command|clap)\(.*\bname = "([\w:-]+)""#));
/// A command of the xflags crate, directly inside the program's own.
static XFLAGS_COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ {8}(?:default )?cmd ([\w-]+)"));
static MATCH_ARM: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\s*(?:Some\()?"(\w[\w:-]*)"\)?\s*(?:\|.*)?=>"#));

struct Subcommand {
    name: String,
    line: usize,
    description: Option<String>,
}

fn read(manifest: &Source) -> Result<Vec<Task>, String> {
    let Some(workspace) = manifest.nearest_above(&["Cargo.toml"]) else {
        return Ok(Vec::new());
    };
    let has_alias = [".cargo/config.toml", ".cargo/config"].iter().any(|config| {
        workspace
            .text_of(config)
            .lines()
            .any(|line| line.split([' ', '=']).next() == Some("xtask"))
    });
    let manifest_path = manifest.path_from(workspace.dir());
    let program: &[&str] = if has_alias {
        &["cargo", "xtask"]
    } else {
        &["cargo", "run", "--manifest-path", manifest_path, "--"]
    };

    // A match on strings proves little where a library parses the command line.
    let parsers: [fn(&str) -> Vec<Subcommand>; 3] = [clap_subcommands, xflags_subcommands, match_arms];
    for parse in parsers {
        for file in SOURCE_FILES.iter().filter_map(|path| manifest.relative(path)) {
            let subcommands = parse(&file.shared_text());
            if subcommands.is_empty() {
                continue;
            }
            let file = file.seen_from(workspace.dir());
            let task = |subcommand: Subcommand| Task {
                description: subcommand.description,
                body: format!("{} {}", program.join(" "), subcommand.name),
                ..file.task("xtask", program, &subcommand.name, subcommand.line)
            };
            return Ok(subcommands.into_iter().map(task).collect());
        }
    }
    Ok(Vec::new())
}

/// The first such enum is the program's own. Later ones are those of its subcommands.
fn clap_subcommands(text: &str) -> Vec<Subcommand> {
    let Some(variants) = CLAP_ENUM.captures(text).and_then(|found| found.get(1)) else {
        return Vec::new();
    };
    let lines_before = text[..variants.start()].matches('\n').count();
    let mut given_name = None;
    subcommands(variants.as_str(), lines_before, |line| {
        if let Some(attribute) = CLAP_NAME.captures(line) {
            given_name = Some(attribute[1].to_owned());
        }
        let variant = CLAP_VARIANT.captures(line)?;
        Some(given_name.take().unwrap_or_else(|| kebab_case(&variant[1])))
    })
}

fn xflags_subcommands(text: &str) -> Vec<Subcommand> {
    subcommands(text, 0, |line| Some(XFLAGS_COMMAND.captures(line)?[1].to_owned()))
}

/// The arms of the first `match` on strings.
fn match_arms(text: &str) -> Vec<Subcommand> {
    let mut first_indent = None;
    let mut has_ended = false;
    subcommands(text, 0, |line| {
        let indent = line.len() - line.trim_start().len();
        has_ended |= !line.trim().is_empty() && first_indent.is_some_and(|first| indent < first);
        let arm = MATCH_ARM.captures(line).filter(|_| !has_ended)?;
        let is_outermost = *first_indent.get_or_insert(indent) == indent;
        (is_outermost && &arm[1] != "help").then(|| arm[1].to_owned())
    })
}

/// A subcommand for each line in which `name_in` finds a name, described by the first line of its doc comment.
fn subcommands(text: &str, lines_before: usize, mut name_in: impl FnMut(&str) -> Option<String>) -> Vec<Subcommand> {
    let mut found = Vec::new();
    let mut description = None;
    for (index, line) in text.lines().enumerate() {
        let code = line.trim();
        if let Some(name) = name_in(line) {
            found.push(Subcommand {
                name,
                line: lines_before + index + 1,
                description: description.take(),
            });
        } else if code.starts_with("///") {
            description = description.or(comment_text(code));
        } else if !code.starts_with("#[") {
            description = None;
        }
    }
    found
}

/// The `build-docs` of `BuildDocs`, and the `ci` of `CI`.
fn kebab_case(variant: &str) -> String {
    static WORD_START: LazyLock<Regex> = LazyLock::new(|| pattern(r"([a-z0-9])([A-Z])"));
    static AFTER_ACRONYM: LazyLock<Regex> = LazyLock::new(|| pattern(r"([A-Z])([A-Z][a-z])"));
    let split = WORD_START.replace_all(variant, "$1-$2");
    AFTER_ACRONYM.replace_all(&split, "$1-$2").to_lowercase()
}
