//! RSpec's JSON, and the list that minitest prints when it is verbose.

use serde_json::Value;

use crate::results::{RunPlace, TestResult, TestStatus};

fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

pub fn read_rspec(report: &str, place: RunPlace) -> Option<Vec<TestResult>> {
    let report: Value = serde_json::from_str(report).ok()?;
    let result = |example: &Value| {
        let path = text(example, "/file_path");
        TestResult {
            place: place.file(path).unwrap_or(path.into()),
            name: text(example, "/full_description").into(),
            title: text(example, "/description").into(),
            status: match text(example, "/status") {
                "passed" => TestStatus::Passed,
                "pending" => TestStatus::Skipped,
                // The error's type is left out. Elsewhere a `NameError` marks a mistake in the
                // test, but Ruby raises it for missing code too.
                _ => TestStatus::failed(""),
            },
        }
    };
    let mut tests: Vec<_> = report
        .get("examples")?
        .as_array()?
        .iter()
        .map(result)
        .collect();
    if report
        .pointer("/summary/errors_outside_of_examples_count")
        .and_then(Value::as_u64)
        > Some(0)
    {
        let messages = report
            .get("messages")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        let message: String = messages.filter_map(Value::as_str).collect();
        let path = message
            .split("while loading ")
            .nth(1)
            .and_then(|rest| rest.lines().next());
        let file = path.and_then(|path| place.file(path.trim_end_matches('.')));
        tests.push(TestResult::not_loaded(
            file.unwrap_or("rspec".into()),
            message,
        ));
    }
    Some(tests)
}

/// Each test has a line such as `TaxTest#test_rate = 0.01 s = .`. `None` unless the run's own count
/// agrees.
pub fn read_minitest(output: &str) -> Option<Vec<TestResult>> {
    let result = |line: &str| {
        let (rest, mark) = line.trim_end().rsplit_once(" s = ")?;
        let (class, name) = rest.rsplit_once(" = ")?.0.split_once('#')?;
        let status = match mark {
            "." => TestStatus::Passed,
            "S" => TestStatus::Skipped,
            _ => TestStatus::failed(""),
        };
        // A spec's tests are numbered by their order, which changes as tests are added.
        let numbered = name
            .strip_prefix("test_")
            .and_then(|rest| rest.split_once('_'))
            .filter(|(number, _)| number.len() == 4 && number.parse::<u16>().is_ok());
        let title = numbered.map_or(name, |(_, title)| title);
        Some(TestResult {
            place: class.into(),
            name: title.into(),
            title: title.into(),
            status,
        })
    };
    let tests: Vec<_> = output.lines().filter_map(result).collect();
    let counts: Vec<usize> = output
        .lines()
        .filter_map(|line| line.split_once(" runs, ")?.0.parse().ok())
        .collect();
    let total = counts.into_iter().reduce(usize::saturating_add)?;
    (total == tests.len()).then_some(tests)
}
