//! `checkrein start`: makes a ticket's branch and folder, or goes back to them.

use checkrein_core::paths::TICKETS;
use checkrein_core::policy::Policy;
use checkrein_core::secrets::shapes::masked;
use checkrein_core::text::{clipped, timestamp};
use checkrein_core::ticket::{Origin, Ticket, VERSION};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;
use checkrein_shell::text::base_name;

use crate::git::Git;
use crate::session::current_ticket;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::ticket::{bystanders, gather, store};
use crate::tracker::Issue;
use crate::{assets, git};

pub struct Starter<'a> {
    pub tree: &'a WorkTree,
    pub policy: &'a Policy,
    pub in_work_tree: bool,
    /// What the person should know.
    pub notes: Vec<String>,
}

impl Starter<'_> {
    fn git(&self) -> Git {
        Git::at(&self.tree.root)
    }

    fn branch(&self, id: &str) -> Result<String> {
        let branch = store::read_origin(self.tree, id)?.map_or_else(
            || self.policy.pipeline.branch.replace("{ticket}", id),
            |origin| origin.branch,
        );
        if self.git().is_branch_name(&branch) {
            Ok(branch)
        } else {
            Err(Error::new(format!("`{branch}` cannot name a branch"))
                .help("correct `branch` under [pipeline] in the policy"))
        }
    }

    /// The branch here, or else on the remote.
    fn existing(&mut self, branch: &str) -> Option<String> {
        let git = self.git();
        let local = format!("refs/heads/{branch}");
        if git.commit_id(&local).is_some() {
            return Some(local);
        }
        let remote = git.remote(branch)?;
        if let Err(error) = git.fetch(&remote, branch) {
            let note = format!(
                "could not ask {remote} whether a teammate has begun this ticket: {}",
                clipped(&error.message, 200)
            );
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        Some(format!("refs/remotes/{remote}/{branch}")).filter(|name| git.commit_id(name).is_some())
    }

    fn enter(&self, id: &str, branch: &str, from: &str) -> Result<WorkTree> {
        let git = self.git();
        let beside = || {
            self.tree.root.with_file_name(format!(
                "{}-{id}",
                base_name(&self.tree.root.to_string_lossy())
            ))
        };
        let folder = match git.work_tree_of(branch) {
            Some(folder) => folder,
            None => {
                let folder = self.in_work_tree.then(beside);
                let from = Some(from).filter(|from| *from != format!("refs/heads/{branch}"));
                match &folder {
                    Some(folder) if git::jj::is_in_use(self.tree) => {
                        git::jj::add_workspace(self.tree, folder, branch, from)?
                    }
                    _ => git.enter(branch, from, folder.as_deref())?,
                }
                folder.unwrap_or_else(|| self.tree.root.clone())
            }
        };
        WorkTree::at(&Disk, &resolve(&Disk, &folder)).ok_or_else(|| {
            Error::new(format!("{} is gone", folder.display()))
                .help("run `git worktree prune`, and try again")
        })
    }

    /// `None` if there is no such ticket yet.
    pub fn resume(&mut self, id: &str) -> Result<Option<Ticket>> {
        let policy = self.policy;
        let branch = self.branch(id)?;
        let here = store::load(self.tree, policy, id)?;
        if let Some(done) = here
            .clone()
            .filter(|ticket| gather::is_merged(ticket, policy))
        {
            return Ok(Some(done));
        }
        let existing = self.existing(&branch);
        let is_committed = existing.as_ref().is_some_and(|tip| {
            self.git()
                .text_at(tip, &Origin::path(id))
                .is_ok_and(|text| text.is_some())
        });
        let is_elsewhere = self
            .git()
            .work_tree_of(&branch)
            .is_some_and(|folder| folder.join(Origin::path(id)).exists());
        if here.is_none() && !is_committed && !is_elsewhere {
            return Ok(None);
        }
        // A folder that is not committed cannot follow its branch into another work tree.
        self.in_work_tree &= is_committed;
        store::load(
            &self.enter(id, &branch, existing.as_deref().unwrap_or("HEAD"))?,
            policy,
            id,
        )
    }

    pub fn create(&mut self, issue: &Issue, is_light: bool) -> Result<Ticket> {
        let git = self.git();
        let id = issue.key.as_str();
        if let Some(operation) = git::operation_in_progress(self.tree) {
            return Err(
                Error::new(format!("a {operation} is under way")).help("finish or abort it first")
            );
        }
        git.commit_id("HEAD").ok_or_else(|| {
            Error::new("this repository has no commit to start from").help("make a first commit")
        })?;
        if git.ignores(&Origin::path(id)) {
            return Err(Error::new(format!(
                "git ignores {TICKETS}/{id}/, so its records could not be committed"
            ))
            .help("take it out of .gitignore"));
        }
        let branch = self.branch(id)?;
        let default = git.default_branch(self.policy.base.as_deref());
        if default
            .as_ref()
            .is_some_and(|default| git.short_name(default) == branch)
        {
            return Err(Error::new(format!("{branch} is the base branch"))
                .help("give the ticket another id"));
        }
        let existing = self.existing(&branch);
        // One ticket's work is not the start of the next.
        let from = existing
            .clone()
            .or(default
                .clone()
                .filter(|_| current_ticket::id_in(self.tree).is_some()))
            .unwrap_or_else(|| "HEAD".into());
        let began_at = existing
            .and_then(|tip| git.newest_shared(&tip, default.as_slice()))
            .or_else(|| git.commit_id(&from));
        let tree = self.enter(id, &branch, &from)?;
        for (name, text) in [("brief.md", issue.brief().as_str())]
            .into_iter()
            .chain(assets::templates(is_light))
        {
            let file = tree.root.join(TICKETS).join(id).join(name);
            if !file.exists() {
                files::write(&file, text.as_bytes())?;
            }
        }
        let origin = Origin {
            version: VERSION,
            ticket: id.into(),
            title: clipped(&masked(&issue.title), 200),
            url: issue.url.clone(),
            branch,
            from: began_at,
            light: is_light,
            at: timestamp(files::now()),
            by: git.identity(),
        };
        store::save_origin(&tree, &origin)?;
        let ticket = store::load(&tree, self.policy, id)?
            .ok_or_else(|| Error::new(format!("{} is gone", Origin::path(id))))?;
        bystanders::pass_over_dirty(&ticket)?;
        Ok(ticket)
    }
}
