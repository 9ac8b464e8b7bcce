//! Properties that hold for generated text.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{mask_in_chunks, masker_for_file};
use crate::secrets::stand_in::dotenv;
use crate::secrets::{MASK, Masker, Origin, without_credentials};

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_split_masks_like_the_whole(
        secrets in prop::collection::vec("[abé]{4,6}", 1..4),
        text in "[abé ]{0,60}",
        chunk_bytes in 1..9usize,
    ) {
        let masker = Masker::new(&secrets);
        let streamed = mask_in_chunks(&masker, &text, chunk_bytes);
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
            prop_assert_eq!(masker_for_file("config", &text, Origin::Settings).mask(&secret), MASK, "{}", line);
            let shown = without_credentials(&text);
            prop_assert!(shown.starts_with("name = Test") && !shown.contains(&secret), "{shown}");
        }
    }

    #[test]
    fn no_text_makes_a_parser_panic_or_a_stand_in_keep_a_password(
        text in "(password|A_TOKEN|https://|ghp_|--BEGIN PRIVATE KEY|value:|\\$\\{|[=:@/;'\"\\\\|<>%#{} é\r\n]|u00|aB3d){0,30}",
    ) {
        let masker = masker_for_file(".env", &text, Origin::SecretFile);
        masker.mask(&text);
        without_credentials(&text);
        let stand_in = dotenv(&format!("DB_PASSWORD=plain-word\n{text}"), false, &masker);
        prop_assert!(!stand_in.contains("plain-word"), "{stand_in}");
    }
}
