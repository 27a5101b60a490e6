//! The command lines of `checkrein` and `allowlist`. Each command is a file with its arguments and
//! a `run`.

mod accept;
mod approve;
mod check;
mod clear;
mod colour;
mod decide;
mod doctor;
#[cfg(test)]
mod documentation;
mod explain;
mod harvest;
mod help;
mod lead_report;
mod lint;
mod log;
mod memory;

mod pr;
mod pr_feedback;
mod project;
mod recall;
mod replay;
pub mod report;
mod restore;
mod review;
mod run;
mod scaffold;
mod setup;
mod share;
mod show;
mod start;
mod status;
mod status_all;
mod terminal;
mod test_command;
mod ticket;
mod trace;
mod undo;
mod undo_turn;
mod verify;
mod waive;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use checkrein_core::policy;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};

use crate::cli::project::{
    for_people_only, here, policy_of, project, project_here, reason, restore_lost_set_up,
    warn_if_unguarded,
};
use crate::cli::terminal::{agrees, ask, print, print_as, print_styled, shown, warn};
use crate::sys::error::{ErrorKind, Result};

/// Holds coding agents to one policy: in their hooks, at commit and in CI.
#[derive(Parser)]
#[command(
    name = "checkrein",
    version,
    after_help = "Exit status: 0 if clean or only warned, 1 if a finding blocks, 2 if it could \
                  not tell."
)]
pub struct Checkrein {
    #[command(subcommand)]
    command: CheckreinCommand,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum CheckreinCommand {
    /// Write a policy that fits this repository, and add the hooks (for people)
    Init(setup::Init),
    /// Find out whether the hooks really run, and why not
    Doctor(doctor::Args),
    /// Judge a change by the policy's rules
    Check(check::Args),
    /// Record an exception to a rule, for the files that break it on this branch
    Waive(waive::Args),
    /// Print the command that runs one test file
    TestCommand(test_command::Args),
    /// Show and keep agents' changes to protected files, and apply their proposals (for people)
    Accept(accept::Args),
    /// Undo what agents' commands did to protected files, and keep a copy of that
    Restore,
    /// Bring back what a command discarded (for people)
    Undo(undo::Args),
    /// List recent refusals and reminders
    Log(log::Args),
    /// Say how often each rule would have fired on past commits
    Replay(replay::Args),
    /// Show what was caught and what agents did in a period
    Report(lead_report::Args),
    /// Regenerate the files that derive from the policy (for people)
    Sync(setup::Sync),
    /// Take checkrein's hooks and files out of this repository (for people)
    Uninstall(setup::Preview),
    /// Begin a ticket, or go back to it
    Start(start::Args),
    /// Show where the ticket stands, and the next step
    Status(status::Args),
    /// Push what waits at a gate, and show it in a draft pull request
    Share(share::Args),
    /// Open a gate, at a terminal (for people)
    Approve(approve::Args),
    /// Reject, go back, accept a finding, grant retries, skip a phase or close the ticket (for
    /// people)
    Decide(decide::Args),
    /// Run the lint and the tests, and record the result
    Verify(verify::Args),
    /// Show the reviews and their findings
    Review(review::Args),
    /// Carry out the approved plan unattended, in a sandbox (for people)
    Run(run::Args),
    /// Push, and open or update the pull request
    Pr(pr::Args),
    /// Go from a line to its commit, model, ticket and approvers
    Trace(trace::Args),
    /// Remove a complete ticket's work tree, unless it holds uncommitted work
    Clear(clear::Args),
    /// Search the repository's notes, memory and docs
    Recall(recall::Args),
    /// Lay out what a ticket taught, and record the notes on it
    Harvest(harvest::Args),
    /// Keep, confirm, tidy and promote lessons
    Memory(memory::Args),
    /// Create the docs for one area of the project
    Scaffold(scaffold::Args),
    /// Print the policy's JSON Schema
    Schema,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Run by `checkrein run`, inside its sandbox
    #[command(hide = true)]
    Microvm {
        #[arg(last = true)]
        words: Vec<String>,
    },
    /// Run by git's commit-msg hook
    #[command(hide = true)]
    CommitMsg { file: PathBuf },
    /// Run by git's pre-commit hook, before the team's own steps
    #[command(hide = true)]
    BeforeHooks,
}

/// Checks and explains what each agent may do.
#[derive(Parser)]
#[command(
    name = "allowlist",
    version,
    after_help = "Exit status: 0 if clean or only warned, 1 if a finding blocks, 2 if it could \
                  not tell."
)]
pub struct Allowlist {
    #[command(subcommand)]
    command: AllowlistCommand,
}

#[derive(Subcommand)]
enum AllowlistCommand {
    /// Check the policy and the agents' definitions
    Lint(lint::Args),
    /// Show each effect of a command, and the line of the policy that decides it
    Explain(explain::Args),
    /// Print who may do what
    Show(show::Args),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Clean = 0,
    Blocked = 1,
    CannotTell = 2,
}

impl Exit {
    fn blocked_if(blocks: bool) -> Self {
        if blocks { Self::Blocked } else { Self::Clean }
    }
}

pub fn checkrein() -> ExitCode {
    // The program `allowlist` starts this one with its own name as the first argument.
    if std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == "allowlist")
    {
        return allowlist();
    }
    let matches = help::grouped(<Checkrein as clap::CommandFactory>::command()).get_matches();
    let parsed = <Checkrein as clap::FromArgMatches>::from_arg_matches(&matches)
        .unwrap_or_else(|error| error.exit());
    finish(match parsed.command {
        CheckreinCommand::Init(args) => setup::init(&args),
        CheckreinCommand::Check(args) => check::run(&args),
        CheckreinCommand::Waive(args) => waive::run(&args),
        CheckreinCommand::TestCommand(args) => test_command::run(&args),
        CheckreinCommand::Accept(args) => accept::run(&args),
        CheckreinCommand::Restore => restore::run(),
        CheckreinCommand::Undo(args) => undo::run(&args),
        CheckreinCommand::Log(args) => log::run(&args),
        CheckreinCommand::Report(args) => lead_report::run(&args),
        CheckreinCommand::Replay(args) => replay::run(&args),
        CheckreinCommand::Sync(args) => setup::sync(&args),
        CheckreinCommand::Uninstall(args) => setup::uninstall(&args),
        CheckreinCommand::Start(args) => start::run(&args),
        CheckreinCommand::Status(args) => status::run(&args),
        CheckreinCommand::Approve(args) => approve::run(&args),
        CheckreinCommand::Decide(args) => decide::run(&args),
        CheckreinCommand::Verify(args) => verify::run(&args),
        CheckreinCommand::Review(args) => review::run(&args),
        CheckreinCommand::Share(args) => share::run(&args),
        CheckreinCommand::Pr(args) => pr::run(&args),
        CheckreinCommand::Trace(args) => trace::run(&args),
        CheckreinCommand::Clear(args) => clear::run(&args),
        CheckreinCommand::Recall(args) => recall::run(&args),
        CheckreinCommand::Harvest(args) => harvest::run(&args),
        CheckreinCommand::Memory(args) => memory::run(&args),
        CheckreinCommand::Scaffold(args) => scaffold::run(&args),
        CheckreinCommand::Doctor(args) => doctor::run(&args),
        CheckreinCommand::Completions { shell } => completions::<Checkrein>(shell),
        CheckreinCommand::Run(args) => run::run(&args),
        CheckreinCommand::Schema => print(&policy::schema()).map(|()| Exit::Clean),
        CheckreinCommand::Microvm { words } => match crate::unattended::microvm::run(&words) {
            Ok((code, output)) => {
                return print(&output).map_or(ExitCode::FAILURE, |()| ExitCode::from(code));
            }
            Err(error) => Err(error),
        },
        CheckreinCommand::BeforeHooks => check::before_hooks(),
        CheckreinCommand::CommitMsg { file } => check::commit_message(&file),
    })
}

fn allowlist() -> ExitCode {
    finish(
        match Allowlist::parse_from(std::env::args_os().skip(1)).command {
            AllowlistCommand::Lint(args) => lint::run(&args),
            AllowlistCommand::Explain(args) => explain::run(&args),
            AllowlistCommand::Show(args) => show::run(&args),
            AllowlistCommand::Completions { shell } => completions::<Allowlist>(shell),
        },
    )
}

fn completions<Program: clap::CommandFactory>(shell: clap_complete::Shell) -> Result<Exit> {
    let mut command = Program::command();
    let mut script = Vec::new();
    let name = command.get_name().to_owned();
    clap_complete::generate(shell, &mut command, name, &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| Exit::Clean)
}

fn finish(result: Result<Exit>) -> ExitCode {
    let exit = result.unwrap_or_else(|error| {
        let _ = write!(
            anstream::stderr(),
            "{}",
            colour::labels(&format!("error: {error}\n"))
        );
        if error.kind == ErrorKind::Refused {
            Exit::Blocked
        } else {
            Exit::CannotTell
        }
    });
    ExitCode::from(exit as u8)
}

/// Reads an argument as the one of `all` that is shown by that word.
fn one_of<T: Copy + ToString + Send + Sync + 'static>(
    all: &'static [T],
) -> impl TypedValueParser<Value = T> {
    let find = move |word: String| {
        all.iter()
            .copied()
            .find(|value| value.to_string() == word)
            .ok_or("it is none of the choices")
    };
    PossibleValuesParser::new(all.iter().map(T::to_string)).try_map(find)
}
