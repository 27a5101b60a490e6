//! Runs one command inside the sandbox. It has a *cell*: a folder that holds its work tree and its home.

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
use crate::unattended;
use crate::unattended::copies::Copies;
use crate::unattended::journal::Journal;
use crate::unattended::mounts::Mounts;
use crate::unattended::proxy::ModelProxy;
use crate::unattended::{advice, microvm};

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

/// What a command may reach beside its work tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NetworkAccess<'a> {
    /// The model too, for the job of this name.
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
        limits: &unattended::Limits,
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
            copies: Copies::new(unattended::logs_folder(ticket).join("setup.log")),
            mounts,
            credentials,
            scratch,
            _cleanup: cleanup_process,
        })
    }

    /// Checks that the sandbox blocks reads and writes outside the work tree, before any agent runs
    /// in it. Returns `Some` if it does, but the agent's program cannot be found there.
    pub fn prove(&self) -> Result<Option<Error>> {
        let refusal = |why: &str| Error::new(format!("there is no working sandbox: {why}"));
        let cell = self.cell()?;
        let bait = self.scratch.path().join("bait");
        let folder = cell.path().join("tree");
        let log = cell.path().join("log");
        let outside = cell.path().join("outside");
        files::write(&bait, b"within reach")?;
        files::write(&folder.join("empty"), b"")?;
        let agent = unattended::agent_program(self.policy);
        let [bait, target] =
            [&bait, &outside].map(|path| shell_quote(&path.to_string_lossy()).into_owned());
        let probe = format!(
            "cat {bait}; echo > {target}; command -v {} >/dev/null && echo > found; true",
            shell_quote(agent)
        );
        self.confine(
            &folder,
            &probe,
            Path::new("/dev/null"),
            &log,
            NetworkAccess::ListedHosts,
            Duration::from_secs(120),
        )
        .map_err(|error| {
            let output = files::read_lossy(&log).unwrap_or_default();
            refusal(&error.message).help(advice::for_sandbox(self.policy, &output))
        })?;
        if outside.exists()
            || files::read_lossy(&log).is_some_and(|output| output.contains("within reach"))
        {
            return Err(
                refusal("its command lets a program read or write outside its work tree")
                    .help("correct `sandbox` under [run], or remove it to use srt"),
            );
        }
        if folder.join("found").exists() || (agent.contains('/') && !agent.starts_with(['/', '~']))
        {
            Ok(None)
        } else {
            Ok(Some(Error::new(format!(
                "the agent's program, {agent}, cannot be run in the sandbox"
            ))
            .help(
                "install it, or set `agent` under [run]; a folder under your home that it needs \
                 goes in `read`",
            )))
        }
    }

    pub(super) fn cell(&self) -> Result<TempDir> {
        let failed = |cause| Error::io("make a folder in", self.scratch.path(), &cause);
        let cell = tempfile::Builder::new()
            .prefix("")
            .tempdir_in(self.scratch.path())
            .map_err(failed)?;
        ["tree", "home/tmp"]
            .iter()
            .try_for_each(|name| std::fs::create_dir_all(cell.path().join(name)))
            .map_err(failed)
            .map(|()| cell)
    }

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
    fn settings(&self, cell: &Path, hosts: &[&str]) -> Result<serde_json::Value> {
        let own = ["tree", "home"].map(|name| cell.join(name));
        let readable = [
            self.mounts.readable.as_slice(),
            &own,
            &[cell.join("command")],
        ]
        .concat();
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
            let program = cell.join("bwrap");
            files::write(
                &program,
                include_bytes!("../../templates/bwrap-with-kvm.sh"),
            )?;
            files::make_executable(&program)?;
            settings.insert("bwrapPath".into(), program.to_string_lossy().into());
        }
        Ok(settings.into())
    }

    /// The sandbox's own command, which runs the cell's script.
    fn words(&self, cell: &Path) -> Vec<String> {
        let [folder, settings, script] = [
            cell.to_owned(),
            cell.join("settings.json"),
            cell.join("command"),
        ]
        .map(|path| path.to_string_lossy().into_owned());
        let fill = |word: &String| {
            word.replace("{settings}", &settings)
                .replace("{folder}", &folder)
        };
        let mut words: Vec<_> = self
            .policy
            .run
            .sandbox
            .iter()
            .map(fill)
            .chain(["sh".into(), script])
            .collect();
        // A script of the project's is taken from the checkout, where no agent can change it.
        if let Some(program) = words.first_mut().filter(|program| program.contains('/')) {
            *program = self
                .tree
                .root
                .join(&*program)
                .to_string_lossy()
                .into_owned();
        }
        words
    }

    /// Clears a command's environment, and sets only the variables that it needs.
    fn set_variables(
        &self,
        command: &mut Command,
        home: &Path,
        reach: NetworkAccess,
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
        command.envs(TOOLCHAIN_VARIABLES.iter().filter_map(|(name, usual)| {
            Some((
                name,
                std::env::var_os(name)
                    .map(PathBuf::from)
                    .or_else(|| Some(disk::home()?.join(usual)))
                    .filter(|folder| folder.exists())?,
            ))
        }));
        command.envs(
            CERTIFICATE_VARIABLES
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        let assigned = |entry: &str| {
            entry
                .split_once('=')
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .or_else(|| Some((entry.to_owned(), std::env::var(entry).ok()?)))
        };
        command.envs(
            self.policy
                .run
                .test_env
                .texts()
                .into_iter()
                .filter_map(assigned),
        );
        if let NetworkAccess::Model(job) = reach {
            for (name, value) in &self.credentials {
                let is_key = HEADLESS.key_variables.contains(&name.as_str());
                command.env(
                    name,
                    if is_key {
                        self.proxy.pass(job, value)?
                    } else {
                        value.clone()
                    },
                );
            }
            command.env(
                HEADLESS.address_variable,
                format!("http://{}", self.proxy.address),
            );
        }
        Ok(())
    }

    /// Runs a line of shell in `folder`, which one of our work trees gave. It is an error if the sandbox did not start it.
    pub fn confine(
        &self,
        folder: &Path,
        line: &str,
        input: &Path,
        log: &Path,
        reach: NetworkAccess,
        limit: Duration,
    ) -> Result<Option<i32>> {
        const STARTED: &str = "checkrein: inside the sandbox\n";
        let cell = folder.parent().unwrap_or(folder);
        let mut hosts = self.policy.run.hosts.texts();
        if reach != NetworkAccess::ListedHosts {
            hosts.push(&self.proxy.address);
        }
        files::write_json(&cell.join("settings.json"), &self.settings(cell, &hosts)?)?;
        // A listed host on loopback is outside too, and is reached only through the sandbox's proxy.
        let has_loopback = hosts
            .iter()
            .any(|host| host.starts_with("127.") || host.starts_with("localhost"));
        let proxied = if has_loopback {
            "export NO_PROXY= no_proxy=\n"
        } else {
            ""
        };
        let script = format!("echo '{}'\n{proxied}{line}\n", STARTED.trim_end());
        files::write(&cell.join("command"), script.as_bytes())?;

        let words = self.words(cell);
        let mut command =
            process::tethered(&words.iter().map(String::as_str).collect::<Vec<_>>(), input);
        command.current_dir(folder);
        self.set_variables(&mut command, &cell.join("home"), reach)?;
        let raw = cell.join("output");
        files::remove(&raw)?;
        let exit = process::supervise(
            command,
            &raw,
            self.deadline.map_or(limit, |deadline| {
                limit.min(deadline.saturating_duration_since(Instant::now()))
            }),
            |_| {},
        )?;
        let output = self
            .secrets()
            .fold(process::end_of(&raw), |output, secret| {
                output.replace(&secret, "(secret)")
            });
        files::write(
            log,
            without_tokens(&output.replacen(STARTED, "", 1)).as_bytes(),
        )?;
        match exit {
            None if self
                .deadline
                .is_some_and(|deadline| Instant::now() >= deadline) =>
            {
                Err(Error::new("the run's time is up"))
            }
            _ if output.contains(STARTED)
                || raw
                    .metadata()
                    .is_ok_and(|file| file.len() > process::MAX_OUTPUT_BYTES) =>
            {
                Ok(exit)
            }
            _ => Err(Error::new(format!(
                "the sandbox did not start: {}",
                clipped(&output, 300)
            ))),
        }
    }
}

impl CommandRunner for Sandbox<'_> {
    fn run(&self, folder: &Path, command: &str, log: &Path) -> Result<Option<i32>> {
        self.confine(
            folder,
            command,
            Path::new("/dev/null"),
            log,
            NetworkAccess::ListedHosts,
            self.policy.pipeline.timeout,
        )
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
