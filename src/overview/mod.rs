//! Gathers the facts for `checkrein report`, from git's history and this clone's log.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::ids::{CommitId, TicketId};
use checkrein_core::overview::{Overview, PolicyChange};
use checkrein_core::paths;
use checkrein_core::policy::shared::COPIES;
use checkrein_core::policy::{self, Per, Policy, loosening};
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::work_tree::WorkTree;

use crate::check::replay;
use crate::client;
use crate::git::Git;
use crate::session::{log, policy_files};
use crate::sys::error::Result;
use crate::sys::time;
use crate::ticket::{in_flight, store, trace};

/// A project's history from one day on.
struct Period<'a> {
    tree: &'a WorkTree,
    policy: &'a Policy,
    git: &'a Git,
    /// The option that has `git log` keep to those days.
    option: String,
}

/// `since` is the first day that counts, such as `2026-03-01`.
pub fn gather(tree: &WorkTree, policy: &Policy, since: String) -> Result<Overview> {
    let git = &Git::at(&tree.root);
    let _reader = git.keep_reader();
    let period = Period {
        tree,
        policy,
        git,
        option: format!("--since={since}T00:00:00Z"),
    };
    let mut overview = Overview {
        since,
        until: time::now().day(),
        ..Overview::default()
    };
    if git.commit_id("HEAD").is_some() {
        let commits = git.commits(&period.selection(&[]))?;
        if commits.is_empty() {
            let latest = git.commits(&["-1", "HEAD", "--"])?.pop();
            overview.last_commit_before = latest.map(|commit| commit.authored_at.day());
        }
        overview.add_commits(policy, &commits, &period.models_of_squashes()?);
        period.add_rules(&mut overview)?;
        overview.add_tickets(&period.tickets(&overview.since)?);
        overview.policy_changes = period.policy_changes()?;
    }
    overview.finish(policy, log::read(tree));
    Ok(overview)
}

impl Period<'_> {
    /// The arguments for `git log` that pick the commits which change these paths, or all of them.
    fn selection<'s>(&'s self, paths: &[&'s str]) -> Vec<&'s str> {
        [&["--no-merges", &self.option, "HEAD", "--"], paths].concat()
    }

    /// A squash may drop the trailers that name the model, and then the ticket's record tells.
    fn models_of_squashes(&self) -> Result<BTreeMap<CommitId, String>> {
        let mut selection = self.selection(&paths::ticket_homes(self.policy));
        selection.insert(0, "--full-diff");
        let mut found = BTreeMap::new();
        for commit in self.git.commits_with_differences(&selection)? {
            if !is_by_agent(self.policy, &commit) {
                let models = trace::models_of_squash(self.tree, self.policy, &commit);
                found.extend(models.into_iter().next().map(|model| (commit.id, model)));
            }
        }
        Ok(found)
    }

    fn add_rules(&self, overview: &mut Overview) -> Result<()> {
        let Self { tree, policy, .. } = self;
        for per in [Per::Commit, Per::Branch] {
            if !policy.together_rules().any(|rule| rule.per == per) {
                continue;
            }
            let changes = replay::past_changes(tree, policy, per, &self.option)?;
            for tally in replay::tally(tree, policy, per, &changes)? {
                let figures = overview.rules.entry(tally.rule).or_default();
                figures.applied = tally.set_off;
                figures.fired = tally.fired;
            }
        }
        Ok(())
    }

    /// The tickets, merged or not, on which anything happened from that day on.
    fn tickets(&self, since: &str) -> Result<Vec<Ticket>> {
        let mut tickets = Vec::new();
        for found in in_flight::find(self.tree, self.policy, None)?.into_values() {
            tickets.push(found?.ticket);
        }
        let unmerged: BTreeSet<_> = tickets.iter().map(|ticket| ticket.id().clone()).collect();
        for name in self
            .git
            .names_at("HEAD", &paths::ticket_homes(self.policy))?
        {
            let id = TicketId::new(name);
            if !unmerged.contains(&id) {
                tickets.extend(store::load(self.tree, self.policy, &id)?);
            }
        }
        tickets.retain(|ticket| {
            let latest = ticket
                .records
                .last()
                .map_or(&ticket.origin.at, |record| &record.at);
            latest.as_str() >= since
        });
        Ok(tickets)
    }

    /// `None` if that revision has no policy, or one that is not valid.
    fn policy_at(&self, revision: &str) -> Result<Option<Policy>> {
        let sources = policy_files::at(self.git, revision)?;
        Ok(sources.and_then(|sources| client::policy_of(&sources).ok()))
    }

    fn policy_changes(&self) -> Result<Vec<PolicyChange>> {
        let files = [&[policy::PATH], COPIES.as_slice()].concat();
        let mut changes = Vec::new();
        for commit in self.git.commits(&self.selection(&files))? {
            let mut looser = Vec::new();
            let old = self.policy_at(&format!("{}^", commit.id))?;
            if let Some((old, new)) = old.zip(self.policy_at(&commit.id)?) {
                looser.extend(
                    loosening::between(&old, &new)
                        .into_iter()
                        .map(|found| found.what),
                );
            }
            changes.push(PolicyChange::new(&commit, looser));
        }
        Ok(changes)
    }
}
