//! Trees and commits made without the user's index, from folders that are not to be trusted.

use std::path::Path;

use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::sys::error::Result;
use crate::sys::files;

/// One changed path of a tree. A mode is `000000` where there is no file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeEntry {
    pub path: RepoPath,
    pub old_mode: String,
    pub mode: String,
    pub blob: String,
}

impl Git {
    /// The team's hooks run the repository's own code, which an unattended agent may have changed.
    pub fn without_hooks(&self) -> Self {
        Self {
            options: [
                "-c",
                "core.hooksPath=/dev/null",
                "-c",
                "core.fsmonitor=false",
            ]
            .map(str::to_owned)
            .into(),
            ..self.clone()
        }
    }

    /// How `folder` differs from `commit`. Only our own git directory is used, and no repository
    /// inside the folder is entered. One that is there is listed as a submodule. `is_noise` is
    /// asked of each path, and whether the commit has it.
    pub fn changes_in(
        tree: &WorkTree,
        folder: &Path,
        revision: &str,
        scratch: &Path,
        is_noise: &dyn Fn(&str, bool) -> bool,
    ) -> Result<Vec<TreeEntry>> {
        let mut git = Self::at(folder)
            .without_hooks()
            .with_index(&scratch.join("index"));
        git.options.extend([
            format!("--git-dir={}", tree.git_dir.display()),
            format!("--work-tree={}", folder.display()),
        ]);
        git.options.extend(
            [
                "-c",
                "core.sparseCheckout=false",
                "-c",
                "core.splitIndex=false",
            ]
            .map(str::to_owned),
        );
        git.text(&["read-tree", revision])?;
        let tracked = git
            .names(&["ls-files", "-z", "--stage"])?
            .into_iter()
            .filter(|entry| !entry.starts_with("160000"))
            .filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned()));
        let untracked = git
            .names(&["ls-files", "-z", "--others", "--exclude-standard"])?
            .into_iter()
            .filter(|path| !is_noise(path, false));
        let (nested, paths): (Vec<_>, Vec<_>) = tracked
            .filter(|path| !is_noise(path, true))
            .chain(untracked)
            .partition(|path| path.ends_with('/'));
        git.bytes(
            &[
                "update-index",
                "--add",
                "--remove",
                "--replace",
                "-z",
                "--stdin",
            ],
            paths
                .iter()
                .flat_map(|path| [path.as_str(), "\0"])
                .collect::<String>()
                .as_bytes(),
        )?;
        let raw = git.names(&[
            "diff-index",
            "--cached",
            "--raw",
            "-z",
            "--no-abbrev",
            "--no-renames",
            "--ignore-submodules=all",
            revision,
            "--",
        ])?;
        let entry = |pair: &[String]| {
            let mut fields = pair
                .first()?
                .trim_start_matches(':')
                .split(' ')
                .map(str::to_owned);
            Some(TreeEntry {
                old_mode: fields.next()?,
                mode: fields.next()?,
                blob: fields.nth(1)?,
                path: RepoPath::new(pair.get(1)?),
            })
        };
        let submodule = |path: String| TreeEntry {
            path: RepoPath::new(path),
            old_mode: "000000".into(),
            mode: "160000".into(),
            blob: String::new(),
        };
        Ok(raw
            .chunks(2)
            .filter_map(entry)
            .chain(nested.into_iter().map(submodule))
            .collect())
    }

    /// A commit of `parent` with these changes. No ref moves.
    pub fn commit_on(
        &self,
        parent: &str,
        entries: &[TreeEntry],
        message: &str,
        scratch: &Path,
    ) -> Result<CommitId> {
        let index = scratch.join("index");
        files::remove(&index)?;
        let git = self.without_hooks().with_index(&index);
        git.text(&["read-tree", parent])?;
        git.bytes(
            &["update-index", "-z", "--index-info"],
            entries
                .iter()
                .map(|entry| format!("{} {}\t{}\0", entry.mode, entry.blob, entry.path))
                .collect::<String>()
                .as_bytes(),
        )?;
        self.commit_tree(&git.index_tree()?, parent, message)
    }

    /// A commit with the files of `like`, on another parent.
    pub fn commit_like(&self, like: &CommitId, parent: &str, message: &str) -> Result<CommitId> {
        self.commit_tree(&format!("{like}^{{tree}}"), parent, message)
    }

    fn commit_tree(&self, tree: &str, parent: &str, message: &str) -> Result<CommitId> {
        let id = self
            .without_hooks()
            .text(&["commit-tree", tree, "-p", parent, "-m", message])?;
        Ok(CommitId::new(id.trim_end()))
    }

    /// Moves the branch, the index and the files from `parent` on to `commit`. It is safe to
    /// repeat, and overwrites no edit.
    pub fn advance(&self, parent: &CommitId, commit: &CommitId) -> Result<()> {
        let git = self.without_hooks();
        drop(git.text(&["update-index", "-q", "--refresh"]));
        git.text(&["read-tree", "-m", "-u", parent, commit])?;
        git.text(&[
            "update-ref",
            "-m",
            "commit: checkrein run",
            "HEAD",
            commit,
            parent,
        ])
        .map(drop)
    }
}

impl Git {
    /// A bare clone in `folder`, with every branch and tag. Where the server allows, files come only as they are read.
    pub fn clone_history(&self, address: &str, folder: &Path) -> Result<Self> {
        let options = [
            "clone",
            "--quiet",
            "--bare",
            "--template=",
            "--filter=blob:none",
            "--",
        ];
        self.text(&[&options[..], &[address, &folder.to_string_lossy()]].concat())?;
        let mut clone = Self::at(folder);
        // With `safe.bareRepository`, git uses a bare repository only if it is named.
        clone
            .options
            .push(format!("--git-dir={}", folder.display()));
        Ok(clone)
    }

    /// A repository at `folder` with `commit` checked out, and with this one's history and tags. It only reads our objects.
    pub fn copy_with_history(&self, commit: &CommitId, folder: &Path) -> Result<()> {
        self.without_hooks().text(&[
            "clone",
            "--quiet",
            "--shared",
            "--no-checkout",
            "--template=",
            "--origin=origin",
            "--",
            ".",
            &folder.to_string_lossy(),
        ])?;
        // The files come from here, where a partial clone can still fetch what it lacks.
        let scratch = files::scratch_folder()?;
        self.export_with(commit, folder, &scratch.path().join("index"))?;
        let copy = Self::at(folder).without_hooks();
        copy.text(&["config", "remote.origin.pushurl", "/dev/null"])?;
        copy.text(&["update-ref", "--no-deref", "HEAD", commit])?;
        copy.text(&["reset", "--quiet"])?;
        for entry in copy.names(&["ls-files", "-z", "--stage"])? {
            let Some((header, path)) = entry
                .strip_prefix("160000 ")
                .and_then(|rest| rest.split_once('\t'))
            else {
                continue;
            };
            if self.folder.join(path).join(".git").exists() {
                Self::at(&self.folder.join(path)).copy_with_history(
                    &CommitId::new(header.split(' ').next().unwrap_or_default()),
                    &folder.join(path),
                )?;
            }
        }
        Ok(())
    }
}
