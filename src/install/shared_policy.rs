//! Fetches the shared policies that `extends` leads to, and plans their copies.
//!
//! Each copy is committed, so that no hook needs the network. Its header is the *pin*, which names
//! the commit that it was taken from.

use std::collections::BTreeSet;

use checkrein_core::policy::shared::{COPIES, Origin, Pinned, Sources};
use checkrein_core::policy::{PATH, PolicyError, loosening};
use checkrein_core::text::{clipped, plain_lines, without_bom};
use checkrein_shell::text::printable;

use crate::client;
use crate::git::Git;
use crate::install::policy_after;
use crate::session::policy_files;
use crate::sys::edits::FileEdits;
use crate::sys::error::{Error, ErrorKind, Result, no_policy};
use crate::sys::files;

/// When a shared policy is fetched from its repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refresh {
    /// Only if there is no copy of what `extends` names.
    IfMissing,
    /// Also to see that the copy is what its pin names.
    ToPin,
    /// To move the pin to where the branch or tag is now.
    ToLatest,
}

pub fn plan(plan: &mut FileEdits, refresh: Refresh) -> Result<()> {
    let mut text = plan.read(PATH)?.ok_or_else(no_policy)?;
    let mut holder = PATH;
    let mut followed: Vec<Origin> = Vec::new();
    for path in COPIES {
        let named = Origin::named_in(&text).map_err(|error| {
            let source = without_bom(&text).to_owned();
            explained(PolicyError {
                path: holder,
                source,
                ..error
            })
        })?;
        let Some(origin) = named else {
            remove_copy(plan, path)?;
            text.clear();
            continue;
        };
        if followed
            .iter()
            .any(|other| other.git == origin.git && other.path == origin.path)
        {
            let message = format!(
                "the shared policies extend one another in a circle, back to {} in {}",
                origin.path, origin.git
            );
            return Err(Error::new(printable(&message))
                .help("take `extends` out of one of them; nothing was changed"));
        }
        text = plan_copy(plan, path, &origin, refresh)?;
        holder = path;
        followed.push(origin);
    }
    if followed.is_empty() && refresh == Refresh::ToLatest {
        return Err(Error::new("the policy extends no shared one")
            .help("name one with `checkrein init --extends ADDRESS`"));
    }
    if plan
        .edits
        .iter()
        .any(|edit| COPIES.contains(&edit.path.as_str()))
    {
        client::lay_policy(&plan.policy_sources()?.unwrap_or_default()).map_err(explained)?;
        note_differences(plan)?;
    }
    Ok(())
}

/// Removes the copy of a shared policy. A file at that path which is no such copy stays.
fn remove_copy(plan: &mut FileEdits, path: &str) -> Result<()> {
    if plan
        .read(path)?
        .is_some_and(|text| Pinned::of_copy(&text).is_some())
    {
        plan.set(path, None)?;
    }
    Ok(())
}

/// Gives the text that the copy will have.
fn plan_copy(
    plan: &mut FileEdits,
    path: &str,
    origin: &Origin,
    refresh: Refresh,
) -> Result<String> {
    let kept = plan.read(path)?.unwrap_or_default();
    let pin =
        Pinned::of_copy(&kept).filter(|pin| pin.origin == *origin && refresh != Refresh::ToLatest);
    if pin.is_some() && refresh == Refresh::IfMissing {
        return Ok(kept);
    }
    let scratch = files::scratch_folder()?;
    let folder = scratch.path().join("source");
    let source = match Git::at(&plan.root).clone_history(&origin.git, &folder) {
        Ok(source) => source,
        Err(error) => {
            let cause = format!(
                "cannot reach {}: {}",
                printable(&origin.git),
                clipped(&error.message, 300)
            );
            if pin.is_none() {
                let help = "see that `git clone` can read that address; nothing was changed";
                return Err(Error::new(cause).help(help));
            }
            plan.notes.push(format!(
                "{path} was not compared with its source, because git {cause}"
            ));
            return Ok(kept);
        }
    };
    if let Some(pin) = &pin
        && source.text_at(&pin.commit, &origin.path)?
            != source.text_at(&origin.reference, &origin.path)?
    {
        plan.notes.push(format!(
            "the source of {path} has changed since its pin. `checkrein sync --update` moves on."
        ));
    }
    let copy = read_copy(&source, origin, pin)?;
    if plain_lines(without_bom(&kept)) != copy {
        // If the pin has not moved, the difference is somebody's edit.
        if Pinned::of_copy(&kept).is_none_or(|old| Some(old) == Pinned::of_copy(&copy)) {
            plan.keep_copy_of(path);
        }
        plan.set(path, Some(copy.clone()))?;
    }
    Ok(copy)
}

/// The copy of the policy at the pin, or with no pin at the latest commit.
fn read_copy(source: &Git, origin: &Origin, pin: Option<Pinned>) -> Result<String> {
    let Origin {
        git,
        path,
        reference,
    } = origin;
    let lacks = |what: String, help: &str| {
        Error::new(printable(&format!("{git} has no {what}"))).help(help)
    };
    let Some(latest) = source.commit_id(reference) else {
        return Err(lacks(
            format!("branch, tag or commit `{reference}`"),
            "correct `ref` in `extends`; nothing was changed",
        ));
    };
    let pin = pin.unwrap_or(Pinned {
        origin: origin.clone(),
        commit: latest.clone(),
    });
    // A pin may be an older commit of the branch. A commit outside its history is refused, since it
    // could come from anybody's branch.
    if !source.is_ancestor(&pin.commit, &latest) {
        let error = lacks(
            format!("commit {} in the history of `{reference}`", pin.commit),
            "run `checkrein sync --update`",
        );
        return Err(error.of_kind(ErrorKind::Refused));
    }
    match source.text_at(&pin.commit, path)? {
        Some(text) => Ok(pin.copy(&text)),
        None => Err(lacks(
            format!("file {path} at `{reference}`"),
            "correct `path` in `extends`; nothing was changed",
        )),
    }
}

/// Words an error in a shared policy by its source, since the copy that it points into was never
/// written.
fn explained(error: PolicyError) -> Error {
    let Some(pin) = Pinned::of_copy(&error.source) else {
        return error.into();
    };
    let message = format!(
        "the shared policy {} is not valid: {}",
        pin.described(),
        error.message
    );
    Error::new(printable(&message)).help(format!("{}; nothing was changed", error.help))
}

/// Says what the new copies loosen and tighten.
fn note_differences(plan: &mut FileEdits) -> Result<()> {
    let parsed = |sources: Option<Sources>| client::policy_of(&sources?).ok();
    // If `extends` has been edited, the policy on disk no longer matches its copies, so compare
    // with the committed one.
    let committed = || {
        policy_files::at(&Git::at(&plan.root), "HEAD")
            .ok()
            .and_then(parsed)
    };
    let old = parsed(policy_files::on_disk(&plan.root)?).or_else(committed);
    let (Some(old), Ok(new)) = (old, policy_after(plan)) else {
        return Ok(());
    };
    if old.shared.is_empty() || old.shared == new.shared {
        return Ok(());
    }
    let mut notes = Vec::new();
    for pin in new.shared.iter().filter(|pin| !old.shared.contains(pin)) {
        notes.push(format!("the shared policy is now {}.", pin.described()));
    }
    for found in loosening::between(&old, &new) {
        notes.push(format!("loosened: {}", found.what));
    }
    let tightened: BTreeSet<_> = loosening::between(&new, &old)
        .into_iter()
        .map(|found| found.key)
        .collect();
    if !tightened.is_empty() {
        notes.push(format!(
            "tightened: {}",
            Vec::from_iter(tightened).join(", ")
        ));
    }
    plan.notes
        .extend(notes.iter().map(|note| printable(note).into_owned()));
    Ok(())
}
