//! Finds the credentials in URLs and in other forms of address.

use std::ops::Range;

use memchr::memmem;

use super::looks::{is_digest, is_random, is_reference, is_stock_password, is_uuid, is_words};
use super::names::{Hint, hint};
use super::range_in;

const LONGEST: usize = 4 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Found {
    /// In output or source code, where most addresses are examples and links.
    InText,
    /// In the value of a setting or a variable, where an address is there to be used.
    InSetting,
}

pub fn credentials(text: &str, place: Found, found: &mut Vec<Range<usize>>) {
    let mut parts = Vec::new();
    for at in memmem::find_iter(text.as_bytes(), b"://") {
        let is_web = ["http", "https", "ws", "wss"]
            .iter()
            .any(|scheme| text[..at].ends_with(scheme));
        in_url(word_from(text, at + 3, place), is_web, place, &mut parts);
    }
    for at in memchr::memchr_iter(b'@', text.as_bytes()) {
        parts.extend(without_scheme(text, at, place));
    }
    parts.retain(|part| !is_reference(part) && (place == Found::InSetting || !is_stock_password(part)));
    found.extend(parts.into_iter().map(|part| range_in(text, part)));
}

/// `user:password` or `token`, given what follows a URL's `://`.
pub fn login(url: &str) -> Option<&str> {
    let authority = url.split('/').next()?;
    if let Some((login, _)) = authority.rsplit_once('@') {
        return Some(login);
    }
    // Many programs take a password with a slash in it as it is. What follows the colon is then no port.
    let (user, port) = authority.split_once(':')?;
    let is_port = port
        .split([',', ';', '?'])
        .next()?
        .bytes()
        .all(|byte| byte.is_ascii_digit());
    if is_port || port.starts_with(['$', '{', '%', '<']) || user.starts_with('[') {
        return None;
    }
    Some(url.split_once('@')?.0)
}

fn word_from(text: &str, start: usize, place: Found) -> &str {
    let rest = &text[start..text.floor_char_boundary(start + LONGEST)];
    let ends = if place == Found::InText { "\"'`<>\\" } else { "\"" };
    rest.split(|c: char| c.is_whitespace() || ends.contains(c))
        .next()
        .unwrap_or_default()
}

fn in_url<'a>(url: &'a str, is_web: bool, place: Found, parts: &mut Vec<&'a str>) {
    let mut rest = url;
    if let Some(login) = login(url) {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        // A token often stands where the user's name would.
        if is_random(user) {
            parts.push(user);
        }
        if place == Found::InSetting || password != user {
            parts.push(password);
        }
        rest = &url[login.len() + 1..];
    }
    let (location, query) = rest.split_once(['?', '#']).unwrap_or((rest, ""));
    for (name, value) in query.split(['&', '#']).filter_map(|pair| pair.split_once('=')) {
        let value = value.trim_end_matches([')', ',', '.', ';']);
        if is_secret_parameter(name, value, place) {
            parts.push(value);
        }
    }
    if is_web {
        in_path(location, place, parts);
    }
}

fn is_secret_parameter(name: &str, value: &str, place: Found) -> bool {
    let is_generated = || value.len() >= 16 && value.split('%').any(is_random);
    match hint(name) {
        Hint::Strong if place == Found::InSetting => !super::looks::is_trivial(value),
        Hint::Strong => value.len() >= 8 && !is_words(value) && !value.contains(['{', '$', '(']),
        Hint::Weak => is_generated(),
        Hint::None => ["sig", "code"].contains(&name) && is_generated(),
    }
}

/// Whoever has a webhook's address can use it, and some registries and APIs take their token in the path.
fn in_path<'a>(location: &'a str, place: Found, parts: &mut Vec<&'a str>) {
    let (host, path) = location.split_once('/').unwrap_or((location, ""));
    let is_webhook = host.starts_with("hooks.")
        || host.contains("webhook")
        || path
            .split('/')
            .take(2)
            .any(|segment| ["webhook", "webhooks", "hooks"].contains(&segment));
    let takes_token = path.starts_with("t/") || host == "api.telegram.org";
    for segment in path
        .split(['/', ':', '@', ')', ','])
        .filter(|segment| is_random(segment))
    {
        let is_commit = is_digest(segment) && [40, 64].contains(&segment.len());
        let is_file = segment.contains('.');
        let is_secret = is_webhook || takes_token || (place == Found::InSetting && !is_uuid(segment));
        if is_secret && !is_commit && !is_file {
            parts.push(segment);
        }
    }
}

/// The password before the `@` at `at`: `app:pw@tcp(db)/shop`, `app:pw@host:dir`, `jdbc:oracle:thin:app/pw@host`.
fn without_scheme(text: &str, at: usize, place: Found) -> Option<&str> {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(200))..at];
    let login = before
        .rsplit(|c: char| c.is_whitespace() || "\"'`=(".contains(c))
        .next()?;
    if login.contains("://") {
        return None;
    }
    if login.contains("jdbc:oracle:") {
        return Some(login.split_once('/')?.1);
    }
    let (user, password) = login.split_once(':')?;
    let target = word_from(text, at + 1, place);
    if target.starts_with("tcp(") || target.starts_with("unix(") {
        return Some(password);
    }
    // Images, packages and lines of grep have this form too: `node:22@sha256:…`, `npm:left-pad@1.3.0`.
    let host = target.split([':', '/']).next()?;
    let is_name = |name: &str, others: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
    let is_host = host.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_name(host, ".-");
    let is_version =
        host.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()) && host.split('.').count() != 4;
    if !is_host || is_version || ["sha256", "npm", "workspace"].contains(&host) {
        return None;
    }
    if user.is_empty() || !is_name(user, "_-") || ["mailto", "npm", "sip"].contains(&user) || password.contains(':') {
        return None;
    }
    let is_telling = host.len() < target.len() && password.len() >= 8 && !is_words(password) && !password.contains('/');
    (place == Found::InSetting || is_telling).then_some(password)
}
