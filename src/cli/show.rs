//! `allowlist show`: prints what each agent may do.

use checkrein_core::policy::shared::COPIES;
use checkrein_core::policy::{Agent, Boundary, List, MAIN, Mode, Policy, Switch};
use checkrein_shell::text::printable;
use serde_json::{Map, Value, json};

use crate::cli::{Exit, Format, print_as, project_here};
use crate::sys::error::Result;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// One entry of a list, with its offset in the policy.
type Entry<'a> = (&'a str, usize);

/// Keys with their entries. `None` is no limit.
type Rows<'a> = Vec<(&'static str, Option<Vec<Entry<'a>>>)>;

fn entries<T>(list: &List<T>) -> Vec<Entry<'_>> {
    list.entries
        .iter()
        .map(|entry| (entry.text.as_str(), entry.span.start))
        .collect()
}

fn boundary(boundary: &Boundary) -> Rows<'_> {
    let rows = [
        ("tools", entries(&boundary.tools)),
        ("read", entries(&boundary.read)),
        ("write", entries(&boundary.write)),
        ("run", entries(&boundary.run)),
        ("push", entries(&boundary.push)),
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
            agent.and_then(|agent| agent.tools.as_ref()).map(entries),
        ),
        (
            "read",
            agent.and_then(|agent| agent.read.as_ref()).map(entries),
        ),
        (
            "write",
            agent.and_then(|agent| agent.write.as_ref()).map(entries),
        ),
        (
            "run",
            agent.and_then(|agent| agent.run.as_ref()).map(entries),
        ),
        (
            "spawn",
            agent.and_then(|agent| agent.spawn.as_ref()).map(entries),
        ),
    ]
}

fn as_json(rows: &Rows) -> Value {
    let mut object = Map::new();
    for (key, entries) in rows {
        let texts = match entries {
            Some(entries) => entries.iter().map(|(text, _)| *text).collect(),
            None => vec!["*"],
        };
        object.insert((*key).to_owned(), json!(texts));
    }
    object.into()
}

/// Each entry of a table, with the file and the line that it came from.
fn origins(policy: &Policy, table: &str, rows: &Rows) -> Vec<Value> {
    let mut found = Vec::new();
    for (key, entries) in rows {
        for (text, at) in entries.iter().flatten() {
            found.push(
                json!({"key": format!("{table}.{key}"), "entry": text, "from": policy.place(*at)}),
            );
        }
    }
    found
}

/// Says where something is set, if the policy has more than one file.
fn origin(policy: &Policy, at: usize) -> String {
    if policy.shared.is_empty() {
        String::new()
    } else {
        format!("  ({})", policy.place(at))
    }
}

fn as_text(policy: &Policy, title: &str, rows: &Rows) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let file_of = |(_, at): &Entry| policy.source.line_at(*at).path;
    let mut text = format!("{}\n", printable(title));
    for (key, entries) in rows {
        match entries.as_deref() {
            None => text += &format!("  {key:<6} anything\n"),
            Some([]) => text += &format!("  {key:<6} nothing\n"),
            Some(entries) => {
                for group in entries.chunk_by(|one, next| file_of(one) == file_of(next)) {
                    let texts: Vec<_> = group.iter().map(|(text, _)| *text).collect();
                    let from = group.first().map(|(_, at)| origin(policy, *at));
                    text += &format!(
                        "  {key:<6} {}{}\n",
                        printable(&texts.join(", ")),
                        from.unwrap_or_default()
                    );
                }
            }
        }
    }
    text + "\n"
}

fn switch_line(policy: &Policy, switch: &Switch) -> String {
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
    let from = switch.at.map(|at| origin(policy, at)).unwrap_or_default();
    format!("  {:<7} {state}{from}\n", switch.key)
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
    let mut from = [
        origins(&policy, "never", &never),
        origins(&policy, "ask", &ask),
    ]
    .concat();
    for (name, rows) in &agents {
        from.extend(origins(&policy, &format!("agents.{name}"), rows));
    }
    let extends: Vec<_> = policy
        .shared
        .iter()
        .map(|pin| {
            json!({
                "git": pin.origin.git,
                "path": pin.origin.path,
                "ref": pin.origin.reference,
                "commit": pin.commit,
            })
        })
        .collect();
    print_as(
        args.format,
        &json!({
            "mode": policy.mode,
            "never": as_json(&never),
            "ask": as_json(&ask),
            "protect": protect,
            "agents": by_name,
            "extends": extends,
            "origins": from,
        }),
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
                .map(|(name, rows)| as_text(&policy, &title(name), rows))
                .collect();
            let built_in = "Built in: no agent changes the policy, the hooks or checkrein's \
                            records, or skips git's hooks.\n";
            let mut shared = String::new();
            for (pin, path) in policy.shared.iter().zip(COPIES) {
                shared += &format!("{path} is a copy of {}.\n\n", printable(&pin.described()));
            }
            [
                &shared,
                mode,
                &as_text(&policy, "never, for any agent", &never),
                &as_text(&policy, "ask first, for any agent", &ask),
                &format!(
                    "protect, for any agent\n{}\n",
                    switches.map(|switch| switch_line(&policy, switch)).concat()
                ),
                &agents,
                built_in,
            ]
            .concat()
        },
    )?;
    Ok(Exit::Clean)
}
