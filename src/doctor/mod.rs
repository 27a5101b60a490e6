//! `checkrein doctor`: looks for whatever keeps the policy from being enforced in this clone.
//!
//! A client skips a broken hook without a word, so nothing else would tell the user.

mod clients;
pub mod state;

use checkrein_core::diagnostic::{Diagnostic, Severity};
use checkrein_core::policy;
use checkrein_core::text::some_of;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::install::shared_policy::Refresh;
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::active_policy::{self, AgentCommand, IfFileIsGone};
use crate::{client, git, install, secrets, session};

pub fn examine(tree: &WorkTree) -> Result<Vec<Diagnostic>> {
    let mut found = Vec::from_iter(of_generated_files(tree)?);
    for client in client::ALL {
        let facts = client.facts();
        if client.is_registered(&tree.root) {
            found.extend(clients::examine(client, tree)?);
        } else if client.has_signs(&tree.root) {
            found.push(finding(
                facts.name,
                Severity::Warning,
                format!(
                    "this repository has files of {}, but {} has none of our hooks",
                    facts.title, facts.hooks_file
                ),
                format!("run `checkrein init --harness {}`", facts.name),
            ));
        }
    }
    found.push(of_git_hooks(tree)?);
    found.extend(state::examine(tree));
    found.extend(of_secrets(tree));
    found.push(of_confinement(tree));
    found.extend(of_git_version());
    Ok(found)
}

fn finding(
    subject: &str,
    severity: Severity,
    message: impl Into<String>,
    help: impl Into<String>,
) -> Diagnostic {
    Diagnostic::new(subject, severity, message, help, None)
}

fn of_generated_files(tree: &WorkTree) -> Result<Option<Diagnostic>> {
    let (message, help) = match install::sync(tree, Refresh::IfMissing) {
        Ok(plan) if plan.edits.is_empty() => return Ok(None),
        Ok(plan) => {
            let paths: Vec<_> = plan.edits.iter().map(|edit| &edit.path).collect();
            (
                format!("out of date: {}", some_of(&paths, 6)),
                "run `checkrein sync`",
            )
        }
        Err(error) if tree.root.join(policy::PATH).exists() => (error.message, "correct that file"),
        Err(error) => return Err(error),
    };
    Ok(Some(finding("files", Severity::Error, message, help)))
}

fn of_git_hooks(tree: &WorkTree) -> Result<Diagnostic> {
    let plan = install::missing_git_hooks(tree)?;
    let folder = Git::at(&tree.root).hooks_dir()?;
    let shown = tree.path_of(&folder);
    // If `init` has nothing left to do, a hook that does not name us is a manager's that runs us.
    let is_set_up = plan.edits.is_empty() && plan.notes.is_empty();
    let runs_us = |hook: &str| {
        let file = folder.join(hook);
        let calls_us =
            |text: String| text.contains("checkrein") && install::git_hooks::is_reached(&text);
        files::is_executable(&file) && (is_set_up || files::read_lossy(&file).is_some_and(calls_us))
    };
    let mut absent = vec!["pre-commit", "commit-msg"];
    absent.retain(|hook| !runs_us(hook));
    if absent.is_empty() {
        let message = format!("git looks for hooks in {shown}, and ours run from there");
        return Ok(finding("git", Severity::Note, message, ""));
    }
    let help = match plan.notes.first() {
        Some(note) => note,
        None if plan.edits.is_empty() => "install this project's hook manager in this clone",
        None => "run `checkrein init`",
    };
    let absent = absent.join(" or ");
    let message = format!("git looks for hooks in {shown}, where no {absent} runs checkrein");
    Ok(finding("git", Severity::Error, message, help))
}

fn of_secrets(tree: &WorkTree) -> Option<Diagnostic> {
    let policy =
        active_policy::policy_in_force(tree, IfFileIsGone::NoPolicy, || AgentCommand::MayBeRunning)
            .ok()??
            .policy;
    let files = secrets::Secrets::of(tree, &policy, &[]).unmasked();
    let message = secrets::unmasked_notice(&files);
    (policy.protect.secrets.is_on && !files.is_empty()).then(|| {
        finding(
            "secrets",
            Severity::Warning,
            message,
            "keep credentials in UTF-8 files of up to 256 KiB, and in 500 files at most",
        )
    })
}

fn of_confinement(tree: &WorkTree) -> Diagnostic {
    let message = match session::overlay::try_out(tree) {
        Ok(()) => format!(
            "in {}, an agent that may write nothing runs its commands on a throwaway copy; \
             elsewhere the work tree is compared",
            client::DEFAULT.facts().title
        ),
        Err(error) => format!(
            "the work tree is compared after a narrow agent's command; a throwaway copy needs \
             Linux and bubblewrap 0.10 ({})",
            error.message
        ),
    };
    finding("confinement", Severity::Note, message, "")
}

fn of_git_version() -> Option<Diagnostic> {
    let [major, minor] = git::version().filter(|version| *version < git::OLDEST_VERSION)?;
    let [oldest_major, oldest_minor] = git::OLDEST_VERSION;
    Some(finding(
        "git",
        Severity::Error,
        format!("git {major}.{minor} is too old"),
        format!("install git {oldest_major}.{oldest_minor} or later"),
    ))
}
