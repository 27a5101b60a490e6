//! Builds the parts of a hook's answer that several clients accept in the same form.

use checkrein_core::event::Reply;
use serde_json::{Value, json};

use crate::client::Answer;

/// The text for the model. It is cut short, since Claude Code shows the model a longer text only as
/// a file's path.
pub fn for_model(reply: &Reply) -> String {
    reply.for_model.join("\n\n").chars().take(9_500).collect()
}

/// A masked output and what the model is told, for a client that takes one text in the output's
/// place.
pub fn replacement(reply: &Reply) -> Option<String> {
    let output = match reply.output.as_ref()? {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let whole = format!("{output}\n\n{}", for_model(reply));
    Some(whole.trim_end().to_owned())
}

pub fn context(event_name: &str, text: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}})
}

pub fn decision(event_name: &str, reply: &Reply) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": event_name,
        "permissionDecision": reply.verdict.word(),
        "permissionDecisionReason": for_model(reply),
    }})
}

pub fn block(reason: &str) -> Value {
    json!({"decision": "block", "reason": reason})
}

/// Joins a body and the lines for the user. If there is neither, the hook prints nothing.
pub fn of(body: Option<Value>, for_user: &[String]) -> Answer {
    let mut fields = match body {
        Some(Value::Object(fields)) => fields,
        _ => serde_json::Map::new(),
    };
    if !for_user.is_empty() {
        fields.insert("systemMessage".into(), for_user.join("\n").into());
    }
    if fields.is_empty() {
        return Answer::default();
    }
    Answer {
        stdout: serde_json::to_string(&fields).unwrap_or_default() + "\n",
        ..Answer::default()
    }
}
