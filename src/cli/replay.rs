//! `checkrein replay`: says how often each rule would have fired on past commits.

use checkrein_core::policy::{Per, Policy};
use checkrein_core::text::count;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::check::replay;
use crate::cli::{Exit, Format, print_as, project};
use crate::git::Git;
use crate::sys::disk::Disk;
use crate::sys::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// How many commits to look at
    #[arg(long, short = 'n', default_value_t = replay::USUAL_CHANGES)]
    limit: usize,
    /// Propose further rules from the files that change together
    #[arg(long)]
    suggest: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    if args.suggest {
        return suggest(&tree, &policy, args);
    }
    let tallies = replay::replay(&tree, &policy, args.limit.min(i32::MAX as usize))?;
    print_as(args.format, &tallies, || {
        let mut text = String::from(if tallies.is_empty() {
            "The policy has no rules.\n"
        } else {
            ""
        });
        for tally in &tallies {
            let unit = if tally.per == Per::Branch {
                "merged change"
            } else {
                "commit"
            };
            text.push_str(&format!(
                "{}: would have fired on {} of {} ({} touched its files)\n",
                tally.rule,
                tally.fired,
                count(tally.changes, unit),
                tally.set_off
            ));
            text.extend(
                tally.examples.iter().map(|example| {
                    format!("  {} {}\n", example.commit, printable(&example.subject))
                }),
            );
        }
        text
    })?;
    Ok(Exit::Clean)
}

fn suggest(tree: &WorkTree, policy: &Policy, args: &Args) -> Result<Exit> {
    let files = Git::at(&tree.root).files()?;
    let project = checkrein_core::survey::Project {
        disk: &Disk,
        root: &tree.root,
        files: &files,
    };
    let mut found = crate::check::suggest::suggest(
        tree,
        project,
        policy,
        checkrein_core::survey::habits::Breadth::Wide,
        args.limit.min(i32::MAX as usize),
    )?;
    found.retain(|found| {
        policy.rules.iter().all(|rule| {
            rule.name != found.proposal.name && rule.require.texts() != found.proposal.require
        })
    });
    let rules: Vec<_> = found.iter().map(|found| found.to_toml()).collect();
    let json: Vec<_> = found
        .iter()
        .map(|found| serde_json::json!({"rule": found.proposal.name, "toml": found.to_toml()}))
        .collect();
    print_as(args.format, &json, || {
        if rules.is_empty() {
            "The history shows no further files that change together.\n".into()
        } else {
            format!(
                "# Copy those that you want into {}.\n\n{}",
                checkrein_core::policy::PATH,
                rules.join("\n")
            )
        }
    })?;
    Ok(Exit::Clean)
}
