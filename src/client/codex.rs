//! The adapter for Codex CLI.

use std::path::{Path, PathBuf};

use checkrein_core::client::ClientFacts;
use checkrein_core::diagnostic::Severity;
use checkrein_core::event::{Action, Event, EventKind, Reply, ToolCall, Verdict};
use checkrein_core::policy::Policy;
use checkrein_core::tools::DEFAULT_AGENT;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::assets::{AssetKind, Shipped};
use crate::client;
use crate::client::payload::{BOOKKEEPING, flag, owned, required, text};
use crate::client::settings::Settings;
use crate::client::{Answer, Client, Obstacle, launch, patch, payload};
use crate::sys::error::Result;
use crate::sys::{disk, files};

pub struct Codex;

const FACTS: ClientFacts = ClientFacts {
    name: "codex",
    title: "Codex",
    signs: &[".codex"],
    hooks_file: ".codex/hooks.json",
    hook_files: &[".codex/config.toml"],
    user_files: &[".codex/config.toml", ".codex/hooks.json"],
    instructions: &["AGENTS.override.md", ".agents/**", ".codex/**"],
    conversation_variables: &["CODEX_SESSION_ID", "CODEX_THREAD_ID"],
    mark_variable: "CODEX_THREAD_ID",
    guard_event: "PreToolUse",
    can_ask: false,
    names_subagents: true,
    // A command that outlasts its wait gives the model its output so far, and no hook sees that.
    masks_searches: false,
    folders: &[".codex", ".agents"],
    credential_files: &[".codex/auth.json"],
    agents_folder: ".codex/agents",
    needs_inline_rules: true,
    commit_addresses: &[
        "codex@openai.com",
        "noreply@openai.com",
        "*chatgpt-codex-connector[bot]@users.noreply.github.com",
    ],
    limitation: Some("text typed into a running shell is not judged"),
    ..ClientFacts::BLANK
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
        _ if ends_in("spawn_agent") => (
            "Agent",
            vec![
                Action::Spawn(
                    text(input, "agent_type")
                        .filter(|name| *name != "default")
                        .unwrap_or(DEFAULT_AGENT)
                        .into(),
                ),
                prompt(),
            ],
        ),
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
    let name: String = event
        .chars()
        .flat_map(|c| {
            c.is_uppercase()
                .then_some('_')
                .into_iter()
                .chain(c.to_lowercase())
        })
        .collect();
    let mut fields = json!({"async": false, "timeout": 600})
        .as_object()
        .cloned()
        .unwrap_or_default();
    fields.extend(hook.as_object().cloned().unwrap_or_default());
    let mut identity = json!({"event_name": name.trim_start_matches('_'), "hooks": [fields]});
    if !matcher.is_empty()
        && let Some(group) = identity.as_object_mut()
    {
        drop(group.insert("matcher".into(), matcher.into()));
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

    fn parse(&self, payload: &Value) -> Result<(Event, String)> {
        let name = required(payload, "hook_event_name")?;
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
        let event = Event {
            may_have_begun_in: std::env::current_dir().ok(),
            ..payload::event(payload, None, cwd, kind)
        };
        Ok((event, name.into()))
    }

    fn render(&self, event_name: &str, reply: &Reply) -> Answer {
        let said = Some(payload::for_model(reply)).filter(|text| !text.is_empty());
        if let Some(replacement) = payload::replacement(reply) {
            return payload::answer(Some(payload::block(&replacement)), &reply.for_user);
        }
        match (reply.verdict, event_name) {
            (Verdict::Allow, "Stop" | "SubagentStop") => {
                payload::answer(said.map(|text| payload::block(&text)), &reply.for_user)
            }
            (Verdict::Allow, _) => payload::answer(
                said.map(|text| payload::context(event_name, &text)),
                &reply.for_user,
            ),
            // Codex ignores the whole answer if it has an unexpected key, and then runs the tool.
            _ => payload::answer(
                Some(payload::decision(
                    event_name,
                    &Reply::refusal(Verdict::Deny, said.unwrap_or_default()),
                )),
                &[],
            ),
        }
    }

    fn hooks(&self) -> Vec<(&'static str, Value)> {
        let line = |event| {
            launch::HookLine::new(&FACTS, launch::if_missing(&FACTS, event, "systemMessage"))
        };
        let group = |event| json!({"hooks": [{"type": "command", "command": line(event).in_users_shell().for_either_shell(), "timeout": 60}]});
        [
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "SubagentStart",
            "SubagentStop",
            "Stop",
        ]
        .map(|event| (event, group(event)))
        .into()
    }

    /// Codex has no files for rules in prose, so those go into AGENTS.md.
    fn file(&self, shipped: &Shipped, _: &Policy, _: &[&dyn Client]) -> Option<(String, String)> {
        let name = shipped.name;
        match shipped.part {
            AssetKind::Agent => Some((
                format!(".codex/agents/{name}.toml"),
                Shipped::as_toml(&[
                    ("name", name),
                    ("description", &shipped.description()),
                    ("developer_instructions", shipped.body()),
                ]),
            )),
            AssetKind::Command => {
                Some((format!(".codex/skills/{name}/SKILL.md"), shipped.as_skill()))
            }
            AssetKind::Rule => None,
        }
    }

    fn obstacles(&self, root: &Path) -> Vec<Obstacle> {
        let home = std::env::var_os("CODEX_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(disk::home()?.join(".codex")))
            .unwrap_or_default();
        let read = |file: PathBuf| {
            files::read_lossy(&file)
                .and_then(|text| toml::from_str::<Value>(&text).ok())
                .unwrap_or_default()
        };
        let user = read(home.join("config.toml"));
        let project = read(root.join(".codex/config.toml"));
        let keys = |pointer: &str| {
            user.pointer(pointer)
                .and_then(Value::as_object)
                .into_iter()
                .flatten()
        };
        let is_trusted = keys("/projects")
            .filter(|(folder, _)| root.starts_with(folder))
            .max_by_key(|(folder, _)| folder.len())
            .is_some_and(|(_, entry)| text(entry, "trust_level") == Some("trusted"));
        let file = root.join(FACTS.hooks_file);
        let settings = Settings::lenient(&root.join(FACTS.hooks_file));
        let is_reviewed = |event: &str| {
            settings.ours(event).iter().any(|(matcher, hook)| {
                keys("/hooks/state").any(|(key, entry)| {
                    key.starts_with(&*file.to_string_lossy())
                        && text(entry, "trusted_hash") == Some(&trust_hash(event, matcher, hook))
                        && entry.get("enabled").is_none_or(|value| value == true)
                })
            })
        };
        let is_off = [&user, &project].iter().any(|config| {
            ["/features/hooks", "/features/codex_hooks"]
                .iter()
                .any(|key| config.pointer(key).is_some_and(|value| value == false))
        });
        let untrusted = client::severity_of_distrust(&home);
        client::obstacles_that_apply([
            (
                is_off,
                Severity::Error,
                "hooks are disabled under [features] in config.toml",
                "remove that setting",
            ),
            (
                !is_trusted,
                untrusted,
                "this folder is untrusted, so its hooks are skipped without a word",
                "start `codex` here, and trust the folder",
            ),
            (
                !self.hooks().iter().all(|(event, _)| is_reviewed(event)),
                untrusted,
                "some hooks are untrusted, changed since you accepted them or disabled, and are \
                 skipped without a word",
                "start `codex` here, and accept each hook on its review screen",
            ),
        ])
    }

    fn sample_write(&self, file: &Path) -> Value {
        json!({"tool_name": "apply_patch", "tool_input": {"command": format!("*** Begin Patch\n*** Delete File: {}\n*** End Patch\n", file.display())}})
    }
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
