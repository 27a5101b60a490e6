//! Tests first, verification, reviews and the retry budget.

use serde_json::json;

use crate::support::ticket::*;
use crate::support::{Repo, has};

const HIGH: &str = "- high src/tax.sh:6: the rate is not rounded\nFindings: 1";

#[test]
fn code_waits_for_a_failing_test_and_its_review() {
    let repo = shop_at("tests");
    repo.ask_write("main", "src/tax.sh")
        .denies(&["tests come first"]);
    repo.agent_runs("checkrein verify")
        .0
        .is(2, &["no test has been written"]);
    for (idle, said) in [
        ("true\n", "No new test failed"),
        ("no-such-runner\n", "spends no retry"),
    ] {
        repo.agent_writes("tests/tax.sh", idle);
        repo.agent_runs("checkrein verify").0.is(1, &[said]);
        repo.reports("test-reviewer", CLEAN);
        repo.is_at("tests");
    }
    repo.agent_writes("tests/tax.sh", TEST);
    repo.agent_runs_hidden("echo 'echo 30' > src/tax.sh; checkrein verify")
        .0
        .is(1, &["src/tax.sh is production code"]);
    repo.ok("git checkout src");
    repo.agent_runs("checkrein verify")
        .0
        .is(0, &["FAIL the rate", "test-reviewer"]);
    repo.reports(
        "test-reviewer",
        "- high tests/tax.sh:1: no edge case\nFindings: 1",
    );
    repo.ask_write("main", "src/tax.sh")
        .denies(&["tests come first"]);
    repo.ok("checkrein decide dismiss f1 --reason 'There is none'");
    repo.ask_write("main", "src/tax.sh").is_silent();
    // The finding's id grants no file of that name.
    assert_eq!(repo.ask_write("main", "F1").verdict(), "ask");
}

#[test]
fn frozen_tests_change_only_by_going_back_to_review() {
    let repo = shop_at("implement");
    for path in ["tests/tax.sh", "tests/cart.sh"] {
        repo.ask_write("main", path)
            .denies(&["frozen", "--unfreeze"]);
    }
    repo.agent_runs_hidden("echo true > tests/tax.sh");
    repo.stop()
        .tells(&["tests/tax.sh has tests that changed after they were frozen"]);
    repo.agent_runs("checkrein verify").0.is(1, &["frozen"]);
    repo.agent_runs("git add -A; git commit -qm x")
        .0
        .is(1, &["frozen"]);
    repo.agent_runs("checkrein review --unfreeze --reason 'It had a typo'")
        .0
        .is(0, &["Phase: tests"]);
    repo.agent_writes("tests/tax.sh", &format!("{TEST}# fixed\n"));
    repo.ask_write("main", "src/tax.sh")
        .denies(&["tests come first"]);
    repo.reports("test-reviewer", CLEAN);
    repo.advance_to("summary");
    repo.sh("checkrein pr --dry-run")
        .is(0, &["the agent unfroze the tests: It had a typo"]);
}

#[test]
fn stubs_are_allowed_and_snapshots_freeze_at_first_green() {
    let repo = shop_at("plan gate");
    repo.write(
        "specs/T-1/plan.md",
        &PLAN.replace("- src/tax.sh", "- src/tax.sh\n- src/rate.sh (new, stub)"),
    );
    repo.reports("plan-reviewer", CLEAN);
    repo.advance_to("tests");
    repo.agent_writes("src/rate.sh", "exit 1\n");
    repo.advance_to("verify");
    repo.agent_writes("tests/tax.snap", "20\n");
    repo.advance_to("harvest");
    repo.ask_write("main", "tests/tax.snap").denies(&["frozen"]);
    repo.agent_runs_hidden("echo 21 > tests/tax.snap; checkrein verify")
        .0
        .is(1, &["tests/tax.snap", "frozen"]);
}

#[test]
fn in_a_rust_file_only_the_test_module_is_frozen() {
    let file = |body: &str, want: u32| {
        format!(
            "pub fn tax() -> u32 {{ {body} }}\n\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn rate() {{ assert_eq!(super::tax(), {want}, \"}}}}\"); }}\n}}\n"
        )
    };
    let repo = Repo::with(&[
        (
            ".ai/policy.toml",
            "version = 1\n[commands]\ntest = \"cargo test -q\"\n",
        ),
        (".gitignore", "target\n"),
        (
            "Cargo.toml",
            "[package]\nname = \"shop\"\nedition = \"2021\"\n",
        ),
        ("src/lib.rs", "pub fn tax() -> u32 { 10 }\n"),
    ]);
    repo.ok("checkrein start T-1 --title Tax --light");
    repo.write(
        "specs/T-1/plan.md",
        "## Goal\nTax.\n## Prior art\nNone\n## Files\n- src/lib.rs\n## Steps\n1. Edit.\n",
    );
    repo.advance_to("tests");
    repo.agent_writes("src/lib.rs", &file("30", 20));
    repo.agent_runs("checkrein verify")
        .0
        .is(1, &["src/lib.rs is production code"]);
    repo.agent_writes("src/lib.rs", &file("10", 20));
    repo.agent_runs("checkrein verify")
        .0
        .is(0, &["A new test fails"]);
    repo.agent_writes("src/lib.rs", &file("10", 10));
    repo.agent_runs("checkrein verify").0.is(1, &["frozen"]);
    repo.agent_writes("src/lib.rs", &file("\n20\n", 20));
    repo.agent_runs("checkrein verify").0.is(0, &["Verified."]);
}

#[test]
fn the_docs_rules_are_met_and_the_changelog_names_the_ticket() {
    let repo = shop_at("docs");
    repo.sh("checkrein status").is(0, &["rule `changelog`"]);
    repo.agent_writes("CHANGELOG.md", "# Changes\n\n- Tax (T-11).\n");
    repo.sh("checkrein status").is(0, &["does not name T-1"]);
}

#[test]
fn a_change_makes_evidence_stale_and_a_clean_rebase_only_reruns_the_commands() {
    let repo = shop_at("pr");
    repo.agent_writes("memory/a.md", "A lesson.\n");
    repo.agent_writes("docs/patterns/a.md", "A pattern.\n");
    repo.ok("git add -A; git commit -qm notes; git switch -q main; sed -i.bak s/top/TOP/ src/tax.sh; git commit -qnam theirs; git clean -qf; git switch -q T-1");
    repo.is_at("pr");
    repo.agent_runs("git rebase -q main").1.is_silent();
    repo.sh("checkrein status").is(0, &["the base has moved"]);
    repo.agent_runs("checkrein verify").0.is(0, &["Phase: pr"]);
    repo.agent_runs("echo '# more' >> src/tax.sh");
    repo.agent_runs("checkrein pr")
        .0
        .is(1, &["the verification is stale: src/tax.sh changed"]);
    repo.agent_runs("checkrein verify");
    repo.sh("checkrein status")
        .is(0, &["code-reviewer's review is stale"]);
    repo.reviews_code();
    repo.is_at("pr gate");
}

#[test]
fn a_review_counts_only_from_its_reviewer_and_for_what_it_was_given() {
    let repo = shop_at("verify");
    repo.agent_runs("checkrein verify");
    repo.agent_runs("echo 'Findings: 0' | checkrein review --as code-reviewer")
        .0
        .is(1, &["only when it comes from the reviewer itself"]);
    for name in ["general-purpose", "other:code-reviewer"].iter() {
        repo.reports(name, CLEAN).is_silent();
    }
    repo.hook(
        "SubagentStop",
        json!({"agent_type": "code-reviewer", "last_assistant_message": CLEAN}),
    );
    repo.sh("checkrein status")
        .is(0, &["code-reviewer has not reviewed"]);
    repo.subagent("SubagentStart", "checkrein:code-reviewer", "")
        .tells(&["src/tax.sh", "Findings: 0"]);
    repo.reads_change("checkrein:code-reviewer");
    repo.ask(
        "checkrein:code-reviewer",
        "SubagentHandback",
        json!({"message": "Fine by me."}),
    )
    .denies(&["Findings: N"]);
    repo.agent_runs("echo '# meanwhile' >> src/tax.sh; checkrein verify");
    repo.ask(
        "checkrein:code-reviewer",
        "SubagentHandback",
        json!({"message": CLEAN}),
    )
    .is_silent();
    repo.subagent("SubagentStop", "checkrein:code-reviewer", "Handed back.")
        .is_silent();
    repo.sh("checkrein status")
        .is(0, &["code-reviewer's review is stale"]);
}

#[test]
fn a_high_finding_stays_open_until_its_reviewer_sees_it_fixed() {
    let repo = shop_at("verify");
    repo.agent_runs("checkrein verify");
    repo.reports("code-reviewer", HIGH);
    repo.reports("security-auditor", "Fixed: F1\nFindings: 0")
        .tells(&["F1 fixed, which is no finding of yours"]);
    repo.reports(
        "security-auditor",
        "- low src/tax.sh:1: a comment is odd\nFindings: 1",
    );
    repo.reports("code-reviewer", "Fixed: F1\nFindings: 0")
        .tells(&["nothing has changed"]);
    repo.sh("checkrein review")
        .is(1, &["F1 high src/tax.sh:6", "open", "F2 low"]);
    repo.is_at("verify");
    repo.agent_runs("echo '# rounded' >> src/tax.sh; checkrein verify");
    repo.subagent("SubagentStart", "code-reviewer", "").tells(&[
        "only what has changed since: src/tax.sh",
        "Still open",
        "F1",
    ]);
    repo.reads_change("code-reviewer");
    repo.subagent("SubagentStop", "code-reviewer", "Fixed: F1\nFindings: 0");
    repo.reports("security-auditor", CLEAN);
    repo.is_at("harvest");
    repo.sh("checkrein harvest").is(
        0,
        &[
            "fixed finding: src/tax.sh:6",
            "reproduction",
            "Q1: From when? → Q1: from today",
        ],
    );
}

#[test]
fn the_plan_and_ui_files_add_reviewers_and_a_team_may_review_inline() {
    let repo = shop(
        "[pipeline]\nreviews = \"inline\"\nui = [\"src/tax.sh\"]\nreviewers = \"code-reviewer\"\n",
    );
    repo.ok("checkrein start T-1 --title Tax");
    repo.advance_to("plan gate");
    repo.write(
        "specs/T-1/plan.md",
        &PLAN.replace("The usual.", "security-auditor, and the lead"),
    );
    repo.reports("plan-reviewer", CLEAN);
    repo.advance_to("verify");
    repo.agent_runs("checkrein verify")
        .0
        .is(0, &["ui-reviewer and code-reviewer and security-auditor"]);
    repo.agent_runs("for name in ui-reviewer code-reviewer security-auditor; do echo 'Findings: 0' | checkrein review --as $name; done").0.is(0, &["Phase: harvest"]);
    repo.sh("checkrein pr --dry-run")
        .is(0, &["inline: filed by the implementer"]);
}

#[test]
fn work_stops_when_the_retries_run_out_until_a_person_grants_more() {
    let repo = shop_at("implement");
    repo.agent_writes("src/tax.sh", "echo 20 # TODO\n");
    for _ in 0..3 {
        assert!(
            !repo
                .agent_runs("checkrein verify")
                .0
                .is(1, &["TODO"])
                .text()
                .contains("STOPPED")
        )
    }
    repo.sh("checkrein verify").is(1, &[]);
    repo.write("specs/T-1/plan.md", &PLAN.replace("Few.", "Some."));
    repo.reports("plan-reviewer", CLEAN);
    repo.types(PLAN_PHRASE);
    repo.agent_runs("checkrein verify")
        .0
        .is(1, &["STOPPED: main failed 4 times"]);
    repo.ask_write("main", "src/tax.sh")
        .denies(&["the work is stopped", "decide retry"]);
    repo.agent_runs("checkrein verify")
        .0
        .is(1, &["the work is stopped"]);
    has(&repo.stop().stdout, &["STOPPED"]);
    repo.ok("checkrein decide retry --more 1 --reason 'Once more'");
    repo.agent_writes("src/tax.sh", &code(20));
    repo.agent_runs("checkrein verify").0.is(0, &[]);
}

#[test]
fn work_stops_when_a_finding_comes_back_or_a_refusal_is_ignored() {
    let repo = shop_at("verify");
    repo.reports("code-reviewer", HIGH);
    repo.agent_runs("echo '# tried' >> src/tax.sh");
    repo.reports("code-reviewer", HIGH);
    repo.sh("checkrein status")
        .is(0, &["STOPPED: the same finding came back (F1"]);
    repo.ask(
        "main",
        "Agent",
        json!({"subagent_type": "code-reviewer", "prompt": "again"}),
    )
    .denies(&["stopped"]);
    let repo = shop_at("plan");
    for _ in 0..6 {
        repo.ask_write("main", "src/tax.sh")
            .denies(&["not approved"]);
    }
    repo.sh("checkrein status")
        .is(0, &["STOPPED", "kept trying to write src/tax.sh"]);
}

#[test]
fn a_test_that_fails_on_the_base_spends_nothing_and_hides_nothing() {
    let repo = shop("[agents.main]\nretries = 0\n[pipeline]\ntimeout = 6\n");
    repo.ok("echo 'echo FAIL the old one; exit 1' > tests/zold.sh; git add -A; git commit -qm old; git push -q; checkrein start T-1 --title Tax");
    repo.advance_to("verify");
    repo.agent_runs("checkrein verify")
        .0
        .is(1, &["spends no retry", "decide dismiss base"]);
    repo.sh("checkrein decide dismiss base --reason 'Known'")
        .is(0, &["code-reviewer"]);
    repo.agent_writes("src/tax.sh", &code(30));
    repo.agent_runs("checkrein verify").0.is(1, &["STOPPED"]);
    repo.write("src/tax.sh", "sleep 600\n");
    repo.sh("checkrein verify").is(1, &["ran out of time"]);
}

#[test]
fn a_breach_can_be_undone_and_nothing_else() {
    let repo = shop_at("tests");
    repo.ask_bash("helper", "git restore src/tax.sh")
        .denies(&["tests come first"]);
    repo.agent_runs_hidden("echo 'echo 20' > src/tax.sh");
    repo.sh("checkrein status").is(0, &["git restore"]);
    repo.ask_bash("helper", "git restore src/tax.sh; echo x > src/tax.sh")
        .denies(&["tests come first"]);
    repo.agent_runs("git restore src/tax.sh").0.is_silent();
    repo.sh("checkrein status")
        .is(0, &["no test has been written"]);
}

#[test]
fn a_suite_that_never_reaches_the_frozen_tests_verifies_nothing() {
    for (old_test, text) in [
        ("tests/cart.sh", "echo FAIL old; exit 1\n"),
        ("tests/a.sh", "kill -USR1 $PPID\n"),
    ] {
        let repo = shop("");
        repo.write(
            ".ai/policy.toml",
            &POLICY.replace("for test in", "trap 'exit 0' USR1; for test in"),
        );
        repo.write(old_test, text);
        repo.ok("git add -A; git commit -qnm old; git push -q; checkrein start T-1 --title Tax");
        repo.advance_to("implement");
        repo.agent_writes("src/tax.sh", &code(15));
        repo.agent_runs("checkrein verify")
            .0
            .is(1, &["FAIL the rate"]);
    }
}

#[test]
fn going_back_leaves_a_way_forward() {
    let repo = shop_at("implement");
    repo.agent_writes("src/tax.sh", &code(20));
    repo.ok("checkrein decide back tests --reason 'Look again'");
    repo.reports("test-reviewer", CLEAN).is_silent();
    repo.advance_to("pr gate");
    repo.ok("checkrein decide back implement --reason 'Double-check'");
    repo.is_at("implement");
    repo.reviews_code();
    repo.advance_to("pr gate");
}
