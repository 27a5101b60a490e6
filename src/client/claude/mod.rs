//! The adapter for Claude Code.

mod calls;
mod settings;
mod skills;
mod transcript;

use std::path::{Path, PathBuf};
use std::time::Duration;

use checkrein_core::client::ClientFacts;
use checkrein_core::diagnostic::Severity;
use checkrein_core::event::{EndedTask, Event, EventKind, ExitStatus, Reply, ToolOutput, Verdict};
use checkrein_core::policy::Policy;
use serde_json::{Value, json};

use crate::assets::{AssetKind, Shipped};
use crate::client;
use crate::client::claude::settings::SKILL_SHELL_EVENT;
use crate::client::payload::{flag, owned, text};
use crate::client::settings::Settings;
use crate::client::{
    Answer, Client, ClientFile, Headless, Obstacle, TypedPromptCheck, answer, payload,
};
use crate::sys::error::Result;

pub struct Claude;

const FACTS: ClientFacts = ClientFacts {
    name: "claude",
    title: "Claude Code",
    // Older ones ignore `onFailure`, and let a tool run when its hook cannot start.
    oldest_version: Some("2.1.295"),
    signs: &[".claude", "CLAUDE.md"],
    folders: &[".claude"],
    hooks_file: settings::PROJECT,
    allows_comments: false,
    hook_files: &[settings::LOCAL],
    personal_settings: Some(settings::LOCAL),
    user_files: &[],
    credential_files: &[".claude/.credentials.json"],
    runtime_files: &[
        ".claude/worktrees",
        ".claude/scheduled_tasks.json",
        ".claude/scheduled_tasks.lock",
        ".claude/agent-memory",
        ".claude/agent-memory-local",
    ],
    ignore_file: None,
    agents_folder: ".claude/agents",
    instructions: &[
        "CLAUDE.md",
        "CLAUDE.local.md",
        ".claude/**",
        "!.claude/agent-memory*/",
    ],
    own_instructions_file: Some("CLAUDE.md"),
    needs_inline_rules: false,
    model_families: &["Opus", "Sonnet", "Haiku"],
    read_only_agents: &["Explore", "Plan"],
    conversation_variables: &["CLAUDE_CODE_SESSION_ID"],
    mark_variable: "CLAUDECODE",
    other_marks: &[
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_PID",
    ],
    project_variable: Some("CLAUDE_PROJECT_DIR"),
    commit_addresses: &[
        "noreply@anthropic.com",
        "claude@anthropic.com",
        "*claude[bot]@users.noreply.github.com",
    ],
    guard_event: "PreToolUse",
    can_ask: true,
    needs_root: false,
    names_subagents: true,
    enforces_agent_tools: false,
    names_mcp_servers: true,
    masks_searches: true,
    limitation: None,
};

pub const HEADLESS: Headless = Headless {
    command: "claude -p --allowedTools Read,Write,Edit,Bash,Glob,Grep",
    model_variables: &[
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_MODEL",
    ],
    key_variables: &[
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
    ],
    provider_variables: &[
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
    ],
    address_variable: "ANTHROPIC_BASE_URL",
    default_host: "api.anthropic.com",
    temp_variable: "CLAUDE_CODE_TMPDIR",
    environment: &[("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")],
    installation: ".local/share/claude",
    shared_temp: "/tmp/claude",
};

pub const PROCESS_VARIABLE: &str = "CLAUDE_PID";

/// Works out a command's exit status. The payload of a successful call has no exit code. Claude
/// Code also counts status 1 as a success if the command ends in grep or the like, and then adds a
/// field that explains the status.
fn exit_status(payload: &Value) -> ExitStatus {
    let Some(response) = payload.get("tool_response") else {
        let code = text(payload, "error").and_then(|error| error.strip_prefix("Exit code "));
        return ExitStatus::of_code(code.unwrap_or_default());
    };
    let is_explained = ["exitMeaning", "returnCodeInterpretation"]
        .iter()
        .any(|field| response.get(field).is_some_and(Value::is_string));
    if is_explained {
        ExitStatus::Failure
    } else if flag(response, "interrupted") {
        ExitStatus::Unknown
    } else {
        ExitStatus::Success
    }
}

impl Client for Claude {
    fn facts(&self) -> &'static ClientFacts {
        &FACTS
    }

    fn is_own_message(&self, prompt: &str) -> bool {
        ["<task-notification>", "<agent-message"]
            .iter()
            .any(|start| prompt.trim_start().starts_with(start))
    }

    fn ended_tasks(&self, prompt: &str) -> Vec<EndedTask> {
        let notices = prompt.split("<task-notification>").skip(1);
        notices.filter_map(ended_task).collect()
    }

    fn other_guard_events(&self) -> &'static [&'static str] {
        &[SKILL_SHELL_EVENT]
    }

    fn runs_as_plugin(&self) -> bool {
        std::env::var_os("CLAUDE_PLUGIN_ROOT").is_some()
    }

    fn add_to_shell(&self, line: &str) -> bool {
        use std::io::Write;
        let append = |file| {
            std::fs::File::options()
                .create(true)
                .append(true)
                .open(file)?
                .write_all(line.as_bytes())
        };
        std::env::var_os("CLAUDE_ENV_FILE").is_some_and(|file| append(file).is_ok())
    }

    fn moved_folder(&self) -> Option<PathBuf> {
        client::folder_in_variable("CLAUDE_CONFIG_DIR")
    }

    fn outside_hook_files(&self) -> Vec<PathBuf> {
        settings::outside_files()
    }

    fn typed_prompt_check(&self) -> Option<TypedPromptCheck> {
        Some(transcript::was_typed)
    }

    fn event(&self, name: &str, payload: &Value) -> Result<Event> {
        let began_in = self.project_dir();
        let cwd = payload::cwd(payload)?;
        let call = || calls::tool_call(payload, name, &cwd, began_in.as_ref().unwrap_or(&cwd));
        let kind = match name {
            "SessionStart" => EventKind::Start,
            "UserPromptSubmit" => EventKind::Prompt(owned(payload, "prompt")),
            "SubagentStart" => EventKind::SubagentStart,
            "SubagentStop" => EventKind::SubagentStop(owned(payload, "last_assistant_message")),
            "PreToolUse" | SKILL_SHELL_EVENT => EventKind::BeforeTool(call()?),
            "PostToolUse" | "PostToolUseFailure" => EventKind::AfterTool {
                call: call()?,
                succeeded: name == "PostToolUse",
                took: payload
                    .get("duration_ms")
                    .and_then(Value::as_u64)
                    .map(Duration::from_millis),
                // The output of a call that failed cannot be replaced.
                output: ToolOutput {
                    exit: exit_status(payload),
                    is_replaceable: name == "PostToolUse",
                    ..payload::output(payload, &["/tool_response", "/error"])
                },
            },
            "Stop" => stop(payload),
            "Interrupt" => EventKind::Interrupt,
            "ConfigChange" => text(payload, "file_path").map_or(EventKind::Other, |path| {
                EventKind::SettingsChanged(path.into())
            }),
            _ => EventKind::Other,
        };
        Ok(payload::event(payload, began_in, cwd, kind))
    }

    fn render(&self, event_name: &str, reply: &Reply) -> Answer {
        let for_model = answer::for_model(reply);
        let body = match (reply.verdict, event_name) {
            (Verdict::Allow, _) if reply.output.is_some() => Some(json!({"hookSpecificOutput": {
                "hookEventName": event_name,
                "updatedToolOutput": reply.output,
                "additionalContext": for_model,
            }})),
            (Verdict::Allow, _) if reply.input.is_some() => Some(json!({"hookSpecificOutput": {
                "hookEventName": event_name,
                "updatedInput": reply.input,
                "additionalContext": for_model,
            }})),
            // Answering "allow" would skip the user's own permission prompt.
            (Verdict::Allow, _) => {
                (!for_model.is_empty()).then(|| answer::context(event_name, &for_model))
            }
            (_, "ConfigChange") => return self.refuse(&for_model),
            _ => Some(answer::decision(event_name, reply)),
        };
        answer::of(body, &reply.for_user)
    }

    fn hooked_events(&self) -> &'static [&'static str] {
        settings::EVENTS
    }

    fn hook(&self, event: &str) -> Value {
        settings::our_hook(event)
    }

    fn file(&self, shipped: &Shipped, _: &Policy) -> Option<ClientFile> {
        let start = match shipped.kind {
            AssetKind::Agent => "agents/",
            AssetKind::Command => "commands/",
            AssetKind::Rule => "rules/checkrein-",
        };
        let path = format!(".claude/{start}{}.md", shipped.name);
        Some(ClientFile::new(path, shipped.text.into()))
    }

    fn obstacles(&self, root: &Path) -> Vec<Obstacle> {
        let own = [root.join(settings::PROJECT), root.join(settings::LOCAL)]
            .into_iter()
            .chain(settings::config_dir().map(|folder| folder.join("settings.json")));
        let managed = settings::outside_files()
            .into_iter()
            .map(|folder| folder.join("managed-settings.json"));
        let project = Settings::lenient(&root.join(settings::PROJECT));
        let shared = guard_commands(&project);
        let mut found = Vec::new();
        for file in own.chain(managed) {
            let settings = Settings::lenient(&file);
            let shown = file.strip_prefix(root).unwrap_or(&file).display();
            let switches = ["disableAllHooks", "allowManagedHooksOnly"];
            if let Some(key) = switches.iter().find(|key| flag(&settings.0, key)) {
                found.push(Obstacle::setting(format!(
                    "{shown} sets {key}, so the project's hooks are disabled"
                )));
            }
            // The client runs a command once, however many files list it.
            let own = guard_commands(&settings);
            if !own.is_empty() && !shared.is_empty() && own != shared {
                found.push(Obstacle::new(
                    Severity::Warning,
                    format!("the hooks are registered twice: {shown} brings them too"),
                    "run `checkrein init`, or take them out of that file",
                ));
            }
        }
        found
    }

    fn sample_write(&self, file: &Path) -> Value {
        let input = json!({"file_path": file.to_string_lossy()});
        json!({"tool_name": "Write", "tool_use_id": "probe", "tool_input": input})
    }
}

fn stop(payload: &Value) -> EventKind {
    // A dev server or a monitor may run for hours, and must not hold the reminders back.
    let is_command = |task: &&Value| {
        text(task, "type").is_some_and(|kind| {
            ["shell", "bash", "monitor"]
                .iter()
                .any(|word| kind.contains(word))
        })
    };
    let tasks = payload::items(payload.get("background_tasks")).iter();
    let running = tasks.filter(|task| {
        text(task, "status").is_none_or(|status| status == "running" || status == "pending")
    });
    let (commands, agents): (Vec<_>, Vec<_>) = running.partition(is_command);
    EventKind::Stop {
        is_repeat: flag(payload, "stop_hook_active"),
        subagents_running: !agents.is_empty(),
        commands_running: !commands.is_empty(),
    }
}

/// Reads the notice that a command in the background has ended.
fn ended_task(notice: &str) -> Option<EndedTask> {
    let field = |name: &str| {
        let (_, rest) = notice.split_once(&format!("<{name}>"))?;
        let (value, _) = rest.split_once(&format!("</{name}>"))?;
        Some(value)
    };
    let (_, code) = field("summary")?
        .rsplit_once("exit code ")
        .unwrap_or_default();
    Some(EndedTask {
        call: field("tool-use-id")?.to_owned(),
        exit: ExitStatus::of_code(code),
        output_file: field("output-file")?.into(),
    })
}

/// The command of each guard of ours that these settings register.
fn guard_commands(settings: &Settings) -> Vec<Option<&Value>> {
    let guards = settings.ours(FACTS.guard_event).into_iter();
    guards.map(|(_, hook)| hook.get("command")).collect()
}
