//! *Tasks*: the scripts of a package.json, the targets of a Makefile and the recipes of a justfile.
//!
//! A task's name is often a plain word, so a page mentions it only by a command that runs it, such
//! as `make docs`.

use checkrein_shell::text::{base_name, listed};
use checkrein_shell::wildcard::{Case, wildcard};

use crate::change::Edit;
use crate::text::extension;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runner {
    /// npm, and the other package managers that read package.json.
    Npm,
    Make,
    Just,
}

impl Runner {
    /// The runner that reads its tasks from this file.
    pub fn of_file(path: &str) -> Option<Self> {
        let name = base_name(path);
        if name == "package.json" {
            Some(Self::Npm)
        } else if listed("Makefile GNUmakefile makefile", name) || extension(name) == "mk" {
            Some(Self::Make)
        } else if listed("justfile Justfile", name) || listed("just justfile", extension(name)) {
            Some(Self::Just)
        } else {
            None
        }
    }

    /// What this runner calls a task.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Npm => "script",
            Self::Make => "make target",
            Self::Just => "recipe",
        }
    }

    /// The names that one of its files declares. One of make's may hold `%`, which stands for any
    /// text.
    pub fn declared(self, text: &str) -> Vec<String> {
        if self == Self::Npm {
            let manifest: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
            let scripts = manifest.get("scripts").and_then(|table| table.as_object());
            return scripts
                .into_iter()
                .flatten()
                .map(|(name, _)| name.clone())
                .collect();
        }
        let mut names = Vec::new();
        for line in text
            .lines()
            .filter(|line| !line.starts_with([' ', '\t', '#']))
        {
            let head = match line.strip_prefix("alias ") {
                Some(alias) if self == Self::Just => Some(alias),
                _ => rule_head(line),
            };
            let mut words = head.unwrap_or_default().split_whitespace();
            if self == Self::Just {
                names.extend(words.next().map(|name| name.trim_start_matches('@')));
            } else if !head.unwrap_or_default().contains('=') {
                names.extend(words);
            }
        }
        names.into_iter().map(str::to_owned).collect()
    }

    /// Whether the task `new` does what `old` did before an edit of their file.
    pub fn is_renamed(self, edit: &Edit, old: &str, new: &str) -> bool {
        let before = self.body(edit.text_before(), old);
        let after = self.body(edit.text_after(), new);
        before == after || before.map(|body| body.replace(old, new)) == after
    }

    /// What a task does. For make and just, its prerequisites and its first line stand for that.
    fn body(self, text: &str, name: &str) -> Option<String> {
        if self == Self::Npm {
            let manifest: serde_json::Value = serde_json::from_str(text).ok()?;
            return Some(manifest.get("scripts")?.get(name)?.to_string());
        }
        let mut lines = text
            .lines()
            .skip_while(|line| !self.declared(line).iter().any(|found| found == name));
        let (_, prerequisites) = lines.next()?.split_once(':')?;
        Some([prerequisites, lines.next().unwrap_or_default()].concat())
    }

    pub fn declares(self, text: &str, task: &str) -> bool {
        // pnpm, yarn and bun also run a dependency's program by its name.
        if self == Self::Npm && has_dependency_named(text, task) {
            return true;
        }
        let covers = |name: &String| wildcard(&name.replace('%', "*"), task, Case::Exact);
        // A rule for `%` alone is a catch-all, and does not show that this target exists.
        self.declared(text)
            .iter()
            .any(|name| name != "%" && covers(name))
    }
}

/// Whether a package.json depends on `name`, or on a package such as `@names/cli`.
fn has_dependency_named(manifest: &str, name: &str) -> bool {
    let manifest: serde_json::Value = serde_json::from_str(manifest).unwrap_or_default();
    let tables = ["dependencies", "devDependencies"]
        .into_iter()
        .filter_map(|key| manifest.get(key)?.as_object());
    tables
        .flatten()
        .any(|(package, _)| package == name || package.starts_with(&format!("@{name}")))
}

/// What stands before the colon of a rule in a Makefile or a justfile.
pub fn rule_head(line: &str) -> Option<&str> {
    let (name, rest) = line.split_once(':')?;
    (!rest.starts_with('=')).then_some(name.trim_end())
}

/// The tasks that a line of shell runs. Each is a part of `line`.
pub fn run_by(line: &str) -> Vec<(Runner, &str)> {
    let mut found = Vec::new();
    let without_comment = line.split(" #").next().unwrap_or(line);
    for command in without_comment.split(['&', '|', ';', '`', '(', ')']) {
        let is_prelude = |word: &&str| listed("$ > % sudo time run: -", word) || word.contains('=');
        let mut words = command.split_whitespace().skip_while(is_prelude);
        let program = words.next().unwrap_or_default();
        let runner = match program {
            "npm" | "pnpm" | "yarn" | "bun" => Runner::Npm,
            "make" | "gmake" => Runner::Make,
            "just" => Runner::Just,
            _ => continue,
        };
        let mut operands = Vec::new();
        while let Some(word) = words.next() {
            if listed(
                "-C -f -F --filter --prefix --dir --cwd --workspace workspace",
                word,
            ) {
                words.next();
            } else if !word.starts_with('-') && !word.contains('=') {
                operands.push(word);
            }
        }
        let tasks = match (runner, operands.as_slice()) {
            (Runner::Make, all) => all,
            (Runner::Npm, ["run" | "run-script", task, ..]) => std::slice::from_ref(task),
            // npm takes only these without `run`.
            (Runner::Npm, [task, ..]) if program == "npm" && !listed("test start stop", task) => {
                &[]
            }
            (_, all) => all.get(..1).unwrap_or_default(),
        };
        found.extend(tasks.iter().map(|task| (runner, *task)));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_follows_its_runner() {
        let line = "$ CI=1 pnpm --filter web build:site && npm install lint; make -j4 a b # make c";
        let wanted = [
            (Runner::Npm, "build:site"),
            (Runner::Make, "a"),
            (Runner::Make, "b"),
        ];
        assert_eq!(run_by(line), wanted);
        assert_eq!(run_by("to make docs"), []);
    }

    #[test]
    fn a_pattern_rule_declares_what_it_matches() {
        let text = "X := a:b\r\ndocs site: x\r\n\tcc a:b\r\ntest-%:\r\n%:\r\n";
        for (task, is_declared) in [
            ("site", true),
            ("test-unit", true),
            ("X", false),
            ("cc", false),
        ] {
            assert_eq!(Runner::Make.declares(text, task), is_declared, "{task}");
        }
    }
}
