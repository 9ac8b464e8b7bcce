//! Code generators, linters and site builders that a file of their own gives away.

use super::source::Source;
use super::tool::{Row, Tool};
use super::{Runner, Task};
use crate::tasks::is_in;

pub const RUNNER: Runner = Runner {
    matches: |_, name| TOOLS.iter().any(|(files, ..)| is_in(files, name)),
    read,
};

/// The names that the file may have, the program, and its task.
#[rustfmt::skip]
const TOOLS: [(&str, &str, Row); 13] = [
    (".air.toml", "air", ("watch", "", "Start the Go program with live reload")),
    ("sqlc.yaml sqlc.yml sqlc.json", "sqlc", ("generate:sql", "generate", "Generate the code for the SQL queries with sqlc")),
    ("buf.gen.yaml", "buf", ("generate:proto", "generate", "Generate the code for the protobuf files with Buf")),
    ("buf.yaml", "buf", ("lint:proto", "lint", "Lint the protobuf files with Buf")),
    (".mockery.yaml .mockery.yml", "mockery", ("generate:mocks", "", "Generate the mocks with mockery")),
    ("deny.toml", "cargo", ("audit", "deny check", "Check the dependencies for known vulnerabilities and licenses")),
    (".yamllint .yamllint.yml .yamllint.yaml", "yamllint", ("lint:yaml", ".", "Lint the YAML files with yamllint")),
    ("typos.toml _typos.toml .typos.toml", "typos", ("spelling", "", "Check the spelling with typos")),
    (".codespellrc", "codespell", ("spelling", "", "Check the spelling with codespell")),
    ("book.toml", "mdbook", ("book", "build", "Build the documentation book with mdBook")),
    ("book.toml", "mdbook", ("book-serve", "serve", "Serve the documentation book locally, to preview it")),
    ("Doxyfile", "doxygen", ("docs", "", "Generate the API documentation with Doxygen")),
    ("hugo.toml hugo.yaml", "hugo", ("serve", "server", "Serve the Hugo site locally")),
];

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let mut tasks = Vec::new();
    for (files, program, row) in TOOLS {
        if is_in(files, source.name()) {
            tasks.extend(Tool::on_path(source, program).tasks(&[row]));
        }
    }
    Ok(tasks)
}
