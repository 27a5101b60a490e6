//! A history without the files of the past, for copies that are handed to agents. Builds take versions and dates from
//! commits and tags, and old files may hold secrets.

use std::path::Path;

use checkrein_core::ids::CommitId;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::sys::error::Result;
use crate::sys::files;

/// Makes a repository in `folder` with the commits up to `commit`, their lists of files, and their tags.
pub fn start(source: &WorkTree, commit: &CommitId, folder: &Path) -> Result<()> {
    let git = Git::at(&source.root);
    let copy = Git::at(folder).without_hooks();
    let format = git.text(&["rev-parse", "--show-object-format"])?;
    let format = format!("--object-format={}", format.trim());
    copy.text(&["init", "--quiet", "--template=", &format])?;
    if let Some(ends) = files::read_bytes(&source.common_dir.join("shallow"))? {
        files::write_unsynced(&folder.join(".git/shallow"), &ends)?;
    }
    send(&git, &format!("{commit}\n"), &copy)?;
    let tags = git.text(&[
        "for-each-ref",
        "--format=create %(refname) %(objectname)",
        &format!("--merged={commit}"),
        "refs/tags",
    ])?;
    copy.bytes(&["update-ref", "--stdin"], tags.as_bytes())?;
    copy.text(&["pack-refs", "--all"]).map(drop)
}

/// Brings such a repository from `known` up to `commit`, and commits the files in `folder` on top.
pub fn extend(source: &WorkTree, known: &CommitId, commit: &CommitId, folder: &Path) -> Result<()> {
    let copy = Git::at(folder).without_hooks();
    send(
        &Git::at(&source.root),
        &format!("{commit}\n^{known}\n"),
        &copy,
    )?;
    copy.text(&["add", "--all", "--force"])?;
    let top = copy.text(&[
        "-c",
        "user.name=checkrein",
        "-c",
        "user.email=checkrein@localhost",
        "commit-tree",
        "--no-gpg-sign",
        "-p",
        commit,
        "-m",
        "Leave out the secrets and the records",
        &copy.index_tree()?,
    ])?;
    copy.text(&["update-ref", "HEAD", top.trim()])?;
    // Marking a file as unread changes its ctime, and git would then read it to be sure.
    copy.text(&["config", "core.trustctime", "false"]).map(drop)
}

fn send(from: &Git, revisions: &str, to: &Git) -> Result<()> {
    let pack = from.bytes(
        &[
            "pack-objects",
            "--quiet",
            "--revs",
            "--include-tag",
            "--filter=blob:none",
            "--stdout",
        ],
        revisions.as_bytes(),
    )?;
    to.bytes(&["index-pack", "--stdin"], &pack).map(drop)
}
