//! The events of `go test -json`, one to a line.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::results::{TestResult, TestStatus};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GoEvent {
    action: String,
    package: Option<String>,
    test: Option<String>,
    output: Option<String>,
    import_path: Option<String>,
    failed_build: Option<String>,
}

fn event(line: &str) -> Option<GoEvent> {
    line.starts_with('{')
        .then(|| serde_json::from_str(line).ok())?
}

pub fn read(output: &str) -> Option<Vec<TestResult>> {
    let mut tests = Vec::new();
    let mut has_events = false;
    let mut build_output: BTreeMap<String, String> = BTreeMap::new();
    let mut with_failed_test = BTreeSet::new();
    for event in output.lines().filter_map(event) {
        has_events = true;
        let place = event.package.unwrap_or_default();
        let (name, status) = match (event.action.as_str(), event.test) {
            ("build-output", _) => {
                build_output
                    .entry(event.import_path.unwrap_or_default())
                    .or_default()
                    .push_str(&event.output.unwrap_or_default());
                continue;
            }
            ("fail", None) if !with_failed_test.contains(&place) => {
                let message = event
                    .failed_build
                    .and_then(|build| build_output.get(&build).cloned());
                tests.push(TestResult::not_loaded(place, message.unwrap_or_default()));
                continue;
            }
            ("pass", Some(name)) => (name, TestStatus::Passed),
            ("skip", Some(name)) => (name, TestStatus::Skipped),
            ("fail", Some(name)) => {
                with_failed_test.insert(place.clone());
                (name, TestStatus::failed(""))
            }
            _ => continue,
        };
        let title = name.split('/').next().unwrap_or_default().to_owned();
        tests.push(TestResult {
            place,
            name,
            title,
            status,
        });
    }
    has_events.then_some(tests)
}

/// Turns events back into what `go test` prints without `-json`. Any other line stays as it is.
pub fn as_plain_output(output: &str) -> String {
    let mut plain = String::new();
    // A test's lines are held back until it is known to have failed.
    let mut held: BTreeMap<_, String> = BTreeMap::new();
    for line in output.split_inclusive('\n') {
        let Some(event) = event(line) else {
            plain.push_str(line);
            continue;
        };
        let text = event
            .output
            .filter(|text| !text.starts_with("=== "))
            .unwrap_or_default();
        let Some(test) = event.test else {
            plain.push_str(&text);
            continue;
        };
        let key = (event.package, test);
        match event.action.as_str() {
            "fail" => plain.push_str(&held.remove(&key).unwrap_or_default()),
            "pass" | "skip" => drop(held.remove(&key)),
            _ => held.entry(key).or_default().push_str(&text),
        }
    }
    // What is left belongs to tests that never ended.
    plain.extend(held.into_values());
    plain
}
