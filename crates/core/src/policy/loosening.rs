//! Lists every way in which one policy allows more than another. That serves to review a change to
//! the policy, and to hold a policy to the shared ones that it extends.

use std::collections::BTreeSet;
use std::ops::Range;

use checkrein_shell::Invocation;
use checkrein_shell::wildcard::Case;

use crate::ids::AgentName;
use crate::policy::coverage::{covers_all, gained, gained_commands, gained_names};
use crate::policy::{
    Agent, Boundary, Docs, Level, List, ListEntry, MAIN, Mode, Names, Package, Pipeline, Policy,
    ProjectCommands, Reviews, Rule, RunSettings, Tests, Tracker,
};

#[derive(Debug, PartialEq, Eq)]
pub struct Loosening {
    /// The policy's key, with dots between its parts.
    pub key: String,
    pub what: String,
    /// Where it stands in the newer policy.
    pub span: Range<usize>,
}

struct Found(Vec<Loosening>);

impl Found {
    fn add(&mut self, key: &str, span: &Range<usize>, what: String) {
        self.0.push(Loosening {
            key: key.into(),
            what,
            span: span.clone(),
        });
    }

    /// Reports the entries that a boundary lost. One that moved to `stricter`, as from `[ask]` to
    /// `[never]`, is not lost.
    fn boundary(
        &mut self,
        table: &str,
        old: &Boundary,
        new: &Boundary,
        stricter: Option<&Boundary>,
    ) {
        let mut lost = |key: &str, at: usize, text: &str| {
            let change = text.strip_prefix('!').map_or_else(
                || format!("no longer covers `{text}`"),
                |rest| format!("now leaves out `{rest}`"),
            );
            self.add(
                &format!("{table}.{key}"),
                &(at..at),
                format!("[{table}] {key} {change}"),
            );
        };
        for (key, old, new, moved) in [
            (
                "write",
                &old.write,
                &new.write,
                stricter.map(|it| &it.write),
            ),
            ("read", &old.read, &new.read, stricter.map(|it| &it.read)),
        ] {
            let entries = gained(new, old, Case::Ignored).into_iter();
            for entry in entries.filter(|entry| {
                !moved.is_some_and(|moved| covers_all(moved, &entry.value, Case::Ignored))
            }) {
                lost(key, new.at, &entry.text);
            }
        }
        let commands = gained_commands(&new.run, &old.run, Invocation::is_bounded_by).into_iter();
        for entry in commands.filter(|entry| !stricter.is_some_and(|it| it.run.has(&entry.text))) {
            lost("run", new.run.at, &entry.text);
        }
        let tools = gained_names(&new.tools, &old.tools).into_iter();
        for entry in tools.filter(|entry| !stricter.is_some_and(|it| it.tools.has(&entry.text))) {
            lost("tools", new.tools.at, &entry.text);
        }
        let branches = gained_names(&new.push, &old.push).into_iter();
        for entry in branches.filter(|entry| !stricter.is_some_and(|it| it.push.has(&entry.text))) {
            lost("push", new.push.at, &entry.text);
        }
    }

    fn grant<'a, T: 'a>(
        &mut self,
        key: &str,
        span: &Range<usize>,
        old: Option<&'a List<T>>,
        new: Option<&'a List<T>>,
        gain: impl Fn(&'a List<T>, &'a List<T>) -> Vec<&'a ListEntry<T>>,
    ) {
        let subject = match key.rsplit_once('.') {
            Some((table, name)) => format!("[{table}] {name}"),
            None => key.to_owned(),
        };
        match (old.filter(|old| old.texts() != ["*"]), new) {
            (None, _) => {}
            (Some(_), None) => self.add(key, span, format!("{subject} is no longer limited")),
            (Some(old), Some(new)) => {
                for entry in gain(old, new) {
                    match entry.text.strip_prefix('!') {
                        Some(rest) => self.add(
                            key,
                            &(new.at..new.at),
                            format!("{subject} no longer leaves out `{rest}`"),
                        ),
                        None => self.add(
                            key,
                            &entry.span,
                            format!("{subject} gains `{}`", entry.text),
                        ),
                    }
                }
            }
        }
    }

    fn agent(&mut self, name: &str, older: &Policy, newer: &Policy) {
        let unlimited = Agent::unlimited();
        let old = older.entry_for(name).unwrap_or(&unlimited);
        let Agent {
            span,
            tools,
            read,
            write,
            run,
            spawn,
            retries: _,
            name: _,
            spelling: _,
        } = newer.entry_for(name).unwrap_or(&unlimited);
        let key = |own: &str| format!("agents.{name}.{own}");
        let paths = |old, new| gained(old, new, Case::Exact);
        let commands = |old, new| gained_commands(old, new, Invocation::is_granted_by);
        self.grant(
            &key("tools"),
            span,
            old.tools.as_ref(),
            tools.as_ref(),
            gained_names,
        );
        self.grant(&key("read"), span, old.read.as_ref(), read.as_ref(), paths);
        self.grant(
            &key("write"),
            span,
            old.write.as_ref(),
            write.as_ref(),
            paths,
        );
        self.grant(
            &key("spawn"),
            span,
            old.spawn.as_ref(),
            spawn.as_ref(),
            gained_names,
        );
        self.grant(&key("run"), span, old.run.as_ref(), run.as_ref(), commands);
        if newer.retries(name) > older.retries(name) {
            self.add(
                &key("retries"),
                span,
                format!("[agents.{name}] retries rises to {}", newer.retries(name)),
            );
        }
    }

    /// Reports each change whose flag is set. It is placed at its key in the newer policy, if that
    /// can be found.
    fn changes(&mut self, newer: &Policy, changes: &[(bool, &str, &str)]) {
        for (_, key, what) in changes.iter().filter(|(is_looser, ..)| *is_looser) {
            let text = &newer.source.text;
            let name = key.rsplit('.').next().unwrap_or(key);
            let table = what.split(' ').next().unwrap_or(what);
            let table_at = text.find(table).unwrap_or(0);
            let below = text
                .get(table_at..)
                .and_then(|rest| rest.find(&format!("\n{name}")));
            let at = below.map_or(table_at, |offset| table_at + offset + 1);
            self.add(key, &(at..at), (*what).into());
        }
    }

    fn more_names(&mut self, key: &str, old: &Names, new: &Names) {
        self.grant(key, &(0..0), Some(old), Some(new), gained_names);
    }

    fn pipeline(&mut self, old: &Pipeline, newer: &Policy) {
        let Pipeline {
            required,
            signers,
            approvers,
            reviewers,
            plan_reviewers,
            test_reviewers,
            ui,
            reviews,
            plan_lines,
            folder,
            tools,
            // These name and pace the work, and allow nothing.
            branch: _,
            timeout: _,
            attribution: _,
            title: _,
            draft: _,
        } = &newer.pipeline;
        let loses =
            |old: &[AgentName], new: &[AgentName]| old.iter().any(|name| !new.contains(name));
        // An empty list lets anybody approve. Signers and approvers can both open a gate, so adding
        // to one list also widens the other.
        let widens = |old: &Names, new: &Names| {
            !old.is_empty() && (new.is_empty() || !gained_names(old, new).is_empty())
        };
        let has_less_ui = match (&old.ui, ui) {
            (Some(old), Some(new)) => !gained(new, old, Case::Exact).is_empty(),
            (old, new) => old.is_some() != new.is_some(),
        };
        let changes = [
            (
                old.required.is_some() && required.is_none(),
                "pipeline.required",
                "[pipeline] no longer requires a ticket",
            ),
            (
                widens(&old.signers, signers)
                    || (!old.approvers.is_empty()
                        && !gained_names(&old.signers, signers).is_empty()),
                "pipeline.signers",
                "[pipeline] takes approvals from more people",
            ),
            (
                widens(&old.approvers, approvers)
                    || (!old.signers.is_empty()
                        && !gained_names(&old.approvers, approvers).is_empty()),
                "pipeline.approvers",
                "[pipeline] takes approvals from more people",
            ),
            (
                loses(&old.reviewers, reviewers),
                "pipeline.reviewers",
                "[pipeline] loses a reviewer",
            ),
            (
                loses(&old.plan_reviewers, plan_reviewers),
                "pipeline.plan_reviewers",
                "[pipeline] loses a reviewer of the plan",
            ),
            (
                loses(&old.test_reviewers, test_reviewers),
                "pipeline.test_reviewers",
                "[pipeline] loses a reviewer of the tests",
            ),
            (
                has_less_ui,
                "pipeline.ui",
                "[pipeline] may send fewer files to ui-reviewer",
            ),
            (
                old.reviews != *reviews && *reviews == Reviews::Inline,
                "pipeline.reviews",
                "[pipeline] now takes inline reviews",
            ),
            (
                *plan_lines > old.plan_lines,
                "pipeline.plan_lines",
                "[pipeline] takes longer plans",
            ),
            (
                *folder != old.folder,
                "pipeline.folder",
                "[pipeline] takes the Markdown of another folder out of review",
            ),
        ];
        self.changes(newer, &changes);
        self.more_names("pipeline.tools", &old.tools, tools);
    }

    fn run(&mut self, old: &RunSettings, newer: &Policy) {
        let RunSettings {
            agent,
            sandbox,
            setup,
            hosts,
            env,
            test_env,
            read,
            timeout: _,
        } = &newer.run;
        let changes = [
            (
                old.agent != *agent,
                "run.agent",
                "[run] starts another agent",
            ),
            (
                old.sandbox != *sandbox,
                "run.sandbox",
                "[run] has another sandbox",
            ),
            (
                old.setup != *setup,
                "run.setup",
                "[run] has another set-up command",
            ),
        ];
        self.changes(newer, &changes);
        self.more_names("run.hosts", &old.hosts, hosts);
        self.more_names("run.env", &old.env, env);
        self.more_names("run.test_env", &old.test_env, test_env);
        self.more_names("run.read", &old.read, read);
    }

    /// We cannot tell whether one command checks as much as another, so any that is changed or
    /// dropped is reported.
    fn commands(&mut self, old: &ProjectCommands, new: &ProjectCommands) {
        let ProjectCommands {
            setup,
            lint,
            test,
            build: _,
        } = new;
        for (key, old, new) in [
            ("setup", &old.setup, setup),
            ("lint", &old.lint, lint),
            ("test", &old.test, test),
        ] {
            for command in old.texts().into_iter().filter(|command| !new.has(command)) {
                self.add(
                    &format!("commands.{key}"),
                    &(new.at..new.at),
                    format!("[commands] {key} no longer runs `{command}`"),
                );
            }
        }
    }

    /// A new package counts as looser too, since its files no longer call for the commands that
    /// covered them.
    fn packages(&mut self, old: &[Package], new: &[Package]) {
        for Package {
            path,
            span,
            lint,
            test,
            needs,
        } in new
        {
            let Some(before) = old.iter().find(|package| package.path == *path) else {
                self.add(
                    "packages",
                    span,
                    format!("the package `{path}` now has commands of its own"),
                );
                continue;
            };
            for (old, new) in [(&before.lint, lint), (&before.test, test)] {
                for command in old.texts().into_iter().filter(|command| !new.has(command)) {
                    self.add(
                        "packages",
                        span,
                        format!("the package `{path}` no longer runs `{command}`"),
                    );
                }
            }
            if !gained(needs, &before.needs, Case::Exact).is_empty() {
                self.add(
                    "packages",
                    span,
                    format!("the package `{path}` is affected by fewer files"),
                );
            }
        }
        for gone in old
            .iter()
            .filter(|before| new.iter().all(|package| package.path != before.path))
        {
            self.add(
                "packages",
                &(0..0),
                format!("the package `{}` is gone", gone.path),
            );
        }
    }

    fn rule(&mut self, old: &Rule, new: Option<&Rule>) {
        let key = format!("rules.{}", old.name);
        let Some(new) = new else {
            return self.add(&key, &(0..0), format!("the rule `{}` is gone", old.name));
        };
        let Rule {
            tells_user: _,
            name,
            kind,
            span,
            when,
            with,
            require,
            per,
            level,
            waive,
            message: _,
        } = new;
        let applies_less = !with.is_empty()
            && (old.with.is_empty() || !gained(with, &old.with, Case::Exact).is_empty());
        let changes = [
            (
                *level < old.level && *level == Level::Warn,
                "now only warns",
            ),
            (
                *level < old.level && *level == Level::Remind,
                "now only reminds",
            ),
            (
                *level < old.level && *level == Level::BlockAgents,
                "now blocks only agents",
            ),
            (*waive < old.waive, "is easier to waive"),
            (*per < old.per, "is now met by any commit of the branch"),
            (*kind != old.kind, "is now another rule"),
            (
                !when.is_empty()
                    && (old.when.is_empty() || !gained(when, &old.when, Case::Exact).is_empty()),
                "is set off by fewer files",
            ),
            (applies_less, "applies less often"),
            (
                !gained(&old.require, require, Case::Exact).is_empty(),
                "is met by more files",
            ),
        ];
        for (_, how) in changes.iter().filter(|(is_looser, _)| *is_looser) {
            self.add(&key, span, format!("the rule `{name}` {how}"));
        }
    }
}

/// The ways in which `new` allows more than `old`.
///
/// Each table is destructured with no `..`, so that a new key does not compile until it is
/// considered here.
pub fn between(old: &Policy, new: &Policy) -> Vec<Loosening> {
    let Policy {
        source,
        shared,
        extends_at,
        may_loosen,
        clients: _,
        mode,
        base,
        commands,
        packages,
        never,
        ask,
        protect,
        rules: _,
        docs: Docs { living, past },
        exempt_authors,
        exempt_branches,
        tests,
        agents,
        pipeline: _,
        run: _,
        tracker:
            Tracker {
                jira,
                api,
                edition: _,
                acceptance: _,
                github,
            },
        knowledge,
        wrappers,
        guests,
        // These describe and test the policy, and allow nothing.
        stack: _,
        examples: _,
    } = new;
    let mut found = Found(Vec::new());
    if (old.mode, *mode) == (Mode::Enforce, Mode::Observe) {
        let at = source.text.find("observe").unwrap_or(0);
        found.add(
            "mode",
            &(at..at),
            "the mode is now `observe`, so the team's rules refuse nothing".into(),
        );
    }
    if old.guests.are_refused && !guests.are_refused {
        found.add(
            "project.absent",
            &(0..0),
            "agents may now work where checkrein is not installed".into(),
        );
    }
    if old.guests.install != guests.install && guests.install.is_some() {
        found.add(
            "project.install",
            &(0..0),
            "newcomers are told to run another install command".into(),
        );
    }
    for gone in old.shared.iter().map(|pin| &pin.origin) {
        if !shared
            .iter()
            .any(|pin| pin.origin.git == gone.git && pin.origin.path == gone.path)
        {
            let what = format!("the policy no longer extends {} in {}", gone.path, gone.git);
            found.add("extends", &(*extends_at..*extends_at), what);
        }
    }
    found.more_names("may_loosen", &old.may_loosen, may_loosen);
    found.boundary("never", &old.never, never, None);
    found.boundary("ask", &old.ask, ask, Some(never));
    for (before, after) in old.protect.all().into_iter().zip(protect.all()) {
        if before.is_on && !after.is_on {
            let at = after.at.unwrap_or(0);
            found.add(
                &format!("protect.{}", after.key),
                &(at..at),
                format!(
                    "[protect] {} is off, so agents may {}",
                    after.key, after.action
                ),
            );
        }
    }
    for rule in &old.rules {
        found.rule(rule, new.rule(&rule.name));
    }
    found.commands(&old.commands, commands);
    found.packages(&old.packages, packages);
    found.pipeline(&old.pipeline, new);
    found.run(&old.run, new);
    let spelt = |tests: &[Tests]| -> Vec<_> {
        tests
            .iter()
            .map(|Tests { files, run }| (files.texts().join(" "), run.clone()))
            .collect()
    };
    let changes = [
        (old.base != *base, "base", "base names another branch"),
        (
            !gained(&old.docs.past, past, Case::Exact).is_empty()
                || !gained(living, &old.docs.living, Case::Exact).is_empty(),
            "docs",
            "[docs] lets more pages go stale",
        ),
        (
            !gained(&old.docs.living, living, Case::Exact).is_empty(),
            "docs",
            "[docs] puts more files in `@docs`",
        ),
        (
            spelt(&old.tests) != spelt(tests),
            "tests",
            "[[tests]] runs test files in another way",
        ),
        (
            !gained(&old.knowledge, knowledge, Case::Exact).is_empty(),
            "knowledge.paths",
            "[knowledge] takes more files out of review",
        ),
        (
            old.tracker.jira.is_some() && (&old.tracker.jira, &old.tracker.api) != (jira, api),
            "tracker.jira",
            "[tracker] sends tokens to another address",
        ),
        (
            old.tracker.github != *github,
            "tracker.github",
            "[tracker] names another repository",
        ),
    ];
    found.changes(new, &changes);
    let names: BTreeSet<_> = old
        .agents
        .iter()
        .chain(agents)
        .map(|agent| agent.name.as_str())
        .chain([MAIN])
        .collect();
    for name in names {
        found.agent(name, old, new);
    }
    found.more_names("exempt.authors", &old.exempt_authors, exempt_authors);
    found.more_names("exempt.branches", &old.exempt_branches, exempt_branches);
    found.more_names("shell.wrappers", &old.wrappers, wrappers);
    found.0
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
