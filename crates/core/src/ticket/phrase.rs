//! Recognises the phrases with which a person opens a gate. A phrase must be the whole message, so
//! that talking about one opens nothing.

use checkrein_shell::text;

use crate::markdown;
use crate::ticket::Gate;

/// Evens out what people type differently: letter case, the kind of dash, and a final full stop.
fn normalized(text: &str) -> String {
    let text = text.trim();
    let dashes = ['—', '–', '‒', '―', '−', '‐', '‑'];
    text.strip_suffix('.')
        .unwrap_or(text)
        .to_lowercase()
        .replace("---", "-")
        .replace("--", "-")
        .replace(dashes, "-")
        .replace(" - ", "-")
}

/// The gate whose phrase is the whole of `message`.
pub fn gate_of(message: &str) -> Option<Gate> {
    if message.trim().len() >= 64 {
        return None;
    }
    let message = normalized(message);
    Gate::ALL
        .into_iter()
        .find(|gate| normalized(gate.phrase()) == message)
}

/// Whether a message that opens nothing reads as if it was meant to.
pub fn is_near_miss(message: &str) -> bool {
    if message.len() > 120 {
        return false;
    }
    let words = format!(" {} ", markdown::plain_words(message));
    let signs = [
        "approv",
        "lgtm",
        "looks fine",
        "looks good",
        "go ahead",
        "ship it",
        "proceed",
        "create pr",
        "create the pr",
        "open the pr",
        "create a pr",
    ];
    signs.iter().any(|sign| words.contains(&format!(" {sign}")))
        || text::listed("ok okay yes y go", words.trim())
        || crate::text::nearest(words.trim(), Gate::ALL.map(Gate::phrase)).is_some()
}

/// Whether the words of any gate's phrase stand anywhere in a text.
pub fn is_within(text: &str) -> bool {
    let words = markdown::plain_words(text);
    Gate::ALL
        .iter()
        .any(|gate| words.contains(&markdown::plain_words(gate.phrase())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_case_outer_spaces_a_stop_and_the_dash_are_forgiven() {
        for message in [
            "Plan and tasks approved — implement",
            " plan and tasks APPROVED - implement.\n",
            "Plan and tasks approved -- implement",
            "Plan and tasks approved–implement",
        ] {
            assert_eq!(gate_of(message), Some(Gate::Plan), "{message}");
        }
        for message in [
            "Looks fine",
            "not Spec approved",
            "Spec approved?",
            "Spec approved!",
            "Spec  approved",
            "Spec approved\nCreate PR",
            "\"Create PR\"",
            "spec aproved",
            "Plan approved",
        ] {
            assert!(
                gate_of(message).is_none() && is_near_miss(message),
                "{message}"
            );
        }
        assert!(!is_near_miss("Add a section on refunds"));
    }
}
