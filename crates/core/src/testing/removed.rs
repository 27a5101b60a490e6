//! The code that a change removes. Its tests may go with it.

use std::collections::BTreeSet;

use crate::change::Edit;
use crate::docs::code::{self, Kind};
use crate::paths;
use crate::policy::Policy;
use crate::testing::language;
use crate::testing::related::{subject, words};

pub struct RemovedCode {
    /// What the tests of each deleted file would be named after.
    subjects: BTreeSet<String>,
    /// The names that the changed source files defined, and no longer hold.
    names: BTreeSet<String>,
}

impl RemovedCode {
    pub fn of(policy: &Policy, edits: &[Edit]) -> Self {
        let mut sources: Vec<_> = edits.iter().collect();
        sources
            .retain(|edit| language(&edit.path).is_some() && !paths::is_test(policy, &edit.path));
        let left: BTreeSet<_> = sources
            .iter()
            .flat_map(|edit| words(edit.text_after()))
            .collect();
        let mut names = BTreeSet::new();
        for edit in &sources {
            // Rust's tests stand at the end of the file that they test.
            let product = edit
                .text_before()
                .split("#[cfg(test)]")
                .next()
                .unwrap_or_default();
            for found in product.lines().flat_map(code::definitions) {
                if found.kind != Kind::Argument
                    && words(found.name).any(|word| !left.contains(word))
                {
                    names.insert(found.name.to_owned());
                }
            }
        }
        let deleted = sources.iter().filter(|edit| edit.after.is_none());
        Self {
            subjects: deleted.map(|edit| subject(&edit.path)).collect(),
            names,
        }
    }

    /// Whether these lines of a test file are about any of it.
    pub fn is_tested_by(&self, path: &str, lines: &[&str]) -> bool {
        let mut used = lines
            .iter()
            .flat_map(|line| crate::docs::words::words(line));
        self.subjects.contains(&subject(path)) || used.any(|word| self.names.contains(word.text))
    }
}
