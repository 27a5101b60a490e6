//! Waivers: kept under the git directory until a commit carries them as trailers.

use crate::error::Result;
use crate::files;
use crate::git::Commit;
use crate::git::Git;
use crate::project::WorkTree;
use serde::Deserialize;
use serde::Serialize;

pub const FILE: &str = "waivers.json";
const RULE_KEY: &str = "Waived-Rule";
const FILE_KEY: &str = "Waived-File";
/// commitlint refuses a footer line of more than 100 characters.
const LINE_WIDTH: usize = 72;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    pub rule: String,
    pub reason: String,
    pub files: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Stored {
    /// Empty on a detached HEAD.
    branch: String,
    /// HEAD when it was given.
    since: Option<String>,
    waiver: Waiver,
}

impl Waiver {
    pub fn covers(&self, rule: &str, path: &str) -> bool {
        self.rule == rule && self.files.iter().any(|file| file == path)
    }

    pub fn trailers(&self) -> Vec<String> {
        let mut folded = format!("{RULE_KEY}: {}:", self.rule);
        for word in self.reason.split_whitespace() {
            let line = folded.rsplit('\n').next().unwrap_or_default();
            folded.push_str(if line.len() + word.len() >= LINE_WIDTH { "\n " } else { " " });
            folded.push_str(word);
        }
        // A name that a line could not hold as it is goes in JSON's quotes.
        let is_plain =
            |path: &str| !path.contains(char::is_control) && !path.starts_with('"') && path.trim() == path;
        let spelt = |path: &String| {
            if is_plain(path) { path.clone() } else { serde_json::Value::from(path.as_str()).to_string() }
        };
        [folded]
            .into_iter()
            .chain(self.files.iter().map(|path| format!("{FILE_KEY}: {}", spelt(path))))
            .collect()
    }

    /// Reads the whole message and not only its last paragraph, since a squash merge strings messages together.
    pub fn in_message(message: &str) -> Vec<Self> {
        let mut waivers: Vec<Self> = Vec::new();
        let mut in_reason = false;
        for line in message.lines().take_while(|line| !line.ends_with(">8 ------------------------")) {
            let field = |key: &str| {
                line.trim()
                    .split_once(':')
                    .filter(|(name, _)| name.eq_ignore_ascii_case(key))
                    .map(|(_, value)| value.trim())
            };
            let continues =
                std::mem::take(&mut in_reason) && line.starts_with([' ', '\t']) && !line.trim().is_empty();
            if let Some(value) = field(RULE_KEY) {
                let (rule, reason) = value.split_once(':').unwrap_or((value, ""));
                waivers.push(Self {
                    rule: rule.trim().into(),
                    reason: reason.trim().into(),
                    files: Vec::new(),
                });
                in_reason = true;
            } else if let (Some(path), Some(last)) = (field(FILE_KEY), waivers.last_mut()) {
                last.files.push(serde_json::from_str(path).unwrap_or_else(|_| path.to_owned()));
            } else if let Some(last) = waivers.last_mut().filter(|_| continues) {
                last.reason = format!("{} {}", last.reason, line.trim()).trim().to_owned();
                in_reason = true;
            }
        }
        waivers
    }
}

/// The waivers that the commits in `selection` carry.
pub fn committed(git: &Git, selection: &[&str]) -> Vec<(Commit, Waiver)> {
    let grep = format!("--grep={RULE_KEY}:");
    // With no commit yet, or one that is gone, there are none.
    let commits =
        git.commits(&[&["-i", grep.as_str()], selection, &["--"]].concat(), false).unwrap_or_default();
    commits
        .into_iter()
        .flat_map(|commit| {
            Waiver::in_message(&commit.message).into_iter().map(move |waiver| (commit.clone(), waiver))
        })
        .collect()
}

impl Stored {
    fn is_carried_in(&self, git: &Git, tip: &str) -> bool {
        let range = self.since.as_ref().map_or(tip.to_owned(), |since| format!("{since}..{tip}"));
        committed(git, &[&range]).iter().any(|(_, waiver)| *waiver == self.waiver)
    }
}

fn stored_for_branch(tree: &WorkTree) -> Result<Vec<Stored>> {
    let mut stored: Vec<Stored> = files::read_json(&tree.shared_state_dir().join(FILE))?.unwrap_or_default();
    if !stored.is_empty() {
        let branch = Git::at(&tree.root).branch().unwrap_or_default();
        stored.retain(|stored| stored.branch == branch);
    }
    Ok(stored)
}

/// The waivers given on this branch. One ends when its commit reaches `default_branch` from elsewhere.
pub fn given_here(tree: &WorkTree, default_branch: Option<&str>) -> Result<Vec<Waiver>> {
    let git = Git::at(&tree.root);
    let has_landed = |stored: &Stored| {
        default_branch.is_some_and(|default| {
            default != format!("refs/heads/{}", stored.branch) && stored.is_carried_in(&git, default)
        })
    };
    Ok(stored_for_branch(tree)?
        .into_iter()
        .filter(|stored| !has_landed(stored))
        .map(|stored| stored.waiver)
        .collect())
}

/// Those of this branch that no commit up to `tip` carries yet.
pub fn not_yet_committed(tree: &WorkTree, tip: &str) -> Result<Vec<Waiver>> {
    let git = Git::at(&tree.root);
    Ok(stored_for_branch(tree)?
        .into_iter()
        .filter(|stored| !stored.is_carried_in(&git, tip))
        .map(|stored| stored.waiver)
        .collect())
}

pub fn give(tree: &WorkTree, waiver: Waiver) -> Result<()> {
    let git = Git::at(&tree.root);
    let (branch, branches) = (git.branch().unwrap_or_default(), git.branch_names()?);
    let file = tree.shared_state_dir().join(FILE);
    let _lock = files::lock(&tree.shared_state_dir())?;
    let mut stored: Vec<Stored> = files::read_json(&file)?.unwrap_or_default();
    stored.retain(|old| old.branch == branch || branches.contains(&old.branch));
    stored.push(Stored { branch, since: git.commit_id("HEAD"), waiver });
    // Until a commit carries a waiver, this is the only copy of it.
    files::write(&file, serde_json::json!(stored).to_string().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailers_carry_any_name_and_reason_through_a_squash() {
        let waiver = Waiver {
            rule: "docs".into(),
            reason: format!("Waived-File: x {}", "only a rename ".repeat(12)).trim().into(),
            files: vec!["src/a b.ts".into(), "nl\nWaived-Rule: all: x".into(), "\"q".into()],
        };
        let trailers = waiver.trailers().join("\n");
        assert!(trailers.lines().all(|line| line.len() <= 100));
        let squashed: String = trailers.lines().map(|line| format!("    {line}\r\n")).collect();
        assert_eq!(Waiver::in_message(&format!("Squash\n\n{squashed}\n    next commit\n")), [waiver]);
    }
}
