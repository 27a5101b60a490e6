//! What the hooks caught in one clone, and which rules and refusals came to be noise.

use std::collections::BTreeMap;

use checkrein_shell::text::printable;
use serde::Serialize;

use crate::log::{LogEntry, LogOutcome};
use crate::overview::RuleFigures;
use crate::policy::{Level, Policy, Rule, RuleKind};
use crate::survey::kinds;
use crate::text::count;

/// Fewer times than this say nothing about a rule.
const OFTEN: usize = 5;

#[derive(Debug, Default, Serialize)]
pub struct Catch {
    /// Each reminder, each finding at a commit, each masked output and each refusal, question or
    /// alarm.
    pub times: usize,
    /// How many of those were reminders.
    pub reminded: usize,
    /// How many reminders the agent then met, with no waiver.
    pub acted_on: usize,
}

#[derive(Debug, Serialize)]
pub struct Noise {
    pub rule: String,
    pub why: String,
    /// The change to the policy that would quiet it.
    pub quiet_with: String,
}

/// The `name` of `[rules.name] (built in)`.
fn rule_name(entry: &LogEntry) -> Option<&str> {
    Some(entry.rule.strip_prefix("[rules.")?.split_once(']')?.0)
}

/// What a team would call the thing that an entry caught. `None` for an entry that caught nothing.
pub fn topic(policy: &Policy, entry: &LogEntry) -> Option<String> {
    use LogOutcome::*;
    let topic = match (entry.outcome, rule_name(entry)) {
        (Reminded | Heeded | Warned | Stopped, Some(name)) => {
            match policy.rule(name).map(|rule| rule.kind) {
                Some(RuleKind::StaleDocs) => "Stale docs",
                Some(RuleKind::TestsRun) => "Failing or unrun tests",
                Some(RuleKind::WeakenedTests) => "Loosened checks",
                Some(RuleKind::Secrets) => "Secrets in a change",
                Some(RuleKind::Leftovers) => "Leftovers",
                Some(RuleKind::Lockfile) => "Lockfiles left behind",
                Some(RuleKind::Together) | None => return Some(format!("The rule `{name}`")),
            }
        }
        (Masked, _) => "Secrets kept from the model",
        (Leaked, _) => "Secrets that reached the model",
        (Kept, _) => "Lost work, with a copy kept",
        (Alarm, _) => "Changes to protected files",
        (Asked | Refused, _) => topic_of_refusal(&entry.rule),
        _ => return None,
    };
    Some(topic.into())
}

/// `citation` is how a refusal names its rule.
fn topic_of_refusal(citation: &str) -> &'static str {
    let topics = [
        ("[protect] secrets", "Secrets kept from the model"),
        ("[never] read", "Secrets kept from the model"),
        ("[protect]", "Losses held back"),
        ("[never] write", "Forbidden writes"),
        ("[never]", "Forbidden commands and tools"),
        ("[ask]", "Calls left to a person"),
        ("[agents.", "Calls beyond an agent's allowlist"),
    ];
    topics
        .into_iter()
        .find(|(start, _)| citation.starts_with(start))
        .map_or("Other calls held back", |(_, topic)| topic)
}

pub fn catches(policy: &Policy, log: &[LogEntry]) -> BTreeMap<String, Catch> {
    let mut catches: BTreeMap<_, Catch> = BTreeMap::new();
    for entry in log {
        if let Some(topic) = topic(policy, entry) {
            let catch = catches.entry(topic).or_default();
            if entry.outcome == LogOutcome::Heeded {
                // The reminder itself may be from before the period.
                catch.acted_on = catch.reminded.min(catch.acted_on + 1);
            } else {
                catch.times += 1;
                catch.reminded += usize::from(entry.outcome == LogOutcome::Reminded);
            }
        }
    }
    catches
}

/// The change to the policy that would make a rule less noisy.
fn quieter_rule(policy: &Policy, rule: &Rule, at: Where) -> String {
    let table = format!("[rules.{}]", rule.name);
    let place = if rule.span.is_empty() {
        format!("a new table {table}")
    } else {
        format!("{table} ({})", policy.place_of(rule))
    };
    match (rule.level, rule.kind) {
        (Level::Block | Level::BlockAgents, _) if at == Where::AtCommits => {
            format!("set `level = \"warn\"` in {place}")
        }
        (Level::Warn, _) if at == Where::AtCommits => {
            format!("set `level = \"remind\"` in {place}")
        }
        (_, RuleKind::Together) => {
            format!("add `\"!PATH\"` to `when` for the files that do not matter, or remove {place}")
        }
        _ => format!("set `when = [\"PATH\"]`, with the files that matter, in {place}"),
    }
}

/// Where a rule is noisy. A lower level helps only at commits, since every level gives reminders.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Where {
    InReminders,
    AtCommits,
}

fn why_noisy(
    name: &str,
    figures: Option<&RuleFigures>,
    log: &[LogEntry],
) -> Option<(Where, String)> {
    let times = |outcome| {
        log.iter()
            .filter(|entry| entry.outcome == outcome && rule_name(entry) == Some(name))
            .count()
    };
    let (reminded, heeded) = (times(LogOutcome::Reminded), times(LogOutcome::Heeded));
    if reminded >= OFTEN && heeded * 3 < reminded {
        let why = format!(
            "agents acted on {heeded} of {} (log)",
            count(reminded, "reminder")
        );
        return Some((Where::InReminders, why));
    }
    let RuleFigures {
        fired,
        applied,
        waivers,
    } = figures?;
    let why = if waivers.len() >= OFTEN {
        format!("it was waived {} (git)", count(waivers.len(), "time"))
    } else if *fired >= OFTEN && fired * 2 > *applied {
        format!(
            "{fired} of the {applied} changes that it applies to were merged without meeting it \
             (git)"
        )
    } else {
        return None;
    };
    Some((Where::AtCommits, why))
}

/// The change to the policy that would end a repeated refusal. Such a refusal may be a guard at
/// work, so only two harmless kinds get advice: an edit that a person is asked about, and a test
/// runner or linter that an agent's list lacks.
fn quieter_refusal(policy: &Policy, citation: &str, action: &str) -> Option<String> {
    let (table, rest) = citation.strip_prefix('[')?.split_once("] ")?;
    let (_, place) = rest.rsplit_once(" (")?;
    let (verb, object) = action.split_once(' ')?;
    let object = object.trim_matches('`');
    let is_ordinary_file = || !object.starts_with(['/', '~']) && !policy.is_secret(object);
    match verb {
        "write" if table == "ask" && is_ordinary_file() => {
            Some(format!("add `\"!/{object}\"` to [ask] write ({place}"))
        }
        "run" if table.starts_with("agents.") && kinds::of_command(object).is_some() => {
            Some(format!("add `\"{object}\"` to [{table}] run ({place}"))
        }
        _ => None,
    }
}

pub fn noise(
    policy: &Policy,
    rules: &BTreeMap<String, RuleFigures>,
    log: &[LogEntry],
) -> Vec<Noise> {
    let mut found = Vec::new();
    for rule in &policy.rules {
        if rule.kind == RuleKind::Secrets {
            continue;
        }
        if let Some((at, why)) = why_noisy(&rule.name, rules.get(&rule.name), log) {
            found.push(Noise {
                rule: rule.name.clone(),
                why,
                quiet_with: quieter_rule(policy, rule, at),
            });
        }
    }
    found.extend(noisy_refusals(policy, log));
    found
}

fn noisy_refusals(policy: &Policy, log: &[LogEntry]) -> Vec<Noise> {
    let mut found = Vec::new();
    // For each rule and action, how often it was stopped, and how the rule was last cited.
    let mut repeated: BTreeMap<(&str, &str), (usize, &str)> = BTreeMap::new();
    for entry in log.iter().filter(|entry| entry.outcome.holds_a_call_back()) {
        // A rule moves as lines are added, so its latest place is given.
        let rule = entry
            .rule
            .split(" allows ")
            .next()
            .and_then(|rule| rule.split(" (").next())
            .unwrap_or_default();
        let (times, citation) = repeated.entry((rule, &entry.what)).or_default();
        (*times, *citation) = (*times + 1, &entry.rule);
    }
    for ((rule, action), (times, citation)) in repeated {
        if times >= OFTEN
            && let Some(quiet_with) = quieter_refusal(policy, citation, action)
        {
            found.push(Noise {
                rule: rule.into(),
                why: format!(
                    "agents were stopped in {times} turns as they went to {} (log)",
                    printable(action)
                ),
                quiet_with,
            });
        }
    }
    found
}
