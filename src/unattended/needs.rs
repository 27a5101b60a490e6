//! Checks what a run needs of the ticket, the repository and this machine. Each error is one thing
//! that is missing.

use checkrein_core::policy::Policy;
use checkrein_core::ticket::status::TicketStatus;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Phase, Ticket};
use checkrein_shell::text::{base_name, printable};

use crate::client::HEADLESS;
use crate::git::{self, Git};
use crate::sys::error::{Error, ErrorKind};
use crate::sys::files;
use crate::ticket::publish::require_committed;
use crate::unattended::{agent_command, agent_program, microvm};

/// What srt starts on Linux, and the package that has it.
const SRT_HELPERS: [(&str, &str); 3] = [
    ("bwrap", "bubblewrap"),
    ("socat", "socat"),
    ("rg", "ripgrep"),
];

pub fn of_ticket(ticket: &Ticket, policy: &Policy, status: &TicketStatus) -> Option<Error> {
    let error = if let Some(account) = &status.stopped {
        Error::new(format!("the work is stopped: {}", printable(account)))
            .help("grant more with `checkrein decide retry --reason \"…\"`")
    } else if !ticket.tampered.is_empty() {
        Error::new("an agent's command changed the ticket's records")
            .help("run `checkrein restore`")
    } else if !(Phase::Tests..Phase::Pr).contains(&status.phase) {
        Error::new(format!(
            "a run goes from the approved plan to the last gate, and {} is at {}",
            ticket.id(),
            status.phase
        ))
        .help(status.next_step(ticket, policy))
    } else {
        return None;
    };
    Some(error.of_kind(ErrorKind::Refused))
}

pub fn of_repository(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Vec<Error> {
    let mut missing = Vec::new();
    missing.extend(git::require_no_operation(&ticket.tree).err());
    if let Err(error) = require_committed(policy, work, None) {
        missing
            .push(error.help("each agent starts from the last commit, so commit or stash these"));
    }
    if Git::at(&ticket.tree.root).author().is_none() {
        missing.push(
            Error::new("git has no name and address to commit under")
                .help("set `user.name` and `user.email` with `git config`"),
        );
    }
    missing
}

/// Checks that the agent has a key for its model. `is_set` says whether a variable has a value
/// here.
pub fn key(policy: &Policy, is_set: impl Fn(&str) -> bool) -> Option<Error> {
    if HEADLESS.key_variables.iter().any(|name| is_set(name)) {
        return None;
    }
    let handed_over = policy.run.env.texts();
    let command = agent_command(policy);
    let usual_program = HEADLESS.command.split(' ').next().unwrap_or_default();
    if !command
        .split(' ')
        .any(|word| base_name(word) == usual_program)
    {
        // We do not know another client's variables, so any name like `X_API_KEY` counts as its
        // key.
        let mut keys = handed_over;
        keys.retain(|name| name.ends_with("_API_KEY"));
        if keys.is_empty() || keys.iter().any(|name| is_set(name)) {
            return None;
        }
        return Some(Error::new("the model's key is not set").help(format!(
            "set {}, as `env` under [run] says",
            keys.join(" or ")
        )));
    }
    let assignments = [command.split(' ').collect(), policy.run.test_env.texts()].concat();
    let is_given = |name: &&str| {
        (is_set(name) && (handed_over.contains(name) || assignments.contains(name)))
            || assignments
                .iter()
                .any(|word| word.starts_with(&format!("{name}=")))
    };
    // If the command names the model's address, the agent does not use our proxy. That model may
    // need no key.
    let has_own_address = command.contains(&format!("{}=", HEADLESS.address_variable));
    if has_own_address || HEADLESS.provider_variables.iter().any(is_given) {
        return None;
    }
    Some(Error::new("the model's key is not set").help(format!(
        "set {}; a login in your home folder is hidden from the agent",
        HEADLESS.key_variables.join(" or ")
    )))
}

pub fn uses_srt(policy: &Policy) -> bool {
    let program = policy.run.sandbox.first();
    program.is_some_and(|program| base_name(program) == "srt")
}

pub fn no_sandbox(why: &str) -> Error {
    Error::new(format!("there is no working sandbox: {why}"))
}

pub fn of_sandbox(ticket: &Ticket, policy: &Policy) -> Vec<Error> {
    let mut missing = Vec::new();
    let program = policy.run.sandbox.first().map_or("", String::as_str);
    let is_there = if program.contains('/') {
        ticket.tree.root.join(program).is_file()
    } else {
        files::on_path(program).is_some()
    };
    if !is_there {
        let help = if uses_srt(policy) {
            "run `npm install -g @anthropic-ai/sandbox-runtime`, which needs Node.js 22.12 or later"
        } else {
            "install it, or correct `sandbox` under [run]"
        };
        missing.push(no_sandbox(&format!("{program} is not installed")).help(help));
    }
    if uses_srt(policy) && cfg!(target_os = "linux") {
        let (programs, packages): (Vec<_>, Vec<_>) = SRT_HELPERS
            .into_iter()
            .filter(|(program, _)| files::on_path(program).is_none())
            .unzip();
        if !programs.is_empty() {
            let help = format!("install with your package manager: {}", packages.join(" "));
            missing.push(no_sandbox(&format!("srt needs {}", programs.join(", "))).help(help));
        }
    }
    if microvm::is_chosen(policy) {
        missing.extend(microvm::missing());
    }
    missing
}

/// Looks for the agent's program when there is no working sandbox to try it in. This holds only for
/// srt, since a container may bring its own programs.
pub fn agent_on_this_machine(policy: &Policy) -> Option<Error> {
    let program = agent_program(policy);
    if !uses_srt(policy) || program.contains('/') || files::on_path(program).is_some() {
        return None;
    }
    Some(
        Error::new(format!("the agent's program, {program}, is not installed"))
            .help("install it, or set `agent` under [run]"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_asked_of_the_agents_that_need_one() {
        let usual_key = HEADLESS.key_variables[1];
        let provider = HEADLESS.provider_variables[0];
        for (settings, set, is_missing) in [
            (String::new(), "", true),
            (String::new(), usual_key, false),
            (String::new(), provider, true),
            (format!("env = '{provider}'"), provider, false),
            (
                format!("agent = '{provider}=1 {}'", HEADLESS.command),
                "",
                false,
            ),
            (format!("agent = '/opt/{}'", HEADLESS.command), "", true),
            ("agent = 'oven'\nenv = 'NPM_TOKEN'".into(), "", false),
            ("agent = 'oven'\nenv = 'OVEN_API_KEY'".into(), "", true),
            (
                "agent = 'oven'\nenv = 'OVEN_API_KEY'".into(),
                "OVEN_API_KEY",
                false,
            ),
        ] {
            let policy = Policy::parse(&format!("version = 1\n[run]\n{settings}\n"), &[]).unwrap();
            let missing = key(&policy, |name| name == set);
            assert_eq!(missing.is_some(), is_missing, "{settings}, with {set}");
        }
    }
}
