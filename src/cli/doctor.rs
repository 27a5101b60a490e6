use super::{Exit, Format, print};
use crate::{
    doctor::examine,
    error::Result,
    git::Git,
    report::{self, Report},
};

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
