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
mod overview;
mod pr;
mod pr_feedback;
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
mod test_command;
mod ticket;
mod trace;
mod undo;
mod undo_turn;
mod verify;
mod waive;

use std::io::{BufRead, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use checkrein_core::policy::Policy;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{policy, text};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};

use crate::git::Git;
use crate::session::actor::actor;
use crate::sys::error::{Error, ErrorKind, Result};
use crate::sys::{disk, error};
use crate::watch::active_policy::{self, AgentCommand, IfFileIsGone};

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

fn print(text: &str) -> Result<()> {
    let stdout = std::io::stdout();
    if stdout.is_terminal() {
        print_styled(&colour::labels(text))
    } else {
        write_to(stdout.lock(), text)
    }
}

/// Colour reaches only a terminal, and obeys `NO_COLOR`.
fn print_styled(text: &str) -> Result<()> {
    write_to(anstream::stdout().lock(), text)
}

/// A reader that has gone, as after `| head`, is no failure.
fn write_to(mut stream: impl Write, text: &str) -> Result<()> {
    match stream
        .write_all(text.as_bytes())
        .and_then(|()| stream.flush())
    {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot print: {cause}")))
        }
        _ => Ok(()),
    }
}

fn print_as(
    format: Format,
    json: &impl serde::Serialize,
    text: impl FnOnce() -> String,
) -> Result<()> {
    match format {
        Format::Text => print(&text()),
        Format::Json => print(&format!("{:#}\n", serde_json::json!(json))),
    }
}

/// `None` where there is no terminal to ask at.
fn ask(question: &str) -> Result<Option<String>> {
    if !std::io::stdin().is_terminal() {
        return Ok(None);
    }
    print(question)?;
    Ok(Some(
        std::io::stdin()
            .lock()
            .lines()
            .next()
            .and_then(|line| line.ok())
            .unwrap_or_default()
            .trim()
            .to_owned(),
    ))
}

/// `None` where there is no terminal to ask at.
fn agrees(question: &str) -> Result<Option<bool>> {
    let answer = ask(&format!("{question} [y/N] "))?;
    Ok(answer.map(|answer| answer.eq_ignore_ascii_case("y") || answer.eq_ignore_ascii_case("yes")))
}

/// A reason as it goes on the record: one line, which says something.
fn reason(text: &str) -> Result<String> {
    const MAX_CHARS: usize = 500;
    let (tree, policy) = project_here()?;
    Some(crate::secrets::scrubbed(
        &tree,
        &policy,
        &text::one_line(text),
    ))
    .filter(|line| line.contains(char::is_alphanumeric) && line.chars().count() <= MAX_CHARS)
    .ok_or_else(|| {
        Error::new(format!(
            "this needs a reason, of at most {MAX_CHARS} characters"
        ))
        .help("say why, for those who review the work")
    })
}

/// What an agent wrote must not move the cursor or hide a line from the person reading it.
fn shown(text: &str) -> String {
    text.lines()
        .map(|line| {
            format!(
                "{}\n",
                checkrein_shell::text::printable(&line.replace('\t', "    "))
            )
        })
        .collect()
}

fn here() -> Result<PathBuf> {
    std::env::current_dir()
        .map_err(|cause| Error::new(format!("cannot find the current directory: {cause}")))
}

/// The policy that the hooks would use now.
fn policy_of(tree: &WorkTree) -> Result<Option<Policy>> {
    let (if_gone, command) = if actor(tree)?.is_agent() {
        (IfFileIsGone::KeepTrusted, AgentCommand::MayBeRunning)
    } else {
        (IfFileIsGone::NoPolicy, AgentCommand::NotRunning)
    };
    Ok(active_policy::policy_in_force(tree, if_gone, || command)?.map(|in_force| in_force.policy))
}

/// Tells of an agent that no hook holds.
fn warn_if_unguarded(tree: &WorkTree) {
    drop(write_to(
        std::io::stderr().lock(),
        &crate::session::actor::unguarded_notice(tree).unwrap_or_default(),
    ));
}

/// An agent's command restores nothing, since the person must hear of what an agent took.
fn restore_lost_set_up(tree: &WorkTree) {
    if actor(tree).is_ok_and(|actor| !actor.is_agent())
        && let Ok(Some(notice)) = crate::install::lost::restore(tree)
    {
        drop(write_to(std::io::stderr().lock(), &format!("{notice}\n")));
    }
}

fn project() -> Result<(WorkTree, Policy)> {
    let tree = Git::current_work_tree()?;
    let policy = policy_of(&tree)?.ok_or_else(error::no_policy)?;
    warn_if_unguarded(&tree);
    Ok((tree, policy))
}

/// As [`project`], for commands that need no git.
fn project_here() -> Result<(WorkTree, Policy)> {
    let tree = disk::project_at(&here()?).ok_or_else(error::no_policy)?;
    let policy = policy_of(&tree)?.ok_or_else(error::no_policy)?;
    Ok((tree, policy))
}

/// The guard refuses these commands by name. This catches a script that runs them.
fn for_people_only(tree: &WorkTree, command: &str) -> Result<()> {
    if !actor(tree)?.is_agent() {
        Ok(())
    } else {
        Err(Error::new(format!(
            "`checkrein {command}` is for people, and this is an agent's command"
        ))
        .help("ask the user to run it in a terminal of their own"))
    }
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
