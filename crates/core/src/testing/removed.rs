//! The code that a change removes. This tells a test that was rightly deleted with its code from
//! one that was deleted to get a pass.

use std::collections::BTreeSet;

use crate::change::Edit;
use crate::docs::code;
use crate::docs::words::words;
use crate::paths;
use crate::policy::Policy;
use crate::testing::language;
use crate::testing::related::subject;

pub struct RemovedCode {
    /// What the tests of each deleted file would be named after.
    subjects: BTreeSet<String>,
    /// The names that a changed source file held, and no longer does.
    names: BTreeSet<String>,
}

impl RemovedCode {
    pub fn of(policy: &Policy, edits: &[Edit]) -> Self {
        let mut sources: Vec<_> = edits.iter().collect();
        sources
            .retain(|edit| language(&edit.path).is_some() && !paths::is_test(policy, &edit.path));
        let mut names = BTreeSet::new();
        for edit in &sources {
            // Rust's tests stand at the end of the file that they test.
            let [before, after] = [edit.text_before(), edit.text_after()].map(|text| {
                code::without_comments(
                    &edit.path,
                    text.split("#[cfg(test)]").next().unwrap_or_default(),
                )
            });
            let left: BTreeSet<_> = words(&after).map(|word| word.text).collect();
            for line in before.lines() {
                // A common word that the file only used does not show what a test is about. A name
                // counts if it is distinctive, or was defined here.
                let gone = words(line).map(|word| word.text).filter(|word| {
                    !left.contains(word)
                        && (code::is_distinctive(word) || code::defines(line, word))
                });
                names.extend(gone.map(str::to_owned));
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
        let mut used = lines.iter().flat_map(|line| words(line));
        self.subjects.contains(&subject(path)) || used.any(|word| self.names.contains(word.text))
    }
}
