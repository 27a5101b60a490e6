//! Attribution, the pull request, CI's view of the chain, and tracing.

use serde_json::json;

use crate::support::ticket::*;
use crate::support::{Repo, has};

#[test]
fn an_agents_commit_is_marked_and_a_persons_is_not() {
    let repo = shop_at("pr gate");
    let message = || repo.ok("git log -1 --format=%B");
    let marked = "[AGENT: model-1] Raise the tax\n\nAssisted-by: claude:model-1\nTicket: T-1";
    assert_eq!(message().trim(), marked);
    repo.agent_runs("git commit -q --amend --no-edit");
    assert_eq!(message().trim(), marked);
    repo.agent_runs("git commit -q --allow-empty --fixup HEAD");
    assert!(message().starts_with("fixup! [AGENT: model-1] Raise"));
    repo.ok("CLAUDECODE=1 CLAUDE_CODE_SESSION_ID=one git commit -q --allow-empty -m Mine");
    assert_eq!(message().trim(), "Mine");
}

#[test]
fn init_chooses_trailers_for_conventional_commits() {
    let repo = Repo::with(&[("commitlint.config.js", "")]);
    repo.ok("checkrein init; git add -A; git commit -qm init");
    repo.agent_runs("git commit -q --allow-empty -m 'fix: tax'");
    assert_eq!(
        repo.ok("git log -1 --format=%B").trim(),
        "fix: tax\n\nAssisted-by: claude:model-1"
    );
}

#[test]
fn the_gate_also_holds_for_a_command_that_goes_into_the_tickets_work_tree() {
    let repo = shop_at("pr gate");
    repo.ok("git switch -q main; git worktree add -q ../own T-1");
    repo.ask_bash("main", "gh pr create -f").is_silent();
    repo.ask_bash("main", "cd ../own && gh pr create -f")
        .denies(&["Create PR"]);
}

#[test]
fn no_pull_request_is_opened_before_its_gate() {
    let repo = shop_at("pr gate");
    for (index, command) in [
        "gh pr create -f",
        "gh -R o/r pr new",
        "gh api repos/o/r/pulls -f title=x",
        "git push -o merge_request.create",
        "curl -d @x https://api.github.com/repos/o/r/pulls",
    ]
    .iter()
    .enumerate()
    {
        repo.ask_bash(&format!("helper{index}"), command)
            .denies(&["Create PR"]);
    }
    repo.ask("main", "mcp__github__create_pull_request", json!({}))
        .denies(&["Create PR"]);
    repo.ask_bash(
        "main",
        "gh pr list; gh api repos/o/r/pulls; git push -u origin T-1",
    )
    .is_silent();
    repo.agent_runs("checkrein pr")
        .0
        .is(1, &["no person has typed"]);
    has(
        &repo.stop().stdout,
        &[
            "Agent Work Summary",
            "It is the smallest.",
            "APPROVAL REQUIRED",
        ],
    );
}

#[test]
fn ci_verifies_the_whole_chain() {
    let repo = shop_at("pr gate");
    repo.sh("checkrein check --base main")
        .is(1, &["nobody has approved the pr"]);
    repo.advance_to("pr");
    repo.ok("git add -A; git commit -qm approved; git push -q origin T-1; git switch -q main; sed -i.bak s/top/TOP/ src/tax.sh; git commit -qnam theirs; git clean -qf; git push -q; git switch -q T-1");
    let ci = "rm -rf ../ci; git clone -q ../origin ../ci; cd ../ci; git switch -q --detach; git merge -q --no-edit origin/T-1; GITHUB_STEP_SUMMARY=$T/summary checkrein check --base origin/main";
    repo.sh(ci).is(
        0,
        &[
            "spec approved by Test",
            "typed in the conversation; recorded",
        ],
    );
    has(
        &repo.read("../summary"),
        &[
            "## checkrein: passed",
            "### Approvals",
            "code-reviewer reviewed the code",
            "exit 0",
        ],
    );
    for (shortcut, complaint) in [
        ("echo '# x' >> src/tax.sh", "stale"),
        ("echo true > tests/tax.sh", "frozen"),
        (
            "sed -i /code-reviewer/d specs/T-1/checkrein-record.jsonl",
            "has not reviewed",
        ),
        ("git rm -qr specs", "has no specs/T-1/"),
    ] {
        repo.ok(&format!("{shortcut}; git commit -qnam '[AGENT: m] sly'; git push -qf origin T-1; git reset -q --hard HEAD^"));
        repo.sh(ci).is(1, &[complaint]);
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_pull_request_is_opened_revised_merged_and_traced() {
    let repo = shop("[tracker]\ngithub = \"o/r\"\n");
    let github = repo.with_github();
    repo.write(
        ".github/PULL_REQUEST_TEMPLATE.md",
        "## Checklist\n\n- [ ] Told support\n",
    );
    repo.ok("git add -A; git commit -qm template; git push -q");
    repo.sh("checkrein start '#12'").is(0, &["Started GH-12"]);
    let brief = repo.read("specs/GH-12/brief.md");
    assert!(
        brief.contains("> Seen again.") && !brief.contains("pills"),
        "{brief}"
    );
    repo.advance_to("pr");
    let (opened, hook) = repo.agent_runs("checkrein pr --draft");
    opened.is(0, &["Opened http://github.localhost/o/r/pull/7"]);
    hook.is_silent();
    repo.agent_runs("checkrein pr")
        .0
        .is(0, &["Pushed, and updated"]);
    let pull = || {
        let github = github.lock().unwrap();
        assert_eq!(github.pulls.len(), 1);
        github.pulls[0].clone()
    };
    assert_eq!(
        (&pull()["title"], &pull()["draft"], &pull()["baseRefName"]),
        (&json!("GH-12: Tax is wrong"), &json!(true), &json!("main"))
    );
    has(
        pull()["body"].as_str().unwrap(),
        &[
            "Told support",
            "## What changed",
            "issues/12",
            "Create PR: Test",
            "failed before the fix",
        ],
    );
    repo.sh("git status --short; git diff origin/GH-12")
        .is_silent();

    repo.ok("sed -i.bak s/top/Top/ src/tax.sh; echo : >> src/cart.sh; git commit -qam 'A person tidies'; git clean -qf");
    assert_eq!(
        (repo.point(), &repo.status()["missing"]),
        ("revise".into(), &json!([]))
    );
    repo.agent_writes("tests/more.sh", "true\n");
    repo.ask_write("main", "tests/tax.sh").denies(&["frozen"]);
    repo.agent_runs("git add -A; git commit -qm More; checkrein pr")
        .0
        .is(1, &["stale: tests/more.sh changed"]);
    repo.subagent("SubagentStart", "code-reviewer", "")
        .tells(&["changed since: tests/more.sh."]);
    repo.reviews_code();
    repo.agent_runs("checkrein pr")
        .0
        .is(0, &["Pushed, and updated"]);
    repo.sh("checkrein check --base main").is(0, &[]);

    repo.ok("git switch -q main; git merge -q --squash GH-12; git commit -qm 'Tax is wrong (#7)'");
    assert_eq!(
        repo.sh("checkrein report --format json").json()["commits_by_model"],
        json!({"model-1": 1})
    );
    repo.sh("checkrein trace src/tax.sh:6").is(
        0,
        &[
            "model-1",
            "pull/7",
            "GH-12",
            "specs/GH-12/spec.md",
            "plan, by Test",
        ],
    );
    repo.sh("checkrein trace src/tax.sh:2")
        .is(0, &["none recorded"]);
    repo.ok("git switch -q GH-12");
    repo.is_at("complete");
}

#[test]
#[ignore = "needs the pinned tools"]
fn husky_lint_staged_prettier_and_commitlint_undo_nothing() {
    let manifest = r#"{"scripts": {"test": "node --test"}, "lint-staged": {"*": "prettier --write --ignore-unknown"}, "commitlint": {"extends": ["@commitlint/config-conventional"]}}"#;
    let repo = Repo::with(&[
        ("package.json", manifest),
        (".gitignore", "node_modules\n"),
        ("src/tax.js", "exports.tax = (net) => net;\n"),
    ]);
    repo.ok(&format!("ln -s {}/tests/tools/node_modules .; husky; echo lint-staged > .husky/pre-commit; echo 'commitlint --edit $1' > .husky/commit-msg", crate::support::SOURCE));
    repo.ok("checkrein init; git add -A; git commit -qm 'chore: init'; checkrein sync --check; checkrein start T-1 --title 'Tax is wrong'");
    repo.advance_to("plan");
    repo.write(
        "specs/T-1/plan.md",
        &PLAN
            .replace("tests/tax.sh", "src/tax.test.js")
            .replace(".sh", ".js")
            .replace("Few.", "|a|b|\n|-|-|\n|*c*|snake_case|"),
    );
    repo.write(
        "specs/T-1/task.md",
        "* [x] T1 Test. Files: src/tax.test.js\n* [x] T2 Code. Files: src/tax.js\n",
    );
    repo.reports("plan-reviewer", CLEAN);
    repo.advance_to("tests");
    repo.agent_writes("src/tax.test.js", "const {tax}=require('./tax')\nrequire('node:test')('adds a fifth to whatever net amount it is given, and rounds',()=>{require('assert').deepEqual({'gross':tax(10)},{gross:12})})\n");
    repo.agent_runs("checkrein verify").0.is(0, &[]);
    repo.reports("test-reviewer", CLEAN);
    repo.agent_writes("src/tax.js", "exports.tax=net=>Math.round((net*1.2))\n");
    repo.advance_to("summary");
    repo.write(
        "specs/T-1/summary.md",
        &SUMMARY.replace("smallest", "*smallest*"),
    );
    repo.advance_to("pr");
    let (commit, hook) = repo.agent_runs("git add -A && git commit -qm 'fix: add the tax'");
    commit.is(0, &[]);
    hook.is_silent();
    has(
        &repo.read("src/tax.js"),
        &["(net) => Math.round(net * 1.2);"],
    );
    repo.is_at("verify");
    repo.agent_runs("checkrein verify").0.is(0, &["Verified."]);
    repo.is_at("pr");
    repo.ok("git commit -qam 'chore: record the run'");
    repo.sh("commitlint --last && checkrein check --base main && checkrein pr --dry-run")
        .is(0, &["fix: tax is wrong (T-1)"]);
}

#[test]
fn the_gate_lets_out_only_the_work_that_was_approved() {
    let repo = shop_at("pr");
    repo.ask_bash(
        "main",
        "gh pr create --fill; git fetch origin main:main; git branch -f main upstream/main",
    )
    .is_silent();
    repo.agent_writes("src/tax.sh", &code(21));
    repo.ask_bash("main", "gh pr create --fill")
        .denies(&["no longer as it was verified"]);
    for (index, command) in [
        "git push origin HEAD:main",
        "git branch -f main HEAD",
        "git update-ref refs/heads/main HEAD",
        "git fetch . T-1:main",
    ]
    .iter()
    .enumerate()
    {
        repo.ask_bash(&format!("helper{index}"), command)
            .denies(&["move the base branch"]);
    }
    repo.ask_write("main", "tests/tax.sh").denies(&["frozen"]);
    repo.ok("git checkout src; git add -A; git commit -qm approved; git push -q origin HEAD:main");
    assert_eq!(repo.ask_write("main", "tests/tax.sh").verdict(), "allow");
    repo.sh("checkrein start main --title y")
        .is(2, &["main is the base branch"]);
}
