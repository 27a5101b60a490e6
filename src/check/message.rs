//! The commit-msg hook: marks an agent's commit, and adds the waivers that no commit carries yet.
//!
//! It also refuses a message that holds a secret, or a waiver that an agent typed itself.

use std::path::Path;

use checkrein_core::diagnostic::{Diagnostic, Report, Severity};
use checkrein_core::policy::{Level, Mode, Policy, RuleKind};
use checkrein_core::rules::waiver::Waiver;
use checkrein_core::ticket::attribution;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{rules, text};

use crate::change::waivers;
use crate::git::{self, Git};
use crate::secrets::Secrets;
use crate::session::actor::actor;
use crate::session::current_ticket;
use crate::sys::error::Result;
use crate::sys::files;

pub fn finish_message(tree: &WorkTree, policy: &Policy, message_file: &Path) -> Result<Report> {
    let git = Git::at(&tree.root);
    let message = files::read_lossy(message_file).unwrap_or_default();
    let present = Waiver::in_message(&message);
    let actor = actor(tree)?;
    let calls = actor.calls();
    if !calls.is_empty()
        && let Some(refusal) = forged_waiver(tree, &git, &present)?
    {
        return Ok(Report::of(vec![refusal]));
    }
    let written = without_comments(&git, &message);
    if let Some(refusal) = secret_in_message(tree, policy, &written) {
        return Ok(Report::of(vec![refusal]));
    }
    let mut pending = waivers::not_yet_committed(tree, "HEAD")?;
    if !waivers::given_here(tree, None)?.is_empty() && git.is_amending() {
        pending = waivers::not_yet_committed(tree, "HEAD^")?;
    }
    pending.retain(|waiver| !present.contains(waiver) && policy.rule(&waiver.rule).is_some());
    // An empty message aborts the commit, and a trailer must not undo that.
    if written.is_empty() {
        return Ok(Report::default());
    }
    let mut trailers: Vec<_> = pending.iter().flat_map(Waiver::trailers).collect();
    // A commit that is being replayed or merged keeps the author that it had.
    if let Some(call) = calls.last()
        && git::operation_in_progress(tree).is_none()
    {
        let ticket =
            current_ticket::id_in(tree, policy).or_else(|| Some(call.ticket.as_ref()?.id.clone()));
        let (marked, marks) = attribution::marks(
            &message,
            policy.pipeline.attribution,
            &call.client,
            &call.model,
            ticket.as_ref(),
        );
        if marked != message {
            files::write(message_file, marked.as_bytes())?;
        }
        trailers.extend(marks);
    }
    if !trailers.is_empty() {
        git.add_trailers(message_file, &trailers)?;
    }
    Ok(Report::default())
}

/// The finding for the first of a message's waivers that nobody gave.
fn forged_waiver(tree: &WorkTree, git: &Git, present: &[Waiver]) -> Result<Option<Diagnostic>> {
    if present.is_empty() {
        return Ok(None);
    }
    let mut known = waivers::given_here(tree, None)?;
    // A squash, a rebase or a cherry-pick repeats the trailers of earlier commits.
    for (_, waiver) in waivers::committed(git, &["--all", "--reflog", "-500"]) {
        known.push(waiver);
    }
    let Some(forged) = present.iter().find(|waiver| !known.contains(waiver)) else {
        return Ok(None);
    };
    let help = format!(
        "take the trailer out, and run `checkrein waive {} --reason \"…\"`",
        text::shell_quote(&forged.rule)
    );
    let message = "the message holds a waiver that nobody gave";
    Ok(Some(Diagnostic::new(
        &forged.rule,
        Severity::Error,
        message,
        help,
        None,
    )))
}

/// The message without its comments, its blank lines and the diff that `git commit -v` adds.
fn without_comments(git: &Git, message: &str) -> String {
    let comment = git
        .config("core.commentString")
        .or_else(|| git.config("core.commentChar"))
        .filter(|mark| mark != "auto")
        .unwrap_or("#".into());
    let lines: Vec<_> = message
        .lines()
        .take_while(|line| !line.contains(">8 ---"))
        .filter(|line| !line.trim().is_empty() && !line.starts_with(&comment))
        .collect();
    lines.join("\n")
}

fn secret_in_message(tree: &WorkTree, policy: &Policy, message: &str) -> Option<Diagnostic> {
    let rule = policy.built_in(RuleKind::Secrets)?;
    if rule.level != Level::Block || policy.mode != Mode::Enforce {
        return None;
    }
    let finder = Secrets::of(tree, policy, &[]).finder_for_commits();
    let found = rules::secrets::in_message(&finder, "the commit's message", message)?;
    Some(Diagnostic::new(
        &rule.name,
        Severity::Error,
        found.sentence,
        found.remedy,
        None,
    ))
}
