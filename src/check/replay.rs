//! `checkrein replay`: how often each rule would have fired on past commits.

use std::collections::BTreeSet;

use checkrein_core::change::Change;
use checkrein_core::policy::{Per, Policy};
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::work_tree::WorkTree;
use serde::Serialize;

use crate::change::evaluation::unmet_in;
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

const MAX_EXAMPLES: usize = 3;

pub fn replay(tree: &WorkTree, policy: &Policy, most: usize) -> Result<Vec<Tally>> {
    let git = Git::at(&tree.root);
    let mut tallies = Vec::new();
    // Along first parents, a merge stands for the whole of its branch.
    for (per, walk) in [
        (Per::Commit, &["--no-merges"][..]),
        (
            Per::Branch,
            &["--first-parent", "--diff-merges=first-parent"],
        ),
    ] {
        let rules: Vec<_> = policy
            .together_rules()
            .filter(|rule| rule.per == per)
            .collect();
        let mut commits = if rules.is_empty() || git.commit_id("HEAD").is_none() {
            Vec::new()
        } else {
            // A first commit, or the edge of a shallow clone, adds every file and says nothing of
            // habits.
            git.commits(
                &[
                    walk,
                    &["--min-parents=1", &format!("-{most}"), "HEAD", "--"],
                ]
                .concat(),
                true,
            )?
        };
        commits.retain(|commit| {
            is_by_agent(policy, commit) || !is_exempt(policy, None, &commit.author, &commit.email)
        });
        let mut own: Vec<_> = rules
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
        for commit in commits {
            let change = Change::from(commit.differences.clone());
            let fired: BTreeSet<_> = unmet_in(
                tree,
                policy,
                &rules,
                change.paths(),
                &change,
                &Change::default(),
            )?
            .iter()
            .map(|unmet| &unmet.rule.name)
            .collect();
            for (rule, tally) in rules.iter().zip(&mut own) {
                tally.set_off +=
                    usize::from(change.files.iter().any(|file| rule.when.covers(&file.path)));
                tally.fired += usize::from(fired.contains(&rule.name));
                if fired.contains(&rule.name) && tally.examples.len() < MAX_EXAMPLES {
                    tally.examples.push(Example {
                        commit: commit.short_id().into(),
                        subject: commit.subject().into(),
                    });
                }
            }
        }
        tallies.extend(own);
    }
    Ok(tallies)
}
