//! The built-in rule `tests-run`, and the line that the person gets.

use serde_json::json;

use crate::support::{Output, Repo, has};

const POLICY: &str = "version = 1\n[commands]\ntest = 'npm test'\n";
const TEST: &str =
    "const test = require('node:test');\ntest('adds', () => require('../src/add.js'));\n";
const PASSED: &str = "# pass 1\n# fail 0\n";
const FAILED: &str = "not ok 1 - subtracts\n# pass 0\n# fail 1\n";

fn project(policy: &str) -> Repo {
    let repo = Repo::with(&[
        (".ai/policy.toml", policy),
        ("package.json", r#"{"scripts":{"test":"node --test"}}"#),
        ("src/add.js", "one\n"),
        ("src/alone.js", "one\n"),
        ("test/add.test.js", TEST),
        ("test/sum.test.js", TEST),
        (
            "test/other.test.js",
            "require('node:test')('other', () => {});\n",
        ),
    ]);
    repo.start();
    repo
}

/// Reports a command as run, with this output, while `script` is what really happens.
fn pretend(repo: &Repo, command: &str, script: &str, response: serde_json::Value) {
    let mut call = repo.call("main", "Bash", json!({"command": command}));
    repo.hook("PreToolUse", call.clone());
    repo.ok(script);
    let event = if response.is_string() {
        call["error"] = response;
        "PostToolUseFailure"
    } else {
        call["tool_response"] = response;
        "PostToolUse"
    };
    repo.hook(event, call);
}

fn prints(repo: &Repo, command: &str, output: &str) {
    pretend(repo, command, "true", json!({"stdout": output}));
}

fn line(output: &Output) -> String {
    let reply: serde_json::Value = serde_json::from_str(&output.stdout).unwrap_or_default();
    reply["systemMessage"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

#[test]
fn a_change_names_its_own_tests_once_for_each_state_of_the_code() {
    let repo = project(POLICY);
    repo.agent_writes("README.md", "Words\n");
    repo.stop().is_silent();
    repo.agent_writes("src/add.js", "two\n");
    repo.stop().tells(&[
        "src/add.js changed, and the tests were not run",
        "node --test test/add.test.js test/sum.test.js)",
    ]);
    repo.agent_runs("git commit -qam two");
    repo.stop().is_silent();
    prints(&repo, "node --test test/add.test.js test/sum.test.js", "");
    has(
        &line(&repo.stop()),
        &["the tests for it passed on this code"],
    );
    repo.agent_writes("src/add.js", "three\n");
    repo.stop().tells(&["not run after the last edit"]);
    repo.agent_writes("src/add.js", "two\n");
    has(
        &line(&repo.stop()),
        &["the tests for it passed on this code"],
    );
    repo.agent_writes("src/alone.js", "two\n");
    repo.stop().tells(&["src/alone.js changed", "&& npm test)"]);
}

#[test]
#[rustfmt::skip]
fn the_status_counts_only_where_the_command_passes_it_on() {
    for (command, output, wanted) in [
        ("npm test", "", "passed"),
        ("cd src && true || true && (cd .. && CI=1 timeout 9 npm test) && echo ok", "", "passed"),
        ("set -o pipefail; npm test | tail -1", "", "passed"),
        ("bash -c 'npm test'", "", "passed"),
        ("make test", "", "passed"),
        ("npm test | tail -1", "", "could not be seen"),
        ("npm test || true", "", "could not be seen"),
        ("true || npm test", "", "not run"),
        ("! npm test", "", "could not be seen"),
        ("npm test; echo ok", "", "could not be seen"),
        ("npm test &", "", "could not be seen"),
        ("echo $(npm test)", "", "could not be seen"),
        ("if npm test; then echo; fi", "", "could not be seen"),
        ("set -o pipefail; bash -c 'npm test | tail'", "", "could not be seen"),
        ("npm test | tail", PASSED, "passed"),
        ("npm test | head -2", PASSED, "could not be seen"),
        ("npm test | grep 'pass\\|fail'", PASSED, "could not be seen"),
        ("npm test | tail", FAILED, "failed"),
        ("npm test", FAILED, "failed"),
        ("npm test", "# pass 0\n# fail 0\n", "found no tests"),
        ("npm test -- --test-name-pattern=adds", PASSED, "only some"),
        ("npm test -w api", PASSED, "only some"),
        ("npx jest --testPathIgnorePatterns=add", "", "only some"),
        ("node --test test/add.test.js", PASSED, "only some"),
        ("git stash && npm test && git stash pop", PASSED, "not run"),
    ] {
        let repo = project(POLICY);
        repo.agent_writes("src/add.js", "two\n");
        prints(&repo, command, output);
        let told = line(&repo.stop());
        assert!(told.contains(wanted), "{command}: {told}");
    }
}

#[test]
fn an_edit_in_the_same_command_counts_by_its_place() {
    for (command, wanted) in [
        ("echo two > src/add.js && npm test", "passed"),
        ("./edit && npm test", "passed"),
        ("npm test && echo two > src/add.js", "after the last edit"),
        ("npm test && ./edit", "after the last edit"),
        (
            "echo x > src/add.js && npm test && echo two > src/add.js",
            "after the last edit",
        ),
    ] {
        let repo = project(POLICY);
        pretend(
            &repo,
            command,
            "echo two > src/add.js",
            json!({"stdout": PASSED}),
        );
        let told = line(&repo.stop());
        assert!(told.contains(wanted), "{command}: {told}");
    }
}

#[test]
fn a_failure_stands_until_that_much_passes_and_the_person_hears_of_it_last() {
    let repo = project(POLICY);
    repo.agent_writes("src/add.js", "two\n");
    pretend(&repo, "tsc && npm test", "true", json!("Exit code 1"));
    has(&line(&repo.stop()), &["could not be seen"]);
    repo.agent_writes("src/add.js", "three\n");
    pretend(&repo, "npm test", "true", json!("Exit code 1"));
    prints(
        &repo,
        "node --test test/add.test.js test/sum.test.js",
        PASSED,
    );
    repo.stop()
        .tells(&["the tests failed on this code", "&& npm test)"]);
    let again = || line(&repo.hook("Stop", json!({"stop_hook_active": true})));
    assert_eq!(
        again(),
        "checkrein: src/add.js changed, and the tests failed on this code."
    );
    prints(&repo, "npm test", PASSED);
    has(&again(), &["passed"]);
    repo.stop().is_silent();
}

#[test]
fn a_run_in_the_background_counts_when_the_client_reports_its_end() {
    let repo = project(POLICY);
    repo.agent_writes("src/add.js", "two\n");
    let mut call = repo.call(
        "main",
        "Bash",
        json!({"command": "npm test", "run_in_background": true}),
    );
    repo.hook("PreToolUse", call.clone());
    call["tool_response"] = json!({"backgroundTaskId": "b1"});
    repo.hook("PostToolUse", call.clone());
    let prompt = format!(
        "<task-notification><tool-use-id>{}</tool-use-id><output-file>none</output-file>\
         <summary>Background command failed with exit code 1</summary></task-notification>",
        call["tool_use_id"].as_str().unwrap()
    );
    repo.hook("UserPromptSubmit", json!({"prompt": prompt}));
    has(&line(&repo.stop()), &["failed"]);
}

#[test]
fn a_test_that_failed_and_then_stops_running_is_reported() {
    let failing = "const test = require('node:test');\ntest('subtracts', () => { throw 1; });\n";
    for (then, is_reported) in [
        (failing.replace("test('", "test.skip('"), true),
        (String::new(), true),
        (failing.replace("throw 1", ""), false),
    ] {
        let repo = project(POLICY);
        repo.agent_writes("test/sub.test.js", failing);
        prints(&repo, "npm test | tail", FAILED);
        repo.agent_writes("test/sub.test.js", &then);
        prints(&repo, "npm test", PASSED);
        let told = repo.stop().text();
        assert_eq!(
            told.contains("a test that was failing"),
            is_reported,
            "{told}"
        );
    }
}

#[test]
fn the_line_can_be_switched_off_and_a_project_without_tests_hears_nothing() {
    let repo = project(&format!("{POLICY}[rules.tests-run]\ntell_user = false\n"));
    repo.agent_writes("src/add.js", "two\n");
    assert_eq!(line(&repo.stop()), "");
    let repo = project("version = 1\n");
    repo.agent_writes("src/alone.js", "two\n");
    repo.stop().is_silent();
    repo.write(
        ".ai/policy.toml",
        "version = 1\n[rules.tests-run]\nlevel = 'block'\n",
    );
    repo.sh("checkrein check").is(2, &["can only remind"]);
}

#[test]
fn tests_may_go_with_the_code_that_they_test() {
    let repo = project(POLICY);
    repo.ok("git rm -q test/add.test.js");
    has(&repo.ok("checkrein check"), &["deletes tests"]);
    assert_eq!(
        repo.ok("git rm -q src/add.js; checkrein check")
            .matches("weakened")
            .count(),
        0
    );
}
