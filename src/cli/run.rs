//! `checkrein run`: carries an approved plan out with nobody at the keyboard.

use std::num::NonZero;
use std::time::{Duration, Instant};

use checkrein_core::policy::MAIN;
use checkrein_core::text::clipped;
use checkrein_core::ticket::{Gate, Phase, status_text};
use serde_json::json;

use crate::cli::ticket::TicketContext;
use crate::cli::{Exit, Format, for_people_only, print, print_as, warn};
use crate::sys::error::{ErrorKind, Result};
use crate::unattended;
use crate::unattended::graph::Graph;
use crate::unattended::progress::ProgressView;
use crate::unattended::{Limits, advice, progress, start};

#[derive(clap::Args)]
pub struct Args {
    /// How many jobs may run side by side
    #[arg(long, short, default_value = "2")]
    jobs: NonZero<usize>,
    /// How many attempts each job gets. By default, one more than main's `retries`
    #[arg(long)]
    attempts: Option<NonZero<u32>>,
    /// Stop after this many minutes. The next run goes on from there
    #[arg(long)]
    minutes: Option<u32>,
    /// Stop once the model has used this many tokens
    #[arg(long)]
    tokens: Option<u64>,
    /// Print the order and all that a run would lack, and start no agent
    #[arg(long)]
    dry_run: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

fn print_order(graph: &Graph, format: Format) -> Result<()> {
    let rows = graph
        .nodes
        .iter()
        .zip(progress::first_states(graph))
        .map(|(node, (_, state))| {
            (
                node,
                if node.is_test { "tests" } else { "code" },
                state.described().0,
            )
        });
    let json: Vec<_> = rows
        .clone()
        .map(|(node, kind, state)| {
            json!({
                "id": node.task.id,
                "kind": kind,
                "state": state,
                "files": node.task.files,
                "depends_on": graph.waited_for(node),
                "identity": node.identity,
            })
        })
        .collect();
    print_as(format, &json, || {
        rows.map(|(node, kind, state)| {
            format!(
                "{:<5} {kind:<6} {state:<8} {}\n",
                node.task.id,
                clipped(&node.task.text, 120)
            )
        })
        .collect()
    })
}

/// Its exit code is about the plan alone, so that a plan can be checked on a machine that will not
/// run it.
fn dry_run(context: &TicketContext, limits: &Limits, format: Format) -> Result<Exit> {
    let TicketContext { ticket, policy, .. } = context;
    let graph = Graph::of(ticket, policy, &context.look()?.0);
    if let Ok(graph) = &graph {
        print_order(graph, format)?;
    }
    // The checks start the sandbox and the tests, which is not for an agent to do.
    let missing = match for_people_only(&ticket.tree, "run") {
        Ok(()) => start::missing(ticket.clone(), policy, limits),
        Err(not_a_person) => match &graph {
            Ok(_) => vec![not_a_person],
            Err(unsound) => vec![unsound.clone(), not_a_person],
        },
    };
    if graph.is_err() {
        return Err(start::refusal(missing).of_kind(ErrorKind::Failed));
    }
    let account = if missing.is_empty() {
        "\nNothing is missing for a run.\n".into()
    } else {
        format!(
            "\nA real run would not start:\n{}\n",
            start::as_list(&missing)
        )
    };
    match format {
        Format::Text => print(&account)?,
        Format::Json => warn(&account)?,
    }
    Ok(Exit::Clean)
}

pub fn run(args: &Args) -> Result<Exit> {
    let context = TicketContext::open()?;
    let attempts = args
        .attempts
        .map_or(context.policy.retries(MAIN).saturating_add(1), NonZero::get);
    let limits = Limits {
        jobs: args.jobs.get(),
        attempts,
        tokens: args.tokens,
        deadline: args
            .minutes
            .map(|minutes| Instant::now() + Duration::from_secs(u64::from(minutes) * 60)),
    };
    if args.dry_run {
        return dry_run(&context, &limits, args.format);
    }
    for_people_only(&context.ticket.tree, "run")?;
    let view = ProgressView::default();
    let result = unattended::run(context.ticket.clone(), &context.policy, &limits, &view);
    view.close();
    let is_out_of_time = limits
        .deadline
        .is_some_and(|deadline| Instant::now() >= deadline);
    let tokens = view.tokens();
    let is_out_of_tokens = args
        .tokens
        .is_some_and(|budget| tokens.values().sum::<u64>() >= budget);
    if !is_out_of_time && !is_out_of_tokens {
        result?;
    }

    let context = TicketContext::open()?;
    let rows = view.rows();
    let status = context.look()?.1;
    let logs = unattended::logs_folder(&context.ticket);
    let is_through = status.gate() == Some(Gate::Pr) || status.phase >= Phase::Pr;
    let advice =
        advice::for_jobs(&rows, &context.ticket.path(context.ticket.task_file())).join(" ");
    let next_step = status.next_step(&context.ticket, &context.policy);
    let needs = if is_through && view.all_passed() {
        None
    } else if is_out_of_tokens {
        Some("The tokens are spent. Run it again to go on.")
    } else if is_out_of_time {
        Some("The time is up. Run it again to go on.")
    } else if !advice.is_empty() {
        Some(advice.as_str())
    } else if status.phase == Phase::Verify || status.stopped.is_some() {
        Some(next_step.as_str())
    } else {
        Some("See what is missing above.")
    };
    let jobs: Vec<_> = rows
        .iter()
        .map(|(name, state)| {
            json!({
                "id": name,
                "state": state.described().0,
                "detail": state.described().1,
                "tokens": tokens.get(name),
            })
        })
        .collect();
    let json = json!({
        "ticket": context.ticket.id(),
        "phase": status.phase,
        "gate": status.gate(),
        "jobs": jobs,
        "missing": status.missing(),
        "needs_a_person": needs,
        "logs": logs.to_string_lossy(),
    });
    print_as(args.format, &json, || {
        let table: String = rows
            .iter()
            .map(|(name, state)| {
                format!(
                    "{}{}\n",
                    state.line(name),
                    tokens
                        .get(name)
                        .map(|used| format!("  {used} tokens"))
                        .unwrap_or_default()
                )
            })
            .collect();
        let next = needs.map_or(next_step.clone(), |needs| {
            format!("A person is needed. {needs}")
        });
        format!(
            "\n{table}\nEach attempt's logs are in {}\n\n{}\n",
            context.ticket.tree.path_of(&logs),
            status_text::text(&context.ticket, &context.policy, &status, &next)
        )
    })?;
    Ok(Exit::blocked_if(needs.is_some()))
}
