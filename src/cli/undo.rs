//! `checkrein undo`: brings back what a command discarded.

use checkrein_core::loss::RefKind;
use checkrein_core::snapshot::Version;
use checkrein_core::text::some_of;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;
use serde_json::json;

use crate::cli::ticket::refuse;
use crate::cli::undo_turn;
use crate::cli::{Exit, Format, agrees, for_people_only, print, print_as, warn};
use crate::git::Git;
use crate::loss::copies::{KeptCopy, KeptRef};
use crate::loss::look::{self, Occasion};
use crate::loss::prune::KEPT_DAYS;
use crate::loss::undo::Missing;
use crate::loss::{copies, undo};
use crate::sys::error::{Error, ErrorKind, Result};

/// The most files that are listed before the question.
const MAX_SHOWN: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// The number of the copy or the turn, from `--list`. By default the latest
    id: Option<u64>,
    /// Take back all that an agent's turn did to the work tree
    #[arg(long)]
    turn: bool,
    /// List the copies or the turns, and change nothing
    #[arg(long, conflicts_with_all = ["id", "yes"])]
    list: bool,
    /// Bring it back without asking
    #[arg(long, short)]
    yes: bool,
    #[arg(long, value_enum, default_value_t, requires = "list")]
    format: Format,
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
        .chain(
            copy.files
                .iter()
                .map(|file| tree.path_of(&file.path).into()),
        )
        .collect()
}

/// Says which copies are damaged, and gives the others.
fn readable_copies(tree: &WorkTree) -> Result<Vec<KeptCopy>> {
    let (all, damaged) = copies::all(tree);
    for error in damaged {
        warn(&format!("warning: {error}\n"))?;
    }
    Ok(all)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Given,
    ToBeAsked,
}

/// `None` if the person agrees. `command` is what does it with no question.
pub fn ask(consent: Consent, question: &str, command: &str) -> Result<Option<Exit>> {
    if consent == Consent::Given {
        return Ok(None);
    }
    match agrees(question)? {
        Some(true) => Ok(None),
        Some(false) => print("Nothing was changed.\n").map(|()| Some(Exit::Clean)),
        None => refuse(
            "there is no terminal to ask at, so nothing was changed",
            &format!("run `{command}` to go ahead"),
        )
        .map(Some),
    }
}

fn list(tree: &WorkTree, format: Format) -> Result<()> {
    let all = readable_copies(tree)?;
    let entry = |copy: &KeptCopy| {
        json!({
            "id": copy.id,
            "time": copy.at.to_string(),
            "cause": copy.cause,
            "holds": names(tree, copy),
        })
    };
    let line = |copy: &KeptCopy| {
        let note = match (copy.is_edit, copy.is_agents_own) {
            (true, _) => " (edited)",
            (false, true) => " (the agent's own)",
            (false, false) => "",
        };
        format!(
            "{:>4}  {}  {}: {}{note}\n",
            copy.id,
            copy.at,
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

fn show(tree: &WorkTree, copy: &KeptCopy, missing: &Missing) -> Result<()> {
    let total = missing.refs.len() + missing.files.len();
    let mut lines: Vec<_> = missing.refs.iter().map(|kept| ref_name(kept)).collect();
    for file in missing.files.iter().take(MAX_SHOWN) {
        let replaces = match (&file.version, file.path.symlink_metadata()) {
            (Version::Absent, _) => " (to be removed, and kept too)",
            (_, Ok(_)) => " (in place of the present file, which is kept too)",
            (_, Err(_)) if file.path.extension().is_some_and(|end| end == "staged") => {
                " (the version that was staged, as a file of its own)"
            }
            (_, Err(_)) => "",
        };
        lines.push(format!("{}{replaces}", tree.path_of(&file.path)));
    }
    let mut text = format!(
        "Copy {}, kept at {} before {}:\n",
        copy.id,
        copy.at,
        printable(&copy.cause)
    );
    for line in lines.iter().take(MAX_SHOWN) {
        text.push_str(&format!("  {}\n", printable(line)));
    }
    if total > MAX_SHOWN {
        text.push_str(&format!("  and {} more\n", total - MAX_SHOWN));
    }
    print(&text)
}

pub fn run(args: &Args) -> Result<Exit> {
    let tree = Git::current_work_tree()?;
    // This keeps a copy of a policy that git has just replaced, and a broken one must not stop us.
    let policy = match super::policy_of(&tree) {
        Ok(Some(policy)) => policy,
        _ => crate::client::blank_policy()?,
    };
    // A call may have ended with no hook after it. What is listed already must come back even if
    // this look fails.
    if crate::snapshot::trees_folder(&tree).is_dir()
        && let Err(error) = look::at_whole_tree(&tree, &policy, &Occasion::Other)
        && error.kind != ErrorKind::ReadOnly
    {
        warn(&format!(
            "warning: the latest changes may be missing: {error}\n"
        ))?;
    }
    if args.list {
        let listed = if args.turn {
            undo_turn::list(&tree, args.format)
        } else {
            list(&tree, args.format)
        };
        return listed.map(|()| Exit::Clean);
    }
    for_people_only(&tree, "undo")?;
    let consent = if args.yes {
        Consent::Given
    } else {
        Consent::ToBeAsked
    };
    if args.turn {
        return undo_turn::run(&tree, args.id.unwrap_or(1), consent);
    }
    let found = match args.id {
        Some(id) => Some(copies::load(&tree, id)?.ok_or_else(|| {
            Error::new(format!("there is no copy {id}")).help(format!(
                "`checkrein undo --list` lists those of the last {KEPT_DAYS} days"
            ))
        })?),
        None => undo::usual_copy(readable_copies(&tree)?),
    };
    match found {
        Some(copy) => bring_back(&tree, copy, consent),
        None => nothing_to_bring_back(),
    }
}

fn nothing_to_bring_back() -> Result<Exit> {
    print("There is nothing to bring back. `checkrein undo --list` lists the copies.\n")?;
    Ok(Exit::Clean)
}

fn bring_back(tree: &WorkTree, copy: KeptCopy, consent: Consent) -> Result<Exit> {
    let missing = Missing::of(&copy);
    if missing.is_empty() {
        return nothing_to_bring_back();
    }
    show(tree, &copy, &missing)?;
    if let Some(exit) = ask(
        consent,
        "Bring this back?",
        &format!("checkrein undo {} --yes", copy.id),
    )? {
        return Ok(exit);
    }
    let undone = undo::bring_back(tree, &copy, &missing)?;
    copy.mark_brought_back(tree)?;
    let mut text = String::from("Brought back.\n");
    for note in &undone.notes {
        text.push_str(&format!("{}\n", printable(note)));
    }
    if let Some(id) = undone.replaced {
        text.push_str(&format!(
            "What it replaced is copy {id}: `checkrein undo {id}` brings that back.\n"
        ));
    }
    print(&text).map(|()| Exit::Clean)
}
