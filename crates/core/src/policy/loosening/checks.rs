//! Finds what is newly left unchecked: under `[rules]`, `[commands]` and `[[packages]]`.

use crate::policy::loosening::{Found, NOWHERE, covers_more};
use crate::policy::{Level, Names, Package, Patterns, ProjectCommands, Rule};

/// We cannot tell whether one command checks as much as another, so any that is changed counts as
/// dropped.
fn dropped_commands<'a>(old: &'a Names, new: &Names) -> Vec<&'a str> {
    let mut commands = old.texts();
    commands.retain(|command| !new.has(command));
    commands
}

/// Whether a rule's `when` or `with` holds for fewer changes. An empty one holds for all.
fn is_narrowed(old: &Patterns, new: &Patterns) -> bool {
    !new.is_empty() && (old.is_empty() || covers_more(old, new))
}

impl Found<'_> {
    pub(super) fn rule(&mut self, old: &Rule, new: Option<&Rule>) {
        let key = format!("rules.{}", old.name);
        let Some(new) = new else {
            return self.add(&key, &NOWHERE, format!("the rule `{}` is gone", old.name));
        };
        let Rule {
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
            tells_user: _,
        } = new;
        let mut add = |how: &str| self.add(&key, span, format!("the rule `{name}` {how}"));
        if *level < old.level {
            add(match level {
                Level::Remind => "now only reminds",
                Level::Warn => "now only warns",
                Level::BlockAgents | Level::Block => "now blocks only agents",
            });
        }
        if *waive < old.waive {
            add("is easier to waive");
        }
        if *per < old.per {
            add("is now met by any commit of the branch");
        }
        if *kind != old.kind {
            add("is now another rule");
        }
        if is_narrowed(&old.when, when) {
            add("is set off by fewer files");
        }
        if is_narrowed(&old.with, with) {
            add("applies less often");
        }
        if covers_more(require, &old.require) {
            add("is met by more files");
        }
    }

    pub(super) fn commands(&mut self, old: &ProjectCommands, new: &ProjectCommands) {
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
            for command in dropped_commands(old, new) {
                let what = format!("[commands] {key} no longer runs `{command}`");
                self.add(&format!("commands.{key}"), &(new.at..new.at), what);
            }
        }
    }

    pub(super) fn packages(&mut self, old: &[Package], new: &[Package]) {
        for package in new {
            self.package(old.iter().find(|old| old.path == package.path), package);
        }
        for Package { path, .. } in old {
            if new.iter().all(|package| package.path != *path) {
                self.add(
                    "packages",
                    &NOWHERE,
                    format!("the package `{path}` is gone"),
                );
            }
        }
    }

    /// A new package counts as looser too, since its files no longer call for the commands that
    /// covered them.
    fn package(&mut self, old: Option<&Package>, new: &Package) {
        let Package {
            path,
            span,
            lint,
            test,
            needs,
        } = new;
        let mut add = |how: &str| self.add("packages", span, format!("the package `{path}` {how}"));
        let Some(old) = old else {
            return add("now has commands of its own");
        };
        for (old, new) in [(&old.lint, lint), (&old.test, test)] {
            for command in dropped_commands(old, new) {
                add(&format!("no longer runs `{command}`"));
            }
        }
        if covers_more(&old.needs, needs) {
            add("is affected by fewer files");
        }
    }
}
