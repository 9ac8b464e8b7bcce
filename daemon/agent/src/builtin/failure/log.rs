//! A command's output as plain lines, and the few of them that tell what went wrong.

use std::collections::HashSet;
use std::sync::LazyLock;

use anstream::adapter::strip_str;
use devhelp_proto::text::without_bom;
use regex::bytes::Regex;

const MAX_TELLING_LINES: usize = 8;
/// Of too many lines, the first ones matter most for a compiler and the last ones for a traceback.
const KEPT_LAST_LINES: usize = 2;
const MAX_DETAIL_LINES: usize = 3;
const MAX_VAGUE_LINES: usize = 3;
/// How far above an error the line that names its file is searched for.
const MAX_LINES_SEARCHED_ABOVE: usize = 200;

/// A line that reports one error or one failed test.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"\b(?i:error|fatal)(?:\[\w+\]| [A-Z]+\d+)?:",
        r"\w(?:Error|Exception)(?: \[\w+\])?:",
        r"\((?:[\w:]+(?:Error|NotFound|Mismatch)|Errno::\w+)\)",
        r"^(?:E {2,}\S|panic:|error |ERROR |\[ERROR\] \S|##\[error\])|panicked at ",
        r"^\s*(?:--- FAIL:|FAIL:? +\S|FAILED \w|not ok |Failure/Error|● |✕ |× |\d+\) \S.*:$)",
        r"^\s*(?:Expected|Received): ",
        r"^\s*\d+:\d+ +error |^\S+\.(?:go|py):\d+:\d+: |undefined reference|Segmentation fault",
    ])
});
/// A line that may be about an error. It counts only if no other does.
static VAGUE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        // Inside a name or a path, as in `proc-macro-error`, such a word says nothing.
        r"(?i)(?:^|[^\w/-])(?:error|fail(?:ed|ing|ure)|cannot|can't|could not|couldn't|unable|denied|refused|invalid)(?:$|[^\w/-])",
        r"not found|no such |no module|unknown command|missing|timed out|killed|\*\*\* ",
    ])
});
/// A runner's report that something else failed, a warning, a stack frame, progress, or a test that passed.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"^npm (?:error|ERR!) *(?:$|A complete log|code|errno|path|command|Lifecycle|workspace|location)",
        r"^npm (?:error|ERR!) 404(?:$| +(?:Note that|tarball, ))",
        r"^error: (?:could not compile|test failed|aborting|[Rr]ecipe)|^error Commands? |ELIFECYCLE",
        r"^g?make(?:\[\d+\])?: \*\*\* .*Error \d+|^\[ERROR\] (?:To see|Re-run|For more|\[Help|-> \[Help)",
        r"(?i:\bwarn(?:ing)?\b)|^\s*(?:at |from |File |raise |throw |except |note: |stack backtrace)",
        r"^\s*(?:Compiling|Checking|Downloaded|Downloading|Documenting|Fresh) \S+ v\d",
        r"^\s*(?:✔|✓|ok |PASS)|\.\.\. ok$| PASSED|\b0 (?:fail|error)|^# fail 0|^\s*[-=_^~|]+$",
    ])
});
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"Assertion(?:Failed)?Error|^assertion .*failed|^E +assert |expect\(received\)|Failed asserting",
        r"DID NOT RAISE|^ *[Ee]xpected:|_test\.go:\d+: .*\b(?:want|expected)\b",
    ])
});

/// ASCII classes compile many times faster than Unicode ones.
pub fn pattern(alternatives: &[&str]) -> Regex {
    Regex::new(&format!("(?m-u){}", alternatives.join("|"))).expect("the pattern is valid")
}

pub struct Log {
    /// The lines, without colours, overwritten progress or trailing spaces.
    text: String,
}

impl Log {
    pub fn new(output: &str) -> Self {
        let mut text = String::with_capacity(output.len());
        for line in without_bom(output).lines() {
            let last_drawn = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
            text += strip_str(last_drawn).to_string().trim_end();
            text.push('\n');
        }
        Self { text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn lines(&self) -> Vec<&str> {
        self.text.lines().collect()
    }

    /// Whether a test ran, and found something other than it expected.
    pub fn has_failed_assertion(&self) -> bool {
        ASSERTION.is_match(self.text.as_bytes())
    }

    /// The indexes of the lines that tell what went wrong, in order.
    pub fn telling_lines(&self) -> Vec<usize> {
        let lines = self.lines();
        let mut telling = Vec::new();
        let mut seen = HashSet::new();
        for (index, line) in lines.iter().enumerate() {
            if is_error(line) && seen.insert(line.trim()) {
                telling.extend(own_frame(&lines[..index]));
                telling.extend(linted_file(&lines[..=index]));
                telling.push(index);
                telling.extend(details(&lines, index));
            }
        }
        telling.sort_unstable();
        telling.dedup();
        if telling.is_empty() {
            let is_vague = |line: &str| VAGUE_ERROR.is_match(line.as_bytes()) && !is_noise(line);
            return last_lines_where(&lines, is_vague);
        }
        if telling.len() > MAX_TELLING_LINES {
            telling.drain(MAX_TELLING_LINES - KEPT_LAST_LINES..telling.len() - KEPT_LAST_LINES);
        }
        telling
    }

    pub fn last_lines(&self) -> Vec<usize> {
        last_lines_where(&self.lines(), |line| !line.is_empty())
    }
}

pub fn is_error(line: &str) -> bool {
    ERROR.is_match(line.as_bytes()) && !is_noise(line)
}

pub fn is_noise(line: &str) -> bool {
    NOISE.is_match(line.as_bytes())
}

fn last_lines_where(lines: &[&str], is_wanted: impl Fn(&str) -> bool) -> Vec<usize> {
    let newest_first = (0..lines.len()).rev().filter(|index| is_wanted(lines[*index]));
    let mut indexes: Vec<usize> = newest_first.take(MAX_VAGUE_LINES).collect();
    indexes.reverse();
    indexes
}

/// The lines after an error that belong to it: those that a colon announces, or that are indented under it.
fn details(lines: &[&str], error: usize) -> Vec<usize> {
    let announces = lines[error].ends_with(':');
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate().skip(error + 1).take(MAX_DETAIL_LINES) {
        if line.is_empty() && found.is_empty() && announces {
            continue;
        }
        if line.is_empty() || is_noise(line) || !(announces || indent(line) > indent(lines[error])) {
            break;
        }
        found.push(index);
    }
    found
}

/// If `above` ends in a Python traceback, its innermost frame that is not in a library.
fn own_frame(above: &[&str]) -> Option<usize> {
    let newest_first = above.iter().enumerate().rev().take(MAX_LINES_SEARCHED_ABOVE);
    let mut frames = newest_first.take_while(|(_, line)| indent(line) > 0);
    let is_own = |line: &str| {
        !["-packages/", "/lib/python", "<frozen"]
            .iter()
            .any(|part| line.contains(part))
    };
    let (index, _) = frames.find(|(_, line)| line.starts_with("  File \"") && is_own(line))?;
    Some(index)
}

/// If the last of `lines` is one of ESLint's, which start with a position, the line that names its file.
fn linted_file(lines: &[&str]) -> Option<usize> {
    let has_position = |line: &str| indent(line) > 0 && line.trim_start().starts_with(|c: char| c.is_ascii_digit());
    if !lines.last()?.contains(" error ") {
        return None;
    }
    let mut newest_first = lines.iter().enumerate().rev().take(MAX_LINES_SEARCHED_ABOVE);
    let (index, line) = newest_first.find(|(_, line)| !has_position(line))?;
    line.starts_with('/').then_some(index)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

#[cfg(test)]
mod tests {
    use super::super::signs;
    use super::*;

    #[test]
    fn colours_progress_and_crlf_read_like_plain_text() {
        let log = Log::new("\u{feff}10%\r100%\r\n\x1b[31merror\x1b[0m: no \r\n");
        assert_eq!(log.lines(), ["100%", "error: no"]);
        assert_eq!(log.telling_lines(), [1]);
    }

    #[test]
    fn a_package_that_is_named_like_an_error_is_not_telling() {
        let log = Log::new("   Compiling failure v0.1.8\nCollecting error-stack\nFailed to return 3\n");
        assert_eq!(log.telling_lines(), [2]);
    }

    #[test]
    fn any_text_gives_only_a_few_of_its_own_lines() {
        let pieces: Vec<&str> =
            "\n,\n,\r,\x1b[,  ,é,error:,sh: 1: ,x,: not found,  File \",:,Connection refused,localhost:,\
            99999,EADDRINUSE,Cannot find module ',',FAIL: x"
                .split(',')
                .collect();
        for seed in 0..500_u32 {
            let noise = blake3::hash(&seed.to_le_bytes());
            let bytes = noise.as_bytes().iter();
            let text: String = bytes.map(|byte| pieces[usize::from(*byte) % pieces.len()]).collect();
            let log = Log::new(&text);
            let telling = log.telling_lines();
            assert!(telling.len() <= MAX_TELLING_LINES && telling.is_sorted(), "{text:?}");
            let sign_lines = signs::find(&log).into_iter().map(|sign| sign.line);
            for index in sign_lines.chain(telling) {
                assert!(!log.lines()[index].is_empty(), "{text:?}");
            }
        }
    }
}
