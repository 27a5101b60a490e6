//! "Verified" and the last gate speak of the work that is pushed, and of nothing else in the work
//! tree.

use crate::support::Repo;
use crate::support::ticket::{CLEAN, PLAN, PLAN_PHRASE, TASKS, code, shop, shop_at};

/// The work takes its rate from a file in which a person has an uncommitted edit.
fn beside_a_persons_edit(path: &str, committed: &str, edited: &str) -> Repo {
    let repo = shop("");
    if !committed.is_empty() {
        repo.write(path, committed);
        repo.ok("git add -A; git commit -qm rate; git push -q");
    }
    repo.write(path, edited);
    repo.ok("checkrein start T-1 --title Tax");
    repo.start();
    repo.advance_to("implement");
    repo.agent_writes("src/tax.sh", &format!("cat {path}\n"));
    repo.agent_writes("CHANGELOG.md", "# Changes\n\n- T-1\n");
    repo
}

#[test]
fn a_pass_that_needs_a_persons_uncommitted_file_is_not_verified() {
    for (path, committed) in [
        ("rate.txt", "10\n"),
        ("rate.txt", ""),
        ("rate.md", ""),
        ("package.json", "10\n"),
    ] {
        let repo = beside_a_persons_edit(path, committed, "20\n");
        let output = repo.agent_runs("checkrein verify").0;
        output.is(
            1,
            &[
                "fails in a clean copy.",
                "will not be pushed",
                path,
                "FAIL the rate",
            ],
        );
        repo.sh("checkrein status")
            .is(0, &[path, "dismiss failures"]);
        assert_eq!(repo.read(path), "20\n");

        repo.ok(&format!(
            "git add {path}; git commit -qm 'The new rate' {path}"
        ));
        repo.agent_runs("checkrein verify").0.is(0, &["Verified."]);
    }
}

#[test]
fn a_persons_edit_that_the_tests_do_not_need_holds_nothing_up() {
    let repo = beside_a_persons_edit("rate.txt", "20\n", "20\n\n");
    repo.agent_runs("checkrein verify")
        .0
        .is(0, &["clean copy", "Verified."]);
    repo.ok("git restore rate.txt");
    let output = repo.agent_runs("checkrein verify").0;
    assert!(!output.text().contains("clean copy"), "{}", output.text());
}

#[test]
fn the_last_gate_sets_the_plan_against_the_diff() {
    let repo = shop_at("plan");
    let plan = PLAN.replace(
        "- src/tax.sh\n",
        "- src/tax.sh\n- src/cart.sh\n- docs/ (new)\n",
    );
    repo.agent_writes("specs/T-1/plan.md", &plan);
    repo.agent_writes("specs/T-1/task.md", TASKS);
    repo.reports("plan-reviewer", CLEAN);
    repo.types(PLAN_PHRASE);
    repo.advance_to("pr gate");
    let lines = [
        "Planned, and never touched: `docs/`, `src/cart.sh`\n",
        "Changed, and not planned: `CHANGELOG.md`\n",
    ];
    repo.sh("checkrein status").is(0, &lines);
    repo.sh("checkrein pr --dry-run").is(0, &lines);
}

#[test]
fn the_docs_phase_asks_for_stale_docs_and_shows_the_pages_to_look_at() {
    let repo = shop("");
    repo.write(
        "src/tax.sh",
        &format!("flat_rate() {{\n  :\n}}\n{}", code(10)),
    );
    repo.write("docs/rates.md", "# Rates\n\nCall `flat_rate` for it.\n");
    repo.write("docs/tax.md", "# Tax\n\n`src/tax.sh` prints 10.\n");
    repo.ok("git add -A; git commit -qnm docs; git push -q; checkrein start T-1 --title Tax");
    repo.start();
    repo.advance_to("docs");
    repo.agent_writes("CHANGELOG.md", "# Changes\n\n- T-1\n");
    repo.is_at("docs");
    repo.sh("checkrein status").is(
        0,
        &["rule `stale-docs`", "docs/rates.md:3", "docs/tax.md:3"],
    );
    repo.ok("checkrein decide dismiss docs/rates.md --reason stale");
    repo.agent_writes("docs/rates.md", "# Rates\n\nThere is one.\n");
    repo.advance_to("pr gate");
    assert_eq!(
        repo.status()["pages"],
        serde_json::json!(["docs/tax.md:3 (`src/tax.sh`)"])
    );
}

#[test]
fn a_changelog_cites_an_issue_in_its_own_way_and_a_changeset_need_not() {
    let repo = shop("");
    repo.ok("checkrein start GH-12 --title Tax");
    repo.start();
    repo.advance_to("docs");
    for (entry, point) in [
        ("Since 1.12.0, and 120 more", "docs"),
        (":issue:`12`", "verify"),
        ("See issue 12.", "verify"),
        ("(#12)", "verify"),
    ] {
        repo.agent_writes("CHANGELOG.md", &format!("# Changes\n\n- {entry}\n"));
        repo.is_at(point);
    }
    repo.agent_writes("CHANGELOG.md", "# Changes\n");
    repo.write(".changeset/calm-owls.md", "---\n---\n\nThe right rate.\n");
    repo.ok("git add .changeset; git commit -qm Changeset .changeset; checkrein waive changelog --reason 'It has a changeset'");
    repo.is_at("verify");
}
