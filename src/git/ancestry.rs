//! Tells which commits of a range descend from which. git is asked once, so that a question about
//! each of many tickets starts no further process.

use std::collections::BTreeMap;

use checkrein_core::ids::CommitId;

use crate::git::Git;
use crate::sys::error::Result;

/// The commits that `to` has and `from` lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitRange {
    pub from: CommitId,
    pub to: CommitId,
}

struct Node {
    id: CommitId,
    parents: Vec<CommitId>,
    /// The positions in `nodes` of those parents that are in the range.
    places_of_parents: Vec<usize>,
}

pub struct Ancestry {
    fork: CommitId,
    /// Each commit stands before its parents, so HEAD is the first.
    nodes: Vec<Node>,
    places: BTreeMap<CommitId, usize>,
}

impl Git {
    /// The commits of HEAD that `fork` lacks.
    pub fn ancestry_since(&self, fork: &CommitId) -> Result<Ancestry> {
        let range = format!("{fork}..HEAD");
        let list = self.text(&["rev-list", "--topo-order", "--parents", &range, "--"])?;
        Ok(Ancestry::read(fork, &list))
    }
}

impl Ancestry {
    /// Each line holds a commit and then its parents.
    fn read(fork: &CommitId, list: &str) -> Self {
        let ids = list.lines().filter_map(|line| line.split(' ').next());
        let places: BTreeMap<_, _> = ids.map(CommitId::new).zip(0..).collect();
        let node = |line: &str| {
            let mut ids = line.split(' ').map(CommitId::new);
            let id = ids.next().unwrap_or_default();
            let parents: Vec<_> = ids.collect();
            let inside = parents.iter().filter_map(|id| places.get(id).copied());
            Node {
                id,
                places_of_parents: inside.collect(),
                parents,
            }
        };
        Self {
            fork: fork.clone(),
            nodes: list.lines().map(node).collect(),
            places,
        }
    }

    pub fn holds(&self, commit: &CommitId) -> bool {
        self.places.contains_key(commit)
    }

    fn node(&self, commit: &CommitId) -> Option<&Node> {
        self.nodes.get(*self.places.get(commit)?)
    }

    /// For each position in `nodes`, whether its commit is this one or descends from it.
    fn descendants_of(&self, commit: &CommitId) -> Vec<bool> {
        let own = self.places.get(commit).copied();
        let mut descends = vec![false; self.nodes.len()];
        for (place, node) in self.nodes.iter().enumerate().rev() {
            let mut parents = node.places_of_parents.iter();
            let does = own == Some(place) || parents.any(|at| descends.get(*at) == Some(&true));
            if let Some(slot) = descends.get_mut(place) {
                *slot = does;
            }
        }
        descends
    }

    /// The oldest commit along the first parents from `start` that is one of the `descendants`.
    fn oldest_on_line(&self, start: usize, descendants: &[bool]) -> Option<&Node> {
        let first_parent = |place: &usize| {
            let node = self.nodes.get(*place)?;
            let parent = *node.places_of_parents.first()?;
            (node.parents.first() == Some(&self.nodes.get(parent)?.id)).then_some(parent)
        };
        let line = std::iter::successors(Some(start), first_parent);
        let oldest = line.take_while(|place| descendants.get(*place) == Some(&true));
        self.nodes.get(oldest.last()?)
    }

    /// Where the work from `first` to `last` began and ended. If a merge brought it in, that is the
    /// merge's two parents.
    pub fn span_of(&self, first: &CommitId, last: &CommitId) -> CommitRange {
        let before_first = self.node(first).and_then(|node| node.parents.first());
        let mut span = CommitRange {
            from: before_first.unwrap_or(&self.fork).clone(),
            to: last.clone(),
        };
        let descendants = self.descendants_of(last);
        let mut head = Some(0);
        // One merge may bring in a branch into which the work was merged before.
        while let Some(node) = head.and_then(|head| self.oldest_on_line(head, &descendants))
            && let [ours, theirs] = node.parents.as_slice()
            && node.id != *last
        {
            span = CommitRange {
                from: ours.clone(),
                to: theirs.clone(),
            };
            head = self.places.get(theirs).copied();
        }
        span
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_spans_its_own_commits_or_the_merge_that_brought_it() {
        let list = "top outer\nouter plain inner\ninner side b\nside fork\nb a\na fork\nplain fork";
        let ancestry = Ancestry::read(&CommitId::new("fork"), list);
        for (first, last, from, to) in [
            ("a", "b", "side", "b"),
            ("side", "side", "plain", "inner"),
            ("plain", "plain", "fork", "plain"),
            ("top", "top", "outer", "top"),
        ] {
            let span = ancestry.span_of(&CommitId::new(first), &CommitId::new(last));
            assert_eq!((span.from.as_str(), span.to.as_str()), (from, to));
        }
    }
}
