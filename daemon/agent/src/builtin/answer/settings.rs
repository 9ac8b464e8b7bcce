//! Finds the setting or build option that a question names, as `TOKEN_MINUTES = 15` answers "how long do tokens last?".

use std::sync::LazyLock;

use devhelp_workspace::words::is_listed;

use super::pattern::Pattern;
use super::question::Question;
use super::repository::{
    Quote, Reach, Repository, SAMPLE_FILES, Standing, folder_of, in_dir, indent_of, is_comment, is_import, name_of,
    standing,
};
use super::term::{Term, any_needle, stems};

const MAX_SETTINGS: usize = 2;
const MAX_QUOTED_LINES: usize = 3;
/// A setting that scores this much less than the best is left out.
const MAX_SCORE_GAP: f32 = 0.15;
/// What a term is worth in a setting's section, comment or file name. In its own name it is worth 1.
const CONTEXT_WORTH: f32 = 0.7;
/// What a name earns for having no words but the question's.
const PRECISION_BONUS: f32 = 0.3;
const DEPTH_PENALTY: f32 = 0.02;
const ELSEWHERE_PENALTY: f32 = 0.2;

const CHANGE_VERBS: &str =
    "change set enable disable turn switch override increase raise lower reduce adjust configure";
const SETTING_WORDS: &str =
    "config configuration value current option flag long last valid many much big often control use";

const SETTINGS_FILES: &str = concat!(
    r"(?i:(?:^|/)(?:config|conf|settings)/(?:[^/]+/)?[^/]+|(?:config|configuration|settings|constants|defaults)(?:\.\w+)?)",
    r"\.(?:py|rb|php|exs|go|[mc]?[jt]s|json)$|\.(?:ya?ml|toml|ini|cfg|conf|properties|cmake)$",
    r"|CMakeLists\.txt$|meson(?:_options\.txt|\.options)$",
);
/// These have the form of settings, but hold data.
const DATA_FILES: &str =
    r"(?i)lock|^\.github/|travis|circleci|gitlab-ci|locale|i18n|translation|messages|openapi|swagger|mkdocs|routes";

/// The group is the setting's name.
static ASSIGNMENT: LazyLock<Pattern> = LazyLock::new(|| {
    Pattern::new(
        r#"^\s*(?:(?:export|const|let|var|#|-) +|#)*["']?(?:config\.)?([\w.-]+)["']?\s*(?:=>|[?:]?=(?:[^=]|$)|:(?:\s|$))"#,
    )
});
static BUILD_OPTION: LazyLock<Pattern> =
    LazyLock::new(|| Pattern::new(r"^\s*(?:cmake_dependent_)?option\(\s*'?([\w-]+)"));

pub fn answer(repository: &Repository, question: &Question) -> Option<String> {
    let asks_to_change = question.has(CHANGE_VERBS) || question.has("configured enabled disabled changed");
    let asks_for_value = question.has("what whats which") && !question.wants_command() && !question.has("mean for")
        || question.has_phrase(&["how long", "how many", "how much", "how big", "how often"]);
    let asks_how_to_build = question.wants_command() && question.has("build compile");
    if !asks_to_change && !asks_for_value && !asks_how_to_build {
        return None;
    }

    let mut subject = question.subject_except(&format!("{CHANGE_VERBS} {SETTING_WORDS}"));
    if question.has_phrase(&["how long"]) {
        subject.extend(Term::new("expiry"));
    }
    if asks_how_to_build {
        subject.retain(|term| !is_listed(&term.word, "build compile"));
    }
    let mut quotes = find(repository, &subject);
    quotes.retain(|quote| asks_to_change || asks_for_value || BUILD_OPTION.is_in(&quote.text));
    let command = option_command(repository, question, quotes.first()?).unwrap_or_default();
    Some(command + &repository.show(&quotes))
}

/// The command that sets a build option.
fn option_command(repository: &Repository, question: &Question, setting: &Quote) -> Option<String> {
    let name = BUILD_OPTION.group(&setting.text).filter(|_| question.wants_command())?;
    if name_of(&setting.file).starts_with("meson") {
        return Some(format!("    meson configure BUILD_DIR -D{name}=VALUE\n\n"));
    }
    let value = if question.has("off disable") { "OFF" } else { "ON" };
    let command = format!("cmake -B build -D{name}={value}");
    let has_top_project = !repository.read("CMakeLists.txt").is_empty();
    let dir = if has_top_project { "." } else { folder_of(&setting.file) };
    Some(format!("    {}\n\n", in_dir(dir, &command)))
}

fn find(repository: &Repository, subject: &[Term]) -> Vec<Quote> {
    let paths = format!("{SETTINGS_FILES}|{SAMPLE_FILES}");
    let data = Pattern::new(DATA_FILES);
    let mut found = repository.search(&any_needle(subject), &paths, Reach::Likely(subject), |file, matches| {
        let matched: String = matches.iter().map(|quote| quote.text.as_str()).collect();
        let matched = format!("{file} {matched}").to_lowercase();
        let has_all_terms = subject.iter().all(|term| term.is_minor || term.may_be_in(&matched));
        if !has_all_terms || standing(file) != Standing::Own || data.is_in(file) {
            return Vec::new();
        }
        let mut penalty = DEPTH_PENALTY * file.matches('/').count() as f32;
        if !repository.is_here(file) {
            penalty += ELSEWHERE_PENALTY;
        }

        let text = repository.read(file);
        let lines: Vec<&str> = text.lines().collect();
        let mut found = Vec::new();
        for index in matches.iter().map(|quote| quote.line - 1) {
            if let Some(score) = score(subject, file, &lines, index) {
                found.push((score - penalty, quote(file, &lines, index)));
            }
        }
        found
    });
    found.sort_by(|(a, left), (b, right)| b.total_cmp(a).then_with(|| left.place().cmp(&right.place())));
    let min_score = found.first().map_or(0.0, |(best, _)| best - MAX_SCORE_GAP);
    found.retain(|(score, _)| *score >= min_score);
    found.into_iter().take(MAX_SETTINGS).map(|(_, quote)| quote).collect()
}

/// Returns `None` unless the line is a setting that has each main term.
fn score(subject: &[Term], file: &str, lines: &[&str], index: usize) -> Option<f32> {
    let line = lines.get(index).filter(|line| !is_import(line))?;
    let option = BUILD_OPTION.group(line);
    let name = stems(option.or_else(|| ASSIGNMENT.group(line))?);
    if !subject.iter().any(|term| !term.is_minor && term.is_in(&name)) {
        return None;
    }
    let surroundings = surroundings(lines, index).join(" ");
    if surroundings.contains("dependencies]") {
        return None;
    }
    let context = stems(&format!("{} {surroundings}", name_of(file)));
    if !subject
        .iter()
        .any(|term| term.is_exactly_in(&name) || term.is_exactly_in(&context))
    {
        return None;
    }

    let (mut earned, mut found_terms) = (0.0, 0);
    for term in subject {
        let worth = term.strength_in(&name).max(CONTEXT_WORTH * term.strength_in(&context));
        if worth == 0.0 && !term.is_minor {
            return None;
        }
        earned += term.weight() * worth;
        found_terms += usize::from(worth > 0.0);
    }
    // One word is in many names, and is often a section's. It must be the whole name of something with a value.
    let in_name: f32 = subject.iter().map(|term| term.strength_in(&name)).sum();
    let precision = (in_name / name.len() as f32).min(1.0);
    let is_whole_name = match &name[..] {
        [_] => subject.len() == 1,
        [first, second] => subject.iter().any(|term| term.is_spelt_by(first, second)),
        _ => false,
    };
    if found_terms == 1 && option.is_none() && (!is_whole_name || opens_block(line)) {
        return None;
    }
    let score = earned / subject.iter().map(Term::weight).sum::<f32>() + PRECISION_BONUS * precision;
    Some(if is_comment(line) { score * CONTEXT_WORTH } else { score })
}

/// The comment above a setting, and the lines that open the blocks and the section that it is in.
fn surroundings<'a>(lines: &[&'a str], index: usize) -> Vec<&'a str> {
    let above = lines[..index].iter().rev().copied();
    let mut found: Vec<&str> = above.clone().take(1).filter(|line| is_comment(line)).collect();
    let mut indent = indent_of(lines[index]);
    for line in above.filter(|line| !line.trim().is_empty() && !is_comment(line)) {
        if line.starts_with('[') {
            found.push(line);
            break;
        }
        if indent_of(line) < indent {
            indent = indent_of(line);
            found.push(line);
        }
    }
    found
}

fn opens_block(line: &str) -> bool {
    line.trim_end().ends_with([':', '{', '[', '('])
}

/// The setting, with the start of a value that goes on below it.
fn quote(file: &str, lines: &[&str], index: usize) -> Quote {
    let below = lines[index + 1..].iter().take(MAX_QUOTED_LINES - 1);
    let count = below
        .take_while(|line| indent_of(line) > indent_of(lines[index]))
        .count();
    Quote::new(file, index + 1, &lines[index..=index + count].join("\n"))
}
