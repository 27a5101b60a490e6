//! Finds what a team changes together, by counting its past changes.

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

fn is_test(path: &str) -> bool {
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

/// The source folders of the root and of each package, and the domains directly inside them.
fn units(project: Project) -> BTreeSet<String> {
    let mut tops: Vec<_> = project
        .source_folders()
        .into_iter()
        .map(str::to_owned)
        .collect();
    for member in workspace::members(project) {
        tops.extend(
            ["src", "lib", "app"]
                .map(|name| inside(&member.folder, name))
                .into_iter()
                .filter(|folder| project.has_folder(folder)),
        );
    }
    let domains: Vec<_> = tops
        .iter()
        .flat_map(|top| {
            project
                .subfolders(top)
                .into_iter()
                .map(move |name| inside(top, name))
        })
        .collect();
    tops.into_iter()
        .chain(domains)
        .filter(|folder| is_plain(folder))
        .collect()
}

/// The units in which a change touches code.
fn touched<'u>(units: &'u BTreeSet<String>, change: &PastChange) -> BTreeSet<&'u str> {
    let code = change.iter().filter(|path| !is_test(path));
    let folders = code.flat_map(|path| Path::new(path).ancestors().skip(1));
    folders
        .filter_map(|folder| units.get(folder.to_str()?))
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
pub fn folders_that_bring(project: Project, changes: &[PastChange], wanted: &str) -> Vec<String> {
    let Ok(wanted) = Pattern::parse(wanted) else {
        return Vec::new();
    };
    let is_wanted = |path: &&str| {
        wanted.globs.iter().any(|glob| {
            glob.capture_names().next().is_none()
                && glob.matches_file(path, Case::Exact, &mut Captures::new())
        })
    };
    let units = units(project);
    let mut counts: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
    for change in changes {
        let brings = change.iter().any(is_wanted);
        for unit in touched(&units, change) {
            let (together, times) = counts.entry(unit).or_default();
            *together += usize::from(brings);
            *times += 1;
        }
    }
    let habitual: Vec<_> = counts
        .into_iter()
        .filter(|(_, (together, times))| is_habit(*together, *times))
        .map(|(unit, _)| unit)
        .collect();
    outermost(&habitual)
        .iter()
        .map(|folder| format!("{folder}/**"))
        .collect()
}

/// One rule for each file that usually changes with some folders or files, the most often seen first.
pub fn pairs(project: Project, changes: &[PastChange], breadth: Breadth) -> Vec<Proposal> {
    let units = units(project);
    let is_file = |path: &&str| {
        project.has(path) && is_plain(path) && !is_test(path) && !paths::is_lockfile(path)
    };
    let is_target = |path: &&str| {
        let is_changelog = base_name(path).to_lowercase().starts_with("change");
        !is_changelog && (is_document(path) || (breadth == Breadth::Wide && !is_settings(path)))
    };
    let mut times: BTreeMap<&str, usize> = BTreeMap::new();
    let mut together: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for change in changes.iter().filter(|change| change.len() <= MAX_FILES) {
        let files: Vec<_> = change.iter().copied().filter(is_file).collect();
        let mut sources = touched(&units, change);
        if breadth == Breadth::Wide {
            sources.extend(
                files
                    .iter()
                    .filter(|path| !is_document(path) && !is_settings(path)),
            );
        }
        for source in sources {
            *times.entry(source).or_default() += 1;
            for target in files
                .iter()
                .copied()
                .filter(is_target)
                .filter(|target| !Path::new(target).starts_with(source))
            {
                *together.entry((target, source)).or_default() += 1;
            }
        }
    }

    let mut by_target: BTreeMap<&str, (usize, Vec<&str>)> = BTreeMap::new();
    for ((target, source), seen) in together {
        if is_habit(seen, times.get(source).copied().unwrap_or_default()) {
            let (most, sources) = by_target.entry(target).or_default();
            *most = seen.max(*most);
            sources.push(source);
        }
    }
    let mut ranked = Vec::from_iter(by_target);
    ranked.sort_by_key(|(_, (seen, _))| std::cmp::Reverse(*seen));
    // If two files usually change with each other, one rule is enough.
    let mut taken = BTreeSet::new();
    ranked.retain(|(target, (_, sources))| {
        !sources.iter().all(|source| taken.contains(source)) && taken.insert(*target)
    });
    ranked.truncate(if breadth == Breadth::Wide { 6 } else { 3 });
    let rule = |(target, (_, sources)): &(&str, (usize, Vec<&str>))| {
        let pattern = |source: &str| {
            if units.contains(source) {
                format!("{source}/**")
            } else {
                format!("/{source}")
            }
        };
        Proposal::new(
            project,
            &name_for(target),
            outermost(sources).into_iter().map(pattern).collect(),
            vec![format!("/{target}")],
        )
    };
    ranked.iter().filter_map(rule).collect()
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
