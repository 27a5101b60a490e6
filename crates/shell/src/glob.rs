//! The shell's own globs, which unlike the policy's patterns have classes and escapes.

use std::path::Path;

use crate::fs::{FileKind, FileSystem, MAX_ENTRIES, is_dependency_folder, walk_folder};
use crate::text;

pub fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|c| "*?[\\".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

fn unescape(pattern: &str) -> String {
    // A NUL is in no command, so it can stand for an escaped backslash while the others go.
    pattern
        .replace("\\\\", "\0")
        .replace('\\', "")
        .replace('\0', "\\")
}

pub fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?'])
        || text
            .split_once('[')
            .is_some_and(|(_, rest)| rest.contains(']'))
}

/// Whether `pattern` matches the whole of `text`. A `*` also matches `/`.
pub fn matches(mut pattern: &str, text: &str) -> bool {
    let mut text = text.chars();
    let mut last_star = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            last_star = Some((pattern, text.clone()));
            continue;
        }
        match text.next().map(|c| match_one(pattern, c)) {
            None if pattern.is_empty() => return true,
            Some(Some(rest)) => pattern = rest,
            _ => {
                let Some((after_star, skipped)) = &mut last_star else {
                    return false;
                };
                if skipped.next().is_none() {
                    return false;
                }
                (pattern, text) = (*after_star, skipped.clone());
            }
        }
    }
}

/// The rest of `pattern`, if its first item matches `c`.
fn match_one(pattern: &str, c: char) -> Option<&str> {
    let mut chars = pattern.chars();
    let matched = match chars.next()? {
        '?' => true,
        '\\' => chars.next().unwrap_or('\\') == c,
        '[' => match class(chars.as_str(), c) {
            Some((matched, rest)) => return matched.then_some(rest),
            None => c == '[',
        },
        wanted => wanted == c,
    };
    matched.then_some(chars.as_str())
}

/// Whether the class that `text` opens holds `c`, and what follows the class.
fn class(text: &str, c: char) -> Option<(bool, &str)> {
    let (negated, mut rest) = text
        .strip_prefix(['!', '^'])
        .map_or((false, text), |rest| (true, rest));
    let mut found = false;
    let mut first = true;
    loop {
        if let Some((name, after)) = rest
            .strip_prefix("[:")
            .and_then(|named| named.split_once(":]"))
        {
            found |= match name {
                "digit" => c.is_ascii_digit(),
                "upper" => c.is_uppercase(),
                "lower" => c.is_lowercase(),
                "alpha" => c.is_alphabetic(),
                "alnum" => c.is_alphanumeric(),
                "space" | "blank" => c.is_whitespace(),
                "punct" => c.is_ascii_punctuation(),
                _ => true,
            };
            (rest, first) = (after, false);
            continue;
        }
        let mut chars = rest.chars();
        let low = match chars.next()? {
            ']' if !first => return Some((found != negated, chars.as_str())),
            '\\' => chars.next()?,
            low => low,
        };
        let is_range = chars.as_str().starts_with('-') && !chars.as_str().starts_with("-]");
        let high = if is_range { chars.nth(1)? } else { low };
        found |= (low..=high).contains(&c);
        (rest, first) = (chars.as_str(), false);
    }
}

/// The files that `pattern` names, spelt as the shell would. `None` if there are too many to list.
pub fn expand(
    disk: &dyn FileSystem,
    cwd: &Path,
    pattern: &str,
    hidden_too: bool,
) -> Option<Vec<String>> {
    let mut found = vec![String::new()];
    let mut budget = MAX_ENTRIES;
    let mut segments = pattern.split('/').peekable();
    while let Some(segment) = segments.next() {
        let is_last = segments.peek().is_none();
        let visible = |name: &str| {
            hidden_too || segment.starts_with('.') || !text::base_name(name).starts_with('.')
        };
        let mut next = Vec::new();
        for folder in &found {
            let names = if segment == "**" {
                // `**` is recursive, as in zsh and under `globstar`. That covers what plain bash
                // matches. Dependency folders are skipped: they hold nobody's work, and would use
                // up the budget.
                let enter = |name: &str| {
                    visible(name) && !is_dependency_folder(disk, &cwd.join(folder).join(name))
                };
                let below = walk_folder(disk, &cwd.join(folder), budget, &enter);
                budget = budget.checked_sub(below.len() + 1)?;
                next.extend((!is_last).then(|| folder.clone()));
                below
                    .into_iter()
                    .filter(|(name, kind)| visible(name) && (is_last || *kind != FileKind::File))
                    .map(|(name, _)| name)
                    .collect()
            } else if has_wildcard(segment) {
                let entries = disk.entries(&cwd.join(folder));
                budget = budget.checked_sub(entries.len() + 1)?;
                entries
                    .into_iter()
                    .map(|(name, _)| name)
                    .filter(|name| visible(name) && matches(segment, name))
                    .collect()
            } else {
                vec![unescape(segment)]
            };
            next.extend(
                names
                    .iter()
                    .map(|name| format!("{folder}{name}{}", if is_last { "" } else { "/" })),
            );
        }
        found = next;
    }
    found.retain(|path| disk.kind(&cwd.join(path)).is_some());
    Some(found)
}

#[cfg(test)]
mod tests {
    #[test]
    fn classes_and_escapes() {
        for (pattern, text, expected) in [
            (".en[v]", ".env", true),
            (".en[!v]", ".env", false),
            ("[a-c]*[[:digit:]]", "bxx1", true),
            ("\\*", "a", false),
            ("[]]", "]", true),
            ("a[", "a[", true),
            ("*a*a*a*a*b", &"a".repeat(200), false),
        ] {
            assert_eq!(super::matches(pattern, text), expected, "{pattern}");
        }
    }
}
