//! Turns what was given to `checkrein start` into a ticket's id and its text.

use std::path::{Path, PathBuf};

use checkrein_core::ids::TicketId;
use checkrein_core::markdown::sections;
use checkrein_core::policy::Policy;
use checkrein_core::text::without_bom;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs;
use checkrein_shell::text::{base_name, printable};

use crate::sys::disk::{self, Disk};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::tracker::github::{GitHub, issue_number};
use crate::tracker::{Issue, jira};

pub struct Request<'a> {
    /// A Jira key, an issue's number or address, or any name.
    pub name: &'a str,
    pub title: Option<&'a str>,
    pub file: Option<&'a Path>,
    /// The folder to which `file` is relative.
    pub here: PathBuf,
}

impl Request<'_> {
    /// With a title or a file, no tracker is asked.
    fn is_offline(&self) -> bool {
        self.title.is_some() || self.file.is_some()
    }

    pub fn id(&self, policy: &Policy) -> Result<TicketId> {
        let id = match issue_number(self.name) {
            Some(number) if !self.is_offline() || TicketId::parse(self.name).is_none() => {
                format!("GH-{number}")
            }
            _ if policy.tracker.jira.is_some() && self.name.contains("/browse/") => {
                base_name(self.name.split('?').next().unwrap_or_default()).to_uppercase()
            }
            _ => self.name.to_owned(),
        };
        TicketId::parse(&id).ok_or_else(|| {
            Error::new(format!("`{}` cannot name a ticket", printable(self.name)))
                .help("use up to 64 letters, digits, `-`, `_` and `.`, such as PAY-12")
        })
    }

    pub fn issue(&self, tree: &WorkTree, policy: &Policy, id: &TicketId) -> Result<Issue> {
        if self.is_offline() {
            return self.given_issue(tree, policy, id);
        }
        match (issue_number(self.name), &policy.tracker.jira) {
            (Some(number), _) => {
                let name = if self.name.starts_with("http") {
                    self.name.to_owned()
                } else {
                    number.to_string()
                };
                GitHub::new(&tree.root, policy).issue(&name, number)
            }
            (None, Some(site)) => jira::issue(&policy.tracker, site, id),
            (None, None) => Err(Error::new(format!(
                "there is no ticket {id} yet, and the policy names no tracker to fetch it from"
            ))
            .help(format!(
                "run `checkrein start {id} --title \"…\"`, or set `jira` under [tracker]"
            ))),
        }
    }

    fn given_issue(&self, tree: &WorkTree, policy: &Policy, id: &TicketId) -> Result<Issue> {
        let description = match self.file {
            Some(file) => self.read(tree, policy, file)?,
            None => String::new(),
        };
        let first_line = description.lines().find(|line| !line.trim().is_empty());
        let title = self
            .title
            .or(sections::page_title(&description))
            .or(first_line)
            .unwrap_or_default();
        if title.trim().is_empty() {
            return Err(Error::new("the ticket has no title").help("give one with `--title`"));
        }
        Ok(Issue {
            key: id.clone(),
            title: title.to_owned(),
            description,
            ..Issue::default()
        })
    }

    /// Reads the ticket's text from a file. That text is committed, so a secret file is refused.
    fn read(&self, tree: &WorkTree, policy: &Policy, file: &Path) -> Result<String> {
        let whole = self.here.join(file);
        let home = disk::home().map(|home| fs::resolve(&Disk, &home));
        let spellings = [fs::resolve(&Disk, &whole), fs::normalize(&whole)];
        if spellings
            .iter()
            .any(|path| policy.is_secret_file(&tree.root, home.as_deref(), path))
        {
            return Err(Error::new(format!(
                "{} is under [never] read, and a ticket's text is committed",
                file.display()
            )));
        }
        let text = files::read_text(&whole)?
            .ok_or_else(|| Error::new(format!("there is no {}", file.display())))?;
        Ok(without_bom(&text).to_owned())
    }
}
