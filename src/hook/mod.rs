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
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use checkrein_core::event::{Event, EventKind, Reply, Verdict};
use serde_json::Value;

use crate::client::launch::VERSION_LINE;
use crate::client::settings::Settings;
use crate::client::{Answer, Client};
use crate::git::jj;
use crate::hook::stop::Ending;
use crate::supervision::context::{self, Context};
#[cfg(unix)]
use crate::supervision::filter;
use crate::supervision::{confinement, masking, reviewers};
use crate::sys::error::{Error, ErrorKind, Result};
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

/// The client that the first argument names. Any other argument is answered here.
fn client_or_exit(argument: &str) -> &'static dyn Client {
    let mut answer = Answer::default();
    match argument {
        "--version" | "-V" => answer.stdout = VERSION_LINE.into(),
        "--help" | "-h" => answer.stdout = usage(),
        // Copilot runs Claude Code's hooks without their `args`.
        "" if !std::io::stdin().is_terminal() => return client::DEFAULT,
        name => {
            if let Some(client) = client::named(name) {
                return client;
            }
            answer.stderr = usage();
            answer.code = 2;
        }
    }
    finish(&answer)
}

pub fn main() -> ! {
    let argument = std::env::args_os().nth(1).unwrap_or_default();
    // The client's shell also starts this program, to run a command in a view or through the
    // filter.
    if argument == "view"
        && let [plans, shell, script] = std::env::args_os().skip(2).collect::<Vec<_>>().as_slice()
    {
        std::process::exit(session::view::enter(Path::new(plans), shell, script));
    }
    #[cfg(unix)]
    if argument == filter::ARGUMENT {
        std::process::exit(filter::run(&Vec::from_iter(std::env::args_os().skip(2))));
    }
    let client = client_or_exit(argument.to_str().unwrap_or_default());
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
    let worker = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || finish(&answer(client)));
    if let Err(cause) = worker {
        finish(&failure(
            client,
            &format!("it could not start a thread: {cause}"),
        ));
    }
    // The worker ends the process, so this thread wakes only if that has taken too long.
    std::thread::sleep(GUARD_DEADLINE);
    if !GUARDING.load(Ordering::Relaxed) {
        std::thread::sleep(REMINDER_DEADLINE - GUARD_DEADLINE);
    }
    finish(&failure(client, "it ran out of time"))
}

/// Prints the answer and exits. If the answer to a tool call cannot be printed, exit code 2 refuses
/// the call.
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

fn project_folder(client: &dyn Client) -> Option<PathBuf> {
    client
        .project_dir()
        .or_else(|| std::env::current_dir().ok())
}

fn is_in_a_project(client: &dyn Client) -> bool {
    project_folder(client).is_none_or(|folder| context::may_have_policy(&folder))
}

fn has_our_hooks(client: &dyn Client) -> bool {
    project_folder(client)
        .is_some_and(|root| Settings::lenient(&root.join(client.facts().hooks_file)).guards())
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

/// Reads standard input into `bytes`, and parses it. The caller keeps the bytes, since even a
/// broken payload may show its kind of event.
fn read_payload(bytes: &mut Vec<u8>) -> Result<Value> {
    let mut input = std::io::stdin().lock().take(MAX_PAYLOAD_BYTES + 1);
    let length = input
        .read_to_end(bytes)
        .map_err(|cause| Error::new(format!("the hook's input could not be read: {cause}")))?;
    if length as u64 > MAX_PAYLOAD_BYTES {
        return Err(Error::new("the hook's input is larger than 64 MiB"));
    }
    serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes))
        .map_err(|cause| Error::new(format!("the hook's input is not JSON: {cause}")))
}

fn answer(mut client: &dyn Client) -> Answer {
    let mut bytes = Vec::with_capacity(64 << 10);
    let payload = read_payload(&mut bytes);
    // Some clients also run the hooks in another client's settings.
    if let Ok(payload) = &payload
        && let Some(actual_client) = client::actual_client(client, payload)
    {
        // If that client has our hooks in its own settings too, leave the event to those, so that
        // it is handled only once.
        if has_our_hooks(actual_client) {
            let name = client::payload::text(payload, "hook_event_name");
            return actual_client.render(name.unwrap_or_default(), &Reply::default());
        }
        client = actual_client;
    }
    match payload.and_then(|payload| client.parse(&payload)) {
        Ok((event, name)) => answer_event(client, &event, &name),
        Err(error) => {
            let may_guard = client::may_guard(&bytes);
            GUARDING.store(may_guard, Ordering::Relaxed);
            if bytes.len() as u64 > MAX_PAYLOAD_BYTES && !may_guard && is_in_a_project(client) {
                return client.render("", &masking::too_large(&bytes));
            }
            failure(client, &error.message)
        }
    }
}

/// `name` is the client's own name for the event.
fn answer_event(client: &dyn Client, event: &Event, name: &str) -> Answer {
    let is_before_tool = matches!(event.kind, EventKind::BeforeTool(_));
    GUARDING.store(is_before_tool, Ordering::Relaxed);
    let responded = respond(client, event);
    let is_refused_by_rule = matches!(&responded, Ok(reply) if reply.verdict == Verdict::Deny);
    let reply = responded.unwrap_or_else(|error| reply_to_error(event, &error));
    let mut answer = client.render(name, &reply);
    // `checkrein doctor` sends a probe. It learns the version, and whether a rule refused its call
    // or an error did.
    if event.conversation == client::PROBE {
        answer.stderr = VERSION_LINE.into();
        if is_refused_by_rule {
            answer.stderr += client::PROBE_REFUSED;
        }
    }
    answer
}

fn reply_to_error(event: &Event, error: &Error) -> Reply {
    if matches!(event.kind, EventKind::BeforeTool(_)) {
        let reason = format!(
            "checkrein refuses tool calls until a person fixes this:\n{error}\nTell the user, and \
             end your turn."
        );
        return Reply::refusal(Verdict::Deny, reason);
    }
    let mut reply = Reply::default();
    // Each refused call already reports a broken policy, so of the other events only the start
    // mentions it.
    let is_in_policy = matches!(error.kind, ErrorKind::InvalidPolicy | ErrorKind::NeedsNewer);
    if !is_in_policy || matches!(event.kind, EventKind::Start) {
        reply.for_user.push(format!("checkrein: {error}"));
    }
    reply
}

fn respond(client: &dyn Client, event: &Event) -> Result<Reply> {
    let is_start = matches!(event.kind, EventKind::Start);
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
    if client.runs_as_plugin() && !is_start && context.conversation.has_own_hooks() {
        return Ok(Reply::default());
    }
    if context.has_git && !is_tool {
        if !client.runs_as_plugin() && is_start {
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
    dispatch(&context)
}

fn dispatch(context: &Context) -> Result<Reply> {
    match &context.event.kind {
        EventKind::BeforeTool(call) => before_tool::respond(context, call),
        EventKind::AfterTool { call, output, .. } if !context.has_git => {
            let mut reply = Reply::default();
            masking::mask(context, call, &[], output, &mut reply);
            Ok(reply)
        }
        _ if !context.has_git => Ok(Reply::default()),
        EventKind::Start => lifecycle::start(context),
        EventKind::Prompt(text) => lifecycle::prompted(context, text),
        EventKind::Interrupt => lifecycle::turn_ends(context),
        EventKind::SubagentStart => reviewers::start(context),
        EventKind::SubagentStop(report) => reviewers::finish(context, report),
        EventKind::AfterTool {
            call,
            succeeded,
            took,
            output,
        } => Ok(after_tool::respond(
            context, call, *succeeded, *took, output,
        )),
        EventKind::Stop {
            is_repeat,
            subagents_running,
            ..
        } => {
            let ending = if *is_repeat {
                Ending::Repeat
            } else {
                Ending::First
            };
            stop::respond(context, ending, *subagents_running)
        }
        EventKind::SettingsChanged(file) => lifecycle::settings_changed(context, file),
        EventKind::Other => Ok(Reply::default()),
    }
}
