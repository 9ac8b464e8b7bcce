//! Finds the version of a tool, of a dependency or of the project itself.

use devhelp_proto::text::visible;
use devhelp_workspace::toolchain::{tool_named, wanted};
use devhelp_workspace::words::is_listed;

use super::{MANIFESTS, asks_how, compose_files, manifests, own_files};
use crate::builtin::answer::newcomer;
use crate::builtin::answer::pattern::Pattern;
use crate::builtin::answer::question::Question;
use crate::builtin::answer::repository::{Quote, Repository, folder_of, is_comment, name_of, named_any};

const MAX_QUOTES: usize = 4;
const MAX_LOCKFILES: usize = 2;
const MAX_DIRS: usize = 8;
const MAX_NAME_BYTES: usize = 100;
const VERSION_WORDS: &str = "version minimum min require need support target current latest install pin expect \
    recommend oldest lowest toolchain compiler language built release number js library package crate gem tool sdk runtime";
const LOCKFILES: &str =
    "Gemfile.lock Cargo.lock uv.lock poetry.lock composer.lock package-lock.json yarn.lock mix.lock";

pub fn answer(repository: &Repository, question: &Question) -> Option<String> {
    if asks_for_prerequisites(question) {
        let section = newcomer::prerequisites(repository).map(|quote| repository.show(&[quote]));
        let parts: Vec<String> = of_all_tools(repository).into_iter().chain(section).collect();
        return (!parts.is_empty()).then(|| parts.join("\n"));
    }
    let tool = question
        .words
        .iter()
        .map(|word| if word == "net" { "dotnet" } else { word })
        .find_map(|word| tool_named(word).filter(|tool| is_meant_as_tool(question, tool)));
    let names = question.subject_without(VERSION_WORDS);
    // "Which node do I need?" asks for a version too.
    let asks_which_tool =
        tool.is_some() && names.len() <= 1 && question.has("which what whats oldest minimum min lowest");
    let asks_for_standard = question.has("standard edition") && question.has("c rust");
    let is_asked = question.has("version versions msrv") || asks_which_tool || asks_for_standard;
    if !is_asked || asks_how(question) {
        return None;
    }

    if asks_for_standard {
        let standard = Pattern::new(r"(?i)_STANDARD\s+\d|cxx_std_\d|[-_]std=|^edition\s*=");
        let files = manifests(repository, question).into_iter();
        return show(
            repository,
            files
                .flat_map(|file| repository.lines(file, |line| standard.is_in(line)))
                .collect(),
        );
    }
    if let Some(tool) = tool {
        let names = match tool {
            "java" => "java|jdk",
            "dotnet" => r"\.net",
            other => other,
        };
        let in_docs = newcomer::stated_version(repository, names).map(|quote| repository.show(&[quote]));
        let answer: String = of_tool(repository, question, tool).into_iter().chain(in_docs).collect();
        if !answer.is_empty() {
            return Some(answer);
        }
    }
    if names.is_empty() && tool.is_none() {
        if question.has("versions need require required") {
            return of_all_tools(repository);
        }
        return of_project(repository, question);
    }

    // "Spring Boot" is `spring-boot`, and "Next.js" is `next`.
    let words: Vec<&str> = names.iter().map(|term| term.word.as_str()).collect();
    let joined = words.join("-");
    for name in [joined.as_str()].into_iter().chain(words.iter().copied()) {
        if let Some(answer) = of_dependency(repository, question, name) {
            return Some(answer);
        }
    }
    let project = repository
        .env
        .workspace()
        .root
        .file_name()?
        .to_string_lossy()
        .to_lowercase();
    if !joined.is_empty() && project.contains(&joined) {
        return of_project(repository, question);
    }
    None
}

/// Two tools are also everyday words.
fn is_meant_as_tool(question: &Question, tool: &str) -> bool {
    let phrases = ["version of", "which", "what", "minimum"].map(|word| format!("{word} {tool}"));
    !is_listed(tool, "go just")
        || question.has("golang")
        || question.has_phrase(&[&format!("{tool} version")])
        || phrases.iter().any(|phrase| question.has_phrase(&[phrase]))
}

/// Whether the question is "what do I need to install first?".
fn asks_for_prerequisites(question: &Question) -> bool {
    let words = "install tool software prerequisite prereqs requirement require system before start build compile dependencies deps libraries packages";
    let is_asked = question.has("prerequisites prereqs")
        || question.has("need needed required")
            && question.has("build install installed tools software dependencies deps libraries packages");
    is_asked && question.has("what whats which any") && question.subject_without(words).is_empty()
}

fn of_tool(repository: &Repository, question: &Question, tool: &str) -> Option<String> {
    let root = &repository.env.workspace().root;
    let mut dirs = vec![repository.here.as_str()];
    let mut files = manifests(repository, question);
    dirs.extend(files.iter().copied().map(folder_of));
    dirs.dedup();
    dirs.truncate(MAX_DIRS);

    let mut found: Vec<(String, Quote)> = Vec::new();
    let is_number = |version: &str| version.contains(|c: char| c.is_ascii_digit());
    for dir in dirs {
        for want in wanted(root, dir).into_iter().filter(|want| want.tool == tool) {
            let is_new = !found.iter().any(|(_, quote)| quote.place() == (&want.file, want.line));
            // A hidden file reads as empty, and so gives no answer.
            if is_new && let Some(line) = repository.read(&want.file).lines().nth(want.line - 1) {
                found.push((want.version, Quote::new(&want.file, want.line, line)));
            }
        }
        // `stable` or `lts/*` says too little, so a package's own version may follow it.
        if found.iter().any(|(version, _)| is_number(version)) {
            break;
        }
    }
    // A version file pins what developers use, and a manifest gives the oldest that works.
    if question.has("minimum min msrv oldest lowest") {
        found.sort_by_key(|(version, quote)| !is_number(version) || !is_listed(name_of(&quote.file), MANIFESTS));
    }
    if let Some((version, _)) = found.first() {
        let title = format!("{tool} {}", visible(version));
        let quotes = found.into_iter().map(|(_, quote)| quote).collect();
        return Some(format!("{title}\n\n{}", show(repository, quotes)?));
    }

    let framework = if tool == "dotnet" { "|<TargetFrameworks?>" } else { "" };
    let used = Pattern::new(&format!(
        r"(?i)^FROM\s.*\b{tool}(?:lang)?:\S*\d|{tool}[-_]version\s*[:=].*\d{framework}"
    ));
    files.extend(own_files(
        repository,
        question,
        r"Dockerfile|^\.github/(?:workflows|actions)/",
    ));
    let quotes = files
        .into_iter()
        .flat_map(|file| repository.lines(file, |line| used.is_in(line)));
    show(repository, quotes.collect())
}

fn of_all_tools(repository: &Repository) -> Option<String> {
    let mut answer = String::new();
    for want in wanted(&repository.env.workspace().root, &repository.here) {
        if !repository.read(&want.file).is_empty() {
            let line = format!("{} {}  ({}:{})", want.tool, want.version, want.file, want.line);
            answer += &format!("{}\n", visible(&line));
        }
    }
    (!answer.is_empty()).then_some(answer)
}

fn of_project(repository: &Repository, question: &Question) -> Option<String> {
    let version = Pattern::new(
        r#"^(?:\s{0,4}"version"\s*:|version\s*=|\s*version[=:]\s*["']|(?:\t| {2,4})<version>|\s*<Version>|\s*(?i:project)\(.*VERSION|\s+VERSION\s|__version__\s*=|\s*VERSION\s*=).*\d"#,
    );
    let mut files = manifests(repository, question);
    let others = named_any("__init__.py _version.py version.py version.rb gradle.properties");
    files.extend(own_files(repository, question, &others));
    let mut firsts = files
        .into_iter()
        .flat_map(|file| repository.lines(file, |line| version.is_in(line)));
    let in_own_file = || repository.lines("VERSION", |line| !line.is_empty()).into_iter().next();
    show(repository, vec![firsts.next().or_else(in_own_file)?])
}

/// The lines that ask for the package `name`, and the version that a lockfile settled on.
pub fn of_dependency(repository: &Repository, question: &Question, name: &str) -> Option<String> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return None;
    }
    let name = regex::escape(name.strip_suffix("js").unwrap_or(name)).replace(r"\-", "[-_./]?");
    // Frameworks often name their main package after themselves, as with `@nestjs/core` and `laravel/framework`.
    let package = format!(r"@?{name}(?:js|css|ql)?(?:/core|/framework|/framework-bundle|/client|-starter-parent)?");
    let declared = Pattern::new(&format!(
        r#"(?i)(?:^\s*(?:-\s+)?|["'>]|\.\w+/[\w.-]+/|"[\w-]+/|\{{:|image:\s*){package}(?:/v\d+|\.version)?(?:["'<>=~^!\[,@;:]|\s+[v=<>~]|\s*$)"#
    ));
    let locked = Pattern::new(&format!(
        r#"(?i)^(?: {{4}}{package} \(\d|name = "{package}"|\s+"name": "{package}",|\s+"node_modules/{package}":|"?{package}@|\s+"{package}": \{{:hex)"#
    ));

    let mut files = manifests(repository, question);
    files.extend(compose_files(repository, question));
    let mut quotes = Vec::new();
    for file in files {
        quotes.extend(with_versions(repository, file, &declared).into_iter().take(2));
    }
    let has_number = Pattern::new(r"\d\.\d|[:^~=v]\d");
    if quotes.iter().any(|quote| has_number.is_in(&quote.text)) {
        quotes.retain(|quote| has_number.is_in(&quote.text));
    }
    quotes.truncate(MAX_QUOTES - 1);

    let lockfiles = own_files(repository, question, &named_any(LOCKFILES));
    let lockfiles = lockfiles.into_iter().take(MAX_LOCKFILES);
    quotes.extend(
        lockfiles
            .flat_map(|file| with_versions(repository, file, &locked))
            .next(),
    );
    show(repository, quotes)
}

/// The lines that match, each with the next line if that holds its version.
fn with_versions(repository: &Repository, file: &str, pattern: &Pattern) -> Vec<Quote> {
    let text = repository.read(file);
    let mut lines = text.lines().zip(1..).peekable();
    let mut quotes = Vec::new();
    while let Some((line, number)) = lines.next() {
        if !pattern.is_in(line) || is_comment(line) {
            continue;
        }
        let mut quote = Quote::new(file, number, line);
        if let Some((next, _)) = lines.peek()
            && next.trim_start_matches([' ', '\t', '"', '<']).starts_with("version")
        {
            quote.text += &format!("\n{next}");
        }
        quotes.push(quote);
    }
    quotes
}

fn show(repository: &Repository, mut quotes: Vec<Quote>) -> Option<String> {
    quotes.truncate(MAX_QUOTES);
    (!quotes.is_empty()).then(|| repository.show(&quotes))
}
