//! Runs the pinned Codex, Copilot and Gemini against scripted models on loopback.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::claude::strings;
use super::{Output, Repo, SOURCE, http, run};

/// A tool's name and its input. A bare string as input makes a free-form call, and no name a final
/// answer.
pub type Step = (&'static str, Value);

#[derive(Default)]
pub struct Seen {
    pub main: String,
    pub subagent: String,
    pub turns: usize,
}

fn events(path: &str, (name, input): Step, number: usize) -> String {
    let call = format!("call_{number}");
    let text = input.as_str().unwrap_or_default();
    let data = |event: Value| format!("data: {event}\n\n");
    if path.contains("completions") {
        let delta = if name.is_empty() {
            json!({"role": "assistant", "content": text})
        } else {
            json!({"role": "assistant", "tool_calls": [{"index": 0, "id": call, "type": "function", "function": {"name": name, "arguments": input.to_string()}}]})
        };
        let chunk = |choice: Value| {
            data(
                json!({"id": call, "object": "chat.completion.chunk", "created": 1, "model": "mock", "choices": [choice]}),
            )
        };
        return chunk(json!({"index": 0, "delta": delta}))
            + &chunk(
                json!({"index": 0, "delta": {}, "finish_reason": if name.is_empty() { "stop" } else { "tool_calls" }}),
            )
            + "data: [DONE]\n\n";
    }
    if !path.contains("responses") {
        let part = if name.is_empty() {
            json!({"text": text})
        } else {
            json!({"functionCall": {"name": name, "args": input}})
        };
        let reply = json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": {"totalTokenCount": 1}});
        return if path.contains("stream") {
            data(reply)
        } else {
            reply.to_string()
        };
    }
    let mut item = match name.rsplit_once('.') {
        _ if name.is_empty() => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        _ if name == "tool_search" => {
            json!({"type": "tool_search_call", "execution": "client", "call_id": call, "arguments": input})
        }
        _ if input.is_string() => {
            json!({"type": "custom_tool_call", "name": name, "call_id": call, "input": input})
        }
        Some((namespace, name)) => {
            json!({"type": "function_call", "namespace": namespace, "name": name, "call_id": call, "arguments": input.to_string()})
        }
        None => {
            json!({"type": "function_call", "name": name, "call_id": call, "arguments": input.to_string()})
        }
    };
    (item["id"], item["status"]) = (json!(format!("item_{number}")), json!("completed"));
    let response = json!({"id": call, "output": [item], "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}});
    let event = |kind: &str, key: &str, value: &Value| {
        format!("event: {kind}\n{}", data(json!({"type": kind, key: value})))
    };
    event("response.created", "response", &response)
        + &event("response.output_item.done", "item", &item)
        + &event("response.completed", "response", &response)
}

/// A request whose instructions are docs-writer's follows `subagent`.
pub fn drive(repo: &Repo, client: &str, main: Vec<Step>, subagent: Vec<Step>) -> (Output, Seen) {
    drive_with(repo, client, &["-s", "danger-full-access"], main, subagent)
}

/// `sandbox` are the options that choose Codex's sandbox.
pub fn drive_with(
    repo: &Repo,
    client: &str,
    sandbox: &[&str],
    main: Vec<Step>,
    subagent: Vec<Step>,
) -> (Output, Seen) {
    let state = Arc::new(Mutex::new((
        [VecDeque::from(main), subagent.into()],
        Seen::default(),
    )));
    let shared = Arc::clone(&state);
    let url = http::serve(move |request| {
        if request.method == "GET" || request.path.contains("countTokens") {
            return http::reply(200, "", r#"{"data": [], "models": [], "totalTokens": 1}"#);
        }
        let (scripts, seen) = &mut *shared.lock().unwrap();
        let text = strings(&request.body);
        let has_tools = request.body["tools"]
            .as_array()
            .is_some_and(|tools| !tools.is_empty());
        let is_subagent = text.contains("You keep documents true");
        let mut step = has_tools
            .then(|| scripts[usize::from(is_subagent)].pop_front())
            .flatten()
            .unwrap_or(("", json!("done")));
        // To wait for a subagent, Codex wants the id that it gave.
        if step.0.ends_with("wait_agent") {
            step.1 = json!({"targets": [text.split("\"agent_id\":\"").nth(1).and_then(|rest| rest.split('"').next())]});
        }
        if has_tools && is_subagent {
            seen.subagent = text
        } else if has_tools {
            (seen.main, seen.turns) = (text, seen.turns + 1)
        }
        http::reply(200, "", events(&request.path, step, fastrand::usize(..)))
    });
    let root = repo.root.display();
    let mut command = repo.command(format!("{SOURCE}/tests/tools/node_modules/.bin/{client}"));
    match client {
        "codex" => {
            let provider = format!(
                "[model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\nwire_api = 'responses'\nenv_key = 'MOCK_KEY'\n"
            );
            repo.write("../home/.codex/config.toml", &format!("model = 'gpt-5.5'\nmodel_provider = 'mock'\n[analytics]\nenabled = false\n[features]\nplugins = false\n{provider}[projects.'{root}']\ntrust_level = 'trusted'\n"));
            // It runs commands in a login shell, which may reset PATH.
            repo.write(
                "../home/.bash_profile",
                &format!("PATH={}\n", super::search_path()),
            );
            command
                .env("MOCK_KEY", "dummy")
                .args(["exec", "--dangerously-bypass-hook-trust", "go"])
                .args(sandbox)
        }
        "copilot" => {
            repo.write(
                "../home/.copilot/config.json",
                &json!({"trustedFolders": [repo.root]}).to_string(),
            );
            command
                .envs([
                    ("COPILOT_OFFLINE", "true"),
                    ("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1")),
                    ("COPILOT_PROVIDER_API_KEY", "dummy"),
                    ("COPILOT_MODEL", "mock"),
                ])
                .args(["-p", "go", "--allow-all-tools"])
        }
        _ => {
            repo.write("../home/.gemini/settings.json", r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}"#);
            repo.write(
                "../home/.gemini/trustedFolders.json",
                &json!({root.to_string(): "TRUST_FOLDER"}).to_string(),
            );
            command
                .envs([
                    ("GEMINI_API_KEY", "dummy"),
                    ("GOOGLE_GEMINI_BASE_URL", &url),
                ])
                .args([
                    "-m",
                    "gemini-2.5-flash",
                    "--approval-mode",
                    "yolo",
                    "-p",
                    "go",
                ])
        }
    };
    let output = run(command, "");
    (output, std::mem::take(&mut state.lock().unwrap().1))
}
