//! Turns a web page into text, with its headings, lists, code and links.

use devhelp_workspace::words::is_listed;
use html5gum::{DefaultEmitter, Token, Tokenizer};

const UNSEEN: &str = "script style svg template noscript";
const BLOCKS: &str = "article blockquote br dd div dt footer form header hr main nav ol p section table title tr ul";

pub fn to_text(html: &str) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);

    let mut page = Page::default();
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        match token {
            Token::StartTag(tag) => {
                let href = tag
                    .attributes
                    .get(&b"href"[..])
                    .map(|href| String::from_utf8_lossy(href).into_owned());
                page.open(&String::from_utf8_lossy(&tag.name), href, tag.self_closing);
            }
            Token::EndTag(tag) => page.close(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) => page.write(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    page.text.trim_end().to_owned()
}

#[derive(Default)]
struct Page {
    text: String,
    /// How many elements are open whose content nobody sees.
    unseen_depth: usize,
    is_in_code: bool,
    link: Option<String>,
}

impl Page {
    fn open(&mut self, name: &str, href: Option<String>, is_empty: bool) {
        match name {
            _ if is_listed(name, UNSEEN) => self.unseen_depth += usize::from(!is_empty),
            "a" => self.link = href.filter(|href| !href.starts_with('#') && !self.is_in_code),
            "li" => self.start_line("- "),
            "td" | "th" => self.write(" | "),
            "pre" => {
                self.start_line("```\n");
                self.is_in_code = true;
            }
            _ if is_heading(name) => self.start_line("# "),
            _ if is_listed(name, BLOCKS) => self.start_line(""),
            _ => {}
        }
    }

    fn close(&mut self, name: &str) {
        match name {
            _ if is_listed(name, UNSEEN) => self.unseen_depth = self.unseen_depth.saturating_sub(1),
            "a" if let Some(href) = self.link.take() => self.write(&format!(" ({href})")),
            "pre" => {
                self.is_in_code = false;
                self.start_line("```\n");
            }
            _ if is_heading(name) || is_listed(name, BLOCKS) => self.start_line(""),
            _ => {}
        }
    }

    fn start_line(&mut self, start: &str) {
        self.text.truncate(self.text.trim_end().len());
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(start);
    }

    fn write(&mut self, text: &str) {
        if self.unseen_depth > 0 {
            return;
        }
        for c in text.chars() {
            if self.is_in_code || !c.is_whitespace() {
                self.text.push(c);
            } else if self.text.ends_with(|last: char| !last.is_whitespace()) {
                self.text.push(' ');
            }
        }
    }
}

fn is_heading(name: &str) -> bool {
    is_listed(name, "h1 h2 h3 h4 h5 h6")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_keeps_its_words_its_code_and_its_links() {
        let page = "<title>T</title><script>if (a<b) x()</script><h2>Use\n  it</h2><p>See <a href='/x'>this</a> &amp; go.\
            <ul><li>one<li>two</ul><pre>if a:\n    <b>b</b></pre>";
        assert_eq!(
            to_text(page),
            "T\n# Use it\nSee this (/x) & go.\n- one\n- two\n```\nif a:\n    b\n```"
        );
    }
}
