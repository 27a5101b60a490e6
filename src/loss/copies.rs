//! The store of copies: one folder for each command that discarded something. This is a stored
//! format.

use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};

use checkrein_core::authorship::timeline::Moment;
use checkrein_core::loss::{MAX_COPY_BYTES, RefKind, Stakes};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::FileSystem;
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, os};

const MANIFEST: &str = "copy.json";
pub const KEPT_DAYS: u64 = 30;
const MAX_STORE_BYTES: u64 = 2 << 30;
/// Of an agent's own work, only this many of the latest copies are kept.
const MAX_OWN_COPIES: usize = 100;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KeptCopy {
    /// Milliseconds since 1970.
    pub at: u64,
    /// What led to the copy, such as "an agent's `git reset`". It holds no argument of a command.
    pub cause: String,
    /// The tool call, so that two registrations of the hook keep one copy.
    pub call: String,
    /// It holds nothing but the work of the agent that discarded it.
    pub is_agents_own: bool,
    /// A plain `checkrein undo` goes on to an earlier one.
    pub is_passed_over: bool,
    pub files: Vec<KeptFile>,
    pub refs: Vec<KeptRef>,
    #[serde(skip)]
    pub id: u64,
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KeptFile {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    /// The name of the copied file inside the copy's folder.
    pub name: String,
    pub size: u64,
    pub stamp: Moment,
    /// Where it led, if it was a symlink.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KeptRef {
    pub repository: PathBuf,
    pub kind: RefKind,
    pub name: String,
    pub commits: Vec<String>,
    /// The name of the pack that holds them, in the folder.
    pub pack: String,
}

/// A path as text, or as the system's own bytes where it is not UTF-8.
mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Text(String),
        Bytes(OsString),
    }

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.to_str()
            .map_or_else(
                || Stored::Bytes(path.into()),
                |text| Stored::Text(text.into()),
            )
            .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Text(text) => text.into(),
            Stored::Bytes(bytes) => bytes.into(),
        })
    }
}

/// Lists the copies' numbers, oldest first.
fn ids(store: &Path) -> Vec<u64> {
    let mut ids: Vec<u64> = Disk
        .entries(store)
        .iter()
        .filter_map(|(name, _)| name.parse().ok())
        .collect();
    ids.sort_unstable();
    ids
}

/// `None` for a copy that is not there, or was never finished.
pub fn load(tree: &WorkTree, id: u64) -> Result<Option<KeptCopy>> {
    let folder = tree.copies_dir().join(id.to_string());
    Ok(files::read_json(&folder.join(MANIFEST))?.map(|copy| KeptCopy { id, folder, ..copy }))
}

/// Lists the copies, newest first. A damaged copy does not hide the others.
pub fn all(tree: &WorkTree) -> Vec<KeptCopy> {
    ids(&tree.copies_dir())
        .into_iter()
        .rev()
        .filter_map(|id| load(tree, id).ok().flatten())
        .collect()
}

impl KeptCopy {
    /// Takes the next number. Nothing counts as kept until it is saved.
    pub fn begin(tree: &WorkTree, cause: &str) -> Result<Self> {
        let store = tree.copies_dir();
        let _lock = files::lock(&store)?;
        let id = ids(&store).last().map_or(1, |last| last.saturating_add(1));
        let folder = store.join(id.to_string());
        os::make_private(&store)
            .and_then(|()| fs::create_dir(&folder))
            .map_err(|cause| Error::io("make", &folder, &cause))?;
        Ok(Self {
            at: files::now(),
            cause: cause.into(),
            id,
            folder,
            ..Self::default()
        })
    }

    fn next_name(&self) -> String {
        (self.files.len() + self.refs.len()).to_string()
    }

    /// Does nothing if there is neither a file nor a symlink at `path`.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let Some(metadata) = fs::symlink_metadata(path)
            .ok()
            .filter(|metadata| metadata.is_file() || metadata.is_symlink())
        else {
            return Ok(());
        };
        let mut kept = KeptFile {
            path: path.to_owned(),
            name: self.next_name(),
            size: 0,
            stamp: files::Stamps::of(&metadata).changed,
            link: fs::read_link(path).ok(),
        };
        if kept.link.is_none() {
            kept.size = fs::copy(path, self.folder.join(&kept.name))
                .map_err(|cause| Error::io("keep a copy of", path, &cause))?;
        }
        self.files.push(kept);
        Ok(())
    }

    /// Keeps content that is in no file of the work tree any more.
    pub fn add_content(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        let name = self.next_name();
        files::write_unsynced(&self.folder.join(&name), content)?;
        self.files.push(KeptFile {
            path: path.to_owned(),
            name,
            size: content.len() as u64,
            stamp: 0,
            link: None,
        });
        Ok(())
    }

    pub fn save(&self) -> Result<()> {
        let manifest = self.folder.join(MANIFEST);
        if self.is_agents_own {
            return files::write_json(&manifest, self);
        }
        for (name, _) in Disk.entries(&self.folder) {
            let file = self.folder.join(name);
            File::open(&file)
                .and_then(|open| open.sync_all())
                .map_err(|cause| Error::io("write", &file, &cause))?;
        }
        files::write(
            &manifest,
            &serde_json::to_vec(self)
                .map_err(|cause| Error::io("write", &manifest, &cause.into()))?,
        )
    }

    fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }

    fn remove(&self) {
        // Another hook may be clearing the same folder.
        drop(fs::remove_dir_all(&self.folder));
    }
}

/// Keeps these files before one of our own commands replaces or removes them. `None` if none of
/// them exists.
pub fn keep_files(tree: &WorkTree, cause: &str, paths: &[PathBuf]) -> Result<Option<KeptCopy>> {
    let sizes: Vec<_> = paths
        .iter()
        .filter_map(|path| fs::symlink_metadata(path).ok())
        .map(|file| file.len())
        .collect();
    if sizes.is_empty() {
        return Ok(None);
    }
    if sizes.iter().sum::<u64>() > MAX_COPY_BYTES {
        return Err(Error::new(format!(
            "{cause} would replace more than {} MiB, of which no copy can be kept",
            MAX_COPY_BYTES >> 20
        ))
        .help("move what you want to keep, and run this again"));
    }
    let mut copy = KeptCopy::begin(tree, cause)?;
    for path in paths.iter() {
        copy.add_file(path)?;
    }
    copy.save()?;
    Ok(Some(copy))
}

/// Keeps what a command is about to discard.
pub fn keep_stakes(tree: &WorkTree, cause: &str, call: &str, stakes: &Stakes) -> Result<KeptCopy> {
    let latest = ids(&tree.copies_dir())
        .last()
        .and_then(|id| load(tree, *id).ok().flatten());
    if let Some(twin) = latest.filter(|latest| !call.is_empty() && latest.call == call) {
        return Ok(twin);
    }
    let mut copy = KeptCopy {
        call: call.into(),
        is_agents_own: !stakes.is_anothers(),
        ..KeptCopy::begin(tree, cause)?
    };
    match fill(&mut copy, stakes).and_then(|()| copy.save()) {
        Ok(()) => Ok(copy),
        Err(error) => {
            copy.remove();
            Err(error)
        }
    }
}

fn fill(copy: &mut KeptCopy, stakes: &Stakes) -> Result<()> {
    for (path, file) in &stakes.files {
        copy.add_file(path)?;
        if let (Some(id), Some(folder)) = (&file.staged, path.parent()) {
            let staged = Git::at(folder)
                .contents(&[id])?
                .pop()
                .flatten()
                .unwrap_or_default();
            copy.add_content(&path.with_added_extension("staged"), &staged)?;
        }
    }
    for lost in stakes.refs.iter().filter(|lost| !lost.commits.is_empty()) {
        let git = Git::at(&lost.repository.root);
        let pack = copy.next_name();
        files::write_unsynced(
            &copy.folder.join(&pack),
            &git.pack(&lost.commits, git.commit_id("HEAD").as_deref())?,
        )?;
        copy.refs.push(KeptRef {
            repository: lost.repository.root.clone(),
            kind: lost.kind.clone(),
            name: lost.name.clone(),
            commits: lost.commits.clone(),
            pack,
        });
    }
    Ok(())
}

/// Once a call is over, lets go of the copy if the call discarded none of its files after all.
pub fn drop_if_unused(tree: &WorkTree, id: u64) -> Result<()> {
    let is_untouched = |file: &KeptFile| {
        file.stamp == 0 || files::stamps(&file.path).is_some_and(|now| now.changed == file.stamp)
    };
    if let Some(copy) = load(tree, id)?
        && copy.refs.is_empty()
        && copy.files.iter().all(is_untouched)
    {
        copy.remove();
    }
    Ok(())
}

/// Applies the limits of age and size. Agents' own work goes first, so that it cannot push a
/// person's out.
pub fn forget_old(tree: &WorkTree) {
    let mut copies = all(tree);
    copies.sort_by_key(|copy| copy.is_agents_own);
    let oldest = files::now().saturating_sub(KEPT_DAYS * 86_400_000);
    let mut bytes = 0;
    let mut own = 0;
    for copy in copies {
        bytes += copy.bytes();
        own += usize::from(copy.is_agents_own);
        if copy.at < oldest || bytes > MAX_STORE_BYTES || own > MAX_OWN_COPIES {
            copy.remove();
        }
    }
}
