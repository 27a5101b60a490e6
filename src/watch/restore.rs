//! Putting a protected file back as it was before a command changed it.

use std::path::Path;

use checkrein_core::commit::Difference;
use checkrein_core::ids::{ContentId, Digest, Fingerprint, RepoPath};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;

use crate::change::own_staged;
use crate::git::Git;
use crate::loss::copies::KeptCopy;
use crate::loss::version1;
use crate::session::actor::Actor;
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

/// `None` if the content store lacks that content, or it is damaged.
pub(super) fn kept_content(tree: &WorkTree, wanted: &Fingerprint) -> Result<Option<Vec<u8>>> {
    // An alarm may be older than the content store, and nothing else need have run since.
    version1::migrate_protected_files(tree)?;
    let id = ContentId::try_from(wanted.content().to_owned());
    Ok(id.ok().and_then(|id| content::get(tree, &id)))
}

pub fn earlier(tree: &WorkTree, path: &str, alarm: &Alarm) -> Result<Earlier> {
    let Some(wanted) = &alarm.before else {
        // A file of settings also has no fingerprint while it holds nothing that we watch. So it
        // may have been there, and must not be removed.
        return Ok(if scan::is_kept_whole(path) {
            Earlier::Absent
        } else {
            Earlier::Unknown
        });
    };
    if let Some(content) = kept_content(tree, wanted)? {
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Restored,
    /// An agent asked, and the change may be a person's.
    MayBeTheUsers,
    NoCopy,
}

pub struct Restorer<'a> {
    tree: &'a WorkTree,
    is_agent: bool,
    staged: Vec<Difference>,
    /// All that was replaced. A change may have been a person's, made while a command ran.
    pub replaced: Option<KeptCopy>,
}

impl<'a> Restorer<'a> {
    pub fn new(tree: &'a WorkTree, actor: &Actor) -> Result<Self> {
        Ok(Self {
            tree,
            is_agent: actor.is_agent(),
            staged: own_staged(tree)?,
            replaced: None,
        })
    }

    /// Puts one file back, and takes the change out of the index too.
    pub fn restore(&mut self, path: &RepoPath, alarm: &Alarm) -> Result<Outcome> {
        if alarm.unsure && self.is_agent {
            return Ok(Outcome::MayBeTheUsers);
        }
        let content = match earlier(self.tree, path, alarm)? {
            Earlier::Unknown => return Ok(Outcome::NoCopy),
            Earlier::Absent => None,
            Earlier::Content(content) => Some(content),
        };
        let git = Git::at(&self.tree.root);
        let is_staged = match self.staged.iter().find(|change| change.path == *path) {
            Some(change) => git.hash_files(&[path])?.contains(&change.after),
            None => false,
        };
        match content {
            Some(content) => self.write(path, alarm, &content)?,
            None => self.remove(&self.tree.root.join(path))?,
        }
        if is_staged {
            git.unstage(&[path])?;
        }
        Ok(Outcome::Restored)
    }

    fn keep(&mut self, file: &Path) -> Result<()> {
        if file.symlink_metadata().is_err() {
            return Ok(());
        }
        let copy = match &mut self.replaced {
            Some(copy) => copy,
            none => none.insert(KeptCopy::begin(self.tree, "`checkrein restore`")?),
        };
        copy.add_files(self.tree, [&file.to_owned()])?;
        copy.save(self.tree)
    }

    fn remove(&mut self, file: &Path) -> Result<()> {
        self.keep(file)?;
        files::remove(file)
    }

    /// Makes `file` a symlink to `target` again, if it is that no longer.
    fn restore_link(&mut self, file: &Path, target: &Path) -> Result<()> {
        if std::fs::read_link(file).is_ok_and(|now| now == target) {
            return Ok(());
        }
        self.remove(file)?;
        os::link(target, file).map_err(|cause| Error::io("make", file, &cause))
    }

    fn write(&mut self, path: &RepoPath, alarm: &Alarm, content: &[u8]) -> Result<()> {
        // The content goes to where the path led before the change, through any symlinks.
        let mut file = self.tree.root.join(path);
        if let Some(route) = &alarm.route {
            if let Some(target) = &route.link {
                self.restore_link(&file, target)?;
            }
            file.clone_from(&route.real);
        }
        // A symlink that is new leads to some other file, which must not get this one's content.
        if file
            .parent()
            .is_some_and(|folder| resolve(&Disk, folder) != folder)
        {
            return Err(
                Error::new(format!("a folder above {path} has become a symlink"))
                    .help("a person must put the folder back, or run `checkrein accept`"),
            );
        }
        if file.is_symlink() || files::read_bytes(&file)?.as_deref() != Some(content) {
            self.keep(&file)?;
            files::write_entry(&file, content)?;
        }
        let is_executable =
            |side: &Option<Fingerprint>| side.as_ref().is_some_and(Fingerprint::is_executable);
        if is_executable(&alarm.before) {
            files::make_executable(&file)?;
        } else if is_executable(&alarm.after) {
            files::make_plain(&file)?;
        }
        Ok(())
    }
}
