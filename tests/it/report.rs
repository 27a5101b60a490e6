//! `checkrein report`: who made the commits, what was caught, and what is noise.

use checkrein_core::overview::first_day;
use serde_json::json;

use crate::support::{DOCS_POLICY, Repo, has};

#[test]
fn each_spelling_of_a_model_is_counted_as_that_model() {
    let repo = Repo::with_policy("version = 1\n");
    for trailer in [
        "Co-Authored-By: Claude Opus 4.6 (1M context) <noreply@anthropic.com>",
        "Assisted-by: claude:claude-opus-4-6-20260101[1m]",
        "Assisted-by: OpenCode claude-opus-4-6@default",
        "Assisted-by: Claude Code (Opus 4.6)",
        "Assisted-by: claude:claude-3-5-sonnet-20241022",
        "Assisted-by: codex:gpt-5-codex",
        "Assisted-by: gemini:gemini",
        "Co-authored-by: Cursor <cursoragent@cursor.com>",
        "Made-with: Cursor",
        "Generated-by: protoc 3.1",
        "Co-authored-by: Opus 4 <person@example.invalid>",
    ] {
        repo.ok(&format!("git commit -q --allow-empty -m x -m '{trailer}'"));
    }
    assert_eq!(
        repo.sh("checkrein report --format json").json()["commits_by_model"],
        json!({"Claude Opus 4.6": 4, "Claude Sonnet 3.5": 1, "Cursor (no model given)": 2, "Gemini (no model given)": 1, "gpt-5-codex": 1})
    );
}

#[test]
fn empty_weeks_are_only_drawn_and_empty_sections_are_left_out() {
    let repo = Repo::bare_folder();
    repo.write(".ai/policy.toml", "version = 1\n");
    repo.ok("git init -q; git add -A; for day in 04 08 23; do git commit -q --allow-empty -m x --date 2020-03-${day}T12:00Z; done");
    let said = repo.ok("checkrein report --since 2020-01-01");
    has(
        &said,
        &["2020-03-02  2 commits, 0 by agents\n  2020-03-23  1 commit,"],
    );
    repo.ask_bash("main", "git commit --no-verify");
    let page = repo.ok("checkrein report --since 2020-01-01 --format html");
    has(&page, &["2020-03-09"]);
    assert!(!page.contains("2020-03-30") && !page.contains("class=\"weeks\""));
    assert!(
        !said.contains("Findings") && !said.contains("Who wrote"),
        "{said}"
    );
}

#[test]
fn it_leads_with_what_was_caught_and_acted_on() {
    let repo = Repo::installed(DOCS_POLICY);
    repo.start();
    repo.agent_writes("src/price/a.js", "new\n");
    repo.stop();
    repo.agent_runs("git commit -qam x");
    repo.agent_writes("docs/price/ARCHITECTURE.md", "New.\n");
    repo.hook("Stop", json!({"stop_hook_active": true}));
    repo.agent_writes("src/cart/b.js", "new\n");
    repo.stop();
    repo.ok("checkrein waive docs --reason 'Nothing to say'");
    repo.agent_runs("touch src/cart/b.js");
    repo.stop();
    repo.write("notes.txt", "mine\n");
    repo.agent_runs_hidden("rm notes.txt");
    let caught = &repo.sh("checkrein report --format json").json()["caught"];
    assert_eq!(
        caught["The rule `docs`"],
        json!({"times": 3, "reminded": 2, "acted_on": 1})
    );
    assert_eq!(caught["Lost work, with a copy kept"]["times"], 1);
    has(
        &repo.ok("checkrein report"),
        &["\n\nWhat was caught (from this clone's log"],
    );
}

#[test]
fn the_period_is_a_day_or_a_time_ago() {
    for (since, day) in [
        ("2026-01-05", Some("2026-01-05")),
        ("30d", Some("2026-01-30")),
        ("2w", Some("2026-02-15")),
        ("65535w", Some("1970-01-01")),
        ("-3d", None),
        ("soon", None),
    ] {
        assert_eq!(first_day(since, "2026-03-01").as_deref(), day, "{since}");
    }
}

const POLICY: &str = "version = 1\n[ask]\nwrite = ['gen/**']\n[agents.code-reviewer]\ntools = ['Bash']\nrun = ['@inspect']\n\
                      [never]\nread = '.env'\nwrite = 'AGENTS.md'\nrun = 'git push --force'\n";

#[test]
fn a_guard_at_work_is_a_catch_once_in_a_turn_and_never_noise() {
    let repo = Repo::with_policy(POLICY);
    repo.start();
    for _ in 0..5 {
        repo.types("Go on");
        for command in ["cat .env", "cat .env", "git push -f", "rm AGENTS.md"] {
            repo.ask_bash("main", command);
        }
        repo.ask_bash("main", "psql -c 'drop table users'");
        repo.ask_bash("code-reviewer", "python3 a.py");
    }
    let report = repo.sh("checkrein report --since 30d --format json").json();
    assert_eq!(report["noise"], json!([]));
    for topic in [
        "Secrets kept from the model",
        "Forbidden commands and tools",
        "Forbidden writes",
        "Losses held back",
        "Calls beyond an agent's allowlist",
    ] {
        assert_eq!(report["caught"][topic]["times"], 5, "{topic}");
    }
}

#[test]
fn the_line_that_it_gives_for_a_noisy_refusal_lifts_that_refusal() {
    let repo = Repo::with_policy(POLICY);
    repo.start();
    for _ in 0..5 {
        repo.types("Go on");
        repo.ask_write("main", "gen/notes.md");
        repo.ask_bash("code-reviewer", "mypy src");
    }
    let noise = repo.sh("checkrein report --format json").json()["noise"].take();
    let advice: Vec<_> = noise
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["quiet_with"].as_str().unwrap())
        .collect();
    assert_eq!(
        advice,
        [
            "add `\"mypy\"` to [agents.code-reviewer] run (.ai/policy.toml:6)",
            "add `\"!/gen/notes.md\"` to [ask] write (.ai/policy.toml:3)",
        ]
    );
    repo.write(
        ".ai/policy.toml",
        &POLICY
            .replace("**'", "**', '!/gen/notes.md'")
            .replace("@inspect'", "@inspect', 'mypy'"),
    );
    repo.ask_write("main", "gen/notes.md").is_silent();
    repo.ask_bash("code-reviewer", "mypy src").is_silent();
}
