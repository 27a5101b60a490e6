//! Brings a copy back. Whatever it would replace is kept in a new copy first, so an undo loses
//! nothing.

use checkrein_core::loss::RefKind;
use checkrein_core::parallel;
use checkrein_core::snapshot::Version;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::loss::copies::{KeptCopy, KeptFile, KeptRef};
use crate::snapshot::content;
use crate::sys::error::{Error, Result};
use crate::sys::files::UnseenWriter;

/// The parts of a copy that are not in the repository now.
pub struct Missing<'a> {
    /// The files that are not as they were kept.
    pub files: Vec<&'a KeptFile>,
    /// The stashes and branches that are gone.
    pub refs: Vec<&'a KeptRef>,
}

impl<'a> Missing<'a> {
    pub fn of(copy: &'a KeptCopy) -> Self {
        let shares = parallel::in_shares(&copy.files, |share| {
            Vec::from_iter(share.iter().filter(|file| !file.is_in_place()))
        });
        Self {
            files: shares.concat(),
            refs: copy.refs.iter().filter(|kept| !is_back(kept)).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.refs.is_empty()
    }
}

fn is_back(kept: &KeptRef) -> bool {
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
}

/// The copy that a plain `checkrein undo` brings back. `all` is newest first.
pub fn usual_copy(all: Vec<KeptCopy>) -> Option<KeptCopy> {
    let is_all_back = |copy: &KeptCopy| {
        copy.files.iter().all(KeptFile::is_in_place) && copy.refs.iter().all(is_back)
    };
    let is_discarded = |copy: &KeptCopy| !copy.is_passed_over && !is_all_back(copy);
    // An agent that clears up its own scratch files must not stand in the way of a person's work.
    let discarded = all
        .iter()
        .position(|copy| !copy.is_agents_own && is_discarded(copy))
        .or_else(|| all.iter().position(is_discarded));
    if let Some(place) = discarded {
        return all.into_iter().nth(place);
    }
    // No copy holds discarded work. An edit may have lost something too, so the newest copy is used
    // if it is of an edit to somebody else's work.
    all.into_iter()
        .next()
        .filter(|copy| copy.is_edit && !copy.is_agents_own)
}

pub struct Undone {
    /// The copy of the newer content that was replaced.
    pub replaced: Option<u64>,
    /// What became of each stash and branch.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    BringCopyBack,
    TakeTurnBack,
}

/// Fails if the file could not be put back, even once the `removals` are made.
fn require_possible(tree: &WorkTree, file: &KeptFile, removals: &[&KeptFile]) -> Result<()> {
    let path = file.path.display();
    if !content::is_whole(tree, &file.version) {
        return Err(Error::new(format!(
            "the copy of {path} is damaged, so nothing was changed"
        )));
    }
    let is_folder = file.path.symlink_metadata().is_ok_and(|now| now.is_dir());
    if is_folder
        && !removals
            .iter()
            .any(|removal| removal.path.starts_with(&file.path))
    {
        let message = format!("{path} is a folder now, so nothing was changed");
        return Err(Error::new(message).help("move it aside, and run this again"));
    }
    Ok(())
}

/// Keeps what stands at the paths of these files now, and gives the number of that copy.
fn keep_present(tree: &WorkTree, files: &[&KeptFile], purpose: Purpose) -> Result<Option<u64>> {
    let is_there = |file: &&KeptFile| file.path.symlink_metadata().is_ok();
    let mut copy = match purpose {
        Purpose::TakeTurnBack => KeptCopy::begin(tree, "`checkrein undo --turn`")?,
        // A second plain `checkrein undo` goes on to an earlier copy, and does not take the first
        // one back.
        Purpose::BringCopyBack if files.iter().any(is_there) => KeptCopy {
            is_passed_over: true,
            ..KeptCopy::begin(tree, "`checkrein undo`")?
        },
        Purpose::BringCopyBack => return Ok(None),
    };
    copy.add_files(tree, files.iter().map(|file| &file.path))?;
    copy.save_for_good(tree)?;
    Ok(Some(copy.id))
}

fn write_each(tree: &WorkTree, files: &[&KeptFile]) -> Result<()> {
    let mut writer = UnseenWriter::default();
    for file in files {
        content::put_back(tree, &file.path, &file.version, &mut writer)?;
    }
    Ok(())
}

/// Makes each path hold its version. Gives the number of the copy that holds what they replaced, if
/// they replaced anything.
pub fn put_back(tree: &WorkTree, files: &[&KeptFile], purpose: Purpose) -> Result<Option<u64>> {
    let (removals, writes): (Vec<&KeptFile>, Vec<_>) = files
        .iter()
        .partition(|file| file.version == Version::Absent);
    for checked in parallel::map(&writes, |file| require_possible(tree, file, &removals)) {
        checked?;
    }
    let replaced = keep_present(tree, files, purpose)?;
    // A file may need the place of a folder that the removals empty.
    write_each(tree, &removals)?;
    for written in parallel::in_shares(&writes, |share| write_each(tree, share)) {
        written?;
    }
    Ok(replaced)
}

pub fn bring_back(tree: &WorkTree, copy: &KeptCopy, missing: &Missing) -> Result<Undone> {
    let replaced = put_back(tree, &missing.files, Purpose::BringCopyBack)?;
    let mut notes = Vec::new();
    for kept in &missing.refs {
        notes.push(put_ref_back(tree, copy, kept)?);
    }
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
