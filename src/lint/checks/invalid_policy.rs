//! Reports why the policy cannot be read.

use checkrein_core::diagnostic::Place;

use crate::lint::{Check, Diagnostics, LintContext};

pub const CHECK: Check = Check {
    name: "invalid-policy",
    summary: "The policy cannot be read.",
    why: "The hooks refuse every tool call until it can.",
    remedy: "Correct the line that the message names.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    if let Some(Err(error)) = &subject.input.policy {
        sink.error(
            Place::within(error.path, &error.source, &error.span),
            error.message.clone(),
            &error.help,
        );
    }
}
