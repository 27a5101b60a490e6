//! Reads the parts of a hook's payload that clients have in common.
//!
//! Clients spell the same field in several ways, so a function that takes `keys` tries each of them
//! in turn. The keys are separated by spaces.

use std::path::{Path, PathBuf};

use crate::sys::error::{Error, Result};
use crate::sys::{disk, files};
use checkrein_core::event::{Action, Caller, Event, EventKind, ExitStatus, ToolCall, ToolOutput};
use checkrein_core::ids::{ContentId, Digest};
use checkrein_core::paths::PRE_COMMIT_FILES;
use checkrein_core::pins;
use checkrein_core::secrets::finder::MASK;
use checkrein_core::text;
use checkrein_core::ticket::approvers;
use checkrein_shell::Search;
use checkrein_shell::platform::Platform;
use checkrein_shell::text::listed;
use serde_json::Value;

/// The name given to any tool that changes only the client's own state, such as its list of tasks.
/// Such a tool needs no entry in the policy.
pub const BOOKKEEPING: &str = "ToolSearch";

/// The text under the first of `keys` that has any.
pub fn text<'a>(object: &'a Value, keys: &str) -> Option<&'a str> {
    keys.split(' ').find_map(|key| object.get(key)?.as_str())
}

pub fn required<'a>(object: &'a Value, keys: &str) -> Result<&'a str> {
    text(object, keys).ok_or_else(|| {
        Error::new(format!(
            "the hook's input has no `{}`",
            keys.split(' ').next().unwrap_or_default()
        ))
    })
}

pub fn owned(object: &Value, keys: &str) -> String {
    text(object, keys).unwrap_or_default().to_owned()
}

pub fn flag(object: &Value, key: &str) -> bool {
    object.get(key).is_some_and(|value| value == true)
}

/// The items of a list. Anything else, and a missing value, has none.
pub fn items(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The keys and values of an object. Anything else, and a missing value, has none.
pub fn fields(object: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    object.and_then(Value::as_object).into_iter().flatten()
}

pub fn cwd(payload: &Value) -> Result<PathBuf> {
    let given = text(payload, "cwd")
        .map(|cwd| PathBuf::from(&*Platform::default().path(cwd)))
        .filter(|cwd| cwd.is_absolute());
    given
        .or_else(|| std::env::current_dir().ok())
        .ok_or_else(|| Error::new("the hook's input has no `cwd`"))
}

pub fn path(cwd: &Path, text: &str) -> PathBuf {
    if let Some(rest) = text.strip_prefix("~/")
        && let Some(home) = disk::home()
    {
        return home.join(rest);
    }
    cwd.join(&*Platform::default().path(text))
}

/// The actions of an edit. It counts as a read too, since its result shows the lines around the
/// change.
pub fn edit(file: PathBuf) -> Vec<Action> {
    vec![Action::Write(file.clone()), Action::Read(file)]
}

/// The actions of a search. A file that its filter names counts as read.
pub fn search(folder: PathBuf, filter: Option<&str>) -> Vec<Action> {
    let filter = filter.unwrap_or_default();
    let mut actions = Vec::new();
    for glob in filter.split([' ', ',']) {
        if glob.is_empty() || glob.starts_with('!') {
            continue;
        }
        let name = glob
            .trim_start_matches("**/")
            .trim_start_matches('/')
            .trim_matches(['{', '}']);
        actions.push(Action::Read(folder.join(name)));
        if let Some(start) = name.strip_suffix('*') {
            actions.push(Action::Read(folder.join(start)));
        }
    }
    let mut search = Search::of(folder.clone());
    for glob in filter.split_whitespace() {
        if glob.starts_with('!') {
            search.except.push(glob.trim_start_matches('!').to_owned());
        } else {
            search.only.push(glob.to_owned());
        }
    }
    actions.extend([Action::Read(folder), Action::Search(search)]);
    actions
}

/// A command that starts in another folder than the conversation's.
pub fn command_in(folder: Option<&str>, command: &str) -> Action {
    // The clients that name a folder run PowerShell on Windows.
    if Platform::default() == Platform::Windows {
        return Action::PowerShell(format!(
            "cd '{}'\n{command}",
            folder.unwrap_or(".").replace('\'', "''")
        ));
    }
    match folder {
        None | Some("") => Action::Bash(command.to_owned()),
        Some(folder) => Action::Bash(format!(
            "cd {} || exit\n{command}",
            text::shell_quote(folder)
        )),
    }
}

/// Builds a tool call from the fields that clients share. If the client gives the call no id, a
/// digest of its input serves as one, so that its start and its end can be paired.
pub fn call(payload: &Value, input: &Value, tool: &str, mut actions: Vec<Action>) -> ToolCall {
    if actions.contains(&Action::Opaque) {
        actions.extend(
            sql_in(tool, input)
                .into_iter()
                .map(|sql| Action::Sql(sql.into())),
        );
        if strings(input).into_iter().any(approvers::is_within) {
            actions.push(Action::SendApproval);
        }
    }
    let id = match text(payload, "tool_use_id") {
        Some(id) => id.to_owned(),
        None => Digest::of(format!("{}{input}", owned(payload, "agent_id agentId"))).into(),
    };
    let attempt = match payload.get("timestamp") {
        Some(time) => format!("{id} {time}"),
        None => id.clone(),
    };
    let writes = actions
        .iter()
        .any(|action| matches!(action, Action::Write(_) | Action::Replace(_)));
    let writes_mask = writes && strings(input).iter().any(|text| text.contains(MASK));
    ToolCall {
        is_hook_upkeep: is_hook_upkeep(&actions, input),
        id,
        attempt,
        tool: tool.into(),
        actions,
        reports_end: true,
        writes_mask,
        content: if writes {
            text(input, "content file_text").map(|content| ContentId::of(content.as_bytes()))
        } else {
            None
        },
        reads_part: ["offset", "limit", "view_range", "start_line", "end_line"]
            .iter()
            .any(|key| input.get(key).is_some()),
        ..ToolCall::default()
    }
}

/// The text that a file will have once a file tool has been given `input`, if that can be told.
fn edited(before: &str, input: &Value) -> Option<String> {
    if let Some(whole) = text(input, "content file_text") {
        return Some(whole.into());
    }
    let mut replacements = Vec::new();
    if let Some(patch) = input.as_str().or(text(input, "command input patch")) {
        let lines = |mark| {
            patch
                .lines()
                .filter_map(move |line| line.strip_prefix(mark))
        };
        replacements.extend(lines('-').zip(lines('+')));
        if lines('-').count() != lines('+').count() {
            return None;
        }
    }
    let edits = input
        .get("edits")
        .and_then(Value::as_array)
        .map_or(std::slice::from_ref(input), Vec::as_slice);
    replacements.extend(
        edits.iter().filter_map(|edit| {
            text(edit, "old_string old_str").zip(text(edit, "new_string new_str"))
        }),
    );
    // Every place is replaced, so whichever the client picks is among them.
    let mut after = text::plain_lines(before);
    for (old, new) in &replacements {
        if !after.contains(old) {
            return None;
        }
        after = after.replace(old, new);
    }
    (!replacements.is_empty()).then_some(after)
}

/// Whether the call edits pre-commit's settings in a way that [`pins::is_upkeep`] accepts.
fn is_hook_upkeep(actions: &[Action], input: &Value) -> bool {
    let ([Action::Replace(file)] | [Action::Write(file)] | [Action::Write(file), Action::Read(_)]) =
        actions
    else {
        return false;
    };
    if PRE_COMMIT_FILES.iter().any(|name| file.ends_with(name))
        && let Some(before) = files::read_lossy(file)
        && let Some(after) = edited(&before, input)
    {
        return pins::is_upkeep(&before, &after);
    }
    false
}

/// The arguments of a server's tool that are SQL. A `query` is one only for a database, since a
/// search has one too.
fn sql_in<'a>(tool: &str, input: &'a Value) -> Vec<&'a str> {
    let tool = tool.to_lowercase();
    let has = |words: &str| words.split(' ').any(|word| tool.contains(word));
    let is_for_database =
        has("sql query migration postgres supabase database db") && !has("search docs explain");
    let mut found = Vec::new();
    for (key, value) in fields(Some(input)) {
        let key = key.to_lowercase();
        if key.contains("sql")
            || (is_for_database && listed("query queries statement statements command", &key))
        {
            found.extend(strings(value));
        } else if value.is_object() {
            found.extend(sql_in(&tool, value));
        }
    }
    found
}

/// Every text in a value, however deep.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Whether the first of these variables that is set names zsh.
pub fn is_zsh(variables: &[&str]) -> bool {
    variables
        .iter()
        .find_map(|name| std::env::var(name).ok())
        .is_some_and(|shell| checkrein_shell::text::base_name(&shell).starts_with("zsh"))
}

/// A tool's output, from the first of `fields` that the payload has. Each is a JSON pointer.
pub fn output(payload: &Value, fields: &[&str]) -> ToolOutput {
    let content = fields
        .iter()
        .find_map(|field| payload.pointer(field))
        .cloned()
        .unwrap_or_default();
    let response = payload.get("tool_response").unwrap_or(&Value::Null);
    let is_launched = text(response, "status") == Some("async_launched");
    // A command that times out, or that a person sends to the background, says so only here.
    let is_in_background = text(response, "backgroundTaskId").is_some();
    ToolOutput {
        is_pending: is_launched || is_in_background,
        content,
        is_replaceable: false,
        exit: ExitStatus::Unknown,
    }
}

/// Works like [`output`], for a client that lets a hook replace what the model is shown.
pub fn replaceable_output(payload: &Value, fields: &[&str]) -> ToolOutput {
    ToolOutput {
        is_replaceable: true,
        ..output(payload, fields)
    }
}

pub fn stop(is_repeat: bool) -> EventKind {
    EventKind::Stop {
        is_repeat,
        subagents_running: false,
        commands_running: false,
    }
}

pub fn event(payload: &Value, began_in: Option<PathBuf>, cwd: PathBuf, kind: EventKind) -> Event {
    let caller_id = owned(payload, "agent_id agentId");
    let caller = match text(payload, "agent_type agentType").filter(|name| !name.is_empty()) {
        Some(name) => Caller::named(name),
        None if caller_id.is_empty() => Caller::Main,
        None => Caller::Unnamed,
    };
    let transcript = text(payload, "transcript_path transcriptPath")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    Event {
        conversation: owned(payload, "session_id sessionId conversation_id"),
        began_in,
        may_have_begun_in: None,
        cwd,
        transcript,
        caller,
        caller_id,
        model: text(payload, "model").map(str::to_owned),
        kind,
    }
}
