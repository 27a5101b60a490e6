//! What the hooks add to an agent's work.

use serde_json::Value;

use crate::projects::{SECRET, edit, hook, hook_with, onto_ticket, output, payload, project};
use crate::row;
use crate::stopwatch::{SOURCE, Scratch, Step, race};

const READ_ONLY: [&str; 4] = [
    "git diff --stat | head -20",
    "rg -n 'price' src/p0/d1 | head -50",
    "ls -la src/p0 && cat package.json",
    "git log --oneline -10",
];
const MAY_WRITE: [&str; 6] = [
    "pnpm build > out.log",
    "pnpm vitest run 2>&1 | tail -30",
    "sed -i 's/a/b/' src/p0/d0/f0.ts",
    "node scripts/generate.js",
    "git add -A && git status --short",
    "npx tsc --noEmit",
];

fn longline(repo: &Scratch, command: &str) -> Step {
    repo.step(
        "longline",
        &payload(repo, "PreToolUse", command, Value::Null),
    )
}

fn safety_net(repo: &Scratch, command: &str) -> Step {
    repo.step(
        "cc-safety-net hook --claude-code",
        &payload(repo, "PreToolUse", command, Value::Null),
    )
}

pub fn read_only() {
    let [repo, on_ticket] = [100; 2].map(project);
    onto_ticket(&on_ticket);
    hook(&repo, "PreToolUse", "cat .env").printing("deny");
    let command = READ_ONLY[0];
    let [ours, ticketed] =
        [&repo, &on_ticket].map(|repo| [hook(repo, "PreToolUse", command).printing("")]);
    let theirs = [longline(&repo, command).printing("allow")];
    let [own, own_on_ticket, base, peer] =
        race(1000, [&ours, &ticketed, &[repo.step("true", "")], &theirs]);
    let work = "Before a read-only command";
    row(work, own, "`true`", base);
    row("The same, on a ticket", own_on_ticket, "`true`", base);
    row(work, own, "longline", peer);
    let [own, peer] = race(30, [&ours, &[safety_net(&repo, command).printing("")]]);
    row(work, own, "cc-safety-net", peer);
    let (own, peer) = (ours[0].peak_mib(), theirs[0].peak_mib());
    println!(
        "| Its peak memory | {own:.1} MiB | longline {peer:.1} MiB | {:.2} |",
        own / peer
    );
}

pub fn writing() {
    around_a_write(&project(100), "100");
}

fn around_a_write(repo: &Scratch, size: &str) {
    let command = MAY_WRITE[0];
    let both = [
        hook(repo, "PreToolUse", command).printing(""),
        hook_with(repo, "PostToolUse", command, output(500, SECRET)).printing("are masked"),
    ];
    let usual = [
        both[0].clone(),
        hook_with(repo, "PostToolUse", command, output(500, "")).printing(""),
    ];
    let [masking, usual, base] = race(1000, [&both, &usual, &[repo.step("true", "")]]);
    row(
        &format!(
            "Before and after a command that may write, with 500 lines of output and a `.env`, {size} files"
        ),
        usual,
        "`true`",
        base,
    );
    row(
        "The same, when the output holds a secret",
        masking,
        "`true`",
        base,
    );
}

/// Fifty turns of twenty commands. The peers have only a hook before each command.
pub fn conversation() {
    let repo = project(100);
    let commands = || READ_ONLY.iter().chain(&MAY_WRITE).cycle().take(20);
    let mut turn = vec![hook(&repo, "UserPromptSubmit", "")];
    for command in commands() {
        turn.push(hook(&repo, "PreToolUse", command).printing(""));
        if command.starts_with("sed") {
            turn.push(edit(&repo, 1).untimed());
        }
        turn.push(hook_with(&repo, "PostToolUse", command, output(50, "")).printing(""));
    }
    turn.push(hook(&repo, "Stop", ""));
    let fifty = |turn: &[Step]| {
        turn.iter()
            .cycle()
            .take(turn.len() * 50)
            .cloned()
            .collect::<Vec<_>>()
    };
    let ours = [vec![hook(&repo, "SessionStart", "")], fifty(&turn)].concat();
    let [one, other] = [longline, safety_net].map(|peer| {
        fifty(
            &commands()
                .map(|command| peer(&repo, command))
                .collect::<Vec<_>>(),
        )
    });
    let [own, one, other] = race(1, [&ours, &one, &other]);
    let work = "A conversation of 1,000 commands, every hook counted";
    row(work, own, "longline", one);
    row(work, own, "cc-safety-net", other);
}

pub fn large() {
    let repo = project(100_000);
    around_a_write(&repo, "100,000");
    let status = [repo.step("git --no-optional-locks status --porcelain -uall", "")];
    let command = "pnpm codegen";
    let mut turn = vec![
        hook(&repo, "PreToolUse", command),
        edit(&repo, 20),
        hook(&repo, "PostToolUse", command),
    ];
    turn = turn
        .into_iter()
        .map(|step| step.printing("").untimed())
        .collect();
    turn.push(hook(&repo, "Stop", "").printing("before you finish"));
    let [own, peer] = race(30, [&turn, &status]);
    row(
        "Stop, 100,000 files, 20 changed, rules on 10,000",
        own,
        "`git status`",
        peer,
    );
    let [own, base] = race(
        1000,
        [
            &[hook(&repo, "Stop", "").printing("")],
            &[repo.step("true", "")],
        ],
    );
    row("Stop, after a turn that wrote nothing", own, "`true`", base);

    edit(&repo, 20).printing("");
    let [own, peer] = race(
        30,
        [&[hook(&repo, "UserPromptSubmit", "").printing("")], &status],
    );
    row("A prompt, 100,000 files", own, "`git status`", peer);
    let [own, peer] = race(
        30,
        [
            &[hook(&repo, "PreToolUse", "git reset --hard").printing("checkrein undo")],
            &status,
        ],
    );
    row(
        "Before `git reset --hard`, with a copy of 20 files, 100,000 in all",
        own,
        "`git status`",
        peer,
    );
}

/// What a command pays for the line that looks out for a reviewer's commands, and a hook for the line that finds it.
pub fn shell_line() {
    let repo = project(100);
    let start = payload(&repo, "SessionStart", "", Value::Null);
    repo.step("env CLAUDE_ENV_FILE=../line checkrein-hook claude", &start)
        .printing("");
    let line = std::fs::read_to_string(repo.root.with_file_name("line")).unwrap();
    let [with, without] = [line.as_str(), ""].map(|line| {
        [repo
            .step_of(&["bash", "-c", &format!("{line}eval true")], "")
            .printing("")]
    });
    let [own, base] = race(1000, [&with, &without]);
    row(
        "bash, for a command that is not confined",
        own,
        "without our line",
        base,
    );

    let hooks: Value =
        serde_json::from_slice(&std::fs::read(format!("{SOURCE}/hooks/hooks.json")).unwrap())
            .unwrap();
    let registered = hooks["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    let input = payload(&repo, "PreToolUse", READ_ONLY[0], Value::Null);
    let [ours, nothing] = [registered, "exec /bin/true"]
        .map(|line| [repo.step_of(&["sh", "-c", line], &input).printing("")]);
    let [own, base] = race(1000, [&ours, &nothing]);
    row(
        "Before a read-only command, through the client's `sh`",
        own,
        "`true` through `sh`",
        base,
    );
}
