//! The adapter for Cursor, written from its documentation.

use std::path::{Path, PathBuf};

use checkrein_core::client::ClientFacts;
use checkrein_core::event::{Action, Event, EventKind, Reply, ToolCall, Verdict};
use checkrein_core::policy::Policy;
use checkrein_core::tools::DEFAULT_AGENT;
use serde_json::{Value, json};

use crate::assets::{AssetKind, Shipped};
use crate::client::payload::{owned, required, text};
use crate::client::{Answer, Client, Obstacle, launch, payload};
use crate::sys::error::Result;

pub struct Cursor;

const FACTS: ClientFacts = ClientFacts {
    name: "cursor",
    title: "Cursor",
    signs: &[".cursor", ".cursorrules"],
    ignore_file: Some(".cursorignore"),
    hooks_file: ".cursor/hooks.json",
    user_files: &[".cursor/hooks.json"],
    instructions: &[".cursor/**"],
    mark_variable: "CURSOR_AGENT",
    project_variable: Some("CURSOR_PROJECT_DIR"),
    guard_event: "preToolUse",
    can_ask: false,
    names_subagents: false,
    masks_searches: false,
    folders: &[".cursor"],
    agents_folder: ".cursor/agents",
    commit_addresses: &["cursoragent@cursor.com"],
    names_mcp_servers: false,
    ..ClientFacts::BLANK
};

fn tool_call(payload: &Value, cwd: &Path) -> Result<ToolCall> {
    let name = required(payload, "tool_name")?;
    let input = payload.get("tool_input").unwrap_or(&Value::Null);
    // The file tools' inputs are not specified. One that names no file in any known way is refused.
    let file = || {
        required(input, "file_path path target_file target_notebook")
            .map(|path| payload::path(cwd, path))
    };
    // Cursor does not say which server a tool belongs to.
    let as_mcp = name
        .strip_prefix("MCP:")
        .map(|tool| format!("mcp__*__{tool}"));
    let (tool, actions) = match name {
        "Shell" => (
            "Bash",
            vec![payload::command_in(
                text(input, "working_directory cwd"),
                required(input, "command")?,
            )],
        ),
        "Read" => (name, vec![Action::Read(file()?)]),
        // Cursor also makes partial edits with this tool, so it does not count as replacing the
        // file.
        "Write" => (name, vec![Action::Write(file()?)]),
        "Delete" => ("Write", vec![Action::Delete(file()?)]),
        "Edit" | "StrReplace" | "EditNotebook" => ("Edit", payload::edit(file()?)),
        "Grep" => (
            name,
            payload::search(file().unwrap_or_else(|_| cwd.into()), text(input, "glob")),
        ),
        "Glob" | "WebFetch" | "WebSearch" => (name, Vec::new()),
        "Task" => (
            "Agent",
            vec![
                Action::Spawn(text(input, "subagent_type").unwrap_or(DEFAULT_AGENT).into()),
                Action::Prompt(owned(input, "prompt")),
            ],
        ),
        _ => (as_mcp.as_deref().unwrap_or(name), vec![Action::Opaque]),
    };
    Ok(ToolCall {
        runs_in_zsh: payload::is_zsh(&["SHELL"]),
        ..payload::call(payload, input, tool, actions)
    })
}

impl Client for Cursor {
    fn facts(&self) -> &'static ClientFacts {
        &FACTS
    }

    fn parse(&self, payload: &Value) -> Result<(Event, String)> {
        let name = required(payload, "hook_event_name")?;
        let began_in = self.project_dir().or_else(|| {
            Some(PathBuf::from(
                payload.pointer("/workspace_roots/0")?.as_str()?,
            ))
            .filter(|root| root.is_absolute())
        });
        let cwd = match &began_in {
            Some(folder) if owned(payload, "cwd").is_empty() => folder.clone(),
            _ => payload::cwd(payload)?,
        };
        let kind = match name {
            "sessionStart" => EventKind::Start,
            "beforeSubmitPrompt" => EventKind::Prompt(owned(payload, "prompt")),
            "preToolUse" => EventKind::BeforeTool(tool_call(payload, &cwd)?),
            "postToolUse" | "postToolUseFailure" => EventKind::AfterTool {
                call: tool_call(payload, &cwd)?,
                succeeded: name == "postToolUse",
                took: None,
                output: payload::output(payload, &["/tool_output", "/error_message"]),
            },
            "stop" if text(payload, "status").is_some_and(|status| status != "completed") => {
                EventKind::Interrupt
            }
            "stop" => payload::stop(payload.get("loop_count").is_some_and(|count| count != 0)),
            _ => EventKind::Other,
        };
        let event = payload::event(payload, began_in, cwd, kind);
        Ok((
            Event {
                conversation: owned(payload, "conversation_id session_id"),
                ..event
            },
            name.into(),
        ))
    }

    /// With `failClosed`, no output counts as a failure, and so does a guard's answer that lacks `permission`.
    fn render(&self, event_name: &str, reply: &Reply) -> Answer {
        let said = payload::for_model(reply);
        let body = match (reply.verdict, event_name) {
            (Verdict::Allow, "beforeSubmitPrompt") => json!({"continue": true}),
            (Verdict::Allow, "preToolUse") => json!({"permission": "allow"}),
            (Verdict::Allow, _) if said.is_empty() => json!({}),
            (Verdict::Allow, "stop") => json!({"followup_message": said}),
            (Verdict::Allow, _) => json!({"additional_context": said}),
            _ => json!({"permission": "deny", "user_message": said, "agent_message": said}),
        };
        Answer {
            stdout: format!("{body}\n"),
            ..Answer::default()
        }
    }

    fn hooks(&self) -> Vec<(&'static str, Value)> {
        let hook = |event: &str| {
            let is_guard = event == FACTS.guard_event;
            let if_missing = if is_guard {
                launch::IfMissing::Guard("permission")
            } else {
                launch::if_missing(&FACTS, event, "additional_context")
            };
            json!({"command": launch::HookLine::new(&FACTS, if_missing).in_users_shell().for_either_shell(), "timeout": 60, "failClosed": is_guard})
        };
        [
            "sessionStart",
            "beforeSubmitPrompt",
            "preToolUse",
            "postToolUse",
            "postToolUseFailure",
            "stop",
        ]
        .map(|event| (event, hook(event)))
        .into()
    }

    fn file(
        &self,
        shipped: &Shipped,
        policy: &Policy,
        _: &[&dyn Client],
    ) -> Option<(String, String)> {
        let name = shipped.name;
        let writes_nothing = policy
            .agent(name)
            .and_then(|agent| agent.write.as_ref())
            .is_some_and(|write| write.is_empty());
        Some(match shipped.part {
            AssetKind::Agent => (
                format!(".cursor/agents/{name}.md"),
                shipped.with_header(&format!("readonly: {writes_nothing}\n")),
            ),
            AssetKind::Command => (
                format!(".cursor/commands/{name}.md"),
                shipped.without_arguments(),
            ),
            AssetKind::Rule => (
                format!(".cursor/rules/checkrein-{name}.mdc"),
                format!("---\nalwaysApply: true\n---\n\n{}", shipped.text),
            ),
        })
    }

    /// Whether a workspace is trusted is kept in no documented file.
    fn obstacles(&self, _: &Path) -> Vec<Obstacle> {
        Vec::new()
    }

    fn sample_write(&self, file: &Path) -> Value {
        json!({"tool_name": "Write", "tool_input": {"file_path": file.to_string_lossy()}})
    }
}
