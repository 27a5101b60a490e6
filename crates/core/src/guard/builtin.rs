//! What no agent may do, whatever the policy says.

use std::env::consts::EXE_EXTENSION;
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

// Refusals call the protected files by these names.
const GIT_FILES: &str = "git's hooks, settings and own files";
const CHECKREIN_ITSELF: &str = "checkrein itself";
const TRANSCRIPT: &str = "the transcript";

/// The files that no agent may write: the policy, the hooks, git's own files, the records and
/// checkrein itself.
pub struct Protected<'a> {
    context: &'a GuardContext<'a>,
    /// Files and folders, both as spelt and as resolved, each with what a refusal calls it.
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
        let mut places = Vec::new();
        let mut add = |path: PathBuf, what: &'static str| {
            places.extend([(resolver.resolve(&path), what), (path, what)]);
        };
        for path in &machine.hook_settings {
            add(path.clone(), HOOK_FILES);
        }
        if let Some(home) = &machine.home {
            for name in [
                ".gitconfig",
                ".config/git/config",
                ".config/husky",
                ".huskyrc",
            ] {
                add(home.join(name), GIT_FILES);
            }
        }
        add("/etc/gitconfig".into(), GIT_FILES);
        add(tree.common_dir.join("hooks"), GIT_FILES);
        // A folder of hooks that holds the whole project cannot be protected as a whole.
        if let Some(folder) = tree.configured_hooks_dir(*disk)
            && !tree.root.starts_with(&folder)
        {
            add(folder, GIT_FILES);
        }
        if let Some(folder) = &machine.binaries {
            for name in ["checkrein", HOOK_PROGRAM, "allowlist"] {
                add(
                    folder.join(name).with_extension(EXE_EXTENSION),
                    CHECKREIN_ITSELF,
                );
            }
        }
        if let Some(transcript) = &machine.transcript {
            add(transcript.clone(), TRANSCRIPT);
        }
        add(tree.root.join(policy::PATH), "the policy");
        places.dedup();
        Self { context, places }
    }

    /// What to call `location` in a refusal, if it is protected. With [`Reach::Whole`], a folder
    /// that holds something protected counts too.
    pub fn what(&self, location: &Location, reach: Reach) -> Option<&'static str> {
        let path = &location.absolute;
        let by_name = match &location.relative {
            Some(relative) => self.in_project(location, relative),
            None => self.outside_project(location, reach),
        };
        by_name
            .or_else(|| self.in_git_dir(path))
            .or_else(|| self.is_transcript(path).then_some(TRANSCRIPT))
            .or_else(|| self.in_places(path, reach))
    }

    fn in_project(&self, location: &Location, relative: &str) -> Option<&'static str> {
        if relative.eq_ignore_ascii_case(".git") || Path::new(relative).starts_with(".jj") {
            return Some(GIT_FILES);
        }
        if base_name(relative) == HOOK_PROGRAM
            && (relative.contains("node_modules/") || relative.contains("venv/"))
        {
            return Some(CHECKREIN_ITSELF);
        }
        built_in_protection(self.context.policy, relative)
            .or_else(|| self.in_records(location, relative))
    }

    fn outside_project(&self, location: &Location, reach: Reach) -> Option<&'static str> {
        let path = &location.absolute;
        if self.is_users_hook_file(path, reach) {
            return Some(HOOK_FILES);
        }
        if self.guards_another_project(path) {
            return Some("another repository's policy or hooks");
        }
        // A program of our name in any folder called `bin` could take our place on PATH.
        let could_replace_us = !location.is_folder
            && reach != Reach::Whole
            && listed(
                "checkrein checkrein-hook",
                base_name(&path.to_string_lossy()),
            )
            && path.parent().is_some_and(|folder| folder.ends_with("bin"));
        could_replace_us.then_some(CHECKREIN_ITSELF)
    }

    fn in_places(&self, path: &Path, reach: Reach) -> Option<&'static str> {
        let disk = self.context.disk;
        let ignores_case = disk.platform().ignores_case();
        let reaches = |place: &Path| {
            is_within(path, place)
                || (ignores_case && lower(path).starts_with(lower(place)))
                || (reach == Reach::Whole && is_within(place, path) && disk.kind(place).is_some())
        };
        let (_, what) = self.places.iter().find(|(place, _)| reaches(place))?;
        Some(what)
    }

    /// Protects the whole `record` folder of a ticket that keeps its records in one. A folder of
    /// that name with no `ticket.json` is free.
    fn in_records(&self, location: &Location, relative: &str) -> Option<&'static str> {
        let depth = Path::new(relative).components().count().checked_sub(3)?;
        let folder = location.absolute.ancestors().nth(depth)?;
        let holds_records = relative.to_lowercase().starts_with(&format!("{TICKETS}/"))
            && folder
                .file_name()
                .is_some_and(|name| name.eq_ignore_ascii_case("record"))
            && self
                .context
                .disk
                .kind(&folder.join("ticket.json"))
                .is_some();
        holds_records.then_some(RECORDS)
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
        let GuardContext {
            policy,
            disk,
            machine,
            ..
        } = self.context;
        let Some(home) = &machine.home else {
            return false;
        };
        let home = resolve(*disk, home);
        let names = policy.clients.iter().flat_map(|client| client.user_files);
        names.map(|name| home.join(name)).any(|file| {
            path.starts_with(&file)
                || (reach == Reach::Whole && file.starts_with(path) && disk.kind(&file).is_some())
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
        let GuardContext {
            disk,
            machine,
            tree,
            ..
        } = self.context;
        let Some(folder) = machine.transcript.as_deref().and_then(Path::parent) else {
            return false;
        };
        path.extension()
            .is_some_and(|extension| extension == "jsonl")
            && !tree.root.starts_with(folder)
            && path.starts_with(resolve(*disk, folder))
    }
}

/// Refuses a way around the hooks. Resuming another conversation is not one.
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

/// Refuses a change to the variables by which we tell an agent's command from a person's.
pub(super) fn hides_marks(what: &str) -> Ruling {
    Ruling::built_in(
        format!("clear or change {what}"),
        "no agent hides the variables that mark it as one",
        "Run the command with those variables as they are.",
    )
}

pub(super) fn sends_phrase() -> Ruling {
    opens_gate("send or schedule an approval phrase")
}

pub(super) fn opens_gate(action: &str) -> Ruling {
    Ruling::built_in(
        action.into(),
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
