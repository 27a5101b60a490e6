//! Finds the files and variables that hold secrets, and the values in them.
//!
//! Finding every such file takes git, which is too slow for each call. So [`list`] stores them, and
//! a tool call adds only what is quick to check: the root, its own folder, and the files that it
//! names.

pub mod list;

use std::path::{Path, PathBuf};

use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Policy;
use checkrein_core::policy::pattern::Anchor;
use checkrein_core::secrets::files::{MAX_SETTINGS_BYTES, Source};
use checkrein_core::secrets::finder::Finder;
use checkrein_core::secrets::values::{Rarity, SecretValue};
use checkrein_core::secrets::{SecretFiles, home, values};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{FileKind, FileSystem, walk_folder};
use checkrein_shell::{Tracking, fs};

use crate::client;
use crate::sys::disk::Disk;
use crate::sys::{disk, files};

const EXAMPLES: [&str; 3] = [".env.example", ".env.sample", ".env.template"];
const MAX_FILES: usize = 500;

/// The file at `place`, or the files below it if it is a folder.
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

/// The files that `[never] read` may cover: those in or among `nearby`, those directly in a root,
/// and those below the fixed start of a pattern.
fn candidates(
    tree: &WorkTree,
    policy: &Policy,
    home: Option<&Path>,
    nearby: &[PathBuf],
) -> Vec<PathBuf> {
    if policy.never.read.is_empty() {
        return Vec::new();
    }
    let mut places: Vec<_> = nearby.iter().map(PathBuf::as_path).collect();
    places.extend([&tree.root, tree.main_root()]);
    places.sort();
    places.dedup();
    let mut found = Vec::new();
    for place in places {
        let entries = Disk.entries(place).into_iter();
        let own = entries.filter(|(_, kind)| *kind != FileKind::Folder);
        found.extend(own.map(|(name, _)| place.join(name)));
        found.push(place.to_owned());
    }
    for glob in policy.never.read.included_globs() {
        let base = match glob.anchor {
            Anchor::Anywhere | Anchor::Project => Some(tree.root.as_path()),
            Anchor::Home => home,
            Anchor::FileSystem => Some(Path::new("/")),
        };
        if let Some(base) = base
            && !glob.fixed_prefix().is_empty()
        {
            found.extend(files_at(&base.join(glob.fixed_prefix())));
        }
    }
    found
}

/// The secrets that a work tree's agents could come upon.
pub struct Secrets<'a> {
    tree: &'a WorkTree,
    policy: &'a Policy,
    home: Option<PathBuf>,
    pub files: SecretFiles,
}

impl<'a> Secrets<'a> {
    /// `nearby` are files and folders that a call names. A folder's own files are checked, and none
    /// further down.
    pub fn of(tree: &'a WorkTree, policy: &'a Policy, nearby: &[PathBuf]) -> Self {
        let mut secrets = Self {
            tree,
            policy,
            home: disk::home(),
            files: list::read(tree),
        };
        let home = secrets.home.as_deref();
        let mut found = candidates(tree, policy, home, nearby);
        found.retain(|file| secrets.is_in_policy(file) && file.is_file());
        if let Some(home) = home {
            let in_home = home::files(policy.clients)
                .map(|name| home.join(name))
                .filter(|file| file.exists())
                .chain(files_at(&home.join(home::SSH_FOLDER)));
            found.extend(in_home.filter(|file| secrets.is_users_credential(file)));
        }
        found.extend(
            client::moved_credentials()
                .into_iter()
                .filter(|file| file.is_file()),
        );
        for file in found {
            secrets.files.entry(file).or_default();
        }
        for file in nearby {
            if !secrets.files.contains_key(file) {
                secrets.files.extend(list::of_named_file(tree, file));
            }
        }
        secrets
    }

    fn is_in_policy(&self, file: &Path) -> bool {
        let root = if file.starts_with(&self.tree.root) {
            &self.tree.root
        } else {
            self.tree.main_root()
        };
        self.policy.is_secret_file(root, self.home.as_deref(), file)
    }

    fn is_users_credential(&self, file: &Path) -> bool {
        let from_home = self.home.as_deref().and_then(|home| fs::below(home, file));
        from_home.is_some_and(|path| home::is_credential(self.policy.clients, &path))
            || client::moved_credentials()
                .iter()
                .any(|moved| moved == file)
    }

    fn source(&self, file: &Path, tracking: Option<Tracking>) -> Option<Source> {
        if self.is_in_policy(file)
            || self.is_users_credential(file)
            || file.starts_with(self.tree.copies_dir())
        {
            Some(Source::SecretFile)
        } else {
            Source::of_unlisted(&file.to_string_lossy(), tracking?)
        }
    }

    fn keeping(mut self, is_kept: impl Fn(Source, Option<Tracking>) -> bool) -> Self {
        let mut files = std::mem::take(&mut self.files);
        files.retain(|file, tracking| {
            self.source(file, *tracking)
                .is_some_and(|source| is_kept(source, *tracking))
        });
        Self { files, ..self }
    }

    /// Leaves out the files that only their content makes secret.
    pub fn in_secret_files(self) -> Self {
        self.keeping(|source, _| source == Source::SecretFile)
    }

    /// Leaves out the files that may be meant for a commit. Their content alone is too little
    /// evidence for a refusal.
    pub fn in_private_files(self) -> Self {
        self.keeping(|source, tracking| !may_be_for_a_commit(source, tracking))
    }

    /// The files whose values are not masked, since they cannot be read as text or there are too
    /// many.
    pub fn unmasked(&self) -> Vec<RepoPath> {
        let present = self.files.keys().filter(|file| file.is_file());
        let (read, unread): (Vec<_>, Vec<_>) = present.partition(|file| text_of(file).is_some());
        let unmasked = unread.into_iter().chain(read.into_iter().skip(MAX_FILES));
        let own = unmasked.filter(|file| !file.starts_with(self.tree.copies_dir()));
        own.filter_map(|file| self.tree.relative(file)).collect()
    }

    /// A finder for the values in these files and in this process's variables.
    pub fn finder(&self) -> Finder {
        self.finder_with(|_| true)
    }

    /// A finder for checking a commit. From a file that may itself be meant for the commit, it
    /// takes only the values that are surely secret.
    pub fn finder_for_commits(&self) -> Finder {
        self.finder_with(SecretValue::is_surely_one)
    }

    /// From a file that may be meant for a commit, only the values that pass `counts_in_any_file`
    /// are taken.
    fn finder_with(&self, counts_in_any_file: fn(&SecretValue) -> bool) -> Finder {
        let mut found = Vec::new();
        for (name, text) in std::env::vars_os() {
            found.extend(values::in_variable(
                &name.to_string_lossy(),
                &text.to_string_lossy(),
            ));
        }
        let texts = self.files.iter().filter_map(|(file, tracking)| {
            Some((
                file,
                *tracking,
                self.source(file, *tracking)?,
                text_of(file)?,
            ))
        });
        for (file, tracking, source, text) in texts.take(MAX_FILES) {
            let mut own = values_in_text(file, &text, source);
            if may_be_for_a_commit(source, tracking) {
                own.retain(counts_in_any_file);
            }
            // A value that is also in the example file is a placeholder, and no secret. A random
            // one is the exception, since it was probably copied into the example.
            for example in EXAMPLES.map(|example| file.with_file_name(example)) {
                if let Some(text) = text_of(&example)
                    && example != *file
                {
                    own.retain(|value| {
                        value.rarity == Rarity::Random || !text.contains(&value.text)
                    });
                }
            }
            found.extend(own);
        }
        Finder::new(found)
    }
}

fn may_be_for_a_commit(source: Source, tracking: Option<Tracking>) -> bool {
    matches!(source, Source::Settings | Source::Unlikely) && tracking != Some(Tracking::Ignored)
}

/// `None` for a file that is too large, unreadable, or no text.
fn text_of(file: &Path) -> Option<String> {
    files::read_small_text(file, MAX_SETTINGS_BYTES as u64)
}

fn values_in_text(file: &Path, text: &str, source: Source) -> Vec<SecretValue> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    values::in_file(&name, text, source)
}

pub fn values_in(file: &Path, source: Source) -> Vec<SecretValue> {
    values_in_text(file, &text_of(file).unwrap_or_default(), source)
}

/// A text as it may be committed or published.
pub fn scrubbed(tree: &WorkTree, policy: &Policy, text: &str) -> String {
    Secrets::of(tree, policy, &[]).finder().scrubbed(text)
}

pub fn unmasked_notice(files: &[RepoPath]) -> String {
    format!(
        "what these secret files hold is not masked, since they are no text, too large or too \
         many: {}",
        checkrein_core::text::some_of(files, 5)
    )
}
