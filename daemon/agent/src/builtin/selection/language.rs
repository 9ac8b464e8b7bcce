//! What a file's name says: its language, whether it holds tests, and what they test.

use devhelp_workspace::words::words;

use super::{folder_of, is_listed, name_of};

/// The words that mark a name as a test's, and say nothing of its subject.
const TEST_AFFIXES: &str = "test tests spec specs unittest bench benches benchmark benchmarks";
const TEST_FOLDERS: &str = "test tests __tests__ spec specs e2e";
/// A file or folder with one of these names helps the tests, and is none.
const SUPPORT_NAMES: &str =
    "helper helpers support setup fixture fixtures __fixtures__ testdata mocks __mocks__ common";
/// Linters and formatters also read these.
const OTHER_EXTENSIONS: &str = "css scss less json jsonc md mdx yaml yml html vue svelte astro graphql h hpp ex heex \
    pyi rake";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Language {
    Python,
    Go,
    Rust,
    JavaScript,
    Ruby,
    Php,
    Jvm,
    CSharp,
    Elixir,
    C,
    // These declare the tests of other files.
    CMake,
    Meson,
    Bazel,
}

impl Language {
    pub fn of(file: &str) -> Option<Self> {
        let language = match (name_of(file), extension_of(file)) {
            ("CMakeLists.txt", _) => Self::CMake,
            ("meson.build", _) => Self::Meson,
            ("BUILD" | "BUILD.bazel", _) => Self::Bazel,
            (_, "py") => Self::Python,
            (_, "go") => Self::Go,
            (_, "rs") => Self::Rust,
            (_, "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts") => Self::JavaScript,
            (_, "rb") => Self::Ruby,
            (_, "php") => Self::Php,
            (_, "java" | "kt" | "groovy") => Self::Jvm,
            (_, "cs") => Self::CSharp,
            (_, "exs") => Self::Elixir,
            (_, "c" | "cc" | "cpp" | "cxx") => Self::C,
            _ => return None,
        };
        Some(language)
    }

    pub fn is_build_file(self) -> bool {
        matches!(self, Self::CMake | Self::Meson | Self::Bazel)
    }
}

pub fn extension_of(file: &str) -> &str {
    name_of(file).rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn has_known_extension(file: &str) -> bool {
    Language::of(file).is_some() || is_listed(extension_of(file), OTHER_EXTENSIONS)
}

/// A file's name without its last extension.
pub fn stem_of(file: &str) -> &str {
    let name = name_of(file);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Whether the file is one of tests or benchmarks, by the conventions of its language.
pub fn is_test_file(file: &str) -> bool {
    let Some(language) = Language::of(file) else {
        return false;
    };
    let stem = stem_of(file);
    let is_in = |list: &str| folder_of(file).split('/').any(|part| is_listed(part, list));
    let is_among_tests = || is_in(TEST_FOLDERS) && !is_in(SUPPORT_NAMES) && !is_listed(stem, SUPPORT_NAMES);
    let ends_with = |endings: &str| endings.split(' ').any(|ending| stem.ends_with(ending));
    match language {
        Language::Python => {
            stem.starts_with("test_")
                || stem.starts_with("tests_")
                || ends_with("_test _tests")
                || is_listed(stem, "test tests")
        }
        Language::Go | Language::Elixir => ends_with("_test"),
        Language::Rust => is_among_tests() || is_in("benches"),
        Language::JavaScript => {
            let is_marked = ends_with(".test .spec -test -spec _test _spec .e2e .bench _bench") || stem == "test";
            is_marked || (is_among_tests() && !ends_with(".d .config .setup"))
        }
        Language::Ruby => ends_with("_spec _test") || (stem.starts_with("test_") && stem != "test_helper"),
        Language::Php => ends_with("Test"),
        Language::Jvm => {
            (ends_with("Test Tests IT Spec TestCase") || stem.starts_with("Test")) && !file.contains("src/main/")
        }
        Language::CSharp => ends_with("Test Tests Spec Specs Fixture Facts") || folder_of(file).contains("Tests"),
        Language::C => is_test_name(stem) || is_among_tests(),
        Language::CMake | Language::Meson | Language::Bazel => false,
    }
}

/// Whether a test can be declared in the file. Rust keeps unit tests beside the code.
pub fn may_declare_tests(file: &str) -> bool {
    let is_anywhere = |language: Language| language == Language::Rust || language.is_build_file();
    Language::of(file).is_some_and(is_anywhere) || is_test_file(file)
}

/// Whether an identifier starts or ends as a test's does: `test_parse`, `TestParse` or `ParserSpec`.
pub fn is_test_name(name: &str) -> bool {
    match &words(name)[..] {
        [first, .., last] => is_listed(first, TEST_AFFIXES) || is_listed(last, TEST_AFFIXES),
        _ => false,
    }
}

/// The words of a name that say what is tested: `user` and `service` for `UserServiceTest`.
pub fn subject_words(name: &str) -> Vec<String> {
    let mut words = words(name);
    words.retain(|word| !is_listed(word, TEST_AFFIXES));
    words
}

/// What a file is named after. For `parser/mod.rs` or `Button/index.test.tsx`, that is its folder.
pub fn subject_of_file(file: &str) -> Vec<String> {
    let own = subject_words(stem_of(file));
    if matches!(&own[..], [only] if is_listed(only, "mod index")) {
        return subject_words(name_of(folder_of(file)));
    }
    own
}
