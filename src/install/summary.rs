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
    let list = |items: Vec<&str>| printable(&some_of(&items, 4)).into_owned();
    let mut tests: Vec<_> = policy
        .commands
        .test
        .texts()
        .iter()
        .map(|command| format!("`{command}`"))
        .collect();
    let tested = policy
        .packages
        .iter()
        .filter(|package| !package.test.is_empty())
        .count();
    if tested > 0 {
        tests.push(format!("the commands of {}", count(tested, "package")));
    }
    let tests = if tests.is_empty() {
        "none was found, so add one under [commands]".into()
    } else {
        printable(&tests.join(", ")).into_owned()
    };
    let rules: Vec<_> = policy.rules.iter().map(|rule| rule.name.as_str()).collect();
    let rules = printable(&some_of(&rules, 8)).into_owned();
    let titles = clients.iter().map(|client| {
        let facts = client.facts();
        facts.oldest_version.map_or(facts.title.into(), |version| {
            format!("{} ({version} or later)", facts.title)
        })
    });

    let mut text = String::from("\nFound:\n");
    if !policy.stack.is_empty() {
        text += &format!("  Stack         {}\n", list(policy.stack.texts()));
    }
    text += &format!("  Test command  {tests}\n  Rules         {rules}\n");
    text += &format!(
        "Guarded: in {}, agents\n",
        titles.collect::<Vec<_>>().join(" and ")
    );
    text += "  cannot change the policy or skip git's hooks\n";
    if !policy.never.run.is_empty() {
        text += &format!("  cannot run {}\n", list(policy.never.run.texts()));
    }
    if !policy.never.read.is_empty() {
        text += &format!(
            "  cannot read {}\n",
            list(
                policy
                    .never
                    .read
                    .included()
                    .map(|entry| entry.text.as_str())
                    .collect()
            )
        );
    }
    if policy.protect.work.is_on {
        text += "  must ask before they discard your uncommitted work\n";
    }
    let commit = match commit {
        ToCommit::Nothing => ".",
        ToCommit::All => ", then commit these files.",
        ToCommit::SomeIgnored => {
            ". For the team, take the ignored files out of .gitignore, and commit.\n  \
             For yourself alone, run: checkrein uninstall && checkrein init --local"
        }
    };
    text += &format!("Next: read {}{commit}\n", policy::PATH);
    text + match parts {
        Parts::Everyday => {
            "Tickets: to take one to a pull request through gates that only you open, run: checkrein init --tickets\n"
        }
        Parts::WithTickets => {
            "Tickets: in your agent, type /ticket and a ticket's key or an issue's number.\n"
        }
    }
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
