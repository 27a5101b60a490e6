//! `checkrein doctor`: says whether the hooks really run, and what to do if they do not.

use checkrein_core::diagnostic::Report;

use crate::cli::{Exit, Format, print_styled, report};
use crate::doctor::examine;
use crate::git::Git;
use crate::sys::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Set damaged private state aside, so that it is gathered afresh (for people)
    #[arg(long)]
    repair: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let tree = crate::install::local::home(Git::current_work_tree()?);
    if args.repair {
        let repaired = crate::doctor::state::repair(&tree)?;
        if args.format == Format::Text {
            crate::cli::print(&format!(
                "Set aside {}.\n",
                checkrein_core::text::count(repaired, "damaged file")
            ))?;
        }
    }
    let report = Report::of(examine(&tree)?);
    print_styled(&report::render(
        &report,
        if args.format == Format::Json {
            report::ReportFormat::Json
        } else {
            report::ReportFormat::Text
        },
        "checkrein",
    ))?;
    Ok(Exit::blocked_if(report.blocks()))
}
