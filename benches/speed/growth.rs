//! Each job at its usual size, and at ten times that.

use serde_json::json;

use crate::projects::{edit, hook, hook_with, onto_ticket, project, unopened, with_agents};
use crate::row;
use crate::stopwatch::{Scratch, Step, race};

/// `make` gives a repository of a size, and `N` lists of steps to time in it.
pub fn compare<const N: usize>(
    works: [&str; N],
    size: usize,
    rounds: usize,
    make: impl Fn(usize) -> (Scratch, [Vec<Step>; N]),
) {
    let (small, big) = (make(size), make(size * 10));
    for ((work, small), big) in works.iter().zip(&small.1).zip(&big.1) {
        let [small, big] = race(rounds, [small, big]);
        row(
            &format!("{work}: {}", size * 10),
            big,
            &format!("{size}:"),
            small,
        );
    }
}

fn around(repo: &Scratch, command: &str) -> Vec<Step> {
    ["PreToolUse", "PostToolUse"]
        .map(|event| hook(repo, event, command).printing(""))
        .into()
}

pub fn wide_commands() {
    compare(["`sed -i` on a ticket, files"], 1000, 5, |count| {
        let repo = project(count);
        onto_ticket(&repo);
        let steps = around(&repo, "sed -i s/a/b/ src/*/*/*.ts");
        (repo, [steps])
    });
    compare(
        ["`git mv` of a folder, files", "`cp -r` of a folder, files"],
        10_000,
        3,
        |count| {
            let repo = project(count);
            let steps = ["git mv src lib", "cp -r src lib"]
                .map(|command| vec![hook(&repo, "PreToolUse", command).printing("")]);
            (repo, steps)
        },
    );
    compare(["A command of many `touch`"], 4_900, 3, |count| {
        let repo = project(100);
        let steps = around(
            &repo,
            &(0..count)
                .map(|n| format!("touch f{n}\n"))
                .collect::<String>(),
        );
        (repo, [steps])
    });
}

/// What piles up as a project is used.
pub fn age() {
    compare(
        [
            "Around a command on a ticket, merged tickets",
            "`status`, merged tickets",
            "For comparison, `git status`, merged tickets",
        ],
        300,
        50,
        |count| {
            let repo = unopened(100);
            for n in 0..count {
                for name in ["plan.md", "summary.md", "checkrein-record.jsonl"] {
                    repo.write(&format!("specs/OLD-{n}/{name}"), &format!("{n}\n"));
                }
            }
            repo.sh("git switch -q main; git add -A; git commit -qnm old; sleep 1");
            onto_ticket(&repo);
            hook(&repo, "SessionStart", "").printing("T-1");
            let steps = [
                around(&repo, "pnpm build"),
                vec![repo.step("checkrein status", "").printing("T-1")],
                vec![repo.step("git --no-optional-locks status --porcelain -uall", "")],
            ];
            (repo, steps)
        },
    );
    compare(
        ["Around a command, killed conversations"],
        50,
        200,
        |count| {
            let repo = project(100);
            for n in 0..count {
                hook_with(
                    &repo,
                    "PreToolUse",
                    "pnpm build",
                    json!({"session_id": format!("killed-{n}")}),
                )
                .printing("");
            }
            let steps = around(&repo, "pnpm build");
            (repo, [steps])
        },
    );
    compare(
        ["Stop, work trees that the conversation has been in"],
        2,
        30,
        |count| {
            let repo = project(100);
            for n in 0..count {
                repo.sh(&format!("git worktree add -q ../w{n}"));
                around(&repo, &format!("cd ../w{n} && pnpm build"));
            }
            let [before, after] = ["PreToolUse", "PostToolUse"]
                .map(|event| hook(&repo, event, "pnpm build").untimed());
            let steps = vec![
                before,
                edit(&repo, 1).untimed(),
                after,
                hook(&repo, "Stop", ""),
            ];
            (repo, [steps])
        },
    );
}

fn with_rules(count: usize) -> Scratch {
    let repo = unopened(1000);
    let rule = |n: usize| {
        format!(
            "[rules.r{n}]\nwhen = 'src/p0/d{}/**'\nrequire = 'docs/{n}.md'\n",
            n % 100
        )
    };
    repo.write(
        ".ai/policy.toml",
        &format!("version = 1\n{}", (0..count).map(rule).collect::<String>()),
    );
    repo
}

pub fn policies() {
    compare(["`lint`, agents"], 160, 30, |count| {
        let repo = with_agents(count);
        let step = repo
            .step("allowlist lint .claude/agents", "")
            .printing("no findings");
        (repo, [vec![step]])
    });
    compare(["`lint`, rules"], 1000, 10, |count| {
        let repo = with_rules(count);
        let step = repo.step("allowlist lint", "").printing("matches no file");
        (repo, [vec![step]])
    });
    compare(
        ["`check`, four captures in one name, letters"],
        25,
        10,
        |count| {
            let repo = unopened(20);
            repo.write(
                ".ai/policy.toml",
                "version = 1\n[rules.r]\nwhen = 'src/<a><b><c><d>.go'\nrequire = 'docs/<a>.md'\n",
            );
            repo.write(&format!("src/{}.ts", "a".repeat(count)), "a\n");
            let step = repo.step("checkrein check", "").printing("");
            (repo, [vec![step]])
        },
    );
}

pub fn check() {
    let changed = |repo: Scratch, files: usize| {
        for n in 0..files {
            repo.write(&format!("src/p0/d{}/f{}.ts", n % 50, n / 50), "changed\n");
        }
        let step = repo
            .step("checkrein check", "")
            .printing("changed, so update");
        (repo, [vec![step]])
    };
    compare(["`check`, changed files"], 1000, 30, |count| {
        changed(project(1000), count)
    });
    compare(["`check`, rules"], 100, 30, |count| {
        changed(with_rules(count), 100)
    });
}
