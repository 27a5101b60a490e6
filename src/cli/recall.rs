//! `checkrein recall`: finds the notes that bear on some words or files.

use std::path::PathBuf;

use checkrein_core::ids::RepoPath;
use checkrein_core::knowledge::recall::{Hit, rank};
use checkrein_core::note_kind::NoteKind;
use checkrein_core::text;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs;
use checkrein_shell::text::printable;
use serde_json::json;

use crate::cli::{Exit, Format, here, print_as, project_here, warn};
use crate::knowledge;
use crate::knowledge::confirmations::Confirmations;
use crate::sys::error::{Error, Result};
use crate::sys::files;

#[derive(clap::Args)]
pub struct Args {
    /// What the work is about
    #[arg(required_unless_present = "paths")]
    words: Vec<String>,
    /// The files or folders that it touches
    #[arg(long, num_args = 1.., value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How many notes to show
    #[arg(long, short = 'n', default_value_t = 8)]
    limit: usize,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// As paths from the root, though they need not exist.
pub fn from_root(tree: &WorkTree, paths: &[PathBuf]) -> Result<Vec<RepoPath>> {
    let here = here()?;
    let relative = |path: &PathBuf| {
        tree.relative(&fs::normalize(&here.join(path)))
            .ok_or_else(|| Error::new(format!("{} is outside the project", path.display())))
    };
    paths.iter().map(relative).collect()
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project_here()?;
    let (notes, unread) = knowledge::load_with_docs(&tree.root, &policy);
    for path in unread {
        let warning = format!(
            "warning: {} is larger than 1 MiB or is no text, and is not searched\n  help: split \
             it, or save it as UTF-8\n",
            printable(&path)
        );
        warn(&warning)?;
    }
    let source = |path: RepoPath| {
        let text = if policy.is_secret(&path) {
            None
        } else {
            files::read_lossy(&tree.root.join(&path))
        };
        checkrein_core::knowledge::recall::SourceFile {
            text: text.unwrap_or_default(),
            path,
        }
    };
    let sources: Vec<_> = from_root(&tree, &args.paths)?
        .into_iter()
        .map(source)
        .collect();
    let hits = rank(&notes, &args.words.join(" "), &sources, args.limit);
    let confirmations = if hits.iter().any(|hit| hit.note.kind == NoteKind::Memory) {
        Confirmations::read(&tree, &policy)
    } else {
        Confirmations::default()
    };
    let is_unconfirmed =
        |hit: &Hit| hit.note.kind == NoteKind::Memory && confirmations.proof(hit.note).is_none();
    let object = |hit: &Hit| {
        json!({
            "path": hit.note.path,
            "kind": hit.note.kind,
            "title": hit.note.title,
            "excerpt": hit.excerpt,
            "score": (hit.score * 1000.0).round() / 1000.0,
            "date": hit.note.date,
            "superseded": hit.note.is_superseded(),
            "superseded_by": hit.superseded_by,
            "unconfirmed": is_unconfirmed(hit),
        })
    };
    let lines = |hit: &Hit| {
        let mark = match hit.superseded_by {
            Some(newer) => format!(", SUPERSEDED by {}", printable(newer)),
            None if hit.note.is_superseded() => ", SUPERSEDED".into(),
            None if is_unconfirmed(hit) => ", unconfirmed".into(),
            None => ["rejected", "proposed"]
                .iter()
                .find(|word| hit.note.status.to_lowercase().starts_with(**word))
                .map(|word| format!(", {word}"))
                .unwrap_or_default(),
        };
        let title = if hit.note.kind == NoteKind::Memory {
            String::new()
        } else {
            format!("  {}\n", hit.note.title)
        };
        format!(
            "{} ({}{mark})\n{title}  {}\n",
            printable(&hit.note.path),
            hit.note.kind,
            hit.excerpt
        )
    };
    print_as(
        args.format,
        &hits.iter().map(object).collect::<Vec<_>>(),
        || match hits.as_slice() {
            [] => format!("Nothing found in {}.\n", text::count(notes.len(), "note")),
            _ => hits.iter().map(lines).collect(),
        },
    )
    .map(|()| Exit::Clean)
}
