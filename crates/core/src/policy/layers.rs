//! Merges a repository's own policy with the shared ones that it extends. Each shared policy is a
//! *floor*: a policy that extends it may be stricter, but looser only where it allows that.
//!
//! The tables are merged as TOML, and the result is checked like any policy. Each text is parsed as
//! if the files were joined into one, so an offset tells both the file and the line that an entry
//! is from.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use crate::client::Clients;
use crate::ids::AgentName;
use crate::policy::error::{Checked, explain, problem};
use crate::policy::loosening::{self, Loosening};
use crate::policy::shared::{COPIES, Origin, Pinned, Sources};
use crate::policy::source::Source;
use crate::policy::{Policy, load, raw};

/// Keys that say how one project is built. A repository may set each freely, unless the shared
/// policy sets one of the keys listed with it.
const OF_THE_PROJECT: [(&str, &[&str]); 7] = [
    ("base", &["base"]),
    ("packages", &["packages", "commands.lint", "commands.test"]),
    ("tests", &["tests"]),
    ("tracker.github", &["tracker.github"]),
    ("project.install", &["project.install"]),
    ("pipeline.folder", &["pipeline.folder"]),
    ("run.setup", &["run.setup"]),
];

/// A policy, and the ways in which its own file is looser than the shared ones allow.
pub struct Layered {
    pub policy: Policy,
    pub breaches: Vec<Loosening>,
}

/// One shared policy, with all that it extends.
struct Floor<'t> {
    policy: Policy,
    table: DeTable<'t>,
}

/// Merges the policies. A breach of a shared policy is returned, and is not yet an error.
pub fn lay(sources: &Sources, clients: Clients) -> Checked<Layered> {
    let mut source = Source::of(sources);
    merge_all(&mut source, clients).map_err(|error| source.locate(error))
}

impl Layered {
    /// The policy, or an error for its first breach.
    pub fn within_floor(self) -> Checked<Policy> {
        refuse_breaches(&self.policy, &self.breaches)
            .map_err(|error| self.policy.source.locate(error))?;
        Ok(self.policy)
    }
}

fn refuse_breaches(policy: &Policy, breaches: &[Loosening]) -> Checked<()> {
    let Some(breach) = breaches.first() else {
        return Ok(());
    };
    let span = if breach.span.start == 0 {
        policy.extends_at..policy.extends_at
    } else {
        breach.span.clone()
    };
    problem(
        span,
        format!(
            "this is looser than the shared policy allows: {}",
            breach.what
        ),
        format!(
            "take that out, or have the shared policy list \"{}\" under `may_loosen`",
            breach.key
        ),
    )
}

fn merge_all(source: &mut Source, clients: Clients) -> Checked<Layered> {
    let whole = source.clone();
    let texts: Vec<_> = whole
        .texts()
        .map(|(start, text)| padded(start, text))
        .collect();
    let (tables, pins) = follow_extends(&texts, &whole)?;
    source.keep_files(tables.len());
    let mut tables = tables.into_iter();
    let Some(mut own) = tables.next() else {
        return problem(0..0, "there is no policy", "run `checkrein init`");
    };

    // The shared policy that extends no other comes first.
    let mut floors: Vec<Floor> = Vec::new();
    for mut table in tables.rev() {
        inherit_from(&floors, table.get_mut());
        let merged = table.get_ref().clone();
        let policy = load::check(table, source.clone(), clients)?;
        refuse_breaches(&policy, &breaches(&floors, &policy))?;
        floors.push(Floor {
            policy,
            table: merged,
        });
    }
    inherit_from(&floors, own.get_mut());
    let mut policy = load::check(own, source.clone(), clients)?;
    let breaches = breaches(&floors, &policy);
    policy.shared = pins;
    Ok(Layered { policy, breaches })
}

/// The last floor's table already holds what it inherited from the others.
fn inherit_from<'t>(floors: &[Floor<'t>], table: &mut DeTable<'t>) {
    if let Some(last) = floors.last() {
        inherit(table, &last.table, &[]);
    }
}

/// The ways in which a policy is looser than any of its floors allows.
fn breaches(floors: &[Floor], policy: &Policy) -> Vec<Loosening> {
    let mut found = Vec::new();
    for floor in floors {
        let loosenings = loosening::between(&floor.policy, policy).into_iter();
        found.extend(loosenings.filter(|loosening| !floor.allows(&loosening.key)));
    }
    found
}

/// Puts `start` spaces before the text, so that the parser's offsets are those in the joined files.
fn padded(start: usize, text: &str) -> Cow<'_, str> {
    if start == 0 {
        text.into()
    } else {
        (" ".repeat(start) + text).into()
    }
}

/// The table of each file that `extends` leads to, and the version that each copy holds.
fn follow_extends<'t>(
    texts: &'t [Cow<str>],
    source: &Source,
) -> Checked<(Vec<Spanned<DeTable<'t>>>, Vec<Pinned>)> {
    let mut tables = Vec::new();
    let mut pins = Vec::new();
    for (depth, (text, (start, _))) in texts.iter().zip(source.texts()).enumerate() {
        load::check_size(text, start)?;
        let table = DeTable::parse(text).or_else(|error| explain(&error, text))?;
        let extends = table.get_ref().get("extends").cloned();
        tables.push(table);
        let Some(extends) = extends else { break };

        let span = extends.span();
        let raw = Spanned::<raw::Extends>::deserialize(toml::de::ValueDeserializer::from(extends));
        let origin = Origin::checked(raw.or_else(|error| explain(&error, text))?)?;
        let Some(path) = COPIES.get(depth) else {
            let message = format!(
                "more than {} shared policies extend one another",
                COPIES.len()
            );
            return problem(span, message, "merge two of them");
        };
        let pin = source
            .texts()
            .nth(depth + 1)
            .and_then(|(_, copy)| Pinned::of_copy(copy));
        match pin {
            Some(pin) if pin.origin == origin => pins.push(pin),
            _ => {
                return problem(
                    span,
                    format!("{path} is missing, or is no copy of what `extends` names"),
                    "run `checkrein sync`",
                );
            }
        }
    }
    Ok((tables, pins))
}

/// Gives `own` what `shared` has and it lacks. `path` holds the keys of the tables around them.
fn inherit<'t>(own: &mut DeTable<'t>, shared: &DeTable<'t>, path: &[&str]) {
    for (key, value) in shared {
        let name: &str = key.get_ref();
        let is_same = |other: &str| {
            other == name || (path == ["agents"] && AgentName::new(other) == AgentName::new(name))
        };
        let Some((_, mine)) = own.iter_mut().find(|(other, _)| is_same(other.get_ref())) else {
            own.insert(key.clone(), value.clone());
            continue;
        };
        let is_joined = matches!((path, name), (["never" | "ask"], _) | ([], "examples"));
        if is_joined {
            *mine.get_mut() = DeValue::Array(joined(value, mine));
        } else if let (DeValue::Table(mine), DeValue::Table(theirs)) =
            (mine.get_mut(), value.get_ref())
            && name != "extends"
        {
            inherit(mine, theirs, &[path, &[name]].concat());
        }
    }
}

/// Joins two lists. The last entry that matches decides, so the repository's own come last. A
/// repeated entry is left out.
fn joined<'t>(shared: &Spanned<DeValue<'t>>, own: &Spanned<DeValue<'t>>) -> DeArray<'t> {
    let mut all = items(shared);
    let mut in_force = BTreeSet::new();
    let mut is_new = |item: &Spanned<DeValue>| match item.get_ref().as_str() {
        Some(text) if !text.starts_with('!') => in_force.insert(text.to_owned()),
        // After an exclusion, an earlier entry may be needed again.
        _ => {
            in_force.clear();
            true
        }
    };
    all.extend(items(own));
    all.into_iter().filter(|item| is_new(item)).collect()
}

/// A lone string is a list of one.
fn items<'t>(value: &Spanned<DeValue<'t>>) -> Vec<Spanned<DeValue<'t>>> {
    match value.get_ref() {
        DeValue::Array(items) => items.to_vec(),
        _ => vec![value.clone()],
    }
}

impl Floor<'_> {
    /// Whether a policy that extends this one may loosen a key.
    fn allows(&self, key: &str) -> bool {
        let is_within = |outer: &str| {
            key.strip_prefix(outer)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        // A policy is compared with every shared policy that it extends, so changing these two keys
        // cannot loosen anything.
        is_within("extends")
            || is_within("may_loosen")
            || self.policy.may_loosen.texts().into_iter().any(is_within)
            || OF_THE_PROJECT
                .iter()
                .any(|(own, claims)| *own == key && !claims.iter().any(|claim| self.sets(claim)))
    }

    fn sets(&self, key: &str) -> bool {
        match key.split_once('.') {
            Some((table, key)) => self
                .table
                .get(table)
                .is_some_and(|table| table.get_ref().get(key).is_some()),
            None => self.table.contains_key(key),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::CommitId;

    /// Each text extends the next.
    fn stacked(texts: &[&str]) -> Checked<Policy> {
        let mut files = Vec::new();
        for (depth, text) in texts.iter().enumerate() {
            let extends = if depth + 1 < texts.len() {
                format!("extends = 'o{}'", depth + 1)
            } else {
                String::new()
            };
            let text = format!("version = 1\n{extends}\n{text}");
            let origin = Origin {
                git: format!("o{depth}"),
                path: crate::policy::PATH.into(),
                reference: "HEAD".into(),
            };
            files.push(if depth == 0 {
                text
            } else {
                Pinned {
                    origin,
                    commit: CommitId::new("a".repeat(40)),
                }
                .copy(&text)
            });
        }
        let own = files.remove(0);
        Policy::of(&Sources { own, copies: files }, &[])
    }

    #[test]
    fn each_entry_is_cited_from_its_own_file() {
        let policy = stacked(&[
            "[never]\nwrite = 'a'",
            "[never]\nwrite = [\n'b']",
            "[ask]\nrun = 'c'\n[never]\nwrite = 'd'",
        ])
        .unwrap();
        let entries = policy.never.write.entries.iter();
        let places: Vec<_> = entries
            .map(|entry| format!("{} {}", entry.text, policy.place(entry.span.start)))
            .collect();
        assert_eq!(
            places,
            [
                "d .ai/shared-policy-2.toml:12",
                "b .ai/shared-policy.toml:11",
                "a .ai/policy.toml:4"
            ]
        );
        assert_eq!(policy.ask.run.texts(), ["c"]);
    }

    #[test]
    fn a_repository_may_add_and_tighten() {
        let shared = "[rules.docs]\nwhen = 'src/**'\nrequire = 'docs/**'\nlevel = 'warn'\n[agents.Writer]\nwrite = 'docs/**'\ntools = 'Write'";
        let own = "base = 'dev'\n[commands]\ntest = 'make'\n[[packages]]\npath = 'web'\n[[tests]]\nfiles = '*.sh'\nrun = 'sh {file}'\n[rules.docs]\nlevel = 'block'\n[agents.writer]\nwrite = 'docs/api/**'";
        let policy = stacked(&[own, shared]).unwrap();
        let rule = policy.rule("docs").unwrap();
        assert_eq!(
            (rule.level, rule.when.texts()),
            (raw::Level::Block, vec!["src/**"])
        );
        let writer = policy.agent("writer").unwrap();
        assert_eq!(writer.write.as_ref().unwrap().texts(), ["docs/api/**"]);
        assert_eq!(writer.tools.as_ref().unwrap().texts(), ["Write"]);
    }

    #[test]
    fn it_may_loosen_only_what_the_shared_policy_names() {
        for (shared, own, key) in [
            (
                "[never]\nread = '*.pem'",
                "[never]\nread = '!test.pem'",
                "never.read",
            ),
            ("", "mode = 'observe'", "mode"),
            ("", "[protect]\ndata = false", "protect.data"),
            ("", "[rules.secrets]\nlevel = 'warn'", "rules.secrets"),
            ("", "[exempt]\nauthors = '*'", "exempt.authors"),
            (
                "[commands]\ntest = 'make'",
                "[commands]\ntest = 'true'",
                "commands.test",
            ),
            (
                "[commands]\ntest = 'make'",
                "[[packages]]\npath = 'src'",
                "packages",
            ),
            (
                "[agents.main]\nrun = 'git'",
                "[agents.other]\nrun = '*'",
                "agents.other.run",
            ),
            (
                "[pipeline]\nrequired = true",
                "[pipeline]\nrequired = false",
                "pipeline.required",
            ),
            (
                "[pipeline]\napprovers = 'lead'",
                "[pipeline]\napprovers = ['lead', 'me']",
                "pipeline.approvers",
            ),
        ] {
            let error = stacked(&[own, shared]).unwrap_err();
            assert!(
                error.path == crate::policy::PATH && error.help.contains(&format!("\"{key}\"")),
                "{error:?}"
            );
            let allowed = format!("may_loosen = '{key}'\n");
            assert!(
                stacked(&[own, &format!("{allowed}{shared}")]).is_ok(),
                "{key}"
            );
            // Neither the repository nor a policy in between can give that leave.
            assert!(
                stacked(&[&format!("{allowed}{own}"), shared]).is_err(),
                "{key}"
            );
            assert!(stacked(&[own, &allowed, shared]).is_err(), "{key}");
        }
    }

    #[test]
    fn a_fault_in_a_shared_policy_is_shown_in_its_copy() {
        let error = stacked(&["", "[never]\nwirte = 'a'"])
            .unwrap_err()
            .located();
        assert!(
            error.starts_with(".ai/shared-policy.toml:10:1: unknown key"),
            "{error}"
        );
    }
}
