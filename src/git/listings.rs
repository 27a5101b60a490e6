//! Lists files: those in the index or in a commit, and those that git does not track or ignores.

use std::collections::BTreeMap;

use checkrein_core::commit::Blob;
use checkrein_core::ids::RepoPath;

use crate::git::{Git, joined};
use crate::sys::error::Result;

impl Git {
    pub(super) fn ls_files(&self, options: &[&str]) -> Result<Vec<String>> {
        self.names(&joined(&["ls-files", "-z"], options))
    }

    fn listed_paths(&self, options: &[&str]) -> Result<Vec<RepoPath>> {
        self.paths(&joined(&["ls-files", "-z"], options))
    }

    /// Tracked files, and untracked ones that are not ignored.
    pub fn files(&self) -> Result<Vec<RepoPath>> {
        let mut files = self.listed_paths(&["--cached", "--others", "--exclude-standard"])?;
        files.retain(|path| !path.ends_with('/'));
        files.sort_unstable();
        files.dedup();
        Ok(files)
    }

    pub fn tracked_files(&self) -> Result<Vec<RepoPath>> {
        self.listed_paths(&[])
    }

    /// Whether the index holds this file, or any file below this folder.
    pub fn tracks_any_in(&self, path: &str) -> Result<bool> {
        Ok(!self.ls_files(&["--", path])?.is_empty())
    }

    /// The untracked and ignored files. A folder that holds no tracked file is not looked into.
    pub fn files_not_tracked(&self) -> Result<Vec<RepoPath>> {
        let mut files = self.listed_paths(&["--others", "--directory"])?;
        files.retain(|path| !path.ends_with('/'));
        Ok(files)
    }

    pub fn conflicted(&self) -> Vec<String> {
        let entries = self.ls_files(&["--unmerged"]).unwrap_or_default();
        entries
            .iter()
            .filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned()))
            .collect()
    }

    /// The files in which git looks for no changes. Their tag is in lower case for
    /// `assume-unchanged`, and is `S` for `skip-worktree`.
    pub fn unwatched_files(&self) -> Result<Vec<RepoPath>> {
        let mut paths = Vec::new();
        for entry in self.text(&["ls-files", "-v", "-z"])?.split('\0') {
            if let Some(("h" | "s" | "S", path)) = entry.split_once(' ') {
                paths.push(RepoPath::new(path));
            }
        }
        Ok(paths)
    }

    /// Ignored folders, such as installed dependencies, without what is in them.
    pub(super) fn ignored_folders(&self) -> Result<Vec<String>> {
        let names =
            self.ls_files(&["--others", "--ignored", "--exclude-standard", "--directory"])?;
        Ok(names
            .iter()
            .map(|name| name.trim_end_matches('/').to_owned())
            .filter(|name| self.folder.join(name).is_dir())
            .collect())
    }

    pub fn ignores(&self, path: &str) -> bool {
        // check-ignore refuses literal pathspecs.
        self.with_pathspecs()
            .output(&["check-ignore", "-q", "--", path], &[])
            .is_ok_and(|output| output.status.success())
    }

    /// Those of these paths that git ignores and does not track.
    pub fn ignored_among(&self, paths: &[&str]) -> Result<Vec<RepoPath>> {
        // The command also fails when it finds none, so only its output counts.
        let found = self.with_pathspecs().output(
            &["check-ignore", "-z", "--stdin"],
            paths.join("\0").as_bytes(),
        )?;
        Ok(String::from_utf8_lossy(&found.stdout)
            .split_terminator('\0')
            .map(RepoPath::new)
            .collect())
    }

    /// The files that a commit has below these folders. With no folders, it lists them all.
    pub fn files_at(&self, revision: &str, folders: &[&str]) -> Result<Vec<RepoPath>> {
        let list = ["ls-tree", "-r", "-z", "--name-only", revision, "--"];
        self.paths(&joined(&list, folders))
    }

    /// Each path in the index, sorted, with its blob's id if it is a regular file.
    pub fn entries_in_index(&self) -> Result<Vec<(RepoPath, Blob)>> {
        self.entries(&["ls-files", "--stage", "-z"], 1)
    }

    /// Works like [`Self::entries_in_index`], for a commit.
    pub fn entries_at(&self, revision: &str) -> Result<Vec<(RepoPath, Blob)>> {
        self.entries(&["ls-tree", "-r", "-z", "--full-tree", revision], 2)
    }

    /// `id_field` says which word of each entry is the id.
    fn entries(&self, arguments: &[&str], id_field: usize) -> Result<Vec<(RepoPath, Blob)>> {
        let output = self.text(arguments)?;
        let entry = |line: &str| {
            let (header, path) = line.split_once('\t')?;
            let id = header.split(' ').nth(id_field)?;
            Some((
                RepoPath::new(path),
                header.starts_with("100").then(|| id.to_owned()),
            ))
        };
        let mut entries: Vec<_> = output.split_terminator('\0').filter_map(entry).collect();
        // A file in conflict is listed once for each side.
        entries.dedup_by(|one, other| one.0 == other.0);
        Ok(entries)
    }

    /// What a commit holds at each path.
    pub fn blobs_at(&self, revision: &str, paths: &[&str]) -> Result<Vec<Blob>> {
        let list = ["ls-tree", "-z", "--full-tree", revision, "--"];
        let mut found = BTreeMap::new();
        // A command line has a limit on its length.
        for some in paths.chunks(500) {
            for entry in self.names(&joined(&list, some))? {
                if let Some((header, path)) = entry.split_once('\t')
                    && let Some((_, id)) = header.rsplit_once(' ')
                {
                    found.insert(path.to_owned(), id.to_owned());
                }
            }
        }
        Ok(paths.iter().map(|path| found.get(*path).cloned()).collect())
    }

    /// The files of HEAD that hold any of these lines, each as `HEAD:path`. The lines may be
    /// secrets, so they go to git's input and not on its command line.
    pub fn files_in_head_with(&self, lines: &[&str]) -> Vec<String> {
        if lines.is_empty() {
            return Vec::new();
        }
        let search = ["grep", "-z", "-l", "-I", "-F", "-f", "-", "HEAD", "--"];
        let found = self
            .bytes(&search, (lines.join("\n") + "\n").as_bytes())
            .unwrap_or_default();
        String::from_utf8_lossy(&found)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect()
    }
}
