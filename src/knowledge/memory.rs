//! Entries in memory, and what stands behind each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use checkrein_core::ids::{Digest, RepoPath, TicketId};
use checkrein_core::knowledge::note::Note;
use checkrein_core::knowledge::words::{Wording, pieces};
use checkrein_core::markdown::{escape, outline};
use checkrein_core::note_kind::NoteKind;
use checkrein_core::paths::{ARCHIVE, CONFIRMED, FRONT_PAGE, MEMORY};
use checkrein_core::policy::Policy;
use checkrein_core::text;
use checkrein_core::ticket::record::RecordBody;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::FileSystem;

use crate::knowledge;
use crate::secrets;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{block, files, time};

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

/// The entry that already says this of these files.
pub fn twin<'a>(all: &'a [Note], lesson: &Lesson) -> Option<&'a Note> {
    let wanted = Wording::of(lesson.text);
    all.iter().find(|note| {
        lesson
            .paths
            .iter()
            .all(|path| note.concerns.iter().any(|own| path == own))
            && Wording::of(&note.body).is_like(&wanted)
    })
}

/// Its name follows from all that it holds, so two branches never write different files of one
/// name.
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

/// Who and what has confirmed each lesson, by its digest. An edit to a lesson voids both.
#[derive(Default)]
pub struct Confirmations {
    tickets: BTreeMap<Digest, BTreeSet<String>>,
    people: BTreeSet<Digest>,
}

impl Confirmations {
    pub fn read(tree: &WorkTree, policy: &Policy) -> Self {
        let root = &tree.root;
        let names = |folder: &str| {
            Disk.entries(&root.join(folder))
                .into_iter()
                .map(|(name, _)| name)
        };
        let mut found = Self {
            people: names(CONFIRMED)
                .filter_map(|name| name.split('-').next().map(Digest::new))
                .collect(),
            ..Self::default()
        };
        for ticket in checkrein_core::paths::ticket_homes(policy)
            .into_iter()
            .flat_map(names)
        {
            // A ticket that cannot be read confirms nothing.
            let loaded = crate::ticket::store::load(tree, policy, &TicketId::new(&ticket))
                .ok()
                .flatten();
            for record in loaded.into_iter().flat_map(|loaded| loaded.records) {
                if let RecordBody::Lesson { digest, .. } = record.body {
                    found
                        .tickets
                        .entry(digest)
                        .or_default()
                        .insert(ticket.clone());
                }
            }
        }
        found
    }

    pub fn tickets(&self, note: &Note) -> Vec<&str> {
        self.tickets
            .get(&note.digest())
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect()
    }

    /// What shows that a lesson is durable, if anything does.
    pub fn proof(&self, note: &Note) -> Option<String> {
        let tickets = self.tickets(note);
        if self.people.contains(&note.digest()) {
            Some("confirmed by a person".into())
        } else {
            (tickets.len() > 1).then(|| format!("confirmed on {}", tickets.join(", ")))
        }
    }
}

pub fn confirm_as_person(root: &Path, note: &Note, who: &str) -> Result<()> {
    let text = format!("{}\nConfirmed by {who} on {}.\n", note.path, today());
    files::write(
        &root.join(CONFIRMED).join(format!(
            "{}-{}.txt",
            note.digest(),
            Digest::of(&text).shortened(4)
        )),
        text.as_bytes(),
    )
}

const FRONT_HEAD: &str = "# Memory\n\nLessons that nobody need have checked. What you type here \
                          stays. `checkrein memory consolidate` rewrites the links.\n";
const MAX_ON_FRONT_PAGE: usize = 30;

/// The mark tells our line from one that someone has edited since.
fn marked(line: &str) -> String {
    let plain: String = line.chars().filter(|c| c.is_alphanumeric()).collect();
    format!(
        "{line} <!-- checkrein {} -->",
        Digest::of(&plain).shortened(4)
    )
}

fn is_ours(line: &str) -> bool {
    line.rsplit_once(" <!-- checkrein ")
        .is_some_and(|(own, _)| marked(own) == line.trim_end())
}

/// What people and agents typed there themselves, an item each.
pub fn typed_on_front_page(text: &str) -> Vec<String> {
    let own: Vec<_> = text
        .lines()
        .filter(|line| {
            !is_ours(line)
                && !FRONT_HEAD
                    .lines()
                    .any(|head| !head.is_empty() && head == line.trim())
        })
        .collect();
    // A heading of a few words is a title, and a longer one says something. `items` passes over
    // both, and over code.
    let as_prose = |line: &str| match line.trim_start_matches('#') {
        _ if line.trim_start().starts_with("```") => String::new(),
        title if title != line && title.split_whitespace().count() > 2 => {
            format!("\n{}\n\n", title.trim())
        }
        _ => format!("{line}\n"),
    };
    let text: String = outline::without_comments(&own.join("\n"))
        .lines()
        .map(as_prose)
        .collect();
    text.split("\n\n").flat_map(outline::items).collect()
}

pub fn without_link(text: &str, path: &str) -> String {
    text.split_inclusive('\n')
        .filter(|line| !(is_ours(line) && line.contains(&format!("(<{path}>)"))))
        .collect()
}

/// `text` with our links made anew, where they stood. Every other line stays.
pub fn front_page(text: &str, entries: &[&Note]) -> String {
    let text = if text.trim().is_empty() {
        FRONT_HEAD
    } else {
        text
    };
    let link = |note: &&Note| {
        marked(&format!(
            "- [{}](<{}>)",
            escape::escaped(&text::clipped(&note.gist(), 120)),
            note.path
        )) + "\n"
    };
    let links = block::in_line_ends_of(
        text,
        &entries
            .iter()
            .take(MAX_ON_FRONT_PAGE)
            .map(link)
            .collect::<String>(),
    );
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    let at = lines.iter().position(|line| is_ours(line));
    lines.retain(|line| !is_ours(line));
    let gap = block::in_line_ends_of(text, if text.ends_with('\n') { "\n" } else { "\n\n" });
    match at {
        Some(at) => lines.insert(at, &links),
        None if links.is_empty() => {}
        None => lines.extend([gap.as_str(), &links]),
    }
    lines.concat()
}
