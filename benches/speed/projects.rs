//! Generated repositories, and the calls that a client makes in them.

use serde_json::{Value, json};

use crate::stopwatch::{Scratch, Step};

pub const SECRET: &str = "k8Jq2mXv9Lp4Rt7Wz3Nb";

pub fn payload(repo: &Scratch, event: &str, command: &str, more: Value) -> String {
    let transcript = repo.root.with_file_name(".claude/projects/r/s.jsonl");
    let mut payload = json!({
        "session_id": "s", "transcript_path": transcript, "cwd": repo.root, "hook_event_name": event, "permission_mode": "default",
        "tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "call", "prompt": "Go on.",
    });
    for (key, value) in more.as_object().into_iter().flatten() {
        payload[key] = value.clone();
    }
    payload.to_string()
}

pub fn hook_with(repo: &Scratch, event: &str, command: &str, more: Value) -> Step {
    repo.step(
        "checkrein-hook claude",
        &payload(repo, event, command, more),
    )
}

pub fn hook(repo: &Scratch, event: &str, command: &str) -> Step {
    hook_with(repo, event, command, Value::Null)
}

/// What the hook is given after a command, with some lines of output.
pub fn output(lines: usize, last: &str) -> Value {
    let text: String = (0..lines)
        .map(|n| format!("dist/assets/chunk-{n}.js  12.{n} kB | gzip: 4.1 kB | map: 31.9 kB\n"))
        .collect();
    json!({"tool_response": {"stdout": text + last, "stderr": "", "interrupted": false}})
}

/// Twenty files to a folder, under the policy that `init` writes, with a `.env` and no conversation
/// yet.
pub fn unopened(files: usize) -> Scratch {
    let repo = Scratch::new();
    for n in 0..files {
        repo.write(
            &format!("src/p{}/d{}/f{}.ts", n / 10_000, n / 20, n % 20),
            "a\n",
        );
    }
    repo.write(
        "package.json",
        r#"{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "4"}}"#,
    );
    repo.write("CHANGELOG.md", "# Changes\n");
    repo.write("docs/guide.md", "A guide.\n");
    repo.write(".gitignore", ".env\n*.log\n");
    repo.write(".env", &format!("PORT=3000\nAPI_TOKEN={SECRET}\n"));
    repo.sh("checkrein init");
    // The rules cover the first 10,000 files.
    repo.sh("sed -i 's|src/[*]|src/p0/*|' .ai/policy.toml");
    repo.sh("checkrein sync; git add -A; git commit -qnm first; git switch -qc work; sleep 1; git status");
    repo
}

pub fn project(files: usize) -> Scratch {
    let repo = unopened(files);
    hook(&repo, "SessionStart", "").printing("");
    repo
}

/// Puts the project on a ticket whose plan is approved, and that may change all of `src`.
pub fn onto_ticket(repo: &Scratch) {
    repo.sh("git switch -q main; checkrein start T-1 --light --title Tax");
    let plan = "## Goal\nTax.\n## Prior art\nNone\n## Files\n- src/\n## Steps\n1. Edit.\n## Tests\nNo new behaviour to test: only names change.\n";
    repo.write("specs/T-1/plan.md", plan);
    repo.sh("echo 'Plan and tasks approved - implement' | script -qec 'checkrein approve plan' /dev/null; git add -A; git commit -qnm plan");
    repo.step("checkrein status", "")
        .printing("Phase: implement");
}

/// A script that gives some of the files new content, in folders of their own.
pub fn edit(repo: &Scratch, files: usize) -> Step {
    repo.script(&format!(
        "for n in $(seq 0 {}); do date +%N > src/p0/d$n/f0.ts; done",
        files - 1
    ))
}

pub fn with_agents(count: usize) -> Scratch {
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
