//! The terms in which code about one program reports its effects, and asks about its surroundings.
//!
//! A path here is as the program's arguments spell it, so it may be relative or partly computed.

use crate::effect::{Effect, Evasion, Reach};
use crate::fs::{FileKind, normalize};
use crate::input::Dialect;
use crate::programs::{self, Call};
use crate::text::listed;
use crate::value::{self, BELOW};
use crate::walk::is_usually_exported;

impl Call<'_, '_> {
    pub(super) fn read(&mut self, mut path: &str) {
        // A path that `find` or the like merely came across does not usually count as read. These
        // programs print the whole file, so for them it does.
        const PRINTERS: &str =
            "cat tac head tail nl base64 base32 od xxd hexdump strings less more bat";
        if path == "-" {
            return;
        }
        if listed(PRINTERS, self.invocation.name()) {
            path = path.trim_end_matches(value::INCIDENTAL);
        }
        self.walker.read(path, Reach::Content, &self.state);
    }

    pub(super) fn write(&mut self, path: &str) {
        if path != "-" {
            self.walker.write(path, Reach::Content, &self.state);
        }
    }

    pub(super) fn overwrite(&mut self, path: &str) {
        if path != "-" {
            self.walker.overwrite(path, &self.state);
        }
    }

    pub(super) fn edit(&mut self, path: &str) {
        self.read(path);
        self.write_within(path);
    }

    /// A write of this file, or of some files in this folder.
    pub(super) fn write_within(&mut self, path: &str) {
        if self.is_folder(path) {
            self.write_below(path)
        } else {
            self.write(path)
        }
    }

    /// A write of files in `folder` that the program chooses.
    pub(super) fn write_below(&mut self, folder: &str) {
        self.write(&format!("{folder}/{BELOW}"));
    }

    /// The entry leaves its place, which counts as a write. Its content need not be lost.
    pub(super) fn remove(&mut self, path: &str) {
        self.walker.write(path, Reach::Whole, &self.state);
    }

    /// The entry is removed, and its content is lost.
    pub(super) fn delete(&mut self, path: &str) {
        self.remove(path);
        self.discard(path);
    }

    /// The content is lost. This notes no write.
    pub(super) fn discard(&mut self, path: &str) {
        self.walker.discard(path, &self.state);
    }

    pub(super) fn is_folder(&self, path: &str) -> bool {
        self.walker.is_folder(path, &self.state)
    }

    /// What is at `path` on the disk, before the command has changed anything.
    pub(super) fn kind_on_disk(&self, path: &str) -> Option<FileKind> {
        self.walker
            .surroundings
            .disk
            .kind(&self.state.cwd.join(path))
    }

    pub(super) fn exists(&self, path: &str) -> bool {
        self.kind_on_disk(path).is_some()
    }

    pub(super) fn text_on_disk(&self, path: &str) -> Option<String> {
        self.walker
            .surroundings
            .disk
            .text(&self.state.cwd.join(path))
    }

    pub(super) fn unknown(&mut self, what: impl Into<String>) {
        self.walker.unknown(what);
    }

    pub(super) fn evades(&mut self, evasion: Evasion) {
        self.walker.emit(Effect::Evades(evasion));
    }

    pub(super) fn change_directory(&mut self, folder: &str) {
        if value::has_known_folder(folder) {
            self.state.cwd = self.state.cwd.join(folder).into();
            self.state.cwd_unknown &= !folder.starts_with('/');
        } else {
            self.state.cwd_unknown = true;
        }
    }

    pub(super) fn start(&mut self, words: &[String]) {
        programs::start(self.walker, words, &self.state);
    }

    /// Runs `inner` as a launcher would, so that the programs which it starts need no grant of
    /// their own.
    pub(super) fn launch(&mut self, inner: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.walker.launched, true);
        inner(self);
        self.walker.launched = outer;
    }

    pub(super) fn shell(&mut self, source: &str, arguments: &[String]) {
        self.walker
            .child_shell(source, arguments, Dialect::Bash, &self.state);
    }

    /// Walks text that is probably shell code, such as a pager's command. Bad syntax there is an
    /// unknown effect, and not an error.
    pub(super) fn probable_shell(&mut self, source: &str) {
        let output = std::mem::take(&mut self.walker.output);
        self.walker.probable_shell(source, &self.state);
        self.walker.output = output;
    }

    /// The value of a variable that the command set and the program inherits.
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        let variable = self
            .state
            .variables
            .get(name)
            .filter(|variable| variable.exported || is_usually_exported(name))?;
        variable.values.first().map(AsRef::as_ref)
    }

    /// The root of the repository that holds the current folder.
    pub(super) fn top_level(&self) -> Option<String> {
        let disk = self.walker.surroundings.disk;
        let cwd = normalize(&self.state.cwd);
        if self.state.cwd_unknown {
            return None;
        }
        let top = cwd
            .ancestors()
            .find(|folder| disk.kind(&folder.join(".git")).is_some())?;
        Some(top.to_string_lossy().into_owned())
    }
}
