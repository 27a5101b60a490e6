//! The commands that read a team's whole history, or a large ticket.

use crate::growth::compare;
use crate::projects::{hook_with, onto_ticket, project};
use crate::row;
use crate::stopwatch::{SOURCE, Scratch, race};

pub fn report() {
    let repo = Scratch::new();
    let policy = "version = 1\n[rules.docs]\nwhen = 'src/<part>/**'\nrequire = 'docs/<part>.md'\n";
    repo.write(".ai/policy.toml", policy);
    repo.sh("mkdir -p src/rates docs; for n in $(seq 0 500); do echo $n >src/rates/a.js; echo $n >docs/rates.md; git add -A; git commit -qm $n; done; git gc -q");
    let ours = repo.step("checkrein report", "").printing("docs");
    let [own, peer] = race(30, [&[ours], &[repo.step("git log -p", "")]]);
    row("`report`, 500 commits", own, "`git log -p`", peer);
    if let Ok(clone) = std::env::var("CLONE") {
        report_on(&clone);
    }
}

/// On the days of a clone's latest 500 commits, under the policy that `init` writes there.
fn report_on(clone: &str) {
    let repo = Scratch::new();
    repo.sh(&format!("git fetch -q --update-shallow '{clone}' HEAD; git reset -q --hard FETCH_HEAD; checkrein init"));
    let day = repo.script("git log -500 --format=%cs | tail -1").output();
    let day = day.trim();
    let ours = repo
        .step(&format!("checkrein report --since {day}"), "")
        .printing("commits");
    let theirs = repo.step(&format!("git log -p --since={day}T00:00:00Z"), "");
    let [own, peer] = race(10, [&[ours], &[theirs]]);
    row(&format!("`report`, {clone}"), own, "`git log -p`", peer);
}

pub fn branches() {
    let repo = project(100);
    repo.sh("for n in $(seq 500); do git update-ref refs/remotes/origin/idea-$n $(git commit-tree -p main -m $n main:); done; git repack -qad");
    let ours = repo
        .step("checkrein status --all", "")
        .printing("No ticket");
    let [own, peer] = race(50, [&[ours], &[repo.step("git branch -a --no-merged", "")]]);
    let work = "`status --all`, 500 branches with no ticket";
    row(work, own, "`git branch -a --no-merged`", peer);
}

/// Each ticket is a copy of one that went through its whole pipeline, with files of its own.
fn with_merged_tickets(count: usize) -> Scratch {
    let repo = Scratch::new();
    let policy = "version = 1\n[commands]\ntest = 'for t in tests/*.sh; do sh $t || exit; done'\n\
                  [[tests]]\nfiles = ['tests/*.sh']\nrun = 'sh {file}'\n[pipeline]\nui = []\n";
    repo.write(".ai/policy.toml", policy);
    repo.write(
        "../test.sh",
        "[ \"$(sh src/tax.sh)\" = 20 ] || { echo FAIL rate; exit 1; }\n",
    );
    repo.sh(&format!(
        r#"git add -A; git commit -qm first; git tag v1
        for id in $(seq -f T-%g {count}); do
            git switch -qc $id; mkdir -p src tests specs/$id; cp '{SOURCE}'/benches/data/ticket/*.md specs/$id
            sed "s/T-1/$id/g; s/BASE/$(git rev-parse HEAD)/g" '{SOURCE}/benches/data/ticket/record.jsonl' >specs/$id/checkrein-record.jsonl
            echo 'echo 20' >src/$id.sh; cp ../test.sh tests/$id.sh
            git add -A; git commit -qm Tax -m 'Assisted-by: claude:model'
            git switch -q main; git merge -q --no-ff -m Merge $id
        done
        git gc -q; checkrein check --base v1"#
    ));
    repo
}

pub fn release() {
    compare(["`check --base`, merged tickets"], 30, 5, |count| {
        let repo = with_merged_tickets(count);
        let step = repo.step("checkrein check --base v1", "");
        (repo, [vec![step.printing("T-30: pr approved")]])
    });
}

pub fn large_ticket() {
    compare(["`status`, tasks that depend on ranges"], 60, 20, |count| {
        let repo = project(100);
        repo.sh("git switch -q main; checkrein start T-1 --light --title Tax");
        let plan = "## Goal\nTax.\n## Prior art\nNone\n## Files\n- src/\n## Steps\n1. Edit.\n";
        repo.write("specs/T-1/plan.md", plan);
        let task = |n| {
            format!(
                "- [ ] T{n} Do. Files: src/a.ts. Depends on: T1-T{}\n",
                n - 1
            )
        };
        let list: String = (2..=count).map(task).collect();
        repo.write(
            "specs/T-1/task.md",
            &format!("- [ ] T1 Do. Files: src/a.ts\n{list}"),
        );
        let step = repo.step("checkrein status", "").printing("Phase: plan");
        (repo, [vec![step]])
    });
    compare(["A reviewer's start, changed files"], 100, 10, |count| {
        let repo = project(1000);
        onto_ticket(&repo);
        for n in 0..count {
            repo.write(
                &format!("src/p0/d{}/f{}.ts", n / 20, n % 20),
                &format!("{n}\n"),
            );
        }
        let reviewer = serde_json::json!({"agent_id": "a", "agent_type": "code-reviewer"});
        let step = hook_with(&repo, "SubagentStart", "", reviewer).printing("src/p0/d0/f0.ts");
        (repo, [vec![step]])
    });
}
