//! What kind of file a path is: a test, a note, a record, a protected file and so on.
//!
//! It goes by the path alone, and every other module asks here, so that they all agree.

use std::path::Path;

use checkrein_shell::text::{base_name, listed};
use checkrein_shell::wildcard::Case;

use crate::ids::TicketId;
use crate::note_kind::NoteKind;
use crate::policy;
use crate::policy::Policy;
use crate::rules::test_command;
use crate::text::extension;

/// The folder that holds one folder for each ticket, unless the policy names another.
pub const TICKETS: &str = "specs";

/// The file in a ticket's folder that holds its records. No other program uses this name.
pub const RECORD_FILE: &str = "checkrein-record.jsonl";
pub const CONSTITUTION_FILES: [&str; 3] = [
    ".ai/constitution.md",
    ".ai/workflow.md",
    ".ai/memory-policy.md",
];

/// Each file that lefthook reads, in the order in which it looks for them.
pub fn lefthook_files() -> impl Iterator<Item = String> {
    let stems = [
        "lefthook",
        ".lefthook",
        ".config/lefthook",
        "lefthook-local",
        ".lefthook-local",
        ".config/lefthook-local",
    ];
    stems.into_iter().flat_map(|stem| {
        ["yml", "yaml", "json", "jsonc", "toml"].map(|format| format!("{stem}.{format}"))
    })
}

/// Whether a file belongs to husky, a manager of git's hooks.
pub fn is_huskys(path: &str) -> bool {
    path.split('/').any(|name| name == ".husky")
}

pub const PRE_COMMIT_FILES: [&str; 2] = [".pre-commit-config.yaml", ".pre-commit-config.yml"];

/// The script that the hooks call where the programs are not on PATH.
pub const LAUNCHER: &str = ".ai/hook.sh";

/// The workflow that `init --ci github` writes.
pub const WORKFLOW: &str = ".github/workflows/checkrein.yml";

/// What a refusal calls these two kinds of protected file.
pub const HOOK_FILES: &str = "the files that register hooks";
pub const RECORDS: &str = "a ticket's records";

/// A Rust file holds both code and tests, so it counts as two *parts*. The part with its inline
/// test modules is named by the file's path and this ending.
pub const INLINE_TESTS: &str = "#tests";

/// Whether any folder above a file has one of these names.
pub(crate) fn is_in(path: &str, folders: &str) -> bool {
    path.rsplit('/')
        .skip(1)
        .any(|folder| listed(folders, folder))
}

/// The path of the file that a part belongs to, without any [`INLINE_TESTS`].
pub fn file_of(part: &str) -> &str {
    part.strip_suffix(INLINE_TESTS).unwrap_or(part)
}

/// Whether a file is a test, or something that only tests use. `part` is a path, which may end in
/// [`INLINE_TESTS`].
pub fn is_test(policy: &Policy, part: &str) -> bool {
    part.ends_with(INLINE_TESTS)
        || test_command::is_test(policy, part)
        || is_snapshot(part)
        || is_in(
            part,
            "tests test __tests__ __mocks__ __fixtures__ e2e testdata",
        )
        || listed("conftest.py tests.rs tests.py", base_name(part))
        || part.ends_with(".feature")
        // `test_command` knows these two only below `src/test/`, where the build tools look.
        || part.ends_with("Test.java")
        || part.ends_with("Test.kt")
}

/// Whether `test`, `tests` or `spec` comes just before a file's extension, as in `run-tests.sh`.
///
/// This is a looser guess than [`is_test`], and holds in any language. It is for callers that lose
/// little by passing over a file that is no test.
pub fn is_named_like_test(path: &str) -> bool {
    let last_word = path.rsplit(['.', '-', '_', '/']).nth(1);
    last_word.is_some_and(|word| listed("test tests spec", word))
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
            "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum go.work.sum \
             packages.lock.json gradle.lockfile",
            name,
        )
}

/// A file that lists dependencies, and so has a lockfile.
pub fn is_manifest(path: &str) -> bool {
    listed(
        "package.json Cargo.toml pyproject.toml go.mod Gemfile composer.json Pipfile",
        base_name(path),
    )
}

/// Whether a tool writes this file from other files.
pub fn is_generated(path: &str) -> bool {
    is_lockfile(path)
        || is_in(path, "__generated__")
        || [".generated.", ".gen.", ".pb.", "_pb2."]
            .iter()
            .any(|sign| base_name(path).contains(sign))
}

/// Whether a file is prose, or settings that a test runner needs. Neither is production code, so
/// both may be written before the tests.
pub fn is_prose_or_test_setup(path: &str) -> bool {
    let name = base_name(path);
    listed("md mdx rst", extension(path))
        || listed(
            "package.json Cargo.toml pyproject.toml go.mod pytest.ini requirements-dev.txt \
             .gitignore",
            name,
        )
        || ["jest.", "vitest.", "playwright.config."]
            .iter()
            .any(|start| name.starts_with(start))
}

pub fn is_ui(policy: &Policy, path: &str) -> bool {
    const USUAL: &str = "tsx jsx vue svelte astro html css scss less";
    match &policy.pipeline.ui {
        Some(ui) => ui.covers(path),
        None => listed(USUAL, extension(path)) && !is_test(policy, path),
    }
}

/// Whether a file's name says that it is a changelog. `history.md` may also be a page about a
/// feature of that name.
pub fn is_named_changelog(path: &str) -> bool {
    let name = base_name(path);
    let stem = name.split('.').next().unwrap_or_default();
    let word = stem.to_lowercase().replace(['-', '_'], "");
    let stands_out = name == path || !stem.contains(char::is_lowercase);
    let has_name = listed("changelog changes releasenotes", &word)
        || (listed("history news releases", &word) && stands_out);
    let is_text = listed(
        "md mdx markdown rst adoc txt",
        &extension(path).to_lowercase(),
    );
    has_name && (is_text || (name == stem && name.starts_with(char::is_uppercase)))
}

pub fn is_changelog(policy: &Policy, path: &str) -> bool {
    let is_fragment = is_in(path, ".changeset changelog.d newsfragments")
        && !base_name(path).to_lowercase().starts_with("readme")
        && extension(path) != "json";
    is_named_changelog(path)
        || is_fragment
        || policy
            .rule("changelog")
            .is_some_and(|rule| rule.require.may_cover(path))
}

pub fn is_prose(path: &str) -> bool {
    listed("md rst", extension(path))
}

/// A changelog that is plain prose. No test or reviewer depends on its wording.
pub fn is_changelog_text(policy: &Policy, path: &str) -> bool {
    is_changelog(policy, path)
        && (is_prose(path)
            || is_named_changelog(path)
            || base_name(path).to_lowercase().starts_with("change")
            || is_in(path, "changelog.d newsfragments"))
        && !listed("js ts py sh rs go", extension(path))
}

/// The folders that may hold tickets. New ones go in the first, and earlier ones stay where they
/// are.
pub fn ticket_homes(policy: &Policy) -> Vec<&str> {
    let mut homes = vec![policy.pipeline.folder.as_str(), TICKETS];
    homes.dedup();
    homes
}

pub fn is_in_ticket(policy: &Policy, id: &TicketId, path: &str) -> bool {
    ticket_homes(policy)
        .iter()
        .any(|home| Path::new(path).starts_with(format!("{home}/{id}")))
}

/// The id of the ticket whose record this is.
pub fn ticket_of_record(path: &str) -> Option<TicketId> {
    let mut folders = path.rsplit('/').skip(1).map(TicketId::new);
    if is_record_file(path) {
        folders.next()
    } else if is_record(path) {
        folders.nth(1)
    } else {
        None
    }
}

pub fn is_record_file(path: &str) -> bool {
    base_name(path).eq_ignore_ascii_case(RECORD_FILE)
}

/// Whether verifications and reviews depend on this file. They do on all but tickets' documents,
/// memory, notes, and the files of checkrein and the clients.
pub fn is_code(policy: &Policy, path: &str) -> bool {
    let is_paperwork = is_record(path)
        || (path.ends_with(".md")
            && ticket_homes(policy)
                .iter()
                .any(|home| Path::new(path).starts_with(home)));
    !is_paperwork
        && !is_memory(path)
        && !is_note(policy, path)
        && !path.starts_with(".checkrein/")
        && !path.starts_with(CONFIRMED)
        && !is_runtime_file(policy, path)
        && !is_personal_settings(policy, path)
}

pub const MEMORY: &str = "memory";

pub const FRONT_PAGE: &str = "MEMORY.md";

/// What consolidation and promotion take out of memory is kept here, and not recalled.
pub const ARCHIVE: &str = "memory/archive";

pub const DOCS_FOLDERS: &str = "docs doc documentation knowledge .knowledge";

pub fn is_markdown(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("md"))
}

/// Whether a file is a page of the agents' memory. A package named `memory` is code, so only
/// Markdown counts.
pub fn is_memory(path: &str) -> bool {
    path == FRONT_PAGE || (path.starts_with("memory/") && is_markdown(path))
}

/// Whether a file is in a folder where notes are usually kept, such as `docs/decisions`.
pub fn is_in_usual_place(path: &str) -> bool {
    let top = path.split_once('/').map_or("", |(top, _)| top);
    (listed(DOCS_FOLDERS, top) || NoteKind::of_folder(top).is_some())
        && path
            .rsplit('/')
            .skip(1)
            .any(|folder| NoteKind::of_folder(folder).is_some())
}

/// Whether a file is a note: a decision, a pattern, an anti-pattern or a scenario.
pub fn is_note(policy: &Policy, path: &str) -> bool {
    is_markdown(path) && (is_in_usual_place(path) || policy.knowledge.covers(path))
}

/// One file for each lesson that a person confirmed, named by its digest. No agent writes here.
pub const CONFIRMED: &str = ".ai/confirmed";

/// Whether checkrein gives this name to a record, in the folder of records that versions 1 and 2
/// kept: `ticket.json`, or a name like `0007-review-1f2e.json`.
pub fn is_record_name(name: &str) -> bool {
    let is_numbered = name
        .split_once('-')
        .is_some_and(|(number, _)| number.parse::<u32>().is_ok());
    name == "ticket.json" || (is_numbered && name.ends_with(".json"))
}

pub fn is_record(path: &str) -> bool {
    if is_record_file(path) {
        return true;
    }
    // This quick test spares most paths the copy in lower case.
    let start = path.get(..TICKETS.len()).unwrap_or_default();
    if !start.eq_ignore_ascii_case(TICKETS) {
        return false;
    }
    let path = path.to_lowercase();
    let names: Vec<_> = path.split('/').collect();
    matches!(names.as_slice(), [TICKETS, _, "record", name] if is_record_name(name))
}

/// Whether a manager of git's hooks reads this file. `path` is in lower case.
fn is_hook_manager_file(path: &str) -> bool {
    let name = path
        .strip_prefix(".config/")
        .or(path.strip_prefix('.'))
        .unwrap_or(path);
    let is_lefthooks = name.split_once('.').is_some_and(|(stem, format)| {
        listed("lefthook lefthook-local", stem) && listed("yml yaml toml json jsonc", format)
    });
    is_lefthooks || PRE_COMMIT_FILES.contains(&path) || path == "prek.toml" || is_huskys(path)
}

/// What to call a file in a refusal, if no agent may change it whatever the policy says.
pub fn built_in_protection(policy: &Policy, path: &str) -> Option<&'static str> {
    let path = path.to_lowercase();
    let is_at = |place: &str| {
        let place = place.trim_end_matches('/');
        path.strip_suffix(place)
            .is_some_and(|above| above.is_empty() || above.ends_with('/'))
            || path
                .strip_prefix(place)
                .is_some_and(|below| below.starts_with('/'))
    };
    let registers_hooks = || {
        path.contains('.')
            && policy
                .clients
                .iter()
                .flat_map(|client| client.hook_paths())
                .any(is_at)
    };
    if policy::shared::is_source(&path) {
        Some("the policy")
    } else if path == WORKFLOW {
        Some("the checks in CI")
    } else if CONSTITUTION_FILES.contains(&path.as_str()) || Path::new(&path).starts_with(CONFIRMED)
    {
        Some("the constitution, or what people confirmed")
    } else if is_record(&path) {
        Some(RECORDS)
    } else if path == LAUNCHER || registers_hooks() || is_hook_manager_file(&path) {
        Some(HOOK_FILES)
    } else {
        None
    }
}

/// The protected paths that a team may have made symlinks to files elsewhere. The guard follows
/// these, and no links below them.
pub fn linkable_protected(policy: &Policy) -> impl Iterator<Item = &str> {
    let globs = policy
        .never
        .write
        .included_globs()
        .chain(policy.ask.write.included_globs());
    let named = globs
        .filter(|glob| policy::in_project(glob))
        .map(|glob| glob.fixed_prefix());
    let settings = policy
        .clients
        .iter()
        .filter_map(|client| Some([client.hooks_file, client.personal_settings?]));
    named
        .filter(|name| !name.is_empty())
        .chain(settings.flatten())
        .chain(policy.source.paths().map(|path| -> &str { path }))
        .chain([LAUNCHER, ".husky"])
}

/// Whether no agent may write this file.
pub fn is_protected(policy: &Policy, path: &str) -> bool {
    built_in_protection(policy, path).is_some()
        || policy.never.write.find(path, Case::Ignored).is_some()
}

/// A file that a client, an editor or the desktop writes on its own.
pub fn is_runtime_file(policy: &Policy, path: &str) -> bool {
    let mut of_clients = policy
        .clients
        .iter()
        .flat_map(|client| client.runtime_files);
    (path.starts_with('.') && of_clients.any(|place| Path::new(path).starts_with(place)))
        || base_name(path) == ".DS_Store"
        || path.ends_with(".swp")
}

pub fn is_personal_settings(policy: &Policy, path: &str) -> bool {
    policy
        .clients
        .iter()
        .any(|client| client.personal_settings == Some(path))
}

/// Whether agents take this file as their instructions. Variants such as `AGENTS.override.md`
/// count.
pub fn is_instructions(policy: &Policy, path: &str) -> bool {
    let stem = |path: &str| {
        base_name(path)
            .split('.')
            .next()
            .unwrap_or_default()
            .to_lowercase()
    };
    let mut pages = policy
        .clients
        .iter()
        .filter_map(|client| client.own_instructions_file)
        .chain(["AGENTS.md"]);
    let is_clients_folder = |name: &str| {
        name == ".ai"
            || policy
                .clients
                .iter()
                .any(|client| client.folders.contains(&name))
    };
    pages.any(|page| stem(page) == stem(path))
        || path.to_lowercase().split('/').any(is_clients_folder)
}

/// The two pages that `checkrein scaffold` makes for a part of the code.
pub fn is_domain_page(path: &str) -> bool {
    listed(
        "architecture.md business_context.md",
        &base_name(path).to_lowercase(),
    )
}
