//! Turns the policy as TOML gives it into a checked [`Policy`], with errors that give the place and
//! a remedy.
//!
//! The hook loads the policy on every tool call, so nothing is compiled or looked up here.

mod lists;
mod pipeline;
mod rules;

use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use toml::Spanned;
use toml::de::DeTable;

use crate::client::Clients;
use crate::ids::AgentName;
use crate::policy::error::{Checked, explain, problem, require_version};
use crate::policy::load::lists::{commands, names, patterns, tools};
use crate::policy::shared::Sources;
use crate::policy::source::Source;
use crate::policy::{
    Agent, Boundary, Docs, Examples, Guests, MAIN, Package, Policy, ProjectCommands, Protect,
    Switch, Tests, layers, raw,
};
use crate::text;

const MAX_POLICY_BYTES: usize = 1 << 20;
const VERSION: u32 = 1;

impl Policy {
    pub fn of(sources: &Sources, clients: Clients) -> Checked<Self> {
        layers::lay(sources, clients)?.within_floor()
    }

    /// For a text that extends no shared policy.
    pub fn parse(text: &str, clients: Clients) -> Checked<Self> {
        let sources = Sources {
            own: text.into(),
            copies: Vec::new(),
        };
        Self::of(&sources, clients)
    }

    #[cfg(test)]
    pub fn for_test(source: &str) -> Checked<Self> {
        Self::parse(source, &[])
    }
}

/// `text` is one file of the policy, after `start` bytes of padding.
pub(super) fn check_size(text: &str, start: usize) -> Checked<()> {
    if text.len() - start > MAX_POLICY_BYTES {
        return problem(
            start..start,
            "the policy is larger than 1 MiB",
            "use patterns in place of long lists of files",
        );
    }
    Ok(())
}

pub(super) fn check(table: Spanned<DeTable>, source: Source, clients: Clients) -> Checked<Policy> {
    let raw = deserialize(table, &source)?;
    let rules = rules::all(raw.rules)?;
    let agents = agents(raw.agents)?;
    Ok(Policy {
        source,
        shared: Vec::new(),
        extends_at: raw.extends.map_or(0, |extends| extends.span().start),
        may_loosen: names(raw.may_loosen),
        clients,
        mode: raw.mode,
        base: raw.base,
        stack: names(raw.project.stack),
        guests: Guests {
            install: raw.project.install,
            are_refused: raw.project.absent == raw::Absent::Refuse,
        },
        commands: ProjectCommands {
            setup: names(raw.commands.setup),
            build: names(raw.commands.build),
            lint: names(raw.commands.lint),
            test: names(raw.commands.test),
        },
        packages: raw
            .packages
            .into_iter()
            .map(package)
            .collect::<Checked<_>>()?,
        never: boundary(raw.never)?,
        ask: boundary(raw.ask)?,
        protect: protect(raw.protect),
        rules,
        docs: Docs {
            living: patterns(raw.docs.living)?,
            past: patterns(raw.docs.past)?,
        },
        exempt_authors: names(raw.exempt.authors),
        exempt_branches: names(raw.exempt.branches),
        tests: raw.tests.into_iter().map(tests).collect::<Checked<_>>()?,
        agents,
        pipeline: pipeline::pipeline(raw.pipeline)?,
        run: pipeline::run(raw.run)?,
        tracker: raw.tracker,
        knowledge: patterns(raw.knowledge.paths)?,
        wrappers: names(raw.shell.wrappers),
        examples: raw.examples.into_iter().map(examples).collect(),
    })
}

/// Reads the table's keys, if it is written for this version of checkrein.
fn deserialize(table: Spanned<DeTable>, source: &Source) -> Checked<raw::Policy> {
    // `min_version` is checked first, since a policy for a newer checkrein may have keys that this
    // one would refuse.
    if let Some(value) = table.get_ref().get("min_version")
        && let Some(least) = value.get_ref().as_str()
    {
        require_version(least, value.span())?;
    }
    let raw = raw::Policy::deserialize(toml::de::Deserializer::from(table))
        .or_else(|error| explain(&error, &source.text))?;
    let version = *raw.version.get_ref();
    if version != VERSION {
        return problem(
            raw.version.span(),
            format!("this checkrein reads version {VERSION} of the policy, not {version}"),
            "upgrade checkrein, or write `version = 1`",
        );
    }
    Ok(raw)
}

fn tests(raw: raw::Tests) -> Checked<Tests> {
    Ok(Tests {
        files: patterns(raw.files)?,
        run: raw.run,
    })
}

fn examples(raw: raw::Examples) -> Examples {
    Examples {
        agent: raw.agent.unwrap_or_else(|| MAIN.into()),
        allow: names(raw.allow),
        ask: names(raw.ask),
        deny: names(raw.deny),
    }
}

fn package(raw: raw::Package) -> Checked<Package> {
    let span = raw.path.span();
    let spelt = raw.path.get_ref().trim().replace('\\', "/");
    let names_in_path: Vec<_> = spelt
        .split('/')
        .filter(|name| !["", "."].contains(name))
        .collect();
    if names_in_path.is_empty() || names_in_path.contains(&"..") || spelt.contains('*') {
        return problem(
            span,
            format!("`{spelt}` is not one folder inside the project"),
            "give each package an entry of its own; the root's commands go under [commands]",
        );
    }
    Ok(Package {
        path: names_in_path.join("/"),
        span,
        lint: names(raw.lint),
        test: names(raw.test),
        needs: patterns(raw.needs)?,
    })
}

fn boundary(raw: raw::Boundary) -> Checked<Boundary> {
    if let Some(set) = raw
        .run
        .items
        .iter()
        .find(|item| item.get_ref().text.trim() == "@commands")
    {
        return problem(
            set.span(),
            "`@commands` can only be granted",
            "name the commands themselves",
        );
    }
    let mut messages = BTreeMap::new();
    let mut texts = |entries: raw::Entries| {
        let mut items = Vec::new();
        for item in entries.items {
            let (span, entry) = (item.span(), item.into_inner());
            if let Some(message) = entry.message {
                messages.insert(span.start, text::one_line(&message));
            }
            items.push(Spanned::new(span, entry.text));
        }
        raw::List {
            at: entries.at,
            items,
        }
    };
    Ok(Boundary {
        write: patterns(texts(raw.write))?,
        read: patterns(texts(raw.read))?,
        run: commands(texts(raw.run))?,
        tools: tools(texts(raw.tools))?,
        push: names(texts(raw.push)),
        messages,
    })
}

fn protect(raw: raw::Protect) -> Protect {
    let switch = |key, value: Option<Spanned<bool>>, action| Switch {
        key,
        action,
        at: value.as_ref().map(|value| value.span().start),
        is_on: value.is_none_or(Spanned::into_inner),
    };
    Protect {
        work: switch(
            "work",
            raw.work,
            "discard work that git cannot bring back and the conversation did not make",
        ),
        remote: switch(
            "remote",
            raw.remote,
            "delete an unmerged remote branch, a repository or a release, or bypass a review",
        ),
        data: switch(
            "data",
            raw.data,
            "destroy a database, infrastructure, a volume or a disk",
        ),
        secrets: switch(
            "secrets",
            raw.secrets,
            "read the user's credentials, or print a token",
        ),
    }
}

/// The agents' entries, in the order of the file.
fn agents(raw: BTreeMap<Spanned<String>, raw::Agent>) -> Checked<Vec<Agent>> {
    let mut agents = Vec::new();
    for (name, entry) in raw {
        agents.push(agent(&name, entry)?);
    }
    agents.sort_by_key(|agent| agent.span.start);
    let mut seen = BTreeSet::new();
    if let Some(second) = agents.iter().find(|agent| !seen.insert(&agent.name)) {
        return problem(
            second.span.clone(),
            format!("agent `{}` has two entries", second.name),
            "letter case and the prefix `checkrein:` are ignored in agents' names; merge the two",
        );
    }
    Ok(agents)
}

fn agent(name: &Spanned<String>, raw: raw::Agent) -> Checked<Agent> {
    let key = AgentName::new(name.get_ref());
    let span = name.span();
    // A key that is left out grants `main` everything, and any other agent nothing.
    let grant = |list: Option<raw::List>| match list {
        None if key != MAIN => Some(raw::List {
            at: span.start,
            items: Vec::new(),
        }),
        list => list,
    };
    let mut spawn = grant(raw.spawn).map(names);
    for entry in spawn.iter_mut().flat_map(|spawn| &mut spawn.entries) {
        entry.text = AgentName::new(&entry.text).into();
    }
    Ok(Agent {
        tools: grant(raw.tools).map(tools).transpose()?,
        read: raw.read.map(patterns).transpose()?,
        write: grant(raw.write).map(patterns).transpose()?,
        run: grant(raw.run).map(commands).transpose()?,
        spawn,
        retries: raw.retries,
        name: key,
        spelling: name.get_ref().clone(),
        span,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_give_the_line_and_a_suggestion() {
        for (body, place, help) in [
            (
                "[never]\nwirte = 'a'",
                ":3:1: unknown key `wirte`",
                "did you mean `write`?",
            ),
            (
                "[agent.x]",
                ":2:2: unknown key `agent`",
                "did you mean `agents`?",
            ),
            (
                "[rules.a]\nwhen='a'\nrequire='b'\nlevel='Warn'",
                ":5:7: unknown value `Warn`",
                "did you mean `warn`?",
            ),
            (
                "[rules.a]\nwhen='a'",
                "the key `require` is missing",
                "add `require",
            ),
            (
                "[rules.a]\nwhen='<domain>/*'\nrequire='<domian>.md'",
                ":4:9: `<domian>` is not captured",
                "`<domain>`?",
            ),
            (
                "[never]\nwrite = ['a',\n 'b/{c']",
                ":4:2: `b/{c` is not a valid pattern",
                "never closed",
            ),
            ("[never]\nrun = 'curl | sh'", ":3:7:", "one program"),
            ("[agents.a]\nrun = '@inspct'", ":3:7:", "`@inspect`"),
            ("[agents.a]\ntools = 'Bash(git diff *)'", ":3:9:", "`run`"),
            (
                "[agents.a]\n[agents.A]",
                ":3:9: agent `a` has two entries",
                "merge",
            ),
            (
                "[never]\nwrite = 3",
                ":3:9: invalid type",
                "lists are written",
            ),
        ] {
            let error = Policy::for_test(&format!("version = 1\n{body}")).unwrap_err();
            let error = format!("{}\n  help: {}", error.located(), error.help);
            assert!(
                error.starts_with(crate::policy::PATH)
                    && error.contains(place)
                    && error.contains(help),
                "{error}"
            );
        }
    }

    #[test]
    fn a_bom_crlf_and_lone_strings_change_nothing() {
        let policy =
            Policy::for_test("\u{feff}version = 1\r\n[never]\r\nwrite = ' a.md '\r\n").unwrap();
        assert_eq!(policy.never.write.texts(), ["a.md"]);
        assert_eq!(policy.place(policy.never.write.at), ".ai/policy.toml:3");
    }

    #[test]
    fn an_omitted_key_grants_main_everything_and_others_only_reading() {
        let policy =
            Policy::for_test("version = 1\n[agents.main]\n[agents.\"checkrein:Writer\"]").unwrap();
        let main = policy.entry_for("main").unwrap();
        let writer = policy.entry_for("WRITER").unwrap();
        assert!(main.write.is_none() && writer.read.is_none());
        assert!(writer.write.as_ref().unwrap().is_empty());
        assert_eq!(policy.entry_for("other:writer").unwrap().name, "main");
    }
}
