//! Every way in which one policy allows more than another.

use super::{
    Agent, Boundary, Commands, Entry, List, MAIN, Mode, Names, Patterns, Policy, Rule,
    pattern::{Anchor, Captures, Case, Glob, Pattern},
};
use crate::shell::Invocation;
use std::ops::Range;

#[derive(Debug, PartialEq, Eq)]
pub struct Loosening {
    pub what: String,
    /// In the newer policy.
    pub span: Range<usize>,
}

/// Whether `patterns` covers the sample path of a glob.
fn covers_sample(patterns: &Patterns, of: &Glob, sample: &str, case: Case) -> bool {
    let reaches = |glob: &Glob| {
        glob.anchor == of.anchor || glob.is_everything() || (super::in_project(glob) && super::in_project(of))
    };
    patterns
        .last_match(|glob| reaches(glob) && glob.matches(sample, false, case, &mut Captures::new()))
        .is_some()
}

/// Whether `patterns` covers everything that `pattern` names.
pub fn covers_all(patterns: &Patterns, pattern: &Pattern, case: Case) -> bool {
    pattern.globs.iter().all(|glob| {
        let reaches_outside = glob.is_everything() && glob.anchor == Anchor::Anywhere;
        (!reaches_outside || patterns.included_globs().any(Glob::is_everything))
            && glob.samples().iter().all(|sample| covers_sample(patterns, glob, sample, case))
    })
}

/// The entries, of either list, that name a path which `wider` covers and `narrower` does not.
fn gained<'a>(narrower: &'a Patterns, wider: &'a Patterns, case: Case) -> Vec<&'a Entry<Pattern>> {
    let differs = |entry: &&Entry<Pattern>| {
        let is_gained = |glob: &Glob, sample: &String| {
            covers_sample(wider, glob, sample, case) && !covers_sample(narrower, glob, sample, case)
        };
        let newly_everywhere = entry.text == "*" && !narrower.has("*");
        newly_everywhere
            || entry
                .value
                .globs
                .iter()
                .any(|glob| glob.samples().iter().any(|sample| is_gained(glob, sample)))
    };
    wider
        .included()
        .chain(narrower.entries.iter().filter(|entry| entry.value.excludes))
        .filter(differs)
        .collect()
}

fn gained_names<'a>(narrower: &Names, wider: &'a Names) -> Vec<&'a Entry> {
    wider.entries.iter().filter(|entry| narrower.find_tool(&entry.text, Case::Exact).is_none()).collect()
}

fn gained_commands<'a>(
    narrower: &Commands,
    wider: &'a Commands,
    covers: fn(&Invocation, &[String]) -> bool,
) -> Vec<&'a Entry<Vec<String>>> {
    let is_covered = |entry: &Entry<Vec<String>>| {
        narrower.has(&entry.text)
            || Invocation::of_entry(&entry.value)
                .is_some_and(|sample| narrower.entries.iter().any(|old| covers(&sample, &old.value)))
    };
    wider.entries.iter().filter(|entry| !is_covered(entry)).collect()
}

struct Found(Vec<Loosening>);

impl Found {
    fn add(&mut self, span: &Range<usize>, what: String) {
        self.0.push(Loosening { what, span: span.clone() });
    }

    /// `stricter` is the table that may have taken an entry over.
    fn boundary(&mut self, table: &str, old: &Boundary, new: &Boundary, stricter: Option<&Boundary>) {
        let mut lost = |key: &str, at: usize, text: &str| {
            let change = text.strip_prefix('!').map_or_else(
                || format!("no longer covers `{text}`"),
                |rest| format!("now leaves out `{rest}`"),
            );
            self.add(&(at..at), format!("[{table}] {key} {change}"));
        };
        for (key, old, new, moved) in [
            ("write", &old.write, &new.write, stricter.map(|it| &it.write)),
            ("read", &old.read, &new.read, stricter.map(|it| &it.read)),
        ] {
            let entries = gained(new, old, Case::Ignored).into_iter();
            entries
                .filter(|entry| !moved.is_some_and(|moved| covers_all(moved, &entry.value, Case::Ignored)))
                .for_each(|entry| lost(key, new.at, &entry.text));
        }
        let commands = gained_commands(&new.run, &old.run, Invocation::is_bounded_by).into_iter();
        commands
            .filter(|entry| !stricter.is_some_and(|it| it.run.has(&entry.text)))
            .for_each(|entry| lost("run", new.run.at, &entry.text));
        let tools = gained_names(&new.tools, &old.tools).into_iter();
        tools
            .filter(|entry| !stricter.is_some_and(|it| it.tools.has(&entry.text)))
            .for_each(|entry| lost("tools", new.tools.at, &entry.text));
    }

    fn grant<'a, T: 'a>(
        &mut self,
        subject: &str,
        span: &Range<usize>,
        old: Option<&'a List<T>>,
        new: Option<&'a List<T>>,
        gain: impl Fn(&'a List<T>, &'a List<T>) -> Vec<&'a Entry<T>>,
    ) {
        match (old.filter(|old| old.texts() != ["*"]), new) {
            (None, _) => {}
            (Some(_), None) => self.add(span, format!("{subject} is no longer limited")),
            (Some(old), Some(new)) => {
                for entry in gain(old, new) {
                    match entry.text.strip_prefix('!') {
                        Some(rest) => {
                            self.add(&(new.at..new.at), format!("{subject} no longer leaves out `{rest}`"))
                        }
                        None => self.add(&entry.span, format!("{subject} gains `{}`", entry.text)),
                    }
                }
            }
        }
    }

    fn agent(&mut self, name: &str, old: Option<&Agent>, new: Option<&Agent>) {
        let span = new.map_or(0..0, |agent| agent.span.clone());
        let subject = |key: &str| format!("[agents.{name}] {key}");
        let paths = |old, new| gained(old, new, Case::Exact);
        self.grant(
            &subject("tools"),
            &span,
            old.and_then(|it| it.tools.as_ref()),
            new.and_then(|it| it.tools.as_ref()),
            gained_names,
        );
        self.grant(
            &subject("read"),
            &span,
            old.and_then(|it| it.read.as_ref()),
            new.and_then(|it| it.read.as_ref()),
            paths,
        );
        self.grant(
            &subject("write"),
            &span,
            old.and_then(|it| it.write.as_ref()),
            new.and_then(|it| it.write.as_ref()),
            paths,
        );
        self.grant(
            &subject("spawn"),
            &span,
            old.and_then(|it| it.spawn.as_ref()),
            new.and_then(|it| it.spawn.as_ref()),
            gained_names,
        );
        let commands = |old, new| gained_commands(old, new, Invocation::is_granted_by);
        self.grant(
            &subject("run"),
            &span,
            old.and_then(|it| it.run.as_ref()),
            new.and_then(|it| it.run.as_ref()),
            commands,
        );
    }

    fn pipeline(&mut self, older: &Policy, newer: &Policy) {
        let (old, new) = (&older.pipeline, &newer.pipeline);
        let loses = |old: &[String], new: &[String]| old.iter().any(|name| !new.contains(name));
        let changes = [
            (old.required.is_some() && new.required.is_none(), "[pipeline] no longer requires a ticket"),
            (
                !old.signers.is_empty()
                    && (new.signers.is_empty() || !gained_names(&old.signers, &new.signers).is_empty()),
                "[pipeline] takes approvals from more people",
            ),
            (
                loses(&old.reviewers, &new.reviewers)
                    || loses(&old.plan_reviewers, &new.plan_reviewers)
                    || loses(&old.test_reviewers, &new.test_reviewers),
                "[pipeline] loses a reviewer",
            ),
            (
                old.reviews != new.reviews && new.reviews == super::Reviews::Inline,
                "[pipeline] now takes inline reviews",
            ),
            (
                !gained(&older.knowledge, &newer.knowledge, Case::Exact).is_empty(),
                "[knowledge] takes more files out of review",
            ),
            (older.run.sandbox != newer.run.sandbox, "[run] has another sandbox"),
            (
                older.tracker.jira.is_some()
                    && (&older.tracker.jira, &older.tracker.api) != (&newer.tracker.jira, &newer.tracker.api),
                "[tracker] sends tokens to another address",
            ),
        ];
        for (_, what) in changes.iter().filter(|(is_looser, _)| *is_looser) {
            let at = what.split(' ').next().and_then(|table| newer.source.find(table)).unwrap_or(0);
            self.add(&(at..at), (*what).into());
        }
    }

    fn rule(&mut self, old: &Rule, new: Option<&Rule>) {
        let Some(new) = new else { return self.add(&(0..0), format!("the rule `{}` is gone", old.name)) };
        let changes = [
            (new.level < old.level, "now only warns"),
            (new.waive < old.waive, "is easier to waive"),
            (new.per < old.per, "is now met by any commit of the branch"),
            (!gained(&new.when, &old.when, Case::Exact).is_empty(), "is set off by fewer files"),
            (
                !new.with.is_empty()
                    && (old.with.is_empty() || !gained(&new.with, &old.with, Case::Exact).is_empty()),
                "applies less often",
            ),
            (!gained(&old.require, &new.require, Case::Exact).is_empty(), "is met by more files"),
        ];
        changes
            .iter()
            .filter(|(is_looser, _)| *is_looser)
            .for_each(|(_, how)| self.add(&new.span, format!("the rule `{}` {how}", new.name)));
    }
}

pub fn between(old: &Policy, new: &Policy) -> Vec<Loosening> {
    let mut found = Found(Vec::new());
    if (old.mode, new.mode) == (Mode::Enforce, Mode::Observe) {
        let at = new.source.find("observe").unwrap_or(0);
        found.add(&(at..at), "the mode is now `observe`, so the team's rules refuse nothing".into());
    }
    found.boundary("never", &old.never, &new.never, None);
    found.boundary("ask", &old.ask, &new.ask, Some(&new.never));
    old.rules.iter().for_each(|rule| found.rule(rule, new.rule(&rule.name)));
    found.pipeline(old, new);
    let names: std::collections::BTreeSet<_> =
        old.agents.iter().chain(&new.agents).map(|agent| agent.name.as_str()).chain([MAIN]).collect();
    names.into_iter().for_each(|name| found.agent(name, old.entry_for(name), new.entry_for(name)));
    for (subject, old, new) in [
        ("[exempt] authors", &old.exempt_authors, &new.exempt_authors),
        ("[exempt] branches", &old.exempt_branches, &new.exempt_branches),
        ("[shell] wrappers", &old.wrappers, &new.wrappers),
        ("[pipeline] tools", &old.pipeline.tools, &new.pipeline.tools),
        ("[run] hosts", &old.run.hosts, &new.run.hosts),
        ("[run] env", &old.run.env, &new.run.env),
        ("[run] read", &old.run.read, &new.run.read),
    ] {
        found.grant(subject, &(0..0), Some(old), Some(new), gained_names);
    }
    found.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loosenings(old: &str, new: &str) -> Vec<String> {
        let parse = |body: &str| Policy::parse(&format!("version = 1\n{body}")).unwrap();
        between(&parse(old), &parse(new)).into_iter().map(|loosening| loosening.what).collect()
    }

    #[test]
    fn only_what_allows_more_is_reported() {
        for (old, new, expected) in [
            ("[agents.a]\nwrite='docs/**'", "[agents.a]\nwrite='docs/api/*.md'", vec![]),
            (
                "[agents.a]\nwrite='docs/*.md'",
                "[agents.a]\nwrite='docs/**'",
                vec!["[agents.a] write gains `docs/**`"],
            ),
            (
                "[agents.a]\nwrite=['src/**','!src/gen/**']",
                "[agents.a]\nwrite='src/**'",
                vec!["[agents.a] write no longer leaves out `src/gen/**`"],
            ),
            ("[agents.a]\nrun='git'", "[agents.a]\nrun='git diff'", vec![]),
            ("[agents.a]\nrun='git diff'", "[agents.a]\nrun='git'", vec!["[agents.a] run gains `git`"]),
            ("[agents.a]\nread='src/**'", "[agents.a]", vec!["[agents.a] read is no longer limited"]),
            ("", "[agents.a]\ntools='Read'", vec![]),
            (
                "[never]\nwrite='AGENTS.md'",
                "[never]\nwrite='/AGENTS.md'",
                vec!["[never] write no longer covers `AGENTS.md`"],
            ),
            (
                "[never]\nread='.env*'",
                "[never]\nread=['.env*','!.env.prod']",
                vec!["[never] read now leaves out `.env.prod`"],
            ),
            ("[ask]\nwrite='a/**'", "[never]\nwrite='a/**'", vec![]),
            (
                "[never]\nrun='git push'",
                "[never]\nrun='git push --force'",
                vec!["[never] run no longer covers `git push`"],
            ),
            (
                "[rules.d]\nwhen='a'\nrequire='b'",
                "[rules.d]\nwhen='a'\nrequire='b'\nlevel='warn'",
                vec!["the rule `d` now only warns"],
            ),
        ] {
            assert_eq!(loosenings(old, new), expected, "{old} → {new}");
        }
    }
}
