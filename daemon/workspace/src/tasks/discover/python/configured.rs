//! Python tools that a file of their own gives away: Alembic, MkDocs and Sphinx.

use std::path::Path;

use super::environment::{tool, tool_argv};
use crate::tasks::Task;
use crate::tasks::discover::Runner;
use crate::tasks::discover::source::Source;
use crate::tasks::discover::tool::{Row, Tool};

pub const ALEMBIC: Runner = Runner {
    matches: |_, name| name == "alembic.ini",
    read: read_alembic,
};
pub const MKDOCS: Runner = Runner {
    matches: |_, name| ["mkdocs.yml", "mkdocs.yaml"].contains(&name),
    read: |source| Ok(tool(source, "mkdocs").tasks(&MKDOCS_TASKS)),
};
pub const SPHINX: Runner = Runner {
    matches: |dir, name| name == "conf.py" && SPHINX_FOLDERS.iter().any(|folder| dir.ends_with(folder)),
    read: read_sphinx,
};

const ALEMBIC_TASKS: [Row; 5] = [
    ("migrate", "upgrade head", "Apply the database migrations"),
    (
        "makemigrations",
        "revision --autogenerate",
        "Create a new migration (an Alembic revision)",
    ),
    ("rollback", "downgrade -1", "Roll back the last database migration"),
    ("migration-status", "current", "Show the current database migration"),
    ("migration-history", "history", "List the migrations"),
];
const MKDOCS_TASKS: [Row; 2] = [
    ("docs", "build", "Build the documentation"),
    ("docs-serve", "serve", "Serve the documentation locally, to preview it"),
];
const SPHINX_MAKE_TASKS: [Row; 3] = [
    ("html", "html", "Build the HTML documentation"),
    ("linkcheck", "linkcheck", "Check the links in the documentation"),
    ("clean", "clean", "Delete the built documentation"),
];
const SPHINX_FOLDERS: [&str; 4] = ["docs", "doc", "docs/source", "doc/source"];

fn read_alembic(source: &Source) -> Result<Vec<Task>, String> {
    // Flask-Migrate's file names no scripts, and works only through `flask db`.
    if !source.text()?.contains("script_location") {
        return Ok(Vec::new());
    }
    Ok(tool(source, "alembic").tasks(&ALEMBIC_TASKS))
}

fn read_sphinx(conf: &Source) -> Result<Vec<Task>, String> {
    let has_source_folder = Path::new(conf.dir()).ends_with("source");
    let mut project = conf.seen_from_parent();
    if has_source_folder {
        project = project.seen_from_parent();
    }
    let input = conf.path_from(project.dir()).trim_end_matches("/conf.py");
    // These are the folders that sphinx-quickstart chooses for each layout.
    let output = match input.strip_suffix("/source") {
        Some(docs) => format!("{docs}/build/html"),
        None => format!("{input}/_build/html"),
    };
    let sphinx = Tool::new(&project, "sphinx", &tool_argv(&project, "sphinx-build", "sphinx"));
    let mut tasks = vec![sphinx.task_with("docs", &["-b", "html", input, &output], "Build the documentation")];

    // sphinx-quickstart's Makefile passes any target on to Sphinx, and so names none.
    let folder = if has_source_folder {
        conf.seen_from_parent()
    } else {
        conf.seen_from(conf.dir())
    };
    if folder.text_of("Makefile").contains("\n%: Makefile") {
        for task in Tool::on_path(&folder, "make").tasks(&SPHINX_MAKE_TASKS) {
            tasks.push(Task {
                yields_id: true,
                ..task
            });
        }
    }
    Ok(tasks)
}
