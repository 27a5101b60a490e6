//! The adapter for Codex CLI.

use std::path::{Path, PathBuf};

use checkrein_core::client::ClientFacts;
use checkrein_core::event::{Action, Event, EventKind, Reply, ToolCall, Verdict};
use checkrein_core::policy::Policy;
use checkrein_core::tools::DEFAULT_AGENT;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::assets::{AssetKind, Shipped};
use crate::client;
use crate::client::launch::HookLine;
use crate::client::payload::{BOOKKEEPING, flag, owned, required, text};
use crate::client::settings::Settings;
use crate::client::{Answer, Client, ClientFile, Obstacle, answer, patch, payload};
use crate::sys::error::Result;
use crate::sys::files;

pub struct Codex;

const FACTS: ClientFacts = ClientFacts {
    name: "codex",
    title: "Codex",
    oldest_version: None,
    signs: &[".codex"],
    folders: &[".codex", ".agents"],
    hooks_file: ".codex/hooks.json",
    allows_comments: false,
    hook_files: &[".codex/config.toml"],
    personal_settings: None,
    user_files: &[".codex/config.toml", ".codex/hooks.json"],
    credential_files: &[".codex/auth.json"],
    runtime_files: &[],
    ignore_file: None,
    agents_folder: ".codex/agents",
    instructions: &["AGENTS.override.md", ".agents/**", ".codex/**"],
    own_instructions_file: None,
    needs_inline_rules: true,
    model_families: &[],
    read_only_agents: &[],
    conversation_variables: &["CODEX_SESSION_ID", "CODEX_THREAD_ID"],
    mark_variable: "CODEX_THREAD_ID",
    other_marks: &[],
    project_variable: None,
    commit_addresses: &[
        "codex@openai.com",
        "noreply@openai.com",
        "*chatgpt-codex-connector[bot]@users.noreply.github.com",
    ],
    guard_event: "PreToolUse",
    can_ask: false,
    needs_root: false,
    names_subagents: true,
    enforces_agent_tools: false,
    names_mcp_servers: true,
    // A command that outlasts its wait gives the model its output so far, and no hook sees that.
    masks_searches: false,
    limitation: Some("text typed into a running shell is not judged"),
};

fn tool_call(payload: &Value, cwd: &Path) -> Result<ToolCall> {
    let name = required(payload, "tool_name")?;
    let input = payload.get("tool_input").unwrap_or(&Value::Null);
    let ends_in = |endings: &str| {
        !name.starts_with("mcp__") && endings.split(' ').any(|ending| name.ends_with(ending))
    };
    let prompt = || Action::Prompt(owned(input, "message"));
    let (tool, actions) = match name {
        "Bash" => (name, vec![Action::Bash(required(input, "command")?.into())]),
        "apply_patch" => patch::actions(required(input, "command")?, cwd)?,
        "view_image" => (
            "Read",
            vec![Action::Read(payload::path(cwd, required(input, "path")?))],
        ),
        "web_search" => ("WebSearch", Vec::new()),
        _ if ends_in("spawn_agent") => {
            let agent = text(input, "agent_type").filter(|name| *name != "default");
            let spawn = Action::Spawn(agent.unwrap_or(DEFAULT_AGENT).into());
            ("Agent", vec![spawn, prompt()])
        }
        _ if ends_in("send_input send_message followup_task") => ("SendMessage", vec![prompt()]),
        _ if ends_in("_agent list_agents list_agent_models update_plan tool_search") => {
            (BOOKKEEPING, Vec::new())
        }
        _ => (name, vec![Action::Opaque]),
    };
    Ok(ToolCall {
        reads_by_shell: name == "Bash",
        runs_in_zsh: payload::is_zsh(&["SHELL"]),
        ..payload::call(payload, input, tool, actions)
    })
}

/// The hash that Codex records when a person accepts a hook. It covers the hook's definition, with
/// the defaults filled in, as JSON with sorted keys.
fn trust_hash(event: &str, matcher: &str, hook: &Value) -> String {
    let mut name = String::new();
    for letter in event.chars() {
        if letter.is_uppercase() {
            name.push('_');
        }
        name.extend(letter.to_lowercase());
    }
    let mut fields = json!({"async": false, "timeout": 600})
        .as_object()
        .cloned()
        .unwrap_or_default();
    fields.extend(hook.as_object().cloned().unwrap_or_default());
    let mut identity = json!({"event_name": name.trim_start_matches('_'), "hooks": [fields]});
    if !matcher.is_empty()
        && let Some(group) = identity.as_object_mut()
    {
        group.insert("matcher".into(), matcher.into());
    }
    identity.sort_all_objects();
    Sha256::digest(identity.to_string())
        .iter()
        .fold("sha256:".into(), |hash, byte| format!("{hash}{byte:02x}"))
}

impl Client for Codex {
    fn facts(&self) -> &'static ClientFacts {
        &FACTS
    }

    fn event(&self, name: &str, payload: &Value) -> Result<Event> {
        let cwd = payload::cwd(payload)?;
        let kind = match name {
            "SessionStart" => EventKind::Start,
            "UserPromptSubmit" => EventKind::Prompt(owned(payload, "prompt")),
            "SubagentStart" => EventKind::SubagentStart,
            "SubagentStop" => EventKind::SubagentStop(owned(payload, "last_assistant_message")),
            "PreToolUse" => EventKind::BeforeTool(tool_call(payload, &cwd)?),
            "PostToolUse" => EventKind::AfterTool {
                call: tool_call(payload, &cwd)?,
                succeeded: true,
                took: None,
                output: payload::replaceable_output(payload, &["/tool_response"]),
            },
            "Stop" => payload::stop(flag(payload, "stop_hook_active")),
            _ => EventKind::Other,
        };
        // `cwd` is the call's own folder, which may be anywhere. Hooks run where the client
        // started.
        Ok(Event {
            may_have_begun_in: std::env::current_dir().ok(),
            ..payload::event(payload, None, cwd, kind)
        })
    }

    fn render(&self, event_name: &str, reply: &Reply) -> Answer {
        if let Some(replacement) = answer::replacement(reply) {
            return answer::of(Some(answer::block(&replacement)), &reply.for_user);
        }
        let said = answer::for_model(reply);
        if reply.verdict != Verdict::Allow {
            // Codex ignores the whole answer if it has an unexpected key, and then runs the tool.
            let refusal = Reply::refusal(Verdict::Deny, said);
            return answer::of(Some(answer::decision(event_name, &refusal)), &[]);
        }
        let body = match event_name {
            _ if said.is_empty() => None,
            "Stop" | "SubagentStop" => Some(answer::block(&said)),
            _ => Some(answer::context(event_name, &said)),
        };
        answer::of(body, &reply.for_user)
    }

    fn hooked_events(&self) -> &'static [&'static str] {
        &[
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "SubagentStart",
            "SubagentStop",
            "Stop",
        ]
    }

    fn hook(&self, event: &str) -> Value {
        let line = HookLine::for_event(&FACTS, event, "systemMessage").in_users_shell();
        json!({"hooks": [{"type": "command", "command": line.for_either_shell(), "timeout": 60}]})
    }

    /// Codex has no files for rules in prose, so those go into AGENTS.md.
    fn file(&self, shipped: &Shipped, _: &Policy) -> Option<ClientFile> {
        let name = shipped.name;
        match shipped.kind {
            AssetKind::Agent => Some(ClientFile::new(
                format!(".codex/agents/{name}.toml"),
                Shipped::as_toml(&[
                    ("name", name),
                    ("description", &shipped.description()),
                    ("developer_instructions", shipped.body()),
                ]),
            )),
            AssetKind::Command => Some(ClientFile::new(
                format!(".codex/skills/{name}/SKILL.md"),
                shipped.as_skill(),
            )),
            AssetKind::Rule => None,
        }
    }

    fn moved_folder(&self) -> Option<PathBuf> {
        client::folder_in_variable("CODEX_HOME")
    }

    fn obstacles(&self, root: &Path) -> Vec<Obstacle> {
        let home = client::user_folder(self).unwrap_or_default();
        let user = read_config(&home.join("config.toml"));
        let project = read_config(&root.join(".codex/config.toml"));
        let mut found = Vec::new();
        if disables_hooks(&user) || disables_hooks(&project) {
            found.push(Obstacle::setting(
                "hooks are disabled under [features] in config.toml",
            ));
        }
        if !trusts_folder(&user, root) {
            found.push(Obstacle::distrust(
                &home,
                "this folder is untrusted, so its hooks are skipped without a word",
                "start `codex` here, and trust the folder",
            ));
        }
        if !trusts_our_hooks(&user, &root.join(FACTS.hooks_file)) {
            found.push(Obstacle::distrust(
                &home,
                "some hooks are untrusted, changed since you accepted them or disabled, and are \
                 skipped without a word",
                "start `codex` here, and accept each hook on its review screen",
            ));
        }
        found
    }

    fn sample_write(&self, file: &Path) -> Value {
        let patch = format!(
            "*** Begin Patch\n*** Delete File: {}\n*** End Patch\n",
            file.display()
        );
        json!({"tool_name": "apply_patch", "tool_input": {"command": patch}})
    }
}

/// A file that is missing or invalid counts as an empty one.
fn read_config(file: &Path) -> Value {
    let text = files::read_lossy(file).unwrap_or_default();
    toml::from_str(&text).unwrap_or_default()
}

fn disables_hooks(config: &Value) -> bool {
    ["/features/hooks", "/features/codex_hooks"]
        .iter()
        .any(|key| config.pointer(key).is_some_and(|value| value == false))
}

/// The entry of the nearest folder above `root` decides.
fn trusts_folder(user_config: &Value, root: &Path) -> bool {
    payload::fields(user_config.get("projects"))
        .filter(|(folder, _)| root.starts_with(folder))
        .max_by_key(|(folder, _)| folder.len())
        .is_some_and(|(_, entry)| text(entry, "trust_level") == Some("trusted"))
}

/// Whether a person has accepted our hook for every event, as `file` now has it.
fn trusts_our_hooks(user_config: &Value, file: &Path) -> bool {
    let accepted: Vec<_> = payload::fields(user_config.pointer("/hooks/state"))
        .filter(|(key, _)| key.starts_with(&*file.to_string_lossy()))
        .filter(|(_, entry)| entry.get("enabled").is_none_or(|value| value == true))
        .filter_map(|(_, entry)| text(entry, "trusted_hash"))
        .collect();
    let settings = Settings::lenient(file);
    Codex.hooked_events().iter().all(|event| {
        let mut hooks = settings.ours(event).into_iter();
        hooks.any(|(matcher, hook)| accepted.contains(&trust_hash(event, matcher, hook).as_str()))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hash_is_the_one_that_the_client_lists_for_this_hook() {
        let hook = serde_json::json!({"type": "command", "command": "echo hi", "timeout": 60});
        assert_eq!(
            super::trust_hash("PreToolUse", "", &hook),
            "sha256:653e2d119b427a6498284345b265624fbf5733deb5e4283d332e54e7e4d306af"
        );
    }
}
