//! Lends a checkout's installed dependencies to a copy of it.

use crate::{
    disk::{Disk, Kind, RealDisk},
    git::Git,
    os,
    text::{base_name, listed},
};
use std::path::Path;

/// A build's own output is not among them.
pub fn folders(root: &Path) -> Vec<String> {
    let mut folders = Git::at(root).ignored_folders().unwrap_or_default();
    folders.retain(|folder| listed("node_modules .venv venv", base_name(folder)));
    folders
}

/// Package by package, so that tools can keep their caches, and a workspace's own links lead into the copy.
fn link_each(from: &Path, to: &Path) -> std::io::Result<()> {
    std::fs::create_dir(to)?;
    for (name, kind) in
        RealDisk.entries(from).iter().filter(|(name, _)| name != ".cache" && !name.starts_with(".vite"))
    {
        let (own, copy) = (from.join(name), to.join(name));
        match kind {
            Kind::Link => os::link(&std::fs::read_link(own)?, &copy)?,
            Kind::Folder if name.starts_with('@') => link_each(&own, &copy)?,
            _ => os::link(&own, &copy)?,
        }
    }
    Ok(())
}

pub fn lend(root: &Path, folders: &[String], copy: &Path) {
    // The copy may lack the package that a folder belongs to.
    folders.iter().for_each(|folder| drop(link_each(&root.join(folder), &copy.join(folder))));
}
