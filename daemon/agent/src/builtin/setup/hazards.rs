//! What a team's script may do that a setup must not: wipe a database, or replace `.env`.
//!
//! The scripts are in any language, so these go by words. In doubt they say yes, and the plain install runs instead.

use std::sync::LazyLock;

use devhelp_workspace::shell::scan;
use devhelp_workspace::words::is_listed;
use regex::Regex;

use super::database;

const WIPING_WORDS: &str =
    "reset drop dropdb wipe fresh refresh rollback downgrade down truncate flush loss zero revert undo";
const DATABASE_WORDS: &str =
    "database schema table sql psql mysql sqlite dropdb typeorm knex sequelize ecto manage artisan";
const WRITING_WORDS: &str = "cp mv copy ln tee install sed truncate dd rsync open write FileUtils.cp File.write writeFileSync \
    copyFileSync copyfile";
const REMOVING_WORDS: &str = "rm unlink rimraf del FileUtils.rm";
/// A check that `.env` is missing covers this many lines after it.
const GUARDED_LINES: usize = 3;

/// As in `[ ! -f .env ]`, `File.exist?(".env")` and `file_exists('.env')`.
static DOTENV_CHECK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"((\[|\btest) +(! +)?-[efs] +|(?i:exists?)\w*\??[ (]*)["']?(\./)?\.env(["' )]|$)"#)
        .expect("the pattern is valid")
});

/// Whether a command in `code` empties a database, or takes migrations back.
pub fn wipes_database(code: &str) -> bool {
    code.lines()
        .flat_map(|line| line.split(['&', ';', '|']))
        .any(|command| {
            let command = command.to_lowercase();
            let words: Vec<&str> = command.split(|c: char| !c.is_ascii_alphanumeric()).collect();
            let is_about_database = |word: &&str| database::is_migration_word(word) || is_listed(word, DATABASE_WORDS);
            words.iter().any(is_about_database) && words.iter().any(|word| is_listed(word, WIPING_WORDS))
        })
}

/// Whether `code` removes `.env`, or writes it with no check that it is missing.
pub fn may_overwrite_dotenv(code: &str) -> bool {
    let lines: Vec<&str> = code.lines().collect();
    let overwrites = |(number, line): (usize, &&str)| {
        let fragments = scan::fragments(line, "\"'`(),;&|@<>=");
        let words: Vec<&str> = fragments.map(|word| word.rsplit('/').next().unwrap_or(word)).collect();
        let has = |list| words.iter().any(|word| is_listed(word, list));
        if !words.contains(&".env") {
            return false;
        }
        let nearby = &lines[number.saturating_sub(GUARDED_LINES)..=number];
        let is_guarded =
            has("--no-clobber") || line.contains("cp -n") || nearby.iter().any(|line| DOTENV_CHECK.is_match(line));
        has(REMOVING_WORDS) || ((has(WRITING_WORDS) || line.contains('>')) && !is_guarded)
    };
    code.contains("key:generate") || lines.iter().enumerate().any(overwrites)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wipe_is_known_in_each_tools_spelling() {
        for code in [
            "prisma db push --force-reset",
            "prisma db push --accept-data-loss",
            "alembic downgrade base",
            "knex migrate:rollback --all",
            "typeorm schema:drop",
            "psql -c 'DROP DATABASE shop'",
            "npm ci && python manage.py flush",
        ] {
            assert!(wipes_database(code), "{code}");
        }
        for code in [
            "prisma migrate deploy",
            "docker compose down; alembic upgrade head",
            "jest --reset-modules",
        ] {
            assert!(!wipes_database(code), "{code}");
        }
    }

    #[test]
    fn only_a_check_of_dotenv_itself_guards_a_write() {
        for code in [
            "cat .env.example >.env",
            "envsubst < .env.example >./.env",
            "rm -f .env\ncp -n .env.example .env",
            "echo 'files exist'\ncp .env.example .env",
            "[ -f .env.example ] && cp .env.example .env",
        ] {
            assert!(may_overwrite_dotenv(code), "{code}");
        }
        for code in [
            "[ -f .env ] || cp .env.example .env",
            "if [ ! -e \".env\" ]; then\n  cp .env.example .env\nfi",
            "php -r \"file_exists('.env') || copy('.env.example', '.env');\"",
            "cp -n .env.example .env",
            "source .env",
        ] {
            assert!(!may_overwrite_dotenv(code), "{code}");
        }
    }
}
