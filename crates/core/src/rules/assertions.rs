//! Whether a test that is still there checks less than it did.

use std::collections::BTreeSet;

/// A line that starts so checks something.
const ASSERTIONS: [&str; 12] = [
    "assert",
    "self.assert",
    "expect(",
    "await expect(",
    "require.",
    "t.assert",
    "t.is(",
    "t.equal",
    "t.deepEqual",
    "Assert.",
    "$this->assert",
    "refute",
];

/// These hold whatever the code does. They are written without spaces, and in lower case.
const TRIVIAL: [&str; 10] = [
    "asserttrue",
    "assert1",
    "assert1==1",
    "assert(true)",
    "assert!(true)",
    "assert.ok(true)",
    "assert.true(t,true)",
    "self.asserttrue(true)",
    "expect(true).tobe(true)",
    "expect(1).tobe(1)",
];

fn is_assertion(line: &str) -> bool {
    ASSERTIONS.iter().any(|start| line.starts_with(start))
}

fn is_trivial(line: &str) -> bool {
    let squeezed = line.split_whitespace().collect::<String>().to_lowercase();
    let squeezed = squeezed.trim_end_matches([';', ')']);
    TRIVIAL
        .iter()
        .any(|trivial| trivial.trim_end_matches(')') == squeezed)
        || (is_assertion(line) && (line.ends_with(" or True") || squeezed.ends_with("||true")))
}

/// The assertions that a test has lost, if nothing real took their place. Each list holds trimmed
/// lines.
pub fn lost<'a>(before: &[&'a str], after: &[&str]) -> Vec<&'a str> {
    let checks_nothing = |line: &str| {
        line.is_empty() || line == "pass" || line.starts_with(['#', '/']) || is_trivial(line)
    };
    let (old, new): (BTreeSet<_>, BTreeSet<_>) = (before.iter().collect(), after.iter().collect());
    // If the test gained a real line it was rewritten, and we cannot tell whether it checks less.
    if after
        .iter()
        .any(|line| !old.contains(line) && !checks_nothing(line))
    {
        return Vec::new();
    }
    let gone = before.iter().filter(|line| !new.contains(line));
    gone.filter(|line| is_assertion(line) && !is_trivial(line))
        .copied()
        .collect()
}
