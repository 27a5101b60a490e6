//! Adds and removes our entries in the YAML files of lefthook and pre-commit.
//!
//! The text is edited by lines, so that the team's comments and layout stay. The result is then
//! parsed, to be sure that our entries landed where they should.

use std::ops::Range;

use checkrein_core::paths::LAUNCHER;
use checkrein_core::text::without_bom;
use serde_json::Value;

use crate::install::Wanted;
use crate::install::git_hooks::{COMMIT_MSG, HOOKS, Hook, PRE_COMMIT};
use crate::sys::block;
use crate::sys::edits::FileEdits;
use crate::sys::error::{Error, Result};

fn parse(path: &str, text: &str) -> Result<Value> {
    let is_blank = without_bom(text)
        .lines()
        .all(|line| line.trim().is_empty() || line.trim_start().starts_with('#'));
    let unusable = |cause: serde_saphyr::Error| {
        let first_line = cause
            .to_string()
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned();
        Error::new(format!("{path} is not valid YAML: {first_line}"))
            .help("correct it, and run this again; nothing was changed")
    };
    if is_blank {
        Ok(Value::Null)
    } else {
        serde_saphyr::from_str(without_bom(text)).map_err(unusable)
    }
}

/// The lines that belong to a key.
struct YamlSection {
    body: Range<usize>,
    /// The indent of the first entry.
    indent: Option<String>,
}

/// Finds the first `key` that has exactly this indent, in the part of `text` that is `within`.
fn section(text: &str, within: Range<usize>, indent: &str, key: &str) -> Option<YamlSection> {
    let lines = text
        .get(within.clone())?
        .split_inclusive('\n')
        .scan(within.start, |at, line| {
            Some((std::mem::replace(at, *at + line.len()), line))
        });
    let is_key = |line: &str| {
        without_bom(line)
            .strip_prefix(indent)
            .and_then(|rest| rest.split_once(':'))
            .is_some_and(|(name, _)| name.trim_matches(['"', '\'']) == key)
    };
    let mut lines = lines.skip_while(|(_, line)| !is_key(line));
    let start = lines.next().map(|(at, line)| at + line.len())?;
    let mut found = YamlSection {
        body: start..start,
        indent: None,
    };
    for (at, line) in lines {
        let is_their_comment = line.trim_start().starts_with('#') && !line.contains("checkrein:");
        if line.trim().is_empty() || is_their_comment {
            continue;
        }
        let own: String = line.chars().take_while(|c| *c == ' ').collect();
        // A list's dashes may stand as far left as its key.
        if own.len() < indent.len()
            || (own.len() == indent.len() && !line.trim_start().starts_with("- "))
        {
            break;
        }
        found.body.end = at + line.len();
        found.indent.get_or_insert(own);
    }
    Some(found)
}

fn insert(text: &str, at: usize, lines: &str, indent: &str) -> String {
    let (before, after) = text.split_at_checked(at).unwrap_or((text, ""));
    let ours = block::commented(lines, indent);
    let ours = if before.is_empty() || before.ends_with('\n') {
        ours
    } else {
        format!("\n{}", ours.trim_end())
    };
    format!("{before}{}{after}", block::in_line_ends_of(text, &ours))
}

/// Adds our lines with `add`, and makes sure that they mean what they should.
fn edit(
    plan: &mut FileEdits,
    path: &str,
    wanted: Wanted,
    add: impl Fn(&str) -> String,
    is_in_place: impl Fn(&Value) -> bool,
) -> Result<()> {
    let original = plan.read(path)?.unwrap_or_default();
    let parsed = parse(path, &original)?;
    let theirs = block::remove_keeping_empty_line(path, &original)?;
    if wanted == Wanted::Absent {
        return plan.set(path, Some(theirs));
    }
    // An entry that is there already may have been moved or reformatted by the team.
    if is_in_place(&parsed) {
        return Ok(());
    }
    let edited = add(&theirs);
    if !parse(path, &edited).is_ok_and(|parsed| is_in_place(&parsed)) {
        let help = "write its lists and tables one item to a line, or add an entry that runs \
                    `checkrein check --staged` yourself; nothing was changed";
        return Err(Error::new(format!(
            "{path} is laid out in a way that checkrein cannot add to"
        ))
        .help(help));
    }
    plan.set(path, Some(edited))
}

fn runs(hook: &Hook, entries: Option<&Value>) -> bool {
    entries.is_some_and(|entries| {
        entries
            .to_string()
            .contains(&format!("checkrein {}", hook.arguments))
    })
}

pub fn lefthook(plan: &mut FileEdits, path: &str, wanted: Wanted) -> Result<()> {
    let add = |text: &str| add_to_lefthook(&add_to_lefthook(text, &PRE_COMMIT), &COMMIT_MSG);
    edit(plan, path, wanted, add, |parsed| {
        HOOKS.iter().all(|hook| runs(hook, parsed.get(hook.name)))
    })
}

/// lefthook lists a hook's steps under `commands` or under `jobs`, and ours join whichever is
/// there.
fn add_to_lefthook(text: &str, hook: &Hook) -> String {
    let run = format!("run: '{}'", hook.command("\"{1}\""));
    // lefthook runs commands in the order of their names, so this one sorts last.
    let command = format!("zz-checkrein:\n  {run}");
    let nested = |key: &str, lines: &str| format!("{key}:\n  {}", lines.replace('\n', "\n  "));
    let Some(own) = section(text, 0..text.len(), "", hook.name) else {
        let lines = nested(hook.name, &nested("commands", &command));
        return insert(text, text.len(), &lines, "");
    };
    let indent = own.indent.unwrap_or_else(|| "  ".into());
    let deeper = format!("{indent}  ");
    if let Some(commands) = section(text, own.body.clone(), &indent, "commands") {
        let lines = match hook.opening() {
            Some(line) => format!("00-checkrein:\n  run: '{line}'\n{command}"),
            None => command,
        };
        return insert(
            text,
            commands.body.end,
            &lines,
            &commands.indent.unwrap_or(deeper),
        );
    }
    let Some(jobs) = section(text, own.body.clone(), &indent, "jobs") else {
        return insert(text, own.body.end, &nested("commands", &command), &indent);
    };
    let indent = jobs.indent.unwrap_or(deeper);
    let last = format!("- name: checkrein\n  {run}");
    let mut text = insert(text, jobs.body.end, &last, &indent);
    if let Some(line) = hook.opening() {
        let first = format!("- name: checkrein-begins\n  run: '{line}'");
        text = insert(&text, jobs.body.start, &first, &indent);
    }
    text
}

/// Only pre-commit goes here. Installing the framework's commit-msg hook would run the team's other
/// hooks twice.
pub fn pre_commit(plan: &mut FileEdits, path: &str, wanted: Wanted) -> Result<()> {
    // The framework runs this at the root, and its file is committed together with the launcher.
    let entry = format!(
        "- repo: local
  hooks:
    - id: checkrein
      name: checkrein
      entry: sh {LAUNCHER} checkrein {}
      language: system
      stages: [pre-commit]
      pass_filenames: false
      always_run: true
      verbose: true",
        PRE_COMMIT.arguments
    );
    let add = |text: &str| match section(text, 0..text.len(), "", "repos") {
        Some(repos) if !text.contains("repos: []") => insert(
            text,
            repos.body.end,
            &entry,
            &repos.indent.unwrap_or_else(|| "  ".into()),
        ),
        _ => {
            let text = text.replace("repos: []", "repos:");
            match section(&text, 0..text.len(), "", "repos") {
                Some(repos) => insert(&text, repos.body.end, &entry, "  "),
                None => insert(&text, text.len(), &format!("repos:\n{entry}"), ""),
            }
        }
    };
    edit(plan, path, wanted, add, |parsed| {
        runs(&PRE_COMMIT, parsed.get("repos"))
    })
}
