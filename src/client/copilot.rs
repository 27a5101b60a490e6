//! The adapter for GitHub Copilot CLI, and for the file and shell tools of VS Code's Local harness.
//!
//! Copilot sends one of two forms of payload, depending on how the hook's event is spelt in the
//! file of hooks. Both are read here.

use std::path::{Path, PathBuf};

use checkrein_core::client::ClientFacts;
use checkrein_core::event::{
    Action, Event, EventKind, ExitStatus, Reply, ToolCall, ToolOutput, Verdict,
};
use checkrein_core::policy::Policy;
use checkrein_core::tools::DEFAULT_AGENT;
use checkrein_shell::text::listed;
use serde_json::{Value, json};

use crate::assets::{AssetKind, Shipped};
use crate::client;
use crate::client::launch::HookLine;
use crate::client::payload::{BOOKKEEPING, flag, owned, required, text};
use crate::client::settings::Settings;
use crate::client::{Answer, Client, ClientFile, Obstacle, answer, claude, patch, payload};
use crate::sys::error::Result;

pub struct Copilot;

const FACTS: ClientFacts = ClientFacts {
    name: "copilot",
    title: "Copilot",
    oldest_version: None,
    signs: &[
        ".github/copilot-instructions.md",
        ".github/copilot",
        ".github/hooks",
        ".github/agents",
        ".github/instructions",
        ".github/prompts",
    ],
    folders: &[".github"],
    hooks_file: ".github/hooks/checkrein.json",
    allows_comments: false,
    hook_files: &[".github/hooks", ".github/copilot"],
    personal_settings: None,
    user_files: &[
        ".copilot/config.json",
        ".copilot/settings.json",
        ".copilot/hooks",
    ],
    // The token is kept here where the system has no keychain.
    credential_files: &[".copilot/config.json"],
    runtime_files: &[],
    ignore_file: None,
    agents_folder: ".github/agents",
    instructions: &[
        ".github/{agents,instructions,skills}/**",
        ".github/copilot-instructions.md",
    ],
    own_instructions_file: None,
    needs_inline_rules: false,
    model_families: &[],
    read_only_agents: &[],
    conversation_variables: &["COPILOT_AGENT_SESSION_ID"],
    mark_variable: "COPILOT_CLI",
    other_marks: &[],
    project_variable: Some("COPILOT_PROJECT_DIR"),
    commit_addresses: &[
        "*+copilot@users.noreply.github.com",
        "copilot@users.noreply.github.com",
        "*copilot-swe-agent[bot]@users.noreply.github.com",
        "copilot@github.com",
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

/// Some payloads do not name their event. The first of these fields that they have then tells it.
const EVENT_BY_FIELD: [(&str, &str); 8] = [
    ("toolResult", "PostToolUse"),
    ("error", "PostToolUseFailure"),
    ("toolArgs", "PreToolUse"),
    ("response", "SubagentStop"),
    ("agentName", "SubagentStart"),
    ("stopReason", "Stop"),
    ("prompt", "UserPromptSubmit"),
    ("source", "SessionStart"),
];

/// Our name for each tool, and the one that an agent's file uses.
const AGENT_TOOLS: [(&str, &str); 7] = [
    ("Read", "read"),
    ("Grep", "search"),
    ("Edit", "edit"),
    ("Bash", "execute"),
    ("Agent", "agent"),
    ("WebFetch", "web_fetch"),
    ("WebSearch", "web_search"),
];

const BOOKKEEPING_TOOLS: &str = "read_bash stop_bash list_bash read_agent list_agents \
    report_intent task_complete update_todo sql session_store_sql fetch_copilot_cli_documentation";

fn tool_call(payload: &Value, cwd: &Path) -> Result<ToolCall> {
    let name = required(payload, "tool_name toolName")?;
    let given = payload
        .get("tool_input")
        .or(payload.get("toolArgs"))
        .unwrap_or(&Value::Null);
    let decoded = given
        .as_str()
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    let input = decoded.as_ref().unwrap_or(given);
    // An MCP tool is `SERVER-TOOL`, and either may hold more dashes.
    let as_mcp: Vec<_> = name
        .match_indices('-')
        .take(8)
        .filter_map(|(at, _)| Some(format!("mcp__{}__{}", name.get(..at)?, name.get(at + 1..)?)))
        .collect();
    let (tool, actions) = match built_in_call(name, input, cwd)? {
        Some(call) => call,
        None => (
            as_mcp.last().map_or(name, String::as_str),
            vec![Action::Opaque],
        ),
    };
    let mut other_names = as_mcp.clone();
    if tool == "PowerShell" {
        other_names.push("Bash".into());
    }
    Ok(ToolCall {
        in_background: tool == "Bash"
            && (text(input, "mode") == Some("async") || flag(input, "detach")),
        other_names,
        ..payload::call(payload, input, tool, actions)
    })
}

/// Gives our name for one of Copilot's own tools, and what the call does. Any other tool gives
/// `None`.
fn built_in_call(
    name: &str,
    input: &Value,
    cwd: &Path,
) -> Result<Option<(&'static str, Vec<Action>)>> {
    let file = || required(input, "path file_path filePath").map(|path| payload::path(cwd, path));
    let command = |key: &str| required(input, key).map(str::to_owned);
    let prompt = || Action::Prompt(owned(input, "prompt message"));
    Ok(Some(match name.to_lowercase().as_str() {
        "edit" | "apply_patch" if text(input, "path file_path").is_none() => match input.as_str() {
            Some(patch) => patch::actions(patch, cwd)?,
            None => patch::actions(required(input, "input patch")?, cwd)?,
        },
        "bash" | "run_in_terminal" => ("Bash", vec![Action::Bash(command("command")?)]),
        "write_bash" => ("Bash", vec![Action::Bash(command("input")?)]),
        "powershell" => ("PowerShell", vec![Action::PowerShell(command("command")?)]),
        "view" | "read" | "read_file" => ("Read", vec![Action::Read(file()?)]),
        "create" | "write" | "create_file" => ("Write", vec![Action::Replace(file()?)]),
        "edit" | "replace_string_in_file" | "insert_edit_into_file" => {
            ("Edit", payload::edit(file()?))
        }
        "multi_replace_string_in_file" => {
            let mut actions = Vec::new();
            for edit in payload::items(input.get("replacements")) {
                let file = payload::path(cwd, required(edit, "filePath")?);
                actions.extend(payload::edit(file));
            }
            ("Edit", actions)
        }
        "grep" | "rg" => ("Grep", searches(input, cwd)),
        "glob" => ("Glob", Vec::new()),
        "skill" => ("Skill", Vec::new()),
        "web_fetch" | "webfetch" => ("WebFetch", Vec::new()),
        "web_search" | "websearch" => ("WebSearch", Vec::new()),
        "ask_user" | "askuserquestion" => ("AskUserQuestion", Vec::new()),
        "task" | "agent" => {
            let agent = text(input, "agent_type").unwrap_or(DEFAULT_AGENT);
            ("Agent", vec![Action::Spawn(agent.into()), prompt()])
        }
        "write_agent" => ("SendMessage", vec![prompt()]),
        "manage_schedule" => ("CronCreate", vec![prompt()]),
        own if listed(BOOKKEEPING_TOOLS, own) => (BOOKKEEPING, Vec::new()),
        _ => return Ok(None),
    }))
}

/// A search names a list of folders, one folder or none.
fn searches(input: &Value, cwd: &Path) -> Vec<Action> {
    let folders = match input.get("paths").and_then(Value::as_array) {
        Some(paths) => paths.iter().filter_map(Value::as_str).collect(),
        None => vec![text(input, "paths path").unwrap_or(".")],
    };
    let search = |folder| payload::search(payload::path(cwd, folder), text(input, "glob"));
    folders.into_iter().flat_map(search).collect()
}

fn tool_output(payload: &Value) -> ToolOutput {
    let fields = [
        "/tool_result/text_result_for_llm",
        "/toolResult/textResultForLlm",
        "/error",
    ];
    let mut output = payload::output(payload, &fields);
    // A command's output ends in a line such as `<shellId: 0 completed with exit code 1>`.
    let last_line = output.content.as_str().and_then(|text| text.lines().last());
    if let Some(report) = last_line.and_then(|line| line.strip_prefix("<shellId: "))
        && let Some((_, code)) = report.split_once(" with exit code ")
    {
        output.exit = ExitStatus::of_code(code);
    }
    output
}

impl Client for Copilot {
    fn facts(&self) -> &'static ClientFacts {
        &FACTS
    }

    fn event_name<'a>(&self, payload: &'a Value) -> Result<&'a str> {
        let implied = EVENT_BY_FIELD
            .iter()
            .find(|(field, _)| payload.get(field).is_some());
        let name = text(payload, "hook_event_name").or(implied.map(|(_, name)| *name));
        Ok(name.unwrap_or_default())
    }

    fn event(&self, name: &str, payload: &Value) -> Result<Event> {
        let cwd = payload::cwd(payload)?;
        let parent = text(payload, "parent_agent_id parentAgentId");
        let kind = match name {
            "SessionStart" => EventKind::Start,
            "UserPromptSubmit" => EventKind::Prompt(owned(payload, "prompt")),
            "SubagentStart" => EventKind::SubagentStart,
            "SubagentStop" => {
                EventKind::SubagentStop(owned(payload, "last_assistant_message response"))
            }
            "PreToolUse" => EventKind::BeforeTool(tool_call(payload, &cwd)?),
            "PostToolUse" | "PostToolUseFailure" => EventKind::AfterTool {
                call: tool_call(payload, &cwd)?,
                succeeded: name == "PostToolUse",
                took: None,
                output: ToolOutput {
                    is_replaceable: name == "PostToolUse",
                    ..tool_output(payload)
                },
            },
            // Copilot also sends `Stop` when a subagent ends.
            "Stop" if parent.is_none() => payload::stop(flag(payload, "stop_hook_active")),
            _ => EventKind::Other,
        };
        let mut event = payload::event(payload, self.project_dir(), cwd, kind);
        // Copilot gives a subagent its own session id, but its calls belong to the parent's
        // conversation.
        if let Some(parent) = parent {
            event.conversation = parent.to_owned();
        }
        Ok(event)
    }

    fn render(&self, event_name: &str, reply: &Reply) -> Answer {
        if let Some(text) = answer::replacement(reply) {
            let result = json!({"resultType": "success", "textResultForLlm": text});
            return answer::of(Some(json!({"modifiedResult": result})), &[]);
        }
        let said = answer::for_model(reply);
        let body = match (reply.verdict, event_name) {
            (Verdict::Allow, _) if said.is_empty() => None,
            (Verdict::Allow, "Stop" | "SubagentStop") => Some(answer::block(&said)),
            (Verdict::Allow, "PreToolUse") => Some(answer::context(event_name, &said)),
            (Verdict::Allow, _) => Some(json!({"additionalContext": said})),
            _ => Some(answer::decision(event_name, reply)),
        };
        answer::of(body, &[])
    }

    /// Copilot also refuses on exit code 2, but then drops the reason.
    fn refuse(&self, reason: &str) -> Answer {
        self.render(
            FACTS.guard_event,
            &Reply::refusal(Verdict::Deny, reason.into()),
        )
    }

    fn hooked_events(&self) -> &'static [&'static str] {
        &[
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "PostToolUseFailure",
            "SubagentStart",
            "SubagentStop",
            "Stop",
        ]
    }

    fn hook(&self, event: &str) -> Value {
        let line = HookLine::for_event(&FACTS, event, "additionalContext");
        json!({
            "type": "command",
            "bash": line.for_sh(),
            "powershell": line.for_powershell(),
            "timeoutSec": 60,
        })
    }

    fn file(&self, shipped: &Shipped, policy: &Policy) -> Option<ClientFile> {
        let name = shipped.name;
        Some(match shipped.kind {
            AssetKind::Agent => {
                let mut tools = shipped.tools(policy, &AGENT_TOOLS);
                for (server, tool) in shipped.mcp_tools(policy) {
                    if server != "*" {
                        tools.push(format!("\"{server}/{tool}\""));
                    }
                }
                ClientFile::new(
                    format!(".github/agents/{name}.agent.md"),
                    shipped.with_tools(&tools),
                )
            }
            AssetKind::Command => ClientFile::new(
                format!(".github/skills/{name}/SKILL.md"),
                shipped.as_skill(),
            ),
            AssetKind::Rule => ClientFile::new(
                format!(".github/instructions/checkrein-{name}.instructions.md"),
                format!("---\napplyTo: \"**\"\n---\n\n{}", shipped.text),
            ),
        })
    }

    /// Copilot also loads Claude Code's commands and rules.
    fn borrows(&self, kind: AssetKind, others: &[&dyn Client]) -> bool {
        kind != AssetKind::Agent && claude::Claude.is_among(others)
    }

    fn moved_folder(&self) -> Option<PathBuf> {
        client::folder_in_variable("COPILOT_HOME")
    }

    fn obstacles(&self, root: &Path) -> Vec<Obstacle> {
        let home = client::user_folder(self).unwrap_or_default();
        let of_user = [home.join("config.json"), home.join("settings.json")];
        let of_project = [
            root.join(".github/copilot/settings.json"),
            root.join(".github/copilot/settings.local.json"),
            root.join(FACTS.hooks_file),
        ];
        let mut found = Vec::new();
        for file in of_user.iter().chain(&of_project) {
            if Settings::lenient(file).disables_hooks() {
                found.push(Obstacle::setting(format!(
                    "{} sets disableAllHooks, so hooks are disabled",
                    file.display()
                )));
            }
        }
        let is_trusted = of_user.iter().any(|file| trusts_folder(file, root))
            || std::env::var("COPILOT_ALLOW_ALL").is_ok_and(|value| value == "true");
        if !is_trusted {
            found.push(Obstacle::distrust(
                &home,
                "this folder is untrusted, so its hooks are skipped without a word",
                "start `copilot` here, and trust the folder",
            ));
        }
        found
    }

    fn sample_write(&self, file: &Path) -> Value {
        json!({"tool_name": "Write", "tool_input": {"path": file.to_string_lossy()}})
    }
}

fn trusts_folder(settings_file: &Path, root: &Path) -> bool {
    payload::items(Settings::lenient(settings_file).0.get("trustedFolders"))
        .iter()
        .filter_map(Value::as_str)
        .any(|folder| root.starts_with(folder))
}
