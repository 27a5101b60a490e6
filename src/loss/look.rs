//! Takes a snapshot of a work tree, compares it with the last, and records what changed and what
//! was lost. One such round is a *look*.
//!
//! Every hook and command that needs to know what changed comes through here. The content is kept
//! before a call runs, and whichever look comes next finds the loss. So getting work back depends
//! neither on understanding the call, nor on the hook after it.

use std::time::Duration;

use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Policy;
use checkrein_core::snapshot::changes::{self, Change};
use checkrein_core::snapshot::journal::Event;
use checkrein_core::snapshot::timeline::{Author, Mark};
use checkrein_core::snapshot::{Claim, OwnCommit, Snapshot, Standing, work};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;

use crate::git::changes::GitStatus;
use crate::loss::observed::{self, SuspectCall};
use crate::secrets;
use crate::snapshot::latest::{self, Latest};
use crate::snapshot::{self, clock, content, journal, take};
use crate::sys::error::Result;

/// A *claim* marks a file that a call is about to write. It is dropped after this time, since the
/// call will no longer report its end.
const CLAIM_KEPT: Duration = Duration::from_hours(2);
/// A *mark* records one change to a file. A file's marks are thinned out once it has more than
/// this.
const MAX_MARKS: usize = 16;

/// How much of the work tree a look covers. The smaller scopes usually need no git.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Only the files that the call names. The whole tree is covered anyway if HEAD has moved since
    /// the last snapshot.
    NamedFiles,
    /// The named files, and whichever files with an entry have changed. git is asked only if those
    /// need it.
    KnownFiles,
    WholeTree,
}

/// Why a look is taken, which decides to whom its changes are attributed.
pub enum Occasion<'a> {
    Other,
    /// A person has given this conversation a prompt.
    TurnBegins(&'a Author),
    /// A call is about to write the named files.
    BeforeCall {
        by: &'a Author,
        cause: &'a str,
    },
    AfterCall(&'a EndedCall),
}

pub struct EndedCall {
    pub suspect: SuspectCall,
    /// The call surely wrote what the named files now hold, and no person saved them meanwhile.
    pub is_sure: bool,
    /// When it ended, if it may have written anywhere.
    pub ended_at: Option<Moment>,
    /// The named files into which it brought somebody else's stash.
    pub unstashed: Vec<std::path::PathBuf>,
}

/// The result of a look.
pub struct Seen {
    pub snapshot: Snapshot,
    pub changes: Vec<Change>,
    /// git's own answer, if the whole work tree was looked at.
    pub status: Option<GitStatus>,
}

pub fn at_whole_tree(tree: &WorkTree, policy: &Policy, occasion: &Occasion) -> Result<Seen> {
    look(tree, policy, Scope::WholeTree, &[], occasion)
}

/// The files of the snapshot that may have changed since. `None` if it takes git to tell what
/// became of them.
fn changed_known_files(tree: &WorkTree, snapshot: &Snapshot) -> Option<Vec<RepoPath>> {
    let has_index_changed = take::has_index_changed(tree, &snapshot.survey);
    let mut paths = Vec::new();
    for (path, entry) in &snapshot.entries {
        if entry.staged.is_some() && has_index_changed {
            return None;
        }
        if take::may_differ(tree, path, entry) {
            // A file with uncommitted work may now match HEAD, or have moved, and only git can
            // tell.
            let is_ignored =
                entry.standing == Standing::Ignored && snapshot::file_of(tree, path).exists();
            if !is_ignored && !entry.marks.is_empty() {
                return None;
            }
            paths.push(path.clone());
        }
    }
    Some(paths)
}

/// The last snapshot and a new one, both of the same paths.
struct Pair {
    before: Snapshot,
    after: Snapshot,
    commits: Vec<OwnCommit>,
    status: Option<GitStatus>,
}

fn take_pair(
    tree: &WorkTree,
    policy: &Policy,
    latest: &Latest,
    scope: Scope,
    named: &[RepoPath],
    now: Moment,
) -> Result<Pair> {
    let before = if scope == Scope::NamedFiles {
        latest.of(named)
    } else {
        latest.whole()
    };
    let is_behind =
        before.survey.taken_at == Moment::EARLIEST || take::has_head_moved(tree, &before.survey);
    let more = match scope {
        Scope::NamedFiles if !is_behind => Some(Vec::new()),
        Scope::KnownFiles if !is_behind => changed_known_files(tree, &before),
        _ => None,
    };
    if let Some(more) = more {
        let after = take::of_files(tree, &before, &[named, &more].concat())?;
        return Ok(Pair {
            before,
            after,
            commits: Vec::new(),
            status: None,
        });
    }
    let before = if scope == Scope::NamedFiles {
        latest.whole()
    } else {
        before
    };
    let whole = take::of_whole_tree(tree, policy, &before, named, now)?;
    Ok(Pair {
        before,
        after: whole.snapshot,
        commits: whole.commits,
        status: Some(whole.status),
    })
}

pub fn look(
    tree: &WorkTree,
    policy: &Policy,
    scope: Scope,
    named: &[RepoPath],
    occasion: &Occasion,
) -> Result<Seen> {
    content::make_home(tree)?;
    let _lock = snapshot::lock(tree)?;
    let now = clock::now(tree)?;
    let latest = Latest::load(tree);
    let Pair {
        mut before,
        mut after,
        commits,
        status,
    } = take_pair(tree, policy, &latest, scope, named, now.latest_past)?;
    // A damaged list of secret files must not stop the look. Fewer values are masked until the next
    // conversation rebuilds it.
    drop(secrets::survey::follow(
        tree,
        policy,
        &after,
        before.survey.taken_at,
    ));
    let ended = match occasion {
        Occasion::AfterCall(call) => Some(*call),
        _ => None,
    };
    let command_ended_at = ended
        .and_then(|call| call.ended_at)
        .or(before.survey.command_ended_at);
    let recorded_end = std::mem::replace(&mut before.survey.command_ended_at, command_ended_at);
    let changes = changes::between(
        &before,
        &after,
        &commits,
        ended.map(|call| (&call.suspect.by, named)),
    );
    before.survey.command_ended_at = recorded_end;
    if status.is_none() {
        after.survey.command_ended_at = command_ended_at;
    }

    let has_head_moved = before.survey.head != after.survey.head;
    let earlier = if status.is_some() && (has_head_moved || !changes.is_empty()) {
        latest::departed(tree)
    } else {
        Vec::new()
    };
    let departed = work::carry_over(
        &before,
        &mut after,
        &changes,
        &commits,
        &earlier,
        now.latest_past,
    );
    let suspect = ended.map(|call| (&call.suspect, named));
    observed::keep_losses(
        tree, policy, &before, &mut after, &changes, &commits, suspect,
    )?;
    note_claims(
        tree,
        &mut after,
        &changes,
        named,
        occasion,
        now.earliest_future,
    );
    for entry in after
        .entries
        .values_mut()
        .filter(|entry| entry.marks.len() > MAX_MARKS)
    {
        work::thin_out(
            &mut entry.marks,
            &clock::timeline(tree, Moment::EARLIEST, &[])?,
        );
    }

    // The snapshot is written last. If this process is killed before that, the next look finds the
    // same changes again.
    let mut events = events(tree, &before, &after, &changes)?;
    events.extend(
        commits
            .into_iter()
            .map(|commit| Event::Commit(commit.id, commit.at)),
    );
    if let Occasion::TurnBegins(author) = occasion {
        events.push(Event::Turn((*author).clone()));
    }
    journal::append(tree, now.latest_past, events)?;
    latest::note_departed(tree, &departed)?;
    if status.is_some() {
        latest.replace(&before, &after)?;
    } else {
        latest.update(&before, &after)?;
    }
    Ok(Seen {
        snapshot: after,
        changes,
        status,
    })
}

/// Claims the named files before a call, and releases them after it. A later look can then
/// attribute a change to the call even if its end was never reported.
fn note_claims(
    tree: &WorkTree,
    after: &mut Snapshot,
    changes: &[Change],
    named: &[RepoPath],
    occasion: &Occasion,
    now: Moment,
) {
    for (path, entry) in &mut after.entries {
        let is_named = named.contains(path);
        match occasion {
            Occasion::BeforeCall { by, cause } if is_named => {
                entry.claim = Some(Claim {
                    by: (*by).clone(),
                    at: now,
                    cause: (*cause).to_owned(),
                });
            }
            Occasion::AfterCall(call) if is_named => {
                entry.claim.take_if(|claim| claim.by == call.suspect.by);
                if call.unstashed.contains(&snapshot::file_of(tree, path)) {
                    entry.marks.insert(
                        0,
                        Mark {
                            at: entry.stamp,
                            by: Some(Author::Person),
                        },
                    );
                }
                entry.is_surely_agents |=
                    call.is_sure && changes.iter().any(|change| change.path == *path);
            }
            // A call that a person refused never reports its end.
            Occasion::TurnBegins(author) => drop(entry.claim.take_if(|claim| claim.by == **author)),
            _ => {}
        }
        entry
            .claim
            .take_if(|claim| claim.at < now.earlier_by(CLAIM_KEPT));
    }
}

/// The changes that belong in the journal. An ignored file that a person or a tool changed is left
/// out, since a log or a database may change all day.
fn events(
    tree: &WorkTree,
    before: &Snapshot,
    after: &Snapshot,
    changes: &[Change],
) -> Result<Vec<Event>> {
    let is_ignored = |change: &Change| {
        after
            .entries
            .get(&change.path)
            .is_some_and(|entry| entry.standing == Standing::Ignored)
    };
    let mut changes: Vec<_> = changes
        .iter()
        .filter(|change| !change.path.is_outside())
        .collect();
    changes.retain(|change| !is_ignored(change) || !observed::is_made(&change.path, &change.after));
    if changes
        .iter()
        .any(|change| is_ignored(change) && change.mark.by.is_none())
    {
        let timeline = clock::timeline(tree, before.survey.taken_at, &[])?;
        changes
            .retain(|change| !is_ignored(change) || timeline.owner(&change.mark) != Author::Person);
    }
    Ok(changes.into_iter().cloned().map(Event::Change).collect())
}
