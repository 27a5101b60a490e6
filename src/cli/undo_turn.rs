//! `checkrein undo --turn`.

use checkrein_core::ids::CommitId;
use checkrein_core::snapshot::Version;
use checkrein_core::snapshot::journal::Turn;
use checkrein_core::text::{count, diff, some_of};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;
use serde_json::json;

use crate::cli::undo::{Consent, ask};
use crate::cli::{Exit, Format, print, print_as, shown};
use crate::git::Git;
use crate::loss::copies::KeptFile;
use crate::loss::turn::{self, Plan, Reversal};
use crate::loss::undo;
use crate::snapshot::{self, content};
use crate::sys::error::{Error, Result};

/// Past this many files, only their names are shown.
const MAX_DIFFS: usize = 100;

const NO_TURNS: &str = "No turn has changed a file here. A pull, a switch or a reset is not \
                        taken back: `git reflog` lists those.\n";

fn files(turn: &Turn) -> Vec<&str> {
    turn.files.keys().map(|path| path.as_str()).collect()
}

fn commits(turn: &Turn) -> Vec<&str> {
    turn.commits.iter().map(CommitId::short).collect()
}

pub fn list(tree: &WorkTree, format: Format) -> Result<()> {
    let turns = turn::all(tree)?;
    let numbered = || (1..).zip(&turns);
    let entry = |(number, turn): (u64, &Turn)| {
        json!({
            "turn": number,
            "time": turn.began.timestamp().to_string(),
            "files": files(turn),
            "commits": commits(turn),
        })
    };
    let line = |(number, turn): (u64, &Turn)| {
        let made = if turn.commits.is_empty() {
            String::new()
        } else {
            format!(" ({})", count(turn.commits.len(), "commit"))
        };
        let changed = if turn.files.is_empty() && !turn.unsure.is_empty() {
            format!("perhaps {}", some_of(&Vec::from_iter(&turn.unsure), 5))
        } else {
            some_of(&files(turn), 5)
        };
        format!("{number:>4}  {}  {changed}{made}\n", turn.began.timestamp())
    };
    print_as(format, &numbered().map(entry).collect::<Vec<_>>(), || {
        if turns.is_empty() {
            NO_TURNS.into()
        } else {
            numbered().map(line).collect()
        }
    })
}

fn describe(tree: &WorkTree, reversal: &Reversal, wants_diff: bool) -> String {
    let Reversal { path, now, target } = reversal;
    let text = |version: &Version| match version {
        Version::Absent => Some(None),
        _ => content::text(tree, version)
            .filter(|text| !text.contains('\0'))
            .map(Some),
    };
    if wants_diff
        && let Some((now, target)) = text(now).zip(text(target))
        && now.clone().unwrap_or_default() != target.clone().unwrap_or_default()
    {
        let lines = diff(path.as_str(), now.as_deref(), target.as_deref());
        return shown(&lines);
    }
    let deed = if *target == Version::Absent {
        "remove"
    } else {
        "restore"
    };
    format!("{deed} {}\n", printable(path.as_str()))
}

/// What stays as it is.
fn remarks(turn: &Turn, plan: &Plan) -> String {
    let mut text = String::new();
    if !plan.conflicts.is_empty() {
        text += &format!(
            "Left as it is, because the turn's change conflicts with a later one: {}\n",
            some_of(&plan.conflicts, 40)
        );
    }
    if !plan.unkept.is_empty() {
        text += &format!(
            "Left as it is, because it is too large or its copy is damaged: {}\n",
            some_of(&plan.unkept, 40)
        );
    }
    if !turn.unsure.is_empty() {
        text += &format!(
            "Not taken back, because it is not known who changed it: {}\n\
             `checkrein undo --list` has what was removed or overwritten.\n",
            some_of(&Vec::from_iter(&turn.unsure), 40)
        );
    }
    if !turn.commits.is_empty() {
        text += &format!(
            "The turn made {}: {}. No branch is moved.\n",
            count(turn.commits.len(), "commit"),
            some_of(&commits(turn), 20)
        );
    }
    text
}

/// `number` counts back from the latest turn, which is 1.
pub fn run(tree: &WorkTree, number: u64, consent: Consent) -> Result<Exit> {
    let turns = turn::all(tree)?;
    let Some((_, turn)) = (1..).zip(&turns).find(|(place, _)| *place == number) else {
        if turns.is_empty() {
            return print(NO_TURNS).map(|()| Exit::Clean);
        }
        return Err(Error::new(format!("there is no turn {number}"))
            .help("`checkrein undo --turn --list` lists them"));
    };
    let plan = turn::plan(tree, turn)?;
    let outcome = Exit::blocked_if(!plan.conflicts.is_empty() || !plan.unkept.is_empty());
    if plan.reversals.is_empty() {
        print(&format!(
            "{}There is nothing of this turn to take back. `checkrein undo --turn --list` lists \
             the others.\n",
            remarks(turn, &plan)
        ))?;
        return Ok(outcome);
    }
    let wants_diff = plan.reversals.len() <= MAX_DIFFS;
    let changes: String = plan
        .reversals
        .iter()
        .map(|reversal| describe(tree, reversal, wants_diff))
        .collect();
    print(&format!(
        "Taking back the turn of {} does this:\n{changes}{}",
        turn.began.timestamp(),
        remarks(turn, &plan)
    ))?;
    let command = if number == 1 {
        "checkrein undo --turn --yes".into()
    } else {
        format!("checkrein undo --turn {number} --yes")
    };
    if let Some(exit) = ask(consent, "Take it back?", &command)? {
        return Ok(exit);
    }
    let file = |reversal: &Reversal| KeptFile {
        path: snapshot::file_of(tree, &reversal.path),
        version: reversal.target.clone(),
    };
    let files: Vec<_> = plan.reversals.iter().map(file).collect();
    let copy = undo::put_back(
        tree,
        &files.iter().collect::<Vec<_>>(),
        undo::Purpose::TakeTurnBack,
    )?;
    let way_back = copy
        .map(|id| format!(" `checkrein undo {id}` undoes that."))
        .unwrap_or_default();
    print(&format!(
        "Took back {}.{way_back}\n",
        count(files.len(), "file")
    ))?;
    let staged = Git::at(&tree.root).status()?.staged_only;
    let mut still_staged: Vec<_> = plan.reversals.iter().map(|one| one.path.as_str()).collect();
    still_staged.retain(|path| staged.contains_key(*path));
    if !still_staged.is_empty() {
        print(&format!(
            "Another version of {} is still staged. `git restore --staged` takes it out of your \
             next commit.\n",
            some_of(&still_staged, 5)
        ))?;
    }
    Ok(outcome)
}
