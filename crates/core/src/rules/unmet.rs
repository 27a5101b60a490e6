//! What every rule gives when a change does not meet it, and how that is worded. It also holds the
//! check of a team's own rules, by which some files must change together.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_shell::text::printable;

use crate::diagnostic::Place;
use crate::ids::RepoPath;
use crate::policy::pattern::{Captures, fill};
use crate::policy::{Level, Patterns, Rule};
use crate::rules::stale::Stale;
use crate::rules::weakening::Weakening;
use crate::text::some_of;

/// A rule that some files set off, and that the change does not meet.
#[derive(Debug, Clone)]
pub struct Unmet<'p> {
    pub rule: &'p Rule,
    /// A waiver covers these files.
    pub triggers: Vec<RepoPath>,
    pub breach: Breach,
}

#[derive(Debug, Clone)]
pub enum Breach {
    /// No required file changed.
    Missing {
        /// The rule's `require`, with its captures filled in. Any one will do.
        required: Vec<String>,
        /// Where in a changelog the new entry goes.
        place: Option<String>,
    },
    /// The changesets leave out this package.
    UnnamedPackage(String),
    NoSuchPackage {
        package: String,
        nearest: Option<String>,
    },
    Stale(Stale),
    Untested {
        /// Such as "the tests were not run".
        standing: &'static str,
        advice: &'static str,
        commands: Vec<String>,
    },
    Weakened(Weakening),
    Found(Finding),
}

/// Something that should not be committed as it is.
#[derive(Debug, Clone)]
pub struct Finding {
    pub sentence: String,
    pub remedy: String,
    /// When a waiver would be right, such as "it is no real secret".
    pub case_for_waiver: &'static str,
    pub place: Option<Place>,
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

impl<'p> Unmet<'p> {
    pub fn found(rule: &'p Rule, triggers: Vec<RepoPath>, finding: Finding) -> Self {
        Self {
            rule,
            triggers,
            breach: Breach::Found(finding),
        }
    }

    pub fn required(&self) -> &[String] {
        match &self.breach {
            Breach::Missing { required, .. } => required,
            _ => &[],
        }
    }

    /// What must be done about it.
    pub fn remedy(&self) -> String {
        match &self.breach {
            Breach::Missing { required, .. } if required == &[".changeset/*.md"] => {
                "add a changeset (.changeset/*.md)".into()
            }
            Breach::Missing { required, place } => {
                let required: Vec<_> = required.iter().map(|path| printable(path)).collect();
                let place = place.as_ref().map(|place| format!(" ({place})"));
                format!(
                    "update {}{}",
                    required.join(" or "),
                    place.unwrap_or_default()
                )
            }
            Breach::UnnamedPackage(package) => {
                format!("name `{}` in a changeset", printable(package))
            }
            Breach::NoSuchPackage { .. } => "name only packages that exist".into(),
            Breach::Stale(stale) => format!("update {}", stale.lines()),
            Breach::Untested { .. } => format!("run the tests for {}", some_of(&self.triggers, 3)),
            Breach::Weakened(_) => "keep those checks as they were".into(),
            Breach::Found(finding) => finding.remedy.clone(),
        }
    }

    pub fn sentence(&self) -> String {
        let files = some_of(&self.triggers, 3);
        match &self.breach {
            Breach::Missing { .. } | Breach::UnnamedPackage(_) => {
                format!("{files} changed, so {}", self.remedy())
            }
            Breach::NoSuchPackage { package, nearest } => {
                let guess = nearest
                    .as_ref()
                    .map(|name| format!(", though `{}` is", printable(name)));
                format!(
                    "{files} names `{}`, which is no package here{}",
                    printable(package),
                    guess.unwrap_or_default()
                )
            }
            Breach::Stale(stale) => stale.sentence(),
            Breach::Found(finding) => finding.sentence.clone(),
            Breach::Untested { standing, .. } => format!("{files} changed, and {standing}"),
            Breach::Weakened(weakening) => format!("the change to {files} {}", weakening.verb()),
        }
    }

    /// The key under which a conversation remembers this finding, if it should be told only once.
    /// The others are repeated after each further edit.
    pub fn said_once_as(&self) -> Option<String> {
        match &self.breach {
            Breach::Stale(stale) => Some(format!("{} {}", self.rule.name, stale.name)),
            Breach::Untested { .. } => None,
            Breach::Missing { required, .. } if self.rule.level == Level::Remind => {
                Some(format!("{} {}", self.rule.name, required.join(" ")))
            }
            _ if self.rule.level == Level::Remind => {
                Some(format!("{} {}", self.rule.name, self.remedy()))
            }
            _ => None,
        }
    }

    /// When a waiver would be right.
    pub fn case_for_waiver(&self) -> &'static str {
        match &self.breach {
            Breach::Found(finding) => finding.case_for_waiver,
            Breach::Weakened(_) | Breach::NoSuchPackage { .. } => "that is meant",
            Breach::Stale(_) => "those lines are right as they are",
            Breach::Untested { .. } => "they cannot pass yet",
            _ => "nothing there needs to change",
        }
    }
}

/// Checks a rule by which some files must change together. The files that set it off are grouped by
/// the values of their captures, and each group must meet it by itself.
pub fn unmet<'p>(rule: &'p Rule, files: &RuleInputs) -> Vec<Unmet<'p>> {
    let used: BTreeSet<_> = rule
        .require
        .included_globs()
        .chain(rule.with.included_globs())
        .flat_map(|glob| glob.capture_names())
        .collect();
    let mut groups: BTreeMap<Captures, Vec<RepoPath>> = BTreeMap::new();
    for path in &files.triggers {
        if let Some(mut captures) = rule.when.capture(path, &Captures::new()) {
            captures.retain(|name, _| used.contains(name.as_str()));
            groups
                .entry(captures)
                .or_default()
                .push(RepoPath::new(*path));
        }
    }
    if groups.is_empty() {
        return Vec::new();
    }
    let with = candidates(&rule.with, &files.changed);
    let require = candidates(&rule.require, &files.substantial);
    let mut found = Vec::new();
    for (captures, triggers) in groups {
        let applies = rule.with.is_empty() || any_match(&rule.with, &with, &captures);
        if !applies || any_match(&rule.require, &require, &captures) {
            continue;
        }
        let required = rule.require.included().map(|entry| {
            let path = entry.text.trim_start_matches("./").trim_start_matches('/');
            fill(path, &captures)
        });
        let breach = Breach::Missing {
            required: required.collect(),
            place: None,
        };
        found.push(Unmet {
            rule,
            triggers,
            breach,
        });
    }
    found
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
