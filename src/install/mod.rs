//! `init`, `sync` and `uninstall`. Each works out the whole set of edits first, so that a file which
//! cannot be parsed stops it before anything is written.

mod agents_md;
pub mod block;
mod client_hooks;
mod first_policy;
mod git_hooks;
mod plan;
mod shipped;
mod survey;

pub use crate::install::git_hooks::own_folder as own_git_hooks;
pub use crate::install::plan::Plan;
pub use crate::install::shipped::Part;
pub use crate::install::shipped::Shipped;
pub use crate::install::shipped::agent_text;
pub use crate::install::shipped::command_text;
pub use crate::install::shipped::is_restricted;
pub use crate::install::shipped::rules_not_in;
pub use crate::install::shipped::ships_agent;

use crate::check::no_policy;
use crate::error::Result;
use crate::git::Git;
use crate::harness;
use crate::harness::Harness;
use crate::policy;
use crate::policy::Policy;
use crate::project::WorkTree;

const SCHEMA: &str = ".ai/policy.schema.json";

/// Written once. From then on they are the team's.
pub const CONSTITUTION: [(&str, &str); 3] = [
    (".ai/constitution.md", include_str!("../../templates/constitution/constitution.md")),
    (".ai/workflow.md", include_str!("../../templates/constitution/workflow.md")),
    (".ai/memory-policy.md", include_str!("../../templates/constitution/memory-policy.md")),
];

/// Whether a part is to be put in or taken out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Present,
    Absent,
}

/// Those that are set up already and those asked for. Failing both, those that the repository shows signs of, or else Claude Code.
pub fn harnesses(root: &std::path::Path, asked: &[String]) -> Vec<&'static dyn Harness> {
    let some = |is_wanted: &dyn Fn(&dyn Harness) -> bool| {
        Some(harness::ALL.into_iter().filter(|harness| is_wanted(*harness)).collect::<Vec<_>>())
            .filter(|some| !some.is_empty())
    };
    some(&|harness| harness.is_registered(root) || asked.iter().any(|name| name == harness.facts().name))
        .or_else(|| some(&|harness| harness.facts().signs.split(' ').any(|sign| root.join(sign).exists())))
        .unwrap_or_else(|| vec![&harness::claude::Claude])
}

/// Whether the programs are a dev dependency of the project, and so on no PATH.
fn is_local(plan: &Plan) -> bool {
    let text = |path: &str| crate::files::peek(&plan.root.join(path)).unwrap_or_default();
    let declares = |path: &str| {
        text(path).lines().any(|line| {
            line.trim_start_matches([' ', '\t', '"']).starts_with("checkrein")
                || line.contains("[\"checkrein")
                || line.contains("\"checkrein\":")
        })
    };
    ["package.json", "pyproject.toml", "requirements-dev.txt"].into_iter().any(declares)
        || client_hooks::searches(&text(harness::claude::settings::PROJECT))
        || std::env::current_exe().is_ok_and(|program| {
            program.starts_with(&plan.root) && !program.starts_with(plan.root.join("target"))
        })
}

pub fn init(tree: &WorkTree, harnesses: &[&dyn Harness]) -> Result<Plan> {
    let mut plan = Plan::new(&tree.root);
    let text = match plan.read(policy::PATH)? {
        Some(text) => first_policy::with_clients(
            &text,
            harnesses.iter().copied().filter(|harness| {
                !harness.is_registered(&tree.root) && !harness::registered(&tree.root).is_empty()
            }),
        )?,
        None => first_policy::write(&survey::Survey::of(tree)?, harnesses),
    };
    plan.set(policy::PATH, Some(text))?;
    for (path, text) in CONSTITUTION {
        if plan.read(path)?.is_none() {
            plan.set(path, Some(text.into()))?;
        }
    }
    derive(&mut plan, harnesses)?;
    git_hooks::plan(&mut plan, tree, Wanted::Present)?;
    if crate::files::on_path(harness::settings::PROGRAM).is_none() && !is_local(&plan) {
        plan.notes.push(format!(
            "{} is not on PATH. Until it is, agents are refused every tool call here.",
            harness::settings::PROGRAM
        ));
    }
    let git = Git::at(&tree.root);
    for path in harnesses
        .iter()
        .map(|harness| harness.facts().hooks_file)
        .chain([policy::PATH])
        .filter(|path| git.ignores(path))
    {
        plan.notes.push(format!(
            "git ignores {path}, so teammates and CI will not get it. Take it out of .gitignore."
        ));
    }
    Ok(plan)
}

/// Git's hooks are left to `init`: they differ from clone to clone, and CI's has none.
pub fn sync(tree: &WorkTree) -> Result<Plan> {
    let mut plan = Plan::new(&tree.root);
    derive(&mut plan, &harnesses(&tree.root, &[]))?;
    Ok(plan)
}

fn derive(plan: &mut Plan, harnesses: &[&dyn Harness]) -> Result<()> {
    let policy = Policy::parse(&plan.read(policy::PATH)?.ok_or_else(no_policy)?)?;
    let as_json = |text: &str| serde_json::from_str::<serde_json::Value>(crate::text::without_bom(text)).ok();
    // A formatter may have laid the schema out in its own way.
    if plan.read(SCHEMA)?.is_none_or(|text| as_json(&text) != as_json(&policy::schema())) {
        plan.set(SCHEMA, Some(policy::schema()))?;
    }
    let is_local = is_local(plan);
    harnesses.iter().try_for_each(|harness| client_hooks::plan(plan, *harness, is_local, Wanted::Present))?;
    shipped::plan(plan, Some(&policy), harnesses)?;
    agents_md::plan(plan, Some(&policy), harnesses)
}

/// What `init` would still have to do for git's hooks in this clone.
pub fn missing_git_hooks(tree: &WorkTree) -> Result<Plan> {
    let mut plan = Plan::new(&tree.root);
    git_hooks::plan(&mut plan, tree, Wanted::Present).map(|()| plan)
}

/// The policy stays: people wrote it.
pub fn uninstall(tree: &WorkTree) -> Result<Plan> {
    let mut plan = Plan::new(&tree.root);
    plan.set(SCHEMA, None)?;
    for (path, text) in CONSTITUTION {
        if plan.read(path)?.as_deref() == Some(text) {
            plan.set(path, None)?;
        }
    }
    harness::ALL
        .iter()
        .try_for_each(|harness| client_hooks::plan(&mut plan, *harness, false, Wanted::Absent))?;
    shipped::plan(&mut plan, None, &[])?;
    agents_md::plan(&mut plan, None, &[])?;
    git_hooks::plan(&mut plan, tree, Wanted::Absent)?;
    if tree.root.join(policy::PATH).exists() {
        plan.notes.push(format!("{} is yours, and stays.", policy::PATH));
    }
    Ok(plan)
}
