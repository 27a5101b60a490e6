//! Which lessons and anti-patterns concern a file. The hook reads a list made earlier, and no
//! notes.

use std::path::PathBuf;

use checkrein_core::ids::RepoPath;
use checkrein_core::note_kind::NoteKind;
use checkrein_core::policy::Policy;
use checkrein_core::text::clipped;
use checkrein_core::ticket::permissions::is_named;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::knowledge;
use crate::knowledge::promote;
use crate::sys::error::Result;
use crate::sys::files;

pub struct Concern {
    pub note: RepoPath,
    pub kind: String,
    pub gist: String,
}

fn file(tree: &WorkTree) -> PathBuf {
    tree.state_dir().join("concerns.tsv")
}

/// To be called whenever notes may have changed.
pub fn refresh(tree: &WorkTree, policy: &Policy) -> Result<String> {
    let mut list = String::new();
    for note in knowledge::load(&tree.root, policy)
        .iter()
        .filter(|note| !note.is_superseded())
    {
        let lessons = match note.kind {
            NoteKind::AntiPattern | NoteKind::Memory | NoteKind::Note => {
                vec![(note.gist(), note.concerned())]
            }
            NoteKind::Doc => promote::lessons_in(&note.body),
            _ => Vec::new(),
        };
        for (gist, mut patterns) in lessons {
            patterns.retain(|pattern| !pattern.contains(char::is_control));
            let exceptions: String = patterns
                .iter()
                .filter_map(|pattern| Some(format!("\t{}", pattern.strip_prefix('!')?)))
                .collect();
            let rest = format!(
                "{}\t{}\t{}{exceptions}",
                printable(&note.path),
                note.kind,
                clipped(&gist, 220)
            );
            list.extend(
                patterns
                    .iter()
                    .filter(|pattern| !pattern.starts_with('!'))
                    .map(|pattern| format!("{}\t{rest}\n", pattern.trim_start_matches("./"))),
            );
        }
    }
    if files::read_lossy(&file(tree)).as_ref() != Some(&list) {
        files::write(&file(tree), list.as_bytes())?;
    }
    Ok(list)
}

/// What people have reviewed comes before memory, and then those that name the file most closely.
pub fn of(tree: &WorkTree, policy: &Policy, path: &str) -> Result<Vec<Concern>> {
    let list = files::read_lossy(&file(tree)).map_or_else(|| refresh(tree, policy), Ok)?;
    let concern = |line: &str| {
        let (pattern, rest) = line.split_once('\t')?;
        let fixed = pattern
            .split(['*', '?', '{', '<'])
            .next()?
            .trim_matches('/');
        (path.contains(fixed) && is_named(&[pattern.to_owned()], path)).then_some(())?;
        let mut fields = rest.split('\t').map(str::to_owned);
        let concern = Concern {
            note: RepoPath::new(fields.next()?),
            kind: fields.next()?,
            gist: fields.next()?,
        };
        (!is_named(&fields.collect::<Vec<_>>(), path)).then_some((fixed.len(), concern))
    };
    let mut found: Vec<_> = list.lines().filter_map(concern).collect();
    found.sort_by_key(|(closeness, concern)| {
        (concern.kind == "memory", std::cmp::Reverse(*closeness))
    });
    Ok(found.into_iter().map(|(_, concern)| concern).collect())
}
