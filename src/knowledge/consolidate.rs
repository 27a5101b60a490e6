//! Tidying memory. Nothing is deleted: what leaves it goes to the archive, whole.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_core::ids::RepoPath;
use checkrein_core::knowledge::note::Note;
use checkrein_core::knowledge::words::Wording;
use checkrein_core::paths::{ARCHIVE, FRONT_PAGE};
use checkrein_core::policy::Policy;
use checkrein_core::ticket::documents::plan;
use checkrein_core::ticket::permissions::is_named;
use checkrein_core::time::DAY;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::FileSystem;
use checkrein_shell::text::base_name;
use serde::Serialize;

use crate::git::Git;
use crate::knowledge::confirmations::Confirmations;
use crate::knowledge::{front_page, memory};
use crate::sys::disk::Disk;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;
use crate::sys::{files, store, time};

const OLD_AFTER_DAYS: u32 = 180;
const TOLD: &str = "told.json";

#[derive(Debug, Serialize)]
pub struct ArchiveCandidate {
    pub path: RepoPath,
    pub why: String,
}

/// Notes that the hook has told an agent of this entry, which counts as a use.
pub fn note_use(tree: &WorkTree, path: &RepoPath) -> Result<()> {
    store::update(
        &tree.shared_state_dir(),
        TOLD,
        |told: &mut BTreeSet<RepoPath>| {
            told.insert(path.clone());
            Ok(())
        },
    )
}

/// A name that overwrites nothing.
pub fn name_in_archive(plan: &FileEdits, path: &RepoPath) -> RepoPath {
    let name = base_name(path).trim_end_matches(".md");
    let mut kept = format!("{ARCHIVE}/{name}.md");
    let mut count = 1;
    while plan.root.join(&kept).symlink_metadata().is_ok()
        || plan.edits.iter().any(|edit| edit.path == kept)
    {
        count += 1;
        kept = format!("{ARCHIVE}/{name}-{count}.md");
    }
    RepoPath::new(kept)
}

/// In order of how much stands behind them, so that of two twins the better one stays.
fn surplus(
    entries: &[Note],
    confirmations: &Confirmations,
    is_present: &dyn Fn(&String) -> bool,
    is_used: &dyn Fn(&Note) -> bool,
) -> Vec<ArchiveCandidate> {
    let old = time::now().earlier_by(DAY * OLD_AFTER_DAYS).to_string();
    let (mut kept, mut found): (Vec<(&Note, Wording)>, _) = (Vec::new(), Vec::new());
    for note in entries {
        let words = Wording::of(&note.body);
        let is_proved = confirmations.proof(note).is_some();
        let twin = kept.iter().find(|(other, others)| {
            note.concerns
                .iter()
                .all(|path| other.concerns.contains(path))
                && words.is_like(others)
        });
        let why = match twin {
            _ if note.path == FRONT_PAGE => None,
            Some((other, _)) => Some(format!("says the same as {}", other.path)),
            _ if !note.concerns.is_empty() && !note.concerns.iter().any(is_present) => {
                Some(format!(
                    "concerns only paths that are gone: {}",
                    note.concerns.join(", ")
                ))
            }
            _ if note.date.as_ref().is_some_and(|date| *date < old)
                && !is_proved
                && !is_used(note) =>
            {
                Some(format!(
                    "is over {OLD_AFTER_DAYS} days old, and was never used"
                ))
            }
            _ => None,
        };
        match why {
            Some(why) => found.push(ArchiveCandidate {
                path: note.path.clone(),
                why,
            }),
            None => kept.push((note, words)),
        }
    }
    found
}

pub fn plan(tree: &WorkTree, policy: &Policy) -> Result<(FileEdits, Vec<ArchiveCandidate>)> {
    let root = &tree.root;
    let confirmations = Confirmations::read(tree, policy);
    let mut entries = memory::entries(root, policy);
    entries.sort_by_cached_key(|note| {
        std::cmp::Reverse((
            confirmations.proof(note).is_some(),
            confirmations.tickets(note).len(),
            note.concerns.len(),
            note.date.clone(),
            note.body.len(),
        ))
    });
    let tracked = Git::at(root).files()?;
    let is_present = |pattern: &String| {
        root.join(pattern).exists()
            || tracked.iter().any(|path| {
                path.contains(pattern.split(['*', '?', '{']).next().unwrap_or_default())
                    && is_named(std::slice::from_ref(pattern), path)
            })
    };
    let told: BTreeSet<RepoPath> =
        files::read_json(&tree.shared_state_dir().join(TOLD))?.unwrap_or_default();
    let cited = cited_in_plans(root, policy);
    let found = surplus(&entries, &confirmations, &is_present, &|note| {
        told.contains(&note.path) || cited.contains(&note.path)
    });
    let mut plan = FileEdits::new(root);
    for surplus in &found {
        plan.rename(&surplus.path, &name_in_archive(&plan, &surplus.path))?;
    }
    let staying: Vec<_> = entries
        .iter()
        .filter(|note| {
            note.path != FRONT_PAGE && found.iter().all(|surplus| surplus.path != note.path)
        })
        .collect();
    let page = plan.read(FRONT_PAGE)?;
    if page.is_some() || !staying.is_empty() {
        plan.set(
            FRONT_PAGE,
            Some(front_page::with_links(&page.unwrap_or_default(), &staying)),
        )?;
    }
    Ok((plan, found))
}

fn cited_in_plans(root: &Path, policy: &Policy) -> BTreeSet<RepoPath> {
    let mut cited = BTreeSet::new();
    for home in checkrein_core::paths::ticket_homes(policy) {
        for (ticket, _) in Disk.entries(&root.join(home)) {
            cited.extend(
                plan::prior_art(
                    &files::read_lossy(&root.join(home).join(ticket).join("plan.md"))
                        .unwrap_or_default(),
                )
                .into_iter()
                .map(RepoPath::new),
            );
        }
    }
    cited
}
