//! The policy as TOML holds it. The doc comments here become the JSON Schema's descriptions, and
//! the keys in `docs/policy.md`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;

/// The rules that checkrein enforces in agents' hooks, at commit and in CI.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "checkrein policy")]
pub struct Policy {
    /// The version of this format, which is 1.
    #[schemars(with = "u32", range(min = 1, max = 1))]
    pub version: Spanned<u32>,
    /// The oldest checkrein that may read this policy, such as "0.1.0".
    #[schemars(with = "Option<String>")]
    pub min_version: Option<Spanned<String>>,
    /// A shared policy, which this one may add to and tighten: a git address, or a table with
    /// `git`, `path` and `ref`.
    #[schemars(with = "Option<Extends>")]
    pub extends: Option<Spanned<Extends>>,
    /// In a shared policy: the keys that a repository may loosen, such as `exempt` or `rules.changelog`.
    #[serde(default)]
    pub may_loosen: List,
    /// With `observe`, calls that your own lists or `[protect]` would stop are only logged, no
    /// secret is masked, and rules only warn. The built-in protections still apply.
    #[serde(default)]
    pub mode: Mode,
    /// The branch that work is merged into. By default the remote's HEAD, else main, master or
    /// trunk.
    pub base: Option<String>,
    /// Facts about the project.
    #[serde(default)]
    pub project: Project,
    /// The project's commands, run from its root.
    #[serde(default)]
    pub commands: ProjectCommands,
    /// Parts of the project with commands of their own. `checkrein verify` runs those that a change affects.
    #[serde(default)]
    pub packages: Vec<Package>,
    /// What no agent may do, including the one that you talk to.
    #[serde(default)]
    pub never: Boundary,
    /// What a person confirms each time.
    #[serde(default)]
    pub ask: Boundary,
    /// Guards against loss and leaks. Each is on unless it is set to `false`.
    #[serde(default)]
    pub protect: Protect,
    /// Files that must change together, by rule name. A built-in rule takes no `require`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Rule>")]
    pub rules: BTreeMap<Spanned<String>, Rule>,
    /// Which pages say how the project is now, where their paths suggest otherwise.
    #[serde(default)]
    pub docs: Docs,
    /// Changes that the rules leave alone, unless an agent made them. The rule `secrets` always
    /// applies.
    #[serde(default)]
    pub exempt: Exempt,
    /// How to run one test file. The first match wins; without one, the runner is detected.
    #[serde(default)]
    pub tests: Vec<Tests>,
    /// What each agent may do, by name. `main` is the agent that you talk to, and `*` any agent
    /// with no entry. A key that is left out grants nothing, except in `main`, where it grants
    /// everything.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Agent>")]
    pub agents: BTreeMap<Spanned<String>, Agent>,
    /// The path from a ticket to a pull request.
    #[serde(default)]
    pub pipeline: Pipeline,
    /// Where tickets come from.
    #[serde(default)]
    pub tracker: Tracker,
    /// Where the repository keeps what it knows.
    #[serde(default)]
    pub knowledge: Knowledge,
    /// How `checkrein run` carries a plan out.
    #[serde(default)]
    pub run: Run,
    /// How shell commands are read.
    #[serde(default)]
    pub shell: Shell,
    /// Calls and the verdicts that they must get. `allowlist lint` checks them.
    #[serde(default)]
    pub examples: Vec<Examples>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    Observe,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Project {
    /// Languages and main tools, for AGENTS.md.
    pub stack: List,
    /// The command that installs checkrein. Whoever lacks it is shown this.
    pub install: Option<String>,
    /// What happens to an agent in a clone where checkrein was never set up. With `notice`, the
    /// default, it is told once and can work. With `refuse`, every tool call is refused.
    pub absent: Absent,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Absent {
    /// It is told once, and can work.
    #[default]
    Notice,
    /// Every tool call is refused.
    Refuse,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ProjectCommands {
    /// Installs the dependencies in a fresh copy of the base branch, before its tests run.
    pub setup: List,
    /// Builds the project.
    pub build: List,
    /// Checks style and types.
    pub lint: List,
    /// Runs all tests. `{report}` stands for a file in which it writes its results.
    pub test: List,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Package {
    /// The package's folder. Its commands run there.
    #[schemars(with = "String")]
    pub path: Spanned<String>,
    /// Checks its style and types.
    #[serde(default)]
    pub lint: List,
    /// Runs its tests.
    #[serde(default)]
    pub test: List,
    /// Patterns of other paths whose change affects it.
    #[serde(default)]
    pub needs: List,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Boundary {
    /// Patterns of files to write.
    pub write: Entries,
    /// Patterns of files to read.
    pub read: Entries,
    /// Commands: a program, its leading subcommands, and flags wherever they stand.
    pub run: Entries,
    /// Tool names. `*` stands for any text.
    pub tools: Entries,
    /// Branches to push to. `*` stands for any text.
    pub push: Entries,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Protect {
    /// Ask before a command discards or commits work that the conversation did not make.
    #[schemars(with = "Option<bool>")]
    pub work: Option<Spanned<bool>>,
    /// Ask before unmerged remote branches, repositories or releases are deleted, or a review is
    /// bypassed.
    #[schemars(with = "Option<bool>")]
    pub remote: Option<Spanned<bool>>,
    /// Ask before a database, infrastructure, a volume or a disk is destroyed.
    #[schemars(with = "Option<bool>")]
    pub data: Option<Spanned<bool>>,
    /// Refuse reads of the user's credentials and commands that print a token, and mask secrets in
    /// tools' output.
    #[schemars(with = "Option<bool>")]
    pub secrets: Option<Spanned<bool>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Patterns of the files whose change makes the rule apply. Required, except in a built-in
    /// rule.
    pub when: Option<List>,
    /// The rule applies only if one of these changed too.
    #[serde(default)]
    pub with: List,
    /// One of these must change too. Required, except in a built-in rule.
    pub require: Option<List>,
    /// With `branch`, an earlier change on the branch also meets the rule.
    #[serde(default)]
    pub per: Per,
    /// What a broken rule stops. A rule of your own blocks by default, and each built-in rule has
    /// its own default.
    pub level: Option<Level>,
    /// Who may waive the rule. With `person`, an agent must ask.
    #[serde(default)]
    pub waive: Waive,
    /// Shown with the reminder.
    pub message: Option<String>,
    /// For `tests-run` only. With `false`, you get no line about the tests as a turn ends.
    pub tell_user: Option<bool>,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Per {
    Branch,
    #[default]
    Commit,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Remind,
    Warn,
    BlockAgents,
    #[default]
    Block,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Waive {
    Anyone,
    #[default]
    Person,
    No,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Docs {
    /// Patterns of pages that must stay true. These win over `past`.
    pub living: List,
    /// Patterns of pages that record the past, and may name what is gone.
    pub past: List,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Exempt {
    /// Commit authors, by name or address. `*` stands for any text.
    pub authors: List,
    /// Branch names. `*` stands for any text.
    pub branches: List,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tests {
    /// Patterns of test files.
    pub files: List,
    /// The command, run from the project's root. `{file}` is the quoted path.
    pub run: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    /// The tools that it may call. `*` stands for any text.
    pub tools: Option<List>,
    /// Patterns of the files that it may read. Without this key: all.
    pub read: Option<List>,
    /// Patterns of the files that it may write. `@docs` is the living pages and the changelog, but
    /// not agents' instructions.
    pub write: Option<List>,
    /// The commands that it may run. `@inspect` is the set for looking around, `@commands` the project's lint
    /// and tests, and `*` any command.
    pub run: Option<List>,
    /// The agents that it may start.
    pub spawn: Option<List>,
    /// How often it may try again on a ticket before a person is asked. By default 3 for `main`,
    /// and 2 for others.
    pub retries: Option<u32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Shell {
    /// Commands that only start another, such as `doppler run --`. They are judged by what they
    /// start.
    pub wrappers: List,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Examples {
    /// Who makes the calls. By default, `main`.
    pub agent: Option<String>,
    /// Commands, or calls such as `Write(docs/a.md)`, that must pass.
    pub allow: List,
    /// Those that must ask a person.
    pub ask: List,
    /// Those that must be refused.
    pub deny: List,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Pipeline {
    /// With `true`, agents may change files only while they work on a ticket.
    #[schemars(with = "Option<bool>")]
    pub required: Option<Spanned<bool>>,
    /// The keys of those who may approve, as lines of OpenSSH's allowed_signers. With any,
    /// approvals must be signed.
    pub signers: List,
    /// GitHub logins. With any, the spec and the plan are approved by a comment of one of them on the pull request.
    pub approvers: List,
    /// Where new tickets keep their documents and records. By default `specs`, where tickets are
    /// always looked for too.
    #[schemars(with = "Option<String>")]
    pub folder: Option<Spanned<String>>,
    /// A ticket's branch, from `{ticket}`, which it must hold, `{type}` (`fix` or `feat`) and
    /// `{slug}` (the title's first words). By default `{ticket}`.
    #[schemars(with = "Option<String>")]
    pub branch: Option<Spanned<String>>,
    /// The agents that must review the code. By default code-reviewer and security-auditor.
    pub reviewers: Option<List>,
    /// Those that must review the plan. By default plan-reviewer.
    pub plan_reviewers: Option<List>,
    /// Those that must review the tests. By default test-reviewer.
    pub test_reviewers: Option<List>,
    /// Patterns of the files whose change also needs ui-reviewer. By default components, HTML and
    /// styles.
    pub ui: Option<List>,
    /// `inline` lets an agent file a review in a reviewer's name. The record says so.
    pub reviews: Reviews,
    /// Seconds that each command of `checkrein verify` may take. By default 900.
    pub timeout: Option<u32>,
    /// The most lines of text in a plan. By default 60, and half of that on a light ticket.
    pub plan_lines: Option<u32>,
    /// MCP tools that need not ask before the plan is approved.
    pub tools: List,
    /// How an agent's commit is marked. Each choice adds trailers, and `prefix` also puts `[AGENT:
    /// model]` before the subject.
    pub attribution: Attribution,
    /// A pull request's title, from `{ticket}`, `{title}` and `{type}`. By default `{ticket}:
    /// {title}`.
    pub title: Option<String>,
    /// With `true`, pull requests open as drafts.
    pub draft: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reviews {
    #[default]
    Separate,
    Inline,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Attribution {
    #[default]
    Prefix,
    PrefixOnTickets,
    Trailers,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Tracker {
    /// The address of the Jira site.
    pub jira: Option<String>,
    /// Which Jira it is.
    pub edition: Edition,
    /// Where requests go, if not to the site. Scoped tokens need `https://api.atlassian.com/ex/jira/CLOUD_ID`.
    pub api: Option<String>,
    /// The id of the field that holds acceptance criteria, such as `customfield_10035`.
    pub acceptance: Option<String>,
    /// The GitHub repository, as `owner/name`. By default `gh` finds it from the remotes.
    pub github: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Edition {
    #[default]
    Cloud,
    DataCenter,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Knowledge {
    /// Folders or patterns of notes, beside the usual places.
    pub paths: List,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Run {
    /// The headless agent, as a line of shell. It gets its prompt on standard input.
    pub agent: Option<String>,
    /// The command that confines the words after it, or `microvm`. By default `srt --settings
    /// {settings} --`.
    #[schemars(with = "Option<String>")]
    pub sandbox: Option<Spanned<String>>,
    /// Installs the dependencies in each work tree, inside the sandbox. Without it, the checkout's
    /// are lent read-only.
    pub setup: Option<String>,
    /// Hosts that may be reached, beside the model's.
    pub hosts: List,
    /// Variables that the agent gets, beside the model's.
    pub env: List,
    /// Variables that `setup` and the tests get too: a name to pass on, or `NAME=value`.
    pub test_env: List,
    /// Folders that stay readable, such as a toolchain under `~/`.
    pub read: List,
    /// Seconds that one attempt may take. By default 1800.
    pub timeout: Option<u32>,
}

/// The JSON Schema of the policy file, in the draft that TOML editors read.
pub fn schema() -> String {
    let schema = schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<Policy>();
    format!("{:#}\n", schema.as_value())
}

pub use crate::policy::raw_list::{Entries, Extends, List};
