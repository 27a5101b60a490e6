//! Lists every way in which one policy allows more than another. That serves to review a change to
//! the policy, and to hold a policy to the shared ones that it extends.
//!
//! Each table is destructured with no `..`, so that a new key does not compile until it is
//! considered here.

mod checks;
mod permissions;
mod pipeline;

use std::collections::BTreeSet;
use std::ops::Range;

use checkrein_shell::wildcard::Case;

use crate::policy::coverage::gained;
use crate::policy::{Docs, Guests, MAIN, Mode, Patterns, Policy, Tests, Tracker};

#[derive(Debug, PartialEq, Eq)]
pub struct Loosening {
    /// The policy's key, with dots between its parts.
    pub key: String,
    pub what: String,
    /// Where it is written in the newer policy. It starts at 0 if it has no place there.
    pub span: Range<usize>,
}

/// The place of a loosening that no line of the newer policy shows.
const NOWHERE: Range<usize> = 0..0;

/// The ways in which `new` allows more than `old`.
pub fn between(old: &Policy, new: &Policy) -> Vec<Loosening> {
    let Policy {
        source,
        may_loosen,
        commands,
        packages,
        never,
        ask,
        protect,
        exempt_authors,
        exempt_branches,
        agents,
        pipeline,
        run,
        tracker,
        wrappers,
        guests,
        // The methods below read these from `new`.
        shared: _,
        extends_at: _,
        mode: _,
        base: _,
        rules: _,
        docs: _,
        tests: _,
        knowledge: _,
        // These allow nothing.
        clients: _,
        stack: _,
        examples: _,
    } = new;
    let mut found = Found {
        new_text: &source.text,
        loosenings: Vec::new(),
    };
    found.mode(old.mode, new.mode);
    found.guests(&old.guests, guests);
    found.extends(old, new);
    found.more_names("may_loosen", &old.may_loosen, may_loosen);
    found.boundary("never", &old.never, never, None);
    found.boundary("ask", &old.ask, ask, Some(never));
    found.protect(&old.protect, protect);
    for rule in &old.rules {
        found.rule(rule, new.rule(&rule.name));
    }
    found.commands(&old.commands, commands);
    found.packages(&old.packages, packages);
    found.pipeline(&old.pipeline, pipeline);
    found.run(&old.run, run);
    found.layout(old, new);
    found.tracker(&old.tracker, tracker);
    let names = old
        .agents
        .iter()
        .chain(agents)
        .map(|agent| agent.name.as_str());
    for name in BTreeSet::from_iter(names.chain([MAIN])) {
        found.agent(name, old, new);
    }
    found.more_names("exempt.authors", &old.exempt_authors, exempt_authors);
    found.more_names("exempt.branches", &old.exempt_branches, exempt_branches);
    found.more_names("shell.wrappers", &old.wrappers, wrappers);
    found.loosenings
}

/// Whether `one` covers some path that `other` does not.
fn covers_more(one: &Patterns, other: &Patterns) -> bool {
    !gained(other, one, Case::Exact).is_empty()
}

/// Collects the loosenings. Each method compares one part of the two policies.
struct Found<'a> {
    new_text: &'a str,
    loosenings: Vec<Loosening>,
}

impl Found<'_> {
    fn add(&mut self, key: &str, span: &Range<usize>, what: impl Into<String>) {
        self.loosenings.push(Loosening {
            key: key.into(),
            what: what.into(),
            span: span.clone(),
        });
    }

    /// Adds a loosening of a value whose place the policy does not keep. Its key is searched for
    /// in the text, below the table's header, which is the first word of `what`.
    fn add_at_key(&mut self, key: &str, what: &str) {
        let name = key.rsplit('.').next().unwrap_or(key);
        let table = what.split(' ').next().unwrap_or(what);
        let table_at = self.new_text.find(table).unwrap_or(0);
        let below = self.new_text.get(table_at..).unwrap_or_default();
        let at = match below.find(&format!("\n{name}")) {
            Some(offset) => table_at + offset + 1,
            None => table_at,
        };
        self.add(key, &(at..at), what);
    }

    fn mode(&mut self, old: Mode, new: Mode) {
        if (old, new) == (Mode::Enforce, Mode::Observe) {
            let at = self.new_text.find("observe").unwrap_or(0);
            let what = "the mode is now `observe`, so the team's rules refuse nothing";
            self.add("mode", &(at..at), what);
        }
    }

    fn guests(&mut self, old: &Guests, new: &Guests) {
        let Guests {
            install,
            are_refused,
        } = new;
        if old.are_refused && !are_refused {
            let what = "agents may now work where checkrein is not installed";
            self.add("project.absent", &NOWHERE, what);
        }
        if old.install != *install && install.is_some() {
            let what = "newcomers are told to run another install command";
            self.add("project.install", &NOWHERE, what);
        }
    }

    fn extends(&mut self, old: &Policy, new: &Policy) {
        for origin in old.shared.iter().map(|pin| &pin.origin) {
            let mut kept = new.shared.iter().map(|pin| &pin.origin);
            if !kept.any(|kept| kept.git == origin.git && kept.path == origin.path) {
                let what = format!(
                    "the policy no longer extends {} in {}",
                    origin.path, origin.git
                );
                self.add("extends", &(new.extends_at..new.extends_at), what);
            }
        }
    }

    /// Compares the keys that say where the project has its base branch, docs, tests and notes.
    fn layout(&mut self, old: &Policy, new: &Policy) {
        if old.base != new.base {
            self.add_at_key("base", "base names another branch");
        }
        let Docs { living, past } = &new.docs;
        if covers_more(past, &old.docs.past) || covers_more(&old.docs.living, living) {
            self.add_at_key("docs", "[docs] lets more pages go stale");
        }
        if covers_more(living, &old.docs.living) {
            self.add_at_key("docs", "[docs] puts more files in `@docs`");
        }
        let spelt = |Tests { files, run }: &Tests| (files.texts().join(" "), run.clone());
        if old.tests.iter().map(spelt).ne(new.tests.iter().map(spelt)) {
            self.add_at_key("tests", "[[tests]] runs test files in another way");
        }
        if covers_more(&new.knowledge, &old.knowledge) {
            self.add_at_key(
                "knowledge.paths",
                "[knowledge] takes more files out of review",
            );
        }
    }

    fn tracker(&mut self, old: &Tracker, new: &Tracker) {
        let Tracker {
            jira,
            api,
            github,
            edition: _,
            acceptance: _,
        } = new;
        if old.jira.is_some() && (old.jira != *jira || old.api != *api) {
            self.add_at_key("tracker.jira", "[tracker] sends tokens to another address");
        }
        if old.github != *github {
            self.add_at_key("tracker.github", "[tracker] names another repository");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loosenings(old: &str, new: &str) -> Vec<String> {
        let parse = |body: &str| Policy::for_test(&format!("version = 1\n{body}")).unwrap();
        between(&parse(old), &parse(new))
            .into_iter()
            .map(|loosening| loosening.what)
            .collect()
    }

    #[test]
    fn only_what_allows_more_is_reported() {
        for (old, new, expected) in [
            (
                "[agents.a]\nwrite='docs/**'",
                "[agents.a]\nwrite='docs/api/*.md'",
                vec![],
            ),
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
            (
                "[agents.a]\nrun='git'",
                "[agents.a]\nrun='git diff'",
                vec![],
            ),
            (
                "[agents.a]\nrun='git diff'",
                "[agents.a]\nrun='git'",
                vec!["[agents.a] run gains `git`"],
            ),
            (
                "[agents.a]\nread='src/**'",
                "[agents.a]",
                vec!["[agents.a] read is no longer limited"],
            ),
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
            ("", "[protect]\nwork=true", vec![]),
            (
                "",
                "[protect]\ndata=false",
                vec![
                    "[protect] data is off, so agents may destroy a database, infrastructure, a \
                     volume or a disk",
                ],
            ),
            ("[commands]\ntest='a'", "[commands]\ntest=['a','b']", vec![]),
            (
                "[commands]\ntest='a'",
                "[commands]\ntest='true'",
                vec!["[commands] test no longer runs `a`"],
            ),
            (
                "",
                "[agents.main]\nretries=9",
                vec!["[agents.main] retries rises to 9"],
            ),
            ("", "base='mine'", vec!["base names another branch"]),
            (
                "",
                "[pipeline]\nui=[]",
                vec!["[pipeline] may send fewer files to ui-reviewer"],
            ),
            (
                "",
                "[run]\nsetup='x'",
                vec!["[run] has another set-up command"],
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
