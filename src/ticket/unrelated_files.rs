//! Uncommitted files that lie beside a ticket's work and are no part of it.

use std::collections::BTreeMap;

use checkrein_core::commit::Blob;
use checkrein_core::ids::{Fingerprint, RepoPath};
use checkrein_core::ticket::Ticket;

use crate::git::Git;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::store::update;

const FILE: &str = "bystanders.json";

/// Each path with its fingerprint, or with none if any content may stand there while git does not
/// track it.
pub type UnrelatedFiles = BTreeMap<RepoPath, Option<Fingerprint>>;

pub fn fingerprint_of(blob: &Blob) -> Fingerprint {
    blob.as_ref()
        .map_or_else(Fingerprint::absent, Fingerprint::new)
}

pub fn read(ticket: &Ticket) -> Result<UnrelatedFiles> {
    Ok(files::read_json(&ticket.state_dir().join(FILE))?.unwrap_or_default())
}

pub fn pass_over(
    ticket: &Ticket,
    paths: impl IntoIterator<Item = (RepoPath, Option<Fingerprint>)>,
) -> Result<()> {
    update(&ticket.state_dir(), FILE, |known: &mut UnrelatedFiles| {
        known.extend(paths);
        Ok(())
    })
}

/// What the user had dirty as the ticket began is not the ticket's.
pub fn pass_over_dirty(ticket: &Ticket) -> Result<()> {
    let git = Git::at(&ticket.tree.root);
    let dirty: Vec<_> = git
        .status()?
        .dirty
        .into_keys()
        .filter(|path| !path.starts_with(&ticket.path("")))
        .collect();
    let blobs = git.hash_files(&dirty.iter().map(RepoPath::as_str).collect::<Vec<_>>())?;
    pass_over(
        ticket,
        dirty
            .into_iter()
            .zip(blobs.into_iter().map(|blob| Some(fingerprint_of(&blob)))),
    )
}
