//! What `init --ci github` adds: a workflow, and owners for the files that hold the rules.

use checkrein_core::paths::WORKFLOW;
use checkrein_core::policy::Policy;

use crate::client::Client;
use crate::install::policy_edits;
use crate::sys::block;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;

/// GitHub reads the first of these that exists.
const CODEOWNERS: [&str; 3] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];

pub fn add(
    plan: &mut FileEdits,
    policy: &Policy,
    clients: &[&dyn Client],
    owners: &[String],
) -> Result<()> {
    if plan.read(WORKFLOW)?.is_none() {
        plan.set(WORKFLOW, Some(workflow(Some(policy))))?;
        if policy.guests.install.is_none() {
            plan.notes.push(format!(
                "{WORKFLOW} installs checkrein from the address in the repository variable \
                 CHECKREIN_GIT_URL. Set that variable, or edit the step."
            ));
        }
    }
    plan_owners(plan, clients, owners)
}

/// With no `owners` named, whoever owns the whole repository also owns our files.
fn plan_owners(plan: &mut FileEdits, clients: &[&dyn Client], owners: &[String]) -> Result<()> {
    let [usual, ..] = CODEOWNERS;
    let path = CODEOWNERS
        .into_iter()
        .find(|path| plan.root.join(path).exists())
        .unwrap_or(usual);
    let text = plan.read(path)?.unwrap_or_default();
    let owners = if owners.is_empty() {
        default_owners(&text)
    } else {
        Some(owners.join(" "))
    };
    let Some(owners) = owners else {
        plan.notes.push(format!(
            "no owner is known for {path}. Run `checkrein init --ci github --owner \
             @your-org/leads` to have them review changes to the rules."
        ));
        return Ok(());
    };
    let mut paths = vec!["/.ai/".to_owned(), "/.github/".into(), "AGENTS.md".into()];
    if path != usual {
        paths.push(format!("/{path}"));
    }
    for facts in clients.iter().map(|client| client.facts()) {
        // `.github` is in the list already.
        let folders = facts.folders.iter().filter(|folder| **folder != ".github");
        paths.extend(folders.map(|folder| format!("/{folder}/")));
        paths.extend(facts.own_instructions_file.map(str::to_owned));
    }
    let lines: String = paths
        .iter()
        .map(|path| format!("{path} {owners}\n"))
        .collect();
    plan.set_block(path, Some(block::commented(&lines, "")))?;
    // Protect this file from agents, and each place that GitHub reads before it, since a new file
    // there would be used instead.
    let earlier = CODEOWNERS.iter().take_while(|place| **place != path);
    let patterns: Vec<_> = earlier
        .chain([&path])
        .map(|place| format!("/{place}"))
        .collect();
    policy_edits::protect(plan, patterns.iter().map(String::as_str).collect())
}

/// Whoever owns `*`. The last such line wins.
fn default_owners(codeowners: &str) -> Option<String> {
    let mut lines = checkrein_core::text::without_bom(codeowners).lines().rev();
    lines.find_map(|line| {
        let words: Vec<_> = line
            .split_whitespace()
            .take_while(|word| !word.starts_with('#'))
            .collect();
        let (pattern, owners) = words.split_first()?;
        (*pattern == "*" && !owners.is_empty()).then(|| owners.join(" "))
    })
}

/// CI lacks the programs just as a guest does, so it installs them by the same command. With no
/// policy, this gives the workflow as it is written for one that sets nothing.
fn workflow(policy: Option<&Policy>) -> String {
    let install = policy
        .and_then(|policy| policy.guests.install.as_deref())
        .unwrap_or("cargo install --locked --git \"${{ vars.CHECKREIN_GIT_URL }}\" checkrein");
    // A JSON string is a YAML string too.
    let text = include_str!("../../templates/workflow.yml")
        .replace("INSTALL", &serde_json::Value::from(install).to_string());
    if policy.is_none_or(|policy| policy.pipeline.approvers.is_empty()) {
        return text;
    }
    // Only the step that asks for approvers' comments gets the token.
    let check = "checkrein check --base \"$BASE\" --format github\n";
    text.replace(
        "  contents: read\n",
        "  contents: read\n  pull-requests: read\n",
    )
    .replace(
        check,
        &format!("{check}        env:\n          GH_TOKEN: ${{{{ github.token }}}}\n"),
    )
}

/// Takes out what would fail once the programs are gone, unless somebody has edited it.
pub fn remove(plan: &mut FileEdits, policy: Option<&Policy>) -> Result<()> {
    // The policy may have gained its `install` command or its approvers since the file was written.
    let ours = [workflow(None), workflow(policy)];
    match plan.read(WORKFLOW)? {
        Some(text) if ours.contains(&checkrein_core::text::plain_lines(&text)) => {
            plan.set(WORKFLOW, None)?
        }
        Some(_) => plan
            .notes
            .push(format!("{WORKFLOW} has your edits, and stays.")),
        None => {}
    }
    CODEOWNERS
        .into_iter()
        .try_for_each(|path| plan.set_block(path, None))
}
