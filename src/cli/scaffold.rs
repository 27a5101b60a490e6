//! `checkrein scaffold`: writes the blank living docs of a domain.

use checkrein_shell::text;

use crate::cli::{Exit, print, project};
use crate::sys::error::{Error, Result};
use crate::sys::files;

#[derive(clap::Args)]
pub struct Args {
    /// Each gets a folder under docs/
    #[arg(required = true)]
    domains: Vec<String>,
}

const PAGES: [(&str, &str); 3] = [
    (
        "BUSINESS_CONTEXT.md",
        include_str!("../../templates/domain/BUSINESS_CONTEXT.md"),
    ),
    (
        "ARCHITECTURE.md",
        include_str!("../../templates/domain/ARCHITECTURE.md"),
    ),
    (
        "CHANGELOG.md",
        include_str!("../../templates/domain/CHANGELOG.md"),
    ),
];

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, _) = project()?;
    if let Some(odd) = args.domains.iter().find(|domain| {
        domain.is_empty()
            || !domain
                .chars()
                .all(|c| c.is_alphanumeric() || "-_".contains(c))
    }) {
        return Err(
            Error::new(format!("`{}` cannot name a domain", text::printable(odd)))
                .help("use its folder's name, such as `billing`"),
        );
    }
    for (domain, (name, text)) in args
        .domains
        .iter()
        .flat_map(|domain| PAGES.map(|page| (domain, page)))
    {
        let path = format!("docs/{domain}/{name}");
        let is_there = tree.root.join(&path).symlink_metadata().is_ok();
        if !is_there {
            files::write(
                &tree.root.join(&path),
                text.replace("{domain}", domain).as_bytes(),
            )?;
        }
        print(&format!(
            "{} {path}\n",
            if is_there { "kept" } else { "created" }
        ))?;
    }
    Ok(Exit::Clean)
}
