//! Reads git's objects in batches, and computes the ids that content would get.
//!
//! A command that reads all through history keeps one git running, since starting git costs as much
//! as a hundred reads.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};

use checkrein_core::commit::Blob;
use checkrein_core::ids::{CommitId, Digest};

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
        // `wait` closes git's input first, and git then exits.
        drop(self.process.wait());
    }
}

impl Reader {
    /// Returns `None` if git has exited.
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

/// Reads `count` answers, or returns `None` if they break off. An object that git lacks is `None`
/// in the list.
fn read_objects(answers: &mut impl BufRead, count: usize) -> Option<Vec<Option<Object>>> {
    let mut objects = Vec::new();
    for _ in 0..count {
        let header = answers.split(b'\n').next()?.ok()?;
        let header = String::from_utf8_lossy(&header);
        let words: Vec<_> = header.split(' ').collect();
        // An object's header is its id, its kind and its size.
        let size = words.last().and_then(|size| size.parse().ok());
        let ([id, kind, _], Some(size)) = (words.as_slice(), size) else {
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
    /// Keeps one git running to read all objects of this repository, until the result is dropped.
    /// That git would not see the index change, so this is for commands that only read.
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

    fn objects(&self, names: &[impl AsRef<str>]) -> Result<Vec<Option<Object>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut questions = String::new();
        for name in names.iter().map(AsRef::as_ref) {
            // A line break would make two questions of one. An empty line names nothing.
            if !name.contains('\n') {
                questions += name;
            }
            questions.push('\n');
        }
        if let Some(objects) = self.ask_kept_reader(questions.as_bytes(), names.len()) {
            return Ok(objects);
        }
        // No git is kept, or it has exited. In the second case this run reports the cause.
        let answers = self.bytes(&READ_OBJECTS, questions.as_bytes())?;
        read_objects(&mut answers.as_slice(), names.len())
            .ok_or_else(|| Error::new("git cat-file gave too few answers"))
    }

    /// The content of each object, such as a blob's id or `REV:path`. `None` where git has no such
    /// blob.
    pub fn contents(&self, objects: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        let content =
            |object: Option<Object>| Some(object.filter(|object| object.kind == "blob")?.content);
        Ok(self.objects(objects)?.into_iter().map(content).collect())
    }

    /// What is directly inside each folder, which is given as `REV:path`. `None` where git has no
    /// such folder.
    pub fn folders(&self, names: &[String]) -> Result<Vec<Option<Vec<FolderEntry>>>> {
        let entries = |object: Option<Object>| {
            Some(entries_of(&object.filter(|object| object.kind == "tree")?))
        };
        Ok(self.objects(names)?.into_iter().map(entries).collect())
    }

    pub fn text_at(&self, revision: &str, path: &str) -> Result<Option<String>> {
        let content = self
            .contents(&[&format!("{revision}:{path}")])?
            .pop()
            .flatten();
        Ok(content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// The names directly inside these folders of a commit.
    pub fn names_at(&self, revision: &str, folders: &[&str]) -> Result<BTreeSet<String>> {
        let mut names = self.names_at_each(&[revision], folders)?;
        Ok(names.pop().unwrap_or_default())
    }

    /// Works like [`Self::names_at`], for many commits at once.
    pub fn names_at_each(
        &self,
        commits: &[&str],
        folders: &[&str],
    ) -> Result<Vec<BTreeSet<String>>> {
        let mut wanted = Vec::new();
        for commit in commits {
            wanted.extend(folders.iter().map(|folder| format!("{commit}:{folder}")));
        }
        let mut listings = self.folders(&wanted)?.into_iter();
        let mut names_of_next = || {
            let entries = listings.by_ref().take(folders.len()).flatten().flatten();
            entries.map(|entry| entry.name).collect()
        };
        Ok(commits.iter().map(|_| names_of_next()).collect())
    }

    /// The ids of those of these revisions that are commits which this clone has.
    pub fn known_commits(&self, revisions: &[impl std::fmt::Display]) -> Result<Vec<CommitId>> {
        let names: Vec<_> = revisions
            .iter()
            .map(|revision| format!("{revision}^{{commit}}"))
            .collect();
        let found = self.objects(&names)?.into_iter().flatten();
        Ok(found.map(|commit| CommitId::new(commit.id)).collect())
    }

    pub fn empty_tree(&self) -> Result<String> {
        self.trimmed(&["hash-object", "-t", "tree", "/dev/null"])
    }

    /// The id that this content has as a blob. Nothing is stored.
    pub fn blob_id(&self, content: &[u8]) -> Option<String> {
        let id = self.bytes(&["hash-object", "--stdin"], content).ok()?;
        Some(String::from_utf8_lossy(&id).trim().to_owned())
    }

    /// The id that each file of the work tree would get if it were added, filters and line ends
    /// included.
    pub fn hash_files(&self, paths: &[&str]) -> Result<Vec<Blob>> {
        let mut kinds = Vec::new();
        let mut regular_files = String::new();
        for path in paths {
            let kind = self.folder.join(path).symlink_metadata().ok();
            if kind.as_ref().is_some_and(std::fs::Metadata::is_file) {
                regular_files += &c_quoted(path);
            }
            kinds.push(kind);
        }
        let mut output = Vec::new();
        if !regular_files.is_empty() {
            output = self.bytes(&["hash-object", "--stdin-paths"], regular_files.as_bytes())?;
        }
        let output = String::from_utf8_lossy(&output);
        let mut ids = output.lines();
        let mut blobs = Vec::new();
        for (path, kind) in paths.iter().zip(kinds) {
            blobs.push(match kind {
                Some(kind) if kind.is_file() => ids.next().map(str::to_owned),
                Some(kind) if kind.is_symlink() => self.hash_link(path),
                Some(kind) if kind.is_dir() => Self::at(&self.folder.join(path)).submodule_state(),
                // The file is absent, or a sandbox has mounted a device there, which git cannot
                // add.
                _ => None,
            });
        }
        Ok(blobs)
    }

    fn hash_link(&self, path: &str) -> Blob {
        let target = self.folder.join(path).read_link().ok()?;
        self.blob_id(target.to_string_lossy().as_bytes())
    }

    /// The commit that a submodule stands at, with a digest of any edits on top. The result is
    /// `None` for a plain folder.
    pub fn submodule_state(&self) -> Option<String> {
        if !self.folder.join(".git").exists() {
            return None;
        }
        let head = self.commit_id("HEAD")?;
        let diff = ["diff", "--no-ext-diff", "--no-textconv", "HEAD", "--"];
        let edits = self.bytes(&diff, &[]).ok()?;
        if edits.is_empty() {
            return Some(head.into());
        }
        Some(format!("{head}+{}", Digest::of(&edits)))
    }
}

/// A path as `--stdin-paths` reads it, so that a newline in it is harmless.
fn c_quoted(path: &str) -> String {
    let escaped = path
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n");
    format!("\"{escaped}\"\n")
}
