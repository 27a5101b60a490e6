//! The files that prose names.

use checkrein_shell::text::{base_name, listed};

use crate::text::extension;

const EXTENSIONS: &str = "js jsx mjs cjs ts tsx mts cts vue svelte astro json jsonc yaml yml toml \
                          ini cfg conf lock md mdx rst txt html css scss less py pyi rs go mod \
                          sum java kt kts rb php c h cc cpp hpp cs swift sh sql proto graphql \
                          prisma tf xml csv feature snap svg png gradle ex exs dart";
const BARE_NAMES: &str = "Makefile Dockerfile Gemfile Justfile Procfile LICENSE CODEOWNERS \
                          .gitignore .gitattributes .editorconfig .npmrc";
const PRODUCTS: &str =
    "Node.js Next.js Vue.js Nuxt.js Express.js React.js Three.js D3.js Chart.js node.js";

/// Where a word stands. In backticks a slash is enough to make it a path, while prose has "and/or".
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Setting {
    CodeSpan,
    Prose,
}

fn as_path(word: &str, setting: Setting) -> Option<String> {
    let is_code = setting == Setting::CodeSpan;
    // Most words have no sign of a path. A name such as `Makefile` has its capital.
    if !word
        .bytes()
        .any(|byte| matches!(byte, b'.' | b'/' | b'A'..=b'Z'))
    {
        return None;
    }
    let mut word = word
        .trim_start_matches(['"', '\'', '<'])
        .trim_end_matches(['.', ',', ';', ':', '"', '\'', '>', '!', '?']);
    word = word
        .strip_prefix("**")
        .and_then(|rest| rest.strip_suffix("**"))
        .unwrap_or(word);
    // Italics may close after the path, and open before it or earlier.
    for mark in ['_', '*'] {
        if let Some(inner) = word
            .strip_suffix(mark)
            .filter(|inner| !is_code && listed(EXTENSIONS, extension(inner)))
        {
            word = inner
                .strip_prefix(mark)
                .filter(|rest| !rest.starts_with(['.', mark]))
                .unwrap_or(inner);
        }
    }
    word = word
        .strip_prefix('(')
        .filter(|rest| !rest.contains(")/"))
        .unwrap_or(word);
    if word.matches(')').count() > word.matches('(').count() {
        word = word.strip_suffix(')').unwrap_or(word);
    }
    let path = word.split([':', '#']).next()?.trim_start_matches("./");
    let name = base_name(path);
    let has_slash = path.contains('/');
    let extension = extension(name);
    let is_file =
        (!extension.is_empty() && listed(EXTENSIONS, extension)) || listed(BARE_NAMES, name);
    let is_place = has_slash
        && (is_code || path.ends_with(['/', '*']) || extension.starts_with(char::is_alphabetic));
    let is_outside = word.contains("://")
        || path.starts_with(['/', '~', '@'])
        || path.split('/').any(|name| name == "..");
    let is_prose = listed(PRODUCTS, path)
        || (path.contains(' ') && !(has_slash && is_file))
        || path.split('/').next()?.contains(' ');
    ((is_file || is_place) && !is_outside && !is_prose && name != format!(".{extension}")
        || listed(BARE_NAMES, path))
    .then(|| path.to_owned())
}

/// Puts spaces around the paths in Chinese, Japanese and Korean text, which may have none. A file
/// name that is itself in such letters stays whole.
fn spaced(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    let is_letter = |c: char| {
        let (kana, han, hangul) = (
            '\u{3040}'..='\u{30ff}',
            '\u{3400}'..='\u{9fff}',
            '\u{ac00}'..='\u{d7af}',
        );
        kana.contains(&c) || han.contains(&c) || hangul.contains(&c)
    };
    let mut spaced = String::new();
    let mut word_start = 0;
    for c in text.chars() {
        let word = spaced.get(word_start..).unwrap_or_default();
        let path_ends = is_letter(c)
            && word.ends_with(|last: char| last.is_ascii())
            && listed(EXTENSIONS, extension(word));
        let path_starts =
            c.is_ascii_alphabetic() && word.ends_with(is_letter) && !word.contains('/');
        let is_stop = "、。，：；（）「」".contains(c);
        if path_ends || path_starts || is_stop {
            spaced.push(' ');
        }
        if path_ends || path_starts || is_stop || c.is_whitespace() {
            word_start = spaced.len();
        }
        if !is_stop {
            spaced.push(c);
        }
    }
    spaced
}

/// Lists the paths in a text, in order and each once.
pub fn paths(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (index, piece) in text.split('`').enumerate() {
        if index % 2 == 1 {
            found.extend(as_path(piece.trim(), Setting::CodeSpan));
            continue;
        }
        // A link's text stands for it. Prettier escapes `_`, `*` and `[` in bare names.
        let piece = spaced(&piece.replace('\\', ""));
        for word in piece
            .split([' ', '\t', '\r', '\n', '|', '—', ';'])
            .flat_map(|word| {
                if word.contains('{') {
                    vec![word]
                } else {
                    word.split(',').collect()
                }
            })
        {
            let link = word.split_once("](").map(|(text, target)| {
                (
                    text.trim_start_matches('['),
                    target.trim_start_matches("../").trim_start_matches('/'),
                )
            });
            found.extend(link.map_or_else(
                || as_path(word, Setting::Prose),
                |(text, target)| {
                    as_path(text, Setting::Prose).or_else(|| as_path(target, Setting::Prose))
                },
            ));
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    found.retain(|path| seen.insert(path.clone()));
    found
}

/// Lists the paths that a line starts with. What follows a dash or a colon only describes them.
pub fn leading_paths(line: &str) -> Vec<String> {
    let parts = [" — ", " – ", " - ", ": ", " (", " | "]
        .iter()
        .fold(vec![line], |parts, mark| {
            parts.iter().flat_map(|part| part.split(mark)).collect()
        });
    parts
        .into_iter()
        .map(paths)
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_told_from_prose() {
        let text = "Edit src/a.ts, `app/(shop)/[id]/p.tsx` (docs/x.md:3) and/or **README.md**; e.g. Node.js, `f.call()`, `npm test a/b.js`, \
            https://x.io/a.js, src/\\_\\_init\\_\\_.py, `bin/run`, lib/, Makefile, the .js files, ../up.js, [the guide](../../docs/g.md).";
        let wanted = [
            "src/a.ts",
            "app/(shop)/[id]/p.tsx",
            "docs/x.md",
            "README.md",
            "src/__init__.py",
            "bin/run",
            "lib/",
            "Makefile",
            "docs/g.md",
        ];
        assert_eq!(paths(text), wanted);
        assert_eq!(
            leading_paths("Change: `a.js`, `b.js` — as in c.js"),
            ["a.js", "b.js"]
        );
    }
}
