//! Which changes keep a ticket's evidence.

use crate::support::Repo;
use crate::support::ticket::{CLEAN, PLAN, shop, shop_at};

const FORMATTER: &str = "for file in src/tax.sh tests/tax.sh; do grep -q tidy $file || { echo '# tidy' >> $file; git add $file; }; done";

/// A shop whose commit hook rewrites the ticket's files, with the ticket reviewed and not
/// committed.
fn formatting_shop(install: &str) -> Repo {
    let repo = shop("");
    repo.write("../format.sh", FORMATTER);
    repo.ok(&format!("{install}\ncheckrein sync; git add -A; git commit -qnm hooks --allow-empty; git push -q; checkrein start T-1 --title Tax"));
    repo.start();
    repo.advance_to("harvest");
    repo
}

const PLAIN_HOOK: &str =
    "printf '#!/bin/sh\\nsh ../format.sh\\n' > .git/hooks/pre-commit; checkrein init";

#[track_caller]
fn assert_formatter_keeps_reviews(install: &str) {
    // pre-commit fails a commit whose files its hooks changed.
    let commit = "git add -A; git commit -qm Tax; git add -A; git commit -qm Tax --allow-empty";
    for by_agent in [true, false] {
        let repo = formatting_shop(install);
        if by_agent {
            repo.agent_runs(commit).0.is(0, &[]);
        } else {
            repo.ok(&format!("set +e; {commit}"));
        }
        assert!(
            repo.ok("git show HEAD:src/tax.sh").contains("tidy"),
            "{install}"
        );
        repo.sh("checkrein status")
            .is(0, &["hooks rewrote src/tax.sh"]);
        repo.agent_runs("checkrein verify").0.is(0, &["Verified."]);
        repo.is_at("harvest");
        repo.agent_runs("echo '# more' >> src/tax.sh; git commit -qam More");
        repo.is_at("verify");
    }
}

#[test]
fn a_formatter_in_a_commit_hook_keeps_the_reviews() {
    assert_formatter_keeps_reviews(PLAIN_HOOK);
}

#[test]
#[ignore = "needs the pinned tools"]
fn so_does_one_under_each_hook_manager() {
    for install in [
        "husky; echo 'sh ../format.sh' > .husky/pre-commit; checkrein init",
        "printf 'pre-commit:\\n  commands:\\n    format:\\n      run: sh ../format.sh\\n' > lefthook.yml; checkrein init; lefthook install -f",
        "printf 'pre-commit:\\n  jobs:\\n    - run: sh ../format.sh\\n' > lefthook.yml; checkrein init; lefthook install -f",
        "sed -i 's/git add $file;//' ../format.sh; printf 'repos:\\n  - repo: local\\n    hooks:\\n      - {id: f, name: f, entry: sh ../format.sh, language: system}\\n' > .pre-commit-config.yaml; checkrein init; pre-commit install -f",
    ] {
        assert_formatter_keeps_reviews(install);
    }
}

#[test]
fn an_edit_beside_the_commit_is_not_taken_for_the_formatters() {
    let repo = formatting_shop(PLAIN_HOOK);
    repo.agent_runs(
        "sed -i.bak s/top/TOP/ src/tax.sh; rm src/tax.sh.bak; git add -A; git commit -qm Tax",
    );
    repo.is_at("verify");
}

#[test]
fn any_other_change_of_a_file_makes_it_stale() {
    for change in [
        "echo >> src/tax.sh",
        "chmod +x src/tax.sh",
        "chmod +x src/cart.sh; git commit -qnam mode",
    ] {
        let repo = shop_at("harvest");
        repo.ok("checkrein decide dismiss src/cart.sh --reason Needed");
        repo.agent_runs_hidden(change);
        repo.is_at("verify");
    }
}

#[test]
fn rewording_the_changelog_keeps_it() {
    let repo = shop_at("harvest");
    repo.agent_writes("CHANGELOG.md", "# Changes\n\n- The tax is now 20 (T-1).\n");
    repo.is_at("harvest");
}

#[test]
fn a_submodules_bump_is_a_change_like_any_other() {
    let repo = shop("");
    let bump = "git -C lib commit -q --allow-empty -m next";
    repo.ok("git init -q ../lib; git -C ../lib commit -q --allow-empty -m one; git submodule -q add $T/lib lib; git commit -qm lib; git push -q; checkrein start T-1 --title Tax");
    repo.advance_to("plan gate");
    repo.write(
        "specs/T-1/plan.md",
        &PLAN.replace("- src/tax.sh", "- src/tax.sh\n- lib/"),
    );
    repo.reports("plan-reviewer", CLEAN);
    repo.advance_to("verify");
    repo.ok(&format!(
        "checkrein decide dismiss lib --reason Needed; {bump}"
    ));
    repo.reviews_code();
    repo.agent_runs("git add -A; git commit -qm Tax")
        .0
        .is(0, &[]);
    repo.is_at("harvest");
    repo.ok(bump);
    repo.is_at("verify");
}
