//! Stores the copies. A *copy* is a numbered list of versions that `checkrein undo` can put back,
//! and their content is in the content store.
//!
//! Copies outlive an upgrade, so each list names its format, and the older format is still read.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use checkrein_core::ids::{CommitId, ContentId};
use checkrein_core::loss::{AtRisk, MAX_COPY_BYTES, RefKind};
use checkrein_core::snapshot::Version;
use checkrein_core::time::Timestamp;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::Resolver;
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::loss::version1;
use crate::snapshot::content;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, os, store, time};

pub const MANIFEST: &str = "copy.json";
const FORMAT: u32 = 2;
/// Holds the last number that was given out, so that none is used twice.
const COUNTER: &str = "last-copy";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KeptCopy {
    pub format: u32,
    pub at: Timestamp,
    /// What led to the copy, such as "an agent's `git reset`". It holds no argument of a command.
    pub cause: String,
    /// The tool call, so that two registrations of the hook keep one copy.
    pub call: String,
    /// It holds nothing but the work of the agent that discarded it.
    pub is_agents_own: bool,
    /// A plain `checkrein undo` skips this copy, and goes on to an earlier one.
    pub is_passed_over: bool,
    /// The files were only edited, moved, stashed or committed, and the copy has not been brought
    /// back.
    pub is_edit: bool,
    pub files: Vec<KeptFile>,
    pub refs: Vec<KeptRef>,
    #[serde(skip)]
    pub id: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KeptFile {
    #[serde(serialize_with = "as_text", deserialize_with = "from_text")]
    pub path: PathBuf,
    pub version: Version,
}

fn as_text<S: serde::Serializer>(
    path: &Path,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    os::path_to_text(path).serialize(serializer)
}

fn from_text<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<PathBuf, D::Error> {
    Ok(os::text_to_path(&String::deserialize(deserializer)?))
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KeptRef {
    pub repository: PathBuf,
    pub kind: RefKind,
    pub name: String,
    pub commits: Vec<CommitId>,
    /// A git pack that holds those commits.
    pub pack: ContentId,
}

pub fn folder(tree: &WorkTree, id: u64) -> PathBuf {
    tree.copies_dir().join(id.to_string())
}

/// Lists the copies' numbers, oldest first.
pub fn ids(tree: &WorkTree) -> Vec<u64> {
    let names = files::names_in(&tree.copies_dir()).unwrap_or_default();
    let mut ids: Vec<u64> = names.iter().filter_map(|name| name.parse().ok()).collect();
    ids.sort_unstable();
    ids
}

/// `None` for a copy that is not there, or was never finished.
pub fn load(tree: &WorkTree, id: u64) -> Result<Option<KeptCopy>> {
    let Some(text) = files::read_bytes(&folder(tree, id).join(MANIFEST))? else {
        return Ok(None);
    };
    let damaged = |why: &dyn std::fmt::Display| {
        Error::new(format!("copy {id} is damaged: {why}")).help(format!(
            "what is left of it is in {}",
            folder(tree, id).display()
        ))
    };
    let value: serde_json::Value =
        serde_json::from_slice(&text).map_err(|cause| damaged(&cause))?;
    match value.get("format").and_then(serde_json::Value::as_u64) {
        None => version1::migrate(tree, id, value).map(Some),
        Some(format) if format == u64::from(FORMAT) => Ok(Some(KeptCopy {
            id,
            ..serde_json::from_value(value).map_err(|cause| damaged(&cause))?
        })),
        Some(_) => Err(
            Error::new(format!("copy {id} was made by a newer checkrein"))
                .help("upgrade checkrein"),
        ),
    }
}

/// Lists the copies, newest first, and why any others cannot be read.
pub fn all(tree: &WorkTree) -> (Vec<KeptCopy>, Vec<Error>) {
    let (mut copies, mut errors) = (Vec::new(), Vec::new());
    for id in ids(tree).into_iter().rev() {
        match load(tree, id) {
            Ok(copy) => copies.extend(copy),
            Err(error) => errors.push(error),
        }
    }
    (copies, errors)
}

fn last_id(tree: &WorkTree) -> u64 {
    let counted =
        files::read_lossy(&tree.copies_dir().join(COUNTER)).and_then(|text| text.parse().ok());
    counted.or_else(|| ids(tree).pop()).unwrap_or(0)
}

impl KeptCopy {
    /// Takes the next number. Nothing counts as kept until it is saved.
    pub fn begin(tree: &WorkTree, cause: &str) -> Result<Self> {
        content::make_home(tree)?;
        let _lock = files::lock(&tree.copies_dir())?;
        let id = (last_id(tree).saturating_add(1)..)
            .find(|id| !folder(tree, *id).exists())
            .unwrap_or_default();
        files::write_unsynced(&tree.copies_dir().join(COUNTER), id.to_string().as_bytes())?;
        Ok(Self {
            id,
            at: time::now(),
            ..Self::blank(cause)
        })
    }

    pub fn blank(cause: &str) -> Self {
        Self {
            format: FORMAT,
            cause: cause.into(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, path: PathBuf, version: Version) {
        self.files.push(KeptFile { path, version });
    }

    /// Adds what each path holds now, which may be nothing.
    pub fn add_files<'a>(
        &mut self,
        tree: &WorkTree,
        paths: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let resolver = Resolver::new(&Disk);
        for path in paths {
            let version = content::keep(tree, path)?;
            if matches!(version, Version::Unkept(_)) {
                let message = format!(
                    "no copy can be kept of {}, which is unreadable or larger than {} MiB",
                    path.display(),
                    MAX_COPY_BYTES >> 20
                );
                return Err(Error::new(message).help("move it aside, and run this again"));
            }
            let place = path
                .parent()
                .zip(path.file_name())
                .map(|(folder, name)| resolver.resolve(folder).join(name));
            self.add(place.unwrap_or(path.clone()), version);
        }
        Ok(())
    }

    /// Adds content that is in no file of the work tree any more.
    pub fn add_content(&mut self, tree: &WorkTree, path: &Path, content: &[u8]) -> Result<()> {
        let version = Version::File {
            id: content::put(tree, content)?,
            size: content.len() as u64,
            mode: 0o644,
        };
        self.add(path.to_owned(), version);
        Ok(())
    }

    pub fn content_ids(&self) -> impl Iterator<Item = &ContentId> {
        let of_files = self.files.iter().filter_map(|file| match &file.version {
            Version::File { id, .. } => Some(id),
            _ => None,
        });
        of_files.chain(self.refs.iter().map(|kept| &kept.pack))
    }

    /// Saves the copy. It waits for the disk only if a person's work was discarded, so that an
    /// ordinary edit stays quick.
    pub fn save(&self, tree: &WorkTree) -> Result<()> {
        if self.is_agents_own || self.is_passed_over {
            return files::write_json(&folder(tree, self.id).join(MANIFEST), self);
        }
        self.save_for_good(tree)
    }

    /// Saves the copy and waits for the disk, so that it survives a power cut.
    pub fn save_for_good(&self, tree: &WorkTree) -> Result<()> {
        /// Each file costs a trip to the disk, and a hook must end in time. The system writes the
        /// rest out soon anyway.
        const MAX_SYNCED: usize = 200;
        for file in self
            .content_ids()
            .take(MAX_SYNCED)
            .map(|id| content::file(tree, id))
        {
            // Content that is missing is reported when it is needed.
            if let Ok(open) = File::open(&file) {
                open.sync_all()
                    .map_err(|cause| Error::io("write", &file, &cause))?;
            }
        }
        self.save_list(tree)
    }

    fn save_list(&self, tree: &WorkTree) -> Result<()> {
        files::write(
            &folder(tree, self.id).join(MANIFEST),
            store::json_line(self)?.as_bytes(),
        )
    }

    /// Notes that the copy is back, so that a plain `checkrein undo` goes on to an earlier one.
    pub fn mark_brought_back(mut self, tree: &WorkTree) -> Result<()> {
        self.is_passed_over = true;
        self.is_edit = false;
        self.save_list(tree)
    }
}

pub fn remove(tree: &WorkTree, id: u64) {
    // Another hook may be clearing the same folder.
    drop(fs::remove_dir_all(folder(tree, id)));
}

/// Keeps these files before one of our own commands replaces or removes them. `None` if none of
/// them exists.
pub fn keep_files(tree: &WorkTree, cause: &str, paths: &[PathBuf]) -> Result<Option<KeptCopy>> {
    let existing: Vec<_> = paths
        .iter()
        .filter(|path| path.symlink_metadata().is_ok_and(|entry| !entry.is_dir()))
        .collect();
    if existing.is_empty() {
        return Ok(None);
    }
    let mut copy = KeptCopy::begin(tree, cause)?;
    copy.add_files(tree, existing)?;
    copy.save(tree)?;
    Ok(Some(copy))
}

/// Keeps what a command's text says that it will discard. Unlike a snapshot, that includes stashes,
/// branches, and folders outside the work tree.
pub fn keep_at_risk(
    tree: &WorkTree,
    cause: &str,
    call: &str,
    at_risk: &AtRisk,
) -> Result<KeptCopy> {
    let latest = load(tree, last_id(tree)).ok().flatten();
    // With both the plugin and `init`, two hooks get this call, and the other may have made the
    // copy.
    if let Some(latest) = latest
        && !call.is_empty()
        && latest.call == call
    {
        return Ok(latest);
    }
    let mut copy = KeptCopy {
        call: call.into(),
        is_agents_own: !at_risk.is_anothers(),
        ..KeptCopy::begin(tree, cause)?
    };
    copy.add_files(tree, at_risk.files.keys())?;
    for lost in at_risk.refs.iter().filter(|lost| !lost.commits.is_empty()) {
        let git = Git::at(&lost.repository.root);
        let pack = git.pack(&lost.commits, git.commit_id("HEAD").as_ref())?;
        copy.refs.push(KeptRef {
            repository: lost.repository.root.clone(),
            kind: lost.kind.clone(),
            name: lost.name.clone(),
            commits: lost.commits.clone(),
            pack: content::put(tree, &pack)?,
        });
    }
    copy.save(tree)?;
    Ok(copy)
}

/// Removes a copy once its call is over, if the call discarded none of its files after all.
pub fn drop_if_unused(tree: &WorkTree, id: u64) -> Result<()> {
    if let Some(copy) = load(tree, id)?
        && copy.refs.is_empty()
        && copy.files.iter().all(KeptFile::is_in_place)
    {
        remove(tree, id);
    }
    Ok(())
}

impl KeptFile {
    /// Whether the path holds this version now.
    pub fn is_in_place(&self) -> bool {
        match (&self.version, self.path.symlink_metadata()) {
            (version, Err(_)) => *version == Version::Absent,
            (Version::File { size, .. }, Ok(now)) if now.len() != *size => false,
            (version, Ok(_)) => content::version_at(&self.path) == *version,
        }
    }
}
