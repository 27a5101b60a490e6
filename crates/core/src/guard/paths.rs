//! Rulings on the files that a call reads and writes.
//!
//! A boundary is matched against every name that a file has, and against everything in a folder
//! that is taken whole. A grant must cover the place that the call really reaches.

use std::path::Path;

use checkrein_shell::fs::{FileKind, MAX_ENTRIES, is_dependency_folder, walk_own_files};
use checkrein_shell::{Reach, text, value};

use crate::event::Verdict;
use crate::guard::Judge;
use crate::guard::lists::cited;
use crate::guard::location::Location;
use crate::guard::ruling::{RuleSource, Ruling};
use crate::policy::pattern::{Anchor, Glob, Pattern};
use crate::policy::{Boundary, ListEntry, Patterns};
use crate::{paths, proposals};

/// How sure it is that a write lands at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    Known,
    /// The path is one of the places where the write may land, as when part of its name is
    /// computed.
    Guessed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Write,
}

impl Access {
    /// The key of its lists in the policy, which is also the verb in a message.
    fn key(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
        }
    }

    fn list_in(self, boundary: &Boundary) -> &Patterns {
        match self {
            Self::Read => &boundary.read,
            Self::Write => &boundary.write,
        }
    }
}

/// The first entry that could cover some file in this folder, or in one below it.
fn entry_leading_into<'p>(grant: &'p Patterns, folder: &str) -> Option<&'p ListEntry<Pattern>> {
    let leads_there = |glob: &Glob| {
        let fixed = Path::new(glob.fixed_prefix());
        match glob.anchor {
            Anchor::Anywhere => true,
            Anchor::Project => fixed.starts_with(folder) || Path::new(folder).starts_with(fixed),
            Anchor::Home | Anchor::FileSystem => false,
        }
    };
    grant
        .included()
        .find(|entry| entry.value.globs.iter().any(leads_there))
}

fn is_pre_commit_file(location: &Location) -> bool {
    location
        .relative
        .as_deref()
        .is_some_and(|path| paths::PRE_COMMIT_FILES.contains(&path))
}

impl Judge<'_> {
    pub(super) fn read(&mut self, path: &Path, reach: Reach) {
        let entry = self.locator.entry(path);
        let target = self.locator.target(&entry);
        let grant = self.agent.and_then(|entry| entry.read.as_ref());
        let mut touched = self.touched(&target, reach, Access::Read);
        touched.extend((entry != target).then_some(entry));
        let advice = "Work without its content. If you need a value from it, ask the user.";
        let bounded = self.strictest_boundary(Access::Read, &touched, &|| advice.into());
        let granted = self.granted("read", grant, &target, &[]);
        self.keep_stricter(bounded, granted);
        self.read_of_credentials(path, &target, reach);
        self.read_of_copies(&target);
    }

    /// The ruling that refuses a read of this file, if `[never]` covers it.
    pub(super) fn refusal_to_read(&self, path: &Path) -> Option<Ruling> {
        let entry = self.locator.entry(path);
        let both = [self.locator.target(&entry), entry];
        self.strictest_boundary(Access::Read, &both, &String::new)
            .filter(|ruling| ruling.verdict == Verdict::Deny)
    }

    pub(super) fn unknown_read(&mut self) {
        let action = || "read a file whose name is computed".to_owned();
        let grant = self.agent.and_then(|entry| entry.read.as_ref());
        // The name could be any, so only a list of nothing but `*` is sure to cover it.
        let ruling = self.grant("read", &action, grant, |read| {
            match read.entries.as_slice() {
                [only] if only.text == "*" => Some(cited(only)),
                _ => None,
            }
        });
        self.rulings.push(ruling);
    }

    /// Rules on a write. The policy's rules hold even where the path is only a guess, but the
    /// ticket is asked only about paths that are known.
    pub(super) fn write(&mut self, path: &Path, reach: Reach, certainty: Certainty) {
        self.locator.has_written = true;
        let entry = self.locator.entry(path);
        // `rm link` removes the link itself, but `rm -r link/` removes what it leads to.
        let takes_entry =
            reach == Reach::Whole && !path.as_os_str().to_string_lossy().ends_with('/');
        let mut target = if takes_entry {
            entry.clone()
        } else {
            self.locator.target(&entry)
        };
        target.is_folder |= reach == Reach::NewFolder;
        if self.may_propose()
            && let Some(path) = &target.relative
            && proposals::is_proposal(path, target.is_folder)
        {
            return self.rulings.push(Ruling::free(
                format!("write {}", target.shown()),
                "a proposal, which only a person applies",
            ));
        }
        let mut touched = self.touched(&target, reach, Access::Write);
        let inside = 1..touched.len();
        touched.extend((entry != target).then_some(entry));
        touched.extend(self.locator.aliases(&target));
        let held = touched.get(inside).unwrap_or_default();

        let advice = || self.advice_for_write(&target, &target, reach);
        let bounded = self.strictest_boundary(Access::Write, &touched, &advice);
        if let Some(built_in) = self.refusal_of_protected(&touched, &target, reach) {
            // Where the team's policy refuses this too, its own line is the better thing to cite.
            // In observe mode that line is not enforced, so the built-in rule must stand.
            let policy_refuses = bounded.as_ref().is_some_and(|ruling| {
                ruling.verdict == Verdict::Deny && ruling.is_enforced(self.context.policy)
            });
            if !policy_refuses {
                return self.rulings.push(built_in);
            }
        }
        let grant = self.agent.and_then(|entry| entry.write.as_ref());
        let granted = match reach {
            Reach::NewFolder => self.granted_folder(grant, &target),
            _ => self.granted("write", grant, &target, held),
        };
        self.keep_stricter(bounded, granted);
        if certainty == Certainty::Known {
            self.ticket_write(&target, held, reach);
        }
    }

    /// The built-in refusal for the first of `touched` that no agent may write.
    fn refusal_of_protected(
        &self,
        touched: &[Location],
        target: &Location,
        reach: Reach,
    ) -> Option<Ruling> {
        for location in touched {
            if self.is_hook_upkeep && is_pre_commit_file(location) {
                continue;
            }
            if let Some(what) = self.protected().what(location, reach) {
                return Some(Ruling::built_in(
                    format!("write {}", location.shown()),
                    &format!("no agent changes {what}"),
                    self.advice_for_write(location, target, reach),
                ));
            }
        }
        None
    }

    /// What to do instead of a write to `target`, which is refused because it touches `location`.
    fn advice_for_write(&self, location: &Location, target: &Location, reach: Reach) -> String {
        if self.protected().what(location, Reach::Content) == Some(paths::RECORDS) {
            "Only checkrein writes there. `checkrein status` gives the next step.".into()
        } else if reach == Reach::Whole && target.relative.as_deref() == Some("") {
            "That is a whole work tree. Use `git worktree remove` for one that is no longer \
             needed."
                .into()
        } else if is_pre_commit_file(location) {
            format!(
                "You may move another hook's version, or add a published hook with no `entry`, \
                 with your tool for editing files. {}",
                self.way_to_change(location)
            )
        } else {
            self.way_to_change(location)
        }
    }

    /// `location` itself, followed by everything in it if it is a folder that is touched as a
    /// whole.
    fn touched(&mut self, location: &Location, reach: Reach, access: Access) -> Vec<Location> {
        let mut touched = vec![location.clone()];
        if reach != Reach::Whole || !location.is_folder {
            return touched;
        }
        let disk = self.context.disk;
        let policy = self.context.policy;
        // Only a folder in the project is listed. Elsewhere we look just for the paths that the
        // policy names, so that a scratch clone can be removed whatever it holds.
        if location.relative.is_some() {
            let held = walk_own_files(disk, self.context.git, &location.absolute, MAX_ENTRIES);
            if held.len() >= MAX_ENTRIES {
                let action = format!("take all of {}", location.shown());
                let rule = format!(
                    "it holds more than {MAX_ENTRIES} entries, so a protected one may go unseen"
                );
                self.rulings.push(Ruling::new(
                    Verdict::Ask,
                    action,
                    rule,
                    RuleSource::BuiltIn,
                    "Take its folders one at a time.",
                ));
            }
            touched.extend(held.iter().map(|(path, kind)| location.below(path, *kind)));
        }
        let lists = [&policy.never, &policy.ask].map(|boundary| access.list_in(boundary));
        for glob in lists.into_iter().flat_map(Patterns::included_globs) {
            let base = self
                .locator
                .outside_base(glob)
                .unwrap_or(&self.context.tree.root);
            let named = base.join(glob.fixed_prefix());
            if named.starts_with(&location.absolute) && disk.kind(&named).is_some() {
                touched.push(self.locator.entry(&named));
            }
        }
        touched
    }

    /// The first of the strictest rulings that a boundary gives on any of `touched`.
    fn strictest_boundary(
        &self,
        access: Access,
        touched: &[Location],
        advice: &dyn Fn() -> String,
    ) -> Option<Ruling> {
        let policy = self.context.policy;
        let mut strictest: Option<Ruling> = None;
        for location in touched {
            let find = |boundary: &Boundary| {
                self.locator
                    .bounded_by(access.list_in(boundary), location)
                    .map(cited)
            };
            // Wording the advice looks at the disk, so that is done only where an entry matches.
            if find(&policy.never).is_none() && find(&policy.ask).is_none() {
                continue;
            }
            let action = || format!("{} {}", access.key(), location.shown());
            if let Some(ruling) = self.boundary(access.key(), &action, &advice(), find)
                && strictest
                    .as_ref()
                    .is_none_or(|so_far| ruling.verdict > so_far.verdict)
            {
                strictest = Some(ruling);
            }
        }
        strictest
    }

    /// The ruling of the agent's `read` or `write` list. `held` is what is inside the target, if
    /// that is a folder which is taken whole. The folder is granted if every file in it is.
    pub(super) fn granted(
        &self,
        key: &str,
        grant: Option<&Patterns>,
        target: &Location,
        held: &[Location],
    ) -> Ruling {
        let is_leaf = |location: &&Location| {
            !location.is_folder || is_dependency_folder(self.context.disk, &location.absolute)
        };
        let mut leaves = held.iter().filter(is_leaf);
        let lacking = grant.and_then(|grant| {
            leaves
                .clone()
                .find(|leaf| self.locator.granted_by(grant, leaf).is_none())
        });
        let (judged, named) = match (lacking, leaves.next()) {
            (Some(lacking), _) => (lacking, lacking),
            (None, Some(first)) if target.relative.is_some() => (first, target),
            (None, _) => (target, target),
        };
        self.grant(
            key,
            &|| format!("{key} {}", named.shown()),
            grant,
            |grant| self.locator.granted_by(grant, judged).map(cited),
        )
    }

    /// Rules on making a folder. It is allowed wherever the agent could write some file inside it.
    fn granted_folder(&self, grant: Option<&Patterns>, folder: &Location) -> Ruling {
        let action = || format!("make the folder {}", folder.shown());
        self.grant("write", &action, grant, |grant| {
            self.locator
                .granted_by(grant, folder)
                .or_else(|| entry_leading_into(grant, folder.relative.as_ref()?))
                .map(cited)
        })
    }

    /// An agent that may write nothing leaves no proposals either.
    fn may_propose(&self) -> bool {
        self.agent
            .and_then(|entry| entry.write.as_ref())
            .is_none_or(|write| !write.is_empty())
    }

    /// Tells the agent how to propose a change to a file that it may not write, if it can.
    fn way_to_change(&self, location: &Location) -> String {
        if !location.is_folder
            && self.context.disk.kind(&location.absolute) != Some(FileKind::Link)
            && let Some(path) = &location.relative
            && value::is_literal(path)
            && proposals::can_propose(path)
            && self.may_propose()
        {
            return format!(
                "If the user asked for this change, write the whole new file to {}, and tell them \
                 that `checkrein accept` shows and applies it.",
                text::printable(&proposals::path_for(path))
            );
        }
        "Leave it as it is, and tell the user what you would change.".into()
    }
}
