//! Bringing a copy back. Whatever it would replace is kept first.

use std::fs;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use checkrein_core::loss::RefKind;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::loss::copies;
use crate::loss::copies::{KeptCopy, KeptFile, KeptRef};
use crate::sys::error::{Error, Result};
use crate::sys::{files, os};

fn is_same_content(one: &Path, other: &Path) -> bool {
    let bytes =
        |path| File::open(path).map(|file| BufReader::new(file).bytes().map(std::io::Result::ok));
    bytes(one)
        .and_then(|one| Ok(one.eq(bytes(other)?)))
        .unwrap_or(false)
}

impl KeptCopy {
    /// The files that are not as they were kept.
    pub fn missing_files(&self) -> Vec<&KeptFile> {
        let is_back = |file: &KeptFile| match (&file.link, fs::symlink_metadata(&file.path)) {
            (Some(link), _) => fs::read_link(&file.path).is_ok_and(|now| now == *link),
            (None, Ok(now)) => {
                now.is_file()
                    && now.len() == file.size
                    && is_same_content(&file.path, &self.folder.join(&file.name))
            }
            (None, Err(_)) => false,
        };
        self.files.iter().filter(|file| !is_back(file)).collect()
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

pub fn bring_back(tree: &WorkTree, copy: &mut KeptCopy) -> Result<Undone> {
    let missing = copy.missing_files();
    for file in &missing {
        let kept = copy.folder.join(&file.name);
        if file.link.is_none() && !fs::metadata(&kept).is_ok_and(|kept| kept.len() == file.size) {
            return Err(Error::new(format!(
                "the copy of {} is damaged, so nothing was changed",
                file.path.display()
            ))
            .help(format!(
                "what is left of the copy is in {}",
                copy.folder.display()
            )));
        }
        if fs::symlink_metadata(&file.path).is_ok_and(|now| now.is_dir()) {
            return Err(Error::new(format!(
                "{} is a folder now, so nothing was changed",
                file.path.display()
            ))
            .help("move it aside, and run this again"));
        }
    }
    let paths: Vec<_> = missing.iter().map(|file| file.path.clone()).collect();
    let mut replaced = copies::keep_files(tree, "`checkrein undo`", &paths)?;
    if let Some(replaced) = &mut replaced {
        replaced.is_passed_over = true;
        replaced.save()?;
    }
    for file in missing {
        put_back(file, &copy.folder.join(&file.name))?;
    }
    let notes = copy
        .missing_refs()
        .into_iter()
        .map(|kept| put_ref_back(copy, kept))
        .collect::<Result<_>>()?;
    copy.is_passed_over = true;
    copy.save()?;
    Ok(Undone {
        replaced: replaced.map(|replaced| replaced.id),
        notes,
    })
}

fn put_back(file: &KeptFile, kept: &Path) -> Result<()> {
    if let Some(link) = &file.link {
        files::remove(&file.path)?;
        return os::link(link, &file.path).map_err(|cause| Error::io("make", &file.path, &cause));
    }
    files::replace_with(&file.path, |new| {
        let mut old = File::open(kept)?;
        new.set_permissions(old.metadata()?.permissions())?;
        std::io::copy(&mut old, new)?;
        new.sync_all()
    })
}

fn put_ref_back(copy: &KeptCopy, kept: &KeptRef) -> Result<String> {
    let git = Git::at(&kept.repository);
    let pack = copy.folder.join(&kept.pack);
    git.unpack(&fs::read(&pack).map_err(|cause| Error::io("read", &pack, &cause))?)?;
    let tip = kept.commits.first().map_or("", String::as_str);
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
