use std::path::Path;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::stand_in::{dotenv, variable};
use super::values::{Origin, in_file, in_variable};
use super::*;

/// Tokens are put together here, so that no scanner takes this file for a leak.
const BODY: &str = "q7Zk2Vn9Lw4Xc8Rt1Hb6Md3Pf5Gs0JyUe2Ka";

fn knowing(name: &str, text: &str, origin: Origin) -> Masker {
    let masker = Masker::default();
    masker.learn(&in_file(Path::new(name), text, origin));
    masker
}

fn streamed(masker: &Masker, text: &str, piece: usize) -> String {
    let mut stream = StreamMask::new(masker);
    let mut bytes: Vec<u8> = text
        .as_bytes()
        .chunks(piece)
        .flat_map(|bytes| stream.push(bytes))
        .collect();
    bytes.extend(stream.finish());
    String::from_utf8(bytes).unwrap()
}

#[test]
fn credentials_are_known_by_their_form_wherever_the_text_is_split() {
    let forms = [
        ("remote: ghp_@", BODY),
        ("\x1b[32msk_live_@\x1b[0m", BODY),
        ("{\"log\":\"used\\nglpat-@\"}", BODY),
        ("id AKIA@,", "Q7ZK2VN4LW4XC6RT"),
        ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.@", BODY),
        ("amqps://app:@\u{40}queue:5671/shop", "Tr0ub4dor&3"),
        ("redis://:@\u{40}cache", "sl/ash-word"),
        ("https://@:x-oauth-basic\u{40}example.com/r.git", BODY),
        ("jdbc:mysql://db/shop?user=app&password=@&ssl=true", "plainword"),
        ("jdbc:sqlserver://db;user=sa;password=@;encrypt=true", "a,b&c-9"),
        ("jdbc:oracle:thin:app/@\u{40}db:1521:shop", "tiger-lily"),
        ("Server=db;User Id=sa;Pwd={@};", "semi;colon"),
        ("host=db dbname=shop password=@ sslmode=require", "plainword"),
        ("app:@\u{40}tcp(db:3306)/shop", "plainword"),
        ("rsync deploy:@\u{40}files.example.com:/srv", "hunter-22"),
        ("https://hooks.slack.com/services/T01/B02/@", BODY),
        ("https://discord.com/api/webhooks/123456/@", BODY),
        ("https://a.blob.example.net/c?sv=2022&sig=@", BODY),
        ("> Authorization: Bearer @", BODY),
        ("deploy --token @ --now", BODY),
        ("credentials { password '@' }", BODY),
        ("DB_PASSWORD=@", "hunter-22"),
    ];
    for (form, secret) in forms {
        let text = format!("before {} after\n", form.replacen('@', secret, 1));
        for piece in [1, 7, text.len()] {
            let masked = streamed(&Masker::default(), &text, piece);
            assert!(!masked.contains(&secret[secret.len() - 5..]), "{piece}: {masked}");
            assert!(
                masked.starts_with("before ") && masked.ends_with(" after\n"),
                "{masked}"
            );
        }
    }
}

#[test]
fn a_private_key_is_masked_line_by_line() {
    let line = &BODY.repeat(2)[..64];
    let key = format!(
        "-----BEGIN EC {0}-----\n{1}Zk2Vn9==\n-----END EC {0}-----\n",
        "PRIVATE KEY",
        format!("{line}\n").repeat(30)
    );
    for text in [
        key.clone(),
        serde_json::to_string(&key).unwrap(),
        key.replace('\n', "\r\n+"),
    ] {
        for piece in [50, text.len()] {
            let masked = streamed(&Masker::default(), &text, piece);
            assert!(!masked.contains("Zk2Vn9") && masked.contains("-----END EC"), "{masked}");
        }
    }
}

#[test]
fn ordinary_output_and_code_stay_readable() {
    let text = r#"commit 3f786850e387550fdab836ed7e6dc881de23001b (HEAD -> fix-token)
request 0b9d6c52-7e1a-4c55-9a3f-2f6d8e41b7aa took 12ms, cache key: 9f86d081884c7d659a2feaa0c55ad015
checksum = "2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae"
"integrity": "sha512-RdJUflcE3cUzKiMqQgsCu06FPu9UdIJO0beYbPhHN4k6apgJtifcoCtT9bcxOpYBtpD2kCM6Sbzg4CausW/PKQ=="
  registry-auth-token: 5.0.2
  FirebaseAuth: 3f786850e387550fdab836ed7e6dc881de23001b
golang.org/x/oauth2 v0.21.0 h1:tsimM75w1tF/uws5rbeHzIWxEqElMehnc+iW793zsZs=
source = "git+https://github.com/rust-lang/cargo?rev=3f786850e387550f#3f786850e387550fdab836ed7e6dc881de23001b"
   Compiling jsonwebtoken v9.3.0 (/work/target/debug/deps/token-5d41402abc4b2a76)
test auth::token::rejects_sha256_v2_password ... ok
tests/test_auth.py::test_password[utf8-base64] PASSED
--- PASS: TestParseV1V2Compat (0.00s)
npm_config_user_agent=npm/10.2.4 hf_hub_download sk-learn-tutorial-for-beginners-part-one
+ @types/node@20.11.5 npm:string-width@4.2.3 node:22@sha256:2c26b46b68ffc68ff99b453c1d304134
-- Looking for pthread_key_create - found; CMAKE_PATH=/usr/lib/x86_64-linux-gnu
password = request.password; token = self.oauth2_access_token; let secret = load_secret(&path)?;
def sign(private_key: ed25519.Ed25519PrivateKey): pass
connect(database=name, password=password) if password == expected else Token::Identifier
url = f"postgres://{user}:{password}@{host}/db" or "postgres://postgres:postgres@localhost/dev"
DATABASE_URL=mysql://app:${DB_PASSWORD}@db/shop TOKEN=$(cat token.txt) API_KEY=<your key>
http://localhost:5173/@vite/client git@github.com:acme/shop.git Author: Ann <ann@example.com>
if pem.starts_with("-----BEGIN PRIVATE KEY-----") { return ParsePrivateKeyFromPemBlock(pem) }
"#;
    assert_eq!(Masker::default().mask(text), text);
}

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
            knowing(name, text, origin).mask(&format!("got {loaded}.")),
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
            in_file(name.as_ref(), text, Origin::of_ignored_file(name.as_ref())),
            [],
            "{name}"
        );
    }
}

#[test]
fn a_stand_in_keeps_the_settings() {
    let real = format!(
        "# was: old-password\nexport PORT=3000\nNAME=\"My Shop\"\nAUTH_ENABLED=true\nDB_PASSWORD='a b' # note\n\
         DATABASE_URL=postgres://app:pw@db:5432/shop_dev?sslmode=require\nKEY=\"two\nlines-long\"\nMAILER={BODY}\nEMPTY=\n"
    );
    let expected = "export PORT=3000\nNAME=\"My Shop\"\nAUTH_ENABLED=true\nDB_PASSWORD='?'\n\
         DATABASE_URL=postgres://app:?@db:5432/shop_dev?sslmode=require\nKEY=\"?\"\nMAILER=?\nEMPTY=\n";
    assert_eq!(
        dotenv(&real, false, &Masker::default()).replace(PLACEHOLDER, "?"),
        expected
    );
    let plain = [
        ("PATH", "/nix/store/9f86d081884c7d659a2feaa0c55ad015-git/bin:/usr/bin"),
        ("GITHUB_SHA", "3f786850e387550fdab836ed7e6dc881de23001b"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-Xq7Zk2Vn9Lw4/agent.1"),
        ("TOKEN_URL", "https://example.com/oauth/token"),
        ("GIT_AUTHOR_EMAIL", "ann@example.com"),
        ("GIT_CONFIG_KEY_0", "http.extraheader"),
    ];
    for (name, value) in plain {
        assert_eq!(
            (
                variable(name, value, &Masker::default()),
                in_variable(name, value, false)
            ),
            (None, vec![])
        );
    }
}

#[test]
fn settings_keep_their_syntax_without_credentials() {
    let files = [
        (
            "maven { credentials { password 'plain-word' } }\n",
            "maven { credentials { password '?' } }\n",
        ),
        (
            "<server>\n<password>plain-word</password>\n</server>\n",
            "<server>\n<password>?</password>\n</server>\n",
        ),
        (
            "---\nBUNDLE_GEMS__EXAMPLE__COM: \"me:plain\"\nBUNDLE_WITHOUT: \"a:b\"\n",
            "---\nBUNDLE_WITHOUT: \"a:b\"\n",
        ),
        (
            "\"//r.example.com/:_authToken\" \"plain-word-1\"\n",
            "\"//r.example.com/:_authToken\" \"?\"\n",
        ),
        (
            "[user]\n\tsigningkey = 3F786850E387550F\n",
            "[user]\n\tsigningkey = 3F786850E387550F\n",
        ),
    ];
    for (real, shown) in files {
        assert_eq!(without_credentials(real).replace(PLACEHOLDER, "?"), shown);
    }
}

#[test]
fn a_secret_file_shows_only_what_is_plainly_a_setting() {
    let withheld = [
        "CHAT_API_HASH=5be0c7d19a3f4e68b2d7c01f9e84a6b3",
        "WEATHER_APP_ID=5be0c7d19a3f4e68b2d7c01f9e84a6b3",
        "ROLE_SECRET_ID=0b9d6c52-7e1a-4c55-9a3f-2f6d8e41b7aa",
        "PROXY_HEADER=Bearer plain-word",
        "MAIL_PASSWORD=$ummerHouse",
        "MAIL_PASSWORD=%ummerHouse%",
        "FTPPASS=Autumn-Lake-17",
        "PASSWORD_PROD=48151623",
        "ROUTER=blue-otter-paints-fences",
        "LOGIN=ann:Otter7!",
        "OFFICE=otter77",
    ];
    for line in withheld {
        let (name, value) = line.split_once('=').unwrap();
        assert_eq!(
            dotenv(line, false, &Masker::default()),
            format!("{name}={PLACEHOLDER}\n")
        );
        if !value.starts_with('%') {
            assert_eq!(knowing(".env", line, Origin::SecretFile).mask(value), MASK, "{line}");
        }
    }
    let ping = dotenv(
        "PING=https://example.com/0b9d6c52-7e1a-4c55-9a3f-2f6d8e41b7aa",
        false,
        &Masker::default(),
    );
    assert_eq!(ping, format!("PING=https://example.com/{PLACEHOLDER}\n"));
    assert!(variable("SSHPASS", "plain-word", &Masker::default()).is_some());

    let settings = "TOKEN_LIFETIME=172800000\nSESSION_COOKIE_AGE=1209600\nAUTH_PROFILE_MODULE=people.Profile\n\
        EXPOSED_HEADERS=X-Total-Count,Link\nSORT_KEY=created_at\nCACHE_KEY=macos-ruby-33\nTLS_KEY=tls/site.key\n\
        CLOUD_CREDENTIALS=robot.json\nPROXY_AUTH=disabled\nRESET_TOKEN_EXPIRES_IN=2 hours\nREGION=eu-west-2\n\
        DB=shop.c9akciq32xyz.rds.example.com\nBROKER=queue:5672\nTZ=Europe/Oslo\nUPLOADS=25mb\nMAILER=smtp\n\
        ADMIN=ann@example.com\nSENDER=${APP_NAME}\nDB_PASSWORD=$ROOT_PASSWORD\nCHAT_MODEL=gpt-4o-mini\n\
        TENANT_ID=0b9d6c52-7e1a-4c55-9a3f-2f6d8e41b7aa\nPASSWORD_HASHER_ROUNDS=12\nLANG=en_GB.UTF-8\n";
    assert_eq!(dotenv(settings, false, &Masker::default()), settings);
    assert_eq!(in_file(".env".as_ref(), settings, Origin::SecretFile), []);
    for (name, value) in settings.lines().filter_map(|line| line.split_once('=')) {
        assert_eq!(variable(name, value, &Masker::default()), None, "{name}");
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
        let masker = knowing(name, &form.replace('@', secret), Origin::of_ignored_file(name.as_ref()));
        assert_eq!(masker.mask(secret), MASK, "{form}");
    }
    let gradle = format!("packages.user=me\npackages.key={HEX}\nmirrorpass=plain-word\n");
    assert_eq!(without_credentials(&gradle), "packages.user=me\n");
}

#[test]
fn no_token_shape_takes_a_long_identifier() {
    let identifiers = [
        "ientRecordRepository.findAllByWardAndAdmissionDateOrderBySurnameDescending",
        "downloadModelFromRemoteRepositoryUnlessAlreadyCachedLocally",
        "Base64EncodedCustomerInvoiceReconciliationServiceFactory2",
        "PACIFICREGIONALOFFICEADDRESSVALIDATORCONFIGURATIONOPTIONS",
        "object.com.example.accounts.MonthlyStatementGenerationService.generate_all",
    ];
    let shapes = include_str!("tokens.txt").lines().filter(|line| !line.starts_with('#'));
    for prefix in shapes.flat_map(|line| line.split_whitespace().skip(2)) {
        for identifier in identifiers {
            let text = format!("{prefix}{identifier}(id)");
            assert_eq!(Masker::default().mask(&text), text);
        }
    }
    let airtable = format!("pat{}.{}", &BODY[..14], "5be0c7d19a3f4e68".repeat(4));
    assert_eq!(Masker::default().mask(&airtable), MASK);
    let feed = "registry=https://pkgs.example.com/acme/_packaging/Platform2023Releases2/npm/registry/\n";
    assert_eq!(without_credentials(feed), feed);
}

#[test]
fn a_generated_token_hardly_ever_passes_for_an_identifier() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut token = || (0..24).map(|_| random.alphanumeric()).collect::<String>();
    let mistaken = (0..10_000).filter(|_| looks::is_identifier(&token())).count();
    assert!(mistaken <= 5, "{mistaken}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_split_masks_like_the_whole(
        secrets in prop::collection::vec("[abé]{4,6}", 1..4),
        text in "[abé ]{0,60}",
        piece in 1..9usize,
    ) {
        let masker = Masker::new(&secrets);
        let streamed = streamed(&masker, &text, piece);
        prop_assert_eq!(&streamed, &masker.mask(&text));
        prop_assert!(secrets.iter().all(|secret| !streamed.contains(secret)));
    }

    #[test]
    fn a_known_value_is_masked_in_each_encoding(secret in "[A-Z]{2}[ -~é]{8,30}[a-z]", before in "[a-z ]{0,80}") {
        let masker = Masker::new(std::slice::from_ref(&secret));
        let text = format!("The key: {before}{secret}\n");
        let wrapped = BASE64_STANDARD.encode(&text).into_bytes().chunks(76).collect::<Vec<_>>().join(&b'\n');
        let encoded = [
            serde_json::to_string(&text).unwrap().replace('/', "\\/").replace('é', "\\u00e9"),
            text.bytes().map(|byte| format!("%{byte:02x}")).collect(),
            String::from_utf8(wrapped).unwrap(),
            BASE64_URL_SAFE_NO_PAD.encode(&text),
        ];
        for text in encoded {
            prop_assert!(masker.mask(&text).contains(MASK), "{text}");
        }
    }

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
            prop_assert_eq!(knowing("config", &text, Origin::Settings).mask(&secret), MASK, "{}", line);
            let shown = without_credentials(&text);
            prop_assert!(shown.starts_with("name = Test") && !shown.contains(&secret), "{shown}");
        }
    }

    #[test]
    fn no_text_makes_a_parser_panic_or_a_stand_in_keep_a_password(
        text in "(password|A_TOKEN|https://|ghp_|--BEGIN PRIVATE KEY|value:|\\$\\{|[=:@/;'\"\\\\|<>%#{} é\r\n]|u00|aB3d){0,30}",
    ) {
        let masker = knowing(".env", &text, Origin::SecretFile);
        masker.mask(&text);
        without_credentials(&text);
        let stand_in = dotenv(&format!("DB_PASSWORD=plain-word\n{text}"), false, &masker);
        prop_assert!(!stand_in.contains("plain-word"), "{stand_in}");
    }
}
