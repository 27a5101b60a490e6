//! Whose change it is: a person's, or a conversation's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use checkrein_core::authorship::contributors;
use checkrein_core::authorship::contributors::{Contributors, History, Known, Sighting};
use checkrein_core::authorship::timeline::{Activity, Author, FileEvent, Moment, Timeline};
use checkrein_core::commit::Commit;
use checkrein_core::text::digest;
use checkrein_core::work_tree::WorkTree;
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::git::changes::GitStatus;
use crate::session::activity;
use crate::session::calls::OpenCall;
use crate::sys::error::Result;
use crate::sys::files;

const SURVEY_FILE: &str = "authors.json";
/// Larger files, and further ones, are told apart by their stamps alone.
const MAX_DIGESTED_BYTES: u64 = 1 << 20;
const MAX_DIGESTED_FILES: usize = 2_000;
const MAX_ENDED: usize = 2_000;
/// How far back the reflog is read for the commits since the last survey.
const MAX_MOVES: usize = 200;
const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// Whose uncommitted work a work tree held when it was last looked at.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct AuthorSurvey {
    taken_at: Moment,
    head: Option<String>,
    files: BTreeMap<String, Contributors>,
    /// Work that has left the work tree, oldest first. A stash or a commit may hold it now.
    ended: Vec<Ended>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Ended {
    path: String,
    authors: BTreeSet<Author>,
    at: Moment,
}

/// What is known of the changes in one work tree.
pub struct Authorship {
    tree: WorkTree,
    survey: AuthorSurvey,
    timeline: Timeline,
}

pub fn sighting(file: &Path) -> Sighting {
    match files::stamps(file) {
        Some(stamps) => Sighting {
            stamp: stamps.changed,
            born: stamps.born,
            ..Sighting::default()
        },
        None => Sighting {
            stamp: file
                .ancestors()
                .find_map(files::stamps)
                .map_or(0, |folder| folder.changed),
            digest: Some("deleted".into()),
            ..Sighting::default()
        },
    }
}

/// When a commit was made. git's own dates count whole seconds, and can be set.
fn commit_moment(tree: &WorkTree, id: &str) -> Option<Moment> {
    let (folder, name) = id.split_at_checked(2)?;
    files::stamps(&tree.common_dir.join("objects").join(folder).join(name))
        .map(|object| object.changed)
}

/// With no survey, fewer changes count as an agent's own, which only leads to more questions.
fn last_survey(tree: &WorkTree) -> AuthorSurvey {
    files::read_json(&tree.state_dir().join(SURVEY_FILE))
        .ok()
        .flatten()
        .unwrap_or_default()
}

impl Authorship {
    /// The paths that held uncommitted work at the last survey.
    pub fn surveyed_files(tree: &WorkTree) -> Vec<String> {
        last_survey(tree).files.into_keys().collect()
    }

    /// `head` is the commit that is checked out now, where the caller knows it.
    pub fn load(tree: &WorkTree, head: Option<&str>, enclosing: &[OpenCall]) -> Result<Self> {
        let survey = last_survey(tree);
        let mut authorship = Self {
            tree: tree.clone(),
            survey,
            timeline: activity::timeline(tree, enclosing)?,
        };
        if authorship.survey.taken_at > 0
            && (head.is_none() || authorship.survey.head.as_deref() != head)
        {
            let committed = authorship.committed_since_survey()?;
            authorship.timeline.extend(committed);
        }
        Ok(authorship)
    }

    /// Looks at the whole work tree, and keeps what it found for later.
    pub fn survey(tree: &WorkTree) -> Result<(Self, GitStatus)> {
        let _lock = files::lock(&tree.state_dir().join("surveying"))?;
        let taken_at = activity::now(tree)?.latest_past;
        let status = Git::at(&tree.root).status_with_ignored(&[])?;
        let mut authorship = Self::load(tree, status.head.as_deref(), &[])?;
        let mut paths: BTreeSet<String> = status
            .dirty
            .keys()
            .chain(authorship.survey.files.keys())
            .cloned()
            .collect();
        paths.extend(authorship.written_since_survey());
        let mut survey = AuthorSurvey {
            taken_at,
            head: status.head.clone(),
            ..AuthorSurvey::default()
        };
        for path in paths {
            let may_digest = survey.files.len() < MAX_DIGESTED_FILES;
            let sighting = status
                .dirty
                .get(&path)
                .map(|in_head| authorship.mounts(&path, in_head.is_some(), may_digest));
            let history = authorship.history(&path, sighting.as_ref(), taken_at);
            survey
                .ended
                .extend(history.ended.into_iter().map(|(authors, at)| Ended {
                    path: path.clone(),
                    authors,
                    at,
                }));
            survey
                .files
                .extend(history.present.map(|contributors| (path, contributors)));
        }
        survey
            .ended
            .splice(..0, std::mem::take(&mut authorship.survey.ended));
        survey
            .ended
            .drain(..survey.ended.len().saturating_sub(MAX_ENDED));
        files::write_json(&tree.state_dir().join(SURVEY_FILE), &survey)?;
        authorship.survey = survey;
        Ok((authorship, status))
    }

    /// The files that held uncommitted work of anyone but `author` at the last survey. This starts
    /// no git.
    pub fn files_of_others(tree: &WorkTree, author: &Author) -> Vec<PathBuf> {
        let survey = last_survey(tree);
        let others = survey
            .files
            .iter()
            .filter(|(_, contributors)| !contributors.are_only(author));
        others.map(|(path, _)| tree.root.join(path)).collect()
    }

    fn written_since_survey(&self) -> Vec<String> {
        self.timeline
            .files_after(self.survey.taken_at)
            .filter_map(|file| self.tree.relative(file))
            .collect()
    }

    fn committed_since_survey(&self) -> Result<Vec<Activity>> {
        let git = Git::at(&self.tree.root);
        let moves = git.moves(MAX_MOVES);
        let made_since =
            |id: &&str| commit_moment(&self.tree, id).is_some_and(|at| at > self.survey.taken_at);
        let ids: Vec<_> = moves
            .iter()
            .filter(|moved| moved.is_own_commit())
            .map(|moved| moved.to.as_str())
            .filter(made_since)
            .collect();
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut cleared = Vec::new();
        for commit in git.commits(&[&["--no-walk"], ids.as_slice(), &["--"]].concat(), true)? {
            let at = commit_moment(&self.tree, &commit.id).unwrap_or_default();
            for difference in commit.differences {
                cleared.push(Activity::File(
                    self.tree.root.join(difference.path),
                    FileEvent::Cleared { at },
                ));
            }
        }
        Ok(cleared)
    }

    fn mounts(&self, path: &str, is_committed: bool, may_digest: bool) -> Sighting {
        let file = self.tree.root.join(path);
        let mut sighting = Sighting {
            is_committed,
            ..sighting(&file)
        };
        let known = self
            .survey
            .files
            .get(path)
            .filter(|known| known.stamp == sighting.stamp);
        if let Some(known) = known {
            sighting.digest.clone_from(&known.digest);
        } else if may_digest
            && file
                .metadata()
                .is_ok_and(|file| file.len() <= MAX_DIGESTED_BYTES)
        {
            sighting.digest = files::read_bytes(&file)
                .ok()
                .flatten()
                .map(|content| digest(&content));
        }
        sighting
    }

    fn history(&self, path: &str, sighting: Option<&Sighting>, now: Moment) -> History {
        let known = Known {
            at: self.survey.taken_at,
            contributors: self.survey.files.get(path),
        };
        contributors::history(
            &self.timeline,
            &self.tree.root.join(path),
            &known,
            sighting,
            now,
        )
    }

    /// Whose work is in a file that git shows as changed or untracked. `is_committed`: HEAD has a
    /// version of it.
    pub fn of_change(&self, path: &str, is_committed: bool) -> Option<Contributors> {
        let may_digest = self.survey.files.contains_key(path);
        self.history(
            path,
            Some(&self.mounts(path, is_committed, may_digest)),
            Moment::MAX,
        )
        .present
    }

    /// Who last changed a file of the work tree, whether or not that is committed.
    pub fn last_author(&self, path: &str) -> Author {
        self.of_change(path, true)
            .map_or(Author::Person, |contributors| contributors.last)
    }

    /// Whose work is in a file that no survey covers, because git ignores it or it lies elsewhere.
    pub fn of_other_file(&self, file: &Path, is_committed: bool) -> Option<Contributors> {
        let sighting = Sighting {
            is_committed,
            ..sighting(file)
        };
        let nothing = Known {
            at: 0,
            contributors: None,
        };
        contributors::history(&self.timeline, file, &nothing, Some(&sighting), Moment::MAX).present
    }

    /// Whether `author` made a commit or a stash of `repository`, and from nothing but its own
    /// work.
    pub fn is_sole_author(&self, author: &Author, repository: &WorkTree, commit: &Commit) -> bool {
        let Some(made_at) = commit_moment(repository, &commit.id) else {
            return false;
        };
        // A rebase makes new commits of other people's work, and keeps their dates.
        let written_at = commit.authored_at.saturating_mul(NANOS_PER_SECOND);
        let is_fresh = made_at.saturating_sub(written_at) < 2 * NANOS_PER_SECOND
            || self
                .timeline
                .author_at(written_at.saturating_add(NANOS_PER_SECOND - 1))
                == *author;
        let held_only_its_work = |path: &str| {
            let recent = self.history(path, None, Moment::MAX).ended;
            let earlier = self
                .survey
                .ended
                .iter()
                .filter(|ended| ended.path == path)
                .map(|ended| (&ended.authors, ended.at));
            let mut all = earlier.chain(recent.iter().map(|(authors, at)| (authors, *at)));
            all.find(|(_, at)| *at >= made_at)
                .is_none_or(|(authors, _)| authors.iter().all(|other| other == author))
        };
        self.timeline.author_at(made_at) == *author
            && is_fresh
            && commit
                .differences
                .iter()
                .all(|difference| held_only_its_work(&difference.path))
    }

    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }
}
