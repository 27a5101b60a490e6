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
                          new, end with `Findings: 0`. If you could not read or judge all of it, \
                          add a line `Incomplete: why`.";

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

/// The word as a finding's id, such as `F1`.
fn as_id(word: &str) -> Option<String> {
    let word = word
        .trim_matches(|c: char| !c.is_alphanumeric())
        .to_uppercase();
    let is_id = word.strip_prefix('F')?.parse::<u32>().is_ok();
    is_id.then_some(word)
}

/// The ids in a text. A range such as `F1-F3` stands for each of its ids.
fn ids(text: &str) -> Vec<String> {
    let number = |word: &str| as_id(word)?.get(1..)?.parse::<usize>().ok();
    let mut ids = Vec::new();
    for word in text.split([' ', ',', '/', '\t']) {
        if let Some((first, last)) = word.split_once(['-', '–'])
            && let (Some(first), Some(last)) = (number(first), number(last))
        {
            let numbers = (first..=last).take(MAX_FINDINGS);
            ids.extend(numbers.map(|number| format!("F{number}")));
        } else {
            ids.extend(as_id(word));
        }
    }
    ids
}

fn first_word(text: &str) -> &str {
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    words.find(|word| !word.is_empty()).unwrap_or_default()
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
        let is_id = |word: &&&str| !word.starts_with('(') && !ids(word).is_empty();
        let (named, remark) = words.split_at(words.iter().take_while(is_id).count());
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

/// Whether a text only counts findings, as "None", "No issues found" and a number do.
fn is_tally(text: &str) -> bool {
    let first = first_word(text);
    let says_no =
        first.eq_ignore_ascii_case("no") && has_any("issue issues finding findings problems", text);
    paths(text).is_empty() && (first.parse::<u32>().is_ok() || says_no || says_none(text))
}

/// The severity with which a list's item starts, and the rest of the item.
fn split_severity(item: &str) -> Option<(FindingSeverity, &str)> {
    let end = item.find(|c: char| !c.is_alphabetic());
    let (word, rest) = item.split_at_checked(end.unwrap_or(item.len()))?;
    let severity = serde_json::from_value(word.to_lowercase().into()).ok()?;
    // "Low-level helpers…" is prose.
    let is_compound = rest
        .strip_prefix('-')
        .is_some_and(|rest| rest.starts_with(char::is_alphabetic));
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
    let rest = rest.trim_start_matches(|c: char| is_decoration(c) && !"`([_".contains(c));
    (!is_compound && !is_sentence && !is_tally(rest)).then_some((severity, rest))
}

/// Splits what follows a severity into the finding's place and its text.
fn split_place(rest: &str) -> Option<(&str, &str)> {
    let (place, text) = match rest.strip_prefix('`') {
        Some(quoted) => quoted.split_once('`')?,
        None => [": ", " — ", " – ", " - "]
            .iter()
            .filter_map(|mark| rest.split_once(mark))
            .min_by_key(|(place, _)| place.len())?,
    };
    let place = place.trim().trim_end_matches('*');
    let text = text.trim_start_matches(|c: char| is_decoration(c) && c != '`');
    (!place.is_empty() && place.len() < 300 && !text.is_empty()).then_some((place, text))
}

fn is_decoration(c: char) -> bool {
    c.is_whitespace() || "*_`[]():—–-|,".contains(c)
}

/// The finding that a list's item gives, or `None` if the item is prose.
fn finding(item: &str) -> Result<Option<Finding>, String> {
    let item = item.trim_start_matches(is_decoration);
    let Some((severity, rest)) = split_severity(item) else {
        return Ok(None);
    };
    match split_place(rest) {
        Some((place, text)) => Ok(Some(Finding {
            id: String::new(),
            severity,
            place: clipped(place, 300),
            text: clipped(text, 1_000),
        })),
        // A line like "Low risk overall." is prose. If it was meant as a finding, the closing count
        // will not match.
        None if severity < FindingSeverity::High => Ok(None),
        None => Err(format!(
            "this finding has no place: \"{}\"",
            clipped(item, 60)
        )),
    }
}

/// What the line above was, where that changes how a line is read.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Above {
    #[default]
    Other,
    /// An indented line continues the finding.
    Finding,
    /// It was `Fixed:` alone, or an item of the list below that.
    FixedList,
    /// It was a bare label such as `### High`, so an item below it may be a finding.
    BlockingLabel,
}

#[derive(Default)]
struct Reader {
    report: ReviewReport,
    /// The number on the `Findings:` line.
    count: Option<usize>,
    has_fixed_line: bool,
    above: Above,
}

impl Reader {
    fn read(&mut self, line: &str) -> Result<(), String> {
        if line.trim().is_empty() {
            // A blank line ends a finding, but may stand between a label and its list.
            if self.above == Above::Finding {
                self.above = Above::Other;
            }
            return Ok(());
        }
        let above = std::mem::take(&mut self.above);
        let item = item_text(line);
        let (label, value) = item.unwrap_or(line).split_once(':').unwrap_or_default();
        let label = plain_words(label);
        if above == Above::FixedList
            && let Some(item) = item
            && ids(item.split(' ').next().unwrap_or_default()).len() == 1
        {
            self.report.fixed.extend(fixed(item)?);
            self.above = Above::FixedList;
        } else if label == "fixed" {
            self.report.fixed.extend(fixed(value)?);
            self.has_fixed_line = true;
            if !value.contains(char::is_alphanumeric) {
                self.above = Above::FixedList;
            }
        } else if let Some(reason) = reason_for_incomplete(line, &label, value) {
            self.report.incomplete = Some(reason);
        } else if label == "findings" && value.contains(char::is_alphanumeric) {
            self.count = match first_word(value) {
                word if word.eq_ignore_ascii_case("none") => Some(0),
                word => word.parse().ok(),
            };
        } else if let Some(item) = item
            && let Some(finding) = finding(item)?
        {
            self.report.findings.push(finding);
            self.above = Above::Finding;
        } else if above == Above::Finding
            && line.starts_with([' ', '\t'])
            && let Some(last) = self.report.findings.last_mut()
        {
            last.text = clipped(&format!("{} {line}", last.text), 1_000);
            self.above = Above::Finding;
        } else {
            self.read_prose(line, above)?;
        }
        Ok(())
    }

    /// Sends the report back if a line that gave no finding may still be a blocking one.
    fn read_prose(&mut self, line: &str, above: Above) -> Result<(), String> {
        let may_be_finding = match after_blocking_label(line) {
            Some(rest) if !rest.contains(char::is_alphanumeric) => {
                self.above = Above::BlockingLabel;
                false
            }
            Some(rest) => {
                // "**High** confidence" and a line of code are no findings.
                let is_titled = line.starts_with(['#', '['])
                    || (rest.trim_start_matches('*').starts_with(':')
                        && line.trim_start_matches('*').starts_with(char::is_uppercase));
                !is_tally(&rest) && (is_titled || !paths(line).is_empty())
            }
            None => {
                above == Above::BlockingLabel && item_text(line).is_some_and(|item| !is_tally(item))
            }
        };
        if may_be_finding {
            return Err(format!(
                "this reads as a finding, and is not in that form: \"{}\"",
                clipped(line, 60)
            ));
        }
        Ok(())
    }
}

/// Why the review is incomplete, if this line says that it is. `label` and `value` are what stands
/// on either side of the line's colon.
fn reason_for_incomplete(line: &str, label: &str, value: &str) -> Option<String> {
    let says_so = match label {
        "incomplete" => {
            item_text(line).is_none() && !says_none(value) && plain_words(value) != "no"
        }
        "findings" => plain_words(value).starts_with("incomplete"),
        _ => false,
    };
    if !says_so && plain_words(line) != "incomplete" {
        return None;
    }
    let reason = clipped(value.trim_matches(['*', ' ']), 300);
    if reason.is_empty() {
        return Some("it gave no reason".into());
    }
    Some(reason)
}

/// Whether a sentence says that a finding is fixed, as "F1 is fixed" does.
fn claims_a_fix(sentence: &str) -> bool {
    has_any("fixed resolved addressed", sentence)
        && fixed(item_text(sentence).unwrap_or(sentence)).is_ok_and(|ids| !ids.is_empty())
}

/// Reads a whole report. The error says what is wrong with it.
pub fn parse(text: &str) -> Result<ReviewReport, String> {
    if text.len() > MAX_BYTES {
        return Err("it is longer than 256 KiB".into());
    }
    let text = without_tokens(text);
    // A model may put the closing lines in a code fence.
    let unfenced = text.replace("```", "");
    let mut reader = Reader::default();
    for (_, line) in prose_lines(&unfenced) {
        reader.read(line)?;
    }
    let mut sentences = unfenced.lines().flat_map(|line| line.split(". "));
    if !reader.has_fixed_line && sentences.any(claims_a_fix) {
        return Err("it calls a finding fixed, and has no `Fixed:` line".into());
    }
    let report = ReviewReport {
        text: text.trim().to_owned(),
        ..reader.report
    };
    match reader.count {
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
