//! The phase that a ticket is in, what is missing there, and the one next step.

use crate::check;
use crate::error::Result;
use crate::pipeline::Gate;
use crate::pipeline::Phase;
use crate::pipeline::Subject;
use crate::pipeline::Ticket;
use crate::pipeline::budget;
use crate::pipeline::documents;
use crate::pipeline::documents::SUMMARY;
use crate::pipeline::documents::lacks;
use crate::pipeline::documents::plan;
use crate::pipeline::documents::spec;
use crate::pipeline::documents::tasks;
use crate::pipeline::evidence::Work;
use crate::pipeline::evidence::reviews;
use crate::pipeline::files;
use crate::pipeline::record::Choice;
use crate::pipeline::record::Entry;
use crate::pipeline::record::Outcome;
use crate::pipeline::rights::Rights;
use crate::policy::Level;
use crate::policy::Policy;
use crate::shell::text::printable;
use crate::text::clipped;
use crate::text::digest;
use crate::text::some_of;

/// What `decide dismiss` takes for the failures that the base branch has too.
pub const BASE_FAILURES: &str = "base";

#[derive(Debug, Clone)]
pub struct Standing {
    pub phase: Phase,
    /// Waits for a person.
    pub gate: Option<Gate>,
    /// As `gate`, but also while the person has sent the work back, since they may change their mind.
    pub approvable: Option<Gate>,
    pub missing: Vec<String>,
    pub next: String,
    /// The account, if agents have run out of retries.
    pub stopped: Option<String>,
}

fn at(phase: Phase, missing: Vec<String>, next: impl Into<String>) -> Standing {
    Standing { phase, gate: None, approvable: None, missing, next: next.into(), stopped: None }
}

fn unless_empty(
    phase: Phase,
    missing: impl IntoIterator<Item = String>,
    next: impl Into<String>,
) -> Option<Standing> {
    Some(at(phase, missing.into_iter().collect(), next)).filter(|standing| !standing.missing.is_empty())
}

/// Stands for the documents and the code, so that a revision is noticed.
pub fn state(ticket: &Ticket, work: &Work) -> String {
    let documents = ["brief.md", "spec.md", "plan.md", ticket.task_file(), "summary.md"]
        .map(|name| crate::markdown::meaning(ticket.document(name)));
    digest((documents.join("\0") + &work.content.hash_of(|_| true)).as_bytes())
}

struct Judge<'a> {
    ticket: &'a Ticket,
    policy: &'a Policy,
    work: &'a Work,
}

impl Standing {
    pub fn of(ticket: &Ticket, policy: &Policy, work: &Work) -> Result<Self> {
        if ticket.is_closed() {
            return Ok(at(Phase::Complete, Vec::new(), "Nothing: a person closed this ticket."));
        }
        if !work.is_in_ci && ticket.is_merged(policy) {
            return Ok(at(
                Phase::Complete,
                Vec::new(),
                format!(
                    "Nothing: it is merged. `checkrein clear {}` removes its work tree, if it has one.",
                    ticket.id()
                ),
            ));
        }
        let judge = Judge { ticket, policy, work };
        let mut standing = judge.earned()?;
        if let Some(held) = judge.sent_back().filter(|held| held.phase <= standing.phase) {
            standing = Self { approvable: standing.approvable, ..held };
        }
        if ticket.pull_request().is_some() && standing.phase > Phase::Tests {
            standing.phase = Phase::Revise;
        }
        if ticket.unsigned > 0 && standing.gate.is_some() {
            standing.missing.push(
                "some approvals or decisions are not signed by any of the policy's signers, and do not count"
                    .into(),
            );
        }
        if !ticket.tampered.is_empty() {
            let missing = vec![format!("an agent's command changed {}", some_of(&ticket.tampered, 3))];
            return Ok(at(
                standing.phase,
                missing,
                "Run `checkrein restore`. A person who wants the change runs `checkrein accept`.",
            ));
        }
        standing.stopped = budget::stop(ticket, policy).filter(|_| !work.is_in_ci);
        if standing.stopped.is_some() {
            standing.next = budget::CURE.into();
        }
        Ok(standing)
    }

    /// Whether the work may be pushed as a pull request.
    pub fn is_ready(&self) -> bool {
        self.phase >= Phase::Pr && self.missing.is_empty()
    }
}

impl Judge<'_> {
    fn earned(&self) -> Result<Standing> {
        let ticket = self.ticket;
        if !ticket.may_build() {
            return Ok(self.before_the_plan());
        }
        let is_open = ticket.pull_request().is_some();
        let is_testing = ticket.needs_tests() && ticket.freeze(self.policy).tests.is_none();
        if let Some(breach) = self.breaches(if is_testing { Phase::Tests } else { Phase::Implement }) {
            return Ok(breach);
        }
        for phase in
            [Phase::Tests, Phase::Implement, Phase::Docs, Phase::Verify, Phase::Harvest, Phase::Summary]
        {
            let unfinished = match phase {
                _ if ticket.skips(phase) => None,
                Phase::Tests => self.tests(),
                Phase::Implement => self.implement(),
                Phase::Docs => self.docs()?,
                Phase::Verify => self.verify(),
                Phase::Harvest => self.harvest(),
                _ => self.summary().filter(|_| !is_open),
            };
            if let Some(standing) = unfinished {
                return Ok(standing);
            }
        }
        Ok(match is_open {
            true => at(
                Phase::Revise,
                Vec::new(),
                "Answer the pull request's review comments. After any change, commit it and run `checkrein pr`.",
            ),
            false => at(Phase::Pr, Vec::new(), "Commit the work, and run `checkrein pr`."),
        })
    }

    fn gate(&self, gate: Gate) -> Standing {
        let next = match self.policy.pipeline.signers.is_empty() {
            true => format!(
                "A person types \"{}\" as their whole message, or runs `checkrein approve {gate}` in a terminal. Agents end their turn.",
                gate.phrase()
            ),
            false => {
                format!("A signer runs `checkrein approve {gate}` in a terminal. Agents end their turn.")
            }
        };
        let reopened = self.ticket.approval(gate).map(|(record, _)| {
            format!("it has changed since {} approved it on {}", printable(&record.by), record.day())
        });
        Standing {
            gate: Some(gate),
            approvable: Some(gate),
            ..at(gate.phase(), reopened.into_iter().collect(), next)
        }
    }

    /// The person's latest rejection, until the work has changed or they have said something else.
    fn sent_back(&self) -> Option<Standing> {
        let is_word = |record: &&crate::pipeline::record::Record| {
            record.is_a_persons()
                && !matches!(record.choice(), Some(Choice::Retry { .. } | Choice::Dismiss { .. }))
        };
        let (after, record) =
            self.ticket.records.iter().rev().enumerate().find(|(_, record)| is_word(record))?;
        let Entry::Decision(decision) = &record.entry else { return None };
        let (Choice::Reject { phase, state: then } | Choice::Back { phase, state: then }) = &decision.choice
        else {
            return None;
        };
        // These stages are done again by gathering evidence, with no change to any file.
        let rests_on_evidence = matches!(phase, Phase::Tests | Phase::Verify | Phase::Harvest)
            || matches!(decision.choice, Choice::Back { phase: Phase::Implement | Phase::Docs, .. });
        let is_redone = rests_on_evidence && after > 0;
        let next = if rests_on_evidence {
            "Do as they ask, and gather the evidence anew, beginning with `checkrein verify`."
        } else {
            "Revise the work as they ask."
        };
        let missing =
            vec![format!("{} sent this back: {}", printable(&record.by), printable(&decision.reason))];
        (*then == state(self.ticket, self.work) && !is_redone).then(|| at(*phase, missing, next))
    }

    fn breaches(&self, phase: Phase) -> Option<Standing> {
        let mut breaches = self.work.breaches(self.ticket, self.policy);
        breaches.retain(|breach| !self.work.is_a_persons(&breach.path));
        let cure = breaches.first()?.cure.clone();
        unless_empty(
            phase,
            breaches.iter().map(|breach| format!("{} {}", printable(&breach.path), breach.what)),
            cure,
        )
    }

    fn before_the_plan(&self) -> Standing {
        let Self { ticket, policy, work } = self;
        let text = ticket.document("spec.md");
        if !ticket.has_passed(Gate::Spec) {
            let unfilled = spec::unfilled(text);
            let brief = lacks("brief.md", &documents::unfilled_in_brief(ticket.document("brief.md")))
                .filter(|_| !unfilled.is_empty() && !ticket.skips(Phase::Triage));
            return unless_empty(
                Phase::Triage,
                brief,
                format!(
                    "Start the subagent {}. checkrein saves its report in {}.",
                    reviews::ANALYST,
                    ticket.path("brief.md")
                ),
            )
            .or_else(|| {
                unless_empty(
                    Phase::Specify,
                    lacks("spec.md", &unfilled),
                    format!("Fill in {}.", ticket.path("spec.md")),
                )
            })
            .unwrap_or_else(|| self.gate(Gate::Spec));
        }
        let needs_clarity =
            !ticket.origin.light && !ticket.skips(Phase::Clarify) && !ticket.skips(Phase::Specify);
        let undecided = if needs_clarity { spec::undecided(text) } else { Vec::new() };
        // Once work has begun, a planned file may have been deleted on purpose.
        let exists = |path: &str| {
            work.tree.root.join(path).symlink_metadata().is_ok() || work.change.paths().contains(&path)
        };
        let mut faults = plan::faults(ticket.document("plan.md"), ticket.origin.light, policy, &exists);
        if ticket.task_file() != "plan.md" {
            faults.extend(tasks::faults(ticket.task_file(), &ticket.tasks()));
        }
        let documents = if ticket.origin.light {
            ticket.path("plan.md")
        } else {
            format!("{} and {}", ticket.path("plan.md"), ticket.task_file())
        };
        unless_empty(
            Phase::Clarify,
            undecided,
            format!(
                "Ask the user each open question, and record the answers under Decisions in {}.",
                ticket.path("spec.md")
            ),
        )
        .or_else(|| {
            unless_empty(
                Phase::Plan,
                faults,
                format!("Look for prior art with `checkrein recall`, read the code, and write {documents}."),
            )
        })
        .or_else(|| self.review(Subject::Plan))
        .unwrap_or_else(|| self.gate(Gate::Plan))
    }

    fn review(&self, subject: Subject) -> Option<Standing> {
        reviews::outstanding(self.ticket, self.policy, subject, self.work)
            .map(|(missing, next)| at(subject.phase(), missing, next))
    }

    fn tests(&self) -> Option<Standing> {
        let Self { ticket, policy, work } = self;
        let freeze =
            Some(ticket.freeze(policy)).filter(|freeze| freeze.tests.is_none() && ticket.needs_tests())?;
        let is_red = |record: &&crate::pipeline::record::Record| matches!(&record.entry, Entry::Verification(run) if run.subject == Subject::Tests && run.outcome == Outcome::Passed && run.hash == work.tests_hash(policy));
        let step = |missing: &str, next: &str| at(Phase::Tests, vec![missing.into()], next);
        Some(if freeze.was_ever {
            self.review(Subject::Tests).unwrap_or_else(|| {
                match reviews::least(ticket, policy, Subject::Tests).first() {
                    Some(reviewer) => step(
                        "the tests were unfrozen",
                        &format!("Change the test, then start the subagent {reviewer}."),
                    ),
                    None => step("the tests were unfrozen", "Change the test, then run `checkrein verify`."),
                }
            })
        } else if !work.content.files.keys().any(|part| files::is_test(policy, part)) {
            step(
                "no test has been written",
                "Write the tests that the tasks name, and no production code. Then run `checkrein verify`.",
            )
        } else if !ticket.in_force().iter().any(is_red) {
            step("no new test has been seen to fail, as the tests are now", "Run `checkrein verify`.")
        } else {
            self.review(Subject::Tests).unwrap_or_else(|| {
                step("the tests have changed since their review", "Have them reviewed again.")
            })
        })
    }

    fn implement(&self) -> Option<Standing> {
        let Self { ticket, policy, work } = self;
        // Passing the frozen tests says more than a tick does.
        if ticket.verification(Subject::Code).is_some_and(|(_, run)| run.outcome != Outcome::Failed) {
            return None;
        }
        let tasks = ticket.tasks();
        let open = tasks.iter().filter(|task| task.is_ticked == Some(false) && !task.is_test(policy));
        let mut missing: Vec<_> = open
            .map(|task| format!("not done: {}", clipped(&format!("{} {}", task.id, task.text), 100)))
            .collect();
        let rights = Rights::by_stage(ticket, policy);
        let has_code =
            work.content.files.keys().any(|part| !ticket.needs_tests() || rights.is_production(policy, part));
        if missing.is_empty() && !has_code && tasks.iter().all(|task| task.is_ticked.is_none()) {
            missing.push("no code has changed".into());
        }
        unless_empty(
            Phase::Implement,
            missing,
            format!("Do the tasks in order, and tick each in {}.", ticket.path(ticket.task_file())),
        )
    }

    fn docs(&self) -> Result<Option<Standing>> {
        let Self { ticket, policy, work } = self;
        // CI reports the rules by themselves.
        let unmet = if work.is_in_ci {
            Vec::new()
        } else {
            check::unmet_rules(&work.tree, policy, &work.change)?.unmet
        };
        let blocking = unmet.iter().filter(|unmet| unmet.rule.level == Level::Block);
        let mut missing: Vec<_> =
            blocking.map(|unmet| format!("rule `{}`: {}", unmet.rule.name, unmet.sentence())).collect();
        let logs: Vec<_> = work
            .change
            .files
            .iter()
            .filter(|file| file.after != check::Side::Absent && files::is_changelog(policy, &file.path))
            .map(|file| file.path.as_str())
            .collect();
        let names_ticket = |path: &&str| {
            let [before, after] =
                work.before_and_after(path).map(|text| ticket.mentions_in(&String::from_utf8_lossy(&text)));
            after > before || ticket.mentions_in(path) > 0
        };
        if !logs.is_empty() && !logs.iter().any(names_ticket) {
            missing.push(format!("the entry in {} does not name {}", some_of(&logs, 3), ticket.id()));
        }
        Ok(unless_empty(Phase::Docs, missing, "Update the docs and the changelog."))
    }

    fn verify(&self) -> Option<Standing> {
        let Self { ticket, work, .. } = self;
        let run_it = |missing: String| Some(at(Phase::Verify, vec![missing], "Run `checkrein verify`."));
        let Some((_, run)) = ticket.verification(Subject::Code) else {
            return run_it("the commands have not been run".into());
        };
        let changed = work.differs_from(&run.content, |_| true);
        let failed = || {
            run.commands
                .iter()
                .filter(|command| command.exit != Some(0))
                .map(|command| format!("`{}`: {}", printable(&command.command), command.result()))
                .collect::<Vec<_>>()
        };
        match run.outcome {
            _ if !changed.is_empty() => {
                run_it(format!("the verification is stale: {} changed", some_of(&changed, 3)))
            }
            _ if run.content.base != work.content.base && !work.is_in_ci => {
                run_it("the base has moved since the commands ran".into())
            }
            Outcome::Failed => {
                Some(at(Phase::Verify, failed(), "Fix the failure, and run `checkrein verify` again."))
            }
            Outcome::FailsOnBase if ticket.dismissal(BASE_FAILURES).is_none() => Some(at(
                Phase::Verify,
                failed(),
                format!(
                    "This fails on the base branch too. Tell the user, who can accept it with `checkrein decide dismiss {BASE_FAILURES} --reason \"…\"`."
                ),
            )),
            _ => self.review(Subject::Code),
        }
    }

    fn harvest(&self) -> Option<Standing> {
        let is_done =
            self.ticket.in_force().iter().any(|record| matches!(record.entry, Entry::Harvest { .. }));
        (!is_done).then(|| {
            at(
                Phase::Harvest,
                vec!["what the ticket taught is not recorded".into()],
                "Run `checkrein harvest`, and do as it says.",
            )
        })
    }

    fn summary(&self) -> Option<Standing> {
        let ticket = self.ticket;
        let unfilled = lacks("summary.md", &documents::unfilled(ticket.document("summary.md"), &SUMMARY));
        let seen = ticket.approval(Gate::Pr).and_then(|(_, approval)| approval.content.as_ref());
        let is_approved = ticket.has_passed(Gate::Pr)
            && seen.is_some_and(|seen| self.work.differs_from(seen, |_| true).is_empty());
        unless_empty(Phase::Summary, unfilled, format!("Fill in {}.", ticket.path("summary.md")))
            .or_else(|| (!is_approved).then(|| self.gate(Gate::Pr)))
    }
}
