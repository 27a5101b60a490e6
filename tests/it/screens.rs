//! Whole screens, with standard output and standard error apart. `INSTA_UPDATE=always` rewrites
//! them.

use serde_json::json;

use crate::support::ticket::{code, shop, shop_at};
use crate::support::{DOCS_POLICY, Output, Repo};

const AGENTS: &str = r#"
[ask]
write = "package.json"
run = "npm publish"
[agents.reviewer]
tools = ["Read", "Bash"]
run = "@inspect"
"#;

fn screen(title: &str, output: &Output) -> String {
    let stream = |name: &str, text: &str| {
        if text.is_empty() {
            String::new()
        } else {
            format!("--- {name}\n{}\n", text.trim_end())
        }
    };
    format!(
        "$ {title}\n{}{}--- exit {}\n\n",
        stream("stdout", &output.stdout),
        stream("stderr", &output.stderr),
        output.code
    )
}

fn screens(repo: &Repo, commands: &[&str]) -> String {
    commands
        .iter()
        .map(|command| screen(command, &repo.sh(command)))
        .collect()
}

/// A hook's answer, with the text for the model and for the person taken out of its JSON.
fn answer(title: &str, output: &Output) -> String {
    let parts = [output.for_model(), output.for_user()];
    format!(
        "> {title}\n{}, exit {}\n{}\n\n",
        output.verdict(),
        output.code,
        parts.join("\n").trim_end()
    )
}

macro_rules! assert_screens {
    ($repo:expr, $text:expr) => {
        let text = $text.replace(&$repo.outer.display().to_string(), "[scratch]");
        let varying = vec![
            (r"\d{4}-\d\d-\d\dT[\d:]+Z", "[time]"),
            (r"\d{4}-\d\d-\d\d", "[date]"),
            (r"\b[0-9a-f]{40}\b", "[commit]"),
            (r"\b\d+(\.\d+)? ?m?s\b", "[duration]"),
        ];
        insta::with_settings!({filters => varying, omit_expression => true}, { insta::assert_snapshot!(text) });
    };
}

#[test]
fn help() {
    let repo = Repo::bare_folder();
    let commands = [
        "checkrein --help",
        "allowlist --help",
        "checkrein undo --help",
        "checkrein chek",
    ];
    assert_screens!(repo, screens(&repo, &commands));
}

#[test]
fn init() {
    let repo = Repo::with(&[
        (
            "package.json",
            r#"{"scripts": {"test": "jest", "lint": "eslint ."}, "devDependencies": {"jest": "30"}}"#,
        ),
        ("src/price/a.js", "a\n"),
        ("docs/price/ARCHITECTURE.md", "Prices.\n"),
    ]);
    let commands = [
        "checkrein init",
        "cat .ai/policy.toml AGENTS.md",
        "checkrein init",
        "allowlist lint",
        "checkrein uninstall",
    ];
    assert_screens!(repo, screens(&repo, &commands));
}

#[test]
fn check() {
    let repo = Repo::installed(DOCS_POLICY);
    repo.write("src/price/a.js", "new\n");
    let commands = [
        "checkrein check",
        "checkrein check --format json",
        "checkrein check --format github",
        "git commit -qam price",
        "checkrein waive doc --reason x",
        "checkrein waive docs --reason 'Only a rename'",
        "checkrein check",
    ];
    assert_screens!(repo, screens(&repo, &commands));
}

#[test]
fn lint() {
    let repo = Repo::installed(&format!("{DOCS_POLICY}{AGENTS}"));
    repo.write(
        ".claude/agents/reviewer.md",
        "---\nname: reviewer\ndescription: Reviews\ntools: Read, Write, Bsh\n---\n",
    );
    let mut text = screens(
        &repo,
        &[
            "allowlist lint",
            "allowlist show",
            "allowlist explain --agent reviewer 'git diff | tee out'",
        ],
    );
    repo.write(".ai/policy.toml", "version = 1\n[never]\nwirte = ['a']\n");
    text.push_str(&screens(&repo, &["allowlist lint", "checkrein check"]));
    assert_screens!(repo, text);
}

#[test]
fn refusals() {
    let repo = Repo::installed(&format!("{DOCS_POLICY}{AGENTS}"));
    repo.start();
    repo.write("src/price/a.js", "a person's\n");
    let mut text = String::new();
    for (agent, command) in [
        ("main", "cat .env"),
        ("main", "echo x >> AGENTS.md"),
        ("main", "echo x > .git/hooks/pre-commit"),
        ("main", "echo '{}' > package.json"),
        ("main", "npm publish"),
        ("main", "git commit --no-verify"),
        ("main", "unset CLAUDECODE"),
        ("main", "checkrein accept"),
        ("main", "checkrein waive docs --reason x"),
        ("main", "git reset --hard"),
        ("main", "dropdb shop"),
        ("main", "gh auth token"),
        ("main", "echo 'unclosed"),
        ("reviewer", "sed -i s/a/b/ src/price/a.js"),
        ("reviewer", "npm test"),
        ("reviewer", "cat a > \"$(cat b)\""),
    ] {
        text.push_str(&answer(
            &format!("{agent}: {command}"),
            &repo.ask_bash(agent, command),
        ));
    }
    text.push_str(&answer("reviewer: Write", &repo.ask_write("reviewer", "a")));
    text.push_str(&answer(
        "a script changes AGENTS.md",
        &repo.agent_runs_hidden("echo x >> AGENTS.md").1,
    ));
    repo.agent_writes("src/cart/b.js", "new\n");
    text.push_str(&answer(
        "Write of a test",
        &repo.agent_writes("src/cart/b.test.js", "new\n"),
    ));
    text.push_str(&answer("Stop", &repo.stop()));
    repo.write(".ai/policy.toml", "version = ");
    repo.session.set("two");
    repo.ok("rm -r .git/checkrein");
    text.push_str(&answer(
        "under a broken policy",
        &repo.ask("main", "Read", json!({"file_path": "a"})),
    ));
    assert_screens!(repo, text);
}

#[test]
fn status_in_each_phase() {
    let repo = shop("");
    let mut text = screens(
        &repo,
        &[
            "checkrein status",
            "checkrein start T-1 --title 'Tax is wrong'",
        ],
    );
    repo.start();
    #[rustfmt::skip]
    let points = [
        "triage", "specify", "spec gate", "clarify", "plan", "plan gate", "tests", "implement", "docs", "verify", "harvest",
        "summary", "pr gate", "pr",
    ];
    for point in points {
        repo.advance_to(point);
        text.push_str(&screens(&repo, &["checkrein status"]));
    }
    text.push_str(&screens(
        &repo,
        &[
            "checkrein status --format json",
            "checkrein review",
            "checkrein pr --dry-run",
        ],
    ));
    assert_screens!(repo, text);
}

#[test]
fn refusals_on_a_ticket() {
    let repo = shop_at("specify");
    let mut text = screens(
        &repo,
        &[
            "checkrein pr --format json",
            "checkrein verify",
            "checkrein approve spec",
        ],
    );
    let mut refuse = |commands: &[&str]| {
        for command in commands {
            text.push_str(&answer(
                &format!("{}: {command}", repo.point()),
                &repo.ask_bash("main", command),
            ));
        }
    };
    refuse(&[
        "echo x >> src/tax.sh",
        "echo x > \"$(cat name)\"",
        "git switch main",
        "gh pr create",
        "git push origin HEAD:main",
    ]);
    repo.advance_to("tests");
    refuse(&[
        "echo x >> src/tax.sh",
        "touch specs/T-1/checkrein-record.jsonl",
    ]);
    repo.advance_to("implement");
    refuse(&["echo x >> tests/tax.sh", "echo x >> src/cart.sh"]);
    repo.advance_to("harvest");
    repo.agent_writes("src/tax.sh", &code(21));
    text.push_str(&screens(&repo, &["checkrein status", "checkrein verify"]));
    assert_screens!(repo, text);
}

#[test]
fn git_can_apply_the_diffs_that_we_show() {
    let repo = Repo::with(&[]);
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..40 {
        let lines: Vec<_> = (0..random.usize(..40))
            .map(|n| format!("line {}\n", n % 9))
            .collect();
        let edit = |line: &String| {
            [String::new(), format!("{line}new\n")]
                .get(random.usize(..14))
                .unwrap_or(line)
                .clone()
        };
        let (before, after) = (
            lines.concat(),
            lines.iter().map(edit).collect::<String>() + ["last", "last\n"][random.usize(..2)],
        );
        repo.write("a.txt", &before);
        repo.write(
            "../patch",
            &checkrein_core::text::diff("a.txt", Some(&before), Some(&after)),
        );
        repo.sh("git apply -v ../patch 2>&1 | grep -i -e offset -e error")
            .is(1, &[]);
        assert_eq!(repo.read("a.txt"), after);
    }
}
