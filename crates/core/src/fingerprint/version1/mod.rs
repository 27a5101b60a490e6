//! Computes digests as version 1 of the records did, to compare with those that it stored.
//!
//! No new evidence of a ticket uses them. A lesson's digest still does, since it is part of the
//! name of each confirmation that people have committed.

mod source;

use std::collections::BTreeMap;

use crate::fingerprint::document;
use crate::fingerprint::version1::source::{rust_parts, unformatted};
use crate::ids::{Digest, Fingerprint};
use crate::paths::INLINE_TESTS;
use crate::text::extension;

/// Whether [`parts`] looks at the content, and not only at its id.
pub(super) fn reads(path: &str) -> bool {
    unformatted(extension(path), "").is_some() || ["yml", "yaml"].contains(&extension(path))
}

/// `blob` is git's id for the content.
pub(super) fn parts(
    path: &str,
    blob: &str,
    content: Option<&[u8]>,
) -> BTreeMap<String, Fingerprint> {
    let text = content.and_then(|content| std::str::from_utf8(content).ok());
    if extension(path) == "rs"
        && let Some([code, tests]) = text.map(rust_parts)
    {
        let named = [
            (path.to_owned(), code),
            (format!("{path}{INLINE_TESTS}"), tests),
        ];
        return named
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(part, text)| (part, Digest::of(text).into()))
            .collect();
    }
    let meaning = text.and_then(|text| unformatted(extension(path), text));
    BTreeMap::from([(
        path.to_owned(),
        meaning.map_or(Fingerprint::new(blob), |meaning| Digest::of(meaning).into()),
    )])
}

pub fn meaning(text: &str) -> String {
    document::meaning_with(text, |language, code| {
        let extension = match language {
            "javascript" | "typescript" => "ts",
            "markdown" | "md" => "",
            other => other,
        };
        unformatted(extension, code).unwrap_or_else(|| code.to_owned())
    })
}
