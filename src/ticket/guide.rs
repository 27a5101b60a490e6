//! Gives an agent each stage's instructions once, as the stage begins.

use checkrein_core::ticket::status::TicketStatus;
use checkrein_core::ticket::{Phase, Ticket, status_text};

use crate::assets;
use crate::session::conversation::Conversation;

/// Empty while a person is awaited.
pub fn text(status: &TicketStatus) -> String {
    if status.gate().is_some() || status.stopped.is_some() {
        return String::new();
    }
    let guide = status_text::command_for(status.phase).and_then(assets::command_text);
    guide
        .map(|guide| format!("\nHow to do this stage:\n{guide}"))
        .unwrap_or_default()
}

/// Empty also if this conversation has had it.
pub fn once(conversation: &Conversation, ticket: &Ticket, status: &TicketStatus) -> String {
    // Once the work is done, the next step says all that these guides do.
    if status.phase >= Phase::Pr {
        return String::new();
    }
    let guide = text(status);
    let topic = [(format!("{} {}", ticket.id(), status.phase), String::new())];
    // Where nothing can be remembered, it is only said once too often.
    let is_new = !guide.is_empty()
        && conversation
            .remember(|memory| memory.say("guide", topic))
            .unwrap_or(true);
    if is_new { guide } else { String::new() }
}
