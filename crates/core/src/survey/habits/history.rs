//! Finds what a team changes together, by counting its past changes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use checkrein_shell::text::{base_name, listed};
use checkrein_shell::wildcard::Case;

use crate::paths;
use crate::policy::pattern::{Captures, Pattern};
use crate::survey::habits::{Breadth, PastChange, Proposal, TEST_PATTERNS};
use crate::survey::{Project, inside, is_plain, workspace};
use crate::text::extension;

/// A change of more files is a move or a reformatting, and shows no habit.
const MAX_FILES: usize = 100;
/// A pair that was seen less often may be chance.
const MIN_TOGETHER: usize = 5;

/// Whether a change to this file is left out of the counts. This is not [`paths::is_test`], which
/// needs a policy and also covers fixtures, snapshots and `e2e/`. A proposed rule excludes only
/// [`TEST_PATTERNS`], so those other files will set it off, and have to be counted.
fn is_uncounted_test(path: &str) -> bool {
    let path = format!("/{path}");
    path.contains("Test") || TEST_PATTERNS.iter().any(|(_, sign)| path.contains(sign))
}

fn is_document(path: &str) -> bool {
    listed("md mdx rst adoc", extension(path))
}

/// Whether a file is a manifest or settings. Upgrades and releases change many of these at once,
/// which is no habit worth a rule.
fn is_settings(path: &str) -> bool {
    paths::is_manifest(path)
        || !path.contains('/') && listed("yaml yml toml json", extension(path))
        || base_name(path).starts_with('.')
        || extension(path) == "txt"
}

/// The folders whose changes are counted: the source folders of the root and of each package, and
/// the folders directly inside those.
fn areas(project: Project) -> BTreeSet<String> {
    let mut tops: Vec<_> = project
        .source_folders()
        .into_iter()
        .map(str::to_owned)
        .collect();
    for member in workspace::members(project) {
        let usual = ["src", "lib", "app"].map(|name| inside(&member.folder, name));
        tops.extend(
            usual
                .into_iter()
                .filter(|folder| project.has_folder(folder)),
        );
    }
    let mut areas = BTreeSet::new();
    for top in tops {
        areas.extend(
            project
                .subfolders(&top)
                .iter()
                .map(|name| inside(&top, name)),
        );
        areas.insert(top);
    }
    areas.retain(|folder| is_plain(folder));
    areas
}

/// The areas in which a change touches code.
fn touched<'u>(areas: &'u BTreeSet<String>, change: &PastChange) -> BTreeSet<&'u str> {
    let code = change.iter().filter(|path| !is_uncounted_test(path));
    let folders = code.flat_map(|path| Path::new(path).ancestors().skip(1));
    folders
        .filter_map(|folder| areas.get(folder.to_str()?))
        .map(String::as_str)
        .collect()
}

/// Whether two things changed together often enough: at least two times in three.
fn is_habit(together: usize, times: usize) -> bool {
    together >= MIN_TOGETHER && together * 3 >= times * 2
}

/// Leaves out each folder that lies in another.
fn outermost<'a>(folders: &[&'a str]) -> Vec<&'a str> {
    let lies_in_another = |folder: &&str| {
        folders
            .iter()
            .any(|other| other != folder && Path::new(folder).starts_with(other))
    };
    folders
        .iter()
        .copied()
        .filter(|folder| !lies_in_another(folder))
        .collect()
}

/// Patterns of the folders whose changes usually come with a file that `wanted` matches.
pub fn folders_changed_with(project: Project, changes: &[PastChange], wanted: &str) -> Vec<String> {
    let Ok(wanted) = Pattern::parse(wanted) else {
        return Vec::new();
    };
    let is_wanted = |path: &&str| {
        wanted.globs.iter().any(|glob| {
            glob.capture_names().next().is_none()
                && glob.matches_file(path, Case::Exact, &mut Captures::new())
        })
    };
    let areas = areas(project);
    let mut times: BTreeMap<&str, usize> = BTreeMap::new();
    let mut together: BTreeMap<&str, usize> = BTreeMap::new();
    for change in changes {
        let has_wanted = change.iter().any(is_wanted);
        for area in touched(&areas, change) {
            *times.entry(area).or_default() += 1;
            *together.entry(area).or_default() += usize::from(has_wanted);
        }
    }
    together.retain(|area, seen| times.get(area).is_some_and(|times| is_habit(*seen, *times)));
    let habitual: Vec<_> = together.into_keys().collect();
    outermost(&habitual)
        .iter()
        .map(|folder| format!("{folder}/**"))
        .collect()
}

/// A file that usually changes when any of some others does.
#[derive(Default)]
struct Follower<'a> {
    file: &'a str,
    /// The areas and files that it follows.
    sources: Vec<&'a str>,
    /// The most times that it changed with any one of them.
    seen: usize,
}

/// One rule for each file that usually changes with some folders or files, the most often seen
/// first.
pub fn pairs(project: Project, changes: &[PastChange], breadth: Breadth) -> Vec<Proposal> {
    let areas = areas(project);
    let mut ranked = followers(project, &areas, changes, breadth);
    ranked.sort_by_key(|follower| Reverse(follower.seen));
    // If two files usually change with each other, one rule is enough.
    let mut taken = BTreeSet::new();
    ranked.retain(|follower| {
        !follower.sources.iter().all(|source| taken.contains(source)) && taken.insert(follower.file)
    });
    ranked.truncate(if breadth == Breadth::Wide { 6 } else { 3 });
    let pattern = |source: &str| {
        if areas.contains(source) {
            format!("{source}/**")
        } else {
            format!("/{source}")
        }
    };
    let mut proposals = Vec::new();
    for Follower { file, sources, .. } in ranked {
        let when = outermost(&sources).into_iter().map(pattern).collect();
        let require = vec![format!("/{file}")];
        proposals.extend(Proposal::new(project, &name_for(file), when, require));
    }
    proposals
}

fn followers<'a>(
    project: Project,
    areas: &'a BTreeSet<String>,
    changes: &[PastChange<'a>],
    breadth: Breadth,
) -> Vec<Follower<'a>> {
    let is_counted = |path: &&str| {
        project.has(path) && is_plain(path) && !is_uncounted_test(path) && !paths::is_lockfile(path)
    };
    let may_follow = |path: &str| {
        let is_changelog = base_name(path).to_lowercase().starts_with("change");
        !is_changelog && (is_document(path) || (breadth == Breadth::Wide && !is_settings(path)))
    };
    let mut times: BTreeMap<&str, usize> = BTreeMap::new();
    let mut together: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for change in changes.iter().filter(|change| change.len() <= MAX_FILES) {
        let files: Vec<_> = change.iter().copied().filter(is_counted).collect();
        let mut sources = touched(areas, change);
        if breadth == Breadth::Wide {
            sources.extend(
                files
                    .iter()
                    .filter(|path| !is_document(path) && !is_settings(path)),
            );
        }
        for source in sources {
            *times.entry(source).or_default() += 1;
            for file in &files {
                if may_follow(file) && !Path::new(file).starts_with(source) {
                    *together.entry((file, source)).or_default() += 1;
                }
            }
        }
    }
    let mut by_file: BTreeMap<&str, Follower> = BTreeMap::new();
    for ((file, source), seen) in together {
        if is_habit(seen, times.get(source).copied().unwrap_or_default()) {
            let follower = by_file.entry(file).or_default();
            follower.file = file;
            follower.seen = follower.seen.max(seen);
            follower.sources.push(source);
        }
    }
    by_file.into_values().collect()
}

/// `docs/cli/mint.md` gives `cli-mint`.
fn name_for(path: &str) -> String {
    let stem = path
        .rsplit_once('.')
        .map_or(path, |(stem, _)| stem)
        .to_lowercase();
    let start = stem.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at);
    let words: Vec<_> = stem
        .get(start..)
        .unwrap_or_default()
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        "together".into()
    } else {
        words.join("-")
    }
}
