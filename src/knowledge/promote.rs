//! Moving a lesson from memory into the living docs, or putting it to a person as a rule.

use std::path::Path;

use checkrein_core::ids::RepoPath;
use checkrein_core::knowledge::note::Note;
use checkrein_core::markdown::escape;
use checkrein_core::markdown::escape::escaped;
use checkrein_core::markdown::outline::{items, prose_lines};
use checkrein_core::markdown::sections::Title::Starts;
use checkrein_core::markdown::sections::section;
use checkrein_core::paths::{FRONT_PAGE, is_memory};
use checkrein_core::policy::{self, Policy};
use checkrein_core::proposals;
use checkrein_core::text::one_line;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs;

use crate::knowledge::consolidate::name_in_archive;
use crate::knowledge::front_page;
use crate::sys::block::in_line_ends_of;
use crate::sys::disk::Disk;
use crate::sys::edits::FileEdits;
use crate::sys::error::{Error, Result};

const HEADING: &str = "## Lessons";
const CONCERNS: &str = " Concerns ";
const CONCERNS_END: &str = " (From ";

/// The path from the root of a file into which a lesson may go.
pub fn target(tree: &WorkTree, policy: &Policy, file: &Path) -> Result<RepoPath> {
    let file = fs::resolve(&Disk, file);
    let is_document = |path: &str| {
        (path.ends_with(".md") || path == policy::PATH)
            && proposals::can_propose(path)
            && !is_memory(path)
            && !policy.is_secret(path)
    };
    match tree.relative(&file) {
        Some(path) if is_document(&path) => Ok(path),
        _ => Err(
            Error::new(format!("{} is no document of this project", file.display()))
                .help("name a Markdown file, such as docs/DOMAIN/ARCHITECTURE.md"),
        ),
    }
}

/// `text` with `item` at the end of its Lessons, which are begun if need be.
fn with_lesson(text: &str, item: &str) -> String {
    let lines = prose_lines(text);
    let mut after = lines
        .iter()
        .skip_while(|(_, line)| line.trim() != HEADING)
        .peekable();
    let opening = if after.peek().is_some() {
        "\n".into()
    } else {
        format!("\n\n{HEADING}\n\n")
    };
    let end = after
        .skip(1)
        .find(|(_, line)| line.starts_with("# ") || line.starts_with("## "))
        .map_or(text.len(), |(at, _)| *at);
    let (before, rest) = text.split_at_checked(end).unwrap_or((text, ""));
    let added = format!(
        "{}- {item}\n{}",
        if before.is_empty() {
            opening.trim_start()
        } else {
            &opening
        },
        if rest.is_empty() { "" } else { "\n" }
    );
    format!(
        "{}{}{rest}",
        before.trim_end(),
        in_line_ends_of(text, &added)
    )
}

fn with_origin(note: &Note, kept_at: &str, proof: &str) -> String {
    let facts = [
        Some(kept_at),
        note.date.as_deref(),
        note.source.as_deref(),
        Some(proof),
    ]
    .into_iter()
    .flatten()
    .map(escaped);
    let paths: Vec<_> = note
        .concerns
        .iter()
        .map(|path| escape::code(path))
        .collect();
    let concerns = if paths.is_empty() {
        String::new()
    } else {
        format!("{CONCERNS}{}.", paths.join(", "))
    };
    // Code keeps its lines, below the sentence.
    let body: String = note
        .body
        .lines()
        .map(|line| format!("{}\n", line.strip_prefix("> ").unwrap_or(line)))
        .collect();
    let (prose, code) = body
        .split_at_checked(body.find("```").unwrap_or(body.len()))
        .unwrap_or((&body, ""));
    let said: Vec<_> = prose
        .lines()
        .map(|line| line.trim_start_matches(['#', '>']))
        .collect();
    let code: String = code
        .trim_end()
        .lines()
        .map(|line| format!("\n  {line}"))
        .collect();
    format!(
        "{}{CONCERNS_END}{}.){code}",
        one_line(&said.join(" ")) + &concerns,
        facts.collect::<Vec<_>>().join("; ")
    )
}

/// The lessons that were promoted into a document and name their files: what each says, and those.
pub fn lessons_in(document: &str) -> Vec<(String, Vec<String>)> {
    let lesson = |item: String| {
        let (said, rest) = item.split_once(CONCERNS)?;
        Some((
            said.to_owned(),
            rest.split(CONCERNS_END)
                .next()?
                .split('`')
                .skip(1)
                .step_by(2)
                .map(str::to_owned)
                .collect(),
        ))
    };
    items(&section(document, &[Starts("lesson")]))
        .into_iter()
        .filter_map(lesson)
        .collect()
}

/// What someone typed on the front page is copied, and stays theirs to remove.
pub fn into_docs(root: &Path, note: &Note, target: &str, proof: &str) -> Result<()> {
    let mut plan = FileEdits::new(root);
    let kept_at = if note.path == FRONT_PAGE {
        note.path.clone()
    } else {
        name_in_archive(&plan, &note.path)
    };
    // The lesson reaches the document before it leaves memory, so a run that is stopped half way
    // can be repeated.
    let text = plan.read(target)?.unwrap_or_default();
    let item = with_origin(note, &kept_at, proof);
    if !text.contains(&in_line_ends_of(&text, &item)) {
        plan.set(target, Some(with_lesson(&text, &item)))?;
    }
    if let Some(page) = plan.read(FRONT_PAGE)? {
        plan.set(
            FRONT_PAGE,
            Some(front_page::without_link(&page, &note.path)),
        )?;
    }
    if note.path != FRONT_PAGE {
        plan.rename(&note.path, &kept_at)?;
    }
    plan.apply()
}

/// The entry stays in memory, since the person may say no.
pub fn as_proposal(root: &Path, note: &Note, target: &str, proof: &str) -> Result<()> {
    let mut plan = FileEdits::new(root);
    let path = proposals::path_for(target);
    let text = plan.read(&path)?.or(plan.read(target)?).unwrap_or_default();
    let item = with_origin(note, &note.path, proof);
    let proposed = if target.ends_with(".toml") {
        format!(
            "{text}{}",
            in_line_ends_of(&text, &format!("\n# Proposed: {}\n", one_line(&item)))
        )
    } else {
        with_lesson(&text, &item)
    };
    plan.set(
        &path,
        Some(if text.contains(&item) { text } else { proposed }),
    )?;
    plan.apply()?;
    crate::watch::proposals::ignore_in_git(root)
}
