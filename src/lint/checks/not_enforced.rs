use crate::harness::Harness;
use crate::lint::Check;
use crate::lint::Sink;
use crate::lint::Subject;
use crate::lint::in_policy;
use crate::policy::Agent;
use crate::policy::MAIN;
use crate::policy::Policy;
use crate::policy::Reviews;
use crate::report::Place;
use crate::report::Severity;
use crate::shell::text::listed;

pub const CHECK: Check = Check {
    name: "not-enforced",
    summary: "A client that this project uses cannot enforce part of the policy.",
    why: "Gemini CLI and Cursor do not say which subagent makes a call, so each is judged as `main`. Their own restrictions cover some of the rest.",
    remedy: "Put what must hold there under `[never]`, or keep that work in another client.",
    run,
};

/// The keys of an entry that limit something, and that the client's own restriction does not cover.
fn lost(agent: &Agent, client: &str, is_generated: bool) -> Vec<&'static str> {
    let has = |tools: &str| {
        agent
            .tools
            .as_ref()
            .is_none_or(|own| own.texts().iter().any(|tool| *tool == "*" || listed(tools, tool)))
    };
    let limits = |texts: Option<Vec<&str>>| texts.is_some_and(|texts| texts != ["*"]);
    let (write, run, spawn) = (
        agent.write.as_ref().map(|list| list.texts()),
        agent.run.as_ref().map(|list| list.texts()),
        agent.spawn.as_ref().map(|list| list.texts()),
    );
    // Gemini CLI enforces the tools in an agent's file. Cursor enforces only `readonly`.
    let holds_tools = is_generated && client == "gemini";
    let holds_writes = if holds_tools {
        !has("Write Edit") && (!has("Bash") || limits(run.clone()))
    } else {
        is_generated && write.as_ref().is_some_and(Vec::is_empty)
    };
    let keys = [
        ("tools", limits(agent.tools.as_ref().map(|list| list.texts())) && !holds_tools),
        ("read", limits(agent.read.as_ref().map(|list| list.texts()))),
        ("write", limits(write) && !holds_writes),
        ("run", limits(run) && !holds_tools),
        ("spawn", limits(spawn) && !holds_tools),
    ];
    keys.into_iter().filter(|(_, is_lost)| *is_lost).map(|(key, _)| key).collect()
}

fn differences(harness: &dyn Harness, policy: &Policy) -> Vec<&'static str> {
    let facts = harness.facts();
    let names_server = |entry: &&str| {
        entry
            .strip_prefix("mcp__")
            .is_some_and(|rest| rest.split_once("__").is_none_or(|(_, tool)| tool == "*"))
    };
    let all = [
        (!facts.can_ask, "what would ask a person is refused"),
        (harness.witness().is_none(), "a gate opens only by `checkrein approve`"),
        (
            !facts.names_subagents && policy.pipeline.reviews == Reviews::Separate,
            "reviews cannot be filed, unless `reviews = \"inline\"`",
        ),
        (facts.name == "codex", "text typed into a running shell is not judged"),
        (
            facts.name == "gemini",
            "no hook runs if it is started in a subfolder, and a commit that a script makes is neither checked nor marked",
        ),
        (
            facts.name == "cursor"
                && [&policy.never, &policy.ask]
                    .iter()
                    .any(|boundary| boundary.tools.texts().iter().any(names_server)),
            "a boundary on a whole MCP server does not hold",
        ),
    ];
    all.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect()
}

fn run(subject: &Subject, sink: &mut Sink) {
    let (Some(project), Some(policy)) = (&subject.input.project, subject.policy) else { return };
    for harness in &project.harnesses {
        let facts = harness.facts();
        for agent in policy.agents.iter().filter(|agent| agent.name != MAIN && !facts.names_subagents) {
            let is_generated = project.foreign_agents.iter().any(|(client, name, text)| {
                *client == facts.name
                    && *name == agent.name
                    && crate::install::is_restricted(*harness, policy, name, text)
            });
            let keys: Vec<_> =
                lost(agent, facts.name, is_generated).iter().map(|key| format!("`{key}`")).collect();
            if !keys.is_empty() {
                let message = format!(
                    "{} does not say which subagent is calling, so for {} it does not enforce {}",
                    facts.title,
                    agent.name,
                    keys.join(", ")
                );
                sink.add(
                    Severity::Warning,
                    in_policy(policy, &agent.span),
                    message,
                    "[never], [ask] and [agents.main] still bind it there",
                );
            }
        }
        let differences = differences(*harness, policy);
        if !differences.is_empty() {
            sink.add(
                Severity::Note,
                Place::file(facts.hooks_file),
                format!("in {}, {}", facts.title, differences.join("; ")),
                "",
            );
        }
    }
}
