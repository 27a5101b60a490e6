//! After an edit, tells the agent which living pages describe the code that it touched, so that it
//! can update them. Each page is named once in a conversation.

use checkrein_core::docs::hints::Hint;
use checkrein_core::docs::index::Index;
use checkrein_core::docs::{code, hints, pages};
use checkrein_core::event::Reply;
use checkrein_core::snapshot::changes::Change;
use checkrein_core::work_tree::WorkTree;

use crate::pages::index;
use crate::snapshot::content;
use crate::supervision::context::Context;
use crate::sys::error::Result;
use crate::sys::files;

/// Only the first files of a call are looked up, so that a bulk change does not slow the hook.
const MAX_FILES: usize = 5;

pub fn after_edit(
    context: &Context,
    changes: &[(WorkTree, Change)],
    reply: &mut Reply,
) -> Result<()> {
    let sources = changes
        .iter()
        .filter(|(_, change)| is_chosen_edit_of_source(context, change));
    let mut found = Vec::new();
    for (tree, change) in sources.take(MAX_FILES) {
        found.extend(hints_for(context, tree, change));
    }
    // Most edits have no hint, and then the conversation's state need not be locked and read.
    if found.is_empty() {
        return Ok(());
    }
    // `admit` drops the pages that were named before, and the weaker hints of a busy turn.
    let admitted = context.conversation.remember(|memory| {
        found.retain(|hint| memory.hints.admit(hint));
        found
    })?;
    if !admitted.is_empty() {
        reply.for_model.push(hints::sentence(&admitted));
    }
    Ok(())
}

/// Only a file that a call named counts, since the agent did not choose the edits of a script or of
/// git.
fn is_chosen_edit_of_source(context: &Context, change: &Change) -> bool {
    // A mark has an author only if a call named the file.
    let is_named = change.mark.by.is_some();
    is_named && !change.path.is_outside() && code::is_source(&context.policy, &change.path)
}

fn hints_for(context: &Context, tree: &WorkTree, change: &Change) -> Vec<Hint> {
    let text = index::stored(tree);
    let index = Index::read(&text);
    if index.is_empty() {
        return Vec::new();
    }
    let before = content::text(tree, &change.before);
    let after = content::text(tree, &change.after);
    let (Some(before), Some(after)) = (before, after) else {
        return Vec::new();
    };
    // A page that has changed since the conversation began is skipped: somebody is already updating
    // it, and its indexed lines may have moved. With no start time, no page is known to be
    // unchanged.
    let Some(began) = context.conversation.began_in(tree) else {
        return Vec::new();
    };
    let mut found = hints::for_edit(&index, &change.path, &before, &after);
    found.retain(|hint| {
        files::stamps(&tree.root.join(&hint.page)).is_some_and(|page| page.changed <= began)
            && pages::is_living(&context.policy, &hint.page)
    });
    found
}
