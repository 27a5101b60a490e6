//! Finds where a path really is, after symlinks and relative to the work tree that holds it, and
//! matches the policy's patterns against that place.
//!
//! The answers are cached for one call, since a glob may name thousands of files.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use checkrein_shell::fs::{FileKind, Resolver, normalize, resolve};
use checkrein_shell::wildcard::Case;
use checkrein_shell::{fs, value};

use crate::docs::pages;
use crate::guard::GuardContext;
use crate::ids::RepoPath;
use crate::loss::disposable::Temp;
use crate::paths;
use crate::policy::pattern::{Anchor, Captures, Glob, Pattern};
use crate::policy::{ListEntry, Patterns};
use crate::work_tree::WorkTree;

/// What the guard needs to know of the user's machine.
#[derive(Debug, Default)]
pub struct Machine {
    pub home: Option<PathBuf>,
    /// The user's and the system's files that register a client's hooks.
    pub hook_settings: Vec<PathBuf>,
    /// Where clients keep their own files, such as an agent's memory.
    pub client_folders: Vec<PathBuf>,
    /// Clients' credentials that a variable has moved out of their usual folder.
    pub moved_credentials: Vec<PathBuf>,
    pub transcript: Option<PathBuf>,
    /// The folder of the running checkrein.
    pub binaries: Option<PathBuf>,
    /// The system's folder for temporary files, if that is not `/tmp`.
    pub temp: Option<PathBuf>,
}

/// Where a file or a folder is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    pub absolute: PathBuf,
    /// This is `None` outside the project, and empty for its root.
    pub relative: Option<RepoPath>,
    pub is_folder: bool,
}

impl Location {
    pub fn below(&self, path: &str, kind: FileKind) -> Self {
        let relative = self.relative.as_ref().map(|folder| {
            if folder.is_empty() {
                RepoPath::new(path)
            } else {
                RepoPath::new(format!("{folder}/{path}"))
            }
        });
        Self {
            absolute: self.absolute.join(path),
            relative,
            is_folder: kind == FileKind::Folder,
        }
    }

    /// The root of the work tree that holds it.
    pub fn root(&self) -> Option<&Path> {
        let depth = Path::new(self.relative.as_deref()?).components().count();
        self.absolute.ancestors().nth(depth)
    }

    pub fn shown(&self) -> String {
        match self.relative.as_deref() {
            Some("") => "the project's root".into(),
            Some(relative) => value::shown(relative),
            None => value::shown(&self.absolute.to_string_lossy()),
        }
    }
}

/// What a pattern is used for. In doubt a boundary matches and a grant does not, so both err
/// towards refusing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    /// An entry of `[never]` or `[ask]`.
    Boundary,
    /// An entry of what an agent is allowed.
    Grant,
}

/// A folder with its symlinks resolved.
#[derive(Clone)]
struct Folder {
    real: PathBuf,
    /// The root of the work tree that holds it, if that is one of the project's.
    root: Option<PathBuf>,
}

/// A protected path that is a symlink, or lies behind one.
struct ProtectedLink {
    name: String,
    real: PathBuf,
}

pub struct Locator<'a> {
    context: &'a GuardContext<'a>,
    /// The folders that are already resolved. A glob names many files in few folders.
    folders: RefCell<HashMap<OsString, Folder>>,
    pub resolver: Resolver<'a>,
    /// The links of each work tree, by its root.
    links: RefCell<HashMap<OsString, Vec<ProtectedLink>>>,
    home: OnceCell<Option<PathBuf>>,
    /// The call has already written something, so a file that is missing now may be one that the
    /// call makes.
    pub has_written: bool,
}

impl<'a> Locator<'a> {
    pub fn new(context: &'a GuardContext<'a>) -> Self {
        Self {
            context,
            folders: RefCell::default(),
            resolver: Resolver::new(context.disk),
            links: RefCell::default(),
            home: OnceCell::new(),
            has_written: false,
        }
    }

    fn folder(&self, path: &Path) -> Folder {
        let find = || {
            let real = self.resolver.resolve(path);
            let holder = self.context.tree.holder_of(self.context.disk, &real);
            let root = holder.map(|tree| tree.root);
            Folder { real, root }
        };
        let mut folders = self.folders.borrow_mut();
        folders.entry(path.into()).or_insert_with(find).clone()
    }

    /// The entry that `path` names, with its folders resolved but not a final symlink.
    pub fn entry(&self, path: &Path) -> Location {
        let path = &fs::plainly_spelt(self.context.disk, path);
        let kind = self.context.disk.kind(path);
        let (absolute, root) = match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if kind != Some(FileKind::Folder) => {
                let folder = self.folder(parent);
                (folder.real.join(name), folder.root)
            }
            _ => {
                let folder = self.folder(path);
                (folder.real, folder.root)
            }
        };
        let relative = root
            .and_then(|root| fs::below(&root, &absolute))
            .map(RepoPath::new);
        Location {
            absolute,
            relative,
            is_folder: kind == Some(FileKind::Folder),
        }
    }

    /// What `entry` leads to.
    pub fn target(&self, entry: &Location) -> Location {
        let is_link = self.context.disk.kind(&entry.absolute) == Some(FileKind::Link);
        if is_link {
            self.entry(&resolve(self.context.disk, &entry.absolute))
        } else {
            entry.clone()
        }
    }

    /// The other names of `location`, where a protected path is a symlink to it or to a folder
    /// above it.
    pub fn aliases(&self, location: &Location) -> Vec<Location> {
        let root = location.root().unwrap_or(&self.context.tree.root);
        let alias = |ProtectedLink { name, real }: &ProtectedLink| {
            let below = location.absolute.strip_prefix(real).ok()?;
            let relative = fs::slashed(&normalize(&Path::new(name).join(below)));
            Some(Location {
                absolute: root.join(&relative),
                relative: Some(RepoPath::new(relative)),
                is_folder: location.is_folder,
            })
        };
        let mut links = self.links.borrow_mut();
        let links = links
            .entry(root.into())
            .or_insert_with(|| self.protected_links(root));
        links.iter().filter_map(alias).collect()
    }

    fn protected_links(&self, root: &Path) -> Vec<ProtectedLink> {
        let mut links = Vec::new();
        for name in paths::linkable_protected(self.context.policy) {
            let spelt = root.join(name);
            let real = self.resolver.resolve(&spelt);
            if real != normalize(&spelt) {
                let name = name.to_owned();
                links.push(ProtectedLink { name, real });
            }
        }
        links
    }

    /// The user's home folder, with its symlinks resolved.
    pub fn home(&self) -> Option<&Path> {
        let GuardContext { disk, machine, .. } = self.context;
        let find = || Some(resolve(*disk, machine.home.as_ref()?));
        self.home.get_or_init(find).as_deref()
    }

    /// The folder that a pattern is relative to, for those that reach outside the project.
    pub fn outside_base(&self, glob: &Glob) -> Option<&Path> {
        match glob.anchor {
            Anchor::Home => self.home(),
            Anchor::FileSystem => Some(Path::new("/")),
            Anchor::Anywhere | Anchor::Project => None,
        }
    }

    fn matches(&self, glob: &Glob, location: &Location, role: Role) -> bool {
        let case = match role {
            Role::Boundary => Case::Ignored,
            Role::Grant => Case::Exact,
        };
        let test = |path: &str| {
            if location.is_folder {
                glob.matches_folder(path, case, &mut Captures::new())
            } else {
                glob.matches_file(path, case, &mut Captures::new())
            }
        };
        match (self.outside_base(glob), &location.relative) {
            (Some(base), _) => {
                // The pattern's own folders may be symlinks, as `/tmp` is on macOS.
                let prefix = Path::new(glob.fixed_prefix());
                let real = self.folder(&base.join(prefix)).real;
                let below_real = location.absolute.strip_prefix(real);
                let below_base = location.absolute.strip_prefix(base);
                below_real.is_ok_and(|path| test(&fs::slashed(&normalize(&prefix.join(path)))))
                    || below_base.is_ok_and(|path| test(&fs::slashed(path)))
            }
            (None, Some(relative)) => glob.anchor != Anchor::Home && test(relative),
            (None, None) if glob.anchor != Anchor::Anywhere => false,
            (None, None) => {
                glob.is_everything()
                    || (role == Role::Boundary
                        && test(fs::slashed(&location.absolute).trim_start_matches('/'))
                        && !self.is_own_scratch(&location.absolute))
            }
        }
    }

    /// Whether a file lies in a temporary folder and in no repository, and did not exist before
    /// this conversation.
    fn is_own_scratch(&self, file: &Path) -> bool {
        let GuardContext { disk, machine, .. } = self.context;
        let folders = machine
            .temp
            .iter()
            .map(PathBuf::as_path)
            .chain([Path::new("/tmp")]);
        let temp = Temp {
            folders: folders.map(|folder| resolve(*disk, folder)).collect(),
            home: self.home().map(Path::to_owned),
        };
        let began = machine
            .transcript
            .as_deref()
            .and_then(|transcript| disk.created(transcript));
        let is_new = (self.has_written && disk.kind(file).is_none())
            || began
                .zip(disk.created(file))
                .is_some_and(|(began, made)| made > began);
        is_new
            && temp.holds(file)
            && file
                .ancestors()
                .all(|folder| WorkTree::at(*disk, folder).is_none())
    }

    /// The entry of a boundary's list that covers `location`.
    pub fn bounded_by<'p>(
        &self,
        patterns: &'p Patterns,
        location: &Location,
    ) -> Option<&'p ListEntry<Pattern>> {
        patterns.last_match(|glob| self.matches(glob, location, Role::Boundary))
    }

    /// The entry of an agent's list that covers `location`.
    pub fn granted_by<'p>(
        &self,
        patterns: &'p Patterns,
        location: &Location,
    ) -> Option<&'p ListEntry<Pattern>> {
        let is_in_docs = || {
            let path = location.relative.as_deref().unwrap_or_default();
            !location.is_folder && pages::is_in_docs_set(self.context.policy, path)
        };
        patterns.last_match(|glob| {
            self.matches(glob, location, Role::Grant) || (pages::is_docs_set(glob) && is_in_docs())
        })
    }
}
