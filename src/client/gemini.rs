//! The adapter for Gemini CLI.

use std::path::{Path, PathBuf};

use checkrein_core::client::ClientFacts;
use checkrein_core::diagnostic::Severity;
use checkrein_core::event::{Action, Event, EventKind, Reply, ToolCall, Verdict};
use checkrein_core::policy::Policy;
use checkrein_shell::fs::MAX_ENTRIES;
use checkrein_shell::text::listed;
use serde_json::{Value, json};

use crate::assets::{AssetKind, Shipped};
use crate::client;
use crate::client::payload::{BOOKKEEPING, flag, owned, required, text};
use crate::client::settings::Settings;
use crate::client::{Answer, Client, Obstacle, launch, payload};
use crate::sys::disk;
use crate::sys::error::Result;

pub struct Gemini;

const FACTS: ClientFacts = ClientFacts {
    name: "gemini",
    title: "Gemini CLI",
    signs: &[
        ".gemini/settings.json",
        ".gemini/agents",
        ".gemini/commands",
        "GEMINI.md",
    ],
    ignore_file: Some(".geminiignore"),
    hooks_file: ".gemini/settings.json",
    user_files: &[".gemini/settings.json", ".gemini/trustedFolders.json"],
    instructions: &["GEMINI.md", ".gemini/**"],
    bridge: Some("GEMINI.md"),
    mark_variable: "GEMINI_CLI",
    project_variable: Some("GEMINI_PROJECT_DIR"),
    guard_event: "BeforeTool",
    can_ask: false,
    needs_root: true,
    names_subagents: false,
    // A replaced output counts as a failure of the call.
    masks_searches: false,
    folders: &[".gemini"],
    allows_comments: true,
    credential_files: &[".gemini/oauth_creds.json"],
    agents_folder: ".gemini/agents",
    needs_inline_rules: true,
    commit_addresses: &[
        "gemini-cli@google.com",
        "*gemini-cli@users.noreply.github.com",
        "*gemini-cli[bot]@users.noreply.github.com",
        "*gemini-code-assist[bot]@users.noreply.github.com",
        "*google-labs-jules[bot]@users.noreply.github.com",
    ],
    enforces_agent_tools: true,
    limitation: Some(
        "no hook runs if it is started in a subfolder, and a commit that a script makes is \
         neither checked nor marked",
    ),
    ..ClientFacts::BLANK
};

const TOOLS: [(&str, &str); 9] = [
    ("Read", "read_file"),
    ("Glob", "glob"),
    ("Glob", "list_directory"),
    ("Grep", "grep_search"),
    ("Write", "write_file"),
    ("Edit", "replace"),
    ("Bash", "run_shell_command"),
    ("WebFetch", "web_fetch"),
    ("WebSearch", "google_web_search"),
];

fn tool_call(payload: &Value, cwd: &Path) -> Result<ToolCall> {
    let name = required(payload, "tool_name")?;
    let input = payload.get("tool_input").unwrap_or(&Value::Null);
    // The payload at a call's end holds the command as our hook rewrote it. Restore the original,
    // so that it pairs with the call's start.
    let mut own = input.clone();
    let is_end = payload.get("tool_response").is_some();
    if is_end
        && let Some((command, slot)) = text(input, "command")
            .and_then(launch::without_git_hooks)
            .zip(own.get_mut("command"))
    {
        *slot = command.into();
    }
    let input = &own;
    let each_file = |actions: fn(PathBuf) -> Vec<Action>| {
        required(input, "file_path").map(|path| {
            spellings(cwd, path, name == "replace")
                .into_iter()
                .flat_map(actions)
                .collect::<Vec<_>>()
        })
    };
    let as_mcp = payload.get("mcp_context").map(|mcp| {
        format!(
            "mcp__{}__{}",
            owned(mcp, "server_name"),
            owned(mcp, "tool_name")
        )
    });
    let (tool, actions) = match (
        TOOLS
            .iter()
            .find(|(_, own)| *own == name)
            .map(|(tool, _)| *tool),
        name,
    ) {
        (Some(tool @ "Read"), _) => (tool, each_file(|file| vec![Action::Read(file)])?),
        (Some(tool @ "Write"), _) => (tool, each_file(|file| vec![Action::Replace(file)])?),
        (Some(tool @ "Edit"), _) => (tool, each_file(payload::edit)?),
        (Some(tool @ "Grep"), _) => (
            tool,
            payload::search(
                payload::path(cwd, text(input, "dir_path").unwrap_or(".")),
                text(input, "include_pattern"),
            ),
        ),
        (Some(tool @ "Bash"), _) => (
            tool,
            vec![payload::command_in(
                text(input, "dir_path"),
                required(input, "command")?,
            )],
        ),
        (Some(tool), _) => (tool, Vec::new()),
        (_, "read_many_files") => (
            "Read",
            input
                .get("include")
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .flat_map(|glob| {
                    [Action::Read(payload::path(
                        cwd,
                        glob.as_str().unwrap_or_default(),
                    ))]
                    .into_iter()
                    .chain(payload::search(cwd.into(), glob.as_str()))
                })
                .collect(),
        ),
        (_, "invoke_agent") => (
            "Agent",
            vec![
                Action::Spawn(required(input, "agent_name")?.into()),
                Action::Prompt(owned(input, "prompt")),
            ],
        ),
        (_, "activate_skill") => ("Skill", Vec::new()),
        (_, "ask_user") => ("AskUserQuestion", Vec::new()),
        _ if listed(
            "complete_task update_topic write_todos list_background_processes \
             read_background_output enter_plan_mode exit_plan_mode",
            name,
        ) =>
        {
            (BOOKKEEPING, Vec::new())
        }
        _ => (as_mcp.as_deref().unwrap_or(name), vec![Action::Opaque]),
    };
    Ok(ToolCall {
        in_background: flag(input, "is_background"),
        may_write_other_file: tool == "Edit" || tool == "Write",
        unhooked_command: if tool == "Bash" {
            text(input, "command").map(str::to_owned)
        } else {
            None
        },
        ..payload::call(payload, input, tool, actions)
    })
}

/// The files that the client may take a path for, once the hook has passed it. It drops a leading `@` and decodes `%`. For an
/// edit of a file that is not there, it `searches` the project for one whose path ends that way.
fn spellings(cwd: &Path, path: &str, searches: bool) -> Vec<PathBuf> {
    let plain = path.trim_start_matches('@').trim_start_matches("file://");
    let decoded = checkrein_core::text::percent_decoded(plain);
    let given = payload::path(cwd, path);
    if given.exists() && decoded == plain {
        return vec![given];
    }
    let mut files = vec![
        payload::path(cwd, &decoded),
        payload::path(cwd, plain),
        given,
    ];
    if searches && Path::new(plain).is_relative() && !files.iter().any(|file| file.exists()) {
        let held = checkrein_shell::fs::walk_own_files(
            &disk::Disk,
            &crate::git::queries::RealGit::default(),
            cwd,
            MAX_ENTRIES,
        );
        files.extend(
            held.iter()
                .filter(|(own, _)| own.ends_with(&decoded))
                .map(|(own, _)| cwd.join(own)),
        );
    }
    files.dedup();
    files
}

/// Context reaches the model with `<` and `>` as entities, so a command that holds one is spelt
/// without them.
fn without_angles(line: &str) -> String {
    if !line.trim_start().starts_with("(cd ") || !line.contains(['<', '>']) {
        return line.into();
    }
    format!(
        "bash -c $'{}'",
        line.trim()
            .replace('\\', "\\\\")
            .replace('\'', "\\'")
            .replace('<', "\\x3c")
            .replace('>', "\\x3e")
    )
}

impl Client for Gemini {
    fn facts(&self) -> &'static ClientFacts {
        &FACTS
    }

    fn parse(&self, payload: &Value) -> Result<(Event, String)> {
        let name = required(payload, "hook_event_name")?;
        let cwd = payload::cwd(payload)?;
        let kind = match name {
            "SessionStart" => EventKind::Start,
            "BeforeAgent" => EventKind::Prompt(
                owned(payload, "prompt")
                    .rsplit("</hook_context>")
                    .next()
                    .unwrap_or_default()
                    .into(),
            ),
            "BeforeTool" => EventKind::BeforeTool(tool_call(payload, &cwd)?),
            "AfterTool" => EventKind::AfterTool {
                call: tool_call(payload, &cwd)?,
                succeeded: payload
                    .pointer("/tool_response/error")
                    .is_none_or(Value::is_null),
                took: None,
                output: payload::replaceable_output(payload, &["/tool_response/llmContent"]),
            },
            "AfterAgent" => payload::stop(flag(payload, "stop_hook_active")),
            _ => EventKind::Other,
        };
        Ok((
            payload::event(payload, self.project_dir(), cwd, kind),
            name.into(),
        ))
    }

    fn render(&self, event_name: &str, reply: &Reply) -> Answer {
        let said = Some(payload::for_model(reply)).filter(|text| !text.is_empty());
        let body = match (reply.verdict, event_name) {
            _ if reply.output.is_some() => payload::replacement(reply).map(|text| payload::block(&text)),
            (Verdict::Allow, "BeforeTool") => reply.command.as_ref().map(|command| json!({"hookSpecificOutput": {"hookEventName": event_name, "tool_input": {"command": command}}})),
            (Verdict::Allow, "SessionStart" | "BeforeAgent" | "AfterTool") => said.map(|text| {
                payload::context(event_name, &text.lines().map(without_angles).collect::<Vec<_>>().join("\n"))
            }),
            _ => said.map(|text| payload::block(&text)),
        };
        payload::answer(body, &reply.for_user)
    }

    fn hooks(&self) -> Vec<(&'static str, Value)> {
        let line = |event| {
            launch::HookLine::new(&FACTS, launch::if_missing(&FACTS, event, "systemMessage"))
        };
        let group = |event| json!({"hooks": [{"name": "checkrein", "type": "command", "command": line(event).for_either_shell(), "timeout": 60_000}]});
        [
            "SessionStart",
            "BeforeAgent",
            "BeforeTool",
            "AfterTool",
            "AfterAgent",
        ]
        .map(|event| (event, group(event)))
        .into()
    }

    /// Gemini's rules go into GEMINI.md, so they get no file.
    fn file(
        &self,
        shipped: &Shipped,
        policy: &Policy,
        _: &[&dyn Client],
    ) -> Option<(String, String)> {
        let name = shipped.name;
        match shipped.part {
            AssetKind::Agent => {
                // Gemini does not say which agent is calling, so the hook cannot enforce an agent's
                // `run` list. An agent with such a list gets no shell at all.
                let has_free_shell = policy
                    .agent(name)
                    .and_then(|agent| agent.run.as_ref())
                    .is_some_and(|run| run.has("*"));
                let tools: Vec<_> = shipped
                    .tools(policy, &TOOLS)
                    .into_iter()
                    .filter(|tool| *tool != "run_shell_command" || has_free_shell)
                    .map(str::to_owned)
                    .chain(shipped.mcp_tools(policy).into_iter().map(|(server, tool)| {
                        format!("\"mcp_{server}_{tool}\"").replace("*_*", "*")
                    }))
                    .collect();
                Some((
                    format!(".gemini/agents/{name}.md"),
                    shipped.with_header(&format!("tools: [{}]\n", tools.join(", "))),
                ))
            }
            AssetKind::Command => Some((
                format!(".gemini/commands/{name}.toml"),
                Shipped::as_toml(&[
                    ("description", &shipped.description()),
                    ("prompt", &shipped.body().replace("$ARGUMENTS", "{{args}}")),
                ]),
            )),
            AssetKind::Rule => None,
        }
    }

    fn obstacles(&self, root: &Path) -> Vec<Obstacle> {
        let home = disk::home().unwrap_or_default().join(".gemini");
        let all = [root.join(FACTS.hooks_file), home.join("settings.json")]
            .map(|file| Settings::lenient(&file).0);
        let is_off = |key: &str| {
            all.iter()
                .any(|settings| settings.pointer(key).is_some_and(|value| value == false))
        };
        let is_listed_off = all
            .iter()
            .filter_map(|settings| settings.pointer("/hooksConfig/disabled"))
            .any(|names| names.to_string().contains("checkrein"));
        let folders = Settings::lenient(&home.join("trustedFolders.json")).0;
        let applies = |(folder, level): &(&String, &Value)| match Path::new(folder).parent() {
            Some(parent) if *level == "TRUST_PARENT" => root.starts_with(parent),
            _ => root.starts_with(folder),
        };
        let nearest = folders
            .as_object()
            .into_iter()
            .flatten()
            .filter(applies)
            .max_by_key(|(folder, _)| folder.len());
        let is_hasty = |(_, hook): &(&str, &Value)| {
            hook.get("timeout")
                .and_then(Value::as_u64)
                .is_some_and(|limit| limit < 1_000)
        };
        let project = Settings::lenient(&root.join(FACTS.hooks_file));
        let is_trusted = is_off("/security/folderTrust/enabled")
            || nearest.is_some_and(|(_, level)| level != "DO_NOT_TRUST");
        client::obstacles_that_apply([
            (
                self.hooks()
                    .iter()
                    .any(|(event, _)| project.ours(event).iter().any(is_hasty)),
                Severity::Error,
                "a hook's `timeout` is under a second, and a call goes ahead when it runs out",
                "give it in milliseconds, such as 60000",
            ),
            (
                is_off("/hooksConfig/enabled") || is_listed_off,
                Severity::Error,
                "hooks are disabled under hooksConfig in settings.json",
                "remove that setting",
            ),
            (
                !is_trusted,
                client::severity_of_distrust(&home),
                "this folder is untrusted, so its hooks do not run",
                "start `gemini` at the repository's root, and trust the folder",
            ),
        ])
    }

    fn sample_write(&self, file: &Path) -> Value {
        json!({"tool_name": "write_file", "tool_input": {"file_path": file.to_string_lossy()}})
    }
}
