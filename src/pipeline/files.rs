//! What a file is to a ticket, by its path alone.

use crate::knowledge;
use crate::pipeline::FOLDER;
use crate::policy::Policy;
use crate::shell::text::base_name;
use crate::shell::text::listed;
use crate::text::extension;

/// Ends the name of the part of a Rust file that is its inline test modules.
pub const INLINE_TESTS: &str = "#tests";

fn is_in(path: &str, folders: &str) -> bool {
    path.rsplit('/').skip(1).any(|folder| listed(folders, folder))
}

pub fn file_of(part: &str) -> &str {
    part.strip_suffix(INLINE_TESTS).unwrap_or(part)
}

/// Tests, and what only they use.
pub fn is_test(policy: &Policy, part: &str) -> bool {
    part.ends_with(INLINE_TESTS)
        || crate::remind::is_test(policy, part)
        || is_snapshot(part)
        || is_in(part, "tests test __tests__ __mocks__ __fixtures__ e2e testdata")
        || listed("conftest.py tests.rs tests.py", base_name(part))
        || ["_spec.rb", "_test.rb", "Test.java", "Test.kt", "Tests.cs", "Test.php", ".feature"]
            .iter()
            .any(|ending| part.ends_with(ending))
}

pub fn is_snapshot(path: &str) -> bool {
    listed("snap ambr golden", extension(path))
        || is_in(path, "__snapshots__")
        || path.contains("-snapshots/")
}

pub fn is_lockfile(path: &str) -> bool {
    let name = base_name(path);
    listed("lock lockb", extension(path))
        || listed(
            "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum go.work.sum packages.lock.json gradle.lockfile",
            name,
        )
}

/// A file that lists dependencies, and so has a lockfile.
pub fn is_manifest(path: &str) -> bool {
    listed("package.json Cargo.toml pyproject.toml go.mod Gemfile composer.json Pipfile", base_name(path))
}

/// Written by a tool from other files.
pub fn is_generated(path: &str) -> bool {
    is_lockfile(path)
        || is_in(path, "__generated__")
        || [".generated.", ".gen.", ".pb.", "_pb2."].iter().any(|sign| base_name(path).contains(sign))
}

/// Prose and the manifests that a test runner needs. Neither is production code.
pub fn is_inert(path: &str) -> bool {
    let name = base_name(path);
    listed("md mdx rst", extension(path))
        || listed(
            "package.json Cargo.toml pyproject.toml go.mod pytest.ini requirements-dev.txt .gitignore",
            name,
        )
        || ["jest.", "vitest.", "playwright.config."].iter().any(|start| name.starts_with(start))
}

pub fn is_ui(policy: &Policy, path: &str) -> bool {
    let is_usual =
        || listed("tsx jsx vue svelte astro html css scss less", extension(path)) && !is_test(policy, path);
    policy.pipeline.ui.as_ref().map_or_else(is_usual, |ui| ui.covers(path))
}

pub fn is_changelog(policy: &Policy, path: &str) -> bool {
    let stem = base_name(path).split('.').next().unwrap_or_default().to_lowercase();
    (listed("changelog changes", &stem) && listed("md rst txt", extension(path)))
        || base_name(path) == "CHANGELOG"
        || (is_in(path, ".changeset changelog.d newsfragments")
            && stem != "readme"
            && extension(path) != "json")
        || policy.rule("changelog").is_some_and(|rule| rule.require.may_cover(path))
}

pub fn is_in_ticket(id: &str, path: &str) -> bool {
    std::path::Path::new(path).starts_with(format!("{FOLDER}/{id}"))
}

/// What evidence is tied to. Left out are tickets' documents, memory, notes and the client's own files.
pub fn is_code(policy: &Policy, path: &str) -> bool {
    let is_paperwork = crate::pipeline::is_record(path)
        || (path.starts_with(&format!("{FOLDER}/")) && path.ends_with(".md"));
    !is_paperwork
        && !knowledge::is_memory(path)
        && !knowledge::is_note(policy, path)
        && !path.starts_with(".checkrein/")
        && !path.starts_with(knowledge::memory::CONFIRMED)
        && !crate::watch::is_runtime_file(path)
        && path != crate::harness::claude::settings::LOCAL
}
