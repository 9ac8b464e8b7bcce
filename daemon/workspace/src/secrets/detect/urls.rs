//! Finds the credentials in URLs, and in addresses without a scheme such as `user:password@host`.

use std::ops::Range;

use memchr::memmem;

use super::names::{Hint, secret_hint};
use super::value_shapes::{is_digest, is_example_password, is_random, is_reference, is_trivial, is_uuid, is_words};
use crate::secrets::spans::{range_in, text_before, text_from};

const MAX_URL_BYTES: usize = 4 << 10;
const MAX_LOGIN_BYTES: usize = 200;

/// Where an address appears, which decides how much evidence it takes for a part of it to count as secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UrlContext {
    /// Output or source code, where most addresses are examples and links.
    Text,
    /// The value of a setting or a variable, where an address is there to be used.
    Setting,
}

pub fn find_url_credentials(text: &str, context: UrlContext, found: &mut Vec<Range<usize>>) {
    const WEB_SCHEMES: [&str; 4] = ["http", "https", "ws", "wss"];

    let mut credentials = Vec::new();
    for at in memmem::find_iter(text.as_bytes(), b"://") {
        let url = address_from(text, at + "://".len(), context);
        let after_login = find_in_login(url, context, &mut credentials);
        let (host_and_path, query) = after_login.split_once(['?', '#']).unwrap_or((after_login, ""));
        find_in_query(query, context, &mut credentials);
        if WEB_SCHEMES.iter().any(|scheme| text[..at].ends_with(scheme)) {
            find_in_path(host_and_path, context, &mut credentials);
        }
    }
    for at_sign in memchr::memchr_iter(b'@', text.as_bytes()) {
        if let Some(password) = password_without_scheme(text, at_sign, context) {
            credentials.push(password);
        }
    }

    for credential in credentials {
        let is_example = context == UrlContext::Text && is_example_password(credential);
        if !is_example && !is_reference(credential) {
            found.push(range_in(text, credential));
        }
    }
}

/// The `user:password` or `token` before the host. `url` is the text after `://`.
pub fn url_login(url: &str) -> Option<&str> {
    let authority = url.split('/').next()?;
    if let Some((login, _)) = authority.rsplit_once('@') {
        return Some(login);
    }

    // Many programs accept a password with an unescaped slash. Then the text after the colon is not a port.
    let (user, after_colon) = authority.split_once(':')?;
    let port = after_colon.split([',', ';', '?']).next()?;
    let is_port = port.bytes().all(|byte| byte.is_ascii_digit());
    let is_template = after_colon.starts_with(['$', '{', '%', '<']);
    let is_ipv6 = user.starts_with('[');
    if is_port || is_template || is_ipv6 {
        return None;
    }
    let (login, _) = url.split_once('@')?;
    Some(login)
}

/// The text from `start` to the end of the address.
fn address_from(text: &str, start: usize, context: UrlContext) -> &str {
    let terminators = match context {
        UrlContext::Text => "\"'`<>\\",
        UrlContext::Setting => "\"",
    };
    text_from(text, start, MAX_URL_BYTES)
        .split(|c: char| c.is_whitespace() || terminators.contains(c))
        .next()
        .unwrap_or_default()
}

/// Returns the rest of `url`, after its login.
fn find_in_login<'a>(url: &'a str, context: UrlContext, credentials: &mut Vec<&'a str>) -> &'a str {
    let Some(login) = url_login(url) else {
        return url;
    };
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    // A token often takes the place of the user name.
    if is_random(user) {
        credentials.push(user);
    }
    if context == UrlContext::Setting || password != user {
        credentials.push(password);
    }
    &url[login.len() + 1..]
}

fn find_in_query<'a>(query: &'a str, context: UrlContext, credentials: &mut Vec<&'a str>) {
    for (name, value) in query.split(['&', '#']).filter_map(|pair| pair.split_once('=')) {
        let value = value.trim_end_matches([')', ',', '.', ';']);
        if is_secret_parameter(name, value, context) {
            credentials.push(value);
        }
    }
}

fn is_secret_parameter(name: &str, value: &str, context: UrlContext) -> bool {
    let is_generated = || value.len() >= 16 && value.split('%').any(is_random);
    match secret_hint(name) {
        Hint::Strong if context == UrlContext::Setting => !is_trivial(value),
        Hint::Strong => value.len() >= 8 && !is_words(value) && !value.contains(['{', '$', '(']),
        Hint::Weak => is_generated(),
        Hint::None => ["sig", "code"].contains(&name) && is_generated(),
    }
}

/// Anyone who has a webhook's address can use it, and some registries and APIs take their token in the path.
fn find_in_path<'a>(host_and_path: &'a str, context: UrlContext, credentials: &mut Vec<&'a str>) {
    let (host, path) = host_and_path.split_once('/').unwrap_or((host_and_path, ""));
    let path_has_token = is_webhook(host, path) || path.starts_with("t/") || host == "api.telegram.org";

    for segment in path.split(['/', ':', '@', ')', ',']) {
        if !is_random(segment) {
            continue;
        }
        let is_commit = is_digest(segment) && [40, 64].contains(&segment.len());
        let is_file = segment.contains('.');
        let may_be_token = path_has_token || (context == UrlContext::Setting && !is_uuid(segment));
        if may_be_token && !is_commit && !is_file {
            credentials.push(segment);
        }
    }
}

fn is_webhook(host: &str, path: &str) -> bool {
    let mut first_segments = path.split('/').take(2);
    host.starts_with("hooks.")
        || host.contains("webhook")
        || first_segments.any(|segment| ["webhook", "webhooks", "hooks"].contains(&segment))
}

/// The password before the `@` at `at_sign`: `app:pw@tcp(db)/shop`, `app:pw@host:dir`, `jdbc:oracle:thin:app/pw@host`.
fn password_without_scheme(text: &str, at_sign: usize, context: UrlContext) -> Option<&str> {
    let login = text_before(text, at_sign, MAX_LOGIN_BYTES)
        .rsplit(|c: char| c.is_whitespace() || "\"'`=(".contains(c))
        .next()?;
    if login.contains("://") {
        return None;
    }
    if login.contains("jdbc:oracle:") {
        let (_, password) = login.split_once('/')?;
        return Some(password);
    }

    let (user, password) = login.split_once(':')?;
    let target = address_from(text, at_sign + 1, context);
    if target.starts_with("tcp(") || target.starts_with("unix(") {
        return Some(password);
    }

    // Images, packages and lines of grep output have this form too: `node:22@sha256:…`, `npm:left-pad@1.3.0`.
    let host = target.split([':', '/']).next()?;
    if !is_host_name(host) || !is_user_name(user) || password.contains(':') {
        return None;
    }
    let has_port_or_path = host.len() < target.len();
    let looks_like_password = password.len() >= 8 && !is_words(password) && !password.contains('/');
    let is_secret = context == UrlContext::Setting || (has_port_or_path && looks_like_password);
    is_secret.then_some(password)
}

fn is_host_name(text: &str) -> bool {
    let starts_with_number = text.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    let may_be_ipv4 = text.split('.').count() == 4;
    let is_version = starts_with_number && !may_be_ipv4;
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && is_alphanumeric_or(text, ".-")
        && !is_version
        && !["sha256", "npm", "workspace"].contains(&text)
}

fn is_user_name(text: &str) -> bool {
    !text.is_empty() && is_alphanumeric_or(text, "_-") && !["mailto", "npm", "sip"].contains(&text)
}

fn is_alphanumeric_or(text: &str, punctuation: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
