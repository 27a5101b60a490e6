use super::{Exit, ask, for_people_only, here, print, project, shown};
use crate::{
    check::own_staged,
    disk::{RealDisk, normalize, resolve},
    error::{Error, Result},
    files,
    policy::{self, Policy},
    project::WorkTree,
    proposals::{self, Proposal},
    state::log::{Outcome, Record},
    text::{diff, printable},
    watch::{self, Alarm},
};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Only these files
    paths: Vec<PathBuf>,
    /// Show the changes, and accept none
    #[arg(long)]
    dry_run: bool,
    /// At a terminal, do not ask about each
    #[arg(long, short)]
    yes: bool,
}

struct Acceptance<'a> {
    args: &'a Args,
    tree: WorkTree,
    policy: Policy,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    if !args.dry_run {
        for_people_only(&tree, "accept")?;
    }
    let here = here()?;
    let wanted: Vec<_> = args.paths.iter().map(|path| normalize(&here.join(path))).collect();
    let is_wanted = |path: &str| {
        wanted.is_empty() || wanted.iter().any(|wanted| tree.root.join(path).starts_with(wanted))
    };
    let mut alarms = watch::look(&tree, &policy)?.alarms;
    alarms.retain(|path, _| is_wanted(path));
    let waiting: Vec<_> =
        proposals::waiting(&tree.root).into_iter().filter(|proposal| is_wanted(&proposal.target)).collect();
    let mut staged = own_staged(&tree)?;
    staged.retain(|change| {
        watch::is_protected(&policy, &change.path)
            && is_wanted(&change.path)
            && !alarms.contains_key(&change.path)
    });
    if alarms.is_empty() && waiting.is_empty() && staged.is_empty() {
        print("Nothing waits to be accepted.\n")?;
    }
    let acceptance = Acceptance { args, tree, policy };
    alarms.iter().try_for_each(|(path, alarm)| acceptance.alarm(path, alarm))?;
    staged.iter().try_for_each(|change| acceptance.staged(change))?;
    waiting.iter().try_for_each(|proposal| acceptance.proposal(proposal))?;
    Ok(Exit::Clean)
}

fn lossy(bytes: Option<Vec<u8>>) -> Option<String> {
    bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

impl Acceptance<'_> {
    /// With no terminal, running the command is the consent.
    fn confirms(&self, heading: &str, diff: &str, question: &str) -> Result<bool> {
        print(&format!("{heading}\n{}", shown(diff)))?;
        if self.args.dry_run || self.args.yes {
            return Ok(!self.args.dry_run);
        }
        Ok(ask(&format!("{question} [y/N] "))?
            .is_none_or(|answer| answer.eq_ignore_ascii_case("y") || answer.eq_ignore_ascii_case("yes")))
    }

    fn record(&self, path: &str, staged: &[(String, Option<String>)]) -> Result<()> {
        watch::accept(&self.tree, &self.policy, &[path.to_owned()], staged)?;
        Record::new(Outcome::Accepted, "a person", path, "protected file").append(&self.tree);
        let next = if path == policy::PATH { " Run `checkrein sync` to update AGENTS.md." } else { "" };
        print(&format!("Accepted {}.{next}\n", printable(path)))
    }

    fn alarm(&self, path: &str, alarm: &Alarm) -> Result<()> {
        let now = files::peek(&self.tree.root.join(path));
        let change = match watch::earlier_content(&self.tree, path, alarm)? {
            Some(before) => diff(path, lossy(before).as_deref(), now.as_deref()),
            None => "No copy of it was kept, since it may hold secrets. Look at the file before you accept."
                .into(),
        };
        if self.confirms(
            &format!("An agent's command changed {}:", printable(path)),
            &change,
            "Keep this change?",
        )? {
            require_valid(path, now.as_deref())?;
            self.record(path, &[])?;
        }
        Ok(())
    }

    fn staged(&self, change: &crate::git::Difference) -> Result<()> {
        let git = crate::git::Git::at(&self.tree.root);
        let text =
            |blob: &Option<String>| blob.as_deref().and_then(|id| lossy(git.contents(&[id]).ok()?.pop()?));
        let shown = diff(&change.path, text(&change.before).as_deref(), text(&change.after).as_deref());
        if self.confirms(
            &format!("Staged, and protected: {}", printable(&change.path)),
            &shown,
            "Let an agent commit this?",
        )? {
            self.record(&change.path, &[(change.path.clone(), change.after.clone())])?;
        }
        Ok(())
    }

    fn proposal(&self, proposal: &Proposal) -> Result<()> {
        let (path, root) = (&proposal.target, &self.tree.root);
        let target = root.join(path);
        let discard = format!("to discard the proposal, delete {}", printable(&proposals::path_for(path)));
        if !resolve(&RealDisk, &target).starts_with(root)
            || !proposals::can_propose(&self.tree.relative(&resolve(&RealDisk, &target)).unwrap_or_default())
        {
            return Err(Error::new(format!(
                "the proposal for {} leads out of the project's files",
                printable(path)
            ))
            .help(discard));
        }
        let proposed = files::read_text(&proposal.file)?.unwrap_or_default();
        let modified_at = |file| files::stat(file).map(|stat| stat.modified_at);
        if modified_at(&target) > modified_at(&proposal.file) {
            return print(&format!(
                "{} was edited after the proposal for it, which would undo that edit. Ask for a new one; {discard}.\n",
                printable(path)
            ));
        }
        // Secrets are not printed, even to their owner's terminal.
        let current = if self.policy.never.read.covers(path) { None } else { files::peek(&target) };
        if self.confirms(
            &format!("An agent proposes this change to {}:", printable(path)),
            &diff(path, current.as_deref(), Some(&proposed)),
            "Apply it?",
        )? {
            require_valid(path, Some(&proposed))
                .map_err(|error| Error::new(format!("the proposal was not applied: {error}")))?;
            files::write(&target, proposed.as_bytes())?;
            proposal.remove(root)?;
            self.record(path, &[])
        } else {
            print(&format!("Not applied; {discard}.\n"))
        }
    }
}

fn require_valid(path: &str, text: Option<&str>) -> Result<()> {
    text.filter(|_| path == policy::PATH).map_or(Ok(()), |text| Ok(Policy::parse(text).map(drop)?))
}
