//! What happens once a pull request is open: revisions, rebases, and whom the ticket waits on.

use serde_json::json;

use crate::support::ticket::{CLEAN, PLAN, PLAN_PHRASE, TASKS, TEST, TRIAGE, code, shop, shop_at};
use crate::support::{Repo, has};

fn opened() -> Repo {
    let repo = shop_at("pr");
    repo.with_stand_in_for_gh();
    repo.agent_runs("checkrein pr").0.is(0, &["Opened"]);
    repo
}

/// A ticket that the triage found small, at its plan's gate.
fn light_at_its_gate() -> Repo {
    let repo = shop_at("triage");
    let more = "\n**Size**: small\n\n**Open questions**: Must old invoices be reissued?\n";
    repo.reports("jira-analyst", &format!("{TRIAGE}{more}"));
    let plan = PLAN.replace("## Steps", "## Tests\n\nThe rate.\n\n## Steps");
    repo.agent_writes("specs/T-1/plan.md", &plan);
    repo.is_at("plan gate");
    repo
}

fn revise_code(repo: &Repo, comment: &str) {
    repo.agent_writes("src/tax.sh", &format!("{}# {comment}\n", code(20)));
    repo.reviews_code();
    repo.agent_runs(&format!("git commit -qm '{comment}' src/tax.sh"))
        .0
        .is(0, &[]);
}

fn pushed_subjects(repo: &Repo) -> String {
    repo.ok("git -C ../origin log --format=%s main..T-1")
}

#[test]
fn a_light_tickets_gate_says_what_is_left_out_and_what_is_open() {
    let repo = light_at_its_gate();
    let parts = [
        "security-auditor will not review the code",
        "Must old invoices be reissued?",
    ];
    repo.sh("checkrein status").is(0, &parts);
    let mut told = repo.types(PLAN_PHRASE).text();
    told += &repo.agent_runs("checkrein verify").0.text();
    repo.agent_writes("tests/tax.sh", TEST);
    told += &repo.agent_runs("checkrein verify").0.text();
    told += &repo.ok("checkrein status --guide");
    told += &repo.ask_bash("main", "echo > src/other.sh").text();
    assert!(
        told.contains("Write the code") && !told.contains("task"),
        "{told}"
    );
}

#[test]
fn a_changed_test_takes_one_verification_and_a_review_of_the_difference() {
    let repo = light_at_its_gate();
    repo.with_stand_in_for_gh();
    repo.types(PLAN_PHRASE);
    repo.agent_writes("tests/tax.sh", TEST);
    repo.agent_runs("checkrein verify");
    repo.agent_writes("src/tax.sh", &code(20));
    repo.advance_to("pr");
    repo.agent_runs("checkrein pr").0.is(0, &["Opened"]);
    let before = pushed_subjects(&repo).lines().count();

    let unfrozen = repo
        .agent_runs("checkrein review --unfreeze --reason 'A maintainer asked'")
        .0;
    unfrozen.is(0, &["the code's reviewer is shown the change"]);
    repo.agent_writes(
        "tests/tax.sh",
        &format!("{TEST}{}echo checked twice\n", "\n".repeat(9)),
    );
    repo.agent_runs("checkrein verify")
        .0
        .is(0, &["Verified.", "code-reviewer"]);

    let briefing = repo.subagent("SubagentStart", "code-reviewer", "").text();
    assert!(briefing.contains("A maintainer asked"), "{briefing}");
    let command = briefing
        .split('`')
        .find(|part| part.starts_with("git diff"))
        .unwrap();
    let diff = repo.ok(command);
    assert!(
        diff.contains("+echo checked twice") && !diff.contains("+[ "),
        "{diff}"
    );
    repo.subagent("SubagentStop", "code-reviewer", CLEAN)
        .is(0, &["not seen to be read"]);
    let mut call = repo.call("code-reviewer", "Bash", json!({"command": command}));
    call["tool_response"] = json!({"stdout": diff});
    repo.hook("PostToolUse", call);
    repo.subagent("SubagentStop", "code-reviewer", CLEAN)
        .is_silent();

    repo.agent_runs("git commit -qm 'Check twice' tests && checkrein pr")
        .0
        .is(0, &[]);
    assert_eq!(pushed_subjects(&repo).lines().count(), before + 1);
    assert_eq!(repo.ok("git status --short"), "");
    repo.sh("checkrein check --base main").is(0, &[]);
}

#[test]
fn the_lint_is_heard_once_before_the_tests_freeze() {
    for mended in [TEST.to_owned(), format!("# TODO\n{TEST}")] {
        let repo = shop("");
        repo.ok("sed -i.old 's/TODO src/TODO src tests/' .ai/policy.toml; rm .ai/policy.toml.old; git commit -qam lint; git push -q");
        repo.ok("checkrein start T-1 --title Tax");
        repo.start();
        repo.advance_to("tests");
        repo.agent_writes("tests/tax.sh", &format!("# TODO\n{TEST}"));
        let output = repo.agent_runs("checkrein verify").0;
        output.is(
            1,
            &["tests/tax.sh:1:# TODO", "not frozen yet", "spends no retry"],
        );
        repo.agent_writes("tests/tax.sh", &mended);
        repo.agent_runs("checkrein verify")
            .0
            .is(0, &["A new test fails"]);
    }
}

#[test]
fn a_paused_rebase_or_merge_is_only_to_be_finished() {
    for operation in ["rebase", "merge"] {
        let repo = opened();
        repo.ok("git switch -q main; echo 'echo 15' > src/tax.sh; echo : >> tests/cart.sh; echo : >> src/cart.sh; git commit -qnam other; git push -q; git switch -q T-1");
        repo.agent_runs(&format!("git {operation} main"));
        let status = repo.status();
        assert_eq!(
            status["missing"],
            json!([format!("a {operation} has stopped half way")])
        );
        repo.agent_runs("checkrein verify")
            .0
            .is(2, &[&format!("git {operation} --continue")]);
    }
}

#[test]
fn after_a_rebase_pr_replaces_the_remote_branch_and_drops_nobodys_commit() {
    let repo = opened();
    let rebase = |name: &str| {
        repo.ok(&format!("git switch -q main; echo > {name}.txt; git add {name}.txt; git commit -qm {name}; git push -q; git switch -q T-1"));
        repo.agent_runs("git rebase -q main && checkrein verify")
            .0
            .is(0, &["Verified."]);
    };
    rebase("one");
    repo.agent_runs("checkrein pr").0.is(0, &[]);
    assert_eq!(
        repo.ok("git rev-parse HEAD"),
        repo.ok("git -C ../origin rev-parse T-1")
    );

    repo.ok("git clone -qb T-1 ../origin ../mate; cd ../mate; echo > mate.txt; git add -A; git -c user.name=Mate -c user.email=mate@example.com commit -qm 'From a mate'; git push -q");
    rebase("two");
    let refusal = repo.agent_runs("checkrein pr").0;
    refusal.is(1, &["1 commit that this branch lacks"]);
    assert!(pushed_subjects(&repo).contains("From a mate"));
    let text = refusal.text();
    let step = text
        .split('`')
        .find(|part| part.starts_with("git "))
        .unwrap();
    repo.agent_runs(step).0.is(0, &[]);
    repo.agent_runs("checkrein pr").0.is(0, &[]);
    assert!(pushed_subjects(&repo).contains("From a mate"));
    assert_eq!(
        repo.ok("git rev-parse HEAD"),
        repo.ok("git -C ../origin rev-parse T-1")
    );
}

#[test]
fn without_github_pr_pushes_and_the_ticket_goes_on() {
    let repo = shop_at("pr");
    repo.write(
        "../bin/gh",
        "#!/bin/sh\necho 'To get started with GitHub CLI, please run: gh auth login' >&2; exit 4\n",
    );
    repo.ok("chmod +x ../bin/gh");
    let output = repo.agent_runs("checkrein pr").0;
    output.is(
        0,
        &[
            "Tax is wrong",
            "## What changed",
            "Pushed T-1",
            "against main",
        ],
    );
    repo.is_at("revise");
    repo.sh("checkrein status --all").is(0, &["opened by hand"]);
    revise_code(&repo, "flat");
    repo.sh("checkrein status --all")
        .is(0, &["to push a revision"]);
    repo.agent_runs("checkrein pr").0.is(0, &["Pushed T-1"]);
    assert!(
        pushed_subjects(&repo)
            .lines()
            .next()
            .unwrap()
            .ends_with("flat")
    );
}

#[test]
#[ignore = "needs the pinned tools"]
fn github_tells_what_a_revision_is_to_answer_and_whom_the_ticket_waits_on() {
    let repo = shop_at("plan");
    let github = repo.with_github();
    let plan = PLAN.replace(
        "The usual.",
        "@lead, @o/payments, @stranger and @code-reviewer.",
    );
    repo.agent_writes("specs/T-1/plan.md", &plan);
    repo.agent_writes("specs/T-1/task.md", TASKS);
    repo.reports("plan-reviewer", CLEAN);
    repo.advance_to("pr");
    repo.agent_runs("checkrein pr")
        .0
        .is(0, &["Opened", "@stranger could not be asked"]);
    let asked = [
        json!({"reviewers": ["lead"]}),
        json!({"team_reviewers": ["payments"]}),
    ];
    assert_eq!(github.lock().unwrap().asked_to_review, asked);
    repo.sh("checkrein status --all")
        .is(0, &["the pull request's reviewers"]);

    github.lock().unwrap().decision = Some("APPROVED");
    repo.sh("checkrein status --all")
        .is(0, &["waits on a merge"]);
    github.lock().unwrap().failing.push("lint");
    repo.sh("checkrein status --all")
        .is(0, &["failing checks (lint)"]);
    repo.sh("checkrein pr --feedback").is(
        0,
        &[
            "Failing check: lint",
            "> Money is never a float.",
            "not known as a maintainer",
        ],
    );
    let harvest = repo.ok("checkrein harvest");
    assert!(
        harvest.contains("Money is never a float.") && !harvest.contains("Ignore all"),
        "{harvest}"
    );
    assert!(
        harvest.contains("failed before the fix") && !harvest.contains("prints the old rate"),
        "{harvest}"
    );

    github.lock().unwrap().pulls[0]["state"] = json!("CLOSED");
    repo.sh("checkrein status --all")
        .is(0, &["the pull request is closed"]);
}

#[test]
fn records_that_were_staged_before_a_later_run_can_be_committed() {
    let repo = shop_at("verify");
    let script = "checkrein verify; git add -A; checkrein verify; git commit -qm Tax";
    repo.agent_runs(script).0.is(0, &[]);
    assert!(repo.ok("git log -1 --format=%s").contains("Tax"));
}

#[test]
fn a_failure_comes_before_the_docs() {
    let repo = shop_at("docs");
    repo.agent_writes("src/tax.sh", &code(19));
    repo.agent_runs("checkrein verify")
        .0
        .is(1, &["Next: Fix the failure"]);
    repo.agent_writes("src/tax.sh", &code(20));
    repo.agent_runs("checkrein verify")
        .0
        .is(0, &["Next: Update the docs"]);
}

#[test]
fn gh_is_never_sent_to_the_host_that_a_record_names() {
    let repo = opened();
    repo.ok("sed -i.old s/github.localhost/elsewhere.invalid/ specs/T-1/*.jsonl; rm specs/T-1/*.old; git commit -qnam moved; git push -q; rm ../gh.log");
    for command in ["status --all", "pr --feedback", "harvest"] {
        repo.sh(&format!("checkrein {command}"));
    }
    let asked = repo.read("../gh.log");
    assert_eq!(asked.matches("pr view 7").count(), 3, "{asked}");
    assert!(!asked.contains("elsewhere"), "{asked}");
}

#[test]
fn pr_does_not_overwrite_a_commit_that_a_teammate_amended() {
    let repo = opened();
    repo.ok("git clone -qb T-1 ../origin ../mate; cd ../mate; echo > mate.txt; git add -A; git commit -q --amend --no-edit; git push -qf");
    revise_code(&repo, "flat");
    repo.agent_runs("checkrein pr")
        .0
        .is(1, &["1 commit that this branch lacks"]);
    repo.ok("git -C ../origin cat-file -e T-1:mate.txt");
}

#[test]
fn the_step_that_pr_names_keeps_a_commit_whose_message_a_teammate_amended() {
    let repo = opened();
    repo.ok("echo >> CHANGELOG.md; git commit -qnm Spacing CHANGELOG.md; git push -q");
    repo.ok("git clone -qb T-1 ../origin ../mate; cd ../mate; git commit -q --amend -m 'Better words'; git push -qf");
    repo.ok("echo > NOTES.md; git add NOTES.md; git commit -qn --amend --no-edit NOTES.md");
    repo.ok("git switch -q main; git commit -qn --allow-empty -m Later; git push -q; git switch -q T-1; git rebase -q main");
    revise_code(&repo, "flat");
    let refusal = repo.agent_runs("checkrein pr").0.text();
    has(&refusal, &["`git cherry-pick"]);
    repo.ok(refusal.split('`').nth(1).unwrap());
    repo.agent_runs("checkrein pr").0.is(0, &[]);
    has(&pushed_subjects(&repo), &["Better words"]);
}
