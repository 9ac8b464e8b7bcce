//! What the name of a variable or a setting says about its value.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

pub static STEM_FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .build(STEMS)
        .expect("the stems are few and short")
});

/// Each name that is not `Hint::None` contains one of these, in some case.
pub const STEMS: [&str; 22] = [
    "hash",
    "pass",
    "pw",
    "secret",
    "token",
    "key",
    "auth",
    "cred",
    "pat",
    "jwt",
    "bearer",
    "header",
    "cookie",
    "dsn",
    "hook",
    "salt",
    "pepper",
    "sk",
    "signature",
    "hmac",
    "pin",
    "mnemonic",
];

/// A word that ends in one of these names a credential: `PGPASSWORD`, `_authToken`.
const ENDINGS: [&str; 12] = [
    "PASS",
    "PWD",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "SECRET",
    "TOKEN",
    "APIKEY",
    "ACCESSKEY",
    "SECRETKEY",
    "PRIVATEKEY",
    "EXTRAHEADER",
];
/// These end like a credential or a key, and are none.
const LOOKALIKES: &str = "ASKPASS BYPASS COMPASS GPGKEY HIGHPASS HOSTKEY HOTKEY LOWPASS MONKEY MULTIPASS OLDPWD PUBKEY \
    PUBLICKEY RENDERPASS SIGNINGKEY SUBPASS";
const WORDS: &str = "PASS PW PWD PAT AUTH AUTHORIZATION BEARER CREDENTIAL CREDENTIALS CREDS JWT MNEMONIC PIN PASSCODE";
/// Most keys are those of a map or a cache. These kinds are not.
const KINDS_OF_KEY: &str = "ACCESS ACCOUNT ADMIN API APP AUTH CLIENT DEPLOY ENCRYPTION LICENSE MASTER PRIVATE SECRET \
    SERVICE SESSION SIGNING SUBSCRIPTION";
const KINDS_OF_LOOKUP: &str = "CACHE FOREIGN GROUP IDEMPOTENCY INDEX LOCK LOOKUP OBJECT PARTITION PRIMARY RANGE ROUTING ROW \
    SHARD SORT";
const WEAK_WORDS: &str = "PASSWORDS TOKENS SK SECRETS COOKIE DSN HEADERS HMAC PEPPER SALT SIGNATURE WEBHOOK";
/// As the last word, these make it a fact about a credential, such as `TOKEN_URL`, or a value that is random and public.
const DESCRIBING: &str = "ALG ALGORITHM AUDIENCE BACKEND CHECKSUM COMMAND COMMIT COUNT DIGEST DIR DOMAIN EMAIL ENABLED \
    ENDPOINT ETAG EXPIRY FIELD FILE FINGERPRINT FORMAT HASH HEADER HELPER HOST ID INTEGRITY ISSUER LABEL LENGTH METHOD \
    MODE NAME NONCE PATH PORT PREFIX PROVIDER REF REGION REQUIRED REV REVISION SCOPE SHA SIZE SOCK STORE SUM TAG TIMEOUT \
    TTL TYPE URI URL USER USERNAME UUID VERSION";
/// More last words that name a setting. Unlike those above, they say nothing about a random value.
const SETTINGS: &str = "ADAPTER ADDR ADDRESS AGE AGENT ARGS BRANCH BUCKET CHANNEL CHARSET CLASS CLUSTER COLLATION COLLECTION \
    COLOR CONNECTION CONTAINER DATABASE DAYS DB DEBUG DESCRIPTION DIRECTORY DRIVER DURATION ENCODING ENGINE ENV \
    ENVIRONMENT EXPIRATION EXPIRES FEATURES FLAGS FOLDER FROM GROUP HEADERS HOSTNAME HOSTS HOURS IMAGE IN INDEX INTERVAL \
    LANG LEVEL LIFETIME LIMIT LOCALE LOCATION LOG MESSAGE METHODS MINUTES MODEL MODULE MS NAMESPACE OPTIONS OPTS ORIGINS \
    POLICY PROFILE PROJECT QUEUE REALM ROLE ROUNDS SCHEMA SCOPES SECONDS SERVICE STAGE STRATEGY SUBJECT SUFFIX TABLE \
    TIMEZONE TITLE TOPIC TZ ZONE";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    None,
    /// `CACHE_KEY`, `PASSWORD_PROD`: the value has to look the part too.
    Weak,
    /// `DB_PASSWORD`, `apiKey`.
    Strong,
}

pub fn hint(name: &str) -> Hint {
    // Git stops if one of these is missing, and it holds only a setting's name.
    if name.starts_with("GIT_CONFIG_KEY_") || name == "PWD" || !STEM_FINDER.is_match(name) {
        return Hint::None;
    }
    let words = words(name);
    let Some(last) = words.last() else { return Hint::None };
    // `VAULT_SECRET_ID`, `API_HASH` and `AUTH_HEADER` can be the credential itself.
    if let [.., what, _] = &words[..]
        && (is_credential(what) && is_in("HASH HEADER ID", last) || what == "API" && last == "HASH")
    {
        return Hint::Weak;
    }
    if is_in(DESCRIBING, last) || words.iter().any(|word| word == "PUBLIC" || word == "PUBLISHABLE") && last == "KEY" {
        return Hint::None;
    }
    let is_secret_key = match &words[..] {
        [.., kind, key] if key == "KEY" => is_in(KINDS_OF_KEY, kind),
        [.., key, form] if key == "KEY" => form == "BASE" || form == "DATA",
        _ => false,
    };
    if is_credential(last) || is_secret_key {
        Hint::Strong
    } else if words
        .iter()
        .any(|word| is_credential(word) || is_key(word) || is_in(WEAK_WORDS, word))
    {
        Hint::Weak
    } else {
        Hint::None
    }
}

fn is_credential(word: &str) -> bool {
    (ENDINGS.iter().any(|ending| word.ends_with(ending)) && !is_in(LOOKALIKES, word)) || is_in(WORDS, word)
}

fn is_key(word: &str) -> bool {
    (word.ends_with("KEY") || word.ends_with("KEYS")) && !is_in(LOOKALIKES, word)
}

/// Whether the name says which ordinary thing its value is: `DB_HOST`, `JWT_EXPIRATION`, `CACHE_KEY`.
pub fn is_setting(name: &str) -> bool {
    match &words(name)[..] {
        [.., kind, key] if key == "KEY" => is_in(KINDS_OF_LOOKUP, kind),
        [.., last] => is_in(DESCRIBING, last) || is_in(SETTINGS, last),
        [] => false,
    }
}

/// Whether any word of it names a secret. `AUTH` and `JWT` more often name the part of a program that a setting is for.
pub fn mentions_secret(name: &str) -> bool {
    let is_secret =
        |word: &str| is_credential(word) || is_key(word) || is_in("PASSWORDS PEPPER SALT SECRETS TOKENS", word);
    words(name)
        .iter()
        .any(|word| is_secret(word) && !is_in("AUTH JWT", word))
}

/// `list` has words in upper case, with spaces between them.
pub fn ends_in(name: &str, list: &str) -> bool {
    words(name).last().is_some_and(|last| is_in(list, last))
}

/// Whether a random value under this name is an id or a checksum.
pub fn is_describing(name: &str) -> bool {
    words(name)
        .last()
        .is_some_and(|last| is_in(DESCRIBING, last) || is_in("BUCKET DATABASE DB MODEL SCHEMA", last))
}

/// Whether even an ordinary word under this name is a secret. A `token` is often a parser's.
pub fn is_password(name: &str) -> bool {
    let is_telling = |last: &String| last == "PIN" || ["PASS", "PW", "SECRET"].iter().any(|part| last.contains(part));
    words(name).last().is_some_and(is_telling)
}

/// Written as variables are, and as no name in a log or in prose is.
pub fn is_upper_case(name: &str) -> bool {
    name.bytes()
        .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

fn is_in(list: &str, word: &str) -> bool {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|byte| *byte == b' ');
    let bytes = list.as_bytes();
    list.match_indices(word)
        .any(|(at, _)| is_edge(bytes[..at].last()) && is_edge(bytes.get(at + word.len())))
}

/// In upper case and without digits: `dbPassword2` is `DB` and `PASSWORD`.
fn words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_ascii_alphabetic() {
            let starts_word =
                !previous.is_ascii_alphabetic() || (previous.is_ascii_lowercase() && letter.is_ascii_uppercase());
            match words.last_mut() {
                Some(word) if !starts_word => word.push(letter.to_ascii_uppercase()),
                _ => words.push(letter.to_ascii_uppercase().into()),
            }
        }
        previous = letter;
    }
    words
}
