//! Turns a path as a command spells it into effects on files. This takes account of the folders,
//! links and moves that earlier parts of the command made.

use std::path::{Path, PathBuf};

use crate::danger::{Discard, Harm, HarmKind};
use crate::effect::{Effect, Reach};
use crate::fs::normalize;
use crate::text::listed;
use crate::value;
use crate::value::{INCIDENTAL, STAND_IN};
use crate::walk::Walker;
use crate::walk::state::State;

/// A symlink that the command makes.
pub struct Link {
    path: PathBuf,
    target: PathBuf,
}

/// A file or folder that the command moves.
pub struct Move {
    from: PathBuf,
    to: PathBuf,
}

/// Whether `path` is a device that holds no data, so that reading or writing it does not matter.
fn is_device(path: &str) -> bool {
    listed(
        "/dev/null /dev/zero /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/random /dev/urandom",
        path,
    ) || path
        .strip_prefix("/dev/fd/")
        .is_some_and(|number| number.parse::<u32>().is_ok())
}

fn is_disk(path: &str) -> bool {
    let kinds = [
        "sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "md", "dm-", "mapper/",
    ];
    path.strip_prefix("/dev/")
        .is_some_and(|name| kinds.iter().any(|kind| name.starts_with(kind)))
}

impl Walker<'_> {
    /// Where `path` may be. After a `cd` to an unknown place there are two guesses: the last known
    /// folder, and the project's root.
    pub fn places(&self, path: &str, state: &State) -> Vec<PathBuf> {
        let path = path.replace([INCIDENTAL, STAND_IN], "");
        // `/proc/self` would mean the hook's own process here, so it is rewritten to what it means
        // for the command.
        let path = path
            .strip_prefix("/proc/self/cwd/")
            .or_else(|| path.strip_prefix("/proc/self/root"))
            .unwrap_or(&path);
        let mut places = vec![state.cwd.join(path)];
        if state.cwd_unknown && !path.starts_with('/') {
            places.push(self.surroundings.root.join(path));
        }
        for place in &mut places {
            for link in self.new_links.iter().rev() {
                if let Ok(below) = normalize(place).strip_prefix(&link.path) {
                    *place = link.target.components().chain(below.components()).collect();
                }
            }
        }
        places
    }

    /// The likeliest of [`Self::places`].
    pub(super) fn place(&self, path: &str, state: &State) -> PathBuf {
        self.places(path, state)
            .into_iter()
            .next()
            .unwrap_or_default()
    }

    pub fn read(&mut self, path: &str, reach: Reach, state: &State) {
        if path.is_empty() || path.contains(INCIDENTAL) || is_device(path) {
            return;
        }
        if !value::has_known_folder(path) || (state.cwd_unknown && !path.starts_with('/')) {
            self.emit(Effect::UnknownRead);
        }
        // What is known of the name may be enough: `"$dir"/.env` is a `.env` wherever it is.
        if !path
            .chars()
            .all(|c| c == value::ANYTHING || c == value::SOME_NAME)
        {
            for place in self.places(path, state) {
                self.emit(Effect::Read(place, reach));
            }
        }
    }

    pub fn write(&mut self, path: &str, reach: Reach, state: &State) {
        if path.is_empty() || is_device(path) {
            return;
        }
        let has_known_folder = value::has_known_folder(path);
        let has_known_start = !state.cwd_unknown || path.starts_with('/');
        if !has_known_folder {
            self.unknown_write("write to a file whose name is computed");
        } else if !has_known_start {
            self.unknown_write("write after `cd` to a folder that is computed");
        }
        let mut places = self.places(path, state);
        // A computed folder may well be the project's root.
        if let Some((folder, rest)) = path.split_once('/')
            && !value::has_known_folder(folder)
            && folder.chars().count() == 1
            && !rest.is_empty()
        {
            places.push(self.surroundings.root.join(rest));
        }
        for place in places {
            if reach == Reach::NewFolder {
                self.new_folders
                    .extend(normalize(&place).ancestors().map(Path::to_owned));
                if self.surroundings.disk.is_folder(&place) {
                    continue;
                }
            }
            self.emit(if has_known_folder && has_known_start {
                Effect::Write(place, reach)
            } else {
                Effect::PerhapsWrite(place, reach)
            });
        }
    }

    /// A write that replaces all that the file holds.
    pub fn overwrite(&mut self, path: &str, state: &State) {
        self.write(path, Reach::Content, state);
        if path.is_empty() || is_device(path) || !value::is_literal(path) {
            return;
        }
        if is_disk(path) {
            return self.emit(Effect::Harms(Harm {
                kind: HarmKind::Data,
                what: "overwrite a disk",
            }));
        }
        for place in self.places(path, state) {
            if self.surroundings.disk.kind(&place).is_some() {
                self.emit(Effect::Discards(Discard::Overwrite(place)));
            }
        }
    }

    /// Notes that what lies at `path` is thrown away. The caller notes the write separately.
    pub fn discard(&mut self, path: &str, state: &State) {
        if path.is_empty() || path.contains(STAND_IN) {
            return;
        }
        self.spend(self.moves.len() / 8);
        for place in self.places(path, state) {
            let normal = normalize(&place);
            let mut places = vec![place];
            for moved in &self.moves {
                if moved.to.starts_with(&normal) {
                    places.push(moved.from.clone());
                }
            }
            for place in places {
                if !value::is_literal(&place.to_string_lossy())
                    || self.surroundings.disk.kind(&place).is_some()
                {
                    self.emit(Effect::Discards(Discard::Removal(place)));
                }
            }
        }
    }

    /// Remembers a move, so that a later removal of the target is seen to take the source.
    pub fn moved(&mut self, source: &str, target: &str, state: &State) {
        let from = state.cwd.join(source);
        let to = normalize(&state.cwd.join(target));
        self.moves.push(Move { from, to });
    }

    pub fn is_folder(&self, path: &str, state: &State) -> bool {
        let place = self.place(path, state);
        self.new_folders.contains(&normalize(&place)) || self.surroundings.disk.is_folder(&place)
    }

    /// Remembers a symlink, so that a later write through it is seen for what it is.
    pub fn link(&mut self, link: &str, target: &str, state: &State) {
        let link = normalize(&state.cwd.join(link));
        let target = link.parent().unwrap_or(&link).join(target);
        self.spend(self.new_links.len() * 8);
        self.new_links.push(Link { path: link, target });
    }
}
