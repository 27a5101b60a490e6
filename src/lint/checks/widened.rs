//! Finds what a branch grants or loosens, compared with its base.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::diagnostic::Place;
use checkrein_core::policy;
use checkrein_core::policy::loosening;
use checkrein_core::text::some_of;

use crate::client::definition::Definition;
use crate::lint::{Check, Diagnostics, LintContext, in_policy};

pub const CHECK: Check = Check {
    name: "widened",
    summary: "With `--base`: the branch widens a grant or loosens a boundary or rule.",
    why: "That may be right, but a reviewer should see it. It is a warning unless `--strict` is \
        given.",
    remedy: "Have an owner of the policy review the change.",
    run,
};

const HELP: &str = "have an owner of the policy review this";

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    let Some(base) = &subject.input.base else {
        return;
    };
    match (&base.policy, subject.policy) {
        (Some(old), Some(new)) => {
            for found in loosening::between(old, new) {
                sink.warn(in_policy(new, &found.span), found.what, HELP)
            }
        }
        (Some(_), None) if subject.input.policy.is_none() => sink.warn(
            Place::file(policy::PATH),
            "the branch removes the policy".into(),
            HELP,
        ),
        _ => {}
    }
    let earlier: BTreeMap<_, _> = base
        .files
        .iter()
        .filter_map(Definition::read)
        .map(|agent| (agent.name.clone(), agent))
        .collect();
    for agent in &subject.definitions {
        compare(earlier.get(&agent.name), agent, sink);
    }
}

/// Reports what an agent's definition grants beyond `old`, which is the one at the base.
fn compare(old: Option<&Definition>, agent: &Definition, sink: &mut Diagnostics) {
    let Some(old) = old else {
        let tools = match &agent.tools {
            Some(tools) => some_of(&tools.iter().map(|tool| tool.name).collect::<Vec<_>>(), 12),
            None => "every tool".into(),
        };
        let message = format!("the branch adds the agent `{}`, with {tools}", agent.name);
        return sink.warn(agent.place(&agent.tools_span()), message, HELP);
    };
    if agent.tools.is_none() && old.tools.is_some() {
        let message = format!("`{}` now gets every tool", agent.name);
        return sink.warn(agent.place(&agent.tools_span()), message, HELP);
    }
    // An agent gains a tool by listing it, by no longer disallowing it, or through `memory`.
    let named = agent.tools.iter().flatten().chain(&old.disallowed);
    let names: BTreeSet<_> = named
        .map(|tool| tool.name)
        .chain(["Write", "Edit"])
        .collect();
    for name in names {
        if let (None, Some(span)) = (old.grant_of(name), agent.grant_of(name)) {
            let message = format!("`{}` gains the tool {name}", agent.name);
            sink.warn(agent.place(&span), message, HELP);
        }
    }
}
