//! Finds the patterns in the policy that match no file.

use checkrein_core::ids::RepoPath;
use std::path::Path;

use checkrein_core::policy::pattern::{Anchor, Captures, Glob};
use checkrein_core::policy::{Patterns, Policy, in_project};
use checkrein_core::text::nearest;
use checkrein_shell::fs::FileSystem;
use checkrein_shell::wildcard::Case;

use crate::lint::{Check, Diagnostics, LintContext, in_policy};
use crate::sys::disk::Disk;

pub const CHECK: Check = Check {
    name: "unmatched-pattern",
    summary: "A pattern matches no file of the repository.",
    why: "A rule with a misspelt `when` never fires, and a misspelt boundary protects nothing. \
        Names that guard against files to come, such as `.env`, are left alone.",
    remedy: "Correct the pattern, or remove it.",
    run,
};

/// What a list's patterns should match today.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Files,
    /// It may name files to come, so only a missing folder is suspect.
    Folder,
}

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    let (Some(policy), Some(project)) = (subject.policy, &subject.input.project) else {
        return;
    };
    let Some(paths) = &project.paths else { return };
    let root = &project.tree.root;
    for (list, expect) in lists(policy) {
        let is_fine = |glob: &Glob| {
            let may_come = glob.anchor == Anchor::Anywhere || root.join(folder_of(glob)).exists();
            !in_project(glob) || (expect == Expect::Folder && may_come) || matches_any(glob, paths)
        };
        for entry in list.included() {
            if !entry.value.globs.iter().any(is_fine) {
                let message = format!("`{}` matches no file", entry.text);
                sink.warn(
                    in_policy(policy, &entry.span),
                    message,
                    help(&entry.text, root),
                );
            }
        }
    }
}

fn lists(policy: &Policy) -> Vec<(&Patterns, Expect)> {
    // A boundary's `read` is left out, since that names secrets, which a fresh clone lacks.
    let mut lists = vec![
        (&policy.never.write, Expect::Folder),
        (&policy.ask.write, Expect::Folder),
    ];
    for rule in &policy.rules {
        lists.push((&rule.when, Expect::Files));
        lists.push((&rule.with, Expect::Folder));
        lists.push((&rule.require, Expect::Folder));
    }
    for tests in &policy.tests {
        lists.push((&tests.files, Expect::Files));
    }
    for agent in &policy.agents {
        for grant in agent.read.iter().chain(&agent.write) {
            lists.push((grant, Expect::Folder));
        }
    }
    lists
}

/// `paths` are sorted, so those with the pattern's beginning lie together.
fn matches_any(glob: &Glob, paths: &[RepoPath]) -> bool {
    let start = glob.start_under(&Captures::new());
    let first = paths.partition_point(|path| **path < *start);
    let rest = paths.get(first..).unwrap_or_default();
    rest.iter()
        .take_while(|path| path.starts_with(&start))
        .any(|path| glob.matches_file(path, Case::Exact, &mut Captures::new()))
}

/// Suggests a name at the root, if the pattern's first name looks like a misspelling of it.
fn help(pattern: &str, root: &Path) -> String {
    let path = pattern.trim_start_matches("./").trim_start_matches('/');
    let first = path.split('/').next().unwrap_or_default();
    let names = Disk.entries(root);
    match nearest(first, names.iter().map(|(name, _)| name.as_str())) {
        Some(near) if near != first => {
            format!("did you mean `{}`?", pattern.replacen(first, near, 1))
        }
        _ => "correct it, or remove it".into(),
    }
}

/// The fixed folder that a pattern's files lie in.
fn folder_of(glob: &Glob) -> &str {
    let fixed = glob.fixed_prefix();
    let is_file = glob.samples().first().is_some_and(|sample| sample == fixed);
    if is_file {
        fixed.rsplit_once('/').map_or("", |(folder, _)| folder)
    } else {
        fixed
    }
}
