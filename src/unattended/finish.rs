//! What follows the tasks: verification, reviews and their fixes, the docs, the harvest and the
//! summary.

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
use checkrein_core::ticket::review_report::ReviewReport;
use checkrein_core::ticket::status::TicketStatus;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Phase, Subject, Ticket, retries, reviews, stages, status};

use crate::knowledge;
use crate::sys::error::Result;
use crate::ticket::verify::{Verified, verify};
use crate::ticket::{gather, store};
use crate::unattended::attempt::{Candidate, Job, JobCheck};
use crate::unattended::progress::{Cause, JobState};
use crate::unattended::{Runner, prompts};

/// A guard against an endless loop. The limits on attempts and retries end a run long before this.
const MAX_ROUNDS: usize = 60;

fn must_change(candidate: &Candidate) -> Result<Option<String>> {
    Ok(candidate
        .entries
        .is_empty()
        .then(|| "nothing was changed".into()))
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

    /// Takes `step` until the ticket is past `phase`, and says whether it got there.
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
            if !step(&mut Round {
                ticket,
                work,
                status,
            })? {
                break;
            }
        }
        Ok(false)
    }

    pub(super) fn freeze_tests(&self) -> Result<bool> {
        self.until_past(Phase::Tests, |round| {
            let is_red = round
                .ticket
                .verification(Subject::Tests)
                .is_some_and(|(_, run)| {
                    run.outcome == Outcome::Passed
                        && round.work.has_same_tests(self.policy, &run.content)
                });
            let has_tests = round
                .work
                .content
                .files
                .keys()
                .any(|part| paths::is_test(self.policy, part));
            match stages::review_blockers(&round.ticket, self.policy, Subject::Tests, &round.work)
                .first()
            {
                _ if round.status.phase != Phase::Tests || !has_tests => Ok(false),
                Some(_) if is_red || round.ticket.freeze(self.policy).was_ever => {
                    self.review(round, Subject::Tests)
                }
                None if is_red && !round.ticket.freeze(self.policy).was_ever => Ok(false),
                _ => {
                    let mut outcome = self.verify(round)?.verification.outcome;
                    // The lint holds the freeze back once, for a reader who is not here.
                    if outcome == Outcome::Unknown {
                        outcome = self.verify(round)?.verification.outcome;
                    }
                    Ok(outcome == Outcome::Passed)
                }
            }
        })
    }

    pub(super) fn finish(&self) -> Result<bool> {
        self.until_past(Phase::Summary, |round| match round.status.phase {
            Phase::Docs => {
                let required = self
                    .policy
                    .rules
                    .iter()
                    .flat_map(|rule| rule.require.included())
                    .map(|entry| {
                        entry
                            .text
                            .split(['<', '>'])
                            .step_by(2)
                            .collect::<Vec<_>>()
                            .join("*")
                    });
                let logs = round
                    .work
                    .change
                    .paths()
                    .into_iter()
                    .filter(|path| paths::is_changelog(self.policy, path))
                    .map(str::to_owned);
                let mut pages = round.ticket.grants().files;
                pages.retain(|path| paths::is_prose(path));
                let what = format!(
                    "Bring the docs in line with the change. A changelog entry names the \
                     ticket.\n- {}",
                    round.status.missing().join("\n- ")
                );
                Ok(self.chore(
                    round,
                    ("docs", "docs", "Update the docs"),
                    &what,
                    required.chain(logs).chain(pages).collect(),
                    &must_change,
                ))
            }
            Phase::Implement | Phase::Verify
                if round
                    .work
                    .violations(&round.ticket, self.policy)
                    .iter()
                    .all(|violation| round.work.is_a_persons(self.policy, &violation.path)) =>
            {
                self.verify_and_review(round)
            }
            Phase::Harvest => self.harvest(round),
Phase::Summary => {
    let path = round.ticket.path("summary.md");
    let judge = |candidate: &Candidate| {
        let mut ticket = round.ticket.clone();
        ticket.documents.insert("summary.md".into(), self.git.text_at(candidate.commit, &path)?.unwrap_or_default());
        let status = self.status(&ticket, &round.work)?;
        Ok(status.gate().is_none().then(|| status.missing().join("; ")))
    };
    let what = "Fill in the summary for the pull request's reviewers. Its heading is the title, and says what the change does. Fill in each section that it has.";
    Ok(self.chore(round, ("summary", "docs", "Summarise the work"), what, vec![path.clone()], &judge))
}
            _ => Ok(false),
        })
    }

    /// A job that is no task. `names` are its own, its commit's type and its commit's subject.
    fn chore(
        &self,
        round: &Round,
        names: (&str, &str, &str),
        what: &str,
        files: Vec<String>,
        judge: JobCheck,
    ) -> bool {
        let prompt = prompts::job(&round.ticket, self.policy, names.0, what, &files)
            + &prompts::change(&round.ticket, self.policy, &round.work);
        let identity = Digest::of(format!(
            "{} {}",
            names.0,
            status::revision(&round.ticket, &round.work)
        ));
        self.perform(&Job {
            name: names.0,
            identity,
            prompt,
            files,
            subject: (names.1, names.2.into()),
            node: None,
            judge,
        })
    }

    fn fix(&self, round: &Round, subject: Subject, what: &str) -> bool {
        let ticket = &round.ticket;
        let policy = self.policy;
        let planned = ticket.grants().files.into_iter();
        let permissions = WritePermissions::by_stage(ticket, policy);
        let is_own = |path: &String| {
            if subject == Subject::Tests {
                !permissions.is_production(policy, path) || path.ends_with(".rs")
            } else {
                !paths::is_test(policy, path)
            }
        };
        let files = planned
            .filter(is_own)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect();
        self.chore(
            round,
            (
                "fix",
                if subject == Subject::Tests {
                    "test"
                } else {
                    "fix"
                },
                &format!("Fix the {subject}"),
            ),
            what,
            files,
            &must_change,
        )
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

    fn verify_and_review(&self, round: &mut Round) -> Result<bool> {
        let current = round.ticket.verification(Subject::Code).filter(|(_, run)| {
            run.content.base == round.work.content.base
                && round
                    .work
                    .code_changed_since(self.policy, &run.content)
                    .is_empty()
                && run.outcome != Outcome::Failed
        });
        match current
            .map(|(_, run)| run.outcome == Outcome::FailsOnBase || round.ticket.is_cleared_by(run))
        {
            Some(true) => self.review(round, Subject::Code),
            Some(false) => Ok(false),
            None => {
                let Verified {
                    verification,
                    output,
                    ..
                } = self.verify(round)?;
                let is_stopped = retries::stop(&round.ticket, self.policy).is_some();
                Ok(verification.outcome != Outcome::Failed
                    || (!is_stopped
                        && self.fix(
                            round,
                            Subject::Code,
                            &format!(
                                "The combined tree fails verification. Fix the code.\n{}\n{output}",
                                verification.problem.unwrap_or_default()
                            ),
                        )))
            }
        }
    }

    /// Runs the next reviewer. Once all have reported, runs a job to fix their findings.
    fn review(&self, round: &Round, subject: Subject) -> Result<bool> {
        let Round { ticket, work, .. } = round;
        let Some((reviewer, _)) = reviews::lacking(ticket, self.policy, subject, work)
            .into_iter()
            .next()
        else {
            let open: Vec<_> = reviews::findings(&ticket.records)
                .iter()
                .filter(|filed| filed.blocks() && filed.subject == subject)
                .map(|filed| filed.finding.line())
                .collect();
            return Ok(!open.is_empty()
                && self.fix(
                    round,
                    subject,
                    &format!("Fix what the reviewers found:\n- {}", open.join("\n- ")),
                ));
        };
        let assignment = ReviewAssignment::new(ticket, self.policy, work, &reviewer, subject);
        let judge = |candidate: &Candidate| match assignment.take(ticket, candidate.said) {
            Ok(ReviewReport {
                incomplete: Some(why),
                ..
            }) => Ok(Some(format!("the review is incomplete: {why}"))),
            Ok(report) => store::file_review(
                &mut self.reload()?,
                self.policy,
                &assignment,
                &report,
                ReviewSource::Run,
                &AgentName::new(MAIN),
            )
            .map(|()| None),
            Err(problem) => Ok(Some(format!(
                "the report cannot be filed, because {problem}"
            ))),
        };
        let identity = Digest::of(format!("{reviewer} {}", status::revision(ticket, work)));
        Ok(self.perform(&Job {
            name: &reviewer,
            identity,
            prompt: prompts::review(ticket, self.policy, work, &assignment),
            files: Vec::new(),
            subject: ("chore", String::new()),
            node: None,
            judge: &judge,
        }))
    }

    fn harvest(&self, round: &Round) -> Result<bool> {
        let root = &round.ticket.tree.root;
        let said = std::cell::RefCell::new(String::new());
        let places = harvest::conventions(
            &knowledge::load(root, self.policy),
            knowledge::adr_folder(root),
            knowledge::home_for_notes(root),
            &knowledge::memory::today(),
        )
        .into_iter()
        .filter_map(|(_, path, _)| Some(format!("{}/*.md", path.rsplit_once('/')?.0)))
        .collect();
        let judge = |candidate: &Candidate| {
            said.replace(clipped(
                candidate
                    .said
                    .trim()
                    .lines()
                    .last()
                    .unwrap_or("No note was written."),
                300,
            ));
            let mut problems = Vec::new();
            for entry in candidate
                .entries
                .iter()
                .filter(|entry| entry.old_mode == "000000")
            {
                problems.extend(harvest::problems(
                    &Note::read(
                        &entry.path,
                        &self
                            .git
                            .text_at(candidate.commit, &entry.path)?
                            .unwrap_or_default(),
                    ),
                    &knowledge::memory::today(),
                ));
            }
            Ok((!problems.is_empty()).then(|| problems.join("; ")))
        };
        let written = |work: &WorkFacts| {
            work.change
                .paths()
                .into_iter()
                .filter(|path| paths::is_note(self.policy, path))
                .map(RepoPath::new)
                .collect::<Vec<_>>()
        };
        let what = format!(
            "{}\nIf there is nothing new, write no note, and say why in one line.",
            knowledge::harvest::layout(&round.ticket, self.policy).1
        );
        // A run that was killed may have landed the notes already.
        let is_harvest = |commit: &Commit| {
            let are_notes = commit
                .differences
                .iter()
                .all(|difference| paths::is_note(self.policy, &difference.path));
            is_by_agent(self.policy, commit) && !commit.differences.is_empty() && are_notes
        };
        let has_landed = round.work.commits.iter().any(is_harvest);
        if !has_landed
            && !self.chore(
                round,
                ("harvest", "docs", "Note what the ticket taught"),
                &what,
                places,
                &judge,
            )
        {
            return Ok(false);
        }
        let mut ticket = self.reload()?;
        let notes = written(&gather::work(&ticket, self.policy)?);
        store::add(
            &mut ticket,
            self.policy,
            "checkrein run",
            RecordBody::Harvest {
                nothing_new: notes.is_empty().then(|| said.take()),
                notes,
            },
        )
        .map(|()| true)
    }
}
