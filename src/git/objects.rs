//! Reads git's objects in batches. A command that reads all through history keeps one git for that, since a start of git
//! costs as much as a hundred reads.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};

use checkrein_core::ids::CommitId;

use crate::git::Git;
use crate::sys::error::{Error, Result};
use crate::sys::process;

pub(super) const READ_OBJECTS: [&str; 2] = ["cat-file", "--batch"];

struct Object {
    id: String,
    kind: String,
    content: Vec<u8>,
}

/// One name in a folder of a commit.
pub struct FolderEntry {
    pub name: String,
    pub id: String,
}

/// A `git cat-file` that stays to answer one batch after another.
struct Reader {
    folder: PathBuf,
    process: Child,
    answers: BufReader<ChildStdout>,
}

thread_local! {
    static KEPT: RefCell<Option<Reader>> = const { RefCell::new(None) };
}

/// Ends the kept git when it is dropped.
#[must_use]
pub struct KeptReader;

impl Drop for KeptReader {
    fn drop(&mut self) {
        KEPT.take();
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // Waiting closes its input first, which ends it.
        drop(self.process.wait());
    }
}

impl Reader {
    /// `None` if git has given up.
    fn ask(&mut self, questions: &[u8], count: usize) -> Option<Vec<Option<Object>>> {
        let mut input = self.process.stdin.as_ref()?;
        if questions.len() <= process::PIPE_BYTES {
            input.write_all(questions).ok()?;
            return read_objects(&mut self.answers, count);
        }
        // git answers while it reads, so writing and reading in turn could block both.
        std::thread::scope(|scope| {
            scope.spawn(move || input.write_all(questions));
            read_objects(&mut self.answers, count)
        })
    }
}

/// `None` if the answers break off. An object that git lacks is `None` among them.
fn read_objects(answers: &mut impl BufRead, count: usize) -> Option<Vec<Option<Object>>> {
    let mut objects = Vec::new();
    for _ in 0..count {
        let header = answers.split(b'\n').next()?.ok()?;
        let header = String::from_utf8_lossy(&header);
        let words: Vec<_> = header.split(' ').collect();
        let ([id, kind, _], Some(Ok(size))) =
            (words.as_slice(), words.last().map(|size| size.parse()))
        else {
            objects.push(None);
            continue;
        };
        let mut content = vec![0; size];
        answers.read_exact(&mut content).ok()?;
        // A line break follows the content.
        answers.read_exact(&mut [0]).ok()?;
        objects.push(Some(Object {
            id: (*id).to_owned(),
            kind: (*kind).to_owned(),
            content,
        }));
    }
    Some(objects)
}

/// Each entry of a tree is a mode, a space, a name, a NUL, and the bytes of an id.
fn entries_of(tree: &Object) -> Vec<FolderEntry> {
    let mut rest = tree.content.as_slice();
    let next = || {
        let (header, after) = rest.split_at_checked(memchr::memchr(0, rest)?)?;
        let (id, after) = after.get(1..)?.split_at_checked(tree.id.len() / 2)?;
        rest = after;
        let name = header.get(memchr::memchr(b' ', header)? + 1..)?;
        let halves = id.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        Some(FolderEntry {
            name: String::from_utf8_lossy(name).into_owned(),
            id: halves
                .filter_map(|half| char::from_digit(half.into(), 16))
                .collect(),
        })
    };
    std::iter::from_fn(next).collect()
}

impl Git {
    /// Until the result is dropped, one git reads all objects of this repository. That git would not see the index change,
    /// so this is for commands that only read.
    pub fn keep_reader(&self) -> KeptReader {
        let start = || {
            let mut command = self.command(&READ_OBJECTS);
            command.stdin(Stdio::piped()).stdout(Stdio::piped());
            let mut process = command.stderr(Stdio::null()).spawn().ok()?;
            Some(Reader {
                folder: self.folder.clone(),
                answers: BufReader::new(process.stdout.take()?),
                process,
            })
        };
        KEPT.set(start());
        KeptReader
    }

    fn ask_kept_reader(&self, questions: &[u8], count: usize) -> Option<Vec<Option<Object>>> {
        KEPT.with_borrow_mut(|kept| {
            let mut reader = kept.take_if(|reader| reader.folder == self.folder)?;
            let objects = reader.ask(questions, count)?;
            *kept = Some(reader);
            Some(objects)
        })
    }

    fn objects(&self, names: &[&str]) -> Result<Vec<Option<Object>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut questions = String::new();
        for name in names {
            // A line break would make two questions of one. An empty line names nothing.
            if !name.contains('\n') {
                questions += name;
            }
            questions.push('\n');
        }
        if let Some(objects) = self.ask_kept_reader(questions.as_bytes(), names.len()) {
            return Ok(objects);
        }
        // If the kept git has given up, this one says why.
        let answers = self.bytes(&READ_OBJECTS, questions.as_bytes())?;
        read_objects(&mut answers.as_slice(), names.len())
            .ok_or_else(|| Error::new("git cat-file gave too few answers"))
    }

    /// The content of each object, such as a blob's id or `REV:path`. `None` where git has no such blob.
    pub fn contents(&self, objects: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        let content =
            |object: Option<Object>| Some(object.filter(|object| object.kind == "blob")?.content);
        Ok(self.objects(objects)?.into_iter().map(content).collect())
    }

    /// What is directly inside each folder, which is given as `REV:path`. `None` where git has no such folder.
    pub fn folders(&self, names: &[String]) -> Result<Vec<Option<Vec<FolderEntry>>>> {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let entries = |object: Option<Object>| {
            Some(entries_of(&object.filter(|object| object.kind == "tree")?))
        };
        Ok(self.objects(&names)?.into_iter().map(entries).collect())
    }

    /// The ids of those of these revisions that are commits which this clone has.
    pub fn known_commits(&self, revisions: &[impl std::fmt::Display]) -> Result<Vec<CommitId>> {
        let names: Vec<_> = revisions
            .iter()
            .map(|revision| format!("{revision}^{{commit}}"))
            .collect();
        let found = self.objects(&Vec::from_iter(names.iter().map(String::as_str)))?;
        Ok(found
            .into_iter()
            .flatten()
            .map(|found| CommitId::new(found.id))
            .collect())
    }
}
