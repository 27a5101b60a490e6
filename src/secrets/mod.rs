//! The secret files that exist, and the values in them.
//!
//! Finding every one takes git, so that is done as each turn starts. A tool call adds what it can
//! see at no cost: the root, its own folder, and the files that it names.

use std::path::{Path, PathBuf};

use checkrein_core::loss::disposable::is_made_folder;
use checkrein_core::policy::Policy;
use checkrein_core::policy::pattern::Anchor;
use checkrein_core::secrets::values::Masker;
use checkrein_core::secrets::{SecretFiles, home, values};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{FileKind, FileSystem, walk_folder};
use checkrein_shell::text::base_name;
use checkrein_shell::{Tracking, fs};

use crate::git::Git;
use crate::git::changes::GitStatus;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{disk, files, store};

const LIST_FILE: &str = "secret-files.json";
/// A larger file is data, and no list of credentials.
const MAX_FILE_BYTES: u64 = 256 << 10;
const EXAMPLES: [&str; 3] = [".env.example", ".env.sample", ".env.template"];
const MAX_FILES: usize = 500;
/// The most entries that are looked at in one ignored folder.
const MAX_IGNORED_ENTRIES: usize = 5_000;

fn secrets_below(tree: &WorkTree, policy: &Policy, folder: &str) -> Vec<String> {
    let enter = |path: &str| base_name(path) != ".git" && !is_made_folder(base_name(path), true);
    let held = walk_folder(&Disk, &tree.root.join(folder), MAX_IGNORED_ENTRIES, &enter);
    let files = held
        .into_iter()
        .filter(|(_, kind)| *kind != FileKind::Folder)
        .map(|(path, _)| format!("{folder}/{path}"));
    files.filter(|path| policy.is_secret(path)).collect()
}

/// `status` must list the ignored files. Tracked ones change rarely, so they are listed only if
/// `is_first`.
pub fn survey(tree: &WorkTree, policy: &Policy, status: &GitStatus, is_first: bool) -> Result<()> {
    if policy.never.read.is_empty() {
        return Ok(());
    }
    let mut found = Vec::new();
    if is_first {
        found.extend(
            Git::at(&tree.root)
                .tracked_files()?
                .into_iter()
                .map(|path| (path, Tracking::Tracked)),
        );
    }
    found.extend(
        status
            .untracked
            .iter()
            .map(|path| (path.clone(), Tracking::Untracked)),
    );
    for path in &status.ignored {
        match path.strip_suffix('/') {
            Some(folder) if is_made_folder(base_name(folder), true) => {}
            Some(folder) => found.extend(
                secrets_below(tree, policy, folder)
                    .into_iter()
                    .map(|path| (path, Tracking::Ignored)),
            ),
            None => found.push((path.clone(), Tracking::Ignored)),
        }
    }
    found.retain(|(path, _)| policy.is_secret(path));
    if files::read_json::<SecretFiles>(&tree.state_dir().join(LIST_FILE)).is_err() {
        files::remove(&tree.state_dir().join(LIST_FILE))?;
    }
    store::update(&tree.state_dir(), LIST_FILE, |known: &mut SecretFiles| {
        let is_still_secret = |file: &Path| {
            file.starts_with(tree.copies_dir())
                || tree
                    .relative(file)
                    .is_some_and(|path| policy.is_secret(&path))
        };
        known.retain(|file, _| file.exists() && is_still_secret(file));
        known.extend(
            found
                .into_iter()
                .map(|(path, tracking)| (tree.root.join(path), Some(tracking))),
        );
        Ok(())
    })
}

/// Adds files that a call has made, and copies that we keep, so that later calls know of them.
pub fn add(tree: &WorkTree, secret_files: Vec<PathBuf>) -> Result<()> {
    if secret_files.is_empty() {
        return Ok(());
    }
    store::update(&tree.state_dir(), LIST_FILE, |known: &mut SecretFiles| {
        for file in secret_files {
            known.entry(file).or_default();
        }
        Ok(())
    })
}

fn files_at(place: &Path) -> Vec<PathBuf> {
    match Disk.kind(place) {
        None => Vec::new(),
        Some(FileKind::Folder) => {
            let held = walk_folder(&Disk, place, MAX_FILES, &|_| true).into_iter();
            held.filter(|(_, kind)| *kind != FileKind::Folder)
                .map(|(path, _)| place.join(path))
                .collect()
        }
        Some(_) => vec![place.to_owned()],
    }
}

/// `nearby` are files and folders that a call names. A folder's own files are looked at, and none
/// further down.
pub fn files(tree: &WorkTree, policy: &Policy, nearby: &[PathBuf]) -> SecretFiles {
    // With a damaged list, the nearby files still count.
    let mut known: SecretFiles = files::read_json(&tree.state_dir().join(LIST_FILE))
        .ok()
        .flatten()
        .unwrap_or_default();
    let home = disk::home();
    let mut candidates = Vec::new();
    if !policy.never.read.is_empty() {
        for place in nearby
            .iter()
            .filter(|place| **place != tree.root)
            .chain([&tree.root])
        {
            candidates.extend(
                Disk.entries(place)
                    .into_iter()
                    .filter(|(_, kind)| *kind != FileKind::Folder)
                    .map(|(name, _)| place.join(name)),
            );
            candidates.push(place.clone());
        }
    }
    for glob in policy
        .never
        .read
        .included_globs()
        .filter(|glob| !glob.fixed_prefix().is_empty())
    {
        let base = match glob.anchor {
            Anchor::Anywhere | Anchor::Project => Some(tree.root.as_path()),
            Anchor::Home => home.as_deref(),
            Anchor::FileSystem => Some(Path::new("/")),
        };
        candidates.extend(
            base.into_iter()
                .flat_map(|base| files_at(&base.join(glob.fixed_prefix()))),
        );
    }
    candidates
        .retain(|file| policy.is_secret_file(&tree.root, home.as_deref(), file) && file.is_file());
    if let Some(home) = &home {
        let in_home = home::files(policy.clients)
            .map(|name| home.join(name))
            .filter(|file| file.exists())
            .chain(files_at(&home.join(home::SSH_FOLDER)));
        candidates.extend(in_home.filter(|file| {
            fs::below(home, file).is_some_and(|path| home::is_credential(policy.clients, &path))
        }));
    }
    for file in candidates {
        known.entry(file).or_default();
    }
    known
}

/// The secret files whose values are not masked, since they are too large or too many.
pub fn unmasked(tree: &WorkTree, policy: &Policy) -> Vec<PathBuf> {
    let (small, large): (Vec<_>, Vec<_>) = files(tree, policy, &[])
        .into_keys()
        .filter(|file| file.is_file())
        .partition(|file| is_small(file));
    large
        .into_iter()
        .chain(small.into_iter().skip(MAX_FILES))
        .collect()
}

fn is_small(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|file| file.len() <= MAX_FILE_BYTES)
}

/// Builds a masker for the values in these files and in this process's variables.
pub fn masker(secret_files: &SecretFiles) -> Masker {
    let mut found = Vec::new();
    for (name, text) in std::env::vars_os() {
        found.extend(values::in_variable(
            &name.to_string_lossy(),
            &text.to_string_lossy(),
        ));
    }
    for file in secret_files
        .keys()
        .filter(|file| is_small(file))
        .take(MAX_FILES)
    {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let mut own = values::in_file(&name, &files::read_lossy(file).unwrap_or_default());
        // A file that was copied from its example still holds the placeholders.
        for example in EXAMPLES.map(|example| file.with_file_name(example)) {
            if let Some(text) =
                files::read_lossy(&example).filter(|_| !secret_files.contains_key(&example))
            {
                own.retain(|value| !value.is_in(&text));
            }
        }
        found.extend(own);
    }
    Masker::new(found)
}
