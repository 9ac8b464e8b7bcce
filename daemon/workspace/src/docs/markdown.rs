//! Reads Markdown and MDX.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::page::{Page, Prose};
use crate::tasks::LineIndex;

/// A code block that has not ended yet.
struct OpenBlock {
    language: String,
    line: usize,
    code: String,
}

pub fn read(text: &str, page: &mut Page) {
    let lines = LineIndex::new(text);
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut prose = Prose::default();
    let mut block: Option<OpenBlock> = None;

    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                page.add_prose(&std::mem::take(&mut prose));
                let (language, fence_lines) = match kind {
                    CodeBlockKind::Fenced(label) => (label.to_string(), 1),
                    CodeBlockKind::Indented => (String::new(), 0),
                };
                block = Some(OpenBlock {
                    language,
                    line: lines.line_at(range.start) + fence_lines,
                    code: String::new(),
                });
            }
            Event::End(TagEnd::CodeBlock) => {
                if let Some(block) = block.take() {
                    add_block(&block, page);
                }
            }
            Event::Text(text) => match &mut block {
                Some(block) => block.code.push_str(&text),
                None => prose.push_text(&text),
            },
            Event::Code(code) => prose.push_code(&code, lines.line_at(range.start)),
            Event::SoftBreak | Event::HardBreak => prose.push_text(" "),
            Event::End(TagEnd::TableCell) => prose.push_text(" | "),
            Event::End(TagEnd::Heading(level)) => page.add_heading(level as usize, &std::mem::take(&mut prose)),
            Event::End(TagEnd::MetadataBlock(_)) => prose = Prose::default(),
            // The items of a tight list hold their text with no paragraph around it.
            Event::Start(Tag::List(_) | Tag::Heading { .. })
            | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableRow | TagEnd::TableHead) => {
                page.add_prose(&std::mem::take(&mut prose));
            }
            Event::Start(Tag::HtmlBlock) => {
                page.add_prose(&std::mem::take(&mut prose));
                let html = &text[range.clone()];
                if !html.trim_start().starts_with("<!--") {
                    add_fenced_blocks(html, lines.line_at(range.start), page);
                }
            }
            _ => {}
        }
    }
}

/// MDX has no indented code, and its components hold Markdown. So the tags and the indentation go first.
pub fn read_mdx(text: &str, page: &mut Page) {
    let mut markdown = String::with_capacity(text.len());
    let mut fence_indent = None;
    for line in text.lines() {
        let content = line.trim_start_matches([' ', '\t']);
        let indent = line.len() - content.len();
        match fence_indent {
            Some(_) if is_fence(content) => {
                fence_indent = None;
                markdown += content;
            }
            Some(outer) => markdown += &line[indent.min(outer)..],
            None if content.starts_with('<') && content.trim_end().ends_with('>') => {}
            None => {
                fence_indent = is_fence(content).then_some(indent);
                markdown += content;
            }
        }
        markdown.push('\n');
    }
    read(&markdown, page);
}

fn add_block(block: &OpenBlock, page: &mut Page) {
    // The tabs and notes of MkDocs indent their content, which makes it look like one indented block.
    if block.language.is_empty() && block.code.lines().any(is_fence) {
        add_fenced_blocks(&block.code, block.line, page);
    } else {
        page.add_block(&block.language, &block.code, block.line);
    }
}

/// Adds the fenced blocks in text that CommonMark does not look into, such as the lines right after `<details>`.
fn add_fenced_blocks(text: &str, first_line: usize, page: &mut Page) {
    let mut open: Option<OpenBlock> = None;
    for (line, number) in text.lines().zip(first_line..) {
        if !is_fence(line) {
            if let Some(block) = &mut open {
                block.code.extend([line, "\n"]);
            }
        } else if let Some(block) = open.take() {
            page.add_block(&block.language, &block.code, block.line);
        } else {
            open = Some(OpenBlock {
                language: line.trim().trim_start_matches(['`', '~']).to_owned(),
                line: number + 1,
                code: String::new(),
            });
        }
    }
}

fn is_fence(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("```") || line.starts_with("~~~")
}
