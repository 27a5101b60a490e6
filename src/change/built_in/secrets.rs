//! The built-in rule `secrets`, against committing a secret file, a known value, a token or a
//! private key.

use std::collections::BTreeSet;

use checkrein_core::change::{Change, FileChange, Side};
use checkrein_core::ids::RepoPath;
use checkrein_core::policy::{Policy, Rule};
use checkrein_core::rules::leftovers;
use checkrein_core::rules::secrets::{self, Leak};
use checkrein_core::rules::unmet::Unmet;
use checkrein_core::secrets::finder::Finder;

use crate::change::contents::{self, Contents};
use crate::change::evaluation::Subject;
use crate::git::Git;
use crate::secrets::Secrets;
use crate::sys::error::Result;
use crate::sys::files;

/// How many versions from a branch's commits are held in memory at once.
const BATCH: usize = 500;

fn leaks_in(
    policy: &Policy,
    finder: &Finder,
    contents: &Contents,
    file: &FileChange,
    is_new: bool,
) -> Vec<Leak> {
    let path = &file.path;
    if !contents::is_read(path) {
        if !is_new || leftovers::is_in_dependencies(path) {
            return Vec::new();
        }
        return Vec::from_iter(secrets::secret_file(policy, path, None));
    }
    let text = contents.text(path, &file.after);
    match secrets::secret_file(policy, path, Some(&text)) {
        Some(leak) if is_new => vec![leak],
        _ => secrets::leaks(policy, finder, path, &text),
    }
}

/// Takes out the secrets that the repository held before the change, such as a test's key that is
/// moved or used again.
fn keep_new(
    leaks: &mut Vec<(Leak, Option<&str>)>,
    contents: &Contents,
    subject: Subject,
) -> Result<()> {
    for file in &subject.change.files {
        if leaks.is_empty() {
            return Ok(());
        }
        let before = contents.text(&file.path, &file.before);
        leaks.retain(|(leak, _)| !leak.is_in(&before));
    }
    let lines: Vec<_> = leaks
        .iter()
        .filter_map(|(leak, _)| leak.first_line())
        .collect();
    let git = Git::at(&contents.tree.root);
    let changed: BTreeSet<_> = subject.change.paths().into_iter().collect();
    let mut others = git.files_in_head_with(&lines);
    others.retain(|object| !changed.contains(object.trim_start_matches("HEAD:")));
    for bytes in git
        .contents(&Vec::from_iter(others.iter().map(String::as_str)))?
        .into_iter()
        .flatten()
    {
        let text = files::decoded(&bytes);
        leaks.retain(|(leak, _)| !leak.is_in(&text));
    }
    Ok(())
}

pub fn unmet<'p>(
    contents: &Contents,
    policy: &Policy,
    rule: &'p Rule,
    subject: Subject,
) -> Result<Vec<Unmet<'p>>> {
    let tree = contents.tree;
    let mut known = Secrets::of(tree, policy, &[]);
    // `[never] read` may also list plain data. Any random text in such a file would count as a
    // known secret, and would stop that file's own commit.
    for path in subject.change.paths() {
        if policy.is_secret(path) && !secrets::is_secret_file(policy, path) {
            known.files.remove(&tree.root.join(path));
        }
    }
    let finder = known.finder_for_commits();
    let mut leaks = Vec::new();
    for file in subject.files_for(rule) {
        let found = leaks_in(policy, &finder, contents, file, !file.existed());
        leaks.extend(found.into_iter().map(|leak| (leak, None)));
    }
    for batch in earlier_versions(rule, subject).chunks(BATCH) {
        let files = batch.iter().map(|version| &version.file);
        let earlier = Contents::of(tree, files.filter(|file| contents::is_read(&file.path)))?;
        for version in batch {
            let found = leaks_in(policy, &finder, &earlier, &version.file, version.is_new);
            leaks.extend(found.into_iter().map(|leak| (leak, Some(version.commit))));
        }
    }
    keep_new(&mut leaks, contents, subject)?;
    let mut found = Vec::new();
    let mut said = BTreeSet::new();
    for (leak, commit) in leaks {
        if said.insert((leak.path.clone(), leak.what.clone())) {
            found.push(Unmet::found(
                rule,
                vec![leak.path.clone()],
                leak.finding(commit),
            ));
        }
    }
    for commit in subject.commits {
        let id = commit.id.short();
        let name = format!("the message of commit {id}");
        if let Some(finding) = secrets::in_message(&finder, &name, &commit.message) {
            // The commit's id stands for a file, so that a waiver can name it.
            found.push(Unmet::found(rule, vec![RepoPath::new(id)], finding));
        }
    }
    Ok(found)
}

/// A version of a file that one commit of a branch wrote, and a later one replaced. A secret in it
/// is still in the history.
struct EarlierVersion<'a> {
    /// The commit's short id.
    commit: &'a str,
    is_new: bool,
    /// Its `before` is left out, so that it is not read.
    file: FileChange,
}

fn earlier_versions<'a>(rule: &Rule, subject: Subject<'a>) -> Vec<EarlierVersion<'a>> {
    let latest = subject.change.files.iter();
    let mut seen: BTreeSet<_> = latest.filter_map(|file| blob_id(&file.after)).collect();
    let mut versions = Vec::new();
    for commit in subject.commits.iter().rev() {
        for file in Change::from(commit.differences.clone()).files {
            if rule.applies_to(&file.path) && blob_id(&file.after).is_some_and(|id| seen.insert(id))
            {
                versions.push(EarlierVersion {
                    commit: commit.id.short(),
                    is_new: !file.existed(),
                    file: FileChange {
                        before: Side::Absent,
                        ..file
                    },
                });
            }
        }
    }
    versions
}

fn blob_id(side: &Side) -> Option<String> {
    match side {
        Side::Blob(id) => Some(id.clone()),
        _ => None,
    }
}
