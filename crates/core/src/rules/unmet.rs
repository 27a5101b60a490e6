//! Which rules a change breaks.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_shell::text::printable;

use crate::policy::pattern::{Captures, fill};
use crate::policy::{Patterns, Rule};
use crate::rules::weakening::Weakening;
use crate::text::some_of;

/// A rule that some files set off and none met.
#[derive(Debug, Clone)]
pub struct Unmet<'p> {
    pub rule: &'p Rule,
    pub triggers: Vec<String>,
    /// The rule's `require`, with its captures filled in. Any one will do.
    pub required: Vec<String>,
    /// What the files do, for the built-in rule about tests.
    pub weakening: Option<Weakening>,
}

#[derive(Default)]
pub struct RuleInputs<'a> {
    /// The files that can set a rule off.
    pub triggers: Vec<&'a str>,
    /// The files that count for `with`.
    pub changed: BTreeSet<&'a str>,
    /// The files that can meet a `require`: not deleted, and changed in more than white space.
    pub substantial: BTreeSet<&'a str>,
}

impl Unmet<'_> {
    /// What must be done about it.
    pub fn remedy(&self) -> String {
        let required: Vec<_> = self.required.iter().map(|path| printable(path)).collect();
        if self.weakening.is_some() {
            "keep those tests running".into()
        } else {
            format!("update {}", required.join(" or "))
        }
    }

    pub fn sentence(&self) -> String {
        let files = some_of(&self.triggers, 3);
        match self.weakening {
            Some(weakening) => format!("the change to {files} {}", weakening.verb()),
            None => format!("{files} changed, so {}", self.remedy()),
        }
    }
}

pub fn unmet<'p>(rule: &'p Rule, files: &RuleInputs) -> Vec<Unmet<'p>> {
    let used: BTreeSet<_> = rule
        .require
        .included_globs()
        .chain(rule.with.included_globs())
        .flat_map(|glob| glob.capture_names())
        .collect();
    let mut groups: BTreeMap<Captures, Vec<String>> = BTreeMap::new();
    for path in &files.triggers {
        if let Some(mut captures) = rule.when.capture(path, &Captures::new()) {
            captures.retain(|name, _| used.contains(name.as_str()));
            groups.entry(captures).or_default().push((*path).to_owned());
        }
    }
    if groups.is_empty() {
        return Vec::new();
    }
    let with = candidates(&rule.with, &files.changed);
    let require = candidates(&rule.require, &files.substantial);
    groups
        .into_iter()
        .filter(|(captures, _)| {
            (rule.with.is_empty() || any_match(&rule.with, &with, captures))
                && !any_match(&rule.require, &require, captures)
        })
        .map(|(captures, triggers)| {
            let required = rule.require.included().map(|entry| {
                fill(
                    entry.text.trim_start_matches("./").trim_start_matches('/'),
                    &captures,
                )
            });
            Unmet {
                rule,
                triggers,
                required: required.collect(),
                weakening: None,
            }
        })
        .collect()
}

fn candidates<'a>(patterns: &Patterns, paths: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    paths
        .iter()
        .copied()
        .filter(|path| patterns.may_cover(path))
        .collect()
}

/// Only the paths with the right beginning are tried, so that many groups do not each scan every
/// file.
fn any_match(patterns: &Patterns, paths: &BTreeSet<&str>, captures: &Captures) -> bool {
    patterns.included_globs().any(|glob| {
        let start = glob.start_under(captures);
        paths
            .range(start.as_str()..)
            .take_while(|path| path.starts_with(&start))
            .any(|path| patterns.capture(path, captures).is_some())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Policy;

    fn sentences(rule: &str, changed: &[&str]) -> Vec<String> {
        let policy = Policy::for_test(&format!("version = 1\n[rules.r]\n{rule}")).unwrap();
        let all: BTreeSet<_> = changed.iter().copied().collect();
        unmet(
            &policy.rules[0],
            &RuleInputs {
                triggers: changed.to_vec(),
                changed: all.clone(),
                substantial: all,
            },
        )
        .iter()
        .map(Unmet::sentence)
        .collect()
    }

    #[test]
    fn each_domain_needs_its_own_document() {
        let rule =
            "when = ['src/<d>/**', '!*.test.ts']\nrequire = ['docs/<d>/A.md', 'docs/<d>/B.md']";
        let changed = [
            "src/a/x.ts",
            "src/b/x.ts",
            "src/c/x.test.ts",
            "src/index.ts",
            "docs/a/B.md",
        ];
        assert_eq!(
            sentences(rule, &changed),
            ["src/b/x.ts changed, so update docs/b/A.md or docs/b/B.md"]
        );
    }

    #[test]
    fn a_capture_that_require_does_not_use_splits_nothing() {
        assert_eq!(
            sentences(
                "when = 'src/<d>/**'\nrequire = '/C.md'",
                &["src/a/x", "src/b/x"]
            ),
            ["src/a/x, src/b/x changed, so update C.md"]
        );
    }

    #[test]
    fn with_makes_a_rule_conditional() {
        let rule = "when = 'src/**'\nwith = 'specs/**'\nrequire = '.changeset/*.md'";
        assert!(sentences(rule, &["src/a"]).is_empty());
        assert_eq!(sentences(rule, &["src/a", "specs/x"]).len(), 1);
        assert!(sentences(rule, &["src/a", "specs/x", ".changeset/b.md"]).is_empty());
    }
}
