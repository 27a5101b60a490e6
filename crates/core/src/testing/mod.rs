//! Whether the tests passed on the code as it is now, going by the runs that an agent makes anyway.
//!
//! [`scope`] recognises a test command and says which tests it runs. [`summary`] reads its output,
//! and [`sight`] says how far that output and the exit status can be trusted. [`run`] joins these
//! into a record. [`needs`] says which tests a change calls for, and [`standing`] compares the two.
//!
//! The runs that checkrein makes itself, with a report for each test, are in [`crate::results`].

pub mod needs;
pub mod related;
pub mod removed;
pub mod run;
pub mod scope;
pub mod sight;
pub mod standing;
pub mod summary;

use checkrein_shell::text::listed;

use crate::text::extension;

const JAVASCRIPT: &str = "js jsx ts tsx mjs cjs mts cts vue svelte";

/// The extensions of each language. A test and the code that it tests are in the same entry.
const LANGUAGES: [&str; 12] = [
    JAVASCRIPT,
    "py",
    "go",
    "rs",
    "rb",
    "java kt scala",
    "cs fs",
    "php",
    "swift",
    "dart",
    "ex exs",
    "c h cc cpp hpp",
];

/// The extensions of this file's language. `None` for a file that holds no program.
pub fn language(path: &str) -> Option<&'static str> {
    LANGUAGES
        .into_iter()
        .find(|extensions| listed(extensions, extension(path)))
}
