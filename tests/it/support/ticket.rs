//! A small project, and the steps that take a ticket through it.

use std::io::Write;

use serde_json::{Value, json};

use super::{Output, Repo};

/// Its tests are shell scripts, so that these tests need no other tool.
pub const POLICY: &str = r#"version = 1
[commands]
lint = "! grep -rn TODO src"
test = "for test in tests/*.sh; do sh $test || exit; done"
[never]
write = ["AGENTS.md", ".ai/**", ".claude/**"]
[rules.changelog]
when = ["src/**"]
require = ["CHANGELOG.md"]
per = "branch"
[[tests]]
files = ["tests/*.sh"]
run = "sh {file}"
"#;

pub const TRIAGE: &str = "**Priority**: high\n\n**Category**: bug\n\n**Affected areas**: src/tax.sh\n\n**Reproduction**: run it, and it prints the old rate\n";
pub const SPEC: &str = "# Spec\n\n## Objective\n\nTax is *right*.\n\n## Boundaries\n\nNo new rates.\n\n## Success criteria\n\n* It prints 20.\n\n## Open questions\n\n- Q1: From when?\n\n## Decisions\n";
pub const DECISION: &str = "\n- Q1: from today, says the user\n";
pub const PLAN: &str = "# Plan\n\n## Goal\n\nThe right tax.\n\n## Prior art\n\nNone found.\n\n## Approach\n\nChange the rate.\n\n## Files in scope\n\n- src/tax.sh\n- tests/tax.sh (new)\n\n\
    ## Risks\n\nFew.\n\n## Steps\n\n1. Test it.\n2. Change it.\n\n## Non-goals\n\nOther rates.\n\n## Reviewers\n\nThe usual.\n";
pub const TASKS: &str = "# Tasks\n\n- [ ] T1 Test the rate. Files: tests/tax.sh\n- [ ] T2 Change the rate. Files: src/tax.sh. Depends on: T1\n";
pub const SUMMARY: &str = "## Why this approach\n\nIt is the smallest.\n\n## What was rejected\n\nA table.\n\n## Dependencies\n\nNone.\n";
pub const TEST: &str = "[ \"$(sh src/tax.sh)\" = 20 ] || { echo FAIL the rate; exit 1; }\n";
pub const PLAN_PHRASE: &str = "Plan and tasks approved — implement";
pub const CLEAN: &str = "I read it all.\nFindings: 0";

pub fn code(rate: u32) -> String {
    format!("# top\n#\n#\n#\n#\necho {rate}\n")
}

pub fn shop(more_policy: &str) -> Repo {
    let repo = Repo::with(&[
        (".ai/policy.toml", &format!("{POLICY}{more_policy}")),
        ("src/tax.sh", &code(10)),
        ("src/cart.sh", "echo cart\n"),
        ("tests/cart.sh", "sh src/cart.sh\n"),
        ("CHANGELOG.md", "# Changes\n"),
        (".gitignore", "dist/\n"),
    ]);
    repo.ok("checkrein init --tickets; git add -A; git commit -qm init; git init -q --bare ../origin; git remote add origin $T/origin; git push -qu origin main");
    repo
}

/// With the ticket T-1 taken up to `point`: a phase, or a gate such as "spec gate".
pub fn shop_at(point: &str) -> Repo {
    let repo = shop("");
    repo.ok("checkrein start T-1 --title 'Tax is wrong'");
    repo.start();
    repo.advance_to(point);
    repo
}

impl Repo {
    pub fn status(&self) -> Value {
        self.sh("checkrein status --format json").is(0, &[]).json()
    }

    pub fn point(&self) -> String {
        let status = self.status();
        status["gate"].as_str().map_or_else(
            || status["phase"].as_str().unwrap_or("off").to_owned(),
            |gate| format!("{gate} gate"),
        )
    }

    #[track_caller]
    pub fn is_at(&self, point: &str) {
        assert_eq!(
            self.point(),
            point,
            "{}",
            self.sh("checkrein status").text()
        );
    }

    /// A prompt, and the row that the client then writes for it.
    pub fn prompt(&self, text: &str, origin: Value) -> Output {
        let output = self.hook("UserPromptSubmit", json!({"prompt": text}));
        let file = self.outer.join("home/.claude/projects/r/one.jsonl");
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        let row =
            json!({"type": "user", "message": {"role": "user", "content": text}, "origin": origin});
        writeln!(
            std::fs::File::options()
                .create(true)
                .append(true)
                .open(file)
                .unwrap(),
            "{row}"
        )
        .unwrap();
        output
    }

    /// A person types this, and the agent makes its next call.
    pub fn types(&self, text: &str) -> Output {
        let output = self.prompt(text, json!({"kind": "human"}));
        self.ask_bash("main", "ls");
        output
    }

    pub fn subagent(&self, event: &str, name: &str, message: &str) -> Output {
        self.hook(
            event,
            json!({"agent_id": format!("id-{name}"), "agent_type": name, "last_assistant_message": message}),
        )
    }

    /// Reads every file that differs from main, as a reviewer does.
    pub fn reads_change(&self, name: &str) {
        let changed = self.ok("git diff --name-only main; git ls-files -o --exclude-standard");
        for path in changed.lines().filter(|path| !path.contains("record")) {
            self.hook(
                "PostToolUse",
                self.call(name, "Read", json!({"file_path": self.root.join(path)})),
            );
        }
    }

    pub fn reports(&self, name: &str, message: &str) -> Output {
        self.subagent("SubagentStart", name, "");
        self.reads_change(name);
        self.subagent("SubagentStop", name, message)
    }

    pub fn reviews_code(&self) {
        self.agent_runs("checkrein verify").0.is(0, &["Verified."]);
        for name in ["code-reviewer", "security-auditor"].iter() {
            self.reports(name, CLEAN).is_silent();
        }
    }

    /// Does what an agent and a person would, until the ticket stands at `point`.
    #[track_caller]
    pub fn advance_to(&self, point: &str) {
        let id = self.status()["ticket"].as_str().unwrap().to_owned();
        let path = |name: &str| format!("specs/{id}/{name}");
        let document = |name: &str, text: &str| drop(self.agent_writes(&path(name), text));
        let mut last = String::new();
        loop {
            let now = self.point();
            if now == point {
                return;
            }
            assert_ne!(now, last, "{}", self.sh("checkrein status").text());
            match now.as_str() {
                "triage" => self.reports("jira-analyst", TRIAGE).is_silent(),
                "specify" => document("spec.md", SPEC),
                "spec gate" => drop(self.types("Spec approved")),
                "clarify" => document("spec.md", &(self.read(&path("spec.md")) + DECISION)),
                "plan" => {
                    document("plan.md", PLAN);
                    document("task.md", TASKS);
                    self.reports("plan-reviewer", CLEAN).is_silent();
                }
                "plan gate" => drop(self.types(PLAN_PHRASE)),
                "tests" => {
                    self.agent_writes("tests/tax.sh", TEST);
                    self.agent_runs("checkrein verify")
                        .0
                        .is(0, &["A new test fails"]);
                    self.reports("test-reviewer", CLEAN).is_silent();
                }
                "implement" => {
                    self.agent_writes("src/tax.sh", &code(20));
                    document("task.md", &TASKS.replace("[ ]", "[x]"));
                }
                "docs" => drop(self.agent_writes(
                    "CHANGELOG.md",
                    &format!("# Changes\n\n- Tax is 20 ({id}).\n"),
                )),
                "verify" => self.reviews_code(),
                "harvest" => {
                    drop(self.agent_runs("checkrein harvest --nothing-new 'A plain change'"))
                }
                "summary" => {
                    document("summary.md", SUMMARY);
                    self.agent_runs("git add -A && git commit -qm 'Raise the tax'")
                        .0
                        .is_silent();
                }
                "pr gate" => drop(self.types("Create PR")),
                other => panic!("{other} is past {point}"),
            }
            last = now;
        }
    }
}
