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
pub fn is_jumbled(run: &str) -> bool {
    let bytes = run.as_bytes();
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    if bytes.len() < 10 || digits == bytes.len() {
        return false;
    }
    let numbers = run
        .split(|c: char| !c.is_ascii_digit())
        .filter(|number| !number.is_empty())
        .count();
    let capitals = bytes.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let case_changes = bytes
        .windows(2)
        .filter(|pair| pair[0].is_ascii_lowercase() != pair[1].is_ascii_lowercase());
    let mixes_cases = bytes.len() >= 16 && capitals * 3 >= bytes.len() && case_changes.count() * 3 >= bytes.len();
    (numbers >= 2 || digits >= 4 || mixes_cases) && !is_identifier(run)
}

/// Made of words that can be spoken, with a few numbers at most: `Frontend2024Shared1`, `orders.findAllByStatus`.
pub fn is_identifier(text: &str) -> bool {
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
    let is_spoken = |word: &[u8]| {
        word.len() >= 3 && word.iter().any(is_vowel) && word.split(is_vowel).all(|consonants| consonants.len() <= 4)
    };
    let goes_on = |a: &u8, b: &u8| match a {
        b'0'..=b'9' => b.is_ascii_digit(),
        b'a'..=b'z' => b.is_ascii_lowercase(),
        b'A'..=b'Z' => b.is_ascii_alphabetic(),
        _ => false,
    };
    let has_lower_case = text.contains(char::is_lowercase);
    let mut letters = 0;
    let mut spoken = 0;
    let mut words = 0;
    let mut numbers = 0;
    for part in text.as_bytes().chunk_by(goes_on) {
        if part[0].is_ascii_digit() {
            numbers += 1;
            if part.len() > 4 {
                return false;
            }
        } else if part[0].is_ascii_alphabetic() {
            letters += part.len();
            words += 1;
            // Beside lower case, a row of capitals is an abbreviation, of which the last starts a word: `XMLParser`.
            let capitals = part.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
            let word = if has_lower_case {
                &part[capitals.saturating_sub(1)..]
            } else {
                part
            };
            if is_spoken(word) {
                spoken += word.len();
            }
        }
    }
    let vowels = text.bytes().filter(is_vowel).count();
    let has_vowels_of_speech = vowels * 4 >= letters && vowels * 3 <= letters * 2;
    let has_long_words = letters >= words * 4 && letters >= numbers * 7;
    has_vowels_of_speech && has_long_words && spoken * 5 >= letters * 4 && !is_digest(text)
}

/// The stretches of `text` that could each be a token. `=` ends a name, and pads base64.
pub fn token_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii() || c == '=' || !is_token_byte(c as u8));
    words
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| !word.is_empty())
}

/// A commit hash, a UUID or a lockfile's checksum. Some secrets have these forms too, and need a name to show it.
pub fn is_digest(text: &str) -> bool {
    is_checksum(text)
        || text
            .trim_start_matches("0x")
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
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
    let Some(rest) = text.strip_prefix('/') else {
        return false;
    };
    let top = rest.split('/').next().unwrap_or_default();
    let is_name = top.len() >= 3 && is_words(top) && top.contains(char::is_lowercase);
    is_name || (!top.is_empty() && std::path::Path::new("/").join(top).is_dir())
}

/// A relative path, known by its ending: `certs/server.key`, `service-account.json`.
pub fn is_file_name(text: &str) -> bool {
    const ENDINGS: &str = "asc cer cfg conf crt css csv db der gpg html ini jks jpg js json key keystore log p12 p8 pem \
        pfx png properties pub py sh sock sqlite toml txt xml yaml yml";
    let Some((_, ending)) = text.rsplit_once('.') else {
        return false;
    };
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte))
        && ENDINGS.split(' ').any(|known| known == ending)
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
    const SWITCHES: [&str; 12] = [
        "enabled",
        "disabled",
        "true",
        "false",
        "yes",
        "no",
        "on",
        "off",
        "none",
        "null",
        "nil",
        "undefined",
    ];
    (text.len() <= 5 && text.bytes().all(|byte| byte.is_ascii_digit()))
        || SWITCHES.iter().any(|switch| text.eq_ignore_ascii_case(switch))
}

/// Whether it stands for a value from elsewhere: `${TOKEN}`, `{{ password }}`, `<your key>`, `%s`, `****`.
pub fn is_reference(text: &str) -> bool {
    const BRACKETS: [(&str, &str); 8] = [
        ("${", "}"),
        ("$(", ")"),
        ("{{", "}}"),
        ("#{", "}"),
        ("%(", ")s"),
        ("<", ">"),
        ("[", "]"),
        ("%", "%"),
    ];
    let is_name = |name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(&byte))
    };
    let is_variable = |name: &str| is_name(name) || super::names::is_upper_case(name);
    BRACKETS
        .iter()
        .any(|(open, close)| text.starts_with(open) && text.ends_with(close))
        || text.strip_prefix('$').is_some_and(is_variable)
        || text
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
            .is_some_and(is_name)
        || text.chars().all(|c| "*xX.…".contains(c))
        || ["%s", "%v", PLACEHOLDER].contains(&text)
}

/// The references that a loader of `.env` files fills in. A password such as `$uperSecret` or `<3cats>` is none.
pub fn is_variable(text: &str) -> bool {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let Some(rest) = text.strip_prefix('$') else {
        return false;
    };
    match rest.strip_prefix('{').and_then(|inside| inside.strip_suffix('}')) {
        Some(name) => is_name(name),
        None => super::names::is_upper_case(rest) && (rest.contains('_') || !rest.contains(char::is_numeric)),
    }
}

/// What examples and local containers use. Masking these words would garble far more than it protects.
pub fn is_stock_password(text: &str) -> bool {
    const STOCK: &str = "admin changeme database default example guest localhost mysql pass passwd password postgres \
        postgresql root secret test token user username";
    STOCK.split(' ').any(|stock| text.eq_ignore_ascii_case(stock))
}
