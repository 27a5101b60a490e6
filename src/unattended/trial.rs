//! Tries `setup` and the suite on the untouched branch, so that no model is paid for what could never pass.

use std::collections::BTreeSet;

use checkrein_core::packages::Checks;
use checkrein_core::paths::is_record;
use checkrein_core::policy::Policy;
use checkrein_core::text::some_of;
use checkrein_shell::wildcard::{Case, wildcard};

use crate::sys::error::{Error, ErrorKind, Result};
use crate::sys::{files, process};
use crate::ticket::gather;
use crate::ticket::verify::runs::Tried;
use crate::unattended::graph::Graph;
use crate::unattended::progress::JobState;
use crate::unattended::{Runner, logs_folder};

const JOB: &str = "sandbox";

/// What to add to the policy, by the output of a command that failed.
fn advice(policy: &Policy, output: &str) -> String {
    let is_listed = |host: &&str| {
        policy
            .run
            .hosts
            .texts()
            .iter()
            .any(|listed| wildcard(listed, host, Case::Ignored))
    };
    let hosts = output.split("https://").skip(1).filter_map(|rest| {
        rest.split(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c))
            .next()
    });
    let unlisted = Vec::from_iter(BTreeSet::from_iter(
        hosts.filter(|host| host.contains('.') && !is_listed(host)),
    ));
    let mut advice = "under [run], give `setup` the command that installs the dependencies, `hosts` the registries that it needs, and `test_env` the tests' variables".to_owned();
    if !unlisted.is_empty() {
        advice += &format!(
            ". The log names {}, which `hosts` lacks",
            some_of(&unlisted, 3)
        );
    }
    let builds = policy.commands.build.texts().join(" && ");
    if !builds.is_empty()
        && !policy
            .run
            .setup
            .as_ref()
            .is_some_and(|setup| setup.contains(&builds))
    {
        advice += &format!(". If the tests need a build, add `&& {builds}` to `setup`");
    }
    advice
}

impl Runner<'_> {
    pub(super) fn try_the_sandbox(&self, graph: &Graph) -> Result<()> {
        self.view.set(JOB, JobState::Running(1));
        let unset: Vec<_> = self
            .policy
            .run
            .test_env
            .texts()
            .into_iter()
            .filter(|name| !name.contains('=') && std::env::var_os(name).is_none())
            .collect();
        if !unset.is_empty() {
            self.view.note(
                JOB,
                &format!(
                    "`test_env` names variables that are not set here: {}",
                    some_of(&unset, 5)
                ),
            );
        }
        let planned = self.ticket.grants().files;
        let planned: Vec<_> = planned.iter().map(String::as_str).collect();
        // Once the work has begun, its tests may fail on purpose, so only the set-up is tried.
        let commands = if graph.nodes.iter().any(|node| node.is_done) {
            Vec::new()
        } else {
            Checks::of(self.policy, &planned).test
        };
        let tried = self.in_copy(
            &self.head()?,
            &[],
            &self.journal.new_logs(JOB)?,
            |verifier| {
                commands.iter().try_for_each(|command| {
                    self.require_suite_starts(&verifier.run(verifier.root, command)?)
                })
            },
        );
        match tried {
            Err(error) if error.kind == ErrorKind::SetupFailed => {
                let log = files::read_lossy(&logs_folder(&self.ticket).join("setup.log"));
                Err(error.help(advice(self.policy, &log.unwrap_or_default())))
            }
            other => other.map(|()| self.view.set(JOB, JobState::Passed(1))),
        }
    }

    /// Fails if a test command cannot start in the sandbox. Tests that run and fail are only noted.
    fn require_suite_starts(&self, Tried { trial, log, .. }: &Tried) -> Result<()> {
        if trial.has_passed() {
            return Ok(());
        }
        // The ticket's own tests may be there already, and wait for their code.
        let is_untouched = gather::work(&self.ticket, self.policy)?
            .content
            .files
            .is_empty();
        let loads_nothing = is_untouched
            && trial.failures().next().is_some()
            && !trial.results().any(|test| test.has_run());
        if loads_nothing || (!trial.has_started() && trial.exit.is_some()) {
            let message = format!(
                "`{}` does not start in the sandbox. Its log is {}\n{}",
                trial.command,
                log.display(),
                process::tail(log, 10)
            );
            return Err(Error::new(message).help(advice(self.policy, &process::end_of(log))));
        }
        self.view.note(
            JOB,
            &format!(
                "this fails before any agent has started: {}",
                some_of(&trial.failure_names(), 3)
            ),
        );
        let mut hidden = self.git.files_at("HEAD", &[])?;
        hidden.retain(|path| !is_record(path) && self.sandbox.is_withheld(path));
        if !hidden.is_empty() {
            self.view.note(
                JOB,
                &format!(
                    "[never] read keeps these tracked files out of it: {}",
                    some_of(&hidden, 3)
                ),
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_advice_names_the_host_and_the_build() {
        let text = "version = 1\n[commands]\nbuild = 'make'\n[run]\nhosts = '*.pypi.org'\n";
        let policy = checkrein_core::policy::Policy::parse(text, &[]).unwrap();
        let advice = super::advice(
            &policy,
            "GET https://a.pypi.org/x\n403 https://mirror.example/y",
        );
        assert!(
            advice.contains("names mirror.example, which") && advice.contains("`&& make`"),
            "{advice}"
        );
    }
}
