//! Compares two versions of the project, or of one text.

use std::collections::BTreeMap;

use checkrein_core::commit::Difference;
use checkrein_core::ids::RepoPath;

use crate::git::objects::READ_OBJECTS;

use crate::git::{Git, early, joined};
use crate::sys::error::Result;
use crate::sys::files;

const RAW_DIFF: [&str; 8] = [
    "diff",
    "--raw",
    "-z",
    "--no-abbrev",
    "--no-renames",
    "--no-relative",
    "--no-color",
    "--ignore-submodules=none",
];

/// Whether each changed file is executable, before and after.
pub type Executables = BTreeMap<RepoPath, [bool; 2]>;

/// One file in the output of `--raw -z`.
pub(super) struct RawChange<'a> {
    pub old_mode: &'a str,
    pub mode: &'a str,
    pub old_id: &'a str,
    pub id: &'a str,
    pub path: &'a str,
}

pub(super) fn raw_changes(output: &str) -> impl Iterator<Item = RawChange<'_>> {
    let mut fields = output.split('\0');
    std::iter::from_fn(move || {
        let mut header = fields.next()?.trim_start_matches(':').split(' ');
        let mut word = || header.next().unwrap_or_default();
        Some(RawChange {
            old_mode: word(),
            mode: word(),
            old_id: word(),
            id: word(),
            path: fields.next()?,
        })
    })
}

/// git writes an id of zeros where there is no object, as for a file that is absent.
pub(super) fn nonzero_id(id: &str) -> Option<String> {
    id.contains(|digit| digit != '0').then(|| id.to_owned())
}

pub(super) fn raw_differences(output: &str) -> Vec<Difference> {
    let difference = |change: RawChange| Difference {
        path: RepoPath::new(change.path),
        before: nonzero_id(change.old_id),
        after: nonzero_id(change.id),
    };
    raw_changes(output).map(difference).collect()
}

fn raw_executables(output: &str) -> Executables {
    let entry = |change: RawChange| {
        let modes = [change.old_mode, change.mode];
        (
            RepoPath::new(change.path),
            modes.map(|mode| mode == "100755"),
        )
    };
    raw_changes(output).map(entry).collect()
}

/// The arguments that compare these revisions in every file.
fn diff_of<'a>(revisions: &[&'a str]) -> Vec<&'a str> {
    [&RAW_DIFF, revisions, &["--"]].concat()
}

impl Git {
    fn differences(&self, revisions: &[&str]) -> Result<Vec<Difference>> {
        Ok(raw_differences(&self.text(&diff_of(revisions))?))
    }

    /// How the index differs from a commit, or else from HEAD. In a commit hook, that is the index
    /// which is being committed.
    pub fn staged(&self, against: Option<&str>) -> Result<Vec<Difference>> {
        self.differences(&joined(&["--cached"], against.as_slice()))
    }

    /// Starts what the check of a commit nearly always needs: [`Self::staged`], and then
    /// [`Self::contents`].
    pub fn expect_commit(&self) {
        early::start(self.command(&diff_of(&["--cached"])));
        early::start(self.command(&READ_OBJECTS));
    }

    pub fn between(&self, from: &str, to: &str) -> Result<Vec<Difference>> {
        self.differences(&[from, to])
    }

    /// What HEAD has changed since it left `other`.
    pub fn since_fork(&self, other: &str) -> Result<Vec<Difference>> {
        self.differences(&[&format!("{other}...HEAD")])
    }

    /// Works like [`Self::between`], and also tells which of those files are executable.
    pub fn between_with_modes(
        &self,
        from: &str,
        to: &str,
    ) -> Result<(Vec<Difference>, Executables)> {
        let output = self.text(&diff_of(&[from, to]))?;
        Ok((raw_differences(&output), raw_executables(&output)))
    }

    /// Which of these paths are executable in `from` and in the work tree, where the two differ.
    pub fn executables_since(&self, from: &str, paths: &[&str]) -> Result<Executables> {
        // git tries each path on each file, so with many it is quicker to name none.
        let paths = if paths.len() > 50 { &[] } else { paths };
        let output = self.paths_text(&joined(&diff_of(&[from]), paths))?;
        Ok(raw_executables(&output))
    }

    /// Makes the change from `from` to `to` in `text`. Returns `None` if that is a conflict.
    pub fn merged(&self, text: &[u8], from: &[u8], to: &[u8]) -> Option<Vec<u8>> {
        let scratch = files::scratch_folder().ok()?;
        for (name, content) in [("text", text), ("from", from), ("to", to)] {
            std::fs::write(scratch.path().join(name), content).ok()?;
        }
        let merge = ["merge-file", "--stdout", "--quiet", "text", "from", "to"];
        Self::at(scratch.path()).bytes(&merge, &[]).ok()
    }
}
