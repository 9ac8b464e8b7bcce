//! The tasks of Ruby projects.

mod gemfile;
mod rake;

pub use gemfile::GEMFILE;
pub use rake::RAKE;

use super::source::Source;

/// How a maintainer would start a program that a gem installs.
pub fn gem_argv(source: &Source, program: &str) -> Vec<String> {
    let words: &[&str] = match source.nearest(&["Gemfile"]) {
        Some(_) => &["bundle", "exec", program],
        None => &[program],
    };
    words.iter().map(|word| word.to_string()).collect()
}

/// How to start `rails`, if the directory of `source` is a Rails application.
fn rails_argv(source: &Source) -> Option<Vec<String>> {
    if !source.text_of("config/application.rb").contains("Rails::Application") {
        return None;
    }
    if source.relative("bin/rails").is_some_and(|stub| stub.is_executable()) {
        return Some(vec!["bin/rails".to_owned()]);
    }
    Some(gem_argv(source, "rails"))
}
