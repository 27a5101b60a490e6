//! Parses a reviewer's report.
//!
//! A model writes it, so the format is read leniently. But a line that may be a serious finding, or
//! a doubtful claim of a fix, sends the report back, since a wrong guess could let the work
//! through.

use checkrein_shell::text::listed;

use crate::markdown::outline::prose_lines;
use crate::markdown::paths::paths;
use crate::markdown::{item_text, plain_words, says_none};
use crate::secrets::finder::without_tokens;
use crate::text::clipped;
use crate::ticket::record::{Finding, FindingSeverity};

pub const FORMAT: &str = "End your report with one line for each new finding, then the ids of \
                          earlier ones that you saw fixed, if any, then the count of new ones:
- high src/a.ts:12: what goes wrong and when, and the smallest fix
Fixed: F1, F2
Findings: 1
The severities are critical, high, medium and low. Critical and high stop the work. With nothing \
                          new, end with `Findings: 0`. If you could not read or judge all of it, add a line `Incomplete: why`.";

const MAX_FINDINGS: usize = 100;
const MAX_BYTES: usize = 256 << 10;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ReviewReport {
    /// These have no ids yet.
    pub findings: Vec<Finding>,
    pub fixed: Vec<String>,
    /// Why the reviewer could not finish.
    pub incomplete: Option<String>,
    /// The report as it was written, less anything that looks like a secret.
    pub text: String,
}

fn as_id(word: &str) -> Option<String> {
    let word = word
        .trim_matches(|c: char| !c.is_alphanumeric())
        .to_uppercase();
    word.strip_prefix('F')?
        .parse::<u32>()
        .ok()
        .map(|_| word.clone())
}

/// `F1-F3` is three.
fn ids(text: &str) -> Vec<String> {
    let number = |word: &str| as_id(word)?.get(1..)?.parse::<usize>().ok();
    let of_word = |word: &str| match word
        .split_once(['-', '–'])
        .and_then(|(first, last)| number(first).zip(number(last)))
    {
        Some((first, last)) => (first..=last)
            .take(MAX_FINDINGS)
            .map(|number| format!("F{number}"))
            .collect(),
        None => Vec::from_iter(as_id(word)),
    };
    text.split([' ', ',', '/', '\t'])
        .flat_map(of_word)
        .collect()
}

fn has_any(words: &str, text: &str) -> bool {
    plain_words(text).split(' ').any(|word| listed(words, word))
}

/// Whether what is said after an id takes the claim back.
fn is_doubtful(remark: &str) -> bool {
    let words = plain_words(remark);
    let first = words
        .split(' ')
        .find(|word| !listed("is was has been it", word))
        .unwrap_or_default();
    words == "no"
        || listed(
            "not isn wasn open unresolved unfixed mostly needs stands remains",
            first,
        )
        || has_any("partly partially partial", remark)
        || ["not fixed", "still ", "but "]
            .iter()
            .any(|sign| words.contains(sign))
}

/// The ids that lead each clause in the first sentence of a `Fixed:` line.
fn fixed(value: &str) -> Result<Vec<String>, String> {
    let sentence = value
        .split(';')
        .next()
        .and_then(|clause| clause.split(". ").next())
        .unwrap_or_default()
        .replace(" and F", ", F")
        .replace(" and f", ", f");
    let mut depth = 0usize;
    let clauses = sentence.split(|c| {
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        c == ',' && depth == 0
    });
    let mut all = Vec::new();
    for clause in clauses.filter(|clause| clause.contains(char::is_alphanumeric)) {
        let words: Vec<_> = clause
            .trim_start_matches(|c: char| !c.is_alphanumeric())
            .split_whitespace()
            .filter(|word| *word != "&")
            .collect();
        let (named, remark) = words
            .split_at_checked(
                words
                    .iter()
                    .take_while(|word| !word.starts_with('(') && !ids(word).is_empty())
                    .count(),
            )
            .unwrap_or_default();
        if !(all.is_empty() && named.is_empty()) && is_doubtful(&remark.join(" ")) {
            return Err(
                "its `Fixed:` line is in doubt; give only the ids of what is wholly fixed".into(),
            );
        }
        if named.is_empty() {
            break;
        }
        all.extend(named.iter().flat_map(|word| ids(word)));
    }
    Ok(all)
}

/// What follows a blocking severity that labels a line: `### HIGH: …`, `**Critical** …`, `[High]`.
fn after_blocking_label(line: &str) -> Option<String> {
    let line = line
        .trim_start_matches(|c: char| !c.is_alphanumeric())
        .to_lowercase();
    let rest = ["critical", "high"]
        .iter()
        .find_map(|word| line.strip_prefix(word))?;
    let rest = [" findings", " issues", " severity"]
        .iter()
        .find_map(|word| rest.strip_prefix(word))
        .unwrap_or(rest)
        .trim_end();
    (rest.is_empty()
        || [":", "]", "*", ")", " (", " -", " —", " |"]
            .iter()
            .any(|mark| rest.starts_with(mark)))
    .then(|| rest.to_owned())
}

/// "None", "No issues found", or a count.
fn is_tally(text: &str) -> bool {
    let first = text
        .split(|c: char| !c.is_alphanumeric())
        .find(|word| !word.is_empty())
        .unwrap_or_default();
    let says_no =
        first.eq_ignore_ascii_case("no") && has_any("issue issues finding findings problems", text);
    paths(text).is_empty() && (first.parse::<u32>().is_ok() || says_no || says_none(text))
}

fn finding(item: &str) -> Option<Result<Finding, String>> {
    let decoration = |c: char| c.is_whitespace() || "*_`[]():—–-|,".contains(c);
    let item = item.trim_start_matches(decoration);
    let (word, rest) = item.split_at_checked(
        item.find(|c: char| !c.is_alphabetic())
            .unwrap_or(item.len()),
    )?;
    let severity: FindingSeverity = serde_json::from_value(word.to_lowercase().into()).ok()?;
    // "Low-level helpers…" is prose.
    if rest
        .strip_prefix('-')
        .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
    {
        return None;
    }
    // "Critical path: …" is prose too. If it was meant as a finding, the closing count will not
    // match and the report goes back.
    let next = rest
        .strip_prefix(' ')
        .and_then(|rest| rest.split([' ', ':']).next())
        .unwrap_or_default();
    let is_sentence = word.starts_with(char::is_uppercase)
        && word.ends_with(char::is_lowercase)
        && !next.is_empty()
        && next.chars().all(char::is_lowercase);
    if is_sentence {
        return None;
    }
    let rest = rest.trim_start_matches(|c: char| decoration(c) && !"`([_".contains(c));
    if is_tally(rest) {
        return None;
    }
    let split = match rest.strip_prefix('`') {
        Some(quoted) => quoted.split_once('`'),
        None => [": ", " — ", " – ", " - "]
            .iter()
            .filter_map(|mark| rest.split_once(mark))
            .min_by_key(|(place, _)| place.len()),
    };
    let parts = split.map(|(place, text)| {
        (
            place.trim().trim_end_matches('*'),
            text.trim_start_matches(|c: char| decoration(c) && c != '`'),
        )
    });
    Some(
        match parts.filter(|(place, text)| {
            !place.is_empty() && place.len() < 300 && !text.trim().is_empty()
        }) {
            Some((place, text)) => Ok(Finding {
                id: String::new(),
                severity,
                place: clipped(place, 300),
                text: clipped(text, 1_000),
            }),
            // A line like "Low risk overall." is prose. If it was meant as a finding, the closing
            // count will not match.
            None if matches!(severity, FindingSeverity::Low | FindingSeverity::Medium) => {
                return None;
            }
            None => Err(format!(
                "this finding has no place: \"{}\"",
                clipped(item, 60)
            )),
        },
    )
}

/// The error says what is wrong with it.
pub fn parse(text: &str) -> Result<ReviewReport, String> {
    if text.len() > MAX_BYTES {
        return Err("it is longer than 256 KiB".into());
    }
    // A model may put the closing lines in a code fence.
    let unfenced = without_tokens(text).replace("```", "");
    let mut report = ReviewReport {
        text: without_tokens(text).trim().to_owned(),
        ..ReviewReport::default()
    };
    let mut count = None;
    let mut in_finding = false;
    let mut in_fixed = false;
    let mut has_fixed_line = false;
    let mut under_blocking_label = false;
    let malformed_finding = |line: &str| {
        format!(
            "this reads as a finding, and is not in that form: \"{}\"",
            clipped(line, 60)
        )
    };
    for (_, line) in prose_lines(&unfenced) {
        let own = item_text(line).unwrap_or(line);
        let (label, value) = own
            .split_once(':')
            .map_or((String::new(), ""), |(label, value)| {
                (plain_words(label), value)
            });
        let continues = std::mem::take(&mut in_finding)
            && line.starts_with([' ', '\t'])
            && !line.trim().is_empty();
        let lists_fixed = in_fixed
            && item_text(line).is_some()
            && ids(own.split(' ').next().unwrap_or_default()).len() == 1;
        in_fixed = lists_fixed || (in_fixed && line.trim().is_empty());
        let follows_blocking_label = if line.trim().is_empty() {
            false
        } else {
            std::mem::take(&mut under_blocking_label)
        };
        if label == "fixed" || lists_fixed {
            report
                .fixed
                .extend(fixed(if lists_fixed { own } else { value })?);
            (in_fixed, has_fixed_line) =
                (lists_fixed || !value.contains(char::is_alphanumeric), true);
        } else if (label == "incomplete"
            && item_text(line).is_none()
            && !says_none(value)
            && plain_words(value) != "no")
            || plain_words(line) == "incomplete"
            || (label == "findings" && plain_words(value).starts_with("incomplete"))
        {
            let reason = clipped(value.trim_matches(['*', ' ']), 300);
            report.incomplete = Some(if reason.is_empty() {
                "it gave no reason".into()
            } else {
                reason
            });
        } else if label == "findings" && value.contains(char::is_alphanumeric) {
            let word = value
                .split(|c: char| !c.is_alphanumeric())
                .find(|word| !word.is_empty())
                .unwrap_or_default();
            count = if word.eq_ignore_ascii_case("none") {
                Some(0)
            } else {
                word.parse::<usize>().ok()
            };
        } else if let Some(found) = item_text(line).and_then(finding) {
            report.findings.push(found?);
            in_finding = true;
        } else if let Some(last) = report.findings.last_mut()
            && continues
        {
            last.text = clipped(&format!("{} {line}", last.text), 1_000);
            in_finding = true;
        } else if let Some(rest) = after_blocking_label(line) {
            under_blocking_label = !rest.contains(char::is_alphanumeric);
            // "**High** confidence" and a line of code are no findings.
            let is_titled = line.starts_with(['#', '['])
                || (rest.trim_start_matches('*').starts_with(':')
                    && line.trim_start_matches('*').starts_with(char::is_uppercase));
            if !under_blocking_label && !is_tally(&rest) && (is_titled || !paths(line).is_empty()) {
                return Err(malformed_finding(line));
            }
        } else if follows_blocking_label && item_text(line).is_some() && !is_tally(own) {
            return Err(malformed_finding(line));
        }
    }
    let calls_fixed = |sentence: &str| {
        has_any("fixed resolved addressed", sentence)
            && fixed(item_text(sentence).unwrap_or(sentence)).is_ok_and(|ids| !ids.is_empty())
    };
    if !has_fixed_line
        && unfenced
            .lines()
            .flat_map(|line| line.split(". "))
            .any(calls_fixed)
    {
        return Err("it calls a finding fixed, and has no `Fixed:` line".into());
    }
    match count {
        None if report.incomplete.is_some() => Ok(report),
        None => Err("it has no closing `Findings: N` line".into()),
        Some(count) if count > MAX_FINDINGS => Err(format!(
            "it has more than {MAX_FINDINGS} findings; keep the worst"
        )),
        Some(count) if count != report.findings.len() => Err(format!(
            "it says `Findings: {count}`, and {} of its lines read as findings",
            report.findings.len()
        )),
        Some(_) => Ok(report),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn findings_are_read_as_models_write_them() {
        for line in [
            "- high src/a.ts:12: it breaks",
            "* **High** `src/a.ts:12` — it breaks",
            "1. [HIGH] src/a.ts:12 - it breaks",
            "- high: src/a.ts:12: it\r\n  breaks",
        ] {
            let report = parse(&format!(
                "I read it.\n- Low-level parts are fine.\n{line}\n\n**Findings:** 1"
            ))
            .unwrap();
            assert_eq!(
                report.findings[0].line(),
                " high src/a.ts:12: it breaks",
                "{line}"
            );
        }
        assert_eq!(
            parse("```\nFixed: F1, f2 and F3. F4 is still open\nFindings: 0\n```")
                .unwrap()
                .fixed,
            ["F1", "F2", "F3"]
        );
    }

    #[test]
    fn fixes_and_tallies_are_read_as_models_write_them() {
        for said in [
            "Fixed:\n- F1\n- F2: rounds up now",
            "Fixed: F1-F2",
            "Fixed: F1 (now rounds only once), F2 (F3 needs more work)",
            "Fixed: F1 and F2 — F3 stands",
            "Fixed: F1 (rounding), F2 (null check)",
        ] {
            let report = parse(&format!(
                "High-level: fine.\n- Critical: 0\n- Low risk overall.\n### \
                 High\nNone.\n\n{said}\nFindings: 0"
            ))
            .unwrap();
            assert_eq!(report.fixed, ["F1", "F2"], "{said}");
        }
    }

    #[test]
    fn a_clean_report_may_speak_of_severities() {
        for text in [
            "### Critical\nNo critical issues found.",
            "Critical: no issues found",
            "High: 0, Medium: 0",
            "### High\n---",
            "**High** confidence in this.",
            "```\nhigh: limit * 2,\n```",
            "The F5 refresh bug is fixed.",
        ] {
            assert_eq!(
                parse(&format!("{text}\nFindings: 0")),
                Ok(ReviewReport {
                    text: format!("{text}\nFindings: 0"),
                    ..ReviewReport::default()
                }),
                "{text}"
            );
        }
    }

    #[test]
    fn a_report_that_could_hide_a_finding_is_malformed() {
        for text in [
            "Looks good.",
            "- high a.ts: it breaks\nFindings: 0",
            "It breaks.\nFindings: 1",
            "- high it breaks\nFindings: 1",
            "Fixed: F1 is NOT fixed, it still rounds down\nFindings: 0",
            "Fixed: F1 (partly)\nFindings: 0",
            "Fixed: F1, F2 unresolved\nFindings: 0",
            "Fixed:\n- F1: yes\n- F2: no\nFindings: 0",
            "F1 is fixed. F2 is fixed.\nFindings: 0",
            "### HIGH: SQL injection in a.js:1\nFindings: 0",
            "**Critical** a.js:1: leaks\nFindings: 0",
            "### [HIGH] it leaks\n- low a.js: a name\nFindings: 1",
            "## High\n\n- a.js:1: it leaks\nFindings: 0",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
