//! Works out which of this machine's files a sandboxed command can see. The repository and the home
//! folder are hidden, and the programs and packages in them are then made readable again.

use std::path::{Path, PathBuf};

use checkrein_core::policy::Policy;
use checkrein_core::policy::pattern::Anchor;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{FileKind, FileSystem, resolve, walk_folder};
use checkrein_shell::wildcard::Case;

use crate::git::Git;
use crate::git::dependencies::LinkedDependencies;
use crate::sys::disk::Disk;
use crate::sys::{disk, files};
use crate::{client, unattended};

/// Programs and packages under the home folder that hold no credentials.
const TOOLCHAINS: &str = ".nvm/versions .volta .pyenv .rustup .cargo/bin .cargo/registry .asdf \
                          .bun/bin go/pkg/mod .local/share/fnm .local/share/mise \
                          .local/share/uv/python";

pub struct Mounts {
    pub hidden: Vec<PathBuf>,
    /// Exceptions to `hidden`.
    pub readable: Vec<PathBuf>,
    /// The folders of the command's PATH.
    pub path: Vec<PathBuf>,
    pub linked: LinkedDependencies,
}

/// Where a program on PATH is installed. For a Node.js program that is the outermost
/// `node_modules`, since it loads other packages from there.
fn installation(program: &str) -> Option<PathBuf> {
    let real = resolve(&Disk, &files::on_path(program)?);
    let packages = real
        .ancestors()
        .filter(|folder| folder.ends_with("node_modules"));
    Some(packages.last().unwrap_or(&real).to_owned())
}

/// The folder of our own programs, and then those on PATH.
fn search_path() -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(client::machine(None).binaries);
    folders.extend(std::env::split_paths(
        &std::env::var_os("PATH").unwrap_or_default(),
    ));
    folders.retain(|folder| folder.is_absolute() && folder.is_dir());
    folders
}

/// Whether a folder on PATH is made readable. One inside the project is not, since the copy already
/// has it, less its secrets.
fn is_shared_program_folder(tree: &WorkTree, folder: &Path) -> bool {
    let is_bin = folder.ends_with("bin") || folder.ends_with(".bin");
    (is_bin && !folder.starts_with(&tree.root)) || folder.join("checkrein-hook").exists()
}

/// Every work tree of the repository, the home folder, what `[never] read` names outside them, and
/// the other jobs' folders in `scratch`.
fn hidden_folders(
    tree: &WorkTree,
    policy: &Policy,
    home: Option<&Path>,
    scratch: &Path,
) -> Vec<PathBuf> {
    let mut hidden = Git::at(&tree.root).work_trees();
    hidden.extend([tree.root.clone(), tree.common_dir.clone()]);
    hidden.extend(home.map(Path::to_owned));
    for glob in policy.never.read.included_globs() {
        if glob.anchor == Anchor::FileSystem && !glob.fixed_prefix().is_empty() {
            hidden.push(Path::new("/").join(glob.fixed_prefix()));
        }
    }
    hidden.push(scratch.to_owned());
    hidden.retain(|path| path.exists());
    hidden
}

/// The `[never] read` files in the dependency folders that are linked into the sandbox, and in
/// folders of programs under the home folder.
fn secrets(policy: &Policy, linked: &LinkedDependencies, programs: &[PathBuf]) -> Vec<PathBuf> {
    // Python's list of public certificate authorities is needed for any https.
    let is_secret = |(path, kind): &(String, FileKind)| {
        *kind == FileKind::File
            && !path.ends_with("certifi/cacert.pem")
            && policy.never.read.find(path, Case::Ignored).is_some()
    };
    let lent = linked.folders.iter().flat_map(|folder| {
        walk_folder(&Disk, &linked.from.join(folder), usize::MAX, &|_| true)
            .into_iter()
            .map(move |(path, kind)| (format!("{folder}/{path}"), kind))
    });
    let beside_programs = programs.iter().flat_map(|folder| {
        Disk.entries(folder)
            .into_iter()
            .filter(is_secret)
            .map(|(name, _)| folder.join(name))
    });
    lent.filter(is_secret)
        .map(|(path, _)| linked.from.join(path))
        .chain(beside_programs)
        .collect()
}

impl Mounts {
    pub fn of(tree: &WorkTree, policy: &Policy, scratch: &Path) -> Self {
        let home = disk::home().map(|home| resolve(&Disk, &home));
        let absolute = |path: &str| match (path.strip_prefix("~/"), &home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => tree.root.join(path),
        };
        let mut hidden = hidden_folders(tree, policy, home.as_deref(), scratch);
        let path = search_path();
        let linked = if policy.run.setup.is_some() {
            LinkedDependencies::default()
        } else {
            LinkedDependencies::of(tree)
        };

        let mut programs = vec![unattended::agent_program(policy)];
        programs.extend(policy.run.sandbox.first().map(String::as_str));
        programs.extend(["node", "checkrein-hook"]);
        let mut readable: Vec<_> = programs.into_iter().filter_map(installation).collect();
        for folder in &path {
            if is_shared_program_folder(tree, folder) {
                readable.push(folder.clone());
            }
        }
        for name in TOOLCHAINS.split(' ').chain([client::HEADLESS.installation]) {
            readable.push(absolute(&format!("~/{name}")));
        }
        readable.extend(linked.folders.iter().map(|folder| linked.from.join(folder)));
        readable.extend(policy.run.read.texts().into_iter().map(absolute));
        // An exception must not uncover a whole folder that is hidden.
        readable
            .retain(|path| path.exists() && !hidden.iter().any(|secret| secret.starts_with(path)));

        let mut in_home = path.clone();
        in_home.retain(|folder| home.as_ref().is_some_and(|home| folder.starts_with(home)));
        hidden.extend(secrets(policy, &linked, &in_home));
        Self {
            hidden,
            readable,
            path,
            linked,
        }
    }
}
