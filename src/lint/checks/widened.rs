use checkrein_core::diagnostic::{Place, Severity};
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
                sink.add(
                    Severity::Warning,
                    in_policy(new, &found.span),
                    found.what,
                    HELP,
                )
            }
        }
        (Some(_), None) if subject.input.policy.is_none() => sink.add(
            Severity::Warning,
            Place::file(policy::PATH),
            "the branch removes the policy".into(),
            HELP,
        ),
        _ => {}
    }
    let earlier: std::collections::BTreeMap<_, _> = base
        .files
        .iter()
        .filter_map(Definition::read)
        .map(|agent| (agent.name.clone(), agent))
        .collect();
    for agent in &subject.definitions {
        let Some(old) = earlier.get(&agent.name) else {
            let tools = agent.tools.as_ref().map_or("every tool".into(), |tools| {
                some_of(&tools.iter().map(|tool| tool.name).collect::<Vec<_>>(), 12)
            });
            sink.add(
                Severity::Warning,
                agent.place(&agent.tools_span()),
                format!("the branch adds the agent `{}`, with {tools}", agent.name),
                HELP,
            );
            continue;
        };
        if agent.tools.is_none() && old.tools.is_some() {
            sink.add(
                Severity::Warning,
                agent.place(&agent.tools_span()),
                format!("`{}` now gets every tool", agent.name),
                HELP,
            );
            continue;
        }
        let mut names: Vec<_> = agent
            .tools
            .iter()
            .flatten()
            .chain(&old.disallowed)
            .map(|tool| tool.name)
            .chain(["Write", "Edit"])
            .collect();
        names.sort_unstable();
        names.dedup();
        for (name, span) in names
            .into_iter()
            .filter(|name| old.grant_of(name).is_none())
            .filter_map(|name| Some((name, agent.grant_of(name)?)))
        {
            sink.add(
                Severity::Warning,
                agent.place(&span),
                format!("`{}` gains the tool {name}", agent.name),
                HELP,
            );
        }
    }
}
