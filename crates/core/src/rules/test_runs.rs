//! Which test files a command ran.

use std::path::{Path, PathBuf};

use checkrein_shell::fs::{FileSystem, resolve};
use checkrein_shell::text::listed;
use checkrein_shell::{Invocation, plain_words, value};
use serde::{Deserialize, Serialize};

use crate::policy::Policy;
use crate::text;

const JAVASCRIPT: &str = "js jsx ts tsx mjs cjs mts cts";

/// Options whose value is no file.
const VALUED_OPTIONS: &str = "-t -k -m -p -c -n -run -count -timeout -tags --config --reporter \
                              --project --filter --package --features --testNamePattern --grep \
                              --maxWorkers --manifest-path --tb --import --require --loader \
                              --exclude --rootdir --bin";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestRun {
    pub ended_at: u64,
    cwd: PathBuf,
    /// The extensions of the files that this runner runs. Empty for any.
    extensions: String,
    /// Digests of the paths and name filters given, since an argument may be secret. Empty for the
    /// whole suite.
    filters: Vec<String>,
}

fn fingerprint(text: &str) -> String {
    text::digest(text.trim_end_matches('/').as_bytes())
}

impl TestRun {
    pub fn of(
        disk: &dyn FileSystem,
        invocation: &Invocation,
        policy: &Policy,
        ended_at: u64,
    ) -> Option<Self> {
        let words = invocation.words();
        if !invocation.is_reachable
            || words.iter().any(|word| {
                listed(
                    "--listTests --list -list --collect-only --co --no-run --help --version",
                    word,
                )
            })
        {
            return None;
        }
        let has_part =
            |name: &str, parts: &str| name.split([':', '-']).any(|part| listed(parts, part));
        let is_test_script = |name: &str| {
            has_part(name, "test tests e2e coverage")
                && !has_part(name, "lint types typecheck format setup build")
        };
        let (extensions, rest): (_, &[&str]) = match (invocation.name(), words.as_slice()) {
            ("jest" | "mocha" | "ava", rest)
            | ("playwright" | "bun" | "deno" | "react-scripts", ["test", rest @ ..]) => {
                (JAVASCRIPT, rest)
            }
            ("vitest", ["run", rest @ ..] | rest) => (JAVASCRIPT, rest),
            ("node" | "tsx", rest)
                if rest
                    .iter()
                    .any(|word| *word == "--test" || word.contains("test.")) =>
            {
                (JAVASCRIPT, rest)
            }
            ("npm" | "pnpm" | "yarn" | "bun", ["run", script, rest @ ..])
                if is_test_script(script) || listed("jest vitest", script) =>
            {
                (JAVASCRIPT, rest.strip_prefix(&["run"]).unwrap_or(rest))
            }
            ("pnpm" | "yarn", ["run", "playwright", "test", rest @ ..]) => (JAVASCRIPT, rest),
            ("pytest" | "py.test", rest) | ("python", ["-m", "pytest", rest @ ..]) => ("py", rest),
            ("tox" | "nox", _) | ("python", ["-m", "unittest", ..]) => ("py", &[]),
            ("cargo", ["test" | "nextest", rest @ ..]) => (
                "rs",
                rest.iter()
                    .position(|word| *word == "--test")
                    .and_then(|at| rest.get(at + 1..at + 2))
                    .unwrap_or_default(),
            ),
            ("go", ["test", rest @ ..]) => ("go", rest),
            ("make" | "just" | "task" | "turbo" | "nx", rest)
                if rest
                    .iter()
                    .any(|word| is_test_script(word) || *word == "check") =>
            {
                ("", &[])
            }
            _ => ("", words.get(own_command_length(invocation, policy)?..)?),
        };
        let mut cwd = resolve(disk, &invocation.cwd);
        let operands = rest
            .iter()
            .zip([""].iter().chain(rest))
            .filter(|(word, before)| !word.starts_with('-') && !listed(VALUED_OPTIONS, before));
        let mut filters = Vec::new();
        for (operand, _) in operands.filter(|(operand, _)| value::is_literal(operand)) {
            let name = operand
                .split("::")
                .next()
                .unwrap_or(operand)
                .trim_end_matches("/...")
                .trim_end_matches('$')
                .replace('\\', "");
            filters.extend([
                fingerprint(&name),
                fingerprint(&resolve(disk, &cwd.join(&name)).to_string_lossy()),
            ]);
        }
        // cargo finds its package from any folder inside it.
        if extensions == "rs" {
            cwd = cwd
                .ancestors()
                .find(|folder| disk.kind(&folder.join("Cargo.toml")).is_some())
                .map_or(cwd.clone(), Path::to_owned);
        }
        Some(Self {
            ended_at,
            cwd,
            extensions: extensions.into(),
            filters,
        })
    }

    /// A run of exactly this file.
    pub fn of_file(file: &Path, ended_at: u64) -> Self {
        Self {
            ended_at,
            cwd: file.to_owned(),
            extensions: String::new(),
            filters: vec![fingerprint(&file.to_string_lossy())],
        }
    }

    pub fn repeats(&self, other: &Self) -> bool {
        (&self.cwd, &self.extensions, &self.filters)
            == (&other.cwd, &other.extensions, &other.filters)
    }

    /// A filter selects a file by its path, by a folder above it, or by the start of a name on its
    /// path.
    pub fn covers(&self, file: &Path) -> bool {
        let extension = file.extension().unwrap_or_default().to_string_lossy();
        if !self.extensions.is_empty() && !listed(&self.extensions, &extension) {
            return false;
        }
        let is_filter = |text: &str| self.filters.contains(&fingerprint(text));
        let inside = file
            .strip_prefix(&self.cwd)
            .map(|inside| inside.to_string_lossy().into_owned());
        let names_part = |inside: &String| {
            let starts = [0].into_iter().chain(
                inside
                    .match_indices(['/', '_', '-', '.'])
                    .map(|(at, _)| at + 1),
            );
            let ends = || {
                inside
                    .match_indices(['/', '_', '-', '.'])
                    .map(|(at, _)| at)
                    .chain([inside.len()])
            };
            starts.into_iter().any(|start| {
                ends()
                    .filter_map(|end| inside.get(start..end))
                    .any(is_filter)
            })
        };
        inside.is_ok_and(|inside| self.filters.is_empty() || names_part(&inside))
            || file
                .ancestors()
                .any(|path| is_filter(&path.to_string_lossy()))
    }
}

/// How many words of `invocation` are a `[[tests]]` command of the policy.
fn own_command_length(invocation: &Invocation, policy: &Policy) -> Option<usize> {
    policy.tests.iter().find_map(|tests| {
        let last = tests
            .run
            .split("{file}")
            .next()?
            .rsplit(['&', ';', '|'])
            .next()?;
        let words: Vec<_> = last
            .split_whitespace()
            .skip_while(|word| word.contains('='))
            .collect();
        let entry = plain_words(words.join(" ").trim_end_matches(['"', '\'']))?;
        invocation
            .is_bounded_by(&entry)
            .then(|| Invocation::of_entry(&entry).map_or(0, |entry| entry.words().len()))
    })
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
            ("bats --tap t/a.bats", "/t/b.bats", Some(false)),
            ("bats --tap t/a.bats", "/t/a.bats", Some(true)),
            ("cat src/a.test.ts", "/src/a.test.ts", None),
        ] {
            let run = TestRun::of(
                &checkrein_shell::in_memory::InMemory::default(),
                &Invocation::of_entry(&plain_words(command).unwrap()).unwrap(),
                &policy,
                0,
            );
            assert_eq!(
                run.map(|run| run.covers(Path::new(file))),
                expected,
                "{command} on {file}"
            );
        }
    }
}
