//! What one list of a policy covers that another does not.
//!
//! Patterns are not compared directly. Each gives some sample paths, and those are tried against
//! the other list.

use checkrein_shell::invocation::Invocation;
use checkrein_shell::wildcard::Case;

use crate::policy;
use crate::policy::pattern::{Anchor, Captures, Glob, Pattern};
use crate::policy::{Commands, ListEntry, Names, Patterns};

/// Whether `patterns` covers the sample path of a glob.
fn covers_sample(patterns: &Patterns, of: &Glob, sample: &str, case: Case) -> bool {
    let reaches = |glob: &Glob| {
        glob.anchor == of.anchor
            || glob.is_everything()
            || (policy::in_project(glob) && policy::in_project(of))
    };
    patterns
        .last_match(|glob| reaches(glob) && glob.matches_file(sample, case, &mut Captures::new()))
        .is_some()
}

/// Whether `patterns` covers everything that `pattern` names.
pub fn covers_all(patterns: &Patterns, pattern: &Pattern, case: Case) -> bool {
    pattern.globs.iter().all(|glob| {
        let reaches_outside = glob.is_everything() && glob.anchor == Anchor::Anywhere;
        (!reaches_outside || patterns.included_globs().any(Glob::is_everything))
            && glob
                .samples()
                .iter()
                .all(|sample| covers_sample(patterns, glob, sample, case))
    })
}

/// The entries, of either list, that name a path which `wider` covers and `narrower` does not.
pub fn gained<'a>(
    narrower: &'a Patterns,
    wider: &'a Patterns,
    case: Case,
) -> Vec<&'a ListEntry<Pattern>> {
    let differs = |entry: &&ListEntry<Pattern>| {
        let is_gained = |glob: &Glob, sample: &String| {
            covers_sample(wider, glob, sample, case) && !covers_sample(narrower, glob, sample, case)
        };
        let newly_everywhere = entry.text == "*" && !narrower.has("*");
        newly_everywhere
            || entry
                .value
                .globs
                .iter()
                .any(|glob| glob.samples().iter().any(|sample| is_gained(glob, sample)))
    };
    wider
        .included()
        .chain(narrower.entries.iter().filter(|entry| entry.value.excludes))
        .filter(differs)
        .collect()
}

/// The entries of `wider` that no entry of `narrower` covers.
pub fn gained_names<'a>(narrower: &Names, wider: &'a Names) -> Vec<&'a ListEntry> {
    wider
        .entries
        .iter()
        .filter(|entry| narrower.find_tool(&entry.text, Case::Exact).is_none())
        .collect()
}

/// The entries of `wider` that no entry of `narrower` covers. `covers` says whether an entry covers
/// a command, which is stricter for a grant than for a boundary.
pub fn gained_commands<'a>(
    narrower: &Commands,
    wider: &'a Commands,
    covers: fn(&Invocation, &[String]) -> bool,
) -> Vec<&'a ListEntry<Vec<String>>> {
    let is_covered = |entry: &ListEntry<Vec<String>>| {
        narrower.has(&entry.text)
            || Invocation::of_entry(&entry.value).is_some_and(|sample| {
                narrower
                    .entries
                    .iter()
                    .any(|old| covers(&sample, &old.value))
            })
    };
    wider
        .entries
        .iter()
        .filter(|entry| !is_covered(entry))
        .collect()
}
