//! `check`, `waive` and `replay`, and the git hooks that call them.

use crate::support::{DOCS_POLICY, Repo, has};

const EDIT: &str = "echo $RANDOM >> src/price/a.js";
const DOCUMENT: &str = "echo $RANDOM >> docs/price/ARCHITECTURE.md";

fn on_branch(policy: &str) -> Repo {
    let repo = Repo::installed(policy);
    repo.ok("git switch -qc work");
    repo
}

#[test]
fn a_commit_is_refused_until_the_docs_move() {
    let repo = on_branch(DOCS_POLICY);
    repo.sh("checkrein check").is_silent();
    let refusal = [
        "error[docs]",
        "src/price/a.js",
        "docs/price/ARCHITECTURE.md",
        "checkrein waive docs",
        "policy.toml:5",
    ];
    repo.sh(&format!("{EDIT}; git commit -qam x"))
        .is(1, &refusal);
    for no_help in [
        "echo x >> docs/cart/ARCHITECTURE.md",
        "printf ' \\n' >> docs/price/ARCHITECTURE.md",
        "rm docs/price/ARCHITECTURE.md",
    ] {
        repo.sh(&format!("{no_help}; git commit -qam x"))
            .is(1, &refusal);
        repo.ok("git checkout -q docs");
    }
    repo.sh(&format!("{DOCUMENT}; git commit -qam x"))
        .is_silent();
    repo.sh("checkrein check --base main").is_silent();
}

#[test]
fn a_rule_per_branch_is_met_by_an_earlier_commit_and_with_narrows_it() {
    let repo = on_branch(
        "version = 1\n[rules.log]\nwhen = 'src/**'\nwith = 'specs/**'\nrequire = 'LOG'\nper = 'branch'\nmessage = 'For buyers.'\n",
    );
    repo.sh(&format!("{EDIT}; git commit -qam x")).is_silent();
    repo.sh(&format!(
        "mkdir specs; echo s > specs/s; {EDIT}; git add -A; git commit -qm x"
    ))
    .is(1, &["LOG", "For buyers."]);
    repo.sh("echo l > LOG; git add -A; git commit -qm x")
        .is_silent();
    repo.sh(&format!(
        "{EDIT}; git commit -qam x; checkrein check --base main"
    ))
    .is_silent();
}

#[test]
fn a_waiver_covers_its_files_for_the_branch_and_shows_in_ci() {
    let repo = on_branch(DOCS_POLICY);
    repo.sh("checkrein waive dosc --reason x")
        .is(2, &["did you mean `docs`"]);
    repo.sh("checkrein waive docs --reason ' '")
        .is(2, &["needs a reason"]);
    repo.ok(&format!("{EDIT}; checkrein waive docs --reason 'a $(rename): only'; git commit -qam x; {EDIT}; git commit -qam y"));
    assert_eq!(
        repo.ok("git log --format='%(trailers:key=Waived-Rule,valueonly)' main..")
            .trim(),
        "docs: a $(rename): only"
    );
    repo.sh("git clone -q . ../ci; cd ../ci; checkrein check --base origin/main")
        .is(0, &["waived in", "a $(rename): only"]);
    repo.sh("echo n > src/price/new.js; checkrein check")
        .is(1, &["src/price/new.js changed"]);
    repo.sh(&format!(
        "rm src/price/new.js; git switch -qc other main; {EDIT}; checkrein check"
    ))
    .is(1, &["error[docs]"]);
}

#[test]
fn an_agent_waives_only_in_plain_sight() {
    let repo = on_branch(DOCS_POLICY);
    repo.ok(EDIT);
    assert_eq!(
        repo.ask_bash("main", "checkrein waive docs --reason x")
            .verdict(),
        "ask"
    );
    repo.agent_runs_hidden("checkrein waive docs --reason x")
        .0
        .is(1, &["a person must confirm"]);
    let forged = format!("{DOCUMENT}; git commit -qam x --trailer 'Waived-Rule: docs: mine'");
    repo.agent_runs(&forged).0.is(1, &["nobody gave"]);
    let strict = on_branch(&format!("{DOCS_POLICY}waive = 'no'\n"));
    strict
        .sh(&format!("{EDIT}; checkrein waive docs --reason x"))
        .is(1, &["cannot be waived"]);
}

#[test]
fn bots_are_exempt_and_agents_never() {
    let repo = on_branch(&format!(
        "{DOCS_POLICY}[exempt]\nauthors = 'renovate[bot]'\nbranches = 'release/*'\n"
    ));
    let as_bot = format!("{EDIT}; GIT_AUTHOR_NAME='renovate[bot]' git commit -qam x");
    repo.sh(&format!("{as_bot}; checkrein check --base main"))
        .is_silent();
    repo.agent_runs(&as_bot).0.is(1, &["error[docs]"]);
    repo.sh("git switch -qc release/1; git commit -qam x; checkrein check --base main")
        .is_silent();
    repo.sh("git commit -q --amend --no-edit --trailer 'Assisted-by: model'; checkrein check --base main")
        .is(1, &["error[docs]"]);
}

#[test]
fn a_branch_cannot_loosen_the_rules_that_judge_it() {
    let repo = on_branch(DOCS_POLICY);
    repo.ok(&format!(
        "echo 'version = 1' > .ai/policy.toml; {EDIT}; git commit -qam x"
    ));
    repo.sh("checkrein check --base main").is(
        1,
        &[
            "error[docs]",
            "warning[never]: .ai/policy.toml is protected",
        ],
    );
    repo.sh("checkrein check --base main --format github")
        .is(1, &["::error file=src/price/a.js,title=checkrein docs::"]);
    let sarif = repo.sh("checkrein check --base main --format sarif").json();
    assert_eq!(sarif["runs"][0]["results"][0]["ruleId"], "docs");
    repo.sh("checkrein check --base nowhere")
        .is(2, &["`nowhere` is not a commit"]);
}

#[test]
fn a_broken_policy_is_an_error_with_its_line() {
    let repo = Repo::with_policy("version = 1\n[never]\nwirte = ['a']\n");
    repo.sh("checkrein check")
        .is(2, &[".ai/policy.toml:3:1", "did you mean `write`?"]);
    Repo::with(&[])
        .sh("checkrein check")
        .is(2, &["checkrein init"]);
}

#[test]
fn replay_counts_past_commits() {
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.ok(&format!("{EDIT}; git commit -qam bare; {EDIT}; {DOCUMENT}; git commit -qam whole; {DOCUMENT}; git commit -qam docs"));
    has(
        &repo.ok("checkrein replay"),
        &[
            "docs: would have fired on 1 of 3 commits (2 touched its files)",
            " bare\n",
        ],
    );
}
