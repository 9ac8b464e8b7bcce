//! Regular expressions for lines of code and settings.

use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};

/// Its classes, such as `\w`, are ASCII only, which compiles many times faster. Other characters match as they
/// are written.
pub struct Pattern(Regex);

impl Pattern {
    /// Any part of `pattern` that comes from a user or a repository must be escaped.
    pub fn new(pattern: &str) -> Self {
        let regex = RegexBuilder::new(pattern).unicode(false).build();
        Self(regex.expect("patterns are written here, around short escaped words"))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.0.is_match(text.as_bytes())
    }

    pub fn count_in(&self, text: &str) -> usize {
        self.0.find_iter(text.as_bytes()).count()
    }

    /// The first group that took part in the first match.
    pub fn group<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.groups(text).next()
    }

    /// For each match, the first group that took part in it.
    pub fn groups<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        self.spans(text).filter_map(|span| text.get(span))
    }

    /// Where [`Self::groups`] are.
    pub fn spans(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let matches = self.0.captures_iter(text.as_bytes());
        matches.filter_map(|captures| Some(captures.iter().skip(1).flatten().next()?.range()))
    }
}
