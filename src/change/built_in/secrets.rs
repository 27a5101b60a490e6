//! The built-in rule `secrets`, against committing a secret file, a known value, a token or a private key.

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

/// Takes out the secrets that the repository held before the change, such as a test's key that is moved or used again.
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
    // Otherwise each random text in such a file would be a known secret, and would stop that file's own commit.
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
    // What a later commit takes out is still in the history.
    let mut seen: BTreeSet<_> = subject
        .change
        .files
        .iter()
        .filter_map(|file| blob_id(&file.after))
        .collect();
    let mut versions = Vec::new();
    for commit in subject.commits.iter().rev() {
        for file in Change::from(commit.differences.clone()).files {
            if rule.applies_to(&file.path) && blob_id(&file.after).is_some_and(|id| seen.insert(id))
            {
                versions.push((
                    commit.id.short(),
                    !file.existed(),
                    FileChange {
                        before: Side::Absent,
                        ..file
                    },
                ));
            }
        }
    }
    for batch in versions.chunks(BATCH) {
        let files = batch.iter().map(|(.., file)| file);
        let earlier = Contents::of(tree, files.filter(|file| contents::is_read(&file.path)))?;
        for (commit, is_new, file) in batch {
            let found = leaks_in(policy, &finder, &earlier, file, *is_new);
            leaks.extend(found.into_iter().map(|leak| (leak, Some(*commit))));
        }
    }
    keep_new(&mut leaks, contents, subject)?;
    let mut said = BTreeSet::new();
    leaks.retain(|(leak, _)| said.insert((leak.path.clone(), leak.what.clone())));
    let unmet = |(leak, commit): (Leak, _)| {
        Unmet::found(rule, vec![leak.path.clone()], leak.finding(commit))
    };
    let mut found: Vec<_> = leaks.into_iter().map(unmet).collect();
    for commit in subject.commits {
        let finding = secrets::in_message(
            &finder,
            &format!("the message of commit {}", commit.id.short()),
            &commit.message,
        );
        // The commit's id stands for a file, so that a waiver can name it.
        found
            .extend(finding.map(|finding| {
                Unmet::found(rule, vec![RepoPath::new(commit.id.short())], finding)
            }));
    }
    Ok(found)
}

fn blob_id(side: &Side) -> Option<String> {
    match side {
        Side::Blob(id) => Some(id.clone()),
        _ => None,
    }
}
