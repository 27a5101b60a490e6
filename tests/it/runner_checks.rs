//! What `checkrein run` checks before it starts, and what it advises after a failure.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::runner::{FIVE, approved, runner, unconfined};
use crate::support::{Repo, has, http, run};

const ONE: &str = "- [ ] T1 Test. Files: tests/a.sh\n";

/// With the usual agent's command, behind which a script stands.
fn with_usual_agent(more_policy: &str, script: &str) -> Repo {
    let repo = unconfined(more_policy, ONE);
    repo.write("../bin/claude", &format!("#!/bin/sh\n{script}\n"));
    repo.ok(
        "chmod +x ../bin/claude; sed -i '/^agent = /d' .ai/policy.toml; git commit -qm agent .ai",
    );
    repo
}

#[test]
fn all_that_is_missing_is_listed_at_once_by_a_run_and_by_a_dry_run() {
    let repo = approved("[run]\nsandbox = 'no-such-sandbox'\n", FIVE);
    repo.write("src/tax.sh", "echo changed\n");
    repo.write("../home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    let missing = [
        "not committed: src/tax.sh",
        "git has no name and address",
        "the model's key is not set",
        "ANTHROPIC_API_KEY",
        "no-such-sandbox is not installed",
    ];
    repo.sh("checkrein run").is(2, &missing);
    repo.sh("ANTHROPIC_API_KEY= checkrein run").is(2, &missing);
    repo.sh("checkrein run --dry-run")
        .is(0, &missing)
        .is(0, &["T5    code", "A real run would not start"]);
    let json = repo.sh("checkrein run --dry-run --format json");
    assert_eq!(json.json().as_array().unwrap().len(), 5);
    has(&json.stderr, &missing);
}

#[test]
fn a_set_up_that_fails_is_listed_beside_the_missing_key() {
    let repo = with_usual_agent("setup = 'echo no registry; exit 1'\n", "touch ../ran");
    let missing = ["the model's key is not set", "no registry"];
    repo.sh("checkrein run").is(2, &missing);
    repo.sh("checkrein run --dry-run").is(0, &missing);
    assert_eq!(repo.ok("find .git/checkrein -name agent.log"), "");
}

#[test]
fn a_dry_run_starts_no_agent_and_leaves_the_branch_as_it_is() {
    let repo = with_usual_agent("", "exit 1");
    let state = || repo.ok("git rev-parse HEAD; git status --short; ls ../tmp");
    let before = state();
    let mut command = runner(&repo, "http://127.0.0.1:1");
    command.arg("--dry-run");
    run(command, "").is(0, &["Nothing is missing for a run."]);
    assert_eq!(state(), before);
    assert_eq!(repo.ok("find .git/checkrein -name agent.log"), "");
}

#[test]
fn an_agents_dry_run_gives_the_order_and_starts_nothing() {
    let repo = unconfined("setup = 'true'\n", ONE);
    let output = repo.agent_runs("checkrein run --dry-run").0;
    output.is(0, &["T1    tests", "for people"]);
    assert!(!repo.exists(".git/checkrein/tickets/T-1/run"));
}

#[test]
fn a_sandbox_that_does_not_start_gets_advice_by_what_it_printed() {
    let repo = unconfined("", ONE);
    for (printed, advice) in [
        (
            "bwrap: setting up uid map: Permission denied",
            "user namespaces",
        ),
        ("no such image", "correct `sandbox` under [run]"),
    ] {
        repo.write(
            "../stand-in",
            &format!("#!/bin/sh\necho '{printed}'; exit 1\n"),
        );
        let output = repo.sh("checkrein run");
        output.is(2, &[printed, advice]);
        assert!(!output.text().contains("npm install"), "{output:?}");
    }
}

/// A script asks the model once, and fails if it gets no answer.
#[test]
#[ignore = "needs the pinned tools"]
fn the_advice_fits_the_models_trouble() {
    let ask =
        "curl -sf -d '{}' -H \"x-api-key: $ANTHROPIC_API_KEY\" $ANTHROPIC_BASE_URL/v1/messages";
    let repo = with_usual_agent("", ask);
    let answering = |status| http::serve(move |_| http::reply(status, "", "{}"));
    for (model, advice) in [
        (answering(401), "The model refused its key"),
        (answering(429), "Wait a while"),
        ("http://127.0.0.1:1".into(), "The model cannot be reached"),
    ] {
        let output = run(runner(&repo, &model), "");
        output.is(1, &[advice]);
        assert!(!output.text().contains("decide retry"), "{output:?}");
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_real_claude_code_gives_up_at_once_on_a_key_that_is_refused() {
    let repo = approved("", ONE);
    let body =
        r#"{"type":"error","error":{"type":"authentication_error","message":"invalid x-api-key"}}"#;
    let asked = Arc::new(AtomicU32::new(0));
    let count = Arc::clone(&asked);
    let model = http::serve(move |_| {
        count.fetch_add(1, Ordering::Relaxed);
        http::reply(401, "", body)
    });
    run(runner(&repo, &model), "").is(1, &["The model refused its key"]);
    assert_eq!(
        repo.ok("find .git/checkrein -name agent.log | wc -l"),
        "1\n"
    );
    assert!((1..4).contains(&asked.load(Ordering::Relaxed)), "{asked:?}");
}
