//! Runs the tests again in a clean copy, if the work tree holds uncommitted files that are not the
//! ticket's. Those will not be pushed, so the tests must pass without them.

use checkrein_core::results::Trial;
use checkrein_core::text::some_of;
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_shell::fs;
use checkrein_shell::text::printable;

use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::ticket::contents::BranchFiles;
use crate::ticket::verify::Seen;
use crate::ticket::verify::runs::{Tried, Verifier};

/// `trials` are the runs in the work tree. A failure of the work alone becomes the problem in
/// `seen`.
pub(super) fn run(
    verifier: &Verifier,
    ticket: &Ticket,
    work: &WorkFacts,
    trials: &[Trial],
    seen: &mut Seen,
) {
    if trials.is_empty() {
        return;
    }
    let files = some_of(&Vec::from_iter(&work.beside), 10);
    verifier.runner.say(&format!(
        "running the tests again in a clean copy, without uncommitted files that are not the \
         ticket's: {}",
        printable(&files)
    ));
    let what = match first_new_failure(verifier, ticket, work, trials) {
        Ok(None) => return,
        Ok(Some(tried)) => {
            let what = format!("`{}` fails", tried.trial.command);
            seen.failed = Some(tried);
            what
        }
        Err(error) => {
            let mut cause = error.message;
            verifier.runner.mask(&mut cause);
            verifier.runner.say(&cause);
            "the tests could not be run".into()
        }
    };
    seen.problem = Some(format!(
        "{what} in a clean copy. That copy lacks uncommitted changes to {files}, which will not \
         be pushed unless the user commits them"
    ));
}

fn first_new_failure(
    verifier: &Verifier,
    ticket: &Ticket,
    work: &WorkFacts,
    trials: &[Trial],
) -> Result<Option<Tried>> {
    let commit = BranchFiles::of(&ticket.tree).commit(work)?;
    let scratch = verifier.runner.check_out(&commit)?;
    let copy = fs::resolve(&Disk, &scratch.path().join("tree"));
    for here in trials {
        let tried = verifier.run(&copy, &here.command)?;
        let known = here.failure_names();
        let is_known = !here.has_passed()
            && tried
                .trial
                .failure_names()
                .iter()
                .all(|name| known.contains(name));
        if !tried.trial.has_passed() && !is_known {
            return Ok(Some(tried));
        }
    }
    Ok(None)
}
