//! Runs the pinned Claude Code against a scripted model on loopback.

use std::collections::VecDeque;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::http::Request;
use super::{Output, Repo, SOURCE, http, run};

pub fn tool(name: &str, input: Value) -> Value {
    json!({"type": "tool_use", "name": name, "input": input})
}

pub fn bash(command: &str) -> Value {
    tool("Bash", json!({"command": command}))
}

pub fn say(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Starts a subagent, which follows the script named by its prompt.
pub fn subagent(name: &str, script: &str) -> Value {
    tool(
        "Agent",
        json!({"description": "work", "prompt": script, "subagent_type": name, "run_in_background": false}),
    )
}

#[derive(Default)]
struct Scripts {
    /// By name. The main thread's comes first.
    turns: Vec<(String, VecDeque<Value>)>,
    /// Each request's messages, with the name of the script that answered.
    requests: Vec<(String, String)>,
}

pub struct Model {
    pub url: String,
    scripts: Arc<Mutex<Scripts>>,
}

impl Model {
    pub fn new(main: Vec<Value>, subagents: Vec<(&str, Vec<Value>)>) -> Self {
        let turns = [("main", main)]
            .into_iter()
            .chain(subagents)
            .map(|(name, turns)| (name.to_owned(), turns.into()))
            .collect();
        let scripts = Arc::new(Mutex::new(Scripts {
            turns,
            requests: Vec::new(),
        }));
        let shared = Arc::clone(&scripts);
        Self {
            url: http::serve(move |request| answer(&request, &shared)),
            scripts,
        }
    }

    /// The last conversation that a script's model was sent, as plain text.
    pub fn seen(&self, script: &str) -> String {
        let scripts = self.scripts.lock().unwrap();
        scripts
            .requests
            .iter()
            .rfind(|(name, _)| name == script)
            .map(|(_, text)| text.clone())
            .unwrap_or_default()
    }

    pub fn turns_taken(&self, script: &str) -> usize {
        self.scripts
            .lock()
            .unwrap()
            .requests
            .iter()
            .filter(|(name, _)| name == script)
            .count()
    }

    /// The client, with nothing of this machine's own set-up.
    pub fn client(&self, repo: &Repo) -> Command {
        let mut command = client(repo);
        command.env("ANTHROPIC_BASE_URL", &self.url);
        command
    }

    pub fn print(&self, repo: &Repo, prompt: &str, arguments: &[&str]) -> Output {
        let mut command = self.client(repo);
        command
            .args(["-p", "--allowedTools", "Read,Write,Edit,Bash,Agent,Skill"])
            .args(arguments);
        run(command, prompt)
    }
}

pub fn client(repo: &Repo) -> Command {
    let temporary = repo.outer.join("home/tmp");
    std::fs::create_dir_all(&temporary).unwrap();
    let mut command = repo.command(format!("{SOURCE}/tests/tools/node_modules/.bin/claude"));
    command
        .envs(["TMPDIR", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"].map(|name| (name, &temporary)));
    command
        .env("CLAUDE_CONFIG_DIR", repo.outer.join("home/.claude"))
        .env("SHELL", "/bin/bash");
    // Nothing listens on this port. A test that wants a model sets its own.
    command
        .env("ANTHROPIC_API_KEY", "dummy")
        .env("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    command
}

pub fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}

fn answer(request: &Request, scripts: &Mutex<Scripts>) -> String {
    if request.path.split('?').next() != Some("/v1/messages") {
        return http::reply(404, "", "{}");
    }
    let request = &request.body;
    let mut scripts = scripts.lock().unwrap();
    let first = strings(&request["messages"][0]);
    // The client's own requests, such as for a title, carry no tools and use up no turn.
    let has_tools = request["tools"]
        .as_array()
        .is_some_and(|tools| !tools.is_empty());
    let index = scripts
        .turns
        .iter()
        .skip(1)
        .position(|(name, _)| first.contains(name))
        .map_or(0, |index| index + 1);
    let block = has_tools
        .then(|| scripts.turns[index].1.pop_front())
        .flatten()
        .unwrap_or_else(|| say("done"));
    let name = if has_tools {
        scripts.turns[index].0.clone()
    } else {
        "side".into()
    };
    scripts.requests.push((name, strings(&request["messages"])));
    http::reply(
        200,
        "",
        events(&block, &request["model"], scripts.requests.len()),
    )
}

fn events(block: &Value, model: &Value, number: usize) -> String {
    let id = format!("{}_{number}", fastrand::u32(..));
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let (start, delta, stop) = match block["type"].as_str() {
        Some("text") => (
            say(""),
            json!({"type": "text_delta", "text": block["text"]}),
            "end_turn",
        ),
        _ => (
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": block["name"], "input": {}}),
            json!({"type": "input_json_delta", "partial_json": block["input"].to_string()}),
            "tool_use",
        ),
    };
    let message = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage});
    let events = [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": start}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    events
        .iter()
        .map(|event| {
            format!(
                "event: {}\ndata: {event}\n\n",
                event["type"].as_str().unwrap()
            )
        })
        .collect()
}
