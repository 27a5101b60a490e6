//! Memory, recall and harvest.

use crate::support::ticket::*;
use crate::support::{Repo, has};

fn recalled(repo: &Repo, arguments: &str) -> Vec<String> {
    let hits = repo
        .sh(&format!("checkrein recall --format json {arguments}"))
        .json();
    hits.as_array()
        .unwrap()
        .iter()
        .map(|hit| hit["path"].as_str().unwrap().to_owned())
        .collect()
}

fn capture(repo: &Repo, arguments: &str) -> String {
    repo.sh(&format!(
        "checkrein memory --format json capture {arguments}"
    ))
    .json()["path"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn a_lesson_harvested_from_one_ticket_reaches_the_next() {
    let repo = shop("");
    repo.write(
        "docs/patterns/carts.md",
        "# Carts\n\nA cart keeps its tax lines apart.\n",
    );
    repo.ok("git add -A; git commit -qm notes; git push -q; checkrein start T-1 --title Tax");
    repo.agent_runs("checkrein harvest --nothing-new Early")
        .0
        .is(1, &["comes after verification"]);
    repo.advance_to("harvest");
    repo.sh("checkrein harvest").is(
        0,
        &[
            "anti-pattern: docs/anti-patterns/20",
            "laid out like docs/patterns/carts.md",
        ],
    );
    let path = "docs/anti-patterns/2026-01-02-fixed-rates.md";
    let note =
        "---\npaths: [src/tax.sh]\n---\n# Fixed rates\n\nNever write a rate into the code twice.\n";
    repo.agent_writes(path, note);
    repo.agent_runs("checkrein harvest --done")
        .0
        .is(1, &["Caught by"]);
    repo.agent_writes(path, &format!("{note}\nCaught by: nothing yet\n"));
    repo.agent_runs("checkrein harvest --done")
        .0
        .is(0, &["Phase: summary"]);
    repo.advance_to("pr");
    repo.ok("git add -A; git commit -qm approved; git switch -q main; git merge -q --squash T-1; git commit -qm T-1; git push -q; checkrein start T-2 --title 'A lower rate'");

    repo.start();
    assert_eq!(
        recalled(&repo, "lower tax rate --paths src/tax.sh")[0],
        path
    );
    repo.advance_to("plan gate");
    repo.write("specs/T-2/plan.md", &PLAN.replace("None found.", path));
    repo.reports("plan-reviewer", CLEAN);
    repo.advance_to("tests");
    repo.agent_writes("tests/tax.sh", &TEST.replace("20", "5"));
    repo.agent_runs("checkrein verify");
    repo.reports("test-reviewer", CLEAN);
    repo.agent_writes("src/tax.sh", &code(6))
        .tells(&[path, "Never write a rate into the code twice."]);
    repo.agent_writes("src/tax.sh", &code(5)).is_silent();
    repo.write("specs/T-2/task.md", &TASKS.replace("[ ]", "[x]"));
    repo.advance_to("pr");
}

#[test]
fn recall_reads_each_convention_and_leads_from_a_superseded_decision_to_its_successor() {
    let repo = Repo::with(&[
        (
            ".ai/policy.toml",
            "version = 1\n[knowledge]\npaths = [\"wiki/\"]\n",
        ),
        (".adr-dir", "records/arch\r\n"),
        (
            "records/arch/0001-poll.md",
            "# 1. Poll the carrier\n\nDate: 2024-01-02\n\n## Status\n\nSuperceded by [2. Push](0002-push.md)\n\n## Decision\n\nWe poll for tracking updates.\n",
        ),
        (
            "records/arch/0002-push.md",
            "# 2. Take webhooks\n\n## Status\n\nAccepted\n\nSupercedes [1. Poll](0001-poll.md)\n\n## Decision\n\nCarriers call us.\n",
        ),
        (
            "docs/decisions/0007-floats.md",
            "\u{feff}---\r\nStatus: superseded by ADR-0008\r\n---\r\n# Floats for money\r\n\r\nPrices are floats.\r\n",
        ),
        (
            "docs/decisions/0008-cents.md",
            "# Integer cents\n\nSee `app/(shop)/[id]/amount.ts`.\n",
        ),
        (
            "wiki/Retries.md",
            "# Back off\n\nWrap calls in retryWithJitter.\n",
        ),
        (
            "MEMORY.md",
            "# Memory\n\n- The staging database is reset on Mondays.\n",
        ),
    ]);
    assert_eq!(
        recalled(&repo, "polling"),
        ["records/arch/0002-push.md", "records/arch/0001-poll.md"]
    );
    repo.sh("checkrein recall money").is(
        0,
        &["0007-floats.md (decision, SUPERSEDED by docs/decisions/0008-cents.md)"],
    );
    assert_eq!(
        recalled(&repo, "--paths 'app/(shop)/[id]/amount.ts'")[0],
        "docs/decisions/0008-cents.md"
    );
    assert_eq!(recalled(&repo, "jitter"), ["wiki/Retries.md"]);
    repo.sh("checkrein recall staging")
        .is(0, &["MEMORY.md (memory, unconfirmed)", "Mondays"]);
    assert!(recalled(&repo, "zebra").is_empty());
}

#[test]
fn writers_and_branches_lose_nothing() {
    let repo = shop("");
    repo.ok("for n in $(seq 16); do checkrein memory capture \"Lesson number $n\" & done; wait; git add -A; git commit -qm one");
    repo.ok("git switch -qc other HEAD^; checkrein memory capture 'Lesson number 17'; git add -A; git commit -qm two; git merge -q --no-edit main");
    assert_eq!(
        repo.sh("checkrein memory list --format json")
            .json()
            .as_array()
            .unwrap()
            .len(),
        17
    );
    repo.sh("checkrein memory capture 'lesson number 17.'")
        .is(0, &["says that already"]);
}

#[test]
fn consolidation_shows_its_diff_and_keeps_what_people_wrote() {
    let repo = shop("");
    capture(
        &repo,
        "'Always round the tax at the very end of the sum' --paths src/tax.sh",
    );
    capture(
        &repo,
        "'Round the tax at the very end of the sum, always!' --paths src/tax.sh",
    );
    let opposite = capture(
        &repo,
        "'Never round the tax at the very end of the sum' --paths src/tax.sh",
    );
    capture(&repo, "'Mind the legacy importer' --paths src/gone.sh");
    repo.write(
        "memory/old.md",
        "---\ndate: 2020-01-01\n---\nAn old thought.\n",
    );
    repo.write("MEMORY.md", "# Ours\r\n\r\n- Typed by a person.\r\n");
    repo.sh("checkrein memory consolidate").is(
        0,
        &[
            "says the same as",
            "paths that are gone",
            "never used",
            "+- [Never round",
            "Nothing was changed",
        ],
    );
    assert!(!repo.exists("memory/archive"));
    repo.ok("checkrein memory consolidate --apply");
    assert!(repo.exists(&opposite) && repo.ok("ls memory/archive").lines().count() == 3);
    repo.sh("checkrein memory consolidate").is(0, &["tidy"]);
    repo.write(
        "MEMORY.md",
        &repo
            .read("MEMORY.md")
            .replace("Never round", "On Fridays never round"),
    );
    repo.ok("checkrein memory consolidate --apply");
    has(
        &repo.read("MEMORY.md"),
        &[
            "# Ours\r\n\r\n- Typed by a person.\r\n",
            "On Fridays never round",
        ],
    );
}

#[test]
fn a_lesson_is_promoted_only_once_durable_and_to_the_rules_only_as_a_proposal() {
    let repo = shop("");
    repo.ok("checkrein scaffold tax");
    let entry = capture(&repo, "'Round once' --paths src/tax.sh");
    let promote = |to: &str| repo.sh(&format!("checkrein memory promote {entry} --to {to}"));
    repo.agent_runs(&format!("checkrein memory confirm {entry}"))
        .0
        .is(1, &["only on a ticket"]);
    repo.ask_write("main", ".ai/confirmed/x.txt")
        .denies(&["[never] write"]);
    for ticket in ["T-1", "T-2"] {
        promote("docs/tax/ARCHITECTURE.md").is(1, &["has not proved durable"]);
        repo.ok(&format!(
            "git switch -q main; checkrein start {ticket} --title x"
        ));
        for _ in 0..2 {
            repo.agent_runs(&format!("checkrein memory confirm {entry}"))
                .1
                .is_silent()
        }
    }
    repo.ok("git switch -q main");
    let rules = repo.read("AGENTS.md");
    repo.agent_runs(&format!("checkrein memory promote {entry} --to AGENTS.md"))
        .0
        .is(0, &["proposal"]);
    assert_eq!(repo.read("AGENTS.md"), rules);
    repo.sh("checkrein accept --dry-run")
        .is(0, &["+- Round once"]);
    promote("docs/tax/ARCHITECTURE.md").is(0, &["Moved"]);
    has(
        &repo.read("docs/tax/ARCHITECTURE.md"),
        &[
            "## Parts",
            "## Lessons\n\n- Round once",
            "memory/archive/",
            "a user's correction",
            "confirmed on T-1, T-2",
        ],
    );

    let other = capture(&repo, "'Carts expire'");
    repo.sh(&format!("checkrein memory confirm {other}"))
        .is(0, &["confirmed by a person"]);
    repo.agent_writes(&other, "Carts never expire.\n");
    repo.sh("checkrein recall carts").is(0, &["unconfirmed"]);
}

#[test]
#[ignore = "needs the pinned tools"]
fn feedback_comes_from_all_pages_and_places_from_maintainers_and_once() {
    let repo = shop("[tracker]\ngithub = \"o/r\"\n");
    repo.with_github();
    repo.sh("checkrein memory feedback 7")
        .is(0, &["Kept 4 new comments", "Left out 1 comment"]);
    repo.sh("checkrein memory feedback 7").is(0, &["Kept 0"]);
    repo.sh("checkrein recall --paths src/price/tax.js")
        .is(0, &["Money is never a float.", "Round once"]);
    repo.sh("checkrein memory feedback 7 --everyone")
        .is(0, &["Kept 1 new comment."]);
}

#[test]
fn no_note_is_lost_to_its_name_or_wording() {
    let repo = Repo::installed("version = 1\n");
    repo.write("docs/adr/0003-email-templates.md", "# Jinja\n\n## Status\n\nAccepted. Replaces the deprecated v1 client.\n\n## Decision\n\nUse wombats.\n");
    repo.write(
        "docs/adr/0002-old.md",
        "# Old\n\n| Status | Superseded |\n|---|---|\n\nUse quokkas.\n",
    );
    repo.write(
        "docs/adr/adr-template.md",
        "# Title\n\nWrite of wombats here.\n",
    );
    repo.write("MEMORY.md", "# Memory\n\n### Never feed the numbat\n");
    let found = repo.ok("checkrein recall wombats");
    assert!(
        found.contains("email-templates")
            && !found.contains("SUPERSEDED")
            && !found.contains("adr-template"),
        "{found}"
    );
    repo.sh("checkrein recall quokkas").is(0, &["SUPERSEDED"]);
    repo.sh("checkrein recall numbat").is(0, &["MEMORY.md"]);
    repo.ok("checkrein memory capture 'Date fields need amount >= 0'; checkrein memory capture 'Date fields need amount <= 0'; checkrein memory consolidate --apply");
    repo.sh("checkrein memory list")
        .is(0, &["need amount >= 0", "need amount <= 0"]);
}

#[test]
fn a_promoted_lesson_is_the_one_named_and_is_still_told() {
    let repo = Repo::installed("version = 1\n");
    repo.write("memory/a/x.md", "Another.\n");
    repo.write("memory/b/x.md", "---\npaths: [\"src/**\", \"!src/cart.ts\"]\n---\nReset first:\n\n```sh\n# only locally\nmake drop\n```\n");
    repo.sh("checkrein memory confirm x")
        .is(2, &["names 2 entries"]);
    repo.ok("checkrein memory confirm memory/b/x.md; checkrein memory consolidate --apply");
    repo.sh("checkrein memory promote memory/b/x.md --to AGENTS.override.md")
        .is(0, &["this is a proposal"]);
    repo.ok("checkrein memory promote memory/b/x.md --to docs/price/ARCHITECTURE.md");
    has(
        &repo.read("docs/price/ARCHITECTURE.md"),
        &["- Reset first:", "\n  # only locally\n  make drop\n"],
    );
    assert!(!repo.read("MEMORY.md").contains("b/x.md"));
    assert!(
        !repo
            .agent_writes("src/cart.ts", "x")
            .text()
            .contains("Reset first")
    );
    repo.agent_writes("src/tax.ts", "x")
        .tells(&["ARCHITECTURE.md", "Reset first"]);
}
