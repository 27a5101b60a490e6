//! The hooks skip work where they can show that it would find nothing. These tests hold them to the
//! long way's answer.

use std::time::Duration;

use serde_json::json;

use crate::support::ticket::shop_at;
use crate::support::{DOCS_POLICY, Repo, has};

/// Until a file is some milliseconds old, no shortcut trusts its stamp.
fn let_stamps_age() {
    std::thread::sleep(Duration::from_millis(60));
}

fn small() -> Repo {
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.ok("printf 'dist/\\n*.log\\n' > .gitignore; git add -A; git commit -qm ignore");
    repo
}

#[test]
fn a_script_that_follows_a_stop_covers_no_edit_of_a_persons() {
    for (repo, has_written) in [(small(), true), (small(), false)] {
        repo.start();
        if has_written {
            repo.agent_writes("src/price/a.js", "new\n");
        }
        repo.ok("echo mine >> package.json");
        assert_eq!(repo.stop().for_model().contains("docs/price"), has_written);
        repo.agent_runs_hidden("echo more >> package.json");
        repo.verdict_on("git checkout package.json")
            .asks(&["package.json"]);
    }
}

#[test]
fn a_rule_that_a_person_breaks_between_turns_is_told_after_a_turn_that_wrote_nothing() {
    let repo = small();
    repo.start();
    repo.agent_runs_hidden("echo x | tee -a src/price/a.js docs/price/ARCHITECTURE.md");
    repo.stop().is_silent();
    let_stamps_age();
    repo.ok("git checkout -q docs");
    repo.hook("UserPromptSubmit", json!({"prompt": "Why?"}));
    repo.stop().tells(&["docs/price"]);
}

#[test]
fn a_script_in_another_work_tree_brings_that_tree_a_look() {
    let repo = small();
    repo.ok("git worktree add -q ../w; echo 'echo x >> ../w/src/price/a.js' > ../w/gen.sh");
    repo.start();
    repo.agent_runs("echo a >> ../w/notes.txt");
    repo.stop().is_silent();
    repo.agent_runs("sh ../w/gen.sh");
    repo.stop().tells(&["docs/price"]);
}

#[test]
fn an_unchanged_command_before_hides_no_change_to_a_protected_file() {
    for (script, path) in [
        ("echo more >> AGENTS.md", "AGENTS.md"),
        ("rm AGENTS.md", "AGENTS.md"),
        ("echo new > .claude/new.md", ".claude/new.md"),
        (
            "mkdir .claude/skills; echo new > .claude/skills/a.md",
            ".claude/skills/a.md",
        ),
        ("echo true > .git/hooks/pre-push", ".git/hooks/pre-push"),
        ("chmod -x .git/hooks/pre-commit", ".git/hooks/pre-commit"),
        ("git config core.hooksPath /dev/null", ".git/config"),
        ("echo 'pre-commit: {}' > lefthook.yml", "lefthook.yml"),
    ] {
        let repo = Repo::installed(DOCS_POLICY);
        repo.start();
        let_stamps_age();
        repo.agent_runs_hidden("true").1.is_silent();
        repo.agent_runs_hidden(&format!("{script}; sleep 0.06"))
            .1
            .tells(&[path]);
    }
}

#[test]
fn stop_starts_no_git_after_a_turn_that_wrote_nothing() {
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.start();
    repo.agent_writes("src/price/a.js", "new\n");
    repo.stop().tells(&["docs/price"]);
    repo.agent_runs("cat src/price/a.js");
    repo.ok(
        "mkdir ../bin; printf '#!/bin/sh\\ntouch $HOME/git-ran' > ../bin/git; chmod +x ../bin/git",
    );
    repo.stop().is_silent();
    assert!(!repo.exists("../home/git-ran"));
    repo.ok("rm ../bin/git");
    repo.agent_runs_hidden("echo x >> src/cart/b.js");
    repo.stop().tells(&["docs/cart"]);
}

#[test]
fn a_ticket_is_found_among_many_as_the_branch_changes() {
    let repo = shop_at("plan");
    repo.ok("for n in $(seq 40); do mkdir specs/OLD-$n; done");
    let_stamps_age();
    let status = |switch: &str| repo.ok(&format!("{switch}; checkrein status"));
    has(&status("true"), &["Ticket T-1"]);
    assert!(repo.exists(".git/checkrein/named-tickets.json"));
    has(
        &status("git switch -qc other"),
        &["does not belong to a ticket"],
    );
    has(&status("git switch -q T-1"), &["Ticket T-1"]);
    has(&status("mv specs/T-1 .."), &["does not belong to a ticket"]);
}

#[test]
fn a_note_or_a_secret_that_is_too_large_is_named() {
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.write(".env", &"A=1\n".repeat(100_000));
    has(
        &repo.sh("checkrein doctor").text(),
        &["too large or too many: .env"],
    );
    repo.write("docs/big.md", &"words ".repeat(200_000));
    repo.sh("checkrein recall prices")
        .is(0, &["docs/big.md is larger than 1 MiB"]);
}

#[test]
fn a_protected_file_is_found_at_the_bottom_of_a_large_folder() {
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.ok("mkdir -p big/z/z; cd big; seq 51000 | xargs touch; touch z/z/AGENTS.md");
    repo.ask_bash("main", "mv big small")
        .denies(&["big/z/z/AGENTS.md"]);
}
