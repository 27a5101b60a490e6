//! The JSON of jest, which vitest writes too.

use serde::Deserialize;

use crate::results::{RunPlace, TestResult, TestStatus};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: String,
    #[serde(default)]
    message: String,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

pub fn read(report: &str, place: RunPlace) -> Option<Vec<TestResult>> {
    let mut tests = Vec::new();
    for file in serde_json::from_str::<JestReport>(report)
        .ok()?
        .test_results
    {
        let path = place.file(&file.name).unwrap_or(file.name);
        if file.status == "failed"
            && file
                .assertion_results
                .iter()
                .all(|test| test.status != "failed")
        {
            tests.push(TestResult::not_loaded(path.clone(), file.message));
        }
        for mut test in file.assertion_results {
            let status = match test.status.as_str() {
                "passed" => TestStatus::Passed,
                "failed" => TestStatus::failed(
                    test.failure_messages
                        .iter()
                        .flatten()
                        .next()
                        .map_or("", String::as_str),
                ),
                _ => TestStatus::Skipped,
            };
            test.ancestor_titles.retain(|title| !title.is_empty());
            test.ancestor_titles.push(test.title.clone());
            tests.push(TestResult {
                place: path.clone(),
                name: test.ancestor_titles.join(" > "),
                title: test.title,
                status,
            });
        }
    }
    Some(tests)
}
