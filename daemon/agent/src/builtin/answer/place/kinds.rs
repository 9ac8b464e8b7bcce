//! Finds a kind of file, such as "the routes" or "the CI config", by the names and lines that are usual for it.

use devhelp_workspace::words::is_listed;
use indexmap::IndexMap;

use super::routes::ROUTE_LINE;
use crate::builtin::answer::pattern::Pattern;
use crate::builtin::answer::question::Question;
use crate::builtin::answer::repository::{Quote, Reach, Repository, SOURCE_FILES, Standing, is_comment, standing};
use crate::builtin::answer::term::{Term, stems};

const MAX_PLACES: usize = 6;
const MAX_MATCHED_FILES: usize = 3;
/// Any kind of file can be asked for with these words.
const GENERAL_WORDS: &str = "config configuration directory dir listed specified registered project source setup open";
/// In "the express error handler", the framework only says which world the question is from. The code seldom names it.
pub const FRAMEWORKS: &str = "django flask fastapi rails laravel symfony phoenix spring express koa fastify nestjs next \
    nextjs nuxt react vue angular svelte gin axum actix";

struct FileKind {
    /// The question must have one of these.
    names: &'static str,
    /// It may also have these.
    other_words: &'static str,
    /// Matches a path, from the start of any of its parts. A match that ends in a slash names a folder.
    paths: &'static str,
    /// Matches a line of source code that marks such a file, or is empty.
    lines: &'static str,
}

#[rustfmt::skip]
const KINDS: &[FileKind] = &[
    FileKind {
        names: "routes routing router routers urls endpoints", other_words: "api http web url rest backend server",
        paths: r"(?:routes?|router|urls)\.\w+$|routes/|routers/", lines: ROUTE_LINE,
    },
    FileKind {
        names: "migrations migration", other_words: "database db schema sql",
        paths: r"migrations?/|db/migrate/|alembic/versions/|db/changelog/|migrations\.\w+$", lines: "",
    },
    FileKind {
        names: "graphql", other_words: "schema",
        paths: r"[^/]*\.graphqls$|schema\.(?:graphql|gql)$", lines: "",
    },
    FileKind {
        names: "schema tables", other_words: "database db sql prisma",
        paths: r"schema\.(?:rb|prisma|sql|ts)$|structure\.sql$|models\.py$|migrations\.\w+$|migrations/", lines: "",
    },
    FileKind {
        names: "models entities", other_words: "database db data domain orm",
        paths: r"models?/|models\.py$|entity/|entities/|schema\.prisma$", lines: "",
    },
    FileKind {
        names: "database db", other_words: "connection connect settings setup url credentials string",
        paths: r"database\.(?:ya?ml|php)[.\w]*$|doctrine\.yaml$|application[-\w]*\.(?:properties|ya?ml)$|schema\.prisma$|drizzle\.config\.\w+$|(?:db|database)\.(?:py|go|ts|js|rs)$",
        lines: r"^DATABASES\b|DATABASE_UR[LI]\b|create_engine\(|sql\.Open\(|mongoose\.connect\(",
    },
    FileKind {
        names: "ci workflows workflow pipeline pipelines actions", other_words: "github gitlab cd build jobs",
        paths: r"\.github/workflows/.*\.ya?ml$|\.gitlab-ci\.yml$|\.circleci/config\.yml$|jenkinsfile$|\.travis\.yml$|azure-pipelines\.yml$|\.buildkite/", lines: "",
    },
    FileKind {
        names: "entry entrypoint main start starts startup", other_words: "point program server cli binary execution",
        paths: r"(?:main|__main__|program)\.(?:go|rs|py|[jt]sx?|c|cpp|cs|kt|dart)$|^(?:src/)?(?:index|server|app)\.(?:[jt]sx?|py)$|manage\.py$|[aw]sgi\.py$|config\.ru$|public/index\.php$",
        lines: r"^(?:pub )?(?:async )?(?:func|fn|fun|int) main\(|static .*\b[mM]ain\(|^app = (?:Flask|FastAPI|create_app)\(",
    },
    FileKind {
        names: "flags options arguments args", other_words: "cli line parsed parsing",
        paths: r"(?:cli|args|flags|options)\.(?:go|rs|py|[jt]s|c|cpp|rb)$",
        lines: r"ArgumentParser\(|@click\.option|derive\(.*Parser|Arg::new\(|\bflag\.(?:String|Bool|Int)\w*\(|getopt(?:_long)?\(|OptionParser\.new|cobra\.Command\{",
    },
    FileKind {
        names: "tests specs test", other_words: "unit",
        paths: r"(?:tests?|specs?|__tests__|e2e)/|tests?\.py$|[^/]*(?:_test|\.test|\.spec)\.\w+$", lines: "",
    },
    FileKind {
        names: "docs documentation", other_words: "",
        paths: r"(?:docs?|documentation|book)/|^(?:readme|contributing)\.\w+$", lines: "",
    },
    FileKind {
        names: "dependencies deps requirements packages", other_words: "python node",
        paths: r"(?:package\.json|pyproject\.toml|requirements[^/]*\.txt|go\.mod|cargo\.toml|gemfile|composer\.json|pom\.xml|build\.gradle(?:\.kts)?|mix\.exs|[^/]*\.csproj)$|requirements/", lines: "",
    },
    FileKind {
        names: "workspace workspaces", other_words: "packages members modules",
        paths: r"(?:pnpm-workspace\.yaml|go\.work|lerna\.json|settings\.gradle(?:\.kts)?)$", lines: "",
    },
    FileKind {
        names: "docker dockerfile compose container", other_words: "image setup services",
        paths: r"(?:dockerfile[^/]*|(?:docker-)?compose[^/]*\.ya?ml)$", lines: "",
    },
    FileKind {
        names: "lint linter linting", other_words: "rules settings",
        paths: r"(?:\.eslintrc[^/]*|eslint\.config\.\w+|biome\.jsonc?|\.?ruff\.toml|\.flake8|\.pylintrc|\.golangci\.\w+|\.rubocop\.yml|\.standard\.yml|\.?clippy\.toml|phpstan[^/]*|\.clang-tidy|\.pre-commit-config\.yaml)$", lines: "",
    },
    FileKind {
        names: "translations locales i18n", other_words: "strings language",
        paths: r"(?:translations|locales?|i18n|lang)/", lines: "",
    },
    FileKind {
        names: "templates views", other_words: "html",
        paths: r"(?:templates|views)/|views\.py$", lines: "",
    },
    FileKind {
        names: "styles stylesheets css", other_words: "global",
        paths: r"(?:styles|stylesheets|s?css)/|[^/]*\.s?css$", lines: "",
    },
    FileKind {
        names: "assets static images", other_words: "public",
        paths: r"(?:assets|static|public|images)/", lines: "",
    },
    FileKind {
        names: "cron crontab scheduled schedule recurring periodic", other_words: "jobs tasks",
        paths: r"(?:schedule|recurring|cron)\w*\.\w+$|crontab$",
        lines: r"Schedule::|\$schedule->|@Scheduled\b|@Cron\(|(?i:beat_schedule)|cron\.(?:schedule|New)\(",
    },
    FileKind {
        names: "seed seeds fixtures", other_words: "data database db sample",
        paths: r"seeds?\.\w+$|(?:seeds|seeders|fixtures|datafixtures)/|data\.sql$", lines: "",
    },
    FileKind {
        names: "config configuration settings", other_words: "options",
        paths: r"(?:config|settings|configuration)\.\w+$|(?:config|settings)/|application\.(?:properties|ya?ml)$|appsettings\.json$", lines: "",
    },
];

/// The places of the kind of file that the question asks for, if it asks for nothing more.
pub fn find(repository: &Repository, question: &Question) -> Vec<Quote> {
    let asks_for_new = question.has("add new create put");
    for kind in KINDS {
        let rest = question.subject_without(&format!(
            "{} {} {GENERAL_WORDS} {FRAMEWORKS}",
            kind.names, kind.other_words
        ));
        // "A new model" means the folder of models, and "the user model" means one class.
        let is_singular = |word: &String| is_listed(&format!("{word}s"), kind.names);
        let is_asked =
            question.has(kind.names) || (rest.is_empty() && asks_for_new && question.words.iter().any(is_singular));
        if !is_asked {
            continue;
        }
        let mut quotes = by_path(repository, kind.paths, &rest);
        if !kind.lines.is_empty() && rest.is_empty() {
            for quote in by_line(repository, kind.lines) {
                match quotes.iter_mut().find(|listed| listed.file == quote.file) {
                    Some(listed) => *listed = quote,
                    None => quotes.push(quote),
                }
            }
        }
        if !quotes.is_empty() {
            return quotes;
        }
    }
    Vec::new()
}

/// The files and folders that match `paths`, and have all of `about` in their path.
pub fn by_path(repository: &Repository, paths: &str, about: &[Term]) -> Vec<Quote> {
    let pattern = Pattern::new(&format!("(?i)^((?:[^/]*/)*?(?:{paths}))"));
    let is_about = |place: &str| {
        about.is_empty() || {
            let path = stems(place);
            about.iter().all(|term| term.is_in(&path))
        }
    };
    let mut files_by_place = IndexMap::<&str, Vec<&str>>::new();
    let files = repository.files(about, &format!("(?i)(?:^|/)(?:{paths})"));
    for file in files.into_iter().filter(|file| is_about(file)) {
        // With `about`, the place may be a folder below the one that matched, such as `templates/emails/`.
        let matched = pattern.group(file).unwrap_or(file);
        let folders = file.match_indices('/').map(|(slash, _)| &file[..=slash]);
        let mut places = folders.filter(|folder| folder.len() >= matched.len());
        let place = places.find(|folder| is_about(folder)).unwrap_or(file);
        files_by_place.entry(place).or_default().push(file);
    }
    files_by_place.sort_by_cached_key(|place, _| repository.remoteness(place, about));

    let best_standing = files_by_place.keys().map(|place| standing(place)).min();
    let mut quotes = Vec::new();
    for (place, files) in files_by_place.into_iter().take(MAX_PLACES) {
        if Some(standing(place)) != best_standing && standing(place) >= Standing::Test {
            break;
        }
        quotes.push(match files[..] {
            [only] => Quote::new(only, 1, ""),
            _ => Quote::new(place, 0, &summary(&files)),
        });
    }
    quotes
}

fn summary(files: &[&str]) -> String {
    let shown = &files[..files.len().min(MAX_MATCHED_FILES)];
    match files.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The first matching line of the project's own files that have the most such lines.
fn by_line(repository: &Repository, pattern: &str) -> Vec<Quote> {
    let mut firsts = repository.search(pattern, SOURCE_FILES, Reach::Likely(&[]), |file, mut quotes| {
        quotes.retain(|quote| standing(file) == Standing::Own && !is_comment(&quote.text));
        let count = quotes.len();
        quotes.into_iter().take(1).map(|quote| (count, quote)).collect()
    });
    firsts.sort_by_cached_key(|(count, quote)| {
        let remoteness = repository.remoteness(&quote.file, &[]);
        (std::cmp::Reverse(*count), remoteness, quote.file.clone())
    });
    let firsts = firsts.into_iter().take(MAX_MATCHED_FILES);
    firsts.map(|(_, quote)| quote).collect()
}
