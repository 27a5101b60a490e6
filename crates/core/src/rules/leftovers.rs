//! What the built-in rule `leftovers` finds: conflict markers, and folders that a tool makes.

use checkrein_shell::text::{listed, printable};

use crate::diagnostic::Place;
use crate::rules::unmet::Finding;

/// Folders of dependencies and caches. No project keeps its own files under these names.
const DEPENDENCIES: &str = "node_modules bower_components .pnpm-store __pycache__ .venv .tox .nox \
                            .pytest_cache .mypy_cache .ruff_cache htmlcov .next .nuxt .svelte-kit \
                            .turbo .parcel-cache .nyc_output .gradle .terraform .dart_tool \
                            .zig-cache";

/// Folder names that a project may also use for its own files. Each comes with files, relative to
/// the folder's parent, of which any one shows that a tool made it.
const AMBIGUOUS_FOLDERS: [(&str, &str); 6] = [
    ("target", "Cargo.toml pom.xml build.sbt"),
    ("dist", "package.json pyproject.toml setup.py"),
    (
        "build",
        "build.gradle build.gradle.kts build/CMakeCache.txt build/index.html build/index.js",
    ),
    (
        "coverage",
        "coverage/lcov.info coverage/coverage-final.json coverage/index.html",
    ),
    ("venv", "venv/pyvenv.cfg"),
    ("vendor", "vendor/autoload.php"),
];

pub fn is_in_dependencies(path: &str) -> bool {
    path.rsplit('/')
        .skip(1)
        .any(|name| listed(DEPENDENCIES, name))
}

/// The outermost folder above a file that a tool made. `has` says whether the project has a file.
pub fn made_folder<'a>(path: &'a str, has: &dyn Fn(&str) -> bool) -> Option<&'a str> {
    let mut start = 0;
    for (end, _) in path.match_indices('/') {
        let (parent, name) = (path.get(..start)?, path.get(start..end)?);
        let is_shown = |(folder, signs): &(&str, &str)| {
            *folder == name && signs.split(' ').any(|sign| has(&format!("{parent}{sign}")))
        };
        if listed(DEPENDENCIES, name) || AMBIGUOUS_FOLDERS.iter().any(is_shown) {
            return path.get(..end);
        }
        start = end + 1;
    }
    None
}

pub fn folder_finding(folder: &str) -> Finding {
    Finding {
        sentence: format!(
            "{}/ is made by a tool, and was never tracked",
            printable(folder)
        ),
        remedy: "leave it out of the commit, and add it to .gitignore".into(),
        case_for_waiver: "it belongs in git",
        place: None,
    }
}

/// Where each line starts that opens or closes a conflict.
fn markers(text: &str) -> Vec<usize> {
    let mut starts = Vec::new();
    for marker in ["<<<<<<< ", ">>>>>>> "] {
        let found = memchr::memmem::find_iter(text.as_bytes(), marker);
        starts.extend(found.filter(|start| {
            text.get(..*start)
                .is_some_and(|before| before.is_empty() || before.ends_with('\n'))
        }));
    }
    starts.sort_unstable();
    starts
}

/// Whether a marker is only an example on a page, as the first line of a fenced block.
fn is_example(text: &str, start: usize) -> bool {
    let above = text.get(..start).unwrap_or_default();
    let is_fence = |line: &str| line.starts_with("```");
    let fences = above.lines().filter(|line| is_fence(line)).count();
    above.lines().next_back().is_some_and(is_fence) && fences % 2 == 1
}

/// The first conflict marker, if the file has more of them than it had.
pub fn conflict(path: &str, before: &dyn Fn() -> String, after: &str) -> Option<Finding> {
    let found = markers(after);
    let first = *found.first()?;
    if found.len() <= markers(&before()).len() || is_example(after, first) {
        return None;
    }
    let place = Place::unquoted(path, after, first);
    Some(Finding {
        sentence: format!("{} has a conflict marker", printable(&place.line_address())),
        remedy: "resolve the conflict, and take the markers out".into(),
        case_for_waiver: "the markers are meant",
        place: Some(place),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_name_is_a_tools_folder_only_beside_that_tools_files() {
        let has = |path: &str| ["web/package.json", "Cargo.toml"].contains(&path);
        for (path, folder) in [
            (
                "web/node_modules/a/node_modules/b.js",
                Some("web/node_modules"),
            ),
            ("web/dist/a.js", Some("web/dist")),
            ("target/debug/a", Some("target")),
            ("src/target/mod.rs", None),
            ("build/Dockerfile", None),
            ("docs/node_modules", None),
        ] {
            assert_eq!(made_folder(path, &has), folder);
        }
    }

    #[test]
    fn only_new_markers_at_the_start_of_a_line_count() {
        let whole = format!(
            "{} HEAD\r\na\r\n=======\r\nb\r\n{} work\r\n",
            "<".repeat(7),
            ">".repeat(7)
        );
        let line = |before: &str, after: &str| {
            Some(conflict("a", &|| before.into(), after)?.place?.span?.line)
        };
        assert_eq!(line("", &format!("x\n{whole}")), Some(2));
        assert_eq!(line("", &format!("```\nx\n```\n{whole}")), Some(4));
        assert_eq!(line(&whole, &format!("x\n{whole}")), None);
        assert_eq!(line("", &format!("```text\n{whole}```\n")), None);
        assert_eq!(line("", "Title\n=======\n"), None);
    }
}
