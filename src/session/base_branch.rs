//! The branch that work is to be merged into: a ticket's own base, or else the project's.

use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::Origin;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::session::current_ticket;
use crate::sys::files;

/// The full ref of the branch of this name, on the remote if it is there.
pub fn named(git: &Git, policy: &Policy, name: &str) -> Option<String> {
    // The policy may say on which remote its base is.
    let default = git.default_branch(policy.base.as_deref());
    if default
        .as_ref()
        .is_some_and(|full| git.short_name(full) == name)
    {
        return default;
    }
    git.default_branch(Some(name))
        .or_else(|| git.default_branch(Some(&format!("upstream/{name}"))))
}

/// The full ref of a ticket's base as it is now.
pub fn of_ticket(git: &Git, policy: &Policy, origin: &Origin) -> Option<String> {
    if let Some(stack) = &origin.stack {
        let places = Origin::places(policy, &stack.ticket);
        let places: Vec<_> = places.iter().map(RepoPath::as_str).collect();
        // This ticket is stacked on another. That one's records go wherever it is merged, even by a
        // squash, so they show which branch is the base now.
        let holds_lower_ticket = |full: &String| {
            git.blobs_at(full, &places)
                .is_ok_and(|blobs| blobs.iter().any(Option::is_some))
        };
        let lowest_first = stack.bases.iter().rev();
        let mut bases = lowest_first.filter_map(|name| named(git, policy, name));
        if let Some(followed) = bases.find(holds_lower_ticket) {
            return Some(followed);
        }
    }
    // If the ticket's own base has been deleted, use the project's.
    let own = origin.base.as_ref();
    own.and_then(|name| named(git, policy, name))
        .or_else(|| git.default_branch(policy.base.as_deref()))
}

/// The full ref of the base of whatever this work tree has checked out.
pub fn of_work_tree(tree: &WorkTree, policy: &Policy) -> Option<String> {
    let git = Git::at(&tree.root);
    let read = |place: RepoPath| {
        let text = files::read_text(&tree.root.join(&place)).ok()??;
        Origin::read(&place, &text).ok()
    };
    let origin = current_ticket::id_in(tree, policy)
        .and_then(|id| Origin::places(policy, &id).into_iter().find_map(read));
    match origin {
        Some(origin) => of_ticket(&git, policy, &origin),
        None => git.default_branch(policy.base.as_deref()),
    }
}
