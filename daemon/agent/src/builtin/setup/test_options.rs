//! The options of CMake and Meson without which a project builds no tests.

use devhelp_workspace::words::is_listed;

use crate::builtin::answer::pattern::Pattern;

/// The arguments that turn those options on. `read` gives the text of a file in the project's folder.
pub fn test_options(runner: &str, read: impl Fn(&str) -> String) -> Vec<String> {
    match runner {
        "cmake" => in_cmake(&read("CMakeLists.txt")),
        "meson" => in_meson(&(read("meson.options") + &read("meson_options.txt"))),
        _ => Vec::new(),
    }
}

fn in_meson(text: &str) -> Vec<String> {
    let mut options = Vec::new();
    for call in text.split("option(").skip(1) {
        let call: String = call.split_whitespace().collect();
        let name = call.split('\'').nth(1).unwrap_or_default();
        if !is_listed(name, "test tests unittests") && !builds_tests(&name.replace('-', "_")) {
            continue;
        }
        if call.contains("value:false") {
            options.push(format!("-D{name}=true"));
        } else if call.contains("value:'disabled'") {
            options.push(format!("-D{name}=enabled"));
        }
    }
    options
}

fn in_cmake(text: &str) -> Vec<String> {
    let is_declared = |name: &str| Pattern::new(&format!(r"(?i)(?:option|set)\s*\(\s*{name}\b")).is_in(text);
    let mut options = Vec::new();
    for call in text.split(')') {
        let code: Vec<&str> = call
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .collect();
        let code = code.join(" ");
        let Some((command, arguments)) = code.split_once('(') else {
            continue;
        };
        let Some(name) = arguments.split_whitespace().next() else {
            continue;
        };
        let command = command.trim().to_lowercase();
        // A variable that is only tested, and never declared, is an option too. CTest's own is on by default.
        let is_undeclared = command == "if"
            && builds_tests(name)
            && arguments.trim() == name
            && name != "BUILD_TESTING"
            && !is_declared(name);
        let is_option = command.ends_with("option") || is_undeclared;
        let is_on = arguments.trim_end().to_uppercase().ends_with(" ON");
        if is_option && !is_on && builds_tests(name) {
            options.push(format!("-D{name}=ON"));
        }
    }
    options.sort();
    options.dedup();
    options
}

/// True for `FOO_BUILD_TESTS` and `FOO_TEST`, but not for `FOO_WITHOUT_TESTS` or `FOO_CUDA_TESTS`.
fn builds_tests(name: &str) -> bool {
    let upper = name.to_uppercase().replace("BUILDTEST", "BUILD_TEST");
    let words: Vec<&str> = upper.split('_').collect();
    let [before @ .., previous, last] = &words[..] else {
        return false;
    };
    let is_negative = words.iter().any(|word| is_listed(word, "NO WITHOUT DISABLE SKIP"));
    let is_plain = before.is_empty() || is_listed(previous, "BUILD ENABLE WITH UNIT");
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name && is_listed(last, "TEST TESTS TESTING") && is_plain && !is_negative
}
