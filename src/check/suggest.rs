//! Proposes rules from a repository's history, and keeps those that survive a replay.

use checkrein_core::commit::Commit;
use checkrein_core::policy::{Level, Per, Policy};
use checkrein_core::survey::habits::{Breadth, Figures, PastChange, Proposal};
use checkrein_core::survey::{Project, habits};
use checkrein_core::work_tree::WorkTree;

use crate::check::replay;
use crate::client;
use crate::sys::error::Result;

pub struct Suggestion {
    pub proposal: Proposal,
    pub level: Level,
    /// `None` where there is too little history to replay.
    pub figures: Option<Figures>,
}

impl Suggestion {
    /// The rule as the policy holds it, below a comment with its figures.
    pub fn to_toml(&self) -> String {
        let comment = match self.figures {
            Some(Figures {
                changes,
                set_off,
                fired,
            }) => format!(
                "Of the last {changes} changes, it applied to {set_off} and would have fired on \
                 {fired}."
            ),
            None => {
                "This is a guess from the layout, since there is too little history to try it on."
                    .into()
            }
        };
        format!("# {comment}\n{}", self.proposal.to_toml(self.level))
    }
}

/// `policy` says whose commits are exempt. `most` is how many changes to look at.
pub fn suggest(
    tree: &WorkTree,
    project: Project,
    policy: &Policy,
    breadth: Breadth,
    most: usize,
) -> Result<Vec<Suggestion>> {
    let commits = replay::past_changes(tree, policy, Per::Branch, &format!("-{most}"))?;
    let commits = habits::as_of_today(commits);
    let mut changes: Vec<PastChange> = Vec::new();
    for commit in &commits {
        let paths = commit.differences.iter().map(|file| file.path.as_str());
        changes.push(paths.collect());
    }
    let proposals = habits::propose(project, &changes, breadth);
    if changes.len() < habits::MIN_CHANGES {
        return Ok(proposals
            .into_iter()
            .map(|proposal| Suggestion {
                proposal,
                level: Level::Warn,
                figures: None,
            })
            .collect());
    }

    keep_proven(tree, proposals, &commits)
}

/// Replays the proposals over `commits`, and keeps those that earn a level. Of several with one
/// name, it keeps the first of the strictest.
fn keep_proven(
    tree: &WorkTree,
    mut proposals: Vec<Proposal>,
    commits: &[Commit],
) -> Result<Vec<Suggestion>> {
    let mut trial = String::from("version = 1\n");
    for (index, proposal) in proposals.iter_mut().enumerate() {
        proposal.per_branch = true;
        // Two proposals may share a name, so each is tried under its number.
        let numbered = Proposal {
            name: index.to_string(),
            ..proposal.clone()
        };
        trial += &numbered.to_toml(Level::Warn);
    }
    let tallies = replay::tally(tree, &client::parse_policy(&trial)?, Per::Branch, commits)?;
    let mut kept: Vec<Suggestion> = Vec::new();
    for (proposal, tally) in proposals.into_iter().zip(tallies) {
        let figures = Figures {
            changes: tally.changes,
            set_off: tally.set_off,
            fired: tally.fired,
        };
        let Some(level) = figures.level_for(&proposal) else {
            continue;
        };
        let found = Suggestion {
            proposal,
            level,
            figures: Some(figures),
        };
        match kept
            .iter_mut()
            .find(|earlier| earlier.proposal.name == found.proposal.name)
        {
            Some(earlier) if earlier.level < level => *earlier = found,
            Some(_) => {}
            None => kept.push(found),
        }
    }
    Ok(kept)
}
