use crate::cli::Exit;
use crate::cli::Format;
use crate::cli::print_as;
use crate::cli::ticket::Desk;
use crate::cli::ticket::refuse;
use crate::dependencies;
use crate::error::Result;
use crate::pipeline::Subject;
use crate::pipeline::evidence::verify::Bench;
use crate::pipeline::evidence::verify::Verifier;
use crate::pipeline::record::Outcome;
use crate::process;
use crate::secrets::known;
use crate::shell::text::printable;
use std::path::Path;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// This machine, with progress on standard error.
struct Here<'a> {
    root: &'a Path,
    limit: Duration,
}

impl Bench for Here<'_> {
    fn check_out(&self, commit: &str) -> Result<tempfile::TempDir> {
        let scratch = crate::files::scratch_folder()?;
        let copy = scratch.path().join("tree");
        crate::git::Git::at(self.root).export(commit, &copy)?;
        crate::project::WorkTree::at(&crate::disk::Disk, self.root)
            .iter()
            .for_each(|tree| dependencies::Loan::of(tree).lend(&copy));
        Ok(scratch)
    }

    fn run(&self, folder: &Path, command: &str, log: &Path) -> Result<Option<i32>> {
        const HEARTBEAT_SECONDS: u64 = 30;
        let mut shell = process::tethered(&["sh", "-c", command], Path::new("/dev/null"));
        shell.current_dir(folder);
        let mut beats = 0;
        process::supervise(shell, log, self.limit, |taken| {
            if std::mem::replace(&mut beats, taken.as_secs() / HEARTBEAT_SECONDS) < beats {
                self.say(&format!(
                    "  {} s of {}: {}",
                    taken.as_secs(),
                    self.limit.as_secs(),
                    process::tail(log, 1).trim()
                ));
            }
        })
    }

    fn say(&self, line: &str) {
        drop(std::io::Write::write_all(&mut std::io::stderr(), format!("{line}\n").as_bytes()));
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut desk = Desk::open()?;
    if let Some(refusal) = desk.refusal() {
        return refusal;
    }
    let (work, root) = (desk.look()?.0, desk.ticket.tree.root.clone());
    if let Some(breach) =
        work.breaches(&desk.ticket, &desk.policy).iter().find(|breach| !work.is_a_persons(&breach.path))
    {
        return refuse(&format!("{} {}", printable(&breach.path), breach.what), &breach.cure);
    }
    let verifier = Verifier {
        policy: &desk.policy,
        bench: &Here { root: &root, limit: desk.policy.pipeline.timeout },
        root: &root,
        logs: desk.ticket.state_dir().join("logs"),
    };
    let mut verified = verifier.verify(&mut desk.ticket, desk.agent.as_deref())?;
    // Not every client lets a hook mask the output of a command that fails.
    if desk.agent.is_some() && desk.policy.protect.secrets.is_on {
        known::masker(&known::files(&desk.ticket.tree, &desk.policy, &[])).mask(&mut verified.output);
    }
    let run = &verified.verification;
    let verdict = match (run.subject, run.outcome) {
        (Subject::Tests, Outcome::Passed) if run.commands.last().is_some_and(|last| last.exit != Some(0)) => {
            "A new test fails, as it must before the code exists."
        }
        (Subject::Tests, Outcome::Passed) => "The tests ran.",
        (Subject::Tests, _) => {
            "No new test failed. One must run and fail before the code exists, or it proves nothing."
        }
        (_, Outcome::Passed) => "Verified.",
        (_, Outcome::Failed) => "Verification failed.",
        (_, Outcome::FailsOnBase) => {
            "Verification failed, but only as it does on the base branch. That spends no retry."
        }
    };
    let json = serde_json::json!({"ticket": desk.ticket.id(), "subject": run.subject, "outcome": run.outcome, "commands": run.commands, "hash": run.hash});
    print_as(args.format, &json, || format!("{}{verdict}\n", verified.output))?;
    if args.format == Format::Text {
        desk.print_next()?;
    }
    Ok(Exit::blocked_if(run.outcome != Outcome::Passed))
}
