use crate::cli::Exit;
use crate::cli::Format;
use crate::cli::print;
use crate::doctor::examine;
use crate::error::Result;
use crate::git::Git;
use crate::report;
use crate::report::Report;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let report = Report::of(examine(&Git::current_work_tree()?)?);
    print(&report.render(
        if args.format == Format::Json { report::Format::Json } else { report::Format::Text },
        "checkrein",
    ))?;
    Ok(Exit::blocked_if(report.blocks()))
}
