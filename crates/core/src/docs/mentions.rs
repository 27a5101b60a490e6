//! The names, flags, paths and tasks that a page uses.

use std::ops::Range;

use checkrein_shell::text::{base_name, listed};

pub use crate::docs::markup::Setting;
use crate::docs::markup::{Markup, directive, lines};
use crate::docs::pages::Format;
use crate::docs::tasks::{self, Runner};
use crate::docs::words::{Word, folded, is_compound, is_upper_snake_case, may_be_name, words};
use crate::text::{extension, percent_decoded};

/// Sphinx's directives that describe one name of the code.
const REFERENCE_DIRECTIVES: &str =
    "class function method attribute data exception module decorator property option envvar";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Name,
    Flag,
    /// Something that may be a path, from a folder that the page does not say.
    Path,
    /// A Python module, given as the end of its file's path.
    Module,
    /// The target of a link within the project.
    Link,
    /// The path in a web address of a repository's branch.
    Address,
    Task(Runner),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mention {
    pub form: Form,
    /// A flag is given without its dashes.
    pub text: String,
    pub setting: Setting,
    /// Counted from 1.
    pub line: usize,
    /// Its bytes in that line.
    pub range: Range<usize>,
}

/// A *key* is what the index lists a mention under. Spellings that may mean the same thing share
/// one.
pub fn key(form: Form, text: &str) -> String {
    match form {
        Form::Name => text.to_owned(),
        Form::Flag => format!("--{}", folded(text)),
        Form::Task(_) => format!("!{text}"),
        Form::Path | Form::Module | Form::Link | Form::Address => {
            format!("/{}", without_page_ending(base_name(text)))
        }
    }
}

/// A site links to `guide.md` as `guide` or `guide.html`.
pub fn without_page_ending(path: &str) -> &str {
    match path.rsplit_once('.') {
        Some((stem, ending)) if ending == "html" || Format::of(path).is_some() => stem,
        _ => path,
    }
}

impl Mention {
    pub fn key(&self) -> String {
        key(self.form, &self.text)
    }
}

/// What each byte of a page is. `None` where nothing is to be read.
fn settings(page: &str, markup: &Markup) -> Vec<Option<Setting>> {
    let mut settings = vec![Some(Setting::Prose); page.len()];
    let mut fill = |range: &Range<usize>, setting: Option<Setting>| {
        settings
            .get_mut(range.clone())
            .unwrap_or_default()
            .fill(setting);
    };
    for (range, setting) in &markup.code {
        fill(range, Some(*setting));
    }
    // Sphinx and mkdocstrings put a name's reference where these lines stand.
    for (range, line) in lines(page) {
        let is_reference = |(name, _): (&str, &str)| {
            let kind = name.rsplit(':').next().unwrap_or(name);
            listed(REFERENCE_DIRECTIVES, kind.trim_start_matches("auto"))
        };
        if let Some((_, name)) = line.split_once("::")
            && (directive(line).is_some_and(is_reference) || line.starts_with("::: "))
        {
            fill(&(range.end - name.len()..range.end), Some(Setting::Heading));
        }
    }
    for heading in &markup.headings {
        let title = page.get(heading.title.clone()).unwrap_or_default();
        for word in words(title) {
            let range =
                heading.title.start + word.range().start..heading.title.start + word.range().end;
            if is_compound(word.text) || word.is_flag() || is_in_backticks(&word) {
                fill(&range, Some(Setting::Heading));
            }
        }
    }
    for range in &markup.skipped {
        fill(range, None);
    }
    settings
}

fn is_in_backticks(word: &Word) -> bool {
    word.before.contains('`') && word.after.contains('`') && !word.before.ends_with(' ')
}

/// Whether a word is used as a name. A plain word needs some sign of that, since code holds prose
/// too.
fn is_used_as_name(word: &Word, setting: Setting) -> bool {
    let is_in_path = word.before.ends_with('/') || word.after.starts_with('/');
    // A placeholder stands for the reader's own name.
    if word.before.ends_with('<')
        && word.after.starts_with('>')
        && !word.text.starts_with(char::is_uppercase)
    {
        return false;
    }
    if is_in_path {
        return is_upper_snake_case(word.text);
    }
    match setting {
        Setting::Prose => {
            is_compound(word.text) && !word.text.starts_with(char::is_uppercase)
                || is_upper_snake_case(word.text)
        }
        Setting::Heading => true,
        _ if is_compound(word.text) => true,
        Setting::Span => {
            !word.before.ends_with(' ') && !word.after.starts_with(' ') || is_assigned(word)
        }
        Setting::Block => word.after.starts_with('(') || is_assigned(word),
    }
}

fn is_assigned(word: &Word) -> bool {
    word.after
        .trim_start_matches(['"', ' '])
        .starts_with([':', '='])
}

/// The path in `https://github.com/owner/name/blob/main/PATH`, and in the like addresses of other
/// hosts.
fn path_in_address(address: &str) -> Option<&str> {
    let names: Vec<_> = address.split_once("://")?.1.splitn(4, '/').collect();
    let [host, _owner, _repository, rest] = names.as_slice() else {
        return None;
    };
    let below_view = match rest.trim_start_matches("-/").split_once('/')? {
        ("blob" | "tree" | "raw", rest) => rest,
        _ if *host == "raw.githubusercontent.com" => rest,
        _ => return None,
    };
    let (branch, path) = below_view
        .trim_start_matches("refs/heads/")
        .split_once('/')?;
    // A ref with a digit is probably a tag or a commit, whose files never go away.
    (!branch.contains(|c: char| c.is_ascii_digit())).then_some(path)
}

/// The form and the path of a link's target, or of a word that may be a path.
fn as_path(target: &str, form: Form) -> Option<(Form, String)> {
    let target = target.split(['#', '?']).next()?;
    if target.contains("://") {
        return Some((Form::Address, percent_decoded(path_in_address(target)?)));
    }
    // A line's number may follow a path.
    let path = target.split(':').next()?;
    let is_file = extension(path).starts_with(|c: char| c.is_ascii_alphabetic())
        || listed("Makefile Dockerfile", path);
    let is_path = form == Form::Link || path.contains('/') || is_file;
    let has_name =
        base_name(path).contains(char::is_alphanumeric) && !path.contains(char::is_control);
    (is_path && has_name).then(|| (form, percent_decoded(path)))
}

/// The runs of characters that a path or an address is made of, each with its offset.
fn path_like(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends_path = |c: char| !c.is_alphanumeric() && !"_-./@+~:%#?*${}".contains(c);
    let runs = line.split(ends_path).filter(|run| run.contains(['/', '.']));
    runs.map(move |run| {
        let run = run
            .trim_start_matches(['*', '@', ':'])
            .trim_end_matches(['.', ':', '?', '*', '}']);
        (offset_in(line, run), run)
    })
}

/// Where `part`, which was cut from `whole`, starts in it.
fn offset_in(whole: &str, part: &str) -> usize {
    (part.as_ptr() as usize).saturating_sub(whole.as_ptr() as usize)
}

/// Lists a page's mentions, by line. It leaves out comments, and sections that tell of earlier
/// versions.
pub fn mentions(path: &str, page: &str) -> Vec<Mention> {
    let mut markup = Markup::of(path, page);
    markup.links.sort_by_key(|link| link.start);
    let settings = settings(page, &markup);
    let mut links = markup.links.iter().peekable();
    let mut spans = markup
        .code
        .iter()
        .filter(|(_, setting)| *setting == Setting::Span)
        .peekable();
    let mut found = Vec::new();
    for (index, (whole, text)) in lines(page).enumerate() {
        let mut line = Line {
            text,
            number: index + 1,
            settings: settings.get(whole.clone()).unwrap_or_default(),
            addresses: vec![false; text.len()],
            found: &mut found,
        };
        while let Some(link) = links.next_if(|link| link.start < whole.end) {
            let target = page.get(link.clone()).unwrap_or_default();
            line.add_link(link.start.saturating_sub(whole.start), target);
        }
        line.add_paths();
        line.add_names();
        if line.setting_at(text.trim_end().len().saturating_sub(1)) == Some(Setting::Block) {
            line.add_tasks(text);
        }
        while let Some((span, _)) = spans.next_if(|(span, _)| span.start < whole.end) {
            let within_line = span.start.max(whole.start)..span.end.min(whole.end);
            line.add_tasks(page.get(within_line).unwrap_or_default());
        }
    }
    found
}

/// One line of a page, while its mentions are collected. Offsets count from the line's start.
struct Line<'a> {
    text: &'a str,
    number: usize,
    settings: &'a [Option<Setting>],
    /// Marks the bytes inside links and web addresses, whose words are not names from the code.
    addresses: Vec<bool>,
    found: &'a mut Vec<Mention>,
}

impl Line<'_> {
    fn setting_at(&self, at: usize) -> Option<Setting> {
        self.settings.get(at).copied().flatten()
    }

    fn is_in_address(&self, at: usize) -> bool {
        self.addresses.get(at) == Some(&true)
    }

    fn mark_address(&mut self, range: Range<usize>) {
        self.addresses.get_mut(range).unwrap_or_default().fill(true);
    }

    fn add(&mut self, form: Form, text: String, range: Range<usize>) {
        if let Some(setting) = self.setting_at(range.start) {
            self.found.push(Mention {
                form,
                text,
                setting,
                line: self.number,
                range,
            });
        }
    }

    fn add_link(&mut self, at: usize, target: &str) {
        let range = at..at + target.len();
        self.mark_address(range.clone());
        if let Some((form, path)) = as_path(target, Form::Link) {
            self.add(form, path, range);
        }
    }

    fn add_paths(&mut self) {
        for (at, run) in path_like(self.text) {
            if self.is_in_address(at) {
                continue;
            }
            let range = at..at + run.len();
            if run.contains("://") {
                self.mark_address(range.clone());
            }
            let before = self.text.get(..at).unwrap_or_default().trim_end();
            let is_module = !run.contains('/')
                && ["from", "import", "-m", "module::"]
                    .iter()
                    .any(|sign| before.ends_with(sign));
            if is_module && self.setting_at(at) > Some(Setting::Prose) {
                self.add(Form::Module, format!("{}.py", run.replace('.', "/")), range);
            } else if let Some((form, path)) = as_path(run, Form::Path) {
                self.add(form, path, range);
            }
        }
    }

    fn add_names(&mut self) {
        for word in words(self.text).filter(|word| may_be_name(word.text)) {
            let Range { start, end } = word.range();
            if self.is_in_address(start) {
                continue;
            }
            if word.is_flag() {
                self.add(Form::Flag, word.text.to_owned(), start - "--".len()..end);
            } else if self
                .setting_at(start)
                .is_some_and(|setting| is_used_as_name(&word, setting))
            {
                self.add(Form::Name, word.text.to_owned(), start..end);
            }
        }
    }

    /// `code` is a part of this line.
    fn add_tasks(&mut self, code: &str) {
        for (runner, task) in tasks::run_by(code) {
            let at = offset_in(self.text, task);
            self.add(Form::Task(runner), task.to_owned(), at..at + task.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(path: &str, page: &str) -> Vec<String> {
        let line = |mention: &Mention| format!("{} {}", mention.line, mention.key());
        mentions(path, page).iter().map(line).collect()
    }

    #[test]
    fn markdown_is_read_the_same_with_any_line_ends() {
        let page = "# Use\n\nSet SHOP_HOME, `rate` and --dry-run. See [it](../a%20b.md#c).\n\n<!-- old_name -->\n\n\
                    ```sh\nmake docs\n```\n\n## Upgrading\n\n`old_name`\n";
        let wanted = ["3 /a b", "3 SHOP_HOME", "3 rate", "3 --dryrun", "8 !docs"];
        assert_eq!(keys("a.md", page), wanted);
        assert_eq!(keys("a.md", &page.replace('\n', "\r\n")), wanted);
    }

    #[test]
    fn restructured_text_has_roles_directives_and_literal_blocks() {
        let page = "Call :func:`echo`, see :doc:`the API <api>`::\n\n    make html\n\n.. autoclass:: Rate\n\n\
                    .. versionchanged:: 2\n    Was ``old_name``.\n";
        assert_eq!(
            keys("a.rst", page),
            ["1 /api", "1 echo", "3 !html", "5 Rate"]
        );
    }

    #[test]
    fn asciidoc_has_macros_and_listings() {
        let page =
            "= Use\n\nSee xref:api.adoc[it] and `rate`.\n// old_name\n----\nnpm run site\n----\n";
        assert_eq!(keys("a.adoc", page), ["3 /api", "3 rate", "6 !site"]);
    }
}
