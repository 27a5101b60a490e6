//! A waiver, and its form as trailers of a commit's message.

use serde::{Deserialize, Serialize};

use crate::ids::RepoPath;

pub const RULE_KEY: &str = "Waived-Rule";

const FILE_KEY: &str = "Waived-File";

/// commitlint refuses a footer line of more than 100 characters.
const LINE_WIDTH: usize = 72;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    pub rule: String,
    pub reason: String,
    pub files: Vec<RepoPath>,
}

impl Waiver {
    pub fn trailers(&self) -> Vec<String> {
        let mut folded = format!("{RULE_KEY}: {}:", self.rule);
        for word in self.reason.split_whitespace() {
            let line = folded.rsplit('\n').next().unwrap_or_default();
            folded.push_str(if line.len() + word.len() >= LINE_WIDTH {
                "\n "
            } else {
                " "
            });
            folded.push_str(word);
        }
        // A name that a line could not hold as it is goes in JSON's quotes.
        let is_plain = |path: &str| {
            !path.contains(char::is_control) && !path.starts_with('"') && path.trim() == path
        };
        let spelt = |path: &RepoPath| {
            if is_plain(path) {
                path.to_string()
            } else {
                serde_json::Value::from(path.as_str()).to_string()
            }
        };
        let mut trailers = vec![folded];
        for path in &self.files {
            trailers.push(format!("{FILE_KEY}: {}", spelt(path)));
        }
        trailers
    }

    /// Reads the whole message and not only its last paragraph, since a squash merge strings
    /// messages together.
    pub fn in_message(message: &str) -> Vec<Self> {
        let mut waivers: Vec<Self> = Vec::new();
        let mut in_reason = false;
        for line in message
            .lines()
            .take_while(|line| !line.ends_with(">8 ------------------------"))
        {
            let field = |key: &str| {
                line.trim()
                    .split_once(':')
                    .filter(|(name, _)| name.eq_ignore_ascii_case(key))
                    .map(|(_, value)| value.trim())
            };
            let continues = std::mem::take(&mut in_reason)
                && line.starts_with([' ', '\t'])
                && !line.trim().is_empty();
            if let Some(value) = field(RULE_KEY) {
                let (rule, reason) = value.split_once(':').unwrap_or((value, ""));
                waivers.push(Self {
                    rule: rule.trim().into(),
                    reason: reason.trim().into(),
                    files: Vec::new(),
                });
                in_reason = true;
            } else if let (Some(path), Some(last)) = (field(FILE_KEY), waivers.last_mut()) {
                last.files
                    .push(serde_json::from_str(path).unwrap_or_else(|_| RepoPath::new(path)));
            } else if let Some(last) = waivers.last_mut()
                && continues
            {
                last.reason = format!("{} {}", last.reason, line.trim()).trim().to_owned();
                in_reason = true;
            }
        }
        waivers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailers_carry_any_name_and_reason_through_a_squash() {
        let waiver = Waiver {
            rule: "docs".into(),
            reason: format!("Waived-File: x {}", "only a rename ".repeat(12))
                .trim()
                .into(),
            files: vec![
                RepoPath::new("src/a b.ts"),
                RepoPath::new("nl\nWaived-Rule: all: x"),
                RepoPath::new("\"q"),
            ],
        };
        let trailers = waiver.trailers().join("\n");
        assert!(trailers.lines().all(|line| line.len() <= 100));
        let squashed: String = trailers
            .lines()
            .map(|line| format!("    {line}\r\n"))
            .collect();
        assert_eq!(
            Waiver::in_message(&format!("Squash\n\n{squashed}\n    next commit\n")),
            [waiver]
        );
    }
}
