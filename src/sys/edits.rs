//! Collects edits to files before any is made, so that they can be previewed, and so that an error
//! in planning one leaves every file untouched.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use checkrein_core::policy::shared::Sources;
use checkrein_core::text;
use checkrein_shell::fs::resolve;

use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, os};

pub struct Edit {
    /// Relative to the root, unless it lies outside.
    pub path: String,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
    makes_executable: bool,
    /// The file is moved here from this path, so that it keeps its mode, or stays a symlink.
    moved_from: Option<String>,
}

pub struct FileEdits {
    pub root: PathBuf,
    pub edits: Vec<Edit>,
    /// What a person should know or still has to do.
    pub notes: Vec<String>,
    /// Files from which an edit takes something that may be a person's.
    pub at_risk: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum FileMode {
    Unchanged,
    Executable,
}

impl Edit {
    pub fn is_removal(&self) -> bool {
        self.after.is_none()
    }

    pub fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "remove",
            _ => "update",
        }
    }

    pub fn diff(&self) -> String {
        if let Some(from) = &self.moved_from {
            return format!(
                "rename from {}\nrename to {}\n",
                checkrein_shell::text::printable(from),
                checkrein_shell::text::printable(&self.path)
            );
        }
        let lossy = |side: &Option<Vec<u8>>| {
            side.as_deref()
                .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
        };
        text::diff(
            &self.path,
            lossy(&self.before).as_deref(),
            lossy(&self.after).as_deref(),
        )
    }
}

impl FileEdits {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            edits: Vec::new(),
            notes: Vec::new(),
            at_risk: Vec::new(),
        }
    }

    /// A file's text as it will be after the edits so far.
    pub fn read(&self, path: &str) -> Result<Option<String>> {
        match self.edits.iter().find(|edit| edit.path == path) {
            Some(edit) => Ok(edit
                .after
                .as_deref()
                .map(|bytes| String::from_utf8_lossy(bytes).into_owned())),
            None => files::read_text(&self.root.join(path)),
        }
    }

    /// The files of the policy as they will be.
    pub fn policy_sources(&self) -> Result<Option<Sources>> {
        Sources::read(|path| self.read(path))
    }

    /// Plans to give a file this text. `None` removes the file.
    pub fn set(&mut self, path: &str, text: Option<String>) -> Result<()> {
        self.set_bytes(path, text.map(String::into_bytes), FileMode::Unchanged)
    }

    /// Works like [`Self::set`], and also makes the file executable.
    pub fn set_executable(&mut self, path: &str, text: String) -> Result<()> {
        self.set_bytes(path, Some(text.into_bytes()), FileMode::Executable)
    }

    /// Puts our marked block into a file of the user's. `None` takes it out, with a file that held
    /// nothing else.
    pub fn set_block(&mut self, path: &str, block: Option<String>) -> Result<()> {
        let after = match (block, self.read(path)?) {
            (Some(block), text) => Some(crate::sys::block::put(
                path,
                &text.unwrap_or_default(),
                &block,
            )?),
            (None, Some(text)) => Some(crate::sys::block::remove(path, &text)?).filter(|rest| {
                !rest.is_empty() || text.is_empty() || self.root.join(path).is_symlink()
            }),
            (None, None) => None,
        };
        self.set(path, after)
    }

    fn set_bytes(&mut self, path: &str, after: Option<Vec<u8>>, mode: FileMode) -> Result<()> {
        let file = self.root.join(path);
        let real = resolve(&Disk, &file);
        if Path::new(path).is_relative()
            && !path.starts_with(".git/")
            && !real.starts_with(&self.root)
        {
            let note = format!(
                "{path} leads out of the repository, to {}, so it was left alone.",
                real.display()
            );
            self.notes
                .extend((after != files::read_bytes(&file)?).then_some(note));
            return Ok(());
        }
        let is_vacated = self
            .edits
            .iter()
            .any(|edit| edit.moved_from.as_deref() == Some(path));
        let before = if is_vacated {
            None
        } else {
            files::read_bytes(&file)?
        };
        let makes_executable = mode == FileMode::Executable
            && after.is_some()
            && (is_vacated || !files::is_executable(&file));
        self.edits.retain(|edit| edit.path != path);
        if before != after || makes_executable {
            self.edits.push(Edit {
                path: path.to_owned(),
                before,
                after,
                makes_executable,
                moved_from: None,
            });
        }
        Ok(())
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let [before, after] = [to, from].map(|path| files::read_bytes(&self.root.join(path)));
        let before = before?;
        let after = after?;
        self.edits.push(Edit {
            path: to.into(),
            before,
            after,
            makes_executable: false,
            moved_from: Some(from.into()),
        });
        Ok(())
    }

    /// A line for each file, or for each folder that has several.
    pub fn summary(&self) -> Vec<String> {
        let group = |edit: &Edit| {
            (
                edit.verb(),
                edit.path
                    .splitn(3, '/')
                    .take(2)
                    .collect::<Vec<_>>()
                    .join("/"),
            )
        };
        let line = |run: &[Edit]| match run {
            [first, _, _, ..] => format!(
                "{}d {}/ ({} files)\n",
                first.verb(),
                group(first).1,
                run.len()
            ),
            _ => run
                .iter()
                .map(|edit| format!("{}d {}\n", edit.verb(), edit.path))
                .collect(),
        };
        self.edits
            .chunk_by(|a, b| group(a) == group(b))
            .map(line)
            .collect()
    }

    /// Asks for a copy of this file to be kept if it is edited, unless git has its content.
    pub fn keep_copy_of(&mut self, path: &str) {
        self.at_risk.push(path.to_owned());
    }

    /// Makes the edits in order. If the process stops between two of them, every file is still
    /// whole and usable.
    pub fn apply(&self) -> Result<()> {
        for edit in &self.edits {
            let file = self.root.join(&edit.path);
            let is_vacated = self
                .edits
                .iter()
                .any(|other| other.moved_from.as_ref() == Some(&edit.path));
            match (&edit.moved_from, &edit.after) {
                (Some(from), _) => {
                    let is_replaced = self.edits.iter().any(|other| other.path == *from);
                    move_file(&self.root.join(from), &file, is_replaced)
                        .map_err(|cause| Error::io("move a file to", &file, &cause))?;
                }
                (_, Some(content)) if is_vacated => files::replace_with(&file, |new| {
                    new.write_all(content)?;
                    new.set_permissions(os::with_execute(&new.metadata()?))?;
                    new.sync_all()
                })?,
                (_, Some(content)) => files::write(&file, content)?,
                (_, None) => {
                    files::remove(&file)?;
                    files::remove_empty_parents(&file, &self.root);
                }
            }
            if edit.makes_executable {
                files::make_executable(&file)?;
            }
        }
        Ok(())
    }
}

/// A file that `is_replaced` stays under its old name too, until the next edit takes that name in
/// one step.
fn move_file(from: &Path, to: &Path, is_replaced: bool) -> std::io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    if is_replaced {
        if to.symlink_metadata().is_ok() {
            fs::remove_file(to)?;
        }
        if fs::hard_link(from, to).is_ok() {
            return Ok(());
        }
    }
    fs::rename(from, to)
}
