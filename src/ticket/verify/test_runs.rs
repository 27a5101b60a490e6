//! A verification counts as a run of the tests, so the agent is not asked to run them again as its
//! turn ends.

use checkrein_core::testing::run::TestRun;
use checkrein_core::testing::scope::Scope;
use checkrein_core::testing::sight;
use checkrein_core::ticket::Subject;
use checkrein_core::ticket::record::Outcome;
use checkrein_core::work_tree::WorkTree;

use crate::session::conversation::Conversation;
use crate::snapshot::clock;
use crate::sys::error::Result;
use crate::ticket::verify::Verified;

/// Tells the rule `tests-run` what was run. New tests that fail before the code exists pass the
/// verification, but count here as a failed run.
pub fn note(tree: &WorkTree, conversation: &str, verified: &Verified) -> Result<()> {
    let run = &verified.verification;
    let outcome = match (run.subject, run.outcome) {
        (_, Outcome::Unknown) => sight::Outcome::Unknown,
        (Subject::Tests, _) if !run.red.is_empty() => sight::Outcome::Failed,
        (_, outcome) if outcome.is_green() => sight::Outcome::Passed,
        _ => sight::Outcome::Failed,
    };
    let scopes = if run.subject == Subject::Tests {
        verified
            .ran
            .iter()
            .map(|path| Scope::file(&tree.root.join(path)))
            .collect()
    } else {
        vec![Scope::everything(&tree.root)]
    };
    let now = clock::now(tree)?.latest_past;
    Conversation::new(tree, conversation).change_test_runs(|runs| {
        runs.extend(
            scopes
                .into_iter()
                .map(|scope| TestRun::known(scope, outcome, now)),
        );
    })
}
