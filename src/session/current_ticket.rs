//! Which ticket a work tree is on, without reading the ticket itself.

use std::path::PathBuf;

use checkrein_core::paths::{TICKETS, is_record_name};
use checkrein_core::text::without_bom;
use checkrein_core::ticket::{Origin, TicketRef};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::FileSystem;
use serde::{Deserialize, Serialize};

use crate::git;
use crate::git::Git;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;

/// An agent's command took a work tree off its ticket. It holds until someone moves HEAD outside
/// any such command.
#[derive(Serialize, Deserialize)]
struct Pin {
    address: TicketRef,
    head: (Option<String>, Option<u64>),
}

fn head(tree: &WorkTree) -> (Option<String>, Option<u64>) {
    (
        git::branch_of(tree),
        files::stat(&tree.git_dir.join("HEAD")).map(|stat| stat.changed_at),
    )
}

fn pin_file(tree: &WorkTree) -> PathBuf {
    tree.state_dir().join("pin.json")
}

pub fn is_rebasing(tree: &WorkTree) -> bool {
    ["rebase-merge", "rebase-apply"]
        .iter()
        .any(|folder| tree.git_dir.join(folder).exists())
}

fn may_name(origin: &str, branch: &str) -> bool {
    serde_json::from_str::<Origin>(without_bom(origin))
        .map_or(true, |origin| origin.branch == branch)
}

/// The ticket whose branch is checked out.
pub fn checked_out(tree: &WorkTree) -> Option<TicketRef> {
    let mut ids: Vec<_> = Disk
        .entries(&tree.root.join(TICKETS))
        .into_iter()
        .map(|(name, _)| name)
        .collect();
    let is_rebasing = is_rebasing(tree);
    let branch = (is_rebasing || !ids.is_empty()).then(|| git::branch_of(tree))??;
    // A record that cannot be read is no way off the ticket.
    ids.retain(|id| {
        branch.contains(id)
            && files::read_text(&tree.root.join(Origin::path(id))).map_or(true, |text| {
                text.is_some_and(|text| may_name(&text, &branch))
            })
    });
    if ids.is_empty() && is_rebasing {
        let paths = Git::at(&tree.root)
            .files_at(&format!("refs/heads/{branch}"), &[TICKETS])
            .ok()?;
        ids.extend(
            paths
                .iter()
                .filter_map(|path| {
                    path.split('/')
                        .nth(1)
                        .filter(|id| branch.contains(id) && *path == Origin::path(id))
                })
                .map(str::to_owned),
        );
    }
    Some(TicketRef {
        tree: tree.clone(),
        id: ids.into_iter().max_by_key(String::len)?,
        branch,
    })
}

pub fn id_in(tree: &WorkTree) -> Option<String> {
    checked_out(tree).map(|address| address.id)
}

/// The ticket whose branch is checked out, or the one that an agent's command left.
pub fn ticket_in(tree: &WorkTree) -> Result<Option<TicketRef>> {
    let pinned = files::read_json::<Pin>(&pin_file(tree))?.filter(|pin| pin.head == head(tree));
    Ok(pinned.map(|pin| pin.address).or_else(|| checked_out(tree)))
}

/// Keeps a work tree on the ticket that an agent's command began on. True if that command has only
/// now left it.
pub fn hold_on(ticket: &TicketRef) -> Result<bool> {
    let file = pin_file(&ticket.tree);
    if checked_out(&ticket.tree).as_ref() == Some(ticket) || !ticket.tree.git_dir.is_dir() {
        files::remove(&file)?;
        return Ok(false);
    }
    let is_new = !file.exists();
    files::write_json(
        &file,
        &Pin {
            address: ticket.clone(),
            head: head(&ticket.tree),
        },
    )?;
    Ok(is_new)
}

pub fn record_paths(tree: &WorkTree) -> Vec<String> {
    let Some(folder) = checked_out(tree).map(|address| format!("{}record", address.folder()))
    else {
        return Vec::new();
    };
    Disk.entries(&tree.root.join(&folder))
        .iter()
        .filter(|(name, _)| is_record_name(name))
        .map(|(name, _)| format!("{folder}/{name}"))
        .collect()
}
