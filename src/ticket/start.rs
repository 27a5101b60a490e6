//! `checkrein start`: makes a ticket's branch and folder, or goes back to them.

use checkrein_core::ids::TicketId;
use checkrein_core::policy::Policy;
use checkrein_core::text::{clipped, shell_quote};
use checkrein_core::ticket::{Origin, Ticket, VERSION, branch};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;
use checkrein_shell::text::base_name;

use crate::git;
use crate::git::Git;
use crate::secrets::Secrets;
use crate::session::{base_branch, current_ticket};
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, time};
use crate::ticket::{first_base, gather, store, templates, unrelated_files};
use crate::tracker::Issue;

pub struct Starter<'a> {
    pub tree: &'a WorkTree,
    pub policy: &'a Policy,
    pub in_work_tree: bool,
    /// The branch that `--base` names.
    pub base: Option<&'a str>,
    /// What the person should know.
    pub notes: Vec<String>,
}

impl Starter<'_> {
    fn git(&self) -> Git {
        Git::at(&self.tree.root)
    }

    /// The branch for a new ticket: the present one if its name holds the id, or else what the
    /// policy says.
    fn new_branch(&self, issue: &Issue) -> Result<String> {
        let is_bug = issue.facts.iter().any(|(_, value)| {
            checkrein_core::markdown::plain_words(value)
                .split(' ')
                .any(|word| word == "bug")
        });
        let is_free = !self.in_work_tree && current_ticket::id_in(self.tree, self.policy).is_none();
        let adopted =
            git::branch_of(self.tree).filter(|name| is_free && branch::names(name, &issue.key));
        let name = adopted.unwrap_or_else(|| {
            branch::name(
                &self.policy.pipeline.branch,
                &issue.key,
                &issue.title,
                if is_bug {
                    branch::Kind::Bug
                } else {
                    branch::Kind::Feature
                },
            )
        });
        if self.git().is_branch_name(&name) {
            Ok(name)
        } else {
            Err(Error::new(format!("`{name}` cannot name a branch"))
                .help("correct `branch` under [pipeline] in the policy"))
        }
    }

    fn note_silence(&mut self, remote: &str, error: &Error) {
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
                Err(error) => self.note_silence(&remote, &error),
            }
        }
        let usual = branch::name(&self.policy.pipeline.branch, id, "", branch::Kind::Feature);
        names.retain(|name| *name == usual || branch::names(name, id));
        names.sort_by_key(|name| (*name != usual, name.clone()));
        names.dedup();
        Ok(names)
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
            self.note_silence(&remote, &error);
        }
        Some(format!("refs/remotes/{remote}/{branch}")).filter(|name| git.commit_id(name).is_some())
    }

    fn enter(&self, id: &TicketId, branch: &str, from: &str) -> Result<WorkTree> {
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
    pub fn resume(&mut self, id: &TicketId) -> Result<Option<Ticket>> {
        let policy = self.policy;
        let here = store::load(self.tree, policy, id)?;
        if let Some(done) = here
            .clone()
            .filter(|ticket| gather::is_merged(ticket, policy))
        {
            return Ok(Some(done));
        }
        let branches = match &here {
            Some(ticket) if self.git().is_branch_name(&ticket.origin.branch) => {
                vec![ticket.origin.branch.clone()]
            }
            _ => self.candidates(id)?,
        };
        for branch in branches {
            let existing = self.existing(&branch);
            let committed = existing
                .as_ref()
                .map(|tip| store::load_at(self.tree, policy, id, tip))
                .transpose()?
                .flatten();
            let is_committed = committed.is_some_and(|ticket| ticket.origin.branch == branch);
            let is_elsewhere = self.git().work_tree_of(&branch).is_some_and(|folder| {
                Origin::places(policy, id)
                    .iter()
                    .any(|place| folder.join(place).exists())
            });
            if here.is_some() || is_committed || is_elsewhere {
                // A folder that is not committed cannot follow its branch into another work tree.
                self.in_work_tree &= is_committed;
                return store::load(
                    &self.enter(id, &branch, existing.as_deref().unwrap_or("HEAD"))?,
                    policy,
                    id,
                );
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
            // One ticket's work is not the start of the next, unless that is asked for.
            (None, Some(base)) if current_ticket::id_in(self.tree, self.policy).is_some() => {
                base.into()
            }
            _ => "HEAD".into(),
        }
    }

    pub fn create(&mut self, issue: &Issue, is_light: bool) -> Result<Ticket> {
        let git = self.git();
        let id = &issue.key;
        git::require_no_operation(self.tree)?;
        git.commit_id("HEAD").ok_or_else(|| {
            Error::new("this repository has no commit to start from").help("make a first commit")
        })?;
        let folder = format!("{}/{id}", self.policy.pipeline.folder);
        if git.ignores(&format!("{folder}/{}", checkrein_core::paths::RECORD_FILE)) {
            return Err(Error::new(format!(
                "git ignores {folder}/, so its records could not be committed"
            ))
            .help("take it out of .gitignore"));
        }
        let branch = self.new_branch(issue)?;
        let default = git.default_branch(self.policy.base.as_deref());
        let asked = self
            .base
            .map(|name| first_base::asked_for(&git, self.policy, name))
            .transpose()?;
        if [&default, &asked]
            .into_iter()
            .flatten()
            .any(|base| git.short_name(base) == branch)
        {
            return Err(Error::new(format!("{branch} is the base branch"))
                .help("give the ticket another id"));
        }
        let existing = self.existing(&branch);
        let from = match &existing {
            Some(tip) => tip.clone(),
            None => self.place_to_start(asked.as_deref(), default.as_deref()),
        };
        let base = match &asked {
            Some(full) => Some(git.short_name(full)),
            None => {
                let current = if from == "HEAD" {
                    git::branch_of(self.tree)
                } else {
                    None
                };
                first_base::observed(&git, self.policy, &from, current.as_deref(), &branch)?
                    .or(default.map(|full| git.short_name(&full)))
            }
        };
        if asked.is_none()
            && existing.is_none()
            && let Some(other) = current_ticket::id_in(self.tree, self.policy)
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
            stack = first_base::stack(self.tree, self.policy, base, &from)?;
            self.notes
                .extend(first_base::extra_commits(&git, self.policy, base, &from)?);
            if existing.is_some() {
                let full = base_branch::named(&git, self.policy, base);
                began_at = git.newest_shared(&from, full.as_slice()).or(began_at);
            }
        }
        let tree = self.enter(id, &branch, &from)?;
        let finder = Secrets::of(&tree, self.policy, &[]).finder();
        for (name, text) in templates::blanks(&tree.root, is_light)
            .into_iter()
            .chain([("brief.md", finder.scrubbed(&issue.brief()))])
        {
            let file = tree.root.join(&folder).join(name);
            if !file.exists() {
                files::write(&file, text.as_bytes())?;
            }
        }
        let origin = Origin {
            version: VERSION,
            ticket: id.clone(),
            title: clipped(&finder.scrubbed(&issue.title), 200),
            url: issue.url.clone(),
            branch,
            from: began_at,
            light: is_light,
            at: time::now().to_string(),
            by: git.identity(),
            base,
            stack,
        };
        store::begin(&tree, self.policy, &origin)?;
        let ticket = store::load(&tree, self.policy, id)?
            .ok_or_else(|| Error::new(format!("{folder} is gone")))?;
        unrelated_files::pass_over_dirty(&ticket)?;
        Ok(ticket)
    }
}
