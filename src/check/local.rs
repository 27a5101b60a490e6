//! `checkrein check`, plain and `--staged`, and the commit message that follows.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_core::change::{Change, Outcome};
use checkrein_core::diagnostic::{Diagnostic, Report, Severity};
use checkrein_core::ids::RepoPath;
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::{Level, Mode, Policy, Rule, RuleKind};
use checkrein_core::rules::waiver::Waiver;
use checkrein_core::ticket::attribution;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{paths, rules, text};

use crate::change::evaluation::{Subject, unmet_rules};
use crate::change::{own_staged, waivers};
use crate::check::{
    Author, is_exempt, protected_finding, rule_finding, ticket_checks, waiver_finding,
};
use crate::git::Git;
use crate::secrets::Secrets;
use crate::session::actor::actor;
use crate::session::calls::OpenCall;
use crate::session::conversation::Conversation;
use crate::session::{current_ticket, log};
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::{Ledger, commit};
use crate::{change, client, git, watch};

const HOW_TO_ACCEPT: &str = "undo it with `checkrein restore` or leave it out of the commit; a \
                             person who wants it runs `checkrein accept`";

pub fn check_local(tree: &WorkTree, policy: &Policy, staged: bool) -> Result<Report> {
    let change = if staged {
        change::staged(tree)?
    } else {
        change::uncommitted(tree)?
    };
    let actor = actor(tree)?;
    let calls = actor.calls();
    let paths = change.paths();
    // A rule that only reminds says nothing at a commit.
    let (least, outcome) = if staged {
        (Level::Warn, Outcome::Index)
    } else {
        (Level::Remind, Outcome::WorkTree(&paths))
    };
    let evaluation = unmet_rules(
        tree,
        policy,
        least,
        Subject {
            change: &change,
            triggers: &paths,
            outcome,
            commits: &[],
        },
    )?;
    let mut findings = Vec::new();
    if !evaluation.unmet.is_empty() {
        let author = if actor.is_agent() {
            Author::Agent
        } else {
            Author::Person
        };
        let is_exempt = author == Author::Person && is_exempt_here(tree, policy);
        let is_half_way = git::operation_in_progress(tree).is_some();
        for unmet in &evaluation.unmet {
            let kind = unmet.rule.kind;
            if is_exempt && kind != RuleKind::Secrets {
                continue;
            }
            let mut finding = rule_finding(policy, unmet, author);
            // Half way through a merge or rebase the change is not whole, and CI sees the result. No later commit can
            // take back a secret or a conflict marker.
            if is_half_way
                && finding.severity == Severity::Error
                && !matches!(kind, RuleKind::Secrets | RuleKind::Leftovers)
            {
                finding.severity = Severity::Warning;
            }
            if staged && git::amend::is_in_commit_hook() {
                let outcome = if finding.severity == Severity::Error {
                    LogOutcome::Stopped
                } else {
                    LogOutcome::Warned
                };
                let who = actor.agent().map_or("a person".into(), String::from);
                log::note(
                    tree,
                    outcome,
                    &who,
                    &unmet.sentence(),
                    &policy.citation_of(unmet.rule),
                );
            }
            findings.push(finding);
        }
    }
    findings.extend(
        evaluation
            .waived
            .iter()
            .map(|waiver| waiver_finding(waiver, "")),
    );
    let alarms = Ledger::load(tree)?.alarms;
    if change
        .paths()
        .iter()
        .any(|path| paths::is_protected(policy, path) || alarms.contains_key(*path))
    {
        findings.extend(protected_findings(
            tree,
            policy,
            &change,
            if staged { calls } else { &[] },
        )?);
    }
    findings.extend(ticket_checks::of_commit(
        tree,
        policy,
        &change.paths(),
        staged,
        calls,
    )?);
    Ok(Report {
        findings,
        changed: Some(change.paths().into_iter().map(RepoPath::new).collect()),
        pages: Vec::new(),
    })
}

fn is_exempt_here(tree: &WorkTree, policy: &Policy) -> bool {
    if policy.exempt_authors.is_empty() && policy.exempt_branches.is_empty() {
        return false;
    }
    let git = Git::at(&tree.root);
    let (author, email) = git.author().unwrap_or_default();
    is_exempt(policy, git.branch().as_deref(), &author, &email)
}

/// An agent's commit is refused. A person is only told that an agent made the change.
fn protected_findings(
    tree: &WorkTree,
    policy: &Policy,
    change: &Change,
    calls: &[OpenCall],
) -> Result<Vec<Diagnostic>> {
    if calls.is_empty() {
        let alarms = if Ledger::load(tree)?.alarms.is_empty() {
            Vec::new()
        } else {
            watch::look(tree, policy)?.reported_alarms()
        };
        let alarmed = alarms
            .iter()
            .filter(|path| change.paths().contains(&path.as_str()));
        return Ok(alarmed
            .map(|path| {
                protected_finding(
                    policy,
                    path,
                    Severity::Warning,
                    "and an agent's command changed it",
                    HOW_TO_ACCEPT,
                )
            })
            .collect());
    }
    let finding = |path: &RepoPath| {
        let blocks =
            policy.mode == Mode::Enforce || paths::built_in_protection(policy, path).is_some();
        let severity = if blocks {
            Severity::Error
        } else {
            Severity::Warning
        };
        protected_finding(
            policy,
            path,
            severity,
            "and no person made or accepted this change",
            HOW_TO_ACCEPT,
        )
    };
    Ok(
        commit::unapproved_changes(tree, policy, &own_staged(tree)?, calls)?
            .iter()
            .map(finding)
            .collect(),
    )
}

/// The files that set `rule` off, wherever a reminder or refusal may have come from.
pub fn files_to_waive(tree: &WorkTree, policy: &Policy, rule: &Rule) -> Result<Vec<RepoPath>> {
    let git = Git::at(&tree.root);
    let uncommitted = change::uncommitted(tree)?;
    let on_disk = uncommitted.paths();
    let staged = change::staged(tree)?;
    let (mut on_branch, mut commits) = (Change::default(), Vec::new());
    if let Some(default) = crate::session::base_branch::of_work_tree(tree, policy) {
        on_branch = git.since_fork(&default).unwrap_or_default().into();
        commits = git
            .commits_with_differences(&[&format!("{default}..HEAD"), "--"])
            .unwrap_or_default();
    }
    let mut found = BTreeSet::new();
    for (change, outcome, commits) in [
        (&uncommitted, Outcome::WorkTree(&on_disk), &[][..]),
        (&staged, Outcome::Index, &[]),
        (&on_branch, Outcome::Commit("HEAD"), &commits),
    ] {
        let subject = Subject {
            change,
            triggers: &change.paths(),
            outcome,
            commits,
        };
        let unmet = unmet_rules(tree, policy, rule.level, subject)?.unmet;
        found.extend(
            unmet
                .into_iter()
                .filter(|unmet| unmet.rule.name == rule.name)
                .flat_map(|unmet| unmet.triggers),
        );
    }
    if let Some((_, id)) = client::enclosing_conversations().pop()
        && found.is_empty()
    {
        found.extend(
            Conversation::new(tree, &id)
                .memory()?
                .said
                .remove(&rules::topic(&rule.name))
                .unwrap_or_default()
                .into_keys()
                .map(RepoPath::new),
        );
    }
    Ok(found.into_iter().collect())
}

/// The commit-msg hook: marks an agent's commit, adds the waivers that no commit carries yet, and
/// refuses one that an agent typed itself.
pub fn finish_message(tree: &WorkTree, policy: &Policy, message_file: &Path) -> Result<Report> {
    let git = Git::at(&tree.root);
    let message = files::read_lossy(message_file).unwrap_or_default();
    let present = Waiver::in_message(&message);
    let actor = actor(tree)?;
    let calls = actor.calls();
    if !present.is_empty() && !calls.is_empty() {
        // A squash, a rebase or a cherry-pick repeats the trailers of earlier commits.
        let mut known = waivers::given_here(tree, None)?;
        known.extend(
            waivers::committed(&git, &["--all", "--reflog", "-500"])
                .into_iter()
                .map(|(_, waiver)| waiver),
        );
        if let Some(forged) = present.iter().find(|waiver| !known.contains(waiver)) {
            let help = format!(
                "take the trailer out, and run `checkrein waive {} --reason \"…\"`",
                text::shell_quote(&forged.rule)
            );
            return Ok(Report::of(vec![Diagnostic::new(
                &forged.rule,
                Severity::Error,
                "the message holds a waiver that nobody gave",
                help,
                None,
            )]));
        }
    }
    let comment = git
        .config("core.commentString")
        .or_else(|| git.config("core.commentChar"))
        .filter(|mark| mark != "auto")
        .unwrap_or("#".into());
    let mut lines: Vec<_> = message
        .lines()
        .take_while(|line| !line.contains(">8 ---"))
        .collect();
    lines.retain(|line| !line.trim().is_empty() && !line.starts_with(&comment));
    // An empty message aborts the commit, and a trailer must not undo that.
    let is_empty = lines.is_empty();
    if let Some(refusal) = secret_in_message(tree, policy, &lines.join("\n")) {
        return Ok(Report::of(vec![refusal]));
    }
    let mut pending = waivers::not_yet_committed(tree, "HEAD")?;
    if !waivers::given_here(tree, None)?.is_empty() && git.is_amending() {
        pending = waivers::not_yet_committed(tree, "HEAD^")?;
    }
    pending.retain(|waiver| !present.contains(waiver) && policy.rule(&waiver.rule).is_some());
    if is_empty {
        return Ok(Report::default());
    }
    let mut trailers: Vec<_> = pending.iter().flat_map(Waiver::trailers).collect();
    // A commit that is being replayed or merged keeps the author that it had.
    if let Some(call) = calls.last()
        && git::operation_in_progress(tree).is_none()
    {
        let ticket =
            current_ticket::id_in(tree, policy).or_else(|| Some(call.ticket.as_ref()?.id.clone()));
        let (marked, marks) = attribution::marks(
            &message,
            policy.pipeline.attribution,
            &call.client,
            &call.model,
            ticket.as_ref(),
        );
        if marked != message {
            files::write(message_file, marked.as_bytes())?;
        }
        trailers.extend(marks);
    }
    if !trailers.is_empty() {
        git.add_trailers(message_file, &trailers)?;
    }
    Ok(Report::default())
}

fn secret_in_message(tree: &WorkTree, policy: &Policy, message: &str) -> Option<Diagnostic> {
    let rule = policy.built_in(RuleKind::Secrets)?;
    if rule.level != Level::Block || policy.mode != Mode::Enforce {
        return None;
    }
    let finder = Secrets::of(tree, policy, &[]).finder_for_commits();
    let found = rules::secrets::in_message(&finder, "the commit's message", message)?;
    Some(Diagnostic::new(
        &rule.name,
        Severity::Error,
        found.sentence,
        found.remedy,
        None,
    ))
}
