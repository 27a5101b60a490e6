//! Recognises a program that runs tests, and works out which tests it runs.
//!
//! A [`Scope`] is stored between calls, so it keeps only digests of the arguments, which may be
//! secret.
//!
//! To add a test runner:
//!
//! 1. Give it an arm in `known_runner`.
//! 2. Put its options in the four lists below. Otherwise an option's value is taken for a file, and
//!    a run of a few tests for a run of all. An option that means something else to other runners
//!    goes in `leaves_tests_out`.
//! 3. If its operands are not paths, as cargo's and go's are not, treat them in `Scope::narrow`.
//! 4. If its language is new, add that to `LANGUAGES` in `testing/mod.rs`. Otherwise no change to
//!    such a file calls for tests.
//! 5. Say what its test files are called, and how to run one, in `rules/test_command/mod.rs`.
//! 6. Teach `testing/summary.rs` the lines by which it reports a pass and a failure. If it prints
//!    a pass for each part of a run, list it in `MultilineRunner::ALL` there. Otherwise a filter
//!    such as `| grep passed` could hide a failure.
//! 7. Name it in the two lists of runners in `docs/rules.md`.
//!
//! `docs/architecture.md` lists the other features that can know a runner.

use std::path::{Path, PathBuf};

use checkrein_shell::fs::{FileSystem, resolve};
use checkrein_shell::text::listed;
use checkrein_shell::{Invocation, plain_words, value};
use serde::{Deserialize, Serialize};

use crate::ids::Digest;
use crate::policy::Policy;
use crate::testing::JAVASCRIPT;
use crate::text;

/// Options whose value picks tests by name.
const NAME_OPTIONS: &str = "-t -k -g -run --run -skip --testNamePattern --test-name-pattern --grep \
                            --tests --example --tag --exclude-tag";
/// Other options whose value is no file.
const VALUED_OPTIONS: &str = "-m -p -c -n -W -o -count -timeout -tags -parallel --config \
                              --reporter --project --filter --package --features --maxWorkers \
                              --manifest-path --tb --import --require --loader --exclude --rootdir \
                              --bin --test --maxfail --ignore --deselect --timeout --test-threads \
                              -w --workspace --settings";
/// With these, a runner leaves some tests out, or runs only some packages.
const EXCLUDING_OPTIONS: &str = "--lf --last-failed --onlyFailures --onlyChanged --changed \
                                 --ignore --ignore-glob --deselect --exclude --skip \
                                 --testPathIgnorePatterns --shard --filter --package --workspace";
/// With these, a runner runs nothing.
const LISTING_OPTIONS: &str = "--listTests --list -list --collect-only --co --no-run --help \
                               --version";

const JVM: &str = "java kt scala";
const DOTNET: &str = "cs fs";

/// How much a run covers. The variants go from narrowest to widest, and are compared in that order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Breadth {
    /// Tests were picked by name, or some were left out.
    SomeTests,
    Files,
    /// Every test below its folder.
    Suite,
}

/// What a command starts in order to run the tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Starter {
    Runner,
    /// A package's script, a make target or the like.
    Task,
}

/// Which tests one run covers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    cwd: PathBuf,
    /// The extensions of the files that this runner tests. Empty for any.
    extensions: String,
    /// Digests of the paths and filters given, since an argument may be secret. Empty for all.
    filters: Vec<String>,
    pub breadth: Breadth,
}

fn filter_digest(text: &str) -> String {
    Digest::of(text.trim_end_matches('/')).shortened(16).into()
}

/// Unlike other runners, go does not go down into the folders below the one that it is given.
fn go_package(folder: &Path) -> String {
    format!("package {}", folder.display())
}

/// The file or folder that a dotted name such as `tests.test_tax` stands for. A name that goes on
/// past a file picks a class or a test in it.
fn python_module(disk: &dyn FileSystem, cwd: &Path, name: &str) -> Option<(PathBuf, Breadth)> {
    if !name.contains('.') || name.starts_with('.') || name.contains('/') || name.ends_with(".py") {
        return None;
    }
    let mut place = cwd.to_owned();
    let mut parts = name.split('.');
    while let Some(part) = parts.next() {
        place.push(part);
        let file = place.with_extension("py");
        if disk.kind(&file).is_some() {
            let breadth = if parts.next().is_some() {
                Breadth::SomeTests
            } else {
                Breadth::Files
            };
            return Some((file, breadth));
        }
    }
    Some((place, Breadth::Files))
}

fn is_test_task(name: &str) -> bool {
    let has_part = |parts: &str| name.split([':', '-']).any(|part| listed(parts, part));
    has_part("test tests e2e coverage") && !has_part("lint types typecheck format setup build")
}

/// What a command's words say of the tests that it starts.
struct Runner<'a> {
    starter: Starter,
    /// The extensions of the files that it tests. Empty for any.
    extensions: &'static str,
    /// The arguments that may name files.
    arguments: Vec<&'a str>,
}

impl<'a> Runner<'a> {
    fn task(extensions: &'static str, arguments: &[&'a str]) -> Self {
        Self {
            starter: Starter::Task,
            extensions,
            arguments: arguments.to_vec(),
        }
    }
}

/// The table of test runners.
fn known_runner<'a>(name: &str, words: &[&'a str]) -> Option<Runner<'a>> {
    let (extensions, rest): (_, &[&str]) = match (name, words) {
        ("npm" | "pnpm" | "yarn" | "bun", ["run", script, rest @ ..])
            if is_test_task(script) || listed("jest vitest", script) =>
        {
            let rest = rest.strip_prefix(&["run"]).unwrap_or(rest);
            return Some(Runner::task(JAVASCRIPT, rest));
        }
        ("make" | "just" | "task" | "turbo" | "nx" | "mise" | "rake", rest)
            if rest
                .iter()
                .any(|word| is_test_task(word) || listed("check spec", word)) =>
        {
            return Some(Runner::task("", &[]));
        }
        ("jest" | "mocha" | "ava", rest)
        | ("playwright" | "bun" | "deno" | "react-scripts", ["test", rest @ ..])
        | ("pnpm" | "yarn", ["run", "playwright", "test", rest @ ..])
        | ("vitest", ["run", rest @ ..] | rest) => (JAVASCRIPT, rest),
        ("node" | "tsx", rest)
            if rest
                .iter()
                .any(|word| *word == "--test" || word.contains("test.")) =>
        {
            (JAVASCRIPT, rest)
        }
        ("pytest" | "py.test", rest) | ("python", ["-m", "pytest", rest @ ..]) => ("py", rest),
        ("python", ["-m", "unittest", rest @ ..]) if rest.contains(&"discover") => ("py", &[]),
        ("python", ["-m", "unittest", rest @ ..]) => ("py", rest),
        ("python", [script, "test", rest @ ..]) if script.ends_with("manage.py") => ("py", rest),
        // These pass on to the real runner what follows `--`.
        ("tox" | "nox", rest) => (
            "py",
            rest.splitn(2, |word| *word == "--")
                .nth(1)
                .unwrap_or_default(),
        ),
        ("cargo", ["nextest", "run", rest @ ..] | ["test", rest @ ..]) => ("rs", rest),
        ("go", ["test", rest @ ..]) => ("go", rest),
        ("rspec", rest) | ("rails", ["test", rest @ ..]) => ("rb", rest),
        ("ruby", [.., file]) if file.ends_with("_test.rb") => ("rb", words),
        ("phpunit" | "pest", rest) => ("php", rest),
        ("dotnet", ["test", ..]) => (DOTNET, &[]),
        ("mvn" | "mvnw" | "gradle" | "gradlew", rest)
            if rest.iter().any(|word| {
                listed("test verify check", word.rsplit(':').next().unwrap_or(word))
            }) =>
        {
            (JVM, &[])
        }
        _ => return None,
    };
    Some(Runner {
        starter: Starter::Runner,
        extensions,
        arguments: rest.to_vec(),
    })
}

/// Whether one of the project's test commands could test this file. One that starts no known runner
/// may test anything.
pub fn may_test(command: &str, path: &str) -> bool {
    // This is stricter than `words_to_recognise` on purpose. A command such as `pytest; jest` gives
    // no plain words here, and so may test anything. Its last step alone would rule out Python.
    let after_set_up = command.rsplit("&&").next().unwrap_or(command);
    let words = plain_words(after_set_up).unwrap_or_default();
    // A launcher such as `uv run` may stand first.
    let extensions = (0..words.len()).find_map(|skipped| {
        let program = Invocation::of_entry(words.get(skipped..)?)?;
        Some(known_runner(program.name(), &program.words())?.extensions)
    });
    extensions
        .is_none_or(|extensions| extensions.is_empty() || listed(extensions, text::extension(path)))
}

/// The words that are neither options nor the values of options.
fn operands<'a>(extensions: &str, words: &[&'a str]) -> Vec<&'a str> {
    let takes_value = |option: &str| {
        // To node, `--test` is a switch.
        listed(NAME_OPTIONS, option)
            || (listed(VALUED_OPTIONS, option) && (option != "--test" || extensions == "rs"))
    };
    let pairs = words.iter().zip([""].iter().chain(words));
    pairs
        .filter(|(word, before)| !word.starts_with('-') && !takes_value(before))
        .map(|(word, _)| *word)
        .collect()
}

/// Whether these words, which the project's own command does not have, pick only some tests.
fn leaves_tests_out(program: &str, extensions: &str, words: &[&str]) -> bool {
    // A task's own options are not the runner's.
    let is_task = listed("make just task mise rake", program);
    let words: Vec<_> = words
        .iter()
        .skip_while(|word| is_task && **word != "--")
        .collect();
    let values = words.iter().skip(1).map(|word| **word).chain([""]);
    words.iter().zip(values).any(|(word, value)| {
        match (word.split('=').next().unwrap_or(word), extensions) {
            ("--workspace", "rs") => false,
            ("-p", "rs") | ("-w" | "-F", JAVASCRIPT) | ("-Dtest", _) => true,
            ("-pl" | "--projects", JVM) => true,
            // gradle's `:app:test` is the task of one module.
            (task, JVM) if task.trim_start_matches(':').ends_with(":test") => true,
            (project, DOTNET) if project.ends_with("sproj") => true,
            ("-m", "py") => !listed("pytest unittest", value),
            (option, _) => {
                listed(NAME_OPTIONS, option)
                    || listed(EXCLUDING_OPTIONS, option)
                    || word.contains("::")
            }
        }
    })
}

/// The words by which a run of one of the policy's commands is recognised: those of its last step,
/// up to any `{file}`, and without the variables that it sets.
fn words_to_recognise(command: &str) -> Option<Vec<String>> {
    let last = command
        .split("{file}")
        .next()?
        .rsplit(['&', ';', '|'])
        .next()?;
    let words: Vec<_> = last
        .split_whitespace()
        .skip_while(|word| word.contains('='))
        .collect();
    plain_words(words.join(" ").trim_end_matches(['"', '\'']))
}

/// What `program` adds to the first of these commands that it starts with.
fn added_words<'a, 'c>(
    program: &'a Invocation,
    commands: impl IntoIterator<Item = &'c str>,
) -> Option<Vec<&'a str>> {
    let mut entries = commands.into_iter().filter_map(words_to_recognise);
    let entry = entries.find(|entry| program.is_bounded_by(entry))?;
    let length = Invocation::of_entry(&entry)?.words().len();
    Some(program.words().get(length..)?.to_vec())
}

impl Scope {
    /// `None` for a program that runs no tests.
    pub fn of(
        disk: &dyn FileSystem,
        program: &Invocation,
        policy: &Policy,
    ) -> Option<(Self, Starter)> {
        let words = program.words();
        if program.inspects || words.iter().any(|word| listed(LISTING_OPTIONS, word)) {
            return None;
        }
        let lists = policy.packages.iter().map(|package| &package.test);
        let suites = lists
            .chain([&policy.commands.test])
            .flat_map(|list| list.texts());
        let beyond_suite = added_words(program, suites);
        let runner = match (known_runner(program.name(), &words), &beyond_suite) {
            (Some(runner), _) => runner,
            (None, Some(added)) => Runner::task("", added),
            (None, None) => {
                let commands = policy.tests.iter().map(|tests| tests.run.as_str());
                Runner::task("", &added_words(program, commands)?)
            }
        };
        let extensions = runner.extensions;
        let mut scope = Self {
            cwd: resolve(disk, &program.cwd),
            extensions: extensions.into(),
            filters: Vec::new(),
            breadth: Breadth::Suite,
        };
        // Paths that are part of the project's own test command stand for the whole suite. The
        // scope is narrowed only if the agent added some.
        let picks_files = beyond_suite.as_ref().is_none_or(|added| {
            !operands(extensions, added).is_empty()
                || (extensions == "rs" && added.contains(&"--test"))
        });
        if picks_files {
            scope.narrow(disk, &runner.arguments);
        }
        // cargo finds its package from any folder inside it.
        if extensions == "rs"
            && let Some(package) = scope
                .cwd
                .ancestors()
                .find(|folder| disk.kind(&folder.join("Cargo.toml")).is_some())
        {
            scope.cwd = package.to_owned();
        }
        let options =
            beyond_suite.unwrap_or(program.arguments.iter().map(String::as_str).collect());
        if leaves_tests_out(program.name(), extensions, &options) {
            scope.breadth = Breadth::SomeTests;
        }
        Some((scope, runner.starter))
    }

    /// Limits the scope to the files, folders or packages that the runner's arguments name.
    fn narrow(&mut self, disk: &dyn FileSystem, words: &[&str]) {
        let mut operands = operands(&self.extensions, words);
        if self.extensions == "rs" {
            // An operand of cargo's is a part of a test's name.
            if !std::mem::take(&mut operands).is_empty() {
                self.breadth = Breadth::SomeTests;
            }
            let pairs = words.iter().zip(words.iter().skip(1));
            operands.extend(
                pairs
                    .filter(|(option, _)| **option == "--test")
                    .map(|(_, name)| *name),
            );
        }
        if self.extensions == "go" && operands.is_empty() {
            operands.push(".");
        }
        if self.extensions == "go" && operands.contains(&"./...") {
            return;
        }
        // A number is the value of an option that the lists above lack, as in `-v 2`.
        operands.retain(|operand| {
            operand.parse::<u32>().is_err() || disk.is_folder(&self.cwd.join(operand))
        });
        for operand in operands {
            self.breadth = self.breadth.min(Breadth::Files);
            let name = operand.split("::").next().unwrap_or(operand);
            let name = name
                .trim_end_matches("/...")
                .trim_end_matches('$')
                .replace('\\', "");
            let path = resolve(disk, &self.cwd.join(&name));
            if !value::is_literal(operand) {
                // A computed operand could name any files, so it is not known to cover any. An
                // empty filter matches none.
                self.filters.push(String::new());
            } else if self.extensions == "go"
                && !operand.ends_with("...")
                && !operand.ends_with(".go")
            {
                self.filters.push(filter_digest(&go_package(&path)));
            } else if self.extensions == "py"
                && let Some((module, breadth)) = python_module(disk, &self.cwd, &name)
            {
                self.filters
                    .push(filter_digest(&resolve(disk, &module).to_string_lossy()));
                self.breadth = self.breadth.min(breadth);
            } else {
                self.filters
                    .extend([filter_digest(&name), filter_digest(&path.to_string_lossy())]);
            }
        }
    }

    /// All the tests of a work tree.
    pub fn everything(root: &Path) -> Self {
        Self {
            cwd: root.to_owned(),
            extensions: String::new(),
            filters: Vec::new(),
            breadth: Breadth::Suite,
        }
    }

    /// The tests of exactly this file.
    pub fn file(file: &Path) -> Self {
        Self {
            filters: vec![filter_digest(&file.to_string_lossy())],
            breadth: Breadth::Files,
            ..Self::everything(file)
        }
    }

    /// Takes the language from the runner that this run starts in turn, as `make test` may start
    /// `pytest`.
    pub fn learn_language(&mut self, inner: &Self) {
        if self.extensions.is_empty() {
            self.extensions.clone_from(&inner.extensions);
        }
    }

    pub fn is_inside(&self, folder: &Path) -> bool {
        self.cwd.starts_with(folder)
    }

    pub fn runs_kind_of(&self, file: &Path) -> bool {
        let extension = file.extension().unwrap_or_default().to_string_lossy();
        self.extensions.is_empty() || listed(&self.extensions, &extension)
    }

    /// Whether this runs every test that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        let has_its_files = self.filters.is_empty()
            || (!other.filters.is_empty()
                && other
                    .filters
                    .iter()
                    .all(|filter| self.filters.contains(filter)));
        let is_other_language = !self.extensions.is_empty()
            && !other.extensions.is_empty()
            && self.extensions != other.extensions;
        has_its_files
            && !is_other_language
            && self.breadth >= other.breadth
            && other.is_inside(&self.cwd)
    }

    /// A filter selects a file by its path, by a folder above it, or by whole words of its path.
    pub fn covers(&self, file: &Path) -> bool {
        if !self.runs_kind_of(file) {
            return false;
        }
        if let Ok(inside) = file.strip_prefix(&self.cwd)
            && (self.filters.is_empty() || self.has_filter_within(&inside.to_string_lossy()))
        {
            return true;
        }
        let mut paths = file.ancestors();
        paths.any(|path| self.has_filter(&path.to_string_lossy()))
            || file
                .parent()
                .is_some_and(|folder| self.has_filter(&go_package(folder)))
    }

    fn has_filter(&self, text: &str) -> bool {
        self.filters.contains(&filter_digest(text))
    }

    /// Whether a filter is a run of whole words in a path. We have only the filters' digests, so
    /// each such run is tried.
    fn has_filter_within(&self, path: &str) -> bool {
        let separators = || path.match_indices(['/', '_', '-', '.']).map(|(at, _)| at);
        for start in [0].into_iter().chain(separators().map(|at| at + 1)) {
            for end in separators().chain([path.len()]) {
                if path
                    .get(start..end)
                    .is_some_and(|part| self.has_filter(part))
                {
                    return true;
                }
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_covers_the_files_that_its_runner_would_pick() {
        let policy = Policy::for_test(
            "version = 1\n[[tests]]\nfiles = '*.bats'\nrun = 'CI=1 bats --tap {file}'",
        )
        .unwrap();
        for (command, file, expected) in [
            ("npm test", "/src/a.test.ts", Some(true)),
            ("npm test", "/tests/test_a.py", Some(false)),
            (
                "pnpm test:unit -- price",
                "/src/price/a.test.ts",
                Some(true),
            ),
            (
                "jest --runTestsByPath src/b.test.ts",
                "/src/a.test.ts",
                Some(false),
            ),
            ("vitest run -t rounds", "/src/a.test.ts", Some(true)),
            (
                "python3 -m pytest tests/test_a.py::test_x",
                "/tests/test_a.py",
                Some(true),
            ),
            ("cargo test --test api", "/tests/api.rs", Some(true)),
            ("cargo test --test api", "/tests/other.rs", Some(false)),
            ("go test ./...", "/a/b_test.go", Some(true)),
            ("go test ./a", "/a/b_test.go", Some(true)),
            ("go test ./a", "/a/b/c_test.go", Some(false)),
            ("go test", "/a/b_test.go", Some(false)),
            ("node --test t/b.test.js", "/t/a.test.js", Some(false)),
            ("bats --tap t/a.bats", "/t/b.bats", Some(false)),
            ("bats --tap t/a.bats", "/t/a.bats", Some(true)),
            ("cat src/a.test.ts", "/src/a.test.ts", None),
        ] {
            let run = Scope::of(
                &checkrein_shell::in_memory::InMemory::default(),
                &Invocation::of_entry(&plain_words(command).unwrap()).unwrap(),
                &policy,
            );
            assert_eq!(
                run.map(|(scope, _)| scope.covers(Path::new(file))),
                expected,
                "{command} on {file}"
            );
        }
    }

    #[test]
    fn a_run_of_one_module_or_test_is_not_the_suite() {
        let policy = Policy::for_test("version = 1").unwrap();
        let mut disk = checkrein_shell::in_memory::InMemory::default();
        disk.files.insert("/tests/test_a.py".into(), String::new());
        // The last column says whether that file is among those that run.
        for (command, breadth, covers) in [
            ("python -m unittest", Breadth::Suite, true),
            (
                "python -m unittest -v discover -s tests",
                Breadth::Suite,
                true,
            ),
            ("python -m unittest tests.test_a", Breadth::Files, true),
            ("python -m unittest tests/test_a.py", Breadth::Files, true),
            ("python -m unittest tests.test_b", Breadth::Files, false),
            (
                "python -m unittest tests.test_a.A.test_x",
                Breadth::SomeTests,
                true,
            ),
            (
                "python manage.py test -v 2 --settings shop.ci",
                Breadth::Suite,
                true,
            ),
            ("python manage.py test shop.tests", Breadth::Files, false),
            ("python manage.py test --tag fast", Breadth::SomeTests, true),
            ("pytest .", Breadth::Files, true),
            ("tox -e py311", Breadth::Suite, true),
            ("tox -e py311 -- tests/test_b.py", Breadth::Files, false),
            ("gradle :test", Breadth::Suite, false),
            ("gradle :app:test", Breadth::SomeTests, false),
            ("mvn -pl app test", Breadth::SomeTests, false),
            ("dotnet test Shop.sln", Breadth::Suite, false),
            ("dotnet test tests/Tax.csproj", Breadth::SomeTests, false),
        ] {
            let program = Invocation::of_entry(&plain_words(command).unwrap()).unwrap();
            let (scope, _) = Scope::of(&disk, &program, &policy).unwrap();
            let found = (scope.breadth, scope.covers(Path::new("/tests/test_a.py")));
            assert_eq!(found, (breadth, covers), "{command}");
        }
    }
}
