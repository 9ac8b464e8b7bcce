//! Recognises the ordinary settings among secrets. In a file such as `.env`, whatever is not recognised is withheld.

use super::looks::{is_digest, is_file_name, is_jumbled, is_path, is_uuid, is_words};
use super::names::{Hint, ends_in, hint, is_password, is_setting, mentions_secret};
use super::settings::without_scheme;

/// For a value that is no address, and neither a switch nor a small number.
pub fn is_ordinary(name: &str, value: &str) -> bool {
    if is_path(value) || (is_file_name(value) && !is_password(name)) {
        return true;
    }
    if hint(name) == Hint::Strong || without_scheme(value) != value {
        return false;
    }
    if value.len() >= 16 && is_digest(value) && value.contains(char::is_alphabetic) {
        let is_id = is_uuid(value) && ends_in(name, "ID UUID");
        return !mentions_secret(name) && (is_id || ends_in(name, "CHECKSUM COMMIT REV REVISION SHA"));
    }
    if is_setting(name) && !(mentions_secret(name) && ends_in(name, "DB HASH ID SERVICE USER")) {
        return value.split(',').all(|item| is_host(item.trim()) || is_plain(item));
    }
    if mentions_secret(name) {
        // `SHARDING_KEY=tenant_id`
        let is_field = ends_in(name, "KEY") && value.contains('_') && is_few_words(value);
        return is_field || is_quantity(value) || (value.len() < 8 && is_words(value) && !is_password_like(name));
    }
    value.split(',').all(|item| has_ordinary_form(item.trim()))
}

fn is_password_like(name: &str) -> bool {
    let name = name.to_uppercase();
    name.contains("PASS") || name.contains("SECRET")
}

/// Enough under a name that says nothing.
fn has_ordinary_form(value: &str) -> bool {
    let is_number = !value.contains(char::is_alphabetic) && value.chars().filter(char::is_ascii_digit).count() <= 12;
    let is_composed = value.contains('/') || value.contains("${") || value.contains("$(") || value.starts_with('-');
    let has_plain_form = value.len() <= 5 || is_number || is_composed || is_quantity(value) || is_few_words(value);
    is_host(value) || (has_plain_form && is_plain(value))
}

/// More than two could be a passphrase.
fn is_few_words(value: &str) -> bool {
    is_words(value) && value.split([' ', '_', '-', '.', ',']).count() <= 2
}

/// `86400000`, `512mb`, `30 minutes`
fn is_quantity(value: &str) -> bool {
    const UNITS: &str = "b d day days g gb h hour hours k kb m mb min minute minutes ms s sec seconds w week weeks y";
    let unit = value.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if unit.is_empty() {
        return value.ends_with("00");
    }
    unit.len() < value.len() && UNITS.split(' ').any(|known| unit.trim().eq_ignore_ascii_case(known))
}

/// `db.example.com`, `redis:6379`, `ann@example.com`
fn is_host(value: &str) -> bool {
    let (host, port) = value.split_once(':').unwrap_or((value, ""));
    let is_in_host = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-_@+".contains(&byte);
    let is_top_level = |label: &str| (2..=9).contains(&label.len()) && label.bytes().all(|it| it.is_ascii_lowercase());
    let has_domain = host.rsplit_once('.').is_some_and(|(_, last)| is_top_level(last));
    host.bytes().all(is_in_host) && (port.parse::<u16>().is_ok() || (port.is_empty() && has_domain))
}

/// Words and numbers, with nothing generated in them, and none of the marks that make `Tr0ub4dor&3` a password.
fn is_plain(value: &str) -> bool {
    let is_separator = |c: char| c.is_whitespace() || "-_.,:;/@=+*~#%<>()[]{}\"'$\\|".contains(c);
    value.split(is_separator).all(|part| {
        let has_both_cases = part.contains(char::is_uppercase) && part.contains(char::is_lowercase);
        let has_inner_digit = part.trim_matches(char::is_numeric).contains(char::is_numeric);
        let is_generated = part.len() >= 16 && is_jumbled(part);
        part.chars().all(char::is_alphanumeric) && !is_generated && !(has_both_cases && has_inner_digit)
    })
}
