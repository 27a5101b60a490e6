//! A scratch repository in a sealed environment, and a stand-in for the harness.

pub mod claude;
pub mod github;
pub mod http;
pub mod others;
pub mod terminal;
pub mod ticket;

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");

pub const DOCS_POLICY: &str = r#"version = 1
[never]
write = ["AGENTS.md", ".ai/**", ".claude/**"]
read = [".env"]
[rules.docs]
when = ["src/<domain>/**", "!*.test.js"]
require = ["docs/<domain>/ARCHITECTURE.md"]
"#;

pub struct Repo {
    _scratch: tempfile::TempDir,
    /// Holds the repository, the home folder and anything else that a test makes.
    pub outer: PathBuf,
    pub root: PathBuf,
    calls: Cell<u32>,
    /// The conversation that the hooks are told of.
    pub session: Cell<&'static str>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn is(&self, code: i32, parts: &[&str]) -> &Self {
        assert_eq!(self.code, code, "{}", self.text());
        has(&self.text(), parts);
        self
    }

    #[track_caller]
    pub fn is_silent(&self) {
        assert_eq!((self.code, self.text().as_str()), (0, ""));
    }

    /// A hook's verdict.
    pub fn verdict(&self) -> String {
        match (self.code, self.stdout.as_str()) {
            (2, _) => "deny".into(),
            (0, "") => "allow".into(),
            _ => self.json()["hookSpecificOutput"]["permissionDecision"]
                .as_str()
                .unwrap_or("allow")
                .into(),
        }
    }

    /// What a hook tells the model.
    pub fn for_model(&self) -> String {
        let specific = if self.stdout.is_empty() {
            Value::Null
        } else {
            self.json()["hookSpecificOutput"].take()
        };
        let text = specific["additionalContext"]
            .as_str()
            .or(specific["permissionDecisionReason"].as_str());
        text.unwrap_or(&self.stderr).to_owned()
    }

    #[track_caller]
    pub fn tells(&self, parts: &[&str]) -> &Self {
        has(&self.for_model(), parts);
        self
    }

    /// What a hook shows the person.
    pub fn for_user(&self) -> String {
        if self.stdout.is_empty() {
            String::new()
        } else {
            self.json()["systemMessage"]
                .as_str()
                .unwrap_or_default()
                .into()
        }
    }

    #[track_caller]
    pub fn asks(&self, parts: &[&str]) -> &Self {
        assert_eq!(self.verdict(), "ask", "{}", self.text());
        self.tells(parts)
    }

    #[track_caller]
    pub fn denies(&self, parts: &[&str]) -> &Self {
        assert_eq!(self.verdict(), "deny", "{}", self.text());
        self.tells(parts)
    }
}

#[track_caller]
pub fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

pub fn binary(name: &str) -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_checkrein")).with_file_name(name)
}

/// Our programs first, then the pinned tools, then whatever the developer has.
///
/// A plain run leaves the pinned tools out. Otherwise a test could come to need one, and would fail
/// only on a machine that has never installed them.
pub fn search_path() -> String {
    let mut folders = vec![binary("checkrein").parent().unwrap().display().to_string()];
    if std::env::args().any(|argument| argument == "--ignored" || argument == "--include-ignored") {
        folders.push(format!("{SOURCE}/tests/tools/node_modules/.bin"));
        folders.push(format!("{SOURCE}/target/tools/bin"));
        folders.push(format!("{SOURCE}/target/programs/bin"));
    }
    // rustup's own `cargo` needs the real home folder, so the toolchain's comes first.
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    folders.push(toolchain.display().to_string());
    folders.push(std::env::var("PATH").unwrap());
    folders.join(":")
}

pub fn run(command: Command, input: impl Into<Vec<u8>>) -> Output {
    let output = assert_cmd::Command::from_std(command)
        .write_stdin(input)
        .timeout(std::time::Duration::from_secs(1_200))
        .output()
        .unwrap();
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    Output {
        code: output.status.code().unwrap_or(-1),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

impl Repo {
    /// A folder that is no repository yet.
    pub fn bare_folder() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let outer = scratch.path().canonicalize().unwrap();
        let repo = Self {
            _scratch: scratch,
            root: outer.join("r"),
            outer,
            calls: Cell::new(0),
            session: Cell::new("one"),
        };
        fs::create_dir(&repo.root).unwrap();
        let config = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n";
        repo.write("../home/.gitconfig", config);
        repo
    }

    /// A repository with these files in its first commit.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let repo = Self::bare_folder();
        for (path, text) in files.iter() {
            repo.write(path, text);
        }
        repo.ok("git init -q && git add -A && git commit -qm first --allow-empty");
        repo
    }

    pub fn with_policy(policy: &str) -> Self {
        Self::with(&[
            (".ai/policy.toml", policy),
            ("AGENTS.md", "Be brief.\n"),
            ("package.json", r#"{"devDependencies": {"jest": "30"}}"#),
            ("src/price/a.js", "a\n"),
            ("src/cart/b.js", "b\n"),
            ("docs/price/ARCHITECTURE.md", "Prices.\n"),
            ("docs/cart/ARCHITECTURE.md", "Carts.\n"),
        ])
    }

    /// With `init` run and committed.
    pub fn installed(policy: &str) -> Self {
        let repo = Self::with_policy(policy);
        repo.ok("checkrein init && git add -A && git commit -qm init");
        repo
    }

    pub fn write(&self, path: &str, text: &str) {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|_| panic!("no {path}"))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// The hook that a client's settings file registers for `event`, with none of our programs on
    /// PATH.
    pub fn hook_without_programs(&self, settings: &str, event: &str) -> Command {
        let settings: Value = serde_json::from_str(&self.read(settings)).unwrap();
        let registered = &settings["hooks"][event][0]["hooks"][0]["command"];
        let mut shell = self.command("sh");
        shell
            .args(["-c", registered.as_str().unwrap()])
            .env("PATH", "/usr/bin:/bin");
        shell
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .env_clear()
            .env(
                "PATH",
                format!("{}/bin:{}", self.outer.display(), search_path()),
            )
            .env("HOME", self.outer.join("home"));
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", &self.outer)
            .env("LANG", "C.UTF-8")
            .env("T", &self.outer);
        command
    }

    /// Runs a script as a person.
    pub fn sh(&self, script: &str) -> Output {
        let mut command = self.command("bash");
        command.args(["-c", script]);
        run(command, "")
    }

    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        let output = self.sh(&format!("set -e\n{script}"));
        assert_eq!(output.code, 0, "{script}\n{}", output.text());
        output.stdout
    }

    pub fn hook_command(&self) -> Command {
        let mut command = self.command(binary("checkrein-hook"));
        command.arg("claude").env("CLAUDE_PROJECT_DIR", &self.root);
        command
    }

    pub fn payload(&self, event: &str, fields: Value) -> String {
        let transcript = self.outer.join("home/.claude/projects/r/one.jsonl");
        let mut payload = json!({"session_id": self.session.get(), "transcript_path": transcript, "cwd": self.root, "hook_event_name": event, "model": "model-1"});
        payload
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        payload.to_string()
    }

    pub fn hook(&self, event: &str, fields: Value) -> Output {
        run(self.hook_command(), self.payload(event, fields))
    }

    pub fn start(&self) -> Output {
        self.hook("SessionStart", json!({"source": "startup"}))
    }

    pub fn stop(&self) -> Output {
        self.hook(
            "Stop",
            json!({"stop_hook_active": false, "background_tasks": []}),
        )
    }

    pub fn call(&self, agent: &str, tool: &str, input: Value) -> Value {
        self.calls.set(self.calls.get() + 1);
        let mut call = json!({"tool_name": tool, "tool_input": input, "tool_use_id": format!("call{}", self.calls.get())});
        if agent != "main" {
            (call["agent_id"], call["agent_type"]) = (json!(format!("id-{agent}")), json!(agent));
        }
        call
    }

    pub fn ask(&self, agent: &str, tool: &str, input: Value) -> Output {
        self.hook("PreToolUse", self.call(agent, tool, input))
    }

    pub fn ask_write(&self, agent: &str, path: &str) -> Output {
        self.ask(
            agent,
            "Write",
            json!({"file_path": self.root.join(path), "content": "x"}),
        )
    }

    pub fn ask_bash(&self, agent: &str, command: &str) -> Output {
        self.ask(agent, "Bash", json!({"command": command}))
    }

    /// Writes a file as the Write tool does, and returns what the hook says afterwards.
    #[track_caller]
    pub fn agent_writes(&self, path: &str, text: &str) -> Output {
        let call = self.call(
            "main",
            "Write",
            json!({"file_path": self.root.join(path), "content": text}),
        );
        self.hook("PreToolUse", call.clone()).is_silent();
        self.write(path, text);
        self.hook("PostToolUse", call)
    }

    /// Runs a command as the Bash tool does, with any question answered yes. Returns its output and
    /// the hook's.
    #[track_caller]
    pub fn agent_runs(&self, script: &str) -> (Output, Output) {
        let mut call = self.call("main", "Bash", json!({"command": script}));
        let before = self.hook("PreToolUse", call.clone());
        assert_ne!(before.verdict(), "deny", "{}", before.text());
        let output = self.sh(&format!(
            "export CLAUDECODE=1 CLAUDE_CODE_SESSION_ID={}\n{script}",
            self.session.get()
        ));
        let after = if output.code == 0 {
            call["tool_response"] = json!({"stdout": output.stdout, "stderr": output.stderr});
            self.hook("PostToolUse", call)
        } else {
            call["error"] = json!(output.text());
            self.hook("PostToolUseFailure", call)
        };
        (output, after)
    }

    /// What the hook says of a command, which is then reported as failed and never run.
    pub fn verdict_on(&self, command: &str) -> Output {
        let call = self.call("main", "Bash", json!({"command": command}));
        let answer = self.hook("PreToolUse", call.clone());
        self.hook("PostToolUseFailure", call);
        answer
    }

    #[track_caller]
    pub fn gives(&self, verdict: &str, commands: &[&str]) {
        let answers = commands
            .iter()
            .map(|command| (command, self.verdict_on(command)));
        let wrong: Vec<_> = answers
            .filter(|(_, answer)| answer.verdict() != verdict)
            .collect();
        assert!(wrong.is_empty(), "not {verdict}: {wrong:#?}");
    }

    /// Runs commands that the guard cannot see, from a script file.
    #[track_caller]
    pub fn agent_runs_hidden(&self, script: &str) -> (Output, Output) {
        self.write("../script.sh", script);
        self.agent_runs("bash ../script.sh")
    }
}
