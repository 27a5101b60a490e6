use std::path::PathBuf;

use checkrein_core::guard::ruling::Confirmation;
use checkrein_core::markdown::sections;
use checkrein_core::policy::Policy;
use checkrein_core::text::{shell_quote, without_bom};
use checkrein_core::ticket::blocker::NO_TEST_COMMAND;
use checkrein_core::ticket::is_id;
use checkrein_core::ticket::status_text;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;
use checkrein_shell::{fs, text};

use crate::cli;
use crate::cli::ticket::print_status;
use crate::cli::{Exit, Format, print, project, ticket};
use crate::install::parts::Parts;
use crate::session::actor::actor;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{disk, files};
use crate::ticket::gather;
use crate::ticket::start::Starter;
use crate::tracker::github::{GitHub, issue_number};
use crate::tracker::{Issue, jira};

#[derive(clap::Args)]
pub struct Args {
    /// A Jira key, a GitHub issue's number or address, or any name with --title or --file
    ticket: String,
    /// Ask no service: this is the ticket's title
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// Ask no service: this file is the ticket
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// The branch to begin from and to merge into. By default, the pushed branch that you are on
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Give the ticket a work tree of its own, beside this one
    #[arg(long)]
    worktree: bool,
    /// For a small ticket: one short plan, one gate before the code, and one review
    #[arg(long)]
    light: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Args {
    fn is_offline(&self) -> bool {
        self.title.is_some() || self.file.is_some()
    }

    fn id(&self, policy: &Policy) -> Result<String> {
        let id = match (issue_number(&self.ticket), &policy.tracker.jira) {
            (Some(number), _) if !self.is_offline() || !is_id(&self.ticket) => {
                format!("GH-{number}")
            }
            (_, Some(_)) if self.ticket.contains("/browse/") => {
                text::base_name(self.ticket.split('?').next().unwrap_or_default()).to_uppercase()
            }
            _ => self.ticket.clone(),
        };
        Some(id).filter(|id| is_id(id)).ok_or_else(|| {
            Error::new(format!(
                "`{}` cannot name a ticket",
                printable(&self.ticket)
            ))
            .help("use up to 64 letters, digits, `-`, `_` and `.`, such as PAY-12")
        })
    }

    fn issue(&self, tree: &WorkTree, policy: &Policy, id: &str) -> Result<Issue> {
        if self.is_offline() {
            let read = |file: &PathBuf| {
                // The brief is committed, so it must not become a way to read a secret.
                let real = fs::resolve(&Disk, &cli::here()?.join(file));
                let spelt = fs::normalize(&cli::here()?.join(file));
                let home = disk::home().map(|home| fs::resolve(&Disk, &home));
                if [real, spelt]
                    .iter()
                    .any(|file| policy.is_secret_file(&tree.root, home.as_deref(), file))
                {
                    return Err(Error::new(format!(
                        "{} is under [never] read, and a ticket's text is committed",
                        file.display()
                    )));
                }
                files::read_text(file)?
                    .ok_or_else(|| Error::new(format!("there is no {}", file.display())))
            };
            let description = without_bom(
                &self
                    .file
                    .as_ref()
                    .map(read)
                    .transpose()?
                    .unwrap_or_default(),
            )
            .to_owned();
            let title = self
                .title
                .as_deref()
                .or(sections::page_title(&description))
                .or(description.lines().find(|line| !line.trim().is_empty()))
                .filter(|title| !title.trim().is_empty());
            let title = title
                .ok_or_else(|| {
                    Error::new("the ticket has no title").help("give one with `--title`")
                })?
                .to_owned();
            return Ok(Issue {
                key: id.into(),
                title,
                description,
                ..Issue::default()
            });
        }
        match (issue_number(&self.ticket), &policy.tracker.jira) {
            (Some(number), _) => GitHub::new(&tree.root, policy).issue(
                &if self.ticket.starts_with("http") {
                    self.ticket.clone()
                } else {
                    number.to_string()
                },
                number,
            ),
            (None, Some(site)) => jira::issue(&policy.tracker, site, id),
            (None, None) => Err(Error::new(format!(
                "there is no ticket {id} yet, and the policy names no tracker to fetch it from"
            ))
            .help(format!(
                "run `checkrein start {id} --title \"…\"`, or set `jira` under [tracker]"
            ))),
        }
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    let actor = actor(&tree)?;
    let calls = actor.calls();
    if args.light && !calls.is_empty() && !actor.has_consent_to(&Confirmation::LightTicket) {
        return ticket::refuse(
            "a person must confirm a light ticket",
            "run `checkrein start --light` directly, not from a script, so that the user is asked",
        );
    }
    let id = args.id(&policy)?;
    let mut starter = Starter {
        tree: &tree,
        policy: &policy,
        in_work_tree: args.worktree,
        base: args.base.as_deref(),
        notes: Vec::new(),
    };
    // A bare number is a GitHub issue, unless a ticket has that very name.
    let by_name = if id != args.ticket && is_id(&args.ticket) {
        starter.resume(&args.ticket)?
    } else {
        None
    };
    let (ticket, verb) =
        match by_name.map_or_else(|| starter.resume(&id), |ticket| Ok(Some(ticket)))? {
            Some(ticket) => (ticket, "Resumed"),
            None => {
                let issue = args.issue(&tree, &policy, &id)?;
                match (issue.key != id)
                    .then(|| starter.resume(&issue.key))
                    .transpose()?
                    .flatten()
                {
                    Some(ticket) => (ticket, "Resumed"),
                    None => (starter.create(&issue, args.light)?, "Started"),
                }
            }
        };
    if verb == "Resumed" && args.base.is_some() && args.base != ticket.origin.base {
        starter
            .notes
            .push("a ticket keeps the base that it began with, so `--base` changed nothing".into());
    }
    if !checkrein_core::packages::has_test_command(&policy) && policy.tests.is_empty() {
        starter.notes.push(format!("the policy names no test command, so this ticket's code cannot be verified. {NO_TEST_COMMAND}"));
    }
    let is_set_up = Parts::of(&tree.root)? == Parts::WithTickets;
    if !is_set_up {
        starter.notes.push("the reviewers and commands for tickets are not set up here. A person adds them with `checkrein init --tickets`.".into());
    }
    let status = gather::status(&ticket, &policy, &gather::work(&ticket, &policy)?)?;
    if args.format == Format::Text {
        let place = if ticket.tree == tree {
            String::new()
        } else {
            format!(
                "It has a work tree of its own: cd {}\n",
                shell_quote(&ticket.tree.root.to_string_lossy())
            )
        };
        let notes: String = starter
            .notes
            .iter()
            .map(|note| format!("note: {note}\n"))
            .collect();
        let base = status.base.as_ref();
        let base = base.map(|base| format!(", for {}", printable(base)));
        print(&format!(
            "{verb} {}, on the branch {}{}.\n{place}{notes}\n",
            ticket.id(),
            ticket.origin.branch,
            base.unwrap_or_default()
        ))?;
    }
    if !is_set_up && args.format == Format::Text {
        let next = "A person runs `checkrein init --tickets`. `checkrein status` then gives the next step.";
        let text = status_text::text(&ticket, &policy, &status, next);
        return print(&format!("{text}\n")).map(|()| Exit::Clean);
    }
    print_status(&ticket, &policy, &status, args.format)?;
    if args.format == Format::Text {
        ticket::print_guide(&tree, &ticket, &status)?;
    }
    Ok(Exit::Clean)
}
