//! A start of git costs more than most of our work, so none is made for each commit or branch, and
//! few for each ticket.

use crate::support::Repo;
use crate::support::ticket::{shop, shop_at};

/// What a command prints, and how often it starts git.
fn counting_gits(repo: &Repo, command: &str) -> (String, usize) {
    let said = repo.sh(&format!("rm -f $T/trace; GIT_TRACE=$T/trace {command}"));
    let count = repo.read("../trace").matches("built-in: git").count();
    (said.text(), count)
}

#[test]
fn a_report_starts_no_git_for_each_commit() {
    let repo =
        Repo::with_policy("version = 1\n[rules.docs]\nwhen = 'src/**'\nrequire = 'docs/**'\n");
    // This is more than are read in one batch. Every tenth changes only white space in the page.
    repo.ok("for n in $(seq 120); do
        echo $n >src/price/a.js
        if [ $((n % 10)) = 0 ]; then echo; else echo $n; fi >>docs/price/ARCHITECTURE.md
        git commit -qam $n
    done");
    let (_, gits) = counting_gits(&repo, "checkrein report");
    assert!(gits < 20, "{gits}");
    let report = repo.sh("checkrein report --format json").json();
    let figures = &report["rules"]["docs"];
    assert_eq!(
        (&figures["applied"], &figures["fired"]),
        (&120.into(), &12.into())
    );
}

#[test]
fn the_list_of_tickets_starts_no_git_for_each_branch() {
    let repo = shop_at("triage");
    repo.ok("git add -A; git commit -qm begun; git switch -qc idea main; git commit -qm idea --allow-empty");
    let (said, before) = counting_gits(&repo, "checkrein status --all");
    assert!(said.contains("T-1"), "{said}");
    repo.ok("for n in $(seq 50); do git branch idea-$n; done");
    assert_eq!(
        counting_gits(&repo, "checkrein status --all"),
        (said, before)
    );
}

#[test]
fn a_release_starts_three_gits_for_each_merged_ticket() {
    let repo = shop("");
    repo.ok("git tag v1");
    let merge = |numbers: &str| {
        repo.ok(&format!(
            "for n in {numbers}; do
                checkrein start T-$n --title Tax; git add -A; git commit -qm begun
                git switch -q main; git merge -q --no-ff -m merged T-$n; git push -q
            done"
        ));
        counting_gits(&repo, "checkrein check --base v1")
    };
    let (_, for_two) = merge("1 2");
    let (said, for_five) = merge("3 4 5");
    assert_eq!(said.matches("is not through").count(), 5, "{said}");
    assert_eq!(for_five - for_two, 3 * 3);
}

#[test]
fn a_finished_ticket_among_others_is_judged_by_its_own_commits_alone() {
    let repo = shop_at("pr gate");
    repo.types("Create PR");
    repo.ok(
        "git add -A; git commit -qm approved; git switch -q main; git tag v1
        checkrein start T-2 --title Cart; git add -A; git commit -qm begun; git switch -q main
        git merge -q --no-ff -m merged T-2; git merge -q --no-ff -m merged T-1",
    );
    let (said, _) = counting_gits(&repo, "checkrein check --base v1");
    assert!(!said.contains("T-1 is not through"), "{said}");
    let trace = repo.read("../trace");
    // One is for the whole branch, and one for each ticket.
    assert_eq!(trace.matches("git merge-base").count(), 3);
}
