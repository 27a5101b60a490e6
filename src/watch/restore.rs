//! Putting a protected file back as it was before a command changed it.

use std::path::Path;

use checkrein_core::ids::{ContentId, Digest, Fingerprint};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;

use crate::git::Git;
use crate::loss::version1;
use crate::snapshot::content;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, os};
use crate::watch::{Alarm, scan};

/// What a file held before the change that raised its alarm.
pub enum Earlier {
    Absent,
    Content(Vec<u8>),
    /// No copy was kept, since it is a file of settings or is large, or the copy is damaged.
    Unknown,
}

/// The content with the digest `wanted`. `None` if the content store lacks it, or it is damaged.
pub(super) fn copy_of(tree: &WorkTree, wanted: &Fingerprint) -> Result<Option<Vec<u8>>> {
    version1::migrate_protected_files(tree)?;
    let id = ContentId::try_from(wanted.content().to_owned());
    Ok(id.ok().and_then(|id| content::get(tree, &id)))
}

pub fn earlier(tree: &WorkTree, path: &str, alarm: &Alarm) -> Result<Earlier> {
    let Some(wanted) = &alarm.before else {
        return Ok(if scan::is_kept_whole(path) {
            Earlier::Absent
        } else {
            Earlier::Unknown
        });
    };
    if let Some(content) = copy_of(tree, wanted)? {
        return Ok(Earlier::Content(content));
    }
    if Path::new(path).is_absolute() {
        return Ok(Earlier::Unknown);
    }
    let committed = Git::at(&tree.root)
        .contents(&[&format!("HEAD:{path}")])?
        .pop()
        .flatten();
    let is_it = |content: &Vec<u8>| Digest::of(content) == wanted.content();
    Ok(committed
        .filter(is_it)
        .map_or(Earlier::Unknown, Earlier::Content))
}

/// Puts `content` back at `path`, or removes the file if that is `None`. `keep` is called with each
/// file before it is replaced or removed, so that the caller can save a copy.
pub fn restore(
    tree: &WorkTree,
    path: &str,
    alarm: &Alarm,
    content: Option<&[u8]>,
    keep: &mut dyn FnMut(&Path) -> Result<()>,
) -> Result<()> {
    let file = tree.root.join(path);
    let Some(content) = content else {
        keep(&file)?;
        return files::remove(&file);
    };
    if let Some(link) = alarm.route.as_ref().and_then(|route| route.link.as_ref())
        && std::fs::read_link(&file).ok().as_ref() != Some(link)
    {
        keep(&file)?;
        files::remove(&file)?;
        os::link(link, &file).map_err(|cause| Error::io("make", &file, &cause))?;
    }
    // A symlink that is new leads to some other file, which must not get this one's content.
    let real = alarm.route.as_ref().map_or(&file, |route| &route.real);
    if real
        .parent()
        .is_some_and(|folder| resolve(&Disk, folder) != folder)
    {
        return Err(
            Error::new(format!("a folder above {path} has become a symlink"))
                .help("a person must put the folder back, or run `checkrein accept`"),
        );
    }
    if real.is_symlink() || files::read_bytes(real)?.as_deref() != Some(content) {
        keep(real)?;
        files::write_entry(real, content)?;
    }
    let is_executable =
        |side: &Option<Fingerprint>| side.as_ref().is_some_and(Fingerprint::is_executable);
    if is_executable(&alarm.before) {
        files::make_executable(real)?;
    } else if is_executable(&alarm.after) {
        files::make_plain(real)?;
    }
    Ok(())
}
