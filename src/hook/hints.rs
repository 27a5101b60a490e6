//! After an edit: names the living pages that describe what it touched. Each is named once in a conversation.

use std::path::{Path, PathBuf};

use checkrein_core::docs::index::Index;
use checkrein_core::docs::{code, hints, pages};
use checkrein_core::event::Reply;
use checkrein_core::work_tree::WorkTree;

use crate::hook::Context;
use crate::pages::index;
use crate::pages::project_files::text_on_disk;
use crate::sys::error::Result;
use crate::sys::files;

/// A call that writes more files than this is a sweep, which no page describes.
pub const MAX_FILES: usize = 5;

fn earlier_text(context: &Context, file: &Path) -> PathBuf {
    context.conversation.earlier_text_file(file)
}

/// Keeps what the source files among these hold, so that the edit can be seen afterwards.
pub fn before_edit(context: &Context, written: &[PathBuf]) -> Result<()> {
    for file in written.iter().take(MAX_FILES) {
        if let Some(tree) = context.tree_of(file)
            && let Some(path) = tree.relative(file)
            && code::is_source(&context.policy, &path)
        {
            let text = text_on_disk(&tree, &path).unwrap_or_default();
            files::write_unsynced(&earlier_text(context, file), text.as_bytes())?;
        }
    }
    Ok(())
}

pub fn after_edit(context: &Context, tree: &WorkTree, path: &str, reply: &mut Reply) -> Result<()> {
    let kept = earlier_text(context, &tree.root.join(path));
    let Some(before) = files::read_lossy(&kept) else {
        return Ok(());
    };
    files::remove(&kept)?;
    let text = index::stored(tree);
    let index = Index::read(&text);
    if index.is_empty() {
        return Ok(());
    }
    let mut found = hints::for_edit(
        &index,
        path,
        &before,
        &text_on_disk(tree, path).unwrap_or_default(),
    );
    if found.is_empty() {
        return Ok(());
    }
    // A page that has changed since the conversation began is being seen to, and its lines may have moved.
    let began = context.conversation.began_in(tree).unwrap_or_default();
    found.retain(|hint| {
        let is_untouched =
            files::stamps(&tree.root.join(&hint.page)).is_some_and(|page| page.changed <= began);
        is_untouched && pages::is_living(&context.policy, &hint.page)
    });
    context.conversation.remember(|memory| {
        found.retain(|hint| memory.hints.admit(hint));
    })?;
    if !found.is_empty() {
        reply.for_model.push(hints::sentence(&found));
    }
    Ok(())
}
