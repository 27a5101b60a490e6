//! What keeps each of a ticket's stages from being over. The order of the stages, and the gates
//! between them, are in [`super::status`].

use crate::policy::Policy;
use crate::rules::test_command;
use crate::text::some_of;
use crate::ticket::blocker::Blocker;
use crate::ticket::documents::{SUMMARY, plan, spec, tasks};
use crate::ticket::permissions::WritePermissions;
use crate::ticket::record::{Outcome, RecordBody, Verification};
use crate::ticket::status::ProjectFacts;
use crate::ticket::work::WorkFacts;
use crate::ticket::{Phase, Subject, Ticket, documents, reviews};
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
pub(super) struct Stages<'a> {
    pub ticket: &'a Ticket,
    pub policy: &'a Policy,
    pub work: &'a WorkFacts,
    pub project: &'a ProjectFacts,
}

impl Stages<'_> {
    pub fn blockers(&self, phase: Phase) -> Vec<Blocker> {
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
        if !freeze.code_may_exist
            && let Some(blocker) = self.lack_of_failing_test()
        {
            return vec![blocker];
        }
        let mut blockers = review_blockers(ticket, policy, Subject::Tests, work);
        if blockers.is_empty() {
            blockers.push(if freeze.code_may_exist {
                Blocker::TestsUnfrozen
            } else {
                Blocker::TestsChangedSinceReview
            });
        }
        blockers
    }

    /// What is missing, unless the tests as they are now have been seen to fail.
    fn lack_of_failing_test(&self) -> Option<Blocker> {
        let Self {
            ticket,
            policy,
            work,
            ..
        } = self;
        if !work.parts().any(|part| paths::is_test(policy, part)) {
            return Some(Blocker::NoTestWritten);
        }
        let mut runs = ticket.verifications(Subject::Tests);
        if runs
            .any(|run| run.outcome == Outcome::Passed && work.has_same_tests(policy, &run.content))
        {
            return None;
        }
        let can_run = packages::has_test_command(policy)
            || !policy.tests.is_empty()
            || work
                .parts()
                .any(|part| test_command::may_be_test(policy, paths::file_of(part)));
        Some(if can_run {
            Blocker::NoFailingTest
        } else {
            Blocker::NoTestCommand
        })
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
            .parts()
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
        self.shortfalls_of(verification)
    }

    /// What went wrong in a verification that does not let the work go on.
    fn shortfalls_of(&self, verification: &Verification) -> Vec<Blocker> {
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
        let accepted = self.ticket.accepted_failures();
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
