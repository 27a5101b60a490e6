//! Translates between each coding client and the rest of checkrein, which sees only an [`Event`]
//! and a [`Reply`].
//!
//! Clients differ in their payloads, in the answers that they accept and in where they keep their
//! files. Each has one module here, so that no other code needs to know which one is calling.
//!
//! To add a client:
//!
//! 1. Write a module with its [`ClientFacts`] and an implementation of [`Client`], and list it in
//!    [`ALL`]. Follow `codex.rs`, which is tested against the real client. `cursor.rs` is not.
//!    [`payload`] reads what clients send, [`answer`] builds what they are told, and [`launch`]
//!    builds the command line of a hook.
//! 2. If the client also runs another client's hooks, tell the two apart in [`actual_client`].
//! 3. Add its program to the row of coding clients in `crates/shell/src/programs/table.rs`, and its
//!    ways of turning hooks off to `other_client` in `clients.rs` beside that. Otherwise an agent
//!    can start it with hooks off, or pass it an approval as a prompt.
//! 4. Add its name to `tests/it/layers.rs`, and its folder to `files` in `.pre-commit-hooks.yaml`.
//! 5. Pin it in `tests/tools/package.json` and the lockfile there. Make
//!    `tests/it/support/others.rs` start it, and test it in `tests/it/other_clients.rs`.
//! 6. Say what holds in it in `docs/harnesses.md`, and name it wherever `README.md` and `docs/`
//!    list the clients. `CHECKREIN_UPDATE=1 cargo test generated` rewrites `docs/commands.md`.

mod answer;
mod claude;
mod codex;
mod copilot;
mod cursor;
pub mod definition;
mod gemini;
pub mod launch;
pub mod limits;
mod patch;
pub mod payload;
pub mod settings;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use checkrein_core::client;
use checkrein_core::client::ClientFacts;
use checkrein_core::diagnostic::Severity;
use checkrein_core::event::{EndedTask, Event, Reply};
use checkrein_core::guard::location::Machine;
use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Policy;
use checkrein_core::policy::error::PolicyError;
use checkrein_core::policy::layers::{self, Layered};
use checkrein_core::policy::shared::Sources;
use serde_json::Value;

use crate::assets::{AssetKind, Shipped};
use crate::sys::error::Result;
use crate::sys::{disk, files};

/// Every supported client.
pub const ALL: [&dyn Client; 5] = [
    &claude::Claude,
    &codex::Codex,
    &copilot::Copilot,
    &gemini::Gemini,
    &cursor::Cursor,
];

/// The client that `init` sets up if the repository shows signs of none. The policy uses this
/// client's names for tools, and agents' files are in its format.
pub const DEFAULT: &dyn Client = &claude::Claude;

static FACTS: LazyLock<[&ClientFacts; ALL.len()]> = LazyLock::new(|| ALL.map(Client::facts));

/// Combines a policy with the shared ones that it extends. A policy also protects every client's
/// files, which only this module knows, so policies are always read through here.
pub fn lay_policy(sources: &Sources) -> std::result::Result<Layered, PolicyError> {
    layers::lay(sources, FACTS.as_slice())
}

pub fn policy_of(sources: &Sources) -> std::result::Result<Policy, PolicyError> {
    lay_policy(sources)?.within_floor()
}

/// Parses a policy that extends no shared one.
pub fn parse_policy(text: &str) -> std::result::Result<Policy, PolicyError> {
    Policy::parse(text, FACTS.as_slice())
}

/// The policy that sets nothing, for a question whose answer does not depend on the policy.
pub fn blank_policy() -> std::result::Result<Policy, PolicyError> {
    parse_policy("version = 1")
}

/// What `checkrein run` needs to know to start a client with no person present.
pub struct Headless {
    pub command: &'static str,
    /// The variables that hold its key, its model and the model's address.
    pub model_variables: &'static [&'static str],
    /// Those of them that hold a credential.
    pub key_variables: &'static [&'static str],
    /// Each of these chooses a cloud's copy of the model, which takes that cloud's own login.
    pub provider_variables: &'static [&'static str],
    pub address_variable: &'static str,
    pub default_host: &'static str,
    pub temp_variable: &'static str,
    pub environment: &'static [(&'static str, &'static str)],
    /// Where it is installed, below the home folder.
    pub installation: &'static str,
    /// A folder that the sandbox leaves writable for it, unless told otherwise.
    pub shared_temp: &'static str,
}

pub const HEADLESS: Headless = claude::HEADLESS;

/// Where those of the listed files are whose client's folder a variable has moved. `listed` gives
/// their usual paths from the home folder.
fn moved_files(listed: fn(&ClientFacts) -> &'static [&'static str]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for client in ALL {
        let Some(folder) = client.moved_folder() else {
            continue;
        };
        for (_, name) in listed(client.facts())
            .iter()
            .filter_map(|path| path.split_once('/'))
        {
            found.push(folder.join(name));
        }
    }
    found
}

pub fn moved_credentials() -> Vec<PathBuf> {
    moved_files(|facts| facts.credential_files)
}

/// What the guard needs to know of this machine.
pub fn machine(transcript: Option<&Path>) -> Machine {
    Machine {
        temp: Some(std::env::temp_dir()),
        hook_settings: ALL
            .iter()
            .flat_map(|client| client.outside_hook_files())
            .chain(moved_files(|facts| facts.user_files))
            .collect(),
        moved_credentials: moved_credentials(),
        client_folders: ALL
            .into_iter()
            .flat_map(|client| [usual_folder(client), client.moved_folder()])
            .flatten()
            .collect(),
        transcript: transcript.map(Path::to_owned),
        binaries: std::env::current_exe()
            .ok()
            .and_then(|program| Some(program.parent()?.to_owned())),
        home: disk::home(),
    }
}

/// The user's own settings of the default client.
pub fn user_settings() -> Option<PathBuf> {
    Some(user_folder(DEFAULT)?.join("settings.json"))
}

/// The conversation id in the test events that `checkrein doctor` sends to a hook.
pub const PROBE: &str = "checkrein-doctor";
/// The hook adds this line for `checkrein doctor` when a rule, and not a failure, refused its call.
pub const PROBE_REFUSED: &str = "probe: refused by a rule\n";

/// What a hook process prints, and how it exits.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

/// Takes a transcript, an offset in it and a prompt, and says whether a person typed that prompt
/// after the offset. Gives `None` until the client has written the prompt's row.
pub type TypedPromptCheck = fn(&Path, u64, &str) -> Option<bool>;

/// A reason why a client on this machine would skip the project's hooks.
#[derive(PartialEq, Eq)]
pub struct Obstacle {
    pub severity: Severity,
    pub message: String,
    pub help: String,
}

impl Obstacle {
    pub fn new(severity: Severity, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            severity,
            message: message.into(),
            help: help.into(),
        }
    }

    pub fn error(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(Severity::Error, message, help)
    }

    /// An obstacle that is due to one setting.
    fn setting(message: impl Into<String>) -> Self {
        Self::error(message, "remove that setting")
    }

    /// An obstacle that is due to a lack of trust. It is only a warning if the client has no folder
    /// in the user's home, since the client may not be used on this machine.
    fn distrust(client_home: &Path, message: &str, help: &str) -> Self {
        if client_home.exists() {
            Self::error(message, help)
        } else {
            Self::new(Severity::Warning, message, help)
        }
    }
}

fn usual_folder(client: &dyn Client) -> Option<PathBuf> {
    Some(disk::home()?.join(format!(".{}", client.facts().name)))
}

/// A client's folder of the user's own files.
fn user_folder(client: &dyn Client) -> Option<PathBuf> {
    client.moved_folder().or_else(|| usual_folder(client))
}

/// `None` if the variable is unset or empty.
fn folder_in_variable(name: &str) -> Option<PathBuf> {
    let folder = std::env::var_os(name)?;
    (!folder.is_empty()).then(|| folder.into())
}

/// One of our agents, commands or rules, in a client's format.
pub struct ClientFile {
    pub path: RepoPath,
    pub text: String,
}

impl ClientFile {
    fn new(path: String, text: String) -> Self {
        Self {
            path: RepoPath::new(path),
            text,
        }
    }
}

/// One coding client. The methods with a default cover abilities that only some clients have.
pub trait Client: Sync {
    fn facts(&self) -> &'static ClientFacts;
    /// Reads a hook's payload. `name` is the client's own name for the event.
    fn event(&self, name: &str, payload: &Value) -> Result<Event>;
    /// Puts a reply in the form that the client accepts for this event.
    fn render(&self, event_name: &str, reply: &Reply) -> Answer;
    /// The events for which we register a hook.
    fn hooked_events(&self) -> &'static [&'static str];
    /// The entry that we register for one of those events.
    fn hook(&self, event: &str) -> Value;
    /// The file for one of our agents, commands or rules. Gives `None` if the client has no files
    /// of that kind.
    fn file(&self, shipped: &Shipped, policy: &Policy) -> Option<ClientFile>;
    /// The settings on this machine that would keep the project's hooks from running.
    fn obstacles(&self, root: &Path) -> Vec<Obstacle>;
    /// The payload fields of a call that writes this file. `checkrein doctor` sends one to see that
    /// the guard refuses it.
    fn sample_write(&self, file: &Path) -> Value;

    /// The client's own name for the event in a payload.
    fn event_name<'a>(&self, payload: &'a Value) -> Result<&'a str> {
        payload::required(payload, "hook_event_name")
    }

    /// The events beside [`ClientFacts::guard_event`] at which a hook can refuse a call.
    fn other_guard_events(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the client loads this kind of file from the folders of one of `others`, and so needs
    /// no copy of its own.
    fn borrows(&self, _kind: AssetKind, _others: &[&dyn Client]) -> bool {
        false
    }

    /// Gives `None` if nothing can prove that a person typed a prompt.
    fn typed_prompt_check(&self) -> Option<TypedPromptCheck> {
        None
    }

    /// The client's folder of the user's own files, if a variable has moved it.
    fn moved_folder(&self) -> Option<PathBuf> {
        None
    }

    /// The files outside the project that register hooks, beside those that its facts list.
    fn outside_hook_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether the client itself wrote this prompt, as when a task in the background ends.
    fn is_own_message(&self, _prompt: &str) -> bool {
        false
    }

    /// The commands in the background whose end this prompt reports.
    fn ended_tasks(&self, _prompt: &str) -> Vec<EndedTask> {
        Vec::new()
    }

    /// Whether this hook was registered by our plugin.
    fn runs_as_plugin(&self) -> bool {
        false
    }

    /// Makes the client run this line of shell before each command of the conversation. It works
    /// only as a conversation starts. Returns false if the client offers no way.
    fn add_to_shell(&self, _line: &str) -> bool {
        false
    }

    /// A refusal that holds whatever the event was.
    fn refuse(&self, reason: &str) -> Answer {
        Answer {
            stdout: String::new(),
            stderr: format!("{reason}\n"),
            code: 2,
        }
    }

    /// Reads a hook's payload. Gives the event, and the client's own name for it, which
    /// [`Self::render`] takes.
    fn parse(&self, payload: &Value) -> Result<(Event, String)> {
        let name = self.event_name(payload)?;
        Ok((self.event(name, payload)?, name.to_owned()))
    }

    /// Each event with the entry that we register for it.
    fn hooks(&self) -> Vec<(&'static str, Value)> {
        let events = self.hooked_events().iter();
        events.map(|event| (*event, self.hook(event))).collect()
    }

    /// Whether the repository at `root` has any file that shows that it uses this client.
    fn has_signs(&self, root: &Path) -> bool {
        self.facts()
            .signs
            .iter()
            .any(|sign| root.join(sign).exists())
    }

    fn is_among(&self, clients: &[&dyn Client]) -> bool {
        clients
            .iter()
            .any(|other| other.facts().name == self.facts().name)
    }

    /// Where the conversation began, from the hook's environment.
    fn project_dir(&self) -> Option<PathBuf> {
        self.facts()
            .project_variable
            .and_then(std::env::var_os)
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute())
    }

    fn is_registered(&self, root: &Path) -> bool {
        let has_ours = |path: &str| {
            files::read_lossy(&root.join(path))
                .is_some_and(|text| text.contains(client::HOOK_PROGRAM))
        };
        has_ours(self.facts().hooks_file) || self.facts().personal_settings.is_some_and(has_ours)
    }
}

pub fn named(name: &str) -> Option<&'static dyn Client> {
    ALL.into_iter().find(|client| client.facts().name == name)
}

pub fn registered(root: &Path) -> Vec<&'static dyn Client> {
    ALL.into_iter()
        .filter(|client| client.is_registered(root))
        .collect()
}

/// The client that really sent a payload, if it is not the one that the hook was registered for.
/// Copilot and Cursor also run the hooks in Claude Code's settings, and send payloads in their own
/// formats.
pub fn actual_client(called_as: &dyn Client, payload: &Value) -> Option<&'static dyn Client> {
    let has = |key: &str| payload.get(key).is_some();
    if called_as.facts().name != "claude" {
        None
    } else if has("cursor_version") {
        Some(&cursor::Cursor)
    } else if has("timestamp") && !has("prompt_id") && !has("tool_use_id") {
        Some(&copilot::Copilot)
    } else {
        None
    }
}

/// Whether a payload that could not be parsed may be asking permission for a tool call. If so, the
/// hook must refuse.
pub fn may_guard(payload: &[u8]) -> bool {
    // Inside a JSON string the quotes would be escaped, so this finds only the real key.
    let payload = String::from_utf8_lossy(payload);
    let name = payload
        .split_once("\"hook_event_name\"")
        .and_then(|(_, rest)| rest.split('"').nth(1));
    let Some(name) = name else {
        return !payload.contains("\"stop_hook_active\"");
    };
    // The payload may be cut off in the middle of the name. It may also be another client's, since
    // some run each other's hooks.
    let is_named = |event: &&str| event.starts_with(name);
    ALL.iter().any(|client| {
        is_named(&client.facts().guard_event) || client.other_guard_events().iter().any(is_named)
    })
}

/// Lists each client that started this process, with its conversation if it says. A person's `!`
/// command is listed too.
pub fn enclosing_conversations() -> Vec<(&'static str, String)> {
    let mut found = Vec::new();
    for facts in ALL.map(Client::facts) {
        let variables = facts.conversation_variables.iter();
        let mut ids: Vec<_> = variables
            .filter_map(|name| std::env::var(name).ok())
            .collect();
        if ids.is_empty() && std::env::var_os(facts.mark_variable).is_some() {
            ids.push(String::new());
        }
        found.extend(ids.into_iter().map(|id| (facts.name, id)));
    }
    found
}

/// The process of the client that started this hook, where it says.
pub fn process_id() -> Option<String> {
    std::env::var(claude::PROCESS_VARIABLE).ok()
}
