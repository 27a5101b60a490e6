//! The watch on protected files: what changes during an agent's command is the agent's doing,
//! and what changes at any other time is a person's.

mod commit;
mod excuses;
mod restore;
mod scan;
mod trust;

pub use crate::watch::commit::unowned_changes;
pub use crate::watch::restore::Earlier;
pub use crate::watch::restore::earlier;
pub use crate::watch::restore::restore;
pub use crate::watch::scan::is_protected;
pub use crate::watch::scan::is_runtime_file;
pub use crate::watch::trust::InForce;
pub use crate::watch::trust::policy_in_force;
pub use crate::watch::trust::trusted_text;

use crate::authorship::Author;
use crate::authorship::Moment;
use crate::authorship::Timeline;
use crate::error::Result;
use crate::files;
use crate::policy;
use crate::policy::Policy;
use crate::project::WorkTree;
use crate::state;
use crate::state::calls::OpenCall;
use crate::text::digest_without_space;
use crate::watch::excuses::Excuse;
use serde::Deserialize;
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::PathBuf;

const LEDGER_FILE: &str = "watch.json";

/// A file as last seen.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    signature: u64,
    digest: String,
    /// The digest without what routine tools change: white space in Markdown, the hooks' folder in git's settings.
    loose: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    route: Option<Route>,
}

/// How a path led to its file, where symlinks were on the way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Route {
    real: PathBuf,
    /// What the path itself held, if it was a symlink.
    link: Option<PathBuf>,
}

/// By path: relative to the root if inside it, else absolute.
type Files = BTreeMap<String, Seen>;

/// The protected files of one work tree as a command began.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: WorkTree,
    files: Files,
}

/// A change that no person has made or accepted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alarm {
    /// Digests. `None` where there was, or is, no file.
    before: Option<String>,
    after: Option<String>,
    /// git brought a looser policy, which is held back without a word.
    pub quiet: bool,
    /// The file was not being watched, so what it held before is not known.
    #[serde(default)]
    unwatched: bool,
    /// It changed while a command ran in the background, so it may be a person's edit. No agent undoes it.
    #[serde(default)]
    pub unsure: bool,
    /// Before the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    route: Option<Route>,
}

/// The time in which a command may have changed files.
#[derive(Debug, Clone, Copy)]
pub enum Window {
    /// It ran in the foreground from this moment. Earlier changes were made while it waited for permission.
    Foreground(Moment),
    /// It ran in the background or was broken off, so a person had time to edit too.
    Unattended,
}

/// The protected files that an inspection found changed.
#[derive(Debug, Default)]
pub struct Raised {
    pub by_agent: Vec<String>,
    pub unsure: Vec<String>,
}

impl Raised {
    fn add(&mut self, path: &str, unsure: bool) {
        if unsure { self.unsure.push(path.to_owned()) } else { self.by_agent.push(path.to_owned()) }
    }
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    files: Files,
    /// Files that a pattern such as `AGENTS.md` matched deep in the tree, when git last listed them.
    scattered: Vec<String>,
    pub alarms: BTreeMap<String, Alarm>,
    /// Content that once raised an alarm, which a stash must not bring back unnoticed.
    rejected: BTreeMap<String, Option<String>>,
    /// Content that was accepted or excused, and when.
    cleared: BTreeMap<String, (Option<String>, u64)>,
    /// The records that checkrein wrote, by their digests without white space.
    vouched: BTreeMap<String, String>,
    /// Staged blobs that a person accepted.
    accepted_blobs: BTreeMap<String, Option<String>>,
}

fn digest_of(files: &Files, path: &str) -> Option<String> {
    files.get(path).map(|seen| seen.digest.clone())
}

fn differing(before: &Files, after: &Files) -> Vec<String> {
    let gone = before.keys().filter(|path| !after.contains_key(*path));
    after
        .keys()
        .filter(|path| digest_of(before, path) != digest_of(after, path))
        .chain(gone)
        .cloned()
        .collect()
}

impl Ledger {
    pub fn load(tree: &WorkTree) -> Result<Self> {
        Ok(files::read_json(&tree.state_dir().join(LEDGER_FILE))?.unwrap_or_default())
    }

    fn update<R>(tree: &WorkTree, change: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        state::update(&tree.state_dir(), LEDGER_FILE, change)
    }

    /// Looks at the files again, and drops the alarms on those that are back as they were.
    fn refresh(&mut self, tree: &WorkTree, policy: &Policy) -> Result<()> {
        self.files = scan::scan(tree, policy, self)?;
        let files = &self.files;
        self.alarms.retain(|path, alarm| alarm.before != digest_of(files, path));
        Ok(())
    }

    fn vouches_for(&self, tree: &WorkTree, path: &str) -> bool {
        let now = || Some(digest_without_space(&files::read_bytes(&tree.root.join(path)).ok()??));
        self.vouched.get(path).is_some_and(|vouched| now().as_ref() == Some(vouched))
    }

    pub fn loud_alarms(&self) -> Vec<String> {
        self.alarms.iter().filter(|(_, alarm)| !alarm.quiet).map(|(path, _)| path.clone()).collect()
    }
}

/// Asks git where the protected files are. Too slow for a tool call, so it is done as a conversation starts.
pub fn survey(tree: &WorkTree, policy: &Policy) -> Result<Ledger> {
    let scattered = scan::scattered(tree, policy)?;
    Ledger::update(tree, |ledger| {
        ledger.scattered = scattered;
        // Only the present ticket's records are watched, so the cost does not grow with the project's age.
        ledger.files.retain(|path, _| !crate::pipeline::is_record(path));
        ledger.vouched.retain(|path, _| tree.root.join(path).exists());
        ledger.refresh(tree, policy)?;
        scan::forget_unused_copies(tree, ledger);
        Ok(ledger.clone())
    })
}

/// The ledger as of now.
pub fn look(tree: &WorkTree, policy: &Policy) -> Result<Ledger> {
    Ledger::update(tree, |ledger| ledger.refresh(tree, policy).map(|()| ledger.clone()))
}

pub fn snapshot(tree: &WorkTree, policy: &Policy) -> Result<Snapshot> {
    let ledger =
        if tree.state_dir().join(LEDGER_FILE).exists() { look(tree, policy)? } else { survey(tree, policy)? };
    Ok(Snapshot { tree: tree.clone(), files: ledger.files })
}

/// Raises an alarm for each file that `call` changed with no excuse, and returns the new ones.
pub fn inspect(snapshot: &Snapshot, policy: &Policy, call: &OpenCall, window: Window) -> Result<Raised> {
    inspect_some(snapshot, policy, call, window, |_| true)
}

/// The same for a ticket's records, while the call still runs.
pub fn inspect_records(snapshot: &Snapshot, policy: &Policy, call: &OpenCall) -> Result<()> {
    inspect_some(snapshot, policy, call, Window::Foreground(0), crate::pipeline::is_record).map(drop)
}

fn inspect_some(
    snapshot: &Snapshot,
    policy: &Policy,
    call: &OpenCall,
    window: Window,
    wanted: fn(&str) -> bool,
) -> Result<Raised> {
    let tree = &snapshot.tree;
    let (began, unsure) = match window {
        Window::Foreground(began) => (began, false),
        Window::Unattended => (0, true),
    };
    Ledger::update(tree, |ledger| {
        let standing = ledger.alarms.clone();
        ledger.refresh(tree, policy)?;
        let mut raised = Raised::default();
        for path in differing(&snapshot.files, &ledger.files).into_iter().filter(|path| wanted(path)) {
            let after = digest_of(&ledger.files, &path);
            let is_known =
                standing.get(&path).is_some_and(|alarm| alarm.before == after || alarm.after == after);
            let predates =
                files::stamps(&crate::shell::fs::resolve(&crate::disk::Disk, &tree.root.join(&path)))
                    .is_some_and(|stamps| stamps.changed < began);
            if is_known || predates {
                continue;
            }
            let before = standing
                .get(&path)
                .map_or_else(|| digest_of(&snapshot.files, &path), |alarm| alarm.before.clone());
            let excuse = excuses::excuse(snapshot, ledger, &path, call)?;
            if excuse == Excuse::Routine {
                ledger.alarms.remove(&path);
                ledger.cleared.insert(path.clone(), (after, files::now()));
                if path == policy::PATH {
                    trust::adopt_if_valid(tree)?;
                }
                continue;
            }
            if excuse == Excuse::None {
                ledger.rejected.insert(path.clone(), after.clone());
                raised.add(&path, unsure);
            }
            if path == policy::PATH && !standing.contains_key(&path) {
                trust::hold(tree, before.as_deref())?;
            }
            // What may be a person's edit stays so under an agent's later change.
            let unsure = unsure || standing.get(&path).is_some_and(|alarm| alarm.unsure);
            let quiet = excuse == Excuse::LooserPolicy;
            let route = match standing.get(&path) {
                Some(alarm) => alarm.route.clone(),
                None => snapshot.files.get(&path).and_then(|seen| seen.route.clone()),
            };
            ledger.alarms.insert(path, Alarm { before, after, quiet, unwatched: false, unsure, route });
        }
        Ok(raised)
    })
}

/// Of the files that git shows as changed, the protected ones that were not watched and that an agent's command touched.
pub fn inspect_unwatched(
    tree: &WorkTree,
    policy: &Policy,
    changed: &[&str],
    timeline: &Timeline,
) -> Result<Raised> {
    let protected: Vec<_> = changed.iter().copied().filter(|path| is_protected(policy, path)).collect();
    let mut raised = Raised::default();
    if protected.is_empty() {
        return Ok(raised);
    }
    Ledger::update(tree, |ledger| {
        for path in protected {
            let is_known = ledger.files.contains_key(path)
                || ledger.alarms.contains_key(path)
                || ledger.cleared.contains_key(path)
                || ledger.vouches_for(tree, path);
            let author = last_author(tree, timeline, path);
            if is_known || author == Author::Person {
                continue;
            }
            let committed =
                crate::git::Git::at(&tree.root).contents(&[&format!("HEAD:{path}")])?.pop().flatten();
            let before = committed.map(|content| crate::text::digest(&content));
            let unsure = author == Author::Unknown;
            ledger.alarms.insert(
                path.to_owned(),
                Alarm { before, after: None, quiet: false, unwatched: true, unsure, route: None },
            );
            raised.add(path, unsure);
        }
        Ok(raised)
    })
}

fn last_author(tree: &WorkTree, timeline: &Timeline, path: &str) -> Author {
    let file = tree.root.join(path);
    files::stamps(&file).map_or(Author::Person, |stamps| timeline.author_of(&file, stamps.changed))
}

/// Records that a person stands behind these files as they are now, and behind these staged blobs.
pub fn accept(
    tree: &WorkTree,
    policy: &Policy,
    paths: &[String],
    staged: &[(String, Option<String>)],
) -> Result<()> {
    Ledger::update(tree, |ledger| {
        ledger.refresh(tree, policy)?;
        for path in paths {
            ledger.alarms.remove(path);
            ledger.rejected.remove(path);
            ledger.cleared.insert(path.clone(), (digest_of(&ledger.files, path), files::now()));
        }
        ledger.accepted_blobs.extend(staged.iter().cloned());
        if paths.iter().any(|path| path == policy::PATH) { trust::adopt_if_valid(tree) } else { Ok(()) }
    })
}

/// Records that these files are back as they were, so that the command which put them back raises no alarm.
pub fn note_restored(tree: &WorkTree, policy: &Policy, paths: &[&String]) -> Result<()> {
    Ledger::update(tree, |ledger| {
        ledger.refresh(tree, policy)?;
        for path in paths.iter().filter(|path| !ledger.alarms.contains_key(**path)) {
            ledger.cleared.insert((*path).clone(), (digest_of(&ledger.files, path), files::now()));
        }
        Ok(())
    })
}

/// Notes that checkrein itself is about to write this record.
pub fn vouch(tree: &WorkTree, path: &str, content: &[u8]) -> Result<()> {
    Ledger::update(tree, |ledger| {
        ledger.vouched.insert(path.into(), digest_without_space(content));
        Ok(())
    })
}

pub fn alarms_below(tree: &WorkTree, policy: &Policy, folder: &str) -> Result<Vec<String>> {
    let below = |ledger: Ledger| {
        ledger.loud_alarms().into_iter().filter(|path| path.starts_with(folder)).collect::<Vec<_>>()
    };
    // A person may have put the files right since.
    if below(Ledger::load(tree)?).is_empty() { Ok(Vec::new()) } else { look(tree, policy).map(below) }
}

fn copy_path(tree: &WorkTree, digest: &str) -> PathBuf {
    tree.state_dir().join("copies").join(digest)
}
