//! What the name of a variable or a setting says about its value.
//!
//! A name is split into upper-case words. A word list is a string of such words with spaces between them.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::words::is_listed;

pub static SECRET_STEM_FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .build(SECRET_STEMS)
        .expect("the stems are few and short")
});

/// Every name that hints at a secret contains one of these, in any case, so they serve as a fast first filter.
pub const SECRET_STEMS: [&str; 22] = [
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
const CREDENTIAL_SUFFIXES: [&str; 12] = [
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

/// These words end like a credential or a key, but name no secret.
const LOOKALIKE_WORDS: &str = "ASKPASS BYPASS COMPASS GPGKEY HIGHPASS HOSTKEY HOTKEY LOWPASS MONKEY MULTIPASS OLDPWD \
    PUBKEY PUBLICKEY RENDERPASS SIGNINGKEY SUBPASS";

/// These name a credential only as whole words.
const CREDENTIAL_WORDS: &str =
    "PASS PW PWD PAT AUTH AUTHORIZATION BEARER CREDENTIAL CREDENTIALS CREDS JWT MNEMONIC PIN PASSCODE";

/// Most keys are those of a map or a cache. After one of these words, `KEY` is a credential.
const SECRET_KEY_KINDS: &str = "ACCESS ACCOUNT ADMIN API APP AUTH CLIENT DEPLOY ENCRYPTION LICENSE MASTER PRIVATE \
    SECRET SERVICE SESSION SIGNING SUBSCRIPTION";

/// After one of these words, `KEY` is the key of a map, a cache or a table.
const LOOKUP_KEY_KINDS: &str = "CACHE FOREIGN GROUP IDEMPOTENCY INDEX LOCK LOOKUP OBJECT PARTITION PRIMARY RANGE \
    ROUTING ROW SHARD SORT";

/// These words give a weak hint, anywhere in a name.
const WEAK_HINT_WORDS: &str = "PASSWORDS TOKENS SK SECRETS COOKIE DSN HEADERS HMAC PEPPER SALT SIGNATURE WEBHOOK";

/// As the last word, these name a fact about a credential (`TOKEN_URL`), or a value that is random but public.
const METADATA_WORDS: &str = "ALG ALGORITHM AUDIENCE BACKEND CHECKSUM COMMAND COMMIT COUNT DIGEST DIR DOMAIN EMAIL \
    ENABLED ENDPOINT ETAG EXPIRY FIELD FILE FINGERPRINT FORMAT HASH HEADER HELPER HOST ID INTEGRITY ISSUER LABEL \
    LENGTH METHOD MODE NAME NONCE PATH PORT PREFIX PROVIDER REF REGION REQUIRED REV REVISION SCOPE SHA SIZE SOCK STORE \
    SUM TAG TIMEOUT TTL TYPE URI URL USER USERNAME UUID VERSION";

/// As the last word, these name an ordinary setting. Unlike [`METADATA_WORDS`], they do not explain a random value.
const SETTING_WORDS: &str = "ADAPTER ADDR ADDRESS AGE AGENT ARGS BRANCH BUCKET CHANNEL CHARSET CLASS CLUSTER COLLATION \
    COLLECTION COLOR CONNECTION CONTAINER DATABASE DAYS DB DEBUG DESCRIPTION DIRECTORY DRIVER DURATION ENCODING ENGINE \
    ENV ENVIRONMENT EXPIRATION EXPIRES FEATURES FLAGS FOLDER FROM GROUP HEADERS HOSTNAME HOSTS HOURS IMAGE IN INDEX \
    INTERVAL LANG LEVEL LIFETIME LIMIT LOCALE LOCATION LOG MESSAGE METHODS MINUTES MODEL MODULE MS NAMESPACE OPTIONS \
    OPTS ORIGINS POLICY PROFILE PROJECT QUEUE REALM ROLE ROUNDS SCHEMA SCOPES SECONDS SERVICE STAGE STRATEGY SUBJECT \
    SUFFIX TABLE TIMEZONE TITLE TOPIC TZ ZONE";

/// How strongly a name suggests that its value is a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    None,
    /// The value has to look like a secret too: `CACHE_KEY`, `PASSWORD_PROD`.
    Weak,
    /// The name is that of a credential: `DB_PASSWORD`, `apiKey`.
    Strong,
}

pub fn secret_hint(name: &str) -> Hint {
    // `GIT_CONFIG_KEY_0` holds only the name of a setting, and git fails if the variable is missing.
    if name.starts_with("GIT_CONFIG_KEY_") || name == "PWD" || !SECRET_STEM_FINDER.is_match(name) {
        return Hint::None;
    }
    let words = split_words(name);
    let Some(last) = words.last() else {
        return Hint::None;
    };

    if is_metadata_that_may_be_secret(&words) {
        return Hint::Weak;
    }
    let is_public_key = last == "KEY" && words.iter().any(|word| word == "PUBLIC" || word == "PUBLISHABLE");
    if is_public_key || is_listed(last, METADATA_WORDS) {
        return Hint::None;
    }
    if is_credential_word(last) || is_secret_key(&words) {
        return Hint::Strong;
    }

    let gives_weak_hint =
        |word: &String| is_credential_word(word) || is_key_word(word) || is_listed(word, WEAK_HINT_WORDS);
    if words.iter().any(gives_weak_hint) {
        Hint::Weak
    } else {
        Hint::None
    }
}

/// `VAULT_SECRET_ID`, `API_HASH` and `AUTH_HEADER` read like metadata, but can be the credential itself.
fn is_metadata_that_may_be_secret(words: &[String]) -> bool {
    let [.., subject, last] = words else {
        return false;
    };
    (is_credential_word(subject) && is_listed(last, "HASH HEADER ID")) || (subject == "API" && last == "HASH")
}

/// Matches names such as `API_KEY` and `SECRET_KEY_BASE`.
fn is_secret_key(words: &[String]) -> bool {
    match words {
        [.., kind, key] if key == "KEY" => is_listed(kind, SECRET_KEY_KINDS),
        [.., key, form] if key == "KEY" => form == "BASE" || form == "DATA",
        _ => false,
    }
}

fn is_credential_word(word: &str) -> bool {
    let has_suffix = CREDENTIAL_SUFFIXES.iter().any(|suffix| word.ends_with(suffix));
    (has_suffix && !is_listed(word, LOOKALIKE_WORDS)) || is_listed(word, CREDENTIAL_WORDS)
}

fn is_key_word(word: &str) -> bool {
    (word.ends_with("KEY") || word.ends_with("KEYS")) && !is_listed(word, LOOKALIKE_WORDS)
}

/// Whether the name says which ordinary thing its value is: `DB_HOST`, `JWT_EXPIRATION`, `CACHE_KEY`.
pub fn is_ordinary_name(name: &str) -> bool {
    match &split_words(name)[..] {
        [.., kind, key] if key == "KEY" => is_listed(kind, LOOKUP_KEY_KINDS),
        [.., last] => is_listed(last, METADATA_WORDS) || is_listed(last, SETTING_WORDS),
        [] => false,
    }
}

/// Whether any word of the name means a secret. `AUTH` and `JWT` do not count, because they more often name the part of
/// a program that a setting is for.
pub fn mentions_secret(name: &str) -> bool {
    let means_secret = |word: &str| {
        is_credential_word(word) || is_key_word(word) || is_listed(word, "PASSWORDS PEPPER SALT SECRETS TOKENS")
    };
    let words = split_words(name);
    words
        .iter()
        .any(|word| means_secret(word) && !is_listed(word, "AUTH JWT"))
}

pub fn last_word_is_in(name: &str, word_list: &str) -> bool {
    split_words(name).last().is_some_and(|last| is_listed(last, word_list))
}

/// Whether a random value under this name is an id or a checksum.
pub fn is_metadata_name(name: &str) -> bool {
    let is_metadata =
        |word: &String| is_listed(word, METADATA_WORDS) || is_listed(word, "BUCKET DATABASE DB MODEL SCHEMA");
    split_words(name).last().is_some_and(is_metadata)
}

/// Whether even an ordinary word under this name is a secret. `token` does not count, because it is often a parser's.
pub fn is_password_name(name: &str) -> bool {
    let means_password =
        |word: &String| word == "PIN" || ["PASS", "PW", "SECRET"].iter().any(|stem| word.contains(stem));
    split_words(name).last().is_some_and(means_password)
}

/// Whether the name is written like an environment variable. Names in logs and in prose are not.
pub fn is_upper_snake_case(name: &str) -> bool {
    name.bytes()
        .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

/// Splits a name into upper-case words and drops its digits: `dbPassword2` gives `DB` and `PASSWORD`.
fn split_words(name: &str) -> Vec<String> {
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
