//! Memory: lessons that nobody need have checked, each in a file of its own.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_core::ids::{Digest, RepoPath};
use checkrein_core::knowledge::note::Note;
use checkrein_core::knowledge::words::{Wording, pieces};
use checkrein_core::note_kind::NoteKind;
use checkrein_core::paths::{ARCHIVE, FRONT_PAGE, MEMORY};
use checkrein_core::policy::Policy;
use checkrein_core::text;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::FileSystem;

use crate::knowledge;
use crate::secrets;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, time};

const MAX_ENTRY_CHARS: usize = 10_000;

pub struct Lesson<'a> {
    pub text: &'a str,
    pub source: &'a str,
    pub paths: &'a [RepoPath],
    pub date: &'a str,
}

pub fn today() -> String {
    time::now().day()
}

/// Holds memory against other checkrein processes.
pub fn lock(tree: &WorkTree) -> Result<std::fs::File> {
    files::lock(&tree.state_dir().join(MEMORY))
}

pub fn entries(root: &Path, policy: &Policy) -> Vec<Note> {
    knowledge::load(root, policy)
        .into_iter()
        .filter(|note| note.kind == NoteKind::Memory)
        .collect()
}

/// Finds a lesson by its path or file name, or by words that it alone holds.
pub fn find(root: &Path, policy: &Policy, name: &str) -> Result<Note> {
    let all = entries(root, policy);
    let is_named = |note: &&Note| {
        note.path != FRONT_PAGE
            && Path::new(note.path.trim_end_matches(".md"))
                .ends_with(name.trim_start_matches(['.', '/']).trim_end_matches(".md"))
    };
    let named: Vec<_> = all
        .iter()
        .filter(|note| !name.is_empty() && is_named(note))
        .collect();
    let holding: Vec<_> = all
        .iter()
        .filter(|note| {
            text::one_line(&note.body)
                .to_lowercase()
                .contains(&name.to_lowercase())
        })
        .collect();
    match if named.is_empty() { holding } else { named }.as_slice() {
        &[note] => Ok(note.clone()),
        found => Err(
            Error::new(format!("`{name}` names {} entries of memory", found.len()))
                .help("give the entry's path; `checkrein memory list` shows them"),
        ),
    }
}

/// The entries that an agent or person left, archived ones too, by their sources.
pub fn sources(root: &Path) -> BTreeSet<String> {
    let paths = [MEMORY, ARCHIVE].into_iter().flat_map(|folder| {
        Disk.entries(&root.join(folder))
            .into_iter()
            .map(move |(name, _)| format!("{folder}/{name}"))
    });
    paths
        .filter_map(|path| Note::read(&path, &files::read_lossy(&root.join(&path))?).source)
        .collect()
}

/// What came of keeping a lesson.
pub enum Capture {
    /// An entry says the very same, so nothing was added.
    Known(Note),
    Added {
        note: Note,
        /// An entry that says nearly the same of the same files.
        similar: Option<RepoPath>,
    },
}

pub fn capture(tree: &WorkTree, policy: &Policy, lesson: &Lesson) -> Result<Capture> {
    let wording = Wording::of(lesson.text);
    let similar = entries(&tree.root, policy).into_iter().find(|note| {
        let concerns = |path: &RepoPath| note.concerns.iter().any(|own| path == own);
        lesson.paths.iter().all(concerns) && Wording::of(&note.body).is_like(&wording)
    });
    let plain = |said: &str| {
        text::one_line(said)
            .trim_end_matches(['.', '!'])
            .to_lowercase()
    };
    Ok(match similar {
        Some(note) if plain(&note.body) == plain(lesson.text) => Capture::Known(note),
        similar => Capture::Added {
            note: add(tree, policy, lesson)?,
            similar: similar.map(|note| note.path),
        },
    })
}

/// The entry's name follows from all that it holds, so two branches never write different files of
/// one name.
pub fn add(tree: &WorkTree, policy: &Policy, lesson: &Lesson) -> Result<Note> {
    let root = &tree.root;
    if !lesson.text.contains(char::is_alphanumeric) || lesson.text.chars().count() > MAX_ENTRY_CHARS
    {
        return Err(Error::new(format!(
            "an entry needs some text, of at most {MAX_ENTRY_CHARS} characters"
        ))
        .help("say the lesson in a sentence or two"));
    }
    let [source, paths] = [
        serde_json::json!(
            text::one_line(lesson.source)
                .replace('"', "'")
                .replace(" #", " ")
        ),
        serde_json::json!(lesson.paths),
    ];
    let text = format!(
        "---\ndate: {}\nsource: {source}\npaths: {paths}\n---\n\n{}\n",
        lesson.date,
        secrets::scrubbed(tree, policy, lesson.text.trim())
    );
    let body = Note::read(FRONT_PAGE, &text).body;
    let slug: Vec<_> = pieces(&body)
        .filter(|word| word.is_ascii() && word.len() < 20)
        .take(5)
        .map(str::to_lowercase)
        .chain([Digest::of(&text).shortened(6).into()])
        .collect();
    let path = format!("{MEMORY}/{}-{}.md", lesson.date, slug.join("-"));
    if !root.join(&path).exists() {
        files::write(&root.join(&path), text.as_bytes())?;
    }
    Ok(Note::read(&path, &text))
}
