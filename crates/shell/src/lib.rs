//! From the text of a bash command to its effects: what it runs, reads and writes.
//!
//! [`parse`] builds a tree, [`walk`] follows it as bash would, and [`programs`] knows what each
//! program does with its arguments. Nothing here knows the policy.

pub mod danger;
mod effect;
mod families;
pub mod fs;
pub mod glob;
pub mod in_memory;
mod input;
pub mod invocation;
mod parse;
pub mod patch;
pub mod platform;
mod powershell;
mod programs;
mod syntax;
pub mod text;
pub mod value;
mod walk;
pub mod wildcard;

pub use crate::danger::{
    Discard, GitDiscard, GitStep, Harm, HarmKind, PushTarget, Search, Secret, StashEntry, Tracking,
};
pub use crate::effect::{Effect, Evasion, May, Reach};
pub use crate::input::{Dialect, MAX_COMMAND_BYTES, MAX_NESTING, Surroundings, Unreadable};
pub use crate::invocation::{Invocation, is_flag};
pub use crate::parse::plain_words;
pub use crate::programs::harms::harm_of_sql;

/// Every effect that `command` may have, in the order met. Only a write may come twice, with
/// unknown code in between.
pub fn effects(command: &str, surroundings: &Surroundings) -> Result<Vec<Effect>, Unreadable> {
    if command.len() > MAX_COMMAND_BYTES {
        return Err(Unreadable::TooLong);
    }
    if command.contains('\0') {
        return Err(Unreadable::Syntax("it holds a NUL character".into()));
    }
    walk::walk(
        &parse::in_dialect(command, 0, surroundings.dialect)?,
        surroundings,
        programs::start,
    )
}
