//! Finds the tests that a file declares. Indentation says which class or `describe` holds which.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::language::Language;

/// A quoted title, in any of the three kinds of quotes.
const TITLE: &str = r#"(?:"((?:[^"\\\n]|\\.)+)"|'((?:[^'\\\n]|\\.)+)'|`([^`$\n]+)`)"#;
/// Matches nothing.
const NO_GROUPS: &str = r"\z.";
const MAX_DEPTH: usize = 32;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Test {
    pub name: String,
    /// The classes, modules and `describe` blocks around it, the outermost first.
    pub groups: Vec<String>,
    pub line: usize,
    pub is_group: bool,
    /// Whether another test's name holds this one's, so that a filter by substring would run both.
    pub has_lookalike: bool,
    /// One case of a table, as it was typed.
    pub case: String,
}

impl Test {
    /// The names of its groups and its own.
    pub fn full_name(&self, separator: &str) -> String {
        let mut parts = self.groups.clone();
        parts.push(self.name.clone());
        parts.join(separator)
    }
}

/// The patterns of a group and of a test. Each starts a line, and its first capture that takes part is the name.
#[rustfmt::skip]
fn patterns(language: Language) -> (&'static str, &'static str) {
    match language {
        Language::Python => (r"class (\w+)", r"(?:async )?def (test\w*)"),
        Language::Go => (
            NO_GROUPS,
            r"func (?:\([^)]*\) )?((?:Test|Benchmark|Fuzz|Example)\w*)\(|\w+\.Run\(TITLE,",
        ),
        Language::Rust => (
            r"(?:pub\S* )?mod (\w+) \{",
            r"#\[(?:\w+::)*(?:test|rstest|test_case|bench|quickcheck)\b[^{]*?\bfn (\w+)|\w*test\w*!\s*\(\s*(\w+),|\w+\.(?:bench_function|benchmark_group)\(\s*TITLE",
        ),
        Language::JavaScript => (
            r"(?:test\.)?(?:describe|context|suite)(?:\.\w+)*\(\s*TITLE\s*,",
            r"(?:await )?(?:it|test|specify|bench|Deno\.test|Deno\.bench)(?:\.(?:only|skip|concurrent|serial|sequential|fails|failing|fixme))*\(\s*(?:\{\s*name:\s*)?TITLE\s*,",
        ),
        Language::Ruby => (
            r"(?:RSpec\.)?(?:describe|context|feature)[ (]+(?:TITLE|([\w:]+))|class (?:\w+::)*(\w+)",
            r"(?:it|specify|scenario|example|test)[ (]+TITLE|def (test_\w+[?!]?)",
        ),
        Language::Php => (
            r"(?:final |abstract )?class (\w+)|describe\(\s*TITLE",
            r"(?:public )?function (test\w+)|(?:#\[Test\]|/?\*+ @test\b)[^{]*?function (\w+)|(?:it|test)\(\s*TITLE",
        ),
        Language::Jvm => (
            r"(?:(?:public|private|static|final|abstract|open|internal|inner) )*class (\w+)",
            r#"@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory)\b(?s:.)*?\b(?:void|fun|Stream<\w+>) (?:(\w+)|`([^`\n]+)`)\s*\(|public void (test\w+)\(|def "([^"\n]+)"\("#,
        ),
        Language::CSharp => (
            r"(?:(?:public|internal|sealed|static|partial|abstract) )*class (\w+)",
            r"\[(?:\w*Fact|\w*Theory|Test|TestCase|TestCaseSource|TestMethod|DataTestMethod)\b(?s:.)*?\b(?:void|Task|ValueTask) (\w+)\s*[(<]",
        ),
        Language::Elixir => (r"describe[ (]+TITLE|defmodule (?:\w+\.)*(\w+)", r"(?:test|property)[ (]+TITLE"),
        Language::C => (r"TEST_SUITE\(\s*TITLE", r"TEST(?:_F|_P)?\(\s*(\w+,\s*\w+)|TEST_CASE\(\s*TITLE"),
        Language::CMake => (NO_GROUPS, r#"(?i:add_test)\s*\(\s*(?:NAME\s+)?"?([\w.:-]+)"?\s+[^\s$]"#),
        Language::Meson => (NO_GROUPS, r"test\(\s*TITLE\s*,"),
        Language::Bazel => (NO_GROUPS, r"(?:\w+_test|test_suite)\([^)]*?\bname\s*=\s*TITLE"),
    }
}

struct Patterns {
    group: Regex,
    test: Regex,
}

fn compiled(language: Language) -> &'static Patterns {
    const LANGUAGES: usize = Language::Bazel as usize + 1;
    static COMPILED: [OnceLock<Patterns>; LANGUAGES] = [const { OnceLock::new() }; LANGUAGES];
    let compile = |pattern: &str| {
        let pattern = format!(r"(?m)^[ \t]*(?:{})", pattern.replace("TITLE", TITLE));
        let regex = RegexBuilder::new(&pattern).unicode(false).build();
        regex.expect("the patterns are valid")
    };
    COMPILED[language as usize].get_or_init(|| {
        let (group, test) = patterns(language);
        Patterns {
            group: compile(group),
            test: compile(test),
        }
    })
}

/// A match of one of the patterns.
struct Declaration<'t> {
    start: usize,
    is_group: bool,
    name: &'t str,
}

/// The tests, and the groups that may hold some, in the file's order.
pub fn tests_in(language: Language, text: &str) -> Vec<Test> {
    let patterns = compiled(language);
    let mut declarations = Vec::new();
    for (regex, is_group) in [(&patterns.group, true), (&patterns.test, false)] {
        for captures in regex.captures_iter(text.as_bytes()) {
            let name = captures.iter().skip(1).flatten().next();
            if let Some(name) = name.and_then(|name| text.get(name.range())) {
                let start = captures.get_match().start();
                declarations.push(Declaration { start, is_group, name });
            }
        }
    }
    declarations.sort_by_key(|declaration| declaration.start);

    let mut tests = Vec::new();
    let mut open: Vec<(usize, String)> = Vec::new();
    let (mut line, mut counted) = (1, 0);
    for Declaration { start, is_group, name } in declarations {
        line += text[counted..start].matches('\n').count();
        counted = start;
        let code = text[start..].trim_start_matches([' ', '\t']);
        let indent = text.len() - start - code.len();
        open.retain(|(outer_indent, _)| *outer_indent < indent);

        let mut test = Test {
            name: unescape(name),
            groups: open.iter().map(|(_, name)| name.clone()).collect(),
            line,
            is_group,
            ..Test::default()
        };
        // Go's subtests nest in tests.
        if (is_group || language == Language::Go) && open.len() < MAX_DEPTH {
            open.push((indent, test.name.clone()));
        }
        match language {
            Language::Go if code.starts_with("func (") => test.groups.push(String::new()),
            Language::C if !code.starts_with("TEST_CASE") => split_google_test(&mut test),
            _ => {}
        }
        tests.push(test);
    }
    if language == Language::Go {
        place_suite_methods(&mut tests);
    }
    without_empty_classes(language, tests)
}

fn split_google_test(test: &mut Test) {
    if let Some((suite, name)) = test.name.clone().split_once(',') {
        test.groups = vec![suite.to_owned()];
        test.name = name.trim().to_owned();
    }
}

/// A method of a testify suite is a subtest of the function that runs the suite, which is usually in the same file.
fn place_suite_methods(tests: &mut Vec<Test>) {
    tests.retain(|test| test.name != "TestMain");
    let function = tests.iter().find(|test| test.groups.is_empty());
    let function = function.map(|test| test.name.clone()).unwrap_or_default();
    for group in tests.iter_mut().flat_map(|test| &mut test.groups) {
        if group.is_empty() {
            group.clone_from(&function);
        }
    }
}

/// A class or module with no test in it is a helper, unless its name says that it inherits some.
fn without_empty_classes(language: Language, tests: Vec<Test>) -> Vec<Test> {
    if language == Language::JavaScript {
        return tests;
    }
    let is_kept = |position: usize| {
        let test = &tests[position];
        let holds_next = tests
            .get(position + 1)
            .is_some_and(|next| next.groups.len() > test.groups.len());
        !test.is_group || holds_next || test.name.contains("Test") || language == Language::Ruby
    };
    (0..tests.len())
        .filter(|&at| is_kept(at))
        .map(|at| tests[at].clone())
        .collect()
}

fn unescape(title: &str) -> String {
    title.replace("\\'", "'").replace("\\\"", "\"").replace("\\\\", "\\")
}

#[cfg(test)]
mod tests {
    use Language::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_title_is_read_back_under_its_group(title in "[a-zé'\"(). ]{1,12}", newline in "\r?\n") {
            let written = title.replace('\'', "\\'");
            let text = format!("describe('outer', () => {{{newline}  it('{written}', () => {{}}){newline}}})");
            let test = &tests_in(JavaScript, &text)[1];
            prop_assert_eq!((test.full_name("/"), test.line), (format!("outer/{title}"), 2));
        }

        #[test]
        fn any_text_gives_lines_that_it_has(text in "(class |def test|func Test|TEST\\(|it |test\\(|[aé,'\"( \n]){0,30}") {
            for language in [Python, Go, Rust, JavaScript, Ruby, Php, Jvm, CSharp, Elixir, C, CMake, Meson, Bazel] {
                prop_assert!(tests_in(language, &text).iter().all(|test| test.line <= text.lines().count()));
            }
        }
    }
}
