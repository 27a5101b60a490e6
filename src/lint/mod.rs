//! `allowlist lint`: least privilege, checked before any agent runs. Each check is a file under `checks/`.

mod checks;
mod definition;
pub mod gather;

pub use crate::lint::checks::CHECKS;
pub use crate::lint::definition::AgentFile;
pub use crate::lint::definition::Definition;

use crate::guard::Machine;
use crate::policy;
use crate::policy::Agent;
use crate::policy::Policy;
use crate::policy::PolicyError;
use crate::project::WorkTree;
use crate::report::Finding;
use crate::report::Place;
use crate::report::Severity;
use std::collections::BTreeMap;
use std::ops::Range;

pub struct Check {
    pub name: &'static str,
    pub summary: &'static str,
    /// For the docs: the harm, then the remedy.
    pub why: &'static str,
    pub remedy: &'static str,
    run: fn(&Subject, &mut Sink),
}

/// All that the checks look at.
#[derive(Default)]
pub struct Input {
    pub files: Vec<AgentFile>,
    pub policy: Option<Result<Policy, PolicyError>>,
    /// Present when a whole project is linted, and not only some agent files.
    pub project: Option<Project>,
    pub base: Option<Base>,
}

pub struct Project {
    pub tree: WorkTree,
    pub machine: Machine,
    /// `None` without git.
    pub paths: Option<Vec<String>>,
    /// The client's settings files that exist, by path.
    pub settings: Vec<(String, String)>,
    /// The clients in which our hooks are registered.
    pub harnesses: Vec<&'static dyn crate::harness::Harness>,
    /// The agents that have a file in the format of some other client, each with that client and the file's text.
    pub foreign_agents: Vec<(&'static str, String, String)>,
}

/// The project where the branch left its base.
pub struct Base {
    pub policy: Option<Policy>,
    pub files: Vec<AgentFile>,
}

struct Subject<'a> {
    input: &'a Input,
    policy: Option<&'a Policy>,
    definitions: Vec<Definition<'a>>,
    /// Positions in `definitions`, and the policy's own entries, by agent.
    by_name: BTreeMap<String, usize>,
    entries: BTreeMap<&'a str, &'a Agent>,
}

impl<'a> Subject<'a> {
    fn definition(&self, name: &str) -> Option<&Definition<'a>> {
        self.definitions.get(*self.by_name.get(name)?)
    }

    fn own_entry(&self, name: &str) -> Option<&'a Agent> {
        self.entries.get(name).copied()
    }

    /// The entry that binds this agent, its own or a fallback.
    fn entry(&self, name: &str) -> Option<&'a Agent> {
        [name, "*", policy::MAIN].iter().find_map(|name| self.own_entry(name))
    }
}

struct Sink {
    check: &'static str,
    findings: Vec<Finding>,
}

impl Sink {
    fn add(&mut self, severity: Severity, place: Place, message: String, help: impl Into<String>) {
        self.findings.push(Finding::new(self.check, severity, message, help, Some(place)));
    }
}

impl Definition<'_> {
    fn place(&self, span: &Range<usize>) -> Place {
        Place::within(self.path, self.text, span)
    }
}

fn in_policy(policy: &Policy, span: &Range<usize>) -> Place {
    Place::within(policy::PATH, &policy.source, span)
}

pub fn lint(input: &Input) -> Vec<Finding> {
    let policy = input.policy.as_ref().and_then(|policy| policy.as_ref().ok());
    let definitions: Vec<_> = input.files.iter().filter_map(Definition::read).collect();
    let by_name = definitions
        .iter()
        .enumerate()
        .rev()
        .map(|(index, definition)| (definition.name.clone(), index))
        .collect();
    let entries =
        policy.iter().flat_map(|policy| &policy.agents).map(|agent| (agent.name.as_str(), agent)).collect();
    let subject = Subject { input, policy, definitions, by_name, entries };
    let mut sink = Sink { check: "", findings: Vec::new() };
    for check in CHECKS {
        sink.check = check.name;
        (check.run)(&subject, &mut sink);
    }
    sink.findings
        .sort_by_cached_key(|finding| finding.place.as_ref().map(|place| (place.path.clone(), place.span)));
    sink.findings
}

/// The list of checks in `docs/lint.md`.
pub fn reference() -> String {
    let entry = |check: &Check| {
        format!("### `{}`\n\n{} {}\n\n**Remedy:** {}\n", check.name, check.summary, check.why, check.remedy)
    };
    CHECKS.iter().map(entry).collect::<Vec<_>>().join("\n")
}
