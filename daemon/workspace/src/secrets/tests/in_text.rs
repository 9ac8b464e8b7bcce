//! Secrets that are evident in any text, and ordinary text that must stay readable.

use super::{BODY, mask_in_chunks};
use crate::secrets::detect::value_shapes::is_identifier;
use crate::secrets::{MASK, Masker, without_credentials};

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
        for chunk_bytes in [1, 7, text.len()] {
            let masked = mask_in_chunks(&Masker::default(), &text, chunk_bytes);
            assert!(!masked.contains(&secret[secret.len() - 5..]), "{chunk_bytes}: {masked}");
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
        for chunk_bytes in [50, text.len()] {
            let masked = mask_in_chunks(&Masker::default(), &text, chunk_bytes);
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
fn no_token_shape_takes_a_long_identifier() {
    let identifiers = [
        "ientRecordRepository.findAllByWardAndAdmissionDateOrderBySurnameDescending",
        "downloadModelFromRemoteRepositoryUnlessAlreadyCachedLocally",
        "Base64EncodedCustomerInvoiceReconciliationServiceFactory2",
        "PACIFICREGIONALOFFICEADDRESSVALIDATORCONFIGURATIONOPTIONS",
        "object.com.example.accounts.MonthlyStatementGenerationService.generate_all",
    ];
    let shapes = include_str!("../tokens.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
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
    let mistaken = (0..10_000).filter(|_| is_identifier(&token())).count();
    assert!(mistaken <= 5, "{mistaken}");
}

/// The client drops these sequences from a model's command output, which would join the two halves again.
#[test]
fn a_secret_is_masked_across_any_terminal_sequence() {
    let masker = Masker::new(&["s3cr3t-Hx9q-value-77".to_owned()]);
    for sequence in [
        "\x1b[0m",
        "\x1b[?25l",
        "\x1b[3~",
        "\x1b(B",
        "\x1b=",
        "\x1b]0;title\x07",
        "\x1b]8;;\x1b\\",
    ] {
        let text = format!("before s3cr3t-Hx{sequence}9q-value-77 after\n");
        for chunk_bytes in [1, 7, text.len()] {
            let masked = mask_in_chunks(&masker, &text, chunk_bytes);
            assert!(!masked.contains("s3cr3t") && !masked.contains("value-77"), "{masked:?}");
        }
    }
}

#[test]
fn a_secret_is_held_back_while_a_terminal_sequence_interrupts_it() {
    let masker = Masker::new(&["fakeZq81Rest77".to_owned(), "correct horse battery".to_owned()]);
    for text in ["fakeZq81\x1b]0;my title\x07Rest77\n", "correct \x1b[0mhorse battery\n"] {
        for chunk_bytes in 1..text.len() {
            assert_eq!(
                mask_in_chunks(&masker, text, chunk_bytes),
                "[secret]\n",
                "{chunk_bytes}"
            );
        }
    }
}
