//! Writes a commit's files, or a whole repository, into another folder. The user's index and files
//! are left alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use checkrein_core::ids::CommitId;

use crate::git::{Git, joined};
use crate::sys::error::{Error, Result};
use crate::sys::{files, os};

impl Git {
    /// Writes all of a commit's files into `folder`. `index` names a scratch file for git's use.
    pub fn export(&self, revision: &str, folder: &Path, index: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(|cause| Error::io("make", folder, &cause))?;
        let git = self
            .without_hooks()
            .with_index(index)
            .with_settings(&["core.sparseCheckout=false", "index.sparse=false"]);
        git.run(&["read-tree", revision])?;
        let prefix = format!("--prefix={}/", folder.display());
        git.run(&["checkout-index", "--all", "--force", &prefix])
    }

    /// Writes what a commit has at these paths below `scratch`, as a checkout would. Returns the
    /// folder that holds them.
    pub fn write_out(&self, revision: &str, paths: &[&str], scratch: &Path) -> Result<PathBuf> {
        let git = self.with_index(&scratch.join("index"));
        git.run(&["read-tree", revision])?;
        let held = BTreeSet::from_iter(git.tracked_files()?);
        let mut wanted = paths.to_vec();
        wanted.retain(|path| held.contains(*path));
        let folder = scratch.join("files");
        let prefix = format!("--prefix={}/", folder.display());
        git.bytes(
            &["checkout-index", "-z", "--stdin", &prefix],
            &os::name_of_text(&wanted.join("\0")),
        )?;
        Ok(folder)
    }

    /// Clones into `folder`, with none of the hooks from the user's template.
    fn run_clone(&self, options: &[&str], source: &str, folder: &Path) -> Result<()> {
        let folder = folder.to_string_lossy();
        let mut arguments = joined(&["clone", "--quiet", "--template="], options);
        arguments.extend(["--", source, &folder]);
        self.run(&arguments)
    }

    /// Makes a bare clone in `folder`, with every branch and tag. If the server allows it, files
    /// are fetched only as they are read.
    pub fn clone_history(&self, address: &str, folder: &Path) -> Result<Self> {
        self.run_clone(&["--bare", "--filter=blob:none"], address, folder)?;
        // With `safe.bareRepository`, git uses a bare repository only if it is named.
        Ok(Self::at(folder).with_option(format!("--git-dir={}", folder.display())))
    }

    /// Makes a repository at `folder` with `commit` checked out, and with this one's history and
    /// tags. It shares our objects, and cannot push to us.
    pub fn copy_with_history(&self, commit: &CommitId, folder: &Path) -> Result<()> {
        let options = ["--shared", "--no-checkout", "--origin=origin"];
        self.without_hooks().run_clone(&options, ".", folder)?;
        // The files come from here, where a partial clone can still fetch what it lacks.
        let scratch = files::scratch_folder()?;
        self.export(commit, folder, &scratch.path().join("index"))?;
        let copy = Self::at(folder).without_hooks();
        copy.run(&["config", "remote.origin.pushurl", "/dev/null"])?;
        copy.run(&["update-ref", "--no-deref", "HEAD", commit])?;
        copy.run(&["reset", "--quiet"])?;
        // Each submodule that is checked out here is copied in the same way.
        for entry in copy.ls_files(&["--stage"])? {
            if let Some((header, path)) = entry.split_once('\t')
                && let Some(rest) = header.strip_prefix("160000 ")
                && let Some((id, _stage)) = rest.split_once(' ')
                && self.folder.join(path).join(".git").exists()
            {
                let submodule = Self::at(&self.folder.join(path));
                submodule.copy_with_history(&CommitId::new(id), &folder.join(path))?;
            }
        }
        Ok(())
    }
}
