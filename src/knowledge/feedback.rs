//! Keeps what reviewers said on a pull request as entries of memory.

use checkrein_core::ids::{Digest, RepoPath};
use checkrein_core::markdown::escape;
use checkrein_core::policy::Policy;
use checkrein_core::work_tree::WorkTree;

use crate::knowledge::memory::{self, Lesson};
use crate::sys::error::Result;
use crate::tracker::github::Feedback;

const MAX_COMMENT_CHARS: usize = 4_000;

/// Gives the paths of the new entries. A comment that was kept before, even in the archive, is
/// passed over.
pub fn keep(
    tree: &WorkTree,
    policy: &Policy,
    pull: u64,
    comments: &[&Feedback],
) -> Result<Vec<RepoPath>> {
    let known = memory::sources(&tree.root);
    let mut added = Vec::new();
    for said in comments.iter().filter(|said| said.may_teach()) {
        let place = if said.url.is_empty() {
            format!("pull request {pull}, {}", Digest::of(&said.text))
        } else {
            said.url.clone()
        };
        let is_this = |source: &String| {
            source.split(' ').next() == Some(&place) || source.starts_with(&format!("{place} ("))
        };
        if known.iter().any(is_this) {
            continue;
        }
        let is_day =
            said.day.len() == 10 && said.day.chars().all(|c| c.is_ascii_digit() || c == '-');
        let lesson = Lesson {
            text: &escape::quoted(
                &said
                    .text
                    .chars()
                    .take(MAX_COMMENT_CHARS)
                    .collect::<String>(),
            ),
            source: &format!("{place} ({})", said.author),
            paths: said.path.as_slice(),
            date: &if is_day {
                said.day.clone()
            } else {
                memory::today()
            },
        };
        added.push(memory::add(tree, policy, &lesson)?.path);
    }
    Ok(added)
}
