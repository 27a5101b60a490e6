//! Checks each entry of a list, and keeps it with its text and its place.

use checkrein_shell as shell;
use toml::Spanned;

use crate::policy::error::{Checked, problem};
use crate::policy::pattern::Pattern;
use crate::policy::{Commands, List, ListEntry, Names, Patterns, raw};

/// `kind` is what an error calls an entry. The error of `parse` becomes the advice.
pub fn list<T>(
    raw: raw::List,
    kind: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Checked<List<T>> {
    let entry = |item: Spanned<String>| match parse(item.get_ref()) {
        Ok(value) => Ok(ListEntry {
            span: item.span(),
            text: trimmed(item),
            value,
        }),
        Err(reason) => problem(
            item.span(),
            format!("`{}` is not a valid {kind}", item.get_ref()),
            reason,
        ),
    };
    Ok(List {
        at: raw.at,
        entries: raw.items.into_iter().map(entry).collect::<Checked<_>>()?,
    })
}

/// Most entries have no white space around them, and those are not copied.
fn trimmed(item: Spanned<String>) -> String {
    let text = item.into_inner();
    if text.trim().len() == text.len() {
        text
    } else {
        text.trim().to_owned()
    }
}

pub fn names(raw: raw::List) -> Names {
    let entries = raw.items.into_iter().map(|item| ListEntry {
        span: item.span(),
        text: trimmed(item),
        value: (),
    });
    List {
        at: raw.at,
        entries: entries.collect(),
    }
}

pub fn tools(raw: raw::List) -> Checked<Names> {
    const HELP: &str =
        "name one whole tool in each string; limit commands with `run` and files with `write`";
    list(raw, "tool name", |tool| {
        if tool.contains(['(', ',']) {
            return Err(HELP.into());
        }
        Ok(())
    })
}

pub fn patterns(raw: raw::List) -> Checked<Patterns> {
    list(raw, "pattern", Pattern::parse)
}

pub fn commands(raw: raw::List) -> Checked<Commands> {
    list(raw, "command", |command| {
        let words = shell::plain_words(command.trim()).ok_or(
            "write one program with its subcommands and flags; each part of a pipeline is judged \
             by itself",
        )?;
        match words.first().map(String::as_str) {
            Some(set) if set.starts_with('@') && !["@inspect", "@commands"].contains(&set) => {
                Err("the built-in sets are `@inspect` and `@commands`".into())
            }
            _ => Ok(words),
        }
    })
}
