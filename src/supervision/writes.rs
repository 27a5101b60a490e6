//! Handles a call that may write: works out where, takes a snapshot before and after it, and asks
//! first if its text shows that it would discard work.
//!
//! A call that writes only the files that it names is the common case, and needs no git. Any other
//! call needs a snapshot of the whole work tree.

use std::path::{Path, PathBuf};

use checkrein_core::event::{Action, Reply, ToolCall};
use checkrein_core::guard::protect;
use checkrein_core::guard::protect::Kept;
use checkrein_core::guard::ruling::Judgement;
use checkrein_core::ids::RepoPath;
use checkrein_core::log::LogOutcome;
use checkrein_core::loss::MAX_COPY_BYTES;
use checkrein_core::secrets::SecretFiles;
use checkrein_core::snapshot::changes::Change;
use checkrein_core::text::some_of;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{paths, policy};
use checkrein_shell::fs::Resolver;
use checkrein_shell::text::listed;
use checkrein_shell::{Discard, Effect, Reach, value};

use crate::git::changes::GitStatus;
use crate::loss::look::{self, EndedCall, Occasion, Scope};
use crate::loss::notices::{self, Notice};
use crate::loss::{self, Assessor, copies};
use crate::secrets;
use crate::session::calls::Extent;
use crate::session::log;
use crate::snapshot::{self, content};
use crate::supervision::context::Context;
use crate::sys::disk::{self, Disk};
use crate::sys::error::Result;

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
fn cause(context: &Context, call: &ToolCall, effects: &[Effect]) -> String {
    let mut programs = Vec::new();
    for effect in effects {
        if let Effect::Run(run) = effect
            && (!run.inspects || listed("git find", run.name()))
            && !programs.contains(&format!("`{}`", run.title()))
        {
            programs.push(format!("`{}`", run.title()));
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
            !entry.is_dir() && !entry.is_symlink() && !crate::sys::os::has_other_names(&entry)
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
        let restores = |effect: &Effect| matches!(effect, Effect::Run(run) if (run.name(), run.subcommand()) == ("checkrein", Some("restore")));
        let is_opaque = call.actions.contains(&Action::Opaque) || effects.iter().any(restores);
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
            .take(MAX_NAMED_FILES);
        let mut trees = vec![context.tree.clone()];
        for tree in others
            .filter_map(|folder| context.tree_of(folder))
            .chain(named_by_arguments(context, effects))
        {
            if !trees.contains(&tree) {
                trees.push(tree);
            }
        }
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
        let belongs = |file: &&PathBuf| {
            let is_file = file
                .symlink_metadata()
                .map_or(true, |entry| entry.is_file() || entry.is_symlink());
            let holder = file.parent().and_then(|folder| {
                if folder == context.tree.root {
                    Some(context.tree.clone())
                } else {
                    context.tree_of(folder)
                }
            });
            let is_here = match holder {
                Some(holder) => holder == *tree,
                None => *tree == context.tree && !loss::temp().holds(file),
            };
            is_file && is_here && !file.starts_with(&tree.common_dir)
        };
        self.files
            .iter()
            .filter(belongs)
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
        let mut changes = Vec::new();
        for tree in self.trees.iter().filter(|tree| tree.git_dir.is_dir()) {
            let named = self.paths_in(context, tree);
            if scope == Scope::KnownFiles || !named.is_empty() {
                let seen = look::look(
                    tree,
                    &context.policy,
                    scope,
                    &named,
                    &Occasion::AfterCall(call),
                )?;
                changes.extend(
                    seen.changes
                        .into_iter()
                        .map(|change| (tree.clone(), change)),
                );
            }
        }
        Ok(changes)
    }
}

/// The work trees that a program's name or arguments lead into, as in `make -C ../other`.
fn named_by_arguments(context: &Context, effects: &[Effect]) -> Vec<WorkTree> {
    const MAX_ARGUMENTS: usize = 50;
    if !context.tree.common_dir.join("worktrees").exists() {
        return Vec::new();
    }
    let runs = effects.iter().filter_map(|effect| match effect {
        Effect::Run(run) if !run.harmless => Some(run),
        _ => None,
    });
    let paths = runs.flat_map(|run| {
        let words = [&run.program].into_iter().chain(&run.arguments);
        words.map(|word| run.cwd.join(word.rsplit('=').next().unwrap_or(word)))
    });
    paths
        .take(MAX_ARGUMENTS)
        .filter_map(|path| context.tree_of(&path))
        .collect()
}

/// What a call's text says that it does to uncommitted work.
#[derive(Default)]
pub struct ExpectedLoss {
    /// The number of the copy that was kept of what it discards.
    pub copy: Option<u64>,
    pub is_asked_without_copy: bool,
    pub unstashed: Vec<PathBuf>,
}

/// Finds out what the call would lose, and adds the rulings on that. A copy is kept if the call may
/// go on to run.
pub fn ask_before_loss(
    context: &Context,
    call: &ToolCall,
    judgement: &mut Judgement,
    status: Option<GitStatus>,
) -> Result<ExpectedLoss> {
    let Context {
        policy,
        tree,
        event,
        ..
    } = context;
    // An edit normally needs no question, because a snapshot keeps what it replaces. A file that is
    // too large for a snapshot counts as discarded.
    for effect in &judgement.effects {
        if let Effect::Write(file, Reach::Content) | Effect::Discards(Discard::Overwrite(file)) =
            effect
            && file
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() > MAX_COPY_BYTES)
        {
            judgement.discards.push(Discard::Overwrite(file.clone()));
        }
    }
    if judgement.discards.is_empty() {
        return Ok(ExpectedLoss::default());
    }
    let at_risk = Assessor::new(tree, policy.base.as_deref(), &event.conversation)
        .knowing(status)
        .assess(&judgement.discards)?;
    let rulings =
        |kept: &Kept| protect::of_work_at_risk(policy, &at_risk, kept, &tree.root, &event.cwd);
    let is_refused = !context.client.facts().can_ask
        && rulings(&Kept::Yes)
            .iter()
            .any(|ruling| ruling.is_enforced(policy));
    let has_content =
        !at_risk.files.is_empty() || at_risk.refs.iter().any(|lost| !lost.commits.is_empty());
    let mut number = None;
    let kept = if !at_risk.fits_a_copy() {
        Kept::TooLarge
    } else if !context.has_git {
        Kept::Failed("this project has no git directory to keep it in".into())
    } else if is_refused || !has_content {
        Kept::Yes
    } else {
        // A failed copy is no error, since an agent must still be able to free space on a full
        // disk.
        match copies::keep_at_risk(
            tree,
            &cause(context, call, &judgement.effects),
            &call.attempt,
            &at_risk,
        ) {
            Ok(copy) => {
                go_on_masking(context, &copy)?;
                number = Some(copy.id);
                Kept::Yes
            }
            Err(error) => Kept::Failed(error.message),
        }
    };
    let rulings = rulings(&kept);
    let is_asked = rulings.iter().any(|ruling| ruling.is_enforced(policy));
    judgement.rulings.extend(rulings);
    Ok(ExpectedLoss {
        is_asked_without_copy: is_asked && number.is_none(),
        copy: number,
        unstashed: at_risk.unstashed,
    })
}

/// Adds the copies of secret files to the list of secrets, so that their values stay masked after
/// the files have gone.
fn go_on_masking(context: &Context, copy: &copies::KeptCopy) -> Result<()> {
    let home = disk::home();
    let mut kept = SecretFiles::new();
    for file in &copy.files {
        if let checkrein_core::snapshot::Version::File { id, .. } = &file.version
            && context
                .policy
                .is_secret_file(&context.tree.root, home.as_deref(), &file.path)
        {
            kept.insert(content::file(&context.tree, id), None);
        }
    }
    secrets::survey::add(&context.tree, kept)
}

/// Tells both the model and the person of work that a call removed unasked.
pub fn tell_of_losses(context: &Context, reply: &mut Reply) -> Result<()> {
    let is_subagent = !context.event.caller_id.is_empty();
    for mut notice in notices::take(&context.tree, &context.author())? {
        if !is_subagent || !notice.is_passed_up {
            tell_of_loss(&notice, reply);
        }
        if !notice.is_passed_up && !notice.kept.is_empty() {
            let what = format!("removed {}", some_of(&notice.kept, 8));
            log::note(
                &context.tree,
                LogOutcome::Kept,
                context.event.caller.name(),
                &what,
                "undo",
            );
        }
        if is_subagent {
            notice.is_passed_up = true;
            notices::leave(&context.tree, &context.author(), &notice)?;
        }
    }
    Ok(())
}

fn tell_of_loss(notice: &Notice, reply: &mut Reply) {
    let files = some_of(&[notice.kept.as_slice(), &notice.unkept].concat(), 8);
    let mut way_back = String::new();
    let mut advice = "Tell the user";
    if let Some(id) = notice.copy
        && !notice.kept.is_empty()
    {
        way_back = format!(" `checkrein undo {id}` brings it back.");
        advice = "Only the user can run that, so tell them";
    }
    if !notice.unkept.is_empty() {
        way_back = format!(
            " There is no copy of {}, which was too large.{way_back}",
            some_of(&notice.unkept, 8)
        );
    }
    let cause = &notice.cause;
    if notice.is_unsure {
        reply.for_user.push(format!(
            "checkrein: uncommitted work in {files} went while {cause} may have been \
             running.{way_back}"
        ));
        return;
    }
    reply.for_user.push(format!(
        "checkrein: {cause} removed uncommitted work that was not its own: {files}.{way_back}"
    ));
    let whose = if notice.is_passed_up {
        "a subagent's"
    } else {
        "your"
    };
    reply.for_model.push(format!(
        "checkrein: {whose} call removed uncommitted work that this conversation did not make: \
         {files}.{way_back} {advice}, and do not rewrite the work from memory."
    ));
}
