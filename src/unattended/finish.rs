//! The steps of a run that are not tasks: freezing the tests, verification, reviews and their
//! fixes, the docs, the harvest and the summary.
//!
//! Each round reads the ticket's status afresh and takes the one step that it calls for, so a run
//! can be resumed at any point.

use std::cell::RefCell;

use checkrein_core::commit::Commit;
use checkrein_core::ids::{AgentName, Digest, RepoPath};
use checkrein_core::knowledge::harvest;
use checkrein_core::knowledge::note::Note;
use checkrein_core::paths;
use checkrein_core::policy::MAIN;
use checkrein_core::text::clipped;
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::ticket::permissions::WritePermissions;
use checkrein_core::ticket::record::{Outcome, RecordBody, ReviewSource};
use checkrein_core::ticket::review_assignment::ReviewAssignment;
use checkrein_core::ticket::status::TicketStatus;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Phase, Subject, Ticket, retries, reviews, stages, status};

use crate::git::trees::ABSENT;
use crate::knowledge;
use crate::sys::error::Result;
use crate::ticket::verify::{Verified, has_tests, verify};
use crate::ticket::{gather, store};
use crate::unattended::attempt::{Candidate, Failure, Job, JobCheck};
use crate::unattended::progress::{Cause, JobState};
use crate::unattended::{AUTHOR, Runner, prompts};

/// A guard against an endless loop. The limits on attempts and retries end a run long before this.
const MAX_ROUNDS: usize = 60;

fn must_change(candidate: &Candidate) -> Result<Option<Failure>> {
    let is_empty = candidate.entries.is_empty();
    Ok(is_empty.then(|| "nothing was changed".into()))
}

/// Turns each capture in a rule's pattern, such as `<domain>`, into `*`.
fn with_wildcards(pattern: &str) -> String {
    Vec::from_iter(pattern.split(['<', '>']).step_by(2)).join("*")
}

/// A job that writes files, and is not one of the plan's tasks.
struct ExtraJob<'a> {
    name: &'a str,
    commit_type: &'a str,
    subject: &'a str,
    /// What the agent is asked to do.
    what: &'a str,
    files: Vec<String>,
    judge: JobCheck<'a>,
}

/// The ticket as one round finds it.
struct Round {
    ticket: Ticket,
    work: WorkFacts,
    status: TicketStatus,
}

impl Runner<'_> {
    /// The ticket's status, as if the failures that the base branch has too were accepted. Only a
    /// person can accept those, and the run does all the rest first so that they are asked only
    /// once.
    fn status(&self, ticket: &Ticket, work: &WorkFacts) -> Result<TicketStatus> {
        let mut as_if_accepted = ticket.clone();
        for record in &mut as_if_accepted.records {
            if let RecordBody::Verification(run) = &mut record.body
                && run.outcome == Outcome::FailsOnBase
            {
                run.outcome = Outcome::Accepted;
            }
        }
        gather::status(&as_if_accepted, self.policy, work)
    }

    /// Repeats `step` until the ticket is past `phase`, and says whether it got there. A step
    /// returns false if it can go no further.
    fn until_past(&self, phase: Phase, step: impl Fn(&mut Round) -> Result<bool>) -> Result<bool> {
        for _ in 0..MAX_ROUNDS {
            let ticket = self.reload()?;
            let work = gather::work(&ticket, self.policy)?;
            let status = self.status(&ticket, &work)?;
            if status.stopped.is_some() || self.is_at_limit() {
                return Ok(false);
            }
            if status.phase > phase || status.gate().is_some() {
                return Ok(status.phase >= phase);
            }
            let mut round = Round {
                ticket,
                work,
                status,
            };
            if !step(&mut round)? {
                break;
            }
        }
        Ok(false)
    }

    pub(super) fn freeze_tests(&self) -> Result<bool> {
        self.until_past(Phase::Tests, |round| self.verify_and_review_tests(round))
    }

    fn verify_and_review_tests(&self, round: &mut Round) -> Result<bool> {
        let Round {
            ticket,
            work,
            status,
        } = &*round;
        if status.phase != Phase::Tests || !has_tests(self.policy, work) {
            return Ok(false);
        }
        let is_red = ticket.verification(Subject::Tests).is_some_and(|(_, run)| {
            run.outcome == Outcome::Passed && work.has_same_tests(self.policy, &run.content)
        });
        let was_frozen = ticket.freeze(self.policy).code_may_exist;
        let is_reviewed =
            stages::review_blockers(ticket, self.policy, Subject::Tests, work).is_empty();
        if !is_reviewed && (is_red || was_frozen) {
            return Ok(self.review(round, Subject::Tests));
        }
        if is_red && !was_frozen {
            // The tests are verified and reviewed, so only a person can supply what is missing.
            return Ok(false);
        }
        let mut outcome = self.verify(round)?.verification.outcome;
        // A failing lint delays the freeze once, so that someone reads it. Here nobody would.
        if outcome == Outcome::Unknown {
            outcome = self.verify(round)?.verification.outcome;
        }
        Ok(outcome == Outcome::Passed)
    }

    pub(super) fn finish(&self) -> Result<bool> {
        self.until_past(Phase::Summary, |round| match round.status.phase {
            Phase::Implement | Phase::Verify if !self.has_agents_violation(round) => {
                self.verify_and_review_code(round)
            }
            Phase::Docs => Ok(self.update_docs(round)),
            Phase::Harvest => self.harvest(round),
            Phase::Summary => Ok(self.summarise(round)),
            _ => Ok(false),
        })
    }

    /// Whether an agent has changed a file that the ticket does not allow it to.
    fn has_agents_violation(&self, Round { ticket, work, .. }: &Round) -> bool {
        let violations = work.violations(ticket, self.policy);
        violations
            .iter()
            .any(|violation| !work.is_a_persons(self.policy, &violation.path))
    }

    /// The job may write the pages that rules require, the changelogs that the branch touches, and
    /// the plan's own pages.
    fn update_docs(&self, round: &Round) -> bool {
        let rules = self.policy.rules.iter();
        let required = rules.flat_map(|rule| rule.require.included());
        let mut files: Vec<_> = required.map(|entry| with_wildcards(&entry.text)).collect();
        for path in round.work.change.paths() {
            if paths::is_changelog(self.policy, path) {
                files.push(path.to_owned());
            }
        }
        let planned = round.ticket.grants().files.into_iter();
        files.extend(planned.filter(|path| paths::is_prose(path)));
        let what = format!(
            "Bring the docs in line with the change. A changelog entry names the ticket.\n- {}",
            round.status.missing().join("\n- ")
        );
        let job = ExtraJob {
            name: "docs",
            commit_type: "docs",
            subject: "Update the docs",
            what: &what,
            files,
            judge: &must_change,
        };
        self.perform_extra(round, job)
    }

    /// A summary passes if the ticket reaches its last gate with it.
    fn summarise(&self, round: &Round) -> bool {
        let path = round.ticket.path("summary.md");
        let judge = |candidate: &Candidate| {
            let summary = self
                .git
                .text_at(candidate.commit, &path)?
                .unwrap_or_default();
            let mut ticket = round.ticket.clone();
            ticket.documents.insert("summary.md".into(), summary);
            let status = self.status(&ticket, &round.work)?;
            Ok(status.gate().is_none().then(|| status.missing().join("; ")))
        };
        let job = ExtraJob {
            name: "summary",
            commit_type: "docs",
            subject: "Summarise the work",
            what: "Fill in the summary for the pull request's reviewers. Its heading is the \
                   title, and says what the change does. Fill in each section that it has.",
            files: vec![path.clone()],
            judge: &judge,
        };
        self.perform_extra(round, job)
    }

    fn perform_extra(&self, Round { ticket, work, .. }: &Round, job: ExtraJob) -> bool {
        let prompt = prompts::job(ticket, self.policy, job.name, job.what, &job.files)
            + &prompts::change(ticket, self.policy, work);
        self.perform(&Job {
            name: job.name,
            identity: Digest::of(format!("{} {}", job.name, status::revision(ticket, work))),
            prompt,
            files: job.files,
            commit_type: job.commit_type,
            subject: job.subject,
            node: None,
            judge: job.judge,
        })
    }

    /// Runs a job that may change either the planned tests or the planned code.
    fn fix(&self, round: &Round, subject: Subject, what: &str) -> bool {
        let policy = self.policy;
        let mut files = Vec::from_iter(round.ticket.grants().files);
        let commit_type = if subject == Subject::Tests {
            let permissions = WritePermissions::by_stage(&round.ticket, policy);
            // A Rust file may hold tests too.
            files.retain(|path| !permissions.is_production(policy, path) || path.ends_with(".rs"));
            "test"
        } else {
            files.retain(|path| !paths::is_test(policy, path));
            "fix"
        };
        let job = ExtraJob {
            name: "fix",
            commit_type,
            subject: &format!("Fix the {subject}"),
            what,
            files,
            judge: &must_change,
        };
        self.perform_extra(round, job)
    }

    fn verify(&self, round: &mut Round) -> Result<Verified> {
        let name = if round.status.phase == Phase::Tests {
            "red"
        } else {
            "verify"
        };
        self.view.set(name, JobState::Running(1));
        let verified = self.in_copy(
            &self.head()?,
            &[],
            &self.journal.new_logs(name)?,
            |verifier| verify(verifier, &mut round.ticket, Some(&AgentName::new(MAIN))),
        )?;
        let last = verified
            .verification
            .commands
            .last()
            .map(|run| format!("`{}` gave {}", run.command, run.result()))
            .unwrap_or_default();
        let state = match verified.verification.outcome {
            outcome if outcome.is_green() => JobState::Passed(1),
            Outcome::FailsOnBase => JobState::Failed(
                Cause::Verification,
                format!("only as on the base branch: {last}"),
            ),
            _ => JobState::Failed(Cause::Verification, last),
        };
        self.view.set(name, state);
        Ok(verified)
    }

    fn verify_and_review_code(&self, round: &mut Round) -> Result<bool> {
        let Round { ticket, work, .. } = &*round;
        if let Some((_, run)) = ticket.verification(Subject::Code)
            && run.content.base == work.content.base
            && work
                .code_changed_since(self.policy, &run.content)
                .is_empty()
            && run.outcome != Outcome::Failed
        {
            // This code is verified already. Any other outcome is for a person to decide.
            if run.outcome == Outcome::FailsOnBase || ticket.is_cleared_by(run) {
                return Ok(self.review(round, Subject::Code));
            }
            return Ok(false);
        }
        let verified = self.verify(round)?;
        if verified.verification.outcome != Outcome::Failed {
            return Ok(true);
        }
        if retries::stop(&round.ticket, self.policy).is_some() {
            return Ok(false);
        }
        let what = format!(
            "The combined tree fails verification. Fix the code.\n{}\n{}",
            verified.verification.problem.unwrap_or_default(),
            verified.output
        );
        Ok(self.fix(round, Subject::Code, &what))
    }

    /// Runs the next reviewer. Once all have reported, runs a job to fix their findings.
    fn review(&self, round: &Round, subject: Subject) -> bool {
        let Round { ticket, work, .. } = round;
        let lacking = reviews::lacking(ticket, self.policy, subject, work);
        let Some((reviewer, _)) = lacking.first() else {
            return self.fix_findings(round, subject);
        };
        let assignment = ReviewAssignment::new(ticket, self.policy, work, reviewer, subject);
        self.perform(&Job {
            name: reviewer,
            identity: Digest::of(format!("{reviewer} {}", status::revision(ticket, work))),
            prompt: prompts::review(ticket, self.policy, work, &assignment),
            files: Vec::new(),
            commit_type: "chore",
            subject: "",
            node: None,
            judge: &|candidate| self.file_report(ticket, &assignment, candidate.said),
        })
    }

    /// Puts what a reviewer said on the record, if it is a complete report.
    fn file_report(
        &self,
        ticket: &Ticket,
        assignment: &ReviewAssignment,
        said: &str,
    ) -> Result<Option<Failure>> {
        let report = match assignment.take(ticket, said) {
            Ok(report) => report,
            Err(why) => return Ok(Some(format!("the report cannot be filed, because {why}"))),
        };
        if let Some(why) = &report.incomplete {
            return Ok(Some(format!("the review is incomplete: {why}")));
        }
        store::file_review(
            &mut self.reload()?,
            self.policy,
            assignment,
            &report,
            ReviewSource::Run,
            &AgentName::new(MAIN),
        )?;
        Ok(None)
    }

    fn fix_findings(&self, round: &Round, subject: Subject) -> bool {
        let open: Vec<_> = reviews::findings(&round.ticket.records)
            .iter()
            .filter(|filed| filed.blocks() && filed.subject == subject)
            .map(|filed| filed.finding.line())
            .collect();
        let what = format!("Fix what the reviewers found:\n- {}", open.join("\n- "));
        !open.is_empty() && self.fix(round, subject, &what)
    }

    fn harvest(&self, round: &Round) -> Result<bool> {
        let is_note = |path: &str| paths::is_note(self.policy, path);
        let is_harvest = |commit: &Commit| {
            is_by_agent(self.policy, commit)
                && !commit.differences.is_empty()
                && commit.differences.iter().all(|file| is_note(&file.path))
        };
        // A run that was killed may have landed the notes already.
        let mut last_words = String::new();
        if !round.work.commits.iter().any(is_harvest) {
            match self.write_notes(round) {
                Some(said) => last_words = said,
                None => return Ok(false),
            }
        }
        let mut ticket = self.reload()?;
        let work = gather::work(&ticket, self.policy)?;
        let changed = work.change.paths().into_iter();
        let notes: Vec<_> = changed
            .filter(|path| is_note(path))
            .map(RepoPath::new)
            .collect();
        let record = RecordBody::Harvest {
            nothing_new: notes.is_empty().then_some(last_words),
            notes,
        };
        store::add(&mut ticket, self.policy, AUTHOR, record)?;
        Ok(true)
    }

    /// Runs the job that writes the notes. If it passes, this returns the agent's last line, which
    /// says why if it wrote none.
    fn write_notes(&self, round: &Round) -> Option<String> {
        let root = &round.ticket.tree.root;
        let files = harvest::conventions(
            &knowledge::load(root, self.policy),
            knowledge::adr_folder(root),
            knowledge::home_for_notes(root),
            &knowledge::memory::today(),
        )
        .into_iter()
        .filter_map(|(_, path, _)| Some(format!("{}/*.md", path.rsplit_once('/')?.0)))
        .collect();
        let (_, layout) = knowledge::harvest::layout(&round.ticket, self.policy);
        let what =
            format!("{layout}\nIf there is nothing new, write no note, and say why in one line.");
        let last_words = RefCell::default();
        let judge = |candidate: &Candidate| {
            let last = candidate.said.trim().lines().last();
            last_words.replace(clipped(last.unwrap_or("No note was written."), 300));
            self.check_new_notes(candidate)
        };
        let job = ExtraJob {
            name: "harvest",
            commit_type: "docs",
            subject: "Note what the ticket taught",
            what: &what,
            files,
            judge: &judge,
        };
        self.perform_extra(round, job).then(|| last_words.take())
    }

    fn check_new_notes(&self, candidate: &Candidate) -> Result<Option<Failure>> {
        let mut problems = Vec::new();
        for entry in candidate.entries {
            if entry.old_mode == ABSENT {
                let text = self.git.text_at(candidate.commit, &entry.path)?;
                let note = Note::read(&entry.path, &text.unwrap_or_default());
                problems.extend(harvest::problems(&note, &knowledge::memory::today()));
            }
        }
        Ok((!problems.is_empty()).then(|| problems.join("; ")))
    }
}
