//! Commits and the files that they change, as git reports them.

use std::collections::HashMap;

use checkrein_shell::text::base_name;

use crate::ids::{CommitId, RepoPath};
use crate::time::Timestamp;

#[derive(Debug, Clone, Default)]
pub struct Commit {
    pub id: CommitId,
    pub author: String,
    pub email: String,
    pub authored_at: Timestamp,
    pub message: String,
    /// The changed files. The list is empty for a merge.
    pub differences: Vec<Difference>,
}

impl Commit {
    /// From `Title (#12)` after a squash, or `Merge pull request #12 from …`.
    pub fn pull_request_number(&self) -> Option<u32> {
        let subject = self.subject();
        let digits = match subject.strip_prefix("Merge pull request #") {
            Some(rest) => rest.split(' ').next()?,
            None => subject.strip_suffix(')')?.rsplit_once("(#")?.1,
        };
        digits.parse().ok()
    }

    /// Whether it is worded as the forges word the merge of a pull request.
    pub fn ends_pull_request(&self) -> bool {
        self.pull_request_number().is_some()
            || ["Merged PR ", "Merged in "]
                .iter()
                .any(|start| self.subject().starts_with(start))
            || self.message.contains("See merge request ")
    }

    pub fn touches(&self, path: &str) -> bool {
        self.differences
            .iter()
            .any(|difference| difference.path == path)
    }

    /// Each file that the commit deletes, with the file that it seems to have moved to. That is an
    /// added file with the same content, or else the only added file with the same name apart from
    /// its extension.
    pub fn deletions(&self) -> Vec<(&str, Option<&str>)> {
        let stem = |path: &str| {
            base_name(path)
                .split('.')
                .find(|part| !part.is_empty())
                .map(str::to_lowercase)
        };
        let mut by_content = HashMap::new();
        let mut by_stem: HashMap<_, Vec<&str>> = HashMap::new();
        for added in self.differences.iter().filter(|file| file.before.is_none()) {
            by_content.insert((&added.after, base_name(&added.path)), added.path.as_str());
            by_content
                .entry((&added.after, ""))
                .or_insert(added.path.as_str());
            by_stem
                .entry(stem(&added.path))
                .or_default()
                .push(&added.path);
        }
        let successor = |deleted: &Difference| {
            let same = by_content
                .get(&(&deleted.before, base_name(&deleted.path)))
                .or(by_content.get(&(&deleted.before, "")));
            match (same, by_stem.get(&stem(&deleted.path)).map(Vec::as_slice)) {
                (Some(path), _) | (None, Some([path])) => Some(*path),
                _ => None,
            }
        };
        let deleted = self.differences.iter().filter(|file| file.after.is_none());
        deleted
            .map(|file| (file.path.as_str(), successor(file)))
            .collect()
    }

    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

/// The id of a file's content. `None` where there is no file.
pub type Blob = Option<String>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub path: RepoPath,
    pub before: Blob,
    pub after: Blob,
}
