//! Keeps a ticket's reviews and approvals valid when the team's commit hooks reformat its files.
//!
//! We cannot prove that two texts mean the same. So a rewrite is accepted only if it was seen to
//! happen between the start and the end of a commit's hooks. The rewritten text then keeps the
//! fingerprint that it had before. A hook may do more than format, so the lint and tests must still
//! run again.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::fingerprint::document::meaning_with;
use crate::ids::{Digest, Fingerprint};
use crate::paths;
use crate::policy::Policy;
use crate::ticket::record::{Content, Record, RecordBody, Rewrite};
use crate::ticket::{Subject, Ticket};

/// The fingerprints of a ticket's work at one moment.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Fingerprints {
    pub parts: BTreeMap<String, Fingerprint>,
    /// The fingerprints of the blocks of code in each document. The prose needs none, since it is
    /// compared without its layout.
    pub blocks: BTreeMap<String, Vec<Fingerprint>>,
}

impl Ticket {
    /// The fingerprint that a part had before any hook rewrote it.
    pub fn before_formatting(&self, part: &str, fingerprint: Fingerprint) -> Fingerprint {
        let mut rewrites = self.records.iter().rev().flat_map(Record::rewrites);
        let found = rewrites.find(|rewrite| rewrite.part == part && rewrite.after == fingerprint);
        found.map_or(fingerprint, |rewrite| rewrite.before.clone())
    }

    /// The files of code that hooks have rewritten since the latest verification.
    pub fn rewritten_since_verified(&self, policy: &Policy) -> Vec<String> {
        let mut files = BTreeSet::new();
        for record in &self.records {
            match &record.body {
                RecordBody::Verification(run) if run.subject == Subject::Code => files.clear(),
                RecordBody::Formatted { rewrites } => {
                    files.extend(rewrites.iter().map(|rewrite| paths::file_of(&rewrite.part)));
                }
                _ => {}
            }
        }
        files
            .retain(|path| paths::is_code(policy, path) && !paths::is_changelog_text(policy, path));
        files.into_iter().map(str::to_owned).collect()
    }

    pub(super) fn block_fingerprint(&self, document: &str, code: &str) -> Fingerprint {
        self.before_formatting(&self.path(document), Digest::of(code).into())
    }

    pub fn fingerprints(&self, content: &Content) -> Fingerprints {
        let mut blocks = BTreeMap::new();
        for (name, text) in &self.documents {
            let mut own = Vec::new();
            meaning_with(text, |_, code| {
                own.push(self.block_fingerprint(name, code));
                String::new()
            });
            blocks.insert(self.path(name), own);
        }
        Fingerprints {
            parts: content.files.clone(),
            blocks,
        }
    }

    /// The rewrites between two moments that some evidence depends on.
    pub fn rewrites(
        &self,
        policy: &Policy,
        before: &Fingerprints,
        after: &Fingerprints,
    ) -> Vec<Rewrite> {
        let evidence = self.contents_in_force(policy);
        let mut rewrites = Vec::new();
        let mut compare = |part: &str, old: &Fingerprint, new: &Fingerprint| {
            if old != new && !new.is_absent() {
                rewrites.push(Rewrite {
                    part: part.into(),
                    before: old.clone(),
                    after: new.clone(),
                });
            }
        };
        for (part, old) in &before.parts {
            if let Some(new) = after.parts.get(part)
                && evidence
                    .iter()
                    .any(|seen| seen.files.get(part) == Some(old))
            {
                compare(part, old, new);
            }
        }
        for (path, old) in &before.blocks {
            // Blocks are paired by their order, which holds only if none was added or removed.
            if let Some(new) = after.blocks.get(path)
                && new.len() == old.len()
            {
                for (old, new) in old.iter().zip(new) {
                    compare(path, old, new);
                }
            }
        }
        rewrites
    }
}
