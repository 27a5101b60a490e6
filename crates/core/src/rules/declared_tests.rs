//! Reads which tests a source file declares, skips and focuses.
//!
//! It goes line by line, by the marks that each framework uses, so it needs no parser for each
//! language.

use std::collections::BTreeMap;

use checkrein_shell::text::listed;

use crate::text::extension;

/// In these languages a test is a call, such as `it("rounds", …)`.
const SCRIPTS: &str = "js jsx ts tsx mjs cjs mts cts rb";
/// Marks that skip the test or the group below them.
const SKIPS_ABOVE: [&str; 9] = [
    "@pytest.mark.skip",
    "@pytest.mark.xfail",
    "@unittest.skip",
    "@unittest.expectedFailure",
    "@skip",
    "#[ignore",
    "@Disabled",
    "@Ignore",
    "[Ignore",
];
/// Calls that skip the test that they are in.
const SKIPS_INSIDE: [&str; 13] = [
    "pytest.skip(",
    "pytest.xfail(",
    "self.skipTest(",
    "raise unittest.SkipTest",
    "t.Skip(",
    "t.Skipf(",
    "t.SkipNow(",
    "t.skip(",
    "this.skip(",
    "$this->markTestSkipped(",
    "skip(",
    "skip '",
    "skip \"",
];
/// Marks that make the function below them a test.
const DECLARES_NEXT: [&str; 8] = [
    "#[test]",
    "#[tokio::test",
    "#[rstest",
    "@Test",
    "@ParameterizedTest",
    "[Fact",
    "[Theory",
    "[Test]",
];

/// Whether a file is in a language whose tests can be read.
pub fn reads(path: &str) -> bool {
    listed(SCRIPTS, extension(path)) || listed("py go rs java kt cs php", extension(path))
}

#[derive(Debug)]
pub struct Test {
    pub name: String,
    pub is_skipped: bool,
    /// The number of the line that declares it, from 0.
    line: usize,
}

#[derive(Debug, Default)]
pub struct DeclaredTests {
    pub tests: Vec<Test>,
    /// The name of each group that is skipped whole. That of the file itself is empty.
    pub skipped_groups: Vec<String>,
    /// How many tests and groups are marked as the only ones to run.
    pub focused: usize,
}

/// The trimmed lines of each test, by its name.
pub type Bodies<'n, 't> = BTreeMap<&'n str, Vec<&'t str>>;

impl DeclaredTests {
    pub fn of(path: &str, text: &str) -> Self {
        let mut found = Self::default();
        let mut is_skipped_next = false;
        let mut is_declared_next = false;
        let mut lines = text.lines().map(str::trim).enumerate().peekable();
        while let Some((number, line)) = lines.next() {
            let next = lines.peek().map_or("", |(_, next)| next);
            if listed(SCRIPTS, extension(path)) && found.add_call(number, line, next) {
                continue;
            }
            let starts = |marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
            is_skipped_next |=
                starts(&SKIPS_ABOVE) || (starts(&DECLARES_NEXT) && line.contains("Skip ="));
            is_declared_next |= starts(&DECLARES_NEXT);
            if starts(&["@", "#", "[", "//", "/*", "*"]) {
                continue;
            }
            if starts(&SKIPS_INSIDE) {
                match found.tests.last_mut() {
                    Some(test) => test.is_skipped = true,
                    None => found.skipped_groups.push(String::new()),
                }
            } else if line.starts_with("pytestmark") && line.contains("mark.skip") {
                found.skipped_groups.push(String::new());
            } else if line.split(' ').take(3).any(|word| word == "class") {
                if is_skipped_next {
                    found.skipped_groups.push(line.to_owned());
                }
                is_skipped_next = false;
            } else if let Some(name) = function(line, is_declared_next) {
                if is_declared_next
                    || (extension(path) != "rs" && name.to_lowercase().starts_with("test"))
                {
                    found.tests.push(Test {
                        name: name.to_owned(),
                        is_skipped: is_skipped_next,
                        line: number,
                    });
                }
                (is_declared_next, is_skipped_next) = (false, false);
            }
        }
        found
    }

    /// The trimmed lines of each test that runs. Tests of one name count as one.
    pub fn bodies<'t>(&self, text: &'t str) -> Bodies<'_, 't> {
        let lines: Vec<_> = text.lines().collect();
        let indent = |line: &str| line.len() - line.trim_start().len();
        let mut bodies = Bodies::new();
        // A script may check things without declaring any test.
        if self.tests.is_empty() {
            bodies.insert("", lines.iter().map(|line| line.trim()).collect());
        }
        let ends = self.tests.iter().skip(1).map(|next| next.line);
        for (test, end) in self.tests.iter().zip(ends.chain([lines.len()])) {
            if let Some([first, rest @ ..]) = lines.get(test.line..end)
                && !test.is_skipped
            {
                let is_inside = |line: &&&str| {
                    indent(line) > indent(first)
                        || line.trim().is_empty()
                        || line.trim_start().starts_with([')', '{'])
                };
                let body = [first].into_iter().chain(rest.iter().take_while(is_inside));
                bodies
                    .entry(&test.name)
                    .or_default()
                    .extend(body.map(|line| line.trim()));
            }
        }
        bodies
    }

    /// Takes a line such as `it.skip("rounds", …`, and says whether it was one. A formatter may put
    /// the name on the next line.
    fn add_call(&mut self, number: usize, line: &str, next: &str) -> bool {
        let mut rest = line;
        let mut is_found = false;
        // A whole suite may stand on one line.
        loop {
            let (callee, arguments) = rest
                .split_at_checked(rest.find(['(', ' ', '`']).unwrap_or(rest.len()))
                .unwrap_or_default();
            let first = callee
                .trim_start_matches("RSpec.")
                .split('.')
                .next()
                .unwrap_or_default();
            let has = |words: &str| callee.split('.').any(|word| listed(words, word));
            let is_group = has("describe xdescribe fdescribe context xcontext suite");
            let is_call = listed(
                "it test xit xtest fit specify describe xdescribe fdescribe context xcontext suite",
                first,
            ) && arguments.trim_start().starts_with(['(', '\'', '"', '`']);
            if !is_call
                || has("beforeEach afterEach beforeAll afterAll before after use step extend")
            {
                return is_found;
            }
            is_found = true;
            let name = quoted(arguments)
                .or_else(|| quoted(next))
                .unwrap_or_default();
            let is_skipped = first.starts_with('x')
                || has("skip skipIf todo fixme fails failing")
                || arguments.contains("skip: true");
            self.focused += usize::from(first.starts_with('f') || has("only"));
            if !is_group {
                self.tests.push(Test {
                    name: name.to_owned(),
                    is_skipped,
                    line: number,
                });
            } else if is_skipped {
                self.skipped_groups.push(name.to_owned());
            }
            let Some((_, inner)) = arguments.split_once("=> {") else {
                return true;
            };
            rest = inner.trim_start();
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().map(|test| test.name.as_str())
    }

    /// The names of the tests that are not skipped one by one.
    pub fn running(&self) -> impl Iterator<Item = &str> {
        let running = self.tests.iter().filter(|test| !test.is_skipped);
        running.map(|test| test.name.as_str())
    }
}

fn quoted(text: &str) -> Option<&str> {
    let quote = text.chars().find(|c| "'\"`".contains(*c))?;
    text.split(quote).nth(1)
}

/// The name of the function that a line defines. Java and C# have no keyword for that, so a mark
/// above must have said so.
fn function(line: &str, is_marked: bool) -> Option<&str> {
    let head = line.split('(').next()?.trim_end();
    let has_keyword = head
        .split(' ')
        .take(3)
        .any(|word| listed("def func fn fun function", word));
    (has_keyword || (is_marked && line.contains('('))).then(|| head.rsplit(' ').next())?
}
