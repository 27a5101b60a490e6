//! Takes one job from its prompt to its commit, in as many attempts as it is allowed.
//!
//! A *failure* is the agent's: it spends an attempt, and the next prompt tells of it. A *fault* is
//! an error of the sandbox, the client or the model, and spends none.

use std::path::Path;
use std::time::Duration;

use checkrein_core::ids::{CommitId, Digest};
use checkrein_core::text::{clipped, count};
use checkrein_core::ticket::permissions::is_named;
use checkrein_core::ticket::record::Choice;
use checkrein_shell::Tracking;
use checkrein_shell::fs::is_in_dependency_folder;

use crate::git::Git;
use crate::git::trees::TreeEntry;
use crate::session::task_scope::TaskScope;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, ErrorKind, Result};
use crate::sys::{files, process};
use crate::unattended::graph::Node;
use crate::unattended::progress::{Cause, JobState};
use crate::unattended::proxy::ModelTrouble;
use crate::unattended::sandbox::NetworkAccess;
use crate::unattended::{Runner, agent_command, prompts};

/// How often a job is tried again after a fault.
const MAX_FAULTS: u32 = 3;

/// Why an attempt failed, in words for the agent.
pub type Failure = String;

/// A job's own check of a change that keeps to the job's files.
pub type JobCheck<'a> = &'a dyn Fn(&Candidate) -> Result<Option<Failure>>;

pub struct Job<'a> {
    pub name: &'a str,
    /// Attempts are counted under this, so a job whose wording changes starts afresh.
    pub identity: Digest,
    pub prompt: String,
    /// The files, folders and patterns that it may write.
    pub files: Vec<String>,
    /// Its commit's type in Conventional Commits, such as `feat`.
    pub commit_type: &'a str,
    pub subject: &'a str,
    /// `None` for a job that is not in the plan, such as a review.
    pub node: Option<&'a Node>,
    pub judge: JobCheck<'a>,
}

/// An agent's change, as a commit that has not landed yet.
pub struct Candidate<'a> {
    pub start: &'a CommitId,
    pub commit: &'a CommitId,
    pub entries: &'a [TreeEntry],
    /// The end of what the agent printed.
    pub said: &'a str,
    /// The agent saved one of the job's files, even if with the same content.
    pub has_saved: bool,
    pub logs: &'a Path,
}

impl Runner<'_> {
    /// Tries until the job lands or its attempts run out, and says whether it landed.
    pub(super) fn perform(&self, job: &Job) -> bool {
        let mut faults = 0;
        let state = loop {
            let fault = match self.use_attempts(job) {
                Ok(state) => break state,
                Err(fault) => fault,
            };
            if self.is_at_limit() {
                break JobState::Waiting;
            }
            let trouble = self.sandbox.proxy.trouble(job.name);
            if let Some(refused @ ModelTrouble::KeyRefused) = trouble {
                break JobState::Failed(Cause::Model(refused), "the model refused its key".into());
            }
            if faults == MAX_FAULTS {
                let cause = if fault.kind == ErrorKind::SetupFailed {
                    Cause::Setup
                } else {
                    trouble.map_or(Cause::Fault, Cause::Model)
                };
                let last = clipped(&fault.message, 300);
                let why = format!("it could not be run, after several tries: {last}");
                break JobState::Failed(cause, why);
            }
            let note = format!("a fault, which spends no attempt: {}", fault.message);
            self.view.note(job.name, &note);
            std::thread::sleep(Duration::from_secs(1 << faults));
            faults += 1;
        };
        let has_passed = matches!(state, JobState::Passed(_));
        self.view.set(job.name, state);
        has_passed
    }

    /// The run's own limit, with the retries that a person has granted since.
    fn allowed_attempts(&self) -> u32 {
        let mut allowed = self.limits.attempts;
        for record in &self.ticket.records {
            if let Some(Choice::Retry { more }) = record.choice() {
                allowed = allowed.saturating_add(*more);
            }
        }
        allowed
    }

    /// Makes attempts until one passes, none is left, or a fault gets in the way.
    fn use_attempts(&self, job: &Job) -> Result<JobState> {
        loop {
            let spent = self.journal.spent(&job.identity)?;
            if spent.attempts >= self.allowed_attempts() {
                let attempts = count(spent.attempts as usize, "attempt");
                let why = format!("after {attempts}: {}", clipped(&spent.last_failure, 200));
                return Ok(JobState::Failed(Cause::AttemptsSpent, why));
            }
            if self.is_at_limit() {
                return Ok(JobState::Waiting);
            }
            let number = spent.attempts + 1;
            self.view.set(job.name, JobState::Running(number));
            let logs = self.journal.new_logs(job.name)?;
            let failure = self.attempt(job, &spent.last_failure, &logs)?;
            let verdict = failure.as_deref().unwrap_or("passed\n");
            files::write(&logs.join("verdict.txt"), verdict.as_bytes())?;
            let Some(failure) = failure else {
                return Ok(JobState::Passed(number));
            };
            self.view.note(job.name, &failure);
            self.journal.spend(&job.identity, failure)?;
        }
    }

    /// Makes one attempt in a fresh copy, and lands its change if that passes every check.
    fn attempt(&self, job: &Job, last_failure: &str, logs: &Path) -> Result<Option<Failure>> {
        let start = self.head()?;
        let scope = TaskScope {
            ticket: self.ticket.id().clone(),
            files: job.files.clone(),
        };
        let area = self.sandbox.work_tree(&start, Some(&scope))?;
        let folder = area.path().join("tree");
        let (prompt, log) = (logs.join("prompt.md"), logs.join("agent.log"));
        files::write(
            &prompt,
            prompts::with_failure(&job.prompt, last_failure).as_bytes(),
        )?;
        let saved_at = || -> Vec<_> {
            let stats = job.files.iter().map(|path| files::stat(&folder.join(path)));
            stats.map(|stat| Some(stat?.changed_at)).collect()
        };
        let copied_at = saved_at();
        let by_setup = match self.policy.run.setup {
            Some(_) => self.changes_in(area.path(), &start, job)?,
            None => Vec::new(),
        };
        if let Some(failure) = self.run_agent(job, &folder, &prompt, &log)? {
            return Ok(Some(failure));
        }

        let mut entries = match self.changes_in(area.path(), &start, job) {
            Ok(entries) => entries,
            Err(Error { message, .. }) => {
                return Ok(Some(format!("the change cannot be read: {message}")));
            }
        };
        entries.retain(|entry| !by_setup.contains(entry));
        if let Some(failure) = self.check_not_ignored(job, &folder) {
            return Ok(Some(failure));
        }
        if let Some(failure) = self.check_files(job, &entries)? {
            return Ok(Some(failure));
        }
        let message = self.commit_message(job, &TaskScope::model(&folder).unwrap_or_default());
        let commit = self
            .git
            .commit_on(&start, &entries, &message, area.path())?;
        let candidate = Candidate {
            start: &start,
            commit: &commit,
            entries: &entries,
            said: &process::end_of(&log),
            has_saved: saved_at() != copied_at,
            logs,
        };
        let failure = self.check_candidate(job, &candidate)?;
        // A task lands even with no change, since its trailer says that it is done.
        if failure.is_none() && (job.node.is_some() || !entries.is_empty()) {
            self.land(&start, &entries, &message, area.path())?;
        }
        Ok(failure)
    }

    /// Runs the agent to its end. Running out of time is a failure, and a bad exit code is a fault.
    fn run_agent(
        &self,
        job: &Job,
        folder: &Path,
        prompt: &Path,
        log: &Path,
    ) -> Result<Option<Failure>> {
        let command = agent_command(self.policy);
        let access = NetworkAccess::Model(job.name);
        let limit = self.policy.run.timeout;
        match self
            .sandbox
            .confine(folder, command, prompt, log, access, limit)?
        {
            Some(0) => Ok(None),
            Some(exit) => {
                let said = clipped(&process::tail(log, 5), 200);
                Err(Error::new(format!("the agent exited with {exit}: {said}")))
            }
            // A client may go on asking a model that does not answer, and that is a fault.
            None if self.sandbox.proxy.trouble(job.name).is_some() => {
                Err(Error::new("the model gave no answer in time"))
            }
            None => {
                let seconds = limit.as_secs();
                Ok(Some(format!("the attempt took more than {seconds} s")))
            }
        }
    }

    /// How the copy in this work area differs from the commit `start`.
    fn changes_in(&self, area: &Path, start: &CommitId, job: &Job) -> Result<Vec<TreeEntry>> {
        let (tree, folder) = (&self.ticket.tree, area.join("tree"));
        // New files in a folder such as `target` are normally ignored, but not those that the job
        // names.
        let mut named = job.files.clone();
        named.retain(|path| is_in_dependency_folder(&Disk, &tree.root, path));
        let is_noise = |path: &str, tracking| {
            self.sandbox.is_noise(&folder, path, tracking)
                && (tracking == Tracking::Tracked || !is_named(&named, path))
        };
        Git::changes_in(tree, &folder, start, area, &is_noise)
    }

    /// Fails if the agent made one of the job's files and git ignores it, since it would be lost
    /// unnoticed.
    fn check_not_ignored(&self, job: &Job, folder: &Path) -> Option<Failure> {
        let path = job.files.iter().find(|path| {
            folder.join(path).is_file()
                && !self.ticket.tree.root.join(path).exists()
                && self.git.ignores(path)
        })?;
        Some(format!(
            "git ignores {path}, so it cannot land; a person can correct .gitignore or the plan"
        ))
    }
}
