//! The `checkrein-hook` process: reads one event from standard input, and prints one reply.
//!
//! Some clients run the tool anyway if a hook crashes or times out. So the work runs on its own
//! thread under a deadline, and a panic is caught. Either failure refuses a tool call, and lets any
//! other event pass.
//!
//! Each kind of event has a file here, which calls the features in `supervision` in order.

mod after_tool;
mod before_tool;
mod lifecycle;
mod stop;

use std::io::{IsTerminal, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use checkrein_core::event::{Event, EventKind, Reply, Verdict};

use crate::client::launch::VERSION_LINE;
use crate::client::{Answer, Client};
use crate::git::jj;
use crate::supervision::context::{self, Context};
#[cfg(unix)]
use crate::supervision::filter;
use crate::supervision::{confinement, masking, reviewers};
use crate::sys::error::{ErrorKind, Result};
use crate::{client, session};

/// How long a tool call and any other event may take. Both are shorter than the client's own
/// timeout, so that we answer before it gives up.
const GUARD_DEADLINE: Duration = Duration::from_secs(10);
const REMINDER_DEADLINE: Duration = Duration::from_secs(50);
const MAX_PAYLOAD_BYTES: u64 = 64 << 20;
/// The worker's stack, which is large enough for the most deeply nested command that the parser
/// accepts.
const STACK_BYTES: usize = 32 << 20;

/// Whether a failure must be answered with a refusal. It is true until the payload shows that the
/// event is no tool call.
static GUARDING: AtomicBool = AtomicBool::new(true);

fn usage() -> String {
    let names = client::ALL.map(|client| client.facts().name).join(", ");
    format!(
        "usage: checkrein-hook CLIENT < PAYLOAD\n\nCalled by a coding client on each event. \
         CLIENT is one of {names}.\n`checkrein init` registers it.\n"
    )
}

pub fn main() -> ! {
    let argument = std::env::args_os().nth(1).unwrap_or_default();
    if argument == "view"
        && let [plans, shell, script] = std::env::args_os().skip(2).collect::<Vec<_>>().as_slice()
    {
        std::process::exit(session::view::enter(
            std::path::Path::new(plans),
            shell,
            script,
        ));
    }
    #[cfg(unix)]
    if argument == filter::ARGUMENT {
        std::process::exit(filter::run(&Vec::from_iter(std::env::args_os().skip(2))));
    }
    let client = match argument.to_str().unwrap_or_default() {
        "--version" | "-V" => finish(&Answer {
            stdout: VERSION_LINE.into(),
            ..Answer::default()
        }),
        "--help" | "-h" => finish(&Answer {
            stdout: usage(),
            ..Answer::default()
        }),
        // Copilot runs Claude Code's hooks without their `args`.
        "" if !std::io::stdin().is_terminal() => client::DEFAULT,
        name => client::named(name).unwrap_or_else(|| {
            finish(&Answer {
                stderr: usage(),
                code: 2,
                ..Answer::default()
            })
        }),
    };
    std::panic::set_hook(Box::new(move |panic| {
        let place = panic
            .location()
            .map(ToString::to_string)
            .unwrap_or_default();
        finish(&failure(
            client,
            &format!("it has a bug at {place}; please report it"),
        ));
    }));
    let (_alive, watchdog) = mpsc::channel::<()>();
    let worker = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || finish(&answer(client)));
    if let Err(cause) = worker {
        finish(&failure(
            client,
            &format!("it could not start a thread: {cause}"),
        ));
    }
    // The worker ends the process, so these return only when it has taken too long.
    let _ = watchdog.recv_timeout(GUARD_DEADLINE);
    if !GUARDING.load(Ordering::Relaxed) {
        let _ = watchdog.recv_timeout(REMINDER_DEADLINE - GUARD_DEADLINE);
    }
    finish(&failure(client, "it ran out of time"))
}

fn finish(answer: &Answer) -> ! {
    // The lock is never given back, so that only one thread answers.
    let mut stdout = std::io::stdout().lock();
    let delivered = stdout
        .write_all(answer.stdout.as_bytes())
        .and_then(|()| stdout.flush())
        .is_ok();
    let _ = std::io::stderr().write_all(answer.stderr.as_bytes());
    std::process::exit(if delivered || !GUARDING.load(Ordering::Relaxed) {
        answer.code.into()
    } else {
        2
    })
}

fn is_in_a_project(client: &dyn Client) -> bool {
    let started_in = client
        .project_dir()
        .or_else(|| std::env::current_dir().ok());
    started_in.is_none_or(|folder| context::may_have_policy(&folder))
}

/// The answer when the hook itself fails. A tool call in a project with a policy is refused, and
/// anything else passes silently.
fn failure(client: &dyn Client, why: &str) -> Answer {
    if GUARDING.load(Ordering::Relaxed) && is_in_a_project(client) {
        client.refuse(&format!("checkrein refused this call, because {why}."))
    } else {
        client.render("", &Reply::default())
    }
}

fn answer(mut client: &dyn Client) -> Answer {
    let mut payload = Vec::with_capacity(64 << 10);
    let read = std::io::stdin()
        .lock()
        .take(MAX_PAYLOAD_BYTES + 1)
        .read_to_end(&mut payload);
    let parsed = match read {
        Ok(length) if length as u64 > MAX_PAYLOAD_BYTES => {
            Err("the hook's input is larger than 64 MiB".to_owned())
        }
        Ok(_) => serde_json::from_slice::<serde_json::Value>(
            payload.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&payload),
        )
        .map_err(|cause| format!("the hook's input is not JSON: {cause}")),
        Err(cause) => Err(format!("the hook's input could not be read: {cause}")),
    };
    if let Some(actual_client) = parsed
        .as_ref()
        .ok()
        .and_then(|payload| client::actual_client(client, payload))
    {
        // If that client has our hooks in its own settings too, leave the event to those, so that
        // it is handled only once.
        if actual_client
            .project_dir()
            .or_else(|| std::env::current_dir().ok())
            .is_some_and(|root| {
                client::settings::Settings::lenient(&root.join(actual_client.facts().hooks_file))
                    .guards()
            })
        {
            let name = parsed
                .as_ref()
                .ok()
                .and_then(|payload| client::payload::text(payload, "hook_event_name"));
            return actual_client.render(name.unwrap_or_default(), &Reply::default());
        }
        client = actual_client;
    }
    let (event, name) = match parsed
        .and_then(|payload| client.parse(&payload).map_err(|error| error.message))
    {
        Ok(parsed) => parsed,
        Err(why) => {
            let may_guard = client::may_guard(&payload);
            GUARDING.store(may_guard, Ordering::Relaxed);
            if payload.len() as u64 > MAX_PAYLOAD_BYTES && !may_guard && is_in_a_project(client) {
                return client.render("", &masking::too_large(&payload));
            }
            return failure(client, &why);
        }
    };
    GUARDING.store(
        matches!(event.kind, EventKind::BeforeTool(_)),
        Ordering::Relaxed,
    );
    let responded = respond(client, &event);
    let is_refused_by_rule = responded
        .as_ref()
        .is_ok_and(|reply| reply.verdict == Verdict::Deny);
    let reply = responded.unwrap_or_else(|error| match event.kind {
        EventKind::BeforeTool(_) => Reply::refusal(
            Verdict::Deny,
            format!(
                "checkrein refuses tool calls until a person fixes this:\n{error}\nTell the user, \
                 and end your turn."
            ),
        ),
        // Each refused call already reports a broken policy, so of the other events only the start
        // mentions it.
        _ if matches!(error.kind, ErrorKind::InvalidPolicy | ErrorKind::NeedsNewer)
            && !matches!(event.kind, EventKind::Start) =>
        {
            Reply::default()
        }
        _ => Reply {
            for_user: vec![format!("checkrein: {error}")],
            ..Reply::default()
        },
    });
    let mut answer = client.render(&name, &reply);
    if event.conversation == client::PROBE {
        answer.stderr = format!(
            "{VERSION_LINE}{}",
            if is_refused_by_rule {
                client::PROBE_REFUSED
            } else {
                ""
            }
        );
    }
    answer
}

fn respond(client: &dyn Client, event: &Event) -> Result<Reply> {
    let is_tool = matches!(
        event.kind,
        EventKind::BeforeTool(_) | EventKind::AfterTool { .. }
    );
    if matches!(event.kind, EventKind::Other)
        || (event.conversation == client::PROBE && !matches!(event.kind, EventKind::BeforeTool(_)))
    {
        return Ok(Reply::default());
    }
    let Some(context) = Context::find(client, event)? else {
        return Ok(lifecycle::without_policy(event));
    };
    // The plugin's hook does nothing once the project's own hooks have run in this conversation, so
    // that events are not handled twice.
    if client.runs_as_plugin()
        && !matches!(event.kind, EventKind::Start)
        && context.conversation.has_own_hooks()
    {
        return Ok(Reply::default());
    }
    if context.has_git && !is_tool {
        if !client.runs_as_plugin() && matches!(event.kind, EventKind::Start) {
            context.conversation.note_own_hooks()?;
        }
        jj::catch_up(&context.tree)?;
        session::note_call(&context.tree, client.facts().name);
    }
    if matches!(
        event.kind,
        EventKind::SubagentStop(_) | EventKind::Stop { .. }
    ) {
        confinement::agent_ends(&context)?;
    }
    match &event.kind {
        EventKind::BeforeTool(call) => before_tool::respond(&context, call),
        EventKind::AfterTool { call, output, .. } if !context.has_git => {
            let mut reply = Reply::default();
            masking::mask(&context, call, &[], output, &mut reply);
            Ok(reply)
        }
        _ if !context.has_git => Ok(Reply::default()),
        EventKind::Start => lifecycle::start(&context),
        EventKind::Prompt(text) => lifecycle::prompted(&context, text),
        EventKind::Interrupt => lifecycle::turn_ends(&context),
        EventKind::SubagentStart => reviewers::start(&context),
        EventKind::SubagentStop(report) => reviewers::finish(&context, report),
        EventKind::AfterTool {
            call,
            succeeded,
            took,
            output,
        } => Ok(after_tool::respond(
            &context, call, *succeeded, *took, output,
        )),
        EventKind::Stop {
            is_repeat,
            subagents_running,
            ..
        } => stop::respond(&context, *is_repeat, *subagents_running),
        EventKind::SettingsChanged(file) => lifecycle::settings_changed(&context, file),
        EventKind::Other => Ok(Reply::default()),
    }
}
