use checkrein_core::diagnostic::Report;

use crate::cli::{Exit, Format, print_styled, report};
use crate::doctor::examine;
use crate::git::Git;
use crate::sys::error::Result;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let report = Report::of(examine(&Git::current_work_tree()?)?);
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
