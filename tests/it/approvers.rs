//! A lead approves a teammate's gate from GitHub.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::shared_policy::publish;
use crate::support::Repo;
use crate::support::github::GitHub;
use crate::support::ticket::{SPEC, shop};

const APPROVERS: &str = "[pipeline]\napprovers = [\"Lead\", \"@author\"]\n";

fn at_the_spec_gate(repo: &Repo) {
    repo.ok("checkrein start T-1 --title Tax");
    repo.start();
    repo.advance_to("spec gate");
}

fn comment(id: u64, login: &str, body: &str) -> Value {
    let at = "2999-01-02T03:04:05Z";
    json!({"id": id, "user": {"login": login, "type": "User"}, "body": body, "created_at": at, "updated_at": at, "performed_via_github_app": null})
}

/// Shares the waiting gate, and gives the line that the pull request offers to copy.
fn share(repo: &Repo, github: &Arc<Mutex<GitHub>>) -> String {
    repo.sh("checkrein share").is(0, &["Shared the"]);
    let body = github.lock().unwrap().pulls[0]["body"]
        .as_str()
        .unwrap()
        .to_owned();
    body.split("```").nth(1).unwrap().trim().to_owned()
}

#[test]
fn with_approvers_nobody_at_the_keyboard_opens_the_gate() {
    let repo = shop(APPROVERS);
    repo.write(
        "../bin/gh",
        "#!/bin/sh\necho 'no route to host' >&2; exit 1\n",
    );
    repo.ok("chmod +x ../bin/gh");
    at_the_spec_gate(&repo);
    repo.types("Spec approved")
        .is(0, &["that approves nothing", "@lead or @author"]);
    repo.sh("checkrein approve spec")
        .is(1, &["checkrein share"]);
    repo.sh("checkrein decide skip specify --reason quick")
        .is(1, &["only @lead or @author"]);
    repo.sh("checkrein status")
        .is(0, &["GitHub could not be asked", "no route to host"]);
    repo.is_at("spec gate");
    repo.sh("checkrein share").is(2, &["no route to host"]);
    assert_eq!(repo.ok("git -C ../origin branch --list T-1"), "");
}

#[test]
fn no_agent_posts_an_approval_or_shares_unasked() {
    let repo = shop(APPROVERS);
    let text = format!("Spec approved {}", "a1".repeat(12));
    repo.write("../body.md", &text);
    for command in [
        format!("gh pr comment 7 --body '{text}'"),
        format!("gh issue comment 7 -F - <<'E'\n{text}\nE"),
        format!("gh api repos/o/r/issues/7/comments -f body='{text}'"),
        format!(
            "curl -d '{{\"body\": \"{text}\"}}' https://api.github.com/repos/o/r/issues/7/comments"
        ),
        "gh pr comment 7 --body-file ../body.md".into(),
        "gh pr comment 7 -F ../body.md".into(),
        "gh api repos/o/r/issues/7/comments -F body=@../body.md".into(),
        "cat ../body.md | gh pr comment 7 -F -".into(),
    ] {
        repo.ask_bash("main", &command).denies(&["approves a gate"]);
    }
    let call = repo.call(
        "main",
        "mcp__github__add_issue_comment",
        json!({"issue_number": 7, "body": text}),
    );
    repo.hook("PreToolUse", call).denies(&["approves a gate"]);
    repo.ask_bash(
        "main",
        "gh pr comment 7 --body 'The spec is approved, thanks'",
    )
    .is_silent();

    at_the_spec_gate(&repo);
    assert!(
        repo.ask_bash("main", "checkrein share")
            .text()
            .contains("\"ask\"")
    );
    repo.ask_bash("main", "gh pr ready 7")
        .denies(&["open a pull request"]);
    repo.write("../share.sh", "checkrein share\n");
    repo.agent_runs("sh ../share.sh")
        .0
        .is(1, &["a person must confirm"]);
}

#[test]
#[ignore = "needs the pinned tools"]
fn only_an_approvers_own_comment_on_this_content_counts() {
    let repo = shop(APPROVERS);
    let github = repo.with_github();
    at_the_spec_gate(&repo);
    repo.sh("checkrein status").is(0, &["not shared yet"]);
    let line = share(&repo, &github);
    let with = |field: &str, value: Value| {
        let mut changed = comment(1, "lead", &line);
        changed[field] = value;
        changed
    };
    for (said, why) in [
        (comment(1, "lead", "Looks fine"), "no approver has posted"),
        (
            comment(1, "stranger", &line),
            "not among the policy's approvers",
        ),
        (comment(1, "Author", &line), "they opened the pull request"),
        (comment(1, "ghost", &line), "account is deleted"),
        (with("user", Value::Null), "account is deleted"),
        (
            with("user", json!({"login": "lead", "type": "Bot"})),
            "a bot or an app",
        ),
        (
            with("performed_via_github_app", json!({"id": 1})),
            "a bot or an app",
        ),
        (
            with("updated_at", json!("2999-01-02T03:05:00Z")),
            "it was edited",
        ),
        (
            comment(1, "lead", &format!("> {line}\n\nNot yet.")),
            "and nothing else",
        ),
        (comment(1, "lead", "Spec approved"), "and nothing else"),
        (
            comment(1, "lead", &format!("Spec approved {}", "0".repeat(24))),
            "for other content",
        ),
    ] {
        github.lock().unwrap().comments = Some(vec![said]);
        repo.sh("checkrein status")
            .is(0, &[why, "APPROVAL REQUIRED"]);
    }

    let typed = format!("`{}`\r\n", line.to_uppercase());
    github.lock().unwrap().comments = Some(vec![
        comment(1, "a", "one"),
        comment(2, "b", "two"),
        comment(3, "lead", &typed),
    ]);
    repo.write("specs/T-1/spec.md", &SPEC.replace("20", "25"));
    repo.sh("checkrein status").is(0, &["for other content"]);
    repo.write("specs/T-1/spec.md", SPEC);
    github.lock().unwrap().is_rate_limited = true;
    repo.sh("checkrein status")
        .is(0, &["rate limit", "APPROVAL REQUIRED"]);
    github.lock().unwrap().is_rate_limited = false;
    repo.sh("checkrein status")
        .is(0, &["@lead approved the spec", "Phase: clarify"]);

    // A comment opens its gate once, so it cannot undo a later decision.
    repo.ok("checkrein decide back specify --reason 'Think again'");
    repo.write("specs/T-1/spec.md", &format!("{SPEC}\n"));
    repo.ok("checkrein status");
    assert_eq!(repo.status()["phase"], "specify");
}

#[test]
#[ignore = "needs the pinned tools"]
fn an_author_shares_a_lead_approves_and_ci_verifies_under_one_shared_policy() {
    let repo = shop("");
    let github = repo.with_github();
    publish(&repo, "org", &format!("version = 1\n{APPROVERS}"));
    repo.ok("checkrein init --extends $T/org --ci github; git add -A; git commit -qm extends; git push -q; actionlint");
    at_the_spec_gate(&repo);
    let mut comments = vec![comment(1, "lead", &share(&repo, &github))];
    github.lock().unwrap().comments = Some(comments.clone());
    repo.advance_to("plan gate");

    let line = share(&repo, &github);
    assert_eq!(github.lock().unwrap().pulls[0]["isDraft"], true);
    repo.ok("git clone -qb main ../origin ../lead");
    repo.sh("cd ../lead; checkrein status --all")
        .is(0, &["T-1", "waits on @lead or @author, at the plan gate"]);
    repo.sh("cd ../lead; checkrein status T-1").is(0, &[&line]);
    comments.push(comment(2, "lead", &line));
    github.lock().unwrap().comments = Some(comments.clone());
    repo.agent_runs("checkrein status")
        .0
        .is(0, &["@lead approved the plan"]);

    repo.advance_to("pr");
    repo.agent_runs("checkrein pr").0.is(0, &["pull/7"]);
    let pulls = github.lock().unwrap().pulls.clone();
    assert!(
        pulls.len() == 1 && pulls[0]["isDraft"] == false,
        "{pulls:?}"
    );
    assert!(!pulls[0]["body"].as_str().unwrap().contains("waits at"));

    repo.ok("git clone -qb T-1 ../origin ../ci; git -C ../ci remote add github http://github.localhost/o/r.git");
    let in_ci =
        || repo.sh("cd ../ci; checkrein sync --check && checkrein check --base origin/main");
    in_ci().is(0, &["plan approved by @lead", "verified with GitHub"]);
    github.lock().unwrap().is_rate_limited = true;
    in_ci().is(1, &["GitHub could not be asked"]);
    github.lock().unwrap().is_rate_limited = false;
    github.lock().unwrap().comments = Some(comments[..1].to_vec());
    in_ci().is(1, &["may have been deleted"]);
    repo.sh("checkrein share")
        .is(0, &["no longer counts", &line]);
    comments[1]["id"] = json!(3);
    github.lock().unwrap().comments = Some(comments);
    repo.sh("checkrein share")
        .is(0, &["approved the plan anew"]);
    repo.ok("checkrein pr; git -C ../ci pull -q");
    in_ci().is(0, &["verified with GitHub"]);

    // A record that claims other text was approved has another digest than the comment.
    repo.ok("cd ../ci; sed -i 's/Other rates/Nothing/g' specs/T-1/plan.md specs/T-1/*.jsonl; git commit -qam forged");
    in_ci().is(1, &["for other content"]);
}

#[test]
fn ci_sees_unapproved_code_on_a_detached_head_and_on_a_closed_ticket() {
    let repo = shop(APPROVERS);
    repo.ok("checkrein start T-1 --title Tax; git add -A; git commit -qm begun");
    repo.ok("echo : >> src/tax.sh; echo T-1 >> CHANGELOG.md; git commit -qnam Tax -m 'Assisted-by: claude:model-1'");
    repo.sh("git switch -q --detach; checkrein check --base main")
        .is(1, &["not through its pipeline"]);
    repo.ok("git switch -q T-1; checkrein decide close --reason enough; git commit -qam closed");
    repo.sh("checkrein check --base main")
        .is(0, &["warning[ticket]", "was closed before an approver"]);
}
