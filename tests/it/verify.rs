//! What `checkrein verify` makes of reports, of the base and of packages.

use crate::support::Repo;
use crate::support::ticket::{CLEAN, POLICY, code, shop, shop_at};

/// Reports each script in `tests/` as a test. One that exits with 3 is skipped.
const RUNNER: &str = r#"report=$1; shift; status=0
{ echo '<testsuite>'
for test; do
  sh $test >&2; case $? in 0) inside= ;; 3) inside='<skipped/>' ;; *) inside='<failure/>'; status=1 ;; esac
  echo "<testcase file=\"$test\" name=\"it\">$inside</testcase>"
done
echo '</testsuite>'; } > "$report"; exit $status
"#;

/// A shop whose commands write a report, with `setup` done on main and the ticket at `point`.
fn reporting_shop(commands: &str, setup: &str, point: &str) -> Repo {
    let repo = shop("");
    let policy = POLICY.replace(
        "test = \"for test in tests/*.sh; do sh $test || exit; done\"",
        &format!("test = 'sh run.sh {{report}} tests/*.sh'\n{commands}"),
    );
    repo.write(
        ".ai/policy.toml",
        &policy.replace("sh {file}", "sh run.sh {report} {file}"),
    );
    repo.write("run.sh", RUNNER);
    repo.ok(&format!(
        "{setup}\ngit add -A; git commit -qnm runner; git push -q; checkrein start T-1 --title Tax"
    ));
    repo.start();
    repo.advance_to(point);
    repo
}

#[test]
fn the_evidence_names_the_tests_that_a_report_names() {
    let repo = reporting_shop("", "", "harvest");
    repo.sh("checkrein pr --dry-run").is(
        0,
        &[
            "Reproduces the bug, and failed before the fix: `tests/tax.sh::it`",
            "exit 0, 2 passed",
        ],
    );
}

#[test]
fn without_a_report_the_evidence_says_so() {
    shop_at("harvest").sh("checkrein pr --dry-run").is(
        0,
        &[
            "the fix: `sh tests/tax.sh` (exit code only)",
            "done`: exit 0 (exit code only)",
        ],
    );
}

#[test]
fn a_test_that_the_code_switches_off_is_not_green() {
    let repo = reporting_shop(
        "",
        "echo 'grep -q 10 src/tax.sh || exit 3' > tests/cart.sh",
        "verify",
    );
    repo.agent_runs("checkrein verify").0.is(
        1,
        &[
            "did not run: tests/cart.sh::it",
            "no retry",
            "dismiss failures",
        ],
    );
    repo.sh("checkrein decide dismiss failures --reason 'The old rate is gone'")
        .is(0, &["code-reviewer"]);
    repo.agent_runs("checkrein verify").0.is(0, &["accepted"]);
    repo.sh("checkrein pr --dry-run")
        .is(0, &["Did not run: `tests/cart.sh::it`"]);
}

#[test]
fn a_base_that_cannot_be_set_up_is_unknown() {
    let repo = reporting_shop(
        "setup = 'echo no network; false'",
        "echo false > tests/cart.sh",
        "verify",
    );
    let said = repo.agent_runs("checkrein verify").0;
    assert!(
        !said
            .is(1, &["no network", "The base is unknown", "spends no retry"])
            .text()
            .contains("dismiss base")
    );
}

#[test]
fn the_base_has_history_and_an_environment_of_its_own() {
    let setup = "git tag v1; echo 'git describe --tags | grep -q v1 && test -e dist/installed' > tests/cart.sh; mkdir dist; touch dist/installed";
    let repo = reporting_shop(
        "setup = 'mkdir dist && echo base > dist/installed && echo >> $T/setups'",
        setup,
        "verify",
    );
    repo.ok("mv dist/installed dist/away");
    repo.agent_runs("checkrein verify")
        .0
        .is(1, &["Verification failed."]);
    repo.ok("mv dist/away dist/installed");
    repo.agent_runs("checkrein verify").0.is(0, &["Verified."]);
    assert_eq!(
        (repo.read("dist/installed"), repo.read("../setups")),
        (String::new(), "\n".into())
    );
}

#[test]
fn only_the_packages_that_a_change_touches_run() {
    let packages = "[[packages]]\npath = 'web'\ntest = 'echo web >> $T/ran'\nneeds = 'src/tax.sh'\n[[packages]]\npath = 'api'\ntest = 'echo api >> $T/ran'\n";
    let repo = shop(packages);
    repo.ok("mkdir web api; touch web/a api/a; git add -A; git commit -qm packages; git push -q; checkrein start T-1 --title Tax");
    repo.advance_to("harvest");
    assert_eq!(repo.read("../ran"), "web\n");
}

#[test]
fn with_no_test_command_no_retry_is_spent() {
    let repo = Repo::with(&[
        (
            ".ai/policy.toml",
            "version = 1\n[agents.main]\nretries = 0\n",
        ),
        ("src/Tax.scala", ""),
    ]);
    repo.sh("checkrein start T-1 --light --title Tax")
        .is(0, &["names no test command"]);
    repo.write(
        "specs/T-1/plan.md",
        "## Goal\nTax.\n## Prior art\nNone\n## Files\n- src/\n## Steps\n1. Edit.\n",
    );
    repo.advance_to("tests");
    repo.agent_writes("src/test/TaxTest.scala", "class TaxTest {}\n");
    repo.agent_runs("checkrein verify")
        .0
        .is(2, &["no retry is spent"]);
    assert!(
        !repo
            .sh("checkrein status")
            .is(0, &["decide skip tests"])
            .text()
            .contains("STOPPED")
    );
}

#[test]
fn verifying_counts_as_running_the_tests() {
    let repo = shop_at("harvest");
    assert!(!repo.stop().text().contains("Rule `tests-run`"));
}

#[test]
fn a_review_that_read_too_little_goes_back() {
    let repo = shop_at("verify");
    repo.agent_runs("checkrein verify");
    repo.subagent("SubagentStart", "code-reviewer", "");
    let runs = |command: &str| {
        let mut call = repo.call(
            "code-reviewer",
            "Bash",
            serde_json::json!({"command": command}),
        );
        call["tool_response"] = serde_json::json!({"stdout": repo.ok(command)});
        repo.hook("PostToolUse", call);
    };
    runs("git diff --stat; wc -l tests/tax.sh; head -1 src/tax.sh; git diff src | head -5");
    repo.subagent("SubagentStop", "code-reviewer", CLEAN)
        .tells(&["not seen to be read: src/tax.sh, tests/tax.sh"]);
    runs("git diff; cat tests/tax.sh");
    repo.subagent("SubagentStop", "code-reviewer", CLEAN)
        .is_silent();
    repo.sh("checkrein review --format json")
        .is(0, &["I read it all."]);
}

#[test]
fn an_incomplete_review_does_not_count() {
    let repo = shop_at("verify");
    repo.agent_runs("checkrein verify");
    assert!(
        repo.reports("code-reviewer", "Incomplete: the diff was too long")
            .for_user()
            .contains("too long")
    );
    repo.sh("checkrein status")
        .is(0, &["code-reviewer has not reviewed"]);
}

#[test]
fn a_new_test_joins_the_frozen_ones_and_is_reviewed_with_the_code() {
    let repo = shop_at("harvest");
    repo.ask_write("main", "tests/conftest.py")
        .denies(&["frozen"]);
    repo.agent_writes("tests/more.sh", "true\n");
    repo.agent_writes("tests/more.sh", "sh src/tax.sh\n");
    repo.agent_runs("checkrein verify")
        .0
        .is(0, &["code-reviewer"]);
    repo.reviews_code();
    repo.is_at("harvest");
}

#[test]
fn a_branch_that_holds_several_finished_tickets_passes() {
    for merge in [
        "git merge -q --no-ff $1 -m merge",
        "git merge -q --squash $1; git commit -qn --no-edit",
    ] {
        let repo = shop_at("pr");
        repo.ok("git add -A; git commit -qnm records; git branch production main; git switch -q main; checkrein start T-2 --light --title Cart");
        repo.write("specs/T-2/plan.md", "## Goal\nA cart.\n## Prior art\nNone\n## Files\n- cart.txt (new)\n## Tests\nNo new behaviour to test\n## Steps\n1. Edit.\n");
        repo.advance_to("implement");
        repo.agent_writes("cart.txt", &code(1));
        repo.agent_runs("checkrein verify");
        repo.reports("code-reviewer", CLEAN);
        repo.advance_to("pr");
        repo.ok(&format!("git add -A; git commit -qnm records; git switch -qc queue production; take() {{ {merge}; }}; take T-1; take T-2"));
        repo.agent_runs("echo other > other.txt; git add -A; git commit -qm other");
        repo.sh("checkrein check --base production")
            .is(0, &["T-1: pr approved", "T-2: pr approved"]);
        repo.ok("git switch -q T-2");
        repo.agent_runs("echo late >> cart.txt; git commit -qam late");
        repo.sh("git switch -q queue; git merge -q -X theirs T-2 -m merge; checkrein check --base production").is(1, &["T-2 is not through"]);
    }
}

#[test]
fn a_test_that_fails_only_where_another_file_takes_it_in_is_seen() {
    let setup = "echo true > tests/common.sh; echo 'RATE=20; . tests/common.sh' > tests/flat.sh";
    let repo = reporting_shop("", setup, "tests");
    repo.agent_writes(
        "tests/common.sh",
        "[ \"$(sh src/tax.sh)\" = \"${RATE:-10}\" ]\n",
    );
    repo.agent_runs("checkrein verify")
        .0
        .is(0, &["A new test fails", "tests/flat.sh::it"]);
}
