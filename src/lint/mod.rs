//! `allowlist lint`: checks that agents have no more rights than they need, before any of them
//! runs.
//!
//! [`gather`] does the reading, and the checks then work on its [`Input`]. Each check is one file
//! under [`checks`].

pub mod checks;
pub mod gather;

use std::collections::BTreeMap;
use std::ops::Range;

use checkrein_core::diagnostic::{Diagnostic, Place, Severity};
use checkrein_core::guard::location::Machine;
use checkrein_core::ids::{AgentName, RepoPath};
use checkrein_core::policy;
use checkrein_core::policy::shared::COPIES;
use checkrein_core::policy::source::Line;
use checkrein_core::policy::{Agent, Policy, PolicyError};
use checkrein_core::work_tree::WorkTree;

use crate::client::Client;
use crate::client::definition::{AgentFile, Definition};
use crate::lint::checks::CHECKS;

/// One check, with the text that documents it.
pub struct Check {
    /// The name that findings and `docs/lint.md` show.
    pub name: &'static str,
    pub summary: &'static str,
    /// The harm that the check prevents. The docs print it, followed by `remedy`.
    pub why: &'static str,
    pub remedy: &'static str,
    run: fn(&LintContext, &mut Diagnostics),
}

/// All that the checks look at.
#[derive(Default)]
pub struct Input {
    pub files: Vec<AgentFile>,
    pub policy: Option<Result<Policy, PolicyError>>,
    /// Present when a whole project is linted, and not only some agent files.
    pub project: Option<LintedProject>,
    pub base: Option<Base>,
}

pub struct LintedProject {
    pub tree: WorkTree,
    pub machine: Machine,
    /// `None` without git.
    pub paths: Option<Vec<RepoPath>>,
    /// The default client's settings files that exist.
    pub settings: Vec<SettingsFile>,
    /// The clients in which our hooks are registered.
    pub clients: Vec<&'static dyn Client>,
    pub foreign_agents: Vec<ForeignAgent>,
}

pub struct SettingsFile {
    /// The path that messages show.
    pub path: String,
    pub text: String,
}

/// An agent's file in the format of some other client than the default one.
pub struct ForeignAgent {
    pub client: &'static str,
    /// The file's name in lower case, up to its first dot.
    pub name: String,
    pub text: String,
}

/// The project where the branch left its base.
pub struct Base {
    pub policy: Option<Policy>,
    pub files: Vec<AgentFile>,
}

/// What a check is given: the input, with the agents' definitions parsed and indexed by name.
struct LintContext<'a> {
    input: &'a Input,
    policy: Option<&'a Policy>,
    definitions: Vec<Definition<'a>>,
    /// The position in `definitions` of the first one with each name.
    by_name: BTreeMap<AgentName, usize>,
    /// The policy's entries, by agent.
    entries: BTreeMap<&'a str, &'a Agent>,
}

impl<'a> LintContext<'a> {
    fn new(input: &'a Input) -> Self {
        let policy = input.policy.as_ref().and_then(|read| read.as_ref().ok());
        let definitions: Vec<_> = input.files.iter().filter_map(Definition::read).collect();
        let mut by_name = BTreeMap::new();
        for (index, definition) in definitions.iter().enumerate() {
            by_name.entry(definition.name.clone()).or_insert(index);
        }
        let agents = policy.iter().flat_map(|policy| &policy.agents);
        let entries = agents.map(|agent| (agent.name.as_str(), agent)).collect();
        Self {
            input,
            policy,
            definitions,
            by_name,
            entries,
        }
    }
    fn definition(&self, name: &str) -> Option<&Definition<'a>> {
        self.definitions.get(*self.by_name.get(name)?)
    }

    fn own_entry(&self, name: &str) -> Option<&'a Agent> {
        self.entries.get(name).copied()
    }

    /// The entry that binds this agent, its own or a fallback.
    fn entry(&self, name: &str) -> Option<&'a Agent> {
        [name, "*", policy::MAIN]
            .iter()
            .find_map(|name| self.own_entry(name))
    }
}

/// Collects findings, and labels each with the check that is running.
struct Diagnostics {
    check: &'static str,
    findings: Vec<Diagnostic>,
}

impl Diagnostics {
    fn add(&mut self, severity: Severity, place: Place, message: String, help: impl Into<String>) {
        self.findings.push(Diagnostic::new(
            self.check,
            severity,
            message,
            help,
            Some(place),
        ));
    }

    fn error(&mut self, place: Place, message: String, help: impl Into<String>) {
        self.add(Severity::Error, place, message, help);
    }

    fn warn(&mut self, place: Place, message: String, help: impl Into<String>) {
        self.add(Severity::Warning, place, message, help);
    }
}

impl Definition<'_> {
    fn place(&self, span: &Range<usize>) -> Place {
        Place::within(self.path, self.text, span)
    }
}

/// The checks whose findings are dropped when they point into a shared policy.
const ABOUT_THIS_REPOSITORY: [&str; 2] = ["unmatched-pattern", "missing-definition"];

/// The place of a span in the policy, which may lie in the copy of a shared one.
fn in_policy(policy: &Policy, span: &Range<usize>) -> Place {
    // Start from the finding's own line. Counting lines from the top for each finding would take
    // quadratic time.
    let Line {
        path,
        number,
        start,
    } = policy.source.line_at(span.start);
    let rest = policy.source.text.get(start..).unwrap_or_default();
    let mut place = Place::within(
        path,
        rest,
        &(span.start - start..span.end.saturating_sub(start)),
    );
    if let Some(span) = &mut place.span {
        span.line += number - 1;
        span.end_line += number - 1;
    }
    place
}

pub fn lint(input: &Input) -> Vec<Diagnostic> {
    let subject = LintContext::new(input);
    let mut sink = Diagnostics {
        check: "",
        findings: Vec::new(),
    };
    for check in CHECKS {
        sink.check = check.name;
        (check.run)(&subject, &mut sink);
    }
    // A shared policy serves many repositories, so it rightly names files and agents that this one
    // lacks.
    sink.findings.retain(|finding| {
        let is_in_copy = finding
            .place
            .as_ref()
            .is_some_and(|place| COPIES.contains(&place.path.as_str()));
        !is_in_copy || !ABOUT_THIS_REPOSITORY.contains(&finding.check.as_str())
    });
    sink.findings.sort_by_cached_key(|finding| {
        finding
            .place
            .as_ref()
            .map(|place| (place.path.clone(), place.span))
    });
    sink.findings
}
