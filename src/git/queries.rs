//! git's answers to the questions that decisions ask.

use std::path::Path;

use checkrein_shell::fs::GitQueries;

use crate::git::Git;

pub struct RealGit;

impl GitQueries for RealGit {
    fn alias(&self, folder: &Path, name: &str) -> Option<String> {
        Git::at(folder).config(&format!("alias.{name}"))
    }

    fn ignores(&self, folder: &Path, path: &str) -> bool {
        Git::at(folder).ignores(path)
    }

    fn may_hold(&self, root: &Path, commit: &str, path: &str) -> bool {
        !Git::at(root)
            .blobs_at(commit, &[path])
            .is_ok_and(|blobs| blobs == [None])
    }

    fn base_branch(&self, root: &Path, configured: Option<&str>) -> Option<String> {
        let git = Git::at(root);
        let found = git
            .default_branch(configured)
            .map(|full| git.short_name(&full));
        found.or(configured.map(str::to_owned))
    }

    fn conflicted(&self, root: &Path) -> Vec<String> {
        Git::at(root).conflicted()
    }
}
