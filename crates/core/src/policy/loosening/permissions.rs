//! Finds what agents may newly do: under `[never]`, `[ask]`, `[protect]` and `[agents]`.

use std::ops::Range;

use checkrein_shell::Invocation;
use checkrein_shell::wildcard::Case;

use crate::policy::coverage::{covers_all, gained, gained_commands, gained_names};
use crate::policy::loosening::Found;
use crate::policy::{Agent, Boundary, List, ListEntry, Names, Policy, Protect};

impl Found<'_> {
    /// Reports the entries that a boundary lost. One that moved to `stricter`, as from `[ask]` to
    /// `[never]`, is not lost.
    pub(super) fn boundary(
        &mut self,
        table: &str,
        old: &Boundary,
        new: &Boundary,
        stricter: Option<&Boundary>,
    ) {
        let Boundary {
            write,
            read,
            run,
            tools,
            push,
            messages: _,
        } = new;
        let mut lost = |key: &str, at: usize, text: &str| {
            let what = match text.strip_prefix('!') {
                Some(rest) => format!("[{table}] {key} now leaves out `{rest}`"),
                None => format!("[{table}] {key} no longer covers `{text}`"),
            };
            self.add(&format!("{table}.{key}"), &(at..at), what);
        };
        for (key, old, new, stricter) in [
            ("write", &old.write, write, stricter.map(|it| &it.write)),
            ("read", &old.read, read, stricter.map(|it| &it.read)),
        ] {
            for entry in gained(new, old, Case::Ignored) {
                if !stricter.is_some_and(|it| covers_all(it, &entry.value, Case::Ignored)) {
                    lost(key, new.at, &entry.text);
                }
            }
        }
        for entry in gained_commands(run, &old.run, Invocation::is_bounded_by) {
            if !stricter.is_some_and(|it| it.run.has(&entry.text)) {
                lost("run", run.at, &entry.text);
            }
        }
        for (key, old, new, stricter) in [
            ("tools", &old.tools, tools, stricter.map(|it| &it.tools)),
            ("push", &old.push, push, stricter.map(|it| &it.push)),
        ] {
            for entry in gained_names(new, old) {
                if !stricter.is_some_and(|it| it.has(&entry.text)) {
                    lost(key, new.at, &entry.text);
                }
            }
        }
    }

    pub(super) fn protect(&mut self, old: &Protect, new: &Protect) {
        for (before, after) in old.all().into_iter().zip(new.all()) {
            if before.is_on && !after.is_on {
                let (key, at) = (after.key, after.at.unwrap_or(0));
                let what = format!("[protect] {key} is off, so agents may {}", after.action);
                self.add(&format!("protect.{key}"), &(at..at), what);
            }
        }
    }

    pub(super) fn agent(&mut self, name: &str, older: &Policy, newer: &Policy) {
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
        self.grant(&key("tools"), span, &old.tools, tools, gained_names);
        self.grant(&key("read"), span, &old.read, read, paths);
        self.grant(&key("write"), span, &old.write, write, paths);
        self.grant(&key("spawn"), span, &old.spawn, spawn, gained_names);
        self.grant(&key("run"), span, &old.run, run, commands);
        let retries = newer.retries(name);
        if retries > older.retries(name) {
            let what = format!("[agents.{name}] retries rises to {retries}");
            self.add(&key("retries"), span, what);
        }
    }

    /// Compares one list of an agent, whose entry is at `span`. `None` is unlimited, and `gain`
    /// gives the entries by which the second list allows more than the first.
    fn grant<'a, T>(
        &mut self,
        key: &str,
        span: &Range<usize>,
        old: &'a Option<List<T>>,
        new: &'a Option<List<T>>,
        gain: impl Fn(&'a List<T>, &'a List<T>) -> Vec<&'a ListEntry<T>>,
    ) {
        match (old, new) {
            (Some(old), _) if allows_all(old) => {}
            (Some(old), Some(new)) => self.add_gains(key, new.at, gain(old, new)),
            (Some(_), None) => self.add(key, span, format!("{} is no longer limited", shown(key))),
            (None, _) => {}
        }
    }

    /// Reports the names that a list has gained, where each name allows something.
    pub(super) fn more_names(&mut self, key: &str, old: &Names, new: &Names) {
        if !allows_all(old) {
            self.add_gains(key, new.at, gained_names(old, new));
        }
    }

    /// An exclusion that is gone has no place of its own, so it is reported at the list's offset.
    fn add_gains<T>(&mut self, key: &str, list_at: usize, entries: Vec<&ListEntry<T>>) {
        for entry in entries {
            let (span, how) = match entry.text.strip_prefix('!') {
                Some(rest) => (list_at..list_at, format!("no longer leaves out `{rest}`")),
                None => (entry.span.clone(), format!("gains `{}`", entry.text)),
            };
            self.add(key, &span, format!("{} {how}", shown(key)));
        }
    }
}

fn allows_all<T>(list: &List<T>) -> bool {
    list.texts() == ["*"]
}

/// Shows `run.hosts` as `[run] hosts`.
fn shown(key: &str) -> String {
    match key.rsplit_once('.') {
        Some((table, name)) => format!("[{table}] {name}"),
        None => key.to_owned(),
    }
}
