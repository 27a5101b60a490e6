//! Works out what each of Claude Code's tool calls would do.

use std::path::Path;

use checkrein_core::event::{Action, ToolCall};
use checkrein_core::tools;
use checkrein_shell::text::listed;
use checkrein_shell::value::BELOW;
use serde_json::Value;

use crate::client::claude::settings::SKILL_SHELL_EVENT;
use crate::client::claude::skills;
use crate::client::payload::{self, flag, items, owned, required, text};
use crate::sys::error::Result;
use crate::sys::files;

/// `project` is the folder in which the conversation began.
pub fn tool_call(
    payload: &Value,
    event_name: &str,
    cwd: &Path,
    project: &Path,
) -> Result<ToolCall> {
    let tool = tools::usual_name(required(payload, "tool_name")?);
    let input = payload.get("tool_input").unwrap_or(&Value::Null);
    let mut actions = actions_of(tool, input, cwd, project)?;
    if listed(tools::SEND_PROMPTS, tool) {
        for key in ["prompt", "message", "content"] {
            actions.extend(text(input, key).map(|prompt| Action::Prompt(prompt.into())));
        }
    }
    let other_names = match text(input, "server") {
        // A rule on a server's tools also covers reading its resources.
        Some(server) if tool.contains("Mcp") => vec![format!("mcp__{server}__resources")],
        _ if tool == "PowerShell" => vec!["Bash".into()],
        _ => Vec::new(),
    };
    Ok(ToolCall {
        other_names,
        rewritable: (tool == "Bash" && event_name == "PreToolUse").then(|| input.clone()),
        runs_in_zsh: payload::is_zsh(&["CLAUDE_CODE_SHELL", "SHELL"]),
        in_background: tool == "Monitor" || flag(input, "run_in_background"),
        reports_end: event_name != SKILL_SHELL_EVENT,
        ..payload::call(payload, input, tool, actions)
    })
}

fn actions_of(tool: &str, input: &Value, cwd: &Path, project: &Path) -> Result<Vec<Action>> {
    let file = |key: &str| required(input, key).map(|path| payload::path(cwd, path));
    Ok(match tool {
        "SubagentHandback" => vec![Action::Report(owned(input, "message"))],
        "Read" => vec![Action::Read(file("file_path")?)],
        "Write" => vec![Action::Replace(file("file_path")?)],
        "Edit" | "MultiEdit" => payload::edit(file("file_path")?),
        "NotebookEdit" => vec![Action::Write(file("notebook_path")?)],
        "Grep" => payload::search(
            payload::path(cwd, text(input, "path").unwrap_or(".")),
            text(input, "glob"),
        ),
        "Bash" => vec![Action::Bash(required(input, "command")?.into())],
        "Monitor" => Vec::from_iter(text(input, "command").map(|line| Action::Bash(line.into()))),
        "PowerShell" => vec![Action::PowerShell(required(input, "command")?.into())],
        "Agent" => {
            let name = text(input, "subagent_type").filter(|name| !name.is_empty());
            vec![Action::Spawn(name.unwrap_or(tools::DEFAULT_AGENT).into())]
        }
        "Workflow" => of_workflow(input, cwd, project),
        "Artifact" | "Projects" | "SendUserFile" | "LSP" => of_named_files(input, cwd),
        "ExitWorktree" if flag(input, "discard_changes") => {
            vec![Action::Bash("git worktree remove --force .".into())]
        }
        "RemoteTrigger" => {
            let texts = payload::strings(input.get("body").unwrap_or(&Value::Null));
            texts
                .into_iter()
                .map(|text| Action::Prompt(text.into()))
                .collect()
        }
        "Skill" => {
            let agent = skills::forked_agent(&owned(input, "skill"), project);
            Vec::from_iter(agent.map(Action::Spawn))
        }
        _ if tool.starts_with("mcp__") => vec![Action::Opaque],
        _ => Vec::new(),
    })
}

/// A workflow starts the agents that its script names. The script may be in a file, saved under a
/// name, or in the call itself.
fn of_workflow(input: &Value, cwd: &Path, project: &Path) -> Vec<Action> {
    let file = text(input, "scriptPath").map(|path| payload::path(cwd, path));
    let saved =
        text(input, "name").map(|name| project.join(format!(".claude/workflows/{name}.js")));
    let mut scripts = String::new();
    for file in file.iter().chain(&saved) {
        scripts.extend(files::read_lossy(file));
    }
    scripts += &owned(input, "script");
    let spawns = skills::workflow_agents(&scripts)
        .into_iter()
        .map(Action::Spawn);
    spawns.chain(file.map(Action::Read)).collect()
}

/// Such a tool reads every file that it names, and may write any file below `out_dir`.
fn of_named_files(input: &Value, cwd: &Path) -> Vec<Action> {
    let mut paths = Vec::new();
    for key in ["file_path", "filePath", "local_path"] {
        paths.extend(text(input, key));
    }
    for key in ["file_paths", "files"] {
        paths.extend(items(input.get(key)).iter().filter_map(Value::as_str));
    }
    let mut actions: Vec<_> = paths
        .iter()
        .map(|path| Action::Read(payload::path(cwd, path)))
        .collect();
    if let Some(folder) = text(input, "out_dir") {
        actions.push(Action::Write(
            payload::path(cwd, folder).join(BELOW.to_string()),
        ));
    }
    actions
}
