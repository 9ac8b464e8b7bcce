//! Answers questions about versions, ports, variables and the tools in use, from the files that set them.

mod ports;
mod stack;
mod variables;
mod versions;

use super::question::{Question, is_listed};
use super::repository::{Repository, Standing, name_of, standing};

/// In a monorepo, only this many manifests are read: those nearest to the user and to what the question names.
const MAX_MANIFESTS: usize = 40;
const MANIFESTS: &str = "package.json pnpm-workspace.yaml deno.json pyproject.toml setup.py setup.cfg Pipfile go.mod \
    Cargo.toml Gemfile composer.json pom.xml build.gradle build.gradle.kts libs.versions.toml mix.exs CMakeLists.txt \
    MODULE.bazel meson.build pubspec.yaml Package.swift Directory.Packages.props";

pub fn answer(repository: &Repository, question: &Question) -> Option<String> {
    ports::answer(repository, question)
        .or_else(|| versions::answer(repository, question))
        .or_else(|| variables::answer(repository, question))
        .or_else(|| stack::answer(repository, question))
}

/// The files that list the project's dependencies, the likeliest first.
fn manifests<'a>(repository: &'a Repository, question: &Question) -> Vec<&'a str> {
    own_files(repository, question, |file| {
        let name = name_of(file);
        is_listed(name, MANIFESTS)
            || (file.contains("requirements") && name.ends_with(".txt"))
            || name.ends_with(".csproj")
            || name.ends_with(".gemspec")
    })
}

fn compose_files<'a>(repository: &'a Repository, question: &Question) -> Vec<&'a str> {
    own_files(repository, question, |file| {
        name_of(file).contains("compose") && file.ends_with("ml")
    })
}

fn own_files<'a>(repository: &'a Repository, question: &Question, is_wanted: impl Fn(&str) -> bool) -> Vec<&'a str> {
    let mut files = repository.files(&question.subject, is_wanted);
    files.truncate(MAX_MANIFESTS);
    files.retain(|file| standing(file) == Standing::Own);
    files
}

/// Whether the question asks how to do something, and not what is so.
fn asks_how(question: &Question) -> bool {
    question.has("how command")
}
