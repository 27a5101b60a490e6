//! Checks a commit that an agent makes with jj. jj runs none of git's hooks, so the check is made
//! before the command.

use checkrein_core::diagnostic::Severity;
use checkrein_core::guard::ruling::Ruling;
use checkrein_core::text::some_of;
use checkrein_shell::text::listed;
use checkrein_shell::{Effect, Invocation};

use crate::check::local::{self, Judged};
use crate::git::jj;
use crate::supervision::context::Context;
use crate::supervision::runs;
use crate::sys::error::Result;
use crate::watch;

fn commits_with_jj(run: &Invocation) -> bool {
    let commits = |word: &&str| listed("commit ci squash split absorb new push", word);
    run.name() == "jj" && !run.inspects && run.words().iter().take(2).any(commits)
}

pub fn rulings(context: &Context, effects: &[Effect]) -> Result<Vec<Ruling>> {
    if !context.has_git || !runs(effects).any(commits_with_jj) {
        return Ok(Vec::new());
    }
    let tree = context.current_tree();
    jj::catch_up(&tree)?;
    let action = || "commit with jj".to_owned();
    let mut rulings = Vec::new();
    let alarms = watch::look(&tree, &context.policy)?.reported_alarms();
    if !alarms.is_empty() {
        let rule = format!(
            "no person made or accepted the change to {}",
            some_of(&alarms, 3)
        );
        rulings.push(Ruling::built_in(
            action(),
            &rule,
            "Undo it with `checkrein restore`.",
        ));
    }
    for finding in local::check_local(&tree, &context.policy, Judged::Uncommitted)?.findings {
        if finding.severity == Severity::Error {
            rulings.push(Ruling::built_in(action(), &finding.message, finding.help));
        }
    }
    Ok(rulings)
}
