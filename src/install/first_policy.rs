//! Writes the policy that `init` starts a repository with: short, commented, and fitted to what the
//! survey found.

use std::collections::BTreeSet;

use checkrein_core::docs::pages::DOCS_SET;
use checkrein_core::ids::RepoPath;
use checkrein_core::survey::commands::Toolchain;
use checkrein_core::survey::{habits, is_plain};
use checkrein_core::ticket::pull_request::conventional_head;
use checkrein_shell::text::{base_name, listed, printable};

use crate::check::suggest::Suggestion;
use crate::client;
use crate::client::Client;
use crate::install::first_agents;
use crate::install::survey::Survey;

const HEADER: &str = "\
#:schema ./policy.schema.json
# What coding agents may do here. After a change, run `allowlist lint` and `checkrein sync`.
version = 1
";

const PROTECT: &str = "
# Guards against loss and leaks. Each is on unless you set it to false.
[protect]
work = true
remote = true
data = true
secrets = true
";

const EXAMPLE_RULE: &str = r#"
# Files that must move together. For example:
# [rules.docs]
# when = ["src/<domain>/**"]
# require = ["docs/<domain>/*.md"]
"#;

const CONVENTIONAL_PIPELINE: &str = r#"
# This repository uses Conventional Commits, so an agent's commit is marked by a trailer alone.
[pipeline]
attribution = "trailers"
title = "{type}: {title} ({ticket})"
"#;

const USUAL_PIPELINE: &str = r#"
# An agent's commit is marked by a trailer. Only on a ticket does its subject get a prefix too.
[pipeline]
attribution = "prefix-on-tickets"
"#;

pub(super) fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// `key = [...]`, or nothing for an empty list.
pub(super) fn line<T: AsRef<str>>(key: &str, items: &[T]) -> String {
    let items: Vec<_> = items.iter().map(|item| string(item.as_ref())).collect();
    if items.is_empty() {
        String::new()
    } else {
        format!("{key} = [{}]\n", items.join(", "))
    }
}

fn table(heading: &str, body: String) -> String {
    if body.is_empty() {
        body
    } else {
        format!("\n{heading}\n{body}")
    }
}

/// A policy that holds only who is exempt, which a replay needs before the rest is written.
pub fn exempting(survey: &Survey) -> String {
    format!("version = 1\n[exempt]\n{}", exemptions(survey))
}

pub fn write(survey: &Survey, rules: &[Suggestion], clients: &[&dyn Client]) -> String {
    let adrs = survey
        .adr_folder
        .iter()
        .filter(|folder| is_plain(folder))
        .map(|folder| format!("/{folder}/"));
    [
        HEADER.into(),
        table("[project]", line("stack", &survey.toolchain.stack)),
        commands(&survey.toolchain),
        "\n# No agent may do these, the main thread included.\n[never]\n".into(),
        never(survey, clients),
        PROTECT.into(),
        "\n# A person confirms each of these. The keys are those of [never].\n[ask]\n".into(),
        ask(survey),
        rule_tables(rules),
        table(
            "# The rules leave these alone, unless an agent made the change.\n[exempt]",
            exemptions(survey),
        ),
        if uses_conventional_commits(survey) {
            CONVENTIONAL_PIPELINE
        } else {
            USUAL_PIPELINE
        }
        .into(),
        table("[knowledge]", line("paths", &Vec::from_iter(adrs))),
        "\n# What each subagent may do. A key that is left out grants nothing, except `read`."
            .into(),
        first_agents::entries(survey, &documents(survey), clients),
    ]
    .concat()
}

fn commands(toolchain: &Toolchain) -> String {
    let Toolchain {
        setup, build, root, ..
    } = toolchain;
    let mut body = [
        line("setup", setup),
        line("build", build),
        line("lint", &root.lint),
        line("test", &root.test),
    ]
    .concat();
    if !toolchain.has_tests() {
        body +=
            "# No test command was found. Tickets need one, such as: test = [\"./run-tests\"]\n";
    }
    let sources = if root.sources.is_empty() {
        String::new()
    } else {
        format!("# From {}.\n", printable(&root.sources.join(", ")))
    };
    let mut text = table(&format!("{sources}[commands]"), body);
    for package in &toolchain.packages {
        let body = [
            format!("path = {}\n", string(&package.folder)),
            line("lint", &package.lint),
            line("test", &package.test),
            line("needs", &package.needs),
        ];
        text += &table("[[packages]]", body.concat());
    }
    text
}

/// The table that lets `checkrein run` install the project's dependencies.
pub fn run_table(toolchain: &Toolchain) -> String {
    const REGISTRIES: [(&str, &[&str]); 4] = [
        (
            "JavaScript TypeScript",
            &["registry.npmjs.org", "registry.yarnpkg.com"],
        ),
        ("Python", &["pypi.org", "files.pythonhosted.org"]),
        ("Ruby", &["rubygems.org", "index.rubygems.org"]),
        ("PHP", &["repo.packagist.org"]),
    ];
    if toolchain.setup.is_empty() {
        return String::new();
    }
    let used = REGISTRIES
        .iter()
        .filter(|(stacks, _)| toolchain.stack.iter().any(|stack| listed(stacks, stack)));
    let steps: Vec<_> = toolchain
        .setup
        .iter()
        .map(|step| {
            if step.starts_with("cd ") {
                format!("({step})")
            } else {
                step.clone()
            }
        })
        .collect();
    let hosts: Vec<_> = used.flat_map(|(_, hosts)| hosts.iter()).collect();
    table(
        "# For `checkrein run`, whose sandbox starts with nothing installed and no network.\n[run]",
        format!("setup = {}\n", string(&steps.join(" && "))) + &line("hosts", &hosts),
    )
}

/// One list of `[never]` or `[ask]`: our entries, then those that the team has in its clients' own
/// files. The team's come last, so that our exceptions cannot lift what they forbid.
fn boundary(survey: &Survey, table: &str, key: &str, mut entries: Vec<String>) -> String {
    for entry in survey.limits(table, key) {
        if !entries
            .iter()
            .any(|ours| ours == entry.trim_start_matches("./"))
        {
            entries.push(entry.to_owned());
        }
    }
    line(key, &entries)
}

fn owned(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| (*item).to_owned()).collect()
}

fn never(survey: &Survey, clients: &[&dyn Client]) -> String {
    let run = [
        owned(&["git push --force"]),
        survey.toolchain.publish.clone(),
    ]
    .concat();
    [
        boundary(survey, "never", "write", never_written(survey, clients)),
        boundary(survey, "never", "read", never_read(survey)),
        boundary(survey, "never", "run", run),
        boundary(survey, "never", "tools", Vec::new()),
    ]
    .concat()
}

fn never_written(survey: &Survey, clients: &[&dyn Client]) -> Vec<String> {
    let mut patterns = owned(&["AGENTS.md", ".ai/**"]);
    for client in clients {
        patterns.extend(owned(client.facts().instructions));
    }
    let mut exceptions = Vec::new();
    for path in &survey.ignored_state {
        let mut folders = patterns
            .iter()
            .filter_map(|pattern| pattern.strip_suffix("**"));
        if folders.any(|folder| path.starts_with(folder)) {
            exceptions.push(format!("!{path}"));
        }
    }
    for folder in sample_folders(survey) {
        exceptions.push(format!("!/{folder}/"));
    }
    [patterns, exceptions].concat()
}

fn never_read(survey: &Survey) -> Vec<String> {
    let mut patterns = owned(&[".env", ".env*.local", "!.env/", "*.pem"]);
    // One line serves a folder of fixtures. An untracked file there that holds a secret is refused
    // all the same.
    let exception = |path: &RepoPath| match path.split_once('/') {
        Some((top, _)) if survey.plain_dotenv_files.len() > 1 => format!("!/{top}/**/.env"),
        _ => format!("!/{path}"),
    };
    let exceptions: BTreeSet<_> = survey.plain_dotenv_files.iter().map(exception).collect();
    patterns.extend(exceptions);
    if survey.project().has("bin/rails") {
        patterns.extend(owned(&["config/master.key", "config/credentials/*.key"]));
    }
    patterns
}

/// The folders of templates and fixtures that hold instruction files. There they are the product,
/// and bind no agent.
fn sample_folders(survey: &Survey) -> BTreeSet<String> {
    let mut pages: Vec<_> = client::ALL
        .iter()
        .filter_map(|client| client.facts().own_instructions_file)
        .collect();
    pages.push("AGENTS.md");
    let sample = |path: &RepoPath| {
        let names: Vec<_> = path.split('/').collect();
        let last = names.iter().position(|name| {
            listed(
                "template templates scaffold starters examples fixtures __fixtures__ testdata",
                name,
            )
        })?;
        Some(names.get(..=last)?.join("/"))
            .filter(|folder| !folder.starts_with('.') && is_plain(folder))
    };
    survey
        .project()
        .files
        .iter()
        .filter(|path| pages.contains(&base_name(path)))
        .filter_map(sample)
        .collect()
}

fn ask(survey: &Survey) -> String {
    let project = survey.project();
    let mut pipelines = owned(&[".github/workflows/**", ".gitlab-ci.yml"]);
    pipelines.retain(|path| project.has(path) || project.has_folder(path.trim_end_matches("/**")));
    let mut text = boundary(survey, "ask", "write", pipelines);
    for key in ["read", "run", "tools"] {
        text += &boundary(survey, "ask", key, Vec::new());
    }
    text + &line("push", survey.reviewed_branch.as_slice())
}

fn rule_tables(rules: &[Suggestion]) -> String {
    if rules.is_empty() {
        return EXAMPLE_RULE.into();
    }
    let tables: Vec<_> = rules.iter().map(Suggestion::to_toml).collect();
    format!(
        "\n# Files that must move together. A rule stops a commit only at level = \"block\".\n{}",
        tables.join("\n")
    )
}

/// What docs-writer may write: the living pages and the changelog, and the rest of the folder of
/// documents.
fn documents(survey: &Survey) -> Vec<String> {
    let folder = habits::docs_folder(survey.project()).map(|folder| format!("{folder}/**"));
    [DOCS_SET.to_owned()].into_iter().chain(folder).collect()
}

fn uses_conventional_commits(survey: &Survey) -> bool {
    const TOOLS: [&str; 5] = [
        "commitlint",
        "commitizen",
        "semantic-release",
        "semantic_release",
        "conventional-pre-commit",
    ];
    let project = survey.project();
    let configs = ["package.json", "pyproject.toml", ".pre-commit-config.yaml"]
        .map(|path| project.text(path))
        .concat();
    let is_tools_file = |file: &RepoPath| {
        file.contains("commitlint")
            || file.starts_with(".releaserc")
            || file.contains("release-please")
            || file == "cog.toml"
    };
    let conventional = survey
        .subjects
        .iter()
        .filter(|subject| conventional_head(subject).is_some());
    project.files.iter().any(is_tools_file)
        || TOOLS.iter().any(|tool| configs.contains(tool))
        || conventional.count() * 2 > survey.subjects.len()
}

fn exemptions(survey: &Survey) -> String {
    line("authors", &exempt_authors(survey)) + &line("branches", &exempt_branches(survey))
}

/// The bots that commit here, or are configured to.
fn exempt_authors(survey: &Survey) -> Vec<&str> {
    const RENOVATE_FILES: &str = "renovate.json renovate.json5 .renovaterc .renovaterc.json \
                                  .github/renovate.json .github/renovate.json5";
    // A bot that is itself a coding agent gets no exemption.
    let is_agent = |name: &str| {
        let clients = client::ALL.map(|client| client.facts().name);
        clients
            .iter()
            .chain(&["devin", "jules"])
            .any(|agent| name.to_lowercase().contains(agent))
    };
    let mut authors: BTreeSet<_> = survey.authors.iter().map(String::as_str).collect();
    authors.retain(|name| (name.ends_with("[bot]") || name.ends_with("-bot")) && !is_agent(name));
    let project = survey.project();
    if project.has_any(".github/dependabot.yml .github/dependabot.yaml") {
        authors.insert("dependabot[bot]");
    }
    if project.has_any(RENOVATE_FILES) {
        authors.insert("renovate[bot]");
    }
    Vec::from_iter(authors)
}

/// Patterns of the branches for releases that exist here, or that a configured tool will make.
fn exempt_branches(survey: &Survey) -> Vec<String> {
    let project = survey.project();
    let mut patterns = Vec::new();
    for (prefix, is_configured) in [
        ("changeset-release/", project.has_folder(".changeset")),
        (
            "release-please--",
            project.has("release-please-config.json"),
        ),
        ("release-plz-", false),
        ("release/", false),
        ("hotfix/", false),
    ] {
        if is_configured || survey.branches.iter().any(|name| name.starts_with(prefix)) {
            patterns.push(format!("{prefix}*"));
        }
    }
    patterns
}
