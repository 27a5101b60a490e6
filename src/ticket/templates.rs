//! The blank documents of a ticket: the team's own where it has any, or else ours.

use std::collections::BTreeMap;
use std::path::Path;

use checkrein_core::text::plain_lines;
use checkrein_core::ticket::documents::summary;
use checkrein_core::ticket::{Ticket, Weight};
use checkrein_shell::fs::FileSystem;

use crate::assets;
use crate::snapshot::blanks;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;

const FOLDER: &str = ".ai/templates";

/// The team's templates, by the name of the document that each is for.
pub fn teams(root: &Path, weight: Weight) -> BTreeMap<&'static str, String> {
    let read = |(name, _): (&'static str, _)| {
        let file = if weight == Weight::Light && name == "plan.md" {
            "light-plan.md"
        } else {
            name
        };
        Some((
            name,
            plain_lines(&Disk.text(&root.join(FOLDER).join(file))?),
        ))
    };
    assets::templates(weight)
        .into_iter()
        .filter_map(read)
        .collect()
}

/// The repository's template for pull requests, wherever GitHub would look for it.
pub fn for_pull_requests(root: &Path) -> String {
    let in_folder = |folder: &&str| {
        let is_template = |name: &String| {
            name.split('.')
                .next()
                .is_some_and(|stem| stem.eq_ignore_ascii_case("pull_request_template"))
        };
        let names = Disk
            .entries(&root.join(folder))
            .into_iter()
            .map(|(name, _)| name);
        names
            .filter(is_template)
            .find_map(|name| Disk.text(&root.join(folder).join(name)))
    };
    plain_lines(
        &[".github", "", "docs"]
            .iter()
            .find_map(in_folder)
            .unwrap_or_default(),
    )
}

pub fn blanks(root: &Path, weight: Weight) -> BTreeMap<&'static str, String> {
    let mut blanks: BTreeMap<_, _> = assets::templates(weight)
        .into_iter()
        .map(|(name, text)| (name, text.to_owned()))
        .collect();
    blanks.extend(teams(root, weight));
    let template = for_pull_requests(root);
    if let Some(page) = blanks.get_mut("summary.md")
        && !template.trim().is_empty()
    {
        *page = format!("{page}\n{}\n\n{}\n", summary::TEAMS_MARK, template.trim());
    }
    blanks
}

/// Swaps the documents that nobody has touched for those of a light ticket.
pub fn lighten(ticket: &Ticket) -> Result<()> {
    let root = &ticket.tree.root;
    let light = blanks(root, Weight::Light);
    for (name, _) in blanks(root, Weight::Full)
        .into_iter()
        .filter(|(name, blank)| ticket.document(name) == blank)
    {
        let file = root.join(ticket.path(name));
        match light.get(name) {
            Some(blank) => blanks::write(&ticket.tree, &file, blank)?,
            None => files::remove(&file)?,
        }
    }
    Ok(())
}
