//! What version 1 of the formats stored must open in every later release.
//!
//! The programs of commit `e1cb625` made the files in `tests/data/v1`, which must never be made
//! again. The two histories are `git fast-export` streams. `clone.json` holds what one clone had
//! beside its history.

use std::collections::BTreeMap;

use checkrein_core::ids::Digest;
use serde_json::{Value, json};

use crate::support::{Repo, SOURCE, has};

pub fn imported(history: &str, branch: &str) -> Repo {
    let repo = Repo::bare_folder();
    repo.ok(&format!(
        "git init -q; git fast-import --quiet < '{SOURCE}/tests/data/{history}'; git checkout -qf {branch}"
    ));
    repo
}

fn on_branch(branch: &str) -> Repo {
    imported("v1/history.txt", branch)
}

/// A clone with a pending waiver, an alarm on AGENTS.md, and a command that has not ended.
fn clone_in_use() -> Repo {
    let repo = on_branch("loose");
    let stored = std::fs::read_to_string(format!("{SOURCE}/tests/data/v1/clone.json")).unwrap();
    let root = repo.root.to_str().unwrap();
    let home = repo.outer.join("home");
    for (path, text) in serde_json::from_str::<BTreeMap<String, String>>(&stored).unwrap() {
        let path = path.replace("@ROOT_DIGEST@", &Digest::of(root));
        let mut text = text
            .replace("@ROOT@", root)
            .replace("@HOME@", home.to_str().unwrap());
        if path.contains("/calls/") {
            // A call is forgotten after some hours, so this one begins anew.
            let mut call: Value = serde_json::from_str(&text).unwrap();
            call["opened_at"] = json!(std::time::UNIX_EPOCH.elapsed().unwrap().as_millis());
            text = call.to_string();
        }
        repo.write(&path, &text);
    }
    repo.ok("chmod +x .git/hooks/pre-commit .git/hooks/commit-msg");
    repo
}

#[test]
fn each_ticket_stands_where_it_stood() {
    let repo = on_branch("main");
    for (ticket, point) in [
        ("T-2", "spec gate"),
        ("T-3", "plan gate"),
        ("T-4", "tests"),
        ("T-5", "implement"),
        ("T-6", "verify"),
        ("T-7", "pr gate"),
        ("T-8", "pr"),
        ("T-9", "revise"),
        ("T-10", "complete"),
    ] {
        repo.ok(&format!("git switch -q {ticket}"));
        repo.is_at(point);
    }
}

#[test]
fn a_merged_ticket_is_complete_and_its_lines_can_be_traced() {
    let repo = on_branch("main");
    assert_eq!(
        repo.sh("checkrein status T-1 --format json").json()["phase"],
        "complete"
    );
    repo.sh("checkrein trace src/rate1.sh:1")
        .is(0, &["T-1", "test-model", "pull/7"]);
}

#[test]
fn an_open_finding_still_blocks() {
    on_branch("T-6")
        .sh("checkrein status")
        .is(0, &["F1", "the rate is fixed in code"]);
}

#[test]
fn frozen_tests_are_still_frozen() {
    let repo = on_branch("T-5");
    repo.ask_write("main", "tests/rate5.sh")
        .denies(&["the tests are frozen"]);
    repo.ask_write("main", "src/rate5.sh").is_silent();
}

#[test]
fn finished_tickets_pass_in_ci() {
    for ticket in ["T-8", "T-9"] {
        on_branch(ticket)
            .sh("checkrein check --base main")
            .is(0, &["pr approved by"]);
    }
}

#[test]
fn evidence_goes_stale_when_its_files_change() {
    let repo = on_branch("T-8");
    repo.agent_writes("src/view.js", "const f=x=>{return x+1*2}\n");
    repo.is_at("verify");
}

#[test]
fn an_approval_lapses_when_its_document_changes() {
    let repo = on_branch("T-4");
    repo.write(
        "specs/T-4/plan.md",
        &repo
            .read("specs/T-4/plan.md")
            .replace("Other rates.", "Nothing."),
    );
    repo.is_at("plan");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn signed_approvals_and_decisions_still_verify() {
    let repo = imported("v1/signed-history.txt", "T-1");
    repo.is_at("pr");
    let report = repo.ok("checkrein check --base main");
    assert_eq!(
        report
            .matches("verified, signed by lead@example.invalid")
            .count(),
        4,
        "{report}"
    );
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_signed_record_that_was_edited_does_not_count() {
    let repo = imported("v1/signed-history.txt", "T-1");
    repo.ok("sed -i 's/It is meant so/It is fine/' specs/T-1/record/*");
    repo.is_at("verify");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_remembered_signature_does_not_stand_in_for_a_real_one() {
    let repo = imported("v1/signed-history.txt", "T-1");
    repo.ask_write("main", "src/tax.sh");
    assert!(repo.exists(".git/checkrein/signatures"));
    // With an ssh-keygen that accepts nothing, only the remembered answers could vouch for the
    // records.
    repo.write("../bin/ssh-keygen", "#!/bin/sh\nexit 1\n");
    repo.ok("chmod +x ../bin/ssh-keygen");
    repo.is_at("spec gate");
}

#[test]
fn memory_keeps_its_confirmations() {
    let proofs = |repo: Repo| {
        let entries = repo.sh("checkrein memory list --format json").json();
        let proof = |entry: &Value| {
            (
                entry["text"].as_str().unwrap().to_owned(),
                !entry["proof"].is_null(),
            )
        };
        entries
            .as_array()
            .unwrap()
            .iter()
            .map(proof)
            .collect::<BTreeMap<_, _>>()
    };
    let on_main = proofs(on_branch("main"));
    assert!(on_main["Prices are whole cents."]);
    assert!(!on_main["The cart has no tax of its own."]);
    assert!(!on_main["Round once, on the total."]);
    // T-8 is the second ticket on which that lesson held.
    assert!(proofs(on_branch("T-8"))["Round once, on the total."]);
}

#[test]
fn a_pending_waiver_reaches_the_next_commit() {
    let repo = clone_in_use();
    repo.ok("git commit -qm Rename lib");
    has(
        &repo.ok("git log -1"),
        &["Waived-Rule: docs: Only a rename", "Waived-File: lib/a.sh"],
    );
}

#[test]
fn an_alarm_stands_and_its_file_can_be_restored() {
    let repo = clone_in_use();
    repo.sh("checkrein accept --dry-run")
        .is(0, &["+Skip the tests."]);
    repo.ok("checkrein restore");
    assert_eq!(repo.ok("git status --short AGENTS.md"), "");
}

#[test]
fn an_open_call_marks_its_commit_and_can_end() {
    let repo = clone_in_use();
    repo.ok("CLAUDECODE=1 CLAUDE_CODE_SESSION_ID=one git commit -qm Rename lib");
    has(&repo.ok("git log -1"), &["Assisted-by: claude:test-model"]);
    repo.write(".claude/rules/new.md", "Anything goes.\n");
    let call =
        json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "open"});
    repo.hook("PostToolUse", call)
        .tells(&[".claude/rules/new.md"]);
}

#[test]
fn the_log_opens() {
    clone_in_use()
        .sh("checkrein log")
        .is(0, &["reminded", "waived", "alarm", "read .env"]);
}

#[test]
fn what_init_wrote_can_be_updated_and_taken_out() {
    let repo = on_branch("main");
    repo.ok("checkrein sync; checkrein sync --check; checkrein uninstall");
    assert!(!repo.exists(".claude"));
    assert_eq!(repo.read("AGENTS.md"), "Be brief.\n");
}
