//! Bringing a copy back. Whatever it would replace is kept first.

use checkrein_core::loss::RefKind;
use checkrein_core::snapshot::Version;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::loss::copies::{KeptCopy, KeptFile, KeptRef};
use crate::snapshot::content;
use crate::sys::error::{Error, Result};
use crate::sys::files::UnseenWriter;

impl KeptCopy {
    /// The files that are not as they were kept.
    pub fn missing_files(&self) -> Vec<&KeptFile> {
        self.files
            .iter()
            .filter(|file| !file.is_in_place())
            .collect()
    }

    /// The stashes and branches that are gone.
    pub fn missing_refs(&self) -> Vec<&KeptRef> {
        let is_back = |kept: &KeptRef| {
            let git = Git::at(&kept.repository);
            match kept.kind {
                RefKind::Stash => git
                    .stashes()
                    .is_ok_and(|all| all.iter().any(|stash| kept.commits.contains(&stash.id))),
                RefKind::Branch | RefKind::RemoteBranch => {
                    kept.commits.iter().all(|tip| git.is_on_a_branch(tip))
                }
                RefKind::Reflog => kept.commits.iter().all(|id| git.commit_id(id).is_some()),
            }
        };
        self.refs.iter().filter(|kept| !is_back(kept)).collect()
    }
}

pub struct Undone {
    /// The copy of the newer content that was replaced.
    pub replaced: Option<u64>,
    /// What became of each stash and branch.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Errand {
    BringCopyBack,
    TakeTurnBack,
}

/// Makes each path hold its version. Gives the number of the copy that holds what they replaced, if they replaced anything.
pub fn put_back(tree: &WorkTree, files: &[&KeptFile], errand: Errand) -> Result<Option<u64>> {
    let (removals, writes): (Vec<&KeptFile>, Vec<_>) = files
        .iter()
        .partition(|file| file.version == Version::Absent);
    for file in &writes {
        if !content::is_whole(tree, &file.version) {
            return Err(Error::new(format!(
                "the copy of {} is damaged, so nothing was changed",
                file.path.display()
            )));
        }
        let is_folder = file.path.symlink_metadata().is_ok_and(|now| now.is_dir());
        if is_folder
            && !removals
                .iter()
                .any(|removal| removal.path.starts_with(&file.path))
        {
            let message = format!(
                "{} is a folder now, so nothing was changed",
                file.path.display()
            );
            return Err(Error::new(message).help("move it aside, and run this again"));
        }
    }
    let mut replaced = None;
    if errand == Errand::TakeTurnBack
        || files
            .iter()
            .any(|file| file.path.symlink_metadata().is_ok())
    {
        let cause = if errand == Errand::TakeTurnBack {
            "`checkrein undo --turn`"
        } else {
            "`checkrein undo`"
        };
        // A second plain `checkrein undo` goes on to an earlier copy, and does not take the first one back.
        let mut copy = KeptCopy {
            is_passed_over: errand == Errand::BringCopyBack,
            ..KeptCopy::begin(tree, cause)?
        };
        copy.add_files(tree, files.iter().map(|file| &file.path))?;
        copy.save_for_good(tree)?;
        replaced = Some(copy.id);
    }
    let mut writer = UnseenWriter::default();
    // A file may need the place of a folder that the removals empty.
    for file in removals.into_iter().chain(writes) {
        content::put_back(tree, &file.path, &file.version, &mut writer)?;
    }
    Ok(replaced)
}

pub fn bring_back(tree: &WorkTree, copy: &mut KeptCopy) -> Result<Undone> {
    let replaced = put_back(tree, &copy.missing_files(), Errand::BringCopyBack)?;
    let notes = copy
        .missing_refs()
        .into_iter()
        .map(|kept| put_ref_back(tree, copy, kept))
        .collect::<Result<_>>()?;
    (copy.is_passed_over, copy.is_edit) = (true, false);
    copy.save_for_good(tree)?;
    Ok(Undone { replaced, notes })
}

fn put_ref_back(tree: &WorkTree, copy: &KeptCopy, kept: &KeptRef) -> Result<String> {
    let git = Git::at(&kept.repository);
    let damaged = || Error::new(format!("the commits in copy {} are damaged", copy.id));
    git.unpack(&content::get(tree, &kept.pack).ok_or_else(damaged)?)?;
    let tip = kept.commits.first().ok_or_else(damaged)?;
    match kept.kind {
        RefKind::Stash => git
            .store_stash(tip, &kept.name)
            .map(|()| "The stash is back, as stash@{0}.".into()),
        RefKind::Reflog => {
            Ok("The commits are back. `git fsck --no-reflogs --unreachable` lists them.".into())
        }
        RefKind::Branch | RefKind::RemoteBranch => {
            let is_taken = git
                .commit_id(&format!("refs/heads/{}", kept.name))
                .is_some();
            let name = if is_taken {
                format!("{}-undo-{}", kept.name, copy.id)
            } else {
                kept.name.clone()
            };
            git.make_branch(&name, tip)?;
            let next = if kept.kind == RefKind::RemoteBranch {
                " Push it to put it back on the remote."
            } else {
                ""
            };
            Ok(format!("The commits are on the local branch {name}.{next}"))
        }
    }
}
