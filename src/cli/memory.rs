//! `checkrein memory`: keeps, confirms, tidies and promotes lessons.

use std::path::PathBuf;

use checkrein_core::ids::{AgentName, TicketId};
use checkrein_core::knowledge::note::Note;
use checkrein_core::policy::Policy;
use checkrein_core::text::count;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{paths, text};
use checkrein_shell::text::printable;
use serde_json::json;

use crate::cli::recall::from_root;
use crate::cli::ticket::{name_for_record, refuse};
use crate::cli::{Exit, Format, agrees, print, print_as, project, shown};
use crate::knowledge::confirmations::{self, Confirmations};
use crate::knowledge::memory::{Capture, Lesson};
use crate::knowledge::{consolidate, feedback, memory, path_index, promote};
use crate::session::actor::actor;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;
use crate::ticket::current::current;
use crate::tracker::github::GitHub;
use crate::{cli, knowledge};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: MemoryAction,
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum MemoryAction {
    /// Keep a lesson, such as a user's correction
    #[command(alias = "capture-learning")]
    Capture {
        text: String,
        /// The files that it concerns
        #[arg(long, num_args = 1.., value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Where it came from
        #[arg(long, value_name = "TEXT", default_value = "a user's correction")]
        source: String,
    },
    /// Keep what reviewers said on a pull request
    #[command(alias = "harvest-pr-feedback")]
    Feedback {
        number: u64,
        /// Also from people who are not maintainers
        #[arg(long)]
        everyone: bool,
    },
    /// List the entries, and what confirms each
    List,
    /// Note that a lesson held: on this ticket, or on a person's word
    Confirm { entry: String },
    /// Archive duplicates and stale entries, and rewrite the links in MEMORY.md. It shows the diff
    /// first
    #[command(alias = "consolidate-memory")]
    Consolidate {
        /// Make the changes without asking
        #[arg(long)]
        apply: bool,
    },
    /// Move a durable lesson into a document. For a protected one, it leaves a proposal
    #[command(alias = "promote-to-docs")]
    Promote {
        entry: String,
        /// The document
        #[arg(long, value_name = "FILE")]
        to: PathBuf,
    },
}

struct Keeper {
    tree: WorkTree,
    policy: Policy,
    format: Format,
    agent: Option<AgentName>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    let _lock = memory::lock(&tree)?;
    let keeper = Keeper {
        agent: actor(&tree)?.agent(),
        tree,
        policy,
        format: args.format,
    };
    let find = |name: &str| memory::find(&keeper.tree.root, &keeper.policy, name);
    let exit = match &args.action {
        MemoryAction::Capture {
            text,
            paths,
            source,
        } => keeper.capture(&Lesson {
            text,
            source,
            paths: &from_root(&keeper.tree, paths)?,
            date: &memory::today(),
        }),
        MemoryAction::Feedback { number, everyone } => keeper.feedback(*number, *everyone),
        MemoryAction::List => return keeper.list(),
        MemoryAction::Confirm { entry } => keeper.confirm(&find(entry)?),
        MemoryAction::Consolidate { apply } => keeper.consolidate(*apply),
        MemoryAction::Promote { entry, to } => keeper.promote(&find(entry)?, to),
    }?;
    path_index::refresh(&keeper.tree, &keeper.policy).map(|_| exit)
}

impl Keeper {
    fn say(&self, json: serde_json::Value, text: String) -> Result<Exit> {
        print_as(self.format, &json, || text).map(|()| Exit::Clean)
    }

    /// Gives the ticket, if there is one.
    fn confirm_on_ticket(&self, note: &Note) -> Result<Option<TicketId>> {
        let Some(mut ticket) = current(&self.tree, &self.policy)? else {
            return Ok(None);
        };
        let by = name_for_record(&self.tree, self.agent.as_ref());
        confirmations::add_on_ticket(&mut ticket, &self.policy, note, &by)?;
        Ok(Some(ticket.origin.ticket))
    }

    fn capture(&self, lesson: &Lesson) -> Result<Exit> {
        let capture = memory::capture(&self.tree, &self.policy, lesson)?;
        let (Capture::Known(note) | Capture::Added { note, .. }) = &capture;
        let path = &note.path;
        let text = match (&capture, self.confirm_on_ticket(note)?) {
            (Capture::Known(_), None) => format!("{path} says that already.\n"),
            (Capture::Known(_), Some(id)) => {
                format!("{path} says that already. It is now confirmed on {id}.\n")
            }
            (Capture::Added { similar: None, .. }, _) => format!("Kept in {path}.\n"),
            (
                Capture::Added {
                    similar: Some(other),
                    ..
                },
                _,
            ) => format!(
                "Kept in {path}.\n{other} says nearly the same. If it is, remove the new one and \
                 run `checkrein memory confirm` on that.\n"
            ),
        };
        let is_added = matches!(capture, Capture::Added { .. });
        self.say(json!({"path": path, "added": is_added}), text)
    }

    fn feedback(&self, number: u64, everyone: bool) -> Result<Exit> {
        let github = GitHub::new(&self.tree.root, &self.policy);
        let all = github.feedback(number)?;
        let (wanted, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|said| everyone || said.is_maintainer);
        let added = feedback::keep(&self.tree, &self.policy, number, &wanted)?;
        let left_out = if others.is_empty() {
            String::new()
        } else {
            format!(
                " Left out {} from people who are not maintainers.",
                count(others.len(), "comment")
            )
        };
        let text = format!(
            "Kept {}.{left_out}\n{}",
            count(added.len(), "new comment"),
            added
                .iter()
                .map(|path| format!("  {path}\n"))
                .collect::<String>()
        );
        self.say(json!({"added": added, "left_out": others.len()}), text)
    }

    fn list(&self) -> Result<Exit> {
        let entries = memory::entries(&self.tree.root, &self.policy);
        let confirmations = Confirmations::read(&self.tree, &self.policy);
        let object = |note: &Note| {
            json!({
                "path": note.path,
                "date": note.date,
                "source": note.source,
                "paths": note.concerns,
                "text": note.gist(),
                "proof": confirmations.proof(note),
            })
        };
        let line = |note: &Note| {
            format!(
                "{} ({})\n  {}\n",
                printable(&note.path),
                confirmations.proof(note).unwrap_or("unconfirmed".into()),
                note.gist()
            )
        };
        self.say(
            entries.iter().map(object).collect(),
            if entries.is_empty() {
                "Memory is empty.\n".into()
            } else {
                entries.iter().map(line).collect()
            },
        )
    }

    fn confirm(&self, note: &Note) -> Result<Exit> {
        if self.agent.is_none() {
            confirmations::add_as_person(&self.tree.root, note)?;
        } else if self.confirm_on_ticket(note)?.is_none() {
            return refuse(
                "an agent confirms a lesson only on a ticket",
                "ask the user to run this themselves",
            );
        }
        let proof = Confirmations::read(&self.tree, &self.policy).proof(note);
        self.say(
            json!({"path": note.path, "proof": proof}),
            format!(
                "{} is {}.\n",
                note.path,
                proof
                    .as_deref()
                    .unwrap_or("confirmed on one ticket, and needs another or a person")
            ),
        )
    }

    fn consolidate(&self, apply: bool) -> Result<Exit> {
        let (plan, surplus) = consolidate::plan(&self.tree, &self.policy)?;
        let diff = |plan: &FileEdits| {
            plan.edits
                .iter()
                .map(|edit| edit.diff())
                .collect::<String>()
        };
        let reasons: String = surplus
            .iter()
            .map(|surplus| format!("{} {}\n", surplus.path, surplus.why))
            .collect();
        if self.format == Format::Text {
            print(&shown(&format!("{reasons}{}", diff(&plan))))?;
        }
        let is_wanted = !plan.edits.is_empty()
            && (apply || (self.format == Format::Text && agrees("Apply this?")? == Some(true)));
        if is_wanted
            && !apply
            && diff(&consolidate::plan(&self.tree, &self.policy)?.0) != diff(&plan)
        {
            return refuse("memory changed while you were reading", "run this again");
        }
        if is_wanted {
            plan.apply()?;
        }
        let text = match (plan.edits.is_empty(), is_wanted) {
            (true, _) => "Memory is tidy.\n",
            (_, true) => "Applied.\n",
            _ => "Nothing was changed. `checkrein memory consolidate --apply` applies it.\n",
        };
        self.say(
            json!({"archived": surplus, "diff": diff(&plan), "applied": is_wanted}),
            text.into(),
        )
    }

    fn promote(&self, note: &Note, file: &std::path::Path) -> Result<Exit> {
        let root = &self.tree.root;
        let policy = &self.policy;
        // The guard goes by the name as it is spelt, so the two must agree.
        let spelt_as_rules =
            self.agent.is_some() && paths::is_instructions(policy, &file.to_string_lossy());
        let target = promote::target(&self.tree, policy, &cli::here()?.join(file))?;
        let Some(proof) = Confirmations::read(&self.tree, &self.policy).proof(note) else {
            return refuse(
                &format!("{} has not proved durable", note.path),
                &format!(
                    "it must be confirmed on two tickets, or by a person: `checkrein memory \
                     confirm {}`",
                    text::shell_quote(&note.path)
                ),
            );
        };
        let is_rule = spelt_as_rules
            || paths::is_protected(policy, &target)
            || paths::is_instructions(policy, &target);
        if is_rule {
            promote::as_proposal(root, note, &target, &proof)?;
        } else {
            promote::into_docs(root, note, &target, &proof)?;
        }
        let text = if is_rule {
            format!(
                "Only people change {target}, so this is a proposal. `checkrein accept` shows and \
                 applies it.\n"
            )
        } else {
            let unread = if knowledge::load(root, policy)
                .iter()
                .any(|note| note.path == target)
            {
                ""
            } else {
                " `checkrein recall` reads that file once `paths` under [knowledge] names it."
            };
            format!("Moved into {target}, with where it came from.{unread}\n")
        };
        self.say(
            json!({"path": note.path, "to": target, "proposed": is_rule}),
            text,
        )
    }
}
