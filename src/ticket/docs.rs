//! What the docs phase needs to know: the rules that are unmet, the changelog's entries, and the
//! pages to look at.

use checkrein_core::change::{Outcome, Side};
use checkrein_core::docs::index::Index;
use checkrein_core::docs::{code, hints, pages};
use checkrein_core::ids::RepoPath;
use checkrein_core::paths;
use checkrein_core::policy::{Level, Policy, RuleKind};
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::work::WorkFacts;

use crate::change::evaluation::{Subject, unmet_among};
use crate::pages::index;
use crate::pages::project_files::{ProjectFiles, text_of};
use crate::sys::error::Result;
use crate::ticket::contents::BranchFiles;

/// A change to more files than this is a sweep, which no page describes.
const MAX_SOURCES: usize = 30;
const MAX_PAGES: usize = 5;

/// Each blocking rule that is unmet, with a sentence on what is missing. Stale docs count even
/// where they only warn.
pub fn unmet_rules(
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
) -> Result<Vec<(String, String)>> {
    let mut rules = policy.rules_from(Level::Remind);
    rules.retain(|rule| rule.level >= Level::BlockAgents || rule.kind == RuleKind::StaleDocs);
    let paths = work.change.paths();
    let subject = Subject {
        change: &work.change,
        triggers: &paths,
        outcome: Outcome::WorkTree(&paths),
        commits: &[],
    };
    let unmet = unmet_among(&ticket.tree, policy, rules, subject)?.unmet;
    Ok(unmet
        .iter()
        .map(|unmet| (unmet.rule.name.clone(), unmet.sentence()))
        .collect())
}

/// Each changelog that the work changes, and whether the change names the ticket.
pub fn changelogs(
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
) -> Result<Vec<(RepoPath, bool)>> {
    let mut paths = Vec::new();
    for file in &work.change.files {
        // The tool that reads a changeset links it to its pull request.
        let is_changeset = file.path.split('/').any(|folder| folder == ".changeset");
        if file.after != Side::Absent && paths::is_changelog(policy, &file.path) && !is_changeset {
            paths.push(file.path.as_str());
        }
    }
    let texts = BranchFiles::of(&ticket.tree).since(&work.content.base, work, &paths)?;
    let mut found = Vec::new();
    for (path, texts) in paths.into_iter().zip(texts) {
        let [before, after] = texts.map(|text| ticket.citations_in(&text_of(&text)));
        found.push((
            RepoPath::new(path),
            after > before || ticket.mentions_in(path) > 0,
        ));
    }
    Ok(found)
}

/// The places that describe the changed code, in pages that have not changed with it.
pub fn describing_pages(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Result<Vec<String>> {
    let changed = work.change.paths();
    let mut sources = changed.clone();
    sources.retain(|path| code::is_source(policy, path) && paths::is_code(policy, path));
    if sources.is_empty() || sources.len() > MAX_SOURCES {
        return Ok(Vec::new());
    }
    index::refresh(
        &ProjectFiles::of(&ticket.tree, Outcome::WorkTree(&changed))?,
        policy,
    )?;
    let stored = index::stored(&ticket.tree);
    let index = Index::read(&stored);
    let texts = BranchFiles::of(&ticket.tree).since(&work.content.base, work, &sources)?;
    let mut found = Vec::new();
    for (path, [before, after]) in sources.into_iter().zip(texts) {
        found.extend(hints::for_edit(
            &index,
            path,
            &text_of(&before),
            &text_of(&after),
        ));
    }
    found.retain(|hint| {
        !changed.contains(&hint.page.as_str()) && pages::is_living(policy, &hint.page)
    });
    Ok(hints::best(found, MAX_PAGES)
        .iter()
        .map(hints::Hint::place)
        .collect())
}
