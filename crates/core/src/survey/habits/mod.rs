//! Proposes rules: from the team's own configuration, from its history, and from its layout.
//!
//! A proposal is only a guess until it has been replayed. [`Figures::is_worth_keeping`] then decides.

mod changelog;
mod history;
mod layout;

use crate::survey::Project;
pub use crate::survey::habits::layout::docs_folder;

/// With fewer past changes than this, a share says nothing.
pub const MIN_CHANGES: usize = 20;

/// Tests beside the code set no rule off. Each pattern stands with a sign that the project needs it.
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
    pub changes: usize,
    pub set_off: usize,
    pub fired: usize,
}

impl Figures {
    /// A rule that never applied is dead. One nags if it fires on a fifth of all changes, or if the
    /// team has mostly done without it and no configuration says that they mean to do better.
    pub fn is_worth_keeping(self, proposal: &Proposal) -> bool {
        let met = self.set_off.saturating_sub(self.fired);
        met > 0 && self.fired * 5 < self.changes && (proposal.is_configured || met >= self.fired)
    }
}

impl Proposal {
    /// `None` if nothing would set it off.
    fn new(
        project: Project,
        name: &str,
        mut when: Vec<String>,
        require: Vec<String>,
    ) -> Option<Self> {
        let folders: Vec<_> = when
            .iter()
            .filter(|pattern| !pattern.starts_with('!'))
            .filter_map(|pattern| {
                pattern
                    .split(['<', '*'])
                    .next()?
                    .strip_suffix('/')
                    .map(str::to_owned)
            })
            .collect();
        let shows = |sign: &str| {
            folders
                .iter()
                .flat_map(|folder| project.below(folder))
                .any(|path| format!("/{path}").contains(sign))
        };
        let is_javascript =
            |sign: &str| sign == ".test." && !folders.is_empty() && project.has("package.json");
        if when.is_empty() {
            return None;
        }
        when.extend(
            TEST_PATTERNS
                .iter()
                .filter(|(_, sign)| shows(sign) || is_javascript(sign))
                .map(|(pattern, _)| (*pattern).to_owned()),
        );
        Some(Self {
            name: name.to_owned(),
            when,
            require,
            per_branch: true,
            is_configured: false,
        })
    }

    /// The rule as a table of the policy.
    pub fn to_toml(&self) -> String {
        let list = |items: &[String]| toml::Value::from(items.to_vec()).to_string();
        let per = if self.per_branch {
            "per = \"branch\"\n"
        } else {
            ""
        };
        format!(
            "[rules.{}]\nwhen = {}\nrequire = {}\n{per}level = \"warn\"\n",
            self.name,
            list(&self.when),
            list(&self.require)
        )
    }
}

/// Of several proposals with one name, the first that is worth keeping should be taken.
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
        for (set_off, fired, is_kept) in [
            (0, 0, false),
            (60, 20, false),
            (10, 9, false),
            (60, 19, true),
        ] {
            assert_eq!(
                Figures {
                    changes: 100,
                    set_off,
                    fired
                }
                .is_worth_keeping(&proposal),
                is_kept
            );
        }
    }
}
