//! Works out who changed a file, from the last snapshot and the file's present time stamps.
//!
//! It writes nothing, so it also works in a sandbox and in the middle of a call.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use checkrein_core::commit::Commit;
use checkrein_core::ids::RepoPath;
use checkrein_core::snapshot::timeline::{Author, Mark, Timeline};
use checkrein_core::snapshot::work::{self, Departed};
use checkrein_core::snapshot::{Snapshot, Standing, Version};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;

use crate::session::calls::OpenCall;
use crate::snapshot::blanks::Blanks;
use crate::snapshot::latest::{self, Latest};
use crate::snapshot::{clock, content, path_of, take};
use crate::sys::error::Result;
use crate::sys::files;

pub struct Authorship {
    tree: WorkTree,
    snapshot: Snapshot,
    departed: OnceCell<Vec<Departed>>,
    blanks: Blanks,
    pub timeline: Timeline,
}

impl Authorship {
    /// `enclosing` are the open calls that started this process, if any did.
    pub fn load(tree: &WorkTree, enclosing: &[OpenCall]) -> Result<Self> {
        Ok(Self {
            tree: tree.clone(),
            snapshot: Latest::load(tree).whole(),
            departed: OnceCell::new(),
            blanks: Blanks::load(tree),
            timeline: clock::timeline(tree, Moment::EARLIEST, enclosing)?,
        })
    }

    /// The recorded changes to a file, with one more if it has changed since the snapshot.
    fn marks(&self, file: &Path, standing: Standing) -> Vec<Mark> {
        let path = path_of(&self.tree, file);
        let metadata = file.symlink_metadata().ok();
        let mut now = take::stamped(file, metadata.as_ref(), standing);
        let Some(known) = self.snapshot.entries.get(&path) else {
            if metadata.is_some() {
                now.version = Version::Unkept(String::new());
            }
            return work::first_marks(&now);
        };
        let mut marks = known.marks.clone();
        if marks.is_empty()
            || (take::may_differ(&self.tree, &path, known)
                && content::version_at(file) != known.version)
        {
            let claimant = known.claim.as_ref().filter(|claim| now.stamp >= claim.at);
            marks.push(Mark {
                at: now.stamp,
                by: claimant.map(|claim| claim.by.clone()),
            });
        }
        marks
    }

    /// Everyone whose uncommitted work is in a file. Call it only for a file that holds such work.
    pub fn authors(&self, file: &Path, standing: Standing) -> BTreeSet<Author> {
        if self.blanks.has_file(&self.tree, &path_of(&self.tree, file)) {
            return BTreeSet::new();
        }
        self.timeline.owners(&self.marks(file, standing))
    }

    /// Works like [`Self::authors`], but whoever first made the file does not count for that alone.
    pub fn editors(&self, file: &Path, standing: Standing) -> BTreeSet<Author> {
        let born = files::stamps(file).and_then(|stamps| stamps.born);
        let mut marks = self.marks(file, standing);
        if marks.len() > 1 {
            marks.retain(|mark| Some(mark.at) != born || mark.by.is_some());
        }
        if marks.is_empty() {
            self.authors(file, standing)
        } else {
            self.timeline.owners(&marks)
        }
    }

    /// Who last changed a file of the work tree, whether or not that is committed.
    pub fn last_author(&self, path: &str) -> Author {
        let marks = self.marks(&self.tree.root.join(path), Standing::Modified);
        marks
            .last()
            .map_or(Author::Person, |mark| self.timeline.owner(mark))
    }

    /// Whether `author` made a commit or a stash of `repository`, and from nothing but its own
    /// work.
    pub fn is_sole_author(&self, author: &Author, repository: &WorkTree, commit: &Commit) -> bool {
        let Some(made_at) = take::commit_moment(repository, &commit.id) else {
            return false;
        };
        // A rebase makes new commits of other people's work, and keeps their dates.
        let written_by = Moment::near(commit.authored_at.end_of_second());
        let is_fresh = made_at.earlier_by(Duration::from_secs(1)) < written_by
            || self.timeline.author_at(written_by) == *author;
        let departed = self.departed.get_or_init(|| latest::departed(&self.tree));
        // The file's marks went with its work when that was committed or stashed.
        let held_only_its_work = |path: &RepoPath| {
            let Some(work) = departed
                .iter()
                .find(|work| work.path == *path && work.at >= made_at)
            else {
                return true;
            };
            work.marks
                .iter()
                .all(|mark| self.timeline.owner(mark) == *author)
        };
        self.timeline.author_at(made_at) == *author
            && is_fresh
            && commit
                .differences
                .iter()
                .all(|difference| held_only_its_work(&difference.path))
    }
}
