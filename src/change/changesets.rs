//! For a rule that asks for a changeset: whether the changesets name the right packages.

use std::collections::BTreeMap;

use checkrein_core::change::Outcome;
use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Rule;
use checkrein_core::rules::changesets::{self, Config};
use checkrein_core::rules::unmet::{RuleInputs, Unmet};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::base_name;
use serde_json::Value;

use crate::pages::project_files::ProjectFiles;
use crate::sys::error::Result;

pub fn unmet<'p>(
    tree: &WorkTree,
    rule: &'p Rule,
    files: &RuleInputs,
    outcome: Outcome,
) -> Result<Vec<Unmet<'p>>> {
    let mut wanted: Vec<_> = files.substantial.iter().copied().collect();
    wanted.retain(|path| changesets::is_changeset(path) && rule.require.may_cover(path));
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let project = ProjectFiles::of(tree, outcome)?;
    let paths = project.paths.iter().map(RepoPath::as_str);
    wanted.extend(
        paths.filter(|path| base_name(path) == "package.json" || *path == changesets::CONFIG),
    );
    let texts = project.texts(&wanted)?;
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
    let mut packages = BTreeMap::new();
    let mut written = Vec::new();
    for (path, text) in &texts {
        if changesets::is_changeset(path) {
            written.push((*path, text.as_str()));
        } else if let Some(folder) = path.strip_suffix("package.json")
            && !checkrein_core::docs::pages::is_foreign(path)
        {
            packages.insert(folder.trim_end_matches('/').to_owned(), json(text));
        }
    }
    let settings = json(texts.get(changesets::CONFIG).map_or("", String::as_str));
    let config = Config::new(&settings, packages.get("").unwrap_or(&Value::Null));
    Ok(changesets::unmet(
        rule,
        &config,
        &packages,
        &written,
        &files.triggers,
    ))
}
