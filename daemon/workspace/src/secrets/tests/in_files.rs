//! Secrets that are collected from files.

use std::path::Path;

use super::{BODY, masker_for_file};
use crate::secrets::mask::Certainty;
use crate::secrets::{MASK, Origin, secret_values_in_file, without_credentials};

#[test]
fn a_value_is_known_as_a_program_loads_it() {
    let files = [
        (".env", "A_TOKEN=\"first\\\"half\\\\rest\"\r\n", "first\"half\\rest"),
        (".env", "A_TOKEN='it'\\''s-mine'\n", "it's-mine"),
        (".env", "A_TOKEN=\"line-one-x\nline-two-y\"\n", "line-two-y"),
        (".env", "A_TOKEN=\"line-one-x\\nline-two-y\"\n", "line-two-y"),
        (".env", "BASE=plainword\nDB_PASSWORD=${BASE}-two\n", "plainword-two"),
        (".env", "DB_PASSWORD=${OTHER:-fallback-word}\n", "fallback-word"),
        (".env", "A_TOKEN=up-to-the#comment\n", "up-to-the"),
        (".env", "URL=mysql://app:p%40ss%2Fword@db/shop\n", "p@ss/word"),
        (".env", "SMTP_LOGIN=Tr0ub4dor&3\n", "Tr0ub4dor&3"),
        (
            "local.yml",
            "db:\n  password: |\n    block-scalar\n  host: db\n",
            "block-scalar",
        ),
        ("local.yml", "db:\n  password: 'it''s-mine'\n", "it's-mine"),
        (
            "local.yml",
            "- name: DB_PASSWORD\n  value: below-its-name\n",
            "below-its-name",
        ),
        (
            "auth.json",
            "{\"a\":{\"password\":\"caf\\u00e9-au-lait\"}}",
            "café-au-lait",
        ),
        (
            "config.json",
            "{\"auths\":{\"r\":{\"auth\":\"YXBwOmh1bnRlci10d28=\"}}}",
            "hunter-two",
        ),
        (
            "settings.xml",
            "<server><password>fish&amp;chips</password></server>",
            "fish&chips",
        ),
        (
            "NuGet.config",
            "<add key=\"ClearTextPassword\" value=\"plain-word\" />",
            "plain-word",
        ),
        ("local.php", "define('DB_PASSWORD', 'plain-word');", "plain-word"),
        ("local.py", "SECRET_KEY = \"\"\"triple-quoted\"\"\"", "triple-quoted"),
        ("local.properties", "db.password plain-word-2\n", "plain-word-2"),
        ("secrets/db.txt", "only-a-password\n", "only-a-password"),
        (
            ".netrc",
            "machine example.com login me password plain-word",
            "plain-word",
        ),
        (".pgpass", "db:5432:shop:app:plain-word\n", "plain-word"),
    ];
    for (name, text, loaded) in files {
        let origin = if name.starts_with('.') {
            Origin::SecretFile
        } else {
            Origin::of_ignored_file(name.as_ref())
        };
        assert_eq!(
            masker_for_file(name, text, origin).mask(&format!("got {loaded}.")),
            "got [secret].",
            "{text}"
        );
    }
}

#[test]
fn ignored_logs_code_and_build_files_hold_no_secrets() {
    let files = [
        (
            "app.log",
            "token: Identifier\npassword: required\nrequest=0b9d6c52-7e1a-4c55-9a3f-2f6d8e41b7aa\n",
        ),
        ("local.py", "password = request.password\ntoken = tokens[0]\n"),
        (
            "en.json",
            "{\n  \"password\": \"Enter your password\",\n  \"auth-token\": \"^10.20.30\"\n}",
        ),
        (
            "CMakeCache.txt",
            "CMAKE_C_COMPILER:FILEPATH=/usr/bin/cc\nBUILD_ID=q7Zk2Vn9Lw4Xc8Rt1Hb6M\n",
        ),
        (
            "state.yml",
            "cache_key: 9f86d081884c7d659a2feaa0c55ad015\nhead: 3f786850e387550fdab836ed7e6dc881de23001b\n",
        ),
    ];
    for (name, text) in files {
        assert_eq!(
            secret_values_in_file(name.as_ref(), text, Origin::of_ignored_file(name.as_ref())),
            [],
            "{name}"
        );
    }
}

#[test]
fn an_ignored_file_gives_up_its_secrets_in_any_layout() {
    const HEX: &str = "5be0c7d19a3f4e68b2d7c01f9e84a6b3";
    let files = [
        ("robot.csv", "User,Secret\nrobot,@\n", BODY),
        ("a.json", "{\"bots\": [\"@\"], \"CHATKEY\": 1}", BODY),
        ("a.json", "{\"mapsKey\": \"@\"}", HEX),
        ("a.yml", "api_keys:\n  - 00c7d19a3f4e68b2d7c01f9e84a6b311\n  - @\n", HEX),
        ("a.plist", "<key>Password</key>\n\t<string>@</string>", "plain-word"),
        (
            "a.xml",
            "<string name=\"db_password\" translatable=\"false\">@</string>",
            "plain-word",
        ),
        ("a.json", "[{\"key\": \"password\",\n \"value\": \"@\"}]", "plain-word"),
        ("a.conf", "port 1\nrequirepass @\n", "plain-word-2"),
        ("a.yml", "command: cache --requirepass @ --port 1\n", "plain-word-2"),
        ("launch.json", "{\"args\": [\"--db-password\",\n \"@\"]}", "plain-word"),
        ("a.py", "SEARCH_AUTH = (\"ann\", \"@\")", "plain-word-2"),
        ("a.php", "$ftppass = '@';", "plain-word"),
        ("a.js", "const word = process.env.DB_PASSWORD || '@';", "plain-word"),
        ("a.sh", "mysqldump -u app \\\n  -p@ shop", "plain-word"),
        ("a.sh", "curl -u 'app:@' localhost", "plain-word"),
    ];
    for (name, form, secret) in files {
        let masker = masker_for_file(name, &form.replace('@', secret), Origin::of_ignored_file(name.as_ref()));
        assert_eq!(masker.mask(secret), MASK, "{form}");
    }
    let gradle = format!("packages.user=me\npackages.key={HEX}\nmirrorpass=plain-word\n");
    assert_eq!(without_credentials(&gradle), "packages.user=me\n");
}

#[test]
fn a_generated_token_under_a_credentials_name_is_secret_even_if_it_is_committed_elsewhere() {
    let values = secret_values_in_file(Path::new(".env"), &format!("API_TOKEN={BODY}\n"), Origin::SecretFile);
    let certainties = values
        .iter()
        .filter(|value| value.text == BODY)
        .map(|value| value.certainty);
    assert_eq!(certainties.max(), Some(Certainty::Sure));
}
