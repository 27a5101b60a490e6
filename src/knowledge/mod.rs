//! What the repository knows: memory, which agents may write, and the notes and living docs that
//! people review.

pub mod consolidate;
pub mod feedback;
pub mod memory;
pub mod path_index;
pub mod promote;

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_core::docs::pages;
use checkrein_core::ids::RepoPath;
use checkrein_core::knowledge::note::Note;
use checkrein_core::knowledge::{harvest, parallel};
use checkrein_core::markdown;
use checkrein_core::note_kind::NoteKind;
use checkrein_core::paths::{
    ARCHIVE, DOCS_FOLDERS, FRONT_PAGE, MEMORY, is_domain_page, is_in_usual_place, is_markdown,
    is_memory, is_note,
};
use checkrein_core::policy::{Policy, in_project};
use checkrein_core::ticket::Ticket;
use checkrein_shell::fs::{FileKind, is_dependency_folder, walk_folder};
use checkrein_shell::text::{base_name, listed};

use crate::git::Git;
use crate::sys::disk::Disk;
use crate::sys::files;
use crate::tracker::github::GitHub;

const MAX_NOTE_BYTES: u64 = 1 << 20;

/// A folder's own index, or the blank that its notes are made from.
fn is_scaffolding(path: &str) -> bool {
    let words = markdown::plain_words(
        base_name(path)
            .rsplit_once('.')
            .map_or("", |(stem, _)| stem),
    );
    let names_kind = |word: &str| {
        listed(
            "template adr madr decision record pattern anti note scenario bare minimal short long \
             nnnn xxxx",
            word,
        )
    };
    listed("readme index", &words)
        || (words.contains("template") && words.split(' ').all(names_kind))
}

/// The folder that adr-tools was told to use.
pub fn adr_folder(root: &Path) -> Option<String> {
    let folder = files::read_lossy(&root.join(".adr-dir"))?
        .trim()
        .trim_start_matches("./")
        .trim_end_matches('/')
        .to_owned();
    Some(folder)
        .filter(|folder| !folder.is_empty() && !folder.starts_with('/') && !folder.contains(".."))
}

/// `with_docs` adds every other page in the folders of documents, and the living pages wherever they are.
fn paths(root: &Path, policy: &Policy, with_docs: bool) -> BTreeSet<RepoPath> {
    use checkrein_shell::fs::FileSystem;
    let adr = adr_folder(root);
    let top = Disk.entries(root).into_iter().map(|(name, _)| name);
    let usual = top.filter(|name| {
        listed(DOCS_FOLDERS, name)
            || name == MEMORY
            || NoteKind::of_folder(name).is_some()
            || name == FRONT_PAGE
            || is_domain_page(name)
    });
    let named = policy
        .knowledge
        .included_globs()
        .filter(|glob| in_project(glob))
        .map(|glob| glob.fixed_prefix().to_owned());
    let below = |start: String| {
        let enter = |path: &str| {
            !is_dependency_folder(&Disk, &root.join(&start).join(path))
                && !base_name(path).starts_with('.')
        };
        let held = walk_folder(&Disk, &root.join(&start), usize::MAX, &enter)
            .into_iter()
            .filter(|(_, kind)| *kind == FileKind::File);
        let mut all: Vec<_> = held
            .map(|(path, _)| {
                if start.is_empty() {
                    path
                } else {
                    format!("{start}/{path}")
                }
            })
            .collect();
        all.extend((Disk.kind(&root.join(&start)) == Some(FileKind::File)).then_some(start));
        all
    };
    let is_known = |path: &RepoPath| {
        let is_scenario = path.ends_with(".feature")
            && (is_in_usual_place(path) || policy.knowledge.covers(path));
        let is_adr = adr
            .as_ref()
            .is_some_and(|folder| Path::new(path.as_str()).starts_with(folder))
            && is_markdown(path);

        (is_memory(path)
            || is_note(policy, path)
            || is_domain_page(path)
            || is_scenario
            || is_adr
            || (with_docs && pages::is_page(policy, path)))
            && !is_scaffolding(path)
            && !Path::new(path.as_str()).starts_with(ARCHIVE)
            && !policy.is_secret(path)
    };
    // Agents have their instructions already.
    let mut living = if with_docs {
        Git::at(root).tracked_files().unwrap_or_default()
    } else {
        Vec::new()
    };
    living.retain(|path| pages::is_living(policy, path) && pages::is_in_docs_set(policy, path));
    usual
        .chain(named)
        .chain(adr.clone())
        .flat_map(below)
        .map(RepoPath::new)
        .chain(living)
        .filter(is_known)
        .collect()
}

/// Every note, read afresh.
pub fn load(root: &Path, policy: &Policy) -> Vec<Note> {
    read_all(root, paths(root, policy, false)).0
}

/// The notes, and the other pages of the documentation, since teams keep what they know in folders of any name. It also
/// gives the paths of those that are too large to be read, or are no text.
pub fn load_with_docs(root: &Path, policy: &Policy) -> (Vec<Note>, Vec<RepoPath>) {
    read_all(root, paths(root, policy, true))
}

/// Where notes go until the team has some. A site's build may fail on a page that its contents do not list.
pub fn home_for_notes(root: &Path) -> &'static str {
    let builds = "mkdocs.yml mkdocs.yaml docs/conf.py docs/source/conf.py docs/docusaurus.config.js docs/docusaurus.config.ts docusaurus.config.js docusaurus.config.ts docs/book.toml docs/_config.yml docs/.vitepress docs/package.json";
    if builds.split(' ').any(|sign| root.join(sign).exists()) {
        "knowledge"
    } else {
        "docs"
    }
}

/// The notes in one file. `None` if it is there and cannot be read.
fn read(root: &Path, path: &str) -> Option<Vec<Note>> {
    match files::read_small_text(&root.join(path), MAX_NOTE_BYTES) {
        Some(text) if path == FRONT_PAGE => {
            let items = memory::typed_on_front_page(&text);
            Some(items.iter().map(|item| Note::read(path, item)).collect())
        }
        Some(text) => Some(vec![Note::read(path, &text)]),
        None if root.join(path).exists() => None,
        None => Some(Vec::new()),
    }
}

fn read_all(root: &Path, paths: BTreeSet<RepoPath>) -> (Vec<Note>, Vec<RepoPath>) {
    let paths = Vec::from_iter(paths);
    let contents = parallel::map(&paths, |path| read(root, path));
    let (mut notes, mut unread) = (Vec::new(), Vec::new());
    for (path, content) in paths.into_iter().zip(contents) {
        match content {
            Some(own) => notes.extend(own),
            None => unread.push(path),
        }
    }
    notes.retain(|note| markdown::is_filled(&note.body));
    (notes, unread)
}

/// What the harvester of a ticket is given, as JSON and as text.
pub fn harvest_layout(ticket: &Ticket, policy: &Policy) -> (serde_json::Value, String) {
    let root = &ticket.tree.root;
    // Without gh, the ticket's own records are still worth laying out.
    let said = ticket
        .pull_request()
        .and_then(|url| GitHub::new(root, policy).recorded_feedback(url).ok());
    let comments: Vec<_> = said
        .into_iter()
        .flatten()
        .filter(|said| said.is_maintainer && said.may_teach())
        .map(|said| said.text)
        .collect();
    harvest::layout(
        ticket,
        &load(root, policy),
        &comments,
        adr_folder(root),
        home_for_notes(root),
        &memory::today(),
    )
}
