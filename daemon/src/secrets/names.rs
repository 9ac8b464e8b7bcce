//! What the name of a variable or a setting says about its value.

/// Each name that is not `Hint::None` contains one of these, in some case.
pub const STEMS: [&str; 21] = [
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
const ENDINGS: [&str; 10] = [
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
const WORDS: &str = "PASS PW PWD PAT AUTH AUTHORIZATION BEARER CREDENTIAL CREDENTIALS CREDS JWT MNEMONIC PIN PASSCODE";
/// Most keys are those of a map or a cache. These kinds are not.
const KINDS_OF_KEY: &str = "ACCESS ACCOUNT ADMIN API APP AUTH CLIENT DEPLOY ENCRYPTION LICENSE MASTER PRIVATE SECRET \
    SERVICE SESSION SIGNING SUBSCRIPTION";
const WEAK_WORDS: &str = "KEY KEYS SK SECRETS COOKIE DSN HEADERS HMAC PEPPER SALT SIGNATURE WEBHOOK";
/// As the last word, these make it a fact about a credential, such as `TOKEN_URL`, or a value that is random and public.
const DESCRIBING: &str = "ALG ALGORITHM AUDIENCE BACKEND CHECKSUM COMMAND COMMIT COUNT DIGEST DIR DOMAIN EMAIL ENABLED \
    ENDPOINT ETAG EXPIRY FIELD FILE FINGERPRINT FORMAT HASH HEADER HELPER HOST ID INTEGRITY ISSUER LABEL LENGTH METHOD \
    MODE NAME NONCE PATH PORT PREFIX PROVIDER REF REGION REQUIRED REV REVISION SCOPE SHA SIZE SOCK STORE SUM TAG TIMEOUT \
    TTL TYPE URI URL USER USERNAME UUID VERSION";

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
    if name.starts_with("GIT_CONFIG_KEY_") || name == "PWD" {
        return Hint::None;
    }
    let words = words(name);
    let Some(last) = words.last() else { return Hint::None };
    if is_in(DESCRIBING, last) || words.iter().any(|word| word == "PUBLIC" || word == "PUBLISHABLE") && last == "KEY" {
        return Hint::None;
    }
    let is_credential = |word: &str| ENDINGS.iter().any(|ending| word.ends_with(ending)) || is_in(WORDS, word);
    let is_secret_key = match &words[..] {
        [.., kind, key] if key == "KEY" => is_in(KINDS_OF_KEY, kind),
        [.., key, form] if key == "KEY" => form == "BASE" || form == "DATA",
        _ => false,
    };
    if is_credential(last) || is_secret_key {
        Hint::Strong
    } else if words.iter().any(|word| is_credential(word) || is_in(WEAK_WORDS, word)) {
        Hint::Weak
    } else {
        Hint::None
    }
}

/// Whether a random value under this name is an id or a checksum.
pub fn is_describing(name: &str) -> bool {
    words(name).last().is_some_and(|last| is_in(DESCRIBING, last) || is_in("BUCKET DATABASE DB MODEL SCHEMA", last))
}

/// Whether even an ordinary word under this name is a secret. A `token` is often a parser's.
pub fn is_password(name: &str) -> bool {
    let is_telling = |last: &String| last == "PIN" || ["PASS", "PW", "SECRET"].iter().any(|part| last.contains(part));
    words(name).last().is_some_and(is_telling)
}

/// Written as variables are, and as no name in a log or in prose is.
pub fn is_upper_case(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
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
