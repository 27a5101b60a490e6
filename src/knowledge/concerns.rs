//! Which lessons and anti-patterns concern a file. The hook reads a list made earlier, and no notes.

use super::Kind;
use crate::{error::Result, files, pipeline::rights::is_named, policy::Policy, project::WorkTree};
use std::path::PathBuf;

pub struct Concern {
    pub note: String,
    pub kind: String,
    pub gist: String,
}

fn file(tree: &WorkTree) -> PathBuf {
    tree.state_dir().join("concerns.tsv")
}

/// To be called whenever notes may have changed.
pub fn refresh(tree: &WorkTree, policy: &Policy) -> Result<String> {
    let mut list = String::new();
    for note in super::load(&tree.root, policy).iter().filter(|note| {
        matches!(note.kind, Kind::AntiPattern | Kind::Memory | Kind::Note) && !note.is_superseded()
    }) {
        let patterns = note
            .concerned()
            .into_iter()
            .filter(|pattern| !pattern.contains(char::is_control) && !pattern.starts_with('!'));
        list.extend(patterns.map(|pattern| {
            format!(
                "{}\t{}\t{}\t{}\n",
                pattern.trim_start_matches("./"),
                crate::text::printable(&note.path),
                note.kind,
                note.gist()
            )
        }));
    }
    if files::peek(&file(tree)).as_ref() != Some(&list) {
        files::write(&file(tree), list.as_bytes())?;
    }
    Ok(list)
}

/// Those that name the file most closely come first.
pub fn of(tree: &WorkTree, policy: &Policy, path: &str) -> Result<Vec<Concern>> {
    let list = files::peek(&file(tree)).map_or_else(|| refresh(tree, policy), Ok)?;
    let concern = |line: &str| {
        let (pattern, rest) = line.split_once('\t')?;
        let fixed = pattern.split(['*', '?', '{', '<']).next()?.trim_matches('/');
        (path.contains(fixed) && is_named(&[pattern.to_owned()], path)).then_some(())?;
        let mut fields = rest.split('\t').map(str::to_owned);
        Some((fixed.len(), Concern { note: fields.next()?, kind: fields.next()?, gist: fields.next()? }))
    };
    let mut found: Vec<_> = list.lines().filter_map(concern).collect();
    found.sort_by_key(|(closeness, _)| std::cmp::Reverse(*closeness));
    Ok(found.into_iter().map(|(_, concern)| concern).collect())
}
