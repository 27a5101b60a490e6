//! Checks a commit that an agent makes with jj. jj runs none of git's hooks, so the check is made
//! before the command.

use checkrein_core::diagnostic::Severity;
use checkrein_core::guard::ruling::Ruling;
use checkrein_core::text::some_of;
use checkrein_shell::Effect;

use crate::check::local;
use crate::git::jj;
use crate::supervision::context::Context;
use crate::sys::error::Result;
use crate::watch;

pub fn rulings(context: &Context, effects: &[Effect]) -> Result<Vec<Ruling>> {
    let commits = |effect: &Effect| matches!(effect, Effect::Run(run) if run.name() == "jj" && !run.inspects && run.words().iter().take(2).any(|word| checkrein_shell::text::listed("commit ci squash split absorb new push", word)));
    if !context.has_git || !effects.iter().any(commits) {
        return Ok(Vec::new());
    }
    let tree = context.current_tree();
    jj::catch_up(&tree)?;
    let action = || "commit with jj".to_owned();
    let alarms = watch::look(&tree, &context.policy)?.reported_alarms();
    let mut rulings = Vec::from_iter((!alarms.is_empty()).then(|| {
        Ruling::built_in(
            action(),
            &format!(
                "no person made or accepted the change to {}",
                some_of(&alarms, 3)
            ),
            "Undo it with `checkrein restore`.",
        )
    }));
    let blocking = local::check_local(&tree, &context.policy, false)?
        .findings
        .into_iter()
        .filter(|finding| finding.severity == Severity::Error);
    rulings
        .extend(blocking.map(|finding| Ruling::built_in(action(), &finding.message, finding.help)));
    Ok(rulings)
}
