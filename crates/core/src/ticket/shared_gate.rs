//! The text of a draft pull request that shows what waits at a gate.

use crate::markdown::escape::{code, escaped, fenced};
use crate::policy::Policy;
use crate::ticket::work::WorkFacts;
use crate::ticket::{Gate, Ticket, approvers, pull_request, status_text};

/// Tells a draft that `checkrein share` opened from one that a person keeps as a draft.
pub const MARK: &str = "<!-- checkrein:shared -->";

/// A body takes 65,536 characters, and a gate shows at most three documents.
const MAX_DOCUMENT_CHARS: usize = 18_000;

pub fn body(ticket: &Ticket, policy: &Policy, work: &WorkFacts, gate: Gate) -> String {
    let heading = format!(
        "{MARK}\n\n## {} waits at its {gate} gate\n\n",
        escaped(ticket.id())
    );
    if gate == Gate::Pr {
        return heading + &pull_request::body(ticket, policy, work);
    }
    let mut text = heading;
    if approvers::cover(policy, gate) {
        text += &format!(
            "To approve what is below, {} posts this as a comment of its own:\n\n{}\n",
            approvers::named(policy),
            fenced(&approvers::wanted_comment(ticket, gate))
        );
    }
    let rights = status_text::being_approved(ticket, policy, gate);
    let base = status_text::base_line(work.base_branch.as_deref()).unwrap_or_default();
    text += &fenced(&format!("It approves {rights}\n{base}"));
    // The documents are shown as source. Rendered Markdown would hide their comments, which the
    // agent reads and the approval covers.
    for (name, document) in ticket.shown_at(gate) {
        text += &format!("\n### {}\n\n", code(&ticket.path(&name)));
        if document.chars().count() > MAX_DOCUMENT_CHARS {
            text += "This is too long to show here. Read it under Files changed.\n";
        } else {
            text += &fenced(&document);
        }
    }
    pull_request::without_markers(&text)
}
