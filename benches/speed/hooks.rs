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

/// Shares a copy of the project's policy, and has the project extend it.
const EXTEND: &str = r#"git clone -q . ../policies
    sed -i "/^version/a extends = '$PWD/../policies'" .ai/policy.toml; checkrein sync; test -f .ai/shared-policy.toml"#;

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
    let [repo, on_ticket, extending] = [100; 3].map(project);
    extending.sh(EXTEND);
    onto_ticket(&on_ticket);
    hook(&repo, "PreToolUse", "cat .env").printing("deny");
    let command = READ_ONLY[0];
    let [ours, ticketed, shared] = [&repo, &on_ticket, &extending]
        .map(|repo| [hook(repo, "PreToolUse", command).printing("")]);
    let theirs = [longline(&repo, command).printing("allow")];
    let [own, own_on_ticket, own_shared, base, peer] = race(
        1000,
        [&ours, &ticketed, &shared, &[repo.step("true", "")], &theirs],
    );
    let work = "Before a read-only command";
    row(work, own, "`true`", base);
    row("The same, on a ticket", own_on_ticket, "`true`", base);
    row(
        "The same, with a policy that has `extends`",
        own_shared,
        "`true`",
        base,
    );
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
    let repo = project(2_000);
    around_a_write(&repo, "2,000");
    around_unknown_code(&repo, "2,000");
    around_a_turn(&repo, "2,000 files");
    repo.sh("for n in $(seq 300); do mkdir -p env/lib/p$n; (cd env/lib/p$n; seq -f %g.py 100 | xargs touch); done; touch env/pyvenv.cfg");
    around_a_turn(
        &repo,
        "the same beside 30,000 untracked files of a virtual environment",
    );
}

fn around_a_write(repo: &Scratch, size: &str) {
    let command = MAY_WRITE[2];
    let around = |last: &str, printed: &str| {
        [
            hook(repo, "PreToolUse", command).printing(""),
            edit(repo, 1).printing("").untimed(),
            hook_with(repo, "PostToolUse", command, output(500, last)).printing(printed),
        ]
    };
    let [masking, usual, base] = race(
        300,
        [
            &around(SECRET, "are masked"),
            &around("", ""),
            &[repo.step("true", "")],
        ],
    );
    row(
        &format!("Before and after `sed -i`, with 500 lines of output and a `.env`, {size} files"),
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

/// Other tools take a checkpoint by adding the work tree to a second index. Each round first
/// changes one file.
fn around_unknown_code(repo: &Scratch, size: &str) {
    let command = MAY_WRITE[3];
    let change = edit(repo, 1).untimed();
    let ours = [
        change.clone(),
        hook(repo, "PreToolUse", command).printing(""),
        hook(repo, "PostToolUse", command).printing(""),
    ];
    repo.sh("cp .git/index .git/second");
    let git = |words: &str| repo.step(&format!("env GIT_INDEX_FILE=.git/second git {words}"), "");
    let [own, peer] = race(
        30,
        [
            &ours,
            &[change, git("add -A").printing(""), git("write-tree")],
        ],
    );
    row(
        &format!("Before and after unknown code, {size} files"),
        own,
        "`git add -A` and `git write-tree`",
        peer,
    );
}

/// A prompt, and the end of a turn that wrote a file.
fn around_a_turn(repo: &Scratch, size: &str) {
    let command = MAY_WRITE[2];
    let write = [
        hook(repo, "PreToolUse", command),
        edit(repo, 1),
        hook(repo, "PostToolUse", command),
    ];
    let stop = [
        write.map(Step::untimed).as_slice(),
        &[hook(repo, "Stop", "")],
    ]
    .concat();
    let prompt = [hook(repo, "UserPromptSubmit", "").printing("")];
    let [prompt, stop, peer] = race(
        30,
        [
            &prompt,
            &stop,
            &[repo.step("git --no-optional-locks status", "")],
        ],
    );
    row(&format!("A prompt, {size}"), prompt, "`git status`", peer);
    row(
        &format!("The end of a turn, {size}"),
        stop,
        "`git status`",
        peer,
    );
}

/// The store after many calls beside one large untracked file.
pub fn store() {
    let repo = project(100);
    repo.sh("head -c 20000000 /dev/urandom > data.bin");
    let command = "node build.js; echo line >> src/p0/d0/f0.ts";
    let call = [
        hook(&repo, "PreToolUse", command),
        repo.script("echo line >> src/p0/d0/f0.ts"),
        hook(&repo, "PostToolUse", command),
    ];
    race(3_000, [&call]);
    let megabytes = |folder: &str| {
        let sizes = repo
            .script(&format!(
                "find .git/checkrein/{folder} -type f -printf '%s\\n'"
            ))
            .output();
        sizes
            .lines()
            .map(|size| size.parse::<f64>().unwrap())
            .sum::<f64>()
            / 1e6
    };
    let (all, content) = (megabytes(""), megabytes("undo/content"));
    println!(
        "| All private state after 3,000 calls beside a 20 MB file | {all:.1} MB | the distinct content {content:.1} MB | {:.2} |",
        all / content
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
    around_unknown_code(&repo, "100,000");
    around_a_turn(&repo, "100,000 files");
    hook(&repo, "Stop", "").output();
    let status = [repo.step("git --no-optional-locks status", "")];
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

/// What a command pays for the lines that filter its output and look out for a reviewer's commands,
/// and a hook for the line that finds it.
pub fn shell_line() {
    let repo = project(100);
    let start = payload(&repo, "SessionStart", "", Value::Null);
    repo.step("env CLAUDE_ENV_FILE=../line checkrein-hook claude", &start)
        .printing("");
    let line = std::fs::read_to_string(repo.root.with_file_name("line")).unwrap();
    let [with, without] = [line.as_str(), ""].map(|line| {
        [repo
            .step_of(&["bash", "-c", &format!("{line}eval echo done")], "")
            .printing("done")]
    });
    let [own, base] = race(1000, [&with, &without]);
    row(
        "bash, with its output passed through the filter",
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
