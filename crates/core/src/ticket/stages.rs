//! What keeps each of a ticket's stages from being over.

use crate::policy::Policy;
use crate::rules::test_command;
use crate::text::some_of;
use crate::ticket::blocker::Blocker;
use crate::ticket::documents::{SUMMARY, plan, spec, tasks};
use crate::ticket::permissions::WritePermissions;
use crate::ticket::record::{Choice, Outcome, Record, RecordBody};
use crate::ticket::status::{ProjectFacts, TicketState, TicketStatus, is_at_revision};
use crate::ticket::work::WorkFacts;
use crate::ticket::{Gate, Phase, Subject, Ticket, documents, reviews};
use crate::{packages, paths};

/// The reviewers that have yet to report, then the findings that are open.
pub fn review_blockers(
    ticket: &Ticket,
    policy: &Policy,
    subject: Subject,
    work: &WorkFacts,
) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    for (reviewer, changed) in reviews::lacking(ticket, policy, subject, work) {
        blockers.push(Blocker::ReviewNeeded {
            reviewer,
            subject,
            changed,
        });
    }
    for filed in reviews::findings(&ticket.records) {
        let concerns_it = filed.subject == subject
            || (subject == Subject::Code && filed.subject == Subject::Tests);
        if filed.blocks() && concerns_it {
            blockers.push(Blocker::OpenFinding {
                reviewer: filed.reviewer.clone(),
                finding: filed.finding.clone(),
            });
        }
    }
    blockers
}

/// The lint command whose failure keeps the tests from being frozen, if the tests have not changed
/// since.
pub fn lint_that_failed<'t>(
    ticket: &'t Ticket,
    policy: &Policy,
    work: &WorkFacts,
) -> Option<&'t str> {
    let (_, run) = ticket.verification(Subject::Tests)?;
    let last = run.commands.last()?;
    let is_lint = work.checks(policy).lint.contains(&last.command);
    (run.outcome == Outcome::Unknown && is_lint && work.has_same_tests(policy, &run.content))
        .then_some(&last.command)
}

fn missing_sections<T: ToString>(file: &'static str, names: Vec<T>) -> Vec<Blocker> {
    let names: Vec<_> = names.iter().map(T::to_string).collect();
    if names.is_empty() {
        Vec::new()
    } else {
        vec![Blocker::MissingSections { file, names }]
    }
}

/// Each of its methods gives what keeps one stage from being over.
pub struct Stages<'a> {
    pub ticket: &'a Ticket,
    pub policy: &'a Policy,
    pub work: &'a WorkFacts,
    pub project: &'a ProjectFacts,
}

impl Stages<'_> {
    fn blockers(&self, phase: Phase) -> Vec<Blocker> {
        match phase {
            Phase::Triage => self.triage(),
            Phase::Specify => self.specify(),
            Phase::Clarify => self.clarify(),
            Phase::Plan => self.plan(),
            Phase::Tests => self.tests(),
            Phase::Implement => self.implement(),
            Phase::Docs => self.docs(),
            Phase::Verify => self.verify(),
            Phase::Harvest => self.harvest(),
            Phase::Summary => self.summary(),
            Phase::Pr | Phase::Revise | Phase::Complete => Vec::new(),
        }
    }

    /// The first of these phases that nobody skipped and that is not over.
    fn first_unfinished(&self, phases: &[Phase]) -> Option<TicketStatus> {
        for phase in phases
            .iter()
            .copied()
            .filter(|phase| !self.ticket.skips(*phase))
        {
            let blockers = self.blockers(phase);
            if !blockers.is_empty() {
                return Some(TicketStatus::new(phase, TicketState::Working, blockers));
            }
        }
        None
    }

    pub fn up_to_the_plan(&self) -> TicketStatus {
        let (phases, gate) = if self.ticket.has_passed(Gate::Spec) {
            ([Phase::Clarify, Phase::Plan], Gate::Plan)
        } else {
            ([Phase::Triage, Phase::Specify], Gate::Spec)
        };
        self.first_unfinished(&phases)
            .unwrap_or_else(|| self.at_gate(gate))
    }

    pub fn after_the_plan(&self) -> TicketStatus {
        let Self {
            ticket,
            policy,
            work,
            ..
        } = self;
        let mut violations = work.violations(ticket, policy);
        violations.retain(|violation| !work.is_a_persons(policy, &violation.path));
        if !violations.is_empty() {
            let is_testing = ticket.needs_tests() && ticket.freeze(policy).tests.is_none();
            let phase = if is_testing {
                Phase::Tests
            } else {
                Phase::Implement
            };
            return TicketStatus::new(
                phase,
                TicketState::Working,
                violations.into_iter().map(Blocker::Violation).collect(),
            );
        }
        if let Some(unfinished) = self.first_unfinished(&[
            Phase::Tests,
            Phase::Implement,
            Phase::Docs,
            Phase::Verify,
            Phase::Harvest,
        ]) {
            return unfinished;
        }
        if ticket.is_published() {
            return TicketStatus::new(Phase::Revise, TicketState::Ready, Vec::new());
        }
        if let Some(unfinished) = self.first_unfinished(&[Phase::Summary]) {
            return unfinished;
        }
        let approved = ticket
            .approval(Gate::Pr)
            .and_then(|(_, approval)| approval.content.as_ref());
        let is_as_approved = ticket.has_passed(Gate::Pr)
            && approved.is_some_and(|seen| work.differs_from(seen, |_| true).is_empty());
        if is_as_approved || ticket.skips(Phase::Summary) {
            TicketStatus::new(Phase::Pr, TicketState::Ready, Vec::new())
        } else {
            self.at_gate(Gate::Pr)
        }
    }

    fn at_gate(&self, gate: Gate) -> TicketStatus {
        let reopened =
            self.ticket
                .approval(gate)
                .map(|(record, _)| Blocker::ChangedSinceApproval {
                    by: record.by.clone(),
                    day: record.day().into(),
                });
        TicketStatus::new(
            gate.phase(),
            TicketState::AwaitingApproval(gate),
            Vec::from_iter(reopened),
        )
    }

    /// The person's latest rejection, until the work has changed or they have said something else.
    pub fn sent_back(&self) -> Option<(Phase, Blocker)> {
        let is_verdict = |record: &Record| {
            record.is_a_persons()
                && !matches!(
                    record.choice(),
                    Some(Choice::Retry { .. } | Choice::Dismiss { .. })
                )
        };
        let mut newest_first = self.ticket.records.iter().rev().enumerate();
        let (records_since, record) = newest_first.find(|(_, record)| is_verdict(record))?;
        let RecordBody::Decision(decision) = &record.body else {
            return None;
        };
        let (Choice::Reject { phase, state } | Choice::Back { phase, state }) = &decision.choice
        else {
            return None;
        };
        // These stages are done again by gathering evidence, with no change to any file.
        let needs_evidence = matches!(phase, Phase::Tests | Phase::Verify | Phase::Harvest)
            || matches!(
                decision.choice,
                Choice::Back {
                    phase: Phase::Implement | Phase::Docs,
                    ..
                }
            );
        if !is_at_revision(self.ticket, self.work, state) || (needs_evidence && records_since > 0) {
            return None;
        }
        Some((
            *phase,
            Blocker::SentBack {
                by: record.by.clone(),
                reason: decision.reason.clone(),
                needs_evidence,
            },
        ))
    }

    /// Someone who has written the spec already has no need of a triage.
    fn triage(&self) -> Vec<Blocker> {
        if self.specify().is_empty() {
            return Vec::new();
        }
        missing_sections(
            "brief.md",
            documents::unfilled_in_brief(self.ticket.document("brief.md")),
        )
    }

    fn specify(&self) -> Vec<Blocker> {
        let text = self.ticket.document("spec.md");
        match self.project.templates.get("spec.md") {
            Some(template) => missing_sections("spec.md", documents::unfilled_like(template, text)),
            None => missing_sections("spec.md", spec::unfilled(text)),
        }
    }

    fn summary(&self) -> Vec<Blocker> {
        let whole = self.ticket.document("summary.md");
        let ours = documents::summary::ours(whole);
        let mut blockers = match self.project.templates.get("summary.md") {
            Some(template) => {
                missing_sections("summary.md", documents::unfilled_like(template, ours))
            }
            None => missing_sections("summary.md", documents::unfilled(ours, &SUMMARY)),
        };
        if documents::summary::leaves_blank(whole, &self.project.pull_request_template) {
            blockers.extend(missing_sections(
                "summary.md",
                vec!["answers in the team's template, at its end"],
            ));
        }
        blockers
    }

    fn clarify(&self) -> Vec<Blocker> {
        if self.ticket.is_light() || self.ticket.skips(Phase::Specify) {
            return Vec::new();
        }
        let empty_decisions = if self.ticket.has_log() {
            spec::EmptyDecisions::Allowed
        } else {
            spec::EmptyDecisions::Refused
        };
        spec::undecided(self.ticket.document("spec.md"), empty_decisions)
            .into_iter()
            .map(Blocker::Undecided)
            .collect()
    }

    fn plan(&self) -> Vec<Blocker> {
        let Self {
            ticket,
            policy,
            work,
            project,
        } = self;
        // Once work has begun, a planned file may have been deleted on purpose.
        let exists = |path: &str| {
            !project.absent_paths.contains(path) || work.change.paths().contains(&path)
        };
        let mut problems = plan::problems(
            ticket.document("plan.md"),
            ticket.is_light(),
            project.templates.get("plan.md").map(String::as_str),
            policy,
            &exists,
        );
        if ticket.task_file() != "plan.md" {
            problems.extend(tasks::problems(ticket.task_file(), &ticket.tasks()));
        }
        if problems.is_empty() {
            return review_blockers(ticket, policy, Subject::Plan, work);
        }
        problems.into_iter().map(Blocker::PlanProblem).collect()
    }

    fn tests(&self) -> Vec<Blocker> {
        let Self {
            ticket,
            policy,
            work,
            ..
        } = self;
        let freeze = ticket.freeze(policy);
        if freeze.tests.is_some() || !ticket.needs_tests() {
            return Vec::new();
        }
        if let Some(command) = lint_that_failed(ticket, policy, work) {
            return vec![Blocker::LintFails(command.into())];
        }
        if !freeze.was_ever {
            if !work
                .content
                .files
                .keys()
                .any(|part| paths::is_test(policy, part))
            {
                return vec![Blocker::NoTestWritten];
            }

            let saw_it_fail = |record: &&Record| match &record.body {
                RecordBody::Verification(run) => {
                    run.subject == Subject::Tests
                        && run.outcome == Outcome::Passed
                        && work.has_same_tests(policy, &run.content)
                }
                _ => false,
            };
            if !ticket.in_force().iter().any(saw_it_fail) {
                let can_run = packages::has_test_command(policy)
                    || !policy.tests.is_empty()
                    || work
                        .content
                        .files
                        .keys()
                        .any(|part| test_command::may_be_test(policy, paths::file_of(part)));
                return vec![if can_run {
                    Blocker::NoFailingTest
                } else {
                    Blocker::NoTestCommand
                }];
            }
        }
        let mut blockers = review_blockers(ticket, policy, Subject::Tests, work);
        if blockers.is_empty() {
            blockers.push(if freeze.was_ever {
                Blocker::TestsUnfrozen
            } else {
                Blocker::TestsChangedSinceReview
            });
        }
        blockers
    }

    fn implement(&self) -> Vec<Blocker> {
        let Self {
            ticket,
            policy,
            work,
            ..
        } = self;
        // Unticked tasks no longer matter once a verification of the code has run without failing.
        if ticket
            .verification(Subject::Code)
            .is_some_and(|(_, run)| run.outcome != Outcome::Failed)
        {
            return Vec::new();
        }
        let tasks = ticket.tasks();
        if tasks.iter().any(|task| task.is_ticked.is_some()) {
            let open = tasks
                .into_iter()
                .filter(|task| task.is_ticked == Some(false) && !task.is_test(policy));
            return open
                .map(|task| Blocker::TaskNotDone {
                    id: task.id,
                    text: task.text,
                })
                .collect();
        }
        let permissions = WritePermissions::by_stage(ticket, policy);
        let has_code = work
            .content
            .files
            .keys()
            .any(|part| !ticket.needs_tests() || permissions.is_production(policy, part));
        if has_code {
            Vec::new()
        } else {
            vec![Blocker::NoCodeChanged]
        }
    }

    fn docs(&self) -> Vec<Blocker> {
        let ProjectFacts {
            unmet_rules,
            changelogs,
            ..
        } = self.project;
        // A failed verification comes first, since mending it may change what the docs must say.
        let latest = self.ticket.verification(Subject::Code);
        if latest.is_some_and(|(_, run)| run.outcome == Outcome::Failed) {
            return Vec::new();
        }
        let mut blockers = Vec::new();
        for (rule, sentence) in unmet_rules.iter().cloned() {
            blockers.push(Blocker::UnmetRule { rule, sentence });
        }
        if !changelogs.is_empty() && !changelogs.iter().any(|(_, names_ticket)| *names_ticket) {
            let files = changelogs.iter().map(|(path, _)| path.clone()).collect();
            blockers.push(Blocker::ChangelogOmitsTicket {
                files,
                ticket: self.ticket.id().clone(),
            });
        }
        blockers
    }

    fn verify(&self) -> Vec<Blocker> {
        let Self {
            ticket,
            policy,
            work,
            ..
        } = self;
        let Some((_, verification)) = ticket.verification(Subject::Code) else {
            return vec![Blocker::NotVerified];
        };
        let changed = work.code_changed_since(policy, &verification.content);
        if !changed.is_empty() {
            return vec![Blocker::StaleVerification(changed)];
        }
        let rewritten = ticket.rewritten_since_verified(policy);
        if !rewritten.is_empty() {
            return vec![Blocker::RewrittenByHooks(rewritten)];
        }
        if verification.content.base != work.content.base && !work.is_in_ci {
            return vec![Blocker::BaseMoved];
        }
        if ticket.is_cleared_by(verification) {
            return review_blockers(ticket, policy, Subject::Code, work);
        }
        let outcome = verification.outcome;
        let mut problems = Vec::from_iter(verification.problem.clone());
        if !verification.lost.is_empty() {
            problems.push(format!(
                "these tests did not run: {}",
                some_of(&verification.lost, 5)
            ));
        }
        let mut blockers: Vec<_> = problems
            .into_iter()
            .map(|problem| Blocker::Unverified { problem, outcome })
            .collect();
        let failed = verification.commands.iter().filter(|run| !run.has_passed());
        let accepted = ticket.accepted_failures();
        for mut run in failed.cloned() {
            run.failures.retain(|name| !accepted.contains(name));
            blockers.push(Blocker::CommandFailed { run, outcome });
        }
        if blockers.is_empty() {
            vec![Blocker::NotVerified]
        } else {
            blockers
        }
    }

    fn harvest(&self) -> Vec<Blocker> {
        let is_done = self
            .ticket
            .in_force()
            .iter()
            .any(|record| matches!(record.body, RecordBody::Harvest { .. }));
        if is_done {
            Vec::new()
        } else {
            vec![Blocker::NotHarvested]
        }
    }
}
