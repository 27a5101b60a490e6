//! The history of the clone in `CLONE`. Each commit can be staged on its parent, for the real
//! `checkrein check --staged`.

use std::io::Write;
use std::process::{Command, Stdio};

use checkrein_core::policy::Policy;
use serde_json::Value;

use crate::stopwatch::Scratch;

const POLICY: &str = "version = 1\n";

pub struct Changed {
    pub path: String,
    /// The mode and the blob's id, as git writes them.
    pub before: [String; 2],
    pub after: [String; 2],
}

pub struct History {
    pub clone: String,
    pub repo: Scratch,
    pub policy: Policy,
}

pub fn show(text: String) {
    if std::env::var_os("SHOW").is_some() {
        println!("{text}");
    }
}

impl History {
    pub fn of_clone() -> Option<Self> {
        let history = Self {
            clone: std::env::var("CLONE").ok()?,
            repo: Scratch::new(),
            policy: Policy::parse(POLICY, &[]).unwrap(),
        };
        let objects = history.git(
            &[
                "-C",
                &history.clone,
                "rev-parse",
                "--path-format=absolute",
                "--git-path",
                "objects",
            ],
            "",
        );
        history.repo.write(".git/objects/info/alternates", &objects);
        history.repo.write(".ai/policy.toml", POLICY);
        history.git(&["remote", "add", "origin", &history.clone], "");
        Some(history)
    }

    /// The latest `COMMITS` commits of the main line, each with its parent.
    pub fn commits(&self) -> Vec<(String, String)> {
        let most = std::env::var("COMMITS").unwrap_or("1000".into());
        let log = self.git(
            &[
                "-C",
                &self.clone,
                "log",
                "--first-parent",
                "--min-parents=1",
                "--format=%H %P",
                "-n",
                &most,
            ],
            "",
        );
        let pair = |line: &str| {
            let ids: Vec<_> = line.split(' ').collect();
            (ids[0].to_owned(), ids[1].to_owned())
        };
        log.lines().map(pair).collect()
    }

    pub fn stage(&self, commit: &str, parent: &str) -> Vec<Changed> {
        let raw = self.git(
            &["diff-tree", "-r", "-z", "--no-renames", parent, commit],
            "",
        );
        let fields: Vec<_> = raw.split('\0').collect();
        let file = |[header, path]: &[&str; 2]| {
            let words: Vec<_> = header
                .trim_start_matches(':')
                .split(' ')
                .map(str::to_owned)
                .collect();
            Changed {
                path: (*path).to_owned(),
                before: [words[0].clone(), words[2].clone()],
                after: [words[1].clone(), words[3].clone()],
            }
        };
        let changed: Vec<_> = fields.as_chunks().0.iter().map(file).collect();
        self.repo.write(".git/HEAD", &format!("{parent}\n"));
        self.git(&["read-tree", commit], "");
        changed
    }

    pub fn git(&self, arguments: &[&str], input: &str) -> String {
        let mut command = Command::new("git");
        command
            .args(arguments)
            .current_dir(&self.repo.root)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        String::from_utf8_lossy(&child.wait_with_output().unwrap().stdout).into_owned()
    }

    pub fn text(&self, side: &[String; 2]) -> String {
        if side[0].starts_with("100") {
            self.git(&["cat-file", "blob", &side[1]], "")
        } else {
            String::new()
        }
    }

    pub fn all_findings(&self) -> Vec<Value> {
        let report: Value = serde_json::from_str(
            &self
                .repo
                .step("checkrein check --staged --format json", "")
                .output(),
        )
        .unwrap_or_default();
        report["findings"].as_array().cloned().unwrap_or_default()
    }

    pub fn findings(&self, rule: &str) -> Vec<Value> {
        let mut findings = self.all_findings();
        findings.retain(|finding| finding["rule"] == rule);
        findings
    }
}
