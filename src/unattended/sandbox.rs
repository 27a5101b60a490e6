//! Runs one command inside the sandbox.
//!
//! Each command has a *work area*: a scratch folder that holds its copy of the project in `tree`,
//! and its home folder in `home`. It can write nowhere else.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use checkrein_core::ids::CommitId;
use checkrein_core::policy::Policy;
use checkrein_core::secrets::finder::without_tokens;
use checkrein_core::text::{clipped, shell_quote};
use checkrein_core::ticket::Ticket;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;
use serde_json::json;
use tempfile::TempDir;

use crate::client::HEADLESS;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{disk, files, process};
use crate::ticket::verify::runs::CommandRunner;
use crate::unattended::copies::Copies;
use crate::unattended::journal::Journal;
use crate::unattended::mounts::Mounts;
use crate::unattended::needs::no_sandbox;
use crate::unattended::proxy::ModelProxy;
use crate::unattended::{Limits, advice, agent_program, journal, microvm};

/// Each script prints this first, which shows that the sandbox started it.
const STARTED: &str = "checkrein: inside the sandbox\n";
/// Tools find their own files by these, since HOME is a scratch folder.
const TOOLCHAIN_VARIABLES: [(&str, &str); 4] = [
    ("RUSTUP_HOME", ".rustup"),
    ("CARGO_HOME", ".cargo"),
    ("PYENV_ROOT", ".pyenv"),
    ("VOLTA_HOME", ".volta"),
];
/// Behind a company's proxy, no download works without these. They name public certificates.
const CERTIFICATE_VARIABLES: [&str; 4] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
];

/// What a command may reach on the network.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NetworkAccess<'a> {
    /// The listed hosts, and the model on behalf of the job of this name.
    Model(&'a str),
    ListedHosts,
}

pub struct Sandbox<'a> {
    pub(super) policy: &'a Policy,
    pub tree: WorkTree,
    deadline: Option<Instant>,
    pub(super) mounts: Mounts,
    /// The agent's variables. It gets a pass in place of each of the model's keys.
    credentials: BTreeMap<String, String>,
    pub proxy: ModelProxy,
    pub(super) copies: Copies,
    scratch: TempDir,
    _cleanup: Child,
}

impl<'a> Sandbox<'a> {
    pub fn new(
        ticket: &Ticket,
        policy: &'a Policy,
        limits: &Limits,
        journal: &Journal,
    ) -> Result<Self> {
        let tree = ticket.tree.clone();
        // The sandbox makes sockets below it, and a socket's path holds about 100 bytes.
        let temporary = [std::env::temp_dir(), "/tmp".into()]
            .map(|folder| resolve(&Disk, &folder))
            .into_iter()
            .find(|folder| folder.as_os_str().len() <= 40)
            .unwrap_or_default();
        let scratch = tempfile::Builder::new()
            .prefix("checkrein-")
            .tempdir_in(&temporary)
            .map_err(|cause| Error::io("make a folder in", &temporary, &cause))?;
        let cleanup_process = process::cleanup_process(scratch.path())?;
        journal.note_scratch(scratch.path())?;
        let mounts = Mounts::of(&tree, policy, scratch.path());
        let names = HEADLESS
            .model_variables
            .iter()
            .copied()
            .chain(policy.run.env.texts());
        let credentials = names
            .filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)))
            .collect();
        let upstream = std::env::var(HEADLESS.address_variable)
            .unwrap_or(format!("https://{}", HEADLESS.default_host));
        Ok(Self {
            policy,
            tree,
            deadline: limits.deadline,
            proxy: ModelProxy::start(&upstream, limits.tokens)?,
            copies: Copies::new(journal::setup_log(ticket)),
            mounts,
            credentials,
            scratch,
            _cleanup: cleanup_process,
        })
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Checks that the sandbox blocks reads and writes outside the work tree, before any agent runs
    /// in it. Returns `Some` if it does, but the agent's program cannot be found there.
    pub fn check(&self) -> Result<Option<Error>> {
        const HIDDEN_TEXT: &str = "within reach";
        let area = self.new_area()?;
        let folder = area.path().join("tree");
        let log = area.path().join("log");
        let unreadable = self.scratch.path().join("bait");
        let unwritable = area.path().join("outside");
        files::write(&unreadable, HIDDEN_TEXT.as_bytes())?;
        files::write(&folder.join("empty"), b"")?;
        let agent = agent_program(self.policy);
        let probe = format!(
            "cat {}; echo > {}; command -v {} >/dev/null && echo > found; true",
            shell_quote(&unreadable.to_string_lossy()),
            shell_quote(&unwritable.to_string_lossy()),
            shell_quote(agent)
        );
        let ran = self.run_for(&folder, &probe, &log, Duration::from_secs(120));
        let output = files::read_lossy(&log).unwrap_or_default();
        if let Err(error) = ran {
            return Err(no_sandbox(&error.message).help(advice::for_sandbox(self.policy, &output)));
        }
        if unwritable.exists() || output.contains(HIDDEN_TEXT) {
            return Err(no_sandbox(
                "its command lets a program read or write outside its work tree",
            )
            .help("correct `sandbox` under [run], or remove it to use srt"));
        }
        // A script of the project's cannot be found yet, since this work tree is empty.
        let is_in_project = agent.contains('/') && !agent.starts_with(['/', '~']);
        if folder.join("found").exists() || is_in_project {
            return Ok(None);
        }
        let message = format!("the agent's program, {agent}, cannot be run in the sandbox");
        Ok(Some(Error::new(message).help(
            "install it, or set `agent` under [run]; a folder under your home that it needs goes \
             in `read`",
        )))
    }

    pub(super) fn new_area(&self) -> Result<TempDir> {
        let failed = |cause| Error::io("make a folder in", self.scratch.path(), &cause);
        let area = tempfile::Builder::new()
            .prefix("")
            .tempdir_in(self.scratch.path())
            .map_err(failed)?;
        for name in ["tree", "home/tmp"] {
            std::fs::create_dir_all(area.path().join(name)).map_err(failed)?;
        }
        Ok(area)
    }

    /// The values that must not appear in a log or a commit.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let is_secret = |(name, value): &(&String, &String)| {
            value.len() >= 12 && !name.ends_with("_URL") && !name.ends_with("_MODEL")
        };
        self.credentials
            .iter()
            .filter(is_secret)
            .map(|(_, value)| value.clone())
            .chain(self.proxy.passes())
    }

    /// The rules for one command, in srt's format.
    fn settings(&self, area: &Path, hosts: &[&str]) -> Result<serde_json::Value> {
        let own = ["tree", "home"].map(|name| area.join(name));
        let mut readable = self.mounts.readable.clone();
        readable.extend(own.clone());
        readable.push(area.join("command"));
        let texts = |paths: &[PathBuf]| -> Vec<String> {
            paths
                .iter()
                .map(|path| path.to_string_lossy().into_owned())
                .collect()
        };
        let mut settings = serde_json::Map::new();
        settings.insert(
            "network".into(),
            json!({"allowedDomains": hosts, "deniedDomains": []}),
        );
        settings.insert(
            "filesystem".into(),
            json!({
                "denyRead": texts(&self.mounts.hidden),
                "allowRead": texts(&readable),
                "allowWrite": texts(&own),
                "denyWrite": [HEADLESS.shared_temp],
            }),
        );
        if microvm::is_chosen(self.policy) && microvm::has_kvm() {
            let program = area.join("bwrap");
            files::write(
                &program,
                include_bytes!("../../templates/bwrap-with-kvm.sh"),
            )?;
            files::make_executable(&program)?;
            settings.insert("bwrapPath".into(), program.to_string_lossy().into());
        }
        Ok(settings.into())
    }

    /// The sandbox's own command, which runs the script in the work area.
    fn words(&self, area: &Path) -> Vec<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut words = Vec::new();
        for word in &self.policy.run.sandbox {
            let word = word.replace("{settings}", &text(&area.join("settings.json")));
            words.push(word.replace("{folder}", &text(area)));
        }
        words.extend(["sh".into(), text(&area.join("command"))]);
        // A script of the project's is taken from the checkout, where no agent can change it.
        if let Some(program) = words.first_mut()
            && program.contains('/')
        {
            *program = text(&self.tree.root.join(&*program));
        }
        words
    }

    /// Clears a command's environment, and sets only the variables that it needs.
    fn set_variables(
        &self,
        command: &mut Command,
        home: &Path,
        access: NetworkAccess,
    ) -> Result<()> {
        command
            .env_clear()
            .env(
                "PATH",
                std::env::join_paths(&self.mounts.path).unwrap_or_default(),
            )
            .env("HOME", home)
            .env("LANG", "C.UTF-8")
            .env("SHELL", "/bin/bash")
            .env("CI", "1");
        command
            .envs(["TMPDIR", HEADLESS.temp_variable].map(|name| (name, home.join("tmp"))))
            .envs(HEADLESS.environment.iter().copied());
        for (name, usual) in TOOLCHAIN_VARIABLES {
            let set = std::env::var_os(name).map(PathBuf::from);
            if let Some(folder) = set.or_else(|| Some(disk::home()?.join(usual)))
                && folder.exists()
            {
                command.env(name, folder);
            }
        }
        for name in CERTIFICATE_VARIABLES {
            if let Some(value) = std::env::var_os(name) {
                command.env(name, value);
            }
        }
        for entry in self.policy.run.test_env.texts() {
            if let Some((name, value)) = entry.split_once('=') {
                command.env(name, value);
            } else if let Ok(value) = std::env::var(entry) {
                command.env(entry, value);
            }
        }
        if let NetworkAccess::Model(job) = access {
            for (name, value) in &self.credentials {
                if HEADLESS.key_variables.contains(&name.as_str()) {
                    command.env(name, self.proxy.pass(job, value)?);
                } else {
                    command.env(name, value);
                }
            }
            command.env(
                HEADLESS.address_variable,
                format!("http://{}", self.proxy.address),
            );
        }
        Ok(())
    }

    /// Writes the sandbox's settings, and the script that runs `line`.
    fn write_script(&self, area: &Path, line: &str, access: NetworkAccess) -> Result<()> {
        let mut hosts = self.policy.run.hosts.texts();
        if access != NetworkAccess::ListedHosts {
            hosts.push(&self.proxy.address);
        }
        files::write_json(&area.join("settings.json"), &self.settings(area, &hosts)?)?;
        let mut script = format!("echo '{}'\n", STARTED.trim_end());
        // A listed host on loopback is outside the sandbox too, so it is reached only through the
        // sandbox's proxy.
        let is_loopback = |host: &&str| host.starts_with("127.") || host.starts_with("localhost");
        if hosts.iter().any(is_loopback) {
            script += "export NO_PROXY= no_proxy=\n";
        }
        files::write(
            &area.join("command"),
            format!("{script}{line}\n").as_bytes(),
        )
    }

    /// Runs a line of shell in `folder`, which is the `tree` of a work area. Returns its exit code,
    /// or `None` if it took longer than `limit`. It is an error if the sandbox did not start it.
    pub fn confine(
        &self,
        folder: &Path,
        line: &str,
        input: &Path,
        log: &Path,
        access: NetworkAccess,
        limit: Duration,
    ) -> Result<Option<i32>> {
        let area = folder.parent().unwrap_or(folder);
        self.write_script(area, line, access)?;
        let words = self.words(area);
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let mut command = process::tethered(&words, input);
        command.current_dir(folder);
        self.set_variables(&mut command, &area.join("home"), access)?;
        let raw = area.join("output");
        files::remove(&raw)?;
        let limit = match self.deadline {
            Some(deadline) => limit.min(deadline.saturating_duration_since(Instant::now())),
            None => limit,
        };
        let exit = process::supervise(command, &raw, limit, |_| {})?;

        let mut output = process::end_of(&raw);
        for secret in self.secrets() {
            output = output.replace(&secret, "(secret)");
        }
        files::write(
            log,
            without_tokens(&output.replacen(STARTED, "", 1)).as_bytes(),
        )?;
        if exit.is_none() && self.is_out_of_time() {
            return Err(Error::new("the run's time is up"));
        }
        // Only the end of a long output is read, so its first line may be missing.
        let is_cut = raw
            .metadata()
            .is_ok_and(|file| file.len() > process::MAX_OUTPUT_BYTES);
        if !output.contains(STARTED) && !is_cut {
            let said = clipped(&output, 300);
            return Err(Error::new(format!("the sandbox did not start: {said}")));
        }
        Ok(exit)
    }

    /// Runs a command that has no input and no access to the model.
    fn run_for(
        &self,
        folder: &Path,
        line: &str,
        log: &Path,
        limit: Duration,
    ) -> Result<Option<i32>> {
        let input = Path::new("/dev/null");
        self.confine(folder, line, input, log, NetworkAccess::ListedHosts, limit)
    }
}

impl CommandRunner for Sandbox<'_> {
    fn run(&self, folder: &Path, command: &str, log: &Path) -> Result<Option<i32>> {
        self.run_for(folder, command, log, self.policy.pipeline.timeout)
    }

    fn check_out(&self, commit: &CommitId) -> Result<TempDir> {
        self.work_tree(commit, None)
    }

    fn folder_for_reports(&self, folder: &Path) -> Result<TempDir> {
        let home = folder.with_file_name("home");
        tempfile::tempdir_in(&home).map_err(|cause| Error::io("make a folder in", &home, &cause))
    }

    fn identity(&self) -> String {
        format!(
            "sandbox {:?} {:?} {:?}",
            self.policy.run.setup,
            self.policy.run.hosts.texts(),
            self.policy.run.read.texts()
        )
    }
}
