//! Keeps secret values out of what a tool gives the model, and tells the user where that cannot be
//! done.

use std::collections::BTreeSet;
use std::path::PathBuf;

use checkrein_core::event::{Action, Reply, ToolCall, ToolOutput, Verdict};
use checkrein_core::guard::protect;
use checkrein_core::guard::ruling::Ruling;
use checkrein_core::ids::RepoPath;
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::Mode;
use checkrein_core::secrets::files::Source;
use checkrein_core::secrets::finder;
use checkrein_core::secrets::values::SecretValue;
use checkrein_core::text::some_of;
use checkrein_shell::fs::normalize;
use checkrein_shell::text::printable;
use checkrein_shell::{Effect, Tracking};
use serde_json::Value;

use crate::client::payload;
use crate::secrets::{self, Secrets};
use crate::session::log;
use crate::supervision::context::Context;
use crate::sys::error::Result;
use crate::sys::{files, store};

pub const RULE: &str = "[protect] secrets";
/// The most paths of one call that are checked for secrets.
const MAX_NEARBY: usize = 200;

/// The files and folders in which this call may have read a secret file that is not yet on the
/// stored list.
fn nearby(context: &Context, effects: &[Effect], output: &Value) -> Vec<PathBuf> {
    let cwd = &context.event.cwd;
    let may_hold_secrets =
        |path: &str| context.policy.is_secret(path) || Source::by_name(path).is_some();
    let mut places = BTreeSet::from([cwd.clone()]);
    for effect in effects.iter().take(MAX_NEARBY) {
        match effect {
            Effect::Loads(file) => drop(places.insert(normalize(file))),
            Effect::Read(file, _)
                if may_hold_secrets(&file.to_string_lossy()) && file.is_file() =>
            {
                places.insert(normalize(file));
            }
            Effect::Run(run) if !run.harmless => drop(places.insert(normalize(&run.cwd))),
            _ => {}
        }
    }
    // A search starts each line with the name of the file that it is from.
    if effects
        .iter()
        .any(|effect| matches!(effect, Effect::Searches(_)))
    {
        let texts = payload::strings(output);
        let lines = texts.iter().flat_map(|text| text.lines());
        let names: BTreeSet<_> = lines
            .filter_map(|line| Some(line.split_once(':')?.0))
            .collect();
        let secret = names
            .into_iter()
            .filter(|name| may_hold_secrets(name.trim_start_matches("./")) && !name.contains(' '));
        places.extend(
            secret
                .take(MAX_NEARBY)
                .map(|name| normalize(&cwd.join(name))),
        );
    }
    places.into_iter().collect()
}

/// Masks the secret values in a tool's output, or warns of them if the client cannot replace that
/// output.
pub fn mask(
    context: &Context,
    call: &ToolCall,
    effects: &[Effect],
    output: &ToolOutput,
    reply: &mut Reply,
) {
    let policy = &context.policy;
    // The output of a write only says that it was made, so there is nothing to mask.
    let only_writes = call
        .actions
        .iter()
        .any(|action| matches!(action, Action::Write(_) | Action::Replace(_)));
    if !policy.protect.secrets.is_on || only_writes || output.content.is_null() {
        return;
    }
    let nearby = nearby(context, effects, &output.content);
    let finder = Secrets::of(&context.current_tree(), policy, &nearby).finder();
    let mut content = output.content.clone();
    let met = finder.mask_json(&mut content);
    if met.is_empty() {
        return;
    }
    let names = some_of(&Vec::from_iter(met), 8);
    let outcome = if policy.mode == Mode::Observe {
        LogOutcome::WouldMask
    } else if output.is_replaceable {
        reply.output = Some(content);
        reply.for_model.push(finder::notice(&names));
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
    let mut record = log::entry(outcome, context.event.caller.name(), &names, RULE);
    record.call.clone_from(&call.attempt);
    log::append(&context.tree, &record);
}

/// What the person is told of a payload that is too large to read. `start` is as much of it as was
/// read.
pub fn too_large(start: &[u8]) -> Reply {
    const KEY: &[u8] = b"\"tool_name\":";
    let value = memchr::memmem::find(start, KEY).and_then(|at| start.get(at + KEY.len()..));
    let tool = value.and_then(|json| {
        serde_json::Deserializer::from_slice(json)
            .into_iter::<String>()
            .next()?
            .ok()
    });
    Reply {
        for_user: vec![format!(
            "checkrein: the output of {} was larger than 64 MiB, so no hook looked for secrets \
             in it.",
            printable(tool.as_deref().unwrap_or("a tool"))
        )],
        ..Reply::default()
    }
}

/// Has the client's shell filter its output, and names the files that cannot be masked. It runs as
/// a conversation starts.
pub fn prepare(context: &Context, reply: &mut Reply) -> Result<()> {
    let Context { tree, policy, .. } = context;
    if !policy.protect.secrets.is_on {
        return Ok(());
    }
    #[cfg(unix)]
    if let Ok(program) = std::env::current_exe()
        && policy.mode == Mode::Enforce
    {
        let line =
            crate::supervision::filter::shell_line(tree, &program, &context.event.conversation);
        context.client.add_to_shell(&line);
    }
    // Each file that cannot be masked is named only once in a work tree, since the user cannot turn
    // a key store into text. `doctor` names them all.
    let unmasked = Secrets::of(tree, policy, &[]).unmasked();
    let replace = |told: &mut Vec<RepoPath>| {
        let mut new = unmasked.clone();
        new.retain(|path| !told.contains(path));
        *told = unmasked;
        Ok(new)
    };
    let new = store::update(&tree.state_dir(), "unmasked.json", replace)?;
    if !new.is_empty() {
        reply
            .for_user
            .push(format!("checkrein: {}.", secrets::unmasked_notice(&new)));
    }
    Ok(())
}

/// Refuses to read an untracked file that holds credentials, even though the policy does not list
/// it. If the client can mask output, only a file such as `.env` is refused, since that holds
/// little else.
pub fn reads_of_credentials(context: &Context, effects: &[Effect]) -> Vec<Ruling> {
    let is_refused = |source| match source {
        Source::SecretFile => true,
        Source::Credentials => !context.client.facts().masks_searches,
        Source::Settings | Source::Unlikely => false,
    };
    let mut rulings = Vec::new();
    for effect in effects.iter().take(MAX_NEARBY) {
        if let Effect::Read(file, _) = effect
            && let Some(source) = Source::of_unlisted(&file.to_string_lossy(), Tracking::Untracked)
            && is_refused(source)
            && let Some(path) = context.current_tree().relative(&normalize(file))
            && !context.policy.is_secret(&path)
            && secrets::values_in(file, source)
                .iter()
                .any(SecretValue::is_plainly_one)
            && secrets::list::tracking_of(file) != Tracking::Tracked
        {
            rulings.extend(protect::ruling(
                &context.policy.protect.secrets,
                Verdict::Deny,
                format!("read the secrets in {}", printable(&path)),
                "Work without its content. If you need a value from it, ask the user.",
            ));
        }
    }
    rulings
}

/// Refuses a write that would put a mask in the place of a real secret. A model that was shown the
/// mask may take it for the file's content.
pub fn mask_written_back(context: &Context, call: &ToolCall) -> Option<Ruling> {
    if !call.writes_mask {
        return None;
    }
    let tree = context.current_tree();
    for action in &call.actions {
        let (Action::Write(file) | Action::Replace(file)) = action else {
            continue;
        };
        let finder = Secrets::of(&tree, &context.policy, std::slice::from_ref(file)).finder();
        if !finder
            .find(&files::read_lossy(file).unwrap_or_default())
            .is_empty()
        {
            let path = context.tree.path_of(file);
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
