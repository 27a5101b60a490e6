//! Runs the policy's examples through the guard.

use checkrein_core::event::{Caller, ToolCall, Verdict};
use checkrein_core::guard;
use checkrein_core::guard::GuardContext;

use crate::git::queries::RealGit;
use crate::lint::{Check, Diagnostics, LintContext, in_policy};
use crate::sys::disk;
use crate::sys::disk::Disk;

pub const CHECK: Check = Check {
    name: "failed-example",
    summary: "An example in the policy gets another verdict than it says.",
    why: "Examples are the policy's tests. They are judged by the same code as an agent's calls.",
    remedy: "Correct the policy or the example. `allowlist explain` shows each step.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    let (Some(policy), Some(project)) = (subject.policy, &subject.input.project) else {
        return;
    };
    let root = &project.tree.root;
    let context = GuardContext {
        policy,
        disk: &Disk,
        git: &RealGit::default(),
        machine: &project.machine,
        tree: &project.tree,
        cwd: root,
        conversation: "",
        permissions: &|_| Default::default(),
        progress: &|_| Default::default(),
        unmasked_files: &|_| Default::default(),
    };
    for examples in &policy.examples {
        for (wanted, list) in [
            (Verdict::Allow, &examples.allow),
            (Verdict::Ask, &examples.ask),
            (Verdict::Deny, &examples.deny),
        ] {
            for example in &list.entries {
                let judgement = guard::judge(
                    &context,
                    &Caller::named(&examples.agent),
                    &ToolCall::spelt(&example.text, root, disk::home().as_deref()),
                );
                // Examples test the rules themselves, in observe mode too.
                let strictest = judgement.rulings.iter().max_by_key(|ruling| ruling.verdict);
                let Some(deciding) = strictest.filter(|ruling| ruling.verdict != wanted) else {
                    continue;
                };
                let message = format!(
                    "for `{}`, `{}` gets {}, not {}",
                    examples.agent,
                    example.text,
                    deciding.verdict.word(),
                    wanted.word()
                );
                sink.error(
                    in_policy(policy, &example.span),
                    message,
                    format!("decided by: {}", deciding.citation(policy)),
                );
            }
        }
    }
}
