//! Recognises the harmless settings that are kept among secrets. In a file such as `.env`, everything else is withheld.

use super::names::{Hint, is_ordinary_name, is_password_name, last_word_is_in, mentions_secret, secret_hint};
use super::value_shapes::{has_both_cases, is_digest, is_file_name, is_jumbled, is_path, is_uuid, is_words};
use crate::secrets::parse::strip_auth_scheme;

/// Whether a setting is safe to show. The caller must already have dealt with URLs, switches and small numbers.
pub fn is_harmless(name: &str, value: &str) -> bool {
    if is_path(value) || (is_file_name(value) && !is_password_name(name)) {
        return true;
    }
    if secret_hint(name) == Hint::Strong || strip_auth_scheme(value) != value {
        return false;
    }

    let name_mentions_secret = mentions_secret(name);
    if value.len() >= 16 && is_digest(value) && value.contains(char::is_alphabetic) {
        let is_id = is_uuid(value) && last_word_is_in(name, "ID UUID");
        return !name_mentions_secret && (is_id || last_word_is_in(name, "CHECKSUM COMMIT REV REVISION SHA"));
    }

    let may_be_credential = name_mentions_secret && last_word_is_in(name, "DB HASH ID SERVICE USER");
    if is_ordinary_name(name) && !may_be_credential {
        return value.split(',').all(|item| is_host(item.trim()) || is_plain(item));
    }
    if name_mentions_secret {
        return is_harmless_despite_name(name, value);
    }
    value.split(',').all(|item| is_harmless_under_neutral_name(item.trim()))
}

/// Judges a value whose name mentions a secret.
fn is_harmless_despite_name(name: &str, value: &str) -> bool {
    // For example, `SHARDING_KEY=tenant_id`.
    let is_field_name = last_word_is_in(name, "KEY") && value.contains('_') && is_one_or_two_words(value);
    let is_short_word = value.len() < 8 && is_words(value);
    is_field_name || is_quantity(value) || (is_short_word && !mentions_password(name))
}

fn mentions_password(name: &str) -> bool {
    let name = name.to_uppercase();
    name.contains("PASS") || name.contains("SECRET")
}

fn is_harmless_under_neutral_name(value: &str) -> bool {
    let is_number = !value.contains(char::is_alphabetic) && value.chars().filter(char::is_ascii_digit).count() <= 12;
    let has_syntax = value.contains('/') || value.contains("${") || value.contains("$(") || value.starts_with('-');
    let has_common_form =
        value.len() <= 5 || is_number || has_syntax || is_quantity(value) || is_one_or_two_words(value);
    is_host(value) || (has_common_form && is_plain(value))
}

/// More than two words could be a passphrase.
fn is_one_or_two_words(value: &str) -> bool {
    is_words(value) && value.split([' ', '_', '-', '.', ',']).count() <= 2
}

/// Whether `value` is a round number, or a number with a unit: `86400000`, `512mb`, `30 minutes`.
fn is_quantity(value: &str) -> bool {
    const UNITS: &str = "b d day days g gb h hour hours k kb m mb min minute minutes ms s sec seconds w week weeks y";

    let unit = value.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if unit.is_empty() {
        return value.ends_with("00");
    }
    let has_number = unit.len() < value.len();
    has_number && UNITS.split(' ').any(|known| unit.trim().eq_ignore_ascii_case(known))
}

/// Whether `value` is a host or an email address: `db.example.com`, `redis:6379`, `ann@example.com`.
fn is_host(value: &str) -> bool {
    let is_host_byte = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-_@+".contains(&byte);
    let is_top_level_domain =
        |label: &str| (2..=9).contains(&label.len()) && label.bytes().all(|byte| byte.is_ascii_lowercase());

    let (host, port) = value.split_once(':').unwrap_or((value, ""));
    let has_domain = host.rsplit_once('.').is_some_and(|(_, last)| is_top_level_domain(last));
    let has_port = port.parse::<u16>().is_ok();
    host.bytes().all(is_host_byte) && (has_port || (port.is_empty() && has_domain))
}

/// Whether `value` is only words and numbers, with nothing generated and nothing spelt like the password `Tr0ub4dor&3`.
fn is_plain(value: &str) -> bool {
    let is_separator = |c: char| c.is_whitespace() || "-_.,:;/@=+*~#%<>()[]{}\"'$\\|".contains(c);
    value.split(is_separator).all(|part| {
        let has_inner_digit = part.trim_matches(char::is_numeric).contains(char::is_numeric);
        let is_spelt_like_password = has_both_cases(part) && has_inner_digit;
        let is_generated = part.len() >= 16 && is_jumbled(part);
        part.chars().all(char::is_alphanumeric) && !is_generated && !is_spelt_like_password
    })
}
