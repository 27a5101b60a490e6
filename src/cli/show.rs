use checkrein_core::policy::{Agent, Boundary, List, MAIN, Mode, Switch};
use checkrein_shell::text::printable;
use serde_json::{Map, Value, json};

use crate::cli::{Exit, Format, print_as, project_here};
use crate::sys::error::Result;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// Keys with their entries. `None` is no limit.
type Rows<'a> = Vec<(&'static str, Option<Vec<&'a str>>)>;

fn boundary(boundary: &Boundary) -> Rows<'_> {
    let rows = [
        ("tools", boundary.tools.texts()),
        ("read", boundary.read.texts()),
        ("write", boundary.write.texts()),
        ("run", boundary.run.texts()),
        ("push", boundary.push.texts()),
    ];
    rows.into_iter()
        .filter(|(_, entries)| !entries.is_empty())
        .map(|(key, entries)| (key, Some(entries)))
        .collect()
}

fn grants(agent: Option<&Agent>) -> Rows<'_> {
    vec![
        (
            "tools",
            agent
                .and_then(|agent| agent.tools.as_ref())
                .map(List::texts),
        ),
        (
            "read",
            agent.and_then(|agent| agent.read.as_ref()).map(List::texts),
        ),
        (
            "write",
            agent
                .and_then(|agent| agent.write.as_ref())
                .map(List::texts),
        ),
        (
            "run",
            agent.and_then(|agent| agent.run.as_ref()).map(List::texts),
        ),
        (
            "spawn",
            agent
                .and_then(|agent| agent.spawn.as_ref())
                .map(List::texts),
        ),
    ]
}

fn as_json(rows: &Rows) -> Value {
    rows.iter()
        .map(|(key, entries)| {
            (
                (*key).to_owned(),
                entries
                    .as_ref()
                    .map_or(json!(["*"]), |entries| json!(entries)),
            )
        })
        .collect::<Map<_, _>>()
        .into()
}

fn as_text(title: &str, rows: &Rows) -> String {
    let line = |(key, entries): &(&str, Option<Vec<&str>>)| {
        let entries = entries.as_ref().map_or("anything".into(), |entries| {
            if entries.is_empty() {
                "nothing".into()
            } else {
                entries.join(", ")
            }
        });
        format!("  {key:<6} {}\n", printable(&entries))
    };
    if rows.is_empty() {
        String::new()
    } else {
        format!(
            "{}\n{}\n",
            printable(title),
            rows.iter().map(line).collect::<String>()
        )
    }
}

fn switch_line(switch: &Switch) -> String {
    let does = if switch.key == "secrets" {
        "refuses to"
    } else {
        "asks before an agent would"
    };
    let state = if switch.is_on {
        format!("{does} {}", switch.action)
    } else {
        "off".into()
    };
    format!("  {:<7} {state}\n", switch.key)
}

pub fn run(args: &Args) -> Result<Exit> {
    let (_, policy) = project_here()?;
    let others = policy
        .agents
        .iter()
        .filter(|agent| agent.name != MAIN)
        .map(|agent| (agent.name.as_str(), grants(Some(agent))));
    let agents: Vec<_> = [(MAIN, grants(policy.agent(MAIN)))]
        .into_iter()
        .chain(others)
        .collect();
    let never = boundary(&policy.never);
    let ask = boundary(&policy.ask);
    let by_name: Map<_, _> = agents
        .iter()
        .map(|(name, rows)| ((*name).to_owned(), as_json(rows)))
        .collect();
    let switches = policy.protect.all();
    let protect: Map<_, _> = switches
        .iter()
        .map(|switch| (switch.key.to_owned(), json!(switch.is_on)))
        .collect();
    print_as(
        args.format,
        &json!({"mode": policy.mode, "never": as_json(&never), "ask": as_json(&ask), "protect": protect, "agents": by_name}),
        || {
            let title = |name: &str| match name {
                MAIN if policy.agent("*").is_none() => {
                    "main, and any agent with no entry".to_owned()
                }
                "*" => "any agent with no entry".to_owned(),
                _ => name.to_owned(),
            };
            let mode = if policy.mode == Mode::Observe {
                "The mode is `observe`: these rules are logged, not enforced.\n\n"
            } else {
                ""
            };
            let agents: String = agents
                .iter()
                .map(|(name, rows)| as_text(&title(name), rows))
                .collect();
            let built_in = "Built in: no agent changes the policy, the hooks or checkrein's \
                            records, or skips git's hooks.\n";
            [
                mode,
                &as_text("never, for any agent", &never),
                &as_text("ask first, for any agent", &ask),
                &format!(
                    "protect, for any agent\n{}\n",
                    switches.map(switch_line).concat()
                ),
                &agents,
                built_in,
            ]
            .concat()
        },
    )?;
    Ok(Exit::Clean)
}
