//! The policy file as checked types.
//!
//! [`raw`] is the file as TOML gives it, and [`load`] checks that and builds a [`Policy`]. Entries
//! keep their offsets in the text, so that every refusal can cite its line.

pub mod coverage;
pub mod error;
pub mod layers;
mod list;
pub mod load;
pub mod loosening;
pub mod pattern;
pub mod raw;
mod raw_list;
pub mod shared;
pub mod source;

use std::ops::Range;
use std::path::Path;

use checkrein_shell::fs;
use checkrein_shell::wildcard::Case;

use crate::client::Clients;
use crate::ids::AgentName;
pub use crate::policy::error::PolicyError;
pub use crate::policy::list::{Commands, List, ListEntry, Names, Patterns, in_project};
use crate::policy::pattern::{Anchor, Captures};
pub use crate::policy::raw::{
    Attribution, Edition, Level, Mode, Per, Reviews, Tracker, Waive, schema,
};
use crate::policy::shared::Pinned;
use crate::policy::source::Source;

crate::text::display_as_serialized!(Level);

/// Where the policy lives, relative to the root of the work tree.
pub const PATH: &str = ".ai/policy.toml";

#[derive(Debug)]
pub struct Policy {
    pub source: Source,
    /// The shared policy that this one extends, then the one which that extends, and so on.
    pub shared: Vec<Pinned>,
    /// The offset of `extends`, if it is set.
    extends_at: usize,
    /// The keys that a policy which extends this one may loosen.
    pub may_loosen: Names,
    /// The known clients. Their files and variables are protected whatever the policy says.
    pub clients: Clients,
    pub mode: Mode,
    pub base: Option<String>,
    pub stack: Names,
    pub guests: Guests,
    pub commands: ProjectCommands,
    pub packages: Vec<Package>,
    pub never: Boundary,
    pub ask: Boundary,
    pub protect: Protect,
    pub rules: Vec<Rule>,
    pub docs: Docs,
    pub exempt_authors: Names,
    pub exempt_branches: Names,
    pub tests: Vec<Tests>,
    pub agents: Vec<Agent>,
    pub pipeline: Pipeline,
    pub run: RunSettings,
    pub tracker: Tracker,
    pub knowledge: Patterns,
    pub wrappers: Names,
    pub examples: Vec<Examples>,
}

#[derive(Debug)]
pub struct ProjectCommands {
    pub setup: Names,
    pub build: Names,
    pub lint: Names,
    pub test: Names,
}

/// What happens when somebody opens the project without checkrein installed.
#[derive(Debug, Default)]
pub struct Guests {
    pub install: Option<String>,
    pub are_refused: bool,
}

#[derive(Debug)]
pub struct Package {
    /// Its folder from the root, with no slash at either end.
    pub path: String,
    pub span: Range<usize>,
    pub lint: Names,
    pub test: Names,
    pub needs: Patterns,
}

/// The team's corrections to which pages are living.
#[derive(Debug)]
pub struct Docs {
    pub living: Patterns,
    pub past: Patterns,
}

/// What a rule checks. `Together` is the kind of a team's own rules, and each other kind is one
/// built-in rule. A built-in rule looks at every changed file, or at those of `when` if that names
/// any.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuleKind {
    /// A change to `when` needs a change to `require`.
    Together,
    StaleDocs,
    TestsRun,
    WeakenedTests,
    Secrets,
    Leftovers,
    Lockfile,
}

pub const STALE_DOCS: &str = "stale-docs";

/// Every policy has these rules, at this level unless it gives another.
pub const BUILT_IN_RULES: [(&str, RuleKind, Level); 6] = [
    (STALE_DOCS, RuleKind::StaleDocs, Level::Warn),
    ("tests-run", RuleKind::TestsRun, Level::Remind),
    ("weakened-tests", RuleKind::WeakenedTests, Level::Warn),
    ("secrets", RuleKind::Secrets, Level::Block),
    ("leftovers", RuleKind::Leftovers, Level::BlockAgents),
    ("lockfile", RuleKind::Lockfile, Level::Warn),
];

/// The table `[never]` or `[ask]`.
#[derive(Debug)]
pub struct Boundary {
    pub write: Patterns,
    pub read: Patterns,
    pub run: Commands,
    pub tools: Names,
    /// The names of branches.
    pub push: Names,
    /// The team's own advice, by the offset of the entry that carries it.
    pub messages: std::collections::BTreeMap<usize, String>,
}

#[derive(Debug)]
pub struct Protect {
    pub work: Switch,
    pub remote: Switch,
    pub data: Switch,
    pub secrets: Switch,
}

/// One key of `[protect]`.
#[derive(Debug)]
pub struct Switch {
    pub key: &'static str,
    /// What it guards against, worded to follow "agents may".
    pub action: &'static str,
    pub is_on: bool,
    /// Its offset in the file, if the file sets it.
    pub at: Option<usize>,
}

impl Protect {
    pub fn all(&self) -> [&Switch; 4] {
        [&self.work, &self.remote, &self.data, &self.secrets]
    }
}

#[derive(Debug)]
pub struct Rule {
    pub name: String,
    pub kind: RuleKind,
    /// It is empty for a built-in rule that the policy does not mention.
    pub span: Range<usize>,
    pub when: Patterns,
    pub with: Patterns,
    pub require: Patterns,
    pub per: Per,
    pub level: Level,
    pub waive: Waive,
    pub message: Option<String>,
    /// Whether `tests-run` gives the person a line as a turn ends.
    pub tells_user: bool,
}

impl Rule {
    /// Whether a change to this file can set the rule off.
    pub fn applies_to(&self, path: &str) -> bool {
        self.when.is_empty() || self.when.covers(path)
    }
}

#[derive(Debug)]
pub struct Tests {
    pub files: Patterns,
    pub run: String,
}

#[derive(Debug)]
pub struct Pipeline {
    /// The offset of `required = true`. `None` if agents may work without a ticket.
    pub required: Option<usize>,
    pub signers: Names,
    /// GitHub logins.
    pub approvers: Names,
    /// Where new tickets are kept, with no slash at either end.
    pub folder: String,
    pub branch: String,
    pub reviewers: Vec<AgentName>,
    pub plan_reviewers: Vec<AgentName>,
    pub test_reviewers: Vec<AgentName>,
    /// `None` for the usual kinds of file.
    pub ui: Option<Patterns>,
    pub reviews: Reviews,
    pub timeout: std::time::Duration,
    pub plan_lines: usize,
    pub tools: Names,
    pub attribution: Attribution,
    pub title: String,
    pub draft: bool,
}

#[derive(Debug)]
pub struct RunSettings {
    /// `None` for the default client.
    pub agent: Option<String>,
    pub sandbox: Vec<String>,
    pub setup: Option<String>,
    pub hosts: Names,
    pub env: Names,
    pub test_env: Names,
    pub read: Names,
    pub timeout: std::time::Duration,
}

/// An agent's allowlist. A grant of `None` is unlimited.
#[derive(Debug)]
pub struct Agent {
    pub name: AgentName,
    /// The name as the policy has it.
    pub spelling: String,
    pub span: Range<usize>,
    pub tools: Option<Names>,
    pub read: Option<Patterns>,
    pub write: Option<Patterns>,
    pub run: Option<Commands>,
    pub spawn: Option<Names>,
    pub retries: Option<u32>,
}

impl Agent {
    /// What an agent with no entry may do.
    fn unlimited() -> Self {
        Self {
            name: AgentName::default(),
            spelling: String::new(),
            span: 0..0,
            tools: None,
            read: None,
            write: None,
            run: None,
            spawn: None,
            retries: None,
        }
    }
}

#[derive(Debug)]
pub struct Examples {
    pub agent: String,
    pub allow: Names,
    pub ask: Names,
    pub deny: Names,
}

/// The name of the agent that the user talks to.
pub const MAIN: &str = "main";

impl Policy {
    pub fn agent(&self, name: &str) -> Option<&Agent> {
        let name = AgentName::new(name);
        self.agents.iter().find(|agent| agent.name == name)
    }

    /// The entry that binds an agent, or the main thread for [`MAIN`]. An agent with no entry of
    /// its own gets that of `"*"`, or else the main thread's.
    pub fn entry_for(&self, name: &str) -> Option<&Agent> {
        let key = AgentName::new(name);
        let own = self.agent(&key);
        if own.is_some() || key == MAIN {
            return own;
        }
        self.agent("*").or_else(|| self.agent(MAIN))
    }

    /// Whether `[never] read` covers this file of the project.
    pub fn is_secret(&self, path: &str) -> bool {
        self.never.read.find(path, Case::Ignored).is_some()
    }

    /// Whether `[never] read` covers any file, given by its absolute path.
    pub fn is_secret_file(&self, root: &Path, home: Option<&Path>, file: &Path) -> bool {
        let matches = |glob: &pattern::Glob| {
            let base = match glob.anchor {
                Anchor::Anywhere if file.starts_with(root) => Some(root),
                Anchor::Anywhere | Anchor::FileSystem => file.ancestors().last(),
                Anchor::Project => Some(root),
                Anchor::Home => home,
            };
            let path = base.and_then(|base| fs::below(base, file));
            path.is_some_and(|path| glob.matches_file(&path, Case::Ignored, &mut Captures::new()))
        };
        self.never.read.last_match(matches).is_some()
    }

    /// How often an agent may try again on a ticket.
    pub fn retries(&self, agent: &str) -> u32 {
        self.entry_for(agent)
            .and_then(|entry| entry.retries)
            .unwrap_or(if agent == MAIN { 3 } else { 2 })
    }

    pub fn rule(&self, name: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.name == name)
    }

    /// The rules at this level or a stricter one.
    pub fn rules_from(&self, least: Level) -> Vec<&Rule> {
        self.rules
            .iter()
            .filter(|rule| rule.level >= least)
            .collect()
    }

    /// The rules about files that move together.
    pub fn together_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules
            .iter()
            .filter(|rule| rule.kind == RuleKind::Together)
    }

    /// The built-in rule of this kind. `None` if the team has a rule of its own under that name.
    pub fn built_in(&self, kind: RuleKind) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.kind == kind)
    }

    /// Where a rule is written, such as `.ai/policy.toml:12`, or else "built in".
    pub fn place_of(&self, rule: &Rule) -> String {
        if rule.span.is_empty() {
            "built in".into()
        } else {
            self.place(rule.span.start)
        }
    }

    /// How the log names a rule.
    pub fn citation_of(&self, rule: &Rule) -> String {
        format!("[rules.{}] ({})", rule.name, self.place_of(rule))
    }

    /// The file and line of an offset in the policy, such as `.ai/policy.toml:12`.
    pub fn place(&self, offset: usize) -> String {
        let line = self.source.line_at(offset);
        format!("{}:{}", line.path, line.number)
    }
}
