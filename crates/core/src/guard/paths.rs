//! Rulings on reads and writes.

use std::path::Path;

use checkrein_shell::fs::{FileKind, MAX_ENTRIES, is_dependency_folder, walk_own_files};
use checkrein_shell::{Reach, text, value};

use crate::event::Verdict;
use crate::guard::location::Location;
use crate::guard::ruling::{RuleSource, Ruling};
use crate::guard::{Judge, builtin, cited};
use crate::policy::pattern::{Anchor, Glob};
use crate::policy::{Boundary, Patterns};
use crate::{paths, proposals};

/// How sure it is that a write lands at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    Known,
    /// The path is one of the places where the write may land, as when part of its name is computed.
    Guessed,
}

fn reads(boundary: &Boundary) -> &Patterns {
    &boundary.read
}

fn writes(boundary: &Boundary) -> &Patterns {
    &boundary.write
}

fn is_pre_commits(location: &Location) -> bool {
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
        let mut touched = self.touched(&target, reach, reads);
        touched.extend((entry != target).then_some(entry));
        let advice = "Work without its content. If you need a value from it, ask the user.";
        let bounded = self.first_bounded("read", &touched, &|| advice.into(), reads);
        let granted = self.granted("read", grant, &target, &[]);
        self.keep_stricter(bounded, granted);
        self.read_of_credentials(path, &target, reach);
        self.read_of_copies(&target);
    }

    /// The ruling that refuses a read of this file, if `[never]` covers it.
    pub(super) fn refusal_to_read(&self, path: &Path) -> Option<Ruling> {
        let entry = self.locator.entry(path);
        let both = [self.locator.target(&entry), entry];
        self.first_bounded("read", &both, &String::new, reads)
            .filter(|ruling| ruling.verdict == Verdict::Deny)
    }

    pub(super) fn unknown_read(&mut self) {
        let action = || "read a file whose name is computed".to_owned();
        let grant = self.agent.and_then(|entry| entry.read.as_ref());
        let ruling = self.grant("read", &action, grant, |read| {
            read.entries
                .iter()
                .find(|entry| entry.text == "*" && read.entries.len() == 1)
                .map(cited)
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
            && target
                .relative
                .as_deref()
                .is_some_and(|path| proposals::is_proposal(path, target.is_folder))
        {
            return self.rulings.push(Ruling::free(
                format!("write {}", target.shown()),
                "a proposal, which only a person applies",
            ));
        }
        let mut touched = self.touched(&target, reach, writes);
        let held = touched.get(1..).unwrap_or_default().to_vec();
        touched.extend((entry != target).then_some(entry));
        let policy = self.context.policy;
        touched.extend(self.locator.aliases(&target));

        let protected = self
            .protected
            .get_or_init(|| builtin::Protected::new(self.context, &self.locator.resolver));
        let advice = |location: &Location| {
            if protected.what(location, Reach::Content) == Some(paths::RECORDS) {
                "Only checkrein writes there. `checkrein status` gives the next step.".to_owned()
            } else if reach == Reach::Whole && target.relative.as_deref() == Some("") {
                "That is a whole work tree. Use `git worktree remove` for one that is no longer \
                 needed."
                    .to_owned()
            } else if is_pre_commits(location) {
                format!(
                    "You may move another hook's version, or add a published hook with no `entry`, with your tool for editing files. {}",
                    self.way_to_change(location)
                )
            } else {
                self.way_to_change(location)
            }
        };
        let built_in = touched.iter().find_map(|location| {
            if self.is_hook_upkeep && is_pre_commits(location) {
                return None;
            }
            let what = protected.what(location, reach)?;
            Some(Ruling::built_in(
                format!("write {}", location.shown()),
                &format!("no agent changes {what}"),
                advice(location),
            ))
        });
        let bounded = self.first_bounded("write", &touched, &|| advice(&target), writes);
        // Where the team's policy refuses this too, its own line is the better thing to cite. In
        // observe mode that line is not enforced, so the built-in rule must stand.
        let bounded = match (bounded, built_in) {
            (Some(own), Some(_)) if own.verdict == Verdict::Deny && own.is_enforced(policy) => {
                Some(own)
            }
            (_, Some(built_in)) => return self.rulings.push(built_in),
            (own, None) => own,
        };
        let grant = self.agent.and_then(|entry| entry.write.as_ref());
        let granted = match reach {
            Reach::NewFolder => self.granted_folder(grant, &target),
            _ => self.granted("write", grant, &target, &held),
        };
        self.keep_stricter(bounded, granted);
        if certainty == Certainty::Known {
            self.ticket_write(&target, &held, reach);
        }
    }

    /// `location` itself, followed by everything in it if it is a folder that is touched as a
    /// whole.
    fn touched(
        &mut self,
        location: &Location,
        reach: Reach,
        side: fn(&Boundary) -> &Patterns,
    ) -> Vec<Location> {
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
        for glob in side(&policy.never)
            .included_globs()
            .chain(side(&policy.ask).included_globs())
        {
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

    fn first_bounded(
        &self,
        key: &str,
        touched: &[Location],
        advice: &dyn Fn() -> String,
        side: fn(&Boundary) -> &Patterns,
    ) -> Option<Ruling> {
        let policy = self.context.policy;
        let is_bounded = |location: &&Location| {
            [&policy.never, &policy.ask]
                .into_iter()
                .any(|boundary| self.locator.bounded_by(side(boundary), location).is_some())
        };
        let rulings = touched.iter().filter(is_bounded).filter_map(|location| {
            let action = || format!("{key} {}", location.shown());
            self.boundary(key, &action, &advice(), |boundary| {
                self.locator.bounded_by(side(boundary), location).map(cited)
            })
        });
        rulings.reduce(|strictest, next| {
            if next.verdict > strictest.verdict {
                next
            } else {
                strictest
            }
        })
    }

    /// A folder is granted if every file in it is.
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
        self.grant(
            "write",
            &|| format!("make the folder {}", folder.shown()),
            grant,
            |grant| {
                let on_the_way = |relative: &String| {
                    let leads_there = |glob: &Glob| {
                        let fixed = Path::new(glob.fixed_prefix());
                        glob.anchor == Anchor::Anywhere
                            || (glob.anchor == Anchor::Project
                                && (fixed.starts_with(relative)
                                    || Path::new(relative).starts_with(fixed)))
                    };
                    grant
                        .included()
                        .find(|entry| entry.value.globs.iter().any(leads_there))
                };
                self.locator
                    .granted_by(grant, folder)
                    .or_else(|| on_the_way(folder.relative.as_ref()?))
                    .map(cited)
            },
        )
    }

    /// An agent that may write nothing leaves no proposals either.
    fn may_propose(&self) -> bool {
        self.agent
            .and_then(|entry| entry.write.as_ref())
            .is_none_or(|write| !write.is_empty())
    }

    fn way_to_change(&self, location: &Location) -> String {
        let is_plain_file = !location.is_folder
            && self.context.disk.kind(&location.absolute) != Some(FileKind::Link);
        match location
            .relative
            .as_deref()
            .filter(|path| is_plain_file && value::is_literal(path) && proposals::can_propose(path))
        {
            Some(path) if self.may_propose() => format!(
                "If the user asked for this change, write the whole new file to {}, and tell them \
                 that `checkrein accept` shows and applies it.",
                text::printable(&proposals::path_for(path))
            ),
            _ => "Leave it as it is, and tell the user what you would change.".into(),
        }
    }
}
