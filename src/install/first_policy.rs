//! The policy that `init` writes: short, commented, and fitted to what the survey found.

use std::collections::BTreeSet;

use checkrein_core::docs::pages::DOCS_SET;
use checkrein_core::ids::RepoPath;
use checkrein_core::policy;
use checkrein_core::survey::commands::Toolchain;
use checkrein_core::survey::{habits, is_plain};
use checkrein_core::text::{plain_lines, without_bom};
use checkrein_core::ticket::pull_request::conventional_head;
use checkrein_shell::text::{base_name, listed};

use crate::check::suggest::Suggestion;
use crate::client;
use crate::client::Client;
use crate::install::first_agents;
use crate::install::policy_after;
use crate::install::survey::Survey;
use crate::sys::block;
use crate::sys::edits::FileEdits;
use crate::sys::error::{Error, Result};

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
        "#:schema ./policy.schema.json\n# What coding agents may do here. After a change, run `allowlist lint` and `checkrein sync`.\nversion = 1\n".into(),
        table("[project]", line("stack", &survey.toolchain.stack)),
        commands(&survey.toolchain),
        "\n# No agent may do these, the main thread included.\n[never]\n".into(),
        never(survey, clients),
        "\n# Guards against loss and leaks. Each is on unless you set it to false.\n[protect]\nwork = true\nremote = true\ndata = true\nsecrets = true\n".into(),
        "\n# A person confirms each of these. The keys are those of [never].\n[ask]\n".into(),
        ask(survey),
        rule_tables(rules),
        table("# The rules leave these alone, unless an agent made the change.\n[exempt]", exemptions(survey)),
        attribution(survey),
        table("[knowledge]", line("paths", &Vec::from_iter(adrs))),
        "\n# What each subagent may do. A key that is left out grants nothing, except `read`.".into(),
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
        format!(
            "# From {}.\n",
            checkrein_shell::text::printable(&root.sources.join(", "))
        )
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

fn unattended(toolchain: &Toolchain) -> String {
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
    format!(
        "setup = {}\n{}",
        string(&steps.join(" && ")),
        line(
            "hosts",
            &used.flat_map(|(_, hosts)| hosts.iter()).collect::<Vec<_>>()
        )
    )
}

/// The lists of one table: ours, then what the team has in its clients' own files.
fn boundary(survey: &Survey, table: &str, ours: [Vec<String>; 3]) -> String {
    let mut text = String::new();
    for (key, mut entries) in ["write", "read", "run", "tools"]
        .into_iter()
        .zip(ours.into_iter().chain([Vec::new()]))
    {
        for limit in survey.imported.iter().flat_map(|imported| &imported.limits) {
            if limit.table == table
                && limit.key == key
                && !entries
                    .iter()
                    .any(|entry| entry == limit.entry.trim_start_matches("./"))
            {
                // Our own exceptions, such as `.env.example`, must not lift what the team forbids.
                entries.push(limit.entry.clone());
            }
        }
        text += &line(key, &entries);
    }
    text
}

fn never(survey: &Survey, clients: &[&dyn Client]) -> String {
    let owned = |items: &[&str]| {
        items
            .iter()
            .map(|item| (*item).to_owned())
            .collect::<Vec<_>>()
    };
    let mut write = owned(&["AGENTS.md", ".ai/**"]);
    write.extend(
        clients
            .iter()
            .flat_map(|client| owned(client.facts().instructions)),
    );
    let is_protected = |path: &&String| {
        write.iter().any(|pattern| {
            pattern
                .strip_suffix("**")
                .is_some_and(|folder| path.starts_with(folder))
        })
    };
    let state: Vec<_> = survey
        .ignored_state
        .iter()
        .filter(is_protected)
        .map(|path| format!("!{path}"))
        .collect();
    write.extend(state);
    write.extend(
        sample_folders(survey)
            .iter()
            .map(|folder| format!("!/{folder}/")),
    );
    let mut read = owned(&[".env", ".env*.local", "!.env/", "*.pem"]);
    // One line serves a folder of fixtures. An untracked file there that holds a secret is refused all the same.
    let exception = |path: &RepoPath| match path.split_once('/') {
        Some((top, _)) if survey.plain_dotenv_files.len() > 1 => format!("!/{top}/**/.env"),
        _ => format!("!/{path}"),
    };
    read.extend(BTreeSet::from_iter(
        survey.plain_dotenv_files.iter().map(exception),
    ));
    if survey.project().has("bin/rails") {
        read.extend(owned(&["config/master.key", "config/credentials/*.key"]));
    }
    boundary(
        survey,
        "never",
        [
            write,
            read,
            [
                owned(&["git push --force"]),
                survey.toolchain.publish.clone(),
            ]
            .concat(),
        ],
    )
}

/// The folders of templates and fixtures that hold instruction files. There they are the product, and bind no agent.
fn sample_folders(survey: &Survey) -> BTreeSet<String> {
    let mut pages: Vec<_> = client::ALL
        .iter()
        .filter_map(|client| client.facts().bridge)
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
    let pipelines = [".github/workflows/**", ".gitlab-ci.yml"]
        .into_iter()
        .filter(|path| project.has(path) || project.has_folder(path.trim_end_matches("/**")));
    boundary(
        survey,
        "ask",
        [
            pipelines.map(str::to_owned).collect(),
            Vec::new(),
            Vec::new(),
        ],
    ) + &line("push", survey.reviewed_branch.as_slice())
}

fn rule_tables(rules: &[Suggestion]) -> String {
    if rules.is_empty() {
        return "\n# Files that must move together. For example:\n# [rules.docs]\n# when = [\"src/<domain>/**\"]\n# require = [\"docs/<domain>/*.md\"]\n".into();
    }
    let tables: Vec<_> = rules.iter().map(Suggestion::to_toml).collect();
    format!(
        "\n# Files that must move together. A rule stops a commit only at level = \"block\".\n{}",
        tables.join("\n")
    )
}

/// What docs-writer may write: the living pages and the changelog, and the rest of the folder of documents.
fn documents(survey: &Survey) -> Vec<String> {
    let folder = habits::docs_folder(survey.project()).map(|folder| format!("{folder}/**"));
    [DOCS_SET.to_owned()].into_iter().chain(folder).collect()
}

fn attribution(survey: &Survey) -> String {
    let configs = survey.project().text("package.json")
        + &survey.project().text("pyproject.toml")
        + &survey.project().text(".pre-commit-config.yaml");
    let has_tool = survey.project().files.iter().any(|file| {
        file.contains("commitlint")
            || file.starts_with(".releaserc")
            || file.contains("release-please")
            || file == "cog.toml"
    }) || [
        "commitlint",
        "commitizen",
        "semantic-release",
        "semantic_release",
        "conventional-pre-commit",
    ]
    .iter()
    .any(|tool| configs.contains(tool));
    let is_conventional = |subject: &&String| conventional_head(subject).is_some();
    let is_habit =
        survey.subjects.iter().filter(is_conventional).count() * 2 > survey.subjects.len();
    if has_tool || is_habit {
        "\n# This repository uses Conventional Commits, so an agent's commit is marked by a trailer alone.\n[pipeline]\n\
         attribution = \"trailers\"\ntitle = \"{type}: {title} ({ticket})\"\n"
    } else {
        "\n# An agent's commit is marked by a trailer. Only on a ticket does its subject get a prefix too.\n[pipeline]\n\
         attribution = \"prefix-on-tickets\"\n"
    }
    .into()
}

/// Adds what tickets need at the policy's end.
pub fn add_tickets(plan: &mut FileEdits, survey: &Survey) -> Result<()> {
    let text = &plan.read(policy::PATH)?.unwrap_or_default();
    let tables: toml::Table = without_bom(text).parse().unwrap_or_default();
    let mut more = first_agents::for_tickets(&policy_after(plan)?);
    if !tables.contains_key("run") {
        let heading = "# For `checkrein run`, whose sandbox starts with nothing installed and no network.\n[run]";
        more += &table(heading, unattended(&survey.toolchain));
    }
    if !text.ends_with('\n') {
        more.insert(0, '\n');
    }
    let whole = text.to_owned() + &block::in_line_ends_of(text, &more);
    match without_bom(&whole).parse::<toml::Table>() {
        Ok(_) => plan.set(policy::PATH, Some(whole)),
        Err(_) => Err(Error::new(format!(
            "{} is laid out in a way that checkrein cannot add to",
            policy::PATH
        ))
        .help(
            "give each agent a table of its own, as in [agents.code-reviewer]; nothing was changed",
        )),
    }
}

fn exemptions(survey: &Survey) -> String {
    // A bot that is itself a coding agent gets no exemption.
    let is_agent = |name: &str| {
        let clients = client::ALL.map(|client| client.facts().name);
        clients
            .iter()
            .chain(&["devin", "jules"])
            .any(|agent| name.to_lowercase().contains(agent))
    };
    let mut authors: BTreeSet<_> = survey
        .authors
        .iter()
        .map(String::as_str)
        .filter(|name| (name.ends_with("[bot]") || name.ends_with("-bot")) && !is_agent(name))
        .collect();
    authors.extend(
        survey
            .project()
            .has_any(".github/dependabot.yml .github/dependabot.yaml")
            .then_some("dependabot[bot]"),
    );
    authors.extend(
        survey
            .project()
            .has_any(
                "renovate.json renovate.json5 .renovaterc .renovaterc.json .github/renovate.json \
                 .github/renovate.json5",
            )
            .then_some("renovate[bot]"),
    );
    let is_used = |prefix: &&str| {
        survey
            .branches
            .iter()
            .any(|branch| branch.starts_with(prefix))
            || (*prefix == "changeset-release/" && survey.project().has_folder(".changeset"))
            || (*prefix == "release-please--" && survey.project().has("release-please-config.json"))
    };
    let branches: Vec<_> = [
        "changeset-release/",
        "release-please--",
        "release-plz-",
        "release/",
        "hotfix/",
    ]
    .into_iter()
    .filter(is_used)
    .map(|prefix| format!("{prefix}*"))
    .collect();
    line("authors", &Vec::from_iter(authors)) + &line("branches", &branches)
}

/// A policy that protects AGENTS.md also gets the instructions of the clients that are being added.
pub fn add_clients<'a>(
    plan: &mut FileEdits,
    added: impl Iterator<Item = &'a dyn Client>,
) -> Result<()> {
    if !policy_after(plan)?.never.write.has("AGENTS.md") {
        return Ok(());
    }
    let patterns: Vec<_> = added
        .flat_map(|client| client.facts().instructions)
        .copied()
        .collect();
    protect(plan, &patterns)
}

/// Puts these patterns under `[never] write`. They go near its start, so that the team's exceptions still hold.
pub fn protect(plan: &mut FileEdits, patterns: &[&str]) -> Result<()> {
    let listed = policy_after(plan)?.never.write;
    let more: Vec<_> = patterns
        .iter()
        .filter(|pattern| !listed.has(pattern))
        .collect();
    if more.is_empty() {
        return Ok(());
    }
    let text = plan.read(policy::PATH)?.unwrap_or_default();
    let mut document = editable(&text)?;
    let never = document.entry("never").or_insert(toml_edit::table());
    let write = never
        .as_table_like_mut()
        .ok_or_else(|| unusable(&"[never] is not a table"))?
        .entry("write")
        .or_insert(toml_edit::value(toml_edit::Array::new()));
    if let Some(only) = write.as_str() {
        *write = toml_edit::value(toml_edit::Array::from_iter([only]));
    }
    let list = write
        .as_array_mut()
        .ok_or_else(|| unusable(&"[never] write is not a list"))?;
    let position = list
        .iter()
        .position(|pattern| pattern.as_str() == Some("AGENTS.md"))
        .map_or(0, |at| at + 1);
    for pattern in more.into_iter().rev() {
        list.insert(position, *pattern);
    }
    plan.set(policy::PATH, Some(saved_like(&text, &document)))
}

fn unusable(why: &dyn std::fmt::Display) -> Error {
    Error::new(format!("{} cannot be edited: {why}", policy::PATH))
}

pub fn editable(text: &str) -> Result<toml_edit::DocumentMut> {
    without_bom(text).parse().map_err(|cause| unusable(&cause))
}

/// An edited policy, with the byte-order mark and the line ends of the text that it came from.
pub fn saved_like(text: &str, document: &toml_edit::DocumentMut) -> String {
    let mark = text.strip_suffix(without_bom(text)).unwrap_or_default();
    format!(
        "{mark}{}",
        block::in_line_ends_of(text, &plain_lines(&document.to_string()))
    )
}
