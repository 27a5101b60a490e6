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

/// The value of an attribute, which is empty if it is missing or cannot be read.
pub fn attribute(element: &BytesStart, name: &str) -> String {
    let Ok(Some(attribute)) = element.try_get_attribute(name) else {
        return String::new();
    };
    let value = attribute.normalized_value(quick_xml::XmlVersion::Implicit1_0);
    value.unwrap_or_default().into_owned()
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
                if let Some(total) = text.trim().strip_prefix("fail ")
                    && let Ok(total) = total.parse()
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
    /// Whether pytest could not collect a file, or find a fixture, so that the test never began.
    fn is_of_loading(&self) -> bool {
        let lacks_fixture =
            |line: &str| line.contains(" fixture '") && line.ends_with("' not found");
        self.message == "collection failure" || self.text.lines().any(lacks_fixture)
    }
    /// The text that starts with the type of what was thrown. node and pytest's fixtures each wrap
    /// that in words of their own.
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

/// A result for a test that fails after its subtests have passed. node does not list such a test,
/// but counts it in the `total` of failures that it gives in a comment.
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
        if is_nodes && let Some(file) = place.file(&self.name) {
            return self
                .failure
                .map(|_| TestResult::not_loaded(file, String::new()));
        }
        let file = place.file(&self.file).or_else(|| place.file(&self.class));
        // "(unhandled error)" is bun's name for a failure outside any test.
        if let Some(failure) = &self.failure
            && (failure.is_of_loading() || self.name == "(unhandled error)")
        {
            let place = file.unwrap_or(self.name);
            return Some(TestResult::not_loaded(place, failure.text.clone()));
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
            place: match file {
                Some(file) => file,
                None if is_nodes => String::new(),
                None => self.class,
            },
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
