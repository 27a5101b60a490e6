//! Replays the history of the clone in `CLONE`, to see whether the right tests are named, and how
//! often `weakened-tests` warns. `SHOW=1` prints every warning, for labelling.

use std::collections::BTreeMap;

use checkrein_core::rules::test_command::is_test;
use checkrein_core::testing::related::{TestText, related};
use checkrein_core::testing::{language, needs};

use crate::history::{Changed, History, show};

/// Whether a test that the authors edited is named for the sources that they changed. `None` if
/// they did not change both.
fn names_their_test(
    history: &History,
    parent: &str,
    changed: &[Changed],
    texts: &mut BTreeMap<String, String>,
) -> Option<bool> {
    let policy = &history.policy;
    let edited = changed
        .iter()
        .filter(|file| file.before[0] != "000000" && file.after[0] != "000000");
    let edited = edited
        .filter(|file| language(&file.path).is_some() && needs::is_tested(policy, &file.path));
    let (theirs, sources): (Vec<_>, Vec<_>) = edited.partition(|file| is_test(policy, &file.path));
    // With one source file, at most five tests are named.
    let ([source], [_, ..]) = (sources.as_slice(), theirs.as_slice()) else {
        return None;
    };
    if source.path.ends_with(".go") {
        let folder = |path| std::path::Path::new(path).parent();
        return Some(
            theirs
                .iter()
                .any(|test| folder(&test.path) == folder(&source.path)),
        );
    }
    let listing = history.git(
        &["ls-tree", "-r", "--format=%(objectname) %(path)", parent],
        "",
    );
    let mut tests: Vec<_> = listing
        .lines()
        .filter_map(|line| line.split_once(' '))
        .collect();
    tests.retain(|(_, path)| is_test(policy, path));
    for (id, _) in &tests {
        texts
            .entry((*id).to_owned())
            .or_insert_with(|| history.git(&["cat-file", "blob", id], ""));
    }
    let tests: Vec<_> = tests
        .iter()
        .map(|(id, path)| TestText::new(path, &texts[*id]))
        .collect();
    let named = related(
        &source.path,
        &history.text(&source.before),
        &history.text(&source.after),
        &tests,
    );
    Some(
        theirs
            .iter()
            .any(|test| named.contains(&test.path.as_str())),
    )
}

pub fn quality() {
    let Some(history) = History::of_clone() else {
        return;
    };
    let (mut warned, mut pairs, mut named) = (0, 0, 0);
    let mut texts = BTreeMap::new();
    let commits = history.commits();
    for (commit, parent) in &commits {
        let changed = history.stage(commit, parent);
        let warnings = history.findings("weakened-tests");
        warned += usize::from(!warnings.is_empty());
        for warning in warnings {
            show(format!("WARN {commit:.8} {}", warning["message"]));
        }
        if let Some(is_named) = names_their_test(&history, parent, &changed, &mut texts) {
            pairs += 1;
            named += usize::from(is_named);
        }
    }
    println!(
        "| {} | {warned} of {} commits warned | {named} of {pairs} edited tests named |",
        history.clone,
        commits.len()
    );
}
