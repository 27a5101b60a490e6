//! Moving a lesson from memory into the living docs, or putting it to a person as a rule.

use super::{FRONT_PAGE, Note, consolidate::archive};
use crate::{
    error::Result,
    install::{Plan, block::in_line_ends_of},
    markdown::{escaped, prose_lines},
    proposals,
    text::one_line,
};

const HEADING: &str = "## Lessons";

/// `text` with `item` at the end of its Lessons, which are begun if need be.
fn with_lesson(text: &str, item: &str) -> String {
    let lines = prose_lines(text);
    let mut after = lines.iter().skip_while(|(_, line)| line.trim() != HEADING).peekable();
    let opening = if after.peek().is_some() { "\n".into() } else { format!("\n\n{HEADING}\n\n") };
    let end = after
        .skip(1)
        .find(|(_, line)| line.starts_with("# ") || line.starts_with("## "))
        .map_or(text.len(), |(at, _)| *at);
    let (before, rest) = text.split_at_checked(end).unwrap_or((text, ""));
    let added = format!(
        "{}- {item}\n{}",
        if before.is_empty() { opening.trim_start() } else { &opening },
        if rest.is_empty() { "" } else { "\n" }
    );
    format!("{}{}{rest}", before.trim_end(), in_line_ends_of(text, &added))
}

fn with_origin(note: &Note, kept_at: &str, proof: &str) -> String {
    let facts = [Some(kept_at), note.date.as_deref(), note.source.as_deref(), Some(proof)]
        .into_iter()
        .flatten()
        .map(escaped);
    let paths: Vec<_> = note.concerns.iter().map(|path| crate::markdown::code(path)).collect();
    let concerns = if paths.is_empty() { String::new() } else { format!(" Concerns {}.", paths.join(", ")) };
    let said: Vec<_> = note.body.lines().map(|line| line.trim_start_matches(['#', '>'])).collect();
    format!("{}{concerns} (From {}.)", one_line(&said.join(" ")), facts.collect::<Vec<_>>().join("; "))
}

/// What someone typed on the front page is copied, and stays theirs to remove.
pub fn into_docs(plan: &mut Plan, note: &Note, target: &str, proof: &str) -> Result<()> {
    let kept_at = if note.path == FRONT_PAGE { note.path.clone() } else { archive(plan, &note.path)? };
    let text = plan.read(target)?.unwrap_or_default();
    let item = with_origin(note, &kept_at, proof);
    if !text.contains(&item) {
        plan.set(target, Some(with_lesson(&text, &item)))?;
    }
    Ok(())
}

/// The entry stays in memory, since the person may say no.
pub fn as_proposal(plan: &mut Plan, note: &Note, target: &str, proof: &str) -> Result<()> {
    let path = proposals::path_for(target);
    let text = plan.read(&path)?.or(plan.read(target)?).unwrap_or_default();
    let item = with_origin(note, &note.path, proof);
    let proposed = if target.ends_with(".toml") {
        format!("{text}{}", in_line_ends_of(&text, &format!("\n# Proposed: {item}\n")))
    } else {
        with_lesson(&text, &item)
    };
    plan.set(&path, Some(if text.contains(&item) { text } else { proposed }))
}

/// Whether agents take this file as instructions.
pub fn is_rules(path: &str) -> bool {
    path.split('/').any(|name| {
        crate::text::listed(
            "AGENTS.md CLAUDE.md GEMINI.md .ai .claude .github .cursor .codex .gemini .agents",
            name,
        )
    })
}
