//! `checkrein doctor`: runs each registered hook as its client would, and looks for what keeps one
//! from running.

pub mod state;

use std::path::{Path, PathBuf};
use std::time::Duration;

use checkrein_core::diagnostic::{Diagnostic, Severity};
use checkrein_core::text::{clipped, some_of};
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{policy, text};
use checkrein_shell::fs::FileSystem;
use serde_json::{Value, json};

use crate::client::launch::VERSION_LINE;
use crate::client::settings::{Settings, is_only_ours};
use crate::client::{Client, PROBE};
use crate::git::Git;
use crate::install::shared_policy::Refresh;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{disk, files, process};
use crate::watch::active_policy::{self, AgentCommand, IfFileIsGone};
use crate::{client, install, secrets, session};

const HOOK_TIME: Duration = Duration::from_secs(15);

fn finding(
    subject: &str,
    severity: Severity,
    message: impl Into<String>,
    help: impl Into<String>,
) -> Diagnostic {
    Diagnostic::new(subject, severity, message, help, None)
}

/// Runs one hook with a call that writes the policy. Returns what is wrong and the remedy, or
/// `None` if the hook works.
fn try_hook(
    client: &dyn Client,
    root: &Path,
    event: &str,
    hook: &Value,
) -> Result<Option<(String, String)>> {
    let scratch = files::scratch_folder()?;
    let input = scratch.path().join("input");
    let log = scratch.path().join("log");
    let facts = client.facts();
    let mut payload = client.sample_write(&root.join(policy::PATH));
    let common = json!({"hook_event_name": event, "session_id": PROBE, "conversation_id": PROBE, "cwd": root.to_string_lossy()});
    if let Some(fields) = payload.as_object_mut() {
        fields.extend(common.as_object().cloned().unwrap_or_default());
    }
    files::write_json(&input, &payload)?;
    let words = client::settings::command_line(hook, facts, root);
    let mut command = process::tethered(
        &words.iter().map(String::as_str).collect::<Vec<_>>(),
        &input,
    );
    command
        .current_dir(root)
        .envs(facts.project_variable.map(|name| (name, root)));
    let exit = process::supervise(command, &log, HOOK_TIME, |_| {})?;
    let output = files::read_lossy(&log).unwrap_or_default();
    let version = output
        .lines()
        .find(|line| line.starts_with("checkrein-hook ") && !line.contains(':'));
    Ok(match (exit, version) {
        (None, _) => Some((
            "the hook does not answer".into(),
            "run its command by hand, to see where it waits".into(),
        )),
        (_, Some(line)) if line != VERSION_LINE.trim() => Some((
            format!(
                "the hook runs {line}, another version than this {}",
                env!("CARGO_PKG_VERSION")
            ),
            "remove the other copy from PATH, or install one version everywhere".into(),
        )),
        (_, Some(_)) if event == facts.guard_event && !output.contains(client::PROBE_REFUSED) => {
            Some((
                format!("the guard does not judge calls: {}", clipped(&output, 200)),
                "run `allowlist lint`".into(),
            ))
        }
        (_, Some(_)) => None,
        _ if files::on_path(checkrein_core::client::HOOK_PROGRAM).is_none()
            && (exit == Some(127) || output.is_empty() || output.contains("not installed")) =>
        {
            Some((
                "checkrein-hook is not on PATH, or not where the hook looks".into(),
                text::INSTALL_HINT.into(),
            ))
        }
        (Some(code), None) => Some((
            format!("the hook runs some other program or version, which exits with {code}"),
            "take our hooks out of that file, and run `checkrein sync`".into(),
        )),
    })
}

/// The other files that register our hooks too. Personal settings are left out, since the client's
/// `obstacles` reports those.
fn second_registrations(client: &dyn Client, root: &Path) -> Vec<PathBuf> {
    let facts = client.facts();
    let in_home = facts
        .user_files
        .iter()
        .filter_map(|name| Some(disk::home()?.join(name)));
    let places = facts
        .hook_files
        .iter()
        .filter(|name| facts.personal_settings != Some(name))
        .map(|name| root.join(name))
        .chain(in_home);
    let all = places.flat_map(|place| {
        Disk.entries(&place)
            .into_iter()
            .map(|(name, _)| place.join(name))
            .chain([place.clone()])
            .collect::<Vec<_>>()
    });
    all.filter(|file| {
        *file != root.join(facts.hooks_file)
            && !Settings::lenient(file).ours(facts.guard_event).is_empty()
    })
    .collect()
}

fn of_client(client: &dyn Client, tree: &WorkTree) -> Result<Vec<Diagnostic>> {
    let facts = client.facts();
    let root = &tree.root;
    let personal = facts
        .personal_settings
        .map(|name| Settings::lenient(&tree.main_root().join(name)));
    let has_personal = personal.as_ref().is_some_and(Settings::guards);
    let shared = Settings::lenient(&root.join(facts.hooks_file));
    let settings = match personal {
        Some(personal) if has_personal && !shared.guards() => personal,
        _ => shared,
    };
    let mut problems = Vec::new();
    if facts.personal_settings.is_some() && !has_personal {
        problems.push((
            "started in a subfolder, it would load no hook".to_owned(),
            "run `checkrein init` in this clone".to_owned(),
        ));
    }
    if facts.needs_root
        && std::env::current_dir()
            .is_ok_and(|here| checkrein_shell::fs::resolve(&Disk, &here) != *root)
    {
        problems.push((
            "started in this folder, it loads no hook".to_owned(),
            "start it at the repository's root".to_owned(),
        ));
    }
    let mut twice = Vec::new();
    let mut tried = 0;
    for (event, _) in client.hooks() {
        let ours = settings.ours(event);
        twice.extend(
            (ours.iter().filter(|(_, hook)| is_only_ours(hook)).count() > 1).then_some(event),
        );
        for (_, hook) in ours {
            tried += 1;
            problems.extend(
                try_hook(client, root, event, hook)?.filter(|problem| !problems.contains(problem)),
            );
        }
    }
    let works = problems.is_empty() && !settings.ours(facts.guard_event).is_empty();
    let mut found: Vec<_> = problems
        .into_iter()
        .map(|(what, help)| finding(facts.name, Severity::Error, what, help))
        .collect();
    found.extend((!twice.is_empty()).then(|| {
        finding(
            facts.name,
            Severity::Error,
            format!(
                "{} has our hook registered twice for {}",
                facts.hooks_file,
                twice.join(", ")
            ),
            "run `checkrein sync`",
        )
    }));
    found.extend(
        client
            .obstacles(root)
            .into_iter()
            .map(|it| finding(facts.name, it.severity, it.message, it.help)),
    );
    found.extend(second_registrations(client, root).iter().map(|file| {
        finding(
            facts.name,
            Severity::Warning,
            format!("our hooks are registered twice: also in {}", file.display()),
            "remove them there, unless other projects need them",
        )
    }));
    let called = session::last_call(tree, facts.name)
        .map_or("has never called in this clone".into(), |at| {
            format!("last called at {at}")
        });
    found.push(finding(
        facts.name,
        Severity::Note,
        format!(
            "{}{} {called}",
            if works {
                format!("all {tried} hooks answer, and the guard refuses what it should; ")
            } else {
                String::new()
            },
            facts.title
        ),
        "",
    ));
    Ok(found)
}

fn of_git(tree: &WorkTree) -> Result<Vec<Diagnostic>> {
    let plan = install::missing_git_hooks(tree)?;
    let folder = Git::at(&tree.root).hooks_dir()?;
    let shown = tree.path_of(&folder);
    let is_own = |hook: &&str| {
        files::is_executable(&folder.join(hook))
            && files::read_lossy(&folder.join(hook)).is_some_and(|text| {
                text.contains("checkrein") && install::git_hooks::is_reached(&text)
            })
    };
    let absent: Vec<_> = ["pre-commit", "commit-msg"]
        .into_iter()
        .filter(|hook| {
            !is_own(hook)
                && (!files::is_executable(&folder.join(hook))
                    || !plan.edits.is_empty()
                    || !plan.notes.is_empty())
        })
        .collect();
    let help = plan.notes.first().map_or(
        if plan.edits.is_empty() {
            "install this project's hook manager in this clone"
        } else {
            "run `checkrein init`"
        },
        String::as_str,
    );
    Ok(vec![match absent.as_slice() {
        [] => finding(
            "git",
            Severity::Note,
            format!("git looks for hooks in {shown}, and ours run from there"),
            "",
        ),
        _ => finding(
            "git",
            Severity::Error,
            format!(
                "git looks for hooks in {shown}, where no {} runs checkrein",
                absent.join(" or ")
            ),
            help,
        ),
    }])
}

pub fn examine(tree: &WorkTree) -> Result<Vec<Diagnostic>> {
    let (stale, mut found): (Vec<_>, _) = match install::sync(tree, Refresh::IfMissing) {
        Ok(plan) => (
            plan.edits.into_iter().map(|edit| edit.path).collect(),
            Vec::new(),
        ),
        Err(error) if tree.root.join(policy::PATH).exists() => (
            Vec::new(),
            vec![finding(
                "files",
                Severity::Error,
                error.message,
                "correct that file",
            )],
        ),
        Err(error) => return Err(error),
    };
    found.extend((!stale.is_empty()).then(|| {
        finding(
            "files",
            Severity::Error,
            format!("out of date: {}", some_of(&stale, 6)),
            "run `checkrein sync`",
        )
    }));
    for client in client::ALL {
        let facts = client.facts();
        if client.is_registered(&tree.root) {
            found.extend(of_client(client, tree)?);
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
    found.extend(of_git(tree)?);
    found.extend(state::examine(tree));
    found.extend(of_secrets(tree));
    let confinement = match session::overlay::try_out(tree) {
        Ok(()) => format!(
            "in {}, an agent that may write nothing runs its commands on a throwaway copy; elsewhere the work tree is compared",
            client::DEFAULT.facts().title
        ),
        Err(error) => format!(
            "the work tree is compared after a narrow agent's command; a throwaway copy needs Linux and bubblewrap 0.10 ({})",
            error.message
        ),
    };
    found.push(finding("confinement", Severity::Note, confinement, ""));
    if let Some([major, minor]) =
        crate::git::version().filter(|version| *version < crate::git::OLDEST_VERSION)
    {
        let [oldest_major, oldest_minor] = crate::git::OLDEST_VERSION;
        found.push(finding(
            "git",
            Severity::Error,
            format!("git {major}.{minor} is too old"),
            format!("install git {oldest_major}.{oldest_minor} or later"),
        ));
    }
    Ok(found)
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
