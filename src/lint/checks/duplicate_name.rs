//! Finds the agents that two files define.

use crate::lint::{Check, Diagnostics, LintContext};

pub const CHECK: Check = Check {
    name: "duplicate-name",
    summary: "Two files define an agent of the same name.",
    why: "Only one is loaded, and it may be the one with more tools.",
    remedy: "Rename or delete one.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    for agent in &subject.definitions {
        // A project's agent and a plugin's are loaded under different names.
        if let Some(first) = subject.definition(&agent.name)
            && first.path != agent.path
            && first.in_plugin == agent.in_plugin
        {
            let message = format!("`{}` is also defined in {}", agent.name, first.path);
            sink.warn(
                agent.place(&agent.name_span),
                message,
                "rename or delete one of the two",
            );
        }
    }
}
