//! Writes the block in AGENTS.md that tells agents the policy.
//!
//! A client that does not read AGENTS.md has a *bridge*: an instruction file of its own, into which
//! we put a line that loads AGENTS.md.

use std::path::Path;

use checkrein_core::client::ClientFacts;
use checkrein_core::markdown::escape::{code, with_code};
use checkrein_core::policy::{Boundary, Level, List, Names, Per, Policy, Rule};
use checkrein_core::{policy, text};
use checkrein_shell::fs::resolve;
use checkrein_shell::text::printable;

use crate::client::Client;
use crate::install::parts::Parts;
use crate::install::{lines_in_blocks, policy_after};
use crate::sys::disk::Disk;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;
use crate::sys::{block, files};
use crate::{assets, client};

const AGENTS: &str = "AGENTS.md";

/// What the block says.
pub fn text(policy: &Policy, clients: &[&dyn Client], parts: Parts) -> String {
    // These clients have no files of rules, and read them here.
    let needs_rules = clients
        .iter()
        .any(|client| client.facts().needs_inline_rules);
    match parts {
        Parts::Everyday => short_summary(policy),
        Parts::WithTickets if needs_rules => format!("{}\n\n{}", summary(policy), assets::rules()),
        Parts::WithTickets => summary(policy),
    }
}

/// The lines for a client's own instruction file, which load AGENTS.md. They also ask the model to
/// warn if the hooks are missing, since no hook can report that.
fn bridge_text(facts: &ClientFacts) -> String {
    let notice = facts.personal_settings.map(|file| {
        format!(
            "\n\nIn a subfolder, say at once that no hook guards you if the root lacks `{file}`."
        )
    });
    format!("@AGENTS.md{}", notice.unwrap_or_default())
}

/// Our block's text, for a client that was started in a subfolder. Such a client loads its own
/// instruction file from the root, but not the files that this imports.
pub fn for_subfolder(root: &Path, client: &dyn Client) -> Option<String> {
    let bridge = root.join(client.facts().own_instructions_file?);
    if resolve(&Disk, &bridge) == resolve(&Disk, &root.join(AGENTS)) {
        return None;
    }
    let page = files::read_lossy(&root.join(AGENTS))?;
    let ours = page.get(block::find(AGENTS, &page).ok()?.pop()?)?;
    let lines: Vec<_> = ours
        .lines()
        .filter(|line| !line.starts_with("<!--"))
        .collect();
    Some(lines.join("\n").trim().into())
}

/// Puts `text` in AGENTS.md, and makes each client's own instruction file load that. With no text,
/// takes the blocks out.
pub fn plan(plan: &mut FileEdits, text: Option<&str>, clients: &[&dyn Client]) -> Result<()> {
    if has_user_lines_in_block(plan)? {
        plan.keep_copy_of(AGENTS);
    }
    set_block(plan, AGENTS, text.map(str::to_owned))?;
    for client in client::ALL {
        let Some(bridge) = client.facts().own_instructions_file else {
            continue;
        };
        if resolve(&Disk, &plan.root.join(AGENTS)) == resolve(&Disk, &plan.root.join(bridge)) {
            continue;
        }
        let own_text = block::remove(bridge, &plan.read(bridge)?.unwrap_or_default())?;
        let is_bridged = text::without_bom(&own_text)
            .split_whitespace()
            .any(|word| word == "@AGENTS.md" || word == "@./AGENTS.md");
        let is_needed = client.is_among(clients) && !is_bridged;
        set_block(plan, bridge, is_needed.then(|| bridge_text(client.facts())))?;
    }
    Ok(())
}

/// Whether the block holds a line that the policy on disk does not account for, and so may be a
/// person's.
fn has_user_lines_in_block(plan: &FileEdits) -> Result<bool> {
    let text = plan.read(AGENTS)?.unwrap_or_default();
    let summaries = match policy_after(plan) {
        Ok(policy) => summary(&policy) + &short_summary(&policy),
        Err(_) => String::new(),
    };
    let ours = block::markdown(&(summaries + &assets::rules()));
    // A list that the policy fills in is rewritten whenever the policy changes.
    let is_ours =
        |line: &str| ours.contains(line) || (line.starts_with("- ") && line.contains('`'));
    let lines = lines_in_blocks(AGENTS, &text)?;
    Ok(lines.iter().any(|line| !is_ours(line.trim())))
}

fn set_block(plan: &mut FileEdits, path: &str, body: Option<String>) -> Result<()> {
    plan.set_block(path, body.map(|body| block::markdown(&body)))
}

fn codes<T>(list: &List<T>, joiner: &str) -> String {
    let (excluded, included): (Vec<_>, Vec<_>) = list
        .texts()
        .into_iter()
        .partition(|text| text.starts_with('!'));
    let join = |texts: Vec<&str>, joiner: &str| {
        texts
            .iter()
            .map(|text| code(text.trim_start_matches('!')))
            .collect::<Vec<_>>()
            .join(joiner)
    };
    if excluded.is_empty() {
        join(included, joiner)
    } else {
        format!(
            "{} (but not {})",
            join(included, joiner),
            join(excluded, ", ")
        )
    }
}

/// Lists commands in the order in which they run. Unlike [`codes`], it does not read a leading `!`
/// as an exclusion.
fn in_sequence(commands: &Names) -> String {
    commands
        .texts()
        .into_iter()
        .map(code)
        .collect::<Vec<_>>()
        .join(", then ")
}

fn rule_line(rule: &Rule) -> String {
    let with = if rule.with.is_empty() {
        String::new()
    } else {
        format!(", together with {},", codes(&rule.with, " or "))
    };
    let scope = if rule.level == Level::Remind {
        "if its readers would care"
    } else if rule.per == Per::Branch {
        "on the same branch"
    } else {
        "in the same commit"
    };
    format!(
        "- When {} changes{with}, update {} {scope}.",
        codes(&rule.when, " or "),
        codes(&rule.require, " or ")
    )
    .replace(",,", ",")
}

fn boundary_lines(boundary: &Boundary) -> Vec<String> {
    let lists = [
        ("Write", codes(&boundary.write, ", ")),
        ("Read", codes(&boundary.read, ", ")),
        ("Run", codes(&boundary.run, ", ")),
        ("Use", codes(&boundary.tools, ", ")),
        ("Push to", codes(&boundary.push, ", ")),
    ];
    let lists = lists
        .iter()
        .filter(|(_, items)| !items.is_empty())
        .map(|(verb, items)| format!("- {verb} {items}."));
    lists.chain(messages(boundary)).collect()
}

/// The team's own advice on the entries that carry some.
fn messages(boundary: &Boundary) -> Vec<String> {
    fn places<T>(list: &List<T>) -> Vec<(usize, &String)> {
        list.entries
            .iter()
            .map(|entry| (entry.span.start, &entry.text))
            .collect()
    }
    let entries = [
        places(&boundary.write),
        places(&boundary.read),
        places(&boundary.run),
        places(&boundary.tools),
        places(&boundary.push),
    ];
    let line = |(at, text): (usize, &String)| {
        Some(format!(
            "- About {}: {}",
            code(text),
            with_code(boundary.messages.get(&at)?)
        ))
    };
    entries.into_iter().flatten().filter_map(line).collect()
}

/// The summary for a project without tickets. Every conversation loads it, so it holds only what
/// saves the agent a turn. A refusal explains the rest when it is needed.
fn short_summary(policy: &Policy) -> String {
    let mut lines = Vec::new();
    lines.extend(command_line("Test", &policy.commands.test));
    lines.extend(command_line("Lint", &policy.commands.lint));
    if !policy.packages.is_empty() {
        lines.push("- Each package's commands are in the policy.".into());
    }
    lines.extend(policy.together_rules().map(rule_line));
    const MAX_NAMED: usize = 4;
    let secret: Vec<_> = policy
        .never
        .read
        .included()
        .map(|entry| code(&entry.text))
        .collect();
    let barred: Vec<_> = policy.never.run.texts().into_iter().map(code).collect();
    for (verb, entries) in [("read", secret), ("run", barred)] {
        if !entries.is_empty() {
            lines.push(format!(
                "- Never {verb} {}.",
                text::some_of(&entries, MAX_NAMED)
            ));
        }
    }
    lines.extend([&policy.never, &policy.ask].into_iter().flat_map(messages));
    lines.push(
        "- Keep the docs true, run the tests after your last edit, and never weaken one to pass."
            .into(),
    );
    format!(
        "## Rules for agents\n\nHooks enforce `{}`. If they refuse a call, take the way forward \
         that they name, or tell the user. Look for no other route.\n\n{}",
        policy::PATH,
        lines.join("\n")
    )
}

/// The summary for a project with tickets.
fn summary(policy: &Policy) -> String {
    const TICKETS: &str = "\
        - `.ai/constitution.md`, `.ai/workflow.md` and `.ai/memory-policy.md` say how work is done \
          here.\n\
        - On a ticket's branch, `checkrein status --guide` gives the next step.\n\
        - `checkrein recall WORDS --paths FILES` finds what is already known. `MEMORY.md` lists \
          lessons, which nobody need have checked.";
    const ALWAYS: &str = "\
        - Run the tests that you write or edit.\n\
        - Run `checkrein check` before you commit.\n\
        - Go ahead with whatever the lists below do not name.";
    let mut never = boundary_lines(&policy.never);
    never.push("- Change the policy or the hooks, or skip git's hooks.".into());
    let mut ask = boundary_lines(&policy.ask);
    for switch in policy.protect.all().iter().filter(|switch| switch.is_on) {
        let (first, rest) = switch.action.split_at_checked(1).unwrap_or_default();
        let line = format!("- {}{rest}.", first.to_uppercase());
        if switch.key == policy.protect.secrets.key {
            never.push(line);
        } else {
            ask.push(line);
        }
    }
    let rules: Vec<_> = policy.together_rules().map(rule_line).collect();
    let mut text = format!(
        "## Rules for agents\n\nFrom `{}`, which hooks enforce.",
        policy::PATH
    );
    if !policy.stack.is_empty() {
        let stack = policy.stack.texts().join(", ");
        text += &format!("\n\n### Stack\n\n{}", printable(&stack));
    }
    for (title, body) in [
        ("Commands", command_lines(policy).join("\n")),
        ("Files that move together", rules.join("\n")),
        ("Tickets and knowledge", TICKETS.into()),
        ("Always", ALWAYS.into()),
        ("Ask first", ask.join("\n")),
        ("Never", never.join("\n")),
    ] {
        if !body.is_empty() {
            text += &format!("\n\n### {title}\n\n{body}");
        }
    }
    text
}

fn command_lines(policy: &Policy) -> Vec<String> {
    let mut lines = Vec::new();
    lines.extend(command_line("Build", &policy.commands.build));
    lines.extend(command_line("Lint", &policy.commands.lint));
    lines.extend(command_line("Test", &policy.commands.test));
    for package in &policy.packages {
        let lists = [&package.lint, &package.test].into_iter();
        let own: Vec<_> = lists
            .filter(|list| !list.is_empty())
            .map(in_sequence)
            .collect();
        lines.push(format!(
            "- In {}: {}",
            code(&package.path),
            own.join(", then ")
        ));
    }
    lines.push("- One test file: `checkrein test-command FILE` prints the command.".into());
    lines
}

fn command_line(name: &str, commands: &Names) -> Option<String> {
    (!commands.is_empty()).then(|| format!("- {name}: {}", in_sequence(commands)))
}

/// Puts the summary where only this clone has it, for the clients that read such a page.
pub fn plan_personal(
    plan: &mut FileEdits,
    text: Option<&str>,
    clients: &[&dyn Client],
) -> Result<()> {
    for page in clients
        .iter()
        .flat_map(|client| client.facts().instructions)
    {
        if page.ends_with(".local.md") {
            set_block(plan, page, text.map(str::to_owned))?;
        }
    }
    Ok(())
}
