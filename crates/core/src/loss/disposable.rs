//! Files that a tool can make again, and so are nobody's work.

use std::path::{Path, PathBuf};

use checkrein_shell::text::listed;

use crate::text::extension;

/// No project keeps its own files under these names.
const ALWAYS_MADE: &str = "node_modules __pycache__ .venv .tox .nox .pytest_cache .mypy_cache \
                           .ruff_cache .hypothesis .next .nuxt .svelte-kit .turbo .parcel-cache \
                           .vite .angular .astro .docusaurus .gradle .cache .npm .pnpm-store \
                           .nyc_output .dart_tool .stack-work .zig-cache Caches DerivedData";

/// Under these, a folder is a tool's only if git ignores it.
const MADE_IF_IGNORED: &str = "dist build _build .build out .output target bin obj lib esm cjs \
                               coverage htmlcov venv vendor deps Pods site _site gen generated \
                               cache .terraform .yarn .vercel .expo .eggs test-results \
                               playwright-report storybook-static bower_components";

const MADE_FILES: &str = "pyc pyo o a so dylib dll exe class jar wasm map log tsbuildinfo prof \
                          out test whl pid DS_Store coverage eslintcache";

/// Whether a folder of this name holds only what a tool made, whatever git says of it.
pub fn is_always_made(name: &str) -> bool {
    listed(ALWAYS_MADE, name) || name.ends_with(".egg-info")
}

/// Whether a folder of this name holds only what a tool made, given that git ignores it.
pub fn is_made_when_ignored(name: &str) -> bool {
    is_always_made(name) || listed(MADE_IF_IGNORED, name) || name.starts_with("cmake-build-")
}

/// Whether a tool made this file, which git ignores. A program with no extension comes from a
/// compiler.
pub fn is_made_file(name: &str, is_executable: bool) -> bool {
    listed(MADE_FILES, extension(name))
        || name.starts_with(".coverage.")
        || listed("junit.xml coverage.xml coverage.json lcov.info", name)
        || (is_executable && !name.contains('.'))
}

/// The folders in which programs keep what they do not need for long.
pub struct Temp {
    pub folders: Vec<PathBuf>,
    pub home: Option<PathBuf>,
}

impl Temp {
    /// Whether `path` is in a temporary folder. A home folder does not count as one even if it lies
    /// under `/tmp`, but a temporary folder inside it does.
    pub fn holds(&self, path: &Path) -> bool {
        let home = self.home.as_deref().filter(|home| path.starts_with(home));
        self.folders.iter().any(|folder| {
            path.starts_with(folder)
                && home.is_none_or(|home| folder.starts_with(home) && folder != home)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_folder_is_never_temp() {
        let temp = Temp {
            folders: vec!["/tmp".into(), "/tmp/me/scratch".into()],
            home: Some("/tmp/me".into()),
        };
        for (path, is_temp) in [
            ("/tmp/a", true),
            ("/tmp/me/a", false),
            ("/tmp/me/scratch/a", true),
            ("/tmp2/a", false),
        ] {
            assert_eq!(temp.holds(Path::new(path)), is_temp, "{path}");
        }
    }

    #[test]
    fn a_common_name_is_a_build_folder_only_if_git_ignores_it() {
        assert!(is_always_made("node_modules") && is_made_when_ignored("target"));
        assert!(!is_always_made("target") && !is_made_when_ignored("data"));
    }
}
