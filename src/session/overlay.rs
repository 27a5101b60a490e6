//! Builds the throwaway view of a project with bubblewrap, and lists what a command wrote in it.
//! [`super::view`] says when one is used.

use std::collections::BTreeSet;
use std::fs;
use std::fs::{File, FileTimes};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::UNIX_EPOCH;

use checkrein_core::loss::disposable::is_always_made;
use checkrein_core::text::clipped;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{FileKind, walk_folder};
use checkrein_shell::text::base_name;
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{disk, files, os};

const MASK: &str =
    "# checkrein: this file is hidden from this command. The real one is unchanged.\n";

#[derive(Serialize, Deserialize)]
pub struct Overlay {
    /// The work tree in which the command runs. What it writes there goes to a layer.
    pub root: PathBuf,
    /// The repository's other work trees, and its git directory. They get overlays too, since they
    /// may lie in the temporary folder, where a write would be real.
    others: Vec<PathBuf>,
    pub masked: Vec<PathBuf>,
}

/// A folder that takes a command's writes. It lies in the temporary folder, since it cannot be
/// inside the folder that it covers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layer(PathBuf);

impl Overlay {
    pub fn of(tree: &WorkTree, masked: Vec<PathBuf>) -> Self {
        let mut others = Git::at(&tree.root).work_trees();
        others.push(tree.common_dir.clone());
        others.retain(|folder| !folder.starts_with(&tree.root) && folder.is_dir());
        others.sort();
        others.dedup_by(|inner, outer| inner.starts_with(outer));
        Self {
            root: tree.root.clone(),
            others,
            masked,
        }
    }

    /// The bubblewrap command for this view. It covers `home` with an overlay, if that is given.
    /// Otherwise the home folder is read-only.
    fn bubblewrap(&self, layer: &Layer, home: Option<&Path>) -> Command {
        let mut command = Command::new("bwrap");
        command.args("--unshare-user --cap-drop CAP_SYS_ADMIN --die-with-parent".split(' '));
        command.args(
            "--ro-bind / / --dev-bind /dev /dev --bind /proc /proc --bind /tmp /tmp".split(' '),
        );
        let discard_writes = |command: &mut Command, folder: &Path| {
            command.arg("--overlay-src").arg(folder);
            command.arg("--tmp-overlay").arg(folder);
        };
        // The home and the temporary folder may each lie in the other, and the inner one must be
        // mounted last.
        let temp = std::env::temp_dir();
        command.arg("--bind").args([&temp, &temp]);
        if let Some(home) = home.filter(|home| *home != self.root) {
            discard_writes(&mut command, home);
            if temp.starts_with(home) {
                command.arg("--bind").args([&temp, &temp]);
            }
        }
        for folder in &self.others {
            discard_writes(&mut command, folder);
        }
        command
            .arg("--overlay-src")
            .arg(&self.root)
            .arg("--overlay")
            .args([&layer.0.join("changes"), &layer.0.join("work"), &self.root]);
        // A read-only mount would not record that the mask was read.
        for file in self.masked.iter().filter(|file| file.is_file()) {
            command.arg("--bind").args([&layer.0.join("mask"), file]);
        }
        command.arg("--");
        command
    }

    /// The start of a command that builds this view, once that has been seen to work.
    pub fn command(&self, layer: &Layer) -> Result<Command> {
        let prepare = || {
            fs::write(layer.0.join("mask"), MASK)?;
            File::open(layer.0.join("mask"))?
                .set_times(FileTimes::new().set_accessed(UNIX_EPOCH))?;
            ["changes", "work"]
                .iter()
                .try_for_each(|name| fs::create_dir_all(layer.0.join(name)))
        };
        prepare().map_err(|cause| Error::io("prepare", &layer.0, &cause))?;
        let mut problem = String::new();
        // A home folder that holds another mount can have no overlay, so the second try leaves it
        // out.
        for home in [disk::home().as_deref(), None] {
            let mut trial = self.bubblewrap(layer, home);
            match trial.arg("true").stdin(Stdio::null()).output() {
                Ok(output) if output.status.success() => return Ok(self.bubblewrap(layer, home)),
                Ok(output) => problem = clipped(&String::from_utf8_lossy(&output.stderr), 200),
                Err(cause) => problem = format!("bwrap cannot be started: {cause}"),
            }
        }
        Err(Error::new(problem))
    }
}

impl Layer {
    pub fn new() -> Result<Self> {
        Ok(Self(files::scratch_folder()?.keep()))
    }

    pub fn exists(&self) -> bool {
        self.0.is_dir()
    }

    /// Marks the layer as in use until the result is dropped, or this process is killed.
    pub fn hold(&self) -> Result<File> {
        files::lock(&self.0)
    }

    pub fn is_in_use(&self) -> bool {
        File::open(&self.0).is_ok_and(|folder| folder.try_lock().is_err())
    }

    /// The mask's access time starts at 1970, so any other time shows a read.
    pub fn has_mask_been_read(&self) -> bool {
        self.0
            .join("mask")
            .metadata()
            .and_then(|mask| mask.accessed())
            .is_ok_and(|at| at != UNIX_EPOCH)
    }

    /// Clears the layer of all but what git ignores or a tool made, and returns the other files
    /// that were written or removed.
    pub fn keep_only_builds(&self, root: &Path) -> Result<Vec<String>> {
        let [changes, old] = ["changes", "old"].map(|name| self.0.join(name));
        let is_made = |path: &str| is_always_made(base_name(path));
        let written = walk_folder(&Disk, &changes, usize::MAX, &|path| {
            path != ".git" && !is_made(path)
        });
        let spelt = |(path, kind): (String, FileKind)| {
            if kind == FileKind::Folder {
                path + "/"
            } else {
                path
            }
        };
        let written: Vec<_> = written
            .into_iter()
            .filter(|(path, _)| path != ".git")
            .map(spelt)
            .collect();
        let ignored = BTreeSet::from_iter(
            Git::at(root).ignored_among(&written.iter().map(String::as_str).collect::<Vec<_>>())?,
        );
        let (built, mut discarded): (Vec<_>, Vec<_>) = written.into_iter().partition(|path| {
            ignored.contains(path.as_str()) || path.strip_suffix('/').is_some_and(is_made)
        });

        // The folders are made anew, since one that the command removed and made again would hide
        // the real one.
        let keep = || {
            fs::rename(&changes, &old)?;
            for path in built
                .iter()
                .filter(|path| old.join(path).symlink_metadata().is_ok())
            {
                let kept = changes.join(path);
                fs::create_dir_all(kept.parent().unwrap_or(&changes))?;
                fs::rename(old.join(path), kept)?;
            }
            fs::remove_dir_all(&old)
        };
        if keep().is_err() {
            self.clear();
        }
        discarded.retain(|path| !path.ends_with('/'));
        Ok(discarded)
    }

    /// Removes the layer. The kernel leaves a folder in it that even its owner may not open, so
    /// that is made accessible first. Failures are ignored, since what stays is in the temporary
    /// folder.
    pub fn clear(&self) {
        drop(os::make_private(&self.0.join("work/work")));
        drop(fs::remove_dir_all(&self.0));
    }
}

/// Tries to build a view of this project.
pub fn try_out(tree: &WorkTree) -> Result<()> {
    let layer = Layer::new()?;
    let built = Overlay::of(tree, Vec::new()).command(&layer);
    layer.clear();
    built.map(drop)
}
