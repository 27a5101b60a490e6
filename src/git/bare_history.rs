//! Copies a history without the content of its files, for the copies that agents get. Builds take
//! versions and dates from commits and tags, but old files may hold secrets.

use std::path::Path;

use checkrein_core::ids::CommitId;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::sys::error::Result;
use crate::sys::files;

/// Makes a repository in `folder` with the commits up to `commit`, their lists of files, and their
/// tags.
pub fn start(source: &WorkTree, commit: &CommitId, folder: &Path) -> Result<()> {
    let git = Git::at(&source.root);
    let copy = Git::at(folder).without_hooks();
    let format = git.trimmed(&["rev-parse", "--show-object-format"])?;
    let format = format!("--object-format={format}");
    copy.run(&["init", "--quiet", "--template=", &format])?;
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
    copy.run(&["pack-refs", "--all"])
}

/// Brings such a repository from `known` up to `commit`, and commits the files in `folder` on top.
pub fn extend(source: &WorkTree, known: &CommitId, commit: &CommitId, folder: &Path) -> Result<()> {
    let copy = Git::at(folder).without_hooks();
    send(
        &Git::at(&source.root),
        &format!("{commit}\n^{known}\n"),
        &copy,
    )?;
    copy.run(&["add", "--all", "--force"])?;
    let top = copy.trimmed(&[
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
    copy.run(&["update-ref", "HEAD", &top])?;
    // `checkrein run` resets each file's time of access, which changes its ctime. git would then
    // read the file again, and it would look as if the set-up had read it.
    copy.run(&["config", "core.trustctime", "false"])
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
