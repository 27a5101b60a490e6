use std::path::Path;

use checkrein_core::loss::RefKind;
use checkrein_core::text::{some_of, timestamp};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;
use serde_json::json;

use crate::cli::ticket::refuse;
use crate::cli::{Exit, Format, agrees, for_people_only, print, print_as};
use crate::git::Git;
use crate::loss::copies::{KEPT_DAYS, KeptCopy, KeptRef};
use crate::loss::{copies, undo};
use crate::sys::error::{Error, Result};

/// The most files that are listed before the question.
const MAX_SHOWN: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// The copy's number, from `--list`. By default the latest
    id: Option<u64>,
    /// List the copies, and change nothing
    #[arg(long, conflicts_with_all = ["id", "yes"])]
    list: bool,
    /// Bring it back without asking
    #[arg(long, short)]
    yes: bool,
    #[arg(long, value_enum, default_value_t, requires = "list")]
    format: Format,
}

fn file_name(tree: &WorkTree, path: &Path) -> String {
    tree.relative(path)
        .unwrap_or_else(|| path.to_string_lossy().into_owned())
}

fn ref_name(kept: &KeptRef) -> String {
    match kept.kind {
        RefKind::Stash => format!("the stash \"{}\"", kept.name),
        RefKind::Branch => format!("the branch {}", kept.name),
        RefKind::RemoteBranch => format!("the remote's branch {}", kept.name),
        RefKind::Reflog => "commits from the reflog".into(),
    }
}

fn names(tree: &WorkTree, copy: &KeptCopy) -> Vec<String> {
    copy.refs
        .iter()
        .map(ref_name)
        .chain(copy.files.iter().map(|file| file_name(tree, &file.path)))
        .collect()
}

fn list(tree: &WorkTree, format: Format) -> Result<()> {
    let all = copies::all(tree);
    let entry = |copy: &KeptCopy| json!({"id": copy.id, "time": timestamp(copy.at), "cause": copy.cause, "holds": names(tree, copy)});
    let line = |copy: &KeptCopy| {
        format!(
            "{:>4}  {}  {}: {}\n",
            copy.id,
            timestamp(copy.at),
            printable(&copy.cause),
            some_of(&names(tree, copy), 5)
        )
    };
    print_as(format, &all.iter().map(entry).collect::<Vec<_>>(), || {
        if all.is_empty() {
            "There are no copies.\n".into()
        } else {
            all.iter().map(line).collect()
        }
    })
}

fn is_all_back(copy: &KeptCopy) -> bool {
    copy.missing_files().is_empty() && copy.missing_refs().is_empty()
}

fn show(tree: &WorkTree, copy: &KeptCopy) -> Result<()> {
    let mut lines: Vec<_> = copy.missing_refs().into_iter().map(ref_name).collect();
    for file in copy.missing_files() {
        let replaces = if file.path.symlink_metadata().is_ok() {
            " (in place of the present file, which is kept too)"
        } else {
            ""
        };
        lines.push(format!("{}{replaces}", file_name(tree, &file.path)));
    }
    let mut text = format!(
        "Copy {}, kept at {} before {}:\n",
        copy.id,
        timestamp(copy.at),
        printable(&copy.cause)
    );
    for line in lines.iter().take(MAX_SHOWN) {
        text.push_str(&format!("  {}\n", printable(line)));
    }
    if lines.len() > MAX_SHOWN {
        text.push_str(&format!("  and {} more\n", lines.len() - MAX_SHOWN));
    }
    print(&text)
}

pub fn run(args: &Args) -> Result<Exit> {
    let tree = Git::current_work_tree()?;
    // This keeps a copy of a policy that git has just replaced, and a broken one must not stop us.
    drop(super::policy_of(&tree));
    if args.list {
        return list(&tree, args.format).map(|()| Exit::Clean);
    }
    for_people_only(&tree, "undo")?;
    let found = match args.id {
        Some(id) => Some(copies::load(&tree, id)?.ok_or_else(|| {
            Error::new(format!("there is no copy {id}")).help(format!(
                "`checkrein undo --list` lists those of the last {KEPT_DAYS} days"
            ))
        })?),
        None => copies::all(&tree)
            .into_iter()
            .find(|copy| !copy.is_passed_over && !is_all_back(copy)),
    };
    let Some(mut copy) = found.filter(|copy| !is_all_back(copy)) else {
        return print(
            "There is nothing to bring back. `checkrein undo --list` lists the copies.\n",
        )
        .map(|()| Exit::Clean);
    };
    show(&tree, &copy)?;
    match if args.yes {
        Some(true)
    } else {
        agrees("Bring this back?")?
    } {
        Some(true) => {}
        Some(false) => return print("Nothing was changed.\n").map(|()| Exit::Clean),
        None => {
            let help = format!("run `checkrein undo {} --yes` to bring it back", copy.id);
            return refuse(
                "there is no terminal to ask at, so nothing was changed",
                &help,
            );
        }
    }
    let undone = undo::bring_back(&tree, &mut copy)?;
    let mut text = String::from("Brought back.\n");
    for note in &undone.notes {
        text.push_str(&format!("{}\n", printable(note)));
    }
    if let Some(id) = undone.replaced {
        text.push_str(&format!("What it replaced is copy {id}.\n"));
    }
    print(&text).map(|()| Exit::Clean)
}
