//! Keeps secret values out of what a tool gives the model, and tells the user where that cannot be
//! done.

use std::collections::BTreeSet;
use std::path::PathBuf;

use checkrein_core::event::{Action, Reply, ToolCall, ToolOutput, Verdict};
use checkrein_core::guard::protect;
use checkrein_core::guard::ruling::Ruling;
use checkrein_core::policy::Mode;
use checkrein_core::text::some_of;
use checkrein_shell::Effect;
use checkrein_shell::fs::normalize;
use checkrein_shell::text::printable;
use serde_json::Value;

use crate::hook::Context;
use crate::secrets;
use crate::session::log::{LogEntry, LogOutcome};
use crate::sys::files;

const RULE: &str = "[protect] secrets";
/// The most paths that one call is followed to.
const MAX_NEARBY: usize = 200;

fn texts_in<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => found.push(text),
        Value::Array(items) => {
            for item in items.iter() {
                texts_in(item, found);
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                texts_in(field, found);
            }
        }
        _ => {}
    }
}

/// Where this call may have met a secret file that is newer than the last survey.
fn nearby(context: &Context, effects: &[Effect], output: &Value) -> Vec<PathBuf> {
    let cwd = &context.event.cwd;
    let mut places = BTreeSet::from([cwd.clone()]);
    for effect in effects.iter().take(MAX_NEARBY) {
        match effect {
            Effect::Loads(file) => drop(places.insert(normalize(file))),
            Effect::Run(run) if !run.harmless => drop(places.insert(normalize(&run.cwd))),
            _ => {}
        }
    }
    // A search starts each line with the name of the file that it is from.
    if effects
        .iter()
        .any(|effect| matches!(effect, Effect::Searches(_)))
    {
        let mut texts = Vec::new();
        texts_in(output, &mut texts);
        let lines = texts.iter().flat_map(|text| text.lines());
        let names: BTreeSet<_> = lines
            .filter_map(|line| Some(line.split_once(':')?.0))
            .collect();
        let secret = names
            .into_iter()
            .filter(|name| context.policy.is_secret(name.trim_start_matches("./")));
        places.extend(
            secret
                .take(MAX_NEARBY)
                .map(|name| normalize(&cwd.join(name))),
        );
    }
    places.into_iter().collect()
}

pub fn mask(
    context: &Context,
    call: &ToolCall,
    effects: &[Effect],
    output: &ToolOutput,
    reply: &mut Reply,
) {
    let policy = &context.policy;
    // Of a write, the model is shown only that it was made.
    let only_writes = call
        .actions
        .iter()
        .any(|action| matches!(action, Action::Write(_) | Action::Replace(_)));
    if !policy.protect.secrets.is_on || only_writes || output.content.is_null() {
        return;
    }
    let secret_files = secrets::files(
        &context.current_tree(),
        policy,
        &nearby(context, effects, &output.content),
    );
    let mut masker = secrets::masker(&secret_files);
    let mut content = output.content.clone();
    masker.mask_json(&mut content);
    if masker.met.is_empty() {
        return;
    }
    let names = some_of(&Vec::from_iter(masker.met), 8);
    let outcome = if policy.mode == Mode::Observe {
        LogOutcome::WouldMask
    } else if output.is_replaceable {
        reply.output = Some(content);
        reply.for_model.push(format!(
            "checkrein: secret values are masked in this output: {names}. The real values are \
             unchanged."
        ));
        LogOutcome::Masked
    } else {
        reply.for_model.push(format!(
            "checkrein: this output holds secret values: {names}. Do not repeat or use them. Tell \
             the user to rotate them."
        ));
        reply.for_user.push(format!(
            "checkrein: secret values reached the model, because this client does not let that \
             output be masked. Rotate {names}."
        ));
        LogOutcome::Leaked
    };
    let record = LogEntry::new(outcome, context.event.caller.name(), &names, RULE);
    LogEntry {
        call: call.attempt.clone(),
        ..record
    }
    .append(&context.tree);
}

/// A model that was shown a mask may write it back, over the real value.
pub fn mask_written_back(context: &Context, call: &ToolCall) -> Option<Ruling> {
    if !call.writes_mask {
        return None;
    }
    let mut masker = secrets::masker(&secrets::files(
        &context.current_tree(),
        &context.policy,
        &[],
    ));
    for action in &call.actions {
        let (Action::Write(file) | Action::Replace(file)) = action else {
            continue;
        };
        masker.mask(&mut files::read_lossy(file).unwrap_or_default());
        if !masker.met.is_empty() {
            let path = context
                .tree
                .relative(file)
                .unwrap_or_else(|| file.to_string_lossy().into_owned());
            let action = format!("write a mask over a secret in {}", printable(&path));
            let advice = "The file holds the real value where you saw a mask. Edit the lines \
                          around it, and leave that one as it is.";
            return protect::ruling(
                &context.policy.protect.secrets,
                Verdict::Deny,
                action,
                advice,
            );
        }
    }
    None
}
