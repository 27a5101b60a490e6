//! `checkrein log`: lists the latest refusals and reminders.

use checkrein_core::log::LogEntry;
use checkrein_shell::text::printable;
use serde_json::json;

use crate::cli::{Exit, Format, print_as};
use crate::git::Git;
use crate::session::log;
use crate::sys::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// How many entries to show
    #[arg(long, short = 'n', default_value_t = 30)]
    limit: usize,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let all = log::read(&Git::current_work_tree()?);
    let records = all
        .get(all.len().saturating_sub(args.limit)..)
        .unwrap_or_default();
    let entry = |record: &LogEntry| {
        json!({
            "time": record.at.to_string(),
            "outcome": record.outcome,
            "agent": record.who,
            "what": record.what,
            "rule": record.rule,
        })
    };
    let line = |record: &LogEntry| {
        let outcome = json!(record.outcome)
            .as_str()
            .unwrap_or_default()
            .replace('-', " ");
        format!(
            "{}  {outcome:<12}  {}: {}  [{}]\n",
            record.at,
            printable(&record.who),
            printable(&record.what),
            printable(&record.rule)
        )
    };
    print_as(
        args.format,
        &records.iter().map(entry).collect::<Vec<_>>(),
        || match records {
            [] => "No refusals or reminders yet.\n".into(),
            _ => records.iter().map(line).collect(),
        },
    )?;
    Ok(Exit::Clean)
}
