//! Which files differ, and what they hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use checkrein_core::commit::{Blob, Difference};
use checkrein_core::ids::{CommitId, Digest, RepoPath};

use crate::git::objects::READ_OBJECTS;
use crate::git::{Git, early};
use crate::sys::error::Result;
use crate::sys::os;

const DIFFER: [&str; 8] = [
    "diff",
    "--raw",
    "-z",
    "--no-abbrev",
    "--no-renames",
    "--no-relative",
    "--no-color",
    "--ignore-submodules=none",
];

#[derive(Debug, Default, Clone)]
pub struct GitStatus {
    /// `None` before the first commit.
    pub head: Option<CommitId>,
    /// Each staged, unstaged or untracked path, with what HEAD holds there.
    pub dirty: BTreeMap<RepoPath, Blob>,
    pub unmerged: Vec<RepoPath>,
    /// The dirty paths that git does not track.
    pub untracked: BTreeSet<RepoPath>,
    /// The paths whose file differs from the index.
    pub unstaged: BTreeSet<RepoPath>,
    /// The paths whose version in the index is neither HEAD's nor the file's, each with that
    /// version's id.
    pub staged_only: BTreeMap<RepoPath, String>,
    /// Untracked repositories, and submodules that have changed.
    pub repositories: Vec<RepoPath>,
    /// The ignored paths, if they were asked for. A folder ends with `/`, and what it holds is not
    /// listed.
    pub ignored: Vec<String>,
}

fn blob(id: &str) -> Blob {
    Some(id.to_owned()).filter(|id| id.bytes().any(|digit| digit != b'0'))
}

/// Reads the output of `--raw -z`.
pub(super) fn raw_differences(output: &str) -> Vec<Difference> {
    let mut fields = output.split('\0');
    let mut differences = Vec::new();
    while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
        let mut ids = header.split(' ').skip(2);
        differences.push(Difference {
            path: RepoPath::new(path),
            before: ids.next().and_then(blob),
            after: ids.next().and_then(blob),
        });
    }
    differences
}

/// Whether each changed file is executable, before and after.
pub type Executables = BTreeMap<RepoPath, [bool; 2]>;

/// Reads the modes in the output of `--raw -z`.
fn raw_executables(output: &str) -> Executables {
    let fields: Vec<_> = output.split('\0').collect();
    let entry = |[header, path]: &[&str; 2]| {
        let modes = [
            header.starts_with(":100755"),
            header.split(' ').nth(1) == Some("100755"),
        ];
        (RepoPath::new(*path), modes)
    };
    fields.as_chunks().0.iter().map(entry).collect()
}

/// A path as `--stdin-paths` reads it, so that a newline in it is harmless.
fn c_quoted(path: &str) -> String {
    format!(
        "\"{}\"\n",
        path.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    )
}

impl GitStatus {
    /// Reads one entry of `--porcelain=v2`.
    fn add(&mut self, entry: &str) {
        if let Some(path) = entry.strip_prefix("! ") {
            self.ignored.push(path.to_owned());
            return;
        }
        if let Some(path) = entry.strip_prefix("? ") {
            // An untracked folder is listed only if it is another repository.
            if let Some(folder) = path.strip_suffix('/') {
                self.repositories.push(RepoPath::new(folder));
            } else {
                self.dirty.entry(RepoPath::new(path)).or_default();
                self.untracked.insert(RepoPath::new(path));
            }
            return;
        }
        let fields: Vec<_> = entry
            .splitn(if entry.starts_with('u') { 11 } else { 9 }, ' ')
            .collect();
        match *fields.as_slice() {
            ["#", "branch.oid", id] if id != "(initial)" => self.head = Some(CommitId::new(id)),
            ["1", sides, submodule, _, _, _, head, index, path] => {
                self.dirty.insert(RepoPath::new(path), blob(head));
                if submodule.starts_with('S') {
                    self.repositories.push(RepoPath::new(path));
                } else if !sides.ends_with('.') {
                    self.unstaged.insert(RepoPath::new(path));
                    if !sides.starts_with('.')
                        && let Some(id) = blob(index)
                    {
                        self.staged_only.insert(RepoPath::new(path), id);
                    }
                }
            }
            ["u", .., ours, _, path] => {
                self.dirty.insert(RepoPath::new(path), blob(ours));
                self.unmerged.push(RepoPath::new(path));
                self.unstaged.insert(RepoPath::new(path));
            }
            _ => {}
        }
    }
}

impl Git {
    pub fn status(&self) -> Result<GitStatus> {
        self.status_of(&[], &[])
    }

    /// Lists ignored files too. With no paths, it looks at the whole work tree.
    pub fn status_with_ignored(&self, paths: &[&str]) -> Result<GitStatus> {
        self.status_of(&["--ignored=matching"], paths)
    }

    /// The status of the whole work tree with its ignored files, less these folders, which git then need not list.
    pub fn status_outside(&self, folders: &[String]) -> Result<GitStatus> {
        let excluded: Vec<_> = folders
            .iter()
            .map(|folder| format!(":(exclude,literal){folder}"))
            .collect();
        self.with_pathspecs()
            .status_with_ignored(&excluded.iter().map(String::as_str).collect::<Vec<_>>())
    }

    pub fn tracks_any_in(&self, folder: &str) -> Result<bool> {
        Ok(!self.names(&["ls-files", "-z", "--", folder])?.is_empty())
    }

    /// Writes what a commit has at these paths below `scratch`, as a checkout would. Gives the folder that holds them.
    pub fn write_out(&self, revision: &str, paths: &[&str], scratch: &Path) -> Result<PathBuf> {
        let (git, folder) = (
            self.with_index(&scratch.join("index")),
            scratch.join("files"),
        );
        git.text(&["read-tree", revision])?;
        let held = BTreeSet::from_iter(git.tracked_files()?);
        let wanted: Vec<_> = paths
            .iter()
            .copied()
            .filter(|path| held.contains(*path))
            .collect();
        let prefix = format!("--prefix={}/", folder.display());
        git.bytes(
            &["checkout-index", "-z", "--stdin", &prefix],
            &os::name_of_text(&wanted.join("\0")),
        )?;
        Ok(folder)
    }

    /// Gives the status of what these pathspecs name from git's folder, with their wildcards and
    /// magic.
    pub fn status_of_pathspecs(&self, pathspecs: &[String]) -> Result<GitStatus> {
        self.with_pathspecs().status_of(
            &[],
            &pathspecs.iter().map(String::as_str).collect::<Vec<_>>(),
        )
    }

    fn status_of(&self, options: &[&str], paths: &[&str]) -> Result<GitStatus> {
        let usual = [
            "status",
            "--porcelain=v2",
            "-z",
            "-uall",
            "--no-renames",
            "--branch",
            "--no-ahead-behind",
        ];
        let output = self.paths_text(&[&usual, options, &["--"], paths].concat())?;
        let mut status = GitStatus::default();
        for entry in output.split_terminator('\0') {
            // A client's sandbox mounts devices over some names, and git lists those as untracked.
            let is_device = |path: &str| {
                self.folder
                    .join(path)
                    .symlink_metadata()
                    .is_ok_and(|entry| !entry.is_file() && !entry.is_dir() && !entry.is_symlink())
            };
            if !entry.strip_prefix("? ").is_some_and(is_device) {
                status.add(entry);
            }
        }
        Ok(status)
    }

    fn differences(&self, operands: &[&str]) -> Result<Vec<Difference>> {
        Ok(raw_differences(
            &self.text(&[&DIFFER, operands, &["--"]].concat())?,
        ))
    }

    /// The index, as a commit hook is given it, against a commit or else HEAD.
    pub fn staged(&self, against: Option<&str>) -> Result<Vec<Difference>> {
        self.differences(&["--cached"].into_iter().chain(against).collect::<Vec<_>>())
    }

    pub fn between(&self, from: &str, to: &str) -> Result<Vec<Difference>> {
        self.differences(&[from, to])
    }

    /// What HEAD has changed since it left `other`.
    pub fn since_fork(&self, other: &str) -> Result<Vec<Difference>> {
        self.differences(&[&format!("{other}...HEAD")])
    }

    pub fn empty_tree(&self) -> Result<String> {
        Ok(self
            .text(&["hash-object", "-t", "tree", "/dev/null"])?
            .trim_end()
            .to_owned())
    }

    /// The id that each file of the work tree would get if it were added, filters and line ends
    /// included.
    pub fn hash_files(&self, paths: &[&str]) -> Result<Vec<Blob>> {
        let kinds: Vec<_> = paths
            .iter()
            .map(|path| self.folder.join(path).symlink_metadata().ok())
            .collect();
        let regular = paths
            .iter()
            .zip(&kinds)
            .filter(|(_, kind)| kind.as_ref().is_some_and(std::fs::Metadata::is_file));
        let input: String = regular.map(|(path, _)| c_quoted(path)).collect();
        let output = if input.is_empty() {
            Vec::new()
        } else {
            self.bytes(&["hash-object", "--stdin-paths"], input.as_bytes())?
        };
        let output = String::from_utf8_lossy(&output);
        let mut ids = output.lines();
        let id = |(path, kind): (&&str, Option<std::fs::Metadata>)| match kind? {
            kind if kind.is_file() => ids.next().map(str::to_owned),
            kind if kind.is_symlink() => {
                let target = std::fs::read_link(self.folder.join(path)).ok()?;
                let id = self
                    .bytes(
                        &["hash-object", "--stdin"],
                        target.to_string_lossy().as_bytes(),
                    )
                    .ok()?;
                Some(String::from_utf8_lossy(&id).trim_end().to_owned())
            }
            kind if kind.is_dir() => Self::at(&self.folder.join(path)).submodule_state(),
            // A sandbox may mount a device over a name. git could not add one.
            _ => None,
        };
        Ok(paths.iter().zip(kinds).map(id).collect())
    }

    /// The commit that a submodule stands at, with a digest of any edits on top. `None` for a plain folder.
    pub fn submodule_state(&self) -> Option<String> {
        let head = self
            .folder
            .join(".git")
            .exists()
            .then(|| self.commit_id("HEAD"))??;
        let edits = self
            .bytes(
                &["diff", "--no-ext-diff", "--no-textconv", "HEAD", "--"],
                &[],
            )
            .ok()?;
        Some(if edits.is_empty() {
            head.into()
        } else {
            format!("{head}+{}", Digest::of(&edits))
        })
    }

    /// Works like [`Self::between`], and also tells which of those files are executable.
    pub fn between_with_modes(
        &self,
        from: &str,
        to: &str,
    ) -> Result<(Vec<Difference>, Executables)> {
        let output = self.text(&[DIFFER.as_slice(), &[from, to, "--"]].concat())?;
        Ok((raw_differences(&output), raw_executables(&output)))
    }

    /// Which of these paths are executable in `from` and in the work tree, where the two differ.
    pub fn executables_since(&self, from: &str, paths: &[&str]) -> Result<Executables> {
        // git tries each path on each file, so with many it is quicker to name none.
        let paths = if paths.len() > 50 { &[] } else { paths };
        let output = self.paths_text(&[DIFFER.as_slice(), &[from, "--"], paths].concat())?;
        Ok(raw_executables(&output))
    }

    /// Each path in the index, sorted, with its blob's id if it is a regular file.
    pub fn entries_in_index(&self) -> Result<Vec<(RepoPath, Blob)>> {
        self.entries(&["ls-files", "--stage", "-z"], 1)
    }

    /// The files that are marked `assume-unchanged`, whose tag is in lower case, or `skip-worktree`.
    pub fn unwatched_files(&self) -> Result<Vec<RepoPath>> {
        let mut paths = Vec::new();
        for entry in self.text(&["ls-files", "-v", "-z"])?.split('\0') {
            if let Some(("h" | "s" | "S", path)) = entry.split_once(' ') {
                paths.push(RepoPath::new(path));
            }
        }
        Ok(paths)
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
        let mut found = BTreeMap::new();
        for some in paths.chunks(500) {
            for entry in
                self.names(&[&["ls-tree", "-z", "--full-tree", revision, "--"], some].concat())?
            {
                if let Some((header, path)) = entry.split_once('\t') {
                    found.insert(
                        RepoPath::new(path),
                        header.rsplit(' ').next().map(str::to_owned),
                    );
                }
            }
        }
        Ok(paths
            .iter()
            .map(|path| found.get(*path).cloned().flatten())
            .collect())
    }

    /// Starts what the check of a commit nearly always needs: [`Self::staged`], and then [`Self::contents`].
    pub fn expect_commit(&self) {
        early::start(self.command(&[DIFFER.as_slice(), &["--cached", "--"]].concat()));
        early::start(self.command(&READ_OBJECTS));
    }

    /// The files of HEAD that hold any of these lines, each as `HEAD:path`. The lines are on no command line, since they
    /// may be secrets.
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

    pub fn text_at(&self, revision: &str, path: &str) -> Result<Option<String>> {
        let content = self
            .contents(&[&format!("{revision}:{path}")])?
            .pop()
            .flatten();
        Ok(content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }
}
