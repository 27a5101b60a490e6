//! Keeps the index of the living pages in the private state. Only pages whose blob has changed are
//! read again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use checkrein_core::docs::index::{Index, Listed};
use checkrein_core::docs::pages;
use checkrein_core::policy::Policy;
use checkrein_core::work_tree::WorkTree;

use crate::assets::stamp;
use crate::pages::project_files::ProjectFiles;
use crate::sys::error::Result;
use crate::sys::files;

/// A search reads up to this many pages that the index lacks. With more, it rewrites the index
/// first.
const MAX_UNINDEXED: usize = 10;

fn file(tree: &WorkTree) -> PathBuf {
    tree.state_dir().join("pages.txt")
}

/// The index as it was last written.
pub fn stored(tree: &WorkTree) -> String {
    std::fs::read_to_string(file(tree)).unwrap_or_default()
}

pub fn living<'a>(project: &'a ProjectFiles, policy: &Policy) -> Vec<Listed<'a>> {
    let paths = project
        .paths
        .iter()
        .filter(|path| pages::is_living(policy, path) && !path.contains(char::is_control));
    paths
        .filter_map(|path| {
            Some(Listed {
                path,
                version: project.version(path)?,
            })
        })
        .collect()
}

/// Reads these pages. Those that checkrein ships are about checkrein, so they count as empty.
pub fn texts<'p>(project: &ProjectFiles, paths: &[&'p str]) -> Result<BTreeMap<&'p str, String>> {
    let mut texts = project.texts(paths)?;
    for text in texts
        .values_mut()
        .filter(|text| stamp::untouched(text).is_some())
    {
        text.clear();
    }
    Ok(texts)
}

fn lacking<'a>(index: &Index, pages: &[Listed<'a>]) -> Vec<&'a str> {
    pages
        .iter()
        .filter(|page| !index.has(page))
        .map(|page| page.path)
        .collect()
}

fn rewrite(project: &ProjectFiles, index: &Index, pages: &[Listed]) -> Result<String> {
    let text = index.updated(pages, &texts(project, &lacking(index, pages))?);
    // In a sandbox or in CI the git directory may be read-only. The index is then built again the
    // next time.
    drop(files::write_unsynced(&file(project.tree), text.as_bytes()));
    Ok(text)
}

/// Brings the stored index up to date.
pub fn refresh(project: &ProjectFiles, policy: &Policy) -> Result<()> {
    let (text, pages) = (stored(project.tree), living(project, policy));
    let index = Index::read(&text);
    if index.len() != pages.len() || !lacking(&index, &pages).is_empty() {
        rewrite(project, &index, &pages)?;
    }
    Ok(())
}

/// The living pages that may mention any of these keys.
pub fn pages_with<'a>(
    project: &'a ProjectFiles,
    policy: &Policy,
    keys: &BTreeSet<String>,
) -> Result<Vec<&'a str>> {
    let (mut text, mut pages) = (stored(project.tree), living(project, policy));
    if lacking(&Index::read(&text), &pages).len() > MAX_UNINDEXED {
        text = rewrite(project, &Index::read(&text), &pages)?;
    }
    let index = Index::read(&text);
    let holders: BTreeSet<_> = keys
        .iter()
        .flat_map(|key| index.lookup(key))
        .map(|entry| entry.page)
        .collect();
    pages.retain(|page| holders.contains(page.path) || !index.has(page));
    Ok(pages.iter().map(|page| page.path).collect())
}
