//! Tells a person what to do about a run that stopped short.

use checkrein_core::policy::Policy;

use crate::client::HEADLESS;
use crate::unattended::needs;
use crate::unattended::progress::{Cause, JobState};
use crate::unattended::proxy::ModelTrouble;

fn for_cause(cause: Cause, document: &str) -> Option<String> {
    let what = match cause {
        // The ticket's own next step says more.
        Cause::Verification => return None,
        Cause::AttemptsSpent => format!(
            "Read the logs. Then change {document} and approve it, or run `checkrein decide retry \
             --reason \"…\"`"
        ),
        Cause::Model(ModelTrouble::KeyRefused) => format!(
            "The model refused its key. Set a valid one in {}",
            HEADLESS.key_variables.join(" or ")
        ),
        Cause::Model(ModelTrouble::Unreachable) => format!(
            "The model cannot be reached. Check the network, and {} if it is set",
            HEADLESS.address_variable
        ),
        Cause::Model(ModelTrouble::Busy) => {
            "The model is overloaded, or your rate limit is reached. Wait a while".into()
        }
        Cause::Setup => "`setup` under [run] failed. Read setup.log and mend that".into(),
        Cause::Fault => "The agent's program or the sandbox failed, which spent no attempt. Read \
                         the logs and mend that"
            .into(),
    };
    Some(format!("{what}, and run it again."))
}

/// One piece of advice for each cause among the jobs. `document` is where the jobs come from.
pub fn for_jobs(rows: &[(String, JobState)], document: &str) -> Vec<String> {
    let is_left = |id: &String| rows.contains(&(id.clone(), JobState::ForAPerson));
    let mut all = Vec::new();
    for (_, state) in rows {
        let advice = match state {
            JobState::Failed(cause, _) => for_cause(*cause, document),
            JobState::Blocked(by) if is_left(by) => Some(format!(
                "{by} names no file. Do it, tick it in {document}, and run it again."
            )),
            _ => None,
        };
        if let Some(advice) = advice
            && !all.contains(&advice)
        {
            all.push(advice);
        }
    }
    all
}

/// Advice for a sandbox that is installed but did not start, going by what it printed.
pub fn for_sandbox(policy: &Policy, output: &str) -> &'static str {
    let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    if says(&["namespace", "uid map", "RTM_NEWADDR"]) {
        "let bubblewrap make user namespaces, which a container or Ubuntu's AppArmor may forbid"
    } else if !needs::uses_srt(policy) {
        "correct `sandbox` under [run]; it must run the words that follow it"
    } else if says(&["env: ", "SyntaxError"]) {
        "install Node.js 22.12 or later, which srt needs"
    } else {
        "see whether `srt -- true` works here, or set another `sandbox` under [run]"
    }
}
