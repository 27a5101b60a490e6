//! What each part of a page is: code, a heading, a link, or plain prose.
//!
//! Markdown has a parser. For reStructuredText and AsciiDoc it is enough to read lines, since only
//! these parts matter.

use std::ops::Range;

use checkrein_shell::text::listed;
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Tag};

use crate::docs::pages::{Format, is_about_the_past};
use crate::markdown::frontmatter::Frontmatter;
use crate::markdown::{indent, outline, plain_words};

/// Where on a page a word stands. The later the variant, the more likely it is that the page is
/// about that word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    Prose,
    /// A block of code, which is mostly an example.
    Block,
    /// Code within a sentence.
    Span,
    /// A heading, or a directive that pulls in the reference of a name.
    Heading,
}

#[derive(Debug)]
pub struct Heading {
    pub level: usize,
    pub title: Range<usize>,
}

/// Every range is of bytes in the page.
#[derive(Debug, Default)]
pub struct Markup {
    /// Blocks and spans of code, in order.
    pub code: Vec<(Range<usize>, Setting)>,
    pub headings: Vec<Heading>,
    /// Where each link's target is written.
    pub links: Vec<Range<usize>>,
    /// Comments, and the parts that tell of earlier versions.
    pub skipped: Vec<Range<usize>>,
}

/// What the indented lines below a line of reStructuredText are.
#[derive(Clone, Copy)]
enum Body {
    Code,
    Skipped,
    /// A table of contents, with one link on each line.
    Contents,
}

/// Sphinx's directives for what changed in a version.
const VERSION_NOTES: &str = "versionchanged versionadded versionremoved deprecated";

impl Body {
    fn of_directive(name: &str) -> Option<Self> {
        match name {
            "toctree" => Some(Self::Contents),
            "code" | "code-block" | "sourcecode" | "doctest" | "testcode" => Some(Self::Code),
            _ => listed(VERSION_NOTES, name).then_some(Self::Skipped),
        }
    }
}

impl Markup {
    pub fn of(path: &str, page: &str) -> Self {
        let mut markup = Self::default();
        match Format::of(path) {
            Some(Format::Markdown) => markup.read_markdown(page),
            Some(Format::AsciiDoc) => markup.read_asciidoc(page),
            Some(Format::ReStructuredText) | None => markup.read_restructured(page),
        }
        markup.skip_past_sections(page);
        markup
    }

    fn read_markdown(&mut self, page: &str) {
        let body = Frontmatter::parse(page).map_or(page, |header| header.body);
        let offset = page.len() - body.len();
        let mut parser = outline::parser(body).into_offset_iter();
        for (event, range) in parser.by_ref() {
            let text = body.get(range.clone()).unwrap_or_default();
            let range = range.start + offset..range.end + offset;
            match event {
                Event::Code(_) => self.code.push((range, Setting::Span)),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language)))
                    if is_version_note(&language) =>
                {
                    self.skipped.push(range);
                }
                Event::Start(Tag::CodeBlock(_)) => self.code.push((range, Setting::Block)),
                Event::Start(Tag::Heading { level, .. }) => self.headings.push(Heading {
                    level: level as usize,
                    title: range,
                }),
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) if text.starts_with("<!--") => {
                    self.skipped.push(range);
                }
                // In MDX, the text inside a component is Markdown again.
                Event::Start(Tag::HtmlBlock) => self.read_spans(text, range.start),
                Event::Start(
                    Tag::Link {
                        link_type: LinkType::Inline,
                        dest_url,
                        ..
                    }
                    | Tag::Image {
                        link_type: LinkType::Inline,
                        dest_url,
                        ..
                    },
                ) => self.add_link(text, range.start, &dest_url),
                _ => {}
            }
        }
        for (_, definition) in parser.reference_definitions().iter() {
            let text = body.get(definition.span.clone()).unwrap_or_default();
            self.add_link(text, definition.span.start + offset, &definition.dest);
        }
    }

    /// `text` starts at the byte `at`, and holds `target`.
    fn add_link(&mut self, text: &str, at: usize, target: &str) {
        if let Some(start) = text.rfind(target) {
            self.links.push(at + start..at + start + target.len());
        }
    }

    /// Finds what stands between backticks.
    fn read_spans(&mut self, text: &str, at: usize) {
        let mut rest = text;
        while let Some((before, opened)) = rest.split_once('`')
            && let Some((inside, closed)) = opened.trim_start_matches('`').split_once('`')
        {
            let end = at + text.len() - closed.len() - 1;
            let start = end - inside.len();
            rest = closed.trim_start_matches('`');
            // reStructuredText writes links and references with backticks too.
            if before.ends_with(":doc:") || before.ends_with(":download:") || rest.starts_with('_')
            {
                match inside.split_once('<') {
                    Some((_, target)) => self.add_link(inside, start, target.trim_end_matches('>')),
                    None if !rest.starts_with('_') => self.links.push(start..end),
                    None => {}
                }
            } else if !before.ends_with(":ref:") {
                self.code.push((start..end, Setting::Span));
            }
        }
    }

    fn read_restructured(&mut self, page: &str) {
        // The kind of the indented lines that follow, and the indent of the line that opened them.
        let mut open: Option<(Body, usize)> = None;
        let mut underlines = Vec::new();
        let mut previous = 0..0;
        for (range, line) in lines(page) {
            let text = line.trim();
            let above = std::mem::replace(&mut previous, range.clone());
            if text.is_empty() {
                continue;
            }
            if let Some((body, outer)) = open
                && indent(line) > outer
            {
                self.add_body_line(body, line, range);
                continue;
            }
            open = None;
            if let Some((name, argument)) = directive(text) {
                open = Body::of_directive(name).map(|body| (body, indent(line)));
                if listed("include literalinclude image figure", name) {
                    self.add_link(line, range.start, argument);
                } else if listed(VERSION_NOTES, name) {
                    self.skipped.push(range);
                }
            } else if let Some(mark) = underline(text) {
                // A heading's level is the order in which its kind of underline first appears.
                if !underlines.contains(&mark) {
                    underlines.push(mark);
                }
                let level = 1 + underlines
                    .iter()
                    .take_while(|known| **known != mark)
                    .count();
                if page
                    .get(above.clone())
                    .is_some_and(|title| !title.trim().is_empty())
                {
                    self.headings.push(Heading {
                        level,
                        title: above,
                    });
                }
            } else if text.starts_with(">>> ") {
                self.code.push((range, Setting::Block));
            } else {
                self.read_spans(line, range.start);
                if text.ends_with("::") {
                    open = Some((Body::Code, indent(line)));
                }
            }
        }
    }

    fn add_body_line(&mut self, body: Body, line: &str, range: Range<usize>) {
        let text = line.trim();
        match body {
            Body::Code => self.code.push((range, Setting::Block)),
            Body::Skipped => self.skipped.push(range),
            Body::Contents if text.starts_with(':') => {}
            Body::Contents => {
                let target = text.rsplit('<').next().unwrap_or(text);
                self.add_link(line, range.start, target.trim_end_matches('>'));
            }
        }
    }

    fn read_asciidoc(&mut self, page: &str) {
        let mut fence = None;
        for (range, line) in lines(page) {
            let text = line.trim_end();
            let mark = ["----", "....", "```", "////"]
                .into_iter()
                .find(|mark| text.starts_with(mark));
            if mark.is_some() && (fence.is_none() || fence == mark) {
                fence = fence.xor(mark);
            } else if fence == Some("////") || (fence.is_none() && text.starts_with("//")) {
                self.skipped.push(range);
            } else if fence.is_some() {
                self.code.push((range, Setting::Block));
            } else {
                let title = text.trim_start_matches('=');
                if title.len() < text.len() && title.starts_with(' ') {
                    self.headings.push(Heading {
                        level: text.len() - title.len(),
                        title: range.clone(),
                    });
                }
                self.read_spans(line, range.start);
                for macro_name in ["link:", "xref:", "include::", "image:"] {
                    let after = text.split(macro_name).skip(1);
                    for (target, _) in after.filter_map(|rest| rest.split_once('[')) {
                        self.add_link(line, range.start, target.trim_start_matches(':'));
                    }
                }
            }
        }
    }

    /// A README may hold a changelog or an upgrade guide, under a heading of its own.
    fn skip_past_sections(&mut self, page: &str) {
        let mut open: Option<&Heading> = None;
        for heading in &self.headings {
            if let Some(past) = open.take_if(|past| heading.level <= past.level) {
                self.skipped.push(past.title.start..heading.title.start);
            }
            let title = page.get(heading.title.clone()).unwrap_or_default();
            // The first heading is the page's title, and whether the whole page is about the past
            // is decided by its path. A section called only "Upgrade" is usually about a command of
            // that name.
            if open.is_none()
                && heading.level > 1
                && is_about_the_past(title)
                && !listed("upgrade migration", &plain_words(title))
            {
                open = Some(heading);
            }
        }
        self.skipped
            .extend(open.map(|past| past.title.start..page.len()));
    }
}

/// Each line with its place, which includes its line end.
pub fn lines(page: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut at = 0;
    page.split_inclusive('\n').map(move |line| {
        at += line.len();
        (at - line.len()..at, line)
    })
}

/// The name and the argument in `.. autoclass:: Rate`.
pub fn directive(line: &str) -> Option<(&str, &str)> {
    let (name, argument) = line.trim_start().strip_prefix(".. ")?.split_once("::")?;
    Some((name.trim(), argument.trim()))
}

/// MyST writes a directive as a fence, such as `{versionchanged} 8.0`.
fn is_version_note(language: &str) -> bool {
    let name = language
        .strip_prefix('{')
        .and_then(|rest| rest.split_once('}'));
    name.is_some_and(|(name, _)| listed(VERSION_NOTES, name))
}

fn underline(text: &str) -> Option<char> {
    let mark = text.chars().next()?;
    let is_rule = text.len() >= 3 && "=-~^\"*#+`'".contains(mark);
    (is_rule && text.chars().all(|c| c == mark)).then_some(mark)
}
