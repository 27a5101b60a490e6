use checkrein_core::diagnostic::Severity;
use checkrein_core::policy::pattern::{Anchor, Captures, Glob};
use checkrein_core::policy::{Patterns, in_project};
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

/// How sure it is that a list's patterns should match something today.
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
    let mut lists: Vec<(&Patterns, Expect)> = [&policy.never, &policy.ask]
        .iter()
        // What may not be read is mostly secret, and so missing from a fresh clone.
        .map(|boundary| (&boundary.write, Expect::Folder))
        .collect();
    lists.extend(policy.rules.iter().flat_map(|rule| {
        [
            (&rule.when, Expect::Files),
            (&rule.with, Expect::Folder),
            (&rule.require, Expect::Folder),
        ]
    }));
    lists.extend(
        policy
            .tests
            .iter()
            .map(|tests| (&tests.files, Expect::Files)),
    );
    lists.extend(
        policy
            .agents
            .iter()
            .flat_map(|agent| agent.read.iter().chain(&agent.write))
            .map(|grant| (grant, Expect::Folder)),
    );
    let matches_any = |glob: &Glob| {
        // The paths are sorted, so those with the pattern's beginning lie together.
        let start = glob.start_under(&Captures::new());
        let from = paths
            .get(paths.partition_point(|path| **path < *start)..)
            .unwrap_or_default();
        from.iter()
            .take_while(|path| path.starts_with(&start))
            .any(|path| glob.matches_file(path, Case::Exact, &mut Captures::new()))
    };
    for (entry, expect) in lists
        .iter()
        .flat_map(|(list, expect)| list.included().map(move |entry| (entry, *expect)))
    {
        let is_fine = |glob: &Glob| {
            let may_come =
                glob.anchor == Anchor::Anywhere || project.tree.root.join(folder_of(glob)).exists();
            !in_project(glob) || (expect == Expect::Folder && may_come) || matches_any(glob)
        };
        if !entry.value.globs.iter().any(is_fine) {
            let first = entry
                .text
                .trim_start_matches("./")
                .trim_start_matches('/')
                .split('/')
                .next()
                .unwrap_or_default();
            let names = Disk.entries(&project.tree.root);
            let near = nearest(first, names.iter().map(|(name, _)| name.as_str()))
                .filter(|near| *near != first);
            let help = near.map_or("correct it, or remove it".into(), |near| {
                format!("did you mean `{}`?", entry.text.replacen(first, near, 1))
            });
            sink.add(
                Severity::Warning,
                in_policy(policy, &entry.span),
                format!("`{}` matches no file", entry.text),
                help,
            );
        }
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
