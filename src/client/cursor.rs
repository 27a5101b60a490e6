//! The adapter for Cursor. It is written from Cursor's documentation, and no test runs the real
//! client.

use std::path::{Path, PathBuf};

use checkrein_core::client::ClientFacts;
use checkrein_core::event::{Action, Event, EventKind, Reply, ToolCall, Verdict};
use checkrein_core::policy::Policy;
use checkrein_core::tools::DEFAULT_AGENT;
use serde_json::{Value, json};

use crate::assets::{AssetKind, Shipped};
use crate::client::launch::{HookLine, IfMissing};
use crate::client::payload::{owned, required, text};
use crate::client::{Answer, Client, ClientFile, Obstacle, answer, payload};
use crate::sys::error::Result;

pub struct Cursor;

const FACTS: ClientFacts = ClientFacts {
    name: "cursor",
    title: "Cursor",
    oldest_version: None,
    signs: &[".cursor", ".cursorrules"],
    folders: &[".cursor"],
    hooks_file: ".cursor/hooks.json",
    allows_comments: false,
    hook_files: &[],
    personal_settings: None,
    user_files: &[".cursor/hooks.json"],
    credential_files: &[".config/cursor/auth.json", ".cursor/auth.json"],
    runtime_files: &[],
    ignore_file: Some(".cursorignore"),
    agents_folder: ".cursor/agents",
    instructions: &[".cursor/**"],
    own_instructions_file: None,
    needs_inline_rules: false,
    model_families: &[],
    read_only_agents: &[],
    conversation_variables: &[],
    mark_variable: "CURSOR_AGENT",
    other_marks: &[],
    project_variable: Some("CURSOR_PROJECT_DIR"),
    commit_addresses: &["cursoragent@cursor.com"],
    guard_event: "preToolUse",
    can_ask: false,
    needs_root: false,
    names_subagents: false,
    enforces_agent_tools: false,
    names_mcp_servers: false,
    masks_searches: false,
    limitation: None,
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

    fn event(&self, name: &str, payload: &Value) -> Result<Event> {
        let workspace = payload
            .pointer("/workspace_roots/0")
            .and_then(Value::as_str);
        let workspace = workspace
            .map(PathBuf::from)
            .filter(|root| root.is_absolute());
        let began_in = self.project_dir().or(workspace);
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
        Ok(Event {
            conversation: owned(payload, "conversation_id session_id"),
            ..payload::event(payload, began_in, cwd, kind)
        })
    }

    /// With `failClosed`, no output counts as a failure, and so does a guard's answer that lacks
    /// `permission`.
    fn render(&self, event_name: &str, reply: &Reply) -> Answer {
        let said = answer::for_model(reply);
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

    fn hooked_events(&self) -> &'static [&'static str] {
        &[
            "sessionStart",
            "beforeSubmitPrompt",
            "preToolUse",
            "postToolUse",
            "postToolUseFailure",
            "stop",
        ]
    }

    fn hook(&self, event: &str) -> Value {
        let is_guard = event == FACTS.guard_event;
        let line = if is_guard {
            HookLine::new(&FACTS, IfMissing::Guard("permission"))
        } else {
            HookLine::for_event(&FACTS, event, "additional_context")
        };
        let command = line.in_users_shell().for_either_shell();
        json!({"command": command, "timeout": 60, "failClosed": is_guard})
    }

    fn file(&self, shipped: &Shipped, policy: &Policy) -> Option<ClientFile> {
        let name = shipped.name;
        let writes_nothing = policy
            .agent(name)
            .and_then(|agent| agent.write.as_ref())
            .is_some_and(|write| write.is_empty());
        Some(match shipped.kind {
            AssetKind::Agent => ClientFile::new(
                format!(".cursor/agents/{name}.md"),
                shipped.with_header(&format!("readonly: {writes_nothing}\n")),
            ),
            AssetKind::Command => ClientFile::new(
                format!(".cursor/commands/{name}.md"),
                shipped.without_arguments(),
            ),
            AssetKind::Rule => ClientFile::new(
                format!(".cursor/rules/checkrein-{name}.mdc"),
                format!("---\nalwaysApply: true\n---\n\n{}", shipped.text),
            ),
        })
    }

    /// Cursor documents no file that says whether a workspace is trusted, so nothing can be
    /// checked.
    fn obstacles(&self, _: &Path) -> Vec<Obstacle> {
        Vec::new()
    }

    fn sample_write(&self, file: &Path) -> Value {
        json!({"tool_name": "Write", "tool_input": {"file_path": file.to_string_lossy()}})
    }
}
