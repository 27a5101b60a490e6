//! Claude Code.

pub mod settings;
mod skills;
pub mod tools;
mod transcript;

use super::{Answer, Harness};
use crate::{
    error::{Error, Result},
    event::{Action, Caller, Event, Kind, Reply, ToolCall, Verdict},
};
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};

/// A longer context reaches the model only as a file's path.
const MAX_CONTEXT_CHARS: usize = 9_500;

pub struct Claude;

fn text<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object.get(key)?.as_str()
}

fn required<'a>(object: &'a Value, key: &str) -> Result<&'a str> {
    text(object, key).ok_or_else(|| Error::new(format!("the hook's input has no `{key}`")))
}

pub fn enclosing_conversation() -> Option<String> {
    std::env::var("CLAUDE_CODE_SESSION_ID")
        .ok()
        .or_else(|| std::env::var_os("CLAUDECODE").map(|_| String::new()))
}

pub fn runs_as_plugin() -> bool {
    std::env::var_os("CLAUDE_PLUGIN_ROOT").is_some()
}

impl Harness for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn witness(&self) -> Option<super::Witness> {
        Some(transcript::was_typed)
    }

    fn project_dir(&self) -> Option<PathBuf> {
        std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from).filter(|folder| folder.is_absolute())
    }

    fn parse(&self, payload: &[u8]) -> Result<(Event, String)> {
        let payload: Value = serde_json::from_slice(payload)
            .map_err(|cause| Error::new(format!("the hook's input is not JSON: {cause}")))?;
        let name = required(&payload, "hook_event_name")?;
        let began_in = self.project_dir();
        let cwd = text(&payload, "cwd")
            .map(PathBuf::from)
            .filter(|cwd| cwd.is_absolute())
            .or_else(|| std::env::current_dir().ok());
        let cwd = cwd.ok_or_else(|| Error::new("the hook's input has no `cwd`"))?;
        let call = || tool_call(&payload, name, &cwd, began_in.as_deref());
        let kind = match name {
            "SessionStart" => Kind::Start,
            "UserPromptSubmit" => Kind::Prompt(text(&payload, "prompt").unwrap_or_default().into()),
            "SubagentStart" => Kind::SubagentStart,
            "SubagentStop" => {
                Kind::SubagentStop(text(&payload, "last_assistant_message").unwrap_or_default().into())
            }
            "PreToolUse" | "PreSkillShellCommand" => Kind::BeforeTool(call()?),
            "PostToolUse" | "PostToolUseFailure" => Kind::AfterTool {
                call: call()?,
                succeeded: name == "PostToolUse",
                took_ms: payload.get("duration_ms").and_then(Value::as_u64),
            },
            "Stop" => stop(&payload),
            "Interrupt" => Kind::Interrupt,
            "ConfigChange" => {
                text(&payload, "file_path").map_or(Kind::Other, |path| Kind::SettingsChanged(path.into()))
            }
            _ => Kind::Other,
        };
        let caller_id = text(&payload, "agent_id").unwrap_or_default().to_owned();
        let caller = match text(&payload, "agent_type").filter(|name| !name.is_empty()) {
            Some(name) => Caller::named(name),
            None if caller_id.is_empty() => Caller::Main,
            None => Caller::Unnamed,
        };
        let conversation = text(&payload, "session_id").unwrap_or_default().to_owned();
        let transcript =
            text(&payload, "transcript_path").map(PathBuf::from).filter(|path| path.is_absolute());
        Ok((
            Event {
                conversation,
                began_in,
                cwd,
                transcript,
                caller,
                caller_id,
                model: text(&payload, "model").map(str::to_owned),
                kind,
            },
            name.to_owned(),
        ))
    }

    fn render(&self, event_name: &str, reply: &Reply) -> Answer {
        let for_model: String = reply.for_model.join("\n\n").chars().take(MAX_CONTEXT_CHARS).collect();
        let mut answer = Map::new();
        let specific = match (reply.verdict, event_name) {
            // Answering "allow" would skip the user's own permission prompt.
            (Verdict::Allow, _) if for_model.is_empty() => None,
            (Verdict::Allow, _) => Some(json!({"hookEventName": event_name, "additionalContext": for_model})),
            (_, "ConfigChange") => return self.refuse(&for_model),
            (verdict, _) => Some(
                json!({"hookEventName": event_name, "permissionDecision": verdict.word(), "permissionDecisionReason": for_model}),
            ),
        };
        answer.extend(specific.map(|specific| ("hookSpecificOutput".to_owned(), specific)));
        if !reply.for_user.is_empty() {
            answer.insert("systemMessage".into(), reply.for_user.join("\n").into());
        }
        Answer {
            stdout: if answer.is_empty() { String::new() } else { format!("{}\n", Value::Object(answer)) },
            ..Answer::default()
        }
    }

    fn may_guard(&self, payload: &[u8]) -> bool {
        // Inside a JSON string the quotes would be escaped, so this finds only the real key.
        let payload = String::from_utf8_lossy(payload);
        let name = payload.split_once("\"hook_event_name\"").and_then(|(_, rest)| rest.split('"').nth(1));
        name.map_or(!payload.contains("\"stop_hook_active\""), |name| {
            ["PreToolUse", "PreSkillShellCommand"].iter().any(|guarded| guarded.starts_with(name))
        })
    }

    fn refuse(&self, reason: &str) -> Answer {
        Answer { stdout: String::new(), stderr: format!("{reason}\n"), code: 2 }
    }
}

fn stop(payload: &Value) -> Kind {
    // A dev server or a monitor may run for hours, and must not hold the reminders back.
    let is_agent = |task: &Value| {
        let is_command = text(task, "type")
            .is_some_and(|kind| ["shell", "bash", "monitor"].iter().any(|word| kind.contains(word)));
        !is_command && text(task, "status").is_none_or(|status| status == "running" || status == "pending")
    };
    Kind::Stop {
        is_repeat: payload.get("stop_hook_active").and_then(Value::as_bool).unwrap_or(false),
        subagents_running: payload
            .get("background_tasks")
            .and_then(Value::as_array)
            .is_some_and(|tasks| tasks.iter().any(is_agent)),
    }
}

fn tool_call(payload: &Value, event_name: &str, cwd: &Path, began_in: Option<&Path>) -> Result<ToolCall> {
    let tool = tools::usual_name(required(payload, "tool_name")?);
    let input = payload.get("tool_input").unwrap_or(&Value::Null);
    let path = |text: &str| match text.strip_prefix("~/").zip(super::home()) {
        Some((rest, home)) => home.join(rest),
        None => cwd.join(text),
    };
    let mut actions = match tool {
        "SubagentHandback" => vec![Action::Report(text(input, "message").unwrap_or_default().into())],
        "Read" => vec![Action::Read(path(required(input, "file_path")?))],
        "Write" => vec![Action::Write(path(required(input, "file_path")?))],
        // An edit's result shows the lines around it.
        "Edit" | "MultiEdit" => {
            let file = path(required(input, "file_path")?);
            vec![Action::Write(file.clone()), Action::Read(file)]
        }
        "NotebookEdit" => vec![Action::Write(path(required(input, "notebook_path")?))],
        "Grep" => {
            let searched = path(text(input, "path").unwrap_or("."));
            let globs = text(input, "glob")
                .unwrap_or_default()
                .split([' ', ','])
                .filter(|glob| !glob.is_empty() && !glob.starts_with('!'));
            let named = globs.map(|glob| {
                searched.join(glob.trim_start_matches("**/").trim_start_matches('/').trim_matches(['{', '}']))
            });
            named.chain([searched.clone()]).map(Action::Read).collect()
        }
        "Bash" => vec![Action::Bash(required(input, "command")?.to_owned())],
        "Monitor" => {
            text(input, "command").map(|command| Action::Bash(command.to_owned())).into_iter().collect()
        }
        "PowerShell" => vec![Action::OtherShell],
        "Agent" => vec![Action::Spawn(
            text(input, "subagent_type")
                .filter(|name| !name.is_empty())
                .unwrap_or(tools::DEFAULT_AGENT)
                .to_owned(),
        )],
        "Workflow" => skills::workflow_agents(text(input, "script")).into_iter().map(Action::Spawn).collect(),
        "Skill" => skills::forked_agent(text(input, "skill").unwrap_or_default(), began_in.unwrap_or(cwd))
            .map(Action::Spawn)
            .into_iter()
            .collect(),
        _ if tool.starts_with("mcp__") => vec![Action::Opaque],
        _ => Vec::new(),
    };
    if crate::text::listed(tools::SEND_PROMPTS, tool) {
        actions.extend(
            ["prompt", "message", "content"]
                .iter()
                .filter_map(|key| Some(Action::Prompt(text(input, key)?.into()))),
        );
    }
    Ok(ToolCall {
        id: text(payload, "tool_use_id").unwrap_or_default().to_owned(),
        tool: tool.to_owned(),
        actions,
        in_background: tool == "Monitor"
            || input.get("run_in_background").and_then(Value::as_bool).unwrap_or(false),
        reports_end: event_name != "PreSkillShellCommand",
    })
}
