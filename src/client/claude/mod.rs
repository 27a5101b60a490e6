//! The adapter for Claude Code.

pub mod settings;
mod skills;
mod transcript;

use std::path::{Path, PathBuf};
use std::time::Duration;

use checkrein_core::client::ClientFacts;
use checkrein_core::diagnostic::Severity;
use checkrein_core::event::{
    Action, EndedTask, Event, EventKind, ExitStatus, Reply, ToolCall, ToolOutput, Verdict,
};
use checkrein_core::policy::Policy;
use checkrein_core::tools;
use serde_json::{Value, json};

use crate::assets::{AssetKind, Shipped};
use crate::client::payload::{flag, owned, required, text};
use crate::client::settings::Settings;
use crate::client::{Answer, Client, Headless, Obstacle, TypedPromptCheck, payload};
use crate::sys::error::Result;
use crate::sys::files;

pub struct Claude;

const FACTS: ClientFacts = ClientFacts {
    name: "claude",
    title: "Claude Code",
    signs: &[".claude", "CLAUDE.md"],
    hooks_file: settings::PROJECT,
    hook_files: &[settings::LOCAL],
    instructions: &[
        "CLAUDE.md",
        "CLAUDE.local.md",
        ".claude/**",
        "!.claude/agent-memory*/",
    ],
    bridge: Some("CLAUDE.md"),
    conversation_variables: &["CLAUDE_CODE_SESSION_ID"],
    mark_variable: "CLAUDECODE",
    project_variable: Some("CLAUDE_PROJECT_DIR"),
    guard_event: "PreToolUse",
    can_ask: true,
    names_subagents: true,
    masks_searches: true,
    // Older ones ignore `onFailure`, and let a tool run when its hook cannot start.
    oldest_version: Some("2.1.295"),
    folders: &[".claude"],
    personal_settings: Some(settings::LOCAL),
    credential_files: &[".claude/.credentials.json"],
    runtime_files: &[
        ".claude/worktrees",
        ".claude/scheduled_tasks.json",
        ".claude/scheduled_tasks.lock",
        ".claude/agent-memory",
        ".claude/agent-memory-local",
    ],
    agents_folder: ".claude/agents",
    model_families: &["Opus", "Sonnet", "Haiku"],
    read_only_agents: &["Explore", "Plan"],
    other_marks: &[
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_PID",
    ],
    commit_addresses: &[
        "noreply@anthropic.com",
        "claude@anthropic.com",
        "*claude[bot]@users.noreply.github.com",
    ],
    ..ClientFacts::BLANK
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
    } else if response.get("interrupted") == Some(&Value::Bool(true)) {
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
        let task = |notice: &str| {
            let field = |name: &str| {
                Some(
                    notice
                        .split_once(&format!("<{name}>"))?
                        .1
                        .split_once(&format!("</{name}>"))?
                        .0,
                )
            };
            let code = field("summary")?
                .rsplit_once("exit code ")
                .map(|(_, code)| code);
            Some(EndedTask {
                call: field("tool-use-id")?.to_owned(),
                exit: ExitStatus::of_code(code.unwrap_or_default()),
                output_file: field("output-file")?.into(),
            })
        };
        prompt
            .split("<task-notification>")
            .skip(1)
            .filter_map(task)
            .collect()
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

    fn config_dir(&self) -> Option<PathBuf> {
        settings::config_dir()
    }

    fn outside_hook_files(&self) -> Vec<PathBuf> {
        settings::outside_files()
    }

    fn typed_prompt_check(&self) -> Option<TypedPromptCheck> {
        Some(transcript::was_typed)
    }

    fn parse(&self, payload: &Value) -> Result<(Event, String)> {
        let name = required(payload, "hook_event_name")?;
        let began_in = self.project_dir();
        let cwd = payload::cwd(payload)?;
        let call = || tool_call(payload, name, &cwd, began_in.as_deref());
        let kind = match name {
            "SessionStart" => EventKind::Start,
            "UserPromptSubmit" => EventKind::Prompt(owned(payload, "prompt")),
            "SubagentStart" => EventKind::SubagentStart,
            "SubagentStop" => EventKind::SubagentStop(owned(payload, "last_assistant_message")),
            "PreToolUse" | "PreSkillShellCommand" => EventKind::BeforeTool(call()?),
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
        Ok((
            payload::event(payload, began_in, cwd, kind),
            name.to_owned(),
        ))
    }

    fn render(&self, event_name: &str, reply: &Reply) -> Answer {
        let for_model = payload::for_model(reply);
        let body = match (reply.verdict, event_name) {
            (Verdict::Allow, _) if reply.output.is_some() => Some(json!({"hookSpecificOutput": {
                "hookEventName": event_name, "updatedToolOutput": reply.output, "additionalContext": for_model,
            }})),
            (Verdict::Allow, _) if reply.input.is_some() => Some(json!({"hookSpecificOutput": {
                "hookEventName": event_name, "updatedInput": reply.input, "additionalContext": for_model,
            }})),
            // Answering "allow" would skip the user's own permission prompt.
            (Verdict::Allow, _) => {
                (!for_model.is_empty()).then(|| payload::context(event_name, &for_model))
            }
            (_, "ConfigChange") => return self.refuse(&for_model),
            _ => Some(payload::decision(event_name, reply)),
        };
        payload::answer(body, &reply.for_user)
    }

    fn hooks(&self) -> Vec<(&'static str, Value)> {
        settings::our_hooks()
    }

    fn file(&self, shipped: &Shipped, _: &Policy, _: &[&dyn Client]) -> Option<(String, String)> {
        let start = match shipped.part {
            AssetKind::Agent => "agents/",
            AssetKind::Command => "commands/",
            AssetKind::Rule => "rules/checkrein-",
        };
        Some((
            format!(".claude/{start}{}.md", shipped.name),
            shipped.text.into(),
        ))
    }

    fn obstacles(&self, root: &Path) -> Vec<Obstacle> {
        let own = [root.join(settings::PROJECT), root.join(settings::LOCAL)]
            .into_iter()
            .chain(settings::config_dir().map(|folder| folder.join("settings.json")));
        let managed = settings::outside_files()
            .into_iter()
            .map(|folder| folder.join("managed-settings.json"));
        let mut found = Vec::new();
        for (index, file) in own.chain(managed).enumerate() {
            let settings = Settings::lenient(&file);
            let shown = file.strip_prefix(root).unwrap_or(&file).display();
            let off = ["disableAllHooks", "allowManagedHooksOnly"]
                .into_iter()
                .find(|key| flag(&settings.0, key));
            found.extend(off.map(|key| {
                (
                    Severity::Error,
                    format!("{shown} sets {key}, so the project's hooks are disabled"),
                    "remove that setting".into(),
                )
            }));
            // The client runs a command once, however many files list it.
            let commands = |settings: &Settings| {
                settings
                    .ours(FACTS.guard_event)
                    .into_iter()
                    .map(|(_, hook)| hook.get("command").cloned())
                    .collect::<Vec<_>>()
            };
            let (own, shared) = (
                commands(&settings),
                commands(&Settings::lenient(&root.join(settings::PROJECT))),
            );
            if index > 0 && !own.is_empty() && !shared.is_empty() && own != shared {
                found.push((
                    Severity::Warning,
                    format!("the hooks are registered twice: {shown} brings them too"),
                    "run `checkrein init`, or take them out of that file".into(),
                ));
            }
        }
        found
    }

    fn sample_write(&self, file: &Path) -> Value {
        json!({"tool_name": "Write", "tool_use_id": "probe", "tool_input": {"file_path": file.to_string_lossy()}})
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
    let tasks = payload
        .get("background_tasks")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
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

fn tool_call(
    payload: &Value,
    event_name: &str,
    cwd: &Path,
    began_in: Option<&Path>,
) -> Result<ToolCall> {
    let tool = tools::usual_name(required(payload, "tool_name")?);
    let input = payload.get("tool_input").unwrap_or(&Value::Null);
    let file = |key: &str| required(input, key).map(|path| payload::path(cwd, path));
    let mut actions = match tool {
        "SubagentHandback" => vec![Action::Report(owned(input, "message"))],
        "Read" => vec![Action::Read(file("file_path")?)],
        "Write" => vec![Action::Replace(file("file_path")?)],
        "Edit" | "MultiEdit" => payload::edit(file("file_path")?),
        "NotebookEdit" => vec![Action::Write(file("notebook_path")?)],
        "Grep" => payload::search(
            payload::path(cwd, text(input, "path").unwrap_or(".")),
            text(input, "glob"),
        ),
        "Bash" => vec![Action::Bash(required(input, "command")?.to_owned())],
        "Monitor" => text(input, "command")
            .map(|command| Action::Bash(command.to_owned()))
            .into_iter()
            .collect(),
        "PowerShell" => vec![Action::PowerShell(required(input, "command")?.to_owned())],
        "Agent" => vec![Action::Spawn(
            text(input, "subagent_type")
                .filter(|name| !name.is_empty())
                .unwrap_or(tools::DEFAULT_AGENT)
                .to_owned(),
        )],
        "Workflow" => {
            let saved = text(input, "name").map(|name| {
                began_in
                    .unwrap_or(cwd)
                    .join(format!(".claude/workflows/{name}.js"))
            });
            let script_file = file("scriptPath").ok();
            let scripts = [script_file.clone(), saved]
                .into_iter()
                .flatten()
                .filter_map(|file| files::read_lossy(&file))
                .collect::<String>()
                + &owned(input, "script");
            skills::workflow_agents(Some(&scripts))
                .into_iter()
                .map(Action::Spawn)
                .chain(script_file.map(Action::Read))
                .collect()
        }
        "Artifact" | "Projects" | "SendUserFile" | "LSP" => {
            let listed = ["file_paths", "files"]
                .iter()
                .filter_map(|key| input.get(key)?.as_array())
                .flatten()
                .filter_map(Value::as_str);
            let sent = ["file_path", "filePath", "local_path"]
                .iter()
                .filter_map(|key| text(input, key))
                .chain(listed);
            let written = file("out_dir").ok().map(|folder| {
                Action::Write(folder.join(checkrein_shell::value::BELOW.to_string()))
            });
            sent.map(|path| Action::Read(payload::path(cwd, path)))
                .chain(written)
                .collect()
        }
        "ExitWorktree" if flag(input, "discard_changes") => {
            vec![Action::Bash("git worktree remove --force .".into())]
        }
        "RemoteTrigger" => input
            .get("body")
            .map(payload::strings)
            .unwrap_or_default()
            .into_iter()
            .map(|text| Action::Prompt(text.into()))
            .collect(),
        "Skill" => skills::forked_agent(&owned(input, "skill"), began_in.unwrap_or(cwd))
            .map(Action::Spawn)
            .into_iter()
            .collect(),
        _ if tool.starts_with("mcp__") => vec![Action::Opaque],
        _ => Vec::new(),
    };
    if checkrein_shell::text::listed(tools::SEND_PROMPTS, tool) {
        actions.extend(
            ["prompt", "message", "content"]
                .iter()
                .filter_map(|key| Some(Action::Prompt(text(input, key)?.into()))),
        );
    }
    // A rule on a server's tools also covers reading its resources.
    let server = match text(input, "server") {
        Some(server) if tool.contains("Mcp") => Some(format!("mcp__{server}__resources")),
        _ => None,
    };
    let other_names = server
        .into_iter()
        .chain((tool == "PowerShell").then(|| "Bash".into()))
        .collect();
    Ok(ToolCall {
        other_names,
        rewritable: (tool == "Bash" && event_name == "PreToolUse").then(|| input.clone()),
        runs_in_zsh: payload::is_zsh(&["CLAUDE_CODE_SHELL", "SHELL"]),
        in_background: tool == "Monitor" || flag(input, "run_in_background"),
        reports_end: event_name != "PreSkillShellCommand",
        ..payload::call(payload, input, tool, actions)
    })
}
