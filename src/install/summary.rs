//! What `init` says at its end: what it found, what is now guarded, and what to do next.

use checkrein_core::policy;
use checkrein_core::policy::Policy;
use checkrein_core::text::{count, some_of};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::check::all_pages;
use crate::client::Client;
use crate::install::parts::Parts;

/// What the set-up leaves for a commit.
#[derive(Clone, Copy)]
pub enum ToCommit {
    Nothing,
    All,
    SomeIgnored,
}

pub fn write(policy: &Policy, clients: &[&dyn Client], parts: Parts, commit: ToCommit) -> String {
    let commit = match commit {
        ToCommit::Nothing => ".",
        ToCommit::All => ", then commit these files.",
        ToCommit::SomeIgnored => {
            ". For the team, take the ignored files out of .gitignore, and commit.\n  \
             For yourself alone, run: checkrein uninstall && checkrein init --local"
        }
    };
    let tickets = match parts {
        Parts::Everyday => {
            "to take one to a pull request through gates that only you open, run: checkrein init \
             --tickets"
        }
        Parts::WithTickets => {
            "in your agent, type /ticket and a ticket's key or an issue's number."
        }
    };
    let next = format!("Next: read {}{commit}\nTickets: {tickets}\n", policy::PATH);
    found(policy) + &guarded(policy, clients) + &next
}

fn list(items: &[&str], most: usize) -> String {
    printable(&some_of(items, most)).into_owned()
}

fn found(policy: &Policy) -> String {
    let mut text = String::from("\nFound:\n");
    if !policy.stack.is_empty() {
        text += &format!("  Stack         {}\n", list(&policy.stack.texts(), 4));
    }
    text += &format!("  Test command  {}\n", test_commands(policy));
    let rules: Vec<_> = policy.rules.iter().map(|rule| rule.name.as_str()).collect();
    text + &format!("  Rules         {}\n", list(&rules, 8))
}

fn test_commands(policy: &Policy) -> String {
    let commands = policy.commands.test.texts().into_iter();
    let mut tests: Vec<_> = commands.map(|command| format!("`{command}`")).collect();
    let tested = policy
        .packages
        .iter()
        .filter(|package| !package.test.is_empty())
        .count();
    if tested > 0 {
        tests.push(format!("the commands of {}", count(tested, "package")));
    }
    if tests.is_empty() {
        return "none was found, so add one under [commands]".into();
    }
    printable(&tests.join(", ")).into_owned()
}

fn guarded(policy: &Policy, clients: &[&dyn Client]) -> String {
    let mut titles = Vec::new();
    for facts in clients.iter().map(|client| client.facts()) {
        titles.push(match facts.oldest_version {
            Some(version) => format!("{} ({version} or later)", facts.title),
            None => facts.title.into(),
        });
    }
    let mut text = format!("Guarded: in {}, agents\n", titles.join(" and "));
    text += "  cannot change the policy or skip git's hooks\n";
    if !policy.never.run.is_empty() {
        text += &format!("  cannot run {}\n", list(&policy.never.run.texts(), 4));
    }
    if !policy.never.read.is_empty() {
        let entries = policy.never.read.included();
        let patterns: Vec<_> = entries.map(|entry| entry.text.as_str()).collect();
        text += &format!("  cannot read {}\n", list(&patterns, 4));
    }
    if policy.protect.work.is_on {
        text += "  must ask before they discard your uncommitted work\n";
    }
    text
}

/// The last line: how much of the docs is stale already.
pub fn stale_docs(tree: &WorkTree, policy: &Policy) -> String {
    let findings = match all_pages::findings(tree, policy) {
        Ok(findings) => findings,
        Err(error) => return format!("Docs: they could not be checked: {}\n", error.message),
    };
    match findings.iter().find_map(|finding| finding.lines.first()) {
        Some(place) if findings.len() == 1 => format!(
            "Docs: found 1 stale reference, at {}. See it with: checkrein check --all\n",
            printable(place)
        ),
        Some(example) => format!(
            "Docs: found {}, such as at {}. See them with: checkrein check --all\n",
            count(findings.len(), "stale reference"),
            printable(example)
        ),
        None => {
            "Docs: found 0 stale paths, links or scripts. To look again: checkrein check --all\n"
                .into()
        }
    }
}
