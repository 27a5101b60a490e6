//! `checkrein report`: what was caught and what agents did in a period, from git and this clone's log.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::ids::TicketId;
use checkrein_core::overview::{Overview, PolicyChange, page};
use checkrein_core::policy::{Per, Policy, loosening};
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{overview, paths, policy};

use crate::check::replay;
use crate::cli::{Exit, print, project};
use crate::client;
use crate::git::Git;
use crate::session::log;
use crate::session::policy_files;
use crate::sys::error::{Error, Result};
use crate::sys::time;
use crate::ticket::{in_flight, store, trace};
use checkrein_core::policy::shared::COPIES;

#[derive(clap::Args)]
pub struct Args {
    /// The first day to count, such as 2026-03-01, or how long ago that was, such as 30d or 6w
    #[arg(long, value_name = "DATE", default_value = "90d")]
    since: String,
    #[arg(long, default_value = "text", value_parser = ["text", "json", "html"])]
    format: String,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    let since = overview::first_day(&args.since, &time::now().day()).ok_or_else(|| {
        Error::new("`--since` is not a day").help("write it like 2026-03-01, 30d or 6w")
    })?;
    let mut overview = gather(&tree, &policy, since)?;
    overview.finish(&policy, log::read(&tree));
    print(&match args.format.as_str() {
        "json" => format!("{:#}\n", serde_json::json!(overview)),
        "html" => overview::html(
            &overview,
            &tree.root.file_name().unwrap_or_default().to_string_lossy(),
        ),
        _ => page::text(&overview),
    })?;
    Ok(Exit::Clean)
}

fn gather(tree: &WorkTree, policy: &Policy, since: String) -> Result<Overview> {
    let git = Git::at(&tree.root);
    let _reader = git.keep_reader();
    let period = format!("--since={since}T00:00:00Z");
    let mut overview = Overview {
        since,
        until: time::now().day(),
        ..Overview::default()
    };
    if git.commit_id("HEAD").is_none() {
        return Ok(overview);
    }
    let commits = git.commits(&["--no-merges", &period, "HEAD", "--"])?;
    if commits.is_empty() {
        let latest = git.commits(&["-1", "HEAD", "--"])?.pop();
        overview.last_commit_before = latest.map(|commit| commit.authored_at.day());
    }
    let with_tickets = [
        &["--no-merges", "--full-diff", &period, "HEAD", "--"],
        paths::ticket_homes(policy).as_slice(),
    ]
    .concat();
    let mut squashed = BTreeMap::new();
    for commit in git.commits_with_differences(&with_tickets)? {
        if !is_by_agent(policy, &commit) {
            let model = trace::models_of_squash(tree, policy, &commit)
                .into_iter()
                .next();
            squashed.extend(model.map(|model| (commit.id, model)));
        }
    }
    overview.add_commits(policy, &commits, &squashed);
    for per in [Per::Commit, Per::Branch]
        .into_iter()
        .filter(|per| policy.together_rules().any(|rule| rule.per == *per))
    {
        for tally in replay::tally(
            tree,
            policy,
            per,
            &replay::past_changes(tree, policy, per, &period)?,
        )? {
            let figures = overview.rules.entry(tally.rule).or_default();
            (figures.applied, figures.fired) = (tally.set_off, tally.fired);
        }
    }

    let mut tickets: Vec<_> = in_flight::find(tree, policy, None)?
        .into_values()
        .map(|found| Ok(found?.ticket))
        .collect::<Result<_>>()?;
    let flying: BTreeSet<_> = tickets
        .iter()
        .map(|ticket| ticket.id().to_owned())
        .collect();
    for id in git
        .names_at("HEAD", &paths::ticket_homes(policy))?
        .into_iter()
        .map(TicketId::new)
        .filter(|id| !flying.contains(id))
    {
        tickets.extend(store::load(tree, policy, &id)?);
    }
    tickets.retain(|ticket| {
        ticket
            .records
            .last()
            .map_or(&ticket.origin.at, |record| &record.at)
            >= &overview.since
    });
    overview.add_tickets(&tickets);

    let selection = [
        &["--no-merges", &period, "HEAD", "--", policy::PATH][..],
        &COPIES,
    ]
    .concat();
    for commit in git.commits(&selection)? {
        let read = |revision: String| {
            let sources = policy_files::at(&git, &revision)?;
            Ok::<_, Error>(sources.and_then(|sources| client::policy_of(&sources).ok()))
        };
        let both = read(format!("{}^", commit.id))?.zip(read(commit.id.to_string())?);
        let looser = both
            .map(|(old, new)| loosening::between(&old, &new))
            .unwrap_or_default();
        overview.policy_changes.push(PolicyChange::new(
            &commit,
            looser.into_iter().map(|found| found.what).collect(),
        ));
    }
    Ok(overview)
}
