//! Finds the project that a command runs in, its policy, and whether a person runs the command.

use std::path::PathBuf;

use checkrein_core::policy::Policy;
use checkrein_core::text::one_line;
use checkrein_core::work_tree::WorkTree;

use crate::cli::warn;
use crate::git::Git;
use crate::session::actor::{actor, unguarded_notice};
use crate::sys::error::{Error, Result};
use crate::sys::{disk, error};
use crate::watch::active_policy::{self, AgentCommand, IfFileIsGone};
use crate::{install, secrets};

pub fn here() -> Result<PathBuf> {
    std::env::current_dir()
        .map_err(|cause| Error::new(format!("cannot find the current directory: {cause}")))
}

/// The policy that the hooks would use now.
pub fn policy_of(tree: &WorkTree) -> Result<Option<Policy>> {
    let (if_gone, command) = if actor(tree)?.is_agent() {
        (IfFileIsGone::KeepTrusted, AgentCommand::MayBeRunning)
    } else {
        (IfFileIsGone::NoPolicy, AgentCommand::NotRunning)
    };
    Ok(active_policy::policy_in_force(tree, if_gone, || command)?.map(|in_force| in_force.policy))
}

/// Tells of an agent that no hook holds.
pub fn warn_if_unguarded(tree: &WorkTree) {
    drop(warn(&unguarded_notice(tree).unwrap_or_default()));
}

/// An agent's command restores nothing, since the person must hear of what an agent took.
pub fn restore_lost_set_up(tree: &WorkTree) {
    if actor(tree).is_ok_and(|actor| !actor.is_agent())
        && let Ok(Some(notice)) = install::lost::restore(tree)
    {
        drop(warn(&format!("{notice}\n")));
    }
}

pub fn project() -> Result<(WorkTree, Policy)> {
    let tree = Git::current_work_tree()?;
    let policy = policy_of(&tree)?.ok_or_else(error::no_policy)?;
    warn_if_unguarded(&tree);
    Ok((tree, policy))
}

/// As [`project`], for commands that need no git.
pub fn project_here() -> Result<(WorkTree, Policy)> {
    let tree = disk::project_at(&here()?).ok_or_else(error::no_policy)?;
    let policy = policy_of(&tree)?.ok_or_else(error::no_policy)?;
    Ok((tree, policy))
}

/// The guard refuses these commands by name. This catches a script that runs them.
pub fn for_people_only(tree: &WorkTree, command: &str) -> Result<()> {
    if !actor(tree)?.is_agent() {
        Ok(())
    } else {
        Err(Error::new(format!(
            "`checkrein {command}` is for people, and this is an agent's command"
        ))
        .help("ask the user to run it in a terminal of their own"))
    }
}

/// A reason as it goes on the record: one line, which says something and holds no secret.
pub fn reason(text: &str) -> Result<String> {
    const MAX_CHARS: usize = 500;
    let (tree, policy) = project_here()?;
    let line = secrets::scrubbed(&tree, &policy, &one_line(text));
    if !line.contains(char::is_alphanumeric) || line.chars().count() > MAX_CHARS {
        let message = format!("this needs a reason, of at most {MAX_CHARS} characters");
        return Err(Error::new(message).help("say why, for those who review the work"));
    }
    Ok(line)
}
