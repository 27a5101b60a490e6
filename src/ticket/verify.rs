//! `checkrein verify`: runs the policy's commands, and records what they said of this content.

use std::path::{Path, PathBuf};
use std::time::Instant;

use checkrein_core::change::{FileChange, Side};
use checkrein_core::policy::Policy;
use checkrein_core::rules::test_command;
use checkrein_core::ticket::failures::{failures, ran_nothing};
use checkrein_core::ticket::permissions::{Stage, WritePermissions};
use checkrein_core::ticket::record::{CommandRun, Outcome, RecordBody, Verification};
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Subject, Ticket};
use checkrein_core::{paths, policy, text};
use checkrein_shell::fs;
use checkrein_shell::text::printable;

use crate::git::Git;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, process};
use crate::ticket::{bystanders, gather, store};

/// Where commands run, and who hears of it.
pub trait CommandRunner {
    /// The exit code, or `None` if it ran out of time. Output goes to `log`.
    fn run(&self, folder: &Path, command: &str, log: &Path) -> Result<Option<i32>>;
    /// A copy of a commit to run commands in. It is the folder `tree` in the result.
    fn check_out(&self, commit: &str) -> Result<tempfile::TempDir>;
    fn say(&self, line: &str);
}

pub struct Verified {
    pub verification: Verification,
    /// The end of the output of the command that decided it.
    pub output: String,
}

pub struct Verifier<'a> {
    pub policy: &'a Policy,
    pub runner: &'a dyn CommandRunner,
    pub root: &'a Path,
    pub logs: PathBuf,
}

/// One command's run.
pub struct Tried {
    pub run: CommandRun,
    pub log: PathBuf,
}

impl Tried {
    pub fn passed(&self) -> bool {
        self.run.exit == Some(0)
    }
    pub fn output(&self) -> String {
        process::tail(&self.log, usize::MAX)
    }
    pub fn failed_a_test(&self) -> bool {
        !self.passed() && !ran_nothing(self.run.exit, &self.output())
    }
}

impl Verifier<'_> {
    pub fn run(&self, folder: &Path, command: &str) -> Result<Tried> {
        let log = self.logs.join(format!(
            "{}.log",
            text::digest(format!("{}{command}", folder.display()).as_bytes())
        ));
        files::remove(&log)?;
        let start = Instant::now();
        let exit = self.runner.run(folder, command, &log)?;
        Ok(Tried {
            run: CommandRun {
                command: command.into(),
                exit,
                seconds: start.elapsed().as_secs(),
            },
            log,
        })
    }

    fn run_aloud(&self, command: &str) -> Result<Tried> {
        self.runner.say(&format!("running: {}", printable(command)));
        let tried = self.run(self.root, command)?;
        self.runner.say(&format!(
            "  {}, in {} s",
            tried.run.result(),
            tried.run.seconds
        ));
        Ok(tried)
    }

    /// Whether all that failed here also fails in `base`.
    pub fn fails_at(&self, base: &str, tried: &Tried) -> Result<bool> {
        let own = failures(&tried.output(), self.root);
        if own.is_empty() || !tried.failed_a_test() {
            return Ok(false);
        }
        self.runner.say("  trying the same on the base branch");
        let scratch = self.runner.check_out(base)?;
        let copy = fs::resolve(&Disk, &scratch.path().join("tree"));
        let there = self.run(&copy, &tried.run.command)?;
        let is_same = there.failed_a_test() && own.is_subset(&failures(&there.output(), &copy));
        files::remove(&there.log).map(|()| is_same)
    }

    /// The command for one test file, from the root, with no path of this machine in it.
    pub fn command_for(&self, path: &str) -> Option<String> {
        test_command::test_command_from_root(&Disk, self.policy, self.root, path)
    }

    fn commands_for_changed_tests(&self, work: &WorkFacts) -> Vec<String> {
        let changed = work.content.files.keys().filter(|part| {
            paths::is_test(self.policy, part) && self.root.join(paths::file_of(part)).is_file()
        });
        let mut commands: Vec<_> = changed
            .filter_map(|part| self.command_for(paths::file_of(part)))
            .collect();
        commands.dedup();
        commands
    }

    fn red(&self, work: &WorkFacts, must_fail: bool) -> Result<(Outcome, Vec<Tried>)> {
        let mut commands = self.commands_for_changed_tests(work);
        if commands.is_empty() {
            commands = self
                .policy
                .commands
                .test
                .texts()
                .into_iter()
                .map(str::to_owned)
                .collect();
        }
        let mut all = Vec::new();
        for command in &commands {
            let tried = self.run_aloud(command)?;
            let is_red = tried.failed_a_test() && !self.fails_at(&work.content.base, &tried)?;
            all.push(tried);
            if is_red {
                return Ok((Outcome::Passed, all));
            }
        }
        Ok((
            if must_fail {
                Outcome::Failed
            } else {
                Outcome::Passed
            },
            all,
        ))
    }

    fn green(&self, work: &WorkFacts, was_red: Option<&str>) -> Result<(Outcome, Vec<Tried>)> {
        let mut outcome = Outcome::Passed;
        let mut all = Vec::new();
        let base = &work.content.base;
        for command in [&self.policy.commands.lint, &self.policy.commands.test]
            .iter()
            .flat_map(|list| list.texts())
        {
            let tried = self.run_aloud(command)?;
            if !tried.passed() {
                outcome = if self.fails_at(base, &tried)? {
                    Outcome::FailsOnBase
                } else {
                    Outcome::Failed
                };
            }
            all.push(tried);
            if outcome == Outcome::Failed {
                return Ok((outcome, all));
            }
        }
        // The suite may have been told to pass over the ticket's tests, or have stopped before
        // them.
        let mut own = self.commands_for_changed_tests(work);
        own.retain(|command| {
            (outcome == Outcome::FailsOnBase || was_red == Some(command))
                && all.iter().all(|tried| tried.run.command != *command)
        });
        for command in own {
            let tried = self.run_aloud(&command)?;
            // A helper of the tests may hold none itself.
            let has_failed = if was_red == Some(&command) {
                !tried.passed()
            } else {
                tried.failed_a_test()
            };
            if has_failed && !self.fails_at(base, &tried)? {
                self.runner.say(&format!(
                    "  The suite hides this failure. If the test needs the suite's set-up, a \
                     person gives its command under [[tests]] in {}.",
                    policy::PATH
                ));
                all.push(tried);
                return Ok((Outcome::Failed, all));
            }
        }
        Ok((outcome, all))
    }

    /// `agent` is `None` for a person, who spends no retry.
    pub fn verify(&self, ticket: &mut Ticket, agent: Option<&str>) -> Result<Verified> {
        let policy = self.policy;
        let subject = match WritePermissions::by_stage(ticket, policy).stage {
            Stage::Testing => Subject::Tests,
            Stage::Building | Stage::Revising => Subject::Code,
            _ => {
                return Err(Error::new(format!(
                    "{} has no approved plan, so there is nothing to verify",
                    ticket.id()
                ))
                .help("`checkrein status` gives the next step"));
            }
        };
        if policy.commands.test.is_empty()
            && (subject == Subject::Code && policy.commands.lint.is_empty())
        {
            return Err(
                Error::new("the policy names no command to verify with").help(format!(
                    "a person can add `test` under [commands] in {}, or run `checkrein decide \
                     skip verify --reason \"…\"`",
                    policy::PATH
                )),
            );
        }
        let before = gather::work(ticket, policy)?;
        let was_ever_frozen = ticket.freeze(policy).was_ever;
        if subject == Subject::Tests
            && !was_ever_frozen
            && !before
                .content
                .files
                .keys()
                .any(|part| paths::is_test(policy, part))
        {
            return Err(Error::new("no test has been written yet")
                .help("write the tests that the tasks name"));
        }
        let (outcome, tried) = if subject == Subject::Tests {
            self.red(&before, !was_ever_frozen)?
        } else {
            let red = ticket
                .verification(Subject::Tests)
                .and_then(|(_, run)| run.commands.last());
            self.green(&before, red.map(|run| run.command.as_str()))?
        };
        let work = settled(ticket, policy, before)?;
        let hash = if subject == Subject::Tests {
            work.tests_hash(policy)
        } else {
            work.content.hash_of(|_| true)
        };
        let output = tried
            .iter()
            .rfind(|tried| !tried.passed())
            .map(|tried| process::tail(&tried.log, 60))
            .unwrap_or_default();
        let verification = Verification {
            subject,
            outcome,
            commands: tried.into_iter().map(|tried| tried.run).collect(),
            hash,
            content: work.content,
            by_agent: agent.is_some(),
        };
        store::add(
            ticket,
            policy,
            &agent.map_or_else(|| Git::at(self.root).identity(), str::to_owned),
            RecordBody::Verification(verification.clone()),
        )?;
        Ok(Verified {
            verification,
            output,
        })
    }
}

/// The content that the commands judged. Snapshots and lockfiles that they wrote belong to it, and
/// their litter does not.
fn settled(ticket: &Ticket, policy: &Policy, before: WorkFacts) -> Result<WorkFacts> {
    let is_output = |path: &str| paths::is_snapshot(path) || paths::is_generated(path);
    let after = gather::work(ticket, policy)?;
    let is_litter = |file: &&FileChange| {
        file.before == Side::Absent
            && !before.change.paths().contains(&file.path.as_str())
            && !is_output(&file.path)
            && paths::is_code(policy, &file.path)
            && !WritePermissions::by_stage(ticket, policy).is_in_scope(policy, &file.path)
    };
    let litter: Vec<_> = after
        .change
        .files
        .iter()
        .filter(is_litter)
        .map(|file| (file.path.clone(), None))
        .collect();
    let after = if litter.is_empty() {
        after
    } else {
        bystanders::pass_over(ticket, litter).and_then(|()| gather::work(ticket, policy))?
    };
    Ok(
        if after
            .differs_from(&before.content, |part| !is_output(part))
            .is_empty()
        {
            after
        } else {
            before
        },
    )
}
