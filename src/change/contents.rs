//! What the files of a change hold, before and after it. One run of git reads them for all the
//! rules.

use std::collections::BTreeMap;

use checkrein_core::change::{Edit, FileChange, Side};
use checkrein_core::rules::leftovers;
use checkrein_core::snapshot::Version;
use checkrein_core::text::extension;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::listed;

use crate::git::Git;
use crate::pages::project_files::text_of;
use crate::snapshot::content;
use crate::sys::error::Result;
use crate::sys::files;

/// No rule finds anything in these, and they can be very large.
const NOT_TEXT: &str = "png jpg jpeg gif webp ico pdf zip gz tgz xz zst jar whl mp3 mp4 mov webm \
                        woff woff2 ttf otf wasm so dylib dll exe bin onnx safetensors parquet";

pub struct Contents<'a> {
    pub tree: &'a WorkTree,
    blobs: BTreeMap<String, Vec<u8>>,
}

/// Whether the rules read a file at all.
pub fn is_read(path: &str) -> bool {
    !listed(NOT_TEXT, extension(path)) && !leftovers::is_in_dependencies(path)
}

/// The content of each side that is one of git's blobs, by its id.
pub fn blobs_of<'s>(
    git: &Git,
    sides: impl Iterator<Item = &'s Side>,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut ids = Vec::new();
    for side in sides {
        if let Side::Blob(id) = side {
            ids.push(id.as_str());
        }
    }
    ids.sort_unstable();
    ids.dedup();
    let found = ids.iter().zip(git.contents(&ids)?);
    Ok(found
        .filter_map(|(id, content)| Some(((*id).to_owned(), content?)))
        .collect())
}

impl<'a> Contents<'a> {
    pub fn of<'f>(tree: &'a WorkTree, files: impl Iterator<Item = &'f FileChange>) -> Result<Self> {
        let sides = files.flat_map(|file| [&file.before, &file.after]);
        let blobs = blobs_of(&Git::at(&tree.root), sides)?;
        Ok(Self { tree, blobs })
    }

    /// Passes one side's content to `make`, or gives `None` where there is no file. A submodule, a
    /// symlink on the disk and a blob that was not read count as empty.
    pub fn with_bytes<T>(
        &self,
        path: &str,
        side: &Side,
        make: impl FnOnce(&[u8]) -> T,
    ) -> Option<T> {
        Some(match side {
            Side::Absent => return None,
            Side::Blob(id) => make(self.blobs.get(id).map_or(&[], Vec::as_slice)),
            Side::Kept(Version::File { id, .. }) => {
                make(&content::get(self.tree, id).unwrap_or_default())
            }
            Side::Kept(_) => make(&[]),
            Side::OnDisk => {
                let file = self.tree.root.join(path);
                if file.symlink_metadata().ok()?.is_file() {
                    make(&files::read_bytes(&file).ok().flatten().unwrap_or_default())
                } else {
                    make(&[])
                }
            }
        })
    }

    /// A side's whole text, however long. It is empty where there is no file.
    pub fn text(&self, path: &str, side: &Side) -> String {
        self.with_bytes(path, side, files::decoded)
            .unwrap_or_default()
    }

    /// These files' texts before and after. One that `is_wanted` rejects counts as empty wherever
    /// it exists.
    pub fn edits(&self, files: &[&FileChange], is_wanted: impl Fn(&str) -> bool) -> Vec<Edit> {
        let text = |path: &str, side: &Side| match side {
            _ if is_wanted(path) => self.with_bytes(path, side, text_of),
            Side::Absent => None,
            Side::OnDisk => self
                .tree
                .root
                .join(path)
                .symlink_metadata()
                .ok()
                .map(|_| String::new()),
            Side::Blob(_) | Side::Kept(_) => Some(String::new()),
        };
        let edit = |file: &&FileChange| Edit {
            path: file.path.clone(),
            before: text(&file.path, &file.before),
            after: text(&file.path, &file.after),
        };
        files.iter().map(edit).collect()
    }
}
