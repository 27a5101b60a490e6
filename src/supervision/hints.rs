//! After an edit: names the living pages that describe what it touched. Each is named once in a conversation.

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

/// A call that writes more files than this is a sweep, which no page describes.
const MAX_FILES: usize = 5;

pub fn after_edit(
    context: &Context,
    changes: &[(WorkTree, Change)],
    reply: &mut Reply,
) -> Result<()> {
    let sources = changes.iter().filter(|(_, change)| {
        // What a script or git did to a file is no edit that the agent has in mind.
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
            // A page that has changed since the conversation began is being seen to, and its lines may have moved.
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
