//! `init`, `sync` and `uninstall`. Each works out the whole set of edits first, so that a file which
//! cannot be parsed stops it before anything is written.

mod agents_md;
pub mod block;
mod claude_settings;
mod first_policy;
mod git_hooks;
mod plan;
mod shipped;
mod survey;

pub use plan::Plan;
pub use shipped::{command_text, rules_not_in, ships_agent};

use crate::{
    check::no_policy,
    error::Result,
    git::Git,
    harness::claude::settings,
    policy::{self, Policy},
    project::WorkTree,
};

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

pub fn init(tree: &WorkTree) -> Result<Plan> {
    let mut plan = Plan::new(&tree.root);
    if plan.read(policy::PATH)?.is_none() {
        plan.set(policy::PATH, Some(first_policy::write(&survey::Survey::of(tree)?)))?;
    }
    for (path, text) in CONSTITUTION {
        if plan.read(path)?.is_none() {
            plan.set(path, Some(text.into()))?;
        }
    }
    derive(&mut plan)?;
    git_hooks::plan(&mut plan, tree, Wanted::Present)?;
    let git = Git::at(&tree.root);
    for path in [policy::PATH, settings::PROJECT].into_iter().filter(|path| git.ignores(path)) {
        plan.notes.push(format!(
            "git ignores {path}, so teammates and CI will not get it. Take it out of .gitignore."
        ));
    }
    Ok(plan)
}

/// Git's hooks are left to `init`: they differ from clone to clone, and CI's has none.
pub fn sync(tree: &WorkTree) -> Result<Plan> {
    let mut plan = Plan::new(&tree.root);
    derive(&mut plan)?;
    Ok(plan)
}

fn derive(plan: &mut Plan) -> Result<()> {
    let policy = Policy::parse(&plan.read(policy::PATH)?.ok_or_else(no_policy)?)?;
    let as_json = |text: &str| serde_json::from_str::<serde_json::Value>(crate::text::without_bom(text)).ok();
    // A formatter may have laid the schema out in its own way.
    if plan.read(SCHEMA)?.is_none_or(|text| as_json(&text) != as_json(&policy::schema())) {
        plan.set(SCHEMA, Some(policy::schema()))?;
    }
    claude_settings::plan(plan, Wanted::Present)?;
    shipped::plan(plan, Some(&policy))?;
    agents_md::plan(plan, Some(&policy))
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
    claude_settings::plan(&mut plan, Wanted::Absent)?;
    shipped::plan(&mut plan, None)?;
    agents_md::plan(&mut plan, None)?;
    git_hooks::plan(&mut plan, tree, Wanted::Absent)?;
    if tree.root.join(policy::PATH).exists() {
        plan.notes.push(format!("{} is yours, and stays.", policy::PATH));
    }
    Ok(plan)
}
