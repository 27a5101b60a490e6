//! `checkrein status --all`: every ticket in flight, and whom it waits on.

use checkrein_core::policy::Policy;
use checkrein_core::text::{clipped, count};
use checkrein_core::ticket::Phase;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::cli::{Exit, Format, print_as};
use crate::git::Git;
use crate::sys::error::Result;
use crate::ticket::in_flight;
use crate::ticket::waiting::row;

pub fn run(tree: &WorkTree, policy: &Policy, format: Format) -> Result<Exit> {
    let _reader = Git::at(&tree.root).keep_reader();
    let mut rows = Vec::new();
    let mut problems = Vec::new();
    for (id, found) in in_flight::find(tree, policy, None)? {
        match found.and_then(|found| row(&found, policy)) {
            Ok(row) => rows.extend((row.phase != Phase::Complete).then_some(row)),
            Err(error) => problems.push(format!("{id}: {}", error.message)),
        }
    }
    rows.sort_by(|a, b| a.since.cmp(&b.since));
    print_as(
        format,
        &serde_json::json!({"tickets": rows, "unreadable": problems}),
        || {
            let mut text = String::from(if rows.is_empty() {
                "No ticket is in flight on the branches that this clone has fetched.\n"
            } else {
                ""
            });
            for row in &rows {
                let since = row.since.get(..16).unwrap_or(&row.since).replace('T', " ");
                text += &format!(
                    "{}  {}  {}\n",
                    row.ticket,
                    row.phase,
                    clipped(&row.title, 70)
                );
                text += &format!(
                    "  waits on {}, since {} UTC; {}\n",
                    printable(&row.waits_on),
                    printable(&since),
                    count(row.open_findings, "open finding")
                );
            }
            text.extend(
                problems
                    .iter()
                    .map(|problem| format!("warning: {}\n", printable(problem))),
            );
            text
        },
    )?;
    Ok(Exit::Clean)
}
