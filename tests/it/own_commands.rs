//! checkrein's own commands lose nothing.

use crate::support::ticket::{shop, shop_at};
use crate::support::{DOCS_POLICY, Repo, has};

/// It is no shell script, so our lines cannot simply be added to it. Git brings Perl with it.
const THEIR_HOOK: &str = "#!/usr/bin/env perl\nprint \"theirs ran\\n\";\n";

fn started() -> Repo {
    let repo = Repo::installed(DOCS_POLICY);
    repo.start();
    repo
}

fn with_a_chained_hook() -> Repo {
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.write(".git/hooks/pre-commit", THEIR_HOOK);
    repo.ok("chmod +x .git/hooks/pre-commit; checkrein init");
    repo
}

#[test]
fn clear_keeps_ignored_files() {
    let repo = shop("");
    repo.write(".git/info/exclude", ".env\n");
    repo.ok("checkrein start T-1 --title x --worktree; cd ../r-T-1; echo KEY=1 > .env; mkdir dist; echo built > dist/a");
    repo.ok("cd ../r-T-1; checkrein decide close --reason done; git add -A; git commit -qm x");
    repo.sh("checkrein clear T-1")
        .is(0, &["Kept a copy of .env."]);
    assert!(!repo.exists("../r-T-1"));
    repo.ok("checkrein undo --yes");
    assert_eq!(repo.read("../r-T-1/.env"), "KEY=1\n");
}

#[test]
fn accept_shows_no_secret_keeps_what_it_replaces_and_needs_a_yes() {
    let repo = started();
    repo.write(".env", "DB_PASSWORD=only-copy\n");
    repo.write(".checkrein/proposals/.env.proposed", "FEATURE=1\n");
    let said = repo
        .sh("echo y | checkrein accept")
        .is(1, &["replace all of .env", "--yes"])
        .text();
    assert!(!said.contains("only-copy") && repo.read(".env").contains("only-copy"));
    repo.ok("checkrein accept --yes");
    assert_eq!(repo.read(".env"), "FEATURE=1\n");
    repo.ok("checkrein undo --yes");
    assert_eq!(repo.read(".env"), "DB_PASSWORD=only-copy\n");
}

#[test]
fn restore_writes_through_no_new_symlink() {
    let repo = started();
    let agents = repo.read("AGENTS.md");
    let settings = repo.read(".claude/settings.json");
    repo.agent_runs_hidden("ln -sf ../AGENTS.md .claude/settings.json");
    repo.ok("checkrein restore; test ! -L .claude/settings.json");
    assert_eq!(
        (repo.read("AGENTS.md"), repo.read(".claude/settings.json")),
        (agents, settings)
    );
}

#[test]
fn restore_puts_back_no_damaged_copy() {
    let repo = started();
    repo.write("AGENTS.md", "Mine, and not committed.\n");
    repo.agent_runs_hidden("echo more >> AGENTS.md");
    repo.ok("for copy in .git/checkrein/undo/content/*; do : > $copy; done");
    repo.sh("checkrein restore")
        .is(1, &["no whole copy of AGENTS.md"]);
    has(&repo.read("AGENTS.md"), &["Mine"]);
}

#[test]
fn uninstall_leaves_the_only_copy_of_something() {
    let repo = started();
    repo.write("notes.txt", "mine\n");
    repo.agent_runs("rm notes.txt");
    repo.ok("checkrein uninstall; checkrein undo --yes");
    assert_eq!(repo.read("notes.txt"), "mine\n");
}

#[test]
fn lines_added_to_a_git_hook_survive_init_and_uninstall() {
    let repo = with_a_chained_hook();
    repo.ok("echo 'echo added ran' >> .git/hooks/pre-commit");
    for command in ["init", "uninstall", "init"] {
        let said = repo
            .sh(&format!(
                "checkrein {command} > /dev/null; .git/hooks/pre-commit"
            ))
            .text();
        assert_eq!(
            (
                said.matches("theirs ran").count(),
                said.matches("added ran").count()
            ),
            (1, 1),
            "{command}: {said}"
        );
    }
}

#[test]
fn a_line_inside_our_block_is_kept_in_a_copy() {
    let repo = with_a_chained_hook();
    repo.ok("sed -i.bak '/checkrein:end/i\\\n./scan-secrets' .git/hooks/pre-commit; rm .git/hooks/*.bak; checkrein init; checkrein undo --yes");
    has(&repo.read(".git/hooks/pre-commit"), &["./scan-secrets"]);
}

#[test]
fn an_init_that_was_killed_after_moving_a_hook_is_made_good() {
    for command in ["init", "uninstall"] {
        let repo = with_a_chained_hook();
        repo.sh(&format!(
            "rm .git/hooks/pre-commit; checkrein {command}; .git/hooks/pre-commit"
        ))
        .is(0, &["theirs ran"]);
    }
}

#[test]
fn a_promotion_that_fails_half_way_leaves_the_lesson_in_memory() {
    let repo = started();
    repo.ok("checkrein memory capture 'Prices round half up.' --paths src/price --source review");
    let entry = repo.ok("grep -rl 'round half' memory .ai/memory 2>/dev/null || true");
    repo.write("docs/blocked", "");
    assert_ne!(
        repo.sh(&format!(
            "checkrein memory promote {} --to docs/blocked/a.md",
            entry.trim()
        ))
        .code,
        0
    );
    has(&repo.read(entry.trim()), &["round half"]);
}

#[test]
fn pr_commits_only_what_was_there_at_the_gate() {
    let repo = shop_at("pr");
    repo.write(
        "../bin/gh",
        "#!/bin/sh\n[ \"$2\" = list ] && echo [] || echo http://example.invalid/pull/7\n",
    );
    repo.write("docs/decisions/0007-draft.md", "# A private draft\n");
    repo.write("specs/T-1/scratch.md", "Mine.\n");
    repo.ok("chmod +x ../bin/gh");
    repo.agent_runs("checkrein pr").0.is(0, &["pull/7"]);
    let pushed = repo.ok("git --git-dir=../origin ls-tree -r --name-only T-1");
    assert!(
        pushed.contains("summary.md") && !pushed.contains("draft") && !pushed.contains("scratch"),
        "{pushed}"
    );
}

#[test]
fn a_blank_that_a_person_started_is_nobodys_work_until_it_is_filled_in() {
    let repo = shop("");
    repo.ok("checkrein start T-1 --title x");
    repo.start();
    repo.ok("echo 'my own notes' >> specs/T-1/plan.md");
    repo.gives("allow", &["echo x > specs/T-1/summary.md"]);
    repo.gives("ask", &["echo x > specs/T-1/plan.md"]);

    let blank = repo.read("specs/T-1/spec.md");
    for text in [format!("{blank}\nA first line.\n"), "# Tax\n".to_owned()] {
        let said = repo.agent_writes("specs/T-1/spec.md", &text);
        assert_eq!(said.for_user(), "");
    }
    let said = repo.agent_writes("specs/T-1/plan.md", "# Plan\n");
    has(&said.for_user(), &["specs/T-1/plan.md", "checkrein undo"]);
}
