//! Answers questions about versions, ports, variables and the tools in use, from the files that set them.

mod line_numbers;
mod ports;
mod stack;
mod variables;
mod versions;

use devhelp_workspace::toolchain::tool_named;

use super::question::Question;
use super::repository::{Repository, named_any};

/// In a monorepo, only this many manifests are read: those nearest to the user and to what the question names.
const MAX_MANIFESTS: usize = 40;
const MANIFESTS: &str = "package.json pnpm-workspace.yaml deno.json pyproject.toml setup.py setup.cfg Pipfile go.mod \
    Cargo.toml Gemfile composer.json pom.xml build.gradle build.gradle.kts libs.versions.toml mix.exs CMakeLists.txt \
    Directory.Build.props deno.jsonc MODULE.bazel meson.build pubspec.yaml Package.swift Directory.Packages.props";

pub fn answer(repository: &Repository, question: &Question) -> Option<String> {
    ports::answer(repository, question)
        .or_else(|| versions::answer(repository, question))
        .or_else(|| variables::answer(repository, question))
        .or_else(|| stack::answer(repository, question))
}

/// Whether prose that has the question's words would only look like an answer.
pub fn only_settings_can_answer(question: &Question) -> bool {
    let names_tool = question
        .words
        .iter()
        .any(|word| tool_named(word).is_some_and(|tool| tool != "just"));
    question.has("what which whats")
        && !asks_how(question)
        && (question.has("port") || question.has("version") && names_tool)
}

/// The files that list the project's dependencies, the likeliest first.
fn manifests<'a>(repository: &'a Repository, question: &Question) -> Vec<&'a str> {
    let others = r"requirements[^.]*\.txt$|\.(?:csproj|gemspec)$";
    own_files(repository, question, &format!("{}|{others}", named_any(MANIFESTS)))
}

fn compose_files<'a>(repository: &'a Repository, question: &Question) -> Vec<&'a str> {
    own_files(repository, question, r"compose[^/]*\.ya?ml$")
}

fn own_files<'a>(repository: &'a Repository, question: &Question, paths: &str) -> Vec<&'a str> {
    repository.own_files(&question.subject, paths, MAX_MANIFESTS)
}

/// Whether the question asks how to do something, and not what is so.
fn asks_how(question: &Question) -> bool {
    question.has("how") || question.wants_command()
}
