//! Makes a team's command write a report, without changing which tests it runs.
//!
//! A command is changed only where it plainly starts a known runner, by itself or as the last step
//! of a package's script. Anything else runs as it is written.

use std::path::{Path, PathBuf};

use checkrein_shell::fs::FileSystem;
use checkrein_shell::text::{base_name, listed};

use crate::text::shell_quote;

/// A team writes this in its command where the path of the report goes.
pub const PLACEHOLDER: &str = "{report}";
/// How many package scripts are followed. Two scripts may start each other, so there must be a
/// limit.
const MAX_SCRIPTS: usize = 5;
/// With one of these, the script is another package's, which may use another runner.
const OTHER_PACKAGE: &str =
    "-w --workspace --workspaces -ws --filter -F -r --recursive --prefix -C --dir --cwd";
/// Every pytest that a command starts writes its report under this name, replacing the one before.
pub const SHARED_REPORT: &str = "pytest";

#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    /// The line of shell to run.
    pub line: String,
    /// The folder that it has reached by its end.
    pub folder: PathBuf,
    /// A report is due, so that the lack of one means that the runner did not start.
    pub was_asked: bool,
    /// The report is part of the command's output.
    pub prints_report: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reporter {
    Pytest,
    Jest,
    Vitest,
    Node,
    Bun,
    Playwright,
    Go,
    Cargo,
    Nextest,
    Jvm,
    DotNet,
    RSpec,
    Minitest,
    /// It starts RSpec or minitest, and both take options from variables.
    Rake,
    PhpUnit,
}

/// A runner that one step of a command starts.
#[derive(Debug, PartialEq, Eq)]
struct Start {
    reporter: Reporter,
    /// How many `--` must come before our options. Each npm between the command and the runner
    /// keeps options for itself unless one comes first.
    dashes: usize,
}

/// Rewrites `command` so that it writes its reports into the folder `reports`.
pub fn request(disk: &dyn FileSystem, root: &Path, command: &str, reports: &Path) -> Request {
    let mut request = Request {
        line: command.to_owned(),
        folder: root.to_owned(),
        was_asked: false,
        prints_report: false,
    };
    let file = |name: &str| reports.join(name).to_string_lossy().into_owned();
    let is_own = command.contains(PLACEHOLDER);
    // If a step does not split into words, its `&&` stood inside quotes. No step is changed then.
    let steps: Option<Vec<_>> = command
        .split("&&")
        .map(|text| Some((text.trim(), shlex::split(text)?)))
        .collect();
    let mut lines = Vec::new();
    let mut is_changed = false;
    for (index, (text, words)) in steps.iter().flatten().enumerate() {
        if let [program, folder] = words.as_slice()
            && program == "cd"
        {
            request.folder = checkrein_shell::fs::normalize(&request.folder.join(folder));
        }
        match start(disk, &request.folder, text, MAX_SCRIPTS) {
            Some(start) if !is_own => {
                is_changed = true;
                request.was_asked |= start.reporter.always_reports();
                request.prints_report |= matches!(
                    start.reporter,
                    Reporter::Go | Reporter::Cargo | Reporter::Minitest | Reporter::Rake
                );
                lines.push(start.asking(text, &file(&format!("step-{index}"))));
            }
            _ => lines.push((*text).to_owned()),
        }
    }
    if is_own {
        let line = crate::rules::test_command::fill(command, PLACEHOLDER, &file("report"));
        return Request {
            line,
            was_asked: true,
            ..request
        };
    }
    if is_changed {
        request.line = lines.join(" && ");
    }
    // pytest reads this variable however it is started, as through make.
    request.line = format!(
        "export {}\n{}",
        pytest_variable(&file(SHARED_REPORT)),
        request.line
    );
    request
}

/// An assignment, in shell, that adds options to what a variable already holds.
fn adding_to(variable: &str, options: &str) -> String {
    format!("{variable}=\"${variable} \"{}", shell_quote(options))
}

/// Only the older family of pytest's reports names each test's file.
fn pytest_variable(file: &str) -> String {
    adding_to(
        "PYTEST_ADDOPTS",
        &format!("--junitxml=\"{file}\" -o junit_family=xunit1"),
    )
}

fn rspec_variable(file: &str) -> String {
    adding_to(
        "SPEC_OPTS",
        &format!("--format progress --format json --out \"{file}\""),
    )
}

impl Reporter {
    /// Whether the runner writes a report even when the tests do not compile or load. For the
    /// others, a missing report may just be a new test failing.
    fn always_reports(self) -> bool {
        !matches!(
            self,
            Self::Nextest | Self::Jvm | Self::DotNet | Self::Minitest | Self::Rake | Self::PhpUnit
        )
    }
}

/// Whether the text is one command, to whose end arguments can be added.
fn is_simple(text: &str) -> bool {
    let mut open_quote = None;
    for c in text.chars() {
        match open_quote {
            Some(quote) if c == quote => open_quote = None,
            None if c == '"' || c == '\'' => open_quote = Some(c),
            None if "|;&<>#\n".contains(c) => return false,
            _ => {}
        }
    }
    !text.ends_with([')', '}']) || text.contains("$(")
}

/// The runner that one step of a command starts, directly or through scripts and launchers.
fn start(disk: &dyn FileSystem, folder: &Path, text: &str, scripts_left: usize) -> Option<Start> {
    if !is_simple(text) {
        return None;
    }
    let words = shlex::split(text)?;
    let is_prefix = |word: &&str| {
        (word.contains('=') && !word.starts_with('-')) || listed("env cross-env", word)
    };
    let words: Vec<_> = words
        .iter()
        .map(String::as_str)
        .skip_while(is_prefix)
        .collect();
    let (program, arguments) = words.split_first()?;
    let program = base_name(program);
    let own_options = arguments.iter().take_while(|word| **word != "--");
    let mut own_options = own_options.map(|word| word.split('=').next().unwrap_or(word));
    if (listed("npm pnpm yarn bun", program)
        && own_options.any(|option| listed(OTHER_PACKAGE, option)))
        || (program == "dotnet" && uses_testing_platform(disk, folder))
    {
        return None;
    }
    let package_script = match (program, arguments) {
        ("npm" | "pnpm" | "yarn" | "bun", ["run" | "run-script", name, ..])
        | ("npm" | "pnpm" | "yarn", [name, ..]) => script(disk, &folder.join("package.json"), name),
        _ => None,
    };
    if let Some(script) = package_script {
        let last = script.rsplit("&&").next()?.trim();
        let inner = start(disk, folder, last, scripts_left.checked_sub(1)?)
            .filter(|inner| !matches!(inner.reporter, Reporter::Go | Reporter::Cargo))?;
        return Some(Start {
            dashes: inner.dashes + usize::from(program == "npm" && !arguments.contains(&"--")),
            ..inner
        });
    }
    if let ("composer", [name] | ["run", name]) = (program, arguments) {
        let script = script(disk, &folder.join("composer.json"), name)?;
        let script = script.trim_start_matches("@php ");
        return start(disk, folder, script, scripts_left.checked_sub(1)?)
            .map(|inner| Start { dashes: 1, ..inner });
    }
    let is_behind_composer = program == "composer" && !arguments.contains(&"--");
    let launched = match (program, arguments) {
        ("npx" | "bunx", rest)
        | ("bundle" | "composer", ["exec", rest @ ..])
        | ("pnpm" | "yarn" | "bun", ["exec" | "run", rest @ ..])
        | ("pnpm" | "yarn", rest) => {
            rest.get(rest.iter().position(|word| !word.starts_with('-'))?..)?
        }
        _ => &words,
    };
    reporter(launched).map(|reporter| Start {
        reporter,
        dashes: usize::from(is_behind_composer),
    })
}

/// Microsoft.Testing.Platform has no `--logger`.
fn uses_testing_platform(disk: &dyn FileSystem, folder: &Path) -> bool {
    let settings = folder
        .ancestors()
        .find_map(|folder| disk.text(&folder.join("global.json")));
    settings.is_some_and(|text| text.contains("Microsoft.Testing.Platform"))
}

/// A script of a package.json or a composer.json.
fn script(disk: &dyn FileSystem, manifest: &Path, name: &str) -> Option<String> {
    let manifest: serde_json::Value = serde_json::from_str(&disk.text(manifest)?).ok()?;
    Some(manifest.get("scripts")?.get(name)?.as_str()?.to_owned())
}

/// The runner that `words` start. It is `None` if the command already asks for a report, since a
/// runner writes only one.
fn reporter(words: &[&str]) -> Option<Reporter> {
    let has_option = |names: &str| {
        words
            .iter()
            .any(|word| listed(names, word.split('=').next().unwrap_or(word)))
    };
    let (program, arguments) = words.split_first()?;
    let starts_pytest = |words: &[&str]| words.iter().any(|word| base_name(word) == "pytest");
    Some(match (base_name(program), arguments) {
        _ if has_option(
            "--junitxml --junit-xml --outputFile --test-reporter --reporter-outfile --log-junit",
        ) =>
        {
            return None;
        }
        ("pytest" | "py.test", _) => Reporter::Pytest,
        ("uv" | "poetry" | "pdm" | "pipenv" | "coverage", rest) if starts_pytest(rest) => {
            Reporter::Pytest
        }
        (python, ["-m", rest @ ..]) if python.starts_with("python") && starts_pytest(rest) => {
            Reporter::Pytest
        }
        ("jest", _) | ("react-scripts", ["test", ..]) => Reporter::Jest,
        ("node", rest)
            if rest
                .iter()
                .any(|word| listed("jest jest.js", base_name(word))) =>
        {
            Reporter::Jest
        }
        ("vitest", _) => Reporter::Vitest,
        ("node" | "tsx", rest) if rest.contains(&"--test") => Reporter::Node,
        ("bun", ["test", ..]) => Reporter::Bun,
        ("playwright", ["test", ..]) => Reporter::Playwright,
        ("go", ["test", ..]) => Reporter::Go,
        ("cargo", ["test", ..]) => Reporter::Cargo,
        ("cargo", ["nextest", "run", ..]) => Reporter::Nextest,
        ("mvn" | "mvnw" | "gradle" | "gradlew", _) => Reporter::Jvm,
        ("dotnet", ["test", ..]) => Reporter::DotNet,
        ("rspec", _) => Reporter::RSpec,
        ("rails", ["test", ..]) => Reporter::Minitest,
        ("ruby", [.., file]) if file.ends_with("_test.rb") => Reporter::Minitest,
        ("rake", _) => Reporter::Rake,
        ("phpunit" | "pest", _) => Reporter::PhpUnit,
        _ => return None,
    })
}

impl Start {
    /// Rewrites the step `text`, so that its runner writes a report to `file` or prints one.
    fn asking(&self, text: &str, file: &str) -> String {
        let quoted = shell_quote(file);
        let with_options =
            |options: String| format!("{text}{} {options}", " --".repeat(self.dashes));
        match self.reporter {
            Reporter::Pytest => format!("{} {text}", pytest_variable(file)),
            Reporter::Jest => with_options(format!("--json --outputFile={quoted}")),
            Reporter::Vitest => with_options(format!(
                "--reporter=default --reporter=json --outputFile.json={quoted}"
            )),
            Reporter::Bun => with_options(format!("--reporter=junit --reporter-outfile={quoted}")),
            Reporter::Playwright => format!(
                "PLAYWRIGHT_JUNIT_OUTPUT_FILE={quoted} {}",
                with_options("--reporter=list,junit".into())
            ),
            Reporter::Node => {
                let options = format!(
                    "--test-reporter=spec --test-reporter-destination=stdout \
                     --test-reporter=junit --test-reporter-destination=\"{file}\""
                );
                format!("{} {text}", adding_to("NODE_OPTIONS", &options))
            }
            Reporter::Nextest => asking_nextest(text, file),
            // Maven and Gradle choose where their reports go, so those from this run are copied
            // afterwards.
            Reporter::Jvm => format!(
                "mkdir {quoted} && touch {quoted}/began && ({text}; status=$?; \
                 find . -name 'TEST-*.xml' -newer {quoted}/began -exec cp {{}} {quoted} \\; ; \
                 exit $status)"
            ),
            Reporter::DotNet => text.replacen(
                "dotnet test",
                &format!("dotnet test --logger trx --results-directory {quoted}"),
                1,
            ),
            Reporter::RSpec => format!("{} {text}", rspec_variable(file)),
            Reporter::Minitest => with_options("--verbose".into()),
            Reporter::Rake => format!(
                "{} {} {text}",
                rspec_variable(file),
                adding_to("TESTOPTS", "--verbose")
            ),
            Reporter::PhpUnit => with_options(format!("--log-junit {quoted}")),
            Reporter::Go => asking_go(text),
            Reporter::Cargo => asking_cargo(text),
        }
    }
}

/// nextest takes the report's path only from a file of settings, so the command writes one first.
fn asking_nextest(text: &str, file: &str) -> String {
    let settings = format!(
        "[profile.default.junit]\npath = {}",
        toml::Value::from(file)
    );
    let settings_file = format!("{file}.toml");
    let with_option = format!(
        "nextest run --no-fail-fast --tool-config-file {}",
        shell_quote(&format!("checkrein:{settings_file}"))
    );
    let command = text
        .replace(" --no-fail-fast", "")
        .replacen("nextest run", &with_option, 1);
    format!(
        "printf '%s\\n' {} >{} && {command}",
        shell_quote(&settings),
        shell_quote(&settings_file)
    )
}

fn asking_go(text: &str) -> String {
    let words = shlex::split(text).unwrap_or_default();
    let first_option = words.iter().skip_while(|word| *word != "test").nth(1);
    if !first_option.is_some_and(|option| option.starts_with("-C")) {
        return text.replacen("go test", "go test -json", 1);
    }
    // go wants `-C` and its folder before any other option.
    match text.split_once(" -args") {
        Some((own, passed)) => format!("{own} -json -args{passed}"),
        None => format!("{text} -json"),
    }
}

/// A quiet run names no test, and cargo otherwise stops at the first program that fails.
fn asking_cargo(text: &str) -> String {
    let mut words: Vec<_> = text.split(' ').collect();
    words.retain(|word| !listed("-q --quiet --no-fail-fast", word));
    let command = words
        .join(" ")
        .replacen("cargo test", "cargo test --no-fail-fast", 1);
    format!("CARGO_TERM_QUIET=false {command}")
}

#[cfg(test)]
mod tests {
    use checkrein_shell::in_memory::InMemory;

    use super::*;

    fn asked(scripts: &str, command: &str) -> Option<String> {
        let mut disk = InMemory::default();
        disk.files.insert(
            "/p/web/package.json".into(),
            format!("{{\"scripts\": {{{scripts}}}}}"),
        );
        let request = request(&disk, Path::new("/p"), command, Path::new("/r"));
        request
            .was_asked
            .then(|| request.line.lines().last().unwrap().to_owned())
    }

    #[test]
    #[rustfmt::skip]
    fn a_known_runner_is_asked_for_its_report() {
        for (scripts, command, line) in [
            ("", "go test -race ./...", "go test -json -race ./..."),
            ("", "cargo test -q --workspace", "CARGO_TERM_QUIET=false cargo test --no-fail-fast --workspace"),
            ("", "go test -C src ./...", "go test -C src ./... -json"),
            ("", "npx --no-install jest a.js", "npx --no-install jest a.js --json --outputFile=/r/step-0"),
            (r#""test": "tsc && jest""#, "cd web && npm test", "cd web && npm test -- --json --outputFile=/r/step-1"),
            (r#""test": "jest""#, "cd web && pnpm run test", "cd web && pnpm run test --json --outputFile=/r/step-1"),
            (r#""test": "npm run unit", "unit": "jest""#, "cd web && npm test", "cd web && npm test -- -- --json --outputFile=/r/step-1"),
            ("", "make test OUT='{report}'", "make test OUT=/r/report"),
        ] {
            assert_eq!(asked(scripts, command).as_deref(), Some(line));
        }
    }

    #[test]
    fn any_other_command_runs_as_it_is_written() {
        for (scripts, command) in [
            (r#""test": "jest && tsc""#, "cd web && npm test"),
            (r#""test": "npm test""#, "cd web && npm test"),
            (r#""test": "turbo run test""#, "cd web && pnpm test"),
            (r#""test": "jest""#, "cd web && npm test -w api"),
            ("", "jest | tee log"),
            ("", "sh -c 'true && jest && true'"),
            ("", "(cd web && jest)"),
            ("", "jest --json --outputFile=own.json"),
        ] {
            assert_eq!(asked(scripts, command), None, "{command}");
        }
    }
}
