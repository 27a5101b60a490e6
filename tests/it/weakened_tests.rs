//! The built-in rule against skipping, focusing and deleting tests.

use crate::support::Repo;

const TESTS: &str = "describe('tax', () => {\n  it('rounds', () => {})\n})\n";

fn tested(policy: &str) -> Repo {
    let repo = Repo::installed(&format!("version = 1\n{policy}"));
    repo.write("src/tax.test.js", TESTS);
    repo.ok("git add -A; git commit -qm tests; git switch -qc work");
    repo
}

#[test]
fn it_warns_at_stop_at_commit_and_in_ci() {
    let repo = tested("");
    repo.start();
    repo.agent_writes(
        "src/tax.test.js",
        &TESTS.replace("describe(", "describe.skip("),
    );
    repo.stop()
        .tells(&["weakened-tests", "src/tax.test.js skips tests"]);
    repo.agent_runs("git commit -qam skip")
        .0
        .is(0, &["warning[weakened-tests]"]);
    repo.sh("checkrein check --base main")
        .is(0, &["warning[weakened-tests]"]);
}

#[test]
fn it_can_block_and_be_waived() {
    let repo = tested("[rules.weakened-tests]\nlevel = 'block'\n");
    repo.sh("git rm -q src/tax.test.js; git commit -qm gone")
        .is(1, &["error[weakened-tests]", "deletes tests"]);
    repo.ok("checkrein waive weakened-tests --reason 'Tax is gone'; git commit -qm gone; checkrein check --base main");
}

#[test]
fn a_persons_earlier_skip_is_not_the_agents() {
    let repo = tested("");
    let skipped = TESTS.replace("it(", "it.skip(");
    repo.write("src/tax.test.js", &skipped);
    repo.start();
    repo.agent_writes(
        "src/tax.test.js",
        &format!("{skipped}it('adds', () => {{}})\n"),
    );
    assert!(!repo.stop().text().contains("weakened-tests"));
}
