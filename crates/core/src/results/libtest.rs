//! The lines of Rust's test harness under `cargo test`. Stable Rust has no other report.
//!
//! Each test program prints `running N tests`, a line for each test, the output and then the names
//! of those that failed, and a summary whose counts add up to N. A test's child process can break
//! into a line, so a failure is taken from the closing list.

use crate::results::{TestResult, TestStatus};

/// One test program that has begun and not ended.
struct Program {
    announced: usize,
    tests: Vec<TestResult>,
    /// `None` until the first `failures:` line. Then, the names under the latest one.
    failed: Option<Vec<String>>,
}

pub fn read(output: &str) -> Option<Vec<TestResult>> {
    let mut tests = Vec::new();
    let mut has_report = false;
    let mut place = String::new();
    let mut running: Option<Program> = None;
    for line in output.lines() {
        if let Some(program) = &mut running {
            if summed(line) == Some(program.announced) {
                tests.extend(running.take()?.results());
            } else if line.starts_with("error: test failed, to rerun") && program.failed.is_none() {
                // The program crashed before its summary.
                tests.push(TestResult::not_loaded(place.clone(), String::new()));
                running = None;
            } else {
                program.add(line, &place);
            }
        } else if let Some(target) = target(line) {
            place = target;
        } else if let Some(announced) = announced(line) {
            has_report = true;
            running = Some(Program {
                announced,
                tests: Vec::new(),
                failed: None,
            });
        } else if let Some(rest) = line.strip_prefix("error: could not compile `") {
            has_report = true;
            tests.push(TestResult::not_loaded(
                rest.split('`').next()?.to_owned(),
                String::new(),
            ));
        }
    }
    tests.extend(running.map(|_| TestResult::not_loaded(place, String::new())));
    has_report.then_some(tests)
}

/// Reads `Running unittests src/lib.rs (target/debug/deps/shop-d4fd49)` as `shop src/lib.rs`.
fn target(line: &str) -> Option<String> {
    if let Some(name) = line.trim_start().strip_prefix("Doc-tests ") {
        return Some(format!("{name} docs"));
    }
    let (source, program) = line
        .trim_start()
        .strip_prefix("Running ")?
        .rsplit_once(" (")?;
    let (name, _) = program.rsplit(['/', '\\']).next()?.rsplit_once('-')?;
    Some(match source.strip_prefix("unittests ") {
        Some(source) => format!("{name} {source}"),
        None => source.to_owned(),
    })
}

fn announced(line: &str) -> Option<usize> {
    let (count, noun) = line.strip_prefix("running ")?.split_once(' ')?;
    if !noun.starts_with("test") {
        return None;
    }
    count.parse().ok()
}

/// Adds up those that passed, failed, were ignored and were measured.
fn summed(line: &str) -> Option<usize> {
    let (_, counts) = line.strip_prefix("test result: ")?.split_once(". ")?;
    counts.split("; ").take(4).try_fold(0usize, |sum, count| {
        sum.checked_add(count.split(' ').next()?.parse().ok()?)
    })
}

/// A test's name without the parts that vary. A doc test's name holds its line number, which moves
/// with any edit above it.
fn stable_name(name: &str) -> &str {
    let name = name.split(" (line ").next().unwrap_or(name);
    name.trim_end_matches(" - should panic")
}

impl Program {
    fn add(&mut self, line: &str, place: &str) {
        if line == "failures:" {
            self.failed = Some(Vec::new());
        } else if let Some(failed) = &mut self.failed {
            failed.extend(
                line.strip_prefix("    ")
                    .map(|name| stable_name(name).to_owned()),
            );
        } else if let Some((start, verdict)) = line.split_once(" ... ")
            && let Some(name) = start
                .strip_prefix("test ")
                .or_else(|| Some(start.rsplit_once("test ")?.1))
        {
            let name = stable_name(name);
            self.tests.push(TestResult {
                place: place.to_owned(),
                name: name.to_owned(),
                title: name.rsplit("::").next().unwrap_or(name).to_owned(),
                status: if verdict.starts_with("ignored") {
                    TestStatus::Skipped
                } else {
                    TestStatus::Passed
                },
            });
        }
    }

    fn results(mut self) -> Vec<TestResult> {
        let failed: std::collections::BTreeSet<_> = self.failed.into_iter().flatten().collect();
        for test in self
            .tests
            .iter_mut()
            .filter(|test| failed.contains(&test.name))
        {
            test.status = TestStatus::failed("");
        }
        self.tests
    }
}
