use checkrein_core::policy::Per;
use checkrein_core::text::count;
use checkrein_shell::text::printable;

use crate::check::replay;
use crate::cli::{Exit, Format, print_as, project};
use crate::sys::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// How many commits to look at
    #[arg(long, short = 'n', default_value_t = 200)]
    limit: usize,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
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
