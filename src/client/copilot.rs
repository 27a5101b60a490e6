//! GitHub Copilot CLI, and the file and shell tools of VS Code's Local harness.
//! How a hook's event is spelt in the file picks one of two forms of payload, and both are read.

use std::path::{Path, PathBuf};

use checkrein_core::client::ClientFacts;
use checkrein_core::diagnostic::Severity;
use checkrein_core::event::{Action, Event, EventKind, ExitStatus, Reply, ToolCall, Verdict};
use checkrein_core::policy::Policy;
use checkrein_core::tools::DEFAULT_AGENT;
use checkrein_shell::text::listed;
use serde_json::{Value, json};

use crate::assets::{AssetKind, Shipped};
use crate::client;
use crate::client::payload::{BOOKKEEPING, flag, owned, required, text};
use crate::client::settings::Settings;
use crate::client::{Answer, Client, Obstacle, launch, patch, payload};
use crate::sys::disk;
use crate::sys::error::Result;

pub struct Copilot;

const FACTS: ClientFacts = ClientFacts {
    name: "copilot",
    title: "Copilot",
    signs: &[
        ".github/copilot-instructions.md",
        ".github/copilot",
        ".github/hooks",
        ".github/agents",
        ".github/instructions",
        ".github/prompts",
    ],
    hooks_file: ".github/hooks/checkrein.json",
    hook_files: &[".github/hooks", ".github/copilot"],
    user_files: &[
        ".copilot/config.json",
        ".copilot/settings.json",
        ".copilot/hooks",
    ],
    instructions: &[
        ".github/{agents,instructions,skills}/**",
        ".github/copilot-instructions.md",
    ],
    conversation_variables: &["COPILOT_AGENT_SESSION_ID"],
    mark_variable: "COPILOT_CLI",
    project_variable: Some("COPILOT_PROJECT_DIR"),
    guard_event: "PreToolUse",
    can_ask: true,
    names_subagents: true,
    masks_searches: true,
    folders: &[".github"],
    agents_folder: ".github/agents",
    commit_addresses: &[
        "*+copilot@users.noreply.github.com",
        "copilot@users.noreply.github.com",
        "*copilot-swe-agent[bot]@users.noreply.github.com",
        "copilot@github.com",
    ],
    ..ClientFacts::BLANK
};

/// Some payloads do not name their event.
fn event_name(payload: &Value) -> &str {
    let by_field = [
        ("toolResult", "PostToolUse"),
        ("error", "PostToolUseFailure"),
        ("toolArgs", "PreToolUse"),
        ("response", "SubagentStop"),
        ("agentName", "SubagentStart"),
        ("stopReason", "Stop"),
        ("prompt", "UserPromptSubmit"),
        ("source", "SessionStart"),
    ];
    text(payload, "hook_event_name")
        .or_else(|| {
            by_field
                .iter()
                .find(|(field, _)| payload.get(field).is_some())
                .map(|(_, name)| *name)
        })
        .unwrap_or_default()
}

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
    let file = || required(input, "path file_path filePath").map(|path| payload::path(cwd, path));
    let prompt = || Action::Prompt(owned(input, "prompt message"));
    // An MCP tool is `SERVER-TOOL`, and either may hold more dashes.
    let as_mcp: Vec<_> = name
        .match_indices('-')
        .take(8)
        .filter_map(|(at, _)| Some(format!("mcp__{}__{}", name.get(..at)?, name.get(at + 1..)?)))
        .collect();
    let (tool, actions) = match name.to_lowercase().as_str() {
        "edit" | "apply_patch" if text(input, "path file_path").is_none() => patch::actions(
            input
                .as_str()
                .map_or_else(|| required(input, "input patch"), Ok)?,
            cwd,
        )?,
        "bash" | "run_in_terminal" => (
            "Bash",
            vec![Action::Bash(required(input, "command")?.into())],
        ),
        "write_bash" => ("Bash", vec![Action::Bash(required(input, "input")?.into())]),
        "powershell" => (
            "PowerShell",
            vec![Action::PowerShell(required(input, "command")?.into())],
        ),
        "view" | "read" | "read_file" => ("Read", vec![Action::Read(file()?)]),
        "create" | "write" | "create_file" => ("Write", vec![Action::Replace(file()?)]),
        "edit" | "replace_string_in_file" | "insert_edit_into_file" => {
            ("Edit", payload::edit(file()?))
        }
        "multi_replace_string_in_file" => {
            let edits = input
                .get("replacements")
                .and_then(Value::as_array)
                .into_iter()
                .flatten();
            let files = edits
                .map(|edit| required(edit, "filePath"))
                .collect::<Result<Vec<_>>>()?;
            (
                "Edit",
                files
                    .into_iter()
                    .flat_map(|file| payload::edit(payload::path(cwd, file)))
                    .collect(),
            )
        }
        "grep" | "rg" => {
            let listed = input
                .get("paths")
                .and_then(Value::as_array)
                .map(|paths| paths.iter().filter_map(Value::as_str).collect());
            let folders: Vec<_> =
                listed.unwrap_or_else(|| vec![text(input, "paths path").unwrap_or(".")]);
            (
                "Grep",
                folders
                    .iter()
                    .flat_map(|folder| {
                        payload::search(payload::path(cwd, folder), text(input, "glob"))
                    })
                    .collect(),
            )
        }
        "glob" => ("Glob", Vec::new()),
        "skill" => ("Skill", Vec::new()),
        "web_fetch" | "webfetch" => ("WebFetch", Vec::new()),
        "web_search" | "websearch" => ("WebSearch", Vec::new()),
        "ask_user" | "askuserquestion" => ("AskUserQuestion", Vec::new()),
        "task" | "agent" => (
            "Agent",
            vec![
                Action::Spawn(text(input, "agent_type").unwrap_or(DEFAULT_AGENT).into()),
                prompt(),
            ],
        ),
        "write_agent" => ("SendMessage", vec![prompt()]),
        "manage_schedule" => ("CronCreate", vec![prompt()]),
        own if listed(
            "read_bash stop_bash list_bash read_agent list_agents report_intent task_complete \
             update_todo sql session_store_sql fetch_copilot_cli_documentation",
            own,
        ) =>
        {
            (BOOKKEEPING, Vec::new())
        }
        _ => (
            as_mcp.last().map_or(name, String::as_str),
            vec![Action::Opaque],
        ),
    };
    let in_background =
        tool == "Bash" && (text(input, "mode") == Some("async") || flag(input, "detach"));
    Ok(ToolCall {
        in_background,
        other_names: as_mcp
            .iter()
            .cloned()
            .chain((tool == "PowerShell").then(|| "Bash".into()))
            .collect(),
        ..payload::call(payload, input, tool, actions)
    })
}

impl Client for Copilot {
    fn facts(&self) -> &'static ClientFacts {
        &FACTS
    }

    fn parse(&self, payload: &Value) -> Result<(Event, String)> {
        let name = event_name(payload);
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
            "PostToolUse" | "PostToolUseFailure" => {
                let fields = [
                    "/tool_result/text_result_for_llm",
                    "/toolResult/textResultForLlm",
                    "/error",
                ];
                let succeeded = name == "PostToolUse";
                let mut output = payload::output(payload, &fields);
                output.is_replaceable = succeeded;
                // Its last line is such as `<shellId: 0 completed with exit code 1>`.
                let last_line = output.content.as_str().and_then(|text| text.lines().last());
                if let Some(report) = last_line.and_then(|line| line.strip_prefix("<shellId: "))
                    && let Some((_, code)) = report.split_once(" with exit code ")
                {
                    output.exit = ExitStatus::of_code(code);
                }
                EventKind::AfterTool {
                    call: tool_call(payload, &cwd)?,
                    succeeded,
                    took: None,
                    output,
                }
            }
            // Copilot also sends `Stop` when a subagent ends.
            "Stop" if parent.is_none() => payload::stop(flag(payload, "stop_hook_active")),
            _ => EventKind::Other,
        };
        let event = payload::event(payload, self.project_dir(), cwd, kind);
        // Copilot gives a subagent its own session id, but its calls belong to the parent's
        // conversation.
        Ok((
            Event {
                conversation: parent.map_or(event.conversation.clone(), str::to_owned),
                ..event
            },
            name.into(),
        ))
    }

    fn render(&self, event_name: &str, reply: &Reply) -> Answer {
        let said = Some(payload::for_model(reply)).filter(|text| !text.is_empty());
        let body = match (reply.verdict, event_name) {
            _ if reply.output.is_some() => Some(
                json!({"modifiedResult": {"resultType": "success", "textResultForLlm": payload::replacement(reply)}}),
            ),
            (Verdict::Allow, "Stop" | "SubagentStop") => said.map(|text| payload::block(&text)),
            (Verdict::Allow, "PreToolUse") => said.map(|text| payload::context(event_name, &text)),
            (Verdict::Allow, _) => said.map(|text| json!({"additionalContext": text})),
            _ => Some(payload::decision(event_name, reply)),
        };
        payload::answer(body, &[])
    }

    /// Copilot also refuses on exit code 2, but then drops the reason.
    fn refuse(&self, reason: &str) -> Answer {
        self.render(
            FACTS.guard_event,
            &Reply::refusal(Verdict::Deny, reason.into()),
        )
    }

    fn hooks(&self) -> Vec<(&'static str, Value)> {
        let hook = |event| {
            let line = launch::HookLine::new(
                &FACTS,
                launch::if_missing(&FACTS, event, "additionalContext"),
            );
            json!({"type": "command", "bash": line.for_sh(), "powershell": line.for_powershell(), "timeoutSec": 60})
        };
        [
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "PostToolUseFailure",
            "SubagentStart",
            "SubagentStop",
            "Stop",
        ]
        .map(|event| (event, hook(event)))
        .into()
    }

    fn file(
        &self,
        shipped: &Shipped,
        policy: &Policy,
        others: &[&dyn Client],
    ) -> Option<(String, String)> {
        let name = shipped.name;
        match shipped.part {
            AssetKind::Agent => {
                let tools = shipped
                    .tools(
                        policy,
                        &[
                            ("Read", "read"),
                            ("Grep", "search"),
                            ("Edit", "edit"),
                            ("Bash", "execute"),
                            ("Agent", "agent"),
                            ("WebFetch", "web_fetch"),
                            ("WebSearch", "web_search"),
                        ],
                    )
                    .into_iter()
                    .map(str::to_owned)
                    .chain(
                        shipped
                            .mcp_tools(policy)
                            .into_iter()
                            .filter(|(server, _)| *server != "*")
                            .map(|(server, tool)| format!("\"{server}/{tool}\"")),
                    )
                    .collect::<Vec<_>>();
                Some((
                    format!(".github/agents/{name}.agent.md"),
                    shipped.with_header(&format!("tools: [{}]\n", tools.join(", "))),
                ))
            }
            // Copilot also loads Claude Code's commands and rules, so it needs no second copy.
            _ if others.iter().any(|other| other.facts().name == "claude") => None,
            AssetKind::Command => Some((
                format!(".github/skills/{name}/SKILL.md"),
                shipped.as_skill(),
            )),
            AssetKind::Rule => Some((
                format!(".github/instructions/checkrein-{name}.instructions.md"),
                format!("---\napplyTo: \"**\"\n---\n\n{}", shipped.text),
            )),
        }
    }

    fn obstacles(&self, root: &Path) -> Vec<Obstacle> {
        let home = std::env::var_os("COPILOT_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(disk::home()?.join(".copilot")))
            .unwrap_or_default();
        let files = [
            home.join("config.json"),
            home.join("settings.json"),
            root.join(".github/copilot/settings.json"),
            root.join(".github/copilot/settings.local.json"),
            root.join(FACTS.hooks_file),
        ];
        let all = files.each_ref().map(|file| Settings::lenient(file));
        let folders = all
            .iter()
            .take(2)
            .filter_map(|settings| settings.0.get("trustedFolders")?.as_array())
            .flatten();
        let is_trusted = folders
            .filter_map(Value::as_str)
            .any(|folder| root.starts_with(folder))
            || std::env::var("COPILOT_ALLOW_ALL").is_ok_and(|value| value == "true");
        let disabling = files
            .iter()
            .zip(&all)
            .filter(|(_, settings)| settings.disables_hooks());
        let untrusted = (
            client::severity_of_distrust(&home),
            "this folder is untrusted, so its hooks are skipped without a word".into(),
            "start `copilot` here, and trust the folder".into(),
        );
        disabling
            .map(|(file, _)| {
                (
                    Severity::Error,
                    format!(
                        "{} sets disableAllHooks, so hooks are disabled",
                        file.display()
                    ),
                    "remove that setting".into(),
                )
            })
            .chain((!is_trusted).then_some(untrusted))
            .collect()
    }

    fn sample_write(&self, file: &Path) -> Value {
        json!({"tool_name": "Write", "tool_input": {"path": file.to_string_lossy()}})
    }
}
