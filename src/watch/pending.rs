//! What waits for a person to accept it, and how each such change is shown and kept.

use checkrein_core::commit::{Blob, Difference};
use checkrein_core::ids::RepoPath;
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::shared::{self, Sources};
use checkrein_core::policy::{self, Policy};
use checkrein_core::text::diff;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{paths, proposals as proposal_paths};
use checkrein_shell::fs::resolve;
use checkrein_shell::text::printable;

use crate::change::own_staged;
use crate::git::Git;
use crate::loss::copies;
use crate::session::{log, policy_files};
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::watch::proposals::{self, Proposal};
use crate::watch::restore::{self, Earlier};
use crate::watch::{Alarm, active_policy};
use crate::{client, watch};

const NOT_SHOWN: &str =
    "It may hold secrets, so it is not shown. Look at the file before you accept.";

pub enum Pending {
    /// A person's edit that loosens the policy waits while any agent's command is open, even one
    /// that will never end.
    HeldPolicy {
        trusted: Sources,
        now: Sources,
    },
    Alarm(RepoPath, Alarm),
    /// A protected file is staged, and an agent may commit it only once it is accepted.
    Staged(Difference),
    Proposal(Proposal),
}

/// A change as a person is shown it.
pub struct Offer {
    pub heading: String,
    pub diff: String,
    /// The file's new text as it was read for the diff, so that what is accepted is what was seen.
    text: Option<String>,
}

/// All that waits, among the files that `is_wanted` picks.
pub fn all(
    tree: &WorkTree,
    policy: &Policy,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Pending>> {
    let mut alarms = watch::look(tree, policy)?.alarms;
    alarms.retain(|path, _| is_wanted(path));
    let mut staged = own_staged(tree)?;
    staged.retain(|Difference { path, .. }| {
        paths::is_protected(policy, path) && is_wanted(path) && !alarms.contains_key(path)
    });
    let mut proposed = proposals::waiting(&tree.root);
    proposed.retain(|proposal| is_wanted(&proposal.target));

    let mut found = Vec::new();
    let on_disk = policy_files::on_disk(&tree.root)?;
    if let Some((trusted, now)) = active_policy::trusted(tree)?.zip(on_disk)
        && trusted != now
        && is_wanted(policy::PATH)
        && !alarms.keys().any(|path| shared::is_source(path))
    {
        found.push(Pending::HeldPolicy { trusted, now });
    }
    found.extend(
        alarms
            .into_iter()
            .map(|(path, alarm)| Pending::Alarm(path, alarm)),
    );
    found.extend(staged.into_iter().map(Pending::Staged));
    found.extend(proposed.into_iter().map(Pending::Proposal));
    Ok(found)
}

impl Pending {
    pub fn path(&self) -> &str {
        match self {
            Self::HeldPolicy { .. } => policy::PATH,
            Self::Alarm(path, _) | Self::Staged(Difference { path, .. }) => path,
            Self::Proposal(proposal) => &proposal.target,
        }
    }

    /// `None` for a proposal that is older than its file, since it would undo a later edit.
    pub fn offer(&self, tree: &WorkTree, policy: &Policy) -> Result<Option<Offer>> {
        Ok(match self {
            Self::HeldPolicy { trusted, now } => Some(offer_policy(trusted, now)),
            Self::Alarm(path, alarm) => Some(offer_alarm(tree, policy, path, alarm)?),
            Self::Staged(change) => Some(offer_staged(tree, policy, change)),
            Self::Proposal(proposal) => offer_proposal(tree, policy, proposal)?,
        })
    }

    /// Gives the number of the copy that holds what a proposal replaced.
    pub fn accept(&self, tree: &WorkTree, policy: &Policy, offer: &Offer) -> Result<Option<u64>> {
        let path = self.path();
        let mut staged = Vec::new();
        let mut replaced = None;
        match self {
            Self::HeldPolicy { now, .. } => drop(client::policy_of(now)?),
            Self::Alarm(..) => require_valid(tree, path, offer.text.as_deref())?,
            Self::Staged(change) => staged.push((change.path.clone(), change.after.clone())),
            Self::Proposal(proposal) => {
                replaced = apply(tree, proposal, offer.text.as_deref().unwrap_or_default())?;
            }
        }
        watch::accept(tree, policy, &[RepoPath::new(path)], &staged)?;
        log::note(
            tree,
            LogOutcome::Accepted,
            "a person",
            path,
            "protected file",
        );
        Ok(replaced)
    }
}

fn changed_meanwhile(path: &str) -> String {
    format!(
        "{} changed while an agent's command may have been running:",
        printable(path)
    )
}

fn offer_policy(trusted: &Sources, now: &Sources) -> Offer {
    let mut diffs = String::new();
    for (path, text) in now.files() {
        let earlier = trusted
            .files()
            .find(|(own, _)| *own == path)
            .map(|(_, text)| text);
        if earlier != Some(text) {
            diffs += &diff(path, earlier, Some(text));
        }
    }
    Offer {
        heading: changed_meanwhile(policy::PATH),
        diff: diffs,
        text: None,
    }
}

fn offer_alarm(tree: &WorkTree, policy: &Policy, path: &str, alarm: &Alarm) -> Result<Offer> {
    let text = files::read_lossy(&tree.root.join(path));
    let now = text.as_deref();
    let diff = match restore::earlier(tree, path, alarm)? {
        _ if policy.is_secret(path) => NOT_SHOWN.into(),
        Earlier::Absent => diff(path, None, now),
        Earlier::Content(before) => diff(path, Some(&String::from_utf8_lossy(&before)), now),
        Earlier::Unknown => {
            "There is no copy of what it held. Look at the file before you accept.".into()
        }
    };
    let heading = if alarm.unsure {
        changed_meanwhile(path)
    } else {
        format!("An agent's command changed {}:", printable(path))
    };
    Ok(Offer {
        heading,
        diff,
        text,
    })
}

fn offer_staged(tree: &WorkTree, policy: &Policy, change: &Difference) -> Offer {
    let text_of = |blob: &Blob| {
        let content = Git::at(&tree.root)
            .contents(&[blob.as_deref()?])
            .ok()?
            .pop()??;
        Some(String::from_utf8_lossy(&content).into_owned())
    };
    let diff = if policy.is_secret(&change.path) {
        NOT_SHOWN.into()
    } else {
        let [before, after] = [&change.before, &change.after].map(text_of);
        diff(&change.path, before.as_deref(), after.as_deref())
    };
    Offer {
        heading: format!("Staged, and protected: {}", printable(&change.path)),
        diff,
        text: None,
    }
}

fn offer_proposal(tree: &WorkTree, policy: &Policy, proposal: &Proposal) -> Result<Option<Offer>> {
    let path = &proposal.target;
    let shown = printable(path);
    let target = tree.root.join(path);
    let real = resolve(&Disk, &target);
    if !tree
        .relative(&real)
        .is_some_and(|real| proposal_paths::can_propose(&real))
    {
        let message = format!("the proposal for {shown} leads out of the project's files");
        return Err(Error::new(message).help(proposal.how_to_discard()));
    }
    let proposed = files::read_text(&proposal.file)?.unwrap_or_default();
    let modified_at = |file| files::stat(file).map(|stat| stat.modified_at);
    if modified_at(&target) > modified_at(&proposal.file) {
        return Ok(None);
    }
    // Secrets are not printed, even to their owner's terminal.
    let is_hidden = target.exists()
        && (policy.is_secret(path) || policy.is_secret_file(&tree.root, None, &real));
    let (heading, current) = if is_hidden {
        let heading =
            format!("An agent proposes to replace all of {shown}, which is not shown, with this:");
        (heading, None)
    } else {
        (
            format!("An agent proposes this change to {shown}:"),
            files::read_lossy(&target),
        )
    };
    Ok(Some(Offer {
        heading,
        diff: diff(path, current.as_deref(), Some(&proposed)),
        text: Some(proposed),
    }))
}

fn apply(tree: &WorkTree, proposal: &Proposal, text: &str) -> Result<Option<u64>> {
    require_valid(tree, &proposal.target, Some(text))
        .map_err(|error| Error::new(format!("the proposal was not applied: {error}")))?;
    let target = tree.root.join(&proposal.target);
    let copy = copies::keep_files(tree, "`checkrein accept`", &[resolve(&Disk, &target)])?;
    files::write(&target, text.as_bytes())?;
    proposal.remove(&tree.root)?;
    Ok(copy.map(|copy| copy.id))
}

/// Checks that the policy would be valid with this text in one of its files.
fn require_valid(tree: &WorkTree, path: &str, text: Option<&str>) -> Result<()> {
    let Some(text) = text else { return Ok(()) };
    if !shared::is_source(path) {
        return Ok(());
    }
    let read = |own: &str| {
        if own == path {
            Ok(Some(text.to_owned()))
        } else {
            files::read_text(&tree.root.join(own))
        }
    };
    if let Some(sources) = Sources::read(read)? {
        client::policy_of(&sources)?;
    }
    Ok(())
}
