//! Says which database, framework, package manager or licence a project uses.

use super::{asks_how, compose_files, manifests, own_files, versions};
use crate::builtin::answer::pattern::Pattern;
use crate::builtin::answer::question::Question;
use crate::builtin::answer::repository::{Quote, Repository, is_comment, name_of, named_any};
use crate::builtin::answer::term::stems;

const MAX_PRODUCTS: usize = 4;
const GENERAL_WORDS: &str = "framework library tool kind sort engine system need require built written based under \
    backend frontend default production development dev unit runner server support talk connect released";

/// A kind of tool that can be asked for.
struct Role {
    words: &'static str,
    /// Each product's name, and a pattern for a line of a manifest or of settings that shows its use.
    products: &'static [(&'static str, &'static str)],
}

#[rustfmt::skip]
const ROLES: &[Role] = &[
    Role { words: "database databases db", products: &[
        ("PostgreSQL", r#"postgres|psycopg|asyncpg|["']pg["']|lib/pq|/pgx|npgsql|pgsql|postgrex"#),
        ("MySQL", "mysql|trilogy"), ("MariaDB", "mariadb"), ("SQLite", "sqlite"), ("MongoDB", "mongo"),
        ("H2", r"h2database|jdbc:h2"), ("HSQLDB", "hsqldb"), ("SQL Server", "sqlserver|mssql"), ("DynamoDB", "dynamodb"),
    ] },
    Role { words: "orm", products: &[
        ("Prisma", "prisma"), ("Drizzle", "drizzle-orm"), ("TypeORM", "typeorm"), ("Sequelize", "sequelize"),
        ("Mongoose", "mongoose"), ("SQLModel", "sqlmodel"), ("SQLAlchemy", "sqlalchemy"), ("Doctrine", "doctrine/orm"),
        ("JPA with Hibernate", "hibernate|data-jpa"), ("GORM", r"gorm\.io"), ("Diesel", "^diesel"), ("Ecto", ":ecto"),
        ("Entity Framework", "entityframework"), ("Active Record", r#"gem ["'](?:rails|activerecord)["']"#),
        ("Eloquent", "laravel/framework"), ("Django's ORM", r"\bdjango\b[^-]"),
    ] },
    Role { words: "test tests testing", products: &[
        ("Vitest", "vitest"), ("Jest", r"\bjest\b"), ("Mocha", "mocha"), ("AVA", r#""ava""#), ("pytest", "pytest"),
        ("RSpec", "rspec"), ("Minitest", "minitest"), ("Pest", "pestphp/pest\""), ("PHPUnit", "phpunit"),
        ("JUnit", "junit|spring-boot-starter-test"), ("TestNG", "testng"), ("xUnit", "xunit"), ("NUnit", "nunit"),
        ("GoogleTest", "gtest|googletest"), ("Catch2", "catch2"), ("Ginkgo", "ginkgo"), ("Testify", "testify"),
        ("Playwright", "playwright"), ("Cypress", "cypress"), ("go test", r"^go \d"), ("cargo test", r"^\[package\]"),
    ] },
    Role { words: "linter linters linting lint formatter formatters formatting", products: &[
        ("ESLint", "eslint"), ("Biome", "biome"), ("Oxlint", "oxlint"), ("Prettier", "prettier"), ("Ruff", r"\bruff\b"),
        ("Black", r"\bblack\b"), ("Flake8", "flake8"), ("Pylint", "pylint"), ("RuboCop", "rubocop"),
        ("Standard", r#"gem ["']standard"#), ("PHP CS Fixer", "php-cs-fixer"), ("Pint", "laravel/pint"),
        ("PHPStan", "phpstan"), ("Checkstyle", "checkstyle"), ("Spotless", "spotless"), ("Clippy", "clippy"),
        ("golangci-lint", "golangci"), ("Credo", ":credo"),
    ] },
    Role { words: "queue queues job jobs broker", products: &[
        ("Sidekiq", "sidekiq"), ("Solid Queue", "solid_queue"), ("GoodJob", "good_job"), ("Resque", "resque"),
        ("Celery", "celery"), ("RQ", r"\brq\b"), ("arq", r"\barq\b"), ("BullMQ", r"\bbull(?:mq)?\b"), ("Oban", ":oban"),
        ("Horizon", "laravel/horizon"), ("Hangfire", "hangfire"), ("Asynq", "asynq"), ("RabbitMQ", "rabbitmq|amqp"),
        ("Kafka", "kafka"), ("NATS", r"\bnats\b"),
    ] },
    Role { words: "framework frameworks stack", products: &[
        ("Next.js", r#""next":"#), ("Nuxt", r#""nuxt":"#), ("NestJS", "@nestjs/core"), ("Angular", "@angular/core"),
        ("Django", r#"^\s*"?django\b[^-]"#), ("FastAPI", r#"^\s*"?fastapi\b"#), ("Flask", r#"^\s*"?flask\b[^-]"#),
        ("Rails", r#"gem ["']rails["']"#), ("Sinatra", "sinatra"), ("Laravel", "laravel/framework"),
        ("Symfony", "symfony/framework-bundle"), ("Spring Boot", "spring-boot"), ("Phoenix", ":phoenix,"),
        ("ASP.NET Core", r"sdk\.web"), ("Express", r#""express":"#), ("Fastify", r#""fastify":"#),
        ("React", r#""react":"#), ("Vue", r#""vue":"#), ("Svelte", r#""svelte":"#), ("Gin", "gin-gonic/gin"),
        ("Echo", "labstack/echo"), ("chi", "go-chi/chi"), ("Axum", r"^axum\b"), ("Actix Web", "^actix-web"),
    ] },
];

/// The file that shows a package manager's use. A lockfile comes before the manifest that several managers share.
#[rustfmt::skip]
const PACKAGE_MANAGERS: [(&str, &str); 22] = [
    ("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun"),
    ("package-lock.json", "npm"), ("uv.lock", "uv"), ("poetry.lock", "poetry"), ("pdm.lock", "pdm"),
    ("Pipfile", "pipenv"), ("requirements.txt", "pip"), ("Gemfile", "bundler"), ("composer.json", "composer"),
    ("Cargo.toml", "cargo"), ("go.mod", "go modules"), ("pom.xml", "maven"), ("build.gradle", "gradle"),
    ("build.gradle.kts", "gradle"), ("mix.exs", "mix"), ("deno.json", "deno"), ("MODULE.bazel", "bazel"),
    ("meson.build", "meson"), ("CMakeLists.txt", "cmake"),
];

pub fn answer(repository: &Repository, question: &Question) -> Option<String> {
    let is_only_about = |words: &str| question.subject_without(&format!("{words} {GENERAL_WORDS}")).is_empty();
    if question.has("license licence licensed") && is_only_about("license licence open source") {
        return licence(repository, question);
    }
    if asks_how(question) || question.has("where") {
        return None;
    }
    let named_managers = PACKAGE_MANAGERS.iter().filter(|(_, name)| question.has(name));
    if question.has_phrase(&["package manager", "dependency manager", "build tool", "build system"])
        || (named_managers.count() > 1 && question.has("or"))
    {
        return package_managers(repository, question);
    }

    // "What runs the tests?" asks for a command, so a tool is meant only with one of these words.
    let asks_for_tool =
        question.has("use uses used using framework library runner tool stack database db orm linter formatter");
    if !asks_for_tool || !question.has("what which whats") {
        let asks_whether_used = question.has("use uses using depend") && question.has("do does are is");
        return match &question.subject_without("depend")[..] {
            [only] if asks_whether_used => versions::of_dependency(repository, question, &only.word),
            _ => None,
        };
    }
    let is_asked = |role: &&Role| {
        question.has(role.words) && is_only_about(&format!("{} web tech e2e background task message", role.words))
    };
    match ROLES.iter().find(is_asked) {
        Some(role) => products(repository, question, role),
        None if question.has("library framework") => named_after_role(repository, question),
        None => None,
    }
}

/// Many libraries have their job in their name, which answers "which auth library do we use?".
fn named_after_role(repository: &Repository, question: &Question) -> Option<String> {
    let [role] = &question.subject_without(GENERAL_WORDS)[..] else {
        return None;
    };
    let dependency = Pattern::new(
        r#"^\s*(?:gem )?["']?([@\w./-]+)["']?(?:\s*[:=,]\s*["']|[ =<>~]+)[v^~>= ]*\d|^\s*gem ["']([\w-]+)"#,
    );
    let is_named = |line: &str| {
        dependency
            .group(line)
            .is_some_and(|name| stems(name).contains(&role.stem))
    };
    let files = manifests(repository, question).into_iter();
    let quotes: Vec<Quote> = files
        .flat_map(|file| repository.lines(file, is_named))
        .take(MAX_PRODUCTS)
        .collect();
    (!quotes.is_empty()).then(|| repository.show(&quotes))
}

fn products(repository: &Repository, question: &Question, role: &Role) -> Option<String> {
    // The settings say which of several installed drivers is in use, so they come first.
    let settings = r"(?:^|/)(?:database\.yml[.\w]*|schema\.prisma|settings(?:/\w+)?\.py|config\.py|application\.(?:properties|ya?ml)|\.env\.(?:example|sample|dist))$";
    let mut files = Vec::new();
    if role.words.starts_with("database") {
        files = own_files(repository, question, settings);
        files.extend(compose_files(repository, question));
    }
    files.extend(manifests(repository, question));

    let mut unseen: Vec<(&str, Pattern)> = Vec::new();
    for (name, pattern) in role.products {
        unseen.push((name, Pattern::new(&format!("(?i){pattern}"))));
    }
    let mut found = Vec::new();
    for file in files {
        for quote in repository.lines(file, |line| !is_comment(line)) {
            if let Some(position) = unseen.iter().position(|(_, pattern)| pattern.is_in(&quote.text)) {
                found.push((unseen.remove(position).0, quote));
            }
        }
    }
    show(repository, found)
}

fn package_managers(repository: &Repository, question: &Question) -> Option<String> {
    let manager_of = |file: &str| PACKAGE_MANAGERS.iter().find(|(name, _)| *name == name_of(file));
    let mut found = Vec::new();
    for quote in repository.lines("package.json", |line| line.contains("\"packageManager\"")) {
        let mut managers = PACKAGE_MANAGERS.iter().map(|(_, name)| *name);
        let manager = managers.find(|name| quote.text.contains(&format!("\"{name}@")));
        found.extend(manager.map(|name| (name, quote)));
    }
    let names = PACKAGE_MANAGERS.map(|(name, _)| name).join(" ");
    for file in own_files(repository, question, &named_any(&names)) {
        if let Some((_, name)) = manager_of(file)
            && !found.iter().any(|(listed, _)| listed == name)
        {
            found.push((name, Quote::new(file, 1, "")));
        }
    }
    show(repository, found)
}

fn licence(repository: &Repository, question: &Question) -> Option<String> {
    let declared = Pattern::new(r#"^\s*"?licen[sc]e"?\s*[:=]\s*\S"#);
    let mut quotes = Vec::new();
    if let Some(manifest) = manifests(repository, question).first() {
        quotes.extend(
            repository
                .lines(manifest, |line| declared.is_in(line))
                .into_iter()
                .take(1),
        );
    }

    let paths = r"(?i)^(?:licen[sc]e|mit-license|copying|unlicense)[^/]*$";
    let mut name = "";
    for file in repository.own_files(&[], paths, 2) {
        // These two licences are often copied without their titles.
        let text = repository.read(file);
        if text.contains("Permission is hereby granted, free of charge") {
            name = "The text is that of the MIT licence.\n\n";
        } else if text.contains("Redistribution and use in source and binary forms") {
            name = "The text is that of a BSD licence.\n\n";
        }
        let opening: Vec<&str> = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .take(2)
            .collect();
        quotes.push(Quote::new(file, 1, &opening.join("\n")));
    }
    // Several files or a manifest say it better themselves.
    if quotes.len() > 1 {
        name = "";
    }
    (!quotes.is_empty()).then(|| format!("{name}{}", repository.show(&quotes)))
}

fn show(repository: &Repository, found: Vec<(&str, Quote)>) -> Option<String> {
    let (names, quotes): (Vec<&str>, Vec<Quote>) = found.into_iter().take(MAX_PRODUCTS).unzip();
    (!names.is_empty()).then(|| format!("{}\n\n{}", names.join(", "), repository.show(&quotes)))
}
