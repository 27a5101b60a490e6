//! What the repository knows: memory, which agents may write, and the notes and living docs that people review.

pub mod concerns;
pub mod consolidate;
pub mod harvest;
pub mod memory;
mod note;
pub mod promote;
pub mod recall;
mod words;

pub use crate::knowledge::note::Kind;
pub use crate::knowledge::note::Note;

use crate::disk::Disk;
use crate::files;
use crate::policy::Policy;
use crate::policy::in_project;
use crate::shell::fs::FileKind;
use crate::shell::fs::MAX_ENTRIES;
use crate::shell::fs::is_dependency_folder;
use crate::shell::fs::walk_folder;
use crate::shell::text::base_name;
use crate::shell::text::listed;
use std::collections::BTreeSet;
use std::path::Path;

pub const MEMORY: &str = "memory";
pub const FRONT_PAGE: &str = "MEMORY.md";
/// What consolidation and promotion take out of memory is kept here, and not recalled.
pub const ARCHIVE: &str = "memory/archive";
const DOCS_FOLDERS: &str = "docs doc documentation knowledge .knowledge";
const MAX_NOTE_BYTES: u64 = 1 << 20;

fn is_markdown(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("md"))
}

/// A package named `memory` is code, so only Markdown counts.
pub fn is_memory(path: &str) -> bool {
    path == FRONT_PAGE || (path.starts_with("memory/") && is_markdown(path))
}

fn is_in_usual_place(path: &str) -> bool {
    let top = path.split_once('/').map_or("", |(top, _)| top);
    (listed(DOCS_FOLDERS, top) || Kind::of_folder(top).is_some())
        && path.rsplit('/').skip(1).any(|folder| Kind::of_folder(folder).is_some())
}

/// A decision, a pattern, an anti-pattern or a scenario.
pub fn is_note(policy: &Policy, path: &str) -> bool {
    is_markdown(path) && (is_in_usual_place(path) || policy.knowledge.covers(path))
}

fn is_living_doc(path: &str) -> bool {
    listed("architecture.md business_context.md", &base_name(path).to_lowercase())
}

/// A folder's own index, or the blank that its notes are made from.
fn is_scaffolding(path: &str) -> bool {
    let words = crate::markdown::plain_words(base_name(path).rsplit_once('.').map_or("", |(stem, _)| stem));
    let names_kind = |word: &str| {
        listed(
            "template adr madr decision record pattern anti note scenario bare minimal short long nnnn xxxx",
            word,
        )
    };
    listed("readme index", &words) || (words.contains("template") && words.split(' ').all(names_kind))
}

/// The folder that adr-tools was told to use.
pub fn adr_folder(root: &Path) -> Option<String> {
    let folder =
        files::peek(&root.join(".adr-dir"))?.trim().trim_start_matches("./").trim_end_matches('/').to_owned();
    Some(folder).filter(|folder| !folder.is_empty() && !folder.starts_with('/') && !folder.contains(".."))
}

fn paths(root: &Path, policy: &Policy) -> BTreeSet<String> {
    use crate::shell::fs::FileSystem;
    let adr = adr_folder(root);
    let top = Disk.entries(root).into_iter().map(|(name, _)| name);
    let usual = top.filter(|name| {
        listed(DOCS_FOLDERS, name)
            || name == MEMORY
            || Kind::of_folder(name).is_some()
            || name == FRONT_PAGE
            || is_living_doc(name)
    });
    let named = policy
        .knowledge
        .included_globs()
        .filter(|glob| in_project(glob))
        .map(|glob| glob.fixed_prefix().to_owned());
    let below = |start: String| {
        let enter = |path: &str| {
            !is_dependency_folder(&Disk, &root.join(&start).join(path)) && !base_name(path).starts_with('.')
        };
        let held = walk_folder(&Disk, &root.join(&start), MAX_ENTRIES, &enter)
            .into_iter()
            .filter(|(_, kind)| *kind == FileKind::File);
        let mut all: Vec<_> =
            held.map(|(path, _)| if start.is_empty() { path } else { format!("{start}/{path}") }).collect();
        all.extend((Disk.kind(&root.join(&start)) == Some(FileKind::File)).then_some(start));
        all
    };
    let is_known = |path: &String| {
        let is_scenario =
            path.ends_with(".feature") && (is_in_usual_place(path) || policy.knowledge.covers(path));
        let is_adr =
            adr.as_ref().is_some_and(|folder| Path::new(path).starts_with(folder)) && is_markdown(path);

        (is_memory(path) || is_note(policy, path) || is_living_doc(path) || is_scenario || is_adr)
            && !is_scaffolding(path)
            && !Path::new(path).starts_with(ARCHIVE)
            && !policy.is_secret(path)
    };
    usual.chain(named).chain(adr.clone()).flat_map(below).filter(is_known).collect()
}

/// Every note, read afresh.
pub fn load(root: &Path, policy: &Policy) -> Vec<Note> {
    let read = |path: String| {
        let file = root.join(&path);
        let text = file
            .metadata()
            .is_ok_and(|file| file.len() <= MAX_NOTE_BYTES)
            .then(|| files::peek(&file))
            .flatten()
            .unwrap_or_default();
        if path == FRONT_PAGE {
            memory::typed_on_front_page(&text).into_iter().map(|item| Note::read(FRONT_PAGE, &item)).collect()
        } else {
            vec![Note::read(&path, &text)]
        }
    };
    paths(root, policy)
        .into_iter()
        .flat_map(read)
        .filter(|note| crate::markdown::is_filled(&note.body))
        .collect()
}
