//! The commands that people and git's hooks run.

use crate::projects::{hook, project, with_agents};
use crate::row;
use crate::stopwatch::race;

pub fn commit() {
    let repo = project(100);
    let config = "repos:\n- repo: local\n  hooks:\n  - {id: none, name: none, entry: 'true', language: system}\n";
    repo.write(".pre-commit-config.yaml", config);
    repo.sh("git add -A; git commit -qnm prek; for f in src/p0/d0/f0.ts docs/guide.md CHANGELOG.md; do echo b >> $f; done; git add -A");
    let ours = [repo.step("checkrein check --staged", "").printing("")];
    let [own, peer] = race(
        300,
        [&ours, &[repo.step("prek run", "").printing("Passed")]],
    );
    row(
        "`check --staged`, two rules set off and met",
        own,
        "a no-op `prek run`",
        peer,
    );
}

pub fn lint() {
    let repo = with_agents(160);
    let ours = [repo
        .step("allowlist lint .claude/agents", "")
        .printing("160 agent files")];
    let [own, peer] = race(
        60,
        [
            &ours,
            &[repo.step("agnix .claude/agents", "").printing("Validating")],
        ],
    );
    row(
        "`lint`, 160 agent files and their policy",
        own,
        "agnix",
        peer,
    );
}

pub fn undo() {
    let repo = project(100);
    for n in 0..9_000 {
        repo.write(
            &format!("../data/d{}/f{n}.txt", n / 20),
            &format!("{n}\n").repeat(20),
        );
    }
    repo.sh("cp -r ../data data");
    hook(&repo, "PreToolUse", "rm -rf data").output();
    repo.sh("rm -rf data");
    hook(&repo, "PostToolUse", "rm -rf data").output();
    let ours = repo
        .step("checkrein undo 1 --yes", "")
        .printing("Brought back");
    let remove = repo.step("rm -rf data", "").untimed();
    let theirs = repo.step("cp -r ../data data", "");
    let [own, peer] = race(7, [&[remove.clone(), ours], &[remove, theirs]]);
    row("`undo` of 9,000 files", own, "`cp -r`", peer);
}
