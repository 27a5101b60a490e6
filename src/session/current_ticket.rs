//! Which ticket a work tree is on, without reading the ticket itself.

use std::path::PathBuf;

use checkrein_core::ids::{RepoPath, TicketId};
use checkrein_core::paths;
use checkrein_core::paths::is_record_name;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::{Origin, TicketRef, branch};
use checkrein_core::time::Timestamp;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::FileSystem;
use serde::{Deserialize, Serialize};

use crate::git;
use crate::git::Git;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::files::Stat;

/// Records the ticket that a work tree was on until an agent's command switched branches. The work
/// tree counts as still on it, so that an agent cannot escape the ticket's gates that way. The pin
/// holds until someone moves HEAD outside any such command.
#[derive(Serialize, Deserialize)]
struct Pin {
    address: TicketRef,
    /// The branch that was checked out then, and when HEAD had last been written.
    head: (Option<String>, Option<Timestamp>),
}

fn head(tree: &WorkTree) -> (Option<String>, Option<Timestamp>) {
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

/// The folders of tickets that a branch may name. `homes` are the folders that hold tickets, with
/// their signatures.
fn named_by(tree: &WorkTree, branch: &str, homes: &[(&str, u64)]) -> Vec<TicketId> {
    // With fewer tickets than this, listing their folders is as quick as reading the cache.
    const MIN_TO_CACHE: usize = 30;
    let cache = tree.state_dir().join("named-tickets.json");
    let key = format!("{branch} {homes:?}");
    if let Ok(Some((cached_key, cached_ids))) = files::read_json::<(String, Vec<TicketId>)>(&cache)
        && cached_key == key
    {
        return cached_ids;
    }
    let mut ids: Vec<_> = homes
        .iter()
        .flat_map(|(home, _)| Disk.entries(&tree.root.join(home)))
        .map(|(name, _)| TicketId::new(name))
        .collect();
    let is_worth_caching =
        ids.len() >= MIN_TO_CACHE && homes.iter().all(|(_, signature)| *signature != 0);
    ids.retain(|id| branch::may_name(branch, id));
    if is_worth_caching {
        // If the cache cannot be written, the folders are only listed again next time.
        drop(files::write_json(&cache, &(key, &ids)));
    }
    ids
}

/// Whether `place` holds the record that starts a ticket on this branch. An unreadable record
/// counts, so that damaging it is no way to leave the ticket.
fn is_origin_of(tree: &WorkTree, place: &RepoPath, branch: &str) -> bool {
    match files::read_text(&tree.root.join(place)) {
        Ok(Some(text)) => Origin::read(place, &text).map_or(true, |origin| origin.branch == branch),
        Ok(None) => false,
        Err(_) => true,
    }
}

/// The ticket whose branch is checked out.
pub fn checked_out(tree: &WorkTree, policy: &Policy) -> Option<TicketRef> {
    let homes = paths::ticket_homes(policy);
    let is_rebasing = is_rebasing(tree);
    let mut existing = Vec::new();
    for home in &homes {
        if let Ok(metadata) = tree.root.join(home).metadata() {
            existing.push((*home, Stat::of(&metadata).signature));
        }
    }
    if existing.is_empty() && !is_rebasing {
        return None;
    }
    let branch = git::branch_of(tree)?;
    let mut found = Vec::new();
    for id in named_by(tree, &branch, &existing) {
        let mut places = Origin::places(policy, &id).into_iter();
        if let Some(place) = places.find(|place| is_origin_of(tree, place, &branch)) {
            found.push((place, id));
        }
    }
    // A rebase may have taken the ticket's records out of the work tree, but the branch still has
    // them.
    if found.is_empty() && is_rebasing {
        let revision = format!("refs/heads/{branch}");
        for path in Git::at(&tree.root).files_at(&revision, &homes).ok()? {
            if let Some(id) = paths::ticket_of_record(&path)
                && branch::may_name(&branch, &id)
                && Origin::places(policy, &id).contains(&path)
            {
                found.push((path, id));
            }
        }
    }
    // If the branch's name fits several tickets, the longest id is the closest match.
    let (place, id) = found.into_iter().max_by_key(|(_, id)| id.len())?;
    Some(TicketRef {
        tree: tree.clone(),
        home: Origin::home_of(&place, &id).into(),
        id,
        branch,
    })
}

pub fn id_in(tree: &WorkTree, policy: &Policy) -> Option<TicketId> {
    checked_out(tree, policy).map(|address| address.id)
}

/// The ticket whose branch is checked out, or the one that an agent's command left.
pub fn ticket_in(tree: &WorkTree, policy: &Policy) -> Result<Option<TicketRef>> {
    let pinned = files::read_json::<Pin>(&pin_file(tree))?.filter(|pin| pin.head == head(tree));
    Ok(pinned
        .map(|pin| pin.address)
        .or_else(|| checked_out(tree, policy)))
}

/// Keeps a work tree on the ticket that an agent's command began on. True if that command has only
/// now left it.
pub fn pin_to_ticket(ticket: &TicketRef, policy: &Policy) -> Result<bool> {
    let file = pin_file(&ticket.tree);
    if checked_out(&ticket.tree, policy).as_ref() == Some(ticket) || !ticket.tree.git_dir.is_dir() {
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

/// The paths at which the checked-out ticket keeps its records.
pub fn record_paths(tree: &WorkTree, policy: &Policy) -> Vec<RepoPath> {
    let Some(own) = checked_out(tree, policy).map(|address| address.folder()) else {
        return Vec::new();
    };
    let names = Disk
        .entries(&tree.root.join(&own).join("record"))
        .into_iter()
        .map(|(name, _)| name);
    let events = names
        .filter(|name| is_record_name(name))
        .map(|name| format!("{own}record/{name}"));
    events
        .chain([format!("{own}{}", paths::RECORD_FILE)])
        .map(RepoPath::new)
        .collect()
}
