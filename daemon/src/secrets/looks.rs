//! What a value looks like: random, a checksum, an ordinary word, or a gap to be filled in.

use super::PLACEHOLDER;

/// Whether it could be a generated token.
pub fn is_random(text: &str) -> bool {
    text.len() >= 16 && text.bytes().all(is_token_byte) && runs(text).any(is_jumbled)
}

/// Random, and in a form that checksums and ids do not take. That is enough even under a name that says nothing.
pub fn is_unmistakably_random(text: &str) -> bool {
    let has_both_cases = |run: &str| run.contains(char::is_uppercase) && run.contains(char::is_lowercase);
    text.len() >= 20
        && is_random(text)
        && !is_digest(text)
        && !is_path(text)
        && runs(text).any(|run| is_jumbled(run) && has_both_cases(run))
}

pub fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=_-.~".contains(&byte)
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

/// Letters and digits in an order that no name has. `Base64Encoder` and `getUserByIdAndName` are names.
fn is_jumbled(run: &str) -> bool {
    let bytes = run.as_bytes();
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    if bytes.len() < 10 || digits == bytes.len() {
        return false;
    }
    let numbers = run.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty()).count();
    let capitals = bytes.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let case_changes = bytes.windows(2).filter(|pair| pair[0].is_ascii_lowercase() != pair[1].is_ascii_lowercase());
    let mixes_cases = bytes.len() >= 16 && capitals * 3 >= bytes.len() && case_changes.count() * 3 >= bytes.len();
    numbers >= 2 || digits >= 4 || mixes_cases
}

/// A commit hash, a UUID or a lockfile's checksum. Some secrets have these forms too, and need a name to show it.
pub fn is_digest(text: &str) -> bool {
    is_checksum(text) || text.trim_start_matches("0x").bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// One that names its algorithm.
pub fn is_checksum(text: &str) -> bool {
    let algorithm = text.split(['-', ':', '=']).next().unwrap_or_default();
    ["md5", "sha1", "sha256", "sha384", "sha512", "h1"].contains(&algorithm)
}

pub fn is_uuid(text: &str) -> bool {
    is_digest(text) && text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

/// A path says where a secret is, and is not one. Base64 can start with a slash too.
pub fn is_path(text: &str) -> bool {
    if ["~/", "./", "../"].iter().any(|start| text.starts_with(start)) {
        return true;
    }
    let Some(rest) = text.strip_prefix('/') else { return false };
    let top = rest.split('/').next().unwrap_or_default();
    let is_name = top.len() >= 3 && is_words(top) && top.contains(char::is_lowercase);
    is_name || (!top.is_empty() && std::path::Path::new("/").join(top).is_dir())
}

/// Letters as they stand in prose or in a name: `required`, `Sign in`, `NOT_SET`, `request.password`.
pub fn is_words(text: &str) -> bool {
    let is_word = |word: &str| {
        let is_one_case = !word.contains(char::is_lowercase) || !word.chars().skip(1).any(char::is_uppercase);
        word.len() <= 20 && word.chars().all(char::is_alphabetic) && is_one_case
    };
    text.split([' ', '_', '-', '.', ',']).all(is_word)
}

/// A number or a switch.
pub fn is_trivial(text: &str) -> bool {
    const SWITCHES: [&str; 10] = ["true", "false", "yes", "no", "on", "off", "none", "null", "nil", "undefined"];
    (text.len() <= 5 && text.bytes().all(|byte| byte.is_ascii_digit()))
        || SWITCHES.iter().any(|switch| text.eq_ignore_ascii_case(switch))
}

/// What settings usually are: words, numbers, hosts, paths, addresses and lists of them. A password such as
/// `Tr0ub4dor&3` is not.
pub fn is_ordinary_setting(text: &str) -> bool {
    let is_separator = |c: char| c.is_whitespace() || "-_.,:;/@=+*~<>()[]{}\"'$\\|".contains(c);
    let is_ordinary = |part: &str| {
        let is_short = part.len() <= 7 && part.chars().all(char::is_alphanumeric);
        let is_name = part.len() <= 24 && part.chars().all(char::is_alphabetic) && !is_jumbled(part);
        is_short || is_name || part.bytes().all(|byte| byte.is_ascii_digit())
    };
    is_path(text) || text.split(is_separator).all(is_ordinary)
}

/// Whether it stands for a value from elsewhere: `${TOKEN}`, `{{ password }}`, `<your key>`, `%s`, `****`.
pub fn is_reference(text: &str) -> bool {
    const BRACKETS: [(&str, &str); 8] =
        [("${", "}"), ("$(", ")"), ("{{", "}}"), ("#{", "}"), ("%(", ")s"), ("<", ">"), ("[", "]"), ("%", "%")];
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(&byte));
    let is_variable = |name: &str| is_name(name) || super::names::is_upper_case(name);
    BRACKETS.iter().any(|(open, close)| text.starts_with(open) && text.ends_with(close))
        || text.strip_prefix('$').is_some_and(is_variable)
        || text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).is_some_and(is_name)
        || text.chars().all(|c| "*xX.…".contains(c))
        || ["%s", "%v", PLACEHOLDER].contains(&text)
}

/// What examples and local containers use. Masking these words would garble far more than it protects.
pub fn is_stock_password(text: &str) -> bool {
    const STOCK: &str = "admin changeme database default example guest localhost mysql pass passwd password postgres \
        postgresql root secret test token user username";
    STOCK.split(' ').any(|stock| text.eq_ignore_ascii_case(stock))
}
