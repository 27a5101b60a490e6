//! Watches a commit's hooks, so that what a formatter among them rewrites keeps its evidence.

use std::path::PathBuf;

use checkrein_core::policy::Policy;
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::formatting::Fingerprints;
use checkrein_core::ticket::record::{Record, RecordBody};
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::sys::error::Result;
use crate::sys::{files, time};
use crate::ticket::gather::Version;
use crate::ticket::{gather, store};

const BY: &str = "the commit's hooks";

/// The work as a commit began.
#[derive(Serialize, Deserialize)]
struct BeforeHooks {
    /// Names the commit or the call, so that nothing later is taken for its hooks' doing.
    occasion: String,
    fingerprints: Fingerprints,
}

fn file(ticket: &Ticket) -> PathBuf {
    ticket.state_dir().join("before-hooks.json")
}

/// git gives all the hooks of one commit the same date and index.
pub fn this_commit() -> Option<String> {
    let [date, index] = ["GIT_AUTHOR_DATE", "GIT_INDEX_FILE"].map(|name| std::env::var(name).ok());
    Some(format!("{} {}", date?, index?))
}

pub fn begin(ticket: &Ticket, policy: &Policy, occasion: &str) -> Result<()> {
    let mut fingerprints = ticket.fingerprints(&gather::work(ticket, policy)?.content);
    // Hook managers put the staged version in the file's place while they work, and that is no
    // formatter's doing.
    let staged_only = Git::at(&ticket.tree.root).status()?.staged_only;
    fingerprints
        .parts
        .retain(|part, _| !staged_only.contains_key(checkrein_core::paths::file_of(part)));
    files::write_json(
        &file(ticket),
        &BeforeHooks {
            occasion: occasion.into(),
            fingerprints,
        },
    )
}

/// Records what has been rewritten since one of these occasions began. While the hooks still run,
/// only `staged` files count.
pub fn settle(
    ticket: &mut Ticket,
    policy: &Policy,
    occasions: &[String],
    staged: Option<&[&str]>,
) -> Result<()> {
    let begun = files::read_json::<BeforeHooks>(&file(ticket))?
        .filter(|begun| occasions.contains(&begun.occasion));
    let mut before = match begun {
        Some(begun) => begun.fingerprints,
        // pre-commit and prek set unstaged edits aside, so a file differs from the index only by
        // their hooks.
        None if staged.is_some() && std::env::var_os("PRE_COMMIT").is_some() => Fingerprints {
            parts: gather::work_at(ticket, policy, Version::Index)?
                .content
                .files,
            ..Fingerprints::default()
        },
        None => return Ok(()),
    };
    match staged {
        Some(staged) => {
            before
                .parts
                .retain(|part, _| staged.contains(&checkrein_core::paths::file_of(part)));
            before
                .blocks
                .retain(|path, _| staged.contains(&path.as_str()));
        }
        None => files::remove(&file(ticket))?,
    }
    let rewrites = ticket.rewrites(
        policy,
        &before,
        &ticket.fingerprints(&gather::work(ticket, policy)?.content),
    );
    if rewrites.is_empty() {
        return Ok(());
    }
    let path = store::add_with(ticket, policy, |_| {
        Record::new(time::now(), BY, RecordBody::Formatted { rewrites })
    })?;
    // CI needs the record beside the rewritten files. A commit of named paths has an index that is
    // thrown away.
    let takes_more = staged.is_some()
        && !std::env::var("GIT_INDEX_FILE").is_ok_and(|index| index.contains("next-index"));
    if takes_more {
        Git::at(&ticket.tree.root).stage_beside(&path, &ticket.origin_path())?;
    }
    Ok(())
}
