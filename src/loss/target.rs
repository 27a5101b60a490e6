//! Turns a path that a command removes or overwrites into a test for the files that it would take.
//!
//! Part of the path may be computed as the command runs, as in `rm "build/$name.txt"`. That part
//! becomes a wildcard.

use std::path::{Path, PathBuf};

use checkrein_shell::fs::{normalize, resolve};
use checkrein_shell::{Discard, glob, value};

use crate::sys::disk::Disk;

/// The files below `path`, or only those that match `pattern`.
pub struct LossTarget {
    pub path: PathBuf,
    pub pattern: Option<String>,
}

impl LossTarget {
    /// Everything at or below `path`.
    pub fn whole(path: PathBuf) -> Self {
        Self {
            path,
            pattern: None,
        }
    }

    /// `None` if the discard names no path, or overwrites something that is no file.
    pub fn of(discard: &Discard) -> Option<Self> {
        let path = match discard {
            Discard::Overwrite(path) => Some(resolve(&Disk, path)).filter(|file| file.is_file())?,
            Discard::Removal(path) if !value::is_literal(&path.to_string_lossy()) => {
                return Some(Self::computed(path));
            }
            // `rm link` takes only the link, but `rm -r link/` takes what it leads to.
            Discard::Removal(path) if path.is_symlink() => {
                resolve(&Disk, path.parent()?).join(path.file_name()?)
            }
            Discard::Removal(path) => resolve(&Disk, path),
            Discard::Git(..) => return None,
        };
        Some(Self::whole(path))
    }

    /// What is known of a computed path: the folder that it starts with, and a pattern for the
    /// rest.
    fn computed(path: &Path) -> Self {
        let path = normalize(path);
        let is_known = |folder: &&Path| value::is_literal(&folder.to_string_lossy());
        let folder = path.ancestors().find(is_known).unwrap_or(&path);
        let rest = glob::escape(&path.strip_prefix(folder).unwrap_or(&path).to_string_lossy());
        // A computed folder may be the one that the command is in.
        let pattern = rest
            .replace([value::ANYTHING, value::SOME_NAME, value::BELOW], "*")
            .replace("*/", "*");
        Self {
            path: resolve(&Disk, folder),
            pattern: Some(pattern),
        }
    }

    pub fn takes(&self, file: &Path) -> bool {
        let Ok(below) = file.strip_prefix(&self.path) else {
            return false;
        };
        self.pattern.as_ref().is_none_or(|pattern| {
            below.ancestors().any(|path| {
                !path.as_os_str().is_empty() && glob::matches(pattern, &path.to_string_lossy())
            })
        })
    }

    /// Whether ignored files may be among the targets. A path that is wholly computed, as in `rm
    /// "$file"`, is assumed to name none, since otherwise every such command would need a question.
    pub fn may_take_ignored(&self) -> bool {
        self.pattern
            .as_ref()
            .is_none_or(|pattern| !pattern.trim_matches('*').is_empty())
    }
}
