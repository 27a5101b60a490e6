//! Supports jj, which keeps its commits in a git repository and runs none of git's hooks.
//!
//! A jj workspace has no `.git`. We give it a git directory inside `.jj`, which shares the
//! repository's objects and refs. Everything else then treats it as a linked work tree.

use std::path::{Path, PathBuf};
use std::process::Command;

use checkrein_core::work_tree::WorkTree;

use crate::git::{Git, branch_of};
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, process};

pub fn is_in_use(tree: &WorkTree) -> bool {
    tree.root.join(".jj").is_dir()
}

/// The jj workspace that holds `folder`, unless a git work tree is nearer.
pub(super) fn workspace_around(folder: &Path) -> Option<WorkTree> {
    folder
        .ancestors()
        .find_map(|folder| WorkTree::at(&Disk, folder))
        .filter(WorkTree::is_jj_workspace)
}

/// The workspace that is on `branch`. git does not list workspaces, but those that `checkrein
/// start` makes lie beside `root`.
pub(super) fn workspace_beside(root: &Path, branch: &str) -> Option<PathBuf> {
    if !root.join(".jj").is_dir() {
        return None;
    }
    let parent = root.parent()?;
    for name in files::names_in(parent).ok()? {
        let folder = parent.join(name);
        if let Some(tree) = workspace_around(&folder)
            && tree.root == folder
            && branch_of(&tree).as_deref() == Some(branch)
        {
            return Some(folder);
        }
    }
    None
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

/// Brings a workspace's HEAD to the parent of its working copy, as jj itself does where there is a
/// `.git`.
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
    git.run(&["reset", "--quiet", parent, "--"])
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
        git.run(&["branch", "--no-track", "--end-of-options", branch, from])?;
    }
    let full = format!("refs/heads/{branch}");
    let tip = git.commit_id(&full).unwrap_or_default();
    let place = folder.to_string_lossy();
    jj(
        &main.root,
        &["workspace", "add", "--revision", &tip, &place],
    )?;
    let tree = WorkTree::at(&Disk, folder).ok_or_else(|| Error::new("jj made no workspace"))?;
    catch_up(&tree)?;
    Git::at(folder).run(&["symbolic-ref", "HEAD", &full])
}

pub fn remove_workspace(tree: &WorkTree) -> Result<()> {
    jj(&tree.root, &["workspace", "forget"])?;
    std::fs::remove_dir_all(&tree.root).map_err(|cause| Error::io("remove", &tree.root, &cause))
}
