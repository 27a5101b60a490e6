//! The policy that `init` writes: short, commented, and fitted to what the survey found.

use std::collections::BTreeSet;

use checkrein_core::policy::MAIN;
use checkrein_core::policy::pattern::Pattern;
use checkrein_core::text::{plain_lines, without_bom};
use checkrein_core::{policy, tools};
use checkrein_shell::text::{base_name, listed};

use crate::client;
use crate::client::Client;
use crate::client::definition::Definition;
use crate::install::survey::Survey;
use crate::sys::block;
use crate::sys::error::{Error, Result};

/// Tests beside the code set no rule off.
const TEST_PATTERNS: [(&str, &str); 6] = [
    ("!*.test.*", ".test."),
    ("!*.spec.*", ".spec."),
    ("!__tests__/", "/__tests__/"),
    ("!*_test.go", "_test.go"),
    ("!test_*.py", "/test_"),
    ("!tests/", "/tests/"),
];

fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// `key = [...]`, or nothing for an empty list.
fn line<T: AsRef<str>>(key: &str, items: &[T]) -> String {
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

/// A name from the repository that a pattern can hold as it is.
fn is_plain(name: &&str) -> bool {
    !name.contains(['*', '?', '{', '<', '!']) && Pattern::parse(name).is_ok()
}

pub fn write(survey: &Survey, clients: &[&dyn Client]) -> String {
    let toolchain = survey.toolchain();
    let barred: Vec<_> = ["git push --force".to_owned()]
        .into_iter()
        .chain(toolchain.publish)
        .collect();
    let pipelines: Vec<_> = [".github/workflows/**", ".gitlab-ci.yml"]
        .into_iter()
        .filter(|path| survey.has(path) || survey.has_folder(path.trim_end_matches("/**")))
        .collect();
    let docs = docs_rule(survey);
    let changelog = changelog_rule(survey);
    let mut documents: Vec<String> = docs_folder(survey)
        .map(|folder| format!("{folder}/**"))
        .into_iter()
        .collect();
    if documents.is_empty() {
        documents.push("docs/".into());
    }
    documents.extend(["README.md".into(), "CHANGELOG.md".into()]);
    documents.extend(
        changelog
            .iter()
            .flat_map(|rule| &rule.require)
            .filter(|path| !path.contains('<') && *path != "/CHANGELOG.md")
            .cloned(),
    );
    let rules = match (&docs, &changelog) {
        (None, None) => "\n# Files that must move together. For example:\n# [rules.docs]\n# when \
                         = [\"src/<domain>/**\"]\n# require = [\"docs/<domain>/*.md\"]\n"
            .into(),
        _ => "\n# Files that must move together. These rules are guesses, so they only warn. See \
              how often\n# they would have fired with `checkrein replay`, then set level = \
              \"block\"."
            .to_owned(),
    };
    [
        "#:schema ./policy.schema.json\n# What coding agents may do here. After a change, run \
         `allowlist lint` and `checkrein sync`.\nversion = 1\n"
            .into(),
        table("[project]", line("stack", &toolchain.stack)),
        table(
            "[commands]",
            [
                line("setup", &toolchain.setup),
                line("build", &toolchain.build),
                line("lint", &toolchain.lint),
                line("test", &toolchain.test),
            ]
            .concat(),
        ),
        "\n# No agent may do these, the main thread included.\n[never]\n".into(),
        line(
            "write",
            &["AGENTS.md", ".ai/**"]
                .into_iter()
                .chain(
                    clients
                        .iter()
                        .flat_map(|client| client.facts().instructions.iter().copied()),
                )
                .collect::<Vec<_>>(),
        ),
        line(
            "read",
            &[
                ".env",
                ".env.*",
                "!.env.{example,sample,template}",
                "!.env/",
                "*.pem",
            ],
        ),
        line("run", &barred),
        "\n# Guards against loss and leaks. Each is on unless you set it to \
         false.\n[protect]\nwork = true\nremote = true\ndata = true\nsecrets = true\n"
            .into(),
        "\n# A person confirms each of these. The keys are those of [never].\n[ask]\n".into(),
        line("write", &pipelines),
        rules,
        docs.map(|rule| rule.text("docs")).unwrap_or_default(),
        changelog
            .map(|rule| rule.text("changelog"))
            .unwrap_or_default(),
        table(
            "# The rules leave these alone, unless an agent made the change.\n[exempt]",
            exemptions(survey),
        ),
        table(
            "# This repository uses Conventional Commits, which a prefix on agents' commits would \
             break.\n[pipeline]",
            conventional_commits(survey),
        ),
        table(
            "[knowledge]",
            line(
                "paths",
                &Vec::from_iter(
                    survey
                        .adr_folder()
                        .filter(|folder| is_plain(&folder.as_str()))
                        .map(|folder| format!("/{folder}/")),
                ),
            ),
        ),
        "\n# What each subagent may do. A key that is left out grants nothing, except `read`."
            .into(),
        agents(survey, &documents),
    ]
    .concat()
}

struct Guess {
    when: Vec<String>,
    require: Vec<String>,
    per_branch: bool,
}

impl Guess {
    fn new(
        survey: &Survey,
        mut when: Vec<String>,
        require: Vec<String>,
        per_branch: bool,
    ) -> Option<Self> {
        let sources = survey.source_folders();
        let in_sources = |sign: &str| {
            sources
                .iter()
                .flat_map(|folder| survey.below(folder))
                .any(|path| format!("/{path}").contains(sign))
        };
        let is_javascript = |sign: &str| sign == ".test." && survey.has("package.json");
        let tests = TEST_PATTERNS
            .iter()
            .filter(|(_, sign)| in_sources(sign) || is_javascript(sign))
            .map(|(pattern, _)| (*pattern).to_owned());
        (!when.is_empty()).then(|| {
            when.extend(tests);
            Self {
                when,
                require,
                per_branch,
            }
        })
    }

    fn over_all_sources(survey: &Survey, require: String) -> Option<Self> {
        Self::new(
            survey,
            survey
                .source_folders()
                .into_iter()
                .filter(is_plain)
                .map(|folder| format!("{folder}/**"))
                .collect(),
            vec![require],
            true,
        )
    }

    fn text(&self, name: &str) -> String {
        let per = if self.per_branch {
            "per = \"branch\"\n"
        } else {
            ""
        };
        format!(
            "\n[rules.{name}]\n{}{}{per}level = \"warn\"\n",
            line("when", &self.when),
            line("require", &self.require)
        )
    }
}

fn docs_folder(survey: &Survey) -> Option<&'static str> {
    ["docs", "doc", "documentation"]
        .into_iter()
        .find(|folder| survey.has_folder(folder))
}

/// `when` for a source folder whose subfolders have documents of their own, less those that have
/// none.
fn by_domain(survey: &Survey, is_documented: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    let nested = ["src/features", "src/modules", "src/domains"].into_iter();
    let counted = survey
        .source_folders()
        .into_iter()
        .chain(nested)
        .filter(is_plain)
        .map(|folder| {
            let (documented, rest): (Vec<_>, Vec<_>) = survey
                .subfolders(folder)
                .into_iter()
                .partition(|domain| is_documented(domain));
            (documented.len(), folder, rest)
        });
    let (_, folder, undocumented) = counted
        .filter(|(count, ..)| *count > 0)
        .max_by_key(|(count, ..)| *count)?;
    let undocumented: Vec<_> = undocumented
        .into_iter()
        .filter(|name| is_plain(name) && !name.contains(','))
        .take(200)
        .collect();
    let excluded = match undocumented.as_slice() {
        [] => None,
        [only] => Some(format!("!{folder}/{only}/**")),
        several => Some(format!("!{folder}/{{{}}}/**", several.join(","))),
    };
    Some(
        [format!("{folder}/<domain>/**")]
            .into_iter()
            .chain(excluded)
            .collect(),
    )
}

fn docs_rule(survey: &Survey) -> Option<Guess> {
    let docs = docs_folder(survey)?;
    if let Some(when) = by_domain(survey, |domain| {
        survey.has_folder(&format!("{docs}/{domain}"))
    }) {
        let usual = ["ARCHITECTURE.md", "BUSINESS_CONTEXT.md"]
            .into_iter()
            .filter(|name| {
                survey
                    .below(docs)
                    .any(|path| path.contains('/') && base_name(path) == *name)
            });
        let mut require: Vec<_> = usual
            .map(|name| format!("{docs}/<domain>/{name}"))
            .collect();
        if require.is_empty() {
            require.push(format!("{docs}/<domain>/**"));
        }
        return Guess::new(survey, when, require, false);
    }
    match by_domain(survey, |domain| survey.has(&format!("{docs}/{domain}.md"))) {
        Some(when) => Guess::new(survey, when, vec![format!("{docs}/<domain>.md")], false),
        None => Guess::over_all_sources(survey, format!("{docs}/**")),
    }
}

fn changelog_rule(survey: &Survey) -> Option<Guess> {
    if survey.has_folder(".changeset") {
        return Guess::over_all_sources(survey, ".changeset/*.md".into());
    }
    if let Some(folder) = ["changelog.d", "newsfragments", "changes", ".changes"]
        .into_iter()
        .find(|folder| survey.has_folder(folder))
    {
        return Guess::over_all_sources(survey, format!("{folder}/**"));
    }
    if let Some((docs, when)) = docs_folder(survey).and_then(|docs| {
        Some((
            docs,
            by_domain(survey, |domain| {
                survey.has(&format!("{docs}/{domain}/CHANGELOG.md"))
            })?,
        ))
    }) {
        return Guess::new(
            survey,
            when,
            vec![format!("{docs}/<domain>/CHANGELOG.md")],
            true,
        );
    }
    let manifest = survey.text("package.json") + &survey.text("pyproject.toml");
    let is_generated = survey.files.iter().any(|file| {
        file.starts_with(".releaserc")
            || file.starts_with(".versionrc")
            || file.contains("release-please")
    }) || survey.has_any(
        "cliff.toml release-plz.toml release.config.js release.config.cjs release.config.mjs",
    ) || [
        "semantic-release",
        "semantic_release",
        "standard-version",
        "conventional-changelog-cli",
        "tool.commitizen",
    ]
    .iter()
    .any(|tool| manifest.contains(tool));
    let file = [
        "CHANGELOG.md",
        "CHANGELOG.rst",
        "CHANGES.md",
        "CHANGES.rst",
        "HISTORY.md",
        "CHANGELOG",
    ]
    .into_iter()
    .find(|file| survey.has(file));
    Guess::over_all_sources(survey, format!("/{}", file.filter(|_| !is_generated)?))
}

fn conventional_commits(survey: &Survey) -> String {
    let configs = survey.text("package.json")
        + &survey.text("pyproject.toml")
        + &survey.text(".pre-commit-config.yaml");
    let has_tool = survey.files.iter().any(|file| {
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
    let is_conventional = |subject: &&String| {
        subject.split_once(": ").is_some_and(|(head, _)| {
            listed(
                "feat fix chore docs refactor test build ci perf style revert",
                head.split(['(', '!']).next().unwrap_or_default(),
            )
        })
    };
    let is_habit =
        survey.subjects.iter().filter(is_conventional).count() * 2 > survey.subjects.len();
    if has_tool || is_habit {
        "attribution = \"trailers\"\ntitle = \"{type}: {title} ({ticket})\"\n".into()
    } else {
        String::new()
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
            .has_any(".github/dependabot.yml .github/dependabot.yaml")
            .then_some("dependabot[bot]"),
    );
    authors.extend(
        survey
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
            || (*prefix == "changeset-release/" && survey.has_folder(".changeset"))
            || (*prefix == "release-please--" && survey.has("release-please-config.json"))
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

fn agents(survey: &Survey, documents: &[String]) -> String {
    let reviewer = line("tools", &["Read", "Grep", "Glob", "Bash"]) + &line("run", &["@inspect"]);
    let ours = [
        ("jira-analyst", line("tools", &["Read", "Grep", "Glob"])),
        (
            "docs-writer",
            line("tools", &["Read", "Grep", "Glob", "Write", "Edit"]) + &line("write", documents),
        ),
        ("plan-reviewer", reviewer.clone()),
        ("test-reviewer", reviewer.clone()),
        ("code-reviewer", reviewer.clone()),
        ("security-auditor", reviewer.clone()),
        ("ui-reviewer", reviewer),
    ];
    let mut names = BTreeSet::from([MAIN.to_owned()]);
    let theirs: Vec<_> = survey
        .own_agents
        .iter()
        .filter_map(Definition::read)
        .filter(|agent| names.insert(agent.name.clone()))
        .collect();
    let heading = |name: &str| {
        let is_bare = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        format!(
            "\n[agents.{}]\n",
            if is_bare {
                name.to_owned()
            } else {
                string(name)
            }
        )
    };
    let ours = ours
        .iter()
        .filter(|(name, _)| !names.contains(*name))
        .map(|(name, body)| heading(name) + body);
    let note = (!theirs.is_empty()).then(|| {
        "\n# Your own agents, with all that their files grant today. Narrow each \"*\".".to_owned()
    });
    ours.chain(note)
        .chain(
            theirs
                .iter()
                .map(|agent| heading(&agent.name) + &own_entry(agent)),
        )
        .collect()
}

/// An entry that changes nothing for an agent that the team already uses.
fn own_entry(agent: &Definition) -> String {
    let has_any = |tools: &str| tools.split(' ').any(|tool| agent.grant_of(tool).is_some());
    let mut own: Vec<_> = agent.tools.as_ref().map_or(vec!["*"], |tools| {
        tools
            .iter()
            .map(|tool| tool.name)
            .filter(|name| listed(tools::ALL, name) || name.starts_with("mcp__"))
            .collect()
    });
    own.extend(
        ["Read", "Write", "Edit"]
            .into_iter()
            .filter(|tool| agent.tools.is_some() && agent.grant_of(tool).is_some()),
    );
    let mut seen = BTreeSet::new();
    own.retain(|tool| seen.insert(*tool));
    let grants = [
        (
            "write",
            has_any(tools::WRITE_FILES) || has_any(tools::RUN_COMMANDS),
        ),
        ("run", has_any(tools::RUN_COMMANDS)),
        ("spawn", has_any(tools::START_AGENTS)),
    ];
    [line("tools", &own)]
        .into_iter()
        .chain(
            grants
                .iter()
                .filter(|(_, is_used)| *is_used)
                .map(|(key, _)| line(key, &["*"])),
        )
        .collect()
}

/// A policy that protects AGENTS.md also gets the instructions of the clients that are being added.
pub fn with_clients<'a>(text: &str, added: impl Iterator<Item = &'a dyn Client>) -> Result<String> {
    let policy = client::parse_policy(text)?;
    let listed = policy.never.write.texts();
    let more: Vec<_> = added
        .flat_map(|client| client.facts().instructions)
        .filter(|pattern| !listed.contains(pattern))
        .collect();
    let Some(position) = listed
        .iter()
        .position(|pattern| *pattern == "AGENTS.md")
        .filter(|_| !more.is_empty())
    else {
        return Ok(text.into());
    };
    let unusable = |why: &dyn std::fmt::Display| {
        Error::new(format!("{} cannot be edited: {why}", policy::PATH))
    };
    let mut document: toml_edit::DocumentMut = without_bom(text)
        .parse()
        .map_err(|cause| unusable(&cause))?;
    let write = document
        .get_mut("never")
        .and_then(|never| never.get_mut("write"))
        .ok_or_else(|| unusable(&"it has no [never] write"))?;
    if write.is_str() {
        *write = toml_edit::value(toml_edit::Array::from_iter(["AGENTS.md"]));
    }
    let list = write
        .as_array_mut()
        .ok_or_else(|| unusable(&"[never] write is not a list"))?;
    for pattern in more.into_iter().rev() {
        list.insert(position + 1, *pattern);
    }
    let mark = text.strip_suffix(without_bom(text)).unwrap_or_default();
    Ok(format!(
        "{mark}{}",
        block::in_line_ends_of(text, &plain_lines(&document.to_string()))
    ))
}
