//! Tries `setup` and the tests in the sandbox before any agent starts, so that no tokens are spent
//! on work that could never pass.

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
use crate::unattended::{Runner, journal};

const JOB: &str = "sandbox";

/// The hosts that a command's output mentions, and that the policy does not list.
fn unlisted_hosts<'a>(policy: &Policy, output: &'a str) -> Vec<&'a str> {
    let listed = policy.run.hosts.texts();
    let mut hosts = BTreeSet::new();
    for address in output.split("https://").skip(1) {
        let mut parts = address.split(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c));
        let host = parts.next().unwrap_or_default();
        let is_listed = listed
            .iter()
            .any(|pattern| wildcard(pattern, host, Case::Ignored));
        if host.contains('.') && !is_listed {
            hosts.insert(host);
        }
    }
    Vec::from_iter(hosts)
}

/// What to add to the policy, going by the output of a command that failed.
fn advice(policy: &Policy, output: &str) -> String {
    let mut advice = String::from(
        "under [run], give `setup` the command that installs the dependencies, `hosts` the \
         registries that it needs, and `test_env` the tests' variables",
    );
    let unlisted = unlisted_hosts(policy, output);
    if !unlisted.is_empty() {
        let hosts = some_of(&unlisted, 3);
        advice += &format!(". The log names {hosts}, which `hosts` lacks");
    }
    let builds = policy.commands.build.texts().join(" && ");
    let setup = policy.run.setup.as_deref().unwrap_or_default();
    if !builds.is_empty() && !setup.contains(&builds) {
        advice += &format!(". If the tests need a build, add `&& {builds}` to `setup`");
    }
    advice
}

impl Runner<'_> {
    pub(super) fn try_the_sandbox(&self, graph: &Graph) -> Result<()> {
        self.view.set(JOB, JobState::Running(1));
        let mut unset = self.policy.run.test_env.texts();
        unset.retain(|name| !name.contains('=') && std::env::var_os(name).is_none());
        if !unset.is_empty() {
            let names = some_of(&unset, 5);
            let note = format!("`test_env` names variables that are not set here: {names}");
            self.view.note(JOB, &note);
        }
        let planned = self.ticket.grants().files;
        let planned: Vec<_> = planned.iter().map(String::as_str).collect();
        // Once the work has begun, its tests may fail on purpose, so only the set-up is tried.
        let commands = if graph.nodes.iter().any(|node| node.is_done) {
            Vec::new()
        } else {
            Checks::of(self.policy, &planned).test
        };
        let (head, logs) = (self.head()?, self.journal.new_logs(JOB)?);
        let tried = self.in_copy(&head, &[], &logs, |verifier| {
            for command in &commands {
                self.require_suite_starts(&verifier.run(verifier.root, command)?)?;
            }
            Ok(())
        });
        match tried {
            Err(error) if error.kind == ErrorKind::SetupFailed => {
                let log = files::read_lossy(&journal::setup_log(&self.ticket));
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
        let names = some_of(&trial.failure_names(), 3);
        let note = format!("this fails before any agent has started: {names}");
        self.view.note(JOB, &note);
        let mut hidden = self.git.files_at("HEAD", &[])?;
        hidden.retain(|path| !is_record(path) && self.sandbox.is_withheld(path));
        if !hidden.is_empty() {
            let names = some_of(&hidden, 3);
            let note = format!("[never] read keeps these tracked files out of it: {names}");
            self.view.note(JOB, &note);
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
