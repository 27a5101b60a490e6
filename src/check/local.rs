//! `checkrein check`, plain and `--staged`: judges the work that is not committed yet.

use std::collections::BTreeSet;

use checkrein_core::change::{Change, Outcome};
use checkrein_core::diagnostic::{Diagnostic, Report, Severity};
use checkrein_core::ids::RepoPath;
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::{Level, Mode, Policy, Rule, RuleKind};
use checkrein_core::rules::unmet::Unmet;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{paths, rules};

use crate::change::evaluation::{Subject, unmet_rules};
use crate::change::own_staged;
use crate::check::{
    Author, error_if, is_exempt, protected_finding, rule_finding, ticket_commit, waiver_finding,
};
use crate::git::Git;
use crate::session::actor::{Actor, actor};
use crate::session::calls::OpenCall;
use crate::session::conversation::Conversation;
use crate::session::{base_branch, log};
use crate::sys::error::Result;
use crate::ticket::gather::Version;
use crate::watch::{Ledger, commit};
use crate::{change, client, git, watch};

const HOW_TO_ACCEPT: &str = "undo it with `checkrein restore` or leave it out of the commit; a \
                             person who wants it runs `checkrein accept`";

/// The change that is judged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Judged {
    /// The commit being made.
    Staged,
    Uncommitted,
}

pub fn check_local(tree: &WorkTree, policy: &Policy, judged: Judged) -> Result<Report> {
    let staged = judged == Judged::Staged;
    let change = if staged {
        change::staged(tree)?
    } else {
        change::uncommitted(tree)?
    };
    let actor = actor(tree)?;
    let calls = actor.calls();
    let paths = change.paths();
    // A rule that only reminds says nothing at a commit.
    let (least, outcome, version) = if staged {
        (Level::Warn, Outcome::Index, Version::Index)
    } else {
        (Level::Remind, Outcome::WorkTree(&paths), Version::WorkTree)
    };
    let subject = Subject {
        change: &change,
        triggers: &paths,
        outcome,
        commits: &[],
    };
    let evaluation = unmet_rules(tree, policy, least, subject)?;
    let mut findings = Vec::new();
    for (unmet, finding) in rule_findings(tree, policy, &actor, &evaluation.unmet) {
        if staged && git::amend::is_in_commit_hook() {
            log_finding(tree, policy, &actor, unmet, finding.severity);
        }
        findings.push(finding);
    }
    for waiver in &evaluation.waived {
        findings.push(waiver_finding(waiver, ""));
    }
    let alarms = Ledger::load(tree)?.alarms;
    if paths
        .iter()
        .any(|path| paths::is_protected(policy, path) || alarms.contains_key(*path))
    {
        if staged && !calls.is_empty() {
            findings.extend(unapproved_findings(tree, policy, calls)?);
        } else if !alarms.is_empty() {
            findings.extend(alarm_findings(tree, policy, &paths)?);
        }
    }
    findings.extend(ticket_commit::findings(
        tree, policy, &paths, version, calls,
    )?);
    Ok(Report {
        findings,
        changed: Some(paths.into_iter().map(RepoPath::new).collect()),
        pages: Vec::new(),
    })
}

/// Gives each unmet rule from which the actor is not exempt, with its finding.
fn rule_findings<'u, 'p>(
    tree: &WorkTree,
    policy: &Policy,
    actor: &Actor,
    all: &'u [Unmet<'p>],
) -> Vec<(&'u Unmet<'p>, Diagnostic)> {
    if all.is_empty() {
        return Vec::new();
    }
    let author = if actor.is_agent() {
        Author::Agent
    } else {
        Author::Person
    };
    let is_exempt = author == Author::Person && is_exempt_here(tree, policy);
    let is_half_way = git::operation_in_progress(tree).is_some();
    let mut found = Vec::new();
    for unmet in all {
        let kind = unmet.rule.kind;
        if is_exempt && kind != RuleKind::Secrets {
            continue;
        }
        let mut finding = rule_finding(policy, unmet, author);
        // Half way through a merge or rebase the change is not whole, and CI sees the result. No
        // later commit can take back a secret or a conflict marker.
        if is_half_way
            && finding.severity == Severity::Error
            && !matches!(kind, RuleKind::Secrets | RuleKind::Leftovers)
        {
            finding.severity = Severity::Warning;
        }
        found.push((unmet, finding));
    }
    found
}

fn log_finding(tree: &WorkTree, policy: &Policy, actor: &Actor, unmet: &Unmet, severity: Severity) {
    let outcome = if severity == Severity::Error {
        LogOutcome::Stopped
    } else {
        LogOutcome::Warned
    };
    let who = actor.agent().map_or("a person".into(), String::from);
    let citation = policy.citation_of(unmet.rule);
    log::note(tree, outcome, &who, &unmet.sentence(), &citation);
}

fn is_exempt_here(tree: &WorkTree, policy: &Policy) -> bool {
    if policy.exempt_authors.is_empty() && policy.exempt_branches.is_empty() {
        return false;
    }
    let git = Git::at(&tree.root);
    let (author, email) = git.author().unwrap_or_default();
    is_exempt(policy, git.branch().as_deref(), &author, &email)
}

/// Warns of each of `paths` that is protected, and that an agent's command changed.
fn alarm_findings(tree: &WorkTree, policy: &Policy, paths: &[&str]) -> Result<Vec<Diagnostic>> {
    let what = "and an agent's command changed it";
    let mut found = Vec::new();
    for path in watch::look(tree, policy)?.reported_alarms() {
        if paths.contains(&path.as_str()) {
            found.push(protected_finding(
                policy,
                &path,
                Severity::Warning,
                what,
                HOW_TO_ACCEPT,
            ));
        }
    }
    Ok(found)
}

/// Refuses an agent's commit of a change to a protected file that no person made or accepted.
fn unapproved_findings(
    tree: &WorkTree,
    policy: &Policy,
    calls: &[OpenCall],
) -> Result<Vec<Diagnostic>> {
    let what = "and no person made or accepted this change";
    let mut found = Vec::new();
    for path in commit::unapproved_changes(tree, policy, &own_staged(tree)?, calls)? {
        let blocks =
            policy.mode == Mode::Enforce || paths::built_in_protection(policy, &path).is_some();
        found.push(protected_finding(
            policy,
            &path,
            error_if(blocks),
            what,
            HOW_TO_ACCEPT,
        ));
    }
    Ok(found)
}

/// The files that set `rule` off, wherever a reminder or refusal may have come from.
pub fn files_to_waive(tree: &WorkTree, policy: &Policy, rule: &Rule) -> Result<Vec<RepoPath>> {
    let git = Git::at(&tree.root);
    let uncommitted = change::uncommitted(tree)?;
    let on_disk = uncommitted.paths();
    let staged = change::staged(tree)?;
    let (mut on_branch, mut commits) = (Change::default(), Vec::new());
    if let Some(default) = base_branch::of_work_tree(tree, policy) {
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
        for unmet in unmet_rules(tree, policy, rule.level, subject)?.unmet {
            if unmet.rule.name == rule.name {
                found.extend(unmet.triggers);
            }
        }
    }
    if let Some((_, id)) = client::enclosing_conversations().pop()
        && found.is_empty()
    {
        // Fall back on the files that the last reminder in this conversation named.
        let mut said = Conversation::new(tree, &id).memory()?.said;
        let reminded = said.remove(&rules::topic(&rule.name)).unwrap_or_default();
        found.extend(reminded.into_keys().map(RepoPath::new));
    }
    Ok(found.into_iter().collect())
}
