//! What of this machine a sandboxed command can see.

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
    pub path: Vec<PathBuf>,
    pub linked: LinkedDependencies,
}

/// A program with the packages that it loads.
fn installation(program: &Path) -> Option<PathBuf> {
    let real = resolve(&Disk, program);
    Some(
        real.ancestors()
            .filter(|folder| folder.ends_with("node_modules"))
            .last()
            .unwrap_or(&real)
            .to_owned(),
    )
    .filter(|path| path.exists())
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
        let absolute = |path: &str| {
            path.strip_prefix("~/")
                .zip(home.as_ref())
                .map_or_else(|| tree.root.join(path), |(rest, home)| home.join(rest))
        };
        let outside = policy
            .never
            .read
            .included_globs()
            .filter(|glob| glob.anchor == Anchor::FileSystem && !glob.fixed_prefix().is_empty())
            .map(|glob| Path::new("/").join(glob.fixed_prefix()));
        let repository = Git::at(&tree.root)
            .work_trees()
            .into_iter()
            .chain([tree.root.clone(), tree.common_dir.clone()]);
        let hidden: Vec<_> = repository
            .chain(home.clone())
            .chain(outside)
            .chain([scratch.to_owned()])
            .filter(|path| path.exists())
            .collect();
        let own = client::machine(None).binaries;
        let path: Vec<_> = own
            .into_iter()
            .chain(std::env::split_paths(
                &std::env::var_os("PATH").unwrap_or_default(),
            ))
            .filter(|folder| folder.is_absolute() && folder.is_dir())
            .collect();
        let linked = if policy.run.setup.is_some() {
            LinkedDependencies::default()
        } else {
            LinkedDependencies::of(tree)
        };
        let programs = unattended::agent_command(policy)
            .split(' ')
            .take(1)
            .chain(policy.run.sandbox.first().map(String::as_str))
            .chain(["node", "checkrein-hook"]);
        let readable = (programs.filter_map(|name| installation(&files::on_path(name)?)))
            // The project's own folders are in the work tree already, less their secrets.
            .chain(
                path.iter()
                    .filter(|folder| {
                        folder.ends_with("bin")
                            || folder.ends_with(".bin")
                            || folder.join("checkrein-hook").exists()
                    })
                    .filter(|folder| {
                        !folder.starts_with(&tree.root) || folder.join("checkrein-hook").exists()
                    })
                    .cloned(),
            )
            .chain(
                TOOLCHAINS
                    .split(' ')
                    .chain([client::HEADLESS.installation])
                    .map(|name| absolute(&format!("~/{name}"))),
            )
            .chain(linked.folders.iter().map(|folder| linked.from.join(folder)))
            .chain(policy.run.read.texts().into_iter().map(absolute));
        let readable = readable
            .filter(|path| path.exists() && !hidden.iter().any(|secret| secret.starts_with(path)))
            .collect();

        let in_home: Vec<_> = path
            .iter()
            .filter(|folder| home.as_ref().is_some_and(|home| folder.starts_with(home)))
            .cloned()
            .collect();
        Self {
            hidden: [hidden, secrets(policy, &linked, &in_home)].concat(),
            readable,
            path,
            linked,
        }
    }
}
