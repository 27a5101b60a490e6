//! Prints the rows of `docs/performance.md`. Start it with `benches/run`.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod ranking;
mod recall;
mod stopwatch;

use serde_json::json;
use stopwatch::{Scratch, Step, race};

fn main() {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let parts: [(&str, fn()); 7] = [
        ("guard", guard),
        ("large", large),
        ("commit", commit),
        ("lint", lint),
        ("growth", growth),
        ("recall", recall::speed),
        ("ranking", ranking::quality),
    ];
    println!("| Work | checkrein | Beside | Ratio |\n|---|---|---|---|");
    parts
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
        .for_each(|(_, run)| run());
}

fn row(work: &str, ours: f64, peer: &str, theirs: f64) {
    let ratio = if ours > theirs {
        format!("{:.2} × as long", ours / theirs)
    } else {
        format!("{:.1} × faster", theirs / ours)
    };
    println!("| {work} | {ours:.2} ms | {peer} {theirs:.2} ms | {ratio} |");
}

fn payload(repo: &Scratch, event: &str, command: &str) -> String {
    let transcript = repo.root.with_file_name(".claude/projects/r/s.jsonl");
    json!({
        "session_id": "s", "transcript_path": transcript, "cwd": repo.root, "hook_event_name": event, "permission_mode": "default",
        "tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "call",
    })
    .to_string()
}

fn hook(repo: &Scratch, event: &str, command: &str) -> Step {
    repo.step("checkrein-hook claude", &payload(repo, event, command))
}

/// Twenty files to a folder, under the policy that `init` writes, with a conversation begun.
fn project(files: usize) -> Scratch {
    let repo = Scratch::new();
    (0..files).for_each(|n| repo.write(&format!("src/d{}/f{}.ts", n / 20, n % 20), "a\n"));
    repo.write(
        "package.json",
        r#"{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "4"}}"#,
    );
    repo.write("CHANGELOG.md", "# Changes\n");
    repo.write("docs/guide.md", "A guide.\n");
    repo.sh("checkrein init; git add -A; git commit -qnm first; git switch -qc work; sleep 1; git status");
    hook(&repo, "SessionStart", "").printing("");
    repo
}

fn change(repo: &Scratch, files: usize) {
    (0..files).for_each(|n| repo.write(&format!("src/d{}/f{}.ts", n % 50, n / 50), "changed\n"));
}

fn guard() {
    let repo = project(100);
    hook(&repo, "PreToolUse", "cat .env").printing("deny");
    let command = "git diff --stat | head -20";
    let input = payload(&repo, "PreToolUse", command);
    let ours = [hook(&repo, "PreToolUse", command).printing("")];
    let (nothing, longline) = (
        [repo.step("true", &input)],
        [repo.step("longline", &input).printing("allow")],
    );
    let [own, base, peer] = race(1000, [&ours, &nothing, &longline]);
    let work = "Before a read-only command";
    row(work, own, "`true`", base);
    row(work, own, "longline", peer);
    let [own, peer] = race(
        30,
        [
            &ours,
            &[repo
                .step("cc-safety-net hook --claude-code", &input)
                .printing("")],
        ],
    );
    row(work, own, "cc-safety-net", peer);
    let (own, peer) = (ours[0].peak_mib(), longline[0].peak_mib());
    println!(
        "| Its peak memory | {own:.1} MiB | longline {peer:.1} MiB | {:.1} × less |",
        peer / own
    );
    around_a_write(&repo, "100");
}

fn around_a_write(repo: &Scratch, size: &str) {
    let both = ["PreToolUse", "PostToolUse"]
        .map(|event| hook(repo, event, "pnpm build > out.log").printing(""));
    let [own, base] = race(1000, [&both, &[repo.step("true", "")]]);
    row(
        &format!("Before and after a command that may write, {size} files"),
        own,
        "`true`",
        base,
    );
}

fn large() {
    let repo = project(100_000);
    around_a_write(&repo, "100,000");
    // A reminder concerns only what the conversation's own calls changed.
    hook(&repo, "PreToolUse", "pnpm codegen").printing("");
    change(&repo, 20);
    hook(&repo, "PostToolUse", "pnpm codegen").printing("");
    let status = repo.step("git --no-optional-locks status --porcelain -uall", "");
    let [own, peer] = race(
        30,
        [
            &[hook(&repo, "Stop", "").printing("before you finish")],
            &[status],
        ],
    );
    row(
        "Stop, 100,000 files, 20 changed",
        own,
        "`git status -uall`",
        peer,
    );
}

fn commit() {
    let repo = project(100);
    let config = "repos:\n- repo: local\n  hooks:\n  - {id: none, name: none, entry: 'true', language: system}\n";
    repo.write(".pre-commit-config.yaml", config);
    repo.sh("git add -A; git commit -qnm prek; for f in src/d0/f0.ts docs/guide.md CHANGELOG.md; do echo b >> $f; done; git add -A");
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

fn with_agents(count: usize) -> Scratch {
    let repo = Scratch::new();
    let mut policy = "version = 1\n".to_owned();
    for n in 0..count {
        let body = "Read the change, and report what is wrong with it.\n".repeat(60);
        let text = format!(
            "---\nname: agent-{n}\ndescription: Use when part {n} changes\ntools: Read, Grep, Bash\n---\n{body}"
        );
        repo.write(&format!(".claude/agents/agent-{n}.md"), &text);
        policy +=
            &format!("[agents.agent-{n}]\ntools = ['Read', 'Grep', 'Bash']\nrun = ['@inspect']\n");
    }
    repo.write(".ai/policy.toml", &policy);
    repo
}

fn lint() {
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

fn growth() {
    let compare = |work: &str, size: usize, make: &dyn Fn(usize) -> (Scratch, Step)| {
        let (small, big) = (make(size), make(size * 10));
        let [small, big] = race(
            30,
            [std::slice::from_ref(&small.1), std::slice::from_ref(&big.1)],
        );
        row(
            &format!("{work}: {}", size * 10),
            big,
            &format!("{size}:"),
            small,
        );
    };
    let checked = |repo: Scratch| {
        let step = repo
            .step("checkrein check", "")
            .printing("changed, so update");
        (repo, step)
    };
    compare("`lint`, agents", 160, &|count| {
        let repo = with_agents(count);
        let step = repo
            .step("allowlist lint .claude/agents", "")
            .printing("no findings");
        (repo, step)
    });
    compare("`check`, changed files", 1000, &|count| {
        let repo = project(1000);
        change(&repo, count);
        checked(repo)
    });
    compare("`check`, rules", 100, &|count| {
        let repo = project(1000);
        let rules: String = (0..count)
            .map(|n| {
                format!(
                    "[rules.r{n}]\nwhen = 'src/d{}/**'\nrequire = 'docs/{n}.md'\n",
                    n % 50
                )
            })
            .collect();
        repo.write(".ai/policy.toml", &format!("version = 1\n{rules}"));
        change(&repo, 100);
        checked(repo)
    });
}
