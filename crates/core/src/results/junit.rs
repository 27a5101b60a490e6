//! JUnit XML, which pytest, node, bun, playwright and most other runners can write.

use std::collections::BTreeSet;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::results::{RunPlace, TestResult, TestStatus};

/// One `<testcase>`, as the report has it.
#[derive(Default)]
struct Case {
    name: String,
    class: String,
    file: String,
    is_skipped: bool,
    /// It is marked as still to do, so its failure fails no run.
    may_fail: bool,
    failure: Option<Failure>,
}

#[derive(Default)]
struct Failure {
    kind: String,
    message: String,
    text: String,
}

pub fn attribute(element: &BytesStart, name: &str) -> String {
    let found = element.try_get_attribute(name).ok().flatten();
    found
        .and_then(|attribute| {
            Some(
                attribute
                    .normalized_value(quick_xml::XmlVersion::Implicit1_0)
                    .ok()?
                    .into_owned(),
            )
        })
        .unwrap_or_default()
}

/// `None` if the text is not a whole report, as when its runner was killed.
pub fn read(report: &str, place: RunPlace) -> Option<Vec<TestResult>> {
    let mut reader = Reader::from_str(report);
    reader.config_mut().expand_empty_elements = true;
    let mut tests = Vec::new();
    let mut suites = Vec::new();
    let mut case: Option<Case> = None;
    let mut has_suite = false;
    loop {
        match reader.read_event().ok()? {
            Event::Start(element) => match (element.local_name().as_ref(), &mut case) {
                ("testsuites", _) => has_suite = true,
                ("testsuite", _) => {
                    has_suite = true;
                    suites.push(attribute(&element, "name"));
                }
                ("testcase", _) => {
                    case = Some(Case {
                        name: attribute(&element, "name"),
                        class: attribute(&element, "classname"),
                        file: attribute(&element, "file"),
                        ..Case::default()
                    });
                }
                ("skipped", Some(case)) => {
                    case.is_skipped = true;
                    case.may_fail |= attribute(&element, "type") == "todo";
                }
                ("failure" | "error", Some(case)) => {
                    let raw = reader.read_text(element.name()).ok()?;
                    let text = quick_xml::escape::unescape(&raw)
                        .map_or_else(|_| raw.to_string(), |text| text.into_owned());
                    case.failure = Some(Failure {
                        kind: attribute(&element, "type"),
                        message: attribute(&element, "message"),
                        text,
                    });
                }
                _ => {}
            },
            Event::End(element) => match element.local_name().as_ref() {
                "testsuite" => drop(suites.pop()),
                "testcase" => tests.extend(case.take()?.result(&suites, place)),
                _ => {}
            },
            Event::Comment(text) => {
                if let Some(total) = text
                    .trim()
                    .strip_prefix("fail ")
                    .and_then(|total| total.parse().ok())
                {
                    tests.extend(unlisted_failure(&tests, total));
                }
            }
            Event::Eof => {
                return (has_suite && suites.is_empty() && case.is_none()).then_some(tests);
            }
            _ => {}
        }
    }
}

impl Failure {
    /// The text that starts with the type of what was thrown. node and pytest's fixtures each wrap that in words of their own.
    fn thrown(&self) -> &str {
        let cause = self
            .text
            .lines()
            .find_map(|line| line.trim_start().strip_prefix("cause: "));
        match (self.kind.as_str(), cause) {
            ("testCodeFailure" | "hookFailed", Some(cause)) => cause,
            ("", _) => self.message.trim_start_matches("failed on setup with \""),
            (kind, _) => kind,
        }
    }
}

/// node leaves out a test that fails after its subtests have passed, but for the total in a comment.
fn unlisted_failure(tests: &[TestResult], total: usize) -> Option<TestResult> {
    let mut listed = BTreeSet::new();
    let mut count = 0;
    for test in tests.iter().filter(|test| test.is_failure()) {
        count += 1;
        listed.extend(
            test.name
                .match_indices("::")
                .filter_map(|(at, _)| test.name.get(..at)),
        );
    }
    (total > count + listed.len()).then(|| TestResult {
        place: String::new(),
        name: "a test that fails after its subtests".into(),
        title: String::new(),
        status: TestStatus::failed(""),
    })
}

impl Case {
    fn result(self, suites: &[String], place: RunPlace) -> Option<TestResult> {
        // node gives every test the class "test", and lists a file that declared none as a test.
        let is_nodes = self.class == "test";
        if let Some(file) = is_nodes.then(|| place.file(&self.name)).flatten() {
            return self
                .failure
                .map(|_| TestResult::not_loaded(file, String::new()));
        }
        let file = place.file(&self.file).or_else(|| place.file(&self.class));
        // pytest and bun each have a name for a failure outside any test.
        if let Some(failure) = &self.failure
            && (failure.message == "collection failure" || self.name == "(unhandled error)")
        {
            return Some(TestResult::not_loaded(
                file.unwrap_or(self.name),
                failure.text.clone(),
            ));
        }
        if let Some(failure) = self.failure.as_ref().filter(|failure| {
            failure
                .text
                .lines()
                .any(|line| line.contains(" fixture '") && line.ends_with("' not found"))
        }) {
            return Some(TestResult::not_loaded(
                file.unwrap_or(self.name),
                failure.text.clone(),
            ));
        }
        let groups = if is_nodes {
            suites.join("::")
        } else {
            self.class_in_file(file.is_some())
        };
        let status = match &self.failure {
            // One subtest may be skipped while another fails.
            Some(failure) if !self.may_fail => TestStatus::failed(failure.thrown()),
            _ if self.is_skipped => TestStatus::Skipped,
            _ => TestStatus::Passed,
        };
        Some(TestResult {
            place: file.unwrap_or_else(|| {
                if is_nodes {
                    String::new()
                } else {
                    self.class.clone()
                }
            }),
            name: if groups.is_empty() {
                self.name.clone()
            } else {
                format!("{groups}::{}", self.name)
            },
            title: without_case(&self.name).to_owned(),
            status,
        })
    }

    /// What the class adds to the file. pytest starts it with the file's module.
    fn class_in_file(&self, has_file: bool) -> String {
        if !has_file || self.file.is_empty() {
            return String::new();
        }
        let module = self.file.trim_end_matches(".py").replace(['/', '\\'], ".");
        match self.class.strip_prefix(&module) {
            Some(rest) => rest.trim_start_matches('.').replace('.', "::"),
            None => self.class.clone(),
        }
    }
}

/// `test_rate[5-1]` and `rate(int)[2]` are cases of one function.
fn without_case(name: &str) -> &str {
    let function = name.split(['[', '(']).next().unwrap_or(name);
    if function.is_empty() || function.contains(' ') {
        name
    } else {
        function
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use checkrein_shell::in_memory::InMemory;

    use super::*;

    #[test]
    #[rustfmt::skip]
    fn a_failure_is_found_and_typed_wherever_the_runner_puts_it() {
        for (inside, after, error) in [
            (r#"<failure type="testCodeFailure"> cause: ReferenceError [Error]: a</failure>"#, "", Some("ReferenceError")),
            (r#"<error message="failed on setup with &quot;NameError: a&quot;"/>"#, "", Some("NameError")),
            ("<skipped/><failure/>", "", Some("")),
            (r#"<skipped type="todo"/><failure/>"#, "", None),
            ("", "<!-- fail 1 -->", Some("")),
            ("", "<!-- fail 0 -->", None),
        ] {
            let report = format!(r#"<testsuites><testcase name="a">{inside}</testcase>{after}</testsuites>"#);
            let place = RunPlace { disk: &InMemory::default(), root: Path::new("/"), folder: Path::new("/") };
            let failed = read(&report, place).unwrap().into_iter().find(TestResult::is_failure);
            let wanted = error.map(|error| TestStatus::Failed { error: error.into() });
            assert_eq!(failed.map(|test| test.status), wanted, "{report}");
        }
    }
}
