//! The TRX report of `dotnet test`.

use quick_xml::Reader;
use quick_xml::events::Event;

use crate::results::junit::attribute;
use crate::results::{TestResult, TestStatus};

/// `None` if the text is not a whole report.
pub fn read(report: &str) -> Option<Vec<TestResult>> {
    let mut reader = Reader::from_str(report);
    let mut tests = Vec::new();
    loop {
        match reader.read_event().ok()? {
            Event::Start(element) | Event::Empty(element)
                if element.local_name().as_ref() == "UnitTestResult" =>
            {
                let name = attribute(&element, "testName");
                let method = name
                    .split('(')
                    .next()
                    .and_then(|full| full.rsplit('.').next())
                    .unwrap_or_default();
                let status = match attribute(&element, "outcome").as_str() {
                    "Passed" => TestStatus::Passed,
                    "NotExecuted" | "Inconclusive" => TestStatus::Skipped,
                    _ => TestStatus::failed(""),
                };
                tests.push(TestResult {
                    place: String::new(),
                    title: method.to_owned(),
                    name,
                    status,
                });
            }
            Event::End(element) if element.local_name().as_ref() == "TestRun" => {
                return Some(tests);
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_result_is_read_from_a_whole_report() {
        let report = r#"<TestRun><Results><UnitTestResult testName="Shop.TaxTests.Rate(x: 1.5)" outcome="Failed"/></Results>"#;
        assert_eq!(super::read(report), None);
        let tests = super::read(&format!("{report}</TestRun>")).unwrap();
        assert!(tests[0].title == "Rate" && tests[0].is_failure());
    }
}
