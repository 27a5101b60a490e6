//! Proposes rules: from the team's own configuration, from its history, and from its layout.
//!
//! A proposal is only a guess until it has been replayed over past changes. [`Figures::level_for`]
//! then decides whether to keep it.

mod changelog;
mod history;
mod layout;

use std::collections::HashMap;

use crate::commit::Commit;
use crate::ids::RepoPath;
use crate::markdown::plain_words;
use crate::paths;
use crate::policy::Level;
use crate::survey::Project;
pub use crate::survey::habits::layout::docs_folder;

/// With fewer past changes than this, the history is too short to learn from.
pub const MIN_CHANGES: usize = 20;

/// Patterns that keep tests beside the code from setting a rule off. Each comes with a piece of a
/// path that shows that the project has such tests.
const TEST_PATTERNS: [(&str, &str); 7] = [
    ("!*.test.*", ".test."),
    ("!*.spec.*", ".spec."),
    ("!__tests__/", "/__tests__/"),
    ("!*_test.go", "_test.go"),
    ("!test_*.py", "/test_"),
    ("!tests/", "/tests/"),
    ("!test/", "/test/"),
];

/// The files of one past change.
pub type PastChange<'a> = Vec<&'a str>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proposal {
    pub name: String,
    pub when: Vec<String>,
    pub require: Vec<String>,
    pub per_branch: bool,
    /// The team's own configuration asks for it.
    pub is_configured: bool,
}

/// How far to look.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Breadth {
    /// The changelog, and a few documents.
    First,
    /// Any files that change together.
    Wide,
}

/// What a replay of one rule showed.
#[derive(Debug, Clone, Copy)]
pub struct Figures {
    /// How many past changes were replayed.
    pub changes: usize,
    /// How many of them touched a file of `when`.
    pub set_off: usize,
    /// How many of those broke the rule.
    pub fired: usize,
}

impl Figures {
    /// The level at which a proposed rule should start, or `None` if it is not worth having.
    ///
    /// It warns only if the team has met it before, and it would have fired on under a fifth of all
    /// changes. The team must also have met it at least half the time, unless their own
    /// configuration asks for it. Few changes deserve a line in a changelog, so there a weaker
    /// habit is still worth a reminder.
    pub fn level_for(self, proposal: &Proposal) -> Option<Level> {
        let met = self.set_off.saturating_sub(self.fired);
        let is_loose_habit =
            (met >= 2 && met * 10 >= self.set_off) || (met > 0 && proposal.is_configured);
        if met > 0 && self.fired * 5 < self.changes && (proposal.is_configured || met >= self.fired)
        {
            Some(Level::Warn)
        } else if proposal.name == changelog::RULE && is_loose_habit {
            Some(Level::Remind)
        } else {
            None
        }
    }
}

/// Whether a commit's subject is like "Release 1.2.0". A release changes the changelog and the
/// version in the code together, which shows no habit of those who write features.
fn is_release(subject: &str) -> bool {
    let has_version = subject
        .as_bytes()
        .array_windows()
        .any(|[major, dot, minor]| {
            major.is_ascii_digit() && *dot == b'.' && minor.is_ascii_digit()
        });
    let words = plain_words(subject);
    let is_only_version = !subject.contains(' ');
    has_version
        && (is_only_version
            || words
                .split(' ')
                .any(|word| ["release", "version", "prepare"].contains(&word)))
}

/// Readies commits, newest first, for learning from: releases are left out, and each file gets the
/// name that it has now.
pub fn as_of_today(mut commits: Vec<Commit>) -> Vec<Commit> {
    let mut todays_names: HashMap<RepoPath, RepoPath> = HashMap::new();
    for commit in &mut commits {
        let mut renamed = Vec::new();
        for (old, new) in renames(commit) {
            let today = todays_names.get(new).map_or(new, RepoPath::as_str);
            renamed.push((RepoPath::new(old), RepoPath::new(today)));
        }
        for file in &mut commit.differences {
            if let Some(name) = todays_names.get(&file.path) {
                file.path.clone_from(name);
            }
        }
        todays_names.extend(renamed);
    }
    commits.retain(|commit| !is_release(commit.subject()));
    commits
}

/// The old and the new name of each file that a commit moves.
fn renames(commit: &Commit) -> Vec<(&str, &str)> {
    let mut files = commit.differences.iter();
    let new_log = files.find(|file| file.before.is_none() && paths::is_named_changelog(&file.path));
    let mut found = Vec::new();
    for (old, new) in commit.deletions() {
        match (new, new_log) {
            (Some(new), _) => found.push((old, new)),
            // Git does not see a move when a changelog changes its format along with its name.
            (None, Some(log)) if paths::is_named_changelog(old) => {
                found.push((old, log.path.as_str()))
            }
            _ => {}
        }
    }
    found
}

/// The patterns that keep tests from setting off a rule with this `when`.
fn test_exclusions(project: Project, when: &[String]) -> Vec<String> {
    let folders: Vec<_> = when
        .iter()
        .filter(|pattern| !pattern.starts_with('!'))
        .filter_map(|pattern| pattern.split(['<', '*']).next()?.strip_suffix('/'))
        .collect();
    let is_javascript = !folders.is_empty() && project.has("package.json");
    let mut found = Vec::new();
    for (pattern, sign) in TEST_PATTERNS {
        let mut files = folders.iter().flat_map(|folder| project.below(folder));
        if files.any(|path| format!("/{path}").contains(sign))
            || (is_javascript && sign == ".test.")
        {
            found.push(pattern.to_owned());
        }
    }
    found
}

impl Proposal {
    /// `None` if nothing would set it off.
    fn new(
        project: Project,
        name: &str,
        mut when: Vec<String>,
        require: Vec<String>,
    ) -> Option<Self> {
        if when.is_empty() {
            return None;
        }
        when.extend(test_exclusions(project, &when));
        Some(Self {
            name: name.to_owned(),
            when,
            require,
            per_branch: true,
            is_configured: false,
        })
    }

    /// The rule as a table of the policy.
    pub fn to_toml(&self, level: Level) -> String {
        let list = |items: &[String]| toml::Value::from(items.to_vec()).to_string();
        let per = if self.per_branch {
            "per = \"branch\"\n"
        } else {
            ""
        };
        format!(
            "[rules.{}]\nwhen = {}\nrequire = {}\n{per}level = \"{level}\"\n",
            self.name,
            list(&self.when),
            list(&self.require)
        )
    }
}

/// The rules that the project suggests. Several may have one name, and the caller should then keep
/// the first of those that earn the strictest level.
pub fn propose(project: Project, changes: &[PastChange], breadth: Breadth) -> Vec<Proposal> {
    let mut found = Vec::from_iter(layout::docs_by_domain(project));
    if changes.len() < MIN_CHANGES {
        if found.is_empty() {
            found.extend(layout::docs_for_all(project));
        }
        found.extend(changelog::proposals(project, &[]).into_iter().take(1));
    } else {
        found.extend(changelog::proposals(project, changes));
        found.extend(history::pairs(project, changes, breadth));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::with_project;

    fn rules(files: &[(&str, &str)], changes: &[(usize, &str)]) -> Vec<(Vec<String>, Vec<String>)> {
        let changes = changes
            .iter()
            .flat_map(|(times, paths)| vec![paths.split(' ').collect::<Vec<_>>(); *times]);
        let changes: Vec<_> = changes.collect();
        let found = with_project(files, |project| propose(project, &changes, Breadth::First));
        found
            .into_iter()
            .map(|rule| (rule.when, rule.require))
            .collect()
    }

    #[test]
    fn changesets_leave_out_what_the_team_ignores() {
        let files = [
            (
                "package.json",
                r#"{"workspaces": ["apps/*", "packages/*"]}"#,
            ),
            (".changeset/config.json", r#"{"ignore": ["site"]}"#),
            ("apps/site/package.json", r#"{"name": "site"}"#),
            ("packages/cli/package.json", "{}"),
            ("packages/cli/src/a.ts", ""),
        ];
        assert_eq!(
            rules(&files, &[])[0].0,
            ["packages/cli/src/**", "!*.test.*"]
        );
    }

    #[test]
    fn a_document_is_tied_to_the_folder_that_it_moves_with() {
        let files = [
            ("src/api/a.go", ""),
            ("src/db/b.go", ""),
            ("guide/http.md", ""),
            ("guide/faq.md", ""),
        ];
        let changes = [
            (8, "src/api/a.go guide/http.md"),
            (1, "src/api/a.go guide/faq.md"),
            (20, "src/db/b.go"),
        ];
        assert_eq!(
            rules(&files, &changes),
            [(vec!["src/api/**".into()], vec!["/guide/http.md".into()])]
        );
    }

    #[test]
    fn a_rule_that_is_dead_or_nags_is_dropped() {
        let proposal = Proposal {
            name: String::new(),
            when: Vec::new(),
            require: Vec::new(),
            per_branch: true,
            is_configured: false,
        };
        let changelog = Proposal {
            name: changelog::RULE.into(),
            ..proposal.clone()
        };
        for (set_off, fired, of_others, of_changelog) in [
            (0, 0, None, None),
            (60, 20, None, Some(Level::Remind)),
            (60, 50, None, Some(Level::Remind)),
            (60, 57, None, None),
            (10, 9, None, None),
            (60, 19, Some(Level::Warn), Some(Level::Warn)),
        ] {
            let figures = Figures {
                changes: 100,
                set_off,
                fired,
            };
            assert_eq!(
                (figures.level_for(&proposal), figures.level_for(&changelog)),
                (of_others, of_changelog)
            );
        }
    }
}
