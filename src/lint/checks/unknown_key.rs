//! Finds the misspelt keys in an agent's header.

use checkrein_core::diagnostic::Severity;
use checkrein_core::text::nearest;
use checkrein_core::tools::AGENT_KEYS;
use checkrein_shell::text::listed;

use crate::lint::{Check, Diagnostics, LintContext};

pub const CHECK: Check = Check {
    name: "unknown-key",
    summary: "A key of the header is misspelt or unknown.",
    why: "It is ignored. If it was meant to be `tools`, the agent gets every tool.",
    remedy: "Use the key that the message suggests.",
    run,
};

fn intended(key: &str) -> Option<&'static str> {
    let plain = key.to_lowercase().replace(['-', '_'], "");
    match plain.as_str() {
        "allowedtools" | "allowtools" | "toolsallowed" | "allow" | "permittedtools" => {
            Some("tools")
        }
        "deniedtools" | "denytools" | "blockedtools" | "disabledtools" => Some("disallowedTools"),
        _ => nearest(&plain, AGENT_KEYS.split_ascii_whitespace()),
    }
}

pub fn means_tools(key: &str) -> bool {
    intended(key) == Some("tools")
}

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    for agent in &subject.definitions {
        for field in agent
            .header
            .fields
            .iter()
            .filter(|field| !listed(AGENT_KEYS, field.key))
        {
            // Other keys are other tools' business, or lines of a description.
            let Some(meant) = intended(field.key)
                .filter(|meant| agent.header.get(meant).is_none() || meant.ends_with("ools"))
            else {
                continue;
            };
            let (severity, result) = match meant {
                "tools" if agent.tools.is_none() => (
                    Severity::Error,
                    format!(", so `{}` gets every tool", agent.name),
                ),
                "disallowedTools" => (Severity::Error, ", so nothing is disallowed".into()),
                _ => (Severity::Warning, String::new()),
            };
            sink.add(
                severity,
                agent.place(&field.key_span),
                format!("the key `{}` is ignored{result}", field.key),
                format!("write `{meant}`"),
            );
        }
    }
}
