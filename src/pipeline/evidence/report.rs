//! A reviewer's report, from its text.

use crate::{
    markdown::{item_text, plain_words, prose_lines},
    pipeline::record::{Finding, Severity},
    text::clipped,
};

pub const FORMAT: &str = "End your report with one line for each new finding, then the ids of earlier ones that you saw fixed, if any, then the count of new ones:
- high src/a.ts:12: what goes wrong and when, and the smallest fix
Fixed: F1, F2
Findings: 1
The severities are critical, high, medium and low. Critical and high stop the work. With nothing new, end with `Findings: 0`.";

const MAX_FINDINGS: usize = 100;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Without ids yet.
    pub findings: Vec<Finding>,
    pub fixed: Vec<String>,
}

fn as_id(word: &str) -> Option<String> {
    let word = word.trim_matches(|c: char| !c.is_alphanumeric()).to_uppercase();
    word.strip_prefix('F')?.parse::<u32>().ok().map(|_| word.clone())
}

fn finding(item: &str) -> Option<Result<Finding, String>> {
    let decoration = |c: char| c.is_whitespace() || "*_`[]():—–-|,".contains(c);
    let item = item.trim_start_matches(decoration);
    let (word, rest) =
        item.split_at_checked(item.find(|c: char| !c.is_alphabetic()).unwrap_or(item.len()))?;
    let severity: Severity = serde_json::from_value(word.to_lowercase().into()).ok()?;
    // "Low-level helpers…" is prose.
    if rest.strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_alphabetic)) {
        return None;
    }
    let rest = rest.trim_start_matches(|c: char| decoration(c) && !"`([_".contains(c));
    let split = match rest.strip_prefix('`') {
        Some(quoted) => quoted.split_once('`'),
        None => [": ", " — ", " – ", " - "]
            .iter()
            .filter_map(|mark| rest.split_once(mark))
            .min_by_key(|(place, _)| place.len()),
    };
    let parts = split.map(|(place, text)| {
        (place.trim().trim_end_matches('*'), text.trim_start_matches(|c: char| decoration(c) && c != '`'))
    });
    Some(
        match parts.filter(|(place, text)| !place.is_empty() && place.len() < 300 && !text.trim().is_empty())
        {
            Some((place, text)) => Ok(Finding {
                id: String::new(),
                severity,
                place: clipped(place, 300),
                text: clipped(text, 1_000),
            }),
            None => Err(format!("this finding has no place: \"{}\"", clipped(item, 60))),
        },
    )
}

/// The error says what is wrong with it.
pub fn parse(text: &str) -> Result<Report, String> {
    // A model may put the closing lines in a code fence.
    let unfenced = crate::secrets::masked(text).replace("```", "");
    let (mut report, mut count, mut in_finding) = (Report::default(), None, false);
    for (_, line) in prose_lines(&unfenced) {
        let own = item_text(line).unwrap_or(line);
        let (label, value) =
            own.split_once(':').map_or((String::new(), ""), |(label, value)| (plain_words(label), value));
        let continues =
            std::mem::take(&mut in_finding) && line.starts_with([' ', '\t']) && !line.trim().is_empty();
        if label == "fixed" {
            // Only the leading ids count: "Fixed: F1. F2 is still open".
            let words = value
                .split_inclusive([' ', ','])
                .filter(|word| word.contains(char::is_alphanumeric) && word.trim() != "and");
            let mut has_ended = false;
            report.fixed.extend(words.map_while(|word| {
                as_id(word).filter(|_| !std::mem::replace(&mut has_ended, word.contains(['.', ';'])))
            }));
        } else if label == "findings" && value.contains(char::is_alphanumeric) {
            let word =
                value.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or_default();
            count = if word.eq_ignore_ascii_case("none") { Some(0) } else { word.parse::<usize>().ok() };
        } else if let Some(found) = item_text(line).and_then(finding) {
            report.findings.push(found?);
            in_finding = true;
        } else if let Some(last) = report.findings.last_mut().filter(|_| continues) {
            last.text = clipped(&format!("{} {line}", last.text), 1_000);
            in_finding = true;
        }
    }
    match count {
        None => Err("it has no closing `Findings: N` line".into()),
        Some(count) if count > MAX_FINDINGS => {
            Err(format!("it has more than {MAX_FINDINGS} findings; keep the worst"))
        }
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
            let report =
                parse(&format!("I read it.\n- Low-level parts are fine.\n{line}\n\n**Findings:** 1"))
                    .unwrap();
            assert_eq!(report.findings[0].line(), " high src/a.ts:12: it breaks", "{line}");
        }
        assert_eq!(
            parse("```\nFixed: F1, f2 and F3. F4 is still open\nFindings: 0\n```").unwrap().fixed,
            ["F1", "F2", "F3"]
        );
    }

    #[test]
    fn a_report_that_could_hide_a_finding_is_malformed() {
        for text in [
            "Looks good.",
            "- high a.ts: it breaks\nFindings: 0",
            "It breaks.\nFindings: 1",
            "- high it breaks\nFindings: 1",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
