//! `checkrein accept`: shows each change to a protected file and each proposal, and keeps those that a person agrees to.

use std::cell::Cell;
use std::path::PathBuf;

use checkrein_core::commit::{Blob, Difference};
use checkrein_core::ids::RepoPath;
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::Policy;
use checkrein_core::text::diff;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{paths, policy};
use checkrein_shell::fs::{normalize, resolve};
use checkrein_shell::text::printable;

use crate::change::own_staged;
use crate::cli::{Exit, agrees, for_people_only, here, print, project, shown, ticket};
use crate::git::Git;
use crate::loss::copies;
use crate::session::log;
use crate::session::policy_files;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::watch::proposals::Proposal;
use crate::watch::restore::Earlier;
use crate::watch::{Alarm, active_policy, proposals, restore};
use crate::{client, watch};
use checkrein_core::policy::shared::{self, Sources};

#[derive(clap::Args)]
pub struct Args {
    /// Only these files
    paths: Vec<PathBuf>,
    /// Show the changes, and accept none
    #[arg(long)]
    dry_run: bool,
    /// Accept each without asking. With no terminal, nothing is accepted otherwise
    #[arg(long, short)]
    yes: bool,
}

struct Acceptance<'a> {
    args: &'a Args,
    tree: WorkTree,
    policy: Policy,
    /// Something was shown, and there was no terminal to ask about it.
    went_unasked: Cell<bool>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    if !args.dry_run {
        for_people_only(&tree, "accept")?;
    }
    let here = here()?;
    let wanted: Vec<_> = args
        .paths
        .iter()
        .map(|path| normalize(&here.join(path)))
        .collect();
    let is_wanted = |path: &str| {
        wanted.is_empty()
            || wanted
                .iter()
                .any(|wanted| tree.root.join(path).starts_with(wanted))
    };
    let mut alarms = watch::look(&tree, &policy)?.alarms;
    alarms.retain(|path, _| is_wanted(path));
    let waiting: Vec<_> = proposals::waiting(&tree.root)
        .into_iter()
        .filter(|proposal| is_wanted(&proposal.target))
        .collect();
    let mut staged = own_staged(&tree)?;
    staged.retain(|change| {
        paths::is_protected(&policy, &change.path)
            && is_wanted(&change.path)
            && !alarms.contains_key(&change.path)
    });
    let on_disk = policy_files::on_disk(&tree.root)?;
    let is_open = is_wanted(policy::PATH) && !alarms.keys().any(|path| shared::is_source(path));
    let held = active_policy::trusted(&tree)?
        .zip(on_disk)
        .filter(|(trusted, now)| is_open && trusted != now);
    if alarms.is_empty() && waiting.is_empty() && staged.is_empty() && held.is_none() {
        print("Nothing waits to be accepted.\n")?;
    }
    let acceptance = Acceptance {
        args,
        tree,
        policy,
        went_unasked: Cell::new(false),
    };
    if let Some((trusted, now)) = held {
        acceptance.held_policy(&trusted, &now)?;
    }
    for (path, alarm) in alarms.iter() {
        acceptance.alarm(path, alarm)?;
    }
    for change in staged.iter() {
        acceptance.staged(change)?;
    }
    for proposal in waiting.iter() {
        acceptance.proposal(proposal)?;
    }
    if acceptance.went_unasked.get() {
        return ticket::refuse(
            "there is no terminal to ask at, so nothing was accepted",
            "run this in a terminal, or add `--yes` to accept what is shown above",
        );
    }
    Ok(Exit::Clean)
}

const NOT_SHOWN: &str =
    "It may hold secrets, so it is not shown. Look at the file before you accept.";

fn lossy(bytes: Option<Vec<u8>>) -> Option<String> {
    bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

impl Acceptance<'_> {
    fn confirms(&self, heading: &str, diff: &str, question: &str) -> Result<bool> {
        print(&format!("{heading}\n{}", shown(diff)))?;
        if self.args.dry_run || self.args.yes {
            return Ok(!self.args.dry_run);
        }
        let answer = agrees(question)?;
        self.went_unasked.set(answer.is_none());
        Ok(answer == Some(true))
    }

    /// A person's edit that loosens the policy waits while any agent's command is open, even one
    /// that will never end.
    fn held_policy(&self, trusted: &Sources, now: &Sources) -> Result<()> {
        let heading = format!(
            "{} changed while an agent's command may have been running:",
            policy::PATH
        );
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
        if self.confirms(&heading, &diffs, "Put it in force?")? {
            client::policy_of(now)?;
            self.record(policy::PATH, &[])?;
        }
        Ok(())
    }

    fn record(&self, path: &str, staged: &[(RepoPath, Blob)]) -> Result<()> {
        watch::accept(&self.tree, &self.policy, &[RepoPath::new(path)], staged)?;
        log::note(
            &self.tree,
            LogOutcome::Accepted,
            "a person",
            path,
            "protected file",
        );
        let next = if path == policy::PATH {
            " Run `checkrein sync` to update AGENTS.md."
        } else {
            ""
        };
        print(&format!("Accepted {}.{next}\n", printable(path)))
    }

    fn alarm(&self, path: &str, alarm: &Alarm) -> Result<()> {
        let now = files::read_lossy(&self.tree.root.join(path));
        let change = match restore::earlier(&self.tree, path, alarm)? {
            _ if self.policy.is_secret(path) => NOT_SHOWN.into(),
            Earlier::Absent => diff(path, None, now.as_deref()),
            Earlier::Content(before) => diff(path, lossy(Some(before)).as_deref(), now.as_deref()),
            Earlier::Unknown => {
                "There is no copy of what it held. Look at the file before you accept.".into()
            }
        };
        let heading = if alarm.unsure {
            format!(
                "{} changed while an agent's command may have been running:",
                printable(path)
            )
        } else {
            format!("An agent's command changed {}:", printable(path))
        };
        if self.confirms(&heading, &change, "Keep this change?")? {
            require_valid(&self.tree, path, now.as_deref())?;
            self.record(path, &[])?;
        }
        Ok(())
    }

    fn staged(&self, change: &Difference) -> Result<()> {
        let git = Git::at(&self.tree.root);
        let text = |blob: &Option<String>| {
            blob.as_deref()
                .and_then(|id| lossy(git.contents(&[id]).ok()?.pop()?))
        };
        let shown = if self.policy.is_secret(&change.path) {
            NOT_SHOWN.into()
        } else {
            diff(
                &change.path,
                text(&change.before).as_deref(),
                text(&change.after).as_deref(),
            )
        };
        if self.confirms(
            &format!("Staged, and protected: {}", printable(&change.path)),
            &shown,
            "Let an agent commit this?",
        )? {
            self.record(&change.path, &[(change.path.clone(), change.after.clone())])?;
        }
        Ok(())
    }

    fn proposal(&self, proposal: &Proposal) -> Result<()> {
        let path = &proposal.target;
        let root = &self.tree.root;
        let target = root.join(path);
        let discard = format!(
            "to discard the proposal, delete {}",
            printable(&checkrein_core::proposals::path_for(path))
        );
        if !resolve(&Disk, &target).starts_with(root)
            || !checkrein_core::proposals::can_propose(
                &self
                    .tree
                    .relative(&resolve(&Disk, &target))
                    .unwrap_or_default(),
            )
        {
            return Err(Error::new(format!(
                "the proposal for {} leads out of the project's files",
                printable(path)
            ))
            .help(discard));
        }
        let proposed = files::read_text(&proposal.file)?.unwrap_or_default();
        let modified_at = |file| files::stat(file).map(|stat| stat.modified_at);
        if modified_at(&target) > modified_at(&proposal.file) {
            return print(&format!(
                "{} was edited after the proposal for it, which would undo that edit. Ask for a \
                 new one; {discard}.\n",
                printable(path)
            ));
        }
        // Secrets are not printed, even to their owner's terminal.
        let real = resolve(&Disk, &target);
        let is_hidden = target.exists()
            && (self.policy.is_secret(path) || self.policy.is_secret_file(root, None, &real));
        let (heading, current) = if is_hidden {
            (
                format!(
                    "An agent proposes to replace all of {}, which is not shown, with this:",
                    printable(path)
                ),
                None,
            )
        } else {
            (
                format!("An agent proposes this change to {}:", printable(path)),
                files::read_lossy(&target),
            )
        };
        if self.confirms(
            &heading,
            &diff(path, current.as_deref(), Some(&proposed)),
            "Apply it?",
        )? {
            require_valid(&self.tree, path, Some(&proposed))
                .map_err(|error| Error::new(format!("the proposal was not applied: {error}")))?;
            let copy = copies::keep_files(&self.tree, "`checkrein accept`", &[real])?;
            files::write(&target, proposed.as_bytes())?;
            proposal.remove(root)?;
            self.record(path, &[])?;
            copy.map_or(Ok(()), |copy| {
                print(&format!(
                    "`checkrein undo {}` brings back what it held.\n",
                    copy.id
                ))
            })
        } else {
            print(&format!("Not applied; {discard}.\n"))
        }
    }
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
