//! Which policy is in force: the one on disk, unless an agent's command put it there.

use std::path::PathBuf;

use checkrein_core::policy;
use checkrein_core::policy::shared::{self, Sources};
use checkrein_core::policy::{Policy, loosening};
use checkrein_core::text::digest;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::base_name;

use crate::client;
use crate::git::Git;
use crate::loss::copies::KeptCopy;
use crate::session::policy_files;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::{Alarm, Ledger, restore};

pub struct InForce {
    pub policy: Policy,
    /// The file on disk says something else, or is gone.
    pub held: bool,
    /// The one on disk, while it is held back. What it forbids is forbidden at once.
    pub waiting: Option<Policy>,
}

/// Where the trusted text of one of the policy's files is kept.
pub fn trusted_file(tree: &WorkTree, path: &str) -> PathBuf {
    tree.state_dir().join(base_name(path))
}

/// The policy that a person last stood behind.
pub fn trusted(tree: &WorkTree) -> Result<Option<Sources>> {
    Sources::read(|path| files::read_text(&trusted_file(tree, path)))
}

pub fn on_disk(tree: &WorkTree) -> Result<Option<Sources>> {
    policy_files::on_disk(tree.policy_root(&Disk))
}

/// The alarms that still stand for the policy's files. A person who edits a policy that git brought has made it their own.
fn standing_alarms(tree: &WorkTree, now: Option<&Sources>) -> Result<Vec<Alarm>> {
    let mut standing = Vec::new();
    for (path, alarm) in Ledger::load(tree)?.alarms {
        let file = now.and_then(|sources| sources.files().find(|(own, _)| *own == path));
        let is_as_git_left_it = alarm.after == file.map(|(_, text)| digest(text.as_bytes()));
        if shared::is_source(&path) && (!alarm.quiet || is_as_git_left_it) {
            standing.push(alarm);
        }
    }
    Ok(standing)
}

/// `had_policy`: the conversation began under one, so a missing file is no way out.
/// `command_is_running`: an agent's command may be changing the file right now.
pub fn policy_in_force(
    tree: &WorkTree,
    had_policy: bool,
    command_is_running: impl FnOnce() -> bool,
) -> Result<Option<InForce>> {
    let on_disk = on_disk(tree);
    if let Some(trusted) = &trusted(tree)? {
        let now = on_disk.as_ref().ok().and_then(Option::as_ref);
        if now == Some(trusted) {
            return Ok(Some(InForce {
                policy: client::policy_of(trusted)?,
                held: false,
                waiting: None,
            }));
        }
        let alarms = standing_alarms(tree, now)?;
        let is_agents = alarms.iter().any(|alarm| !alarm.unsure);
        let is_gone = had_policy && matches!(on_disk, Ok(None));
        if !alarms.is_empty() || is_gone || command_is_running() {
            let policy = client::policy_of(trusted)?;
            let waiting = now.and_then(|sources| client::policy_of(sources).ok());
            // Whoever made a policy stricter, no agent gains by it.
            let loosens_nothing = waiting
                .as_ref()
                .is_some_and(|new| loosening::between(&policy, new).is_empty());
            if is_agents || !loosens_nothing {
                return Ok(Some(InForce {
                    policy,
                    held: true,
                    waiting,
                }));
            }
        }
    }
    let Some(sources) = on_disk? else {
        return Ok(None);
    };
    let policy = client::policy_of(&sources)?;
    if tree.git_dir.is_dir() {
        // A checkout that cannot be written to still gets its policy. Agents' commands then fail
        // closed.
        drop(Ledger::update(tree, |ledger| {
            ledger.alarms.retain(|path, _| !shared::is_source(path));
            trust(tree, &sources)
        }));
    }
    Ok(Some(InForce {
        policy,
        held: false,
        waiting: None,
    }))
}

/// git overwrites an ignored file without a word, so a pull may have replaced the policy of `init --local`.
fn trust(tree: &WorkTree, sources: &Sources) -> Result<()> {
    let text = sources.own.as_str();
    let is_committed = || matches!(Git::at(&tree.root).text_at("HEAD", policy::PATH), Ok(Some(committed)) if committed == text);
    if let Some(earlier) = files::read_text(&trusted_file(tree, policy::PATH))?
        .filter(|earlier| earlier != text && tree.local_mark().exists() && is_committed())
    {
        let mut copy = KeptCopy::begin(tree, "git brought the team's policy")?;
        copy.add_content(
            tree,
            &tree.policy_root(&Disk).join(policy::PATH),
            earlier.as_bytes(),
        )?;
        copy.save(tree)?;
    }
    keep(tree, sources)
}

fn keep(tree: &WorkTree, sources: &Sources) -> Result<()> {
    for path in shared::COPIES.iter().skip(sources.copies.len()) {
        files::remove(&trusted_file(tree, path))?;
    }
    // The own file goes last, since it leads to the others.
    for (path, text) in Vec::from_iter(sources.files()).into_iter().rev() {
        files::write(&trusted_file(tree, path), text.as_bytes())?;
    }
    Ok(())
}

/// Trusts the policy on disk, unless an alarm stands for any of its files.
pub(super) fn adopt_if_valid(tree: &WorkTree, ledger: &Ledger) -> Result<()> {
    if ledger.alarms.keys().any(|path| shared::is_source(path)) {
        return Ok(());
    }
    match on_disk(tree)? {
        Some(sources) if client::policy_of(&sources).is_ok() => trust(tree, &sources),
        _ => Ok(()),
    }
}

/// Goes back to the policy from before the alarms, in case another hook took the changed files for a person's.
pub(super) fn hold(tree: &WorkTree, ledger: &Ledger) -> Result<()> {
    let earlier = Sources::read(|path| match ledger.alarms.get(path) {
        Some(Alarm {
            before: Some(digest),
            ..
        }) => {
            Ok(restore::copy_of(tree, digest)?.and_then(|content| String::from_utf8(content).ok()))
        }
        Some(_) => Ok(None),
        None => files::read_text(&trusted_file(tree, path)),
    })?;
    match earlier {
        Some(sources) if client::policy_of(&sources).is_ok() => keep(tree, &sources),
        _ => Ok(()),
    }
}
