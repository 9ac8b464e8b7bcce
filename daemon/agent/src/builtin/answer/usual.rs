//! The tools' own commands for everyday needs that are no task, such as adding a dependency.

use devhelp_proto::text::visible;

use super::question::Question;
use super::repository::{Repository, folder_of, in_dir, name_of, named_any};
use crate::builtin::dependencies::{Change, how_to_change, manifest_pattern};
use crate::builtin::selection::how_to_select;

const MAX_FILES: usize = 40;

pub struct Usual {
    /// The answer, with the file that it follows from.
    pub text: String,
    /// The command's last words before its placeholder, by which it is recognised in the docs.
    pub start: String,
}

struct Need {
    verbs: &'static str,
    nouns: &'static str,
    /// A file's name, a text that the file must hold, and the command. The first that fits a folder wins.
    commands: &'static [(&'static str, &'static str, &'static str)],
}

const CHANGES: [(&str, Change); 3] = [
    ("add adding install new", Change::Add),
    ("remove uninstall drop", Change::Remove),
    ("update upgrade bump", Change::Upgrade),
];

/// The words that name a language, and how the names of its manifests start.
const ECOSYSTEMS: [(&str, &str); 5] = [
    ("python pip", "pyproject requirements Pipfile"),
    ("javascript js node npm", "package.json"),
    ("ruby gem", "Gemfile"),
    ("rust crate", "Cargo"),
    ("php", "composer"),
];

#[rustfmt::skip]
const NEEDS: &[Need] = &[
    Need { verbs: "add adding create creating new generate make write", nouns: "migration migrations", commands: &[
        ("manage.py", "django", "python manage.py makemigrations"),
        ("requirements.txt", "flask-migrate", "flask db migrate -m NAME"),
        ("pyproject.toml", "flask-migrate", "flask db migrate -m NAME"),
        ("alembic.ini", "", "alembic revision --autogenerate -m NAME"),
        ("Gemfile", "rails", "bin/rails generate migration NAME"), ("artisan", "", "php artisan make:migration NAME"),
        ("composer.json", "doctrine-migrations-bundle", "php bin/console doctrine:migrations:diff"),
        ("mix.exs", ":ecto", "mix ecto.gen.migration NAME"), ("package.json", "\"prisma\"", "npx prisma migrate dev --name NAME"),
        ("package.json", "drizzle-kit", "npx drizzle-kit generate"), ("package.json", "\"knex\"", "npx knex migrate:make NAME"),
        ("diesel.toml", "", "diesel migration generate NAME"), ("Cargo.toml", "sqlx", "sqlx migrate add NAME"),
    ] },
    Need { verbs: "rollback undo revert", nouns: "migration migrations", commands: &[
        ("manage.py", "django", "python manage.py migrate APP EARLIER_MIGRATION"),
        ("requirements.txt", "flask-migrate", "flask db downgrade"), ("alembic.ini", "", "alembic downgrade -1"),
        ("Gemfile", "rails", "bin/rails db:rollback"), ("artisan", "", "php artisan migrate:rollback"),
        ("mix.exs", ":ecto", "mix ecto.rollback"), ("diesel.toml", "", "diesel migration revert"),
    ] },
];

pub fn command(repository: &Repository, question: &Question) -> Option<Usual> {
    if !question.wants_command() {
        return None;
    }
    // In a monorepo, "a new package" is more often one of its own.
    let means_dependency = question.has("package") && question.has("add install remove update upgrade");
    if (means_dependency || question.has("dependency dep library lib gem crate"))
        && let Some((_, change)) = CHANGES.iter().find(|(verbs, _)| question.has(verbs))
    {
        let mut manifests = repository.own_files(&question.subject, &manifest_pattern(), MAX_FILES);
        if let Some((_, start)) = ECOSYSTEMS.iter().find(|(words, _)| question.has(words)) {
            manifests.retain(|manifest| start.split(' ').any(|start| name_of(manifest).starts_with(start)));
        }
        return manifests.iter().find_map(|manifest| {
            let (command, sign) = how_to_change(repository, manifest, *change)?;
            Some(usual(folder_of(manifest), command, &sign))
        });
    }
    if question.has("single one specific individual particular") && question.has("test spec") {
        let text = how_to_select(repository.env, &repository.here)?;
        let start = text.lines().next()?.trim().to_owned();
        return Some(Usual { text, start });
    }
    let need = NEEDS
        .iter()
        .find(|need| question.has(need.verbs) && question.has(need.nouns))?;

    let names: Vec<&str> = need.commands.iter().map(|(name, ..)| *name).collect();
    let files = repository.own_files(&question.subject, &named_any(&names.join(" ")), MAX_FILES);
    for dir in files.iter().map(|file| folder_of(file)) {
        for (name, mark, command) in need.commands {
            let mut signs = files
                .iter()
                .filter(|file| name_of(file) == *name && folder_of(file) == dir);
            if let Some(file) =
                signs.find(|file| mark.is_empty() || repository.read(file).to_lowercase().contains(mark))
            {
                return Some(usual(dir, command, file));
            }
        }
    }
    None
}

fn usual(dir: &str, command: &str, file: &str) -> Usual {
    let is_fixed = |word: &&str| !word.starts_with(|c: char| c == '-' || c.is_ascii_uppercase());
    let fixed_words: Vec<&str> = command.split(' ').take_while(is_fixed).collect();
    Usual {
        text: format!(
            "    {}\n\nThat is the usual command with {}.\n",
            in_dir(dir, command),
            visible(file)
        ),
        start: fixed_words[fixed_words.len().saturating_sub(2)..].join(" "),
    }
}
