//! After an edit, tells the agent which living pages describe the code that it touched, so that it
//! can update them. Each page is named once in a conversation.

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

/// Only this many of a call's files are looked up. A call that writes more is a bulk change, which
/// no page describes.
const MAX_FILES: usize = 5;

pub fn after_edit(
    context: &Context,
    changes: &[(WorkTree, Change)],
    reply: &mut Reply,
) -> Result<()> {
    let sources = changes.iter().filter(|(_, change)| {
        // Only files that the call named count. The agent did not choose the edits of a script or
        // of git.
        change.mark.by.is_some()
            && !change.path.is_outside()
            && code::is_source(&context.policy, change.path.as_str())
    });
    let mut found = Vec::new();
    for (tree, change) in sources.take(MAX_FILES) {
        let text = index::stored(tree);
        let index = Index::read(&text);
        if !index.is_empty()
            && let Some((before, after)) =
                content::text(tree, &change.before).zip(content::text(tree, &change.after))
        {
            // Skip a page that has changed since the conversation began. Somebody is already
            // updating it, and its indexed lines may have moved.
            let began = context.conversation.began_in(tree).unwrap_or_default();
            let is_untouched = |page: &str| {
                files::stamps(&tree.root.join(page)).is_some_and(|page| page.changed <= began)
            };
            let hints = hints::for_edit(&index, change.path.as_str(), &before, &after).into_iter();
            found.extend(hints.filter(|hint| {
                is_untouched(&hint.page) && pages::is_living(&context.policy, &hint.page)
            }));
        }
    }
    if !found.is_empty() {
        context
            .conversation
            .remember(|memory| found.retain(|hint| memory.hints.admit(hint)))?;
    }
    if !found.is_empty() {
        reply.for_model.push(hints::sentence(&found));
    }
    Ok(())
}
