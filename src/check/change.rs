//! A set of changed files, and which of them changed in substance.

use crate::error::Result;
use crate::files;
use crate::git::Blob;
use crate::git::Difference;
use crate::git::Git;
use crate::policy::Rule;
use crate::project::WorkTree;
use crate::text::digest_without_space;
use std::collections::BTreeMap;
use std::collections::BTreeSet;

/// Where one version of a file's content is to be had.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Absent,
    Blob(String),
    OnDisk,
    /// Only its digest without white space was kept.
    Digest(String),
}

impl From<Blob> for Content {
    fn from(blob: Blob) -> Self {
        blob.map_or(Self::Absent, Self::Blob)
    }
}

#[derive(Debug, Clone)]
pub struct FileChange {
    pub path: String,
    pub before: Content,
    pub after: Content,
    /// Tells this content from any other, where that was worked out.
    pub version: String,
}

#[derive(Debug, Clone, Default)]
pub struct Change {
    pub files: Vec<FileChange>,
}

impl From<Vec<Difference>> for Change {
    fn from(differences: Vec<Difference>) -> Self {
        let change = |Difference { path, before, after }| FileChange {
            path,
            before: before.into(),
            after: after.into(),
            version: String::new(),
        };
        Self { files: differences.into_iter().map(change).collect() }
    }
}

impl Change {
    /// The work tree and index against HEAD, untracked files included.
    pub fn uncommitted(tree: &WorkTree) -> Result<Self> {
        let dirty = Git::at(&tree.root).status()?.dirty.into_iter();
        let change = |(path, head): (String, Blob)| FileChange {
            path,
            before: head.into(),
            after: Content::OnDisk,
            version: String::new(),
        };
        Ok(Self { files: dirty.map(change).collect() })
    }

    /// The commit being made, with the earlier content of one that is amended.
    /// Of a merge, only what differs from both sides is the committer's own.
    pub fn staged(tree: &WorkTree) -> Result<Self> {
        let git = Git::at(&tree.root);
        if git.is_amending() && git.commit_id("HEAD^2").is_none() {
            let parent = git.commit_id("HEAD^").map_or_else(|| git.empty_tree(), Ok)?;
            return Ok(git.staged(Some(&parent))?.into());
        }
        Ok(own_staged(tree)?.into())
    }

    pub fn paths(&self) -> Vec<&str> {
        self.files.iter().map(|file| file.path.as_str()).collect()
    }

    pub fn versions(&self) -> BTreeMap<&str, String> {
        self.files.iter().map(|file| (file.path.as_str(), file.version.clone())).collect()
    }

    /// The files that can meet a `require` of these rules: not deleted, and changed in more than white space.
    pub fn substantial(&self, tree: &WorkTree, rules: &[&Rule]) -> Result<BTreeSet<&str>> {
        let is_wanted = |file: &&FileChange| {
            file.after != Content::Absent && rules.iter().any(|rule| rule.require.may_cover(&file.path))
        };
        let wanted: Vec<_> = self.files.iter().filter(is_wanted).collect();
        let sides = wanted.iter().flat_map(|file| [&file.before, &file.after]);
        let ids: Vec<_> = sides
            .filter_map(|side| if let Content::Blob(id) = side { Some(id.as_str()) } else { None })
            .collect();
        let blobs: BTreeMap<_, _> = ids.iter().copied().zip(Git::at(&tree.root).contents(&ids)?).collect();
        let digest = |file: &FileChange, side: &Content| match side {
            Content::Absent => Some(digest_without_space(b"")),
            Content::Digest(digest) => Some(digest.clone()),
            // A submodule has no content here, and its id stands for it.
            Content::Blob(id) => Some(
                blobs.get(id.as_str()).and_then(Option::as_deref).map_or(id.clone(), digest_without_space),
            ),
            Content::OnDisk => files::read_bytes(&tree.root.join(&file.path))
                .map_or(Some(String::new()), |bytes| Some(digest_without_space(&bytes?))),
        };
        let differs = |file: &&FileChange| {
            digest(file, &file.after).is_some_and(|after| Some(after) != digest(file, &file.before))
        };
        Ok(wanted.into_iter().filter(differs).map(|file| file.path.as_str()).collect())
    }
}

/// The index against HEAD, less what the other side of a merge brought.
pub fn own_staged(tree: &WorkTree) -> Result<Vec<Difference>> {
    let git = Git::at(&tree.root);
    let mut staged = git.staged(None)?;
    for other in files::peek(&tree.git_dir.join("MERGE_HEAD")).unwrap_or_default().split_whitespace() {
        let differing: BTreeSet<_> =
            git.staged(Some(other))?.into_iter().map(|difference| difference.path).collect();
        staged.retain(|difference| differing.contains(&difference.path));
    }
    Ok(staged)
}
