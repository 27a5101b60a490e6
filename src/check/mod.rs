//! `checkrein check`: judges uncommitted work, a commit or a branch by the policy's rules.
//!
//! Each kind of change has a file here. This one words the findings that they share, so that a rule
//! reads the same at commit and in CI.

pub mod all_pages;
pub mod branch;
pub mod local;
pub mod message;
pub mod replay;
pub mod suggest;
mod ticket_branch;
mod ticket_commit;
pub mod waive;

use checkrein_core::diagnostic::{Diagnostic, Place, Severity};
use checkrein_core::ids::RepoPath;
use checkrein_core::policy::{Level, Mode, Policy};
use checkrein_core::rules::unmet::{Breach, Unmet};
use checkrein_core::rules::waiver::Waiver;
use checkrein_core::text::some_of;
use checkrein_core::{paths, rules};
use checkrein_shell::text::printable;
use checkrein_shell::wildcard::Case;

fn is_exempt(policy: &Policy, branch: Option<&str>, author: &str, email: &str) -> bool {
    branch.is_some_and(|branch| policy.exempt_branches.find(branch, Case::Exact).is_some())
        || [author, email]
            .iter()
            .any(|name| policy.exempt_authors.find(name, Case::Ignored).is_some())
}

/// Who made the change that breaks a rule.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    Person,
    Agent,
}

fn error_if(blocks: bool) -> Severity {
    if blocks {
        Severity::Error
    } else {
        Severity::Warning
    }
}

fn rule_finding(policy: &Policy, unmet: &Unmet, author: Author) -> Diagnostic {
    let rule = unmet.rule;
    let least = match author {
        Author::Person => Level::Block,
        Author::Agent => Level::BlockAgents,
    };
    let severity = match rule.level {
        Level::Remind => Severity::Note,
        level => error_if(level >= least && policy.mode == Mode::Enforce),
    };
    let mut way_out = match rules::waive_command(rule) {
        _ if rule.level == Level::Remind => "this is only a reminder, and stops nothing".into(),
        Some(command) => format!("if {}, run `{command}`", unmet.case_for_waiver()),
        None => "this rule cannot be waived".to_owned(),
    };
    way_out += &format!(" ({})", policy.place_of(rule));
    let lines = match &unmet.breach {
        Breach::Stale(stale) => stale.places.as_slice(),
        Breach::Found(finding) => {
            way_out = format!("{}; {way_out}", finding.remedy);
            finding.place.as_slice()
        }
        _ => &[],
    };
    Diagnostic {
        check: rule.name.clone(),
        severity,
        message: match &rule.message {
            Some(message) => format!("{}. {message}", unmet.sentence()),
            None => unmet.sentence(),
        },
        help: way_out,
        place: lines
            .first()
            .cloned()
            .or_else(|| unmet.triggers.first().map(|path| Place::file(path))),
        files: unmet.triggers.clone(),
        require: unmet.required().to_vec(),
        lines: lines.iter().map(Place::line_address).collect(),
    }
}

fn waiver_finding(waiver: &Waiver, by: &str) -> Diagnostic {
    let message = format!(
        "waived{by} for {}: {}",
        some_of(&waiver.files, 5),
        printable(&waiver.reason)
    );
    Diagnostic {
        files: waiver.files.clone(),
        ..Diagnostic::new(
            &waiver.rule,
            Severity::Note,
            message,
            "",
            waiver.files.first().map(|path| Place::file(path)),
        )
    }
}

fn protected_finding(
    policy: &Policy,
    path: &str,
    severity: Severity,
    what: &str,
    help: &str,
) -> Diagnostic {
    let rule = match policy.never.write.find(path, Case::Ignored) {
        Some(entry) => format!(
            "[never] write \"{}\", {}",
            entry.text,
            policy.place(entry.span.start)
        ),
        None if paths::is_protected(policy, path) => "built in".into(),
        None => "it lies outside the `write` of the agent that changed it".into(),
    };
    let message = format!("{} is protected ({rule}), {what}", printable(path));
    Diagnostic {
        files: vec![RepoPath::new(path)],
        ..Diagnostic::new("never", severity, message, help, Some(Place::file(path)))
    }
}

fn ticket_finding(severity: Severity, message: String, help: &str, paths: &[&str]) -> Diagnostic {
    let place = paths.first().map(|path| Place::file(path));
    Diagnostic {
        files: paths.iter().map(|path| RepoPath::new(*path)).collect(),
        ..Diagnostic::new("ticket", severity, message, help, place)
    }
}
