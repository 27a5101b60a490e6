//! The adapter for Gemini CLI.

use std::path::{Path, PathBuf};

use checkrein_core::client::ClientFacts;
use checkrein_core::event::{Action, Event, EventKind, Reply, ToolCall, Verdict};
use checkrein_core::policy::Policy;
use checkrein_core::text::percent_decoded;
use checkrein_shell::fs::{MAX_ENTRIES, walk_own_files};
use checkrein_shell::text::listed;
use serde_json::{Value, json};

use crate::assets::{AssetKind, Shipped};
use crate::client;
use crate::client::launch::HookLine;
use crate::client::payload::{BOOKKEEPING, flag, owned, required, text};
use crate::client::settings::Settings;
use crate::client::{Answer, Client, ClientFile, Obstacle, answer, launch, payload};
use crate::git::queries::RealGit;
use crate::sys::disk;
use crate::sys::error::Result;

pub struct Gemini;

const FACTS: ClientFacts = ClientFacts {
    name: "gemini",
    title: "Gemini CLI",
    oldest_version: None,
    signs: &[
        ".gemini/settings.json",
        ".gemini/agents",
        ".gemini/commands",
        "GEMINI.md",
    ],
    folders: &[".gemini"],
    hooks_file: ".gemini/settings.json",
    allows_comments: true,
    hook_files: &[],
    personal_settings: None,
    user_files: &[".gemini/settings.json", ".gemini/trustedFolders.json"],
    credential_files: &[".gemini/oauth_creds.json"],
    runtime_files: &[],
    ignore_file: Some(".geminiignore"),
    agents_folder: ".gemini/agents",
    instructions: &["GEMINI.md", ".gemini/**"],
    own_instructions_file: Some("GEMINI.md"),
    needs_inline_rules: true,
    model_families: &[],
    read_only_agents: &[],
    conversation_variables: &[],
    mark_variable: "GEMINI_CLI",
    other_marks: &[],
    project_variable: Some("GEMINI_PROJECT_DIR"),
    commit_addresses: &[
        "gemini-cli@google.com",
        "*gemini-cli@users.noreply.github.com",
        "*gemini-cli[bot]@users.noreply.github.com",
        "*gemini-code-assist[bot]@users.noreply.github.com",
        "*google-labs-jules[bot]@users.noreply.github.com",
    ],
    guard_event: "BeforeTool",
    can_ask: false,
    needs_root: true,
    names_subagents: false,
    enforces_agent_tools: true,
    names_mcp_servers: true,
    // A replaced output counts as a failure of the call.
    masks_searches: false,
    limitation: Some(
        "no hook runs if it is started in a subfolder, and a commit that a script makes is \
         neither checked nor marked",
    ),
};

/// Our name for each tool, and Gemini's.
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

const BOOKKEEPING_TOOLS: &str = "complete_task update_topic write_todos \
    list_background_processes read_background_output enter_plan_mode exit_plan_mode";

fn tool_call(payload: &Value, cwd: &Path) -> Result<ToolCall> {
    let name = required(payload, "tool_name")?;
    let input = &original_input(payload);
    let as_mcp = payload.get("mcp_context").map(|mcp| {
        format!(
            "mcp__{}__{}",
            owned(mcp, "server_name"),
            owned(mcp, "tool_name")
        )
    });
    let (tool, actions) = match name {
        "read_many_files" => {
            let mut actions = Vec::new();
            for glob in payload::items(input.get("include"))
                .iter()
                .map(Value::as_str)
            {
                actions.push(Action::Read(payload::path(cwd, glob.unwrap_or_default())));
                actions.extend(payload::search(cwd.into(), glob));
            }
            ("Read", actions)
        }
        "invoke_agent" => {
            let spawn = Action::Spawn(required(input, "agent_name")?.into());
            ("Agent", vec![spawn, Action::Prompt(owned(input, "prompt"))])
        }
        "activate_skill" => ("Skill", Vec::new()),
        "ask_user" => ("AskUserQuestion", Vec::new()),
        _ if listed(BOOKKEEPING_TOOLS, name) => (BOOKKEEPING, Vec::new()),
        _ => match TOOLS.iter().find(|(_, own)| *own == name) {
            Some((tool, _)) => (*tool, actions_of(tool, input, cwd)?),
            None => (as_mcp.as_deref().unwrap_or(name), vec![Action::Opaque]),
        },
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

/// The call's input as the model gave it. The payload at a call's end holds the command as our hook
/// rewrote it, which would not pair with the call's start.
fn original_input(payload: &Value) -> Value {
    let mut input = payload.get("tool_input").cloned().unwrap_or_default();
    if payload.get("tool_response").is_some()
        && let Some(command) = input.get_mut("command")
        && let Some(original) = command.as_str().and_then(launch::without_git_hooks)
    {
        *command = original.into();
    }
    input
}

/// What a call of one of [`TOOLS`] does. `tool` is our name for it.
fn actions_of(tool: &str, input: &Value, cwd: &Path) -> Result<Vec<Action>> {
    let files = |if_absent| {
        required(input, "file_path").map(|path| possible_files(cwd, path, if_absent).into_iter())
    };
    let folder = text(input, "dir_path");
    Ok(match tool {
        "Read" => files(IfAbsent::TakesAsGiven)?.map(Action::Read).collect(),
        "Write" => files(IfAbsent::TakesAsGiven)?
            .map(Action::Replace)
            .collect(),
        "Edit" => files(IfAbsent::Searches)?.flat_map(payload::edit).collect(),
        "Grep" => payload::search(
            payload::path(cwd, folder.unwrap_or(".")),
            text(input, "include_pattern"),
        ),
        "Bash" => vec![payload::command_in(folder, required(input, "command")?)],
        _ => Vec::new(),
    })
}

/// What a tool does with a path at which there is no file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IfAbsent {
    TakesAsGiven,
    /// It searches the project for a file whose path ends that way.
    Searches,
}

/// The files that the client may take a path for, once the hook has passed it. The client drops a
/// leading `@` and decodes `%`.
fn possible_files(cwd: &Path, path: &str, if_absent: IfAbsent) -> Vec<PathBuf> {
    let plain = path.trim_start_matches('@').trim_start_matches("file://");
    let decoded = percent_decoded(plain);
    let given = payload::path(cwd, path);
    if given.exists() && decoded == plain {
        return vec![given];
    }
    let mut files = vec![
        payload::path(cwd, &decoded),
        payload::path(cwd, plain),
        given,
    ];
    if if_absent == IfAbsent::Searches
        && Path::new(plain).is_relative()
        && !files.iter().any(|file| file.exists())
    {
        let held = walk_own_files(&disk::Disk, &RealGit::default(), cwd, MAX_ENTRIES);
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

    fn event(&self, name: &str, payload: &Value) -> Result<Event> {
        let cwd = payload::cwd(payload)?;
        let kind = match name {
            "SessionStart" => EventKind::Start,
            "BeforeAgent" => {
                // The client puts the context from hooks before the prompt.
                let whole = text(payload, "prompt").unwrap_or_default();
                let prompt = whole.rsplit("</hook_context>").next().unwrap_or_default();
                EventKind::Prompt(prompt.into())
            }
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
        Ok(payload::event(payload, self.project_dir(), cwd, kind))
    }

    fn render(&self, event_name: &str, reply: &Reply) -> Answer {
        let said = answer::for_model(reply);
        let body = match (reply.verdict, event_name) {
            _ if reply.output.is_some() => {
                answer::replacement(reply).map(|text| answer::block(&text))
            }
            (Verdict::Allow, "BeforeTool") => reply.command.as_ref().map(|command| {
                let input = json!({"command": command});
                json!({"hookSpecificOutput": {"hookEventName": event_name, "tool_input": input}})
            }),
            _ if said.is_empty() => None,
            (Verdict::Allow, "SessionStart" | "BeforeAgent" | "AfterTool") => {
                let lines: Vec<_> = said.lines().map(without_angles).collect();
                Some(answer::context(event_name, &lines.join("\n")))
            }
            _ => Some(answer::block(&said)),
        };
        answer::of(body, &reply.for_user)
    }

    fn hooked_events(&self) -> &'static [&'static str] {
        &[
            "SessionStart",
            "BeforeAgent",
            "BeforeTool",
            "AfterTool",
            "AfterAgent",
        ]
    }

    fn hook(&self, event: &str) -> Value {
        json!({"hooks": [{
            "name": "checkrein",
            "type": "command",
            "command": HookLine::for_event(&FACTS, event, "systemMessage").for_either_shell(),
            "timeout": 60_000,
        }]})
    }

    /// Gemini has no files for rules, so those go into AGENTS.md, which GEMINI.md loads.
    fn file(&self, shipped: &Shipped, policy: &Policy) -> Option<ClientFile> {
        let name = shipped.name;
        match shipped.kind {
            AssetKind::Agent => Some(ClientFile::new(
                format!(".gemini/agents/{name}.md"),
                shipped.with_tools(&agent_tools(shipped, policy)),
            )),
            AssetKind::Command => Some(ClientFile::new(
                format!(".gemini/commands/{name}.toml"),
                Shipped::as_toml(&[
                    ("description", &shipped.description()),
                    ("prompt", &shipped.body().replace("$ARGUMENTS", "{{args}}")),
                ]),
            )),
            AssetKind::Rule => None,
        }
    }

    fn moved_folder(&self) -> Option<PathBuf> {
        Some(client::folder_in_variable("GEMINI_CLI_HOME")?.join(".gemini"))
    }

    fn obstacles(&self, root: &Path) -> Vec<Obstacle> {
        let home = client::user_folder(self).unwrap_or_default();
        let project = Settings::lenient(&root.join(FACTS.hooks_file));
        let user = Settings::lenient(&home.join("settings.json"));
        let values = |key| {
            [&project, &user]
                .into_iter()
                .filter_map(move |own| own.0.pointer(key))
        };
        let is_off = |key| values(key).any(|value| value == false);
        let mut found = Vec::new();
        let hooks = self
            .hooked_events()
            .iter()
            .flat_map(|event| project.ours(event));
        let mut timeouts = hooks.filter_map(|(_, hook)| hook.get("timeout")?.as_u64());
        if timeouts.any(|millis| millis < 1_000) {
            found.push(Obstacle::error(
                "a hook's `timeout` is under a second, and a call goes ahead when it runs out",
                "give it in milliseconds, such as 60000",
            ));
        }
        if is_off("/hooksConfig/enabled")
            || values("/hooksConfig/disabled").any(|names| names.to_string().contains("checkrein"))
        {
            found.push(Obstacle::setting(
                "hooks are disabled under hooksConfig in settings.json",
            ));
        }
        if !is_off("/security/folderTrust/enabled") && !trusts_folder(&home, root) {
            found.push(Obstacle::distrust(
                &home,
                "this folder is untrusted, so its hooks do not run",
                "start `gemini` at the repository's root, and trust the folder",
            ));
        }
        found
    }

    fn sample_write(&self, file: &Path) -> Value {
        json!({"tool_name": "write_file", "tool_input": {"file_path": file.to_string_lossy()}})
    }
}

/// The tools that an agent's file lists.
fn agent_tools(agent: &Shipped, policy: &Policy) -> Vec<String> {
    let mut tools = agent.tools(policy, &TOOLS);
    // Gemini does not say which agent is calling, so the hook cannot enforce an agent's `run` list.
    // An agent with such a list gets no shell at all.
    let run = policy
        .agent(agent.name)
        .and_then(|entry| entry.run.as_ref());
    if !run.is_some_and(|run| run.has("*")) {
        tools.retain(|tool| tool != "run_shell_command");
    }
    for (server, tool) in agent.mcp_tools(policy) {
        tools.push(format!("\"mcp_{server}_{tool}\"").replace("*_*", "*"));
    }
    tools
}

/// The entry with the longest path among those that cover `root` decides.
fn trusts_folder(home: &Path, root: &Path) -> bool {
    let folders = Settings::lenient(&home.join("trustedFolders.json")).0;
    let covers_root = |(folder, level): &(&String, &Value)| match Path::new(folder).parent() {
        Some(parent) if *level == "TRUST_PARENT" => root.starts_with(parent),
        _ => root.starts_with(folder),
    };
    payload::fields(Some(&folders))
        .filter(covers_root)
        .max_by_key(|(folder, _)| folder.len())
        .is_some_and(|(_, level)| level != "DO_NOT_TRUST")
}
