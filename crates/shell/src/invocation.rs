//! One start of a program, and whether an entry of a `run` list in the policy matches it.
//!
//! There are two ways to match. A *grant* allows a command, so it is matched strictly. A
//! *boundary*, in `[never]` or `[ask]`, restricts one, so it is matched loosely. Both err towards
//! refusing.

use std::path::{Path, PathBuf};

use crate::families::{self, plain_name};
use crate::text::listed;
use crate::value;
use crate::wildcard::{Case, wildcard};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Invocation {
    /// The program as the command spells it.
    pub program: String,
    pub arguments: Vec<String>,
    pub cwd: PathBuf,
    /// Whether the agent's `run` list must allow it. That is not needed for a wrapper such as
    /// `env`, or for what a launcher such as `npx` starts.
    pub needs_grant: bool,
    /// Whether it only looks at things, and so is covered by the entry `@inspect`.
    pub inspects: bool,
    /// Whether it changes nothing but what the command's other effects say.
    pub harmless: bool,
    /// False where the shell cannot get to it, as after `false &&`.
    pub is_reachable: bool,
    /// If the whole command succeeds, this program ran and succeeded.
    pub decides_status: bool,
}

pub fn is_system_folder(folder: &str) -> bool {
    listed(
        "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /opt/homebrew/bin \
         /opt/local/bin",
        folder,
    )
}

pub fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// Whether `pattern` matches `word`, with or without a `./` in front of either.
fn matches_path(pattern: &str, word: &str) -> bool {
    wildcard(
        pattern.trim_start_matches("./"),
        word.trim_start_matches("./"),
        Case::Exact,
    )
}

impl Invocation {
    pub fn new(program: &str, arguments: &[String], cwd: &Path) -> Self {
        Self {
            program: program.into(),
            arguments: arguments.into(),
            cwd: cwd.into(),
            needs_grant: true,
            inspects: false,
            harmless: false,
            is_reachable: true,
            decides_status: false,
        }
    }

    /// The program's name without its folder, or the version that `npx` is told to fetch.
    pub fn name(&self) -> &str {
        let name = plain_name(&self.program);
        name.split_once('@').map_or(name, |(name, _)| name)
    }

    pub fn is_system_program(&self) -> bool {
        self.program
            .rsplit_once('/')
            .is_none_or(|(folder, _)| is_system_folder(folder))
    }

    pub fn subcommand(&self) -> Option<&str> {
        families::after_global_options(self.name(), &self.arguments)
            .first()
            .map(String::as_str)
    }

    /// The arguments from the subcommand on, in their usual spelling: `npm t` gives `run test`.
    pub fn words(&self) -> Vec<&str> {
        families::usual_words(self.name(), &self.arguments)
    }

    /// The program and its subcommand, for a message. Other arguments are left out, since they may
    /// be secret.
    pub fn title(&self) -> String {
        match self.subcommand() {
            Some(word) if families::has_subcommands(self.name()) && word.len() < 24 => {
                value::shown(&format!("{} {word}", self.program))
            }
            _ => value::shown(&self.program),
        }
    }

    /// The invocation that an entry of `run` spells, to compare one entry with another.
    pub fn of_entry(entry: &[String]) -> Option<Self> {
        let (program, arguments) = entry.split_first()?;
        Some(Self::new(program, arguments, Path::new("/")))
    }

    /// Whether `entry` allows this. The program must be started by its bare name, from a system
    /// folder or by the entry's own path, and the entry's words must come first among its
    /// arguments.
    pub fn is_granted_by(&self, entry: &[String]) -> bool {
        let Some((program, arguments)) = entry.split_first() else {
            return false;
        };
        let same_program = match program.as_str() {
            "*" => return true,
            "@inspect" => return self.inspects,
            path if path.contains('/') => {
                self.program.contains('/') && matches_path(path, &self.program)
            }
            name => {
                self.is_system_program() && wildcard(plain_name(name), self.name(), Case::Exact)
            }
        };
        let wanted = families::usual_words(self.name(), arguments);
        let leading = wanted
            .iter()
            .rposition(|word| !is_flag(word) && *word != "*")
            .map_or(0, |last| last + 1);
        let words = self.words();
        same_program
            && words.len() >= leading
            && wanted
                .iter()
                .zip(&words)
                .take(leading)
                .all(|(wanted, word)| matches_path(wanted, word))
            && self.has_flags_of(arguments)
    }

    /// Whether `entry`, from `[never]` or `[ask]`, restricts this. Any path to the program counts,
    /// and the entry's flags match wherever they stand.
    pub fn is_bounded_by(&self, entry: &[String]) -> bool {
        let Some((program, arguments)) = entry.split_first() else {
            return false;
        };
        if program == "@inspect" {
            return self.inspects;
        }
        if !wildcard(plain_name(program), self.name(), Case::Ignored) {
            return false;
        }
        let wanted = families::usual_words(self.name(), arguments);
        if self.words().split_last() == Some((&"--help", wanted.as_slice())) {
            return false;
        }
        let mut wanted = wanted.iter().filter(|word| !is_flag(word)).peekable();
        let mut may_skip = false;
        // A word after a flag may be that flag's value, so it is passed over if it does not match.
        let mut follows_flag = false;
        for word in self.words() {
            // A lone `*` stands for any words.
            while wanted.next_if(|wanted| **wanted == "*").is_some() {
                may_skip = true;
            }
            if !is_flag(word) {
                if wanted
                    .next_if(|wanted| wildcard(wanted, word, Case::Ignored))
                    .is_some()
                {
                    may_skip = false;
                } else if !follows_flag && !may_skip {
                    break;
                }
            }
            follows_flag = is_flag(word) && !word.contains('=');
        }
        wanted.all(|word| *word == "*") && self.has_flags_of(arguments)
    }

    fn has_flags_of(&self, entry: &[String]) -> bool {
        let wanted = families::usual_flags(self.name(), entry);
        if wanted.is_empty() {
            return true;
        }
        let present = families::usual_flags(self.name(), &self.arguments);
        wanted.iter().all(|wanted| {
            present
                .iter()
                .any(|flag| wildcard(wanted, flag, Case::Exact))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::plain_words;

    fn verdicts(entry: &str, command: &str) -> (bool, bool) {
        let entry = plain_words(entry).unwrap();
        let invocation = Invocation::of_entry(&plain_words(command).unwrap()).unwrap();
        (
            invocation.is_granted_by(&entry),
            invocation.is_bounded_by(&entry),
        )
    }

    #[test]
    fn an_entry_covers_every_spelling_of_its_command_and_nothing_else() {
        for (entry, command, granted, bounded) in [
            ("git diff", "git -C x --no-pager diff --stat", true, true),
            ("git diff", "git difftool", false, false),
            ("git diff *", "git diff", true, true),
            ("cat", "/usr/bin/cat a", true, true),
            ("cat", "./src/cat a", false, true),
            ("./gradlew test", "./gradlew test --info", true, true),
            ("git push --force", "git push origin main -uf", true, true),
            ("git push --force", "git push origin +main", true, true),
            ("git push -f", "git push --forc", true, true),
            (
                "git push --force",
                "git push --force-with-lease",
                false,
                false,
            ),
            ("git branch -D", "git branch --delete -f x", true, true),
            ("git commit --amend", "git commit -m --amend", false, false),
            ("rm -rf", "rm -f -R x", true, true),
            ("rm -rf", "rm -f x", false, false),
            ("npm test", "npm run test -- a", true, true),
            ("pnpm lint", "pnpm --filter web run lint", true, true),
            ("pnpm add", "pnpm i left-pad", true, true),
            ("pnpm add", "pnpm install --frozen-lockfile", false, false),
            ("npm publish", "npm run publish-docs", false, false),
            ("python -m pytest", "python3 -m pytest -q", true, true),
            ("python -m pytest", "python pytest -m", false, true),
            ("cargo test", "cargo +nightly t", true, true),
            ("flyctl deploy", "flyctl -a app deploy", false, true),
        ] {
            assert_eq!(
                verdicts(entry, command),
                (granted, bounded),
                "{entry} on {command}"
            );
        }
    }
}
