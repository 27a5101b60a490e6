//! The branch's own diff, and how it differs from what some evidence saw.

use crate::authorship::Author;
use crate::authorship::Authorship;
use crate::check::Change;
use crate::check::FileChange;
use crate::check::Side;
use crate::disk::Disk;
use crate::error::Error;
use crate::error::Result;
use crate::files as disk_files;
use crate::git::Blob;
use crate::git::Commit;
use crate::git::Git;
use crate::knowledge;
use crate::pipeline::Gate;
use crate::pipeline::Ticket;
use crate::pipeline::attribution::is_by_agent;
use crate::pipeline::evidence::parts::ABSENT;
use crate::pipeline::evidence::parts::parts;
use crate::pipeline::evidence::parts::reads;
use crate::pipeline::files;
use crate::pipeline::record::Content;
use crate::pipeline::record::Entry;
use crate::pipeline::rights::Rights;
use crate::pipeline::rights::Stage;
use crate::pipeline::rights::UNFREEZE;
use crate::policy::Policy;
use crate::project::WorkTree;
use crate::shell::fs::is_in_dependency_folder;
use crate::state;
use crate::state::calls::OpenCall;
use crate::text::shell_quote;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::collections::BTreeSet;

const NOT_YOURS_TO_UNDO: &str = "It may hold the user's own work, so do not discard it. Take back only your own edits, and ask the user about the rest.";
const BYSTANDERS: &str = "bystanders.json";
/// Uncommitted files that are no part of the work: each with its blob, or with none if any content may stand there.
type Bystanders = BTreeMap<String, Blob>;

#[derive(Debug, Clone, Copy)]
pub enum Version<'a> {
    WorkTree,
    Index,
    /// As CI sees it.
    Commit {
        head: &'a str,
        fork: &'a str,
    },
}

pub struct Work {
    pub tree: WorkTree,
    pub content: Content,
    /// Every changed file, code or not.
    pub change: Change,
    pub uncommitted: BTreeSet<String>,
    /// Of each uncommitted file, everyone whose work it holds.
    authors: BTreeMap<String, BTreeSet<Author>>,
    pub is_in_ci: bool,
    head: String,
    /// In `revise`, a person's commits make nothing stale.
    forgives_people: bool,
    commits: OnceCell<Vec<Commit>>,
}

/// A change that the ticket's stage does not allow.
pub struct Breach {
    pub path: String,
    pub what: &'static str,
    pub cure: String,
}

impl Work {
    pub fn of(ticket: &Ticket, policy: &Policy) -> Result<Self> {
        Self::at(&ticket.tree, ticket, policy, Version::WorkTree)
    }

    pub fn at(tree: &WorkTree, ticket: &Ticket, policy: &Policy, version: Version) -> Result<Self> {
        let git = Git::at(&tree.root);
        let (head, bases) = match version {
            Version::Commit { head, fork } => (head, vec![fork.to_owned()]),
            _ => ("HEAD", base_branches(&git, ticket, policy)),
        };
        let bases: Vec<_> = bases.into_iter().chain(ticket.origin.from.clone()).collect();
        let base = git.newest_shared(head, &bases).ok_or_else(|| {
            Error::new(format!("the commit that {} began at is not in this clone", ticket.id()))
                .help("fetch the base branch, with its history")
        })?;
        let end = if matches!(version, Version::Index) { git.index_tree()? } else { head.to_owned() };
        let mut sides: BTreeMap<_, _> = git
            .between(&base, &end)?
            .into_iter()
            .map(|difference| (difference.path, (difference.before, difference.after)))
            .collect();
        let mut uncommitted = BTreeSet::new();
        let mut authors = BTreeMap::new();
        if matches!(version, Version::WorkTree) {
            let bystanders: Bystanders =
                disk_files::read_json(&ticket.state_dir().join(BYSTANDERS))?.unwrap_or_default();
            let status = git.status()?;
            let authorship = Authorship::load(tree, status.head.as_deref(), &OpenCall::enclosing(tree))?;
            let rights = Rights::by_stage(ticket, policy);
            let mut dirty = status.dirty;
            dirty.retain(|path, head| {
                if head.is_none()
                    && (is_in_dependency_folder(&Disk, &tree.root, path)
                        || bystanders.get(path) == Some(&None))
                {
                    return false;
                }
                let all =
                    authorship.of_change(path, head.is_some()).map(|found| found.all).unwrap_or_default();
                // What a person does beside the ticket is no part of it.
                let is_beside = !all.iter().any(Author::is_agent) && !rights.concerns(policy, path);
                authors.insert(path.clone(), all);
                !is_beside
            });
            for ((path, at_head), now) in
                dirty.iter().zip(git.hash_files(&dirty.keys().map(String::as_str).collect::<Vec<_>>())?)
            {
                if bystanders.get(path) != Some(&Some(now.clone().unwrap_or_else(|| ABSENT.into()))) {
                    sides.entry(path.clone()).or_insert((at_head.clone(), None)).1 = now;
                    uncommitted.insert(path.clone());
                }
            }
        }
        let file = |(path, (before, after)): (String, (Blob, Blob))| FileChange {
            version: after.clone().unwrap_or_default(),
            before: before.into(),
            after: if after.is_some() && uncommitted.contains(&path) { Side::OnDisk } else { after.into() },
            path,
        };
        let change = Change {
            files: sides.into_iter().filter(|(_, (before, after))| before != after).map(file).collect(),
        };
        let mut work = Self {
            tree: tree.clone(),
            content: Content { base, files: BTreeMap::new() },
            change,
            uncommitted,
            authors,
            is_in_ci: matches!(version, Version::Commit { .. }),
            head: head.into(),
            forgives_people: ticket.pull_request().is_some(),
            commits: OnceCell::new(),
        };
        work.content.files = work.changed_parts(policy)?;
        Ok(work)
    }

    fn git(&self) -> Git {
        Git::at(&self.tree.root)
    }

    fn on_disk(&self, path: &str) -> Option<Vec<u8>> {
        let file = self.tree.root.join(path);
        // To git, a symlink holds the path that it points at.
        std::fs::read_link(&file)
            .map(|target| target.into_os_string().into_encoded_bytes())
            .ok()
            .or_else(|| disk_files::read_bytes(&file).ok()?)
    }

    fn changed_parts(&self, policy: &Policy) -> Result<BTreeMap<String, String>> {
        let code: Vec<_> =
            self.change.files.iter().filter(|file| files::is_code(policy, &file.path)).collect();
        let sides = code.iter().filter(|file| reads(&file.path)).flat_map(|file| [&file.before, &file.after]);
        let ids: Vec<_> = sides
            .filter_map(|side| if let Side::Blob(id) = side { Some(id.as_str()) } else { None })
            .collect();
        let blobs: BTreeMap<_, _> = ids.iter().copied().zip(self.git().contents(&ids)?).collect();
        let mut changed = BTreeMap::new();
        for FileChange { path, before, after, version } in code {
            let [before, after] = [before, after].map(|side| match side {
                Side::Blob(id) => parts(path, Some(id), blobs.get(id.as_str()).and_then(Option::as_deref)),
                Side::OnDisk => {
                    parts(path, Some(version), reads(path).then(|| self.on_disk(path)).flatten().as_deref())
                }
                _ => BTreeMap::new(),
            });
            let differing =
                before.keys().chain(after.keys()).filter(|part| before.get(*part) != after.get(*part));
            changed.extend(
                differing.map(|part| (part.clone(), after.get(part).map_or(ABSENT.into(), String::clone))),
            );
        }
        Ok(changed)
    }

    pub fn commits(&self) -> &[Commit] {
        self.commits.get_or_init(|| {
            self.git()
                .commits(&["--no-merges", &format!("{}..{}", self.content.base, self.head), "--"], true)
                .unwrap_or_default()
        })
    }

    /// Empty where there is no such file.
    fn held_by(&self, commit: &str, path: &str) -> Vec<u8> {
        let objects = self
            .git()
            .blobs_at(commit, &[path])
            .ok()
            .and_then(|mut blobs| self.git().contents(&[&blobs.pop()??]).ok());
        objects.and_then(|mut contents| contents.pop()?).unwrap_or_default()
    }

    pub fn before_and_after(&self, path: &str) -> [Vec<u8>; 2] {
        let now = match self.change.files.iter().find(|file| file.path == path).map(|file| &file.after) {
            Some(Side::OnDisk) => self.on_disk(path),
            Some(Side::Blob(id)) => {
                self.git().contents(&[id]).ok().and_then(|mut contents| contents.pop()?)
            }
            Some(_) => None,
            None => Some(self.held_by(&self.content.base, path)),
        };
        [self.held_by(&self.content.base, path), now.unwrap_or_default()]
    }

    /// The parts that are not as `seen` had them, once the moves of the base are taken out.
    pub fn differs_from(&self, seen: &Content, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let all: BTreeSet<_> =
            seen.files.keys().chain(self.content.files.keys()).filter(|part| wanted(part)).collect();
        let differing = all.into_iter().filter(|part| seen.files.get(*part) != self.content.files.get(*part));
        differing.filter(|part| !self.is_same_underneath(part, seen)).cloned().collect()
    }

    fn is_same_underneath(&self, part: &str, seen: &Content) -> bool {
        let (path, git) = (files::file_of(part), self.git());
        let touches = |commit: &&Commit| {
            !is_by_agent(commit) && commit.differences.iter().any(|difference| difference.path == path)
        };
        let by_people: Vec<_> =
            if self.forgives_people { self.commits().iter().filter(touches).collect() } else { Vec::new() };
        if seen.base == self.content.base && by_people.is_empty() {
            return false;
        }
        let digest = |text: &[u8]| {
            parts(path, git.blob_id(text).filter(|_| !text.is_empty()).as_deref(), Some(text))
                .remove(part)
                .unwrap_or_else(|| ABSENT.into())
        };
        let undo = |text: &[u8], from: &[u8], to: &[u8]| match (from == to, text == from) {
            (true, _) => Some(text.to_vec()),
            (_, true) => Some(to.to_vec()),
            _ => git.merged(text, from, to),
        };
        let ([new_base, now], old_base) = (self.before_and_after(path), self.held_by(&seen.base, path));
        let wanted = seen.files.get(part).cloned().unwrap_or_else(|| digest(&old_base));
        let mut commits = by_people.iter();
        let earlier = |text: &Vec<u8>| {
            commits.next().and_then(|commit| {
                undo(text, &self.held_by(&commit.id, path), &self.held_by(&format!("{}^", commit.id), path))
            })
        };
        std::iter::successors(Some(now), earlier)
            .any(|text| undo(&text, &new_base, &old_base).is_some_and(|text| digest(&text) == wanted))
    }

    /// Whether an agent had a hand in this file's uncommitted change.
    pub fn is_agents_edit(&self, path: &str) -> bool {
        self.authors.get(path).is_some_and(|authors| authors.iter().any(Author::is_agent))
    }

    /// Whether only people changed this file, by their commits or their edits.
    pub fn is_a_persons(&self, path: &str) -> bool {
        let touches = |commit: &&Commit| commit.differences.iter().any(|difference| difference.path == path);
        let commits: Vec<_> = self.commits().iter().filter(touches).collect();
        let edit_is_theirs = match self.authors.get(path).filter(|_| self.uncommitted.contains(path)) {
            Some(authors) => authors.iter().all(|author| *author == Author::Person),
            None => !commits.is_empty(),
        };
        edit_is_theirs && !commits.into_iter().any(is_by_agent)
    }

    /// The uncommitted notes, memory and further files in the ticket's folder that belong to it, each with its blob.
    /// A person's draft does not, unless a record names it.
    pub fn paperwork(&self, ticket: &Ticket, policy: &Policy) -> BTreeMap<String, String> {
        let is_recorded = |path: &String| {
            ticket.records.iter().any(|record| match &record.entry {
                Entry::Harvest { notes, .. } => notes.contains(path),
                Entry::Lesson { path: lesson, .. } => lesson == path,
                _ => false,
            })
        };
        let is_only_agents = |path: &String| {
            self.authors.get(path).is_some_and(|authors| authors.iter().all(Author::is_agent))
        };
        let belongs = |file: &&FileChange| {
            let path = &file.path;
            let is_paperwork = files::is_in_ticket(ticket.id(), path)
                || knowledge::is_memory(path)
                || knowledge::is_note(policy, path);
            is_paperwork
                && self.uncommitted.contains(path)
                && !ticket.owns(path)
                && (is_recorded(path) || is_only_agents(path))
        };
        self.change
            .files
            .iter()
            .filter(belongs)
            .map(|file| (file.path.clone(), file.version.clone()))
            .collect()
    }

    pub fn breaches(&self, ticket: &Ticket, policy: &Policy) -> Vec<Breach> {
        let (rights, freeze) = (Rights::by_stage(ticket, policy), ticket.freeze(policy));
        let mut found: Vec<Breach> = Vec::new();
        let mut add = |part: &str, what, cure: String| {
            let path = files::file_of(part);
            let may_be_a_persons = self.uncommitted.contains(path)
                && self.authors.get(path).is_some_and(|authors| !authors.iter().all(Author::is_agent));
            let cure = if may_be_a_persons { NOT_YOURS_TO_UNDO.into() } else { cure };
            found.push(Breach { path: path.into(), what, cure })
        };
        let undo = |until: &str| {
            format!(
                "Set it aside until {until}, with `git stash push -u -- FILE`, or undo it with `git restore` or `rm`."
            )
        };
        match rights.stage {
            Stage::Off | Stage::Barred { .. } | Stage::Task => {}
            Stage::Planning => {
                let paths = self.change.paths().into_iter().filter(|path| {
                    !rights.is_always_free(path)
                        && (files::is_code(policy, path) || crate::knowledge::is_note(policy, path))
                });
                paths.for_each(|path| {
                    add(
                        path,
                        "changed, and the plan is not approved",
                        undo(&format!("a person types \"{}\"", Gate::Plan.phrase())),
                    )
                });
            }
            _ => {
                for part in self.content.files.keys().filter(|part| !rights.is_always_free(part)) {
                    if rights.stage == Stage::Testing
                        && !freeze.was_ever
                        && rights.is_production(policy, part)
                    {
                        add(part, "is production code, and tests come first", undo("the tests are reviewed"));
                    } else if !rights.is_in_scope(policy, files::file_of(part)) {
                        add(
                            part,
                            "is in no task",
                            format!(
                                "Undo it, or ask the user to run `checkrein decide dismiss {} --reason \"…\"`.",
                                shell_quote(files::file_of(part))
                            ),
                        );
                    }
                }
            }
        }
        let frozen = [(freeze.tests, false), (freeze.first_green, true)]
            .into_iter()
            .filter(|_| matches!(rights.stage, Stage::Building | Stage::Revising) && ticket.needs_tests());
        for (seen, of_snapshots) in frozen.filter_map(|(seen, of_snapshots)| Some((seen?, of_snapshots))) {
            // In `revise` tests may be added, and the code's reviewers see them.
            let is_addition = |part: &str| {
                rights.stage == Stage::Revising
                    && !seen.files.contains_key(part)
                    && self.held_by(&self.content.base, files::file_of(part)).is_empty()
            };
            let drifted = self.differs_from(seen, |part| {
                files::is_test(policy, part) && files::is_snapshot(part) == of_snapshots
            });
            drifted.iter().filter(|part| !is_addition(part)).for_each(|part| {
                add(part, "has tests that changed after they were frozen", format!("Undo that with `git restore`, if the tests were committed as they were frozen. {UNFREEZE}"))
            });
        }
        found.dedup_by(|a, b| a.path == b.path && a.what == b.what);
        found
    }

    pub fn tests_hash(&self, policy: &Policy) -> String {
        self.content.hash_of(|part| files::is_test(policy, part) && !files::is_snapshot(part))
    }

    /// Leaves these uncommitted files out of the work: while they hold this blob, or with none, while git does not track them.
    pub fn pass_over(ticket: &Ticket, paths: impl IntoIterator<Item = (String, Blob)>) -> Result<()> {
        state::update(&ticket.state_dir(), BYSTANDERS, |known: &mut Bystanders| {
            known.extend(paths);
            Ok(())
        })
    }

    /// What the user had dirty as the ticket began is not the ticket's.
    pub fn pass_over_dirty(ticket: &Ticket) -> Result<()> {
        let git = Git::at(&ticket.tree.root);
        let dirty: Vec<_> =
            git.status()?.dirty.into_keys().filter(|path| !files::is_in_ticket(ticket.id(), path)).collect();
        let blobs = git.hash_files(&dirty.iter().map(String::as_str).collect::<Vec<_>>())?;
        Self::pass_over(
            ticket,
            dirty.into_iter().zip(blobs.into_iter().map(|blob| blob.or(Some(ABSENT.into())))),
        )
    }
}

/// The base branch, on the remote and here.
fn base_branches(git: &Git, ticket: &Ticket, policy: &Policy) -> Vec<String> {
    let Some(default) = git.default_branch(policy.base.as_deref()) else { return Vec::new() };
    let local = Some(git.short_name(&default))
        .filter(|name| *name != ticket.origin.branch)
        .map(|name| format!("refs/heads/{name}"));
    local.map(|local| vec![default, local]).unwrap_or_default()
}

impl Ticket {
    /// Whether the base branch holds this ticket's leave to merge. That survives a squash.
    pub fn is_merged(&self, policy: &Policy) -> bool {
        let holds = |base: &String| {
            Self::at(&self.tree, policy, self.id(), base)
                .ok()
                .flatten()
                .is_some_and(|there| there.approval(Gate::Pr).is_some() || there.pull_request().is_some())
        };
        (self.approval(Gate::Pr).is_some() || self.pull_request().is_some())
            && base_branches(&Git::at(&self.tree.root), self, policy).iter().any(holds)
    }
}
