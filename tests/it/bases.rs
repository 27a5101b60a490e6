//! A ticket's base: the branch that it begins from and is merged into.

use crate::support::Repo;
use crate::support::ticket::shop;

/// A shop whose pushed branch `stable` has a commit of its own, and is checked out.
fn on_stable() -> Repo {
    let repo = shop("");
    repo.with_stand_in_for_gh();
    repo.ok("git switch -qc stable; echo 1.x > release.txt; git add -A; git commit -qm release; git push -qu origin stable");
    repo
}

fn base_of(repo: &Repo, start: &str) -> String {
    repo.ok(&format!("checkrein start T-1 --title Tax {start}"));
    repo.status()["base"].as_str().unwrap().to_owned()
}

#[test]
fn a_ticket_begun_on_a_release_branch_goes_back_there() {
    let repo = on_stable();
    repo.sh("checkrein start T-1 --title Tax")
        .is(0, &["on the branch T-1, for stable"]);
    repo.start();
    repo.advance_to("spec gate");
    repo.sh("checkrein status").is(0, &["merged into stable"]);
    repo.ask_bash("main", "git push origin HEAD:stable")
        .denies(&["move the base branch"]);
    repo.advance_to("pr");
    repo.agent_runs("checkrein pr").0.is(0, &["Opened"]);
    assert!(repo.read("../gh.log").contains("--base stable"));
    repo.sh("checkrein check --base stable").is(0, &[]);
    repo.ok(
        "git switch -q stable; git merge -q --squash T-1; git commit -qm Tax; git switch -q T-1",
    );
    repo.is_at("complete");
}

#[test]
fn the_base_is_the_pushed_branch_that_the_ticket_starts_from() {
    for (before, option, base) in [
        ("git switch -q main", "", "main"),
        ("git switch -q main", "--base stable", "stable"),
        ("true", "--base main", "main"),
        ("git push -q origin stable:main", "", "stable"),
        ("git switch -qc fix/T-1", "", "stable"),
        ("git switch -q --detach", "", "stable"),
        ("git switch -qc scratch main", "", "main"),
        (
            "git push -q origin stable:main; git -C ../origin branch -qD stable",
            "",
            "main",
        ),
    ] {
        let repo = on_stable();
        repo.ok(before);
        assert_eq!(base_of(&repo, option), base, "{before} {option}");
        if option == "--base main" {
            assert!(!repo.exists("release.txt"));
        }
    }
}

#[test]
fn a_base_that_is_unclear_or_missing_is_asked_for() {
    let repo = on_stable();
    repo.ok("git push -q origin stable:hotfix; git switch -q --detach");
    repo.sh("checkrein start T-1 --title Tax")
        .is(2, &["hotfix", "stable", "--base"]);
    repo.sh("checkrein start T-1 --title Tax --base nope")
        .is(2, &["no branch `nope`"]);
    assert!(!repo.exists("specs/T-1"));
}

#[test]
fn a_stacked_ticket_follows_when_the_one_below_is_merged() {
    let repo = shop("");
    repo.with_stand_in_for_gh();
    repo.ok("checkrein start T-0 --title Cart; echo : >> src/cart.sh; git add -A; git commit -qnm Cart; git push -q origin T-0");
    assert_eq!(base_of(&repo, "--base T-0"), "T-0");
    repo.start();
    repo.advance_to("pr");
    repo.ok("git clone -qb main ../origin ../mate; cd ../mate; git merge -q --squash origin/T-0; git commit -qnm 'Cart (#6)'; git push -q; cd -; git fetch -q");
    assert_eq!(repo.status()["base"], "main");
    // The lower ticket's commits are still on this branch, and would be in the pull request.
    let refusal = repo.agent_runs("checkrein pr").0;
    refusal.is(1, &["git rebase --autostash --onto origin/main"]);
    repo.agent_runs(refusal.text().split('`').nth(1).unwrap())
        .0
        .is(0, &[]);
    repo.agent_runs("checkrein verify").0.is(0, &["Verified"]);
    repo.agent_runs("checkrein pr").0.is(0, &["Opened"]);
    assert!(repo.read("../gh.log").contains("--base main"));
}

#[test]
fn commits_that_a_ticket_would_bring_along_are_not_taken_in_silence() {
    let repo = on_stable();
    repo.ok("git switch -q main; git commit -qm next --allow-empty; git push -q; git switch -qc fix-T-1");
    repo.sh("checkrein start T-1 --title Tax --base stable")
        .is(2, &["1 commit of main", "git rebase --onto"]);
    repo.ok("git switch -q main; git commit -qm unpushed --allow-empty");
    repo.sh("checkrein start T-2 --title Tax")
        .is(0, &["1 commit that origin/main lacks"]);
    repo.ok("git add -A; git commit -qm two");
    repo.sh("checkrein start T-3 --title Tax")
        .is(0, &["for main", "--base T-2"]);
}
