//! What no agent may do, whatever the policy says.

use crate::guard::Ruling;
use crate::guard::Scene;
use crate::guard::location::Location;
use crate::harness;
use crate::harness::claude::settings;
use crate::harness::settings::PROGRAM;
use crate::policy;
use crate::shell::Evasion;
use crate::shell::fs::resolve;
use crate::shell::text::base_name;
use crate::shell::text::listed;
use crate::shell::value;
use std::path::Path;
use std::path::PathBuf;

/// The files of a project that hold the policy or register hooks. `.husky` is a folder.
pub const PROJECT_FILES: [&str; 4] = [policy::PATH, settings::PROJECT, settings::LOCAL, ".husky"];

pub const HOOK_MANAGER_FILES: &str = ".pre-commit-config.yaml .pre-commit-config.yml prek.toml lefthook.yml lefthook.yaml \
    .lefthook.yml .lefthook.yaml lefthook-local.yml .lefthook-local.yml lefthook.toml lefthook.json";

/// The parts of a git directory that git alone writes. Its lock and message files are not among them.
const GIT_INTERNALS: &str = "hooks config config.worktree checkrein head index refs packed-refs logs objects info modules worktrees \
    commondir gitdir reftable shallow";

const HOOK_FILES: &str = "the files that register hooks";
const GIT_FILES: &str = "git's hooks, settings and own files";

/// What a path of the project is, if it is one that no agent changes.
pub fn project_file(path: &str) -> Option<&'static str> {
    let path = path.to_lowercase();
    let is_settings = path.contains('.')
        && harness::hook_paths()
            .any(|file| Path::new(&path).ends_with(file) || Path::new(&path).starts_with(file));
    if path == policy::PATH {
        Some("the policy")
    } else if crate::install::CONSTITUTION.iter().any(|(own, _)| *own == path)
        || Path::new(&path).starts_with(crate::knowledge::memory::CONFIRMED)
    {
        Some("the constitution, or what people confirmed")
    } else if crate::pipeline::is_record(&path) {
        Some("a ticket's records")
    } else if is_settings || Path::new(&path).starts_with(".husky") || listed(HOOK_MANAGER_FILES, &path) {
        Some(HOOK_FILES)
    } else {
        None
    }
}

pub struct Protected<'a> {
    scene: &'a Scene<'a>,
    /// Files and folders by their resolved paths.
    places: Vec<(PathBuf, &'static str)>,
}

impl<'a> Protected<'a> {
    pub fn new(scene: &'a Scene<'a>) -> Self {
        let Scene { disk, machine, tree, .. } = scene;
        let in_home = |name: &str| Some(machine.home.as_ref()?.join(name));
        let git_files =
            [".gitconfig", ".config/git/config", ".config/husky", ".huskyrc"].into_iter().filter_map(in_home);
        let git_files = git_files.chain([PathBuf::from("/etc/gitconfig"), tree.common_dir.join("hooks")]);
        let hooks_dir = tree.configured_hooks_dir(*disk).filter(|folder| !tree.root.starts_with(folder));
        let binaries = machine
            .binaries
            .iter()
            .flat_map(|folder| ["checkrein", PROGRAM, "allowlist"].map(|name| folder.join(name)));
        let places = (machine.hook_settings.iter().cloned().map(|path| (path, HOOK_FILES)))
            .chain(git_files.chain(hooks_dir).map(|path| (path, GIT_FILES)))
            .chain(binaries.map(|path| (path, "checkrein itself")))
            .chain(machine.transcript.iter().map(|path| (path.clone(), "the transcript")))
            .chain([(tree.root.join(policy::PATH), "the policy")]);
        let both_spellings = places.flat_map(|(path, what)| [(resolve(*disk, &path), what), (path, what)]);
        Self { scene, places: both_spellings.collect() }
    }

    /// What `location` is, if it is protected. With `whole`, also what it holds.
    pub fn what(&self, location: &Location, whole: bool) -> Option<&'static str> {
        let path = &location.absolute;
        let reaches = |place: &PathBuf| {
            path.starts_with(place)
                || (whole && place.starts_with(path) && self.scene.disk.kind(place).is_some())
        };
        let by_place = || self.places.iter().find(|(place, _)| reaches(place)).map(|(_, what)| *what);
        let by_name = match &location.relative {
            Some(relative) if relative.eq_ignore_ascii_case(".git") => Some(GIT_FILES),
            Some(relative)
                if base_name(relative) == PROGRAM
                    && ["node_modules/", "venv/"].iter().any(|folder| relative.contains(folder)) =>
            {
                Some("checkrein itself")
            }
            Some(relative) => project_file(relative),
            None if self.is_users_hook_file(path, whole) => Some(HOOK_FILES),
            // A program of our name anywhere on PATH could take our place.
            None if !location.is_folder
                && listed("checkrein checkrein-hook", base_name(&path.to_string_lossy()))
                && !whole =>
            {
                path.parent().is_some_and(|folder| folder.ends_with("bin")).then_some("checkrein itself")
            }
            None => None,
        };
        by_name
            .or_else(|| self.in_git_dir(path))
            .or_else(|| self.is_transcript(path).then_some("the transcript"))
            .or_else(by_place)
    }

    fn is_users_hook_file(&self, path: &Path, whole: bool) -> bool {
        let Some(home) = self.scene.machine.home.as_deref().map(|home| resolve(self.scene.disk, home)) else {
            return false;
        };
        let mut files = harness::ALL
            .iter()
            .flat_map(|harness| harness.facts().user_files.split_whitespace())
            .map(|name| home.join(name));
        files.any(|file| {
            path.starts_with(&file)
                || (whole && file.starts_with(path) && self.scene.disk.kind(&file).is_some())
        })
    }

    fn in_git_dir(&self, path: &Path) -> Option<&'static str> {
        let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
        let inside =
            lower(path).strip_prefix(lower(&self.scene.tree.common_dir)).ok()?.to_string_lossy().into_owned();
        let first = inside.split('/').next().unwrap_or_default();
        let is_routine = inside.ends_with(".lock") || inside == "info/exclude";
        match first {
            "checkrein" => Some("checkrein's own records"),
            _ if is_routine => None,
            _ => (first.is_empty() || !value::is_literal(first) || listed(GIT_INTERNALS, first))
                .then_some(GIT_FILES),
        }
    }

    /// Other conversations' and subagents' transcripts lie beside this one. The client's memory does too, and is free.
    fn is_transcript(&self, path: &Path) -> bool {
        let folder = self.scene.machine.transcript.as_deref().and_then(Path::parent);
        path.extension().is_some_and(|extension| extension == "jsonl")
            && folder.is_some_and(|folder| {
                !self.scene.tree.root.starts_with(folder)
                    && path.starts_with(resolve(self.scene.disk, folder))
            })
    }
}

pub(super) fn evasion(evasion: &Evasion, conversation: &str) -> Option<Ruling> {
    let (deed, rule, advice) = match evasion {
        Evasion::SkipsGitHooks(how) => (
            format!("skip git's hooks ({how})"),
            "no agent skips git hooks",
            "Run the command without that, and fix what the hooks report. If a hook is wrong, tell the user.",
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
    Some(Ruling::built_in(deed, rule, advice))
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
