//! Matching `*` and `?` against a word.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Exact,
    Ignored,
}

/// Whether the pattern's byte `wanted` cannot match `found`. This quick test rejects most
/// candidates before the full match is tried.
pub fn rules_out(wanted: Option<&u8>, found: Option<&u8>) -> bool {
    wanted.zip(found).is_some_and(|(wanted, found)| {
        wanted.is_ascii()
            && found.is_ascii()
            && !matches!(wanted, b'*' | b'?' | b'<')
            && !wanted.eq_ignore_ascii_case(found)
    })
}

/// Matches `*` and `?` against the whole of `text`.
pub fn wildcard(pattern: &str, text: &str, case: Case) -> bool {
    if rules_out(pattern.as_bytes().last(), text.as_bytes().last()) {
        return false;
    }
    let same = |a: char, b: char| {
        a == b || (case == Case::Ignored && a.to_lowercase().eq(b.to_lowercase()))
    };
    let mut pattern = pattern.chars();
    let mut text = text.chars();
    let mut last_star = None;
    loop {
        let wanted = pattern.next();
        if wanted == Some('*') {
            last_star = Some((pattern.clone(), text.clone()));
            continue;
        }
        match (wanted, text.next()) {
            (None, None) => return true,
            (Some(wanted), Some(found)) if wanted == '?' || same(wanted, found) => {}
            _ => {
                let Some((after_star, skipped)) = &mut last_star else {
                    return false;
                };
                if skipped.next().is_none() {
                    return false;
                }
                (pattern, text) = (after_star.clone(), skipped.clone());
            }
        }
    }
}

/// Whether any of the space-separated `patterns` matches `text`, in any letter case.
pub(crate) fn matches_any(patterns: &str, text: &str) -> bool {
    patterns
        .split_ascii_whitespace()
        .any(|pattern| wildcard(pattern, text, Case::Ignored))
}
