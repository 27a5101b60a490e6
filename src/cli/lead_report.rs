//! `checkrein report`: what was caught and what agents did in a period, from git and this clone's
//! log.

use checkrein_core::overview;
use checkrein_core::overview::page;

use crate::cli::{Exit, print, project};
use crate::sys::error::{Error, Result};
use crate::sys::time;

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
    let overview = crate::overview::gather(&tree, &policy, since)?;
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
