//! Judging a change by the rules: uncommitted work, a commit, a conversation or a branch.

pub mod all_pages;
pub mod branch;
pub mod local;
pub mod replay;
pub mod suggest;
pub mod ticket_checks;

use checkrein_core::diagnostic::{Diagnostic, Place, Severity};
use checkrein_core::ids::RepoPath;
use checkrein_core::policy::{Level, Mode, Policy};
use checkrein_core::rules;
use checkrein_core::rules::unmet::{Breach, Unmet};
use checkrein_core::rules::waiver::Waiver;
use checkrein_core::text::some_of;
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

fn rule_finding(policy: &Policy, unmet: &Unmet, author: Author) -> Diagnostic {
    let rule = unmet.rule;
    let least = match author {
        Author::Person => Level::Block,
        Author::Agent => Level::BlockAgents,
    };
    let blocks = rule.level >= least && policy.mode == Mode::Enforce;
    let case = unmet.case_for_waiver();
    let mut way_out = match rules::waive_command(rule) {
        _ if rule.level == Level::Remind => "this is only a reminder, and stops nothing".into(),
        Some(command) => format!("if {case}, run `{command}`"),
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
        severity: match rule.level {
            Level::Remind => Severity::Note,
            _ if blocks => Severity::Error,
            _ => Severity::Warning,
        },
        message: rule
            .message
            .iter()
            .fold(unmet.sentence(), |sentence, message| {
                format!("{sentence}. {message}")
            }),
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
    let rule = policy.never.write.find(path, Case::Ignored);
    let otherwise = if checkrein_core::paths::is_protected(policy, path) {
        "built in"
    } else {
        "it lies outside the `write` of the agent that changed it"
    };
    let rule = rule.map_or(otherwise.into(), |entry| {
        format!(
            "[never] write \"{}\", {}",
            entry.text,
            policy.place(entry.span.start)
        )
    });
    let message = format!("{} is protected ({rule}), {what}", printable(path));
    Diagnostic {
        files: vec![RepoPath::new(path)],
        ..Diagnostic::new("never", severity, message, help, Some(Place::file(path)))
    }
}
