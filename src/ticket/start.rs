//! `checkrein start`: makes a ticket's branch and folder, or goes back to them.

use std::path::PathBuf;

use checkrein_core::ids::{CommitId, TicketId};
use checkrein_core::markdown::plain_words;
use checkrein_core::packages::has_test_command;
use checkrein_core::paths::RECORD_FILE;
use checkrein_core::policy::Policy;
use checkrein_core::text::{clipped, shell_quote};
use checkrein_core::ticket::blocker::NO_TEST_COMMAND;
use checkrein_core::ticket::{Origin, Stack, Ticket, VERSION, Weight, branch};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;
use checkrein_shell::text::base_name;

use crate::git;
use crate::git::Git;
use crate::secrets::Secrets;
use crate::session::{base_branch, current_ticket};
use crate::snapshot::blanks;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, time};
use crate::ticket::request::Request;
use crate::ticket::{first_base, gather, store, templates, unrelated_files};
use crate::tracker::Issue;

pub struct Starter<'a> {
    pub tree: &'a WorkTree,
    pub policy: &'a Policy,
    pub in_work_tree: bool,
    /// That of a new ticket.
    pub weight: Weight,
    /// The branch that `--base` names.
    pub base: Option<&'a str>,
    /// What the person should know.
    pub notes: Vec<String>,
}

pub enum Started {
    New(Ticket),
    Resumed(Ticket),
}

/// Where a new ticket's branch begins, and what it is to be merged into.
struct Placement {
    /// The revision that the branch is made at, or its full ref if it exists.
    from: String,
    /// The commit at which the ticket's own work begins.
    began_at: Option<CommitId>,
    base: Option<String>,
    stack: Option<Stack>,
}

fn kind_of(issue: &Issue) -> branch::Kind {
    let says_bug = |value: &str| plain_words(value).split(' ').any(|word| word == "bug");
    if issue.facts.iter().any(|(_, value)| says_bug(value)) {
        branch::Kind::Bug
    } else {
        branch::Kind::Feature
    }
}

impl Starter<'_> {
    pub fn start(&mut self, request: &Request) -> Result<Started> {
        let started = self.resume_or_create(request)?;
        if let Started::Resumed(ticket) = &started
            && self.base.is_some()
            && self.base != ticket.origin.base.as_deref()
        {
            let note = "a ticket keeps the base that it began with, so `--base` changed nothing";
            self.notes.push(note.into());
        }
        if !has_test_command(self.policy) && self.policy.tests.is_empty() {
            self.notes.push(format!(
                "the policy names no test command, so this ticket's code cannot be verified. \
                 {NO_TEST_COMMAND}"
            ));
        }
        Ok(started)
    }

    fn resume_or_create(&mut self, request: &Request) -> Result<Started> {
        let id = request.id(self.policy)?;
        // A bare number is a GitHub issue, unless a ticket has that very name.
        let as_typed = TicketId::parse(request.name).filter(|name| *name != id);
        for id in as_typed.iter().chain([&id]) {
            if let Some(ticket) = self.resume(id)? {
                return Ok(Started::Resumed(ticket));
            }
        }
        let issue = request.issue(self.tree, self.policy, &id)?;
        // The tracker may know the ticket under another key by now.
        if issue.key != id
            && let Some(ticket) = self.resume(&issue.key)?
        {
            return Ok(Started::Resumed(ticket));
        }
        self.create(&issue).map(Started::New)
    }

    fn git(&self) -> Git {
        Git::at(&self.tree.root)
    }

    /// The branch for a new ticket: the present one if its name holds the id, or else what the
    /// policy says.
    fn new_branch(&self, issue: &Issue) -> Result<String> {
        let is_free = !self.in_work_tree && current_ticket::id_in(self.tree, self.policy).is_none();
        let pattern = &self.policy.pipeline.branch;
        let name = match git::branch_of(self.tree) {
            Some(current) if is_free && branch::names(&current, &issue.key) => current,
            _ => branch::name(pattern, &issue.key, &issue.title, kind_of(issue)),
        };
        if self.git().is_branch_name(&name) {
            Ok(name)
        } else {
            Err(Error::new(format!("`{name}` cannot name a branch"))
                .help("correct `branch` under [pipeline] in the policy"))
        }
    }

    fn note_unreachable(&mut self, remote: &str, error: &Error) {
        let note = format!(
            "could not ask {remote} whether a teammate has begun this ticket: {}",
            clipped(&error.message, 200)
        );
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The branches, here and on the remote, whose names may be this ticket's.
    fn candidates(&mut self, id: &TicketId) -> Result<Vec<String>> {
        let git = self.git();
        let mut names = git.branch_names()?;
        if let Some(remote) = git.remote(id) {
            match git.branches_on(&remote) {
                Ok(more) => names.extend(more),
                Err(error) => self.note_unreachable(&remote, &error),
            }
        }
        let usual = branch::name(&self.policy.pipeline.branch, id, "", branch::Kind::Feature);
        names.retain(|name| *name == usual || branch::names(name, id));
        names.sort_by_key(|name| (*name != usual, name.clone()));
        names.dedup();
        Ok(names)
    }

    /// The full ref of the branch, if it exists here or else on the remote.
    fn existing(&mut self, branch: &str) -> Option<String> {
        let git = self.git();
        let local = format!("refs/heads/{branch}");
        if git.commit_id(&local).is_some() {
            return Some(local);
        }
        let remote = git.remote(branch)?;
        if let Err(error) = git.fetch(&remote, branch) {
            self.note_unreachable(&remote, &error);
        }
        Some(format!("refs/remotes/{remote}/{branch}")).filter(|name| git.commit_id(name).is_some())
    }

    /// Checks the branch out, unless some work tree has it already. Returns the work tree that is
    /// on it.
    fn enter(&self, id: &TicketId, branch: &str, from: &str) -> Result<WorkTree> {
        let folder = match self.git().work_tree_of(branch) {
            Some(folder) => folder,
            None => self.check_out(id, branch, from)?,
        };
        WorkTree::at(&Disk, &resolve(&Disk, &folder)).ok_or_else(|| {
            Error::new(format!("{} is gone", folder.display()))
                .help("run `git worktree prune`, and try again")
        })
    }

    fn check_out(&self, id: &TicketId, branch: &str, from: &str) -> Result<PathBuf> {
        let root = &self.tree.root;
        // A branch that exists here need not be made.
        let from = (from != format!("refs/heads/{branch}")).then_some(from);
        if !self.in_work_tree {
            self.git().enter(branch, from, None)?;
            return Ok(root.clone());
        }
        let folder = root.with_file_name(format!("{}-{id}", base_name(&root.to_string_lossy())));
        if git::jj::is_in_use(self.tree) {
            git::jj::add_workspace(self.tree, &folder, branch, from)?;
        } else {
            self.git().enter(branch, from, Some(&folder))?;
        }
        Ok(folder)
    }

    /// Goes back to a ticket that was begun here or by a teammate. Returns `None` if there is none.
    fn resume(&mut self, id: &TicketId) -> Result<Option<Ticket>> {
        let policy = self.policy;
        let here = store::load(self.tree, policy, id)?;
        if let Some(ticket) = &here
            && gather::is_merged(ticket, policy)
        {
            return Ok(here);
        }
        let branches = match &here {
            Some(ticket) if self.git().is_branch_name(&ticket.origin.branch) => {
                vec![ticket.origin.branch.clone()]
            }
            _ => self.candidates(id)?,
        };
        for branch in branches {
            let existing = self.existing(&branch);
            let committed = match &existing {
                Some(tip) => store::load_at(self.tree, policy, id, tip)?,
                None => None,
            };
            let is_committed = committed.is_some_and(|ticket| ticket.origin.branch == branch);
            let is_elsewhere = self.git().work_tree_of(&branch).is_some_and(|folder| {
                Origin::places(policy, id)
                    .iter()
                    .any(|place| folder.join(place).exists())
            });
            if here.is_some() || is_committed || is_elsewhere {
                // A folder that is not committed cannot follow its branch into another work tree.
                self.in_work_tree &= is_committed;
                let tree = self.enter(id, &branch, existing.as_deref().unwrap_or("HEAD"))?;
                return store::load(&tree, policy, id);
            }
        }
        Ok(None)
    }

    /// Where a branch that does not exist yet begins. Both bases are full refs.
    fn place_to_start(&self, asked: Option<&str>, default: Option<&str>) -> String {
        let git = self.git();
        match (asked, default) {
            (Some(base), _) if git::branch_of(self.tree) != Some(git.short_name(base)) => {
                base.into()
            }
            // A new ticket does not build on the current one, unless `--base` asks for that.
            (None, Some(base)) if current_ticket::id_in(self.tree, self.policy).is_some() => {
                base.into()
            }
            _ => "HEAD".into(),
        }
    }

    /// Chooses where `branch` begins and what its base is, and notes what may surprise the person.
    fn place(&mut self, branch: &str) -> Result<Placement> {
        let (git, policy) = (self.git(), self.policy);
        let default = git.default_branch(policy.base.as_deref());
        let asked = match self.base {
            Some(name) => Some(first_base::asked_for(&git, policy, name)?),
            None => None,
        };
        if default
            .iter()
            .chain(&asked)
            .any(|base| git.short_name(base) == branch)
        {
            return Err(Error::new(format!("{branch} is the base branch"))
                .help("give the ticket another id"));
        }
        let existing = self.existing(branch);
        let is_new = existing.is_none();
        let from =
            existing.unwrap_or_else(|| self.place_to_start(asked.as_deref(), default.as_deref()));
        let base = if let Some(full) = &asked {
            Some(git.short_name(full))
        } else {
            let current = if from == "HEAD" {
                git::branch_of(self.tree)
            } else {
                None
            };
            first_base::observed(&git, policy, &from, current.as_deref(), branch)?
                .or(default.map(|full| git.short_name(&full)))
        };
        if asked.is_none()
            && is_new
            && let Some(other) = current_ticket::id_in(self.tree, policy)
        {
            let left = git::branch_of(self.tree).unwrap_or_default();
            self.notes.push(format!(
                "it does not build on {other}. A ticket that should is begun with `--base {}`.",
                shell_quote(&left)
            ));
        }
        let mut began_at = git.commit_id(&from);
        let mut stack = None;
        if let Some(base) = &base {
            stack = first_base::stack(self.tree, policy, base, &from)?;
            self.notes
                .extend(first_base::extra_commits(&git, policy, base, &from)?);
            if !is_new {
                let full = base_branch::named(&git, policy, base);
                began_at = git.newest_shared(&from, full.as_slice()).or(began_at);
            }
        }
        Ok(Placement {
            from,
            began_at,
            base,
            stack,
        })
    }

    fn create(&mut self, issue: &Issue) -> Result<Ticket> {
        let git = self.git();
        let id = &issue.key;
        git::require_no_operation(self.tree)?;
        if git.commit_id("HEAD").is_none() {
            return Err(Error::new("this repository has no commit to start from")
                .help("make a first commit"));
        }
        let folder = format!("{}/{id}", self.policy.pipeline.folder);
        if git.ignores(&format!("{folder}/{RECORD_FILE}")) {
            let message = format!("git ignores {folder}/, so its records could not be committed");
            return Err(Error::new(message).help("take it out of .gitignore"));
        }
        let branch = self.new_branch(issue)?;
        let placement = self.place(&branch)?;
        let tree = self.enter(id, &branch, &placement.from)?;
        let finder = Secrets::of(&tree, self.policy, &[]).finder();
        let brief = tree.root.join(&folder).join("brief.md");
        if !brief.exists() {
            files::write(&brief, finder.scrubbed(&issue.brief()).as_bytes())?;
        }
        for (name, text) in templates::blanks(&tree.root, self.weight) {
            let file = tree.root.join(&folder).join(name);
            if !file.exists() {
                blanks::write(&tree, &file, &text)?;
            }
        }
        let origin = Origin {
            version: VERSION,
            ticket: id.clone(),
            title: clipped(&finder.scrubbed(&issue.title), 200),
            url: issue.url.clone(),
            branch,
            from: placement.began_at,
            light: self.weight == Weight::Light,
            at: time::now().to_string(),
            by: git.identity(),
            base: placement.base,
            stack: placement.stack,
        };
        store::begin(&tree, self.policy, &origin)?;
        let ticket = store::load(&tree, self.policy, id)?
            .ok_or_else(|| Error::new(format!("{folder} is gone")))?;
        unrelated_files::pass_over_dirty(&ticket)?;
        Ok(ticket)
    }
}
