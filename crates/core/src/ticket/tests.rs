//! The state machine, driven by records alone.

use std::path::Path;

use crate::ids::{AgentName, CommitId, Fingerprint, RepoPath, TicketId};
use crate::policy::Policy;
use crate::ticket::blocker::Blocker;
use crate::ticket::permissions::{WriteDecision, WritePermissions};
use crate::ticket::record::*;
use crate::ticket::review_assignment::ReviewAssignment;
use crate::ticket::status::{ProjectFacts, TicketState, TicketStatus, revision, status};
use crate::ticket::work::{SeenPart, WorkFacts};
use crate::ticket::{Gate, Origin, Phase, Subject, Ticket, retries, review_report};
use crate::time::Timestamp;
use crate::work_tree::WorkTree;

const SPEC: &str = "## Objective\nTax.\n## Boundaries\nNone.\n## Success criteria\nIt is 20.\n";
const PLAN: &str = "## Goal\nTax.\n## Prior art\nNone.\n## Approach\nA rate.\n## Files in scope\n- src/tax.js\n- src/tax.test.js (new)\n\
    ## Risks\nFew.\n## Steps\n1. Do it.\n## Non-goals\nOthers.\n## Reviewers\nThe usual.\n";
const TASKS: &str =
    "- [ ] T1 Test it. Files: src/tax.test.js\n- [ ] T2 Change it. Files: src/tax.js\n";
const SUMMARY: &str =
    "## Why this approach\nSmall.\n## What was rejected\nNone.\n## Dependencies\nNone.\n";
const TEST: &str = "src/tax.test.js";
const CODE: &str = "src/tax.js";
const CLEAN: &str = "Findings: 0";
const FINDING: &str = "- high src/tax.js:1: it rounds down\nFindings: 1";

struct Story {
    ticket: Ticket,
    policy: Policy,
    work: WorkFacts,
    project: ProjectFacts,
}

type Step = fn(&mut Story);

/// Each step of an ordinary ticket, with where the ticket stands before it.
#[rustfmt::skip]
const STEPS: &[(&str, Step)] = &[
    ("triage", |story| story.writes("brief.md", "Priority: high\nCategory: chore\nAffected areas: tax\n")),
    ("specify", |story| story.writes("spec.md", SPEC)),
    ("spec gate", |story| story.approves(Gate::Spec)),
    ("clarify", |story| story.writes("spec.md", &format!("{SPEC}## Decisions\nNone.\n"))),
    ("plan", |story| { story.writes("plan.md", PLAN); story.writes("task.md", TASKS) }),
    ("plan", |story| story.reviews("plan-reviewer", Subject::Plan, CLEAN)),
    ("plan gate", |story| story.approves(Gate::Plan)),
    ("tests", |story| story.edits(TEST, "one")),
    ("tests", |story| story.verifies(Subject::Tests, Outcome::Passed)),
    ("tests", |story| story.reviews("test-reviewer", Subject::Tests, CLEAN)),
    ("implement", |story| { story.edits(CODE, "one"); story.writes("task.md", &TASKS.replace("[ ]", "[x]")) }),
    ("verify", |story| story.verifies(Subject::Code, Outcome::Passed)),
    ("verify", |story| story.reviews("code-reviewer", Subject::Code, CLEAN)),
    ("verify", |story| story.reviews("security-auditor", Subject::Code, CLEAN)),
    ("harvest", |story| story.adds("main", RecordBody::Harvest { notes: vec![], nothing_new: Some("Plain".into()) })),
    ("summary", |story| story.writes("summary.md", SUMMARY)),
    ("pr gate", |story| story.approves(Gate::Pr)),
    ("pr", |story| story.adds("main", RecordBody::PullRequest { url: Some("u".into()), models: vec![] })),
    ("revise", |story| story.project.is_merged = true),
    ("complete", |_| {}),
];

impl Story {
    /// An ordinary ticket, taken as far as the first step at `point`.
    fn at(point: &str) -> Self {
        let ticket = Ticket {
            home: "specs".into(),
            tree: WorkTree::plain(Path::new("/project")),
            origin: Origin {
                ticket: TicketId::new("T-1"),
                ..Origin::default()
            },
            documents: Default::default(),
            records: Vec::new(),
            unsigned: 0,
            tampered: Vec::new(),
        };
        let policy = Policy::for_test("version = 1").unwrap();
        let mut story = Self {
            ticket,
            policy,
            work: WorkFacts::default(),
            project: ProjectFacts::default(),
        };
        for (_, step) in STEPS.iter().take_while(|(before, _)| *before != point) {
            step(&mut story);
        }
        story
    }

    fn status(&self) -> TicketStatus {
        status(&self.ticket, &self.policy, &self.work, &self.project)
    }

    fn point(&self) -> String {
        let status = self.status();
        status
            .gate()
            .map_or(status.phase.to_string(), |gate| format!("{gate} gate"))
    }

    fn is_frozen(&self) -> bool {
        self.ticket.freeze(&self.policy).tests.is_some()
    }

    fn is_stopped(&self) -> bool {
        retries::stop(&self.ticket, &self.policy).is_some()
    }

    fn writes(&mut self, name: &str, text: &str) {
        self.ticket.documents.insert(name.into(), text.into());
    }

    fn edits(&mut self, part: &str, fingerprint: &str) {
        self.work
            .content
            .files
            .insert(part.into(), Fingerprint::new(fingerprint));
    }

    fn adds(&mut self, by: &str, body: RecordBody) {
        self.ticket
            .records
            .push(Record::new(Timestamp::default(), by, body));
    }

    fn decides(&mut self, choice: Choice) {
        self.adds(
            "lead",
            RecordBody::Decision(Decision {
                choice,
                reason: "Why".into(),
            }),
        );
    }

    fn goes_back(&mut self, phase: Phase) {
        self.decides(Choice::Back {
            phase,
            state: revision(&self.ticket, &self.work),
        });
    }

    fn approves(&mut self, gate: Gate) {
        let approval = Approval {
            light: false,
            ready_at: None,
            gate,
            how: How::Terminal,
            comment: None,
            hash: self.ticket.hash_at(gate),
            shown: self.ticket.shown_at(gate),
            content: (gate == Gate::Pr).then(|| self.work.content.clone()),
            paperwork: None,
            grants: Some(self.ticket.asked_grants()),
        };
        self.adds("lead", RecordBody::Approval(approval));
    }

    fn verifies(&mut self, subject: Subject, outcome: Outcome) {
        let exit = Some(i32::from(outcome != Outcome::Passed));
        let verification = Verification {
            subject,
            outcome,
            commands: vec![CommandRun {
                command: "test".into(),
                exit,
                ..CommandRun::default()
            }],
            red: Vec::new(),
            lost: Vec::new(),
            problem: None,
            base_problem: None,
            hash: self.work.tests_hash(&self.ticket, &self.policy),
            content: self.work.content.clone(),
            by_agent: true,
        };
        self.adds("main", RecordBody::Verification(verification));
    }

    fn reviews(&mut self, reviewer: &str, subject: Subject, report: &str) {
        let assignment = ReviewAssignment::new(
            &self.ticket,
            &self.policy,
            &self.work,
            &AgentName::new(reviewer),
            subject,
        );
        let review = assignment.review(
            &self.ticket,
            &review_report::parse(report).unwrap(),
            ReviewSource::Subagent,
            &AgentName::new("main"),
        );
        self.adds(reviewer, RecordBody::Review(review));
    }
}

/// Each case is where a ticket stands, what then happens, and what must follow.
type Cases<'a, T> = &'a [(&'a str, fn(&mut Story), T)];

#[track_caller]
fn assert_follows<T: PartialEq<U> + std::fmt::Debug, U: std::fmt::Debug>(
    look: fn(&Story) -> T,
    cases: Cases<U>,
) {
    for (index, (point, event, wanted)) in cases.iter().enumerate() {
        let mut story = Story::at(point);
        event(&mut story);
        assert_eq!(look(&story), *wanted, "case {index}, from {point}");
    }
}

#[test]
fn an_ordinary_ticket_passes_through_every_phase() {
    let mut story = Story::at("triage");
    for (point, step) in STEPS {
        assert_eq!(story.point(), *point, "{:?}", story.status());
        assert_ne!(story.status().next_step(&story.ticket, &story.policy), "");
        step(&mut story);
    }
}

#[test]
#[rustfmt::skip]
fn an_approval_covers_the_meaning_of_what_was_shown() {
    assert_follows(Story::point, &[
        ("tests", |story| story.writes("plan.md", &PLAN.replace("\n", "\n\n").replace("- ", "* ")), "tests"),
        ("tests", |story| story.writes("task.md", &TASKS.replace("[ ]", "[x]")), "tests"),
        ("tests", |story| story.writes("plan.md", &PLAN.replace("Few", "Many")), "plan"),
        ("tests", |story| story.writes("spec.md", &SPEC.replace("20", "21")), "spec gate"),
        ("pr", |story| story.writes("summary.md", &SUMMARY.replace("Small", "Big")), "pr gate"),
    ]);
}

#[test]
#[rustfmt::skip]
fn evidence_is_stale_once_the_code_differs() {
    assert_follows(|story| story.status().blockers, &[
        ("pr", |story| story.edits(CODE, "two"), vec![Blocker::StaleVerification(vec![CODE.into()])]),
        ("pr", |story| story.work.content.base = CommitId::new("newer"), vec![Blocker::BaseMoved]),
        ("pr", |story| {
            story.work.same_underneath.insert(SeenPart::of(&story.work.content, CODE));
            story.edits(CODE, "two");
        }, vec![]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_persons_decision_moves_the_ticket() {
    assert_follows(Story::point, &[
        ("triage", |story| story.decides(Choice::Skip { phase: Phase::Triage }), "specify"),
        ("tests", |story| story.decides(Choice::Skip { phase: Phase::Tests }), "implement"),
        ("pr", |story| story.goes_back(Phase::Plan), "plan"),
        ("pr", |story| story.goes_back(Phase::Verify), "verify"),
        ("plan", |story| story.decides(Choice::Close), "complete"),
    ]);
}

#[test]
fn a_rejection_holds_until_the_work_changes() {
    let mut story = Story::at("spec gate");
    story.decides(Choice::Reject {
        phase: Phase::Specify,
        state: revision(&story.ticket, &story.work),
    });
    assert_eq!(
        story.status().state,
        TicketState::SentBack(Some(Gate::Spec))
    );
    story.writes("spec.md", &SPEC.replace("20", "21"));
    assert_eq!(
        story.status().state,
        TicketState::AwaitingApproval(Gate::Spec)
    );
}

#[test]
fn a_finding_blocks_until_it_is_fixed_or_accepted() {
    let blocked = || {
        let mut story = Story::at("harvest");
        story.reviews("code-reviewer", Subject::Code, FINDING);
        assert!(matches!(
            story.status().blockers.as_slice(),
            [Blocker::OpenFinding { .. }]
        ));
        story
    };
    let mut accepted = blocked();
    accepted.decides(Choice::Dismiss {
        target: "F1".into(),
    });
    assert_eq!(accepted.point(), "harvest");
    let mut unchanged = blocked();
    unchanged.reviews("code-reviewer", Subject::Code, "Fixed: F1\nFindings: 0");
    assert_eq!(unchanged.point(), "verify");
}

#[test]
fn tampered_records_come_before_everything() {
    let mut story = Story::at("pr");
    story.ticket.tampered.push(RepoPath::new("a"));
    assert_eq!(
        story.status().blockers,
        [Blocker::RecordsChanged(vec![RepoPath::new("a")])]
    );
    assert!(!story.status().is_ready());
}

#[test]
fn what_may_be_written_follows_the_stage() {
    for (point, path, wanted) in [
        ("plan", "specs/T-1/plan.md", "free"),
        ("plan", "memory/a.md", "free"),
        ("plan", TEST, "its plan is not approved"),
        ("tests", TEST, "free"),
        ("tests", CODE, "tests come first"),
        ("implement", CODE, "free"),
        ("implement", TEST, "the tests are frozen"),
        ("implement", "src/other.js", "outside the tasks"),
        ("implement", "package-lock.json", "free"),
        ("revise", TEST, "the tests are frozen"),
    ] {
        let story = Story::at(point);
        let decided = match WritePermissions::of(&story.ticket, &story.policy)
            .to_write(&story.policy, path)
        {
            WriteDecision::Free => "free".into(),
            WriteDecision::OutsideTasks => "outside the tasks".into(),
            WriteDecision::Refused { why, .. } => why,
        };
        assert_eq!(decided, wanted, "{path} at {point}");
    }
}

fn sees_red(story: &mut Story) {
    story.edits(TEST, "one");
    story.verifies(Subject::Tests, Outcome::Passed);
}

fn reviews_tests(story: &mut Story) {
    story.reviews("test-reviewer", Subject::Tests, CLEAN);
}

fn unfreezes(story: &mut Story) {
    story.adds(
        "main",
        RecordBody::Unfreeze {
            reason: "Wrong".into(),
        },
    );
    story.edits(TEST, "two");
}

#[test]
#[rustfmt::skip]
fn tests_freeze_once_the_same_ones_have_failed_and_been_found_good() {
    assert_follows(Story::is_frozen, &[
        ("tests", sees_red, false),
        ("tests", reviews_tests, false),
        ("tests", |story| { sees_red(story); reviews_tests(story) }, true),
        ("tests", |story| { sees_red(story); story.edits(TEST, "two"); reviews_tests(story) }, false),
        ("tests", |story| { sees_red(story); story.reviews("test-reviewer", Subject::Tests, FINDING) }, false),
        ("implement", unfreezes, false),
        ("implement", |story| { unfreezes(story); reviews_tests(story) }, true),
        ("verify", |story| { story.goes_back(Phase::Tests); story.edits(TEST, "two"); reviews_tests(story) }, true),
    ]);
}

fn fails(story: &mut Story, times: usize) {
    for _ in 0..times {
        story.verifies(Subject::Code, Outcome::Failed);
    }
}

#[test]
#[rustfmt::skip]
fn work_stops_when_the_retries_are_spent() {
    assert_follows(Story::is_stopped, &[
        ("verify", |story| fails(story, 3), false),
        ("verify", |story| fails(story, 4), true),
        ("verify", |story| { fails(story, 4); story.decides(Choice::Retry { more: 2 }); fails(story, 1) }, false),
        ("verify", |story| { fails(story, 4); story.decides(Choice::Retry { more: 2 }); fails(story, 2) }, true),
        ("verify", |story| (0..9).for_each(|_| story.verifies(Subject::Code, Outcome::FailsOnBase)), false),
        ("harvest", |story| story.reviews("code-reviewer", Subject::Code, FINDING), false),
        ("harvest", |story| {
            story.reviews("code-reviewer", Subject::Code, FINDING);
            story.edits(CODE, "two");
            story.reviews("code-reviewer", Subject::Code, CLEAN);
        }, true),
    ]);
}
