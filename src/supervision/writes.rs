//! Works out where a call may write, and takes a snapshot before and after it.
//!
//! A call that writes only the files that it names is the common case, and needs no git. Any other
//! call needs a snapshot of the whole work tree.

use std::path::{Path, PathBuf};

use checkrein_core::event::{Action, ToolCall};
use checkrein_core::ids::RepoPath;
use checkrein_core::snapshot::changes::Change;
use checkrein_core::text::some_of;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{paths, policy};
use checkrein_shell::fs::Resolver;
use checkrein_shell::text::listed;
use checkrein_shell::{Discard, Effect, Reach, value};

use crate::git::status::GitStatus;
use crate::loss::look::{self, EndedCall, Occasion, Scope};
use crate::session::calls::Extent;
use crate::supervision::context::Context;
use crate::supervision::runs;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::os;
use crate::{loss, snapshot};

/// A call that names more files than this is treated like one that may write anywhere.
const MAX_NAMED_FILES: usize = 50;

/// Where a call may write.
pub struct Writes {
    pub extent: Extent,
    /// The files that it names, with their folders resolved.
    pub files: Vec<PathBuf>,
    /// The work trees that it may write in.
    pub trees: Vec<WorkTree>,
    /// What a copy would name as its cause, such as "an agent's `git reset`".
    pub cause: String,
}

/// The files that a call names and writes, with their folders resolved.
pub fn written_files(effects: &[Effect]) -> Vec<PathBuf> {
    let resolver = Resolver::new(&Disk);
    let named = |effect: &Effect| match effect {
        Effect::Write(path, _) if !value::is_literal(&path.to_string_lossy()) => None,
        Effect::Write(path, Reach::Content) => path.file_name().map(|_| resolver.resolve(path)),
        Effect::Write(path, Reach::Whole) => {
            Some(resolver.resolve(path.parent()?).join(path.file_name()?))
        }
        _ => None,
    };
    effects.iter().filter_map(named).collect()
}

/// Describes a call for a copy's label, such as "an agent's `git reset`". It includes no argument
/// of the command, since one may be secret.
pub fn cause(context: &Context, call: &ToolCall, effects: &[Effect]) -> String {
    let mut programs = Vec::new();
    for run in runs(effects).filter(|run| !run.inspects || listed("git find", run.name())) {
        let program = format!("`{}`", run.title());
        if !programs.contains(&program) {
            programs.push(program);
        }
    }
    if programs.is_empty() {
        programs.push(format!("`{}`", call.tool));
    }
    let who = match context.event.caller.name() {
        policy::MAIN => "an agent",
        name => name,
    };
    format!("{who}'s {}", some_of(&programs, 3))
}

/// Whether an effect can change nothing but one plain file that it names. A link could lead a later
/// write elsewhere.
fn affects_only_named_file(context: &Context, effect: &Effect) -> bool {
    let is_plain_file = |path: &Path| {
        path.symlink_metadata().map_or(true, |entry| {
            !entry.is_dir() && !entry.is_symlink() && !os::has_other_names(&entry)
        })
    };
    let is_protected = |path: &Path| {
        context
            .tree_of(path)
            .and_then(|tree| tree.relative(path))
            .is_some_and(|path| paths::is_protected(&context.policy, &path))
    };
    match effect {
        Effect::Run(run) => {
            run.inspects || (run.harmless && !listed("git checkrein ln link", run.name()))
        }
        Effect::Write(_, Reach::NewFolder) => true,
        Effect::Write(path, _) => {
            value::is_literal(&path.to_string_lossy()) && is_plain_file(path) && !is_protected(path)
        }
        Effect::Read(path, Reach::Whole) => is_plain_file(path),
        Effect::Detaches | Effect::Discards(Discard::Git(..)) => false,
        other => !other.may_write(),
    }
}

impl Writes {
    /// `None` for a call that only reads.
    pub fn of(context: &Context, call: &ToolCall, effects: &[Effect]) -> Option<Self> {
        // `checkrein restore` needs an open call to know that an agent runs it, so it counts as a
        // call that may write anywhere.
        let is_opaque = call.actions.contains(&Action::Opaque)
            || runs(effects)
                .any(|run| run.name() == "checkrein" && run.subcommand() == Some("restore"));
        if !is_opaque && !effects.iter().any(Effect::may_write) {
            return None;
        }
        let mut files = written_files(effects);
        let is_known_command = !is_opaque
            && !call.may_write_other_file
            && !call.in_background
            && call.reports_end
            && effects
                .iter()
                .all(|effect| affects_only_named_file(context, effect));
        let is_few = files.len() <= MAX_NAMED_FILES;
        let extent = if call.touches_only_named_files() || (is_known_command && is_few) {
            Extent::NamedFiles
        } else {
            Extent::Anywhere
        };
        if extent == Extent::Anywhere && !is_few {
            files.clear();
        }
        let trees = trees_written(context, effects, &files, extent);
        Some(Self {
            extent,
            files,
            trees,
            cause: cause(context, call, effects),
        })
    }

    /// The named files that belong in this work tree's snapshot. Those outside the project go in
    /// the first one's.
    fn paths_in(&self, context: &Context, tree: &WorkTree) -> Vec<RepoPath> {
        self.files
            .iter()
            .filter(|file| belongs_in(context, tree, file))
            .map(|file| snapshot::path_of(tree, file))
            .collect()
    }

    /// Takes a snapshot of what the call may change. Returns git's status of the first work tree,
    /// if the snapshot needed it.
    pub fn look_before(&self, context: &Context) -> Result<Option<GitStatus>> {
        let scope = if self.extent == Extent::Anywhere {
            Scope::WholeTree
        } else {
            Scope::NamedFiles
        };
        let occasion = Occasion::BeforeCall {
            by: &context.author(),
            cause: &self.cause,
        };
        let mut first_status = None;
        for tree in &self.trees {
            let named = self.paths_in(context, tree);
            if scope == Scope::WholeTree || !named.is_empty() {
                context.enter(tree)?;
                context.conversation.unsettle(tree)?;
                let seen = look::look(tree, &context.policy, scope, &named, &occasion)?;
                if *tree == context.tree {
                    first_status = seen.status;
                }
            }
        }
        Ok(first_status)
    }

    /// Finds what the call did to the named files, and to those that held uncommitted work.
    pub fn look_after(
        &self,
        context: &Context,
        call: &EndedCall,
    ) -> Result<Vec<(WorkTree, Change)>> {
        let scope = if self.extent == Extent::Anywhere {
            Scope::KnownFiles
        } else {
            Scope::NamedFiles
        };
        let occasion = Occasion::AfterCall(call);
        let mut changes = Vec::new();
        for tree in self.trees.iter().filter(|tree| tree.git_dir.is_dir()) {
            let named = self.paths_in(context, tree);
            if scope == Scope::KnownFiles || !named.is_empty() {
                let seen = look::look(tree, &context.policy, scope, &named, &occasion)?;
                for change in seen.changes {
                    changes.push((tree.clone(), change));
                }
            }
        }
        Ok(changes)
    }
}

fn belongs_in(context: &Context, tree: &WorkTree, file: &Path) -> bool {
    let is_file_or_absent = file
        .symlink_metadata()
        .map_or(true, |entry| entry.is_file() || entry.is_symlink());
    let holder = match file.parent() {
        // This common case needs no look at the disk.
        Some(folder) if folder == context.tree.root => Some(context.tree.clone()),
        Some(folder) => context.tree_of(folder),
        None => None,
    };
    let is_here = match holder {
        Some(holder) => holder == *tree,
        None => *tree == context.tree && !loss::temp().holds(file),
    };
    is_file_or_absent && is_here && !file.starts_with(&tree.common_dir)
}

/// The work trees that a call may write in. The conversation's own comes first.
fn trees_written(
    context: &Context,
    effects: &[Effect],
    files: &[PathBuf],
    extent: Extent,
) -> Vec<WorkTree> {
    let mut folders: Vec<_> = files.iter().filter_map(|file| file.parent()).collect();
    if extent == Extent::Anywhere {
        folders.push(&context.event.cwd);
        folders.extend(effects.iter().filter_map(|effect| match effect {
            Effect::Run(invocation) => Some(invocation.cwd.as_path()),
            Effect::Write(path, _) => path.parent(),
            _ => None,
        }));
    }
    folders.dedup();
    let others = folders
        .into_iter()
        .filter(|folder| *folder != context.tree.root)
        .take(MAX_NAMED_FILES)
        .filter_map(|folder| context.tree_of(folder));
    let mut trees = vec![context.tree.clone()];
    for tree in others.chain(named_by_arguments(context, effects)) {
        if !trees.contains(&tree) {
            trees.push(tree);
        }
    }
    trees
}

/// The work trees that a program's name or arguments lead into, as in `make -C ../other`.
fn named_by_arguments(context: &Context, effects: &[Effect]) -> Vec<WorkTree> {
    const MAX_ARGUMENTS: usize = 50;
    if !context.tree.common_dir.join("worktrees").exists() {
        return Vec::new();
    }
    let paths = runs(effects).filter(|run| !run.harmless).flat_map(|run| {
        let words = [&run.program].into_iter().chain(&run.arguments);
        words.map(|word| run.cwd.join(word.rsplit('=').next().unwrap_or(word)))
    });
    paths
        .take(MAX_ARGUMENTS)
        .filter_map(|path| context.tree_of(&path))
        .collect()
}
