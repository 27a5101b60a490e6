//! `checkrein check --base REF`: a whole branch, as CI judges it.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::change::{Change, Outcome};
use checkrein_core::diagnostic::{Report, Severity};
use checkrein_core::ids::RepoPath;
use checkrein_core::paths;
use checkrein_core::policy::{Level, Policy, Waive};
use checkrein_core::rules::unmet::Unmet;
use checkrein_core::rules::waiver::Waiver;
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::change::evaluation::{Subject, apply_waivers, name_places, unmet_in};
use crate::check::{
    Author, is_exempt, protected_finding, rule_finding, ticket_checks, waiver_finding,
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
pub fn governing_policy(tree: &WorkTree, base_tip: &str) -> Result<Policy> {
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

    let mut only_exempt: BTreeMap<&str, bool> = BTreeMap::new();
    for commit in &commits {
        let exempt = !is_by_agent(policy, commit)
            && is_exempt(policy, branch.as_deref(), &commit.author, &commit.email);
        for difference in commit.differences.iter() {
            *only_exempt.entry(&difference.path).or_insert(true) &= exempt;
        }
    }
    let triggers: Vec<_> = change
        .paths()
        .into_iter()
        .filter(|path| only_exempt.get(path) != Some(&true))
        .collect();
    let subject = Subject {
        change: &change,
        triggers: &triggers,
        outcome: Outcome::Commit("HEAD"),
        commits: &commits,
    };
    let mut unmet = unmet_in(
        tree,
        policy,
        &policy.rules_from(Level::Warn),
        subject,
        &Change::default(),
    )?;
    name_places(tree, &mut unmet);

    let given: Vec<_> = commits
        .iter()
        .rev()
        .flat_map(|commit| {
            Waiver::in_message(&commit.message)
                .into_iter()
                .map(move |waiver| (commit, waiver))
        })
        .collect();
    let evaluation = apply_waivers(
        unmet,
        given.iter().map(|(_, waiver)| waiver.clone()).collect(),
    );
    let by_agents: BTreeSet<_> = commits
        .iter()
        .filter(|commit| is_by_agent(policy, commit))
        .flat_map(|commit| &commit.differences)
        .map(|difference| &difference.path)
        .collect();
    let author = |unmet: &Unmet| {
        if unmet.triggers.iter().any(|path| by_agents.contains(path)) {
            Author::Agent
        } else {
            Author::Person
        }
    };
    let mut findings: Vec<_> = evaluation
        .unmet
        .iter()
        .map(|unmet| rule_finding(policy, unmet, author(unmet)))
        .collect();
    for (commit, waiver) in given.iter().filter(|(_, waiver)| {
        policy
            .rule(&waiver.rule)
            .is_some_and(|rule| rule.waive != Waive::No)
    }) {
        findings.push(waiver_finding(
            waiver,
            &format!(" in {} by {}", commit.id.short(), printable(&commit.author)),
        ));
    }
    let help = "have an owner review it; CODEOWNERS can require that";
    let protected = change
        .paths()
        .into_iter()
        .filter(|path| paths::is_protected(policy, path) && !paths::is_record(path));
    findings.extend(protected.map(|path| {
        protected_finding(
            policy,
            path,
            Severity::Warning,
            "and this branch changes it",
            help,
        )
    }));
    let (chain, pages) =
        ticket_checks::of_branch(tree, policy, branch.as_deref(), &fork, &commits)?;
    findings.extend(chain);
    Ok(Report {
        findings,
        changed: Some(change.paths().into_iter().map(RepoPath::new).collect()),
        pages,
    })
}
