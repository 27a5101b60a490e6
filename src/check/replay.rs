//! `checkrein replay`: how often each rule would have fired on past commits.

use checkrein_core::change::Change;
use checkrein_core::commit::Commit;
use checkrein_core::policy::{Per, Policy, Rule};
use checkrein_core::rules::unmet::{self, RuleInputs};
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::work_tree::WorkTree;
use serde::Serialize;

use crate::change;
use crate::check::is_exempt;
use crate::git::Git;
use crate::sys::error::Result;

#[derive(Serialize)]
pub struct Tally {
    pub rule: String,
    pub per: Per,
    /// The commits, or merged branches, looked at.
    pub changes: usize,
    /// How many of them touched a file of `when`.
    pub set_off: usize,
    pub fired: usize,
    pub examples: Vec<Example>,
}

#[derive(Serialize)]
pub struct Example {
    pub commit: String,
    pub subject: String,
}

/// How many changes a replay looks at unless it is told otherwise.
pub const USUAL_CHANGES: usize = 200;
const MAX_EXAMPLES: usize = 3;
/// How many commits' files are in memory at once.
const BATCH: usize = 100;

pub fn replay(tree: &WorkTree, policy: &Policy, most: usize) -> Result<Vec<Tally>> {
    let mut tallies = Vec::new();
    for per in [Per::Commit, Per::Branch] {
        if policy.together_rules().any(|rule| rule.per == per) {
            let commits = past_changes(tree, policy, per, &format!("-{most}"))?;
            tallies.extend(tally(tree, policy, per, &commits)?);
        }
    }
    Ok(tallies)
}

/// The latest commits, or merged branches, that the policy does not exempt. `limit` is an option of
/// `git log`.
pub fn past_changes(
    tree: &WorkTree,
    policy: &Policy,
    per: Per,
    limit: &str,
) -> Result<Vec<Commit>> {
    let git = Git::at(&tree.root);
    if git.commit_id("HEAD").is_none() {
        return Ok(Vec::new());
    }
    // Along first parents, a merge stands for the whole of its branch.
    let walk: &[&str] = if per == Per::Commit {
        &["--no-merges"]
    } else {
        &["--first-parent", "--diff-merges=first-parent"]
    };
    // A first commit, or the edge of a shallow clone, adds every file and says nothing of habits.
    let mut commits =
        git.commits_with_differences(&[walk, &["--min-parents=1", limit, "HEAD", "--"]].concat())?;
    commits.retain(|commit| {
        is_by_agent(policy, commit) || !is_exempt(policy, None, &commit.author, &commit.email)
    });
    Ok(commits)
}

/// One tally for each rule of this scope, in the policy's order.
pub fn tally(tree: &WorkTree, policy: &Policy, per: Per, commits: &[Commit]) -> Result<Vec<Tally>> {
    let rules: Vec<_> = policy
        .together_rules()
        .filter(|rule| rule.per == per)
        .collect();
    let mut tallies: Vec<_> = rules
        .iter()
        .map(|rule| Tally {
            rule: rule.name.clone(),
            per,
            changes: commits.len(),
            set_off: 0,
            fired: 0,
            examples: Vec::new(),
        })
        .collect();
    for batch in commits.chunks(BATCH) {
        let changes: Vec<_> = batch
            .iter()
            .map(|commit| Change::from(commit.differences.clone()))
            .collect();
        let substantial = change::substantial_in_each(&changes, tree, &rules)?;
        for ((commit, change), substantial) in batch.iter().zip(&changes).zip(substantial) {
            let files = RuleInputs {
                triggers: change.paths(),
                changed: change.paths().into_iter().collect(),
                substantial,
            };
            for (rule, tally) in rules.iter().zip(&mut tallies) {
                tally.add(rule, commit, &files);
            }
        }
    }
    Ok(tallies)
}

impl Tally {
    fn add(&mut self, rule: &Rule, commit: &Commit, files: &RuleInputs) {
        self.set_off += usize::from(files.triggers.iter().any(|path| rule.when.covers(path)));
        if unmet::unmet(rule, files).is_empty() {
            return;
        }
        self.fired += 1;
        if self.examples.len() < MAX_EXAMPLES {
            self.examples.push(Example {
                commit: commit.id.short().into(),
                subject: commit.subject().into(),
            });
        }
    }
}
