//! Takes one job from its prompt to its commit. Whether the change may land is decided from the
//! real diff, since an agent's own account may be wrong.

use std::path::Path;
use std::time::Duration;

use checkrein_core::ids::{CommitId, Digest};
use checkrein_core::text::{clipped, some_of};
use checkrein_core::ticket::attribution;
use checkrein_core::ticket::permissions::is_named;
use checkrein_core::ticket::record::Choice;
use checkrein_core::{paths, text};
use checkrein_shell::fs::is_in_dependency_folder;

use crate::git::Git;
use crate::git::trees::TreeEntry;
use crate::session::task_scope::TaskScope;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, ErrorKind, Result};
use crate::sys::{files, process};
use crate::ticket::gather::Version;
use crate::ticket::{gather, publish};
use crate::unattended;
use crate::unattended::Runner;
use crate::unattended::graph::{Node, needs_person};
use crate::unattended::progress::{Cause, JobState};
use crate::unattended::proxy::ModelTrouble;
use crate::unattended::sandbox::NetworkAccess;

/// A fault of the sandbox or the client spends no attempt, and is retried this often.
const MAX_FAULTS: u32 = 3;

/// A job's own check of a change that keeps to the job's files. It returns `Some` with the reason
/// if the change fails.
pub type JobCheck<'a> = &'a dyn Fn(&Candidate) -> Result<Option<String>>;

pub struct Job<'a> {
    pub name: &'a str,
    pub identity: Digest,
    pub prompt: String,
    pub files: Vec<String>,
    /// The Conventional Commits type, and the subject.
    pub subject: (&'a str, String),
    pub node: Option<&'a Node>,
    pub judge: JobCheck<'a>,
}

/// An agent's change, as a commit that has not landed yet.
pub struct Candidate<'a> {
    pub start: &'a CommitId,
    pub commit: &'a CommitId,
    pub entries: &'a [TreeEntry],
    pub said: &'a str,
    /// The agent saved one of the job's files, if only as it was.
    pub has_saved: bool,
    pub logs: &'a Path,
}

/// Why a change may not land, by its paths and modes alone.
fn path_violation(
    entries: &[TreeEntry],
    allowed: &[String],
    is_guarded: impl Fn(&str) -> bool,
) -> Option<String> {
    let has_manifest = allowed.iter().any(|path| paths::is_manifest(path));
    let problem = |entry: &TreeEntry| {
        let is_plain = |mode: &str| ["000000", "100644", "100755"].contains(&mode);
        let is_allowed =
            is_named(allowed, &entry.path) || (has_manifest && paths::is_lockfile(&entry.path));
        let what = match (entry.old_mode.as_str(), entry.mode.as_str()) {
            _ if !is_allowed || is_guarded(&entry.path) => "is outside the job's files",
            (_, mode) if !is_plain(mode) => "is a symlink or a repository",
            (old, new) if old != new && old != "000000" && new != "000000" => "has another mode",
            _ => return None,
        };
        Some(format!("{} {what}", entry.path))
    };
    let problems: Vec<_> = entries.iter().filter_map(problem).collect();
    (!problems.is_empty()).then(|| format!("the change was rejected: {}", some_of(&problems, 10)))
}

impl Runner<'_> {
    /// Tries until the job lands or its attempts run out.
    pub(super) fn perform(&self, job: &Job) -> bool {
        let granted = self.ticket.records.iter().filter_map(|record| {
            if let Some(Choice::Retry { more }) = record.choice() {
                Some(*more)
            } else {
                None
            }
        });
        let allowed = granted.fold(self.limits.attempts, u32::saturating_add);
        let mut problems = 0;
        let state = loop {
            let tried = self
                .journal
                .spent(&job.identity)
                .and_then(|spent| match spent.attempts {
                    used if used >= allowed => Ok(Some(JobState::Failed(
                        Cause::AttemptsSpent,
                        format!(
                            "after {}: {}",
                            text::count(used as usize, "attempt"),
                            clipped(&spent.last_failure, 200)
                        ),
                    ))),
                    _ if self.is_at_limit() => Ok(Some(JobState::Waiting)),
                    used => {
                        self.view.set(job.name, JobState::Running(used + 1));
                        let Some(failure) = self.attempt(job, &spent.last_failure)? else {
                            return Ok(Some(JobState::Passed(used + 1)));
                        };
                        self.view.note(job.name, &failure);
                        self.journal.spend(&job.identity, failure).map(|()| None)
                    }
                });
            match tried {
                Ok(Some(state)) => break state,
                Ok(None) => {}
                Err(_) if self.is_at_limit() => break JobState::Waiting,
                Err(_)
                    if self.sandbox.proxy.trouble(job.name) == Some(ModelTrouble::KeyRefused) =>
                {
                    let cause = Cause::Model(ModelTrouble::KeyRefused);
                    break JobState::Failed(cause, "the model refused its key".into());
                }
                Err(error) if problems == MAX_FAULTS => {
                    break JobState::Failed(
                        self.cause_of(job, &error),
                        format!(
                            "it could not be run, after several tries: {}",
                            clipped(&error.message, 300)
                        ),
                    );
                }
                Err(error) => {
                    self.view.note(
                        job.name,
                        &format!("a fault, which spends no attempt: {}", error.message),
                    );
                    std::thread::sleep(Duration::from_secs(1 << problems));
                    problems += 1;
                }
            }
        };
        let has_passed = matches!(state, JobState::Passed(_));
        self.view.set(job.name, state);
        has_passed
    }

    fn cause_of(&self, job: &Job, fault: &Error) -> Cause {
        if fault.kind == ErrorKind::SetupFailed {
            return Cause::Setup;
        }
        self.sandbox
            .proxy
            .trouble(job.name)
            .map_or(Cause::Fault, Cause::Model)
    }

    /// Makes one attempt, and returns `Some` with the reason if it failed. An error is a fault of
    /// the sandbox or the client, and spends no attempt.
    fn attempt(&self, job: &Job, last_failure: &str) -> Result<Option<String>> {
        let logs = self.journal.new_logs(job.name)?;
        let failure = self.try_once(job, last_failure, &logs)?;
        files::write(
            &logs.join("verdict.txt"),
            failure.as_deref().unwrap_or("passed\n").as_bytes(),
        )
        .map(|()| failure)
    }

    fn try_once(&self, job: &Job, last_failure: &str, logs: &Path) -> Result<Option<String>> {
        let start = self.head()?;
        let cell = self.sandbox.work_tree(
            &start,
            Some(&TaskScope {
                ticket: self.ticket.id().clone(),
                files: job.files.clone(),
            }),
        )?;
        let folder = cell.path().join("tree");
        let prompt = logs.join("prompt.md");
        let log = logs.join("agent.log");
        let again = if last_failure.is_empty() {
            String::new()
        } else {
            format!("\n## Your last attempt failed, and none of it was kept\n\n{last_failure}\n")
        };
        files::write(&prompt, format!("{}{again}", job.prompt).as_bytes())?;
        // Changes in a folder such as `target` are normally ignored, but not those to a file that
        // the task names.
        let spelt_out: Vec<_> = job
            .files
            .iter()
            .filter(|path| is_in_dependency_folder(&Disk, &self.ticket.tree.root, path))
            .cloned()
            .collect();
        let changes = || {
            Git::changes_in(
                &self.ticket.tree,
                &folder,
                &start,
                cell.path(),
                &|path, is_tracked| {
                    self.sandbox.is_noise(&folder, path, is_tracked)
                        && (is_tracked || !is_named(&spelt_out, path))
                },
            )
        };
        let saved_at = || {
            job.files
                .iter()
                .map(|path| files::stat(&folder.join(path)).map(|stat| stat.changed_at))
                .collect::<Vec<_>>()
        };
        let exported_at = saved_at();
        let by_setup = if self.policy.run.setup.is_some() {
            changes()?
        } else {
            Vec::new()
        };
        let Some(exit) = self.sandbox.confine(
            &folder,
            unattended::agent_command(self.policy),
            &prompt,
            &log,
            NetworkAccess::Model(job.name),
            self.policy.run.timeout,
        )?
        else {
            // A client may go on asking a model that does not answer, which is no fault of the work.
            if self.sandbox.proxy.trouble(job.name).is_some() {
                return Err(Error::new("the model gave no answer in time"));
            }
            return Ok(Some(format!(
                "the attempt took more than {} s",
                self.policy.run.timeout.as_secs()
            )));
        };
        if exit != 0 {
            return Err(Error::new(format!(
                "the agent exited with {exit}: {}",
                clipped(&process::tail(&log, 5), 200)
            )));
        }
        let mut entries = match changes() {
            Ok(entries) => entries,
            Err(error) => {
                return Ok(Some(format!(
                    "the change cannot be read: {}",
                    error.message
                )));
            }
        };
        entries.retain(|entry| !by_setup.contains(entry));
        let is_lost = |path: &&String| {
            folder.join(path).is_file()
                && !self.ticket.tree.root.join(path).exists()
                && self.git.ignores(path)
        };
        if let Some(path) = job.files.iter().find(is_lost) {
            return Ok(Some(format!(
                "git ignores {path}, so it cannot land; a person can correct .gitignore or the plan"
            )));
        }
        let message = self.message(job, TaskScope::model(&folder));
        let failure = match self.objection(job, &entries)? {
            Some(objection) => Some(objection),
            None => {
                let commit = self
                    .git
                    .commit_on(&start, &entries, &message, cell.path())?;
                let candidate = Candidate {
                    start: &start,
                    commit: &commit,
                    entries: &entries,
                    said: &process::end_of(&log),
                    has_saved: saved_at() != exported_at,
                    logs,
                };
                match self
                    .violation(&candidate)?
                    .map_or_else(|| (job.judge)(&candidate), |violation| Ok(Some(violation)))
                {
                    // The set-up worked before the agent changed the dependencies, so its failure
                    // is the attempt's own.
                    Err(error)
                        if error.kind == ErrorKind::SetupFailed
                            && entries.iter().any(|entry| {
                                paths::is_manifest(&entry.path) || paths::is_lockfile(&entry.path)
                            }) =>
                    {
                        Some(error.message)
                    }
                    verdict => verdict?,
                }
            }
        };
        if failure.is_none() && (job.node.is_some() || !entries.is_empty()) {
            self.land(&start, &entries, &message, cell.path())?;
        }
        Ok(failure)
    }

    fn objection(&self, job: &Job, entries: &[TreeEntry]) -> Result<Option<String>> {
        if let Some(path_violation) =
            path_violation(entries, &job.files, |path| needs_person(self.policy, path))
        {
            return Ok(Some(path_violation));
        }
        let contents = self.git.contents(
            &entries
                .iter()
                .map(|entry| entry.blob.as_str())
                .collect::<Vec<_>>(),
        )?;
        let leaks = |(_, content): &(&TreeEntry, Option<Vec<u8>>)| {
            content.as_ref().is_some_and(|content| {
                self.sandbox
                    .secrets()
                    .any(|secret| String::from_utf8_lossy(content).contains(&secret))
            })
        };
        Ok(entries.iter().zip(contents).find(leaks).map(|(entry, _)| {
            format!("the change was rejected: {} holds a credential", entry.path)
        }))
    }

    /// Why the ticket's present stage forbids this change, if it does. Paths are not enough, since
    /// a Rust file can hold both tests and code.
    fn violation(&self, candidate: &Candidate) -> Result<Option<String>> {
        if candidate.entries.is_empty() {
            return Ok(None);
        }
        let ticket = self.reload()?;
        let work = gather::work_at(
            &ticket,
            self.policy,
            Version::Commit {
                head: candidate.commit,
                fork: &gather::work(&ticket, self.policy)?.content.base,
            },
        )?;
        let own = work
            .violations(&ticket, self.policy)
            .into_iter()
            .find(|violation| {
                candidate
                    .entries
                    .iter()
                    .any(|entry| entry.path == violation.path)
            });
        Ok(own.map(|violation| {
            format!(
                "the change was rejected: {} {}",
                violation.path,
                violation.kind.what()
            )
        }))
    }

    fn message(&self, job: &Job, model: Option<String>) -> String {
        let client = checkrein_shell::text::base_name(unattended::agent_program(self.policy));
        let subject = publish::subject(self.policy, job.subject.0, &clipped(&job.subject.1, 60));
        let (subject, mut trailers) = attribution::marks(
            &subject,
            self.policy.pipeline.attribution,
            client,
            &model.unwrap_or_default(),
            Some(self.ticket.id()),
        );
        trailers.extend(job.node.map(|node| {
            format!(
                "{}: {} {}",
                node.source.trailer(),
                node.task.id,
                node.identity
            )
        }));
        format!("{subject}\n\n{}", trailers.join("\n"))
    }

    /// Commits a change on top of the branch. Other jobs may have landed since `start`, and it is
    /// an error if they changed the same files.
    fn land(
        &self,
        start: &CommitId,
        entries: &[TreeEntry],
        message: &str,
        scratch: &Path,
    ) -> Result<()> {
        let _turn = self.landing.lock();
        let head = self.head()?;
        if let Some(moved) = self
            .git
            .between(start, &head)?
            .iter()
            .find(|moved| entries.iter().any(|entry| entry.path == moved.path))
        {
            return Err(Error::new(format!(
                "{} changed on the branch meanwhile",
                moved.path
            )));
        }
        let mut tip = self.git.commit_on(&head, entries, message, scratch)?;
        // Keep the unpushed commit with the ticket's documents and records on top, so that later
        // ones can be added to it.
        if let Some(paperwork) = publish::paperwork_commit(&self.git, &self.ticket, self.policy)?
            .filter(|commit| !self.git.is_pushed(&commit.id))
        {
            let mut below = format!("{head}^");
            if entries.is_empty() || !entries.iter().all(|entry| self.ticket.owns(&entry.path)) {
                below = self
                    .git
                    .commit_on(&below, entries, message, scratch)?
                    .into();
            }
            tip = self.git.commit_like(&tip, &below, &paperwork.message)?;
        }
        self.journal.land(&self.git, &head, &tip)
    }
}
