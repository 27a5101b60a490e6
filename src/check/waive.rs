//! Gives a waiver: a recorded exception to a rule, for the files that break it on this branch.

use checkrein_core::guard::ruling::Confirmation;
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::{Policy, Rule, Waive};
use checkrein_core::rules::waiver::Waiver;
use checkrein_core::text::some_of;
use checkrein_core::work_tree::WorkTree;

use crate::change::waivers;
use crate::check::local;
use crate::session::actor::{Actor, actor};
use crate::session::log;
use crate::sys::error::{Error, Result};

fn require_right(rule: &Rule, place: &str, actor: &Actor) -> Result<()> {
    let name = &rule.name;
    match rule.waive {
        Waive::No => {
            let help = if rule.require.is_empty() {
                "put the tests back".into()
            } else {
                format!("update {}", rule.require.texts().join(" or "))
            };
            Err(Error::refusal(
                format!("the rule `{name}` cannot be waived ({place})"),
                help,
            ))
        }
        Waive::Person if !actor.has_consent_to(&Confirmation::Waive(name.clone())) => {
            Err(Error::refusal(
                format!("a person must confirm a waiver of `{name}` ({place})"),
                "run `checkrein waive` directly, not from a script, so that the user is asked",
            ))
        }
        _ => Ok(()),
    }
}

/// If nothing sets the rule off, the waiver has no files, and is not kept.
pub fn give(tree: &WorkTree, policy: &Policy, rule: &Rule, reason: String) -> Result<Waiver> {
    let actor = actor(tree)?;
    let place = policy.place_of(rule);
    require_right(rule, &place, &actor)?;
    let waiver = Waiver {
        rule: rule.name.clone(),
        reason,
        files: local::files_to_waive(tree, policy, rule)?,
    };
    if !waiver.files.is_empty() {
        waivers::give(tree, waiver.clone())?;
        let who = actor.calls().last().map_or("a person", |call| &call.caller);
        let cited = format!("[rules.{}] ({place})", rule.name);
        log::note(
            tree,
            LogOutcome::Waived,
            who,
            &some_of(&waiver.files, 3),
            &cited,
        );
    }
    Ok(waiver)
}
