//! `checkrein check --base REF`: a whole branch, as CI judges it.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::change::{Change, Outcome};
use checkrein_core::commit::Commit;
use checkrein_core::diagnostic::{Diagnostic, Report, Severity};
use checkrein_core::ids::RepoPath;
use checkrein_core::paths;
use checkrein_core::policy::{Level, Policy, Waive};
use checkrein_core::rules::waiver::Waiver;
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::change::evaluation::{Subject, apply_waivers, name_places, unmet_in};
use crate::check::{
    Author, is_exempt, protected_finding, rule_finding, ticket_branch, waiver_finding,
};
use crate::client;
use crate::git::Git;
use crate::session::policy_files;
use crate::sys::error::{Result, no_policy};

/// CI checks out a detached HEAD, and names the branch in one of these.
const BRANCH_VARIABLES: [&str; 5] = [
    "GITHUB_HEAD_REF",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
    "BUILDKITE_BRANCH",
    "CIRCLE_BRANCH",
    "BITBUCKET_BRANCH",
];

/// The base's own policy if it has a valid one, so that a branch cannot loosen the rules that judge
/// it.
fn governing_policy(tree: &WorkTree, base_tip: &str) -> Result<Policy> {
    match policy_files::at(&Git::at(&tree.root), base_tip)?
        .map(|sources| client::policy_of(&sources))
    {
        Some(Ok(policy)) => return Ok(policy),
        Some(Err(error)) if error.needs_newer => return Err(error.into()),
        _ => {}
    }
    let sources = policy_files::on_disk(&tree.root)?.ok_or_else(no_policy)?;
    Ok(client::policy_of(&sources)?)
}

pub fn check_branch(tree: &WorkTree, reference: &str) -> Result<Report> {
    let git = Git::at(&tree.root);
    let _reader = git.keep_reader();
    let (tip, fork) = git.fork_point(reference)?;
    let policy = &governing_policy(tree, &tip)?;
    let change = Change::from(git.between(&fork, "HEAD")?);
    let commits = git.commits_with_differences(&[&format!("{tip}..HEAD"), "--"])?;
    let from_ci = || {
        BRANCH_VARIABLES
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|branch| !branch.is_empty()))
    };
    let branch = git.branch().or_else(from_ci);

    let triggers = without_exempt(policy, branch.as_deref(), &change, &commits);
    let subject = Subject {
        change: &change,
        triggers: &triggers,
        outcome: Outcome::Commit("HEAD"),
        commits: &commits,
    };
    let mut findings = rule_findings(tree, policy, subject)?;
    for path in change.paths() {
        if paths::is_protected(policy, path) && !paths::is_record(path) {
            let what = "and this branch changes it";
            let help = "have an owner review it; CODEOWNERS can require that";
            findings.push(protected_finding(
                policy,
                path,
                Severity::Warning,
                what,
                help,
            ));
        }
    }
    let tickets = ticket_branch::report(tree, policy, branch.as_deref(), &fork, &commits)?;
    findings.extend(tickets.findings);
    Ok(Report {
        findings,
        changed: Some(change.paths().into_iter().map(RepoPath::new).collect()),
        pages: tickets.pages,
    })
}

/// The changed files, less those that only exempt commits touched.
fn without_exempt<'c>(
    policy: &Policy,
    branch: Option<&str>,
    change: &'c Change,
    commits: &[Commit],
) -> Vec<&'c str> {
    let mut only_exempt: BTreeMap<&str, bool> = BTreeMap::new();
    for commit in commits {
        let exempt = !is_by_agent(policy, commit)
            && is_exempt(policy, branch, &commit.author, &commit.email);
        for difference in &commit.differences {
            *only_exempt.entry(&difference.path).or_insert(true) &= exempt;
        }
    }
    let mut paths = change.paths();
    paths.retain(|path| only_exempt.get(path) != Some(&true));
    paths
}

/// The findings for the rules that the branch breaks, and then a note on each of its waivers.
fn rule_findings(tree: &WorkTree, policy: &Policy, subject: Subject) -> Result<Vec<Diagnostic>> {
    let commits = subject.commits;
    let rules = policy.rules_from(Level::Warn);
    let mut unmet = unmet_in(tree, policy, &rules, subject, &Change::default())?;
    name_places(tree, &mut unmet);
    let mut waivers = Vec::new();
    let mut notes = Vec::new();
    for commit in commits.iter().rev() {
        for waiver in Waiver::in_message(&commit.message) {
            if policy
                .rule(&waiver.rule)
                .is_some_and(|rule| rule.waive != Waive::No)
            {
                let by = format!(" in {} by {}", commit.id.short(), printable(&commit.author));
                notes.push(waiver_finding(&waiver, &by));
            }
            waivers.push(waiver);
        }
    }
    let by_agents: BTreeSet<_> = commits
        .iter()
        .filter(|commit| is_by_agent(policy, commit))
        .flat_map(|commit| &commit.differences)
        .map(|difference| &difference.path)
        .collect();
    let mut findings = Vec::new();
    for unmet in apply_waivers(unmet, waivers).unmet {
        let author = if unmet.triggers.iter().any(|path| by_agents.contains(path)) {
            Author::Agent
        } else {
            Author::Person
        };
        findings.push(rule_finding(policy, &unmet, author));
    }
    findings.extend(notes);
    Ok(findings)
}
