//! Tells whether a command tests or lints, and for which stack.

use checkrein_shell::text::{base_name, listed};

use crate::text::extension;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stack {
    /// A task of make or just, which may stand for any of the others.
    Any,
    JavaScript,
    Rust,
    Go,
    Python,
    Jvm,
    Ruby,
    DotNet,
    Php,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Test,
    Lint,
    Format,
    Types,
}

/// What a script, a task or a session with this name is for.
pub fn purpose_of_task(name: &str) -> Option<Purpose> {
    let lists = [
        (
            Purpose::Test,
            "test tests spec test:unit test:ci test-unit unit-test unit-tests",
        ),
        (
            Purpose::Lint,
            "lint lint-all lint:ci quality style rubocop vet",
        ),
        (
            Purpose::Format,
            "format:check format-check fmt-check fmt:check check-format prettier:check",
        ),
        (
            Purpose::Types,
            "typecheck type-check check-types typing mypy phpstan psalm",
        ),
    ];
    lists
        .into_iter()
        .find(|(_, names)| listed(names, name))
        .map(|(purpose, _)| purpose)
}

/// Each of these makes a command change files, publish, keep running or leave tests out.
const UNFIT_WORDS: &str = "--fix --write --watch deploy publish release -DskipTests \
                           -DskipTests=true -x --no-run --ignored --group --filter -k -run";

/// The stack and the purpose of a command. `verify` will run it, so a command that changes files,
/// publishes or picks only some tests gives `None`.
pub fn of_command(command: &str) -> Option<(Stack, Purpose)> {
    let words = shlex::split(command)?;
    let words: Vec<_> = words
        .iter()
        .map(String::as_str)
        .skip_while(|word| word.contains('='))
        .collect();
    let is_unfit = |word: &&str| listed(UNFIT_WORDS, word);
    let is_one_test = |word: &&str| {
        let name = base_name(word).to_lowercase();
        let is_file =
            listed("py js mjs cjs jsx ts tsx rb php", extension(&name)) && !name.contains("config");
        word.contains("::")
            || (is_file && !name.contains('*') && (name.contains("test") || name.contains("spec")))
    };
    let is_one_target = words.first() == Some(&"cargo") && words.contains(&"--test");
    if words.iter().any(is_unfit) || words.iter().any(is_one_test) || is_one_target {
        None
    } else {
        of_words(&words)
    }
}

fn of_words(words: &[&str]) -> Option<(Stack, Purpose)> {
    use Purpose::{Format, Lint, Test, Types};
    let (program, rest) = words.split_first()?;
    let has = |names: &str| rest.iter().any(|word| listed(names, word));
    let task = |stack: Stack, name: &str| Some((stack, purpose_of_task(name)?));
    match (base_name(program), rest) {
        ("make" | "just" | "task", [name]) | ("mise", ["run", name]) => task(Stack::Any, name),
        ("uv" | "poetry" | "pdm" | "pipenv", ["run", rest @ ..]) => {
            launched(rest).or_else(|| task(Stack::Python, rest.first()?))
        }
        ("npx" | "bunx", rest) | ("pnpm" | "bundle" | "composer", ["exec", rest @ ..]) => {
            of_words(rest)
        }
        (
            "python" | "python3" | "coverage",
            [.., "manage.py", "test"] | ["manage.py", "test", ..],
        ) => Some((Stack::Python, Test)),
        ("python" | "python3", ["-m", rest @ ..]) | ("coverage", ["run", "-m", rest @ ..]) => {
            of_words(rest)
        }
        ("npm" | "pnpm" | "yarn" | "bun", ["run", name, ..] | [name, ..]) => {
            task(Stack::JavaScript, name)
        }
        ("vitest", ["run", ..]) | ("jest", _) => Some((Stack::JavaScript, Test)),
        ("eslint", _) | ("biome", ["ci" | "check", ..]) => Some((Stack::JavaScript, Lint)),
        ("tsc", _) if has("--noEmit") => Some((Stack::JavaScript, Types)),
        ("cargo", ["test", ..] | ["nextest", "run", ..]) => Some((Stack::Rust, Test)),
        ("cargo", ["clippy", ..]) => Some((Stack::Rust, Lint)),
        ("cargo", ["fmt", ..]) if has("--check") => Some((Stack::Rust, Format)),
        ("go", ["test", ..]) if has("./...") => Some((Stack::Go, Test)),
        ("go", ["vet", ..]) | ("golangci-lint", ["run", ..]) => Some((Stack::Go, Lint)),
        ("pytest" | "unittest", _) => Some((Stack::Python, Test)),
        ("ruff", ["check", ..]) | ("flake8", _) => Some((Stack::Python, Lint)),
        ("ruff" | "black", _) if has("--check") => Some((Stack::Python, Format)),
        ("mypy" | "pyright", _) => Some((Stack::Python, Types)),
        // With no name, these run the whole matrix of Python versions.
        ("tox" | "nox", [.., "-e" | "-f" | "-s", name]) => task(Stack::Python, name),
        ("mvn" | "mvnw", _) if has("test verify package install") => Some((Stack::Jvm, Test)),
        ("gradle" | "gradlew", _) if has("test check build") => Some((Stack::Jvm, Test)),
        ("rspec", _) | ("rake", []) | ("rails", ["test", ..]) => Some((Stack::Ruby, Test)),
        ("rake", [name]) => task(Stack::Ruby, name),
        ("rubocop" | "standardrb", _) => Some((Stack::Ruby, Lint)),
        ("dotnet", ["test", ..]) if !has("--no-build --no-restore") => Some((Stack::DotNet, Test)),
        ("dotnet", ["format", ..]) if has("--verify-no-changes") => Some((Stack::DotNet, Format)),
        ("phpunit" | "pest", _) => Some((Stack::Php, Test)),
        ("phpstan" | "psalm", _) => Some((Stack::Php, Types)),
        ("composer", ["run", name] | [name]) => task(Stack::Php, name),
        _ => None,
    }
}

/// Reads the command that a launcher such as `uv run` starts. If the launcher has options of its
/// own, it tries each word in turn, since it cannot tell which of them take a value.
fn launched(words: &[&str]) -> Option<(Stack, Purpose)> {
    if !words.first()?.starts_with('-') {
        return of_words(words);
    }
    (0..words.len()).find_map(|start| of_words(words.get(start..)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_known_by_what_it_starts() {
        for (command, purpose) in [
            (
                "uv run --only-group tox tox run -f lint",
                Some(Purpose::Lint),
            ),
            ("CI=1 pnpm test", Some(Purpose::Test)),
            ("./mvnw -B verify", Some(Purpose::Test)),
            ("cargo fmt -- --check", Some(Purpose::Format)),
            ("uv run tox run", None),
            ("cargo fmt", None),
            ("python -m pytest -v tests/test_api.py", None),
            ("npx jest src/a.test.ts", None),
            ("cargo test --test smoke", None),
            ("npx vitest run -c vitest.config.ts", Some(Purpose::Test)),
            ("npx eslint . --fix", None),
            ("mvn package -DskipTests", None),
            ("go test ./internal/one/...", None),
            ("uv pip install pytest", None),
        ] {
            assert_eq!(
                of_command(command).map(|(_, purpose)| purpose),
                purpose,
                "{command}"
            );
        }
    }
}
