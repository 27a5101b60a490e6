//! What the repository knows: memory, which agents may write, and the notes and living docs that
//! people review.

pub mod confirmations;
pub mod consolidate;
pub mod feedback;
mod front_page;
pub mod harvest;
pub mod memory;
pub mod path_index;
pub mod promote;

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_core::docs::pages;
use checkrein_core::ids::RepoPath;

use checkrein_core::knowledge::note::Note;
use checkrein_core::markdown;
use checkrein_core::note_kind::NoteKind;
use checkrein_core::parallel;
use checkrein_core::paths::{
    ARCHIVE, DOCS_FOLDERS, FRONT_PAGE, MEMORY, is_domain_page, is_in_usual_place, is_markdown,
    is_memory, is_note,
};
use checkrein_core::policy::{Policy, in_project};
use checkrein_shell::fs::{FileKind, FileSystem, is_dependency_folder, walk_folder};
use checkrein_shell::text::{base_name, listed};

use crate::git::Git;
use crate::sys::disk::Disk;
use crate::sys::files;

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

/// Each file at or below `start`, outside hidden folders and dependencies.
fn files_below(root: &Path, start: &str) -> Vec<RepoPath> {
    let top = root.join(start);
    if Disk.kind(&top) == Some(FileKind::File) {
        return vec![RepoPath::new(start)];
    }
    let enter = |path: &str| {
        !is_dependency_folder(&Disk, &top.join(path)) && !base_name(path).starts_with('.')
    };
    let mut found = Vec::new();
    for (path, kind) in walk_folder(&Disk, &top, usize::MAX, &enter) {
        if kind == FileKind::File {
            let from_root = if start.is_empty() {
                path
            } else {
                format!("{start}/{path}")
            };
            found.push(RepoPath::new(from_root));
        }
    }
    found
}

/// Where a project keeps what it knows.
struct NoteFolders<'a> {
    root: &'a Path,
    policy: &'a Policy,
    adr_folder: Option<String>,
}

impl<'a> NoteFolders<'a> {
    fn of(root: &'a Path, policy: &'a Policy) -> Self {
        Self {
            root,
            policy,
            adr_folder: adr_folder(root),
        }
    }

    /// The files in the usual folders, and in those that the policy or adr-tools names.
    fn files(&self) -> BTreeSet<RepoPath> {
        let mut starts: Vec<_> = Disk
            .entries(self.root)
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        starts.retain(|name| {
            listed(DOCS_FOLDERS, name)
                || name == MEMORY
                || NoteKind::of_folder(name).is_some()
                || name == FRONT_PAGE
                || is_domain_page(name)
        });
        let named = self
            .policy
            .knowledge
            .included_globs()
            .filter(|glob| in_project(glob));
        starts.extend(named.map(|glob| glob.fixed_prefix().to_owned()));
        starts.extend(self.adr_folder.clone());
        starts
            .iter()
            .flat_map(|start| files_below(self.root, start))
            .collect()
    }

    fn is_note(&self, path: &str) -> bool {
        let is_scenario = || {
            path.ends_with(".feature")
                && (is_in_usual_place(path) || self.policy.knowledge.covers(path))
        };
        let is_adr = |folder: &String| Path::new(path).starts_with(folder) && is_markdown(path);
        is_memory(path)
            || is_note(self.policy, path)
            || is_domain_page(path)
            || is_scenario()
            || self.adr_folder.as_ref().is_some_and(is_adr)
    }

    /// Reads those of the files that are wanted. It also gives the paths of those that are too
    /// large to be read, or are no text.
    fn read(
        &self,
        files: BTreeSet<RepoPath>,
        is_wanted: impl Fn(&str) -> bool + Sync,
    ) -> (Vec<Note>, Vec<RepoPath>) {
        let files = Vec::from_iter(files);
        let contents = parallel::map(&files, |path| {
            let counts = is_wanted(path)
                && !is_scaffolding(path)
                && !Path::new(path.as_str()).starts_with(ARCHIVE)
                && !self.policy.is_secret(path);
            if counts {
                notes_in(self.root, path)
            } else {
                Some(Vec::new())
            }
        });
        let (mut notes, mut unread) = (Vec::new(), Vec::new());
        for (path, content) in files.into_iter().zip(contents) {
            match content {
                Some(own) => notes.extend(own),
                None => unread.push(path),
            }
        }
        (notes, unread)
    }
}

/// Every note, read afresh.
pub fn load(root: &Path, policy: &Policy) -> Vec<Note> {
    let folders = NoteFolders::of(root, policy);
    folders
        .read(folders.files(), |path| folders.is_note(path))
        .0
}

/// The notes, every other page in their folders, and the living pages wherever they are, since
/// teams keep what they know in folders of any name. It also gives the paths of those that are too
/// large to be read, or are no text.
pub fn load_with_docs(root: &Path, policy: &Policy) -> (Vec<Note>, Vec<RepoPath>) {
    let folders = NoteFolders::of(root, policy);
    let mut files = folders.files();
    for path in Git::at(root).tracked_files().unwrap_or_default() {
        // The set of docs leaves out agents' instructions, which they have already.
        if !files.contains(&path)
            && pages::is_living(policy, &path)
            && pages::is_in_docs_set(policy, &path)
        {
            files.insert(path);
        }
    }
    folders.read(files, |path| {
        pages::is_page(policy, path) || folders.is_note(path)
    })
}

/// Where notes go until the team has some. A site's build may fail on a page that its contents do
/// not list.
pub fn home_for_notes(root: &Path) -> &'static str {
    let builds = "mkdocs.yml mkdocs.yaml docs/conf.py docs/source/conf.py \
                  docs/docusaurus.config.js docs/docusaurus.config.ts docusaurus.config.js \
                  docusaurus.config.ts docs/book.toml docs/_config.yml docs/.vitepress \
                  docs/package.json";
    if builds.split(' ').any(|sign| root.join(sign).exists()) {
        "knowledge"
    } else {
        "docs"
    }
}

/// `None` if the file is there and cannot be read.
fn notes_in(root: &Path, path: &str) -> Option<Vec<Note>> {
    let mut notes = match files::read_small_text(&root.join(path), MAX_NOTE_BYTES) {
        Some(text) if path == FRONT_PAGE => {
            let items = front_page::typed_items(&text);
            items.iter().map(|item| Note::read(path, item)).collect()
        }
        Some(text) => vec![Note::read(path, &text)],
        None if root.join(path).exists() => return None,
        None => Vec::new(),
    };
    notes.retain(|note| markdown::is_filled(&note.body));
    Some(notes)
}
