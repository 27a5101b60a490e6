//! The *harvest* is the stage of a ticket in which what it taught is written down as notes.

use checkrein_core::change::Side;
use checkrein_core::ids::{AgentName, RepoPath};
use checkrein_core::knowledge::harvest;
use checkrein_core::knowledge::note::Note;
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_shell::text::printable;

use crate::knowledge::{adr_folder, home_for_notes, load, memory};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::tracker::github::GitHub;

/// What the harvester of a ticket is given, as JSON and as text.
pub fn layout(ticket: &Ticket, policy: &Policy) -> (serde_json::Value, String) {
    let root = &ticket.tree.root;
    // Without gh, the ticket's own records are still worth laying out.
    let said = ticket
        .pull_request()
        .and_then(|url| GitHub::new(root, policy).recorded_feedback(url).ok());
    let comments: Vec<_> = said
        .into_iter()
        .flatten()
        .filter(|said| said.is_maintainer && said.may_teach())
        .map(|said| said.text)
        .collect();
    harvest::layout(
        ticket,
        &load(root, policy),
        &comments,
        adr_folder(root),
        home_for_notes(root),
        &memory::today(),
    )
}

/// The notes that the work adds or changes. It refuses if there are none, or a new one is unsound.
pub fn notes(
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
    agent: Option<&AgentName>,
) -> Result<Vec<RepoPath>> {
    let mut written = Vec::new();
    let mut problems = Vec::new();
    for file in &work.change.files {
        let path = &file.path;
        let is_note = (paths::is_note(policy, path) || paths::is_memory(path))
            && !path.starts_with(paths::ARCHIVE);
        // A person's draft that happens to lie there is not an agent's harvest.
        let is_anothers =
            agent.is_some() && work.uncommitted.contains(path) && !work.is_agents_edit(path);
        if !is_note || is_anothers || file.after == Side::Absent {
            continue;
        }
        written.push(path.clone());
        if file.before == Side::Absent {
            let text = files::read_lossy(&ticket.tree.root.join(path)).unwrap_or_default();
            problems.extend(harvest::problems(
                &Note::read(path, &text),
                &memory::today(),
            ));
        }
    }
    if !problems.is_empty() {
        let message = problems.join("; ");
        return Err(Error::refusal(
            printable(&message),
            "correct the notes, and run this again",
        ));
    }
    if written.is_empty() {
        return Err(Error::refusal(
            "this branch adds no note",
            "write one where `checkrein harvest` says, or run `checkrein harvest --nothing-new \
             \"why\"`",
        ));
    }
    Ok(written)
}
