//! The tools' own commands for everyday needs that are no task, such as adding a dependency.

use devhelp_proto::text::visible;

use super::question::Question;
use super::repository::{Repository, folder_of, in_dir, name_of, named_any};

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

const DEPENDENCY: &str = "dependency dep library lib gem crate";

#[rustfmt::skip]
const NEEDS: &[Need] = &[
    Need { verbs: "add adding install new", nouns: DEPENDENCY, commands: &[
        ("uv.lock", "", "uv add NAME"), ("poetry.lock", "", "poetry add NAME"), ("pdm.lock", "", "pdm add NAME"),
        ("Pipfile", "", "pipenv install NAME"), ("Gemfile", "", "bundle add NAME"),
        ("composer.json", "", "composer require NAME"), ("Cargo.toml", "", "cargo add NAME"),
        ("go.mod", "", "go get NAME"), ("pubspec.yaml", "", "dart pub add NAME"),
        ("requirements.txt", "", "pip install NAME  # and list it in requirements.txt"),
        ("pnpm-lock.yaml", "", "pnpm add NAME"), ("yarn.lock", "", "yarn add NAME"), ("bun.lock", "", "bun add NAME"),
        ("bun.lockb", "", "bun add NAME"), ("package.json", "", "npm install NAME"),
    ] },
    Need { verbs: "remove uninstall drop", nouns: DEPENDENCY, commands: &[
        ("uv.lock", "", "uv remove NAME"), ("poetry.lock", "", "poetry remove NAME"), ("pdm.lock", "", "pdm remove NAME"),
        ("Pipfile", "", "pipenv uninstall NAME"), ("Gemfile", "", "bundle remove NAME"),
        ("composer.json", "", "composer remove NAME"), ("Cargo.toml", "", "cargo remove NAME"),
        ("go.mod", "", "go get NAME@none"), ("pnpm-lock.yaml", "", "pnpm remove NAME"),
        ("yarn.lock", "", "yarn remove NAME"), ("bun.lock", "", "bun remove NAME"),
        ("package.json", "", "npm uninstall NAME"),
    ] },
    Need { verbs: "update upgrade bump", nouns: DEPENDENCY, commands: &[
        ("uv.lock", "", "uv lock --upgrade-package NAME"), ("poetry.lock", "", "poetry update NAME"),
        ("Gemfile", "", "bundle update NAME"), ("composer.json", "", "composer update NAME"),
        ("Cargo.toml", "", "cargo update NAME"), ("go.mod", "", "go get NAME@latest"),
        ("mix.exs", "", "mix deps.update NAME"), ("pnpm-lock.yaml", "", "pnpm update NAME"),
        ("yarn.lock", "yarn lockfile v1", "yarn upgrade NAME"), ("yarn.lock", "", "yarn up NAME"),
        ("bun.lock", "", "bun update NAME"), ("package.json", "", "npm update NAME"),
    ] },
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
    Need { verbs: "single one specific individual particular", nouns: "test spec", commands: &[
        ("manage.py", "django", "python manage.py test -k NAME"), ("uv.lock", "pytest", "uv run pytest FILE -k NAME"),
        ("poetry.lock", "pytest", "poetry run pytest FILE -k NAME"), ("pyproject.toml", "pytest", "pytest FILE -k NAME"),
        ("requirements.txt", "pytest", "pytest FILE -k NAME"), ("tox.ini", "pytest", "pytest FILE -k NAME"),
        ("Gemfile", "rspec", "bundle exec rspec FILE:LINE"), ("Gemfile", "rails", "bin/rails test FILE:LINE"),
        ("Gemfile", "", "bundle exec ruby -Itest FILE -n NAME"), ("artisan", "", "php artisan test --filter NAME"),
        ("composer.json", "pestphp", "vendor/bin/pest --filter NAME"), ("composer.json", "phpunit", "vendor/bin/phpunit --filter NAME"),
        ("go.mod", "", "go test -run NAME ./..."), ("Cargo.toml", "", "cargo test NAME"), ("mix.exs", "", "mix test FILE:LINE"),
        ("mvnw", "", "./mvnw test -Dtest=CLASS#METHOD"), ("pom.xml", "", "mvn test -Dtest=CLASS#METHOD"),
        ("gradlew", "", "./gradlew test --tests CLASS.METHOD"), ("global.json", "", "dotnet test --filter NAME"),
        ("deno.json", "", "deno test FILE --filter NAME"), ("package.json", "vitest", "npx vitest run FILE -t NAME"),
        ("package.json", "jest", "npx jest FILE -t NAME"), ("package.json", "mocha", "npx mocha FILE --grep NAME"),
        ("package.json", "playwright", "npx playwright test FILE -g NAME"), ("CMakeLists.txt", "test", "ctest --test-dir build -R NAME"),
        ("meson.build", "test(", "meson test -C build NAME"), ("pubspec.yaml", "", "dart test FILE --name NAME"),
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
    let has_noun = |need: &Need| question.has(need.nouns) || (need.nouns == DEPENDENCY && means_dependency);
    let need = NEEDS.iter().find(|need| question.has(need.verbs) && has_noun(need))?;

    let names: Vec<&str> = need.commands.iter().map(|(name, ..)| *name).collect();
    let files = repository.own_files(&question.subject, &named_any(&names.join(" ")), MAX_FILES);
    for dir in files.iter().map(|file| folder_of(file)) {
        for (name, mark, command) in need.commands {
            // The packages of a workspace share the lockfile at its root.
            let is_in_reach = |file: &str| folder_of(file) == dir || is_shared_lockfile(file, dir, &files);
            let mut signs = files.iter().filter(|file| name_of(file) == *name && is_in_reach(file));
            if let Some(file) =
                signs.find(|file| mark.is_empty() || repository.read(file).to_lowercase().contains(mark))
            {
                return Some(usual(dir, command, file));
            }
        }
    }
    None
}

fn is_shared_lockfile(file: &str, dir: &str, files: &[&str]) -> bool {
    let is_node_package = files.contains(&format!("{dir}/package.json").as_str());
    is_node_package && ["pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"].contains(&file)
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
