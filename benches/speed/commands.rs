//! The commands that people and git's hooks run.

use crate::projects::{project, with_agents};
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
