use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Relocation;

fn relocation() -> Relocation {
    Relocation {
        prefix: "/state/twin".into(),
        roots: vec!["/app".into()],
    }
}

fn to_copy(text: &str) -> String {
    String::from_utf8(relocation().to_copy(text.as_bytes()).into_owned()).unwrap()
}

#[test]
fn only_a_whole_path_that_starts_at_a_root_is_translated() {
    for text in [
        "/app",
        "cd /app/src",
        "-I/app/x",
        "file:///app/x",
        "A=/bin:/app/bin",
        "${A:-/app}",
        "'/app'",
    ] {
        assert_eq!(to_copy(text), text.replace("/app", "/state/twin/app"));
    }
    for text in [
        "/apple",
        "/app.old",
        "src/app",
        "http://app/x",
        "localhost:80/app",
        "$(pwd)/app",
        "~/app",
        "*/app",
    ] {
        assert_eq!(to_copy(text), text);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn translating_is_undone_wherever_a_stream_is_cut(text in "(/app|/state|/tw|/|x| |-I|:){0,12}", cut: usize) {
        let relocation = relocation();
        let in_copy = to_copy(&text);
        prop_assert_eq!(&to_copy(&in_copy), &in_copy);

        let first = &in_copy.as_bytes()[..cut % (in_copy.len() + 1)];
        let (shown, rest) = in_copy.as_bytes().split_at(first.len() - relocation.undecided_length(first));
        prop_assert_eq!([relocation.to_real(shown), relocation.to_real(rest)].concat(), text.as_bytes());
    }
}
