use crate::lint::Check;
use crate::lint::Sink;
use crate::lint::Subject;
use crate::policy;
use crate::report::Place;
use crate::report::Severity;

pub const CHECK: Check = Check {
    name: "invalid-policy",
    summary: "The policy cannot be read.",
    why: "The hooks refuse every tool call until it can.",
    remedy: "Correct the line that the message names.",
    run,
};

fn run(subject: &Subject, sink: &mut Sink) {
    if let Some(Err(error)) = &subject.input.policy {
        sink.add(
            Severity::Error,
            Place::within(policy::PATH, &error.source, &error.span),
            error.message.clone(),
            &error.help,
        );
    }
}
