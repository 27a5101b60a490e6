//! Which ticket a work tree, or an agent in it, is on.

use crate::disk::Disk;
use crate::error::Result;
use crate::files;
use crate::git;
use crate::git::Git;
use crate::pipeline::FOLDER;
use crate::pipeline::Origin;
use crate::pipeline::Ticket;
use crate::pipeline::progress::Progress;
use crate::pipeline::rights::Rights;
use crate::pipeline::rights::Stage;
use crate::policy::Policy;
use crate::project::WorkTree;
use crate::runner::Handover;
use crate::shell::fs::FileSystem;
use crate::text::shell_quote;
use serde::Deserialize;
use serde::Serialize;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::path::PathBuf;
use std::rc::Rc;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub tree: WorkTree,
    pub id: String,
    pub branch: String,
}

/// An agent's command took a work tree off its ticket. It holds until someone moves HEAD outside any such command.
#[derive(Serialize, Deserialize)]
struct Pin {
    address: Address,
    head: (Option<String>, Option<u64>),
}

fn head(tree: &WorkTree) -> (Option<String>, Option<u64>) {
    (git::branch_of(tree), files::stat(&tree.git_dir.join("HEAD")).map(|stat| stat.changed_at))
}

fn pin_file(tree: &WorkTree) -> PathBuf {
    tree.state_dir().join("pin.json")
}

fn is_rebasing(tree: &WorkTree) -> bool {
    ["rebase-merge", "rebase-apply"].iter().any(|folder| tree.git_dir.join(folder).exists())
}

/// The ticket whose branch is checked out.
fn checked_out(tree: &WorkTree) -> Option<Address> {
    let mut ids: Vec<_> = Disk.entries(&tree.root.join(FOLDER)).into_iter().map(|(name, _)| name).collect();
    let is_rebasing = is_rebasing(tree);
    let branch = (is_rebasing || !ids.is_empty()).then(|| git::branch_of(tree))??;
    // A record that cannot be read is no way off the ticket.
    ids.retain(|id| {
        branch.contains(id)
            && Origin::read(tree, id)
                .map_or(true, |origin| origin.is_some_and(|origin| origin.branch == branch))
    });
    if ids.is_empty() && is_rebasing {
        let paths = Git::at(&tree.root).files_at(&format!("refs/heads/{branch}"), &[FOLDER]).ok()?;
        ids.extend(
            paths
                .iter()
                .filter_map(|path| {
                    path.split('/').nth(1).filter(|id| branch.contains(id) && *path == Origin::path(id))
                })
                .map(str::to_owned),
        );
    }
    Some(Address { tree: tree.clone(), id: ids.into_iter().max_by_key(String::len)?, branch })
}

pub fn id_in(tree: &WorkTree) -> Option<String> {
    checked_out(tree).map(|address| address.id)
}

/// As [`id_in`], or the ticket that an agent's command left.
pub fn address_in(tree: &WorkTree) -> Option<Address> {
    let pinned = files::read_json::<Pin>(&pin_file(tree)).ok().flatten().filter(|pin| pin.head == head(tree));
    pinned.map(|pin| pin.address).or_else(|| checked_out(tree))
}

pub fn record_paths(tree: &WorkTree) -> Vec<String> {
    let Some(folder) = checked_out(tree).map(|address| format!("{}record", address.folder())) else {
        return Vec::new();
    };
    Disk.entries(&tree.root.join(&folder))
        .iter()
        .filter(|(name, _)| name.ends_with(".json"))
        .map(|(name, _)| format!("{folder}/{name}"))
        .collect()
}

impl Ticket {
    pub fn address(&self) -> Address {
        Address { tree: self.tree.clone(), id: self.id().into(), branch: self.origin.branch.clone() }
    }
}

impl Address {
    pub fn folder(&self) -> String {
        format!("{FOLDER}/{}/", self.id)
    }

    /// `None` if the work tree has left it.
    pub fn load(&self, policy: &Policy) -> Result<Option<Ticket>> {
        if checked_out(&self.tree).as_ref() != Some(self) {
            return Ok(None);
        }
        let on_disk = Ticket::load(&self.tree, policy, &self.id)?;
        // Half way through a rebase, the folder is as it was at some earlier commit.
        let at_tip = is_rebasing(&self.tree)
            .then(|| Ticket::at(&self.tree, policy, &self.id, &format!("refs/heads/{}", self.branch)))
            .transpose()?
            .flatten();
        Ok(at_tip.into_iter().chain(on_disk).max_by_key(|ticket| ticket.records.len()))
    }

    pub fn rights(&self, policy: &Policy) -> Rights {
        let barred = |why: String, cure: String| Rights::barred(&self.id, &self.branch, why, cure);
        match self.load(policy) {
            Ok(Some(ticket)) => Rights::of(&ticket, policy),
            Ok(None) => barred(
                "an agent's command left its branch or removed its folder".into(),
                format!(
                    "Go back with `git switch {}`, or run `checkrein restore`. A person who switches branches leaves the ticket.",
                    shell_quote(&self.branch)
                ),
            ),
            Err(error) => barred(
                error.message,
                error.help.map_or("Tell the user.".into(), |help| format!("To go on, {help}.")),
            ),
        }
    }

    /// After an agent's command that began on this ticket. True if it has only now left.
    pub fn hold_on(&self) -> Result<bool> {
        let file = pin_file(&self.tree);
        if checked_out(&self.tree).as_ref() == Some(self) || !self.tree.git_dir.is_dir() {
            return files::remove(&file).map(|()| false);
        }
        let is_new = !file.exists();
        files::write_json(&file, &Pin { address: self.clone(), head: head(&self.tree) }).map(|()| is_new)
    }
}

/// Answers for one agent's call. A work tree with no ticket of its own is on that of the agent.
pub struct Finder<'a> {
    policy: &'a Policy,
    /// Where the agent is, then where its conversation began.
    trees: Box<dyn Fn() -> Vec<WorkTree> + 'a>,
    found: RefCell<BTreeMap<PathBuf, Rc<Rights>>>,
}

impl<'a> Finder<'a> {
    pub fn new(policy: &'a Policy, trees: impl Fn() -> Vec<WorkTree> + 'a) -> Self {
        Self { policy, trees: Box::new(trees), found: RefCell::default() }
    }

    pub fn address(&self, folder: &Path) -> Option<Address> {
        let trees = (self.trees)();
        let holder = trees.first()?.holder_of(&Disk, folder).filter(|holder| trees.first() != Some(holder));
        holder.iter().chain(&trees).find_map(address_in)
    }

    /// What cannot be found out grants nothing.
    pub fn progress(&self, folder: &Path) -> Progress {
        let ticket = self.address(folder).and_then(|address| address.load(self.policy).ok()?);
        ticket.and_then(|ticket| Progress::of(&ticket, self.policy).ok()).unwrap_or_default()
    }

    pub fn rights(&self, folder: &Path) -> Rc<Rights> {
        let find = || {
            let in_run = || {
                (self.trees)()
                    .last()
                    .and_then(Handover::read)
                    .map(|handover| Rights::of_task(&handover.ticket, handover.files))
            };
            let rights = self
                .address(folder)
                .map(|address| address.rights(self.policy))
                .or_else(in_run)
                .unwrap_or_default();
            Rc::new(if rights.stage == Stage::Off { off_ticket(self.policy) } else { rights })
        };
        Rc::clone(self.found.borrow_mut().entry(folder.to_owned()).or_insert_with(find))
    }
}

pub fn off_ticket(policy: &Policy) -> Rights {
    let cure = "Ask the user which ticket this is, and run `checkrein start TICKET`.";
    policy
        .pipeline
        .required
        .map(|_| Rights::barred("", "", "[pipeline] required = true".into(), cure.into()))
        .unwrap_or_default()
}
