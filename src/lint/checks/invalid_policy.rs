use checkrein_core::diagnostic::{Place, Severity};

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
        sink.add(
            Severity::Error,
            Place::within(error.path, &error.source, &error.span),
            error.message.clone(),
            &error.help,
        );
    }
}
