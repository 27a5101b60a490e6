//! Takes a snapshot of a work tree, compares it with the last, and records what changed and what
//! was lost. One such round is a *look*. [`crate::snapshot`] explains the other words that are used
//! here.
//!
//! Every hook and command that needs to know what changed comes through here. The content is kept
//! before a call runs, and whichever look comes next finds the loss. So getting work back depends
//! neither on understanding the call, nor on the hook after it.

use std::path::PathBuf;
use std::time::Duration;

use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Policy;
use checkrein_core::snapshot::changes::{self, Change};
use checkrein_core::snapshot::journal::Event;
use checkrein_core::snapshot::timeline::{Author, Mark};
use checkrein_core::snapshot::work::{self, Departed};
use checkrein_core::snapshot::{Claim, OwnCommit, Snapshot, Standing};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;

use crate::git::status::GitStatus;
use crate::loss::observed::{self, SuspectCall};
use crate::secrets;
use crate::snapshot::latest::{self, Latest};
use crate::snapshot::{self, clock, content, journal, take};
use crate::sys::error::Result;

/// A claim is dropped after this time, since its call will no longer report an end.
const CLAIM_KEPT: Duration = Duration::from_hours(2);
/// A file with more marks than this keeps only the latest of each author.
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
    pub unstashed: Vec<PathBuf>,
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
    let has_index_changed = take::has_index_changed(tree, &snapshot.full_look);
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
    /// git's status, if `after` is of the whole work tree.
    status: Option<GitStatus>,
}

impl Pair {
    /// Finds the changes, and notes in `after` when the latest command ended.
    fn compare(&mut self, ended: Option<&EndedCall>, named: &[RepoPath]) -> Vec<Change> {
        let recorded_end = self.before.full_look.command_ended_at;
        let latest_end = ended.and_then(|call| call.ended_at).or(recorded_end);
        // The comparison reads the end from `before`. It is put back afterwards, since only what
        // differs from `before` is saved.
        self.before.full_look.command_ended_at = latest_end;
        let named_by = ended.map(|call| (&call.suspect.by, named));
        let changes = changes::between(&self.before, &self.after, &self.commits, named_by);
        self.before.full_look.command_ended_at = recorded_end;
        if self.status.is_none() {
            self.after.full_look.command_ended_at = latest_end;
        }
        changes
    }

    /// Gives the entries of `after` their marks, and returns the work that has left its files.
    fn carry_marks_over(
        &mut self,
        tree: &WorkTree,
        changes: &[Change],
        now: Moment,
    ) -> Vec<Departed> {
        let has_head_moved = self.before.full_look.head != self.after.full_look.head;
        let earlier = if self.status.is_some() && (has_head_moved || !changes.is_empty()) {
            latest::departed(tree)
        } else {
            Vec::new()
        };
        work::carry_over(
            &self.before,
            &mut self.after,
            changes,
            &self.commits,
            &earlier,
            now,
        )
    }
}

/// Takes a snapshot of this scope, or of the whole work tree if only git can tell what changed.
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
    let is_behind = before.full_look.taken_at == Moment::EARLIEST
        || take::has_head_moved(tree, &before.full_look);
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

/// Takes one look. `named` are the files that the call at hand names, if there is one.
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
    let mut pair = take_pair(tree, policy, &latest, scope, named, now.latest_past)?;
    // A damaged list of secret files must not stop the look. Fewer values are masked until the next
    // conversation rebuilds it.
    let full_look_at = pair.before.full_look.taken_at;
    drop(secrets::list::add_changed(
        tree,
        policy,
        &pair.after,
        full_look_at,
    ));
    let ended = match occasion {
        Occasion::AfterCall(call) => Some(*call),
        _ => None,
    };
    let changes = pair.compare(ended, named);
    let departed = pair.carry_marks_over(tree, &changes, now.latest_past);
    let Pair {
        before,
        mut after,
        commits,
        status,
    } = pair;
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
    thin_out_marks(tree, &mut after)?;

    let mut events = events(tree, &before, &after, &changes)?;
    for commit in commits {
        events.push(Event::Commit(commit.id, commit.at));
    }
    if let Occasion::TurnBegins(author) = occasion {
        events.push(Event::Turn((*author).clone()));
    }
    journal::append(tree, now.latest_past, events)?;
    latest::note_departed(tree, &departed)?;
    // The snapshot is written last. If this process is killed before that, the next look finds the
    // same changes again.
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

fn thin_out_marks(tree: &WorkTree, snapshot: &mut Snapshot) -> Result<()> {
    for entry in snapshot.entries.values_mut() {
        if entry.marks.len() > MAX_MARKS {
            let timeline = clock::timeline(tree, Moment::EARLIEST, &[])?;
            work::thin_out(&mut entry.marks, &timeline);
        }
    }
    Ok(())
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
                    // The stash held somebody else's work, and the file now does too.
                    let by = Some(Author::Person);
                    entry.marks.insert(
                        0,
                        Mark {
                            at: entry.stamp,
                            by,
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
        let timeline = clock::timeline(tree, before.full_look.taken_at, &[])?;
        changes
            .retain(|change| !is_ignored(change) || timeline.owner(&change.mark) != Author::Person);
    }
    Ok(changes.into_iter().cloned().map(Event::Change).collect())
}
