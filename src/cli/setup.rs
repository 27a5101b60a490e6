//! `init`, `sync` and `uninstall`.

use checkrein_core::policy;
use checkrein_core::work_tree::WorkTree;
use serde_json::json;

use crate::cli::{Exit, Format, for_people_only, print_as, restore_lost_set_up, shown};
use crate::git::Git;
use crate::install::parts::Parts;
use crate::install::shared_policy::Refresh;
use crate::install::summary::ToCommit;
use crate::loss::copies;
use crate::sys::edits::FileEdits;
use crate::sys::error::{Error, Result};
use crate::watch::Ledger;
use crate::watch::active_policy::{self, AgentCommand, IfFileIsGone};
use crate::{client, install};

#[derive(clap::Args)]
pub struct Preview {
    /// Print the diff, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Args)]
pub struct Init {
    /// The clients to set up. By default, those that the repository already uses
    #[arg(long = "harness", value_name = "NAME", value_delimiter = ',', value_parser = client::ALL.map(|client| client.facts().name))]
    client: Vec<String>,
    /// Also set up tickets: their agents and commands, the constitution and memory
    #[arg(long)]
    tickets: bool,
    /// Build on the shared policy in this git repository
    #[arg(long, value_name = "ADDRESS")]
    extends: Option<String>,
    /// Set up this clone alone, with nothing to commit
    #[arg(long)]
    local: bool,
    /// Turn a set-up that `--local` made into one for the team to commit
    #[arg(long, conflicts_with = "local")]
    shared: bool,
    /// Also write a CI workflow, and CODEOWNERS lines for the files that hold the rules
    #[arg(long, value_name = "SERVICE", value_parser = ["github"], conflicts_with = "local")]
    ci: Option<String>,
    /// Who must review changes to the rules. By default, whoever owns `*` in CODEOWNERS
    #[arg(long, requires = "ci", value_parser = owner)]
    owner: Vec<String>,
    #[command(flatten)]
    preview: Preview,
}

#[derive(clap::Args)]
pub struct Sync {
    /// Change nothing, and exit with 1 if anything is out of date
    #[arg(long)]
    check: bool,
    /// Move to the shared policy's latest version, and show what that loosens and tightens
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    preview: Preview,
}

/// `closing` is printed after a real run that changed something.
fn carry_out(
    tree: &WorkTree,
    command: &str,
    plan: &FileEdits,
    preview: &Preview,
    closing: &dyn Fn() -> String,
) -> Result<()> {
    let mut notes = plan.notes.clone();
    if !preview.dry_run {
        for_people_only(tree, command)?;
        if let Some(copy) = copies::keep_files(
            tree,
            &format!("`checkrein {command}`"),
            &install::files_at_risk(plan)?,
        )? {
            notes.push(format!(
                "some lines that may be yours were replaced. `checkrein undo {}` brings them back.",
                copy.id
            ));
        }
        plan.apply()?;
    }
    let edits: Vec<_> = plan
        .edits
        .iter()
        .map(|edit| json!({"path": edit.path, "action": edit.verb()}))
        .collect();
    print_as(
        preview.format,
        &json!({"applied": !preview.dry_run, "edits": edits, "notes": notes}),
        || {
            let edits = if preview.dry_run {
                plan.edits.iter().map(|edit| edit.diff()).collect()
            } else {
                plan.summary()
            }
            .into_iter();
            let nothing = plan
                .edits
                .is_empty()
                .then(|| "Nothing to change.\n".to_owned());
            let notes = notes.iter().map(|note| format!("note: {note}\n"));
            edits
                .chain(nothing)
                .chain(notes)
                .chain((!preview.dry_run && !plan.edits.is_empty()).then(closing))
                .collect()
        },
    )
}

/// What an agent slipped into the policy must not spread to the files made from it.
fn require_trusted_policy(tree: &WorkTree) -> Result<()> {
    let is_alarmed = Ledger::load(tree)?
        .reported_alarms()
        .iter()
        .any(|path| policy::shared::is_source(path));
    let is_held = || {
        active_policy::policy_in_force(tree, IfFileIsGone::NoPolicy, || AgentCommand::NotRunning)
            .is_ok_and(|in_force| in_force.is_some_and(|in_force| in_force.held))
    };
    if is_alarmed && is_held() {
        Err(Error::new("an agent's command changed the policy")
            .help("run `checkrein accept` or `checkrein restore` first"))
    } else {
        Ok(())
    }
}

fn owner(name: &str) -> std::result::Result<String, &'static str> {
    let is_owner = name.contains('@') && !name.contains(|c: char| c.is_whitespace() || c == '#');
    is_owner
        .then(|| name.to_owned())
        .ok_or("write `@name`, `@org/team` or an address")
}

pub fn init(args: &Init) -> Result<Exit> {
    let here = Git::current_work_tree()?;
    let tree = if args.local {
        install::local::main_work_tree(here)
    } else {
        install::local::home(here)
    };
    require_trusted_policy(&tree)?;
    if !args.preview.dry_run {
        restore_lost_set_up(&tree);
    }
    let is_local = args.local || (install::local::is_chosen(&tree) && !args.shared);
    let (clients, left_out): (Vec<_>, Vec<_>) = install::clients(&tree.root, &args.client)
        .into_iter()
        .partition(|client| !is_local || install::local::can_register(*client, &tree.root));
    if let Some(client) = left_out.first()
        && clients.is_empty()
    {
        return Err(Error::new(format!(
            "git tracks {}, so this clone cannot have hooks of its own",
            client.facts().hooks_file
        ))
        .help("run `checkrein init` without `--local`"));
    }
    let parts = if args.tickets {
        Parts::WithTickets
    } else {
        Parts::of(&tree.root)?
    };
    let request = install::Request {
        parts,
        clients: &clients,
        is_local,
        ci_owners: args.ci.is_some().then_some(&args.owner),
        extends: args.extends.as_deref().map(str::trim),
    };
    let mut plan = install::init(&tree, &request)?;
    for facts in left_out.iter().map(|client| client.facts()) {
        plan.notes.push(format!(
            "{} is left out, because git tracks {}.",
            facts.title, facts.hooks_file
        ));
    }
    if is_local && !args.local {
        plan.notes.push(
            "this set-up is only this clone's. `checkrein init --shared` makes it the team's."
                .into(),
        );
    }
    let policy = install::policy_after(&plan)?;
    let has_nothing_to_commit = !plan
        .edits
        .iter()
        .any(|edit| policy::shared::is_source(&edit.path))
        && Git::at(&tree.root).text_at("HEAD", policy::PATH)?.is_some()
        && args.ci.is_none()
        && args.client.is_empty()
        && !args.tickets
        && !args.shared;
    carry_out(&tree, "init", &plan, &args.preview, &|| {
        let commit = if is_local || has_nothing_to_commit {
            ToCommit::Nothing
        } else if install::ignored_files(&plan, &clients).is_ok_and(|files| !files.is_empty()) {
            ToCommit::SomeIgnored
        } else {
            ToCommit::All
        };
        install::summary::write(&policy, &clients, parts, commit)
            + &install::summary::stale_docs(&tree, &policy)
    })?;
    if !args.preview.dry_run {
        install::local::mark(&tree, is_local)?;
        install::lost::keep_copies(&tree)?;
    }
    Ok(Exit::Clean)
}

pub fn sync(args: &Sync) -> Result<Exit> {
    let tree = install::local::home(Git::current_work_tree()?);
    require_trusted_policy(&tree)?;
    let refresh = if args.update {
        Refresh::ToLatest
    } else {
        Refresh::ToPin
    };
    let mut plan = install::sync(&tree, refresh)?;
    let is_stale = args.check && !plan.edits.is_empty();
    plan.notes.extend(is_stale.then(|| {
        format!(
            "these files are out of date; run `checkrein sync{}`.",
            if args.update { " --update" } else { "" }
        )
    }));
    let preview = Preview {
        dry_run: args.check || args.preview.dry_run,
        format: args.preview.format,
    };
    let what_moved = || {
        let copies = plan
            .edits
            .iter()
            .filter(|edit| args.update && policy::shared::is_source(&edit.path));
        copies.map(|edit| shown(&edit.diff())).collect()
    };
    carry_out(&tree, "sync", &plan, &preview, &what_moved)?;
    if !preview.dry_run {
        install::lost::keep_copies(&tree)?;
    }
    Ok(Exit::blocked_if(is_stale))
}

pub fn uninstall(args: &Preview) -> Result<Exit> {
    let tree = install::local::home(Git::current_work_tree()?);
    let mut plan = install::uninstall(&tree)?;
    if args.dry_run {
        return carry_out(&tree, "uninstall", &plan, args, &String::new).map(|()| Exit::Clean);
    }
    for_people_only(&tree, "uninstall")?;
    plan.notes
        .extend(install::private_state::keep_what_is_unique(&tree)?);
    carry_out(&tree, "uninstall", &plan, args, &String::new)?;
    install::private_state::remove(&tree).map(|()| Exit::Clean)
}
