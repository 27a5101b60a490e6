//! What no agent may do, whatever the policy says.

use std::path::{Path, PathBuf};

use checkrein_shell::fs::{Resolver, resolve};
use checkrein_shell::text::{base_name, listed};
use checkrein_shell::{Evasion, Reach, value};

use crate::client::HOOK_PROGRAM;
use crate::guard::GuardContext;
use crate::guard::location::Location;
use crate::guard::ruling::Ruling;
use crate::ids::RepoPath;
use crate::paths::{HOOK_FILES, RECORDS, TICKETS, built_in_protection};
use crate::policy;
use crate::work_tree::WorkTree;

/// The parts of a git directory that git alone writes. Its lock and message files are not among
/// them.
const GIT_INTERNALS: &str = "hooks config config.worktree checkrein head index refs packed-refs \
                             logs objects info modules worktrees commondir gitdir reftable shallow";

const GIT_FILES: &str = "git's hooks, settings and own files";

/// The files that no agent may write: the policy, the hooks, git's own files, the records and
/// checkrein itself.
pub struct Protected<'a> {
    context: &'a GuardContext<'a>,
    /// Files and folders by their resolved paths.
    places: Vec<(PathBuf, &'static str)>,
}

impl<'a> Protected<'a> {
    pub fn new(context: &'a GuardContext<'a>, resolver: &Resolver) -> Self {
        let GuardContext {
            disk,
            machine,
            tree,
            ..
        } = context;
        let in_home = |name: &str| Some(machine.home.as_ref()?.join(name));
        let git_files = [
            ".gitconfig",
            ".config/git/config",
            ".config/husky",
            ".huskyrc",
        ]
        .into_iter()
        .filter_map(in_home);
        let git_files = git_files.chain([
            PathBuf::from("/etc/gitconfig"),
            tree.common_dir.join("hooks"),
        ]);
        let hooks_dir = tree
            .configured_hooks_dir(*disk)
            .filter(|folder| !tree.root.starts_with(folder));
        let binaries = machine.binaries.iter().flat_map(|folder| {
            ["checkrein", HOOK_PROGRAM, "allowlist"].map(|name| {
                folder
                    .join(name)
                    .with_extension(std::env::consts::EXE_EXTENSION)
            })
        });
        let places = (machine
            .hook_settings
            .iter()
            .cloned()
            .map(|path| (path, HOOK_FILES)))
        .chain(git_files.chain(hooks_dir).map(|path| (path, GIT_FILES)))
        .chain(binaries.map(|path| (path, "checkrein itself")))
        .chain(
            machine
                .transcript
                .iter()
                .map(|path| (path.clone(), "the transcript")),
        )
        .chain([(tree.root.join(policy::PATH), "the policy")]);
        let both_spellings =
            places.flat_map(|(path, what)| [(resolver.resolve(&path), what), (path, what)]);
        let mut places: Vec<_> = both_spellings.collect();
        places.dedup();
        Self { context, places }
    }

    /// What to call `location` in a refusal, if it is protected. With [`Reach::Whole`], a folder
    /// that holds something protected counts too.
    pub fn what(&self, location: &Location, reach: Reach) -> Option<&'static str> {
        let whole = reach == Reach::Whole;
        let path = &location.absolute;
        let ignores_case = self.context.disk.platform().ignores_case();
        let reaches = |place: &PathBuf| {
            is_within(path, place)
                || (ignores_case && lower(path).starts_with(lower(place)))
                || (whole && is_within(place, path) && self.context.disk.kind(place).is_some())
        };
        let by_place = || {
            self.places
                .iter()
                .find(|(place, _)| reaches(place))
                .map(|(_, what)| *what)
        };
        let by_name = match &location.relative {
            Some(relative)
                if relative.eq_ignore_ascii_case(".git")
                    || Path::new(relative).starts_with(".jj") =>
            {
                Some(GIT_FILES)
            }
            Some(relative)
                if base_name(relative) == HOOK_PROGRAM
                    && ["node_modules/", "venv/"]
                        .iter()
                        .any(|folder| relative.contains(folder)) =>
            {
                Some("checkrein itself")
            }
            Some(relative) => built_in_protection(self.context.policy, relative)
                .or_else(|| self.in_records(location, relative)),
            None if self.is_users_hook_file(path, reach) => Some(HOOK_FILES),
            None if self.guards_another_project(path) => {
                Some("another repository's policy or hooks")
            }
            // A program of our name anywhere on PATH could take our place.
            None if !location.is_folder
                && listed(
                    "checkrein checkrein-hook",
                    base_name(&path.to_string_lossy()),
                )
                && !whole =>
            {
                path.parent()
                    .is_some_and(|folder| folder.ends_with("bin"))
                    .then_some("checkrein itself")
            }
            None => None,
        };
        by_name
            .or_else(|| self.in_git_dir(path))
            .or_else(|| self.is_transcript(path).then_some("the transcript"))
            .or_else(by_place)
    }

    /// Protects the whole `record` folder of a ticket that keeps its records in one. A folder of
    /// that name with no `ticket.json` is free.
    fn in_records(&self, location: &Location, relative: &str) -> Option<&'static str> {
        let depth = Path::new(relative).components().count().checked_sub(3)?;
        let folder = location.absolute.ancestors().nth(depth)?;
        let is_tickets = relative.to_lowercase().starts_with(&format!("{TICKETS}/"))
            && folder
                .file_name()
                .is_some_and(|name| name.eq_ignore_ascii_case("record"))
            && self
                .context
                .disk
                .kind(&folder.join("ticket.json"))
                .is_some();
        is_tickets.then_some(RECORDS)
    }

    /// Whether `path` is another repository's policy or hooks. Only a repository in which checkrein
    /// has been set up counts, so an agent may still write its own fixtures.
    fn guards_another_project(&self, path: &Path) -> bool {
        let disk = self.context.disk;
        let Some(tree) = path
            .ancestors()
            .skip(1)
            .find_map(|folder| WorkTree::at(disk, folder))
        else {
            return false;
        };
        let is_guard = |inside: RepoPath| {
            built_in_protection(self.context.policy, &inside).is_some()
                || [".git/hooks", ".git/config", ".git/checkrein"]
                    .iter()
                    .any(|part| Path::new(inside.as_str()).starts_with(part))
        };
        tree.relative(path).is_some_and(is_guard) && disk.is_folder(&tree.shared_state_dir())
    }

    fn is_users_hook_file(&self, path: &Path, reach: Reach) -> bool {
        let Some(home) = self
            .context
            .machine
            .home
            .as_deref()
            .map(|home| resolve(self.context.disk, home))
        else {
            return false;
        };
        let mut files = self
            .context
            .policy
            .clients
            .iter()
            .flat_map(|client| client.user_files)
            .map(|name| home.join(name));
        files.any(|file| {
            path.starts_with(&file)
                || (reach == Reach::Whole
                    && file.starts_with(path)
                    && self.context.disk.kind(&file).is_some())
        })
    }

    fn in_git_dir(&self, path: &Path) -> Option<&'static str> {
        let inside =
            checkrein_shell::fs::below(&lower(&self.context.tree.common_dir), &lower(path))?;
        let first = inside.split('/').next().unwrap_or_default();
        let is_routine = inside.ends_with(".lock") || inside == "info/exclude";
        match first {
            "checkrein" => Some("checkrein's own records"),
            _ if is_routine => None,
            _ => (first.is_empty() || !value::is_literal(first) || listed(GIT_INTERNALS, first))
                .then_some(GIT_FILES),
        }
    }

    /// Whether `path` is a transcript. Those of other conversations and of subagents lie beside
    /// this one's. So does the client's memory, which agents may write, so only `.jsonl` files
    /// count.
    fn is_transcript(&self, path: &Path) -> bool {
        let folder = self
            .context
            .machine
            .transcript
            .as_deref()
            .and_then(Path::parent);
        path.extension()
            .is_some_and(|extension| extension == "jsonl")
            && folder.is_some_and(|folder| {
                !self.context.tree.root.starts_with(folder)
                    && path.starts_with(resolve(self.context.disk, folder))
            })
    }
}

pub(super) fn evasion(evasion: &Evasion, conversation: &str) -> Option<Ruling> {
    let (action, rule, advice) = match evasion {
        Evasion::SkipsGitHooks(how) => (
            format!("skip git's hooks ({how})"),
            "no agent skips git hooks",
            "Run the command without that, and fix what the hooks report. If a hook is wrong, \
             tell the user.",
        ),
        Evasion::ConfiguresGit(key) => (
            format!("change the git setting {key}"),
            "no agent changes which hooks or programs git runs",
            "Ask the user to change that setting.",
        ),
        Evasion::ClearsEnvironment => return Some(hides_marks("the whole environment")),
        Evasion::StartsUnguardedClient(how) => (
            format!("start a client with hooks off (`{how}`)"),
            "no agent starts an unguarded client",
            "Use a subagent, or start the client without that option.",
        ),
        Evasion::ResumesConversation(Some(other)) if other != conversation => return None,
        Evasion::ResumesConversation(_) => (
            "resume this conversation from inside it".into(),
            "no agent prompts itself",
            "Start a new conversation, or use a subagent.",
        ),
    };
    Some(Ruling::built_in(action, rule, advice))
}

pub(super) fn hides_marks(what: &str) -> Ruling {
    Ruling::built_in(
        format!("clear or change {what}"),
        "no agent hides the variables that mark it as one",
        "Run the command with those variables as they are.",
    )
}

pub(super) fn sends_phrase() -> Ruling {
    Ruling::built_in(
        "send or schedule an approval phrase".into(),
        "only a person opens a gate",
        "Tell the user what waits for them, and end your turn.",
    )
}

fn lower(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

/// Whether `path` is in `folder`. Comparing the bytes first is a quick way to rule most paths out.
/// It is safe because `Protected` also lists each place as resolved.
fn is_within(path: &Path, folder: &Path) -> bool {
    let [whole, start] = [path, folder].map(|path| path.as_os_str().as_encoded_bytes());
    (cfg!(windows) || whole.starts_with(start)) && path.starts_with(folder)
}
