//! The fingerprints of a file, which tell whether it changed after it was tested or reviewed.
//!
//! A file usually has one *part*, whose fingerprint is git's id for its content and a mark if it is
//! executable. Rust keeps tests in the same file as code, so such a file has two parts, and its
//! tests can be frozen while its code changes.

use std::collections::BTreeMap;

use crate::fingerprint::rust;
use crate::ids::{Digest, Fingerprint};
use crate::paths::INLINE_TESTS;
use crate::text::extension;

/// Whether [`parts`] looks at the content, and not only at its id.
pub fn reads(path: &str) -> bool {
    extension(path) == "rs"
}

/// A file is one part, except that a Rust file's test modules are a second. `blob` is git's id for
/// the content.
pub fn parts(
    path: &str,
    blob: &str,
    content: Option<&[u8]>,
    is_executable: bool,
) -> BTreeMap<String, Fingerprint> {
    let text = if reads(path) {
        content.and_then(|content| std::str::from_utf8(content).ok())
    } else {
        None
    };
    let Some([code, tests]) = text.and_then(rust::code_and_tests) else {
        let mut whole = Fingerprint::new(blob);
        if is_executable {
            whole = whole.executable();
        }
        return BTreeMap::from([(path.to_owned(), whole)]);
    };
    let named = [
        (path.to_owned(), code),
        (format!("{path}{INLINE_TESTS}"), tests),
    ];
    named
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(part, text)| (part, Digest::of(text).into()))
        .collect()
}
