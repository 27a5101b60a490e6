//! Rulings of `[protect]` on what cannot be taken back: harm to remote data, and discarding or
//! committing other people's work.
//!
//! It takes git to tell whose work a file holds. So the guard only lists what a call discards, and
//! its caller comes back here with the answer.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use checkrein_shell::fs::normalize;
use checkrein_shell::{Discard, Effect, Harm, HarmKind};

use crate::event::{Action, Verdict};
use crate::guard::ruling::{RuleSource, Ruling};
use crate::guard::{Judge, LEAVE_TO_USER};
use crate::ids::RepoPath;
use crate::loss::{AtRisk, MAX_COPY_BYTES, MAX_COPY_FILES, RefKind};
use crate::policy::{Policy, Switch};
use crate::text::{shell_quote, some_of};
use crate::work_tree::WorkTree;

/// The most files that a question names.
const MAX_NAMED: usize = 8;

/// The ruling of one switch under `[protect]`, or `None` if the switch is off.
pub fn ruling(
    switch: &Switch,
    verdict: Verdict,
    action: String,
    advice: impl Into<String>,
) -> Option<Ruling> {
    let source = switch.at.map_or(RuleSource::Default, RuleSource::Policy);
    switch.is_on.then(|| {
        Ruling::new(
            verdict,
            action,
            format!("[protect] {}", switch.key),
            source,
            advice,
        )
    })
}

pub(super) fn of_harm(policy: &Policy, harm: Harm) -> Option<Ruling> {
    let switch = match harm.kind {
        HarmKind::Remote => &policy.protect.remote,
        HarmKind::Data => &policy.protect.data,
    };
    let ruling = ruling(switch, Verdict::Ask, harm.what.into(), LEAVE_TO_USER)?;
    Some(Ruling {
        remark: "No copy can be kept of this.".into(),
        ..ruling
    })
}

/// The question to ask before a commit that holds other people's work. `theirs` are those files,
/// and `own` are the conversation's. All paths are from the root.
pub fn of_commit(
    policy: &Policy,
    theirs: &[RepoPath],
    own: &[RepoPath],
    exists: &dyn Fn(&str) -> bool,
) -> Option<Ruling> {
    if theirs.is_empty() {
        return None;
    }
    let action = format!(
        "commit work that this conversation did not make: {}",
        some_of(theirs, MAX_NAMED)
    );
    let advice = if own.is_empty() {
        LEAVE_TO_USER.into()
    } else {
        let command = commit_command(own, exists);
        format!("From the root, this commits only the conversation's own work: `{command}`.")
    };
    let ruling = ruling(&policy.protect.work, Verdict::Ask, action, &advice)?;
    // When nobody is there to ask, the client refuses with the question's text, so that text must
    // give the way forward too.
    let remark = if own.is_empty() || own.len() > MAX_NAMED {
        String::new()
    } else {
        advice
    };
    Some(Ruling { remark, ..ruling })
}

/// A command that commits these files and no others.
fn commit_command(files: &[RepoPath], exists: &dyn Fn(&str) -> bool) -> String {
    let (mut present, mut all) = (Vec::new(), Vec::new());
    for path in files {
        let start = if path.starts_with('-') { "./" } else { "" };
        let word = shell_quote(&format!("{start}{path}")).into_owned();
        // A deleted file is left out of `git add`, which could fail on it. Naming it in the commit
        // is enough to remove it.
        if exists(path) {
            present.push(word.clone());
        }
        all.push(word);
    }
    let commit = format!("git commit -m \"…\" -- {}", all.join(" "));
    if present.is_empty() {
        return commit;
    }
    format!("git add {} && {commit}", present.join(" "))
}

/// Whether what is discarded can be brought back.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kept {
    Yes,
    TooLarge,
    /// No copy could be kept, for this reason.
    Failed(String),
}

impl Kept {
    fn remark(&self) -> String {
        match self {
            Self::Yes => "A copy is kept, and `checkrein undo` brings it back.".into(),
            Self::TooLarge => {
                format!(
                    "There will be no copy: it is more than {} MiB or {MAX_COPY_FILES} files.",
                    MAX_COPY_BYTES >> 20
                )
            }
            Self::Failed(why) => format!("There will be no copy: {why}."),
        }
    }
}

/// A command that keeps the work at risk, if a stash can hold all of it.
fn stash_command(at_risk: &AtRisk, cwd: &Path) -> Option<String> {
    let others: Vec<_> = at_risk
        .files
        .iter()
        .filter(|(_, file)| !file.may_go)
        .collect();
    let has_refs = at_risk.refs.iter().any(|lost| !lost.may_go);
    if has_refs || at_risk.unlisted.is_some() || !others.iter().all(|(_, file)| file.can_be_stashed)
    {
        return None;
    }
    let mut command = String::from("git stash push -u");
    if others.len() <= MAX_NAMED {
        command.push_str(" --");
        for (file, _) in others {
            command.push(' ');
            command.push_str(&shell_quote(
                &file.strip_prefix(cwd).unwrap_or(file).to_string_lossy(),
            ));
        }
    }
    Some(command)
}

/// The questions to ask before a call discards other people's work: one for each remote branch, and
/// one for all that is local. `root` is the project's, and `cwd` the folder that the agent is in.
pub fn of_work_at_risk(
    policy: &Policy,
    at_risk: &AtRisk,
    kept: &Kept,
    root: &Path,
    cwd: &Path,
) -> Vec<Ruling> {
    let mut rulings = Vec::new();
    let mut local = Vec::new();
    for lost in at_risk.refs.iter().filter(|lost| !lost.may_go) {
        let description = lost.description.clone();
        if lost.kind != RefKind::RemoteBranch {
            local.push(description);
            continue;
        }
        let remark = if lost.commits.is_empty() {
            "This clone has no copy of it.".into()
        } else {
            kept.remark()
        };
        let ruling = ruling(
            &policy.protect.remote,
            Verdict::Ask,
            description,
            LEAVE_TO_USER,
        );
        rulings.extend(ruling.map(|ruling| Ruling { remark, ..ruling }));
    }
    let files: BTreeSet<&PathBuf> = at_risk
        .files
        .values()
        .filter(|file| !file.may_go)
        .map(|file| &file.named)
        .chain(&at_risk.unlisted)
        .collect();
    for file in files {
        let shown = file.strip_prefix(root).unwrap_or(file);
        local.push(shown.to_string_lossy().into_owned());
    }
    if !local.is_empty() {
        rulings.extend(of_local_work(
            policy,
            &local,
            kept,
            stash_command(at_risk, cwd),
        ));
    }
    rulings
}

fn of_local_work(
    policy: &Policy,
    names: &[String],
    kept: &Kept,
    stash: Option<String>,
) -> Option<Ruling> {
    let action = format!(
        "discard work that this conversation did not make and git cannot bring back: {}",
        some_of(names, MAX_NAMED)
    );
    let mut remark = kept.remark();
    let advice = match stash {
        Some(stash) => {
            // When nobody is there to ask, the client refuses with the question's text, so that
            // text must give the way forward too.
            remark.push_str(&format!(" `{stash}` would set that work aside instead."));
            format!(
                "Name only your own files, or set that work aside first with `{stash}` and tell \
                 the user."
            )
        }
        None => "Leave that as it is, and ask the user to discard it themselves. To get a file \
                 out of the way, rename it."
            .into(),
    };
    let ruling = ruling(&policy.protect.work, Verdict::Ask, action, advice)?;
    Some(Ruling { remark, ..ruling })
}

impl Judge<'_> {
    /// What a call throws away. A file that an editing tool rewrites in the usual way is left out,
    /// since a snapshot keeps what it held.
    pub(super) fn discards(&self, actions: &[Action], effects: &[Effect]) -> Vec<Discard> {
        let mut discards = Vec::new();
        for action in actions {
            match action {
                Action::Delete(file) => discards.push(Discard::Removal(file.clone())),
                Action::Replace(file) if self.is_replaced_unseen(file) => {
                    discards.push(Discard::Overwrite(file.clone()))
                }
                _ => {}
            }
        }
        if !effects
            .iter()
            .any(|effect| matches!(effect, Effect::Discards(_)))
        {
            return discards;
        }
        // Overwriting a file that the command has just read is an edit, and not a loss. A read by
        // git does not count, since git reads an earlier version.
        let mut read = BTreeSet::new();
        let mut is_git = false;
        for effect in effects {
            match effect {
                Effect::Run(run) => is_git = run.name() == "git",
                Effect::Read(file, _) if !is_git => drop(read.insert(normalize(file))),
                Effect::Discards(Discard::Overwrite(file)) if read.contains(&normalize(file)) => {}
                Effect::Discards(discard) => discards.push(discard.clone()),
                _ => {}
            }
        }
        discards
    }

    /// Whether replacing this file with a file tool may lose something. In a repository or in the
    /// client's own folder it is an ordinary edit, unless the agent is not allowed to read the
    /// file.
    fn is_replaced_unseen(&self, file: &Path) -> bool {
        let disk = self.context.disk;
        let machine = self.context.machine;
        if disk.kind(file).is_none() {
            return false;
        }
        let target = self.locator.target(&self.locator.entry(file));
        let is_edited_here = target.relative.is_some()
            || machine
                .client_folders
                .iter()
                .any(|folder| file.starts_with(folder))
            || target
                .absolute
                .ancestors()
                .any(|folder| WorkTree::at(disk, folder).is_some());
        !is_edited_here || self.refusal_to_read(file).is_some()
    }
}
