//! Restores a file byte for byte as it was before `init`, where taking our part out would leave
//! only an equivalent of it.

use checkrein_core::policy;
use checkrein_core::text::without_bom;
use serde_json::Value;

use crate::git::Git;
use crate::install::is_in_work_tree;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;

/// Changes the planned edits to give back the original files. Those come from the history, so this
/// works in any clone.
pub fn restore(plan: &mut FileEdits) -> Result<()> {
    let git = Git::at(&plan.root);
    if git.commit_id("HEAD").is_none() {
        return Ok(());
    }
    let added = git.commits(&["-1", "--diff-filter=A", "HEAD", "--", policy::PATH])?;
    let before = added
        .first()
        .map_or("HEAD".into(), |commit| format!("{}^", commit.id));
    let paths: Vec<_> = plan.edits.iter().map(|edit| edit.path.clone()).collect();
    for path in paths.iter().filter(|path| is_in_work_tree(path)) {
        let Some(original) = git.text_at(&before, path)? else {
            continue;
        };
        let left = plan.read(path)?.unwrap_or_default();
        if is_alike(&original, &left) {
            plan.set(path, Some(original))?;
        }
    }
    Ok(())
}

/// Whether the original differs from what is left only by empty lists, tables or files. Removing
/// our part takes those too, since they look like ones that we added.
fn is_alike(original: &str, left: &str) -> bool {
    let json = |text: &str| serde_json::from_str::<Value>(without_bom(text)).ok();
    match (json(original), json(left)) {
        (Some(original), Some(left)) => {
            original != left && without_empty_parts(original) == without_empty_parts(left)
        }
        (Some(original), None) => left.is_empty() && without_empty_parts(original).is_none(),
        (None, _) => left.is_empty() && without_bom(original).trim().is_empty(),
    }
}

/// The value without its empty lists and tables, or the version that a file of hooks must give.
fn without_empty_parts(value: Value) -> Option<Value> {
    match value {
        Value::Object(fields) => {
            let fields = fields.into_iter().filter(|(key, _)| key != "version");
            let fields: serde_json::Map<_, _> = fields
                .filter_map(|(key, value)| Some((key, without_empty_parts(value)?)))
                .collect();
            (!fields.is_empty()).then_some(Value::Object(fields))
        }
        Value::Array(items) if items.is_empty() => None,
        other => Some(other),
    }
}
