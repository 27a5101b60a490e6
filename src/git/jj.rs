//! jj, which keeps its commits in a git repository and runs none of git's hooks.
//!
//! A workspace of jj's has no `.git`. It gets a git directory of its own inside `.jj`, which shares the repository's objects and
//! refs as a linked work tree does. Everything else then treats it as one.

use std::path::Path;
use std::process::Command;

use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::sys::error::{Error, Result};
use crate::sys::{files, process};

pub fn is_in_use(tree: &WorkTree) -> bool {
    tree.root.join(".jj").is_dir()
}

fn jj(folder: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("jj");
    command
        .current_dir(folder)
        .args(["--no-pager", "--color=never"])
        .args(arguments);
    let output = process::output(&mut command, &[])
        .map_err(|cause| Error::new(format!("cannot run jj: {cause}")).help("put it on PATH"))?;
    if !output.status.success() {
        return Err(Error::new(format!(
            "jj failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Brings a workspace's HEAD to the parent of its working copy, as jj itself does where there is a `.git`.
pub fn catch_up(tree: &WorkTree) -> Result<()> {
    if !tree.is_jj_workspace() {
        return Ok(());
    }
    let parents = jj(
        &tree.root,
        &[
            "log",
            "--ignore-working-copy",
            "--no-graph",
            "-r",
            "@-",
            "-T",
            "commit_id ++ \"\\n\"",
        ],
    )?;
    let parent = parents.lines().next().unwrap_or_default();
    let git = Git::at(&tree.root).without_hooks();
    if !tree.git_dir.join("HEAD").exists() {
        files::write(&tree.root.join(".jj/.gitignore"), b"/*\n")?;
        files::write(
            &tree.git_dir.join("commondir"),
            tree.common_dir.as_os_str().as_encoded_bytes(),
        )?;
        files::write(&tree.git_dir.join("HEAD"), format!("{parent}\n").as_bytes())?;
    } else if git.commit_id("HEAD").as_deref() == Some(parent)
        || (git.branch().is_some() && git.is_ancestor(parent, "HEAD"))
    {
        // A ticket's branch may be ahead, by the records that `checkrein pr` committed.
        return Ok(());
    }
    git.text(&["reset", "--quiet", parent, "--"]).map(drop)
}

/// Makes a workspace at `folder` that is on `branch`. With `from`, the branch is made first.
pub fn add_workspace(
    main: &WorkTree,
    folder: &Path,
    branch: &str,
    from: Option<&str>,
) -> Result<()> {
    let git = Git::at(&main.root);
    if let Some(from) = from {
        git.text(&["branch", "--no-track", "--end-of-options", branch, from])?;
    }
    let tip = git
        .commit_id(&format!("refs/heads/{branch}"))
        .unwrap_or_default();
    jj(
        &main.root,
        &[
            "workspace",
            "add",
            "--revision",
            &tip,
            &folder.to_string_lossy(),
        ],
    )?;
    let tree = WorkTree::at(&crate::sys::disk::Disk, folder)
        .ok_or_else(|| Error::new("jj made no workspace"))?;
    catch_up(&tree)?;
    Git::at(folder)
        .text(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])
        .map(drop)
}

pub fn remove_workspace(tree: &WorkTree) -> Result<()> {
    jj(&tree.root, &["workspace", "forget"])?;
    std::fs::remove_dir_all(&tree.root).map_err(|cause| Error::io("remove", &tree.root, &cause))
}
