//! Judges one setting by its name and value: does it lead to a database on another machine?
//!
//! A setting that is named like a database counts as remote unless its value is provably local. The lists here
//! therefore say what is harmless, so that an unknown scheme or form errs on the safe side.

use devhelp_workspace::shell::scan;
use devhelp_workspace::words::{is_listed, words};

use super::address::{is_file, is_local_connection, is_local_host};

/// Names of engines, as in a variable's name, a URL's scheme or a value such as `DB_CONNECTION=mysql`.
const ENGINES: &str = "pg psql pgsql postgres postgresql postgis mysql mysql2 mysqli mariadb mssql sqlserver sqlsrv \
    mongo mongodb oracle cockroach cockroachdb clickhouse cassandra neo4j libsql turso trilogy ecto prisma";
const DATABASE_WORDS: &str = "db database databases sql rds jdbc datasource sqlalchemy typeorm kv";
/// Other words that end in "db" name a database, as `influxdb` and `appdb` do.
const LOOKALIKES: &str = "adb gdb pdb ipdb lldb imdb tmdb omdb igdb";
const HOST_WORDS: &str = "host hosts hostname hostaddr server servers addr address endpoint ip service";
const URL_WORDS: &str = "url uri dsn conn connection";
/// A setting with one of these words says how to use a database, and not where it is.
const DETAIL_WORDS: &str = "name user username password pass passwd pwd secret key token port schema prefix table \
    engine driver adapter dialect client type vendor provider charset collation encoding locale timezone tz ssl sslmode \
    tls cert ca mode method pool size timeout level log logging version image tag options args dir path file data \
    volume home region email";

/// What a setting's name says of its value.
#[derive(PartialEq, Eq)]
pub enum Role {
    /// The name has nothing to do with a database.
    Unrelated,
    Host,
    /// A user, a password, a port or the like.
    Detail,
    /// The name of a database, as in `POSTGRES_DB`, or else its address.
    NameOrAddress,
    Address,
}

pub fn role_of(name: &str) -> Role {
    let parts = parts_of(name);
    if !parts.iter().any(|part| is_database_word(part)) {
        return Role::Unrelated;
    }
    let has = |list| parts.iter().any(|part| is_listed(part, list));
    let last = parts.last().map_or("", String::as_str);
    // `DB_HOST_NAME` is a host, and `POSTGRES_HOST_AUTH_METHOD` is not.
    let ends_in_detail = is_listed(last, DETAIL_WORDS) && last != "name";
    if has(HOST_WORDS) && !ends_in_detail {
        Role::Host
    } else if has(DETAIL_WORDS) && (ends_in_detail || !has(URL_WORDS)) {
        Role::Detail
    } else if has("db database") && (is_listed(last, "db database test dev") || parts.len() == 1) {
        Role::NameOrAddress
    } else {
        Role::Address
    }
}

/// `value` has its variables filled in.
pub fn is_remote(name: &str, value: &str) -> bool {
    let role = role_of(name);
    if role == Role::Unrelated {
        return has_remote_url(value) || has_remote_pairs(value);
    }
    if let Some(is_local) = is_local_connection(value) {
        return !is_local;
    }
    let is_word = value.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match role {
        Role::Detail => false,
        // `%` is MySQL's pattern for the hosts that may log in.
        Role::Host => !is_local_host(value) && value != "%" && value.parse::<u16>().is_err(),
        Role::NameOrAddress if is_word => false,
        _ => !is_local_host(value) && !is_file(value) && !is_switch(value),
    }
}

/// Whether `text` has a URL of another machine whose scheme is a database's.
pub fn has_remote_url(text: &str) -> bool {
    // `postgresql+psycopg` and `jdbc:mysql` are schemes too.
    remote_schemes(text).any(|scheme| scheme.split(['+', ':']).any(is_database_word))
}

/// Whether `text` is a connection string such as `host=a dbname=b`, for another machine.
pub fn has_remote_pairs(text: &str) -> bool {
    let lowercase = text.to_lowercase();
    let names_database = ["dbname=", "database=", "initial catalog="]
        .iter()
        .any(|key| lowercase.contains(key));
    names_database && is_local_connection(text) == Some(false)
}

/// The scheme of each URL in `text` that leads to another machine.
pub fn remote_schemes(text: &str) -> impl Iterator<Item = &str> {
    scan::fragments(text, "\"'`").filter_map(|word| {
        let (before, _) = word.split_once("://")?;
        let scheme = before.rsplit(['=', '(']).next()?;
        let url = &word[before.len() - scheme.len()..];
        (is_local_connection(url) == Some(false)).then_some(scheme)
    })
}

fn is_database_word(word: &str) -> bool {
    let word = word.to_lowercase();
    let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_known = is_listed(word, ENGINES) || is_listed(word, DATABASE_WORDS);
    is_known || (word.ends_with("db") && !is_listed(word, LOOKALIKES))
}

/// The words of a name in lower case. Those that are run together, as in `DBHOST`, come apart.
fn parts_of(name: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for word in words(name) {
        let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let mut endings = HOST_WORDS.split_whitespace().chain(URL_WORDS.split_whitespace());
        match endings.find_map(|ending| word.strip_suffix(ending).filter(|start| is_database_word(start))) {
            Some(start) => parts.extend([start.to_owned(), word[start.len()..].to_owned()]),
            None => parts.push(word.to_owned()),
        }
    }
    parts
}

/// A number, a yes or no, or the choice of an engine.
fn is_switch(value: &str) -> bool {
    let value = value.to_lowercase();
    value.parse::<u32>().is_ok()
        || is_listed(&value, "true false yes no on off null none default local")
        || is_listed(&value, ENGINES)
}
