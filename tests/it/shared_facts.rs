//! Facts that several commands need, and on which they must agree.

use crate::support::ticket::{POLICY, shop, shop_at};
use crate::support::{DOCS_POLICY, Repo, has};

#[test]
fn asking_for_help_confirms_no_waiver() {
    let repo = Repo::installed(DOCS_POLICY);
    repo.agent_writes("src/price/a.js", "new\n");
    repo.write("../waive.sh", "checkrein waive docs --reason none");
    repo.agent_runs("checkrein waive docs --help > /dev/null; bash ../waive.sh");
    repo.sh("checkrein check").is(1, &["error[docs]"]);
}

#[test]
fn a_source_folder_named_target_is_part_of_the_work() {
    let repo = shop_at("harvest");
    repo.agent_runs_hidden("mkdir src/target; echo x > src/target/arm.sh");
    has(&repo.ok("checkrein status"), &["src/target/arm.sh"]);
}

#[test]
fn the_base_branch_is_the_remotes_head() {
    let repo = shop_at("plan");
    repo.ok("git push -q origin main:develop; git remote set-head origin develop");
    repo.verdict_on("git push origin HEAD:develop")
        .denies(&["move the base branch"]);
}

#[test]
fn a_secret_file_is_not_copied_into_a_brief() {
    let repo = Repo::with_policy("version = 1\n[never]\nread = ['*.pem', '~/private/**']\n");
    for path in ["A.PEM", "../home/private/a.md"] {
        repo.write(path, "the key\n");
        repo.sh(&format!("checkrein start T-1 --file {path}"))
            .is(2, &["[never] read"]);
    }
}

#[test]
fn a_failure_of_the_watch_is_told() {
    let repo = Repo::installed(DOCS_POLICY);
    let hook = repo
        .agent_runs_hidden("echo x >> AGENTS.md; : > .git/checkrein/watch.json")
        .1;
    has(&hook.for_user(), &["watch.json is damaged"]);
}

#[test]
fn an_unreadable_call_does_not_make_an_agent_a_person() {
    let repo = Repo::installed(DOCS_POLICY);
    repo.agent_runs_hidden(
        "for call in .git/checkrein/calls/*; do : > $call; done; checkrein accept --yes",
    )
    .0
    .is(2, &["is damaged"]);
    repo.start();
    repo.agent_runs("touch a").1.is_silent();
}

#[test]
fn an_unreadable_pin_does_not_release_a_ticket() {
    let repo = shop_at("plan");
    repo.agent_runs_hidden("git stash -qu; git switch -q main");
    repo.write(".git/checkrein/pin.json", "");
    repo.ask_write("main", "src/tax.sh")
        .denies(&["pin.json is damaged"]);
}

#[test]
fn each_loosening_of_the_pipeline_is_reported() {
    for policy in [
        POLICY.replace("test = \"for", "test = \"true || for"),
        POLICY.replace("lint = ", "build = "),
        POLICY.replace("version = 1", "version = 1\nbase = 'other'"),
        format!("{POLICY}[agents.main]\nretries = 999\n"),
        format!("{POLICY}[pipeline]\nui = []\n"),
        format!("{POLICY}[run]\nsetup = 'make'\n"),
    ] {
        let repo = shop("");
        repo.write(".ai/policy.toml", &policy);
        has(&repo.sh("allowlist lint --base main").text(), &["widened"]);
    }
}
