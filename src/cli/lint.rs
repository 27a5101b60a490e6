//! `allowlist lint`: checks the policy and the agents' files against each other.

use std::path::PathBuf;

use checkrein_core::diagnostic::{Report, Severity};
use checkrein_core::text::count;

use crate::cli::report::ReportFormat;
use crate::cli::{Exit, here, print, print_styled, report};
use crate::lint;
use crate::lint::gather::gather;
use crate::sys::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Agent files, or folders of them. By default, the whole project
    paths: Vec<PathBuf>,
    /// Also report what the branch has widened since it left REF
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Treat warnings as errors
    #[arg(long)]
    strict: bool,
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

pub fn run(args: &Args) -> Result<Exit> {
    let input = gather(&here()?, &args.paths, args.base.as_deref())?;
    let mut report = Report::of(lint::lint(&input));
    if args.strict {
        for finding in report
            .findings
            .iter_mut()
            .filter(|finding| finding.severity == Severity::Warning)
        {
            finding.severity = Severity::Error;
        }
    }
    print_styled(&report::render(&report, args.format, "allowlist"))?;
    if report.findings.is_empty() && args.format == ReportFormat::Text {
        let policy = if input.policy.is_some() {
            "the policy and "
        } else {
            ""
        };
        print(&format!(
            "allowlist: no findings in {policy}{}\n",
            count(input.files.len(), "agent file")
        ))?;
    }
    Ok(if matches!(input.policy, Some(Err(_))) {
        Exit::CannotTell
    } else {
        Exit::blocked_if(report.blocks())
    })
}
