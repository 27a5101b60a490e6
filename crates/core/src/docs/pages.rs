//! Which files are *living pages*: those that say how the project is now. Other pages record its
//! past, and may rightly name things that are gone.
//!
//! This goes by the path alone, so that a team can predict it, and correct it under `[docs]`.

use checkrein_shell::text::{base_name, listed};
use checkrein_shell::wildcard::Case;

use crate::markdown::plain_words;
use crate::note_kind::NoteKind;
use crate::paths;
use crate::policy::pattern::{Anchor, Captures, Glob};
use crate::policy::{Patterns, Policy, in_project};
use crate::text::extension;

/// In an agent's `write`, this stands for the living pages and the changelog.
pub const DOCS_SET: &str = "@docs";

/// Folders that hold other people's files, or the inputs of tests.
const FOREIGN_FOLDERS: &str = "vendor vendored third_party third-party node_modules site-packages \
                               testdata fixtures __fixtures__ __snapshots__ .checkrein";
const PAST_FOLDERS: &str = "changelog changelogs changes releases releasenotes news newsletter \
                            newsletters blog posts archive archived archives history rfc rfcs \
                            proposals plans designs designdocs analysis analyses research \
                            experiments postmortems retrospectives meetings versioneddocs \
                            migration upgrade upgrades upgrading";
const PAST_TITLES: [&str; 11] = [
    "changelog",
    "change log",
    "release notes",
    "releasenotes",
    "whats new",
    "whatsnew",
    "breaking changes",
    "migration",
    "migrating",
    "upgrade",
    "upgrading",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Markdown,
    ReStructuredText,
    AsciiDoc,
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        match extension(path).to_ascii_lowercase().as_str() {
            "md" | "mdx" | "markdown" | "mdc" => Some(Self::Markdown),
            _ if is_rules_file(path) => Some(Self::Markdown),
            "rst" | "rest" => Some(Self::ReStructuredText),
            "adoc" | "asciidoc" => Some(Self::AsciiDoc),
            _ => None,
        }
    }
}

/// Several clients read a hidden file at the root, named for the client and ending in `rules`.
fn is_rules_file(path: &str) -> bool {
    path.starts_with('.') && path.ends_with("rules") && !path.contains('/')
}

/// Whether a file is another project's, or a test's input.
pub fn is_foreign(path: &str) -> bool {
    paths::is_in(path, FOREIGN_FOLDERS)
}

/// Whether a page's name, or a heading, says that it tells of earlier versions.
pub fn is_about_the_past(title: &str) -> bool {
    let words = format!(" {} ", plain_words(title));
    PAST_TITLES
        .iter()
        .any(|past| words.contains(&format!(" {past} ")))
}

/// Whether a path holds a year and a month, as `2024-03` and `2024/03` do, or a day as `20240301`.
fn is_dated(path: &str) -> bool {
    let numbers: Vec<_> = path.split(['-', '_', '/', '.']).collect();
    let is_number = |text: &str, digits: usize| {
        text.len() == digits && text.bytes().all(|byte| byte.is_ascii_digit())
    };
    numbers.array_windows().any(|[year, month]| {
        year.starts_with("20") && (is_number(year, 8) || is_number(year, 4) && is_number(month, 2))
    })
}

/// Whether a coding client loads this file: AGENTS.md and its like, or an agent, a command, a skill
/// or a rule.
fn is_loaded_by_agents(policy: &Policy, path: &str) -> bool {
    let is_in_its_folder = paths::is_in(path, "agents commands skills rules instructions prompts");
    let is_at_the_top = path.starts_with(".ai/") || path.ends_with("-instructions.md");
    let is_named_so = paths::is_instructions(policy, base_name(path)) || is_rules_file(path);
    is_named_so || (paths::is_instructions(policy, path) && (is_in_its_folder || is_at_the_top))
}

fn records_the_past(policy: &Policy, path: &str) -> bool {
    let is_past_folder = |folder: &str| {
        listed(PAST_FOLDERS, &super::words::folded(folder))
            || NoteKind::of_folder(folder) == Some(NoteKind::Decision)
    };
    let is_of_a_ticket = paths::ticket_homes(policy)
        .iter()
        .filter_map(|home| path.strip_prefix(home)?.strip_prefix('/'))
        .any(|below| below.contains('/'));
    paths::is_changelog(policy, path)
        || paths::is_memory(path)
        || is_of_a_ticket
        || plain_words(base_name(path))
            .split(' ')
            .any(|word| listed("plans roadmap decisions", word))
        || is_dated(path)
        || is_about_the_past(base_name(path))
        || path.rsplit('/').skip(1).any(is_past_folder)
}

/// Whether a file is a page of the project's own, living or not.
pub fn is_page(policy: &Policy, path: &str) -> bool {
    if policy.docs.living.covers(path) {
        return true;
    }
    // Gemini CLI and Codex keep commands and agents in TOML.
    let is_in_toml = extension(path) == "toml" && path.contains("/") && path.starts_with('.');
    if Format::of(path).is_none() {
        return is_in_toml && !path.starts_with(".ai/") && is_loaded_by_agents(policy, path);
    }
    let is_a_tests_input = paths::is_test(policy, path)
        && !base_name(path).to_lowercase().starts_with("readme")
        && !is_loaded_by_agents(policy, path)
        && !paths::is_in(path, paths::DOCS_FOLDERS);
    !is_foreign(path) && !is_a_tests_input
}

pub fn is_living(policy: &Policy, path: &str) -> bool {
    if !is_page(policy, path) || policy.is_secret(path) {
        return false;
    }
    if policy.docs.living.covers(path) {
        return true;
    }
    !policy.docs.past.covers(path)
        && (is_loaded_by_agents(policy, path) || !records_the_past(policy, path))
}

pub fn is_docs_set(glob: &Glob) -> bool {
    glob.anchor == Anchor::Anywhere && glob.fixed_prefix() == DOCS_SET
}

/// Whether an agent's `write` covers a file of the project.
pub fn is_granted(policy: &Policy, write: &Patterns, path: &str) -> bool {
    let matches = |glob: &Glob| {
        in_project(glob) && glob.matches_file(path, Case::Exact, &mut Captures::new())
    };
    write
        .last_match(|glob| matches(glob) || (is_docs_set(glob) && is_in_docs_set(policy, path)))
        .is_some()
}

/// Whether [`DOCS_SET`] covers a file. It leaves out agents' instructions, through which a writer
/// could steer others.
pub fn is_in_docs_set(policy: &Policy, path: &str) -> bool {
    let is_required =
        is_page(policy, path) && policy.rules.iter().any(|rule| rule.require.may_cover(path));
    (is_living(policy, path) || is_required || paths::is_changelog_text(policy, path))
        && !is_loaded_by_agents(policy, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_are_living_unless_their_path_says_otherwise() {
        let policy = Policy::for_test("version = 1").unwrap();
        for path in "README.md web/Guide.MDX doc/api.rst a.adoc docs/migrations.md docs/history.md tests/README.md \
                     docs/releasing.md AGENTS.md"
            .split_whitespace()
        {
            assert!(is_living(&policy, path), "{path}");
        }
        for path in "CHANGES.rst History.md docs/adr/0001-a.md docs/2024-03-01-rates.md UPGRADING.md specs/T-1/plan.md \
                     docs/Migration-Guide-V4.md vendor/a/README.md tests/input.md src/a.js"
            .split_whitespace()
        {
            assert!(!is_living(&policy, path), "{path}");
        }
    }

    #[test]
    fn the_policy_has_the_last_word() {
        let text = "version = 1\n[docs]\nliving = ['docs/plans/now.md', 'manual/*.txt']\npast = 'docs/old/'";
        let policy = Policy::for_test(text).unwrap();
        assert!(is_living(&policy, "docs/plans/now.md") && is_living(&policy, "manual/a.txt"));
        assert!(!is_living(&policy, "docs/old/a.md"));
    }
}
