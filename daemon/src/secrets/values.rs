//! Recognises credentials in variables and in the lines of a file.

/// Masking anything shorter would garble ordinary output.
pub const SHORTEST: usize = 8;

/// Whether a variable's or a setting's name suggests a credential.
pub fn looks_secret(name: &str) -> bool {
    const ANYWHERE: [&str; 8] =
        ["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS", "APIKEY", "ACCESSKEY", "EXTRAHEADER"];
    const WORDS: [&str; 9] = ["KEY", "PASS", "PAT", "AUTH", "DSN", "COOKIE", "JWT", "HEADERS", "WEBHOOK"];
    let name = name.to_ascii_uppercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let is_marked = ANYWHERE.iter().any(|part| name.contains(part))
        || words.any(|word| WORDS.contains(&word) || word.ends_with("TOKEN"));
    // Git stops if one of these is missing, and it holds only a setting's name.
    (is_marked || name.ends_with("_PWD")) && !name.starts_with("GIT_CONFIG_KEY_")
}

/// The secrets in a variable's value: all of it, or only the password of a URL.
pub fn in_value(is_secret: bool, value: &str) -> impl Iterator<Item = &str> {
    let value = value.trim();
    // A path says where a secret is, and is not one.
    let is_path = value.starts_with("~/") || (value.starts_with('/') && std::path::Path::new(value).exists());
    let whole = (is_secret && !is_path).then_some(value);
    // Tools show a long value line by line, and a header without its scheme.
    let pieces = whole.into_iter().flat_map(str::split_whitespace).filter(|piece| looks_random(piece));
    whole.into_iter().chain(pieces).chain(url_password(value))
}

/// The secrets in a file. In one that `is_secret` as a whole, whatever looks random counts too.
pub fn in_file(text: &str, is_secret: bool) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).flat_map(move |line| {
        let (name, value) = setting(line).unwrap_or(("", line));
        let bare = Some(line.trim()).filter(|line| is_secret && looks_random(line) && !looks_secret(name));
        // A short value would garble other text, but its whole line is safe to mask.
        let short =
            Some(line.trim()).filter(|_| is_secret && looks_secret(name) && (4..SHORTEST).contains(&value.len()));
        in_value(looks_secret(name) || (is_secret && looks_random(value)), value)
            .chain(url_password(line))
            .chain(bare)
            .chain(short)
            .chain(is_secret.then(|| embedded(value)).into_iter().flatten())
    })
}

/// Credentials inside a longer value: a connection string, JSON, or a URL's query or path.
fn embedded(value: &str) -> impl Iterator<Item = &str> {
    let pairs = value.split([';', '&', '?', ',', '{', '}']).filter_map(|part| part.split_once(['=', ':']));
    let named =
        pairs.filter(|(name, _)| looks_secret(name)).map(|(_, value)| value.trim_matches([' ', '"', '\'', '\\']));
    // A name such as `payments-production-eu-west-1` has no such run.
    let is_jumbled =
        |run: &str| run.len() >= 10 && run.contains(|c: char| c.is_ascii_digit()) && run.contains(char::is_alphabetic);
    let words = value.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
    // A token in base64 counts as a whole, and a path says where a secret is.
    let words = words.filter(move |_| !looks_random(value) && !value.starts_with(['/', '~']));
    named.chain(words.filter(move |word| looks_random(word) && word.split(['_', '-']).any(is_jumbled)))
}

/// A settings file with its credential lines left out, and its URLs without their logins.
pub fn without_credentials(text: &str) -> String {
    let lines = text.split_inclusive('\n').filter(|line| !setting(line).is_some_and(|(name, _)| looks_secret(name)));
    let without_login = |line: &str| match url_login(line).filter(|_| url_password(line).is_some()) {
        Some(login) => line.replacen(&format!("{login}@"), "", 1),
        None => line.to_owned(),
    };
    lines.map(without_login).collect()
}

/// A token often stands where the user's name would.
pub fn url_password(text: &str) -> Option<&str> {
    let login = url_login(text)?;
    login.split_once(':').map(|(_, password)| password).or(looks_random(login).then_some(login))
}

fn url_login(text: &str) -> Option<&str> {
    let authority = text.split_once("://")?.1.split(|c: char| c == '/' || c.is_whitespace()).next()?;
    Some(authority.rsplit_once('@')?.0)
}

/// A line of the form `name = value` or `name: value`, as in dotenv, INI, TOML, YAML and JSON files.
fn setting(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().trim_start_matches("export ");
    let separator = [line.find('='), line.find(": ")].into_iter().flatten().min()?;
    let (name, value) = (line[..separator].trim(), line[separator + 1..].trim());
    let value = match value.chars().next()? {
        quote @ ('"' | '\'') => {
            let mut ends = value.match_indices(quote).skip(1).map(|(at, _)| at);
            let end = ends.clone().find(|at| !value[..*at].ends_with('\\')).or(ends.next());
            &value[1..end.unwrap_or(value.len())]
        }
        _ => value.split(" #").next()?.split("\t#").next()?.trim_end(),
    };
    (!name.starts_with('[')).then_some((name, value))
}

fn looks_random(text: &str) -> bool {
    text.len() >= 20
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(&byte))
        && text.bytes().any(|byte| byte.is_ascii_digit())
        && text.bytes().any(|byte| byte.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_credential_is_found_and_left_out_in_each_spelling(secret in "[A-Z]{4}[a-z0-9]{6,30}", end in "\r?\n") {
            let lines = [
                format!("export API_TOKEN=\"{secret}\" # note"),
                format!("//registry.example.com/:_authToken={secret}"),
                format!("    password: {secret}"),
                format!("  \"client_secret\": \"{secret}\","),
                format!("index-url = https://me:{secret}@example.com/simple"),
                format!("[url \"https://me:{secret}@example.com/\"]"),
            ];
            for line in lines {
                let text = format!("name = Test{end}{line}{end}");
                prop_assert!(in_file(&text, false).any(|found| found == secret), "{line}");
                let shown = without_credentials(&text);
                prop_assert!(shown.starts_with("name = Test") && !shown.contains(&secret), "{shown}");
            }
        }
    }
}
