//! Starts git before its answer is needed, so that it loads while other work goes on.

use std::cell::RefCell;
use std::process::{Child, Command, Stdio};

use crate::sys::process;

thread_local! {
    /// Each process, with its whole command line. One whose answer is never needed ends when we do,
    /// since its pipes close.
    static STARTED: RefCell<Vec<(String, Child)>> = const { RefCell::new(Vec::new()) };
}

/// Starts a command, which must change nothing. If it cannot start, the later run reports why.
pub(super) fn start(mut command: Command) {
    if let Ok(child) = process::start(&mut command, Stdio::piped()) {
        STARTED.with_borrow_mut(|started| started.push((format!("{command:?}"), child)));
    }
}

/// The process that was started for this very command, if there is one.
pub(super) fn take(command: &Command) -> Option<Child> {
    STARTED.with_borrow_mut(|started| {
        let place = started
            .iter()
            .position(|(line, _)| *line == format!("{command:?}"))?;
        Some(started.swap_remove(place).1)
    })
}
